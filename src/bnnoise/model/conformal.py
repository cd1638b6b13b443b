"""Conformal prediction sets that contain the true class, although the labels are noisy.

A set contains the predicted class, and each other class whose probability reaches a threshold.
This is split conformal prediction (Sadinle, Lei and Wasserman, 2019). Counting labels would measure
the coverage of the noisy label, so the audit estimates each threshold's coverage of the true class
instead (Sesia, Wang and Tong, 2024).
"""

from dataclasses import dataclass
from numbers import Real

import numpy as np

from bnnoise.errors import InputError

_THRESHOLDS, _MOST_PROBABILITIES = 80, 2_000_000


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
