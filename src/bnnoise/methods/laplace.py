"""A Laplace approximation over a network's last layer."""

from typing import TYPE_CHECKING

import numpy as np
from scipy.optimize import brentq, minimize_scalar
from scipy.special import rel_entr

from bnnoise.inference.arrays import class_probabilities
from bnnoise.methods.method import Listing, Rng, Weights, method_dataclass
from bnnoise.methods.network_classifier import NetworkClassifier
from bnnoise.methods.network_regressor import NetworkRegressor
from bnnoise.methods.neural.method import NetworkMethod
from bnnoise.methods.softmax_regression import TableLikelihood, information_left, predict, with_bias
from bnnoise.validation import Positive

if TYPE_CHECKING:
    from torch import Tensor

    from bnnoise.methods.neural.modules.learner import ModuleNetwork
    from bnnoise.methods.neural.training import Trainer

_MOST_EXACT_WEIGHTS = 800
_MOST_CURVATURE_ROWS = 20_000
_TRIAL_DRAWS, _MOST_TRIAL_VALUES = 20, 2_000_000
_SMALL_STEP = 1e-3
_TOLERANCE = 2


@method_dataclass
class LaplaceMethod(NetworkMethod):
    """The last-layer Laplace approximation, for either task. `LastLayerLaplace` describes it."""

    prior_sigma: Positive | None = None

    def _fit(self, X: np.ndarray, y: np.ndarray, rng: Rng, weights: Weights = None) -> None:
        from bnnoise.methods.neural.training import Trainer

        network = self._new_network(X, rng)
        trainer = Trainer(self, X, y, rng, weights)

        def backpropagate(x: "Tensor", targets: "Tensor") -> "Tensor":
            probabilities = network.backpropagate(x, targets)
            if self.prior_sigma:
                pull = 1 / (self.prior_sigma**2 * trainer.counted_rows)
                network.gradient.add_(network.parameters, alpha=pull)
            return probabilities

        self.history_ = trainer.train(network, backpropagate)
        self.network_ = network.finished()
        self.mean_ = self.network_.last_layer().astype(float)
        rows = rng.permutation(trainer.rows)[:_MOST_CURVATURE_ROWS]
        row_weights = None if weights is None else weights[rows]
        weight = len(trainer.rows) / len(rows)
        self._fit_gaussian(trainer, self._features(X[rows]), y[rows], rng, row_weights, weight)

    def _fit_gaussian(
        self,
        trainer: "Trainer",
        inputs: np.ndarray,
        y: np.ndarray,
        rng: Rng,
        counts: Weights,
        weight: float,
    ) -> None:
        """Set `left_` and `right_` from the task's Hessian, and then call `_set_deviations`.

        `inputs` are the last layer's, for rows that each stand for `weight` rows times their count.
        """
        raise NotImplementedError

    def _set_deviations(self, curvatures: np.ndarray) -> None:
        """Add the prior to the Hessian's eigenvalues, and invert them."""
        curvatures = curvatures.clip(0)
        self.prior_sigma_ = self.prior_sigma or _most_evident_sigma(self.mean_, curvatures)
        self.deviations_ = (curvatures + self.prior_sigma_**-2) ** -0.5

    def _check_modules(self, modules: "ModuleNetwork", rows: np.ndarray) -> None:
        """Raise `InputError` unless a linear layer gives the outputs."""
        modules.last_layer_inputs(rows)

    def _features(self, X: np.ndarray) -> np.ndarray:
        """Return the inputs of the last layer."""
        return self.network_.last_layer_inputs(X)

    def last_layers(self, draws: int, rng: Rng) -> np.ndarray:
        """Sample the last layer's weights from the fitted Gaussian.

        Parameters
        ----------
        draws : int
            The number of posterior samples.
        rng : numpy.random.Generator
            The source of random numbers.

        Returns
        -------
        ndarray of shape (draws, n_inputs + 1, n_outputs)
            The weights, with the bias as the last input.
        """
        noise = self.deviations_ * rng.standard_normal((draws, *self.deviations_.shape))
        offsets = (self.left_ @ noise @ self.right_.T).reshape(draws, *self.mean_.shape)
        return self.mean_ + offsets


