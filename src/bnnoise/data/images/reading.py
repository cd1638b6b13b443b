"""Finding a table's images, and making features of them."""

from dataclasses import replace

import numpy as np

from bnnoise.data.columns.arrays import MOST_CHANNELS, arrays_in, shape_text
from bnnoise.data.columns.embedding import locate_embedder
from bnnoise.data.columns.features import ColumnReading, Feature
from bnnoise.data.columns.vectors import holds_images
from bnnoise.data.images.collection import Images
from bnnoise.data.images.column import ImageColumn
from bnnoise.data.images.embedding import embed_images
from bnnoise.data.images.near_duplicates import find_copies
from bnnoise.data.images.pixel_arrays import has_usual_range, look_like_images
from bnnoise.data.images.scanning import SMALL_SIDE, Scan, scan
from bnnoise.data.notes import Caution, OddCells, abridge
from bnnoise.data.raw_table import RawTable
from bnnoise.data.read_options import ReadOptions, option
from bnnoise.errors import InputError
from bnnoise.plural import counted

_MOST_NAMED = 50
_LARGEST_TINY_SIDE = 32


def scan_table(table: RawTable, options: ReadOptions, taken: set[str | None]) -> Scan | None:
    """Scan a table's images, if it has any outside the `taken` columns, and note broken ones."""
    name = _image_column(table, options, taken)
    if name is None:
        if options.image_size:
            raise InputError(f"The table has no images to resize. Use {option('image', 'COLUMN')}.")
        return None
    column = ImageColumn.of(table, name, options)
    if column.arrays and not has_usual_range(column.arrays):
        column = replace(column, value_range=column.arrays.value_range)
    scanned = scan(column, options.image_size or 0)
    if not len(scanned.rows):
        raise InputError(_none_readable(scanned))
    if scanned.faults:
        rows = counted(len(scanned.faults), "row whose image", "rows whose images")
        named = abridge([_fault(scanned, row) for row in scanned.faults], _MOST_NAMED)
        table.notes.append(Caution.of(f"set aside {rows} cannot be read: {named}."))
    return scanned


def _image_column(table: RawTable, options: ReadOptions, taken: set[str | None]) -> str | None:
    """Return the column that is named as the images, or else the first that holds some itself."""
    if options.image is not None:
        name = table.find(options.image)
        if name in taken or name not in table.columns:
            raise InputError(f"Column {name!r} cannot hold the images, since it has another role.")
        return name
    kept = set(map(table.find, options.keep))
    for name in [name for name in table.columns if name not in {*taken, *table.side_arrays}]:
        if name == table.image or holds_images(table.columns[name]):
            return name
        if name not in kept and (found := arrays_in(table, name)) and look_like_images(found[0]):
            return name
    return None


def _fault(scanned: Scan, row: int) -> str:
    name = scanned.column.label(row)
    where = f"{name!r} in data row {row + 1}" if name else f"data row {row + 1}"
    return f"{where} {scanned.faults[row]}"


def _none_readable(scanned: Scan) -> str:
    column, first = scanned.column, next(iter(scanned.faults))
    message = f"No image in column {column.name!r} can be read: {_fault(scanned, first)}."
    if scanned.faults[first] != "is missing":
        return message
    return (
        f"{message} Its path starts at {column.folder}. Unpack the images there, or name their "
        f"folder with {option('image_folder', 'FOLDER')}."
    )


def training_images(scanned: Scan, options: ReadOptions) -> tuple[Feature, Images]:
    """Decide how the images of training rows become features, and convert them."""
    shape = _common_shape(scanned, options)
    is_tiny = scanned.grey.all() and scanned.sizes.max() <= _LARGEST_TINY_SIDE
    embedder = options.image_embedder(bool(is_tiny))
    pixels = None
    if embedder is None:
        pixels = scanned.pixels(shape)
        feature = Feature("image", np.zeros(len(pixels)), array=pixels)
        were_resized = (scanned.sizes != shape[1:]).any()
        hint = f" They were resized; see {option('image_size', 'N')}." if were_resized else ""
        feature.notes.append(f"The images are read as {shape_text(shape)} pixels.{hint}")
    else:
        feature = _embedded(scanned, locate_embedder(embedder), options.embedder_device())
        feature.notes.append(f"The images are embedded by {embedder}.")
        if options.image_size:
            feature.notes.append("The embedder takes its own size, so image_size has no effect.")
    is_guess = scanned.column.arrays is not None and options.image is None
    if is_guess and (embedder or (scanned.sizes != shape[1:]).any()):
        remedy = option("keep", scanned.column.name)
        feature.notes.append(f"If these arrays are no images, keep their numbers with {remedy}.")
    feature.value_range = scanned.column.value_range
    images = _images(scanned, pixels, find_copies(scanned.keys, scanned.signatures))
    if shared := int((np.bincount(images.copies)[images.copies] > 1).sum()):
        feature.notes.append(
            f"{shared:,} images have a copy or a near-duplicate, and share its fold and its side "
            "of a split."
        )
    return feature, images


