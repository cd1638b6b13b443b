"""Laplace's approximation and Hamiltonian Monte Carlo (Neal, 2011), for a few parameters.

PyMC would take longer to import and compile than a small audit takes to run.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from bnnoise import parallel
from bnnoise.inference.diagnostics import Diagnostics

# This takes a point, and returns the log density and its gradient there.
LogDensity = Callable[[np.ndarray], tuple[float, np.ndarray]]

CHAINS = 2
_WARM_UP, _FEWEST_DRAWS = 20, 60
_MOST_DOUBLINGS = 3
_WANTED_ACCEPTANCE = 0.9
_DRAWS_PER_PARAMETER = 5
_DIFFERENCE_STEP = 0.01
# A trajectory that gains this much energy has left the posterior.
_DIVERGENT_ENERGY = 50


class HessianBlock(NamedTuple):
    """A block of the negative Hessian: its `curvature` among the parameters at some indices."""

    parameters: np.ndarray
    curvature: np.ndarray


def covariance_root(
    density: LogDensity, mode: np.ndarray, least_precision: float, known: HessianBlock | None = None
) -> np.ndarray:
    """Return a matrix R such that RRᵀ is the inverse of the negative Hessian at the mode.

    Outside the `known` block, the Hessian comes from central differences, which cost two gradients
    for each parameter. Eigenvalues below `least_precision` are raised to it.
    """
    steps = _DIFFERENCE_STEP * np.eye(len(mode))
    differences = np.zeros_like(steps)
    for at in np.setdiff1d(np.arange(len(mode)), known.parameters if known else []):
        differences[at] = density(mode - steps[at])[1] - density(mode + steps[at])[1]
    if known:
        differences[known.parameters] = differences.T[known.parameters]
        block = np.ix_(known.parameters, known.parameters)
        differences[block] = 2 * _DIFFERENCE_STEP * known.curvature
    curvature = (differences + differences.T) / (4 * _DIFFERENCE_STEP)
    values, vectors = np.linalg.eigh(curvature)
    return vectors / np.sqrt(np.maximum(values, least_precision))


@dataclass(frozen=True)
class LaplaceApproximation:
    """Laplace's approximation N(mode, root · rootᵀ), with its log marginal likelihood."""

    mode: np.ndarray
    root: np.ndarray
    log_evidence: float

    @classmethod
    def at(
        cls,
        density: LogDensity,
        mode: np.ndarray,
        prior_precision: np.ndarray,
        known: HessianBlock | None = None,
    ) -> Self:
        """Approximate a posterior around its mode.

        `density` lacks the normalising constant of its normal prior, which is added to the evidence
        here.
        """
        precisions = np.linalg.eigvalsh(prior_precision)
        root = covariance_root(density, mode, precisions.min(), known)
        log_volume_ratio = np.linalg.slogdet(root)[1] + np.log(precisions).sum() / 2
        return cls(mode, root, density(mode)[0] + log_volume_ratio)


class HmcChain:
    """A chain of Hamiltonian Monte Carlo, in the coordinates that `root` whitens.

    It warms up when it is created, and tunes its step size meanwhile. `draws` holds the samples
    since then.
    """

    def __init__(
        self,
        density: LogDensity,
        start: np.ndarray,
        root: np.ndarray,
        rng: np.random.Generator,
        warm_up: int = _WARM_UP,
    ) -> None:
        self._density, self._root, self._rng = density, root, rng
        self._point = start
        self._value, self._gradient = density(start)
        self._step = 0.5
        self.draws: list[np.ndarray] = []
        self.divergences = 0
        for index in range(warm_up):
            error = _acceptance(self._move()) - _WANTED_ACCEPTANCE
            self._step *= np.exp(error / np.sqrt(1 + index / 4))

    def extend(self, length: int) -> Self:
        """Go on sampling until the chain holds `length` samples, and return the chain."""
        while len(self.draws) < length:
            if self._move() == np.inf:
                self.divergences += 1
            self.draws.append(self._point)
        return self

    def _move(self) -> float:
        """Simulate one leapfrog trajectory, and accept or reject its end by Metropolis' test.

        Return the energy that the trajectory gained, which is infinite if it diverged.
        """
        momentum = self._rng.standard_normal(len(self._point))
        energy = momentum @ momentum / 2 - self._value
        # Varied steps get the chain through the narrow parts of a curved posterior.
        size = self._step * self._rng.uniform(0.3, 1.4)
        point, gradient = self._point, self._gradient
        for _ in range(int(np.clip(2 / self._step, 3, 10))):
            momentum = momentum + size / 2 * (gradient @ self._root)
            point = point + size * (self._root @ momentum)
            value, gradient = self._density(point)
            momentum = momentum + size / 2 * (gradient @ self._root)
            gained = momentum @ momentum / 2 - value - energy
            # The test is negated so that NaN counts as a divergence too.
            if not gained < _DIVERGENT_ENERGY:
                return np.inf
        if self._rng.random() < _acceptance(gained):
            self._point, self._value, self._gradient = point, value, gradient
        return gained


