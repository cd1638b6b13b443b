"""The models of label noise. Each moves an exact number of labels, always to another class.

Each returns the noisy labels of all rows, and leaves the dataset as it is.
"""

import numpy as np

from bnnoise.data.dataset import Dataset
from bnnoise.data.encoders.encoder import Encoder

# The log-odds of a flip move by this much for each standard deviation along a random direction.
_INSTANCE_STRENGTH = 1.5
# A row's weight is this power of its rank by hardness, so the hardest fifth has three quarters.
_HARDNESS_POWER = 5
_MOST_ROWS_PER_TREE = 8000


def uniform(data: Dataset, rate: float, rng: np.random.Generator) -> np.ndarray:
    """Move the labels of random rows to any other class (symmetric noise)."""
    rows = _random_rows(len(data), rate, rng)
    return _shift(data, rows, rng.integers(1, len(data.classes), len(rows)))


def pair(data: Dataset, rate: float, rng: np.random.Generator) -> np.ndarray:
    """Move the labels of random rows to the next class, and the last class to the first."""
    return _shift(data, _random_rows(len(data), rate, rng), 1)


def uneven(data: Dataset, rate: float, rng: np.random.Generator) -> np.ndarray:
    """Move labels so that some classes gain and others lose, however many classes there are.

    This is pair noise, except for two classes, whose pair noise would be uniform. Of those, the
    larger flips twice as often as the smaller, so that a rare class keeps most of its labels.
    """
    if len(data.classes) > 2:
        return pair(data, rate, rng)
    is_larger = data.labels == np.bincount(data.labels).argmax()
    larger, smaller = (rng.permutation(np.flatnonzero(rows)) for rows in (is_larger, ~is_larger))
    count = round(rate * len(data))
    of_larger = min(len(larger), round(count * 2 * len(larger) / (2 * len(larger) + len(smaller))))
    return _shift(data, np.concatenate([larger[:of_larger], smaller[: count - of_larger]]), 1)


def by_matrix(data: Dataset, flips: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Move the share `flips[j, k]` of class `j` to class `k`. The diagonal of `flips` is zero."""
    noisy = data.labels.copy()
    for label, shares in enumerate(flips):
        members = rng.permutation(np.flatnonzero(data.labels == label))
        # Rounding the running total keeps the class's count exact.
        counts = np.diff(np.round(np.cumsum(shares) * len(members)), prepend=0).astype(int)
        noisy[members[: counts.sum()]] = np.repeat(np.arange(len(flips)), counts)
    return noisy


def instance(data: Dataset, rate: float, rng: np.random.Generator) -> np.ndarray:
    """Let random directions in feature space decide which labels move, and to which class."""
    matrix = Encoder().fit_transform(data.features, np.zeros(len(data), int))
    directions = rng.standard_normal((matrix.shape[1], len(data.classes)), np.float32)
    scores = matrix @ directions
    scores = _INSTANCE_STRENGTH * (scores - scores.mean(0)) / (scores.std(0) + 1e-12)
    # The rows with the largest score plus Gumbel noise are a weighted sample without replacement.
    scores += rng.gumbel(size=scores.shape)
    rows = np.argsort(-scores[:, 0])[: round(rate * len(data))]
    return _shift(data, rows, 1 + scores[rows, 1:].argmax(1))


def hard(data: Dataset, rate: float, rng: np.random.Generator) -> np.ndarray:
    """Move labels to their runner-up class, mostly those of rows near a class boundary.

    A row is the harder, the smaller its own class's lead is in a forest's out-of-bag votes.
    """
    from sklearn.ensemble import ExtraTreesClassifier

    rows, noisy = np.arange(len(data)), data.labels.copy()
    forest = ExtraTreesClassifier(
        60,
        min_samples_leaf=3,
        bootstrap=True,
        oob_score=True,
        max_samples=min(len(data), _MOST_ROWS_PER_TREE),
        random_state=int(rng.integers(2**31)),
    ).fit(Encoder().fit_transform(data.features, data.labels), data.labels)
    # The jitter breaks ties.
    votes = rng.random((len(data), len(data.classes))) * 1e-6
    votes[:, forest.classes_] += forest.oob_decision_function_
    own = votes[rows, data.labels]
    votes[rows, data.labels] = -1
    ranks = (1 + (votes.max(1) - own).argsort().argsort()) / len(data)
    scores = _HARDNESS_POWER * np.log(ranks) + rng.gumbel(size=len(data))
    moved = np.argsort(-scores)[: round(rate * len(data))]
    noisy[moved] = votes[moved].argmax(1)
    return noisy


def _random_rows(rows: int, rate: float, rng: np.random.Generator) -> np.ndarray:
    return rng.permutation(rows)[: round(rate * rows)]


def _shift(data: Dataset, rows: np.ndarray, steps: np.ndarray | int) -> np.ndarray:
    """Return the labels, with those of `rows` moved on by `steps` classes in a circle."""
    noisy = data.labels.copy()
    noisy[rows] = (noisy[rows] + steps) % len(data.classes)
    return noisy