def _common_shape(scanned: Scan, options: ReadOptions) -> tuple[int, int, int]:
    """Return the (channels, height, width) in which all images are given as pixels."""
    channels = 1 if scanned.grey.all() else 3
    if options.image_size:
        return channels, options.image_size, options.image_size
    sizes, counts = np.unique(scanned.sizes, axis=0, return_counts=True)
    height, width = sizes[counts.argmax()].tolist()
    if 2 * counts.max() > counts.sum() and max(height, width) <= SMALL_SIDE:
        return channels, height, width
    side = min(options.usual_image_size(), int(np.median(scanned.sizes.max(1))))
    return channels, side, side


def _embedded(scanned: Scan, embedder: str, device: str, revision: str | None = None) -> Feature:
    vectors, revision = embed_images(scanned, embedder, device, revision)
    values = np.zeros(len(vectors))
    return Feature("image", values, vectors=vectors, embedder=embedder, revision=revision)


def _images(scanned: Scan, pixels: np.ndarray | None, copies: np.ndarray) -> Images:
    images = Images(scanned.column.name, scanned.keys, copies, scanned.column.paths(scanned.rows))
    if images.paths is not None:
        return images
    if pixels is None:
        pixels = scanned.pixels(_common_shape(scanned, ReadOptions()))
    return replace(images, pixels=pixels, places=np.arange(len(pixels)))


def new_images(
    table: RawTable, name: str, reading: ColumnReading, options: ReadOptions
) -> tuple[Feature, np.ndarray, Images | None]:
    """Convert the images of new rows as the training rows' were.

    Return the feature, which is NaN where an image cannot be read, a mask of the other rows, and
    the images of those.
    """
    column = ImageColumn.of(table, name, options, reading.value_range)
    if column.arrays and _is_one_image(len(column.cells), column.arrays.shape, reading.shape):
        raise InputError("This array seems to be one image. Give it an axis of rows: image[None].")
    scanned = scan(column, max(reading.shape[1:]) if reading.shape else 0)
    readable = np.isin(np.arange(len(column.cells)), scanned.rows)
    pixels = None
    if reading.shape:
        pixels = scanned.pixels(reading.shape)
        feature = Feature("image", np.zeros(len(readable)), array=_spread(pixels, readable))
    else:
        vectors = np.zeros((0, reading.length or 0))
        if readable.any():
            device = options.embedder_device()
            vectors, _ = embed_images(scanned, str(reading.embedder), device, reading.revision)
        feature = Feature("image", np.zeros(len(readable)), vectors=_spread(vectors, readable))
    feature.odd_cells = _odd_cells(scanned)
    if not readable.any():
        return feature, readable, None
    return feature, readable, _images(scanned, pixels, np.unique_inverse(scanned.keys)[1])


def _is_one_image(rows: int, shape: tuple[int, ...], trained_on: tuple[int, ...] | None) -> bool:
    """Tell whether an array's rows are really the lines or the channels of one colour image."""
    are_channels = rows == 3 and trained_on == (rows, *shape)
    return len(shape) == 2 and (shape[1] <= MOST_CHANNELS or are_channels)


def _spread(values: np.ndarray, readable: np.ndarray) -> np.ndarray:
    if readable.all():
        return values
    result = np.full((len(readable), *values.shape[1:]), np.nan, np.float32)
    result[readable] = values
    return result


def _odd_cells(scanned: Scan) -> list[OddCells]:
    if not scanned.faults:
        return []
    examples = tuple(
        f"{scanned.column.label(row) or 'a cell'} {fault}" for row, fault in scanned.faults.items()
    )
    fault = "an image that cannot be read"
    return [OddCells(scanned.column.name, fault, len(examples), examples[:_MOST_NAMED])]
