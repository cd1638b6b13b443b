"""One pass over a column's images, which keeps of each only a digest and a small copy."""

import hashlib
import sqlite3
import struct
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from tqdm import tqdm

from bnnoise.data.columns.embedding import open_cache
from bnnoise.data.images.column import ImageColumn
from bnnoise.data.images.decoding import BrokenImage, are_grey, as_image, pixel_key, resized
from bnnoise.data.images.near_duplicates import SIGNATURE_LENGTH, signatures
from bnnoise.data.read_options import check_array_size

# The small copies have sides of up to this length, or longer ones if the features need those.
SMALL_SIDE = 64
# A smaller file is decoded as fast as it is looked up, and a larger one may be no image at all.
_CACHED_BYTES = range(50_000, 2**28)


@dataclass(frozen=True, eq=False)
class Scan:
    """What is known of the images of a column's `rows`, which are those that could be decoded.

    For each, `keys` has the digest of its pixels, `sizes` its height and width, `grey` whether it
    lacks colour, `signatures` what near-duplicates share, and `small` its small copy. `faults` says
    what is wrong with each of the other rows.
    """

    column: ImageColumn
    rows: np.ndarray
    keys: np.ndarray
    sizes: np.ndarray
    grey: np.ndarray
    signatures: np.ndarray
    small: list[np.ndarray]
    faults: dict[int, str]

    def only(self, rows: np.ndarray) -> Self:
        """Keep these of the column's rows."""
        kept = np.flatnonzero(np.isin(self.rows, rows))
        if len(kept) == len(self.rows):
            return self
        arrays = ("rows", "keys", "sizes", "grey", "signatures")
        taken = {name: getattr(self, name)[kept] for name in arrays}
        return replace(self, small=[self.small[at] for at in kept], **taken)

    def pixels(self, shape: tuple[int, ...]) -> np.ndarray:
        """Return all images in one shape of (channels, height, width)."""
        channels, height, width = shape
        check_array_size(len(self.rows), channels * height * width)
        result = np.empty((len(self.rows), *shape), np.uint8)
        for out, pixels in zip(result, self.small, strict=True):
            if pixels.shape[2] > channels:
                pixels = np.atleast_3d(np.asarray(as_image(pixels).convert("L")))
            out[:] = resized(pixels, height, width).transpose(2, 0, 1)
        return result


class _Reduced(NamedTuple):
    """What is kept of a batch of images that have one `size`."""

    keys: list[int]
    grey: np.ndarray
    size: tuple[int, int]
    small: np.ndarray


def scan(column: ImageColumn, longest_side: int = 0) -> Scan:
    """Decode each of a column's images, and reduce it at once."""
    count, side = len(column.cells), max(SMALL_SIDE, longest_side)
    if side > SMALL_SIDE:
        check_array_size(count, side * side)
    keys, grey = np.zeros(count, np.uint64), np.zeros(count, bool)
    sizes, found = np.zeros((count, 2), int), np.zeros((count, SIGNATURE_LENGTH), np.float32)
    small: list[np.ndarray] = []
    faults = {}
    row = 0
    with tqdm(total=count, desc="Reading images", disable=None, leave=False, delay=1) as bar:
        for batch in _reduced_batches(column, side):
            if isinstance(batch, BrokenImage):
                faults[row] = str(batch)
                row += 1
            else:
                rows = slice(row, row + len(batch.keys))
                keys[rows], grey[rows], sizes[rows] = batch.keys, batch.grey, batch.size
                found[rows] = signatures(batch.small)
                small.extend(batch.small)
                row = rows.stop
            bar.update(row - bar.n)
    kept = np.setdiff1d(np.arange(count), list(faults)).astype(int)
    return Scan(column, kept, keys[kept], sizes[kept], grey[kept], found[kept], small, faults)


def _reduced_batches(column: ImageColumn, side: int) -> Iterator[_Reduced | BrokenImage]:
    rows = np.arange(len(column.cells))
    if column.arrays is not None:
        yield from (_reduced(batch, side) for batch in column.decoded(rows))
        return
    with closing(_Cache()) as cache:
        for row in range(len(rows)):
            name = _cache_key(column.path(row)) if side == SMALL_SIDE else None
            found: _Reduced | BrokenImage | None = cache.get(name) if name else None
            if found is None:
                found = _reduced(next(column.decoded(rows[row : row + 1])), side)
                if name and isinstance(found, _Reduced):
                    cache.add(name, found)
            yield found


def _reduced(batch: np.ndarray | BrokenImage, side: int) -> _Reduced | BrokenImage:
    if isinstance(batch, BrokenImage):
        return batch
    grey, (height, width) = are_grey(batch), batch.shape[1:3]
    keys = list(map(pixel_key, batch, grey))
    if max(height, width) > side:
        batch = np.stack([resized(each, min(height, side), min(width, side)) for each in batch])
    return _Reduced(keys, grey, (height, width), batch)


def _cache_key(path: Path | None) -> bytes | None:
    """Return the digest of a file's content, if it is a regular file that is worth caching."""
    with suppress(OSError, ValueError):
        if path and path.is_file() and path.stat().st_size in _CACHED_BYTES:
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").digest()
    return None


class _Cache:
    """The small copies of large files, on disk. Hashing a photo is far quicker than decoding it."""

    _HEADER = struct.Struct("<Q?II")

    @cached_property
    def _database(self) -> sqlite3.Connection:
        return open_cache("small-images")

    def get(self, name: bytes) -> _Reduced | None:
        row = self._database.execute("SELECT vector FROM vectors WHERE key = ?", [name]).fetchone()
        if row is None:
            return None
        key, is_grey, height, width = self._HEADER.unpack_from(row[0])
        pixels = np.frombuffer(row[0], np.uint8, offset=self._HEADER.size)
        small = pixels.reshape(1, min(height, SMALL_SIDE), min(width, SMALL_SIDE), -1)
        return _Reduced([key], np.array([is_grey]), (height, width), small)

    def add(self, name: bytes, image: _Reduced) -> None:
        header = self._HEADER.pack(image.keys[0], bool(image.grey[0]), *image.size)
        with self._database as database:
            row = name, header + image.small.tobytes()
            database.execute("INSERT OR IGNORE INTO vectors VALUES (?, ?)", row)

    def close(self) -> None:
        if "_database" in vars(self):
            self._database.close()
