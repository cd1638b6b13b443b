"""What the classifiers built on the PyMC model share."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from bnnoise.methods.base import WeightedClassifier, Weights
from bnnoise.methods.regression import Likelihood, one_hot, predict, with_bias
from bnnoise.settings import Count, Positive


@dataclass(kw_only=True, eq=False, repr=False)
class LinearClassifier(WeightedClassifier):
    """Softmax regression (logistic for two classes) with N(0, prior_sigma²) priors."""

    prior_sigma: Positive = 1.0

    engine: ClassVar[str] = "bnnoise.methods.linear.advi"

    def weight_draws(self, draws: int, rng: np.random.Generator) -> np.ndarray:
        """Flat posterior weights, a row for each draw."""
        raise NotImplementedError

    @property
    def weight_shape_(self) -> tuple[int, int]:
        """Inputs, the bias among them, and outputs."""
        return self.n_features_in_ + 1, len(self.classes_) if len(self.classes_) > 2 else 1

    def _sample(self, X: np.ndarray, draws: int, rng: np.random.Generator) -> np.ndarray:
        return predict(X, self.weight_draws(draws, rng).reshape(draws, *self.weight_shape_))

    def _model_data(
        self, X: np.ndarray, y: np.ndarray, weights: Weights = None
    ) -> dict[str, np.ndarray]:
        data = {"x": with_bias(X).T, "targets": one_hot(y, self.weight_shape_[1])}
        return data if weights is None else data | {"counts": weights}

    def _start(self, likelihood: Likelihood, correlated: bool) -> tuple[np.ndarray, np.ndarray]:
        """The posterior's mode, and its scale there: a vector, or a matrix if `correlated`."""
        mode = likelihood.mode(np.zeros(self.weight_shape_), self.prior_sigma)
        if correlated:
            return mode.ravel(), likelihood.covariance_root(mode, self.prior_sigma)
        precision = likelihood.curvature_diagonal(mode) + self.prior_sigma**-2
        return mode.ravel(), precision.ravel() ** -0.5


@dataclass(kw_only=True, eq=False, repr=False)
class VariationalClassifier(LinearClassifier):
    """ADVI from the posterior's mode, with Adam, until the ELBO stops rising or `steps` run out.

    After `fit`, flat weights are `mean_ + scale_ · ε` with ε standard normal.
    """

    steps: Count = 20_000
    learning_rate: Positive = 0.03
    batch_size: Count = 1024

    def _converge(
        self,
        X: np.ndarray,
        y: np.ndarray,
        rng: np.random.Generator,
        start: tuple[np.ndarray, np.ndarray],
        annealing_steps: int = 0,
        weights: Weights = None,
    ) -> None:
        from bnnoise.methods.linear.advi import Advi, Shape

        centre, scale = start
        inputs, outputs = self.weight_shape_
        learned_scale = len(centre) > inputs * outputs
        shape = Shape(inputs, outputs, scale.ndim == 2, learned_scale, weights is not None)
        # Larger tables have narrower posteriors, which need steadier gradients.
        size = min(len(y), max(self.batch_size, len(y) // 200))

        def next_batch() -> dict[str, np.ndarray]:
            rows = rng.choice(len(y), size, replace=False)
            return self._model_data(X[rows], y[rows], None if weights is None else weights[rows])

        with Advi.with_adam(shape).started(rng) as advi:
            advi.set(prior_sigma=self.prior_sigma, centre=centre, scale=scale, **next_batch())
            losses, converged = advi.converge(
                self.steps,
                self.learning_rate,
                len(y) / size,
                next_batch if size < len(y) else None,
                annealing_steps,
            )
            mean, root = advi.gaussian()
        self.mean_ = centre + (scale @ mean if shape.correlated else scale * mean)
        self.scale_ = scale @ root if shape.correlated else scale * root
        self.history_ = {"negative ELBO per row": [loss / len(y) for loss in losses]}
        self.extra_metrics_["converged"] = float(converged)

    def weight_draws(self, draws: int, rng: np.random.Generator) -> np.ndarray:
        noise = rng.standard_normal((draws, len(self.mean_)))
        offsets = noise @ self.scale_.T if self.scale_.ndim == 2 else noise * self.scale_
        return self.mean_ + offsets
