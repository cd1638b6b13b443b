"""The noisy steps that SWAG and SG-MCMC take from a trained network's weights."""

import math
from collections.abc import Generator
from contextlib import closing
from itertools import islice

import numpy as np
import torch
from torch import Tensor

from bnnoise.methods.method import Rng
from bnnoise.methods.neural.training import Batch, Learner, Trainer

_LONGEST_GRADIENT = 20


def sgd(network: Learner, trainer: Trainer, rate: float, count: int, apart: int) -> Tensor:
    """Run plain SGD at a constant rate, and return `count` snapshots, one every `apart` steps."""
    snapshots = []
    with closing(trainer.batches(network, independent=True)) as batches:
        for _ in range(count):
            for batch in islice(batches, apart):
                _backpropagate(network, batch)
                network.parameters.sub_(network.gradient, alpha=rate / network.loss.precision)
            snapshots.append(_finite_copy(network.parameters, "sgd_rate"))
    return torch.stack(snapshots)


def gaussian_draws(snapshots: Tensor, count: int, rng: Rng) -> list[Tensor]:
    """Sample `count` weight vectors from SWAG's Gaussian.

    Its covariance is half the snapshots' own covariance, plus half of that matrix's diagonal.
    """
    mean = snapshots.mean(0)
    offsets = (snapshots - mean) / math.sqrt(2 * max(1, len(snapshots) - 1))

    def normal(size: int) -> Tensor:
        return torch.from_numpy(rng.standard_normal((count, size), np.float32)).to(mean.device)

    return list(mean + normal(len(offsets)) @ offsets + normal(len(mean)) * offsets.norm(dim=0))


def hamiltonian(
    network: Learner,
    trainer: Trainer,
    prior_sigma: float,
    step_size: float,
    friction: float,
    cycle: int,
) -> Generator[Tensor]:
    """Run stochastic-gradient HMC, and yield the weights at the end of each cycle.

    The step size falls along a cosine within a cycle. Early on, the batches' own noise heats the
    chain, but by the cycle's end that has faded.
    """
    rows = trainer.counted_rows
    generator = torch.Generator(network.parameters.device)
    generator.manual_seed(int(trainer.rng.integers(2**63)))
    momentum, noise = torch.zeros_like(network.parameters), torch.zeros_like(network.parameters)
    # The prior alone must not make a step unstable, however few the rows.
    largest = min(step_size / rows / network.loss.precision, friction * prior_sigma**2)
    steps = np.sqrt(largest) * np.cos(np.pi / 2 * np.arange(cycle) / cycle)
    with closing(trainer.batches(network)) as batches:
        while True:
            for step, batch in zip(steps.tolist(), batches, strict=False):
                _backpropagate(network, batch)
                momentum.mul_(1 - friction).sub_(network.gradient, alpha=step * rows)
                momentum.sub_(network.parameters, alpha=step / prior_sigma**2)
                momentum.add_(noise.normal_(generator=generator), alpha=math.sqrt(2 * friction))
                network.parameters.add_(momentum, alpha=step)
            yield _finite_copy(network.parameters, "step_size")


def _backpropagate(network: Learner, batch: Batch) -> None:
    """Fill the network's gradient, and clip its norm.

    Unlike Adam's steps, these grow with the gradient, which unscaled inputs make enormous.
    """
    network.backpropagate(*batch)
    longest = _LONGEST_GRADIENT * network.loss.precision
    network.gradient.mul_((longest / network.gradient.norm()).clamp(max=1))


def _finite_copy(parameters: Tensor, setting: str) -> Tensor:
    if not parameters.isfinite().all():
        raise FloatingPointError(f"Sampling diverged. Lower method.{setting}.")
    return parameters.clone()
