"""The posterior predictive distribution of a numeric target, for some rows."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from math import inf

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats
from scipy.special import logsumexp

from bnnoise.inference.numbers.likelihoods import student_log_density

# Quantiles and the CRPS are read from this many evenly spread points of each row's distribution.
POINTS = 1000


@dataclass(frozen=True, eq=False)
class Forecast:
    """The predictive distribution of each row's true value, in the target's unit.

    It is the average over the posterior samples of a Gaussian, or of Student's t, around each
    sample's expected value. Gross errors are no part of it. A regressor's `forecast` returns one.

    Attributes
    ----------
    means : ndarray of shape (draws, rows)
        The expected value under each posterior sample.
    scales : ndarray of shape (draws, rows)
        The scale of the noise around it, which for a Gaussian is its standard deviation.
    degrees : float
        The degrees of freedom of Student's t. They are infinite for a Gaussian.

    Examples
    --------
    Two posterior samples put one row at 7 and at 13, and both expect noise of size 4.

    >>> import numpy as np
    >>> from bnnoise import Forecast
    >>> forecast = Forecast(means=np.array([[7.0], [13.0]]), scales=np.full((2, 1), 4.0))
    >>> forecast.mean, forecast.epistemic, forecast.aleatoric, forecast.std
    (array([10.]), array([3.]), array([4.]), array([5.]))
    """

    means: np.ndarray
    scales: np.ndarray
    degrees: float = inf

    @cached_property
    def mean(self) -> np.ndarray:
        """Each row's predicted value, with the shape (rows,)."""
        return self.means.mean(0)

    @cached_property
    def epistemic(self) -> np.ndarray:
        """The standard deviation of `means` over the samples. More training rows would lower it."""
        return (self.means - self.means[0]).std(0)

    @cached_property
    def aleatoric(self) -> np.ndarray:
        """The standard deviation of the noise, which no number of training rows would lower."""
        heavy_tails = 1.0 if self.degrees == inf else self.degrees / (self.degrees - 2)
        return np.sqrt(heavy_tails * (self.scales**2).mean(0))

    @cached_property
    def std(self) -> np.ndarray:
        """The predictive standard deviation, whose square is the sum of those two squares."""
        return np.hypot(self.epistemic, self.aleatoric)

    def log_density(self, y: "ArrayLike") -> np.ndarray:
        """Return the log of the predictive density at a value for each row.

        Parameters
        ----------
        y : array-like of shape (rows,)
            The values.

        Returns
        -------
        ndarray of shape (rows,)
            The log densities, whose mean is the test log-likelihood of the literature.
        """
        by_draw = student_log_density(np.asarray(y) - self.means, self.scales, self.degrees)
        return logsumexp(by_draw, axis=0) - np.log(len(by_draw))

    def interval(self, coverage: float = 0.9) -> tuple[np.ndarray, np.ndarray]:
        """Return the central interval that the model gives this probability.

        Parameters
        ----------
        coverage : float, default=0.9
            The probability, from 0 to 0.999.

        Returns
        -------
        low, high : ndarray of shape (rows,)
            The interval's ends. They rest on the model, unlike those of `fit_table`.
        """
        if not 0 <= coverage <= 1 - 1 / POINTS:
            raise ValueError(f"coverage must be from 0 to {1 - 1 / POINTS}, not {coverage}.")
        shares = (1 - coverage) / 2, (1 + coverage) / 2
        low, high = np.quantile(self._points, shares, axis=1, method="hazen")
        return low, high

    def cdf(self, y: "ArrayLike") -> np.ndarray:
        """Return the predictive probability of a value below each row's.

        Parameters
        ----------
        y : array-like of shape (rows,)
            The values.

        Returns
        -------
        ndarray of shape (rows,)
            The probabilities, in steps of a thousandth.
        """
        return (self._points < np.asarray(y)[:, None]).mean(1)

    def crps(self, y: "ArrayLike") -> np.ndarray:
        """Return the continuous ranked probability score of a value for each row.

        Parameters
        ----------
        y : array-like of shape (rows,)
            The values.

        Returns
        -------
        ndarray of shape (rows,)
            `E|X − y| − E|X − X'| / 2`, where `X` and `X'` are drawn from the row's distribution.
            It is in the target's unit, and lower is better.
        """
        offsets = self._points - np.asarray(y)[:, None]
        ranks = (2 * np.arange(POINTS) + 1 - POINTS) / POINTS**2
        return np.abs(offsets).mean(1) - offsets @ ranks

    @cached_property
    def _points(self) -> np.ndarray:
        """Each row's sorted points. The samples take turns at the noise's quantiles."""
        draws = np.arange(POINTS) % len(self.means)
        # With a fresh order in each round, no sample always meets the lower quantiles.
        keys = np.arange(POINTS) // len(self.means) + np.random.default_rng(0).random(POINTS)
        draws = draws[np.argsort(keys)]
        noise = standard_quantiles(self.degrees)
        return np.sort(self.means.T[:, draws] + self.scales.T[:, draws] * noise, axis=1)


@lru_cache(maxsize=8)
def standard_quantiles(degrees: float) -> np.ndarray:
    """Return `POINTS` evenly spread quantiles of Student's t with a scale of 1."""
    return stats.t.ppf((np.arange(POINTS) + 0.5) / POINTS, degrees)
