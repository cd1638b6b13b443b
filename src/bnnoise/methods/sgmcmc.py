"""Stochastic-gradient Hamiltonian Monte Carlo, with cyclical step sizes."""

from contextlib import closing
from itertools import islice
from typing import Annotated

import numpy as np
from pydantic import Field

from bnnoise.methods.ensemble import DeepEnsemble, EnsembleMethod
from bnnoise.methods.method import Listing, Rng, Weights, method_dataclass
from bnnoise.methods.network_regressor import NetworkRegressor
from bnnoise.validation import Count, Positive, Whole


@method_dataclass
class SGMCMCMethod(EnsembleMethod):
    """Stochastic-gradient MCMC, for either task. `SGMCMC` describes it."""

    members: Count = 20
    prior_sigma: Positive = 0.3
    step_size: Positive = 0.02
    friction: Annotated[Positive, Field(le=1)] = 0.1
    cycle_steps: Count = 150
    warm_up: Whole = 2

    def _fit(self, X: np.ndarray, y: np.ndarray, rng: Rng, weights: Weights = None) -> None:
        from bnnoise.methods.neural.trajectories import hamiltonian

        network, trainer = self._trained(X, y, rng, weights, 1)
        settings = self.prior_sigma, self.step_size, self.friction, self.cycle_steps
        with closing(hamiltonian(network, trainer, *settings)) as chain:
            members = list(islice(chain, self.warm_up, self.warm_up + self.members))
        self.network_ = network.finished(members)


@method_dataclass
class SGMCMC(SGMCMCMethod, DeepEnsemble):
    """A network sampled by stochastic-gradient Hamiltonian Monte Carlo, with cyclical steps.

    Adam first trains one network, as `learning_rate`, `epochs`, `validation` and `patience` say.
    From its weights, a Markov chain then runs for `warm_up + members` cycles, and samples the
    posterior itself, with no temperature to sharpen it. Adam and the chain use the same `loss`.
    Standardise the inputs first, as `Encoder` does. Then call `fit(X, y)`, and `predict_proba(X)`
    for the mean prediction or `sample(X, draws)` for each posterior sample's.

    Parameters
    ----------
    members : int, default=20
        How many networks are kept, one from the end of each cycle after the warm-up. At least 1.
        There are only this many distinct posterior samples, and further ones repeat them.
    prior_sigma : float, default=0.3
        The standard deviation of each weight's Gaussian prior, whose mean is 0. Above 0. It acts on
        the chain, and not on Adam's training.
    step_size : float, default=0.02
        The chain's step size at the start of a cycle, as a learning rate on the mean loss. Above 0.
        A larger one explores further, but adds error. Lower it if sampling diverges. Values above
        `n_rows · friction · prior_sigma²` have no further effect.
    friction : float, default=0.1
        The share of the momentum that is lost in each step. Above 0 and at most 1. At 1 there is no
        momentum, which gives Langevin dynamics.
    cycle_steps : int, default=150
        The number of steps in a cycle, each on one batch. At least 1. Longer cycles give members
        that are less alike.
    warm_up : int, default=2
        The number of first cycles that are discarded. At least 0.
    network : callable or None, default=None
        A function `network(input_shape, outputs)` that returns a fresh `torch.nn.Module`, such as
        `CNN` or `ResNet`. The module turns a batch into logits, and `fit` then takes rows of any
        shape. None gives a dense network with the layers `hidden`.
    hidden : sequence of int, default=(128, 128)
        The widths of the hidden ReLU layers, each at least 1. `()` gives a linear model.
    learning_rate : float, default=0.003
        Adam's step size. Above 0.
    batch_size : int, default=128
        The number of rows in a batch. At least 1.
    epochs : int, default=150
        The largest number of epochs of Adam. At least 1. An epoch is one pass over the rows, which
        early stopping stretches or cuts to between 25 and 400 batches.
    validation : float, default=0.1
        The share of the training rows, up to 10,000 rows, that is held out for early stopping. At
        least 0 and below 1. Stopping keeps a running average of recent weights, from the best
        epoch. With 0, exactly `epochs` passes over all rows run, with no averaging.
    patience : int, default=8
        Training stops after this many epochs without progress on the held-out rows. At least 1.
    device : str, default="cpu"
        Where torch computes: `"cpu"`, `"cuda"`, or a numbered GPU such as `"cuda:1"`.
    loss : {"ce", "flips", "gce", "smoothing"}, default="ce"
        The training loss. `"ce"` is the cross-entropy. `"flips"` first estimates the transition
        matrix (how often each true class gets each label), so the network predicts the true class.
        `"gce"` is the generalised cross-entropy, which gives little weight to unlikely labels.
        `"smoothing"` is the cross-entropy of smoothed labels.
    gce_power : float, default=0.7
        The exponent of `loss="gce"`. Above 0 and at most 1. Near 0 that loss is the cross-entropy,
        and at 1 it is the absolute error.
    smoothing : float, default=0.1
        The share of each label that `loss="smoothing"` spreads over all classes. At least 0 and
        below 1.
    draws : int, default=100
        How many posterior samples `predict_proba` averages. At least 1.
    random_state : int, RandomState or None, default=None
        The seed of fitting and sampling. An integer from 0 to 2**32 - 1 makes them repeatable.
    calibration : {"temperature", "none"} or None, default=None
        With `"temperature"`, a fifth of the rows, up to 2,000, is held out to fit `temperature_`,
        which divides the logits of every posterior sample.

    Attributes
    ----------
    network_ : Network or Modules
        The weights of the kept networks.
    flips_ : ndarray of shape (n_classes, n_classes)
        The estimated transition matrix, by true class and label. Only with `loss="flips"`.
    noise_rate_ : float
        The estimated share of wrong training labels. Only with `loss="flips"`.
    classes_ : ndarray of shape (n_classes,)
        The sorted class labels, in the order of the probabilities' last axis.
    input_shape_ : tuple of int
        The shape of one row. Only with `network`.
    n_features_in_ : int
        The number of columns that `fit` was given.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The columns' names, if `fit` was given a DataFrame whose names are all strings.
    history_ : dict of str to list of float
        The training curves by name. They are `"training loss"` and, under early stopping,
        `"held-out loss"`, by epoch.
    extra_metrics_ : dict of str to float
        The method's own metrics, which a sweep logs. With `loss="flips"`, it holds
        `"estimated_noise_rate"`.
    draw_seed_ : int
        The seed of the posterior samples, which is derived from `random_state`.

    Notes
    -----
    Step `t` of a cycle, counted from 0, updates the momentum `v` and the weights `w`:

        h = √min(η / n, α · σ²) · cos(π t / 2T)
        v ← (1 − α) · v − h · (n · g + w / σ²) + √(2α) · ε
        w ← w + h · v

    Here `η` is `step_size`, `α` is `friction`, `σ` is `prior_sigma` and `T` is `cycle_steps`. `n`
    counts the training rows that are not held out, and `ε` is standard normal. `g` is the gradient
    of the mean `loss` of `batch_size` rows, clipped to a norm of 20.

    References
    ----------
    - Chen, T., Fox, E. and Guestrin, C. (2014). Stochastic gradient Hamiltonian Monte Carlo.
    - Zhang, R., Li, C., Zhang, J., Chen, C. and Wilson, A. G. (2020). Cyclical stochastic gradient
      MCMC for Bayesian deep learning.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.preprocessing import scale
    >>> from bnnoise import SGMCMC
    >>> X, y = load_iris(return_X_y=True)
    >>> X = scale(X)
    >>> model = SGMCMC(hidden=(32,), members=10, cycle_steps=50, prior_sigma=1.0, random_state=0)
    >>> model.fit(X, y).predict(X[[0, 60, 120]]).tolist()
    [0, 1, 2]
    >>> model.sample(X, draws=10).shape  # one posterior sample for each member
    (10, 150, 3)
    """

    listing = Listing(12, "#6699CC", "SG-MCMC")


