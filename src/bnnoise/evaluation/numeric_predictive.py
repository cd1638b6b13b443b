"""A regressor's predictions for the test rows, summarised so that they fit in memory."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from bnnoise.evaluation.predictive import MOST_KEPT_VALUES
from bnnoise.inference.numbers.forecast import Forecast

# The share of true values that a run's intervals are meant to hold.
COVERAGE = 0.9


@dataclass(frozen=True)
class NumericPredictive:
    """A summary of a regressor's predictive distribution, with the rows' targets.

    A metric of your own receives one for the test rows of each run on a numeric target. All values
    are in the target's unit, and each array has the shape (rows,) unless another is given.

    Attributes
    ----------
    labels : ndarray
        Each row's target, against which the predictions are scored.
    mean : ndarray
        The predicted value.
    aleatoric, epistemic : ndarray
        The standard deviation of the noise, and that of the posterior samples' expected values.
    low, high : ndarray
        The ends of the central 90% interval.
    log_density : ndarray
        The log of the predictive density at the target.
    crps : ndarray
        The continuous ranked probability score of the target.
    rank : ndarray
        The predictive probability of a value below the target. If the model is calibrated, these
        are spread evenly between 0 and 1.
    draws : ndarray of shape (draws, kept rows)
        The posterior samples' expected values for the first rows, up to a million numbers.

    Examples
    --------
    >>> import numpy as np
    >>> from bnnoise import Forecast, NumericPredictive
    >>> forecast = Forecast(means=np.array([[10.0, 20.0]]), scales=np.ones((1, 2)))
    >>> predictive = NumericPredictive.from_chunks([forecast], labels=np.array([11.0, 25.0]))
    >>> predictive.errors.tolist(), predictive.covered.tolist()
    ([-1.0, -5.0], [True, False])
    """

    labels: np.ndarray
    mean: np.ndarray
    aleatoric: np.ndarray
    epistemic: np.ndarray
    low: np.ndarray
    high: np.ndarray
    log_density: np.ndarray
    crps: np.ndarray
    rank: np.ndarray
    draws: np.ndarray

    @classmethod
    def from_chunks(cls, chunks: Iterable[Forecast], labels: np.ndarray) -> Self:
        """Summarise forecasts that come a few rows at a time.

        Parameters
        ----------
        chunks : iterable of Forecast
            The forecasts of consecutive runs of rows.
        labels : ndarray of shape (rows,)
            The targets of all chunks together.

        Returns
        -------
        NumericPredictive
            The summary.

        Raises
        ------
        FloatingPointError
            If a prediction is not finite.
        """
        columns, kept, start = [], [], 0
        for each in chunks:
            if not np.isfinite(each.std).all():
                raise FloatingPointError("The method predicted values that are not finite.")
            y = labels[start : start + len(each.mean)]
            spreads = each.aleatoric, each.epistemic, *each.interval(COVERAGE)
            columns.append([each.mean, *spreads, each.log_density(y), each.crps(y), each.cdf(y)])
            kept.append(each.means[:, : max(0, MOST_KEPT_VALUES // len(each.means) - start)].copy())
            start += len(y)
        mean, aleatoric, epistemic, low, high, log_density, crps, rank = np.hstack(columns)
        return cls(
            labels, mean, aleatoric, epistemic, low, high, log_density, crps, rank, np.hstack(kept)
        )

    @property
    def errors(self) -> np.ndarray:
        """Each prediction less its target."""
        return self.mean - self.labels

    @property
    def covered(self) -> np.ndarray:
        """A mask of the rows whose target lies in the 90% interval."""
        return (self.low <= self.labels) & (self.labels <= self.high)

    @property
    def std(self) -> np.ndarray:
        """Each row's total uncertainty, as a standard deviation."""
        return np.hypot(self.aleatoric, self.epistemic)

    @property
    def entropy(self) -> np.ndarray:
        """The entropy in nats of a Gaussian with the deviation `std`."""
        return np.log(self.std * np.sqrt(2 * np.pi * np.e))

    @property
    def mutual_information(self) -> np.ndarray:
        """The part of `entropy` that the posterior adds to the noise."""
        return np.log(self.std / self.aleatoric)

    @property
    def loss(self) -> np.ndarray:
        """How improbable each row's target is: the negative of `log_density`."""
        return -self.log_density

    @property
    def has_posterior(self) -> bool:
        """Whether there are several posterior samples."""
        return len(self.draws) > 1
