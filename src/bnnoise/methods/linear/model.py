"""The linear models in PyMC: softmax regression, and regression with a model of the noise."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bnnoise.inference.numbers.likelihoods import Likelihood
from bnnoise.methods.linear.compiler import pm, pt, pytensor
from bnnoise.methods.linear.flat_model import ModelSpec, whitened, whitened_vector
from bnnoise.methods.softmax_regression import log_likelihood


@dataclass(frozen=True)
class Shape:
    """Everything that a compiled model depends on. Data and priors can change without compiling.

    If there is a `recipe`, its model replaces the plain softmax regression. If there is `noise`,
    the target is a number with that likelihood.
    """

    inputs: int
    outputs: int
    correlated: bool = False
    learned_scale: bool = False
    weighted: bool = False
    recipe: ModelSpec | None = None
    noise: Likelihood | None = None

    @property
    def size(self) -> int:
        """The length of the vector that inference runs on."""
        if self.recipe:
            return self.recipe.size
        others = self.noise.size if self.noise else int(self.learned_scale)
        return self.inputs * self.outputs + others


class _LogLikelihood(pytensor.graph.Op):
    """The log likelihood and its gradient, computed by numpy.

    numpy uses vector instructions, which PyTensor's loops lack.
    """

    __props__ = ("scored",)

    def __init__(self, scored: bool) -> None:
        self.scored = scored

    def make_node(self, weights: Any, *data: Any) -> Any:
        outputs = [pt.scalar(dtype=weights.dtype), weights.type()]
        return pytensor.graph.Apply(self, [weights, *data], outputs)

    def perform(self, node: Any, inputs: Any, outputs: Any) -> None:
        weights, x, targets, *counts = inputs
        matrix = weights.reshape(len(x), -1)
        value, gradient = log_likelihood(matrix, x, targets, self.scored, *counts)
        outputs[0][0], outputs[1][0] = np.asarray(value, weights.dtype), gradient.ravel()

    def L_op(self, inputs: Any, outputs: Any, upstream: Any) -> list[Any]:
        undefined = pytensor.gradient.grad_undefined
        of_data = [undefined(self, at, inputs[at]) for at in range(1, len(inputs))]
        return [upstream[0] * outputs[1], *of_data]


class _NumberLogLikelihood(_LogLikelihood):
    """The same for a numeric target. Its vector has the weights, then the noise's parameters."""

    __props__ = ("noise",)

    def __init__(self, noise: Likelihood) -> None:
        self.noise = noise

    def perform(self, node: Any, inputs: Any, outputs: Any) -> None:
        vector, x, targets, counts, least_scale = inputs
        noise = replace(self.noise, least_scale=float(least_scale))
        weights, parameters = np.split(vector.astype(float), [len(x) * noise.outputs])
        with np.errstate(all="ignore"):
            terms = noise.terms(parameters, x.T @ weights.reshape(len(x), -1), targets)
        gradient = np.append(x @ (counts[:, None] * terms.by_outputs), counts @ terms.by_parameters)
        outputs[0][0] = np.asarray(counts @ terms.log_density, vector.dtype)
        outputs[1][0] = gradient.astype(vector.dtype)


def build(shape: Shape, scored: bool = True) -> pm.Model:
    """Build the model `weights ~ N(0, prior_sigma²)`, `label ~ softmax(weightsᵀ x)`.

    The free variable is the `z` of `whitened_vector`. `x` has the shape (inputs, rows), and
    `targets` has (outputs, rows). With `learned_scale`, the vector's last entry is `log(σ /
    prior_sigma)`, whose prior is N(0, 1). If `weighted`, `counts` weight the rows. Unless `scored`,
    only the model's gradient is right, and not its value.
    """
    if shape.recipe:
        return whitened(shape.recipe, shape.correlated)
    if shape.noise:
        return _build_for_numbers(shape, shape.noise)
    count = shape.inputs * shape.outputs
    with pm.Model() as model:
        x = pm.Data("x", np.zeros((shape.inputs, 2)))
        targets = pm.Data("targets", np.zeros((shape.outputs, 2)))
        counts = [pm.Data("counts", np.ones(2))] if shape.weighted else []
        row_weight = pm.Data("row_weight", 1.0)
        sigma = pm.Data("prior_sigma", 1.0)
        values = whitened_vector(shape.size, shape.correlated)
        weights = values[:count] if shape.learned_scale else values
        if shape.learned_scale:
            pm.Potential("scale_prior", -(values[-1] ** 2) / 2)
            sigma = sigma * pt.exp(values[-1])
        pm.Potential("prior", -pt.sum(weights**2) / (2 * sigma**2) - count * pt.log(sigma))

        fit, _ = _LogLikelihood(scored)(weights, x, targets, *counts)
        pm.Potential("likelihood", row_weight * fit)
    return model


def _build_for_numbers(shape: Shape, noise: Likelihood) -> pm.Model:
    """Build the model `weights ~ N(0, prior_sigma²)`, `target ~ noise(weightsᵀ x)`."""
    is_weight = np.arange(shape.size) < shape.inputs * shape.outputs
    means, deviations = np.zeros((2, shape.size))
    means[~is_weight], deviations[~is_weight] = noise.prior
    with pm.Model() as model:
        x = pm.Data("x", np.zeros((shape.inputs, 2)))
        rows = pm.Data("targets", np.zeros(2)), pm.Data("counts", np.ones(2))
        least_scale = pm.Data("least_scale", 1.0)
        row_weight = pm.Data("row_weight", 1.0)
        sigmas = pm.floatX(deviations) + pm.floatX(is_weight) * pm.Data("prior_sigma", 1.0)
        vector = whitened_vector(shape.size, shape.correlated)
        pm.Potential("prior", -pt.sum(((vector - pm.floatX(means)) / sigmas) ** 2) / 2)
        fit, _ = _NumberLogLikelihood(noise)(vector, x, *rows, least_scale)
        pm.Potential("likelihood", row_weight * fit)
    return model
