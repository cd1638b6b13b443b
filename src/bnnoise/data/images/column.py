"""A table's column of images, whose cells are paths, the images themselves, or arrays."""

import base64
import binascii
import os
import re
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from PIL import Image

from bnnoise.data.array_rows import ArrayRows
from bnnoise.data.columns.arrays import arrays_in, nested_array
from bnnoise.data.images.decoding import BrokenImage, decode
from bnnoise.data.images.pixel_arrays import ValueRange, as_pixels, channel_axis, usual_range
from bnnoise.data.io.image_folders import is_image_name
from bnnoise.data.raw_table import RawTable
from bnnoise.data.read_options import ReadOptions
from bnnoise.errors import InputError

_DATA_URI = re.compile(r"data:[\w/+.-]*;base64,")
_ADDRESS = re.compile(r"[a-z][a-z\d+.-]+://", re.IGNORECASE)
# The base64 text of every format that is read starts with one of these.
_BASE64_START = re.compile(r"/9j/|iVBORw0KGg|R0lGOD|Qk|SUkq|TU0A|UklGR|AAAA|UD")
_BASE64 = re.compile(r"[A-Za-z\d+/\s]{48,}={0,2}\s*")
_LONGEST_NAME = 200


@dataclass(frozen=True, eq=False)
class ImageColumn:
    """The column `name`, whose `cells` are images or else indices into `arrays`.

    Relative paths start at `folder`, and no file is opened if that is `None`. `value_range` has the
    numbers that are black and white in arrays, if they are neither 0 and 1 nor 0 and 255.
    """

    name: str
    cells: np.ndarray
    folder: Path | None
    arrays: ArrayRows | None = None
    value_range: ValueRange | None = None

    @classmethod
    def of(
        cls, table: RawTable, name: str, options: ReadOptions, value_range: ValueRange | None = None
    ) -> Self:
        """Take a table's column. For new rows, pass the `value_range` of the training rows."""
        if found := arrays_in(table, name):
            arrays, rows = found
            try:
                channel_axis(arrays.shape)
            except BrokenImage as fault:
                raise InputError(f"Each array in {name!r} {fault}.") from None
            return cls(name, rows, None, arrays, value_range)
        folder = Path(options.image_folder or table.folder or "").expanduser().absolute()
        if options.image_folder and not folder.is_dir():
            raise InputError(f"There is no folder {options.image_folder} of images.")
        cells = table.columns[name].to_numpy(object)
        return cls(name, cells, folder if options.reads_files() else None, None, value_range)

    def decoded(self, rows: np.ndarray) -> Iterator[np.ndarray | BrokenImage]:
        """Yield the images of these rows, which must be in ascending order, or what is wrong.

        Each array is a batch of consecutive rows, of shape (rows, height, width, channels). A file
        is a batch by itself, so only one is in memory at a time.
        """
        if self.arrays is not None:
            yield from self._decoded_arrays(self.arrays, rows)
            return
        for row in rows:
            try:
                yield self._pixels(self.cells[row])[None]
            except BrokenImage as fault:
                yield fault.with_traceback(None)

    def _decoded_arrays(
        self, arrays: ArrayRows, rows: np.ndarray
    ) -> Iterator[np.ndarray | BrokenImage]:
        try:
            value_range = self._range_for(*arrays.value_range)
            for batch in arrays.batches(self.cells[rows]):
                pixels = as_pixels(batch, value_range)
                whole = np.isfinite(batch).reshape(len(batch), -1).all(1)
                if whole.all():
                    yield pixels
                    continue
                for image, is_whole in zip(pixels, whole, strict=True):
                    yield image[None] if is_whole else BrokenImage("lacks numbers")
        except BrokenImage as fault:
            raise InputError(f"An array in {self.name!r} {fault}.") from None

    def _range_for(self, low: float, high: float) -> ValueRange:
        if found := self.value_range or usual_range(low, high):
            return found
        raise BrokenImage(
            f"has numbers from {low:g} to {high:g}, where pixels run from 0 to 1 or from 0 to 255"
        )

    def _pixels(self, cell: object) -> np.ndarray:
        if (path := self._path(cell)) is not None:
            return decode(path)
        if isinstance(cell, Mapping):
            cell = cell.get("bytes")
        if isinstance(cell, bytes | Image.Image):
            return decode(cell)
        if (array := nested_array(cell)) is not None:
            if not np.isfinite(array).all():
                raise BrokenImage("lacks numbers")
            return as_pixels(array[None], self._range_for(array.min(), array.max()))[0]
        if not isinstance(cell, str) or not cell.strip():
            is_empty = isinstance(cell, str) or (pd.api.types.is_scalar(cell) and pd.isna(cell))
            raise BrokenImage("is empty" if is_empty else "is neither a path nor an image")
        if _is_base64(cell):
            try:
                return decode(base64.b64decode(_DATA_URI.sub("", cell.strip())))
            except (binascii.Error, ValueError):
                raise BrokenImage("is damaged or cut short") from None
        if _ADDRESS.match(cell.strip()):
            raise BrokenImage("is an address, and nothing is downloaded")
        raise BrokenImage("is no image in base64, and no file is opened here")

    def _path(self, cell: object) -> Path | None:
        """Return the file that a cell names, or `None` if it names none that may be opened."""
        written = written_path(cell)
        if written is None or self.folder is None or _ADDRESS.match(written.strip()):
            return None
        paths = (self.folder / os.path.expanduser(each) for each in _spellings(written))
        return next(filter(os.path.lexists, paths), self.folder / written)

    def path(self, row: int) -> Path | None:
        """Return a row's file, or `None` if its image is no file."""
        return None if self.arrays is not None else self._path(self.cells[row])

    def paths(self, rows: np.ndarray) -> np.ndarray | None:
        """Return the absolute paths of these rows' files, or `None` unless all are files."""
        found = [self.path(row) for row in rows]
        return None if None in found else np.array([os.path.abspath(str(p)) for p in found], object)

    def label(self, row: int) -> str | None:
        """Return a row's path as it is written, to name its image in a message."""
        written = None if self.arrays is not None else written_path(self.cells[row])
        return written and written[:_LONGEST_NAME]


def written_path(cell: object) -> str | None:
    """Return the path that a cell holds, or `None` if it holds an image itself, or nothing."""
    # Hugging Face's data sets keep an image as its content, or else as its path.
    if isinstance(cell, Mapping) and not cell.get("bytes"):
        cell = cell.get("path")
    if isinstance(cell, os.PathLike | int):
        return str(cell)
    is_text = isinstance(cell, str) and cell.strip() and not cell.lstrip().startswith("[[")
    return str(cell) if is_text and not _is_base64(str(cell)) else None


def _is_base64(text: str) -> bool:
    text = text.strip()
    return bool(_DATA_URI.match(text) or (_BASE64_START.match(text) and _BASE64.fullmatch(text)))


def _spellings(path: str) -> Iterator[str]:
    """Yield a path as it is written, and as it may be called on this system."""
    yield path
    # A folder's listing has escaped the bytes that are not UTF-8.
    yield re.sub(r"\\x([89a-f][\da-f])", lambda byte: chr(0xDC00 + int(byte[1], 16)), path)
    plain = path.strip().replace("\\", "/")
    yield from (plain, unicodedata.normalize("NFC", plain), unicodedata.normalize("NFD", plain))
    # Tables often name an image by its id, without the ending.
    if not is_image_name(plain):
        yield from (plain + ending for ending in (".jpg", ".jpeg", ".png", ".tif", ".JPG", ".JPEG"))
