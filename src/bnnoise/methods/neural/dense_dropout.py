"""Monte Carlo dropout in the dense network, after each of its hidden layers."""

from collections.abc import Callable
from itertools import accumulate
from math import ceil

import numpy as np
from torch import Tensor

from bnnoise.methods.method import Rng
from bnnoise.methods.neural.network import Network


class DenseDropout:
    """Drops each hidden unit with the probability `rate`."""

    def __init__(self, rate: float, shared_masks: bool) -> None:
        self.rate, self.shared_masks = rate, shared_masks

    def training_step(self, network: Network, rng: Rng) -> Callable[..., Tensor]:
        """Return the function that fills the gradient, with a new mask for each row."""

        def backpropagate(x: Tensor, targets: Tensor) -> Tensor:
            masks = self.masks(network, x.shape[0], rng)
            return network.backpropagate(x, targets, masks, 1 / (1 - self.rate))

        return backpropagate

    def sample(self, network: Network, X: np.ndarray, draws: int, rng: Rng) -> np.ndarray:
        """Return predictions of shape (draws, rows, outputs)."""
        # No mask comes before the first layer, so all draws share its output.
        first, *later = network.layers
        shared = network.activations(network.tensor(X), [first])[-1]
        if not later:
            return network.link(shared).cpu().numpy().repeat(draws, axis=0)
        shared = network.activate(shared)
        result = np.empty((draws, len(X), network.sizes[-1]), np.float32)
        for draw in range(draws):
            mask, *masks = self.masks(network, 1 if self.shared_masks else len(X), rng)
            logits = network.activations(shared * mask, later, masks)[-1]
            result[draw] = network.link(logits)[0].cpu().numpy()
        return result

    def masks(self, network: Network, rows: int, rng: Rng) -> list[Tensor]:
        """Return a mask for each hidden layer, holding 0 and `1 / (1 - rate)`.

        A unit takes 16 random bits, which is several times quicker than drawing floats. The bits
        come in words of 64, so each layer's count is rounded up to a multiple of 4.
        """
        hidden = network.sizes[1:-1]
        sizes = [4 * ceil(rows * width / 4) for width in hidden]
        bits = rng.bit_generator.random_raw(sum(sizes) // 4).view(np.uint16)
        kept = (bits >= int(self.rate * 2**16)).view(np.uint8).astype(np.float32)
        kept *= 1 / (1 - self.rate)
        flat = network.tensor(kept)
        return [
            flat.as_strided((rows, width), (width, 1), start)
            for width, start in zip(hidden, accumulate(sizes, initial=0), strict=False)
        ]
