"""The corrected labels, and how many of them are still wrong.

Here, `doubt` is the probability that each row's corrected label is wrong.
"""

import numpy as np

from bnnoise.audit.gold_answers import corrected_by_gold
from bnnoise.audit.review.ledger import Ledger
from bnnoise.audit.shared import AuditLike
from bnnoise.inference.flips.estimate import Estimate
from bnnoise.inference.review.row_features import RowFeatures
from bnnoise.inference.review.row_posterior import WRONG, RowPosterior
from bnnoise.inference.review.survey import Interval
from bnnoise.inference.true_accuracy import Z
from bnnoise.methods.base_models.dense import is_dense

SURELY_WRONG = 0.9
# A row is worth checking if its label is at least this likely to be wrong.
WORTH_CHECKING = 0.25
# The models firmly contradict a label if another class's probability is higher by this much.
_FIRM_LEAD, _FIRM_LEAD_IF_FLATTENED = 0.5, 0.25
# No list of rows to check is longer by default, so all of them begin with the same rows.
_MOST_DOUBTFUL = 50


def contradicted(audit: AuditLike) -> np.ndarray:
    """Return a mask of the labels that the models firmly contradict.

    The models for dense vectors are too stiff to learn wrong labels, and answer them by being less
    sure of every row. So once noise is shown, a smaller lead is as firm.
    """
    is_flattened = audit.model_rate.low > 0 and is_dense(audit.dataset.features)
    lead = audit.clues.rival[1] - audit.clues.given
    return lead >= (_FIRM_LEAD_IF_FLATTENED if is_flattened else _FIRM_LEAD)


def best_labels(audit: AuditLike) -> tuple[np.ndarray, np.ndarray]:
    """Return the labels of the corrected table, and their `doubt`."""
    labels = audit.dataset.labels
    best, doubt = before_review(audit)
    if audit.belief:
        best, doubt = audit.belief.best_labels(labels, audit.reviewed_rows, best != labels)
        if not audit.by_answers:
            is_open = np.ones(len(labels), bool)
            is_open[audit.ledger.answered[0]] = False
            kept = audit.has_doubtful_cell & is_open
            best[kept], doubt[kept] = labels[kept], audit.estimate.p_wrong[kept]
        # Only a reviewer may change a label that the user has corrected during the review.
        relabelled = audit.ledger.history.relabelled
        own = relabelled[relabelled["by_user"] & (relabelled.index < len(labels))]
        own = own[~own.index.isin(audit.ledger.answered[0])]
        best[own.index], doubt[own.index] = labels[own.index], own["doubt"]
    return corrected_by_gold(audit.dataset, best, doubt)


def before_review(audit: AuditLike) -> tuple[np.ndarray, np.ndarray]:
    """Return the best labels and their `doubt`, by the models and the annotators alone."""
    model = audit.by_models
    if audit.crowd and audit.by_answers:
        return model.suggested, 1 - audit.crowd.chances.max(0).astype(float).clip(max=1)
    # Relabelling on the word of models that may not see the mistakes would add new ones.
    if audit.model_rate.low <= 0 or audit.doubts:
        return audit.dataset.labels, model.p_wrong
    best, doubt = correct_by_models(model, audit.clues)
    # Beside a wrong cell, a right label can look as wrong as any.
    kept = audit.has_doubtful_cell
    return np.where(kept, audit.dataset.labels, best), np.where(kept, model.p_wrong, doubt)


def correct_by_models(estimate: Estimate, features: RowFeatures) -> tuple[np.ndarray, np.ndarray]:
    """Replace the labels that the models are sure are wrong, and return all labels and `doubt`."""
    changed = (estimate.p_wrong >= SURELY_WRONG) & (estimate.suggested != features.labels)
    # The rival's share of the other classes' probability stands in for the noise model's.
    share = features.rival[1] / np.maximum(1 - features.given, 1e-9)
    doubt = np.where(changed, 1 - estimate.p_wrong * share.clip(max=1), estimate.p_wrong)
    return np.where(changed, estimate.suggested, features.labels), doubt


def wrong_left_by_models(rate: Interval, doubt: np.ndarray, changed: np.ndarray) -> Interval:
    """Estimate the share of corrected labels that is wrong, if no review has measured it.

    The interval is as wide as that of the noise `rate`, plus the scatter of the `changed` labels.
    """
    left = doubt.mean()
    margin = Z * np.sqrt((doubt[changed] * (1 - doubt[changed])).sum()) / len(doubt)
    low = left - (rate.estimate - rate.low) - margin
    high = left + (rate.high - rate.estimate) + margin
    return Interval(*np.clip([left, low, high], 0, 1).tolist())


def wrong_left_by_review(
    ledger: Ledger, overruled: np.ndarray, doubt: np.ndarray, held_out: RowPosterior
) -> Interval:
    """Estimate that share from how each reviewed row would be corrected without its answer.

    `overruled` marks the labels that were changed before the review.
    """
    (rows, answers), labels = ledger.answered, ledger.labels_when_asked
    corrected, guesses = held_out.best_labels(labels[rows], len(rows), overruled[rows])
    # An answer that names no class cannot say whether a changed label is right.
    unknown = (answers == WRONG) & (corrected != labels[rows])
    found = np.where(unknown, np.nan, corrected != answers)
    return ledger.checked(doubt.sum(), found, guesses, doubt)


def in_line_with(left: Interval, rate: Interval, gains: np.ndarray, rows: int) -> Interval:
    """Bring the share that is left wrong into line with the noise `rate`.

    The two are estimated apart, yet they differ only by what the changed labels gain. `gains` has
    each change's expected gain, which is 1 if a reviewer made it. The estimate becomes the rate
    less these gains, as far as its own interval allows.
    """
    sure, unsure = (gains == 1).sum() / rows, (gains < 1).sum() / rows
    least, most = max(0.0, rate.low - sure - unsure), max(0.0, rate.high - sure + unsure)
    low, high = np.clip([left.low, left.high], least, most)
    estimate = max(0.0, min(np.clip(rate.estimate - gains.sum() / rows, low, high), rate.estimate))
    return Interval(float(estimate), float(min(low, estimate)), float(high))


def rows_to_check(
    order: np.ndarray, is_changed: np.ndarray, doubt: np.ndarray, count: int
) -> np.ndarray:
    """Return the first `count` rows of `order`, passing over those that are as good as corrected.

    Such a row's label `is_changed` already, with less `doubt` than many other rows have. An answer
    on it would most likely change nothing. All rows that are worth checking come before the others.
    """
    if not len(order):
        return order
    rank = min(len(order), max(count, _MOST_DOUBTFUL))
    least_doubt = np.partition(doubt[order], -rank)[-rank]
    is_settled = is_changed[order] & (doubt[order] < least_doubt)
    return order[np.lexsort((is_settled, doubt[order] < WORTH_CHECKING))[:count]]
