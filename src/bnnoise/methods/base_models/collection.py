"""The sets of base models that the audit and `noise_aware` cross-fit."""

from typing import Any, Self

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier

from bnnoise.methods.boosting import Boosting
from bnnoise.methods.neural.classifier import OneNetwork
from bnnoise.methods.neural.dropout import DropoutClassifier
from bnnoise.methods.softmax_regression import TableLikelihood, outputs_for, predict

MOST_ROWS_A_TREE = 8000
_MOST_BOOSTED_CLASSES = 15
_MOST_DISCRIMINANT_ROWS, _MOST_DISCRIMINANT_COLUMNS = 20_000, 2000
_FLATTENING = 3


class Logistic:
    """Softmax regression, at the mode of its posterior under N(0, prior_sigma²) priors."""

    def __init__(self, prior_sigma: float) -> None:
        self.prior_sigma = prior_sigma

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        """Fit the model to the rows."""
        self.classes_, codes = np.unique(y, return_inverse=True)
        start = np.zeros((X.shape[1] + 1, outputs_for(len(self.classes_))))
        likelihood = TableLikelihood.of(X, codes, np.random.default_rng(0))
        self.weights_ = likelihood.mode(start, self.prior_sigma, steps=40)
        return self

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        """Return class probabilities of shape (rows, classes)."""
        return predict(X, self.weights_[None])[0]


def audit_models(rows: int, classes: int, seed: int) -> dict[str, Any]:
    """Return smaller forms of `diverse_models`, which rank the rows about as well.

    The audit needs only that ranking, and people wait for it.
    """
    models = diverse_models(rows, classes, seed)
    models["trees"].set_params(n_estimators=14)
    del models["mcd"]
    models["network"] = OneNetwork(
        hidden=(64, 64),
        learning_rate=0.01,
        batch_size=int(np.clip(rows // 40, 128, 512)),
        epochs=30,
        patience=2,
        random_state=seed,
    )
    if "boosting" in models:
        models["boosting"].set_params(learning_rate=0.35, leaves=10, rounds=40, patience=3)
    return models


def diverse_models(rows: int, classes: int, seed: int) -> dict[str, Any]:
    """Return quick, unfitted models that err in different ways, by name.

    Boosting grows a tree for each class. With many classes it would cost more than all the others
    together, so it is then left out.
    """
    models = {
        "logistic": Logistic(0.3),
        "trees": extra_trees(rows, 4, seed),
        "mcd": DropoutClassifier(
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


class Discriminant:
    """Linear discriminant analysis with a shrunk covariance.

    It follows the rows' clusters, whereas models that fit a boundary follow the labels. Its logits
    are flattened, and the class model scales them.
    """

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        """Fit the model to the rows."""
        self.classes_, codes = np.unique(y[:_MOST_DISCRIMINANT_ROWS], return_inverse=True)
        X = X[:_MOST_DISCRIMINANT_ROWS].astype(float)
        means = np.array([X[codes == code].mean(0) for code in range(len(self.classes_))])
        X -= means[codes]
        spread = (X**2).mean() + 1e-6
        if X.shape[1] <= _MOST_DISCRIMINANT_COLUMNS:
            weights = np.linalg.solve(X.T @ X / len(X) + spread * np.eye(X.shape[1]), 2 * means.T)
        else:
            weights = means.T / spread
        biases = np.log(np.bincount(codes)) - np.einsum("kd,dk->k", means, weights) / 2
        self.weights_ = np.vstack([weights, biases]) / _FLATTENING
        return self

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        """Return class probabilities of shape (rows, classes)."""
        if len(self.classes_) == 1:
            return np.ones((len(X), 1))
        return predict(X, self.weights_[None])[0]


def smoothing_models(rows: int, classes: int, seed: int) -> dict[str, Any]:
    """Return the models for the annotators' first consensus.

    They are quick, and too stiff to learn the mistakes that annotators share.
    """
    trees = extra_trees(rows, 4, seed)
    return {"shrunk logistic": Logistic(0.08), "discriminant": Discriminant(), "trees": trees}


def consensus_models(rows: int, classes: int, seed: int) -> dict[str, Any]:
    """Return the diverse and the smoothing models together."""
    return diverse_models(rows, classes, seed) | smoothing_models(rows, classes, seed)


def extra_trees(rows: int, leaf_rows: int, seed: int) -> ExtraTreesClassifier:
    """Return an unfitted forest, each of whose trees sees at most `MOST_ROWS_A_TREE` rows."""
    sampled = rows > MOST_ROWS_A_TREE
    return ExtraTreesClassifier(
        40,
        min_samples_leaf=leaf_rows,
        bootstrap=sampled,
        max_samples=MOST_ROWS_A_TREE if sampled else None,
        random_state=seed,
    )


def regularised_models(rows: int, seed: int) -> dict[str, Any]:
    """Return models that are too heavily regularised to learn many wrong labels."""
    tree_rows = min(rows, MOST_ROWS_A_TREE)
    return {
        "shrunk logistic": Logistic(0.08),
        "coarse trees": extra_trees(rows, max(10, tree_rows // 120), seed),
        # A split must gain more than it would by chance, which on noisy labels few do.
        "pruned trees": extra_trees(rows, 12, seed).set_params(
            min_impurity_decrease=2.5 / max(1, tree_rows), max_features=0.3
        ),
    }
