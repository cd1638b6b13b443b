"""Columns that give the label away, wrong or right, and so hide every mistake from the models."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from bnnoise.data.dataset import Dataset
from bnnoise.data.kinds import is_categorical
from bnnoise.data.notes import quoted
from bnnoise.inference.flips.estimate import Estimate

_MOST_ROWS = 20_000
# A column gives the labels away if it leaves at most this share of the errors of guessing. One that
# only follows the order of a sorted file may leave more, since nothing else explains its success.
_MOST_ERRORS_LEFT, _MOST_ERRORS_LEFT_IN_ORDER = 0.02, 0.25
_FEWEST_ERRORS = 10
# A batch holds at most this share of the rows.
_LARGEST_BATCH = 0.1
_SHORTEST_SORTED_RUN, _LEAST_CORRELATION = 10, 0.9


def leak_warning(dataset: Dataset, audit_again: Callable[[Dataset], Estimate]) -> str | None:
    """Warn of a column that leaks the labels.

    A column that predicts the labels alone may just be a strong feature. It is called a leak if it
    is the labels under other names, if it only follows the order of a file that is sorted by label,
    or if `audit_again` finds noise without it.
    """
    rows = np.sort(np.random.default_rng(0).permutation(len(dataset))[:_MOST_ROWS])
    sample = dataset.take(rows) if len(rows) < len(dataset) else dataset
    features, labels = sample.features, sample.labels
    is_sorted = _is_sorted_by_label(dataset.labels)
    telling, in_order = [], []
    # Nobody can have filled in a pixel, or a number of an image's embedding, from the label.
    of_images = () if dataset.images is None else (f"{dataset.images.column}[",)
    for name, cells in features.items():
        if str(name).startswith(of_images):
            continue
        errors = _errors_left(cells, labels)
        if is_sorted and errors <= _MOST_ERRORS_LEFT_IN_ORDER and _follows_the_file(cells, labels):
            in_order.append(name)
        if errors <= _MOST_ERRORS_LEFT or name in in_order:
            telling.append(name)
    if not telling:
        return None

    if len(telling) < dataset.features.shape[1]:
        others = dataset.features.drop(columns=telling)
        without = audit_again(replace(dataset, features=others, answers=None))
        if without.interval[0] > 0:
            return _warning(
                telling, f"without it, about {without.rate:.0%} of the labels look wrong"
            )
    classes = len(np.unique(labels))
    if renamed := [name for name in telling if features[name].nunique(dropna=False) == classes]:
        return _warning(renamed, "it has one value for each class")
    if in_order:
        return _warning(in_order, "it follows the order of the rows, which are sorted by label")
    return None


def _warning(columns: list, reason: str) -> str:
    return (
        f"Column {quoted(columns, 4)} gives the label away: {reason}. If it was filled in from the "
        "label, or after it, leave it out with --drop."
    )


def _errors_left(cells: pd.Series, labels: np.ndarray) -> float:
    """Return how often the label changes from row to row in this column's order, over chance."""
    by_chance = len(labels) * (1 - ((np.bincount(labels) / len(labels)) ** 2).sum())
    if by_chance < _FEWEST_ERRORS:
        return 1.0
    values = pd.factorize(cells, sort=True)[0] + 1
    # Ties are shuffled, or a file sorted by label would make any column look telling.
    shuffled = np.random.default_rng(0).permutation(len(values))
    order = shuffled[np.argsort(values[shuffled], kind="stable")]
    values, changed = values[order], np.diff(labels[order]) != 0
    tied = np.diff(values) == 0
    boundaries = len(np.unique(labels)) - 1

    # Where one class ends and the next begins, a batch number is shared by rows of both.
    within_value = np.bincount(values[1:], changed & tied)
    of_batches = within_value[np.bincount(values) <= _LARGEST_BATCH * len(values)]
    straddling = np.sort(of_batches)[::-1][:boundaries].sum()
    if not is_categorical(cells):
        return (changed.sum() - straddling - boundaries) / by_chance
    if tied.mean() <= 0.5:
        return 1.0
    return (within_value.sum() - straddling) / tied.mean() / by_chance


def _is_sorted_by_label(labels: np.ndarray) -> bool:
    """Say whether equal labels come in long runs, as in a sorted file or several joined ones."""
    starts = np.flatnonzero(np.diff(labels, prepend=-1))
    runs = np.diff(starts, append=len(labels))
    return bool(len(runs) <= 2 * len(np.unique(labels)) or np.median(runs) >= _SHORTEST_SORTED_RUN)


def _follows_the_file(cells: pd.Series, labels: np.ndarray) -> bool:
    """Say whether a column tracks the rows' positions, and not only their classes.

    A strong feature differs between the classes of a sorted file too, but is in no order within
    them. A batch number or a time goes on rising there.
    """
    present = cells.notna().to_numpy()
    codes = pd.factorize(cells[present], sort=True)[0]
    distinct, steps = codes.max(initial=0) + 1, np.diff(codes)
    if is_categorical(cells):
        # Batches may have any names, but each one's rows stand together.
        many = distinct > len(np.unique(labels)) and distinct * _LARGEST_BATCH >= 1
        return bool(many and np.count_nonzero(steps) == distinct - 1)
    if (steps >= 0).all() or (steps <= 0).all():
        return True
    # Times may be a little out of order, so they need only correlate with the position.
    ranks = pd.DataFrame({"value": codes, "position": np.arange(len(codes))}).rank()
    value, position = (ranks - ranks.groupby(labels[present]).transform("mean")).to_numpy().T
    spread = np.linalg.norm(value) * np.linalg.norm(position)
    return bool(abs(value @ position) > _LEAST_CORRELATION * spread)
