"""Bayes by Backprop: a network with an independent Gaussian for every weight."""

from typing import TYPE_CHECKING, Literal

import numpy as np

from bnnoise.inference.arrays import label_signal
from bnnoise.methods.method import Listing, Rng, Weights, method_dataclass
from bnnoise.methods.network_classifier import NetworkClassifier
from bnnoise.methods.network_regressor import NetworkRegressor
from bnnoise.methods.neural.method import NetworkMethod
from bnnoise.validation import Positive

if TYPE_CHECKING:
    from bnnoise.methods.neural.gaussian import GaussianWeights
    from bnnoise.methods.neural.modules.learner import ModuleNetwork
    from bnnoise.methods.neural.training import Trainer


@method_dataclass
class BayesByBackpropMethod(NetworkMethod):
    """Bayes by Backprop, for either task. `BayesByBackprop` describes it."""

    prior_sigma: Positive = 0.3
    initial_sigma: Positive = 0.01
    data_weight: Positive = 1.0
    kl_weight: Positive = 1.0
    kl_per: Literal["row", "weight"] = "row"

    def _fit(self, X: np.ndarray, y: np.ndarray, rng: Rng, weights: Weights = None) -> None:
        from bnnoise.methods.neural.gaussian import GaussianNetwork
        from bnnoise.methods.neural.modules.gaussian import GaussianModule
        from bnnoise.methods.neural.training import Trainer

        trainer = Trainer(self, X, y, rng, weights)
        sigmas = self.prior_sigma, self.initial_sigma
        if self.network is None:
            dense = GaussianNetwork(
                self._sizes(X), rng, self.device, *sigmas, **self._dense_options
            )
            self._train(dense, trainer)
            self.model_ = dense.to_torchbnn()
        else:
            module = GaussianModule(self._new_modules(X, rng), rng, *sigmas)
            self._train(module, trainer)
            self.posterior_ = module.posterior(self.draws, rng)
            self.model_ = self.posterior_.model

    def _check_modules(self, modules: "ModuleNetwork", rows: np.ndarray) -> None:
        from bnnoise.methods.neural.modules.gaussian import check_has_plain_layers

        check_has_plain_layers(modules.modules[0])

    def _train(self, network: "GaussianWeights", trainer: "Trainer") -> None:
        network.data_weight = self.data_weight
        count = trainer.counted_rows if self.kl_per == "row" else len(network.mean)
        network.kl_weight = self.kl_weight / count * self._information_a_target()
        self.history_ = trainer.train(network, by_hand=True)

    def _information_a_target(self) -> float:
        """Return the share of a clean target's information that a training target holds."""
        return 1.0

    def _sample(self, X: np.ndarray, draws: int, rng: Rng) -> np.ndarray:
        from bnnoise.methods.neural.gaussian import sample

        if self.network is not None:
            return self.posterior_.predict(X, draws)
        return sample(self.model_, X, draws, int(rng.integers(2**63)), self.gives_logits)


@method_dataclass
class BayesByBackprop(BayesByBackpropMethod, NetworkClassifier):
    """Bayes by Backprop: a network with an independent Gaussian posterior for every weight.

    Standardise the inputs first, as `Encoder` does.

    Parameters
    ----------
    prior_sigma : float, default=0.3
        The standard deviation of each weight's Gaussian prior, whose mean is 0. Above 0.
    initial_sigma : float, default=0.01
        The standard deviation of each weight's posterior when training starts. Above 0.
    data_weight : float, default=1.0
        The weight of the data's loss in the objective. Above 0.
    kl_weight : float, default=1.0
        The weight of the KL divergence in the objective. Above 0.
    kl_per : {"row", "weight"}, default="row"
        What the KL divergence is divided by: the number of training rows, as in the ELBO, or the
        number of weights, as in torchbnn's `mean` reduction.
    network : callable or None, default=None
        A function `network(input_shape, outputs)` that returns a fresh `torch.nn.Module`, such as
        `CNN` or `ResNet`. The module turns a batch into logits, and `fit` then takes rows of any
        shape. Its linear and convolutional layers get the posterior. None gives a dense network
        with the layers `hidden`.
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
    model_ : torch.nn.Module
        The trained network, with torchbnn's `BayesLinear` and `BayesConv2d` layers.
    posterior_ : GaussianPosterior
        `model_`, with the batch statistics of its posterior samples. Only with `network`.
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
    Each step samples the weights `w = μ + σ · ε`, with `ε` standard normal. Adam then moves `μ` and
    `log σ` to minimise

        a · mean loss(w) + b · Σ KL(N(μ, σ²) ‖ N(0, s²)) / n

    where `a` is `data_weight`, `b` is `kl_weight`, `s` is `prior_sigma`, and `n` is the count that
    `kl_per` names. `σ` starts at `initial_sigma`. With the defaults, this is the negative ELBO per
    row.

    With `loss="flips"`, `b` is also multiplied by the share of a clean label's information that a
    noisy label holds. At its full weight, the KL divergence would silence the network under heavy
    noise.

    References
    ----------
    - Blundell et al. (2015). Weight uncertainty in neural networks.
    """

    listing = Listing(2, "#D55E00", "BBB")

    def _information_a_target(self) -> float:
        if self.loss == "flips" and self._soft_labels() is None:
            return label_signal(self.flips_) ** 2
        return 1.0


@method_dataclass
class BayesByBackpropRegressor(NetworkRegressor, BayesByBackpropMethod):
    """Bayes by Backprop for a numeric target.

    `BayesByBackprop` describes the method, and `BayesianRegressor` the predictions and the fitted
    attributes. The default `kl_weight` tempers the posterior, since the full KL divergence makes a
    network underfit a small table.

    Parameters
    ----------
    prior_sigma : float, default=1.0
        The standard deviation of each weight's Gaussian prior, whose mean is 0. Above 0.
    initial_sigma : float, default=0.01
        The standard deviation of each weight's posterior when training starts. Above 0.
    data_weight : float, default=1.0
        The weight of the data's loss in the objective. Above 0.
    kl_weight : float, default=0.1
        The weight of the KL divergence in the objective. Above 0.
    kl_per : {"row", "weight"}, default="row"
        What the KL divergence is divided by: the number of training rows, as in the ELBO, or the
        number of weights, as in torchbnn's `mean` reduction.
    network : callable or None, default=None
        A function `network(input_shape, outputs)` that returns a fresh `torch.nn.Module`. Its
        linear and convolutional layers get the posterior. None gives a dense network with the
        layers `hidden`.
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

    prior_sigma: Positive = 1.0
    kl_weight: Positive = 0.1
