"""A summary of the training table, with which new batches are compared. It keeps no row."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from bnnoise.data.dataset import Dataset
from bnnoise.data.kinds import Kind, source_column

_POINTS, _MOST_CATEGORIES = 200, 50
# The shuffled copies of all columns together have about this many rows.
_SHUFFLED_ROWS, _FEWEST_SHUFFLED, _MOST_SHUFFLED, _MOST_COLUMNS = 4000, 30, 300, 300
_PERCENT_CELLS = 1000
_FIRST_YEAR, _LAST_YEAR = 1900, 2100


@dataclass(frozen=True)
class Distribution:
    """Some `points` of a column's `count` numbers, and the shares `below` and `up_to` each."""

    count: int
    points: np.ndarray
    below: np.ndarray
    up_to: np.ndarray

    @classmethod
    def of(cls, numbers: np.ndarray) -> Self:
        """Summarise at least one number, without NaN."""
        ordered = np.sort(numbers)
        points = np.unique(np.quantile(ordered, np.linspace(0, 1, _POINTS + 1), method="nearest"))
        below, up_to = (np.searchsorted(ordered, points, side) for side in ("left", "right"))
        return cls(len(ordered), points, below / len(ordered), up_to / len(ordered))

    def quantile(self, share: float) -> float:
        """Return the number up to which that share of the column lies."""
        return float(self.points[np.searchsorted(self.up_to, share).clip(max=len(self.points) - 1)])

    def distance(self, numbers: np.ndarray) -> float:
        """Return Kolmogorov and Smirnov's distance from other numbers, from 0 to 1."""
        ordered = np.sort(numbers)
        below, up_to = (np.searchsorted(ordered, self.points, side) for side in ("left", "right"))
        gaps = np.append(below / len(ordered) - self.below, up_to / len(ordered) - self.up_to)
        return float(np.abs(gaps).max())


@dataclass(frozen=True)
class ColumnProfile:
    """One column of the training table.

    `numbers` leaves out the `zeros`, which no change of unit moves. `categories` has the commonest
    ones' numbers of cells, and `singles` counts those that occur once. `in_percent` says that the
    numbers were written with a percent sign. `importance` is as `Profile` describes it.
    """

    kind: Kind
    blanks: int
    zeros: int
    numbers: Distribution | None
    categories: dict[str, int]
    singles: int
    in_percent: bool
    importance: float | None

    @classmethod
    def of(
        cls, name: str, data: Dataset, written: pd.Series | None, importance: float | None
    ) -> Self:
        """Summarise a column. `written` has its cells as the user wrote them."""
        kind, zeros, numbers, counts = data.kinds[name], 0, None, pd.Series(dtype=int)
        if kind in ("categorical", "boolean"):
            counts = data.features[name].value_counts().loc[lambda counts: counts > 0]
        elif kind in ("numeric", "mixed", "date"):
            values = data.features[name].dropna().to_numpy(float)
            zeros = int((values == 0).sum())
            numbers = Distribution.of(values[values != 0]) if values.any() else None
        return cls(
            kind,
            int(are_blank(data.features, name, kind).sum()),
            zeros,
            numbers,
            {str(category): int(count) for category, count in counts[:_MOST_CATEGORIES].items()},
            int((counts == 1).sum()),
            numbers is not None and written is not None and has_percent_signs(written),
            importance,
        )

    @property
    def is_calendar(self) -> bool:
        """Whether the column holds dates or years, which are later in every new batch."""
        if self.numbers is None or self.kind == "date":
            return self.kind == "date"
        points = self.numbers.points
        return bool(
            points[0] >= _FIRST_YEAR and points[-1] <= _LAST_YEAR and not (points % 1).any()
        )


@dataclass(frozen=True)
class Profile:
    """The training table's `columns`, by name, and its number of `rows`.

    `independence` is the number of groups for each row, since a group's rows count as one.

    A column's importance is how far the predictions move if it is shuffled: in probability, or for
    numbers as a share of the target's standard deviation.
    """

    rows: int
    independence: float
    columns: dict[str, ColumnProfile]

    @classmethod
    def of(
        cls,
        data: Dataset,
        written: pd.DataFrame,
        predict: Callable[[pd.DataFrame], np.ndarray],
        rng: np.random.Generator,
    ) -> Self:
        """Summarise a table. `predict` returns outputs of shape (rows, outputs).

        The sum of the outputs' absolute changes must be on the scale of the importance.
        """
        importances = _importances(data, predict, rng)
        columns = {
            name: ColumnProfile.of(name, data, written.get(name), importances.get(name))
            for name in data.kinds
        }
        groups = len(data) if data.groups is None else len(np.unique(data.groups))
        return cls(len(data), groups / len(data), columns)


def are_blank(features: pd.DataFrame, name: str, kind: Kind) -> np.ndarray:
    """Return a mask of the rows in which a source's column is empty."""
    parts = {"mixed": [name, f"{name} (words)"], "vector": [f"{name}[0]"], "image": [], "array": []}
    names = parts.get(kind, [name])
    return features[names].isna().all(axis=1).to_numpy() & bool(names)


def has_percent_signs(cells: pd.Series) -> bool:
    """Tell whether most of a column's cells are written as percentages."""
    texts = cells.head(_PERCENT_CELLS).dropna().astype(str)
    texts = texts[texts.str.contains(r"\d")]
    return bool(2 * texts.str.contains("%", regex=False).sum() > len(texts))


def _importances(
    data: Dataset, predict: Callable[[pd.DataFrame], np.ndarray], rng: np.random.Generator
) -> dict[str, float]:
    """Shuffle each column in a sample of rows, and measure how far the predictions move."""
    if not 1 < len(data.kinds) <= _MOST_COLUMNS:
        return {}
    count = int(np.clip(_SHUFFLED_ROWS // len(data.kinds), _FEWEST_SHUFFLED, _MOST_SHUFFLED))
    sample = data.features.take(rng.permutation(len(data))[:count]).reset_index(drop=True)
    others = data.features.take(rng.integers(len(data), size=len(sample))).reset_index(drop=True)
    owners = np.array([source_column(feature, data.kinds) for feature in sample])
    copies = [
        pd.concat([sample.loc[:, owners != name], others.loc[:, owners == name]], axis=1)
        for name in data.kinds
    ]
    # One call predicts all copies, which is far quicker than a call for each.
    stacked = pd.concat([sample, *(copy[sample.columns] for copy in copies)], ignore_index=True)
    as_given, *shuffled = np.split(predict(stacked), len(copies) + 1)
    moves = [float(np.abs(each - as_given).sum(1).mean()) for each in shuffled]
    return dict(zip(data.kinds, moves, strict=True))
