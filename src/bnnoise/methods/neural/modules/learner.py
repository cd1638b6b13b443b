"""Modules in training, whose weights are views of one flat vector.

The trainer, the optimisers and the samplers all work on that vector, as for the dense network. Only
the gradient differs, in that autograd computes it.
"""

import copy
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor, nn

from bnnoise.errors import InputError
from bnnoise.methods.global_seeds import global_seeds
from bnnoise.methods.method import Rng
from bnnoise.methods.neural.losses import CrossEntropy, Loss
from bnnoise.methods.neural.modules.batch_norm import measure_statistics, normalising_layers
from bnnoise.methods.neural.modules.building import (
    PROBE_ROWS,
    MakeModule,
    build_members,
    trainable,
)
from bnnoise.methods.neural.modules.trained import Modules, rows_a_pass

# Batch normalisation's statistics are measured on about this many of the training rows.
_NORMALISING_ROWS = 1024


class ModuleNetwork(Modules):
    """A set of `members` modules from the function `network`, which learn side by side.

    Outputs have the shape (members, rows, outputs).
    """

    def __init__(
        self,
        network: MakeModule,
        X: np.ndarray,
        outputs: int,
        rng: Rng,
        device: str,
        batch_size: int,
        members: int = 1,
        gives_logits: bool = True,
    ) -> None:
        self.loss: Loss = CrossEntropy()
        self.seed = int(rng.integers(2**31))
        rows = X[rng.permutation(len(X))[: max(_NORMALISING_ROWS, batch_size)]]
        self.probe_rows = torch.tensor(rows[:PROBE_ROWS], device=device)
        with global_seeds(self.seed):
            modules = build_members(network, self.probe_rows, outputs, members)
        super().__init__(modules, X.shape[1:], gives_logits)
        self._training = False
        self._switch_to_training()
        self.normalising_batches: Sequence[Tensor] = ()
        if normalising_layers(modules[0]):
            if batch_size == 1:
                raise InputError("Batch normalisation needs a method.batch_size of at least 2.")
            batches = max(1, len(rows) // batch_size)
            self.normalising_batches = self.tensor(rows).tensor_split(batches)
        self._switch_to_evaluation()
        self.flatten()

    def flatten(self, first: Collection[nn.Parameter] = ()) -> None:
        """Move all trainable weights into `parameters`, and their gradients into `gradient`.

        The members follow each other, and in each the parameters in `first` lead.
        """
        leading = {id(each) for each in first}
        weights = [
            weight
            for module in self.modules
            for weight in sorted(trainable(module), key=lambda each: id(each) not in leading)
        ]
        sizes = [weight.numel() for weight in weights]
        self.parameters = torch.empty(sum(sizes), device=self.device)
        self.gradient = torch.zeros_like(self.parameters)
        parts = zip(self.parameters.split(sizes), self.gradient.split(sizes), strict=True)
        for weight, (values, gradient) in zip(weights, parts, strict=True):
            # This keeps a memory format such as channels-last, which convolutions gain from.
            layout = weight.shape, torch.empty_like(weight).stride()
            weight.data = values.as_strided(*layout).copy_(weight.detach())
            weight.grad = gradient.as_strided(*layout)

    def member(self, at: int) -> Tensor:
        """Return the flat weights of one member."""
        return self.parameters.view(len(self.modules), -1)[at].clone()

    def backpropagate(self, x: Tensor, targets: Tensor) -> Tensor:
        """Fill `gradient` for each member's mean `loss`, and return the probabilities."""
        self._switch_to_training()
        if len(x) == 1:
            self._use_running_statistics()
        with torch.enable_grad():
            logits = torch.stack([module(x.clone()) for module in self.modules])
        probabilities = self.link(logits.detach())
        error = self.loss.gradient(logits.detach(), probabilities, targets)
        self.gradient.zero_()
        logits.backward(error / len(x))
        return probabilities

    @torch.no_grad()
    def probabilities(self, x: Tensor, parameters: Tensor | None = None) -> Tensor:
        """Return the predictions, at the flat `parameters` if they are given."""
        parts = x.split(rows_a_pass(self.input_shape))
        with self._predicting_at(self.parameters if parameters is None else parameters):
            logits = [torch.cat([each(part.clone()) for part in parts]) for each in self.modules]
        return self.link(torch.stack(logits))

    def finished(self, flats: Sequence[Tensor] | None = None) -> Modules:
        """Return copies of the members, or else one module for each of these flat weights."""
        copies = []
        with global_seeds(self.seed):
            if flats is None:
                with self._predicting_at(self.parameters):
                    copies += [_with_own_weights(module) for module in self.modules]
            for flat in flats or ():
                with self._predicting_at(flat.repeat(len(self.modules))):
                    copies.append(_with_own_weights(self.modules[0]))
        return Modules(copies, self.input_shape, self.gives_logits)

    @contextmanager
    def _predicting_at(self, parameters: Tensor) -> Iterator[None]:
        """Put these weights into the modules, with their statistics, and then put the old back."""
        before = self.parameters.clone()
        self.parameters.copy_(parameters)
        for module in self.modules:
            measure_statistics(module, self.normalising_batches)
        self._switch_to_evaluation()
        try:
            yield
        finally:
            self.parameters.copy_(before)

    def _switch_to_training(self) -> None:
        if not self._training:
            for module in self.modules:
                module.train()
        self._training = True

    def _switch_to_evaluation(self) -> None:
        for module in self.modules:
            module.eval()
        self._training = False

    def _use_running_statistics(self) -> None:
        """Prepare for a batch of one row, which has no statistics of its own."""
        for module in self.modules:
            for layer in normalising_layers(module):
                layer.eval()
                self._training = False


def _with_own_weights(module: nn.Module) -> nn.Module:
    """Copy a module out of the flat vector. All copies share its frozen weights."""
    # A layer that computes its weight keeps it as an attribute, which cannot be copied in a graph.
    replacements: dict[int, object] = {
        id(value): value.detach()
        for layer in module.modules()
        for value in vars(layer).values()
        if isinstance(value, Tensor) and not value.is_leaf
    }
    for weight in module.parameters():
        own = nn.Parameter(weight.detach().clone()) if weight.requires_grad else weight
        replacements[id(weight)] = own
    return copy.deepcopy(module, replacements)
