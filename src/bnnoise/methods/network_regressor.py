"""The base class of the network regressors."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np

from bnnoise.inference.numbers.likelihoods import Likelihood
from bnnoise.methods.method import Rng, method_dataclass
from bnnoise.methods.neural.method import NetworkMethod
from bnnoise.methods.regressor import BayesianRegressor
from bnnoise.validation import Count, Positive

if TYPE_CHECKING:
    from bnnoise.methods.neural.objectives import Objective


@method_dataclass
class NetworkRegressor(NetworkMethod, BayesianRegressor):
    """A network whose outputs are those of a likelihood.

    A number can be learnt ever more exactly, so training runs longer than it does for classes. A
    smooth activation follows a smooth function better, and bends less easily towards an outlier.
    """

    hidden: Sequence[Count] = (64, 64)
    activation: Literal["silu", "relu"] = "silu"
    learning_rate: Positive = 0.01
    epochs: Count = 600
    patience: Count = 30

    gives_logits = False
    dense_settings: ClassVar[tuple[str, ...]] = ("hidden", "activation")

    @property
    def _dense_options(self) -> dict[str, Any]:
        return {"gives_logits": False, "activation": self.activation}

    def _output_count(self, classes: int | None = None) -> int:
        return Likelihood(self.likelihood).outputs

    def _objective(self, X: np.ndarray, y: np.ndarray, rng: Rng) -> "Objective":
        from bnnoise.methods.neural.objectives import NumberObjective

        return NumberObjective(self.likelihood_, y, self._held_out)
