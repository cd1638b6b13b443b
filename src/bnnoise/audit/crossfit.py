"""Probabilities for each row from models that never saw it, nor a duplicate of it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier
from threadpoolctl import threadpool_limits

from bnnoise.data.splitting import stratified_positions
from bnnoise.methods.base import chunks
from bnnoise.methods.boosting import Boosting
from bnnoise.methods.mcd import MCDropout
from bnnoise.methods.regression import Likelihood, predict

FOLDS = 5
_MOST_TRAINING_ROWS = 100_000
MOST_ROWS_A_TREE = 8000
_MOST_BOOSTED_CLASSES = 15


class Logistic:
    """The mode of the linear model's posterior."""

    def __init__(self, prior_sigma: float) -> None:
        self.prior_sigma = prior_sigma

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        self.classes_, codes = np.unique(y, return_inverse=True)
        start = np.zeros((X.shape[1] + 1, len(self.classes_) if len(self.classes_) > 2 else 1))
        likelihood = Likelihood.of(X, codes, np.random.default_rng(0))
        self.weights_ = likelihood.mode(start, self.prior_sigma, steps=40)
        return self

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return predict(X, self.weights_[None])[0]


Models = Callable[[int, int, int], dict[str, Any]]


def diverse_models(rows: int, classes: int, seed: int) -> dict[str, Any]:
    """Quick models that err in different ways. Boosting grows a tree for each class, so with many
    classes it costs more than all the others together.
    """
    models = {
        "logistic": Logistic(0.3),
        "trees": extra_trees(rows, 4, seed),
        "mcd": MCDropout(
            hidden=(96, 96),
            dropout=0.1,
            learning_rate=0.005,
            batch_size=256 if rows > MOST_ROWS_A_TREE else 128,
            epochs=30,
            patience=3,
            draws=6,
            random_state=seed,
        ),
    }
    if classes <= _MOST_BOOSTED_CLASSES:
        models["boosting"] = Boosting(
            learning_rate=0.2, leaves=12, rounds=80, patience=5, random_state=seed
        )
    return models


def extra_trees(rows: int, leaf_rows: int, seed: int) -> ExtraTreesClassifier:
    sampled = rows > MOST_ROWS_A_TREE
    return ExtraTreesClassifier(
        40,
        min_samples_leaf=leaf_rows,
        bootstrap=sampled,
        max_samples=MOST_ROWS_A_TREE if sampled else None,
        random_state=seed,
    )


@dataclass
class Fold:
    """Models fitted without `rows`."""

    rows: np.ndarray
    models: dict[str, Any]
    classes: int

    def probabilities(self, X: np.ndarray) -> np.ndarray:
        """By model, class and row."""
        result = np.zeros((len(self.models), self.classes, len(X)), np.float32)
        for out, model in zip(result, self.models.values(), strict=True):
            out[model.classes_] = model.predict_proba(X).T
        return result


class _Constant:
    """For a fold whose other rows hold one class."""

    def __init__(self, label: int) -> None:
        self.classes_ = np.array([label])

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return np.ones((len(X), 1))


def cross_fit(
    X: np.ndarray,
    y: np.ndarray,
    hashes: np.ndarray,
    rng: np.random.Generator,
    make_models: Models = diverse_models,
    on_fold: Callable[[Fold], object] = lambda fold: None,
) -> np.ndarray:
    """Out-of-fold probabilities, by model, class and row. Rows with equal hashes share a fold."""
    classes = int(y.max()) + 1
    folds = (stratified_positions(y, rng, hashes) * FOLDS).astype(int)
    result = np.zeros((len(make_models(len(y), classes, 0)), classes, len(y)), np.float32)
    # One thread gives the same figures on every machine, and a busy one slows it least.
    with threadpool_limits(1):
        for number in np.unique(folds):
            others = rng.permutation(np.flatnonzero(folds != number))[:_MOST_TRAINING_ROWS]
            models = make_models(len(others), classes, int(rng.integers(2**31)))
            inputs, labels = X[others], y[others]
            if len(np.unique(labels)) > 1:
                models = {name: model.fit(inputs, labels) for name, model in models.items()}
            else:
                models = dict.fromkeys(models, _Constant(labels.max(initial=0)))
            fold = Fold(np.flatnonzero(folds == number), models, classes)
            for rows in (fold.rows[part] for part in chunks(len(fold.rows), classes)):
                result[:, :, rows] = fold.probabilities(X[rows])
            on_fold(fold)
    return result
