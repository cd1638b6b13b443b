"""A network whose weights a hypernetwork makes from random noise."""

import torch
from torch import Tensor

from bnnoise.methods.method import Rng
from bnnoise.methods.neural.network import Network, RandomWeights

_NOISE_INPUTS = 8
_KL_DRAWS = 5
# This share of `prior_sigma` bounds the push between two samples that all but coincide.
_NEAREST = 0.01


class ImplicitNetwork(RandomWeights):
    """A learner whose weights are `centre + tanh(z · inner) · outer / √width`.

    `z` is standard normal. It and `tanh` are symmetric, so `centre` is the mean. Each weight's KL
    divergence from N(0, prior_sigma²) is estimated from five samples: its entropy by their nearest
    neighbours, and the rest exactly.
    """

    drawn: Network

    def __init__(
        self,
        sizes: list[int],
        rng: Rng,
        device: str,
        width: int,
        prior_sigma: float,
        kl_weight: float,
        annealing_steps: int,
    ) -> None:
        self.drawn = Network(sizes, rng, device)
        self.width, self.prior_sigma, self.kl_weight = width, prior_sigma, kl_weight
        self.annealing_steps, self.steps = annealing_steps, 0
        # Adam moves all of a weight's `outer` entries at once, and their effects add up.
        self._damping = width**0.5
        inner = rng.normal(0, _NOISE_INPUTS**-0.5, _NOISE_INPUTS * width)
        outer = rng.normal(0, 0.01 * width**-0.5, width * len(self.drawn.parameters))
        self.parameters = torch.cat([self.drawn.parameters, *map(self.tensor, (inner, outer))])
        self.gradient = torch.zeros_like(self.parameters)
        self.generator = torch.Generator(device).manual_seed(int(rng.integers(2**63)))

    def _parts(self, flat: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return views of `centre`, `inner` and `outer` in a flat vector."""
        count = len(self.drawn.parameters)
        centre, inner, outer = flat.split([count, _NOISE_INPUTS * self.width, count * self.width])
        return centre, inner.view(-1, self.width), outer.view(self.width, -1)

    def draws(self, count: int) -> tuple[Tensor, Tensor, Tensor]:
        """Sample the noise, the hidden units and the weights, each with `count` rows."""
        centre, inner, outer = self._parts(self.parameters)
        z = inner.new_empty(count, _NOISE_INPUTS).normal_(generator=self.generator)
        hidden = (z @ inner).tanh_()
        return z, hidden, torch.addmm(centre, hidden, outer, alpha=1 / self._damping)

    def probabilities(self, x: Tensor, parameters: Tensor | None = None) -> Tensor:
        """Return the class probabilities at the mean weights."""
        flat = self.parameters if parameters is None else parameters
        return self.drawn.probabilities(x, self._parts(flat)[0])

    def backpropagate(self, x: Tensor, targets: Tensor) -> Tensor:
        """Fill `gradient` for the loss and the annealed KL, and return the probabilities."""
        self.steps += 1
        z, hidden, weights = self.draws(_KL_DRAWS)
        self.drawn.parameters.copy_(weights[0])
        probabilities = self.drawn.backpropagate(x, targets)
        kl_weight = self.kl_weight * min(1, self.steps / self.annealing_steps)
        by_weights = kl_gradient(weights, self.prior_sigma).mul_(kl_weight)
        by_weights[0] += self.drawn.gradient
        of_centre, of_inner, of_outer = self._parts(self.gradient)
        torch.sum(by_weights, 0, out=of_centre)
        torch.mm(hidden.T / self._damping, by_weights, out=of_outer)
        by_hidden = by_weights @ self._parts(self.parameters)[2].T / self._damping
        torch.mm(z.T, by_hidden * (1 - hidden**2), out=of_inner)
        return probabilities


def kl_gradient(weights: Tensor, prior_sigma: float) -> Tensor:
    """Return the gradient of the estimated KL divergence, by sample and weight.

    The estimate is the samples' mean of `w² / 2σ² − log(distance to the nearest other sample)`.
    """
    gaps = weights[:, None] - weights
    squares = gaps.square().add_((_NEAREST * prior_sigma) ** 2)
    squares.diagonal().fill_(torch.inf)
    pushes = gaps.mul_(squares == squares.amin(1, keepdim=True)).div_(squares)
    return (weights / prior_sigma**2 - pushes.sum(1) + pushes.sum(0)) / len(weights)
