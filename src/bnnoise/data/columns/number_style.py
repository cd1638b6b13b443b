"""The way in which a table writes a column of numbers, which sheets and corrections follow."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from bnnoise.data.cells.numbers import evident_decimal, parse_numbers, unclear_numbers
from bnnoise.data.columns.numeric_target import LARGEST, number_text, short_number
from bnnoise.data.raw_table import caseless
from bnnoise.errors import InputError

_MOST_CELLS, _MOST_DECIMALS, _USUAL_SHARE = 2000, 8, 0.95
_UNIT_BEFORE, _UNIT_AFTER = re.compile(r"[$€£¥] ?(?=[-\d.,])"), re.compile(r" ?[$€£¥%]$")


@dataclass(frozen=True)
class NumberStyle:
    """The `decimal` mark, and the number of `decimals` if most values have no more than that."""

    decimal: str = "point"
    decimals: int | None = None

    @classmethod
    def of(cls, cells: pd.Series, values: np.ndarray) -> Self:
        """Find the style from the target's cells, and the `values` that were read from them."""
        step = 1 + len(values) // _MOST_CELLS
        cells, values = cells.iloc[::step], values[::step]
        fits = (np.mean(values.round(each) == values) for each in range(_MOST_DECIMALS))
        decimals = next((each for each, fit in enumerate(fits) if fit >= _USUAL_SHARE), None)
        if is_numeric_dtype(cells):
            return cls("point", decimals)
        texts = _caseless(cells.astype(object).map(str))
        point, comma = (
            np.sum(parse_numbers(texts, "", mark, None) == values) for mark in ("point", "comma")
        )
        usual = "comma" if comma > point else "point" if point > comma else evident_decimal(texts)
        return cls(usual or "point", decimals)

    def rounded(self, values: np.ndarray) -> np.ndarray:
        """Round a model's values as the table's own are, so that they claim no more precision."""
        return values if self.decimals is None else values.round(self.decimals) + 0.0

    def written(self, value: float) -> str:
        """Write a number with all its digits, and with the table's decimal mark."""
        text = number_text(value)
        return text.replace(".", ",") if self.decimal == "comma" else text

    def shown(self, value: float, digits: int = 4) -> str:
        """Write a number for a page. Spaces group its digits, since a comma could be misread."""
        text = short_number(value, digits).replace(",", "\N{NARROW NO-BREAK SPACE}")
        return text.replace(".", ",") if self.decimal == "comma" else text

    def in_place_of(self, cell: str, value: float) -> str:
        """Write a number with the currency or percent sign of the cell that it replaces."""
        before, after = _UNIT_BEFORE.search(cell), _UNIT_AFTER.search(cell.strip())
        sign, digits = "-" * (value < 0), self.written(abs(value))
        return f"{sign}{before[0] if before else ''}{digits}{after[0] if after else ''}"

    def read(self, typed: Iterable[str]) -> np.ndarray:
        """Read numbers that were written together, with NaN for any text that is none.

        A mark as in 1,234 goes by the others. If they do not settle it, only the table's own
        decimal mark is understood.
        """
        given = list(typed)
        texts = _caseless(text.removeprefix("'") for text in given)
        decimal = evident_decimal(texts)
        if decimal is None:
            unclear, other = unclear_numbers(texts), "." if self.decimal == "comma" else ","
            if len(unclear := unclear[unclear.str.contains(other, regex=False)]):
                raise InputError(
                    f"The mark in {given[unclear.index[0]]!r} could separate decimals or "
                    f"thousands. Write numbers like {self.written(1234.5)}."
                )
        values = parse_numbers(texts, "", decimal or self.decimal, None)
        return np.where(np.abs(values) <= LARGEST, values, np.nan)


def _caseless(texts: Iterable[str]) -> pd.Series:
    return pd.Series([caseless(text) for text in texts], dtype=str)
