"""Encoding feature columns as a float32 matrix, with everything learnt from the training rows.

Each column has an encoder with a `width`, the `endings` of its matrix columns' names, and a `write`
method that fills those columns. A saved model stores the encoders' attributes by name.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from bnnoise.data.array_columns import split_arrays
from bnnoise.data.columns.outliers import find_outliers
from bnnoise.data.encoders.array_encoding import ArrayEncoding
from bnnoise.data.encoders.text_encoding import TextEncoding
from bnnoise.data.kinds import is_categorical, is_text
from bnnoise.errors import InputError

Encoding = Literal["scaled", "codes"]

MOST_INDICATORS = 100
_MOST_CELLS = 200_000_000
_LARGEST_Z_SCORE = 10.0
_LARGEST_RAW = 1e12
_PRIOR_ROWS = 5.0
_LABEL_FOLDS = 5


class _Number:
    """The encoder of a number. A missing cell gets the mean, and a second column marks it."""

    def __init__(self, column: pd.Series, scaled: bool) -> None:
        present = column.dropna().to_numpy(float)
        self.width = 1 + (len(present) < len(column))
        present = present[~find_outliers(present)]
        # Dividing first keeps the squares of huge or tiny values within range.
        self.unit = float(np.abs(present).max(initial=0)) or 1.0
        self.mean = (present / self.unit).mean() if len(present) else 0.0
        self.sd = (present / self.unit).std() if len(present) else 0.0
        self.scaled = scaled

    def endings(self) -> list[str]:
        return ["", " is missing"][: self.width]

    @np.errstate(over="ignore")
    def write(self, column: pd.Series, out: np.ndarray) -> None:
        missing = column.isna().to_numpy()
        values = np.where(missing, self.mean, column.to_numpy(float) / self.unit)
        if not self.scaled:
            out[:, 0] = np.clip(values * self.unit, -_LARGEST_RAW, _LARGEST_RAW)
        elif self.sd > 1e-14:
            out[:, 0] = np.clip((values - self.mean) / self.sd, -_LARGEST_Z_SCORE, _LARGEST_Z_SCORE)
        out[:, 1:] = missing[:, None]


class _Levels:
    """The categories that the training rows hold. A missing cell is a category, and sorts first."""

    def __init__(self, column: pd.Series) -> None:
        self.known = column.cat.remove_unused_categories().cat.categories
        self.has_missing = bool(column.isna().any())
        self.count = len(self.known) + self.has_missing

    def codes(self, column: pd.Series) -> np.ndarray:
        """Return each cell's index among the levels, or -1 for one that training never met."""
        indices = self.known.get_indexer(column.cat.categories)
        indices = np.where(indices < 0, -1, indices + self.has_missing)
        return np.append(indices, 0 if self.has_missing else -1)[column.cat.codes.to_numpy()]


@dataclass
class _Code:
    """The encoder of a category as its index, in one column."""

    levels: _Levels
    width: int = 1

    def endings(self) -> list[str]:
        return [""]

    def write(self, column: pd.Series, out: np.ndarray) -> None:
        out[:, 0] = self.levels.codes(column)


@dataclass
class _Indicators:
    """The one-hot encoder of a category."""

    levels: _Levels

    @property
    def width(self) -> int:
        return self.levels.count

    def endings(self) -> list[str]:
        known = [f"={each}" for each in self.levels.known]
        return [" is missing", *known] if self.levels.has_missing else known

    def write(self, column: pd.Series, out: np.ndarray) -> None:
        codes = self.levels.codes(column)
        known = np.flatnonzero(codes >= 0)
        out[known, codes[known]] = 1


