"""Cells among numbers that are none: garbled ones such as 1O5, and codes such as −999."""

import re
from collections.abc import Iterator

import numpy as np

from bnnoise.cells.columns import Column
from bnnoise.cells.suspects import Suspect
from bnnoise.data.columns.outliers import find_outliers

# A word such as "<5", "5+", "about 12" or "unknown" was written on purpose.
_GARBLED = re.compile(r"(?=.*\d)(?=.*[^\W\d_])[-+]?[$€£¥]?[\w.,]+%?")
_ENDS_IN_LETTERS = re.compile(r"[^a-z]*\d[a-z]+", re.IGNORECASE)
_MOST_GARBLED_SHARE = 0.05
# A letter at the end may be a unit, or part of a number such as a house's.
_P_INSIDE, _P_AT_END = 0.9, 0.6
_NINES, _P_CODE = 10.0 ** np.arange(2, 11) - 1, 0.9


def find_strays(column: Column) -> Iterator[Suspect]:
    """Yield the cells of a column of numbers that are garbled numbers."""
    garbled = [code for code, word in enumerate(column.words) if _GARBLED.fullmatch(word)]
    positions = np.flatnonzero(np.isin(column.word_codes, garbled))
    if len(positions) > max(1, _MOST_GARBLED_SHARE * np.isfinite(column.values).sum()):
        return
    reason = f"It is no {'date' if column.is_date else 'number'}, unlike the rest of its column."
    for position in positions.tolist():
        at_end = _ENDS_IN_LETTERS.fullmatch(column.words[column.word_codes[position]])
        p_wrong = _P_AT_END if at_end else _P_INSIDE
        yield Suspect(position, column.name, p_wrong, "stray", "", np.nan, reason)


def find_codes(column: Column) -> Iterator[Suspect]:
    """Yield the cells that lie far from all others and hold only nines, which mean no value."""
    is_code = np.isin(np.abs(column.values), _NINES)
    if not is_code.any():
        return
    reason = "It lies far from the rest of its column, and looks like a code for no value."
    for position in np.flatnonzero(is_code & find_outliers(column.values)).tolist():
        yield Suspect(position, column.name, _P_CODE, "code", "", np.nan, reason)
