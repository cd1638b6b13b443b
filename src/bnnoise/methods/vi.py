"""Mean-field variational inference on a linear model, by PyMC's ADVI."""

import numpy as np

from bnnoise.methods.linear.classifier import VariationalClassifier
from bnnoise.methods.linear.method import VariationalMethod
from bnnoise.methods.linear.regressor import LinearRegressor
from bnnoise.methods.method import Listing, Rng, Weights, method_dataclass
from bnnoise.methods.softmax_regression import predict

_CURVE_POINTS, _CURVE_ROWS = 40, 2000


@method_dataclass
class MeanFieldVI(VariationalClassifier):
    """Bayesian softmax regression, with an independent Gaussian posterior for each weight.

    It is fitted by PyMC's automatic differentiation variational inference (ADVI).

    Parameters
    ----------
    prior_sigma : float, default=1.0
        The standard deviation of each weight's Gaussian prior, whose mean is 0. Above 0.
    converge : bool, default=True
        If True, Adam starts at the posterior's mode, and stops when the ELBO stops rising. If
        False, the fit is that of `pm.fit`: it starts at zero, and takes exactly `steps` steps of
        windowed Adagrad on all rows, at a constant `learning_rate`. `loss="flips"` ignores False.
    steps : int, default=20000
        The largest number of optimiser steps. At least 1.
    learning_rate : float, default=0.03
        The optimiser's first step size, which is cut whenever progress stalls. Above 0.
    batch_size : int, default=1024
        The number of rows in a batch. At least 1. It is raised to a 200th of the rows if that is
        more.
    loss : {"ce", "flips"}, default="ce"
        The likelihood. `"ce"` takes the labels as true. `"flips"` passes the true class through a
        transition matrix, whose prior is a noise estimate from the training labels, so that the
        model predicts the true class.
    draws : int, default=100
        How many posterior samples `predict_proba` averages. At least 1.
    random_state : int, RandomState or None, default=None
        The seed of fitting and sampling. An integer from 0 to 2**32 - 1 makes them repeatable.
    calibration : {"temperature", "none"} or None, default=None
        With `"temperature"`, a fifth of the rows, up to 2,000, is held out to fit `temperature_`,
        which divides the logits of every posterior sample.

    Attributes
    ----------
    mean_ : ndarray of shape (n_weights,)
        The posterior mean of the flat weights.
    scale_ : ndarray of shape (n_weights,)
        Their posterior standard deviations.
    weight_shape_ : tuple of int
        The inputs, of which the last is the bias, and the outputs. Two classes have one output.
    flips_ : ndarray of shape (n_classes, n_classes)
        The estimated transition matrix, by true class and label. Only with `loss="flips"`.
    noise_rate_ : float
        The estimated share of wrong training labels. Only with `loss="flips"`.
    flip_draws_ : ndarray of shape (n_samples, n_classes, n_classes)
        Posterior samples of the transition matrix. Only with `loss="flips"`.
    prior_flips_ : ndarray of shape (n_classes, n_classes)
        The matrix's prior, as counts of rows by true class and label. Only with `loss="flips"`.
    classes_ : ndarray of shape (n_classes,)
        The sorted class labels, in the order of the probabilities' last axis.
    n_features_in_ : int
        The number of columns that `fit` was given.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The columns' names, if `fit` was given a DataFrame whose names are all strings.
    history_ : dict of str to list of float
        The training curves by name. There is one, `"negative ELBO per row"`, with a value for every
        100 steps. With `converge=False`, it is `"training loss at the mean weights"`.
    extra_metrics_ : dict of str to float
        The method's own metrics, which a sweep logs. `"converged"` is 0 if `steps` ran out, and
        else 1. With `loss="flips"`, it also holds `"estimated_noise_rate"`. With `converge=False`,
        it is empty.
    draw_seed_ : int
        The seed of the posterior samples, which is derived from `random_state`.

    Notes
    -----
    The model is `w ~ N(0, σ²)` and `label ~ softmax(wᵀx)`, where `σ` is `prior_sigma`. ADVI
    maximises

        ELBO = E_q[log p(labels | w)] − KL(q ‖ N(0, σ²)),    q = N(mean_, diag(scale_²))

    with one sample of `w` for each step. Whenever 100 steps bring no progress, the step size is
    multiplied by 0.4, and the fifth time ends the fit. Since `q` ignores correlations, it is too
    narrow where features are correlated.

    References
    ----------
    - Kucukelbir, A., Tran, D., Ranganath, R., Gelman, A. and Blei, D. M. (2017). Automatic
      differentiation variational inference.
    """

    converge: bool = True

    listing = Listing(1, "#009E73", "VI")

    def _fit(self, X: np.ndarray, y: np.ndarray, rng: Rng, weights: Weights = None) -> None:
        if self.converge or self.loss == "flips":
            start = self._likelihood.start_on(X, y, rng, weights, correlated=False)
            self._converge(X, y, rng, start, weights=weights)
        else:
            self._take_fixed_steps(X, y, rng, weights)

    def _take_fixed_steps(self, X: np.ndarray, y: np.ndarray, rng: Rng, weights: Weights) -> None:
        """Fit as `pm.fit` does, pausing now and then to record the training curve."""
        from bnnoise.methods.linear.advi import Advi

        watched = rng.permutation(len(y))[:_CURVE_ROWS]
        losses = []
        stretches = np.diff(np.linspace(0, self.steps, _CURVE_POINTS + 1).astype(int))
        shape = self._likelihood.shape(False, learned_scale=False, weighted=weights is not None)
        with Advi.as_pm_fit(shape).started(rng) as advi:
            advi.set(prior_sigma=self.prior_sigma, **self._likelihood.data(X, y, weights))
            for steps in stretches:
                advi.run(steps, self.learning_rate)
                self.mean_, self.scale_ = advi.gaussian()
                at_mean = predict(X[watched], self.mean_.reshape(1, *self.weight_shape_))[0]
                given = at_mean[np.arange(len(watched)), y[watched]]
                losses.append(float(-np.log(given.clip(1e-7)).mean()))
        self.history_ = {"training loss at the mean weights": losses}


@method_dataclass
class MeanFieldVIRegressor(VariationalMethod, LinearRegressor):
    """Bayesian linear regression, with an independent Gaussian posterior for each weight.

    `MeanFieldVI` describes the method, and `BayesianRegressor` the predictions and the fitted
    attributes. The posterior covers the noise's parameters too.

    Parameters
    ----------
    prior_sigma : float, default=1.0
        The standard deviation of each weight's Gaussian prior, whose mean is 0. Above 0.
    steps : int, default=20000
        The largest number of optimiser steps. At least 1.
    learning_rate : float, default=0.03
        The optimiser's first step size, which is cut whenever progress stalls. Above 0.
    batch_size : int, default=1024
        The number of rows in a batch. At least 1. It is raised to a 200th of the rows if that is
        more.
    likelihood : {"gaussian", "heteroscedastic", "student", "mixture"}, default="gaussian"
        The model of the noise, as `BayesianRegressor` describes it.
    noise_scale : float or None, default=None
        The noise's scale in the target's unit. Above 0. With None, it is estimated.
    draws : int, default=100
        How many posterior samples `predict` averages. At least 1.
    random_state : int, RandomState or None, default=None
        The seed of fitting and sampling. An integer from 0 to 2**32 - 1 makes them repeatable.
    """

    def _fit(self, X: np.ndarray, y: np.ndarray, rng: Rng, weights: Weights = None) -> None:
        start = self._likelihood.start_on(X, y, rng, weights, correlated=False)
        self._converge(X, y, rng, start, weights=weights)
