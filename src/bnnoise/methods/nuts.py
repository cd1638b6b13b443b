"""The No-U-Turn Sampler, which samples the linear model's exact posterior."""

from math import ceil, prod

import numpy as np

from bnnoise.inference.diagnostics import Diagnostics
from bnnoise.methods.linear.classifier import LinearClassifier
from bnnoise.methods.linear.method import LinearMethod
from bnnoise.methods.linear.regressor import LinearRegressor
from bnnoise.methods.method import Listing, Rng, Weights, method_dataclass
from bnnoise.validation import Count

_MOST_CORRELATED = 2000


@method_dataclass
class NUTSMethod(LinearMethod):
    """The No-U-Turn Sampler on a linear model, for either task. `NUTS` describes it."""

    tune: Count = 150
    samples: Count = 300
    chains: Count = 2

    engine = "bnnoise.methods.linear.nuts_step"

    def _fit(self, X: np.ndarray, y: np.ndarray, rng: Rng, weights: Weights = None) -> None:
        from bnnoise.methods.linear.nuts_step import Sampler

        likelihood = self._likelihood
        correlated = likelihood.size <= _MOST_CORRELATED
        centre, scale = likelihood.start_on(X, y, rng, weights, correlated)
        data = {"prior_sigma": self.prior_sigma, "centre": centre, "scale": scale}
        sampler = Sampler.of(likelihood.shape(correlated, False, weighted=weights is not None))
        with sampler.given(data | likelihood.data(X, y, weights)):
            kept = ceil(self.samples / self.chains)
            chains = [sampler.chain(self.tune, kept, each) for each in rng.spawn(self.chains)]
        whitened = np.array([chain.draws for chain in chains])
        draws = centre + (whitened @ scale.T if correlated else whitened * scale)
        vectors = np.concatenate(draws)[: self.samples]
        likelihood.keep_noise(lambda: vectors)
        self.weights_ = vectors[:, : prod(self.weight_shape_)]
        self.history_ = {"negative log posterior per row": [v / len(y) for v in chains[0].losses]}
        self.diagnostics_ = Diagnostics.of(draws, sum(chain.divergences for chain in chains))
        self.extra_metrics_ |= self.diagnostics_.metrics()
        self.diagnostics_.warn_if_poor("Raise method.tune and method.samples.")

    def weight_draws(self, draws: int, rng: Rng) -> np.ndarray:
        """Return evenly spaced samples from `weights_`, without using `rng`.

        Parameters
        ----------
        draws : int
            The number of posterior samples.
        rng : numpy.random.Generator
            The source of random numbers.

        Returns
        -------
        ndarray of shape (draws, n_weights)
            The flat weights. Each row can be reshaped to `weight_shape_`.
        """
        return self.weights_[np.linspace(0, len(self.weights_) - 1, draws).round().astype(int)]


@method_dataclass
class NUTS(NUTSMethod, LinearClassifier):
    """Bayesian softmax regression, whose exact posterior the No-U-Turn Sampler samples.

    Every step reads all training rows, so it is slow on large tables. `fit` gives a
    `SamplerWarning` if the chains mix poorly.

    Parameters
    ----------
    prior_sigma : float, default=1.0
        The standard deviation of each weight's Gaussian prior, whose mean is 0. Above 0.
    tune : int, default=150
        The number of warm-up steps of each chain, which adapt the step size. At least 1.
    samples : int, default=300
        The number of kept steps of all chains together. At least 1.
    chains : int, default=2
        The number of chains, which run one after another. At least 1.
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
    weights_ : ndarray of shape (samples, n_weights)
        The posterior samples of the flat weights.
    diagnostics_ : Diagnostics
        How well the chains mixed: their R-hat, effective sample size and divergences.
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
        The training curves by name. There is one, `"negative log posterior per row"`, by step of
        the first chain.
    extra_metrics_ : dict of str to float
        The method's own metrics, which a sweep logs. It holds the figures of `diagnostics_`. With
        `loss="flips"`, it also holds `"estimated_noise_rate"`.
    draw_seed_ : int
        The seed of the posterior samples, which is derived from `random_state`.

    Notes
    -----
    PyMC's NUTS samples the weights `w` from

        p(w | data) ∝ N(w; 0, σ²) · Π softmax(wᵀx)[label]

    where `σ` is `prior_sigma`. It runs in coordinates that the Laplace approximation whitens, in
    which trajectories are short. Above 2,000 weights, the whitening ignores correlations.

    References
    ----------
    - Hoffman, M. D. and Gelman, A. (2014). The No-U-Turn Sampler: adaptively setting path lengths
      in Hamiltonian Monte Carlo.
    """

    revision = 2
    listing = Listing(5, "#332288")


@method_dataclass
class NUTSRegressor(NUTSMethod, LinearRegressor):
    """Bayesian linear regression, whose exact posterior the No-U-Turn Sampler samples.

    `NUTS` describes the method, and `BayesianRegressor` the predictions and the fitted attributes.
    The posterior covers the noise's parameters too.

    Parameters
    ----------
    prior_sigma : float, default=1.0
        The standard deviation of each weight's Gaussian prior, whose mean is 0. Above 0.
    tune : int, default=150
        The number of warm-up steps of each chain, which adapt the step size. At least 1.
    samples : int, default=300
        The number of kept steps of all chains together. At least 1.
    chains : int, default=2
        The number of chains, which run one after another. At least 1.
    likelihood : {"gaussian", "heteroscedastic", "student", "mixture"}, default="gaussian"
        The model of the noise, as `BayesianRegressor` describes it.
    noise_scale : float or None, default=None
        The noise's scale in the target's unit. Above 0. With None, it is estimated.
    draws : int, default=100
        How many posterior samples `predict` averages. At least 1.
    random_state : int, RandomState or None, default=None
        The seed of fitting and sampling. An integer from 0 to 2**32 - 1 makes them repeatable.
    """
