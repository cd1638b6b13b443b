"""The pixels of an audit's images, for a network, although the audit may have embedded them."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bnnoise.data.array_columns import join_arrays, split_arrays
from bnnoise.data.array_rows import ArrayRows
from bnnoise.data.dataset import Dataset
from bnnoise.data.images.collection import Images
from bnnoise.data.images.column import ImageColumn
from bnnoise.data.images.reading import training_images
from bnnoise.data.images.scanning import SMALL_SIDE, Scan, scan
from bnnoise.data.kinds import element_name
from bnnoise.data.read_options import PIXELS, ReadOptions, option
from bnnoise.data.schema import Schema
from bnnoise.errors import InputError
from bnnoise.methods.input_shapes import takes_arrays
from bnnoise.plural import counted
from bnnoise.validation import plain_validation_errors


def learns_from_pixels(classifier: Any, options: dict[str, Any]) -> bool:
    """Tell whether a classifier gets pixels of its own. As in a sweep, an `embedder` overrules it.

    The option `image_size` is then the classifier's, and is kept from the audit.
    """
    if not takes_arrays(classifier) or options.get("embedder") is not None:
        return False
    with plain_validation_errors():
        ReadOptions(image_size=options.get("image_size"))
    return True


def with_pixels(data: Dataset, image_size: int | None = None) -> Dataset:
    """Return the dataset with its images as pixels, in the size that a sweep would give them."""
    images, schema = data.images, data.schema
    if images is None or schema is None:
        if image_size:
            raise InputError(f"The table has no images to resize. Use {option('image', 'COLUMN')}.")
        return data
    options = ReadOptions(image_size=image_size)
    name, reading = images.column, schema.readings[images.column]
    if reading.shape and not options.image_size:
        return data
    feature, _ = training_images(_scanned_again(images, options.image_size or 0), options)
    assert feature.array is not None
    others, arrays = split_arrays(data.features)
    others = others.drop(columns=[element_name(name, at) for at in range(reading.length or 0)])
    readings = schema.readings | {
        name: replace(feature.reading(False), value_range=reading.value_range)
    }
    arrays[name] = feature.array
    in_order = {each: arrays[each] for each in readings if each in arrays}
    return replace(data, features=join_arrays(others, in_order), schema=Schema(readings))


def _scanned_again(images: Images, side: int) -> Scan:
    """Read the images' files again, or else take the reduced copies that the dataset has kept."""
    if images.paths is None:
        assert images.pixels is not None and images.places is not None
        if side > (kept := max(images.pixels.shape[2:])) and kept >= SMALL_SIDE:
            raise InputError(
                f"These images are not files, and the audit has kept them at {kept} pixels. For "
                f"more, read the table with {option('embedder', PIXELS)} too."
            )
        arrays = ArrayRows.of(images.pixels[images.places])
        return scan(
            ImageColumn(images.column, np.arange(len(images)), None, arrays, (0, 255)), side
        )
    scanned = scan(ImageColumn(images.column, images.paths, Path()), side)
    keys = pd.Series(scanned.keys, scanned.rows).reindex(range(len(images)), fill_value=0)
    if len(changed := images.paths[keys.to_numpy() != images.keys]):
        raise InputError(
            f"{counted(len(changed), 'image')} changed or went missing since the audit, such as "
            f"{changed[0]}. Audit the table again."
        )
    return scanned
