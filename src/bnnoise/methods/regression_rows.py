"""The order in which a regressor meets its training rows, and the rows that it holds out."""

from typing import Any

import numpy as np

from bnnoise.data.splitting import grouped_positions
from bnnoise.data.task import Task
from bnnoise.methods.calibration import hashes_of
from bnnoise.methods.method import Groups, Rng, Weights

_MOST_HELD_OUT = 10_000
# Fewer held-out rows than this say too little about when to stop, or about the noise.
FEWEST_HELD_OUT = 3
# Whole weights become copies if that gives at most this many rows.
_MOST_COPIED_ROWS = 10_000


def in_standard_order(X: Any, y: np.ndarray, weights: Weights) -> tuple[np.ndarray, Weights]:
    """Return the positions of the rows in an order that their content decides, and their weights.

    Batches and held-out rows follow the order. In this one, a sorted file gives the same model as a
    shuffled one, and on a small table a row of weight 2 gives the same as two copies.
    """
    rows = np.lexsort((y, hashes_of(X)))
    if weights is None:
        return rows, None
    rows = rows[weights[rows] > 0]
    if (weights % 1 == 0).all() and weights.sum() <= max(_MOST_COPIED_ROWS, len(rows)):
        return rows.repeat(weights[rows].astype(int)), None
    return rows, weights[rows]


def held_out(X: Any, y: np.ndarray, groups: Groups, share: float, rng: Rng) -> np.ndarray:
    """Return a mask of about that share of the rows. Groups and copies of a row stay together."""
    nothing = np.zeros(len(y), bool)
    if not share:
        return nothing
    positions = grouped_positions(Task.REGRESSION.strata(y), rng, hashes_of(X), groups)
    held = positions >= 1 - min(share, _MOST_HELD_OUT / len(y))
    return held if FEWEST_HELD_OUT <= held.sum() < len(y) else nothing
