"""The rows from which reasons are drawn. Their number is bounded, whatever the table's size."""

import numpy as np
import pandas as pd

from bnnoise.data.dataset import Dataset
from bnnoise.data.kinds import is_text
from bnnoise.inference.review.row_features import RowFeatures

_MOST_POOLED_ROWS, _MOST_POOLED_CELLS = 100_000, 10_000_000
_MOST_TRAINING_ROWS, _MOST_TRAINING_CELLS, _FEWEST_ROWS = 4000, 1_000_000, 500
_MOST_TYPICAL_ROWS, _FEWEST_TYPICAL_ROWS = 5000, 5
# A text costs about as much as one number for every so many of its characters.
_CHARACTERS_A_CELL = 2
# The models firmly contradict a label if they find another class ten times as probable.
_LEAST_SUPPORT = 0.1


class Samples:
    """Three nested sets of rows.

    `pool` has the positions of the rows that a row is compared with, in order. It is the whole
    table unless that is very large. `training` and `typical_of` are indices into the pool: the rows
    that the forest learns from, in equal numbers from each class as far as they go, and the rows
    that describe a class. The ranges of a numeric target stand in for classes.
    """

    def __init__(self, dataset: Dataset, clues: RowFeatures) -> None:
        shuffled = np.random.default_rng(0).permutation(len(dataset))
        labels = dataset.strata[shuffled]
        place_in_class = pd.Series(labels).groupby(labels).cumcount().to_numpy()
        balanced = shuffled[np.argsort(place_in_class, kind="stable")]
        width = max(1, dataset.features.shape[1])
        pooled_rows = min(_MOST_POOLED_ROWS, _MOST_POOLED_CELLS // (width + _text_cells(dataset)))
        training_rows = min(_MOST_TRAINING_ROWS, _MOST_TRAINING_CELLS // width, pooled_rows)
        training = balanced[: max(_FEWEST_ROWS, training_rows)]
        self.pool = np.union1d(shuffled[:pooled_rows], training)
        self.training = np.searchsorted(self.pool, training)
        self.labels = dataset.strata[self.pool]
        self.classes = len(dataset.classes) or int(labels.max()) + 1
        # A label counts fully if the models agree with it, and little if they firmly contradict it.
        probabilities = clues.mean[:, self.pool].astype(float) + 1e-3
        of_label = probabilities[clues.labels[self.pool], np.arange(len(self.pool))]
        self.support = of_label / probabilities.max(0)
        self._is_plausible = (clues.p_wrong[self.pool] < 0.5) & (self.support >= _LEAST_SUPPORT)
        self._members: dict[int, np.ndarray] = {}

    def members(self, label: int) -> np.ndarray:
        """Return the rows that bear a label, unless it is probably wrong or firmly contradicted."""
        if label not in self._members:
            rows = np.flatnonzero(self.labels == label)
            if self._is_plausible[rows].sum() >= _FEWEST_TYPICAL_ROWS:
                rows = rows[self._is_plausible[rows]]
            self._members[label] = np.random.default_rng(0).permutation(rows)[:_MOST_TYPICAL_ROWS]
        return self._members[label]

    def typical_of(self, label: int, position: int) -> np.ndarray:
        """Return the `members` of a class, except for the row that is being explained."""
        rows = self.members(label)
        return rows[self.pool[rows] != position]


def _text_cells(dataset: Dataset) -> int:
    """Estimate how many numbers would cost as much to compare as one row's texts."""
    characters = 0.0
    for _, cells in dataset.features.items():
        if is_text(cells) and len(texts := cells.cat.categories):
            characters += np.mean([len(text) for text in texts[:: 1 + len(texts) // 200]])
    return int(characters // _CHARACTERS_A_CELL)
