"""The base class of the regressors: scikit-learn's, which also give a predictive distribution."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.utils import check_array

from bnnoise.inference.arrays import chunks
from bnnoise.inference.numbers.forecast import Forecast
from bnnoise.inference.numbers.likelihoods import LikelihoodName
from bnnoise.inference.numbers.target_scale import TargetScale
from bnnoise.methods import regression_noise, regression_rows
from bnnoise.methods.method import (
    BayesianMethod,
    Groups,
    Rng,
    Weights,
    checked_weights,
    group_codes,
    is_bundled,
    method_dataclass,
)
from bnnoise.methods.predictions import checked_outputs
from bnnoise.validation import Positive


@method_dataclass
class BayesianRegressor(RegressorMixin, BayesianMethod):
    """The base class of all regressors: scikit-learn's, with a posterior and a model of the noise.

    Besides `fit` and `predict`, it has `sample(X, draws)`, which returns the expected values under
    each posterior sample, and `forecast(X)`, which returns the whole predictive distribution.
    Subclass it to add a method of your own.

    Parameters
    ----------
    likelihood : {"gaussian", "heteroscedastic", "student", "mixture"}, default="gaussian"
        The model of the noise. `"gaussian"` has one variance, and `"heteroscedastic"` one for each
        row. `"student"` has heavy tails. `"mixture"` adds a share of gross errors, which it
        estimates, and predicts the value without them.
    noise_scale : float or None, default=None
        The noise's scale in the target's unit, if you know it. Above 0. With None, it is estimated.
    draws : int, default=100
        How many posterior samples `predict` and `forecast` average. At least 1.
    random_state : int, RandomState or None, default=None
        The seed of fitting and sampling. An integer from 0 to 2**32 - 1 makes them repeatable.

    Attributes
    ----------
    target_scale_ : TargetScale
        The `centre` and the `spread` by which the target is standardised. Priors apply after that.
    errors_ : ErrorDistribution
        The fitted noise of the standardised target: its `scale`, `degrees` and `gross_share`.
    noise_rate_ : float
        The estimated share of gross errors in the training targets. Only with `"mixture"`.
    gross_scale_ : float
        Their typical size, in the target's unit. Only with `"mixture"`.
    n_features_in_ : int
        The number of columns that `fit` was given.
    history_ : dict of str to list of float
        The training curves by name.
    extra_metrics_ : dict of str to float
        The method's own metrics, which a sweep logs, such as `"estimated_noise_rate"`.

    Notes
    -----
    Write a method as for `BayesianClassifier`. `_fit(X, y, rng)` gets the standardised target, and
    `_sample(X, draws, rng)` returns its expected values, of shape (draws, n_rows). To weight rows,
    `_fit` takes the keyword `weights` too.

    The base class then fits the noise to the residuals. Those of the training rows are too small
    if a method overfits. So give a flexible method a setting `validation`, such as 0.1, and keep
    `_fit` from learning the rows that the mask `self._held_out` marks.

    Examples
    --------
    This method fits a line to each of 20 resampled sets of rows.

    >>> from dataclasses import dataclass
    >>> import numpy as np
    >>> from bnnoise import BayesianRegressor
    >>> @dataclass(kw_only=True, eq=False, repr=False)
    ... class Lines(BayesianRegressor):
    ...     def _fit(self, X, y, rng):
    ...         resampled = rng.integers(len(y), size=(20, len(y)))
    ...         self.lines_ = np.array([np.polyfit(X[at, 0], y[at], 1) for at in resampled])
    ...
    ...     def _sample(self, X, draws, rng):
    ...         slopes, intercepts = rng.choice(self.lines_, draws).T
    ...         return slopes[:, None] * X[:, 0] + intercepts[:, None]
    >>> X = np.linspace(0, 1, 400)[:, None]
    >>> y = 100 * X[:, 0] + np.random.default_rng(0).normal(0, 5, 400)
    >>> value, std = Lines(random_state=0).fit(X, y).predict([[0.5]], return_std=True)
    >>> round(value.item()), round(std.item())
    (50, 5)
    """

    likelihood: LikelihoodName = "gaussian"
    noise_scale: Positive | None = None

    def fit(
        self,
        X: "ArrayLike",
        y: "ArrayLike",
        sample_weight: "ArrayLike | None" = None,
        groups: "ArrayLike | None" = None,
    ) -> Self:
        """Fit the regressor. The result does not depend on the order of the rows.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            The training rows, as finite numbers. `Encoder` turns a table into such a matrix.
        y : array-like of shape (n_rows,)
            The targets, in any unit.
        sample_weight : array-like of shape (n_rows,), default=None
            The rows' weights, each at least 0. A row of weight 2 counts as two rows, and a row of
            weight 0 is left out.
        groups : array-like of shape (n_rows,), default=None
            Each row's group, such as its patient. A group's rows are held out together.

        Returns
        -------
        self
            The fitted regressor.
        """
        self.check_settings()
        X, given = self._training_rows(X, y)
        targets = check_array(given, ensure_2d=False, dtype=float, input_name="y")
        weights = None if sample_weight is None else checked_weights(sample_weight, targets)
        codes = group_codes(groups, targets)

        rows, weights = regression_rows.in_standard_order(X, targets, weights)
        X, targets = X.take(rows, axis=0), targets[rows]
        self.target_scale_, self._targets = TargetScale.of(targets, weights), targets
        extras = {} if weights is None else {"weights": weights}
        codes = None if codes is None else codes[rows]
        try:
            return self._fit_seeded(X, self.target_scale_.standardised(targets), codes, **extras)
        finally:
            del self._targets

    def _fit_task(self, X: Any, y: np.ndarray, rng: Rng, groups: Groups, **extras: Any) -> None:
        self.likelihood_ = self.target_scale_.likelihood(self.likelihood, self.noise_scale)
        share = getattr(self, "validation", 0.0)
        self._held_out = regression_rows.held_out(X, y, groups, share, rng.spawn(1)[0])
        self._fit_all(X, y, rng, groups=groups, **extras)
        self._fit_noise(X, y, extras.get("weights"))
        del self._held_out
        if self.likelihood == "mixture":
            self.noise_rate_ = self.errors_.gross_share
            self.gross_scale_ = self.target_scale_.spread * self.errors_.wide_scale(
                self.errors_.scale
            )
            self.extra_metrics_["estimated_noise_rate"] = self.noise_rate_

    def _fit_noise(self, X: Any, y: np.ndarray, weights: Weights) -> None:
        """Set `errors_`, once the method has been fitted."""
        self.errors_ = regression_noise.fit_errors(
            self.likelihood_, self._draw, X, y, weights, self._held_out, self._usual_draws
        )

    @property
    def _usual_draws(self) -> int:
        return self.draws if self.has_posterior else 1

    def sample(self, X: "ArrayLike", draws: int = 100) -> np.ndarray:
        """Return the expected values under each of several posterior samples.

        Their spread is the epistemic uncertainty, and holds no noise. A fitted regressor gives the
        same samples at every call. A method with no posterior repeats its one prediction.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            The rows, with the columns that `fit` was given.
        draws : int, default=100
            The number of posterior samples, at least 1. It does not follow the constructor's
            `draws`, which is for `predict`.

        Returns
        -------
        ndarray of shape (draws, n_rows)
            The values, in the target's unit.
        """
        return self.forecast(X, draws).means

    def forecast(self, X: "ArrayLike", draws: int | None = None) -> Forecast:
        """Return the predictive distribution of each row's true value.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            The rows, with the columns that `fit` was given.
        draws : int or None, default=None
            The number of posterior samples. With None, it is the constructor's `draws`.

        Returns
        -------
        Forecast
            The distribution, with its `mean`, its `aleatoric` and `epistemic` deviations, and its
            `interval`, `log_density` and `crps`.
        """
        rows, valid = self._checked(X), self._validated()
        return valid._forecast(rows, valid._usual_draws if draws is None else draws)

    def predict(
        self, X: "ArrayLike", return_std: bool = False
    ) -> np.ndarray | tuple[np.ndarray, np.ndarray]:
        """Return each row's expected value, averaged over `draws` posterior samples.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            The rows, with the columns that `fit` was given.
        return_std : bool, default=False
            Whether to return the predictive standard deviation too.

        Returns
        -------
        mean : ndarray of shape (n_rows,)
            The values, in the target's unit.
        std : ndarray of shape (n_rows,)
            The standard deviation of the true value, from both the noise and the posterior. Only
            with `return_std`.
        """
        rows, valid = self._checked(X), self._validated()
        draws = valid._usual_draws
        forecasts = (valid._forecast(rows[part], draws) for part in chunks(len(rows), 2 * draws))
        mean, std = np.concatenate([(each.mean, each.std) for each in forecasts], axis=1)
        return (mean, std) if return_std else mean

    def _forecast(self, X: Any, draws: int) -> Forecast:
        return regression_noise.forecast_of(self._draw(X, draws), self.errors_, self.target_scale_)

    def _draw(self, X: np.ndarray, draws: int) -> np.ndarray:
        """Return the outputs for the standardised target, of shape (draws, rows, outputs)."""
        outputs = self._seeded_sample(X, draws)
        if not is_bundled(self):
            outputs = checked_outputs(outputs, (draws, len(X)), f"{type(self).__name__}._sample")
        return outputs.astype(float)
