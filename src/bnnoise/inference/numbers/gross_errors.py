"""How many of a table's numbers are gross errors, judged by out-of-fold residuals."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import brentq, minimize_scalar, nnls
from scipy.special import expit, logit

from bnnoise.inference.numbers.likelihoods import (
    GROSS_SHARE,
    MOST_GROSS_SHARE,
    ErrorDistribution,
    Likelihood,
    output_for_spread,
    spread_of,
)
from bnnoise.inference.review.survey import Interval
from bnnoise.inference.true_accuracy import Z

_MOST_ROWS = 20_000
# Half of the 95% quantile of chi-squared with one degree of freedom.
_PROFILE_DROP = 1.92
_LEAST_SHARE = 1e-6
# A spread by row must explain the residuals better by this much, in nats, than one for all rows.
_LEAST_GAIN = 4.0


@dataclass(frozen=True)
class ErrorFit:
    """The mixture, fitted to targets `y` around a model's `outputs`, on the standardised scale."""

    likelihood: Likelihood
    parameters: np.ndarray
    outputs: np.ndarray
    y: np.ndarray

    @classmethod
    def of(
        cls,
        likelihood: Likelihood,
        y: np.ndarray,
        expected: np.ndarray,
        spread: np.ndarray | None = None,
    ) -> Self:
        """Fit the likelihood's parameters on a bounded sample of the rows."""
        outputs = expected[:, None]
        if spread is not None:
            outputs = np.column_stack([expected, output_for_spread(spread)])
        rows = _sample(len(y))
        return cls(likelihood, likelihood.fit(outputs[rows], y[rows]), outputs, y)

    @property
    def errors(self) -> ErrorDistribution:
        """The fitted distribution of the errors."""
        return self.likelihood.errors(self.parameters)

    @property
    def residuals(self) -> np.ndarray:
        """Each target less its expected value."""
        return self.y - self.outputs[:, 0]

    @property
    def scales(self) -> np.ndarray:
        """The scale of each row's ordinary error."""
        return self.errors.scale * spread_of(self.outputs) * np.ones(len(self.y))

    @property
    def p_gross(self) -> np.ndarray:
        """Each row's probability of being a gross error."""
        return expit(self.errors.gross_log_odds(self.residuals, spread_of(self.outputs)))

    @property
    def log_densities(self) -> np.ndarray:
        """Each target's log density under the mixture."""
        return self.likelihood.terms(self.parameters, self.outputs, self.y).log_density

    def share(self) -> Interval:
        """Return the share of gross errors, with its 95% interval by the profile likelihood.

        The interval reaches 0 if heavy-tailed ordinary errors alone explain the residuals as well.
        How many gross errors hide among the ordinary ones depends on their assumed shape, so the
        lower end counts only those that stand out.
        """
        rows = _sample(len(self.y))
        outputs, y, likelihood = self.outputs[rows], self.y[rows], self.likelihood
        at = likelihood.free.index(GROSS_SHARE)

        def profile(share: float) -> float:
            start = self.parameters.copy()
            start[at] = logit(share / MOST_GROSS_SHARE)
            parameters = likelihood.fit(outputs, y, start=start, held=(GROSS_SHARE,))
            return float(likelihood.terms(parameters, outputs, y).log_density.sum())

        best = float(np.clip(self.errors.gross_share, 2 * _LEAST_SHARE, 0.98 * MOST_GROSS_SHARE))
        limit = profile(best) - _PROFILE_DROP

        def end(farthest: float) -> float:
            if profile(farthest) >= limit:
                return farthest
            return brentq(lambda share: profile(share) - limit, best, farthest, xtol=1e-4)

        student = Likelihood("student", likelihood.least_scale)
        without = student.terms(student.fit(outputs, y), outputs, y).log_density.sum()
        p_gross = self.p_gross
        visible = p_gross[p_gross > 0.5]
        fewest = (visible.sum() - Z * np.sqrt(visible @ (1 - visible))) / len(p_gross)
        low = 0.0 if without >= limit else min(end(_LEAST_SHARE), float(fewest))
        estimate, high = float(p_gross.mean()), end(0.99 * MOST_GROSS_SHARE)
        return Interval(estimate, low if low > _LEAST_SHARE else 0.0, max(high, estimate))


def stacking_weights(
    predictions: np.ndarray, y: np.ndarray, likelihood: Likelihood, rounds: int = 3
) -> np.ndarray:
    """Return the models' weights, which sum to 1, by least squares on the rows that look ordinary.

    `predictions` are out of fold, and have the shape (models, rows).
    """
    rows = _sample(len(y))
    predictions, y = predictions[:, rows], y[rows]
    weights, expected = np.full(len(predictions), 1 / len(predictions)), np.median(predictions, 0)
    for _ in range(rounds):
        roots = np.sqrt(1 - ErrorFit.of(likelihood, y, expected).p_gross)
        errors = roots * (predictions - y)
        # With the last equation, the least squares' solution is the best convex one times a factor.
        size = np.linalg.norm(errors, axis=1).min() + 1e-9
        system = np.vstack([errors.T / size, np.ones(len(predictions))])
        found = nnls(system, np.append(np.zeros(len(y)), 1.0))[0]
        weights = found / found.sum() if found.any() else weights
        expected = weights @ predictions
    return weights


def power_of_spread(
    likelihood: Likelihood, y: np.ndarray, expected: np.ndarray, spread: np.ndarray
) -> float:
    """Return the power of a guessed `spread` that fits the residuals best, or 0 if none helps."""
    rows = _sample(len(y))

    def loss(power: float) -> float:
        fit = ErrorFit.of(likelihood, y[rows], expected[rows], spread[rows] ** power)
        return -float(fit.log_densities.sum())

    best = minimize_scalar(loss, bounds=(0, 1.5), method="bounded", options={"xatol": 0.05})
    return float(best.x) if best.fun < loss(0) - _LEAST_GAIN else 0.0


def _sample(rows: int) -> np.ndarray:
    return np.sort(np.random.default_rng(0).permutation(rows)[:_MOST_ROWS])
