"""Bayesian softmax regression in PyMC."""

import logging
import warnings
from dataclasses import dataclass

import numpy as np

with warnings.catch_warnings():
    # ArviZ announces its next version, and PyTensor a missing compiler; neither is a fault here.
    warnings.simplefilter("ignore", FutureWarning)
    logging.getLogger("pytensor.configdefaults").setLevel(logging.ERROR)
    import pymc as pm
    import pytensor
    import pytensor.tensor as pt

warnings.filterwarnings("ignore", message="PyTensor could not link to a BLAS")
logging.getLogger("pymc").setLevel(logging.ERROR)

__all__ = ["Shape", "build", "compile_mode", "pm", "pt", "pytensor"]


@dataclass(frozen=True)
class Shape:
    """All that a compiled model depends on. Data and priors can change without compiling."""

    inputs: int
    outputs: int
    correlated: bool = False
    learned_scale: bool = False


def compile_mode() -> str | None:
    """Without a C++ compiler PyTensor falls back on Python, hundreds of times slower than numba."""
    return None if pytensor.config.cxx else "NUMBA"


def build(shape: Shape) -> pm.Model:
    """`weights ~ N(0, prior_sigma²)` and `label ~ softmax(weightsᵀ x)`.

    Inference runs on `z`, where `weights = centre + scale · z`. That changes no posterior, but
    with a good centre and scale, one step size suits every table. `x` is by input and row, and
    `targets` by output and row. With `learned_scale`, the last `z` gives `log(σ / prior_sigma)`,
    whose prior is N(0, 1).
    """
    count = shape.inputs * shape.outputs
    size = count + shape.learned_scale
    with pm.Model() as model:
        x = pm.Data("x", np.zeros((shape.inputs, 2)))
        targets = pm.Data("targets", np.zeros((shape.outputs, 2)))
        row_weight = pm.Data("row_weight", 1.0)
        sigma = pm.Data("prior_sigma", 1.0)
        centre = pm.Data("centre", np.zeros(size))
        scale = pm.Data("scale", np.eye(size) if shape.correlated else np.ones(size))

        z = pm.Flat("z", shape=size)
        values = centre + (pt.dot(scale, z) if shape.correlated else scale * z)
        weights = values[:count] if shape.learned_scale else values
        if shape.learned_scale:
            pm.Potential("scale_prior", -(values[-1] ** 2) / 2)
            sigma = sigma * pt.exp(values[-1])
        pm.Potential("prior", -pt.sum(weights**2) / (2 * sigma**2) - count * pt.log(sigma))

        # Written with softplus and log-sum-exp, which stay finite however large the logits are.
        if shape.outputs == 1:
            logits = pt.dot(weights, x)
            log_likelihood = pt.sum(targets[0] * logits - pt.softplus(logits))
        else:
            logits = pt.dot(weights.reshape((shape.inputs, shape.outputs)).T, x)
            logits -= pytensor.gradient.disconnected_grad(logits.max(0))
            log_likelihood = pt.sum(targets * logits) - pt.log(pt.exp(logits).sum(0)).sum()
        pm.Potential("likelihood", row_weight * log_likelihood)
    return model
