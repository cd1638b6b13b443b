"""`correct_cells`, which puts the values that a person has accepted into their table."""

from contextlib import suppress
from typing import Any, NamedTuple

import pandas as pd
from pandas.api.types import infer_dtype

from bnnoise.data.cells.categories import as_number, category_key, texts_of
from bnnoise.data.io.own_files import unguarded
from bnnoise.data.io.sources import Source, errors_naming_file, read_source
from bnnoise.data.kinds import is_categorical
from bnnoise.data.raw_table import RawTable, caseless
from bnnoise.data.read_options import Column, DeviceOptions, ReadOptions
from bnnoise.errors import InputError
from bnnoise.validation import plain_validation_errors

_NEEDED = "row", "column", "value", "expected"
_YES, _NO = {"yes", "y", "x", "true", "1", "ok"}, {"", "no", "n", "false", "0"}


class Corrected(NamedTuple):
    """The corrected `table`, how many cells were `changed`, and its file's `delimiter`."""

    table: pd.DataFrame
    changed: int
    delimiter: str


def correct_cells(
    table: Source, accepted: Source, target: Column | None = None, **options: Any
) -> pd.DataFrame:
    """Return a copy of a table in which the cells that you accept hold their expected values.

    Parameters
    ----------
    table : str, Path or DataFrame
        The table whose cells were checked, or an audit's `corrected` table.
    accepted : DataFrame, str or Path
        Lines of `CellAudit.cells`. Edit `expected` to put in another value, or empty it to empty
        the cell. If there is a column `accept`, only the lines with `yes` in it count. A file must
        have that column, so that an unread cells.csv cannot be accepted by mistake.
    target : str or int, default=None
        The column of labels. It only helps to find the table's header and sheet.
    **options
        How the table's file was saved, as for `load_table`: `header`, `sheet`, `encoding` and
        `delimiter`.

    Returns
    -------
    DataFrame
        The table. All other cells stay as they are, and those of a file stay text.

    Raises
    ------
    InputError
        If a line names no cell of the table, two lines disagree, or a cell holds neither the line's
        `value` nor its `expected` one, as happens when the table has changed since it was checked.

    Examples
    --------
    >>> import pandas as pd
    >>> from bnnoise import audit_cells, correct_cells
    >>> people = pd.DataFrame({"smoking": ["never"] * 60 + ["smoker"] * 39 + ["somker"]})
    >>> cells = audit_cells(people).cells
    >>> correct_cells(people, cells[cells["p_wrong"] > 0.9])["smoking"].value_counts().to_dict()
    {'never': 60, 'smoker': 40}
    """
    with plain_validation_errors():
        return corrected_table(table, accepted, DeviceOptions(target=target, **options)).table


def corrected_table(source: Source, accepted: Source, options: ReadOptions) -> Corrected:
    """Do the work of `correct_cells`."""
    with errors_naming_file(source):
        table = read_source(source, options)
    with errors_naming_file(accepted):
        lines = _accepted_lines(accepted, table)
        changed = 0
        for name, of_column in lines.groupby("column"):
            changes = _changes(table.columns[name], of_column, str(name))
            table.columns[name] = _with_texts(table.columns[name], changes)
            changed += len(changes)
    frame = pd.DataFrame(table.columns)
    if isinstance(source, pd.DataFrame) and source.shape == frame.shape:
        frame = frame.set_axis(source.index).set_axis(source.columns, axis=1)
    elif table.titles:
        frame = frame.set_axis(table.titles, axis=1)
    return Corrected(frame, changed, table.delimiter)


