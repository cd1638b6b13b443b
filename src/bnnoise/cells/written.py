"""The cells as the user wrote them, for the reasons and the expected values."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from bnnoise.cells.columns import Column
from bnnoise.data.cells.categories import texts_of
from bnnoise.data.columns.number_style import NumberStyle
from bnnoise.output.text import short

_LONGEST_QUOTED = 40


@dataclass
class Written:
    """A `frame` of the user's cells, whose rows are those of the columns that are checked."""

    frame: pd.DataFrame
    _firsts: dict[str, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict)
    _styles: dict[str, NumberStyle] = field(default_factory=dict)

    def texts(self, name: str, positions: np.ndarray) -> np.ndarray:
        """Return some of a column's cells as text."""
        return texts_of(self.frame[name].iloc[positions])

    def like(self, column: Column, values: np.ndarray) -> np.ndarray:
        """Write values that occur in a column as the column writes them."""
        if column.name not in self._firsts:
            self._firsts[column.name] = np.unique(column.values, return_index=True)
        distinct, first = self._firsts[column.name]
        at = np.searchsorted(distinct, values).clip(max=len(distinct) - 1)
        return self.texts(column.name, first[at])

    def in_place_of(self, column: Column, cell: str, number: float) -> str:
        """Write a number as a cell is: as a duration, or with its decimal mark and currency."""
        if ":" in cell:
            hours, seconds = divmod(round(number), 3600)
            clock = f"{hours}:{seconds // 60:02}:{seconds % 60:02}"
            return str(pd.Timedelta(seconds=number)) if "day" in cell or number < 0 else clock
        if column.name not in self._styles:
            self._styles[column.name] = NumberStyle.of(self.frame[column.name], column.values)
        return self._styles[column.name].in_place_of(cell, number)


def quote(text: str) -> str:
    """Put a name or a cell in quotes for a sentence, and shorten a long one."""
    return f"'{short(text, _LONGEST_QUOTED)}'"
