"""Bayes by Backprop's learner, with an independent Gaussian for each weight."""

import math
from typing import Any

import numpy as np
import torch
import torchbnn
from torch import Tensor, nn

from bnnoise.methods.method import Rng
from bnnoise.methods.neural.network import Network, RandomWeights, scalar, softmax
from bnnoise.methods.neural.torchbnn_layers import posterior_samples
from bnnoise.methods.neural.training import Learner


class GaussianWeights(RandomWeights):
    """A learner with Gaussians over the first `count` weights of the network `drawn`.

    Its flat parameters are their means `μ`, then the network's other weights, which have no
    posterior, and last their `log σ`. It minimises
    `data_weight · loss + kl_weight · Σ KL(q(w) ‖ N(0, prior_sigma²))`.

    With `w = μ + σ·ε` and `g` the loss's gradient in `w`, the gradient is
    `data_weight · g + kl_weight · μ / prior_sigma²` in `μ`, and
    `data_weight · g·σ·ε + kl_weight · (σ² / prior_sigma² − 1)` in `log σ`.
    """

    def __init__(
        self,
        drawn: Learner,
        count: int,
        rng: Rng,
        prior_sigma: float,
        initial_sigma: float,
    ) -> None:
        self.drawn, self.prior_sigma = drawn, prior_sigma
        self.data_weight = self.kl_weight = 1.0
        log_sigma = drawn.parameters.new_full((count,), math.log(initial_sigma))
        self.parameters = torch.cat([drawn.parameters, log_sigma])
        self.gradient = torch.zeros_like(self.parameters)
        sizes = [count, len(drawn.parameters) - count]
        self.mean, self._others, self.log_sigma = self.parameters.split([*sizes, count])
        gradients = self.gradient.split([*sizes, count])
        self._mean_gradient, self._others_gradient, self._log_sigma_gradient = gradients
        self._sampled, self._drawn_others = drawn.parameters.split(sizes)
        self._sampled_gradient, self._drawn_others_gradient = drawn.gradient.split(sizes)
        self._has_others = sizes[1] > 0
        self.noise = torch.zeros_like(self.mean)
        self.generator = torch.Generator(self.mean.device).manual_seed(int(rng.integers(2**63)))

    def probabilities(self, x: Tensor, parameters: Tensor | None = None) -> Tensor:
        """Return the class probabilities at the mean weights."""
        flat = self.parameters if parameters is None else parameters
        return self.drawn.probabilities(x, flat[: len(self.drawn.parameters)])

    def backpropagate(self, x: Tensor, targets: Tensor) -> Tensor:
        """Fill `gradient` from one sample of the weights, and return its probabilities."""
        sigma = self.log_sigma.exp()
        offset = self.noise.normal_(generator=self.generator) * sigma
        torch.add(self.mean, offset, out=self._sampled)
        if self._has_others:
            self._drawn_others.copy_(self._others)
        probabilities = self.drawn.backpropagate(x, targets)
        self.drawn.gradient.mul_(scalar(self.data_weight))
        data, pull = self._sampled_gradient, self.kl_weight / self.prior_sigma**2
        torch.add(data, self.mean, alpha=pull, out=self._mean_gradient)
        self._log_sigma_gradient.fill_(-self.kl_weight)
        self._log_sigma_gradient.addcmul_(data, offset).addcmul_(sigma, sigma, value=pull)
        if self._has_others:
            self._others_gradient.copy_(self._drawn_others_gradient)
        return probabilities


class GaussianNetwork(GaussianWeights):
    """The dense network, with a Gaussian for every weight. `options` are those of `Network`."""

    drawn: Network

    def __init__(
        self,
        sizes: list[int],
        rng: Rng,
        device: str,
        prior_sigma: float,
        initial_sigma: float,
        **options: Any,
    ) -> None:
        drawn = Network(sizes, rng, device, **options)
        super().__init__(drawn, len(drawn.parameters), rng, prior_sigma, initial_sigma)

    def to_torchbnn(self) -> nn.Sequential:
        """Return a copy of the network, made of torchbnn's `BayesLinear` layers."""
        modules: list[nn.Module] = []
        means, log_sigmas = self.drawn.unflatten(self.mean), self.drawn.unflatten(self.log_sigma)
        for mean, log_sigma in zip(means, log_sigmas, strict=True):
            _, inputs, outputs = mean[0].shape
            with torch.random.fork_rng(devices=[]):
                layer = torchbnn.BayesLinear(0, self.prior_sigma, inputs, outputs)
            layer.weight_mu, layer.bias_mu = _as_parameters(*mean)
            layer.weight_log_sigma, layer.bias_log_sigma = _as_parameters(*log_sigma)
            is_relu = self.drawn.activation == "relu"
            modules += [layer, nn.ReLU(inplace=True) if is_relu else nn.SiLU()]
        return nn.Sequential(*modules[:-1])


def _as_parameters(weight: Tensor, bias: Tensor) -> tuple[nn.Parameter, nn.Parameter]:
    return nn.Parameter(weight[0].T.contiguous()), nn.Parameter(bias[0, 0].clone())


@torch.no_grad()
def sample(
    model: nn.Sequential, X: np.ndarray, draws: int, seed: int, gives_logits: bool = True
) -> np.ndarray:
    """Return predictions (draws, rows, outputs) from the dense network's torchbnn layers."""
    x = torch.tensor(X, device=model[0].weight_mu.device)
    outputs = (each(x) for each in posterior_samples(model, draws, seed))
    result = [softmax(each) if gives_logits else each for each in outputs]
    return torch.stack(result).cpu().numpy()
