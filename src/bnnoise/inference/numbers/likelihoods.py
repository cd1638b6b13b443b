"""The likelihoods of a numeric target, which the networks, the linear methods and the audit share.

A model gives each row an expected value `μ`, and perhaps a `spread` by which the row's errors are
larger than usual. The target is then

    y = μ + s · t(ν)                   with the probability 1 − π (an ordinary error)
    y = μ + √(g² + (3 s)²) · t(3)      with the probability π (a gross error)

where `s` is `scale · spread`, and `t(ν)` is Student's t with `ν` degrees of freedom. Each
likelihood leaves some of these free: the Gaussian has `ν = ∞` and `π = 0`. All values here are in
units of the target's own spread, which `TargetScale` divides by.
"""

from dataclasses import dataclass
from functools import cached_property
from math import inf, lgamma, log, pi
from typing import Literal, NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import digamma, expit

LikelihoodName = Literal["gaussian", "heteroscedastic", "student", "mixture"]

SCALE, DEGREES, GROSS_SHARE, GROSS_SCALE = range(4)
# The normal priors of those four parameters, each on its unconstrained scale.
_PRIOR_MEANS = np.array([-1.0, 2.0, -3.5, 0.0])
_PRIOR_DEVIATIONS = np.array([3.0, 1.5, 2.0, 2.0])
_FREE = {
    "gaussian": [SCALE],
    "heteroscedastic": [SCALE],
    "student": [SCALE, DEGREES],
    "mixture": [SCALE, DEGREES, GROSS_SHARE, GROSS_SCALE],
}
# With 2 degrees of freedom there is no variance. In a mixture, the farthest values must go to the
# gross errors, so ordinary errors need lighter tails than those.
_FEWEST_DEGREES = {"student": 2.5, "mixture": 4.0}
GROSS_DEGREES = 3.0
# Gross errors are about as large as the target's spread, or larger. Otherwise the rows that a model
# finds hard would pass for them.
_LEAST_GROSS_SCALE, _GROSS_TO_ORDINARY = 0.8, 3.0
MOST_GROSS_SHARE = 0.7
_LARGEST_LOG_SPREAD = 5.0
_BOUND = 25.0
LEAST_SCALE = 1e-4


