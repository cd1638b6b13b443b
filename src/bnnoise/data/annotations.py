"""The labels that annotators gave, of which a row can have any number."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np


@dataclass(frozen=True, eq=False)
class Annotations:
    """The annotations of a dataset, sorted by row. Every row has at least one.

    `rows`, `annotators` and `labels` have the shape (annotations,), and index the dataset's rows,
    `names` and the classes. `voted` says that the table has no labels of its own. For a numeric
    target, `labels` and `gold` are the numbers themselves, with NaN in place of −1.

    `gold` has the shape (rows,), and holds the class that each row is known to have, or −1. It is
    `None` if no gold answers were given. A gold answer is not among the annotations.
    """

    rows: np.ndarray
    annotators: np.ndarray
    labels: np.ndarray
    names: tuple[str, ...]
    voted: bool = False
    gold: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def per_row(self) -> np.ndarray:
        """The number of annotations that each row has."""
        return np.bincount(self.rows)

    @cached_property
    def starts(self) -> np.ndarray:
        """The index of each row's first annotation."""
        return np.cumsum(self.per_row) - self.per_row

    @cached_property
    def per_annotator(self) -> np.ndarray:
        """The number of annotations that each annotator gave."""
        return np.bincount(self.annotators, minlength=len(self.names))

    def votes(self, classes: int) -> np.ndarray:
        """Count the votes, as an array of shape (classes, rows)."""
        counts = np.zeros((classes, len(self.per_row)), np.float32)
        np.add.at(counts, (self.labels, self.rows), 1)
        return counts

    def majority(self) -> np.ndarray:
        """Return each row's majority vote. A tie goes to the class that was given first."""
        cells = self.rows * (int(self.labels.max()) + 1) + self.labels
        _, cell, votes = np.unique(cells, return_inverse=True, return_counts=True)
        return self.labels[np.lexsort((-votes[cell], self.rows))[self.starts]]

    def take(self, index: np.ndarray) -> Self:
        """Return the annotations of the rows at `index`, with those rows renumbered from 0."""
        counts = self.per_row[index]
        rows = np.repeat(np.arange(len(counts)), counts)
        kept = np.arange(len(rows)) + (self.starts[index] - np.cumsum(counts) + counts)[rows]
        return replace(
            self,
            rows=rows,
            annotators=self.annotators[kept],
            labels=self.labels[kept],
            gold=None if self.gold is None else self.gold[index],
        )
