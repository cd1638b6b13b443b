"""What a posterior predicts for the test rows, summarised so that it fits in memory."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

# The draws of the first rows are kept whole, up to this many numbers.
MOST_KEPT_VALUES = 1_000_000


@dataclass(frozen=True)
class Predictive:
    """From `p[d, i, k]`, the probability of class `k` for row `i` in draw `d`.

    `mean` is by row and class. `probability_sd` (of the predicted class) and `aleatoric` (the
    draws' mean entropy) are by row, `draw_accuracy` is by draw, and `draws` is the start of `p`.
    """

    labels: np.ndarray
    mean: np.ndarray
    probability_sd: np.ndarray
    aleatoric: np.ndarray
    draw_accuracy: np.ndarray
    draws: np.ndarray

    @classmethod
    def from_draws(cls, draws: np.ndarray, labels: np.ndarray) -> Self:
        return cls.from_chunks([draws], labels)

    @classmethod
    def from_chunks(cls, chunks: Iterable[np.ndarray], labels: np.ndarray) -> Self:
        """Each chunk holds every draw for the next run of rows."""
        means, spreads, entropies, hits, kept = [], [], [], [], []
        start = 0
        for chunk in chunks:
            if not np.isfinite(chunk).all():
                raise FloatingPointError("The method predicted probabilities that are not finite.")
            draws, rows, classes = chunk.shape
            mean = chunk.mean(0, dtype=float)
            means.append(mean)
            spreads.append(chunk[:, np.arange(rows), mean.argmax(1)].std(0, dtype=float))
            entropies.append(entropy(chunk).mean(0, dtype=float))
            hits.append((chunk.argmax(2) == labels[start : start + rows]).sum(1))
            room = max(1, MOST_KEPT_VALUES // (draws * classes)) - start
            kept.append(chunk[:, : max(0, room)].astype(np.float32))
            start += rows
        by_row = map(np.concatenate, (means, spreads, entropies))
        mean, spread, aleatoric = by_row
        accuracy = np.sum(hits, axis=0) / len(labels)
        return cls(labels, mean, spread, aleatoric, accuracy, np.concatenate(kept, axis=1))

    @property
    def predicted(self) -> np.ndarray:
        return self.mean.argmax(1)

    @property
    def confidence(self) -> np.ndarray:
        return self.mean.max(1).clip(0, 1)

    @property
    def correct(self) -> np.ndarray:
        return self.predicted == self.labels

    @property
    def label_sd(self) -> np.ndarray:
        return np.sqrt(self.confidence * (1 - self.confidence))


def entropy(probabilities: np.ndarray) -> np.ndarray:
    """In nats, over the last axis."""
    return -np.einsum("...k,...k", probabilities, np.log(np.maximum(probabilities, 1e-30)))
