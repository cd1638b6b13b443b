"""The plain network classifier, on which the others and the audit's base models are built."""

from typing import TYPE_CHECKING

import numpy as np

from bnnoise.methods.base import WeightedClassifier
from bnnoise.methods.method import Rng, Weights, method_dataclass
from bnnoise.methods.neural.method import NetworkMethod

if TYPE_CHECKING:
    from bnnoise.methods.neural.losses import Loss
    from bnnoise.methods.neural.objectives import Objective


@method_dataclass
class PlainNetworkClassifier(NetworkMethod, WeightedClassifier):
    """A network that is trained on the cross-entropy.

    It needs no noise estimate, so the base models that make the estimate can be built on it.
    Methods derive from `NetworkClassifier`, which adds the other losses.
    """

    def make_loss(self) -> "Loss":
        """Return the loss to train on."""
        from bnnoise.methods.neural.losses import CrossEntropy

        return CrossEntropy()

    def _output_count(self, classes: int | None = None) -> int:
        return classes or len(self.classes_)

    def _objective(self, X: np.ndarray, y: np.ndarray, rng: Rng) -> "Objective":
        from bnnoise.methods.neural.objectives import ClassObjective

        believed = getattr(self, "believed_classes_", None)
        return ClassObjective(self.make_loss(), X, y, rng, self.validation, believed)


@method_dataclass
class OneNetwork(PlainNetworkClassifier):
    """One network with no posterior, which Adam trains on the cross-entropy."""

    has_posterior = False

    def _fit(self, X: np.ndarray, y: np.ndarray, rng: Rng, weights: Weights = None) -> None:
        from bnnoise.methods.neural.training import Trainer

        network = self._new_network(X, rng)
        Trainer(self, X, y, rng, weights).train(network, by_hand=True)
        self.network_ = network.finished()

    def _sample(self, X: np.ndarray, draws: int, rng: Rng) -> np.ndarray:
        return self.network_.predict(X).repeat(draws, axis=0)
