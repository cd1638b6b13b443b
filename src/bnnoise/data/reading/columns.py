"""Decides what each feature column holds, converts it, and remembers how."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api import types

from bnnoise.data.kinds import Kind, element_name, is_categorical, is_text
from bnnoise.data.notes import OddCells, abridge
from bnnoise.data.reading.categories import Spellings, category_key, merge_note
from bnnoise.data.reading.dates import date_format, days, days_again, days_in_format
from bnnoise.data.reading.embedding import embed, located
from bnnoise.data.reading.numbers import NO_NUMBER, evident_decimal, parse_numbers, unclear_numbers
from bnnoise.data.reading.options import ReadOptions, option
from bnnoise.data.reading.table import RawTable, folded
from bnnoise.data.reading.text import is_free_text, read_text
from bnnoise.data.reading.vectors import holds_vectors, read_vectors
from bnnoise.errors import InputError
from bnnoise.released import forwarding

__getattr__ = forwarding(__name__, "bnnoise.data.reading.identifiers")

_BOOLEANS = ({"true", "false"}, {"yes", "no"})
_YES, _NO = ("true", "yes", "1"), ("false", "no", "0")
_MOST_CODES = 12
_MOST_STRAY = 0.02
_LONGEST_DATE = 60


@dataclass(frozen=True)
class Reading:
    """All that was decided about a column. `categories` are a mixed column's words.

    `length` is that of its vectors, or of those that `embedder` makes of its text.
    """

    kind: Kind
    categories: pd.CategoricalDtype | None = None
    keep_case: bool = False
    decimal: str | None = None
    date_format: str | None = None
    length: int | None = None
    embedder: str | None = None


@dataclass
class Feature:
    """`words` holds the text of a mixed column, whose numbers are in `values`.

    `vectors` are by row and element: a column of vectors, or the embeddings of one of text.
    """

    kind: Kind
    values: np.ndarray | pd.Categorical
    words: pd.Categorical | None = None
    notes: list[str] = field(default_factory=list)
    decimal: str | None = None
    date_format: str | None = None
    vectors: np.ndarray | None = None
    embedder: str | None = None
    odd_cells: list[OddCells] = field(default_factory=list)

    def reading(self, keep_case: bool) -> Reading:
        named = self.values if isinstance(self.values, pd.Categorical) else self.words
        categories = None if named is None or self.kind == "text" else named.dtype
        length = None if self.vectors is None else self.vectors.shape[1]
        keep_case = keep_case and self.kind != "boolean"
        spelling = keep_case, self.decimal, self.date_format
        return Reading(self.kind, categories, *spelling, length, self.embedder)

    def columns(self, name: str) -> dict[str, np.ndarray | pd.Categorical]:
        found = {} if self.kind == "vector" else {name: self.values}
        if self.words is not None:
            found[f"{name} (words)"] = self.words
        for place, values in enumerate(() if self.vectors is None else self.vectors.T):
            found[element_name(name, place)] = values.astype(float, copy=False)
        return found


def text_feature(column: pd.Series, embedder: str | None) -> Feature:
    values = column.array if is_text(column) else read_text(Spellings.of(column))
    if not embedder:
        return Feature("text", values)
    return Feature(
        "text", values, vectors=embed(values, located(embedder)), embedder=located(embedder)
    )


def _vector_feature(column: pd.Series, name: str, length: int | None = None) -> Feature:
    vectors = read_vectors(column, name, length)
    return Feature("vector", np.fmax.reduce(vectors, axis=1), vectors=vectors)


def usual_decimal(table: RawTable) -> str | None:
    """The decimal mark that the file's first rows show, else its format's own."""
    plain = (column for column in table.columns.values() if not is_categorical(column))
    heads = [column.head(100).dropna() for column in plain if types.is_string_dtype(column)]
    if not heads:
        return table.decimal
    texts = pd.Series([folded(text) for head in heads[:500] for text in head], dtype=str)
    return evident_decimal(texts) or table.decimal


def read_feature(
    column: pd.Series, name: str, options: ReadOptions, decimal: str | None, categorical: bool
) -> Feature:
    """A training column. `decimal` is the file's usual mark."""
    if is_text(column) and not categorical:
        return text_feature(column, options.embedder)
    if categorical or is_categorical(column) or types.is_bool_dtype(column):
        return _categories(Spellings.of(column), name, options.keep_case)
    if typed := _typed(column, name, options.decimal or decimal):
        return typed
    if holds_vectors(column):
        return _vector_feature(column, name)
    if is_free_text(spellings := Spellings.of(column)) and not _are_dates(spellings, name, options):
        return text_feature(column, options.embedder)
    return _from_text(spellings, name, options, decimal)


