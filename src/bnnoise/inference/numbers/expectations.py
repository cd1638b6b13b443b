"""What the models expect of each row's number, by which any value for that row can be judged."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit, stdtr, stdtrit

from bnnoise.inference.numbers.gross_errors import ErrorFit
from bnnoise.inference.numbers.likelihoods import ErrorDistribution
from bnnoise.inference.numbers.transform import Transform
from bnnoise.inference.review.survey import Interval

# A probability that has rounded to 1 would claim a certainty that no model has.
_SUREST = 1 - 1e-6


@dataclass(frozen=True)
class Expectations:
    """Each row's expected value and the scale of its ordinary errors, on the `transform`'s scale.

    `errors` is the fitted mixture, and `share` is the share of gross errors with its interval.
    `explained` is the part of the ordinary values' variance that the `centres` account for.

    `oddness` orders the values that do not look like gross errors. It is a value's mean squared
    distance from the single models' predictions, and is 1 on average. A flexible model learns an
    error that follows the features, but a stiff one may still miss it.
    """

    transform: Transform
    centres: np.ndarray
    scales: np.ndarray
    oddness: np.ndarray
    errors: ErrorDistribution
    share: Interval
    explained: float

    @classmethod
    def of(cls, transform: Transform, fit: ErrorFit, predictions: np.ndarray) -> Self:
        """Keep what an audit needs of a fitted mixture, and of each model's `predictions`."""
        weights = 1 - fit.p_gross + 1e-12
        deviations = fit.y - np.average(fit.y, weights=weights)
        explained = 1 - (weights @ fit.residuals**2 + 1e-12) / (weights @ deviations**2 + 1e-12)
        residuals = transform.inverse(fit.y) - transform.inverse(predictions)
        # Where the target is lopsided, the commonest residual is not 0.
        squares = ((residuals - np.median(residuals, axis=1, keepdims=True)) ** 2).mean(0)
        oddness = squares / (np.average(squares, weights=weights) or 1.0)
        centres = fit.outputs[:, 0]
        return cls(transform, centres, fit.scales, oddness, fit.errors, fit.share(), explained)

    def quantile(self, share: float) -> np.ndarray:
        """Return the value below which that share of each row's right values lies."""
        return self.transform.inverse(
            self.centres + self.scales * stdtrit(self.errors.degrees, share)
        )

    def distances(self, values: np.ndarray) -> np.ndarray:
        """Return how far each value lies above its expected one, in scales of ordinary errors."""
        return (self.transform.forward(values) - self.centres) / self.scales

    def p_gross(self, values: np.ndarray) -> np.ndarray:
        """Return the probability that each value is a gross error."""
        residuals, spread = self.distances(values) * self.scales, self.scales / self.errors.scale
        return _SUREST * expit(self.errors.gross_log_odds(residuals, spread))

    def p_beyond(self, values: np.ndarray, margins: np.ndarray) -> np.ndarray:
        """Return the probability that the truth is farther from a gross error than its margin."""
        below = stdtr(self.errors.degrees, self.distances(values - margins))
        above = stdtr(self.errors.degrees, -self.distances(values + margins))
        return (below + above).clip(max=1)
