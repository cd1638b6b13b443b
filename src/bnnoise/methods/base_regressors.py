"""The base models for a numeric target, which the audit and `noise_aware` cross-fit."""

from typing import Any, Self

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor, HistGradientBoostingRegressor

from bnnoise.methods.base_models.collection import MOST_ROWS_A_TREE
from bnnoise.methods.boosting import BoostingRegressor
from bnnoise.methods.mlp import MLPRegressor
from bnnoise.methods.softmax_regression import with_bias

_PENALTIES = np.logspace(-4, 1, 11)
_MOST_SOLVED_COLUMNS = 2000


class Ridge:
    """Ridge regression, whose penalty generalised cross-validation chooses."""

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        """Fit the model to the rows. Of very many columns, the most correlated ones are used."""
        centre, deviations = X.mean(0), y - y.mean()
        products = deviations.astype(np.float32) @ X
        used = np.sort(np.argsort(-np.abs(products))[:_MOST_SOLVED_COLUMNS])
        centred = (X[:, used] - centre[used]).astype(float)
        values, vectors = np.linalg.eigh(centred.T @ centred)
        values, projected = values.clip(0), vectors.T @ (deviations @ centred)
        shrunk = values + len(y) * _PENALTIES[:, None]
        squares = deviations @ deviations - (projected**2 * (2 / shrunk - values / shrunk**2)).sum(
            1
        )
        left = np.maximum(len(y) - 1 - (values / shrunk).sum(1), 1)
        slopes = np.zeros(X.shape[1])
        slopes[used] = vectors @ (projected / shrunk[np.argmin(squares / left**2)])
        self.weights_ = np.append(slopes, y.mean() - centre @ slopes)[:, None]
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        """Return each row's expected value."""
        return with_bias(X) @ self.weights_[:, 0]


def robust_trees(rows: int, seed: int) -> dict[str, Any]:
    """Return quick boosting on the absolute error, which gross errors hardly move."""
    model = HistGradientBoostingRegressor(
        loss="absolute_error",
        learning_rate=0.3,
        max_iter=50,
        max_leaf_nodes=12,
        min_samples_leaf=int(np.clip(rows // 50, 2, 20)),
        early_stopping=False,
        random_state=seed,
    )
    return {"boosting": model}


def robust_network(rows: int, seed: int) -> dict[str, Any]:
    """Return a briefly trained network whose likelihood allows for gross errors."""
    model = MLPRegressor(
        likelihood="mixture", batch_size=_batch_size(rows), epochs=_epochs(rows, 30), patience=8
    )
    return {"network": model.set_params(random_state=seed)}


def diverse_models(rows: int, seed: int) -> dict[str, Any]:
    """Return unfitted models that err in different ways, for rows without gross errors."""
    return {
        "ridge": Ridge(),
        "trees": _forest(rows, seed),
        "boosting": BoostingRegressor(leaves=16, rounds=400, patience=15, random_state=seed),
        "network": MLPRegressor(
            batch_size=_batch_size(rows), epochs=_epochs(rows, 80), patience=12, random_state=seed
        ),
    }


def spread_forest(rows: int, seed: int) -> ExtraTreesRegressor:
    """Return an unfitted forest with large leaves, which also predicts its rows out of bag."""
    return _forest(rows, seed).set_params(
        n_estimators=40,
        min_samples_leaf=int(np.clip(rows // 50, 5, 30)),
        bootstrap=True,
        oob_score=True,
    )


def _forest(rows: int, seed: int) -> ExtraTreesRegressor:
    """Return an unfitted forest, each of whose trees sees at most `MOST_ROWS_A_TREE` rows."""
    sampled = rows > MOST_ROWS_A_TREE
    return ExtraTreesRegressor(
        30,
        min_samples_leaf=2,
        max_features=0.7,
        bootstrap=sampled,
        max_samples=MOST_ROWS_A_TREE if sampled else None,
        random_state=seed,
    )


def _batch_size(rows: int) -> int:
    return 256 if rows > MOST_ROWS_A_TREE else 128


def _epochs(rows: int, of_small_table: int) -> int:
    """Return fewer epochs where they are long, so that the time grows slower than the rows."""
    return round(of_small_table / max(1, rows / 3200) ** 0.5)
