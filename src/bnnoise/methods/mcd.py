"""Monte Carlo dropout: a network whose dropout stays on when it predicts."""

from bnnoise.methods.method import Listing, method_dataclass
from bnnoise.methods.network_classifier import NetworkClassifier
from bnnoise.methods.network_regressor import NetworkRegressor
from bnnoise.methods.neural.dropout import DropoutClassifier, DropoutMethod
from bnnoise.validation import BelowOne


@method_dataclass
class MCDropout(DropoutClassifier, NetworkClassifier):
    """Monte Carlo dropout: a network whose dropout stays on when it predicts.

    Each posterior sample drops a different random set of hidden units. Standardise the inputs
    first, as `Encoder` does.

    Parameters
    ----------
    dropout : float, default=0.2
        The probability that a hidden unit is dropped. At least 0 and below 1.
    shared_masks : bool, default=True
        If True, a posterior sample is one thinned network for all rows, as in the other methods. If
        False, each row gets its own mask, as with `torch.nn.Dropout`.
    network : callable or None, default=None
        A function `network(input_shape, outputs)` that returns a fresh `torch.nn.Module`, such as
        `CNN` or `ResNet`. The module turns a batch into logits, and `fit` then takes rows of any
        shape. It must have dropout, whose rates stand in for `dropout`. None gives a dense network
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
    network_ : Network or Modules
        The trained weights.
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
    In training and in prediction, each hidden layer computes

        h' = relu(h W + b) · m / (1 − p),    m ~ Bernoulli(1 − p) for each unit

    where `p` is `dropout`. Adam minimises the mean `loss` of a batch, with a new mask `m` for each
    row. There is no weight decay.

    References
    ----------
    - Gal, Y. and Ghahramani, Z. (2016). Dropout as a Bayesian approximation: representing model
      uncertainty in deep learning.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.preprocessing import scale
    >>> from bnnoise import MCDropout
    >>> X, y = load_iris(return_X_y=True)
    >>> X = scale(X)
    >>> model = MCDropout(hidden=(32,), random_state=0).fit(X, y)
    >>> model.predict(X[[0, 60, 120]]).tolist()
    [0, 1, 2]
    >>> samples = model.sample(X, draws=50)
    >>> samples.shape  # posterior samples, rows, classes
    (50, 150, 3)

    The samples disagree more about row 83, which lies between two species, than about row 0.

    >>> spread = samples.std(axis=0).max(axis=1)
    >>> bool(spread[83] > spread[0])
    True
    """

    listing = Listing(0, "#0072B2", "MC-D")


@method_dataclass
class MCDropoutRegressor(NetworkRegressor, DropoutMethod):
    """Monte Carlo dropout for a numeric target.

    `MCDropout` describes the method, and `BayesianRegressor` the predictions and the fitted
    attributes. A number is learnt more exactly than a class, so far fewer units are dropped.

    Parameters
    ----------
    dropout : float, default=0.01
        The probability that a hidden unit is dropped. At least 0 and below 1.
    shared_masks : bool, default=True
        If True, a posterior sample is one thinned network for all rows, as in the other methods. If
        False, each row gets its own mask, as with `torch.nn.Dropout`.
    network : callable or None, default=None
        A function `network(input_shape, outputs)` that returns a fresh `torch.nn.Module`. It must
        have dropout, whose rates stand in for `dropout`. None gives a dense network with the layers
        `hidden`.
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

    dropout: BelowOne = 0.01

    dense_settings = ("hidden", "activation", "dropout")
