"""A network whose weights another network makes from noise."""

import numpy as np
import torch
from torch import Tensor

from bnnoise.methods.neural.network import Network, RandomWeights

_NOISE_INPUTS, _KL_DRAWS = 8, 5
# A share of the prior's deviation. It bounds the push between two draws that all but coincide.
_NEAREST = 0.01


class ImplicitNetwork(RandomWeights):
    """`w = centre + tanh(z · inner) · outer / √width`, with `z` standard normal.

    `z` and `tanh` are symmetric, so `centre` is the mean. Each weight's KL from N(0, prior_sigma²)
    is estimated from five draws: its entropy by their nearest neighbours, and the rest exactly.
    """

    def __init__(
        self,
        sizes: list[int],
        rng: np.random.Generator,
        device: str,
        width: int,
        prior_sigma: float,
        kl_weight: float,
        annealing_steps: int,
    ) -> None:
        self.drawn, self.width = Network(sizes, rng, device), width
        self.prior_sigma, self.kl_weight = prior_sigma, kl_weight
        self.annealing_steps, self.steps = annealing_steps, 0
        inner = rng.normal(0, _NOISE_INPUTS**-0.5, _NOISE_INPUTS * width)
        outer = rng.normal(0, 0.01 * width**-0.5, width * len(self.drawn.parameters))
        self.parameters = torch.cat([self.drawn.parameters, *map(self.tensor, (inner, outer))])
        self.gradient = torch.zeros_like(self.parameters)
        self.generator = torch.Generator(device).manual_seed(int(rng.integers(2**63)))

    def _parts(self, flat: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        count = len(self.drawn.parameters)
        centre, inner, outer = flat.split([count, _NOISE_INPUTS * self.width, count * self.width])
        return centre, inner.view(-1, self.width), outer.view(self.width, -1)

    def draws(self, count: int) -> tuple[Tensor, Tensor, Tensor]:
        """The noise, the hidden units and the weights, each with a row for a draw."""
        centre, inner, outer = self._parts(self.parameters)
        z = inner.new_empty(count, _NOISE_INPUTS).normal_(generator=self.generator)
        hidden = (z @ inner).tanh_()
        return z, hidden, torch.addmm(centre, hidden, outer, alpha=1 / self._damping)

    @property
    def _damping(self) -> float:
        """Adam moves all of a weight's `outer` entries at once, and they add up."""
        return self.width**0.5

    def probabilities(self, x: Tensor, parameters: Tensor | None = None) -> Tensor:
        """At the mean weights."""
        flat = self.parameters if parameters is None else parameters
        return self.drawn.probabilities(x, self._parts(flat)[0])

    def backpropagate(self, x: Tensor, targets: Tensor) -> Tensor:
        self.steps += 1
        z, hidden, weights = self.draws(_KL_DRAWS)
        self.drawn.parameters.copy_(weights[0])
        probabilities = self.drawn.backpropagate(x, targets)
        by_weights = kl_gradient(weights, self.prior_sigma).mul_(
            self.kl_weight * min(1, self.steps / self.annealing_steps)
        )
        by_weights[0] += self.drawn.gradient
        of_centre, of_inner, of_outer = self._parts(self.gradient)
        torch.sum(by_weights, 0, out=of_centre)
        torch.mm(hidden.T / self._damping, by_weights, out=of_outer)
        by_hidden = by_weights @ self._parts(self.parameters)[2].T / self._damping
        torch.mm(z.T, by_hidden * (1 - hidden**2), out=of_inner)
        return probabilities


def kl_gradient(weights: Tensor, prior_sigma: float) -> Tensor:
    """Of the draws' mean `w² / 2σ² − log(distance to the nearest other draw)`, weight by weight."""
    gaps = weights[:, None] - weights
    squares = gaps.square().add_((_NEAREST * prior_sigma) ** 2)
    squares.diagonal().fill_(torch.inf)
    pushes = gaps.mul_(squares == squares.amin(1, keepdim=True)).div_(squares)
    return (weights / prior_sigma**2 - pushes.sum(1) + pushes.sum(0)) / len(weights)
