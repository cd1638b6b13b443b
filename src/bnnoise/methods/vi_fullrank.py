"""Full-rank ADVI: one Gaussian over all weights, with their correlations."""

import numpy as np

from bnnoise.errors import InputError
from bnnoise.methods.linear.classifier import VariationalClassifier
from bnnoise.methods.method import Listing, Rng, Weights, method_dataclass

MOST_WEIGHTS = 4000


@method_dataclass
class FullRankVI(VariationalClassifier):
    """Bayesian softmax regression, with one Gaussian posterior that correlates all weights.

    Its cost grows with the square of the number of weights, so `fit` refuses more than 4,000.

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
    scale_ : ndarray of shape (n_weights, n_variables)
        A root of their covariance, which is `scale_ @ scale_.T`. It is square unless
        `loss="flips"`.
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
        100 steps.
    extra_metrics_ : dict of str to float
        The method's own metrics, which a sweep logs. `"converged"` is 0 if `steps` ran out, and
        else 1. With `loss="flips"`, it also holds `"estimated_noise_rate"`.
    draw_seed_ : int
        The seed of the posterior samples, which is derived from `random_state`.

    Notes
    -----
    The model is `w ~ N(0, σ²)` and `label ~ softmax(wᵀx)`, where `σ` is `prior_sigma`. From the
    Laplace approximation, PyMC's full-rank ADVI maximises

        ELBO = E_q[log p(labels | w)] − KL(q ‖ N(0, σ²)),    q = N(mean_, scale_ scale_ᵀ)

    with Adam. Whenever 100 steps bring no progress, the step size is multiplied by 0.4, and the
    fifth time ends the fit.

    References
    ----------
    - Kucukelbir, A., Tran, D., Ranganath, R., Gelman, A. and Blei, D. M. (2017). Automatic
      differentiation variational inference.
    """

    listing = Listing(3, "#56B4E9")

    def _fit(self, X: np.ndarray, y: np.ndarray, rng: Rng, weights: Weights = None) -> None:
        count = self._likelihood.size
        if count > MOST_WEIGHTS:
            raise InputError(
                f"This table needs {count:,} weights, and a full covariance is limited to "
                f"{MOST_WEIGHTS:,}. Drop columns, or use method=vi."
            )
        start = self._likelihood.start_on(X, y, rng, weights, correlated=True)
        self._converge(X, y, rng, start, weights=weights)
