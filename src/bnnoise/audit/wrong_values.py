"""Each row's probability of a wrong number, by the models, and once a review has been learnt.

The models that learn from a review know classes. Here they are given two, right and wrong, and
every row is labelled right. How far a value lies from its expected one stands in for the models'
probability of the other class.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr

from bnnoise.audit.review.ledger import Ledger
from bnnoise.audit.review.tolerance import Tolerance
from bnnoise.audit.row_probabilities import features_with_annotator
from bnnoise.audit.shared import AuditLike
from bnnoise.inference.crowd.gold import gold_rows
from bnnoise.inference.review.row_features import RowFeatures
from bnnoise.inference.review.row_posterior import RowPosterior
from bnnoise.inference.review.survey import Interval

# A value that lies this many scales from its expected one is half in doubt.
_HALF_DOUBT = 3.0
_UNLIKELY, _HALF_ODDNESS = 0.05, 4.0


@dataclass(frozen=True)
class ValueEstimate:
    """Each row's probability of being wrong, and the value that is `suggested` for it."""

    p_wrong: np.ndarray
    suggested: np.ndarray

    @property
    def rate(self) -> float:
        """The expected share of wrong values."""
        return float(self.p_wrong.mean())


def p_wrong_by_models(audit: AuditLike, values: np.ndarray, by_oddness: bool = True) -> np.ndarray:
    """Return the probability that each value is a gross error, and beyond the tolerance.

    With `by_oddness`, the other values get up to 5%, so that the odder ones are checked first.

    An ordinary distance from a model's prediction is no error, since no model predicts exactly. A
    distance from the raters' consensus is one.
    """
    tolerance: Tolerance = audit.ledger.history.tolerance
    p_wrong, margins = audit.expectations.p_gross(values), tolerance.margin(values)
    if by_oddness:
        oddness = audit.expectations.oddness
        p_wrong = np.maximum(p_wrong, _UNLIKELY * oddness / (oddness + _HALF_ODDNESS))
    if tolerance.amount:
        p_wrong *= audit.expectations.p_beyond(values, margins)
    if tolerance.amount and audit.by_answers:
        off, deviation = values - audit.raters.truth, audit.raters.deviation + 1e-300
        by_raters = ndtr((off - margins) / deviation) + ndtr((-off - margins) / deviation)
        p_wrong = np.maximum(p_wrong, by_raters.clip(max=1 - 1e-6))
    return _with_gold(audit, p_wrong, values)


def rate_by_models(audit: AuditLike) -> Interval:
    """Return the share of wrong values: that of the gross errors, as far as they are counted."""
    p_wrong = p_wrong_by_models(audit, audit.dataset.labels, by_oddness=False)
    estimate, share = float(p_wrong.mean()), audit.expectations.share
    counted = min(1.0, estimate / max(share.estimate, 1e-12))
    low, high = share.low * counted, estimate + (share.high - share.estimate) * counted
    if audit.by_answers and audit.ledger.history.tolerance.amount:
        low, high = np.mean(p_wrong > 1 - _UNLIKELY), np.mean(p_wrong > _UNLIKELY)
    return Interval(estimate, float(min(low, estimate)), float(np.clip(high, estimate, 1)))


def row_features(audit: AuditLike) -> RowFeatures:
    """Return what a review learns from."""
    data = audit.dataset
    features = data.features if audit.by_answers else features_with_annotator(data)
    all_right = np.zeros(len(data), int)
    return RowFeatures(features, all_right, _opinions(audit, data.labels), audit.by_models.p_wrong)


def posterior_after(audit: AuditLike, ledger: Ledger) -> RowPosterior:
    """Learn which values are wrong from a review's answers."""
    features, (rows, answers) = audit.clues, ledger.answered
    was_wrong = (answers != ledger.labels_when_asked[rows]).astype(int)
    is_wrong = answers != ledger.history.labels[rows]
    posterior = RowPosterior.learnt(
        features,
        rows,
        was_wrong,
        ledger.measurement.measured_rows(features.first_guess),
        ledger.was_asked,
        _when_asked(audit, ledger),
        is_wrong,
    )
    p_wrong = _with_gold(audit, posterior.p_wrong, audit.dataset.labels)
    p_wrong[rows] = is_wrong
    return replace(posterior, p_wrong=p_wrong)


def held_out(audit: AuditLike) -> RowPosterior:
    """Return the posterior of each answered row, learnt without its own answer."""
    ledger, (rows, answers) = audit.ledger, audit.ledger.answered
    was_wrong = (answers != ledger.labels_when_asked[rows]).astype(int)
    return RowPosterior.held_out(_when_asked(audit, ledger), rows, was_wrong, ledger.was_asked)


def _when_asked(audit: AuditLike, ledger: Ledger) -> RowFeatures:
    """Return the row features under the values that the reviewers saw."""
    values = ledger.history.values[ledger.labels_when_asked]
    if np.array_equal(values, audit.dataset.labels):
        return audit.clues
    p_wrong = p_wrong_by_models(audit, values)
    return audit.clues.with_opinions(audit.clues.labels, _opinions(audit, values), p_wrong)


def _opinions(audit: AuditLike, values: np.ndarray) -> np.ndarray:
    """Return the support for right and for wrong, with the shape (2, rows)."""
    right = 1 / (1 + (audit.expectations.distances(values) / _HALF_DOUBT) ** 2)
    return np.array([right, 1 - right])


def _with_gold(audit: AuditLike, p_wrong: np.ndarray, values: np.ndarray) -> np.ndarray:
    rows, gold = gold_rows(audit.dataset.answers)
    p_wrong = p_wrong.copy()
    p_wrong[rows] = ~audit.ledger.history.tolerance.allows(values[rows], gold)
    return p_wrong
