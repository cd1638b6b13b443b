"""The start of inference under `loss="flips"`: the posterior's mode, and its scale there."""

from dataclasses import replace

import numpy as np
from scipy.linalg import block_diag
from scipy.optimize import minimize

from bnnoise.inference.arrays import class_probabilities
from bnnoise.inference.hmc import LogDensity, covariance_root
from bnnoise.methods.linear.flat_model import Density, ModelSpec, initial_values
from bnnoise.methods.softmax_regression import TableLikelihood, information_left

_STEPS, _ROUNDS = 150, 2
_MOST_WHITENED = 1000
_LEAST_PRECISION = 1e-4
_DIFFERENCE = 1e-3

Start = tuple[np.ndarray, np.ndarray]


def start_with_flips(
    recipe: ModelSpec,
    likelihood: TableLikelihood,
    shape: tuple[int, int],
    prior_sigma: float,
    prior_flips: np.ndarray,
    correlated: bool,
) -> Start:
    """Return the posterior's mode and its scale there, which is a matrix if `correlated`.

    The search starts at the plain regression's mode, so that the classes cannot swap their names.
    """
    count = shape[0] * shape[1]
    point, others = _prior_mode(recipe, prior_flips, count)
    point[:count] = likelihood.mode(np.zeros(shape), prior_sigma).ravel()
    counts = likelihood.weighted(np.ones((len(likelihood.y), 1)))[:, 0]
    data = {"x": likelihood.X, "labels": likelihood.y, "counts": likelihood.weight * counts}
    priors = {"prior_sigma": prior_sigma, "prior_flips": prior_flips}
    with Density.of(recipe).given(**data, **priors) as density:

        def scale_at(point: np.ndarray, full: bool) -> np.ndarray:
            weights = point[:count].reshape(shape)
            true_class = class_probabilities(weights.T @ likelihood.X.T).T
            information = information_left(true_class, density.flips(point))
            left = replace(likelihood, counts=counts * information)
            if full:
                return block_diag(left.covariance_root(weights, prior_sigma), np.diag(others))
            return np.append((left.curvature_diagonal(weights) + prior_sigma**-2) ** -0.5, others)

        for _ in range(_ROUNDS):
            point = maximise(density, point, scale_at(point, len(point) <= _MOST_WHITENED))
        scale = scale_at(point, correlated)
        if not correlated:
            return point, scale
        around = _whiten(density, point, scale)
        return point, scale @ covariance_root(around, np.zeros(len(point)), _LEAST_PRECISION)


def _prior_mode(recipe: ModelSpec, prior_flips: np.ndarray, count: int) -> Start:
    """Return the prior's mode, and the standard deviations of what follows the `count` weights."""
    point = np.concatenate([each.ravel() for each in initial_values(recipe).values()]).astype(float)
    with Density.of(recipe).given(prior_flips=prior_flips, counts=np.zeros(2)) as density:
        point = maximise(density, point, np.ones(len(point)))
        slope = density(point)[1]
        curvatures = []
        for at in range(count, len(point)):
            moved = point + _DIFFERENCE * (np.arange(len(point)) == at)
            curvatures.append((slope[at] - density(moved)[1][at]) / _DIFFERENCE)
    return point, np.maximum(curvatures, 1) ** -0.5


def _whiten(density: LogDensity, centre: np.ndarray, scale: np.ndarray) -> LogDensity:
    """Return the density as a function of `z`, where the vector is `centre + scale · z`."""
    times = np.matmul if scale.ndim == 2 else np.multiply

    def whitened(z: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = density(centre + times(scale, z))
        return value, times(gradient, scale)

    return whitened


def maximise(density: LogDensity, start: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """Return the density's mode, found by L-BFGS in the coordinates that `scale` whitens."""
    around = _whiten(density, start, scale)

    def loss(z: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = around(z)
        return -value, -gradient

    options = {"maxiter": _STEPS, "ftol": 1e-8}
    z = minimize(loss, np.zeros(len(start)), jac=True, method="L-BFGS-B", options=options).x
    return start + (scale @ z if scale.ndim == 2 else scale * z)
