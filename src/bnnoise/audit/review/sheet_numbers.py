"""Understanding the cells of a sheet whose answers are numbers."""

from functools import cached_property

import numpy as np

from bnnoise.audit.review.tolerance import EXACT
from bnnoise.data.columns.number_style import NumberStyle
from bnnoise.data.columns.numeric_target import number_text


class SheetNumbers:
    """The numbers in some `cells`, with the methods that `ClassNames` has for names.

    `classes` are the values that the table has had, as text.
    """

    def __init__(self, classes: tuple[str, ...], cells: list[str], style: NumberStyle) -> None:
        self.classes, self._style = classes, style
        self._read = dict(zip(cells, style.read(cells).tolist(), strict=True))

    def number(self, text: str) -> str | None:
        """Return the number in a cell as the record writes it, or `None` if it holds none."""
        value = self._read[text] if text in self._read else self._style.read([text])[0]
        return None if np.isnan(value) else number_text(value + 0.0)

    def find(self, text: str) -> int | None:
        """Return the index of the value that a cell shows, or `None`."""
        if (number := self.number(text)) is None or not self.classes:
            return None
        nearest = int(np.abs(self._values - float(number)).argmin())
        return nearest if self.names(text, nearest) else None

    def names(self, text: str, label: int) -> bool:
        """Say whether a cell shows a value, perhaps with fewer digits, as spreadsheets save it."""
        if (number := self.number(text)) is None:
            return False
        value, decimals = float(self.classes[label]), len(number.partition(".")[2])
        return float(number) == round(value, decimals) or EXACT.allows(float(number), value)

    @cached_property
    def _values(self) -> np.ndarray:
        return np.array(self.classes, float)
