"""Annotations that stand in the table itself: in a column for each annotator, or a line each."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from bnnoise.data.cells.categories import Spellings, texts_of
from bnnoise.data.cells.lists import classes_in
from bnnoise.data.io import doccano
from bnnoise.data.io.export import Export, Wanted, is_gold_name
from bnnoise.data.io.labelling_tools import is_tools_annotator, recognise_export
from bnnoise.data.raw_table import RawTable
from bnnoise.data.read_options import ReadOptions, option
from bnnoise.errors import InputError

_SAMPLED_CELLS = 1000


def long_form(rows: np.ndarray, annotators: np.ndarray | str, labels: np.ndarray) -> pd.DataFrame:
    """Return a frame with a line for each annotation, leaving out the empty ones.

    Its columns are `row`, the row's position in the table, and `annotator` and `label`, as text.
    """
    return pd.DataFrame({"row": rows, "annotator": annotators, "label": labels})[labels != ""]


def stack_columns(table: RawTable, names: list[str], rows: np.ndarray) -> pd.DataFrame:
    """Return the annotations of a column for each annotator, in long form."""
    return pd.concat([long_form(rows, name, texts_of(table.columns[name])) for name in names])


def export_annotations(export: Export, rows: np.ndarray) -> pd.DataFrame:
    """Return an export's annotations in long form. `rows` has the position of each line's row."""
    who, labels = (texts_of(export.lines.columns[n]) for n in (export.annotator, export.label))
    return sort_oldest_first(long_form(rows, who, labels), export.times)


def sort_oldest_first(answers: pd.DataFrame, times: np.ndarray | None) -> pd.DataFrame:
    """Sort annotations by the times of the lines that their index refers to, if those are known."""
    if times is None:
        return answers
    return answers.iloc[np.argsort(times[answers.index], kind="stable")]


def merge_lines_by_id(table: RawTable, options: ReadOptions) -> RawTable:
    """Turn a table with a line for each annotation into one with a line for each row.

    The annotations go into the table's `answers`. Any other table keeps its lines.
    """
    may_be_export = options.annotator is None or is_tools_annotator(str(options.annotator))
    if may_be_export and (export := recognise_export(table, _wanted(table, options))):
        return replace(_merge_export(export, options), folder=table.folder)
    if doccano.is_export(table):
        table = doccano.as_plain_table(table)
    if options.annotator is None or options.id is None or options.target is None:
        return table
    key, who, target = map(table.find, (options.id, options.annotator, options.target))
    ids = pd.Series(texts_of(table.columns[key]))
    if not ids[ids != ""].duplicated().any():
        return table
    table.notes.append("Lines that share an id are annotations of one row.")
    rows = _rows_of_lines(table, key)
    answers = long_form(rows, texts_of(table.columns[who]), texts_of(table.columns[target]))
    candidates = [name for name in table.columns if name not in (who, target)]
    merged = _one_line_a_row(table, rows, candidates)
    if len(merged.columns) == 1 and len(candidates) > 1:
        raise InputError(
            f"Lines that share {key!r} differ in every other column, so they are not one row. "
            f"If they only belong together, name it with {option('group', key)} instead."
        )
    return replace(merged, answers=answers, target=target, id=key)


def _wanted(table: RawTable, options: ReadOptions) -> Wanted:
    """Look the target up, though it may name a question that is not yet a column of its own."""
    if options.target is None:
        return Wanted()
    with suppress(InputError):
        name = table.find(options.target)
        return Wanted(name, classes_in(table.columns[name].head(_SAMPLED_CELLS)))
    return Wanted(str(options.target))


def _merge_export(export: Export, options: ReadOptions) -> RawTable:
    """Merge an export's lines. A target among the imported columns is the table's own labels."""
    lines, data = export.lines, export.data_columns
    if options.annotator is not None:
        export = replace(export, annotator=lines.find(options.annotator))
    lines.notes += [export.summary, *export.notes]
    target = export.label
    if options.target is not None and not export.is_called(str(options.target)):
        named = lines.find(options.target)
        if named in data:
            target = named
            lines.notes.append(f"Column {target!r} has the table's own labels.")
        elif named != export.label:
            raise InputError(f"Column {named!r} holds no labels. Leave the target out.")

    key = export.task
    if options.id is not None and _names_whole_rows(lines, lines.find(options.id), data):
        key = lines.find(options.id)
    rows = _rows_of_lines(lines, key)
    # The tool's own columns only stay if the user has a use for them.
    uses = [options.id, options.group, *options.keep, *options.text, *options.categorical]
    used = {lines.find(each) for each in uses if each is not None} - {export.label}
    kept = [name for name in lines.columns if name in {key, *data, *used}]
    merged = _one_line_a_row(lines, rows, kept)
    if target != export.label and target not in merged.columns:
        raise InputError(f"Column {target!r} differs between a row's lines, so it is no label.")
    answers = export_annotations(export, rows)
    if answers.empty:
        raise InputError(f"It holds no annotation under {export.label!r}.")
    return replace(merged, answers=answers, target=target, id=key, tool=export.tool)


def _names_whole_rows(lines: RawTable, name: str, data: list[str]) -> bool:
    """Return whether lines that share a column's value have the same imported data.

    The user's id can then stand for the tool's, which differs if a row was imported twice.
    """
    ids = texts_of(lines.columns[name])
    rows = pd.factorize(ids)[0]
    same = all(_is_constant(lines.columns[each], rows) for each in data)
    return name in data and same and bool((ids != "").all())


def _is_constant(cells: pd.Series, rows: np.ndarray) -> bool:
    """Return whether each row's lines agree on a column."""
    codes = Spellings.of(cells).codes
    return bool((codes == codes[np.unique(rows, return_index=True)[1]][rows]).all())


def _rows_of_lines(table: RawTable, key: str) -> np.ndarray:
    """Number the rows in the order in which their ids first occur, and return each line's."""
    ids = texts_of(table.columns[key])
    if (blank := np.flatnonzero(ids == "")).size:
        raise InputError(f"Data row {blank[0] + 1} has no {key!r}. Fill it in, or remove the line.")
    return pd.factorize(ids)[0]


def _one_line_a_row(table: RawTable, rows: np.ndarray, candidates: list[str]) -> RawTable:
    """Keep each row's first line, and those `candidates` on which all of a row's lines agree."""
    first_lines = np.unique(rows, return_index=True)[1]
    columns = {}
    for name in candidates:
        cells = _filled_in(table.columns[name], rows) if is_gold_name(name) else table.columns[name]
        if _is_constant(cells, rows):
            columns[name] = cells.take(first_lines).reset_index(drop=True)
        else:
            table.notes.append(f"Set aside column {name!r}: it differs between a row's lines.")
    titles = dict(zip(table.columns, table.titles or table.columns, strict=False))
    return replace(
        table,
        columns=columns,
        titles=[titles[name] for name in columns],
        names_as_lines=list(table.columns),
        targets=[],
        index=None,
    )


def _filled_in(cells: pd.Series, rows: np.ndarray) -> pd.Series:
    """Copy a value that stands on only some of a row's lines to the others."""
    if _is_constant(cells, rows):
        return cells
    filled = cells.where(texts_of(cells) != "")
    return filled.fillna(filled.groupby(rows).transform("first"))
