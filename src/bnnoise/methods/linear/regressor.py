"""The base class of the linear regressors."""

from dataclasses import replace
from typing import Any

import numpy as np

from bnnoise.inference.numbers.likelihoods import Likelihood
from bnnoise.methods.linear.method import LinearMethod
from bnnoise.methods.method import Groups, Rng, Weights, method_dataclass
from bnnoise.methods.regression_noise import share_of_gross_errors
from bnnoise.methods.regressor import BayesianRegressor
from bnnoise.methods.softmax_regression import with_bias

_JUDGING_DRAWS = 100


@method_dataclass
class LinearRegressor(LinearMethod, BayesianRegressor):
    """Linear regression, whose posterior covers the parameters of the noise too."""

    def _fit_all(self, X: Any, y: np.ndarray, rng: Rng, groups: Groups, **extras: Any) -> None:
        from bnnoise.methods.linear.likelihoods import NumberLikelihood

        if self.likelihood_.outputs == 2 and not self.likelihood_.is_scale_known:
            # The spread has a bias of its own, against which a free scale could drift without end.
            plain = NumberLikelihood((X.shape[1] + 1, 1), self.prior_sigma, Likelihood())
            centre, _ = plain.start_on(X, y, rng, extras.get("weights"), correlated=False)
            scale = plain.noise.errors(centre[-1:]).scale
            self.likelihood_ = Likelihood(self.likelihood, scale, is_scale_known=True)
        likelihood = NumberLikelihood(self.weight_shape_, self.prior_sigma, self.likelihood_)
        self._fit_through(likelihood, X, y, rng, **extras)
        self.errors_ = self.likelihood_.errors(likelihood.parameters)

    def _fit_noise(self, X: Any, y: np.ndarray, weights: Weights) -> None:
        """Keep the posterior's noise, with the share of gross errors among these very rows."""
        mean = self.weight_draws(_JUDGING_DRAWS, np.random.default_rng(self.draw_seed_)).mean(0)
        outputs = with_bias(X) @ mean.reshape(self.weight_shape_).astype(np.float32)
        share = share_of_gross_errors(self.errors_, outputs.astype(float), y, weights)
        self.errors_ = replace(self.errors_, gross_share=share)

    @property
    def weight_shape_(self) -> tuple[int, int]:
        """The shape of the weights: the inputs, of which the last is the bias, and the outputs."""
        return self.n_features_in_ + 1, self.likelihood_.outputs

    def _sample(self, X: np.ndarray, draws: int, rng: Rng) -> np.ndarray:
        weights = self.weight_draws(draws, rng).reshape(draws, *self.weight_shape_)
        return with_bias(X).astype(float) @ weights
