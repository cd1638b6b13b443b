"""One pass over a column's images, which keeps of each only a digest and a small copy."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from tqdm import tqdm

from bnnoise.data.images.column import ImageColumn
from bnnoise.data.images.decoding import BrokenImage, are_grey, as_image, pixel_key, resized
from bnnoise.data.images.near_duplicates import SIGNATURE_LENGTH, signatures
from bnnoise.data.read_options import check_array_size

# The small copies have sides of up to this length, or longer ones if the features need those.
SMALL_SIDE = 64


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
        for batch in column.decoded(np.arange(count)):
            if isinstance(batch, BrokenImage):
                faults[row] = str(batch)
                row += 1
            else:
                rows = slice(row, row + len(batch))
                grey[rows], sizes[rows] = are_grey(batch), batch.shape[1:3]
                keys[rows] = list(map(pixel_key, batch, grey[rows]))
                batch = _reduced(batch, side)
                found[rows] = signatures(batch)
                small.extend(batch)
                row = rows.stop
            bar.update(row - bar.n)
    everything = Scan(column, np.arange(count), keys, sizes, grey, found, small, faults)
    if not faults:
        return everything
    kept = np.setdiff1d(everything.rows, list(faults))
    return Scan(column, kept, keys[kept], sizes[kept], grey[kept], found[kept], small, faults)


def _reduced(batch: np.ndarray, side: int) -> np.ndarray:
    height, width = np.minimum(batch.shape[1:3], side).tolist()
    if (height, width) == batch.shape[1:3]:
        return batch
    return np.stack([resized(pixels, height, width) for pixels in batch])
