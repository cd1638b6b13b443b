"""The field's standard tables: methods by metrics, and methods by data sets.

Each cell is a mean ± standard deviation over seeds. The rows come in a block for each condition,
and the best cell of a block's column is bold.
"""

from collections import Counter
from dataclasses import replace
from typing import NamedTuple

import pandas as pd

from bnnoise.data.notes import abridge
from bnnoise.report.metric import Metric
from bnnoise.report.runs import Study, slugify, sort_series
from bnnoise.report.seeds import Seeds
from bnnoise.report.table import MISSING, NOT_APPLICABLE, Table, best_cells

_CSV_COLUMNS = ["data", "condition", "method", "name", "metric", "unit", "better"]
_CSV_COLUMNS += ["mean", "sd", "seeds", "best"]


class _Column(NamedTuple):
    """A column's heading, and the study whose metric fills it."""

    heading: str
    study: Study


def methods_by_metrics(study: Study, metrics: list[Metric]) -> Table:
    """Tabulate several metrics on one data set. The study's runs must have at least one of them."""
    columns = [_Column(metric.heading, replace(study, metric=metric)) for metric in metrics]
    return _table(f"{study.slug}-metrics", "Methods by metrics", columns)


def methods_by_data_sets(studies: list[Study], metrics: list[Metric], slug: str) -> list[Table]:
    """Tabulate each metric over several data sets, unless none of their runs has it."""
    tables, slugs = [], Counter[str]()
    names = Counter(study.name for study in studies)
    headings = [study.name if names[study.name] == 1 else study.title for study in studies]
    for metric in metrics:
        columns = [
            _Column(heading, replace(study, metric=metric))
            for heading, study in zip(headings, studies, strict=True)
        ]
        if any(column.study.has_scores for column in columns):
            its_slug = f"{slug}-{slugify(f'data-sets-{metric.name}', slugs)}"
            tables.append(_table(its_slug, f"Methods by data sets: {metric.heading}", columns))
    return tables


def _table(slug: str, title: str, columns: list[_Column]) -> Table:
    """Tabulate the columns that have values, with a row for each condition and series."""
    left_out = [column.heading for column in columns if not column.study.has_scores]
    columns = [column for column in columns if column.study.has_scores]
    keys = _row_keys([column.study for column in columns])
    scores = [[column.study.scores_of(*key) for column in columns] for key in keys]
    seeds = Seeds(values for row in scores for values in row if values is not None)
    best = _best(keys, columns)
    rows, numbers = [], []
    for row, (condition, name) in enumerate(keys):
        texts = []
        for index, ((_, study), values) in enumerate(zip(columns, scores[row], strict=True)):
            metric = study.metric
            if values is None or not values.count():
                texts.append(MISSING if values is None else NOT_APPLICABLE)
                continue
            texts.append(seeds.mean_and_deviation(values, metric.form))
            which = study.name, condition, name, name, metric.name, metric.symbol, metric.better
            summary = values.mean(), values.std(), values.count(), (row, index) in best
            numbers.append((*which, *summary))
        rows.append([condition, name, *texts])
    cells = pd.DataFrame(rows, columns=["Condition", "Method", *(c.heading for c in columns)])
    note = _note(cells, columns, seeds, left_out)
    conditions = cells["Condition"].unique()
    if len(conditions) == 1:
        title, cells = f"{title}, with {conditions[0]}", cells.iloc[:, 1:]
    text_columns = cells.shape[1] - len(columns)
    return Table(
        slug,
        title,
        note,
        cells,
        pd.DataFrame(numbers, columns=_CSV_COLUMNS),
        text_columns,
        {(row, text_columns + index) for row, index in best},
        grouped=len(conditions) > 1,
    )


def _row_keys(studies: list[Study]) -> list[tuple[str, str]]:
    """List the pairs of a condition and a series that ran, in the conditions that have a value."""
    order = sort_series(pd.concat([study.frame[["method", "series"]] for study in studies]))
    ran: dict[str, set[str]] = {}
    for study in studies:
        for condition, wide in study.scores.items():
            if wide.notna().any(axis=None):
                ran.setdefault(condition, set()).update(wide)
    return [(condition, name) for condition in ran for name in order if name in ran[condition]]


def _best(keys: list[tuple[str, str]], columns: list[_Column]) -> set[tuple[int, int]]:
    """Return the row and the index in `columns` of each cell that is the best in its condition."""
    rows = {key: row for row, key in enumerate(keys)}
    best = set()
    for index, (_, study) in enumerate(columns):
        for condition, wide in study.scores.items():
            if condition not in study.chance_names:
                means = wide.mean().dropna()
                means.index = [rows[condition, name] for name in means.index]
                best |= best_cells(means.to_frame(), study.metric.sign, index, study.metric.form)
    return best


def _note(cells: pd.DataFrame, columns: list[_Column], seeds: Seeds, left_out: list[str]) -> str:
    """Explain what the table has of: the ±, arrows, cells without a value, and random labels."""
    sentences = [seeds.note_with_deviation]
    signs = {study.metric.sign for _, study in columns}
    for sign, sentence in ((1, "↑ means higher is better."), (-1, "↓ means lower is better.")):
        if sign in signs:
            sentences.append(sentence)
    texts = set(cells.iloc[:, 2:].to_numpy().ravel())
    if NOT_APPLICABLE in texts:
        sentences.append(f"A cell is {NOT_APPLICABLE} where its runs did not log the metric.")
    if MISSING in texts:
        sentences.append(f"A cell is {MISSING} where it has no finished run.")
    if any(study.chance_names for _, study in columns):
        sentences.append("Where the labels are random, no accuracy is marked as the best.")
    if left_out:
        sentences.append(f"Left out for lack of values: {abridge(left_out, 5)}.")
    return " ".join(sentences)
