"""Deciding what each feature column holds, converting it, and remembering how."""

from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api import types

from bnnoise.data.array_columns import join_arrays
from bnnoise.data.cells.categories import ABSENT, Spellings, category_key, merge_note
from bnnoise.data.cells.dates import date_format, days_in_format, numbers_as_days, to_days
from bnnoise.data.cells.numbers import NO_NUMBER, evident_decimal, parse_durations, parse_numbers
from bnnoise.data.columns.arrays import arrays_in, has_channels_last, read_arrays, shape_text
from bnnoise.data.columns.embedding import embed, locate_embedder
from bnnoise.data.columns.text import is_free_text, read_text
from bnnoise.data.columns.vectors import holds_flat_vectors, read_vectors
from bnnoise.data.kinds import OF_MANY_NUMBERS, Kind, element_name, is_categorical, is_text
from bnnoise.data.notes import OddCells, quoted
from bnnoise.data.raw_table import RawTable, caseless
from bnnoise.data.read_options import ReadOptions, option
from bnnoise.plural import counted

_BOOLEANS = ({"true", "false"}, {"yes", "no"})
_MOST_CODES = 12
_MOST_STRAY_SHARE = 0.02
_LONGEST_DATE = 60


@dataclass(frozen=True)
class ColumnReading:
    """All that was decided about a column.

    For a mixed column, `categories` are its words. `length` is the length of the column's vectors,
    or of those that `embedder` makes of its text or its images. `revision` is the version of the
    images' embedder. `shape` is that of a row's array or pixels, and `value_range` has the numbers
    that stand for black and white, where those are unusual.
    """

    kind: Kind
    categories: pd.CategoricalDtype | None = None
    keep_case: bool = False
    decimal: str | None = None
    date_format: str | None = None
    length: int | None = None
    embedder: str | None = None
    revision: str | None = None
    shape: tuple[int, ...] | None = None
    value_range: tuple[float, float] | None = None


@dataclass
class Feature:
    """A converted column, with the decisions and the notes that went with it.

    A mixed column has its numbers in `values` and its text in `words`. `vectors` has the shape
    (rows, length), and holds a column of vectors or embeddings. `array` has the shape
    (rows, ...), and holds pixels or other arrays.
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
    revision: str | None = None
    array: np.ndarray | None = None
    value_range: tuple[float, float] | None = None

    def reading(self, keep_case: bool) -> ColumnReading:
        """Return the decisions without the data, for a `Schema` to keep."""
        named = self.values if isinstance(self.values, pd.Categorical) else self.words
        categories = None if named is None or self.kind == "text" else named.dtype
        length = None if self.vectors is None else self.vectors.shape[1]
        keep_case = keep_case and self.kind != "boolean"
        spelling = keep_case, self.decimal, self.date_format
        shape = None if self.array is None else self.array.shape[1:]
        embedding = length, self.embedder, self.revision
        return ColumnReading(self.kind, categories, *spelling, *embedding, shape, self.value_range)

    def columns(self, name: str) -> dict[str, np.ndarray | pd.Categorical]:
        """Return the columns of `Dataset.features` that the source's column `name` becomes.

        Those of an `array` are left to `features_frame`.
        """
        found = {} if self.kind in OF_MANY_NUMBERS else {name: self.values}
        if self.words is not None:
            found[f"{name} (words)"] = self.words
        if self.vectors is not None:
            for index, values in enumerate(self.vectors.T):
                found[element_name(name, index)] = values.astype(float, copy=False)
        return found


def features_frame(features: dict[str, Feature], rows: int) -> pd.DataFrame:
    """Put converted columns together, as `Dataset.features` holds them."""
    values: dict[str, np.ndarray | pd.Categorical] = {}
    for name, feature in features.items():
        values |= feature.columns(name)
    arrays = {name: each.array for name, each in features.items() if each.array is not None}
    return join_arrays(pd.DataFrame(values, pd.RangeIndex(rows), copy=False), arrays)


def array_feature(
    table: RawTable, name: str, shape: tuple[int, ...] | None = None
) -> Feature | None:
    """Read a column of arrays, or return `None` for any other. New rows must have the `shape`."""
    if (found := arrays_in(table, name)) is None:
        return None
    array = read_arrays(*found, name, shape)
    order = ", with the channels moved first" if has_channels_last(found[0].shape) else ""
    note = f"Column {name!r} holds arrays of {shape_text(array.shape[1:])}{order}."
    if len(array.shape) in (3, 4):
        note += f" If they are images, use {option('image', name)}."
    return Feature("array", np.zeros(len(array)), array=array, notes=[note])


def text_feature(column: pd.Series, embedder: str | None, device: str = "cpu") -> Feature:
    """Read a column as free text, with its embeddings if there is an `embedder`."""
    values = column.array if is_text(column) else read_text(Spellings.of(column))
    if not embedder:
        return Feature("text", values)
    embedder = locate_embedder(embedder)
    return Feature("text", values, vectors=embed(values, embedder, device), embedder=embedder)


def vector_feature(column: pd.Series, name: str, length: int | None = None) -> Feature:
    """Read a column of vectors. Its `values` only serve to show which rows are empty."""
    vectors = read_vectors(column, name, length)
    return Feature("vector", np.fmax.reduce(vectors, axis=1), vectors=vectors)


def usual_decimal(table: RawTable) -> str | None:
    """Return the decimal mark that the file's first rows show, or else that of its format."""
    plain = (column for column in table.columns.values() if not is_categorical(column))
    heads = [column.head(100).dropna() for column in plain if types.is_string_dtype(column)]
    texts = pd.Series([caseless(text) for head in heads[:500] for text in head], dtype=str)
    return evident_decimal(texts) or table.decimal


