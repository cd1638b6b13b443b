"""Step 2 of the audit: a first guess of the noise, from anchor points.

The anchors of a class are the rows that are most typical of it. They are presumed to belong to it,
so their labels show how its labels flip.
"""

import numpy as np

from bnnoise.inference.flips.shuffling import excess_over_shuffled
from bnnoise.inference.flips.transition_model import destinations_from

_TYPICAL_SHARE = 0.3
_PRIOR_ROWS = 5
_LEAST_CONTRAST = 0.3
# Flips pair up if each class sends this share of its uneven part to a single other class.
_PAIRED_SHARE = 0.75
# Chance passes this z-score about once in 160 tables.
_PREDICTABLE = 2.5


class Anchors:
    """What the anchors' labels say, given probabilities of the shape (models, classes, rows).

    `counts[j, k]` counts the anchors of class `j` that have the label `k`. `rate` is the guess of
    the noise rate, and `destinations` is that of formula (4). It is None if the anchors cannot show
    where flips go, because they overlap with their neighbouring classes too.
    """

    def __init__(self, probabilities: np.ndarray, labels: np.ndarray) -> None:
        mean = probabilities.mean(0)
        classes = len(mean)
        predicted = mean.argmax(0)
        self.counts = np.zeros((classes, classes))
        disagreeing, anchors = [], []
        for label in range(classes):
            order = np.argsort(-mean[label])
            disagreeing.append(labels[_most_typical(order, (labels == label).sum())] != label)
            # A small class that takes a large one's flips has more labels than rows of its own.
            own = order[predicted[order] == label]
            anchors.append(_most_typical(own, len(own)))
            self.counts[label] = np.bincount(labels[anchors[-1]], None, classes)
        wrong = np.concatenate(disagreeing).mean()
        self.rate = float(np.clip(wrong, 0.001, 0.9 * (1 - 1 / classes)))
        # Rows that mostly carry another label are of that class, and say nothing about this one.
        self.counts[self.counts.diagonal() < self.counts.max(1)] = 0
        self.destinations: np.ndarray | None = destinations_from(self.counts)
        # Ordered classes, such as grades, have no clear rows. Their neighbours' labels would pass
        # for flips, and a clean table for one that is half wrong.
        pair_up = _paired_share(self.counts) >= _PAIRED_SHARE
        if not pair_up and _destination_score(mean, labels, anchors) > _PREDICTABLE:
            self.destinations = None

    @property
    def redrawn_share(self) -> float:
        """The share of the labels that would give `rate`, if they were picked anew at random."""
        classes = len(self.counts)
        return self.rate * classes / (classes - 1)

    def label_support(self) -> np.ndarray:
        """Return how much each label's log-probability (column) supports each true class (row).

        Where a class flips mostly into one other, that other label is evidence for the class too.
        Flips that are spread evenly give the identity matrix.
        """
        classes, sizes = len(self.counts), self.counts.sum(1)
        if self.destinations is None:
            return np.eye(classes, dtype=np.float32)
        rates = (sizes - self.counts.diagonal() + _PRIOR_ROWS * self.rate) / (sizes + _PRIOR_ROWS)
        uneven = self.destinations - (1 - np.eye(classes)) / (classes - 1)
        contrast = max(_LEAST_CONTRAST, 1 - self.redrawn_share)
        return (np.eye(classes) + rates[:, None] * uneven / contrast).astype(np.float32)


def _paired_share(counts: np.ndarray) -> float:
    """Return the share of the flips beyond an even spread that goes to one class from each."""
    classes = len(counts)
    others = counts[~np.eye(classes, dtype=bool)].reshape(classes, classes - 1)
    excess = (others - np.quantile(others, 0.4, axis=1, keepdims=True)).clip(0)
    return float(excess.max(1).sum() / excess.sum()) if excess.any() else 1.0


def _destination_score(mean: np.ndarray, labels: np.ndarray, anchors: list[np.ndarray]) -> float:
    """Return a z-score for whether the features predict which other label an anchor has.

    Under flips they cannot, since a flip depends on the true class alone. The score compares the
    probabilities of the anchors' own labels with those of labels that are shuffled among them.
    """
    total, variance = 0.0, 0.0
    for own_class, rows in enumerate(anchors):
        rows = rows[labels[rows] != own_class]
        if len(rows) < 2:
            continue
        others = mean[:, rows].astype(float)
        others[own_class] = 0
        others /= others.sum(0) + 1e-9
        excess, its_variance = excess_over_shuffled(others, labels[rows])
        total += excess
        variance += its_variance
    return total / (np.sqrt(variance) + 1e-9)


def _most_typical(order: np.ndarray, count: int) -> np.ndarray:
    """Return the anchors of a class of `count` rows, given the rows with the most typical first."""
    return order[: int(np.ceil(_TYPICAL_SHARE * count))]
