"""The choice of the task, which decides whether the target is read as classes or as numbers."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from bnnoise.data.cells.categories import as_number
from bnnoise.data.cells.numbers import parse_numbers
from bnnoise.data.columns.labels import TooManyClasses, read_labels
from bnnoise.data.columns.numeric_target import NotNumbers, plain_numbers, read_numbers
from bnnoise.data.raw_table import caseless
from bnnoise.data.read_options import MOST_CLASSES, ReadOptions, option
from bnnoise.data.task import Task
from bnnoise.errors import InputError


class Target(NamedTuple):
    """A target that was read, with its `task` and the `reason` for that.

    The categories of `labels` are the classes' names, or else the distinct numbers in rising order.
    """

    labels: pd.Categorical
    task: Task
    reason: str


def read_target(
    column: pd.Series,
    name: str,
    notes: list[str],
    options: ReadOptions,
    is_categorical: bool,
    usual_decimal: str | None,
) -> Target:
    """Read a target, and add to the `notes`. `is_categorical` says that the user called it so.

    Unless the user has chosen, it holds classes, except if it has too many numbers for that.
    """

    def as_numbers() -> pd.Categorical:
        values = read_numbers(column, name, notes, options.decimal, usual_decimal)
        return _as_categories(values, name)

    def as_classes(its_notes: list[str], vouched: bool) -> pd.Categorical:
        return read_labels(
            column, name, its_notes, keep_case=options.keep_case, categorical=vouched
        )

    if options.task == Task.REGRESSION:
        if is_categorical:
            raise InputError(f"The target {name!r} cannot be both categorical and a regression.")
        return Target(as_numbers(), Task.REGRESSION, "as you asked")
    if options.task or is_categorical:
        return Target(as_classes(notes, True), Task.CLASSIFICATION, "as you asked")

    # This spares a column with a million numbers from being tried as classes.
    plain = plain_numbers(column, name, options.decimal or usual_decimal)
    refusal = None
    if plain is None or len(pd.unique(plain)) <= MOST_CLASSES + 1:
        class_notes: list[str] = []
        try:
            labels = as_classes(class_notes, False)
        except TooManyClasses as error:
            refusal = error
        else:
            notes += class_notes
            return Target(labels, Task.CLASSIFICATION, _why_classes(list(labels.categories)))
    try:
        numbers = as_numbers()
    except NotNumbers as error:
        raise refusal or error from None
    reason = (
        f"since the target has {len(numbers.categories):,} different numbers in "
        f"{numbers.notna().sum():,} rows. If they are classes, use "
        f"{option('task', 'classification')}"
    )
    return Target(numbers, Task.REGRESSION, reason)


def _as_categories(values: np.ndarray, name: str) -> pd.Categorical:
    codes, distinct = pd.factorize(values, sort=True)
    if not len(distinct):
        raise InputError(f"No rows have a number in column {name!r}. Check the target.")
    if len(distinct) == 1:
        raise InputError(f"Column {name!r} has one value, {distinct[0]:g}. Check the target.")
    return pd.Categorical.from_codes(codes, pd.Index(distinct))


def _why_classes(classes: list[str]) -> str:
    if len(classes) == 2:
        return "since the target has two values"
    keys = pd.Series(list(map(caseless, classes)), dtype=str)
    is_number = ~np.isnan(parse_numbers(keys, "", "point", None))
    if np.mean(is_number | [as_number(key) is not None for key in keys]) < 0.5:
        return "since the labels are not numbers"
    return (
        f"since the target has only {len(classes):,} different numbers. If they are quantities, "
        f"use {option('task', 'regression')}"
    )
