"""The metrics and curves of a run, each as a function of a `Predictive`.

docs/reference/runs.md defines them.
"""

import numpy as np

from bnnoise.evaluation.predictive import Predictive, entropy

CALIBRATION_BINS = 15
REJECTED_SHARES = np.linspace(0, 0.9, 10)


def score(predictive: Predictive, has_posterior: bool = True) -> dict[str, float]:
    """Return a run's metrics by name.

    A method without a posterior gets no metrics of the spread over samples, rather than a spread of
    zero.
    """
    counts = confusion(predictive)
    present = counts.sum(1) > 0
    true = predictive.label_probability
    rows, confidence, correct = reliability(predictive)
    total, aleatoric = entropy(predictive.mean).mean(), predictive.aleatoric.mean()
    squared_error = ((predictive.mean**2).sum(1) - 2 * true + 1).mean()
    metrics = {
        "accuracy": predictive.correct.mean(),
        "balanced_accuracy": (counts.diagonal()[present] / counts.sum(1)[present]).mean(),
        "nll": -np.log(true.clip(np.finfo(float).eps)).mean(),
        # The Brier score is halved for two classes, as in scikit-learn.
        "brier": max(0.0, squared_error) / (2 if len(counts) == 2 else 1),
        "ece": np.abs(confidence - correct).sum() / rows.sum(),
        "entropy": total,
        "label_sd": predictive.label_sd.mean(),
    }
    if has_posterior:
        metrics |= {
            "draw_accuracy_mean": predictive.draw_accuracy.mean(),
            "draw_accuracy_sd": predictive.draw_accuracy.std(),
            "probability_sd": predictive.probability_sd.mean(),
            "aleatoric": aleatoric,
            "epistemic": max(0.0, total - aleatoric),
        }
    return {name: float(value) for name, value in metrics.items()}


def on_noisy_labels(predictive: Predictive, flips: np.ndarray) -> dict[str, float]:
    """Return the accuracy and the negative log likelihood on validation rows with noisy labels.

    A model of the true class gives the labels a likelihood through its own transition matrix,
    `flips`.
    """
    of_labels = (predictive.mean * flips.T[predictive.labels]).sum(1)
    return {
        "validation_accuracy": float(predictive.correct.mean()),
        "validation_nll": float(-np.log(of_labels.clip(np.finfo(float).eps)).mean()),
    }


def confusion(predictive: Predictive) -> np.ndarray:
    """Return the confusion matrix: the counts of each true class (row) and prediction (column)."""
    classes = predictive.mean.shape[1]
    pairs = predictive.labels * classes + predictive.predicted
    return np.bincount(pairs, minlength=classes**2).reshape(classes, classes)


def reliability(predictive: Predictive) -> np.ndarray:
    """Return the data of a reliability diagram, with the shape (3, bins).

    For each equally wide bin of confidence, it holds the number of rows, the sum of their
    confidence, and the number that are predicted correctly.
    """
    bins = np.minimum((predictive.confidence * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
    weights = None, predictive.confidence, predictive.correct
    return np.array([np.bincount(bins, each, CALIBRATION_BINS) for each in weights], float)


def rejection(predictive: Predictive) -> np.ndarray:
    """Return the accuracy after rejecting each of `REJECTED_SHARES`, least confident rows first."""
    surest_first = np.argsort(-predictive.confidence, kind="stable")
    kept = np.maximum(1, np.round((1 - REJECTED_SHARES) * len(surest_first)).astype(int))
    return predictive.correct[surest_first].cumsum()[kept - 1] / kept
