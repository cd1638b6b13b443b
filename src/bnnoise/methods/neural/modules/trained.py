"""Trained modules, and what the methods ask of them when they predict."""

from collections.abc import Iterator, Sequence
from math import prod

import numpy as np
import torch
from torch import Tensor, nn

from bnnoise.methods.global_seeds import global_seeds
from bnnoise.methods.neural.modules.last_layer import last_layer_and_inputs

# A pass takes about this many input values, so that its activations do not grow with the rows.
_VALUES_A_PASS = 2**17
_FEWEST_ROWS_A_PASS, _MOST_ROWS_A_PASS = 16, 1024


def rows_a_pass(input_shape: Sequence[int]) -> int:
    """Return how many rows of this shape go through a module at once when it predicts."""
    return int(np.clip(_VALUES_A_PASS // prod(input_shape), _FEWEST_ROWS_A_PASS, _MOST_ROWS_A_PASS))


def passes(X: np.ndarray, device: torch.device) -> Iterator[Tensor]:
    """Yield the rows as tensors of a bounded size. They are copies, which a module may change."""
    size = rows_a_pass(X.shape[1:])
    for start in range(0, len(X), size):
        yield torch.tensor(X[start : start + size], dtype=torch.float32, device=device)


class Modules:
    """A method's members, each of which is one module in evaluation mode."""

    def __init__(
        self, modules: Sequence[nn.Module], input_shape: Sequence[int], gives_logits: bool = True
    ) -> None:
        self.modules, self.input_shape = list(modules), tuple(input_shape)
        self.gives_logits = gives_logits

    def link(self, outputs: Tensor) -> Tensor:
        """Turn a module's outputs into predictions, by a softmax if they are logits."""
        return outputs.softmax(-1) if self.gives_logits else outputs

    @property
    def device(self) -> torch.device:
        """Where the weights are."""
        return next(self.modules[0].parameters()).device

    def tensor(self, array: np.ndarray) -> Tensor:
        """Return the array as a float32 tensor on the modules' device."""
        return torch.from_numpy(np.require(array, np.float32, "W")).to(self.device)

    @torch.no_grad()
    def predict(self, X: np.ndarray) -> np.ndarray:
        """Return predictions of shape (members, rows, outputs)."""
        # A module may have random layers of its own, and every call must give the same answer.
        with global_seeds(0):
            by_member = [
                torch.cat([self.link(module(x)) for x in passes(X, self.device)])
                for module in self.modules
            ]
        return torch.stack(by_member).cpu().numpy()

    def last_layer_inputs(self, X: np.ndarray) -> np.ndarray:
        """Return what the first member's last linear layer gets for each row."""
        with global_seeds(0):
            parts = [
                last_layer_and_inputs(self.modules[0], x, self.link)[1]
                for x in passes(X, self.device)
            ]
        return torch.cat(parts).cpu().numpy()

    def last_layer(self) -> np.ndarray:
        """Return that layer's weights, of shape (inputs + 1, classes), with the bias last."""
        rows = torch.zeros(2, *self.input_shape, device=self.device)
        with global_seeds(0):
            layer, _ = last_layer_and_inputs(self.modules[0], rows, self.link)
        weight = layer.weight.detach().T
        bias = torch.zeros_like(weight[0]) if layer.bias is None else layer.bias.detach()
        return torch.vstack([weight, bias]).cpu().numpy()
