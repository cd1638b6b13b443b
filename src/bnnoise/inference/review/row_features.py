"""What is known of each row before a review, as inputs for the models that learn from one."""

from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import logit, ndtri
from scipy.stats import rankdata
from sklearn.utils.extmath import randomized_svd

from bnnoise.data.encoders.encoder import Encoder
from bnnoise.inference.review.conditions import Condition, conditions_of
from bnnoise.inference.review.similarity import RowSimilarity

_OF_MODEL, _OF_DISAGREEMENT, _LEAST_GUESS = 0.7, 0.25, 0.01
_LEAST_PROBABILITY = 1e-3
_MOST_CLASS_TERMS, _MOST_SLOPED_CLASSES, _MOST_PAIRS = 40, 10, 30
_COMPONENTS, _COMPONENTS_PER_CLASS = 16, 8
_MOST_FITTED_ROWS, _CHUNK_CELLS = 3000, 20_000_000
_MOST_COMPARED_ROWS, _MOST_COMPARED_CLASSES = 50_000, 50


class RowFeatures:
    """The inputs of formulas (7) and (8).

    `features` are the table's columns. `mean` is the base models' mean probability, with the shape
    (classes, rows), and `given` is that of each row's own label. `p_wrong` and the `suggested`
    classes are the audit's.

    `first_guess` is a row's probability of being wrong before any answer. It mixes `p_wrong` with
    the models' plain disagreement and a small constant, because real mistakes are seldom where the
    noise model expects them.
    """

    def __init__(
        self,
        features: pd.DataFrame,
        labels: np.ndarray,
        mean: np.ndarray,
        p_wrong: np.ndarray,
        suggested: np.ndarray | None = None,
    ) -> None:
        self.suggested = labels if suggested is None else suggested
        self.features, self.labels, self.mean, self.p_wrong = features, labels, mean, p_wrong
        self.classes = len(mean)
        self.given = mean[labels, np.arange(len(labels))].astype(float)
        self.first_guess = _OF_MODEL * p_wrong + _OF_DISAGREEMENT * (1 - self.given) + _LEAST_GUESS

    def with_labels(self, rows: np.ndarray, labels: np.ndarray) -> "RowFeatures":
        """Return the features that some rows had under other labels, with the same terms."""
        all_labels, p_wrong = self.labels.copy(), self.p_wrong.copy()
        all_labels[rows] = labels
        # The noise model has not judged those labels, so they get what it gave to their like.
        order = np.argsort(self.given)
        ranked = np.sort(self.p_wrong)[::-1]
        p_wrong[rows] = np.interp(self.mean[labels, rows], self.given[order], ranked)
        return self.with_opinions(all_labels, self.mean, p_wrong)

    def with_opinions(
        self, labels: np.ndarray, mean: np.ndarray, p_wrong: np.ndarray
    ) -> "RowFeatures":
        """Return the features of the same rows under other labels or probabilities."""
        other = RowFeatures(self.features, labels, mean, p_wrong, self.suggested)
        other._commonest, other._components = self._commonest, self._components
        other.conditions, other.similarity = self.conditions, self.similarity
        return other

    @cached_property
    def rival(self) -> tuple[np.ndarray, np.ndarray]:
        """Each row's likeliest class other than the given one, and its probability."""
        others = self.mean.copy()
        others[self.labels, np.arange(len(self.labels))] = -1
        return others.argmax(0), others.max(0)

    def of_suggested(self, rows: np.ndarray) -> np.ndarray:
        """Return `p_wrong` at each row's suggested class and else 0, as (classes, rows)."""
        return (np.arange(self.classes)[:, None] == self.suggested[rows]) * self.p_wrong[rows]

    @cached_property
    def _signals(self) -> np.ndarray:
        """Five standardised measures of the models' doubt about the label, as (rows, 5)."""
        rival = self.rival[1]
        signals = [
            logit(self.p_wrong.clip(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)),
            ndtri(rankdata(self.p_wrong) / (len(rival) + 1)),
            np.log((rival + _LEAST_PROBABILITY) / (self.given + _LEAST_PROBABILITY)),
            rival - self.given,
            np.maximum(rival, self.given),
        ]
        columns = np.column_stack(signals)
        scores = (columns - columns.mean(0)) / (columns.std(0) + 1e-6)
        # Without a bound, extreme rows would be judged by a slope that few answers have tested.
        return (2 * np.tanh(scores / 2)).astype(np.float32)

    @cached_property
    def _commonest(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The given classes, the rivals and the pairs of both that get terms of their own.

        A pair is numbered as given class · classes + rival.
        """
        classes = np.argsort(-np.bincount(self.labels, minlength=self.classes), kind="stable")
        if self.classes == 2:  # The given class determines the rival.
            return classes, np.empty(0, int), np.empty(0, int)
        of_rows = self.labels * self.classes + self.rival[0]
        pairs = pd.Series(self.first_guess).groupby(of_rows).sum().nlargest(_MOST_PAIRS).index
        return classes[:_MOST_CLASS_TERMS], classes[:_MOST_SLOPED_CLASSES], pairs.to_numpy()

    @cached_property
    def _components(self) -> np.ndarray:
        """The table's first principal components, with each row's length about 1 and under √2."""
        if not self.features.shape[1]:
            return np.zeros((len(self.labels), 0), np.float32)
        rows = np.random.default_rng(0).permutation(len(self.labels))[:_MOST_FITTED_ROWS]
        encoder = Encoder()
        sample = encoder.fit_transform(self.features.take(rows), self.labels[rows])
        centre = sample.mean(0)
        count = min(_COMPONENTS, *sample.shape)
        _, lengths, axes = randomized_svd(sample - centre, count, random_state=0)
        axes = axes.T / (np.linalg.norm(lengths) / np.sqrt(len(rows)) + 1e-9)
        size = max(1, _CHUNK_CELLS // sample.shape[1])
        parts = (self.features[at : at + size] for at in range(0, len(self.labels), size))
        found = np.vstack([(encoder.transform(part) - centre) @ axes for part in parts])
        return found / np.sqrt((1 + (found**2).sum(1, keepdims=True)) / 2)

    @cached_property
    def similarity(self) -> RowSimilarity | None:
        """The kernel of (12), or `None` if the table has no features or is too large for it."""
        is_too_large = (
            len(self.labels) > _MOST_COMPARED_ROWS or self.classes > _MOST_COMPARED_CLASSES
        )
        return None if is_too_large or not self.features.shape[1] else RowSimilarity(self.features)

    @cached_property
    def conditions(self) -> list[Condition]:
        """The candidate conditions from which subgroups are made."""
        return conditions_of(self.features)

    def terms(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        """Return the inputs of (7) in groups that share a prior, each as (rows, inputs)."""
        classes, rivals, pairs = self._commonest
        signals = self._signals[rows]
        given = self.labels[rows, None] == classes
        sloped = given[:, :_MOST_SLOPED_CLASSES]
        rival = self.rival[0][rows, None] == rivals
        pair = self.labels[rows, None] * self.classes + self.rival[0][rows, None] == pairs
        components = self._components[rows]
        by_class = components[:, :_COMPONENTS_PER_CLASS, None] * sloped[:, None, :]
        by_class = by_class.reshape(len(signals), np.prod(by_class.shape[1:]))
        groups = {
            "level": np.ones((len(signals), 1)),
            "signals": signals,
            "classes": np.hstack([given, rival / 2, pair / 2, sloped * signals[:, 2:3] / 2]),
            "features": np.hstack([components, by_class]),
        }
        return {name: each.astype(np.float32) for name, each in groups.items()}
