"""The base models for rows with several axes, such as images: the user's network and a forest."""

from typing import Any, Self

import numpy as np

from bnnoise.methods.base_models.collection import extra_trees
from bnnoise.methods.neural.classifier import OneNetwork, PlainNetworkClassifier

# Each fold trains the network anew, so it stops sooner than the method itself does.
_MOST_EPOCHS, _PATIENCE = 30, 2


class _OnFlatRows:
    """Gives a classifier its rows in `input_shape`, since cross-fitting passes them flat."""

    def __init__(self, classifier: OneNetwork, input_shape: tuple[int, ...]) -> None:
        self.classifier, self.input_shape = classifier, input_shape

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        self.classes_ = self.classifier.fit(X.reshape(-1, *self.input_shape), y).classes_
        return self

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return self.classifier.predict_proba(X.reshape(-1, *self.input_shape))


def array_models(
    method: PlainNetworkClassifier, input_shape: tuple[int, ...], rows: int, classes: int, seed: int
) -> dict[str, Any]:
    """Return the method's network and a forest, unfitted, by name."""
    network = OneNetwork(
        network=method.network,
        learning_rate=method.learning_rate,
        batch_size=method.batch_size,
        epochs=min(method.epochs, _MOST_EPOCHS),
        patience=_PATIENCE,
        device=method.device,
        random_state=seed,
    )
    return {"network": _OnFlatRows(network, input_shape), "trees": extra_trees(rows, 4, seed)}