class _LabelShares:
    """The target encoder, for a column with too many categories for one-hot encoding.

    For each class, it gives how far a category's smoothed share of that class is from the table's.
    """

    def __init__(self, levels: _Levels, column: pd.Series, labels: np.ndarray) -> None:
        self.levels = levels
        self.labels: np.ndarray | None = labels
        self.width = int(labels.max()) + 1
        self.shares = self._shares(levels.codes(column), labels)

    def endings(self) -> list[str]:
        return [f": share of class {label}" for label in range(self.width)]

    def _shares(self, codes: np.ndarray, labels: np.ndarray) -> np.ndarray:
        counts = np.zeros((self.levels.count + 1, self.width), np.float32)
        np.add.at(counts, (codes, labels), 1)
        overall = (counts.sum(0) + 1) / (len(labels) + self.width)
        shares = (counts + _PRIOR_ROWS * overall) / (counts.sum(1, keepdims=True) + _PRIOR_ROWS)
        return (shares - overall) / np.sqrt(overall)

    def write(self, column: pd.Series, out: np.ndarray) -> None:
        out[:] = self.shares[self.levels.codes(column)]

    def write_training(self, column: pd.Series, out: np.ndarray) -> None:
        """Write cross-fitted values, so that no row sees its own label, and forget the labels."""
        labels, self.labels = self.labels, None
        assert labels is not None
        codes = self.levels.codes(column)
        folds = np.random.default_rng(0).permutation(len(codes)) % _LABEL_FOLDS
        for fold in range(_LABEL_FOLDS):
            held = folds == fold
            out[held] = self._shares(codes[~held], labels[~held])[codes[held]]


_Part = _Number | _Code | _Indicators | _LabelShares | TextEncoding | ArrayEncoding


class TableEncoding:
    """The fitted encoder of each feature column, which `parts` holds by the column's name."""

    def __init__(self, features: pd.DataFrame, labels: np.ndarray | None, encoding: Encoding):
        features, arrays = split_arrays(features)
        levels = {
            name: _Levels(column)
            for name, column in features.items()
            if is_categorical(column) and not is_text(column)
        }
        affordable = _affordable_levels([each.count for each in levels.values()], len(features))
        classes = 0 if labels is None else labels.max() + 1
        self.parts: dict[str, _Part] = {}
        for name, column in features.items():
            if is_text(column):
                self.parts[name] = TextEncoding(column, labels)
            elif name not in levels:
                self.parts[name] = _Number(column, encoding == "scaled")
            elif encoding == "codes":
                self.parts[name] = _Code(levels[name])
            elif levels[name].count <= max(affordable, classes):
                self.parts[name] = _Indicators(levels[name])
            elif labels is None:
                raise InputError(
                    f"Column {name!r} has {levels[name].count:,} categories, too many for "
                    "indicators. Pass the labels too, or leave the column out."
                )
            else:
                self.parts[name] = _LabelShares(levels[name], column, labels)
        for name, array in arrays.items():
            self.parts[name] = ArrayEncoding(array, encoding == "scaled")

    @property
    def input_shape_(self) -> tuple[int, ...]:
        """The shape of one encoded row: that of its array if it has nothing else, or else flat."""
        parts = list(self.parts.values())
        if len(parts) == 1 and isinstance(parts[0], ArrayEncoding):
            return parts[0].shape
        return (sum(part.width for part in parts),)

    def names(self) -> list[str]:
        """Return the name of each column of the matrix."""
        return [f"{name}{end}" for name, part in self.parts.items() for end in part.endings()]

    def write(self, features: pd.DataFrame, training: bool = False) -> np.ndarray:
        """Encode features as a matrix. With `training`, they must be the rows it was fitted on."""
        edges = np.cumsum([0, *(part.width for part in self.parts.values())])
        matrix = np.zeros((len(features), edges[-1]), np.float32)
        has_arrays = any(isinstance(part, ArrayEncoding) for part in self.parts.values())
        arrays = split_arrays(features)[1] if has_arrays else {}
        for (name, part), start in zip(self.parts.items(), edges, strict=False):
            out = matrix[:, start : start + part.width]
            if isinstance(part, ArrayEncoding):
                part.write(arrays[name], out)
            elif training and isinstance(part, _LabelShares | TextEncoding):
                part.write_training(features[name], out)
            else:
                part.write(features[name], out)
        return matrix


# The names under which a saved model holds these, with their attributes.
SAVED_KINDS: dict[str, type] = {
    "coding": TableEncoding,
    "number": _Number,
    "levels": _Levels,
    "code": _Code,
    "indicators": _Indicators,
    "label shares": _LabelShares,
    "words": TextEncoding,
    "channels": ArrayEncoding,
}


def _affordable_levels(counts: list[int], rows: int) -> int:
    """Return the most categories that may be one-hot encoded, so that the matrix fits in memory."""
    for most in range(MOST_INDICATORS, 0, -1):
        if rows * sum(count for count in counts if count <= most) <= _MOST_CELLS:
            return most
    return 0
