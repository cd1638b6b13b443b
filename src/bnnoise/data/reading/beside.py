"""A second file with lines about a table's rows: how to read it, and which row each line means."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bnnoise.data.reading.categories import Spellings, label_key
from bnnoise.data.reading.delimited import WrongEncoding
from bnnoise.data.reading.options import ReadOptions
from bnnoise.data.reading.sources import Source, read_source
from bnnoise.data.reading.table import RawTable, folded
from bnnoise.errors import InputError


def read_beside(source: Source, encoding: str, known: str, header: bool | None = None) -> RawTable:
    """As UTF-8, or else in the table's `encoding`. A `known` name helps to find the header."""
    try:
        return read_source(source, ReadOptions(target=known, header=header))
    except WrongEncoding:
        try:
            return read_source(source, ReadOptions(target=known, header=header, encoding=encoding))
        except WrongEncoding:
            raise InputError("It is not UTF-8 text. Save it as CSV UTF-8, or as .xlsx.") from None


def column_among(table: RawTable, names: Iterable[str | None]) -> str | None:
    """The first of these that the table has, in any letter case."""
    own = {folded(name): name for name in reversed(table.columns)}
    return next((own[folded(name)] for name in names if name and folded(name) in own), None)


def id_key(text: str) -> str:
    """A spreadsheet drops a number's leading zeros, and may keep our apostrophe."""
    key = label_key(text.removeprefix("'"), keep_case=True)
    return key.lstrip("0") or "0" if key.isdecimal() else key


@dataclass(frozen=True)
class RowNames:
    """How a table's data rows can be named: by number from 1, by its `ids`, or by its `index`."""

    count: int
    ids: np.ndarray | None = None
    id_column: str | None = None
    index: pd.Index | None = None

    def key_columns(self, lines: RawTable) -> list[str]:
        # Label Studio's JSON has an id of its own, beside the one that the user gave it.
        names = f"_data_{self.id_column}", self.id_column, "id", "row", "task"
        found = (column_among(lines, [name]) for name in names)
        return [name for name in dict.fromkeys(found) if name]

    def places(self, lines: RawTable) -> np.ndarray | None:
        """Of each line's row, if the lines name their rows. Ids count before numbers."""
        if (index := lines.index) is not None and not self.key_columns(lines):
            named = RawTable({str(index.name): pd.Series(index.to_flat_index())})
            return self.places(named) if self.key_columns(named) else self._by_index(index)
        numbers = column_among(lines, ["row"])
        for key in self.key_columns(lines):
            if key == numbers and folded(key) != folded(self.id_column or ""):
                return self._by_number(Spellings.of(lines.columns[key]))
            if self.ids is not None:
                return self._by_id(Spellings.of(lines.columns[key]), key)
            if not numbers:
                raise InputError(
                    f"It names its rows by {key!r}. Name the table's column of ids with --id, or "
                    "call this column row if it counts the table's rows from 1."
                )
        return None

    def _by_index(self, index: pd.Index) -> np.ndarray | None:
        """If the lines have the table's own index, in any order, or its ids as text."""
        ours = [pd.RangeIndex(self.count) if self.index is None else self.index]
        for own in ours + ([] if self.ids is None else [pd.Index(self.ids)]):
            comparable = own.is_unique and index.nlevels == own.nlevels
            if comparable and ((places := own.get_indexer(index)) >= 0).all():
                return places
        return None

    def _by_id(self, cells: Spellings, column: str) -> np.ndarray:
        ours, texts = pd.Series(self.ids, dtype=str), [text.strip() for text in cells.texts]
        found = np.full(len(texts), -1)
        for key in (str, id_key, lambda text: id_key(text).casefold()):
            if len(lacking := np.flatnonzero(found < 0)):
                single = ours.map(key).drop_duplicates(keep=False)
                at = pd.Index(single).get_indexer([key(texts[each]) for each in lacking])
                found[lacking] = np.append(single.index, -1)[at]
        places = cells.spread(found, -1)
        for line in np.flatnonzero(places < 0)[:1]:
            raise InputError(
                f"Data row {line + 1} has the {column} {cells.cells()[line]!r}, which no row of "
                "the table has, or several have. Mend or remove it."
            )
        return places

    def _by_number(self, cells: Spellings) -> np.ndarray:
        plain = pd.Series(cells.texts, dtype=str).str.strip()
        grouped = plain.str.fullmatch(r"[1-9]\d{0,2}([,' \u00a0\u202f]\d{3})+(\.0{1,2})?")
        plain = plain.mask(grouped, plain.str.replace(r"[^\d.]", "", regex=True))
        whole = plain.str.extract(r"^(\d{1,12})(?:[.,]0{1,2})?$")[0].astype(float).fillna(-1)
        numbers = cells.spread(whole.to_numpy(int), -1)
        for line in np.flatnonzero((numbers < 1) | (numbers > self.count))[:1]:
            raise InputError(
                f"Data row {line + 1} is about row {cells.cells()[line]!r}, but the table's rows "
                f"count from 1 to {self.count:,}." + " Add 1 to each." * int(numbers[line] == 0)
            )
        return numbers - 1