@method_dataclass
class SGMCMCRegressor(NetworkRegressor, SGMCMCMethod):
    """Stochastic-gradient Hamiltonian Monte Carlo for a numeric target.

    `SGMCMC` describes the method, and `BayesianRegressor` the predictions and the fitted
    attributes.

    Parameters
    ----------
    members : int, default=20
        How many networks are kept, one from the end of each cycle after the warm-up. At least 1.
        There are only this many distinct posterior samples, and further ones repeat them.
    prior_sigma : float, default=0.3
        The standard deviation of each weight's Gaussian prior, whose mean is 0. Above 0. It acts on
        the chain, and not on Adam's training.
    step_size : float, default=0.02
        The chain's step size at the start of a cycle, as a learning rate on the mean loss. Above 0.
        A larger one explores further, but adds error. Lower it if sampling diverges. Values above
        `n_rows · friction · prior_sigma²` have no further effect.
    friction : float, default=0.1
        The share of the momentum that is lost in each step. Above 0 and at most 1. At 1 there is no
        momentum, which gives Langevin dynamics.
    cycle_steps : int, default=150
        The number of steps in a cycle, each on one batch. At least 1. Longer cycles give members
        that are less alike.
    warm_up : int, default=2
        The number of first cycles that are discarded. At least 0.
    network : callable or None, default=None
        A function `network(input_shape, outputs)` that returns a fresh `torch.nn.Module`. None
        gives a dense network with the layers `hidden`.
    hidden : sequence of int, default=(64, 64)
        The widths of the hidden layers, each at least 1. `()` gives a linear model.
    activation : {"silu", "relu"}, default="silu"
        The activation of the hidden layers.
    learning_rate : float, default=0.01
        Adam's step size. Above 0.
    batch_size : int, default=128
        The number of rows in a batch. At least 1.
    epochs : int, default=600
        The largest number of epochs of Adam. At least 1.
    validation : float, default=0.1
        The share of the rows that is held out to stop training and to measure the noise. At least 0
        and below 1. With 0, all `epochs` run, and the noise is measured on the training rows.
    patience : int, default=30
        Training stops after this many epochs without progress on the held-out rows. At least 1.
    device : str, default="cpu"
        Where torch computes: `"cpu"`, `"cuda"`, or a numbered GPU such as `"cuda:1"`.
    likelihood : {"gaussian", "heteroscedastic", "student", "mixture"}, default="gaussian"
        The model of the noise, as `BayesianRegressor` describes it.
    noise_scale : float or None, default=None
        The noise's scale in the target's unit. Above 0. With None, it is estimated.
    draws : int, default=100
        How many posterior samples `predict` averages. At least 1.
    random_state : int, RandomState or None, default=None
        The seed of fitting and sampling. An integer from 0 to 2**32 - 1 makes them repeatable.
    """
