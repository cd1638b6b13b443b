"""The metrics that ask whether a method's uncertainty is of any use.

Each ranks rows by an uncertainty, and asks whether the rows of interest come first: the method's
own errors, rows from another distribution, or corrupted training rows. A metric that is undefined
is left out. docs/statistics/uncertainty.md has the definitions and their sources.
"""

import numpy as np
from sklearn.metrics import roc_auc_score, roc_curve

from bnnoise.evaluation.numeric_predictive import NumericPredictive
from bnnoise.evaluation.predictive import Predictive

AnyPredictive = Predictive | NumericPredictive

# The shares of the test rows at which a run logs its risk-coverage curve.
COVERAGES = np.arange(1, 21) / 20


def uncertainties(predictive: AnyPredictive) -> dict[str, np.ndarray]:
    """Return each measure of the rows' uncertainty, by the ending that it gives a metric's name.

    Mutual information is the disagreement among posterior samples, so it needs more than one.
    """
    if not predictive.has_posterior:
        return {"": predictive.entropy}
    return {"": predictive.entropy, "_mi": predictive.mutual_information}


def error_detection(test: Predictive) -> dict[str, float]:
    """Return `aurc` and `error_auroc`: how well uncertainty finds the method's own errors."""
    wrong, scores = ~test.correct, uncertainties(test)
    areas = {f"aurc{end}": float(selective_risk(wrong, u).mean()) for end, u in scores.items()}
    return areas | _aurocs("error_auroc", wrong, scores)


def risk_coverage(test: Predictive) -> dict[str, np.ndarray]:
    """Return the curves `risk` and `risk_mi`: the selective risk at each of `COVERAGES`."""
    kept = np.maximum(1, np.round(COVERAGES * len(test.labels)).astype(int))
    return {
        f"risk{end}": selective_risk(~test.correct, uncertainty)[kept - 1]
        for end, uncertainty in uncertainties(test).items()
    }


def ood_detection(test: AnyPredictive, ood: AnyPredictive) -> dict[str, float]:
    """Return `ood_auroc` and `ood_fpr95`. The out-of-distribution rows are the positive class."""
    is_ood = np.repeat([False, True], [len(test.labels), len(ood.labels)])
    familiar, unfamiliar = uncertainties(test), uncertainties(ood)
    scores = {end: np.concatenate([familiar[end], unfamiliar[end]]) for end in familiar}
    rates = {f"ood_fpr95{end}": fpr_at_95_tpr(is_ood, u) for end, u in scores.items()}
    return _aurocs("ood_auroc", is_ood, scores) | rates


def noise_detection(
    train: AnyPredictive, wrong_label: np.ndarray, changed_features: np.ndarray, weights: np.ndarray
) -> dict[str, float]:
    """Return `noise_auroc` and `label_noise_auroc`: how well uncertainty finds corrupted rows.

    `train` holds a sample of the training rows with their noisy labels, and each stands for
    `weights` rows. Uncertainty never sees the label, so the names that end in `_loss` give a
    baseline that does: they rank the rows by how improbable the method finds their labels.
    """
    scores = uncertainties(train) | {"_loss": train.loss}
    found = _aurocs("noise_auroc", wrong_label | changed_features, scores, weights)
    return found | _aurocs("label_noise_auroc", wrong_label, scores, weights)


def selective_risk(wrong: np.ndarray, uncertainty: np.ndarray) -> np.ndarray:
    """Return the share of errors among the k most certain rows, for each k from 1 to all rows.

    Rows of equal uncertainty share their errors evenly. That gives the mean over all the orders in
    which they could stand, so the result does not depend on the order of the rows.
    """
    _, level, sizes = np.unique(uncertainty, return_inverse=True, return_counts=True)
    errors = np.repeat(np.bincount(level, wrong) / sizes, sizes)
    return errors.cumsum() / np.arange(1, len(errors) + 1)


def fpr_at_95_tpr(positive: np.ndarray, score: np.ndarray) -> float:
    """Return the false positive rate at the highest threshold that flags 95% of the positives."""
    false_rates, true_rates, _ = roc_curve(positive, score, drop_intermediate=False)
    return float(false_rates[np.argmax(true_rates >= 0.95)])


def _aurocs(
    name: str,
    positive: np.ndarray,
    scores: dict[str, np.ndarray],
    weights: np.ndarray | None = None,
) -> dict[str, float]:
    """Return the area under each score's ROC curve, or nothing if all rows are of one kind."""
    if positive.all() or not positive.any():
        return {}
    return {
        name + end: float(roc_auc_score(positive, score, sample_weight=weights))
        for end, score in scores.items()
    }