@method_dataclass
class LastLayerLaplace(LaplaceMethod, NetworkClassifier):
    """A network with a Gaussian posterior over its last layer, by Laplace's approximation.

    Standardise the inputs first, as `Encoder` does.

    Parameters
    ----------
    prior_sigma : float or None, default=None
        The standard deviation of each weight's Gaussian prior. Above 0. A number acts during
        training too, as weight decay. With None, training has no prior, and the value that
        maximises the evidence is chosen afterwards.
    network : callable or None, default=None
        A function `network(input_shape, outputs)` that returns a fresh `torch.nn.Module`, such as
        `CNN` or `ResNet`. The module turns a batch into logits, and `fit` then takes rows of any
        shape. It must end in a `torch.nn.Linear`. None gives a dense network with the layers
        `hidden`.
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
    mean_ : ndarray of shape (n_inputs + 1, n_classes)
        The last layer's trained weights, with the bias as the last input.
    prior_sigma_ : float
        The prior's standard deviation, as given or chosen.
    deviations_ : ndarray
        The posterior's standard deviations along the Hessian's eigenvectors.
    left_, right_ : ndarray
        The eigenvectors. `left_ @ Z @ right_.T` rotates `Z`, shaped as `deviations_`, to weights.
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
    After the network is trained, its last layer's weights get the posterior

        w ~ N(mean_, c² · (H + I / σ²)⁻¹)

    where `σ` is `prior_sigma_`, and `H` is the Hessian of the summed cross-entropy. `H` is exact
    for up to 800 weights, and Kronecker-factored for more.

    On separable rows `H` is near 0, although the loss rises steeply a little way off. So the factor
    `c`, which is at most 1, narrows the Gaussian until its samples move the training rows'
    predictions at most twice as far as `H` says.

    References
    ----------
    - Kristiadi, A., Hein, M. and Hennig, P. (2020). Being Bayesian, even just a bit, fixes
      overconfidence in ReLU networks.
    """

    revision = 2
    listing = Listing(6, "#CC79A7")

    def _fit_gaussian(
        self,
        trainer: "Trainer",
        inputs: np.ndarray,
        y: np.ndarray,
        rng: Rng,
        counts: Weights,
        weight: float,
    ) -> None:
        likelihood = TableLikelihood.of(inputs, y, rng, counts)
        likelihood.weight *= weight
        flips = np.eye(len(self.classes_))
        if self.loss == "flips":
            flips = self.flips_
            left = information_left(likelihood.probabilities(self.mean_), flips)
            likelihood.counts = likelihood.weighted(left[:, None])[:, 0]
        self._set_deviations(self._diagonalise(likelihood))
        self.deviations_ *= self._narrowing(likelihood.X, flips, rng)

    def _narrowing(self, inputs: np.ndarray, flips: np.ndarray, rng: Rng) -> float:
        """Return the factor, at most 1, by which to narrow the Gaussian.

        On separable rows the Hessian is near 0, although the loss rises steeply a little way off.
        The factor lets samples move the training rows' predictions at most `_TOLERANCE` times as
        far, in KL divergence, as the Hessian says.
        """
        inputs = inputs[: _MOST_TRIAL_VALUES // (_TRIAL_DRAWS * len(flips))].T
        logits = self.mean_.T @ inputs
        offsets = self.last_layers(_TRIAL_DRAWS, rng).mT @ inputs - logits
        at_mean = flips.T @ class_probabilities(logits.copy())

        def divergence(scale: float) -> float:
            moved = flips.T @ class_probabilities(logits + scale * offsets)
            return rel_entr(at_mean, moved.clip(1e-300)).sum()

        allowed = _TOLERANCE * divergence(_SMALL_STEP) / _SMALL_STEP**2
        if not 0 < allowed < divergence(1):
            return 1.0
        return brentq(lambda scale: divergence(scale) - allowed, _SMALL_STEP, 1, xtol=0.01)

    def _diagonalise(self, likelihood: TableLikelihood) -> np.ndarray:
        """Return the Hessian's eigenvalues as a matrix, and set `left_` and `right_`.

        `left_ @ Z @ right_.T` rotates a matrix `Z` of that shape back to weights.
        """
        if self.mean_.size <= _MOST_EXACT_WEIGHTS:
            values, self.left_ = np.linalg.eigh(likelihood.curvature(self.mean_))
            self.right_ = np.ones((1, 1))
            return values[:, None]
        p = likelihood.probabilities(self.mean_)
        of_inputs, self.left_ = np.linalg.eigh(likelihood.weighted(likelihood.X).T @ likelihood.X)
        shares = likelihood.weighted(p) / likelihood.weighted(np.ones((len(p), 1))).sum()
        of_outputs, self.right_ = np.linalg.eigh(np.diag(shares.sum(0)) - shares.T @ p)
        return likelihood.weight * np.outer(of_inputs, of_outputs)

    def _sample(self, X: np.ndarray, draws: int, rng: Rng) -> np.ndarray:
        return predict(self._features(X), self.last_layers(draws, rng))


@method_dataclass
class LastLayerLaplaceRegressor(NetworkRegressor, LaplaceMethod):
    """Laplace's approximation over a network's last layer, for a numeric target.

    `LastLayerLaplace` describes the method, and `BayesianRegressor` the predictions and the fitted
    attributes.

    Parameters
    ----------
    prior_sigma : float or None, default=None
        The standard deviation of each weight's Gaussian prior. Above 0. A number acts during
        training too, as weight decay. With None, training has no prior, and the value that
        maximises the evidence is chosen afterwards.
    network : callable or None, default=None
        A function `network(input_shape, outputs)` that returns a fresh `torch.nn.Module`. It must
        end in a `torch.nn.Linear`. None gives a dense network with the layers `hidden`.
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

    def _fit_gaussian(
        self,
        trainer: "Trainer",
        inputs: np.ndarray,
        y: np.ndarray,
        rng: Rng,
        counts: Weights,
        weight: float,
    ) -> None:
        from bnnoise.methods.neural.objectives import NumberObjective

        assert isinstance(trainer.objective, NumberObjective)
        inputs = with_bias(inputs).astype(float)
        terms = self.likelihood_.terms(trainer.objective.parameters, inputs @ self.mean_, y)
        precisions = weight * terms.precisions * (1 if counts is None else counts)
        curvatures, self.left_ = np.linalg.eigh(inputs.T @ (precisions[:, None] * inputs))
        # Only the expected value's weights get a posterior.
        self.right_ = np.eye(self.mean_.shape[1], 1)
        self._set_deviations(curvatures[:, None])

    def _sample(self, X: np.ndarray, draws: int, rng: Rng) -> np.ndarray:
        return with_bias(self._features(X)).astype(float) @ self.last_layers(draws, rng)


def _most_evident_sigma(weights: np.ndarray, curvatures: np.ndarray) -> float:
    """Return the prior's standard deviation that maximises the evidence."""

    def negative_log_evidence(log_sigma: float) -> float:
        variance = np.exp(2 * log_sigma)
        return (weights**2).sum() / variance + np.log1p(curvatures * variance).sum()

    return float(np.exp(minimize_scalar(negative_log_evidence, bounds=(-7, 5)).x))