def _are_dates(spellings: Spellings, name: str, options: ReadOptions) -> bool:
    """Written out, a date has as many words as a phrase."""
    keys = pd.Series([folded(text) for text in spellings.texts[:100] if text.strip()], dtype=str)
    return keys.str.len().max() < _LONGEST_DATE and bool(date_format(keys, name, options.day_first))


def read_again(
    column: pd.Series, name: str, reading: Reading, options: ReadOptions, decimal: str | None
) -> Feature:
    """New rows of a column, by the decisions that its training rows led to."""
    if reading.kind == "text":
        feature = text_feature(column, reading.embedder)
        if feature.reading(False).length != reading.length:
            raise InputError(f"The embedder {reading.embedder} is not the one that was trained on.")
        return feature
    if reading.kind == "vector":
        return _vector_feature(column, name, reading.length)
    if reading.kind in ("categorical", "boolean"):
        if reading.categories == column.dtype:
            return Feature(reading.kind, column.array)
        values, odd = _known_categories(Spellings.of(column), name, reading)
        return Feature(reading.kind, values, odd_cells=odd)
    mark = options.decimal or reading.decimal or decimal
    undisputed = mark if options.decimal or decimal in (None, mark) else None
    if reading.kind != "mixed" and (typed := _typed(column, name, undisputed)):
        # Dates that were read before are numbers by now, and far smaller than 20240131.
        read_before = (
            reading.kind == "date" and types.is_float_dtype(column) and column.abs().max() < 1e6
        )
        if typed.kind == reading.kind or read_before or np.isnan(typed.values).all():
            return typed
    cells = _Cells.of(Spellings.of(column))
    if reading.kind == "date" or reading.date_format:
        values = days_again(cells.keys, name, options.day_first, reading.date_format or "ISO8601")
    else:
        # Text made from floats has a point, whatever the file had.
        mark = "point" if types.is_numeric_dtype(column) else mark
        if not options.decimal:
            _check_same_mark(cells.keys, name, mark, reading.decimal and decimal)
        values = parse_numbers(cells.keys, name, mark, None)
    feature = cells.feature(reading.kind, values, name)
    if reading.kind == "mixed":
        feature.words, feature.odd_cells = _known_categories(cells.words(values), name, reading)
    elif (unread := np.isnan(values) & ~cells.absent).any():
        fault = f"no {'date' if reading.kind == 'date' else 'number'}, and count as missing"
        count = int(cells.spellings.counts[unread].sum())
        feature.odd_cells = [OddCells(name, fault, count, tuple(cells.keys[unread][:10]))]
    return feature


def _check_same_mark(keys: pd.Series, name: str, mark: str | None, of_file: str | None) -> None:
    evident = evident_decimal(keys) or of_file
    if mark and evident not in (None, mark) and len(unclear := unclear_numbers(keys)):
        raise InputError(
            f"Column {name!r} had a decimal {mark}, but these rows suggest a {evident}, so "
            f"{unclear.iloc[0]!r} is unclear. Name the mark with {option('decimal', str(evident))}."
        )


def _known_categories(
    cells: Spellings, name: str, reading: Reading
) -> tuple[pd.Categorical, list[OddCells]]:
    """Under the training rows' names. Those that they lacked come after them."""
    assert reading.categories is not None
    key, known = partial(category_key, keep_case=reading.keep_case), reading.categories.categories
    names = Spellings.of(pd.Series(known)).texts
    exact = {text: place for place, text in enumerate(names)}
    by_key = {key(text): place for text, place in reversed(exact.items())}
    by_key = _other_spellings(by_key, reading.kind) | by_key
    unseen: list[str] = []
    places = []
    for text in cells.texts:
        if text not in exact and key(text) not in ("", "?") and key(text) not in by_key:
            by_key[key(text)] = len(known) + len(unseen)
            unseen.append(text.strip())
        places.append(exact.get(text, by_key.get(key(text), -1)))
    codes = cells.spread(np.array(places, int), -1)
    if not unseen:
        return pd.Categorical.from_codes(codes, dtype=reading.categories), []
    fault, count = "a category that the training rows lack", int((codes >= len(known)).sum())
    odd = OddCells(name, fault, count, tuple(unseen[:10]))
    return pd.Categorical.from_codes(codes, [*known, *unseen]), [odd]


def _other_spellings(places: dict[str, int], kind: Kind) -> dict[str, int]:
    """As other programs save them: yes as True or 1, and a code without its leading zeros."""
    found = [(key.lstrip("0") or "0", at) for key, at in places.items() if key.isdecimal()]
    if kind == "boolean":
        found = [
            (word, at) for key, at in places.items() for word in (_YES if key in _YES else _NO)
        ]
    counts = Counter(key for key, _ in found)
    return {key: place for key, place in found if counts[key] == 1}


