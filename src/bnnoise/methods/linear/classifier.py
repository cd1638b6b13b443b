"""The base classes of the linear classifiers."""

from typing import Any, Literal

import numpy as np

from bnnoise.inference.arrays import chunks
from bnnoise.methods.base import WeightedClassifier
from bnnoise.methods.linear.method import LinearMethod, VariationalMethod
from bnnoise.methods.method import Groups, Rng, Weights, method_dataclass
from bnnoise.methods.noise_estimate import estimate_before_fit
from bnnoise.methods.softmax_regression import outputs_for, predict

_MOST_JUDGED_ROWS, _JUDGING_DRAWS = 20_000, 20


@method_dataclass
class LinearClassifier(LinearMethod, WeightedClassifier):
    """Softmax regression (logistic for two classes) with N(0, prior_sigma²) priors.

    With `loss="flips"` it fits `flip_model` and predicts the true class.
    """

    loss: Literal["ce", "flips"] = "ce"

    @staticmethod
    def flip_model(inputs: int, classes: int, learned_scale: bool) -> Any:
        """Build the PyMC model of `loss="flips"`. Override this to fit another model.

        Your model must keep the data `x`, `labels`, `prior_flips` and `prior_sigma`, and the
        variables `weights` and `flips`. The easiest way is to add to the model that this returns.

        Parameters
        ----------
        inputs : int
            The number of features, plus one for the bias.
        classes : int
            The number of classes.
        learned_scale : bool
            Whether the prior's scale is multiplied by a variable, named `scale_factor`.

        Returns
        -------
        pymc.Model
            The model, whose data are placeholders until it is fitted.
        """
        from bnnoise.methods.linear.flip_model import flip_model

        return flip_model(inputs, classes, learned_scale)

    def _fit_all(self, X: Any, y: np.ndarray, rng: Rng, groups: Groups, **extras: Any) -> None:
        from bnnoise.methods.linear.flat_model import ModelSpec
        from bnnoise.methods.linear.likelihoods import FlipLikelihood, PlainLikelihood

        shape = self.weight_shape_
        likelihood = PlainLikelihood(shape, self.prior_sigma)
        if self.loss == "flips":
            self.prior_flips_ = estimate_before_fit(X, y, rng, groups).counts
            recipe = ModelSpec(self.flip_model, shape[0], len(self.classes_))
            likelihood = FlipLikelihood(shape, self.prior_sigma, self.prior_flips_, recipe)
        self._fit_through(likelihood, X, y, rng, **extras)
        if isinstance(likelihood, FlipLikelihood):
            self.flip_draws_, self.flips_ = likelihood.flip_draws, likelihood.flip_draws.mean(0)
            self.noise_rate_ = self._wrong_share(X, y, rng, **extras)
            self.extra_metrics_["estimated_noise_rate"] = self.noise_rate_

    def _wrong_share(
        self, X: np.ndarray, y: np.ndarray, rng: Rng, weights: Weights = None
    ) -> float:
        """Return the share of the training labels that the fitted model takes to be wrong."""
        rows = rng.permutation(len(y))[:_MOST_JUDGED_ROWS]
        parts = (rows[part] for part in chunks(len(rows), _JUDGING_DRAWS * len(self.classes_)))
        true_class = np.vstack([self._draw(X[part], _JUDGING_DRAWS).mean(0) for part in parts])
        joint = true_class * self.flips_.T[y[rows]] + 1e-30
        right = joint[np.arange(len(rows)), y[rows]] / joint.sum(1)
        return 1 - float(np.average(right, weights=None if weights is None else weights[rows]))

    @property
    def weight_shape_(self) -> tuple[int, int]:
        """The shape of the weights: the inputs, of which the last is the bias, and the outputs."""
        return self.n_features_in_ + 1, outputs_for(len(self.classes_))

    def _sample(self, X: np.ndarray, draws: int, rng: Rng) -> np.ndarray:
        return predict(X, self.weight_draws(draws, rng).reshape(draws, *self.weight_shape_))


@method_dataclass
class VariationalClassifier(VariationalMethod, LinearClassifier):
    """Softmax regression that is fitted by ADVI."""