@dataclass(frozen=True)
class ErrorDistribution:
    """The distribution of a target's distance from its expected value.

    Its fields are `scale`, `ν`, `π` and `g` in the formula of this module.
    """

    scale: float
    degrees: float = inf
    gross_share: float = 0.0
    gross_scale: float = 1.0

    def log_densities(
        self, residuals: np.ndarray, spread: np.ndarray | float = 1.0
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the log of each residual's joint density with being ordinary, and being gross."""
        scale = self.scale * spread
        ordinary = student_log_density(residuals, scale, self.degrees) + log(1 - self.gross_share)
        if not self.gross_share:
            return ordinary, np.full_like(ordinary, -inf)
        gross = student_log_density(residuals, self.wide_scale(scale), GROSS_DEGREES)
        return ordinary, gross + log(self.gross_share)

    def gross_log_odds(self, residuals: np.ndarray, spread: np.ndarray | float = 1.0) -> np.ndarray:
        """Return the log-odds that each residual is a gross error."""
        ordinary, gross = self.log_densities(residuals, spread)
        return gross - ordinary

    def wide_scale(self, scale: np.ndarray | float) -> np.ndarray:
        """Return the scale of the gross errors, in rows whose ordinary errors have this `scale`."""
        return np.hypot(self.gross_scale, _GROSS_TO_ORDINARY * scale)


class Terms(NamedTuple):
    """Each row's log likelihood, and its derivatives.

    `by_outputs` has the outputs' shape, and `by_parameters` has a last axis for the parameters.
    `precisions` are the weights of the rows in iteratively reweighted least squares.
    """

    log_density: np.ndarray
    by_outputs: np.ndarray
    by_parameters: np.ndarray
    precisions: np.ndarray


@dataclass(frozen=True)
class Likelihood:
    """One of the four likelihoods, as a function of a model's outputs and of its own parameters.

    The outputs have the shape (..., rows, outputs). The first is the expected value, and a second
    sets the `spread`. The parameters are a vector of `size` unconstrained numbers. The scale is
    never below `least_scale`, and equals it if `is_scale_known`.
    """

    name: LikelihoodName = "gaussian"
    least_scale: float = LEAST_SCALE
    is_scale_known: bool = False

    @property
    def outputs(self) -> int:
        """How many numbers a model must give for each row."""
        return 2 if self.name == "heteroscedastic" else 1

    @property
    def is_robust(self) -> bool:
        """Whether a target counts less, the farther it lies from its expected value."""
        return DEGREES in self.free

    @cached_property
    def free(self) -> list[int]:
        """Which of `SCALE`, `DEGREES`, `GROSS_SHARE` and `GROSS_SCALE` the parameters hold."""
        return [each for each in _FREE[self.name] if each != SCALE or not self.is_scale_known]

    @property
    def size(self) -> int:
        """The number of parameters."""
        return len(self.free)

    @property
    def prior(self) -> tuple[np.ndarray, np.ndarray]:
        """The means and the standard deviations of the parameters' normal priors."""
        return _PRIOR_MEANS[self.free], _PRIOR_DEVIATIONS[self.free]

    @property
    def start(self) -> np.ndarray:
        """The parameters for a model that has learnt nothing, whose errors are the whole spread."""
        return np.array([0.0, 2.0, -2.0, 0.0])[self.free]

    def errors(self, parameters: np.ndarray) -> ErrorDistribution:
        """Return the distribution that some parameters stand for."""
        values = np.array([-inf, inf, -inf, 0.0])
        values[self.free] = np.clip(parameters, -_BOUND, _BOUND)
        scale, degrees, _, gross_scale = np.exp(values).tolist()
        return ErrorDistribution(
            scale=self.least_scale + scale,
            degrees=_FEWEST_DEGREES.get(self.name, 0.0) + degrees,
            gross_share=MOST_GROSS_SHARE * float(expit(values[GROSS_SHARE])),
            gross_scale=_LEAST_GROSS_SCALE + gross_scale,
        )

    def terms(self, parameters: np.ndarray, outputs: np.ndarray, y: np.ndarray) -> Terms:
        """Return the rows' log likelihoods and their derivatives."""
        errors, spread = self.errors(parameters), spread_of(outputs)
        residuals, scale = y - outputs[..., 0], errors.scale * spread
        parts = _Parts(errors, residuals, scale)
        ordinary, gross = errors.log_densities(residuals, spread)

        derivatives = {SCALE: parts.by_log_scale * (1 - self.least_scale / errors.scale)}
        if DEGREES in self.free:
            above_fewest = errors.degrees - _FEWEST_DEGREES[self.name]
            derivatives[DEGREES] = parts.by_degrees * above_fewest
        if GROSS_SHARE in self.free:
            share = errors.gross_share
            by_log_odds = (parts.p_gross - share) / (1 - share)
            derivatives[GROSS_SHARE] = by_log_odds * (1 - share / MOST_GROSS_SHARE)
            above_least = 1 - _LEAST_GROSS_SCALE / errors.gross_scale
            derivatives[GROSS_SCALE] = parts.by_log_gross_scale * above_least
        by_parameters = np.empty((*residuals.shape, self.size))
        for at, parameter in enumerate(self.free):
            by_parameters[..., at] = derivatives[parameter]
        log_density = np.logaddexp(ordinary, gross) if errors.gross_share else ordinary
        return Terms(log_density, parts.by_outputs(outputs), by_parameters, parts.precisions)

    def fit(
        self,
        outputs: np.ndarray,
        y: np.ndarray,
        weights: np.ndarray | None = None,
        start: np.ndarray | None = None,
        held: tuple[int, ...] = (),
        steps: int = 100,
    ) -> np.ndarray:
        """Return the most probable parameters, given a model's outputs for some rows.

        The search begins at `start`, and leaves the parameters that are `held` as they are there.
        """
        counts = np.ones(len(y)) if weights is None else weights
        parameters = (self._rough(outputs, y) if start is None else start).copy()
        moved = ~np.isin(self.free, held)
        means, deviations = self.prior

        def loss(values: np.ndarray) -> tuple[float, np.ndarray]:
            parameters[moved] = values
            terms, distances = self.terms(parameters, outputs, y), (parameters - means) / deviations
            value = counts @ terms.log_density - distances @ distances / 2
            gradient = counts @ terms.by_parameters - distances / deviations
            return -value / counts.sum(), -gradient[moved] / counts.sum()

        if moved.any():
            options = {"maxiter": steps, "gtol": 1e-4}
            bounds = [(-_BOUND, _BOUND)] * moved.sum()
            found = minimize(
                loss, parameters[moved], jac=True, method="L-BFGS-B", bounds=bounds, options=options
            )
            parameters[moved] = found.x
        return parameters

    def fit_scale(
        self, outputs: np.ndarray, y: np.ndarray, weights: np.ndarray, parameters: np.ndarray
    ) -> np.ndarray:
        """Return the parameters with the scale of these rows, which may be too few for the rest."""
        return self.fit(outputs, y, weights, parameters, held=(DEGREES, GROSS_SHARE, GROSS_SCALE))

    def _rough(self, outputs: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Return a start whose scale is near that of the residuals."""
        sizes = np.abs(y - outputs[..., 0]) / spread_of(outputs)
        typical = np.median(sizes) if self.is_robust else np.sqrt(np.mean(sizes**2))
        return np.where(np.equal(self.free, SCALE), np.log(typical + LEAST_SCALE), self.start)


def output_gradient(errors: ErrorDistribution, outputs: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return `Terms.by_outputs` alone, which is all that a step of training needs."""
    residuals, scale = y - outputs[..., 0], errors.scale * spread_of(outputs)
    return _Parts(errors, residuals, scale).by_outputs(outputs)


def spread_of(outputs: np.ndarray) -> np.ndarray | float:
    """Return each row's spread. It is bounded, or one row that is fitted exactly would rule."""
    if outputs.shape[-1] == 1:
        return 1.0
    return np.exp(_LARGEST_LOG_SPREAD * np.tanh(outputs[..., 1] / _LARGEST_LOG_SPREAD))


def output_for_spread(spread: np.ndarray) -> np.ndarray:
    """Return the second output that gives this spread, as nearly as its bounds allow."""
    share = (np.log(spread) / _LARGEST_LOG_SPREAD).clip(-0.99, 0.99)
    return _LARGEST_LOG_SPREAD * np.arctanh(share)


def student_log_density(
    residuals: np.ndarray, scale: np.ndarray | float, degrees: float
) -> np.ndarray:
    """Return the log density of Student's t, which is the Gaussian at infinite `degrees`."""
    squares = (residuals / scale) ** 2
    if degrees == inf:
        return -squares / 2 - np.log(scale) - log(2 * pi) / 2
    constant = lgamma((degrees + 1) / 2) - lgamma(degrees / 2) - log(degrees * pi) / 2
    return constant - (degrees + 1) / 2 * np.log1p(squares / degrees) - np.log(scale)


class _Parts:
    """The derivatives of the rows' log densities, in the fields of `ErrorDistribution`."""

    def __init__(
        self, errors: ErrorDistribution, residuals: np.ndarray, scale: np.ndarray | float
    ) -> None:
        self.errors, self.residuals, self.scale = errors, residuals, scale
        self.squares = (residuals / scale) ** 2
        self.weights = _student_weights(self.squares, errors.degrees)
        self.p_gross: np.ndarray | float = 0.0
        self.precisions = self.weights / scale**2
        if errors.gross_share:
            self.p_gross = expit(errors.gross_log_odds(residuals, scale / errors.scale))
            self.wide = errors.wide_scale(scale)
            self.wide_squares = (residuals / self.wide) ** 2
            self.wide_weights = _student_weights(self.wide_squares, GROSS_DEGREES)
            self.precisions *= 1 - self.p_gross
            self.precisions += self.p_gross * self.wide_weights / self.wide**2

    def by_outputs(self, outputs: np.ndarray) -> np.ndarray:
        by_mean = self.precisions * self.residuals
        if outputs.shape[-1] == 1:
            return by_mean[..., None]
        slope_of_bound = 1 - np.tanh(outputs[..., 1] / _LARGEST_LOG_SPREAD) ** 2
        return np.stack([by_mean, self.by_log_scale * slope_of_bound], axis=-1)

    @property
    def by_log_scale(self) -> np.ndarray:
        ordinary = (1 - self.p_gross) * (self.weights * self.squares - 1)
        if not self.errors.gross_share:
            return ordinary
        return ordinary + self._by_log_wide * (_GROSS_TO_ORDINARY * self.scale / self.wide) ** 2

    @property
    def by_log_gross_scale(self) -> np.ndarray:
        return self._by_log_wide * (self.errors.gross_scale / self.wide) ** 2

    @property
    def by_degrees(self) -> np.ndarray:
        degrees = self.errors.degrees
        constant = digamma((degrees + 1) / 2) - digamma(degrees / 2) - 1 / degrees
        of_rows = self.weights * self.squares / degrees - np.log1p(self.squares / degrees)
        return (1 - self.p_gross) * (constant + of_rows) / 2

    @property
    def _by_log_wide(self) -> np.ndarray:
        return self.p_gross * (self.wide_weights * self.wide_squares - 1)


def _student_weights(squares: np.ndarray, degrees: float) -> np.ndarray:
    """Return how much each residual counts under Student's t, against 1 under the Gaussian."""
    return np.ones_like(squares) if degrees == inf else (degrees + 1) / (degrees + squares)
