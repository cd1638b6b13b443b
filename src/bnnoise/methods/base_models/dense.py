"""Base models for wide, dense vectors, such as embeddings and pixels.

In such data every column says a little about the class, and none says much. Trees, which look at
one column at a time, see little of that, and a lightly regularised linear model has enough weights
to learn the wrong labels too.
"""

from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from bnnoise.inference.cross_fitting import Models, Rows
from bnnoise.methods.base_models.collection import Discriminant, Logistic, extra_trees
from bnnoise.methods.softmax_regression import predict

# Data is dense if this many columns each have more distinct values than codes or counts do.
FEWEST_COLUMNS, _MOST_CODES = 100, 20
_JUDGED_ROWS = 2000
# A few columns stand out if the best one separates the classes 5 times as well as the 20th.
_RUNNER_UP, _STANDING_OUT = 20, 5
# The prior standard deviation of a logit, for a row of the usual length.
_LOGIT_DEVIATION = 1.0
_FEWEST_PROTOTYPES, _MOST_PROTOTYPES, _ROWS_A_PROTOTYPE = 500, 1000, 8
_MOST_RIDGE_ROWS = 20_000
_PENALTIES = np.geomspace(0.01, 100, 9)
# Ridge regression predicts indicators from 0 to 1. This turns them into logits.
_LOGITS_AN_INDICATOR = 5


def suited_to(X: Rows, y: np.ndarray, ordinary: Models) -> Models:
    """Return the `ordinary` models, unless the rows are dense vectors.

    Dense vectors get this module's models in place of the ordinary linear ones. Of the others only
    the forest stays, unless categories or a few telling columns give them something to find.
    """
    if not is_dense(X):
        return ordinary
    numbers, labels = _judged_numbers(X), y[_judged_rows(len(y))]
    is_like_a_table = numbers.shape[1] < X.shape[1] or _few_columns_stand_out(numbers, labels)
    return partial(_dense_models, ordinary, is_like_a_table)


def _dense_models(
    ordinary: Models, is_like_a_table: bool, rows: int, classes: int, seed: int
) -> dict[str, Any]:
    models = {
        "scaled logistic": ScaledLogistic(),
        "discriminant": Discriminant(),
        "prototypes": Prototypes(seed),
    }
    for name, model in ordinary(rows, classes, seed).items():
        if name == "trees":
            # Among many columns, a small forest would miss the few that matter.
            models[name] = extra_trees(rows, 4, seed)
        elif is_like_a_table and not isinstance(model, Logistic):
            models[name] = model
    return models


def is_dense(X: Rows) -> bool:
    """Return whether a table or a matrix has at least 100 columns of continuous numbers."""
    if X.shape[1] < FEWEST_COLUMNS:
        return False
    ordered = np.sort(_judged_numbers(X), axis=0)
    distinct = 1 + (np.diff(ordered, axis=0) > 0).sum(0)
    return bool((distinct > min(_MOST_CODES, len(ordered) / 2)).sum() >= FEWEST_COLUMNS)


def _judged_rows(count: int) -> np.ndarray:
    """Return a fixed sample of rows. It draws nothing from the generator that makes the folds."""
    return np.random.default_rng(0).permutation(count)[:_JUDGED_ROWS]


def _judged_numbers(X: Rows) -> np.ndarray:
    sample = X.take(_judged_rows(len(X)), axis=0)
    if isinstance(sample, pd.DataFrame):
        numeric = sample.loc[:, [is_numeric_dtype(kind) for kind in sample.dtypes]]
        return numeric.to_numpy(float, na_value=np.nan)
    return sample


def _few_columns_stand_out(numbers: np.ndarray, labels: np.ndarray) -> bool:
    """Compare the columns by the share of their variance that lies between the classes."""
    columns = pd.DataFrame(numbers, dtype=float)
    between = columns.groupby(labels).transform("mean").var()
    shares = np.sort((between / columns.var()).fillna(0))[::-1]
    return bool(shares[0] > _STANDING_OUT * shares[_RUNNER_UP - 1])


class ScaledLogistic(Logistic):
    """Softmax regression whose prior on a logit is the same however many columns there are."""

    def __init__(self) -> None:
        super().__init__(_LOGIT_DEVIATION)

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        """Fit the model to rows of about unit length, and rescale its weights for those given."""
        mean, length = _centre_and_length(X)
        super().fit((X - mean) / length, y)
        slopes = self.weights_[:-1] / length
        self.weights_ = np.vstack([slopes, self.weights_[-1] - mean @ slopes])
        return self


class Prototypes:
    """Ridge regression on how far a row points towards each of some training rows.

    A prototype's feature is the row's projection on it, cut off at 0. That makes this a kernel
    method, which can bend its boundaries, and also a ReLU network, whose `layers_` can be saved.
    """

    def __init__(self, seed: int) -> None:
        self.seed = seed

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        """Fit the model to the rows."""
        self.classes_, codes = np.unique(y, return_inverse=True)
        rows = np.random.default_rng(self.seed).permutation(len(y))[:_MOST_RIDGE_ROWS]
        X, indicators = X[rows], codes[rows, None] == np.arange(len(self.classes_))
        mean, length = _centre_and_length(X)
        count = np.clip(len(X) // _ROWS_A_PROTOTYPE, _FEWEST_PROTOTYPES, _MOST_PROTOTYPES)
        offsets = (X[:count] - mean).T
        directions = offsets / (np.linalg.norm(offsets, axis=0) + 1e-6 * length) / length
        self.layers_ = [np.vstack([directions, -mean @ directions]).astype(np.float32)]
        output = _LOGITS_AN_INDICATOR * _ridge(self._hidden(X), indicators)
        self.layers_.append(output.astype(np.float32))
        return self

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        """Return class probabilities of shape (rows, classes)."""
        return predict(self._hidden(X), self.layers_[1][None])[0]

    def _hidden(self, X: np.ndarray) -> np.ndarray:
        return np.maximum(X @ self.layers_[0][:-1] + self.layers_[0][-1], 0)


def _ridge(inputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Return the weights, with the bias last, under the best penalty by generalised validation.

    scikit-learn's `RidgeCV` computes every row's leverage, and takes four times as long.
    """
    input_mean, target_mean = inputs.mean(0), targets.mean(0)
    inputs, targets = inputs - input_mean, targets - target_mean
    variances, axes = np.linalg.eigh((inputs.T @ inputs).astype(float))
    variances = variances.clip(min=0)
    covariances = axes.T @ (inputs.T @ targets)

    def validation_error(penalty: float) -> float:
        kept = variances / (variances + penalty)
        explained = (2 - kept) / (variances + penalty) @ (covariances**2).sum(1)
        return ((targets**2).sum() - explained) / (len(inputs) - kept.sum()) ** 2

    penalty = min(_PENALTIES * (variances.mean() + 1e-6), key=validation_error)
    weights = axes @ (covariances / (variances + penalty)[:, None])
    return np.vstack([weights, target_mean - input_mean @ weights])


def _centre_and_length(X: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the rows' mean, and their root mean square distance from it."""
    return X.mean(0), float(np.sqrt(X.var(0).sum())) or 1.0
