"""The statistic of a permutation test: do probabilities fit their rows' labels beyond chance?"""

import numpy as np


def excess_over_shuffled(probabilities: np.ndarray, labels: np.ndarray) -> tuple[float, float]:
    """Return how much more probability the rows' own labels get than shuffled ones would.

    The second result is that excess's variance under shuffled labels. `probabilities` have the
    shape (classes, rows).
    """
    shares = np.bincount(labels, minlength=len(probabilities)) / len(labels)
    # Centred over rows and over classes, the sum has mean 0 under shuffled labels.
    centred = probabilities - probabilities.mean(1, keepdims=True)
    centred -= shares.astype(centred.dtype) @ centred
    of_own_labels = centred[labels, np.arange(len(labels))].sum(dtype=float)
    return of_own_labels, shares @ (centred**2).sum(1, dtype=float)
