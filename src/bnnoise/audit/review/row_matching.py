"""Matching a sheet's lines to the table's rows, even after the table was sorted or cut."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from bnnoise.audit.inputs.original_table import Original
from bnnoise.audit.review.sheets import sheet_name
from bnnoise.data.cells.categories import Spellings, as_number, label_key
from bnnoise.data.dataset import Dataset
from bnnoise.data.kinds import is_categorical
from bnnoise.data.row_join import id_key
from bnnoise.errors import InputError

# A spreadsheet may save a number with fewer digits, and may mangle the odd cell.
_ROUNDING, _UNMOVED = 1e-6, 0.9
NOWHERE = -1


def row_numbers(texts: np.ndarray) -> np.ndarray:
    """Return the numbers in a sheet's column `row`, with 0 for a cell that has none."""
    keys = (label_key(text) for text in texts)
    return np.array([int(key) if key.isdecimal() and len(key) < 12 else 0 for key in keys], int)


def by_number(numbers: np.ndarray, dataset: Dataset) -> np.ndarray:
    """Return the positions of the rows with those numbers, or `NOWHERE` for an unknown one."""
    return dataset.places(row_numbers(numbers))


def places(columns: dict[str, np.ndarray], dataset: Dataset, original: Original) -> np.ndarray:
    """Return the position of the row that each line of a sheet means.

    Lines are matched by id if both sides have ids; else by row number, as long as the content
    agrees; else by content. A line that fits no row, or several rows, gets `NOWHERE`.
    """
    numbered = by_number(columns["row"], dataset)
    found = _by_id(columns, numbered, dataset)
    if found is None:
        found = _by_content(list(_comparable(columns, dataset, original)), numbered, len(dataset))
    return found


def describes_rows(columns: dict[str, np.ndarray], dataset: Dataset, original: Original) -> bool:
    """Say whether a sheet has ids or cells, and not just numbers, by which to know its rows."""
    has_ids = "id" in columns and dataset.ids is not None
    return has_ids or any(_comparable(columns, dataset, original))


def refuse_unmatched(columns: dict[str, np.ndarray], found: np.ndarray, lines: np.ndarray) -> None:
    """Refuse a sheet if one of those `lines` has no row."""
    unmatched = columns["row"][lines[found[lines] == NOWHERE]]
    if len(unmatched):
        raise InputError(
            f"Row {unmatched[0]!r} is not among the audited rows, or is one of several "
            "alike. Audit the table that the sheet is from, or remove that line."
        )


def _by_content(content: list["_Column"], numbered: np.ndarray, rows: int) -> np.ndarray:
    """Match by number if nearly all lines fit their row, and else by a unique fit of content."""
    if not content:
        return numbered
    odd_cells = np.sum([~each.agree(np.arange(len(numbered)), numbered) for each in content], 0)
    in_place = (odd_cells == 0) & (numbered != NOWHERE)
    unmoved = in_place.mean() >= _UNMOVED
    found = numbered.copy()
    for line in np.flatnonzero(~in_place) if unmoved else np.arange(len(numbered)):
        fitting = np.arange(rows)
        for each in content:
            fitting = fitting[each.agree(line, fitting)]
        mangled = unmoved and not len(fitting) and odd_cells[line] == 1 and len(content) > 3
        if not mangled:
            found[line] = fitting[0] if len(fitting) == 1 else NOWHERE
    return found


def _by_id(
    columns: dict[str, np.ndarray], numbered: np.ndarray, dataset: Dataset
) -> np.ndarray | None:
    if "id" not in columns or dataset.ids is None:
        return None
    in_place = (numbered != NOWHERE) & (dataset.ids[numbered] == columns["id"])
    if in_place.all():
        return numbered
    ours = pd.Series(dataset.ids).map(id_key).drop_duplicates(keep=False)
    at = pd.Index(ours).get_indexer(list(map(id_key, columns["id"])))
    return np.where(in_place, numbered, np.append(ours.index, NOWHERE)[at])


class _Column:
    """A sheet's column, to compare with the table's `values` as read, or its cells as `written`."""

    def __init__(self, texts: np.ndarray, values: pd.Series | None, written: pd.Series) -> None:
        self.keys = np.array([_cell_key(text) for text in texts], object)
        self.values, self.written = values, written
        self.numbers = np.array([as_number(key) for key in self.keys], float)  # None becomes NaN.

    def agree(self, lines: np.ndarray | np.intp, places: np.ndarray) -> np.ndarray:
        """Return whether lines agree with the rows at `places`, in pairs or one line with all."""
        if self.values is None:
            return _keys(self.written.iloc[places]) == self.keys[lines]
        if is_categorical(self.values):
            same = _keys(self.values.iloc[places]) == self.keys[lines]
        else:
            values = self.values.to_numpy()[places]
            same = np.isclose(values, self.numbers[lines], _ROUNDING, 0, equal_nan=True)
        is_settled = same.all() or (np.ndim(lines) == 0 and same.any())
        if not is_settled:
            same |= _keys(self.written.iloc[places]) == self.keys[lines]
        return same


def _cell_key(text: str) -> str:
    return label_key(text.removeprefix("'")).replace("?", "")


def _keys(cells: pd.Series) -> np.ndarray:
    spellings = Spellings.of(cells)
    return np.array([*map(_cell_key, spellings.texts), ""], object)[spellings.codes]


def _comparable(
    columns: dict[str, np.ndarray], dataset: Dataset, original: Original
) -> Iterator[_Column]:
    """Yield the columns to match by, without dates and others that a spreadsheet rewrites."""
    for name, cells in original.frame.items():
        if name == original.target or (texts := columns.get(sheet_name(name))) is None:
            continue
        written, kind = cells.iloc[original.rows], dataset.kinds.get(name)
        if kind in ("text", "image"):
            yield _Column(texts, None, written)
        elif kind in ("numeric", "categorical", "boolean"):
            yield _Column(texts, dataset.features[name], written)
        elif kind is None:
            column = _Column(texts, None, written)
            if pd.Series(column.keys).isin(_keys(written)).mean() >= _UNMOVED:
                yield column
