"""The dropout network, on which MC dropout and one of the base models are built."""

from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from bnnoise.methods.method import Rng, Weights, method_dataclass
from bnnoise.methods.neural.classifier import PlainNetworkClassifier
from bnnoise.methods.neural.method import NetworkMethod
from bnnoise.validation import BelowOne

if TYPE_CHECKING:
    from bnnoise.methods.neural.modules.learner import ModuleNetwork


@method_dataclass
class DropoutMethod(NetworkMethod):
    """A network that drops each hidden unit with probability `dropout`, also when predicting.

    With `shared_masks`, a posterior sample is one thinned network for all rows, as in the other
    methods. Without, each row gets its own mask, as with `torch.nn.Dropout`.
    """

    dropout: BelowOne = 0.2
    shared_masks: bool = True

    dense_settings: ClassVar[tuple[str, ...]] = ("hidden", "dropout")

    def _fit(self, X: np.ndarray, y: np.ndarray, rng: Rng, weights: Weights = None) -> None:
        from bnnoise.methods.neural.training import Trainer

        network = self._new_network(X, rng)
        step = self._dropout().training_step(network, rng)
        self.history_ = Trainer(self, X, y, rng, weights).train(network, step, by_hand=True)
        self.network_ = network.finished()

    def _sample(self, X: np.ndarray, draws: int, rng: Rng) -> np.ndarray:
        return self._dropout().sample(self.network_, X, draws, rng)

    def _check_modules(self, modules: "ModuleNetwork", rows: np.ndarray) -> None:
        from bnnoise.methods.neural.modules.dropout import check_has_dropout

        check_has_dropout(modules)

    def _dropout(self) -> Any:
        """Return what drops the units in this kind of network."""
        from bnnoise.methods.neural.dense_dropout import DenseDropout
        from bnnoise.methods.neural.modules.dropout import ModuleDropout

        if self.network is None:
            return DenseDropout(self.dropout, self.shared_masks)
        return ModuleDropout(self.shared_masks)


@method_dataclass
class DropoutClassifier(DropoutMethod, PlainNetworkClassifier):
    """The dropout network on the plain cross-entropy, which needs no noise estimate."""
