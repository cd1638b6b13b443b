"""Laplace's approximation and Hamiltonian Monte Carlo, for a few parameters.

PyMC would take longer to import and compile than a small audit takes to run.
"""

from collections.abc import Callable

import numpy as np

LogDensity = Callable[[np.ndarray], tuple[float, np.ndarray]]

_WARM_UP = 40
_WANTED_ACCEPTANCE = 0.8


def covariance_root(density: LogDensity, mode: np.ndarray, least_precision: float) -> np.ndarray:
    """`R` with `RRᵀ` the inverse of the curvature at the mode, from differences of gradients."""
    steps = 0.01 * np.eye(len(mode))
    curvature = np.array([density(mode - step)[1] - density(mode + step)[1] for step in steps])
    values, vectors = np.linalg.eigh((curvature + curvature.T) / 0.04)
    return vectors / np.sqrt(np.maximum(values, least_precision))


def hamiltonian(
    density: LogDensity, start: np.ndarray, root: np.ndarray, draws: int, rng: np.random.Generator
) -> np.ndarray:
    """A chain that moves in the coordinates which `root` whitens."""
    point, (value, gradient) = start, density(start)
    step, kept = 0.5, []
    for index in range(_WARM_UP + draws):
        momentum = rng.standard_normal(len(point))
        energy = value - momentum @ momentum / 2
        # Varied steps get the chain through the narrow parts of a curved posterior.
        size, moved, moved_gradient = step * rng.uniform(0.3, 1.4), point, gradient
        for _ in range(int(np.clip(2 / step, 3, 10))):
            momentum = momentum + size / 2 * (moved_gradient @ root)
            moved = moved + size * (root @ momentum)
            moved_value, moved_gradient = density(moved)
            momentum = momentum + size / 2 * (moved_gradient @ root)
            if not (change := moved_value - momentum @ momentum / 2 - energy) > -50:
                change = -np.inf
                break
        acceptance = np.exp(min(0, change))
        if rng.random() < acceptance:
            point, value, gradient = moved, moved_value, moved_gradient
        if index < _WARM_UP:
            step *= np.exp((acceptance - _WANTED_ACCEPTANCE) / np.sqrt(1 + index / 4))
        else:
            kept.append(point)
    return np.array(kept)