def _typed(column: pd.Series, name: str, decimal: str | None) -> Feature | None:
    """The column's numbers or dates, if no cell needs a closer look."""
    if types.is_datetime64_any_dtype(column):
        return Feature("date", days(column))
    if types.is_timedelta64_dtype(column):
        return _numbers(column.dt.total_seconds().to_numpy(float), name)
    if types.is_numeric_dtype(column):
        return _numbers(column.to_numpy(float, na_value=np.nan), name)
    if column.dtype != object and not is_categorical(column) and decimal == "point":
        # Most numeric columns are plain, and Arrow reads those a hundred times as fast.
        with suppress(pa.ArrowException):
            text = pc.utf8_trim_whitespace(pa.array(column))
            blank = pc.is_in(text, pa.array(["", "?", "NA"], text.type))
            plain = pc.if_else(blank, None, text).cast(pa.float64())
            values = plain.to_numpy(zero_copy_only=False).copy()
            return replace(_numbers(values, name), decimal=decimal)
    return None


@dataclass
class _Cells:
    """A column of text. For each distinct text: its folded key, and whether it means no value."""

    spellings: Spellings
    keys: pd.Series
    absent: np.ndarray

    @classmethod
    def of(cls, spellings: Spellings) -> "_Cells":
        keys = [folded(text) for text in spellings.texts]
        absent = np.array([bool(NO_NUMBER.fullmatch(key)) for key in keys], bool)
        return cls(spellings, pd.Series(keys, dtype=str), absent)

    def words(self, values: np.ndarray) -> Spellings:
        is_word = np.isnan(values) & ~self.absent
        texts = np.where(is_word, np.array(self.spellings.texts, object), "")
        return Spellings(self.spellings.codes, texts.tolist())

    def feature(self, kind: Kind, values: np.ndarray, name: str) -> Feature:
        """From a value for each text."""
        finite = np.where(np.isfinite(values), values, np.nan)
        feature = Feature(kind, self.spellings.spread(finite, np.nan))
        unread = np.isnan(values) & ~self.keys.isin(["", "?"]).to_numpy()
        if kind == "mixed":
            unread &= self.absent
        if unread.any():
            texts, count = self.spellings.texts, self.spellings.counts[unread].sum()
            examples = abridge([repr(texts[place]) for place in np.flatnonzero(unread)], 4)
            feature.notes.append(
                f"In column {name!r}, {count:,} cell(s) count as missing: {examples}."
            )
        return feature


def _from_text(spellings: Spellings, name: str, options: ReadOptions, usual: str | None) -> Feature:
    cells, counts = _Cells.of(spellings), spellings.counts
    decimal = options.decimal or evident_decimal(cells.keys) or usual
    values, form = parse_numbers(cells.keys, name, decimal, None), None
    if counts[np.isfinite(values)].sum() <= counts[~cells.absent].sum() / 2:
        if not (form := date_format(cells.keys[~cells.absent], name, options.day_first)):
            return _categories(spellings, name, options.keep_case)
        values = days_in_format(cells.keys, form)
    words = counts[np.isnan(values) & ~cells.absent].sum()
    if words <= max(1, _MOST_STRAY * counts.sum()):
        feature = cells.feature("date" if form else "numeric", values, name)
    elif not form and np.isfinite(values).sum() <= _MOST_CODES:
        return _categories(spellings, name, options.keep_case)
    else:
        feature = cells.feature("mixed", values, name)
        key = partial(category_key, keep_case=options.keep_case)
        feature.words = cells.words(values).merged(key)[0]
        note = f"Column {name!r} is mixed, so its words form a feature of their own."
        feature.notes.insert(0, note)
    return replace(feature, decimal=decimal, date_format=form)


def _numbers(values: np.ndarray, name: str) -> Feature:
    if not (infinite := np.isinf(values)).any():
        return Feature("numeric", values)
    note = f"In column {name!r}, {infinite.sum():,} infinite cell(s) count as missing."
    return Feature("numeric", np.where(infinite, np.nan, values), notes=[note])


def _categories(cells: Spellings, name: str, keep_case: bool) -> Feature:
    values, merges = cells.merged(partial(category_key, keep_case=keep_case))
    notes = [f"In column {name!r}, merged {merge_note(merges, 4)}"] if merges else []
    lower = [category.casefold() for category in values.categories[:3]]
    if lower and len(set(lower)) == len(lower) and any(set(lower) <= pair for pair in _BOOLEANS):
        return Feature("boolean", values.rename_categories(lower), notes=notes)
    return Feature("categorical", values, notes=notes)
