"""The annotators' agreement, their error rates and their consensus."""

import numpy as np
import pandas as pd
from scipy.stats import beta

from bnnoise.audit.annotator_advice import annotator_lines
from bnnoise.audit.gold_answers import corrected_by_gold
from bnnoise.audit.review.sheets import identify
from bnnoise.data.annotations import Annotations
from bnnoise.data.columns.numeric_target import number_text
from bnnoise.data.dataset import Dataset
from bnnoise.data.notes import abridge
from bnnoise.inference.crowd.agreement import krippendorff_alpha
from bnnoise.inference.crowd.comparison import clearly_worse, wrong_if_equal
from bnnoise.inference.crowd.consensus import Consensus, error_rates
from bnnoise.inference.crowd.gold import exact_interval, gold_scores
from bnnoise.inference.crowd.one_answer import gives_one_answer
from bnnoise.inference.review.survey import Interval

__all__ = ["agreement", "annotator_lines", "annotator_table", "consensus_table", "describe_votes"]

ANNOTATOR_COLUMNS = [
    "annotator",
    "answers",
    "estimate",
    "low",
    "high",
    "clearly_worse",
    "one_answer",
]
_MOST_SHOWN_CLASSES, _MOST_SHOWN_NUMBERS = 5, 20
# The prior gives each annotator this many annotations, at the error rate of all of them together.
_PRIOR_COUNT = 3


def agreement(dataset: Dataset) -> Interval | None:
    """Return Krippendorff's alpha among the annotators, with its 95% confidence interval.

    It is 1 for full agreement and 0 for that of chance, and can be negative. It is `None` if no row
    has two annotations, or if such rows have only one class among them.
    """
    found = krippendorff_alpha(dataset.answers, dataset.groups) if dataset.answers else None
    return None if found is None else Interval(*found)


def annotator_table(
    annotations: Annotations, crowd: Consensus, p_right: np.ndarray, reviewed: np.ndarray
) -> pd.DataFrame:
    """Return each annotator's error rate with its 95% credible interval, and who stands out.

    The clearly worse come first, and otherwise the highest error rates. `p_right` is the
    probability that each annotation is right, given everything that is known. `reviewed` has the
    positions of the rows that a reviewer has answered.
    """
    before = error_rates(annotations, 1 - crowd.chances[annotations.labels, annotations.rows])
    unreviewed = error_rates(annotations, ~np.isin(annotations.rows, reviewed))
    count, wrong = annotations.per_annotator, (1 - p_right).clip(0, 1)
    prior_rate = np.clip(wrong.mean(), 0.05, 0.95)
    mistakes = count * error_rates(annotations, wrong) + _PRIOR_COUNT * prior_rate
    posterior = beta(mistakes, count + _PRIOR_COUNT - mistakes)
    estimate = posterior.mean()
    # A few annotations say little about a person, and their rows' true classes are uncertain too.
    of_sampling = posterior.ppf([[0.025], [0.975]]) - estimate
    of_truth = (crowd.error_bounds - before) * np.sqrt(unreviewed) * count / (count + _PRIOR_COUNT)
    below, above = np.hypot(of_sampling, of_truth)
    low, high = np.clip([estimate - below, estimate + above], 0, 1)
    estimate, low, high = _following_gold(annotations, np.array([estimate, low, high]))

    one_answer = gives_one_answer(annotations, crowd.chances)
    if_equal = crowd.wrong_if_equal
    if if_equal is None:
        class_shares = crowd.chances.mean(1, keepdims=True)
        if_equal = wrong_if_equal(annotations, crowd.chances, class_shares, one_answer)
    if_equal = np.where(np.isin(annotations.rows, reviewed), wrong, if_equal)
    worse = clearly_worse(annotations, wrong, if_equal, one_answer)
    columns = annotations.names, count, estimate, low, high, worse, one_answer
    table = pd.DataFrame(dict(zip(ANNOTATOR_COLUMNS, columns, strict=True))).query("answers > 0")
    order = ["clearly_worse", "one_answer", "estimate"]
    return table.sort_values(order, ascending=False, kind="stable", ignore_index=True)


def _following_gold(annotations: Annotations, rates: np.ndarray) -> np.ndarray:
    """Replace the error rates that gold answers contradict by those on the gold rows.

    `rates` holds the estimates, the low ends and the high ends. The model cannot see mistakes that
    all annotators share, or that the features explain, but gold answers do.
    """
    mistakes, tested = gold_scores(annotations)
    low, high = exact_interval(mistakes, tested)
    contradicted = (low > rates[2]) | (high < rates[1])
    return np.where(contradicted, [mistakes / tested.clip(1), low, high], rates)


def consensus_table(
    dataset: Dataset, best: np.ndarray, doubt: np.ndarray, worth_asking: np.ndarray
) -> pd.DataFrame:
    """Return `Audit.consensus`, from the best labels and the probability that each is wrong."""
    assert dataset.answers is not None
    best, doubt = corrected_by_gold(dataset, best, doubt)
    agrees = dataset.answers.labels == best[dataset.answers.rows]
    rows = identify(dataset, np.arange(len(best))).drop(columns="given")
    return rows.assign(
        consensus=pd.Categorical.from_codes(best, dataset.classes),
        confidence=1 - doubt,
        answers=dataset.answers.per_row,
        agreeing=np.bincount(dataset.answers.rows, agrees).astype(int),
        worth_asking=worth_asking,
    )


def describe_votes(annotations: Annotations, classes: tuple[str, ...], position: int) -> str:
    """Return one row's annotations as text, such as "cat ×2, dog ×1" or "3, 4, 4.5"."""
    start = annotations.starts[position]
    votes = pd.Series(annotations.labels[start : start + annotations.per_row[position]])
    if not classes:
        return abridge(list(map(number_text, sorted(votes))), _MOST_SHOWN_NUMBERS)
    counts = [f"{classes[label]} ×{count}" for label, count in votes.value_counts().items()]
    return abridge(counts, _MOST_SHOWN_CLASSES)
