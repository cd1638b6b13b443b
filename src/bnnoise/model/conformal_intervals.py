"""Conformal intervals that contain the true value, although some training values are gross errors.

A row's score is its out-of-fold residual, in predictive standard deviations. The interval's ends
are a lower and an upper quantile of the scores, so it may be lopsided (Lei and others, 2018). Gross
errors would stretch those quantiles, so each score has the weight of its row's value being right.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bnnoise.inference.numbers.forecast import Forecast
from bnnoise.model.conformal import check_coverage

_MOST_SCORES = 20_000


@dataclass(frozen=True)
class ConformalIntervals:
    """The rising `scores` with their `weights`. No value or end lies below the `floor`, if set."""

    scores: np.ndarray
    weights: np.ndarray
    floor: float | None

    @classmethod
    def of(cls, y: np.ndarray, mean: np.ndarray, std: np.ndarray, weights: np.ndarray) -> Self:
        """Calibrate on out-of-fold predictions. A target that is never negative stays so."""
        rows = np.random.default_rng(0).permutation(len(y))[:_MOST_SCORES]
        scores = ((y - mean) / std)[rows]
        order = np.argsort(scores)
        floor = 0.0 if (y[weights > 0.5] >= 0).all() else None
        return cls(scores[order], weights[rows][order], floor)

    def around(self, forecast: Forecast, coverage: float) -> np.ndarray:
        """Return the values and their intervals' low and high ends, with the shape (3, rows).

        An end is infinite if there were too few rows to place it.
        """
        check_coverage(coverage)
        # The new row counts as one more, whose score is unknown.
        needed = (1 + coverage) / 2 * (self.weights.sum() + 1)
        up = np.append(self.scores, np.inf)[np.searchsorted(self.weights.cumsum(), needed)]
        falling = np.append(self.scores[::-1], -np.inf)
        down = falling[np.searchsorted(self.weights[::-1].cumsum(), needed)]
        steps = np.array([0, min(down, 0), max(up, 0)])
        return (forecast.mean + steps[:, None] * forecast.std).clip(self.floor)
