"""Reading a column of new rows as its training rows were read."""

from collections import Counter

import numpy as np
import pandas as pd
from pandas.api import types

from bnnoise.data.cells.categories import ABSENT, Spellings, category_key
from bnnoise.data.cells.dates import SERIAL_OF_1970, are_serials, parse_dates, parse_new_dates
from bnnoise.data.cells.numbers import SPREADSHEET_ERROR, evident_decimal, unclear_numbers
from bnnoise.data.columns import features
from bnnoise.data.columns.features import Cells, ColumnReading, Feature
from bnnoise.data.kinds import Kind
from bnnoise.data.notes import OddCells
from bnnoise.data.read_options import ReadOptions, option
from bnnoise.errors import InputError

_YES, _NO = ("true", "yes", "1"), ("false", "no", "0")


def apply_reading(
    column: pd.Series, name: str, reading: ColumnReading, options: ReadOptions, decimal: str | None
) -> Feature:
    """Convert a column of new rows by its training rows' `reading`.

    `decimal` is the mark that the new file shows elsewhere.
    """
    if reading.kind == "text":
        feature = features.text_feature(column, reading.embedder, options.embedder_device())
        if feature.reading(False).length != reading.length:
            raise InputError(f"The embedder {reading.embedder} is not the one that was trained on.")
        return feature
    if reading.kind == "vector":
        return features.vector_feature(column, name, reading.length)
    if reading.kind in ("categorical", "boolean"):
        if reading.categories == column.dtype:
            return Feature(reading.kind, column.array)
        values, odd = _known_categories(Spellings.of(column), name, reading)
        return Feature(reading.kind, values, odd_cells=odd)
    return _numbers_or_dates(column, name, reading, options, decimal)


def _numbers_or_dates(
    column: pd.Series, name: str, reading: ColumnReading, options: ReadOptions, decimal: str | None
) -> Feature:
    """Convert a column whose training rows held numbers or dates, perhaps mixed with words."""
    mark = options.decimal or reading.decimal or decimal
    undisputed = mark if options.decimal or decimal in (None, mark) else None
    typed = None if reading.kind == "mixed" else features.typed_feature(column, name, undisputed)
    if typed:
        # Dates that have been read already are days since 1970, far smaller than 20240131.
        days = reading.kind == "date" and types.is_float_dtype(column) and column.abs().max() < 1e6
        days = days and are_serials(typed.values).sum() <= column.count() / 2
        if typed.kind == reading.kind or days or np.isnan(typed.values).all():
            return typed
    cells = Cells.of(Spellings.of(column))
    if reading.kind == "date" or reading.date_format:
        form = reading.date_format or "ISO8601"
        values = parse_new_dates(cells.keys, name, options.day_first, form)
    else:
        # Text made from floats has a point, whatever the file had.
        mark = "point" if types.is_numeric_dtype(column) else mark
        if not options.decimal:
            _check_same_mark(cells.keys, name, mark, decimal if reading.decimal else None)
        values = cells.numbers(name, mark)
        if reading.kind == "numeric" and (
            serials := _dates_as_serials(cells, values, name, options)
        ):
            return serials
    feature = cells.feature(reading.kind, values, name)
    if reading.kind == "mixed":
        feature.words, feature.odd_cells = _known_categories(cells.words(values), name, reading)
    elif (unread := cells.is_word(values)).any():
        fault = f"no {'date' if reading.kind == 'date' else 'number'}, which counts as missing"
        count = int(cells.spellings.counts[unread].sum())
        feature.odd_cells = [OddCells(name, fault, count, tuple(cells.keys[unread][:10]))]
    if (failed := cells.keys.str.fullmatch(SPREADSHEET_ERROR).to_numpy(bool)).any():
        fault, count = (
            "a spreadsheet's error, which counts as missing",
            cells.spellings.counts[failed].sum(),
        )
        feature.odd_cells.append(
            OddCells(name, fault, int(count), tuple(cells.keys[failed][:10].str.upper()))
        )
    return feature


def _dates_as_serials(
    cells: Cells, numbers: np.ndarray, name: str, options: ReadOptions
) -> Feature | None:
    """Read dates where the training rows had numbers, which were then a spreadsheet's serials."""
    if np.isfinite(numbers).any():
        return None
    days = parse_dates(cells.keys[~cells.absent], name, options.day_first)
    if days is None:
        return None
    serials = np.full(len(numbers), np.nan)
    serials[~cells.absent] = days + SERIAL_OF_1970
    feature = cells.feature("numeric", serials, name)
    fault = (
        "a date where the training rows had numbers, so it is read as a spreadsheet's day number"
    )
    count = int(cells.spellings.counts[~cells.absent].sum())
    feature.odd_cells = [OddCells(name, fault, count, tuple(cells.keys[~cells.absent][:10]))]
    return feature


def _check_same_mark(keys: pd.Series, name: str, mark: str | None, of_file: str | None) -> None:
    """Refuse a number such as 1,234 if the new rows suggest another decimal mark than `mark`."""
    evident = evident_decimal(keys) or of_file
    if mark and evident not in (None, mark) and len(unclear := unclear_numbers(keys)):
        raise InputError(
            f"Column {name!r} had a decimal {mark}, but these rows suggest a {evident}, so "
            f"{unclear.iloc[0]!r} is unclear. Name the mark with {option('decimal', str(evident))}."
        )


def _known_categories(
    cells: Spellings, name: str, reading: ColumnReading
) -> tuple[pd.Categorical, list[OddCells]]:
    """Match cells to the training rows' categories, and add unseen categories after those."""
    assert reading.categories is not None
    known = reading.categories.categories
    names = Spellings.of(pd.Series(known)).texts
    exact = {text: code for code, text in enumerate(names)}
    by_key = {category_key(text, reading.keep_case): code for text, code in reversed(exact.items())}
    by_key = _other_spellings(by_key, reading.kind) | by_key
    unseen: list[str] = []
    text_codes = []
    for text in cells.texts:
        key = category_key(text, reading.keep_case)
        if text not in exact and key not in ABSENT and key not in by_key:
            by_key[key] = len(known) + len(unseen)
            unseen.append(text.strip())
        text_codes.append(exact.get(text, by_key.get(key, -1)))
    codes = cells.spread(np.array(text_codes, int), -1)
    if not unseen:
        return pd.Categorical.from_codes(codes, dtype=reading.categories), []
    count = int((codes >= len(known)).sum())
    odd = OddCells(name, "a category that the training rows lack", count, tuple(unseen[:10]))
    return pd.Categorical.from_codes(codes, [*known, *unseen]), [odd]


def _other_spellings(codes: dict[str, int], kind: Kind) -> dict[str, int]:
    """Return the categories' codes under the spellings that other programs save.

    Those write yes as True or 1, and drop leading zeros. An ambiguous spelling is left out.
    """
    if kind == "boolean":
        found = [(word, at) for key, at in codes.items() for word in (_YES if key in _YES else _NO)]
    else:
        found = [(key.lstrip("0") or "0", at) for key, at in codes.items() if key.isdecimal()]
    counts = Counter(key for key, _ in found)
    return {key: code for key, code in found if counts[key] == 1}
