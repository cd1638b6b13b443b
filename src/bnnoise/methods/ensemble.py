"""A deep ensemble, in which each posterior sample is one member."""

from typing import TYPE_CHECKING

import numpy as np

from bnnoise.methods.method import Listing, Rng, Weights, cycle, method_dataclass
from bnnoise.methods.network_classifier import NetworkClassifier
from bnnoise.methods.network_regressor import NetworkRegressor
from bnnoise.methods.neural.method import NetworkMethod
from bnnoise.validation import Count

if TYPE_CHECKING:
    from bnnoise.methods.neural.modules.learner import ModuleNetwork
    from bnnoise.methods.neural.network import Network
    from bnnoise.methods.neural.training import Trainer


@method_dataclass
class EnsembleMethod(NetworkMethod):
    """The deep ensemble, for either task. `DeepEnsemble` describes it."""

    members: Count = 5

    def _fit(self, X: np.ndarray, y: np.ndarray, rng: Rng, weights: Weights = None) -> None:
        network, _ = self._trained(X, y, rng, weights, self.members)
        self.network_ = network.finished()

    def _trained(
        self, X: np.ndarray, y: np.ndarray, rng: Rng, weights: Weights, members: int
    ) -> "tuple[Network | ModuleNetwork, Trainer]":
        """Train this many networks side by side, and return them with their trainer."""
        from bnnoise.methods.neural.training import Trainer

        network = self._new_network(X, rng, members)
        trainer = Trainer(self, X, y, rng, weights)
        self.history_ = trainer.train(network)
        return network, trainer

    def _sample(self, X: np.ndarray, draws: int, rng: Rng) -> np.ndarray:
        return cycle(self.network_.predict(X), draws)


@method_dataclass
class DeepEnsemble(EnsembleMethod, NetworkClassifier):
    """An ensemble of networks that start from different random weights.

    Standardise the inputs first, as `Encoder` does.

    Parameters
    ----------
    members : int, default=5
        The number of networks. At least 1. Posterior samples go through them in turn.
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
        The trained weights of all members.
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
    Adam minimises each member's own mean `loss`, and the prediction is

        p(y | x) = (1 / M) · Σ p(y | x, w_m)

    where `M` is `members`, and `w_m` is one member's weights. The members train side by side on the
    same batches, and stop together, by the held-out loss of their mean prediction.

    References
    ----------
    - Lakshminarayanan et al. (2017). Simple and scalable predictive uncertainty estimation using
      deep ensembles.
    """

    listing = Listing(7, "#E69F00")


@method_dataclass
class DeepEnsembleRegressor(NetworkRegressor, EnsembleMethod):
    """An ensemble of networks for a numeric target.

    `DeepEnsemble` describes the method, and `BayesianRegressor` the predictions and the fitted
    attributes.

    Parameters
    ----------
    members : int, default=5
        The number of networks. At least 1. Posterior samples go through them in turn.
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
