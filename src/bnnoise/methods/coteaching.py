"""Co-teaching, a baseline in which two networks pick each other's training rows."""

from dataclasses import field
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from bnnoise.methods.ensemble import DeepEnsemble
from bnnoise.methods.method import Groups, Listing, Rng, Weights, method_dataclass
from bnnoise.methods.noise_estimate import estimate_before_fit
from bnnoise.validation import BelowOne, Count

if TYPE_CHECKING:
    from bnnoise.methods.neural.losses import Loss

_MOST_FORGOTTEN = 0.9


@method_dataclass
class CoTeaching(DeepEnsemble):
    """A baseline: two networks that pick each other's training rows, to avoid wrong labels.

    The first network predicts, so there is no posterior. Standardise the inputs first, as `Encoder`
    does.

    Parameters
    ----------
    forget_rate : float or None, default=None
        The share of each batch to drop. At least 0 and below 1. The method's authors set it to the
        true share of wrong labels. None estimates that share from the labels, up to 0.9.
    ramp_steps : int, default=300
        The dropped share rises from 0 over this many steps. At least 1. Early stopping may keep
        weights from before then.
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
    loss : {"ce"}, default="ce"
        Only `"ce"` is allowed, because co-teaching has a loss of its own.
    gce_power : float, default=0.7
        It has no effect on this method. Above 0 and at most 1.
    smoothing : float, default=0.1
        It has no effect on this method. At least 0 and below 1.
    draws : int, default=100
        It has no effect, since this method has no posterior. At least 1.
    random_state : int, RandomState or None, default=None
        The seed of fitting and sampling. An integer from 0 to 2**32 - 1 makes them repeatable.
    calibration : {"temperature", "none"} or None, default=None
        With `"temperature"`, a fifth of the rows, up to 2,000, is held out to fit `temperature_`,
        which divides the logits of every posterior sample.

    Attributes
    ----------
    network_ : Network or Modules
        The first network's trained weights.
    forget_rate_ : float
        The share that was used, as given or estimated.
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
        `"held-out loss"`, by epoch. Both are the mean probability of missing the label.
    extra_metrics_ : dict of str to float
        The method's own metrics, which a sweep logs. It holds `"forget_rate"`.
    draw_seed_ : int
        The seed of the posterior samples, which is derived from `random_state`.

    Notes
    -----
    At step `t`, each network ranks the batch's rows by its cross-entropy, and keeps the share

        1 − τ · min(1, t / T)

    with the smallest losses, where `τ` is `forget_rate_` and `T` is `ramp_steps`. Each network then
    takes an Adam step on the mean cross-entropy of the rows that the other kept.

    References
    ----------
    - Han et al. (2018). Co-teaching: robust training of deep neural networks with extremely noisy
      labels.
    """

    members: int = field(default=2, init=False)
    loss: Literal["ce"] = "ce"
    forget_rate: BelowOne | None = None
    ramp_steps: Count = 300

    has_posterior = False
    revision = 2
    listing = Listing(14, "#44AA99", "co-teaching")

    def make_loss(self) -> "Loss":
        """Return the loss by which the two networks choose each other's rows.

        Returns
        -------
        Loss
            An instance of `bnnoise.methods.neural.losses.Loss`.
        """
        from bnnoise.methods.neural.small_losses import SmallLosses

        return SmallLosses(self.forget_rate_, self.ramp_steps)

    def _fit_all(self, X: Any, y: np.ndarray, rng: Rng, groups: Groups, **extras: Any) -> None:
        rate = self.forget_rate
        if rate is None:
            rate = min(estimate_before_fit(X, y, rng, groups, self).rate, _MOST_FORGOTTEN)
        self.forget_rate_ = self.extra_metrics_["forget_rate"] = float(rate)
        self._fit(X, y, rng, **extras)

    def _fit(self, X: np.ndarray, y: np.ndarray, rng: Rng, weights: Weights = None) -> None:
        network, _ = self._trained(X, y, rng, weights, self.members)
        self.network_ = network.finished([network.member(0)])
