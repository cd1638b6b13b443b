"""A wrapper that gives any scikit-learn regressor a predictive distribution."""

import inspect
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
from sklearn.base import clone

from bnnoise.inference.numbers.likelihoods import output_for_spread
from bnnoise.methods.global_seeds import global_seeds
from bnnoise.methods.input_shapes import takes_arrays
from bnnoise.methods.method import Groups, Rng, Weights, cycle, fit_with_groups, method_dataclass
from bnnoise.methods.predictions import checked_outputs, has_posterior
from bnnoise.methods.regressor import BayesianRegressor


@method_dataclass
class AnyRegressor(BayesianRegressor):
    """A user's regressor, with seeded global generators, checked output and a model of the noise.

    A first fit without a fifth of the rows shows how large the errors are, and a second has all
    rows. The regressor's `sample(X, draws)` gives posterior samples, if it has one. Otherwise its
    `predict(X, return_std=True)`, if it has that, says in which rows the errors are larger.
    """

    regressor: Any = None

    validation = 0.2

    @property
    def has_posterior(self) -> bool:  # type: ignore[override]
        """Whether the regressor's samples differ from each other."""
        return has_posterior(self.regressor)

    @property
    def takes_arrays(self) -> bool:
        """Whether the regressor wants each row in its own shape."""
        return takes_arrays(self.regressor)

    def _seeded(self, seed: int) -> AbstractContextManager[None]:
        return global_seeds(seed)

    def _fit_all(self, X: Any, y: np.ndarray, rng: Rng, groups: Groups, **extras: Any) -> None:
        self._groups = groups
        self._fit_on(X, ~self._held_out)

    def _fit_noise(self, X: Any, y: np.ndarray, weights: Weights) -> None:
        super()._fit_noise(X, y, weights)
        if self._held_out.any():
            self._fit_on(X, np.ones(len(y), bool))
        del self._groups
        self.history_ = getattr(self.regressor_, "history_", {})
        self.extra_metrics_ |= getattr(self.regressor_, "extra_metrics_", {})

    def _fit_on(self, X: Any, rows: np.ndarray) -> None:
        """Fit a copy of the regressor on some rows, with the targets in their own unit."""
        self.regressor_ = clone(self.regressor)
        groups = None if self._groups is None else self._groups[rows]
        fit_with_groups(self.regressor_, X[rows], self._targets[rows], groups)
        self.usual_std_ = 0.0
        if "return_std" in inspect.signature(self.regressor_.predict).parameters:
            stds = self.regressor_.predict(X[:1000], return_std=True)[1]
            self.usual_std_ = float(np.median(stds))

    def _sample(self, X: np.ndarray, draws: int, rng: Rng) -> np.ndarray:
        scale = self.target_scale_
        outputs = outputs_of(self.regressor_, X, draws, self.usual_std_)
        outputs[..., 0] = scale.standardised(outputs[..., 0])
        return cycle(outputs, draws)


def outputs_of(regressor: Any, X: np.ndarray, draws: int, usual_std: float) -> np.ndarray:
    """Return a regressor's values, and perhaps its spreads, as (draws or 1, rows, outputs)."""
    name = type(regressor).__name__
    if hasattr(regressor, "sample"):
        return checked_outputs(regressor.sample(X, draws), (draws, len(X)), f"{name}.sample").copy()
    if usual_std > 0:
        values, stds = regressor.predict(X, return_std=True)
        given = np.column_stack([values, output_for_spread(np.maximum(stds / usual_std, 1e-9))])
    else:
        given = regressor.predict(X)
    return checked_outputs([given], (1, len(X)), f"{name}.predict")
