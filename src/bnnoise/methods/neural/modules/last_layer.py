"""Finds the linear layer that gives a module's logits, over which Laplace's posterior lies."""

from collections.abc import Callable
from contextlib import ExitStack

import torch
from torch import Tensor, nn

from bnnoise.errors import InputError

# The curvature has an entry for each pair of inputs, and takes cubic time to diagonalise.
MOST_INPUTS = 10_000


@torch.no_grad()
def last_layer_and_inputs(
    module: nn.Module, rows: Tensor, link: Callable[[Tensor], Tensor]
) -> tuple[nn.Linear, Tensor]:
    """Pass rows through a module, and return the last linear layer to run, with its inputs.

    The order in which layers were defined says nothing about the order in which they run. `link`
    turns outputs into predictions.
    """
    latest: list[tuple[nn.Linear, Tensor]] = []

    def note(layer: nn.Linear, arguments: tuple[Tensor, ...]) -> None:
        latest[:] = [(layer, inputs) for inputs in arguments[:1]]

    with ExitStack() as hooks:
        for layer in module.modules():
            if isinstance(layer, nn.Linear):
                hooks.enter_context(layer.register_forward_pre_hook(note))
        logits = module(rows)
    if not latest or not _gives(logits, *latest[0], link):
        raise InputError(
            "laplace needs a network whose outputs are those of a torch.nn.Linear. End the "
            "network with one, and put nothing after it."
        )
    layer, inputs = latest[0]
    if layer.in_features > MOST_INPUTS:
        raise InputError(
            f"The network's last layer has {layer.in_features:,} inputs, and laplace takes at most "
            f"{MOST_INPUTS:,}. Pool them, or put a narrower layer before it."
        )
    return layer, inputs.reshape(len(rows), -1)


def _gives(
    logits: Tensor, layer: nn.Linear, inputs: Tensor, link: Callable[[Tensor], Tensor]
) -> bool:
    """Tell whether the layer alone gives the same predictions, as under a log-softmax."""
    own = nn.functional.linear(inputs, layer.weight, layer.bias)
    if own.numel() != logits.numel():
        return False
    return torch.allclose(link(own.reshape_as(logits)), link(logits), atol=1e-5)
