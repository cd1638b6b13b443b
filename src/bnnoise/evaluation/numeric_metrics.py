"""The metrics and curves of a run on a numeric target. docs/reference/numbers.md has them."""

import numpy as np

from bnnoise.evaluation.metrics import REJECTED_SHARES
from bnnoise.evaluation.numeric_predictive import NumericPredictive
from bnnoise.inference.numbers.likelihoods import GROSS_DEGREES, student_log_density

# The probabilities of the central intervals at which a run logs how many targets they hold.
NOMINAL_COVERAGES = np.array([0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99])


def score(predictive: NumericPredictive) -> dict[str, float]:
    """Return a run's metrics by name. Only a method with a posterior gets `epistemic`."""
    metrics = {
        "rmse": root_mean_square(predictive.errors),
        "mae": np.abs(predictive.errors).mean(),
        "nll": -predictive.log_density.mean(),
        "crps": predictive.crps.mean(),
        "coverage": predictive.covered.mean(),
        "interval_width": (predictive.high - predictive.low).mean(),
        "aleatoric": root_mean_square(predictive.aleatoric),
    }
    if predictive.has_posterior:
        metrics["epistemic"] = root_mean_square(predictive.epistemic)
    return {name: float(value) for name, value in metrics.items()}


def on_noisy_targets(
    predictive: NumericPredictive, gross_share: float, gross_scale: float
) -> dict[str, float]:
    """Return the error and the negative log likelihood on validation rows with noisy targets.

    A model of the true value gives the targets a likelihood through its own gross errors.
    """
    log_density = predictive.log_density
    if gross_share:
        gross = student_log_density(predictive.errors, gross_scale, GROSS_DEGREES)
        log_density = np.logaddexp(
            np.log1p(-gross_share) + log_density, np.log(gross_share) + gross
        )
    return {
        "validation_rmse": root_mean_square(predictive.errors),
        "validation_nll": float(-log_density.mean()),
    }


def curves(predictive: NumericPredictive) -> dict[str, np.ndarray]:
    """Return the share of targets in each of `NOMINAL_COVERAGES`, and the error after rejection.

    The latter is the RMSE of the rows that remain once each of `REJECTED_SHARES` is rejected, most
    uncertain first, as a share of the RMSE of all rows. Equally uncertain rows share their errors.
    """
    distances = np.abs(2 * predictive.rank - 1)
    _, level, sizes = np.unique(predictive.std, return_inverse=True, return_counts=True)
    squares = np.repeat(np.bincount(level, predictive.errors**2) / sizes, sizes)
    kept = np.maximum(1, np.round((1 - REJECTED_SHARES) * len(squares)).astype(int))
    remaining = np.sqrt(squares.cumsum()[kept - 1] / kept)
    return {
        "covered": (distances <= NOMINAL_COVERAGES[:, None]).mean(1),
        "remaining_error": remaining / (remaining[0] or 1),
    }


def root_mean_square(values: np.ndarray) -> float:
    """Return the root of the values' mean square."""
    return float(np.sqrt(np.mean(values**2)))
