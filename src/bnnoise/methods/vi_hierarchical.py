"""Mean-field ADVI that learns its prior's scale, with an annealed objective."""

import numpy as np

from bnnoise.methods.linear.classifier import VariationalClassifier
from bnnoise.methods.method import Listing, Rng, Weights, method_dataclass
from bnnoise.methods.softmax_regression import TableLikelihood
from bnnoise.validation import Whole


@method_dataclass
class HierarchicalVI(VariationalClassifier):
    """Bayesian softmax regression that learns its prior's scale, by mean-field ADVI.

    Parameters
    ----------
    prior_sigma : float, default=1.0
        The prior median of the weights' standard deviation, which is learned. Above 0.
    annealing_steps : int, default=300
        The KL divergence gains its full weight over this many steps. At least 0. The fit does not
        stop before then, unless `steps` runs out.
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
    prior_sigma_ : float
        The posterior median of the learned scale.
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
        The method's own metrics, which a sweep logs. `"learned_prior_sigma"` is `prior_sigma_`.
        `"converged"` is 0 if `steps` ran out, and else 1. With `loss="flips"`, it also holds
        `"estimated_noise_rate"`.
    draw_seed_ : int
        The seed of the posterior samples, which is derived from `random_state`.

    Notes
    -----
    The model and the objective, which Adam maximises over independent Gaussians `q`, are

        log σ ~ N(log s, 1),    w ~ N(0, σ²),    label ~ softmax(wᵀx)
        E_q[log p(labels | w)] − β · KL(q ‖ prior)

    where `s` is `prior_sigma`. `β` rises from 0.2 to 1 over `annealing_steps`, so that `σ` does not
    collapse before the weights have settled. With `loss="ce"`, `σ` starts from a few rounds of
    MacKay's evidence update. The fit stops as that of `MeanFieldVI` does.

    References
    ----------
    - Kucukelbir, A., Tran, D., Ranganath, R., Gelman, A. and Blei, D. M. (2017). Automatic
      differentiation variational inference.
    - MacKay, D. J. C. (1992). Bayesian interpolation.
    """

    annealing_steps: Whole = 300

    listing = Listing(4, "#999933")

    def _fit(self, X: np.ndarray, y: np.ndarray, rng: Rng, weights: Weights = None) -> None:
        from bnnoise.methods.linear.likelihoods import PlainLikelihood

        assert isinstance(self._likelihood, PlainLikelihood)
        start = self._likelihood.start_with_learned_scale(TableLikelihood.of(X, y, rng, weights))
        self._converge(X, y, rng, start, self.annealing_steps, weights)
        self.prior_sigma_ = self.prior_sigma * float(np.exp(self.mean_[-1]))
        self.mean_, self.scale_ = self.mean_[:-1], self.scale_[:-1]
        self.extra_metrics_["learned_prior_sigma"] = self.prior_sigma_