def _accepted_lines(source: Source, table: RawTable) -> pd.DataFrame:
    """Read the accepted lines, with each `row` as a position and each `column` by its name."""
    is_frame = isinstance(source, pd.DataFrame)
    sheet = (
        RawTable.from_frame(source)
        if is_frame
        else read_source(source, ReadOptions(target="expected"))
    )
    cells = {caseless(name): texts_of(column) for name, column in sheet.columns.items()}
    if lacking := [name for name in _NEEDED if name not in cells]:
        raise InputError(f"It needs the columns of cells.csv, and lacks {lacking[0]!r}.")
    if "accept" not in cells and not is_frame:
        raise InputError("Add a column called accept, and put yes in the lines that you accept.")
    lines = pd.DataFrame({name: list(map(unguarded, cells[name])) for name in _NEEDED}, dtype=str)
    if "accept" in cells:
        marks = pd.Series(map(caseless, cells["accept"]), dtype=str)
        if len(unclear := marks[~marks.isin(_YES | _NO)]):
            raise InputError(
                f"The column accept has {unclear.iloc[0]!r}. Put yes or no there, and any value of "
                "your own in the column expected."
            )
        lines = lines[marks.isin(_YES)]
    rows = pd.to_numeric(lines["row"], errors="coerce")
    if len(unknown := lines["row"][~rows.isin(range(1, table.rows + 1))]):
        raise InputError(f"There is no row {unknown.iloc[0]!r}. Rows run from 1 to {table.rows:,}.")
    names = {name: table.find(name) for name in lines["column"].unique()}
    return lines.assign(row=rows.astype(int) - 1, column=lines["column"].map(names))


def _changes(cells: pd.Series, lines: pd.DataFrame, name: str) -> dict[int, str]:
    """Return the new text of each cell that changes, by position."""
    changes: dict[int, str] = {}
    present = texts_of(cells.iloc[lines["row"]])
    for line, cell in zip(lines.itertuples(), present, strict=True):
        where = f"Row {line.row + 1} of column {name!r}"
        if changes.get(line.row, line.expected) != line.expected:
            raise InputError(f"{where} is accepted twice, with different values. Keep one line.")
        if _are_alike(cell, line.value):
            changes[line.row] = line.expected
        # A cell that holds the expected value has been corrected before.
        elif not _are_alike(cell, line.expected):
            raise InputError(
                f"{where} holds {cell!r}, and not {line.value!r}. The table has changed since it "
                "was checked, so check it again. If it has a line for each annotation, correct "
                "the audit's corrected.csv instead, which has one for each row."
            )
    return changes


def _are_alike(one: str, other: str) -> bool:
    """Compare two cells, one of which a spreadsheet may have written anew."""
    number = as_number(one)
    return category_key(one) == category_key(other) or (
        number is not None and number == as_number(other)
    )


def _with_texts(cells: pd.Series, changes: dict[int, str]) -> pd.Series:
    """Put texts into a column as the kind of value that it holds, and keep its type if they fit."""
    if not changes:
        return cells
    texts, result = pd.Series(changes, dtype=str), cells.astype(object)
    values = _converted(texts, infer_dtype(result.dropna()))
    if len(unread := texts[values.isna() & (texts != "")]):
        raise InputError(
            f"{unread.iloc[0]!r} does not suit the column of {cells.dropna().iloc[0]}."
        )
    result.iloc[texts.index] = values.astype(object).where(values.notna(), None).to_numpy()
    if is_categorical(cells):
        new = [each for each in values.dropna().unique() if each not in cells.cat.categories]
        return result.astype(cells.cat.add_categories(new).dtype)
    with suppress(TypeError, ValueError, OverflowError):
        kept = result.astype(cells.dtype)
        if kept.isna().equals(result.isna()) and (kept.dropna() == result.dropna()).all():
            return kept
    return result.astype(float) if cells.dtype.kind in "iuf" else result


def _converted(texts: pd.Series, kind: str) -> pd.Series:
    """Read texts as a `kind` of value that `infer_dtype` names. One that is none is blank."""
    if kind == "boolean":
        return texts.str.lower().map({"true": True, "false": False})
    if kind in ("datetime", "datetime64", "date"):
        moments = pd.to_datetime(texts, format="ISO8601", errors="coerce")
        return moments.dt.date if kind == "date" else moments
    if kind in ("timedelta", "timedelta64"):
        return pd.to_timedelta(texts.where(texts.str.contains(r"[^\d.-]")), errors="coerce")
    if kind in ("integer", "floating", "mixed-integer-float"):
        return pd.to_numeric(texts, errors="coerce")
    return texts.where(texts != "")
