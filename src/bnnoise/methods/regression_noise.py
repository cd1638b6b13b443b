"""The noise around a fitted regressor's predictions, which completes its predictive distribution.

A flexible method fits its training rows too well. So those rows only decide how many gross errors
there are, and the held-out rows decide how large the ordinary errors are.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import expit, logsumexp

from bnnoise.inference.arrays import chunks
from bnnoise.inference.numbers.forecast import Forecast
from bnnoise.inference.numbers.likelihoods import (
    DEGREES,
    GROSS_SCALE,
    GROSS_SHARE,
    SCALE,
    ErrorDistribution,
    Likelihood,
    spread_of,
)
from bnnoise.inference.numbers.target_scale import TargetScale
from bnnoise.methods.method import Weights

_MOST_ROWS, _MOST_HELD_OUT = 20_000, 2000
_DRAWS_FOR_MEANS, _MOST_DRAWS = 10, 100
# The two kinds of error are fitted in turn, since each decides what is left for the other.
_ROUNDS = 4
# The disagreement among the posterior samples may take over this much of the noise's scale.
_LEAST_KEPT_OF_SCALE = 0.2


def forecast_of(outputs: np.ndarray, errors: ErrorDistribution, scale: TargetScale) -> Forecast:
    """Return the forecast in the target's unit, from outputs of shape (draws, rows, outputs)."""
    means = scale.restored(outputs[..., 0])
    scales = scale.spread * errors.scale * spread_of(outputs)
    return Forecast(means, np.broadcast_to(scales, means.shape), errors.degrees)


def fit_errors(
    likelihood: Likelihood,
    sample: Callable[[Any, int], np.ndarray],
    X: Any,
    y: np.ndarray,
    weights: Weights,
    is_held_out: np.ndarray,
    draws: int,
) -> ErrorDistribution:
    """Fit the noise around a method's samples. The rows come in no meaningful order."""

    def sampled(rows: np.ndarray, count: int) -> np.ndarray:
        parts = chunks(len(rows), 2 * count)
        return np.concatenate([sample(X[rows[part]], count) for part in parts], axis=1)

    counts = np.ones(len(y)) if weights is None else weights
    rows = np.arange(len(y))[:: 1 + len(y) // _MOST_ROWS]
    outputs = sampled(rows, min(draws, _DRAWS_FOR_MEANS)).mean(0)
    parameters = likelihood.fit(outputs, y[rows], counts[rows])
    errors = likelihood.errors(parameters)

    if is_held_out.any():
        held = np.flatnonzero(is_held_out)[:: 1 + is_held_out.sum() // _MOST_HELD_OUT]
        samples = sampled(held, min(draws, _MOST_DRAWS))
        for _ in range(_ROUNDS):
            of_gross = GROSS_SHARE, GROSS_SCALE
            parameters = likelihood.fit(
                samples.mean(0), y[held], counts[held], parameters, of_gross
            )
            parameters = likelihood.fit(
                outputs, y[rows], counts[rows], parameters, (SCALE, DEGREES)
            )
        errors = _beside_posterior(likelihood, parameters, samples, y[held], counts[held])
    share = share_of_gross_errors(likelihood.errors(parameters), outputs, y[rows], counts[rows])
    return replace(errors, gross_share=share)


def share_of_gross_errors(
    errors: ErrorDistribution, outputs: np.ndarray, y: np.ndarray, weights: Weights = None
) -> float:
    """Return the mean of the rows' probabilities of being a gross error."""
    log_odds = errors.gross_log_odds(y - outputs[:, 0], spread_of(outputs))
    return float(np.average(expit(log_odds), weights=weights))


def _beside_posterior(
    likelihood: Likelihood,
    parameters: np.ndarray,
    samples: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
) -> ErrorDistribution:
    """Shrink the noise to what the samples' own disagreement leaves of the held-out errors."""
    errors = likelihood.errors(parameters)
    if len(samples) == 1 or likelihood.is_scale_known:
        return errors
    residuals, spread = y - samples[..., 0], spread_of(samples)

    def loss(scale: float) -> float:
        densities = np.logaddexp(*replace(errors, scale=scale).log_densities(residuals, spread))
        return -weights @ logsumexp(densities, axis=0)

    least = max(likelihood.least_scale, _LEAST_KEPT_OF_SCALE * errors.scale)
    options = {"xatol": errors.scale / 200}
    best = minimize_scalar(loss, bounds=(least, errors.scale), method="bounded", options=options)
    return replace(errors, scale=float(best.x))
