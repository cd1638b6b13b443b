"""Out-of-fold predictions of a numeric target."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bnnoise import parallel
from bnnoise.data.encoders.encoder import Encoder
from bnnoise.data.task import Task
from bnnoise.inference.arrays import chunks
from bnnoise.inference.cross_fitting import MOST_TRAINING_ROWS, Rows

# This builds regressors by name, from the number of training rows and a seed.
Models = Callable[[int, int], dict[str, Any]]
_MANY_ROWS = 1000


@dataclass
class FittedModels:
    """Some regressors, with the encoder of their rows if those are a table."""

    models: dict[str, Any]
    encoder: Encoder | None = None

    def fit(self, X: Rows, y: np.ndarray) -> None:
        """Fit the encoder, and then the models."""
        matrix = self.fit_encoder(X, y)
        self.models = {name: model.fit(matrix, y) for name, model in self.models.items()}

    def fit_encoder(self, X: Rows, y: np.ndarray) -> np.ndarray:
        """Fit the encoder if one is needed, and return the training rows as a matrix."""
        if not isinstance(X, pd.DataFrame):
            return X
        self.encoder = Encoder()
        return self.encoder.fit_transform(X, Task.REGRESSION.strata(y))

    def predict(self, X: Rows) -> np.ndarray:
        """Return the models' expected values, with the shape (models, rows)."""
        matrix = X if self.encoder is None else self.encoder.transform(X)
        return np.array([model.predict(matrix) for model in self.models.values()], float)


def cross_fit(
    X: Rows,
    y: np.ndarray,
    folds: np.ndarray,
    rng: np.random.Generator,
    make_models: Models,
    trusted: np.ndarray | None = None,
    on_fold: Callable[[FittedModels], object] = lambda fold: None,
) -> np.ndarray:
    """Return out-of-fold predictions, with the shape (models, rows).

    `folds` has each row's fold. If the mask `trusted` is given, the models learn from those rows
    alone. `on_fold` is called with each fold's fitted models.
    """
    plans = []
    for number in np.unique(folds):
        # A table of one distinct row has one fold, which must learn from itself.
        others = (folds != number) | (folds == number).all()
        if trusted is not None and (others & trusted).any():
            others &= trusted
        training = rng.permutation(np.flatnonzero(others))[:MOST_TRAINING_ROWS]
        plans.append((np.flatnonzero(folds == number), training, int(rng.integers(2**31))))

    def fit_and_predict(
        plan: tuple[np.ndarray, np.ndarray, int],
    ) -> tuple[FittedModels, np.ndarray]:
        rows, training, seed = plan
        fold = FittedModels(make_models(len(training), seed))
        with parallel.one_thread():
            fold.fit(X.take(training, axis=0), y[training])
            parts = [fold.predict(X.take(rows[part], axis=0)) for part in chunks(len(rows), 1)]
        return fold, np.concatenate(parts, axis=1)

    size = int(X.memory_usage().sum()) if isinstance(X, pd.DataFrame) else X.nbytes
    trained_bytes = size * min(len(y), MOST_TRAINING_ROWS) // len(y)
    result = np.zeros((len(make_models(len(y), 0)), len(y)))
    with parallel.one_thread():
        done = parallel.map_in_workers(fit_and_predict, plans, trained_bytes, len(y) < _MANY_ROWS)
        for (rows, *_), (fold, predictions) in zip(plans, done, strict=True):
            result[:, rows] = predictions
            on_fold(fold)
    return result
