"""The centre and the spread of a numeric target, which gross errors do not move far."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bnnoise.data.columns.outliers import find_outliers
from bnnoise.inference.numbers.likelihoods import LEAST_SCALE, Likelihood, LikelihoodName

# This share of a normal distribution lies within one standard deviation of its centre.
_WITHIN_ONE_DEVIATION = 0.68
_FARTHEST_COUNTED = 8.0
_USUAL_TIES = 0.05
# Beyond this many spreads, a square would no longer fit in single precision.
_FARTHEST = 1e12


@dataclass(frozen=True)
class TargetScale:
    """The `centre` and the `spread` by which a target is standardised.

    `ties` is the share of the rows that have the commonest value, as the zeros of a count do.
    """

    centre: float
    spread: float
    ties: float = 0.0

    @classmethod
    def of(cls, y: np.ndarray, weights: np.ndarray | None = None) -> Self:
        """Take the median, and the root mean square of the other values' distances from it.

        No value counts as farther than 8 times the distance that 68% of them stay within.
        """
        usual = ~find_outliers(y)
        y, counts = y[usual], (np.ones(len(y)) if weights is None else weights)[usual]
        centre = _quantile(y, 0.5, counts)
        others = y != centre
        if not others.any():
            return cls(centre, abs(centre) or 1.0)
        distances = np.abs(y[others] - centre)
        typical = _quantile(distances, _WITHIN_ONE_DEVIATION, counts[others])
        squares = np.minimum(distances / typical, _FARTHEST_COUNTED) ** 2
        spread = typical * float(np.sqrt(np.average(squares, weights=counts[others])))
        return cls(centre, spread, _share_of_ties(y, counts))

    def standardised(self, y: np.ndarray) -> np.ndarray:
        """Return values as their distance from the centre, in spreads."""
        return ((y - self.centre) / self.spread).clip(-_FARTHEST, _FARTHEST)

    def restored(self, standardised: np.ndarray) -> np.ndarray:
        """Return standardised values in the target's own unit."""
        return self.centre + self.spread * np.asarray(standardised, float)

    def likelihood(self, name: LikelihoodName, noise_scale: float | None = None) -> Likelihood:
        """Return a likelihood for the standardised target. `noise_scale` is in the target's unit.

        A robust likelihood could shrink onto the tied values, and take all others for errors. So
        the more ties there are, the larger its scale must stay.
        """
        if noise_scale is not None:
            return Likelihood(name, noise_scale / self.spread, is_scale_known=True)
        if Likelihood(name).is_robust:
            return Likelihood(name, max(LEAST_SCALE, self.ties - _USUAL_TIES))
        return Likelihood(name)


def _quantile(values: np.ndarray, share: float, counts: np.ndarray) -> float:
    return float(np.quantile(values, share, weights=counts, method="inverted_cdf"))


def _share_of_ties(y: np.ndarray, counts: np.ndarray) -> float:
    """Return the commonest value's share, unless it lies apart, as a failed sensor's 0 does."""
    values, codes = np.unique(y, return_inverse=True)
    totals = np.bincount(codes, counts)
    commonest, others = values[totals.argmax()], np.delete(values, totals.argmax())
    lies_apart = len(others) > 2 and np.abs(others - commonest).min() > np.ptp(others)
    return 0.0 if lies_apart else float(totals.max() / totals.sum())
