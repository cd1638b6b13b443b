"""Fitted methods as arrays, which predict with numpy alone.

The posterior samples are fixed when the model is fitted, so a row's prediction does not depend on
the other rows. Every `sample` method returns probabilities of shape (draws, classes, rows).
The names of the classes' fields are part of the saved format.
"""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import pandas as pd
from scipy.special import expit

from bnnoise.data.encoders.column_encoding import TableEncoding
from bnnoise.inference.arrays import chunks, class_probabilities
from bnnoise.inference.class_model import ClassModelParameters
from bnnoise.inference.flips.ranking import Ranking
from bnnoise.methods.calibration import tempered
from bnnoise.methods.global_seeds import global_seeds
from bnnoise.methods.predictions import predictions_of

# A row needs about this many numbers in memory while it passes through a network's samples.
_VALUES_A_ROW, _VALUES_A_CLASS = 2000, 100
# Encoding costs each column a fixed time for each batch, so batches are as large as memory allows.
_MOST_BATCH_ROWS = 10_000


class OfMatrix(Protocol):
    """A predictor whose input is an encoded matrix of shape (rows, features)."""

    def sample(self, X: np.ndarray) -> np.ndarray:
        """Return probabilities of shape (draws, classes, rows)."""


@dataclass
class Layers:
    """A ReLU network, which is a linear model if it has only one layer.

    Each layer has the shape (draws, inputs + 1, outputs), with the bias as its last input. A layer
    that all posterior samples share is stored once, with `draws` equal to 1.
    """

    layers: list[np.ndarray]

    def sample(self, X: np.ndarray) -> np.ndarray:
        """Return the softmax of `outputs`."""
        return class_probabilities(np.ascontiguousarray(self.outputs(X).mT))

    def outputs(self, X: np.ndarray) -> np.ndarray:
        """Pass the rows through each posterior sample, and return (draws, rows, outputs)."""
        values = X[None]
        for depth, layer in enumerate(self.layers):
            if depth > 0:
                values = self._activated(values)
            values = values @ layer[:, :-1]
            values += layer[:, -1:]
        return values

    def _activated(self, values: np.ndarray) -> np.ndarray:
        return np.maximum(values, 0, out=values)


class SmoothLayers(Layers):
    """The same with SiLU in place of ReLU."""

    def _activated(self, values: np.ndarray) -> np.ndarray:
        return values * expit(values)


@dataclass
class Flipped:
    """A model of the true class, followed by the transition matrix `flips`."""

    model: Layers
    flips: np.ndarray

    def sample(self, X: np.ndarray) -> np.ndarray:
        """Return the probabilities of the noisy labels."""
        return self.flips.T @ self.model.sample(X)


@dataclass
class Constant:
    """The predictor for training rows that are all of one class."""

    def sample(self, X: np.ndarray) -> np.ndarray:
        """Give the only class a probability of 1."""
        return np.ones((1, 1, len(X)), np.float32)


@dataclass
class Foreign:
    """A user's classifier that cannot be turned into arrays, and so is kept as it is."""

    classifier: Any
    draws: int

    def sample(self, X: np.ndarray) -> np.ndarray:
        """Return its posterior samples, or else its probabilities, or else its one-hot classes."""
        # With the same seed at every call, all batches of rows meet the same posterior samples.
        with global_seeds(0):
            return predictions_of(self.classifier, X, self.draws).mT.astype(np.float32)


@dataclass
class Shaped:
    """A user's classifier that takes each row in its own shape, such as an image's."""

    model: Foreign
    input_shape: tuple[int, ...]

    def sample(self, X: np.ndarray) -> np.ndarray:
        """Return the model's posterior samples, for an encoded matrix."""
        return self.model.sample(X.reshape(len(X), *self.input_shape))


@dataclass
class Tempered:
    """A predictor whose logits are divided by a `temperature`. It takes what `model` takes."""

    model: Any
    temperature: float

    def sample(self, rows: Any) -> np.ndarray:
        """Return the model's posterior samples, each with the temperature applied."""
        return tempered(self.model.sample(rows), self.temperature, axis=1)


@dataclass
class Encoded:
    """Models that share one encoding of the table's features.

    `coding` is `None` if the features are numbers already. The table has `classes` classes, and
    `known` lists those that the models' training rows had.
    """

    coding: TableEncoding | None
    models: list[OfMatrix]
    known: np.ndarray
    classes: int

    def each(self, features: pd.DataFrame) -> list[np.ndarray]:
        """Return the posterior samples of each model, over all of the table's classes."""
        X = features.to_numpy(np.float32) if self.coding is None else self.coding.write(features)
        X = np.ascontiguousarray(X)
        parts = chunks(len(X), _VALUES_A_ROW)
        samples = [np.concatenate([each.sample(X[p]) for p in parts], 2) for each in self.models]
        return [pad_to_all_classes(draws, self.known, self.classes) for draws in samples]

    def sample(self, features: pd.DataFrame) -> np.ndarray:
        """Return the posterior samples of the first model, which is usually the only one."""
        return self.each(features)[0]


@dataclass
class StackedFolds:
    """The predictor of `noise_aware`: each fold's base models, followed by a class model.

    `links` are posterior samples of the class model. Each row of `fold_weights` is one way to
    average the folds, and serves an equal share of those samples.
    """

    folds: list[Encoded]
    fold_weights: np.ndarray
    ranking: Ranking
    links: list[ClassModelParameters]
    known: np.ndarray
    classes: int

    def sample(self, features: pd.DataFrame) -> np.ndarray:
        """Return the true class's probabilities under each sample of the class model."""
        by_fold = np.array([[each.mean(0) for each in fold.each(features)] for fold in self.folds])
        draws, count = [], len(self.fold_weights)
        for at, weights in enumerate(self.fold_weights):
            ranked = self.ranking.features(np.tensordot(weights, by_fold, 1))
            draws += [link.true_class(ranked) for link in self.links[at::count]]
        return pad_to_all_classes(np.array(draws), self.known, self.classes)


@dataclass
class Average:
    """The predictor of `stack`, and of a `noise_aware` that fell back on the plain average.

    Each row of `fold_weights` is one way to average the folds.
    """

    folds: list[Encoded]
    fold_weights: np.ndarray

    def sample(self, X: np.ndarray | pd.DataFrame) -> np.ndarray:
        """Return one weighted average of the folds' mean predictions for each row of weights."""
        rows = pd.DataFrame(X, copy=False)
        by_fold = [np.mean([each.mean(0) for each in fold.each(rows)], 0) for fold in self.folds]
        return np.tensordot(self.fold_weights, np.array(by_fold), 1)


Predictor = Average | Encoded | StackedFolds | Tempered


def row_batches(rows: int, classes: int, features: int = 0) -> list[slice]:
    """Split the rows into batches whose features and posterior samples fit in memory."""
    if classes < 2:
        # A regressor takes its batch whole, whereas `Encoded` cuts it up for its models.
        return chunks(rows, max(features, _VALUES_A_ROW))
    return chunks(rows, features + _VALUES_A_CLASS * classes, _MOST_BATCH_ROWS)


def pad_to_all_classes(draws: np.ndarray, known: np.ndarray, classes: int) -> np.ndarray:
    """Add a probability of 0 for each class that the training rows lacked."""
    if len(known) == classes:
        return draws
    everything = np.zeros((len(draws), classes, draws.shape[2]), np.float32)
    everything[:, known] = draws
    return everything
