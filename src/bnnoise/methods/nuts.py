"""The No-U-Turn Sampler (Hoffman and Gelman, 2014): the linear model's exact posterior."""

from dataclasses import dataclass
from math import prod

import numpy as np

from bnnoise.methods.linear.classifier import LinearClassifier
from bnnoise.methods.regression import Likelihood
from bnnoise.settings import Count

_MOST_CORRELATED = 2000


@dataclass(kw_only=True, eq=False, repr=False)
class NUTS(LinearClassifier):
    """One chain of `tune` warm-up steps and `samples` kept ones, each over all training rows.

    It runs in coordinates whitened by the Laplace approximation, where trajectories are short.
    """

    tune: Count = 150
    samples: Count = 300

    def _fit(self, X: np.ndarray, y: np.ndarray, rng: np.random.Generator) -> None:
        from bnnoise.methods.linear.model import Shape, build, compile_mode, pm

        correlated = prod(self.weight_shape_) <= _MOST_CORRELATED
        centre, scale = self._start(Likelihood.of(X, y, rng), correlated)
        data = {"prior_sigma": self.prior_sigma, "centre": centre, "scale": scale}
        with build(Shape(*self.weight_shape_, correlated)) as model:
            for name, value in (data | self._model_data(X, y)).items():
                model[name].set_value(np.asarray(value, float, order="C"))
            # A fixed unit mass: so short a warm-up would only blur the whitening.
            step = pm.NUTS(
                scaling=np.ones(len(centre)),
                step_scale=1.0,
                rng=rng,
                compile_kwargs={"mode": compile_mode()},
            )
        point, kept, losses, divergences = {"z": rng.standard_normal(len(centre))}, [], [], 0
        for index in range(self.tune + self.samples):
            if index == self.tune:
                step.stop_tuning()
            point, (statistics,) = step.step(point)
            losses.append(-float(statistics["model_logp"]) / len(y))
            if index >= self.tune:
                kept.append(point["z"])
                divergences += statistics["diverging"]
        self.weights_ = centre + (np.array(kept) @ scale.T if correlated else kept * scale)
        self.history_ = {"negative log posterior per row": losses}
        self.extra_metrics_["divergences"] = float(divergences)

    def weight_draws(self, draws: int, rng: np.random.Generator) -> np.ndarray:
        return self.weights_[np.linspace(0, len(self.weights_) - 1, draws).round().astype(int)]