def read_feature(
    column: pd.Series, name: str, options: ReadOptions, decimal: str | None, categorical: bool
) -> Feature:
    """Decide what a column of training rows holds, and convert it.

    `decimal` is the file's usual mark, and `categorical` says that the user declared it
    categorical.
    """
    if is_text(column) and not categorical:
        return text_feature(column, options.embedder, options.embedder_device())
    if categorical or is_categorical(column) or types.is_bool_dtype(column):
        return _categories(Spellings.of(column), name, options.keep_case)
    if typed := typed_feature(column, name, options.decimal or decimal):
        return _as_dates_if_coded(typed, name)
    if holds_flat_vectors(column):
        return vector_feature(column, name)
    spellings = Spellings.of(column)
    if is_free_text(spellings) and not _are_dates(spellings, name, options):
        return text_feature(column, options.embedder, options.embedder_device())
    return _as_dates_if_coded(_from_text(spellings, name, options, decimal), name)


def _as_dates_if_coded(feature: Feature, name: str) -> Feature:
    """Turn a column of numbers into dates if that is what they stand for."""
    if feature.kind != "numeric" or (days := numbers_as_days(feature.values, name)) is None:
        return feature
    return Feature("date", days, notes=[*feature.notes, f"The numbers in {name!r} are dates."])


def _are_dates(spellings: Spellings, name: str, options: ReadOptions) -> bool:
    """Tell dates from free text: written out, a date has as many words as a phrase."""
    keys = pd.Series([caseless(text) for text in spellings.texts[:100] if text.strip()], dtype=str)
    return keys.str.len().max() < _LONGEST_DATE and bool(date_format(keys, name, options.day_first))


