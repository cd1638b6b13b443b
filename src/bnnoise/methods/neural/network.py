"""A dense network whose weights are one flat vector, with a hand-derived gradient.

On batches this small, autograd's bookkeeping costs more than the arithmetic. The tests check
every gradient here against autograd.
"""

from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from bnnoise.methods.method import Rng
from bnnoise.methods.neural.losses import CrossEntropy, Loss

Activation = Literal["relu", "silu"]
Layers = list[tuple[Tensor, Tensor]]

_through_relu = torch.ops.aten.threshold_backward.default
_through_silu = torch.ops.aten.silu_backward.default


class Network:
    """A set of `members` networks of one shape, which are computed side by side.

    Predictions have the shape (members, rows, outputs). If the network `gives_logits`, they are the
    softmax of its outputs, and else the outputs themselves.
    """

    def __init__(
        self,
        sizes: Sequence[int],
        rng: Rng,
        device: str,
        members: int = 1,
        gives_logits: bool = True,
        activation: Activation = "relu",
    ) -> None:
        self.sizes, self.members, self.gives_logits = list(sizes), members, gives_logits
        self.activation = activation
        self.loss: Loss = CrossEntropy()
        blocks = [
            rng.uniform(-1, 1, members * (inputs + 1) * outputs) / np.sqrt(inputs)
            for inputs, outputs in pairwise(sizes)
        ]
        self.parameters = torch.tensor(np.concatenate(blocks), dtype=torch.float32, device=device)
        self.gradient = torch.zeros_like(self.parameters)
        self.layers = self.unflatten(self.parameters)
        self._gradient_layers = self.unflatten(self.gradient)
        self._two_columns = [n >= 64 and n % 4 == 0 and out == 2 for n, out in pairwise(sizes)]
        self._transposed = [weight.mT for weight, _ in self.layers]

    def unflatten(self, flat: Tensor) -> Layers:
        """Return views of each layer's weight and bias in a flat vector.

        Their shapes are (members, inputs, outputs) and (members, 1, outputs).
        """
        shapes = [(inputs + 1, outputs) for inputs, outputs in pairwise(self.sizes)]
        parts = flat.split([self.members * rows * columns for rows, columns in shapes])
        blocks = [part.view(-1, *shape) for part, shape in zip(parts, shapes, strict=True)]
        return [(block[:, :-1], block[:, -1:]) for block in blocks]

    def set_members(self, flats: Sequence[Tensor]) -> None:
        """Set the weights from one flat vector for each member."""
        sizes = [(inputs + 1) * outputs for inputs, outputs in pairwise(self.sizes)]
        layers = torch.stack(list(flats)).split(sizes, 1)
        self.parameters.copy_(torch.cat([layer.flatten() for layer in layers]))

    def member(self, at: int) -> Tensor:
        """Return the flat weights of one member."""
        return torch.cat([part[at].flatten() for layer in self.layers for part in layer])

    def finished(self, flats: Sequence[Tensor] | None = None) -> "Network":
        """Return this network, or else one that has a member for each of these flat weights."""
        if flats is None:
            return self
        device = str(self.parameters.device)
        network = Network(
            self.sizes,
            np.random.default_rng(0),
            device,
            len(flats),
            self.gives_logits,
            self.activation,
        )
        network.set_members(flats)
        return network

    def predict(self, X: np.ndarray) -> np.ndarray:
        """Return predictions of shape (members, rows, outputs)."""
        return self.probabilities(self.tensor(X)).cpu().numpy()

    def last_layer_inputs(self, X: np.ndarray) -> np.ndarray:
        """Return what the first member's last layer gets for each row."""
        return self.activations(self.tensor(X))[-2][0].cpu().numpy()

    def last_layer(self) -> np.ndarray:
        """Return that layer's weights, of shape (inputs + 1, classes), with the bias last."""
        return np.vstack([part[0].cpu().numpy() for part in self.layers[-1]])

    def tensor(self, array: np.ndarray) -> Tensor:
        """Return the array as a float32 tensor on the network's device."""
        writable = np.require(array, np.float32, "W")
        return torch.from_numpy(writable).to(self.parameters.device)

    def activations(
        self,
        x: Tensor,
        layers: Layers | None = None,
        masks: Sequence[Tensor] = (),
        before: list[Tensor] | None = None,
    ) -> list[Tensor]:
        """Return the input of each layer, then the outputs. `masks` multiply the hidden layers.

        What each hidden layer's activation was given is added to the list `before`.
        """
        values = [x.expand(self.members, -1, -1)]
        for depth, (weight, bias) in enumerate(layers or self.layers):
            if depth:
                if before is not None:
                    before.append(values[-1])
                values[-1] = self.activate(values[-1])
                if masks:
                    values[-1].mul_(masks[depth - 1])
            values.append(torch.baddbmm(bias, values[-1], weight))
        return values

    def activate(self, values: Tensor) -> Tensor:
        """Apply the hidden layers' activation. ReLU works in place."""
        return values.relu_() if self.activation == "relu" else functional.silu(values)

    def link(self, outputs: Tensor) -> Tensor:
        """Turn the last layer's outputs into predictions."""
        return softmax(outputs) if self.gives_logits else outputs

    def probabilities(self, x: Tensor, parameters: Tensor | None = None) -> Tensor:
        """Return the predictions, at the flat `parameters` if they are given."""
        layers = None if parameters is None else self.unflatten(parameters)
        return self.link(self.activations(x, layers)[-1])

    def backpropagate(
        self, x: Tensor, targets: Tensor, masks: Sequence[Tensor] = (), kept_scale: float = 1.0
    ) -> Tensor:
        """Fill `gradient` for each member's mean `loss`, and return the probabilities.

        Each mask holds only 0 and `kept_scale`.
        """
        before: list[Tensor] = []
        *inputs, logits = self.activations(x, masks=masks, before=before)
        probabilities = self.link(logits)
        error = self.loss.gradient(logits, probabilities, targets).mul_(scalar(1 / x.shape[0]))
        for depth in reversed(range(len(inputs))):
            weight_gradient, bias_gradient = self._gradient_layers[depth]
            if self._two_columns[depth]:
                # Here the transposed product takes a third of the time, and rounds alike.
                weight_gradient.copy_(torch.bmm(error.mT, inputs[depth]).mT)
            elif self.members == 1:
                torch.bmm(inputs[depth].mT, error, out=weight_gradient)
            else:
                weight_gradient.copy_(torch.bmm(inputs[depth].mT, error))
            torch.sum(error, 1, keepdim=True, out=bias_gradient)
            if not depth:
                break
            error = torch.bmm(error, self._transposed[depth])
            if self.activation == "relu":
                # A unit that ReLU or a mask silenced has an output of 0, and passes no error.
                error = _through_relu(error, inputs[depth], 0)
                if masks:
                    error.mul_(scalar(kept_scale))
            else:
                error = _through_silu(error, before[depth - 1])
                if masks:
                    error.mul_(masks[depth - 1])
        return probabilities


class RandomWeights:
    """A learner that samples weights into the network `drawn` for each step."""

    drawn: Any

    @property
    def loss(self) -> Loss:
        """The loss, which the network `drawn` holds."""
        return self.drawn.loss

    @loss.setter
    def loss(self, loss: Loss) -> None:
        self.drawn.loss = loss

    def tensor(self, array: np.ndarray) -> Tensor:
        """Return the array as a float32 tensor on the network's device."""
        return self.drawn.tensor(array)


@lru_cache
def scalar(value: float) -> Tensor:
    """Return a number as a cached tensor.

    torch takes longer to convert a number than to multiply a batch by it.
    """
    with torch.inference_mode(False):
        return torch.tensor(value, dtype=torch.float32)


def softmax(logits: Tensor) -> Tensor:
    """Return the softmax over the last axis.

    torch vectorises along the last axis, so with few classes it is quicker to transpose first.
    """
    if logits.shape[-1] >= 16:
        return logits.softmax(-1)
    return logits.mT.contiguous().softmax(-2).mT
