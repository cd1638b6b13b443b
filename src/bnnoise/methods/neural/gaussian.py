"""torchbnn layers whose means and log deviations live in one flat vector."""

import math
from itertools import pairwise

import numpy as np
import torch
import torchbnn
from torch import Tensor, nn

from bnnoise.methods.neural.network import Network, RandomWeights, scalar, softmax


class GaussianNetwork(RandomWeights):
    """Minimises `data_weight · loss + kl_weight · Σ KL(q(w) ‖ N(0, prior_sigma²))`.

    With `w = μ + σ·ε` and `g` the loss's gradient in `w`, the gradient is
    `data_weight · g + kl_weight · μ / prior_sigma²` in `μ`, and
    `data_weight · g·σ·ε + kl_weight · (σ² / prior_sigma² − 1)` in `log σ`.
    """

    def __init__(
        self,
        sizes: list[int],
        rng: np.random.Generator,
        device: str,
        prior_sigma: float,
        initial_sigma: float,
    ) -> None:
        self.drawn = Network(sizes, rng, device)
        self.prior_sigma, self.data_weight, self.kl_weight = prior_sigma, 1.0, 1.0
        log_sigma = torch.full_like(self.drawn.parameters, math.log(initial_sigma))
        self.parameters = torch.cat([self.drawn.parameters, log_sigma])
        self.gradient = torch.zeros_like(self.parameters)
        self.mean, self.log_sigma = self.parameters.chunk(2)
        self._mean_gradient, self._log_sigma_gradient = self.gradient.chunk(2)
        self.noise = torch.zeros_like(self.mean)
        self.generator = torch.Generator(device).manual_seed(int(rng.integers(2**63)))

    def probabilities(self, x: Tensor, parameters: Tensor | None = None) -> Tensor:
        """At the mean weights."""
        both = self.parameters if parameters is None else parameters
        return self.drawn.probabilities(x, both.chunk(2)[0])

    def backpropagate(self, x: Tensor, targets: Tensor) -> Tensor:
        sigma = self.log_sigma.exp()
        offset = self.noise.normal_(generator=self.generator) * sigma
        torch.add(self.mean, offset, out=self.drawn.parameters)
        probabilities = self.drawn.backpropagate(x, targets)
        pull = self.kl_weight / self.prior_sigma**2
        data = self.drawn.gradient.mul_(scalar(self.data_weight))
        torch.add(data, self.mean, alpha=pull, out=self._mean_gradient)
        self._log_sigma_gradient.fill_(-self.kl_weight)
        self._log_sigma_gradient.addcmul_(data, offset).addcmul_(sigma, sigma, value=pull)
        return probabilities

    def to_torchbnn(self) -> nn.Sequential:
        """The network as it stands, in `BayesLinear` layers."""
        modules: list[nn.Module] = []
        means, log_sigmas = self.drawn.unflatten(self.mean), self.drawn.unflatten(self.log_sigma)
        for shape, mean, log_sigma in zip(
            pairwise(self.drawn.sizes), means, log_sigmas, strict=True
        ):
            with torch.random.fork_rng(devices=[]):
                layer = torchbnn.BayesLinear(0, self.prior_sigma, *shape)
            layer.weight_mu, layer.bias_mu = _as_parameters(*mean)
            layer.weight_log_sigma, layer.bias_log_sigma = _as_parameters(*log_sigma)
            modules += [layer, nn.ReLU(inplace=True)]
        return nn.Sequential(*modules[:-1])


def _as_parameters(weight: Tensor, bias: Tensor) -> tuple[nn.Parameter, nn.Parameter]:
    return nn.Parameter(weight[0].T.contiguous()), nn.Parameter(bias[0, 0].clone())


@torch.no_grad()
def sample(model: nn.Sequential, X: np.ndarray, draws: int, seed: int) -> np.ndarray:
    """Draws from torchbnn layers, with noise of our own so that global seeds stay untouched."""
    device = model[0].weight_mu.device
    generator = torch.Generator(device).manual_seed(seed)
    x, result = torch.tensor(X, device=device), []
    for _ in range(draws):
        for layer in model[::2]:
            layer.weight_eps = torch.empty_like(layer.weight_mu).normal_(generator=generator)
            layer.bias_eps = torch.empty_like(layer.bias_mu).normal_(generator=generator)
        result.append(softmax(model(x)))
    for layer in model[::2]:
        layer.unfreeze()
    return torch.stack(result).cpu().numpy()
