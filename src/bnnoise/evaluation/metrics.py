"""Every metric and curve is a function of a `Predictive`."""

import numpy as np

from bnnoise.evaluation.predictive import Predictive, entropy

CALIBRATION_BINS = 15
REJECTED_SHARES = np.linspace(0, 0.9, 10)


def score(predictive: Predictive, has_posterior: bool = True) -> dict[str, float]:
    """A method with no posterior gets no spread over draws, rather than a spread of zero."""
    counts = confusion(predictive)
    present = counts.sum(1) > 0
    true = predictive.mean[np.arange(len(predictive.labels)), predictive.labels]
    rows, confidence, correct = reliability(predictive)
    total, aleatoric = entropy(predictive.mean).mean(), predictive.aleatoric.mean()
    squared_error = ((predictive.mean**2).sum(1) - 2 * true + 1).mean()
    metrics = {
        "accuracy": predictive.correct.mean(),
        "balanced_accuracy": (counts.diagonal()[present] / counts.sum(1)[present]).mean(),
        "nll": -np.log(true.clip(np.finfo(float).eps)).mean(),
        # Halved for two classes, as in scikit-learn.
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
    """The likelihood of a model of the true class goes through its own `flips`."""
    of_labels = (predictive.mean * flips.T[predictive.labels]).sum(1)
    return {
        "validation_accuracy": float(predictive.correct.mean()),
        "validation_nll": float(-np.log(of_labels.clip(np.finfo(float).eps)).mean()),
    }


def confusion(predictive: Predictive) -> np.ndarray:
    """Counts by true class and predicted class."""
    classes = predictive.mean.shape[1]
    pairs = predictive.labels * classes + predictive.predicted
    return np.bincount(pairs, minlength=classes**2).reshape(classes, classes)


def reliability(predictive: Predictive) -> np.ndarray:
    """For equal bins of confidence: the rows, their summed confidence, and how many are right."""
    bins = np.minimum((predictive.confidence * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
    weights = None, predictive.confidence, predictive.correct
    return np.array([np.bincount(bins, each, CALIBRATION_BINS) for each in weights], float)


def rejection(predictive: Predictive) -> np.ndarray:
    """Accuracy on the rows left when each of `REJECTED_SHARES` goes, least certain first."""
    surest_first = np.argsort(-predictive.confidence, kind="stable")
    kept = np.maximum(1, np.round((1 - REJECTED_SHARES) * len(surest_first)).astype(int))
    return predictive.correct[surest_first].cumsum()[kept - 1] / kept
