"""Gold answers: the classes that some rows are known to have, against which annotators are judged.

In long form, they are the lines whose annotator is `GOLD`.
"""

import numpy as np
import pandas as pd

from bnnoise.data.annotation_columns import long_form
from bnnoise.data.cells.categories import as_number, texts_of
from bnnoise.data.cells.lists import class_keys
from bnnoise.data.cells.numbers import NO_NUMBER
from bnnoise.data.io.export import GOLD, is_gold_name
from bnnoise.data.notes import Caution
from bnnoise.data.raw_table import RawTable
from bnnoise.data.task import Task
from bnnoise.errors import InputError
from bnnoise.plural import counted

# With this many annotations of gold rows, agreement that is no better than chance means something.
_FEWEST_COMPARED, _LEAST_KAPPA = 100, 0.1
_MOST_NUMBERED_CLASSES = 20


def gold_lines(table: RawTable, rows: np.ndarray, taken: set[str | None]) -> list[pd.DataFrame]:
    """Return each column that is named like gold answers, and is not `taken`, in long form."""
    names = [name for name in table.columns if is_gold_name(name) and name not in taken]
    return [long_form(rows, name, texts_of(table.columns[name])) for name in names]


def mark_gold(
    answers: pd.DataFrame,
    notes: list[str],
    others: pd.DataFrame | None = None,
    task: str | None = None,
) -> tuple[pd.DataFrame, set[str]]:
    """Rename annotators such as gold or ground_truth to `GOLD`, and return their former names.

    Such a column can also be a flag that marks the test questions, or a feature. It is left out
    unless it fits the annotations, which are the other `answers` or else `others`.
    """
    names = [name for name in answers["annotator"].unique() if is_gold_name(name)]
    if not names:
        return answers, set()
    annotations = answers[~answers["annotator"].isin(names)]
    compared = annotations if others is None else others
    compared = compared.assign(key=class_keys(compared["label"]).to_numpy())
    classes = set(compared["key"]) - {""}
    parts, accepted = [annotations], set()
    for name in names:
        gold = answers[answers["annotator"] == name]
        gold = gold.assign(key=class_keys(gold["label"]).to_numpy())
        is_unknown = gold["key"].map(lambda key: bool(NO_NUMBER.fullmatch(key)) or key == "-1")
        gold = gold[gold["key"].isin(classes) | ~is_unknown]
        if name == GOLD or not classes or _are_measurements(gold["key"], classes, task):
            fault = None
        else:
            fault = _why_not_gold(gold, compared, classes)
        if fault:
            notes.append(Caution.of(f"{name!r} is not taken as gold answers: {fault}."))
        else:
            parts.append(gold.drop(columns="key").assign(annotator=GOLD))
            accepted.add(name)
    return pd.concat(parts), accepted


def _are_measurements(gold: pd.Series, annotated: set[str], task: str | None) -> bool:
    """Tell whether gold answers and annotations are numbers, which need never agree exactly."""
    if task == Task.CLASSIFICATION or (task is None and len(annotated) <= _MOST_NUMBERED_CLASSES):
        return False
    numbers = [as_number(key) for key in {*gold, *annotated}]
    is_flag = set(gold) <= {"0", "1"}
    has_fractions = any(number % 1 for number in filter(None, numbers))
    return None not in numbers and not is_flag and (has_fractions or task is not None)


def _why_not_gold(gold: pd.DataFrame, annotations: pd.DataFrame, classes: set[str]) -> str | None:
    if 2 * gold["key"].isin(classes).sum() < len(gold):
        return "its values are not the annotators' classes"
    pairs = annotations.merge(gold.drop_duplicates("row"), on="row", suffixes=("", "_gold"))
    if len(pairs) < _FEWEST_COMPARED:
        return None
    shares = (pairs[name].value_counts(normalize=True) for name in ("key", "key_gold"))
    by_chance = next(shares).mul(next(shares), fill_value=0).sum()
    agreement = (pairs["key"] == pairs["key_gold"]).mean()
    # Gold rows of a single class leave nothing to compare, since agreement is then its own chance.
    if pairs["key_gold"].nunique() > 1 and agreement - by_chance < _LEAST_KAPPA * (1 - by_chance):
        return "the annotators agree with it no better than by chance"
    return None


def split_gold(
    lines: pd.DataFrame, rows: int, classes: list[str], notes: list[str]
) -> tuple[pd.DataFrame, np.ndarray | None]:
    """Take the gold answers out of the lines, and return each row's gold class, or −1.

    The labels are indices into `classes`. A row that has nothing but a gold answer keeps that line,
    so that it stays in the table.
    """
    is_gold = lines["annotator"] == GOLD
    if not is_gold.any():
        return lines, None
    given = lines[is_gold].drop_duplicates(["row", "label"])
    if given["row"].duplicated().any():
        row = given["row"][given["row"].duplicated()].iloc[0]
        first, second = (classes[code] for code in given["label"][given["row"] == row].iloc[:2])
        raise InputError(
            f"Row {row + 1:,} has two gold answers, {first!r} and {second!r}. Keep one."
        )
    gold = np.full(rows, -1)
    gold[given["row"]] = given["label"]
    known = counted(len(given), "row has a gold answer", "rows have gold answers")
    notes.append(f"{known}, which count as known.")
    return lines[~(is_gold & lines["row"].isin(lines["row"][~is_gold]))], gold
