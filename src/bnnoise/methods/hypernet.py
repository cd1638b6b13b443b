"""Bayes by Hypernet: a small network turns random noise into the weights."""

from math import ceil

import numpy as np

from bnnoise.errors import InputError
from bnnoise.methods.ensemble import DeepEnsemble
from bnnoise.methods.method import Listing, Rng, Weights, method_dataclass
from bnnoise.validation import Count, Positive


@method_dataclass
class BayesByHypernet(DeepEnsemble):
    """Bayes by Hypernet: a network whose weights a small hypernetwork makes from random noise.

    Standardise the inputs first, as `Encoder` does.

    Parameters
    ----------
    members : int, default=30
        How many networks are sampled from the hypernetwork and kept. At least 1. Posterior samples
        go through them in turn.
    width : int, default=16
        The number of units in the hypernetwork's one hidden layer. At least 1.
    prior_sigma : float, default=0.3
        The standard deviation of each weight's Gaussian prior, whose mean is 0. Above 0.
    annealing_steps : int, default=5000
        The KL divergence gains its full weight over this many steps, or over half of the steps that
        `epochs` allows if those are fewer. At least 1. Early stopping keeps no earlier weights.
    network : None, default=None
        Only None is allowed, because the hypernetwork makes the weights of the dense network.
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
    network_ : Network
        The weights of the sampled networks.
    flips_ : ndarray of shape (n_classes, n_classes)
        The estimated transition matrix, by true class and label. Only with `loss="flips"`.
    noise_rate_ : float
        The estimated share of wrong training labels. Only with `loss="flips"`.
    classes_ : ndarray of shape (n_classes,)
        The sorted class labels, in the order of the probabilities' last axis.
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
    The weights are made from 8 standard normal numbers `z`, and Adam minimises the annealed
    negative ELBO per row in `c`, `A` and `B`:

        w = c + tanh(z A) B / √k
        mean loss(w) + min(1, t / T) · KL(q(w) ‖ N(0, σ²)) / n

    Here `k` is `width`, `σ` is `prior_sigma`, `T` is `annealing_steps`, `t` counts the steps, and
    `n` the training rows. The KL divergence is estimated weight by weight from five samples, which
    ignores the weights' correlations.

    References
    ----------
    - Pawlowski, N., Brock, A., Lee, M. C., Rajchl, M. and Glocker, B. (2017). Implicit weight
      uncertainty in neural networks.
    """

    members: Count = 30
    width: Count = 16
    prior_sigma: Positive = 0.3
    annealing_steps: Count = 5000

    revision = 2
    listing = Listing(13, "#661100")

    def check_settings(self) -> None:
        """Check the settings without fitting. `fit` calls this first.

        Raises
        ------
        InputError
            If a setting has the wrong type or is out of range, or if `network` is given.
        """
        super().check_settings()
        if self.network is not None:
            raise InputError(
                "hypernet works only with the dense network, network=mlp. For another network, "
                "choose mcd, bbb, laplace, ensemble, swag or sgmcmc."
            )

    def _fit(self, X: np.ndarray, y: np.ndarray, rng: Rng, weights: Weights = None) -> None:
        from bnnoise.methods.neural.implicit import ImplicitNetwork
        from bnnoise.methods.neural.training import Trainer

        trainer = Trainer(self, X, y, rng, weights)
        half_of_training = ceil(self.epochs * trainer.steps_per_epoch / 2)
        annealing_steps = min(self.annealing_steps, half_of_training)
        sizes = self._sizes(X)
        kl_weight = 1 / trainer.counted_rows
        network = ImplicitNetwork(
            sizes, rng, self.device, self.width, self.prior_sigma, kl_weight, annealing_steps
        )
        self.history_ = trainer.train(network, warm_up=annealing_steps - 1)
        self.network_ = network.drawn.finished(list(network.draws(self.members)[2]))
