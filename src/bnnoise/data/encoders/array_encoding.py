"""Encoding pixels and other arrays, so that a convolutional network still sees their structure."""

import math

import numpy as np

from bnnoise.data.array_columns import element_names
from bnnoise.data.array_rows import ArrayRows

_LARGEST_Z_SCORE = 100.0


class ArrayEncoding:
    """The encoder of an array, which standardises each channel as a whole.

    The channels are the first axis of an array with three or more, and a matrix is one channel.
    Standardising each pixel by itself would give a pattern another look in each place. A missing
    number gets its channel's mean.
    """

    def __init__(self, array: np.ndarray, scaled: bool) -> None:
        self.shape, self.scaled = array.shape[1:], scaled
        self.width = math.prod(self.shape)
        batches = ArrayRows.of(self._by_channel(array)).read
        counts, sums, squares = np.zeros((3, self._channels()))
        for batch in batches():
            counts += (~np.isnan(batch)).sum((0, 2))
            sums += np.nansum(batch, (0, 2), dtype=float)
        self.means = (sums / np.maximum(counts, 1)).astype(np.float32)[:, None]
        for batch in batches():
            squares += np.nansum(np.square(batch - self.means, dtype=float), (0, 2))
        sds = np.sqrt(squares / np.maximum(counts, 1)).astype(np.float32)[:, None]
        self.sds = np.where(sds > 0, sds, np.float32(1))

    def _channels(self) -> int:
        return self.shape[0] if len(self.shape) > 2 else 1

    def _by_channel(self, array: np.ndarray) -> np.ndarray:
        return array.reshape(len(array), self._channels(), self.width // self._channels())

    def endings(self) -> list[str]:
        """Return the endings of the names of the matrix columns."""
        return element_names("", self.shape).tolist()

    def write(self, array: np.ndarray, out: np.ndarray) -> None:
        """Encode an array of shape (rows, *shape) into `out`, which has the shape (rows, width)."""
        start = 0
        for batch in ArrayRows.of(self._by_channel(array)).read():
            values = np.where(np.isnan(batch), self.means, batch)
            if self.scaled:
                values = ((values - self.means) / self.sds).clip(
                    -_LARGEST_Z_SCORE, _LARGEST_Z_SCORE
                )
            out[start : start + len(batch)] = values.reshape(len(batch), self.width)
            start += len(batch)
