"""The base classes of the linear methods, for either task."""

from math import prod
from typing import TYPE_CHECKING, Any

import numpy as np

from bnnoise.methods.method import BayesianMethod, Rng, Weights, method_dataclass
from bnnoise.validation import Count, Positive

if TYPE_CHECKING:
    from bnnoise.methods.linear.likelihoods import LinearLikelihood

_NOISE_DRAWS = 200


@method_dataclass
class LinearMethod(BayesianMethod):
    """A linear model whose weights have N(0, prior_sigma²) priors.

    A subclass's `_fit` need not know the task or the loss: it works through `self._likelihood`,
    which the classifier or the regressor sets for the length of the fit.
    """

    prior_sigma: Positive = 1.0

    engine = "bnnoise.methods.linear.advi"

    def _fit_through(
        self, likelihood: "LinearLikelihood", X: np.ndarray, y: np.ndarray, rng: Rng, **extras: Any
    ) -> None:
        """Call `_fit` with this `_likelihood`, which is then dropped because it refers to PyMC."""
        self._likelihood = likelihood
        self._fit(X, y, rng, **extras)
        del self._likelihood

    @property
    def weight_shape_(self) -> tuple[int, int]:
        """The shape of the weights: the inputs, of which the last is the bias, and the outputs."""
        raise NotImplementedError

    def weight_draws(self, draws: int, rng: Rng) -> np.ndarray:
        """Return posterior samples of the weights.

        Parameters
        ----------
        draws : int
            The number of posterior samples.
        rng : numpy.random.Generator
            The source of random numbers.

        Returns
        -------
        ndarray of shape (draws, n_weights)
            The flat weights. Each row can be reshaped to `weight_shape_`.
        """
        raise NotImplementedError


@method_dataclass
class VariationalMethod(LinearMethod):
    """A linear method that runs ADVI with Adam, from the posterior's mode.

    It stops when the ELBO stops rising or `steps` run out. After `fit`, the flat weights are
    `mean_ + scale_ · ε`, with `ε` standard normal.
    """

    steps: Count = 20_000
    learning_rate: Positive = 0.03
    batch_size: Count = 1024

    def _converge(
        self,
        X: np.ndarray,
        y: np.ndarray,
        rng: Rng,
        start: tuple[np.ndarray, np.ndarray],
        annealing_steps: int = 0,
        weights: Weights = None,
    ) -> None:
        """Run ADVI from `start`, which is a centre and a scale, and set `mean_` and `scale_`."""
        from bnnoise.methods.linear.advi import Advi

        centre, scale = start
        likelihood = self._likelihood
        learned_scale = len(centre) > likelihood.size
        shape = likelihood.shape(scale.ndim == 2, learned_scale, weights is not None)
        # Larger tables have narrower posteriors, which need steadier gradients.
        size = min(len(y), max(self.batch_size, len(y) // 200))

        def next_batch() -> dict[str, np.ndarray]:
            rows = rng.choice(len(y), size, replace=False)
            return likelihood.data(X[rows], y[rows], None if weights is None else weights[rows])

        with Advi.with_adam(shape).started(rng) as advi:
            advi.set(prior_sigma=self.prior_sigma, centre=centre, scale=scale, **next_batch())
            batches = next_batch if size < len(y) else None
            losses, converged = advi.converge(
                self.steps, self.learning_rate, len(y) / size, batches, annealing_steps
            )
            mean, root = advi.gaussian()
        self.mean_ = centre + (scale @ mean if shape.correlated else scale * mean)
        self.scale_ = scale @ root if shape.correlated else scale * root
        self.history_ = {"negative ELBO per row": [loss / len(y) for loss in losses]}
        self.extra_metrics_["converged"] = float(converged)
        likelihood.keep_noise(lambda: self.weight_draws(_NOISE_DRAWS, rng))
        # Predicting needs none of the variables between the weights and the learned scale.
        kept = np.r_[: prod(self.weight_shape_), likelihood.size : len(centre)]
        self.mean_, self.scale_ = self.mean_[kept], self.scale_[kept]

    def weight_draws(self, draws: int, rng: Rng) -> np.ndarray:
        """Sample weights from the fitted Gaussian.

        Parameters
        ----------
        draws : int
            The number of posterior samples.
        rng : numpy.random.Generator
            The source of random numbers.

        Returns
        -------
        ndarray of shape (draws, n_weights)
            The flat weights. Each row can be reshaped to `weight_shape_`.
        """
        noise = rng.standard_normal((draws, self.scale_.shape[-1]))
        offsets = noise @ self.scale_.T if self.scale_.ndim == 2 else noise * self.scale_
        return self.mean_ + offsets
