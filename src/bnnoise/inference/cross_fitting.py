"""Step 1 of the audit: out-of-fold probabilities, by cross-fitting.

Each row is predicted by models that saw neither it, nor a duplicate of it, nor a row of its group.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from bnnoise import parallel
from bnnoise.data.encoders.encoder import Encoder
from bnnoise.data.splitting import grouped_positions
from bnnoise.inference.arrays import chunks

FOLDS = 5
MOST_TRAINING_ROWS = 100_000
_MANY_ROWS = 5000

# This builds classifiers by name, from the number of training rows, that of classes, and a seed.
Models = Callable[[int, int, int], dict[str, Any]]
Rows: TypeAlias = np.ndarray | pd.DataFrame
# Given a fold's rows, this returns the labels of all rows from which that fold's models learn.
FoldLabels = Callable[[np.ndarray], np.ndarray]


@dataclass
class Fold:
    """A fold's `rows`, with the models and any encoder that were fitted without those rows."""

    rows: np.ndarray
    models: dict[str, Any]
    classes: int
    encoder: Encoder | None = None

    def probabilities(self, X: Rows) -> np.ndarray:
        """Return the models' probabilities for `X`, with the shape (models, classes, rows)."""
        matrix = X if self.encoder is None else self.encoder.transform(X)
        result = np.zeros((len(self.models), self.classes, len(X)), np.float32)
        for out, model in zip(result, self.models.values(), strict=True):
            out[model.classes_] = model.predict_proba(matrix).T
        return result


class _Plan(NamedTuple):
    """A fold's `rows`, and the `training` rows of its models with their `labels`."""

    rows: np.ndarray
    training: np.ndarray
    labels: np.ndarray
    seed: int


class OneClass:
    """A classifier that always predicts one class, for training rows that have no other."""

    def __init__(self, label: int) -> None:
        self.classes_ = np.array([label])

    def predict_proba(self, X: Rows) -> np.ndarray:
        """Return a probability of 1 for each row, with the shape (rows, 1)."""
        return np.ones((len(X), 1))


def fold_numbers(
    y: np.ndarray, rng: np.random.Generator, hashes: np.ndarray, groups: np.ndarray | None
) -> np.ndarray:
    """Assign each row a fold, stratified by label, keeping duplicates and groups together."""
    return (grouped_positions(y, rng, hashes, groups) * FOLDS).astype(int)


def cross_fit(
    X: Rows,
    y: np.ndarray,
    hashes: np.ndarray,
    rng: np.random.Generator,
    make_models: Models,
    on_fold: Callable[[Fold], object] = lambda fold: None,
    *,
    groups: np.ndarray | None = None,
    classes: int | None = None,
    trusted: np.ndarray | None = None,
    encode: bool = True,
    keep_models: bool = True,
    fold_labels: FoldLabels | None = None,
) -> np.ndarray:
    """Return out-of-fold probabilities, with the shape (models, classes, rows).

    Rows with equal `hashes`, or of one group, share a fold. A DataFrame is encoded inside each
    fold, because an encoder learns from the labels too; without `encode`, the models get it as it
    is. If the mask `trusted` is given, the models learn from those rows alone. With
    `fold_labels`, each fold's models learn from labels of their own, in place of `y`.

    `on_fold` is called with each fitted `Fold`, which holds its models only with `keep_models`.
    """
    classes = classes or int(y.max()) + 1
    folds = fold_numbers(y, rng, hashes, groups)
    usable = np.ones(len(y), bool) if trusted is None else trusted
    result = np.zeros((len(make_models(len(y), classes, 0)), classes, len(y)), np.float32)
    plans = []
    for number in np.unique(folds):
        training = rng.permutation(np.flatnonzero((folds != number) & usable))[:MOST_TRAINING_ROWS]
        rows = np.flatnonzero(folds == number)
        labels = fold_labels(rows) if fold_labels else y
        plans.append(_Plan(rows, training.copy(), labels[training], int(rng.integers(2**31))))

    def fit_and_predict(plan: _Plan) -> tuple[Fold, list[np.ndarray]]:
        rows, training, labels, seed = plan
        fold = Fold(rows, make_models(len(training), classes, seed), classes)
        _fit(fold, X.take(training, axis=0), labels, encode)
        # Fitting may have loaded torch, which the earlier thread limit did not reach.
        with parallel.one_torch_thread():
            pieces = (X.take(rows[part], axis=0) for part in chunks(len(rows), classes))
            parts = [fold.probabilities(piece) for piece in pieces]
        return (fold if keep_models else Fold(rows, {}, classes)), parts

    size = int(X.memory_usage().sum()) if isinstance(X, pd.DataFrame) else X.nbytes
    trained_bytes = size * min(len(y), MOST_TRAINING_ROWS) // len(y)
    brief = len(y) < _MANY_ROWS
    # One thread gives the same figures on every machine, and is slowed least on a busy one.
    with parallel.one_thread():
        for fold, parts in parallel.map_in_workers(fit_and_predict, plans, trained_bytes, brief):
            result[:, :, fold.rows] = np.concatenate(parts, axis=2)
            on_fold(fold)
    return result


def _fit(fold: Fold, X: Rows, y: np.ndarray, encode: bool) -> None:
    """Fit a fold's encoder and models in place."""
    if len(np.unique(y)) < 2:
        fold.models = dict.fromkeys(fold.models, OneClass(y.max(initial=0)))
        return
    if encode and isinstance(X, pd.DataFrame):
        fold.encoder = Encoder()
        X = fold.encoder.fit_transform(X, y)
    fold.models = {name: model.fit(X, y) for name, model in fold.models.items()}
