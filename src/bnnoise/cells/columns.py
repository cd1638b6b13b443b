"""A table's columns in the one form that all checks of cells work on."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from bnnoise.data.cells.categories import Spellings
from bnnoise.data.columns.features import Cells
from bnnoise.data.kinds import Kind

# Free text is checked only if at least this share of its cells repeats another cell.
_LEAST_REPEATED = 0.5


@dataclass(frozen=True, eq=False)
class Column:
    """A column, in which each cell holds a word, a number or nothing.

    `word_codes` index `words`, with −1 for a cell without one. A category counts as one word.
    `numbers` has NaN for a cell without one, and is `None` in a column of categories.
    """

    name: str
    word_codes: np.ndarray
    words: list[str]
    numbers: np.ndarray | None = None
    is_date: bool = False

    @classmethod
    def of_categories(cls, name: str, cells: pd.Categorical) -> Self:
        """Make a column of categories."""
        return cls(name, cells.codes.astype(np.int32), list(map(str, cells.categories)))

    @classmethod
    def of_numbers(cls, name: str, numbers: np.ndarray, is_date: bool = False) -> Self:
        """Make a column of numbers or dates, without words."""
        return cls(name, np.full(len(numbers), -1, np.int32), [], numbers.astype(float), is_date)

    @cached_property
    def codes(self) -> np.ndarray:
        """A code for each cell that is equal for equal cells, and −1 for an empty one."""
        if self.numbers is None:
            return self.word_codes
        of_numbers = pd.factorize(self.numbers)[0].astype(np.int32)
        return np.where(of_numbers < 0, self.word_codes, of_numbers + len(self.words))

    @cached_property
    def values(self) -> np.ndarray:
        """The numbers, or else the categories' codes, with NaN where a cell has neither."""
        if self.numbers is not None:
            return self.numbers
        return np.where(self.word_codes < 0, np.nan, self.word_codes)


def checkable_columns(
    features: pd.DataFrame, kinds: dict[str, Kind], written: pd.DataFrame
) -> list[Column]:
    """Return the columns whose cells can be checked. Images, vectors and prose cannot.

    `written` has the same rows as the user wrote them, with the words that stood among numbers.
    """
    columns = []
    for name, kind in kinds.items():
        if kind in ("numeric", "date", "mixed"):
            column = Column.of_numbers(name, features[name].to_numpy(float), kind == "date")
            columns.append(_with_words(column, written[name]) if name in written else column)
        elif kind in ("categorical", "boolean") or (kind == "text" and _repeats(features[name])):
            columns.append(Column.of_categories(name, features[name].array))
    return columns


def _repeats(texts: pd.Series) -> bool:
    return bool(texts.dropna().duplicated().mean() >= _LEAST_REPEATED)


def _with_words(column: Column, written: pd.Series) -> Column:
    """Add the words that stand where the reader found no number."""
    rows = np.flatnonzero(np.isnan(column.values))
    if not len(rows):
        return column
    cells = Cells.of(Spellings.of(written.iloc[rows]))
    words = cells.words(np.full(len(cells.keys), np.nan)).categories(keep_case=False)
    codes = column.word_codes.copy()
    codes[rows] = words.codes
    return replace(column, word_codes=codes, words=list(words.categories))
