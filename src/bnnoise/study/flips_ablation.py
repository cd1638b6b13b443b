"""The parts of MC dropout with `loss=flips`, each on its own, for the study's ablation.

`loss=flips` first runs a *pilot*: cross-fitted base models and the noise model. The network then
takes two things from it: a transition matrix for its likelihood, and the held-out rows' probable
true classes, by which it stops training. With one seed, the networks here all start from the same
weights, see the same batches and share their pilot.
"""

from typing import Any, Literal

import numpy as np

from bnnoise.methods.base_models.collection import diverse_models
from bnnoise.methods.mcd import MCDropout
from bnnoise.methods.method import Groups, Rng, method_dataclass
from bnnoise.methods.noise_aware import NoiseAware
from bnnoise.methods.noise_estimate import EstimatedNoise


@method_dataclass
class LikelihoodAlone(MCDropout):
    """It trains through the pilot's matrix, and stops by the likelihood of the noisy labels."""

    loss: Literal["flips"] = "flips"

    def _estimate_noise(self, X: Any, y: np.ndarray, rng: Rng, groups: Groups) -> EstimatedNoise:
        return super()._estimate_noise(X, y, rng, groups)._replace(true_class=None)


@method_dataclass
class StoppingAlone(MCDropout):
    """It trains on the plain cross-entropy, and stops by the pilot's true classes."""

    loss: Literal["flips"] = "flips"

    def _estimate_noise(self, X: Any, y: np.ndarray, rng: Rng, groups: Groups) -> EstimatedNoise:
        noise = super()._estimate_noise(X, y, rng, groups)
        return noise._replace(flips=np.eye(len(noise.flips)))


@method_dataclass
class TrueMatrix(MCDropout):
    """The ceiling: `loss=flips` with the matrix of the injected noise in place of the pilot's.

    A run sets `injected_flips` to its counts of rows, by true class and label.
    """

    loss: Literal["flips"] = "flips"
    injected_flips: Any = None

    def _estimate_noise(self, X: Any, y: np.ndarray, rng: Rng, groups: Groups) -> EstimatedNoise:
        counts = np.array(self.injected_flips, float)[np.ix_(self.classes_, self.classes_)]
        # A class that occurs only as a wrong label has no rows of its own.
        counts += np.diag(counts.sum(1) == 0)
        flips = counts / counts.sum(1, keepdims=True)
        return super()._estimate_noise(X, y, rng, groups)._replace(flips=flips)


@method_dataclass
class PilotAlone(NoiseAware):
    """The pilot's own prediction: `noise_aware` with only the pilot's base models."""

    def _base_models(self, rows: int, classes: int, seed: int) -> dict[str, Any]:
        return diverse_models(rows, classes, seed)
