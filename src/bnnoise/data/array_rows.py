"""Arrays with an entry for each row of a table, which are read a batch at a time."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Self

import numpy as np

_BATCH_NUMBERS = 2**21


def batch_rows(shape: tuple[int, ...]) -> int:
    """Return how many rows of this shape make a batch of a few megabytes."""
    return max(1, _BATCH_NUMBERS // max(1, math.prod(shape)))


@dataclass(frozen=True, eq=False)
class ArrayRows:
    """An array whose rows have `shape`. Each call of `read` yields all rows, in batches.

    `whole` is the array itself, if it is in memory.
    """

    shape: tuple[int, ...]
    read: Callable[[], Iterator[np.ndarray]]
    whole: np.ndarray | None = None

    @classmethod
    def of(cls, array: np.ndarray) -> Self:
        """Wrap an array that is in memory, or mapped to it."""
        return cls(array.shape[1:], partial(_slices, array), array)

    def batches(self, rows: np.ndarray) -> Iterator[np.ndarray]:
        """Yield the rows with these indices. Unless those ascend, all of them are held at once."""
        if (np.diff(rows) < 0).any():
            distinct, places = np.unique(rows, return_inverse=True)
            yield from _slices(np.concatenate(list(self.batches(distinct)))[places])
            return
        start = 0
        for batch in self.read():
            first, last = np.searchsorted(rows, [start, start + len(batch)])
            if last > first:
                yield batch[rows[first:last] - start]
            if last == len(rows):
                return
            start += len(batch)

    @cached_property
    def value_range(self) -> tuple[float, float]:
        """The smallest and the largest finite number."""
        low, high = np.inf, -np.inf
        for batch in self.read():
            finite = batch[np.isfinite(batch)] if batch.dtype.kind == "f" else batch
            if finite.size:
                low, high = min(low, float(finite.min())), max(high, float(finite.max()))
        return (low, high) if low <= high else (0.0, 0.0)


def _slices(array: np.ndarray) -> Iterator[np.ndarray]:
    size = batch_rows(array.shape[1:])
    for start in range(0, len(array), size):
        yield array[start : start + size]
