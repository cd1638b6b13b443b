"""Temperature scaling (Guo et al., 2017), fitted on held-out rows whose labels may be noisy.

Each posterior sample's logits are divided by one temperature `t`, and the samples are then
averaged. `t` maximises

    Σ_i w_i · log Σ_k T[k, label_i] · mean_d softmax(log p[d, i] / t)[k]  −  (log t)² / 2

where `w` are the rows' weights. `T` is the transition matrix of a model that predicts the true
class, and otherwise the identity. The last term is a weak prior. Without it, a few held-out rows
that all happen to be right would drive `t` to 0, and make the model sure of everything.
"""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import softmax

from bnnoise.data.splitting import grouped_positions, matrix_hashes
from bnnoise.errors import InputError
from bnnoise.inference.arrays import chunks

Calibration = Literal["none", "temperature"]

_HELD_OUT_SHARE, _MOST_HELD_OUT = 0.2, 2000
_MOST_DRAWS, _MOST_VALUES = 100, 10_000_000
_HIGHEST = 100.0
# No temperature could raise a probability of exactly 0, such as trees give.
_LEAST_PROBABILITY = 1e-12


def calibration_rows(
    y: np.ndarray, hashes: np.ndarray, groups: np.ndarray | None, rng: np.random.Generator
) -> np.ndarray:
    """Return a mask of the rows to hold out. Groups and duplicate rows stay on one side."""
    positions = grouped_positions(y, rng, hashes, groups)
    held = positions >= 1 - min(_HELD_OUT_SHARE, _MOST_HELD_OUT / len(y))
    # The model must meet every class. Rows that belong together have the same position.
    held &= ~np.isin(positions, positions[~np.isin(y, y[~held])])
    if not held.any():
        raise InputError(
            "There are too few distinct rows or groups to hold some out for temperature scaling. "
            "Add rows, or leave calibration out."
        )
    return held


def hashes_of(X: Any) -> np.ndarray:
    """Return a hash of each row of a table, or of an array whose rows have any shape."""
    return matrix_hashes(X.reshape(len(X), -1) if X.ndim > 2 else X)


def samples_for_calibration(
    sample: Callable[[Any, int], np.ndarray], X: Any, draws: int, classes: int
) -> np.ndarray:
    """Call `sample(rows, draws)` for the held-out rows, with as many draws as fit in memory."""
    draws = max(1, min(draws, _MOST_DRAWS, _MOST_VALUES // (len(X) * classes)))
    return np.concatenate([sample(X[part], draws) for part in chunks(len(X), draws * classes)], 1)


def fit_temperature(
    samples: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray | None = None,
    flips: np.ndarray | None = None,
) -> float:
    """Return the temperature that best explains the labels of held-out rows.

    `samples` are probabilities of shape (draws, rows, classes). `flips` is the transition matrix,
    by true class and label, if they are probabilities of the true class.
    """
    label_given_class = (np.eye(samples.shape[2]) if flips is None else flips).T[labels]
    counts = np.ones(len(labels)) if weights is None else weights
    logs = _logs(samples).astype(float)

    def loss(log_temperature: float) -> float:
        mean = softmax(logs / np.exp(log_temperature), axis=2).mean(0)
        likelihoods = (mean * label_given_class).sum(1).clip(np.finfo(float).tiny)
        return log_temperature**2 / 2 - counts @ np.log(likelihoods)

    bounds = -np.log(_HIGHEST), np.log(_HIGHEST)
    best = minimize_scalar(loss, bounds=bounds, method="bounded", options={"xatol": 1e-3})
    return float(np.exp(best.x))


def tempered(probabilities: np.ndarray, temperature: float, axis: int = -1) -> np.ndarray:
    """Divide the logits behind these probabilities by the temperature. `axis` is the classes'."""
    return softmax(_logs(probabilities) / temperature, axis=axis)


def _logs(probabilities: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(probabilities, _LEAST_PROBABILITY, dtype=np.float32))
