"""The models of noise on a numeric target. Each returns the noisy targets of all rows."""

import numpy as np

from bnnoise.data.dataset import Dataset
from bnnoise.noise.features import other_values

_OUTLIER_DEVIATIONS = 3


def gaussian(data: Dataset, rate: float, rng: np.random.Generator) -> np.ndarray:
    """Add normal noise to every target, with `rate` times the target's standard deviation."""
    return data.labels + rate * data.labels.std() * rng.standard_normal(len(data))


def outliers(data: Dataset, rate: float, rng: np.random.Generator) -> np.ndarray:
    """Add normal noise of three standard deviations to the targets of random rows."""
    rows, noisy = _random_rows(data, rate, rng), data.labels.copy()
    noisy[rows] += _OUTLIER_DEVIATIONS * data.labels.std() * rng.standard_normal(len(rows))
    return noisy


def swap(data: Dataset, rate: float, rng: np.random.Generator) -> np.ndarray:
    """Give random rows the target of another row, whose value differs."""
    rows, noisy = _random_rows(data, rate, rng), data.labels.copy()
    noisy[rows] = other_values(noisy[rows], np.sort(data.labels), rng)
    return noisy


def _random_rows(data: Dataset, rate: float, rng: np.random.Generator) -> np.ndarray:
    return rng.permutation(len(data))[: round(rate * len(data))]
