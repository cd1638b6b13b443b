"""Normal scores, which put every column of numbers on one scale."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtri


@dataclass(frozen=True, eq=False)
class Ranks:
    """A column's sorted numbers, which give any number its place among them."""

    ordered: np.ndarray

    def interval(self, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the shares of the column between which each number lies, with its ties."""
        distinct, starts = self._distinct
        at = np.searchsorted(distinct, numbers)
        is_tied = distinct[at.clip(max=len(distinct) - 1)] == numbers
        count = len(self.ordered) + 1
        return starts[at] / count, (starts[at + is_tied] + 1) / count

    def scores(self, numbers: np.ndarray) -> np.ndarray:
        """Return the normal scores, which make any column look like a standard normal one."""
        low, high = self.interval(numbers)
        return np.where(np.isnan(numbers), np.nan, ndtri((low + high) / 2))

    @cached_property
    def _distinct(self) -> tuple[np.ndarray, np.ndarray]:
        distinct, starts = np.unique(self.ordered, return_index=True)
        return distinct, np.append(starts, len(self.ordered))

    def at(self, shares: np.ndarray) -> np.ndarray:
        """Return the column's numbers below which those shares of it lie."""
        count = len(self.ordered)
        return self.ordered[(shares * count).astype(int).clip(0, count - 1)]
