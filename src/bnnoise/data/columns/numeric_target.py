"""A target column of numbers, as people write them."""

import re

import numpy as np
import pandas as pd

from bnnoise.data.cells.categories import ABSENT, Spellings
from bnnoise.data.cells.numbers import evident_decimal, parse_numbers
from bnnoise.data.columns.features import Cells, typed_feature
from bnnoise.data.io.own_files import unguarded
from bnnoise.data.notes import Caution, abridge, quoted
from bnnoise.errors import InputError
from bnnoise.plural import counted

_LEAST_SHARE_OF_NUMBERS = 0.9
_UNIT = re.compile("[$€£¥%]")
# The square of a larger number would overflow.
LARGEST = 1e150


class NotNumbers(InputError):
    """The refusal of a target that was to be read as numbers, and holds something else."""


def plain_numbers(column: pd.Series, name: str, decimal: str | None) -> np.ndarray | None:
    """Return a column's numbers if they can be read quickly, or else `None`."""
    feature = None if pd.api.types.is_bool_dtype(column) else typed_feature(column, name, decimal)
    return np.asarray(feature.values) if feature and feature.kind == "numeric" else None


def read_numbers(
    column: pd.Series, name: str, notes: list[str], chosen: str | None, usual: str | None
) -> np.ndarray:
    """Return a column as floats, with NaN where it has no number, and add to the `notes`.

    `chosen` is the user's decimal mark, and `usual` is the one that the rest of the file shows.
    """
    values = plain_numbers(column, name, chosen or usual)
    if values is None:
        values = _from_text(column, name, notes, chosen, usual)
    if (too_large := np.abs(values) > LARGEST).any():
        raise InputError(
            f"Column {name!r} holds {values[too_large][0]:g}, which is too large to compute with. "
            "If it means no value, empty the cell."
        )
    # Adding zero turns -0.0 into 0.0.
    return values + 0.0


def _from_text(
    column: pd.Series, name: str, notes: list[str], chosen: str | None, usual: str | None
) -> np.ndarray:
    spellings = Spellings.of(column)
    cells = Cells.of(spellings.renamed({text: unguarded(text) for text in spellings.texts}))
    values = parse_numbers(cells.keys, name, chosen or evident_decimal(cells.keys) or usual, None)
    values = np.where(np.isfinite(values), values, np.nan)
    counts, texts = spellings.counts, np.array(spellings.texts, object)
    is_word, is_number = cells.is_word(values), ~np.isnan(values)
    if counts[is_number].sum() < _LEAST_SHARE_OF_NUMBERS * counts[is_number | is_word].sum():
        raise NotNumbers(
            f"The target {name!r} must hold numbers for a regression, and has "
            f"{quoted(texts[is_word], 3)}. Write bare numbers, with any unit in the header."
        )
    if is_word.any():
        words = counted(counts[is_word].sum(), "cell is no number", "cells are no numbers")
        message = f"in the target, {words}, which counts as no value: {quoted(texts[is_word], 4)}."
        notes.append(Caution.of(message))
    if len(no_values := texts[cells.absent & ~cells.keys.isin(ABSENT).to_numpy()]):
        notes.append(f"The target holds numbers, so these mean no value: {abridge(no_values, 6)}")
    _check_units(cells.keys[is_number], name)
    return spellings.spread(values, np.nan)


def _check_units(texts: pd.Series, name: str) -> None:
    """Refuse numbers whose signs show that they are in different units."""
    units = texts.str.extract(f"({_UNIT.pattern})", expand=False).fillna("")
    # A zero is the same in every unit, and a price may be written without its sign.
    units = units[texts.str.contains("[1-9]") & ((units != "") | (units == "%").any())]
    if units.nunique() > 1:
        first, second = texts[units.drop_duplicates().index[:2]]
        raise InputError(
            f"The target {name!r} has both {first!r} and {second!r}, which are in different units. "
            "Convert them to one."
        )


def number_text(value: float) -> str:
    """Write a number with all its digits, and with no .0 after a whole one."""
    return repr(float(value)).removesuffix(".0")


def short_number(value: float, digits: int = 4) -> str:
    """Write a number for people: with a few digits, and with no exponent at everyday sizes."""
    if 10**digits <= abs(value) < 1e15:
        return f"{value:,.0f}"
    return f"{value:.{digits}g}"
