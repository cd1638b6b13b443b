"""Conformal prediction sets that contain the true class, although the labels are noisy.

A set contains the predicted class, and each other class whose probability reaches a threshold.
This is split conformal prediction (Sadinle, Lei and Wasserman, 2019). Counting labels would measure
the coverage of the noisy label, so the audit estimates each threshold's coverage of the true class
instead (Sesia, Wang and Tong, 2024).
"""

from dataclasses import dataclass
from numbers import Real
from typing import Self

import numpy as np

from bnnoise.errors import InputError

_THRESHOLDS, _MOST_PROBABILITIES = 80, 2_000_000
_LEVELS = np.append(np.arange(0, 0.2, 0.0025), np.arange(0.2, 1, 0.01))


def check_coverage(coverage: float) -> None:
    """Refuse a coverage that is no share."""
    if not isinstance(coverage, Real) or not 0 < float(coverage) < 1:
        raise InputError(f"The coverage must lie between 0 and 1, as 0.9 does, not {coverage}.")


def candidate_thresholds(predicted: np.ndarray) -> np.ndarray:
    """Return falling thresholds, each of which adds about as much probability as the last.

    `predicted` holds probabilities of shape (classes, rows).
    """
    sampled = predicted[:, :: 1 + predicted.size // _MOST_PROBABILITIES]
    # A row's likeliest class is always in its set, so only the others need a threshold.
    others = np.sort(np.sort(sampled, axis=0)[:-1].ravel())[::-1]
    # The square root gives weight to tiny probabilities, where overconfident models put the truth.
    mass = np.cumsum(np.sqrt(others, dtype=float))
    chosen = others[np.searchsorted(mass, np.linspace(0, 1, _THRESHOLDS + 1)[1:-1] * mass[-1])]
    return np.unique(chosen[chosen > 0])[::-1].copy()


def entry_steps(predicted: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """Return the step at which each class enters each row's set, of shape (classes, rows).

    The predicted class enters at step 0. Any other class enters at the first threshold that its
    probability reaches, counted from 1.
    """
    steps = (1 + np.searchsorted(-thresholds, -predicted)).astype(np.int16)
    steps[predicted.argmax(0), np.arange(predicted.shape[1])] = 0
    return steps


@dataclass(frozen=True)
class ConformalSets:
    """The calibration that turns probabilities into prediction sets.

    `coverages` has a cautious estimate of the coverage at each step: first that of the predicted
    class alone, and then that at each of the falling `thresholds`.
    """

    thresholds: np.ndarray
    coverages: np.ndarray

    def members(self, probabilities: np.ndarray, coverage: float) -> np.ndarray:
        """Return a mask of shape (rows, classes) that marks the classes in each row's set.

        If no threshold is known to reach the coverage, each set contains every class.
        """
        check_coverage(coverage)
        step = np.append(self.coverages >= coverage, True).argmax()
        members = probabilities >= [np.inf, *self.thresholds, -np.inf][step]
        members[np.arange(len(members)), probabilities.argmax(1)] = True
        return members


@dataclass(frozen=True)
class ClassThresholds:
    """The calibration of sets that cover each class, however rare it is (Vovk, 2012).

    `quantiles` has a line for each class: the quantiles, at `_LEVELS`, of the probability that its
    true rows get for it. Each row counts with its chance of truly having that class. `rows` has
    each class's effective number of rows.
    """

    quantiles: np.ndarray
    rows: np.ndarray

    @classmethod
    def of(cls, predicted: np.ndarray, chances: np.ndarray, independence: float) -> Self:
        """Calibrate on out-of-fold probabilities. Both arrays have the shape (classes, rows)."""
        chances = chances.astype(float) + 1e-12
        quantiles = [
            np.quantile(probabilities, _LEVELS, weights=weights, method="inverted_cdf")
            for probabilities, weights in zip(predicted, chances, strict=True)
        ]
        # A row that is sure to have the class counts as one, and a doubtful row as less.
        return cls(np.array(quantiles, float), independence * (chances**2).sum(1))

    def members(self, probabilities: np.ndarray, coverage: float) -> np.ndarray:
        """Return a mask of shape (rows, classes). A class with too few rows is in every set."""
        check_coverage(coverage)
        # As for the plain sets, this allows for the new row and for one standard deviation.
        deviation = np.sqrt(coverage * (1 - coverage) / self.rows)
        missed = 1 - coverage * (1 + 1 / self.rows) - deviation
        levels = np.searchsorted(_LEVELS, missed, "right") - 1
        thresholds = np.where(levels < 0, -np.inf, self.quantiles[np.arange(len(levels)), levels])
        members = probabilities >= thresholds
        members[np.arange(len(members)), probabilities.argmax(1)] = True
        return members
