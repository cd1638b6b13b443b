"""Decides what each feature column holds, and converts it."""

import re
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api import types

from bnnoise.data.dataset import Kind, abridge, is_categorical
from bnnoise.data.reading.categories import Spellings, category_key
from bnnoise.data.reading.dates import days, parse_dates
from bnnoise.data.reading.numbers import NO_NUMBER, evident_decimal, parse_numbers
from bnnoise.data.reading.options import ReadOptions
from bnnoise.data.reading.table import RawTable, folded

_BOOLEANS = ({"true", "false"}, {"yes", "no"})
_MOST_CODES = 12
_MOST_STRAY = 0.02
_ID_NAME = re.compile(r"(.*[\W_])?(id|uuid|guid|idx|index|row|key|no|nr|number)\.?|#")
_ONLY_ID_NAME = re.compile(r"_?id|row[\W_]?(id|names?|num(ber)?)|unnamed: \d+|__index_level_\d+__")
_ALMOST_ALL = 0.95
_FEWEST_COUNTED = 20


@dataclass
class Feature:
    """`words` holds the text of a mixed column, whose numbers are in `values`."""

    kind: Kind
    values: np.ndarray | pd.Categorical
    words: pd.Categorical | None = None
    notes: list[str] = field(default_factory=list)


def usual_decimal(table: RawTable) -> str | None:
    """The decimal mark that the file's first rows show, else its format's own."""
    heads = [c.head(100).dropna() for c in table.columns.values() if types.is_string_dtype(c)]
    texts = pd.Series([folded(text) for head in heads[:500] for text in head], dtype=str)
    return evident_decimal(texts) or table.decimal


def read_feature(
    column: pd.Series, name: str, options: ReadOptions, decimal: str | None, categorical: bool
) -> Feature:
    if categorical or is_categorical(column) or types.is_bool_dtype(column):
        return _categories(Spellings.of(column), name)
    if types.is_datetime64_any_dtype(column):
        return Feature("date", days(column))
    if types.is_timedelta64_dtype(column):
        return _numbers(column.dt.total_seconds().to_numpy(float), name)
    if types.is_numeric_dtype(column):
        return _numbers(column.to_numpy(float, na_value=np.nan), name)
    if column.dtype != object and (options.decimal or decimal) == "point":
        # Most numeric columns are plain, and Arrow reads those a hundred times as fast.
        with suppress(pa.ArrowException):
            text = pc.utf8_trim_whitespace(pa.array(column))
            blank = pc.is_in(text, pa.array(["", "?", "NA"], text.type))
            plain = pc.if_else(blank, None, text).cast(pa.float64())
            return _numbers(plain.to_numpy(zero_copy_only=False).copy(), name)
    return _from_text(Spellings.of(column), name, options, decimal)


def _from_text(cells: Spellings, name: str, options: ReadOptions, decimal: str | None) -> Feature:
    keys = [folded(text) for text in cells.texts]
    texts, counts = pd.Series(keys, dtype=str), cells.counts
    absent = np.array([bool(NO_NUMBER.fullmatch(key)) for key in keys], bool)
    values = parse_numbers(texts, name, options.decimal, decimal)
    kind: Kind = "numeric"
    if counts[np.isfinite(values)].sum() <= counts[~absent].sum() / 2:
        dates = parse_dates(texts[~absent], name, options.day_first)
        if dates is None:
            return _categories(cells, name)
        kind, values = "date", np.full(len(texts), np.nan)
        values[~absent] = dates
    words = np.isnan(values) & ~absent
    stray = counts[words].sum() <= max(1, _MOST_STRAY * counts.sum())
    if not stray and kind == "numeric" and np.isfinite(values).sum() <= _MOST_CODES:
        return _categories(cells, name)
    feature = Feature(kind, cells.spread(np.where(np.isfinite(values), values, np.nan), np.nan))
    unread = np.isnan(values) & ~texts.isin(["", "?"]).to_numpy()
    if not stray:
        only_words = np.where(words, np.array(cells.texts, object), "").tolist()
        feature.kind = "mixed"
        feature.words = Spellings(cells.codes, only_words).merged(category_key)[0]
        feature.notes.append(f"Column {name!r} is mixed, so its words form a feature of their own.")
        unread &= ~words
    if unread.any():
        examples = abridge([repr(cells.texts[place]) for place in np.flatnonzero(unread)], 4)
        feature.notes.append(
            f"In column {name!r}, {counts[unread].sum():,} cell(s) count as missing: {examples}."
        )
    return feature


def _numbers(values: np.ndarray, name: str) -> Feature:
    if not (infinite := np.isinf(values)).any():
        return Feature("numeric", values)
    note = f"In column {name!r}, {infinite.sum():,} infinite cell(s) count as missing."
    return Feature("numeric", np.where(infinite, np.nan, values), notes=[note])


def _categories(cells: Spellings, name: str) -> Feature:
    values, merges = cells.merged(category_key)
    notes = [f"In column {name!r}, merged {abridge(merges, 4)}."] if merges else []
    if 0 < len(values.categories) <= 2:
        lower = [category.casefold() for category in values.categories]
        if any(set(lower) <= pair for pair in _BOOLEANS):
            return Feature("boolean", values.rename_categories(lower), notes=notes)
    return Feature("categorical", values, notes=notes)


def why_no_feature(feature: Feature, name: str, first: bool, unnamed: bool) -> str | None:
    """Why a column must not be learnt from, if it must not: ids can give sorted labels away."""
    present = pd.Series(feature.values, copy=False).dropna()
    if not len(present):
        return "it is empty"
    if feature.kind in ("date", "boolean"):
        return None
    if _ONLY_ID_NAME.fullmatch(folded(name)):
        return "it is a row id"
    if not is_categorical(present) and (present != present.round()).any():
        return None
    unique = present.nunique() >= _ALMOST_ALL * len(present)
    if (first and unnamed and (unique or not is_categorical(present))) or (
        unique and (_ID_NAME.fullmatch(folded(name)) or re.search("[a-z]I[Dd]$", name))
    ):
        return "it is a row id or a saved index"
    if not unique or len(present) < _FEWEST_COUNTED:
        return None
    if is_categorical(present):
        return "its text differs in almost every row, like an id"
    dense = present.max() - present.min() < len(present) / 0.9
    if dense or (first and present.is_monotonic_increasing and present.is_unique):
        return "it numbers the rows"
    return None