def typed_feature(column: pd.Series, name: str, decimal: str | None) -> Feature | None:
    """Return the column's numbers or dates, or `None` if some cell needs a closer look."""
    if types.is_datetime64_any_dtype(column):
        return Feature("date", to_days(column))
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
class Cells:
    """A column of text that may hold numbers or dates.

    For each distinct text, `keys` has its `caseless` form, and `absent` says if it means no value.
    """

    spellings: Spellings
    keys: pd.Series
    absent: np.ndarray

    @classmethod
    def of(cls, spellings: Spellings) -> "Cells":
        """Prepare a column's distinct texts for parsing."""
        keys = [caseless(text) for text in spellings.texts]
        absent = np.array([bool(NO_NUMBER.fullmatch(key)) for key in keys], bool)
        return cls(spellings, pd.Series(keys, dtype=str), absent)

    def numbers(self, name: str, decimal: str | None) -> np.ndarray:
        """Return each text's number, or its duration in seconds, or else NaN."""
        values = parse_numbers(self.keys, name, decimal, None)
        return np.where(np.isnan(values), parse_durations(self.keys), values)

    def is_word(self, values: np.ndarray) -> np.ndarray:
        """Return which texts were not read as `values`, although they mean something."""
        return np.isnan(values) & ~self.absent

    def words(self, values: np.ndarray) -> Spellings:
        """Return a copy of the column in which every cell but the words is empty."""
        texts = np.where(self.is_word(values), np.array(self.spellings.texts, object), "")
        return Spellings(self.spellings.codes, texts.tolist())

    def feature(self, kind: Kind, values: np.ndarray, name: str) -> Feature:
        """Make a feature from a value for each text, and note the cells that are unreadable."""
        finite = np.where(np.isfinite(values), values, np.nan)
        feature = Feature(kind, self.spellings.spread(finite, np.nan))
        unread = np.isnan(values) & ~self.keys.isin(ABSENT).to_numpy()
        if kind == "mixed":
            unread &= self.absent
        if unread.any():
            cells = counted(self.spellings.counts[unread].sum(), "cell counts", "cells count")
            examples = quoted((self.spellings.texts[at] for at in np.flatnonzero(unread)), 4)
            feature.notes.append(f"In column {name!r}, {cells} as missing: {examples}.")
        return feature


def _from_text(spellings: Spellings, name: str, options: ReadOptions, usual: str | None) -> Feature:
    """Read text as numbers if most cells are numbers, or else as dates, or else as categories.

    A few stray words count as missing. With more, the column is mixed, unless its numbers are so
    few that they are codes.
    """
    cells = Cells.of(spellings)
    counts = spellings.counts
    decimal = options.decimal or evident_decimal(cells.keys) or usual
    values = cells.numbers(name, decimal)
    form = None
    if counts[np.isfinite(values)].sum() <= counts[~cells.absent].sum() / 2:
        form = date_format(cells.keys[~cells.absent], name, options.day_first)
        if not form:
            return _categories(spellings, name, options.keep_case)
        values = days_in_format(cells.keys, form)
    if counts[cells.is_word(values)].sum() <= max(1, _MOST_STRAY_SHARE * counts.sum()):
        feature = cells.feature("date" if form else "numeric", values, name)
    elif not form and np.isfinite(values).sum() <= _MOST_CODES:
        return _categories(spellings, name, options.keep_case)
    else:
        feature = cells.feature("mixed", values, name)
        feature.words = cells.words(values).categories(options.keep_case)
        note = f"Column {name!r} is mixed, so its words form a feature of their own."
        feature.notes.insert(0, note)
    return replace(feature, decimal=decimal, date_format=form)


def _numbers(values: np.ndarray, name: str) -> Feature:
    infinite = np.isinf(values)
    if not infinite.any():
        return Feature("numeric", values)
    note = f"In column {name!r}, infinity counts as missing in {counted(infinite.sum(), 'cell')}."
    return Feature("numeric", np.where(infinite, np.nan, values), notes=[note])


def _categories(cells: Spellings, name: str, keep_case: bool) -> Feature:
    values, merges = cells.merged(lambda text: category_key(text, keep_case))
    notes = [f"In column {name!r}, merged {merge_note(merges, 4)}"] if merges else []
    lower = [category.casefold() for category in values.categories[:3]]
    if lower and len(set(lower)) == len(lower) and any(set(lower) <= pair for pair in _BOOLEANS):
        return Feature("boolean", values.rename_categories(lower), notes=notes)
    return Feature("categorical", values, notes=notes)
