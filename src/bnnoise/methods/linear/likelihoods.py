"""The linear methods' likelihoods: of true labels, of labels that may be flipped, and of numbers.

Each says which PyMC model to compile, what data that model takes, and where inference starts.
Inference runs on one flat vector, which holds the weights, then any variables of the
noise, and last any learned prior scale.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import prod

import numpy as np

from bnnoise.inference.numbers.likelihoods import Likelihood
from bnnoise.methods.linear.flat_model import Density, ModelSpec
from bnnoise.methods.linear.initialisation import Start, start_with_flips
from bnnoise.methods.linear.model import Shape
from bnnoise.methods.linear.regression_start import start_with_noise
from bnnoise.methods.method import Rng, Weights
from bnnoise.methods.softmax_regression import TableLikelihood, one_hot, with_bias

_EVIDENCE_ROUNDS = 6


@dataclass
class LinearLikelihood:
    """What ADVI and NUTS need to know of a linear model."""

    weight_shape: tuple[int, int]
    prior_sigma: float

    def shape(self, correlated: bool, learned_scale: bool, weighted: bool) -> Shape:
        """Describe the model to compile."""
        raise NotImplementedError

    @property
    def size(self) -> int:
        """The length of the vector, without a learned scale."""
        return self.shape(correlated=False, learned_scale=False, weighted=False).size

    def data(self, X: np.ndarray, y: np.ndarray, weights: Weights) -> dict[str, np.ndarray]:
        """Return these rows as the model's data, by name."""
        raise NotImplementedError

    def start_on(
        self, X: np.ndarray, y: np.ndarray, rng: Rng, weights: Weights, correlated: bool
    ) -> Start:
        """Return the posterior's mode and its scale there, which is a matrix if `correlated`."""
        raise NotImplementedError

    def keep_noise(self, draw_vectors: Callable[[], np.ndarray]) -> None:
        """Keep what posterior samples of the vector say about the noise, if it has a model."""


@dataclass
class PlainLikelihood(LinearLikelihood):
    """The likelihood of `loss="ce"`: `label ~ softmax(weightsᵀ x)`."""

    def shape(self, correlated: bool, learned_scale: bool, weighted: bool) -> Shape:
        """Describe the model to compile."""
        return Shape(*self.weight_shape, correlated, learned_scale, weighted)

    def start_on(
        self, X: np.ndarray, y: np.ndarray, rng: Rng, weights: Weights, correlated: bool
    ) -> Start:
        """Return `start` for a bounded sample of these rows."""
        return self.start(TableLikelihood.of(X, y, rng, weights), correlated)

    def data(self, X: np.ndarray, y: np.ndarray, weights: Weights) -> dict[str, np.ndarray]:
        """Return these rows as the model's data, by name."""
        data = {"x": with_bias(X).T, "targets": one_hot(y, self.weight_shape[1])}
        return data if weights is None else data | {"counts": weights}

    def start(self, table: TableLikelihood, correlated: bool) -> Start:
        """Return the posterior's mode and its scale there, which is a matrix if `correlated`."""
        mode = table.mode(np.zeros(self.weight_shape), self.prior_sigma)
        if correlated:
            return mode.ravel(), table.covariance_root(mode, self.prior_sigma)
        precision = table.curvature_diagonal(mode) + self.prior_sigma**-2
        return mode.ravel(), precision.ravel() ** -0.5

    def start_with_learned_scale(self, table: TableLikelihood) -> Start:
        """Return a mean-field start whose last entry is `log(σ / prior_sigma)`.

        A few rounds of MacKay's evidence update bring σ near, which ADVI does only slowly.
        """
        mode, sigma = np.zeros(self.weight_shape), self.prior_sigma
        for _ in range(_EVIDENCE_ROUNDS):
            mode = table.mode(mode, sigma, steps=40)
            variances = 1 / (table.curvature_diagonal(mode) + sigma**-2)
            determined = (1 - variances / sigma**2).sum()
            sigma = float(np.sqrt(((mode**2).sum() + self.prior_sigma**2) / (determined + 1)))
        centre = np.append(mode, np.log(sigma / self.prior_sigma))
        return centre, np.sqrt(np.append(variances, 1 / (2 * mode.size + 1)))


