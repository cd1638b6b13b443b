"""The posterior predictive distribution of the test rows, summarised so that it fits in memory."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

# The posterior samples of the first rows are kept whole, up to this many numbers.
MOST_KEPT_VALUES = 1_000_000
# The relative error of an entropy that was computed in single precision.
_ROUNDING = 1e-6


@dataclass(frozen=True)
class Predictive:
    """A summary of a classifier's posterior predictive distribution, with the rows' labels.

    It summarises `p[d, i, k]`, the probability of class `k` for row `i` under posterior sample `d`.
    A metric of your own receives one for the test rows of each run. To make one yourself, use
    `from_draws`.

    Attributes
    ----------
    labels : ndarray of int, of shape (rows,)
        The index of each row's class, against which the predictions are scored.
    mean : ndarray of shape (rows, classes)
        The predictive probabilities: the mean of `p` over the samples.
    probability_sd : ndarray of shape (rows,)
        The standard deviation of the predicted class's probability over the samples.
    aleatoric : ndarray of shape (rows,)
        The aleatoric uncertainty: the mean entropy of the samples, in nats.
    draw_accuracy : ndarray of shape (draws,)
        The accuracy of each sample on its own.
    draws : ndarray of shape (draws, kept rows, classes)
        `p` itself for the first rows, as many as fit in a million numbers.

    Examples
    --------
    Here are two posterior samples, for two rows and two classes.

    >>> import numpy as np
    >>> from bnnoise import Predictive
    >>> draws = np.array([[[0.9, 0.1], [0.6, 0.4]], [[0.7, 0.3], [0.2, 0.8]]])
    >>> predictive = Predictive.from_draws(draws, labels=np.array([0, 1]))
    >>> predictive.mean.round(2).tolist()
    [[0.8, 0.2], [0.4, 0.6]]
    >>> predictive.correct.tolist(), predictive.draw_accuracy.tolist()
    ([True, True], [0.5, 1.0])
    """

    labels: np.ndarray
    mean: np.ndarray
    probability_sd: np.ndarray
    aleatoric: np.ndarray
    draw_accuracy: np.ndarray
    draws: np.ndarray

    @classmethod
    def from_draws(cls, draws: np.ndarray, labels: np.ndarray) -> Self:
        """Summarise posterior samples of the class probabilities.

        Parameters
        ----------
        draws : ndarray of shape (draws, rows, classes)
            The probabilities under each posterior sample.
        labels : ndarray of int, of shape (rows,)
            The index of each row's class.

        Returns
        -------
        Predictive
            The summary.

        Raises
        ------
        FloatingPointError
            If a probability is not finite.
        """
        return cls.from_chunks([draws], labels)

    @classmethod
    def from_chunks(cls, chunks: Iterable[np.ndarray], labels: np.ndarray) -> Self:
        """Summarise posterior samples that come a few rows at a time, to save memory.

        Parameters
        ----------
        chunks : iterable of ndarray of shape (draws, rows of the chunk, classes)
            The probabilities under every posterior sample, for consecutive runs of rows.
        labels : ndarray of int, of shape (rows,)
            The index of the class of each row, for all chunks together.

        Returns
        -------
        Predictive
            The summary.

        Raises
        ------
        FloatingPointError
            If a probability is not finite.
        """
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
        mean, spread, aleatoric = map(np.concatenate, (means, spreads, entropies))
        accuracy = np.sum(hits, axis=0) / len(labels)
        return cls(labels, mean, spread, aleatoric, accuracy, np.concatenate(kept, axis=1))

    @property
    def predicted(self) -> np.ndarray:
        """The index of each row's most probable class, with the shape (rows,)."""
        return self.mean.argmax(1)

    @property
    def confidence(self) -> np.ndarray:
        """The probability of each row's predicted class, with the shape (rows,)."""
        return self.mean.max(1).clip(0, 1)

    @property
    def correct(self) -> np.ndarray:
        """A mask of the rows whose predicted class is their label, with the shape (rows,)."""
        return self.predicted == self.labels

    @property
    def label_sd(self) -> np.ndarray:
        """Each row's √(q(1 − q)), for its `confidence` q: the spread of a sampled label."""
        return np.sqrt(self.confidence * (1 - self.confidence))

    @property
    def label_probability(self) -> np.ndarray:
        """The predictive probability of each row's label, with the shape (rows,)."""
        return self.mean[np.arange(len(self.labels)), self.labels]

    @property
    def entropy(self) -> np.ndarray:
        """Each row's total uncertainty: the entropy of `mean` in nats, with the shape (rows,)."""
        return np.abs(entropy(self.mean))

    @property
    def mutual_information(self) -> np.ndarray:
        """Each row's epistemic uncertainty, `entropy` minus `aleatoric`, with the shape (rows,)."""
        total = self.entropy
        difference = total - self.aleatoric
        # Where the samples agree, only rounding is left, and it must not rank the rows.
        return np.where(difference > _ROUNDING * total, difference, 0.0)

    @property
    def loss(self) -> np.ndarray:
        """How improbable each row's label is: the negative of `label_probability`."""
        return -self.label_probability

    @property
    def has_posterior(self) -> bool:
        """Whether there are several posterior samples."""
        return len(self.draw_accuracy) > 1


def entropy(probabilities: np.ndarray) -> np.ndarray:
    """Return the entropy of probabilities over their last axis, in nats."""
    return -np.einsum("...k,...k", probabilities, np.log(np.maximum(probabilities, 1e-30)))
