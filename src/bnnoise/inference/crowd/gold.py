"""Gold answers: rows whose true class is known, and what they say of each annotator."""

import numpy as np
from scipy.stats import beta

from bnnoise.data.annotations import Annotations

# Before their gold answers, an annotator counts as right this often, and wrong once.
_PRIOR_RIGHT = 2
_LEAST_WEIGHT = 0.05


def gold_rows(annotations: Annotations | None) -> tuple[np.ndarray, np.ndarray]:
    """Return the positions of the rows that have a gold answer, and those answers."""
    if annotations is None or annotations.gold is None:
        return np.empty(0, int), np.empty(0, int)
    gold = annotations.gold
    rows = np.flatnonzero(~np.isnan(gold) if gold.dtype.kind == "f" else gold >= 0)
    return rows, gold[rows]


def with_gold(chances: np.ndarray, annotations: Annotations) -> np.ndarray:
    """Return `chances`, of the shape (classes, rows), with each gold answer made certain."""
    if annotations.gold is None:
        return chances
    is_gold_class = np.arange(len(chances))[:, None] == annotations.gold
    return np.where(annotations.gold >= 0, is_gold_class, chances)


def gold_scores(annotations: Annotations) -> tuple[np.ndarray, np.ndarray]:
    """Return each annotator's number of mistakes on gold rows, and of annotations on them."""
    people = len(annotations.names)
    if annotations.gold is None:
        return np.zeros(people, int), np.zeros(people, int)
    gold = annotations.gold[annotations.rows]
    tested = gold >= 0
    missed = tested & (annotations.labels != gold)
    who = annotations.annotators
    return np.bincount(who[missed], minlength=people), np.bincount(who[tested], minlength=people)


def vote_weights(annotations: Annotations, classes: int) -> np.ndarray:
    """Return a weight for each annotator's vote: their log-odds against chance on the gold rows.

    No weight is negative. Gold rows may have been picked because the annotators got them wrong, and
    that must not turn every other row's vote around.
    """
    mistakes, tested = gold_scores(annotations)
    odds = (classes - 1) * (tested - mistakes + _PRIOR_RIGHT) / (mistakes + 1)
    return np.maximum(np.log(odds), _LEAST_WEIGHT)


def exact_interval(mistakes: np.ndarray, count: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return Clopper and Pearson's 95% interval for a share of mistakes."""
    low = beta.ppf(0.025, mistakes + 1e-9, count - mistakes + 1)
    return low, beta.ppf(0.975, mistakes + 1, count - mistakes + 1e-9)
