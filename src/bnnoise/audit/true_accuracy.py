"""How often predictions, or prediction sets, cover the true classes of an audited table."""

import numpy as np
from threadpoolctl import threadpool_limits

from bnnoise.audit.shared import AuditLike
from bnnoise.inference.design_effect import design_effect
from bnnoise.inference.review.row_posterior import WRONG
from bnnoise.inference.true_accuracy import (
    Z,
    chances_under_flips,
    coverage_under_flips,
    true_class_coverage,
)

ASSUMPTIONS = {
    "model": "This assumes that mistakes fall at random. If they concentrate on hard rows or "
    "follow a rule, the model learns them and the figure is too high. Only a review can tell.",
    "answers": "This assumes that the annotators' model is right. Where all of them make the same "
    "mistake, the model learns it and the figure is too high. Only a review can tell.",
    "review": "This rests on how the reviewed rows were sampled, and on the reviewers' answers.",
}


def basis_of(audit: AuditLike) -> str:
    """Say where the estimate comes from: "model", "answers" (the annotators) or "review"."""
    return "answers" if audit.basis == "model" and audit.by_answers else audit.basis


def in_sample_caution(audit: AuditLike, predicted: np.ndarray) -> str | None:
    """Warn if predictions agree with more of the labels than can be right."""
    agreement = (predicted.argmax(0) == audit.dataset.labels).mean()
    if audit.basis == "review" or 1 - agreement >= audit.noise_rate.low:
        return None
    return (
        f"The predictions agree with {agreement:.1%} of the labels, though at least "
        f"{audit.noise_rate.low:.1%} seem wrong. If the model was trained on these rows, predict "
        "each row with a model that never saw it, as cross_val_predict does."
    )


def audited_coverage(
    audit: AuditLike, predicted: np.ndarray, steps: np.ndarray, count: int
) -> np.ndarray:
    """Estimate how often each of `count` nested prediction sets covers the true class.

    `predicted` and `steps` have shape (classes, rows). `steps` gives the first set that contains
    each class. The result has shape (3, count): the estimates, then the low and the high ends of
    their 95% intervals.
    """
    with threadpool_limits(1):
        if audit.basis == "review":
            return _by_review(audit, steps, count)
        data, model = audit.dataset, audit.by_models
        agrees = steps[data.labels, np.arange(len(data))] == 0
        dependence = design_effect(agrees * 1.0, data.groups)
        if audit.by_answers:
            return _by_annotators(audit, steps, count, dependence)
        mean = audit.probabilities.mean(0)
        return coverage_under_flips(model, data.labels, mean, predicted, steps, count, dependence)


def true_class_chances(
    audit: AuditLike, predicted: np.ndarray, cautious: bool = False
) -> np.ndarray:
    """Return each row's probabilities of its true class, on the basis of `audited_coverage`."""
    if audit.basis == "review" or audit.by_answers:
        return _class_probabilities(audit)
    with threadpool_limits(1):
        mean = audit.probabilities.mean(0)
        return chances_under_flips(audit.by_models, audit.dataset.labels, mean, predicted, cautious)


def _class_probabilities(audit: AuditLike) -> np.ndarray:
    """Return the probability of each true class, with shape (classes, rows)."""
    rows = np.arange(len(audit.dataset))
    return np.array([audit.chance_of(np.array(k), rows) for k in range(len(audit.dataset.classes))])


def _by_annotators(
    audit: AuditLike, steps: np.ndarray, count: int, dependence: float
) -> np.ndarray:
    """Estimate the coverage from the consensus, which is as uncertain as the noise rate."""
    p_class = _class_probabilities(audit)
    shares = true_class_coverage(p_class, steps, count)
    rate, low, high = audit.model_rate
    right = (p_class * (steps == 0)).sum(0)
    of_rows = Z * np.sqrt(dependence * (right * (1 - right)).mean() / len(right))
    fading = (1 - shares) / max(1 - shares[0], 1e-9)
    down, up = fading * np.hypot([[high - rate], [rate - low]], of_rows)
    return np.array([shares, shares - down, shares + up]).clip(0, 1)


def _by_review(audit: AuditLike, steps: np.ndarray, count: int) -> np.ndarray:
    """Correct the row posterior's coverage by its held-out errors on the sampled rows."""
    labels, p_class = audit.ledger.labels_when_asked, _class_probabilities(audit)
    rows, answers = audit.ledger.answered
    guessed = audit.held_out.counts.copy()
    guessed[labels[rows], np.arange(len(rows))] = 1 - audit.held_out.p_wrong
    found = []
    for step in range(count):
        outside = steps > step
        missed = outside[answers, rows].astype(float)
        # An answer that names no class settles a row only if it leaves all others on one side.
        others = outside[:, rows].sum(0) - outside[labels[rows], rows]
        settled = np.select([others == 0, others == len(steps) - 1], [0, 1], np.nan)
        missed = np.where(answers == WRONG, settled, missed)
        doubt, guesses = (p_class * outside).sum(0), (guessed * outside[:, rows]).sum(0)
        share, low, high = audit.ledger.checked(doubt.sum(), missed, guesses, doubt)
        found.append([1 - share, 1 - high, 1 - low])
    return np.array(found).T.clip(0, 1)