@dataclass
class FlipLikelihood(PlainLikelihood):
    """The likelihood of `loss="flips"`: the true class passes through a transition matrix.

    `prior_flips` holds the matrix's prior counts, and `recipe` builds the PyMC model.
    """

    prior_flips: np.ndarray
    recipe: ModelSpec

    def shape(self, correlated: bool, learned_scale: bool, weighted: bool) -> Shape:
        """Describe the model to compile, which always takes row weights."""
        recipe = replace(self.recipe, learned_scale=learned_scale)
        return Shape(*self.weight_shape, correlated, recipe=recipe)

    def data(self, X: np.ndarray, y: np.ndarray, weights: Weights) -> dict[str, np.ndarray]:
        """Return these rows and the matrix's prior as the model's data, by name."""
        counts = np.ones(len(y)) if weights is None else weights
        return {"x": with_bias(X), "labels": y, "counts": counts, "prior_flips": self.prior_flips}

    def start(self, table: TableLikelihood, correlated: bool) -> Start:
        """Return the joint mode of the weights and the matrix, and the scale there."""
        return start_with_flips(
            self.recipe, table, self.weight_shape, self.prior_sigma, self.prior_flips, correlated
        )

    def start_with_learned_scale(self, table: TableLikelihood) -> Start:
        """Return a mean-field start, with σ at the weights' root mean square."""
        centre, scale = self.start(table, correlated=False)
        count = prod(self.weight_shape)
        sigma = np.sqrt(np.mean(centre[:count] ** 2 + scale[:count] ** 2))
        centre = np.append(centre, np.log(sigma / self.prior_sigma))
        return centre, np.append(scale, (2 * count + 1) ** -0.5)

    def keep_noise(self, draw_vectors: Callable[[], np.ndarray]) -> None:
        """Set `flip_draws` to the transition matrix of each posterior sample of the vector."""
        vectors = draw_vectors()[:, : self.size]
        with Density.of(self.recipe).given() as density:
            self.flip_draws = np.array([density.flips(vector) for vector in vectors])


@dataclass
class NumberLikelihood(LinearLikelihood):
    """The likelihood of a numeric target, whose outputs are `weightsᵀ x`."""

    noise: Likelihood

    def shape(self, correlated: bool, learned_scale: bool, weighted: bool) -> Shape:
        """Describe the model to compile, which takes row weights and the least scale as data."""
        return Shape(*self.weight_shape, correlated, noise=replace(self.noise, least_scale=0.0))

    def data(self, X: np.ndarray, y: np.ndarray, weights: Weights) -> dict[str, np.ndarray]:
        """Return these rows as the model's data, by name."""
        counts = np.ones(len(y)) if weights is None else weights
        least_scale = np.array(self.noise.least_scale)
        return {"x": with_bias(X).T, "targets": y, "counts": counts, "least_scale": least_scale}

    def start_on(
        self, X: np.ndarray, y: np.ndarray, rng: Rng, weights: Weights, correlated: bool
    ) -> Start:
        """Return the mode of the weights with a fitting noise, and the scale there."""
        table = TableLikelihood.of(X, y, rng, weights)
        counts = table.weight * table.weighted(np.ones((len(table.y), 1)))[:, 0]
        return start_with_noise(self.noise, table.X, table.y, counts, self.prior_sigma, correlated)

    def keep_noise(self, draw_vectors: Callable[[], np.ndarray]) -> None:
        """Set `parameters` to the posterior mean of the noise's parameters."""
        self.parameters = draw_vectors()[:, prod(self.weight_shape) :].mean(0)