def _acceptance(gained_energy: float) -> float:
    return float(np.exp(min(0, -gained_energy)))


def sample(
    density: LogDensity,
    peak: LaplaceApproximation,
    draws: int,
    watched: Callable[[np.ndarray], float],
    rng: np.random.Generator,
) -> tuple[np.ndarray, Diagnostics]:
    """Return posterior samples of the shape (draws, parameters), and their diagnostics.

    The chains start apart, and the diagnostics say how well they agree on the quantity `watched`.
    While they mix poorly, they go on until they are twice as long, in coordinates that are learnt
    from their samples.
    """
    streams, root = rng.spawn(CHAINS), peak.root
    starts = [_overdispersed_start(density, peak, stream) for stream in streams]
    chains, divergences = np.empty((CHAINS, 0, len(peak.mode))), 0
    for _ in range(_MOST_DOUBLINGS + 1):
        length = chains.shape[1] or max(_FEWEST_DRAWS, math.ceil(draws / CHAINS))
        run = partial(_run_chain, density, root, _WARM_UP, length)
        ended = parallel.map_in_workers(run, list(zip(starts, streams, strict=True)), brief=True)
        added, diverged, streams = map(list, zip(*ended, strict=True))
        chains, divergences = np.concatenate([chains, added], axis=1), divergences + sum(diverged)
        values = [list(map(watched, chain)) for chain in chains]
        diagnostics = Diagnostics.of(np.array(values), divergences)
        pooled = np.concatenate(chains)
        if not diagnostics.poor:
            break
        starts = list(chains[:, -1])
        root = _learnt_root(pooled, root)
    return pooled[np.linspace(0, len(pooled) - 1, draws).round().astype(int)], diagnostics


def _run_chain(
    density: LogDensity, root: np.ndarray, warm_up: int, length: int, start: tuple
) -> tuple[list[np.ndarray], int, np.random.Generator]:
    """Run a chain from a point and a generator, and return its samples and divergences.

    The generator is returned too, since a worker process advances only a copy of it.
    """
    point, stream = start
    chain = HmcChain(density, point, root, stream, warm_up).extend(length)
    return chain.draws, chain.divergences, stream


def _learnt_root(draws: np.ndarray, root: np.ndarray) -> np.ndarray:
    """Return a root of the samples' covariance, shrunk towards the earlier one if they are few."""
    share = len(draws) / (len(draws) + _DRAWS_PER_PARAMETER * len(root))
    return np.linalg.cholesky(share * np.atleast_2d(np.cov(draws.T)) + (1 - share) * root @ root.T)


def _overdispersed_start(
    density: LogDensity, peak: LaplaceApproximation, rng: np.random.Generator
) -> np.ndarray:
    """Sample a start from Laplace's approximation.

    The start moves towards the mode for as long as the real density has fallen far faster than the
    approximation's.
    """
    whitened = rng.standard_normal(len(peak.mode))
    top = density(peak.mode)[0]
    for halvings in range(10):
        start = peak.mode + peak.root @ whitened / 2**halvings
        if top - density(start)[0] <= whitened @ whitened:
            return start
    return peak.mode
