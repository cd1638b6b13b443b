"""Batch normalisation's running statistics, which belong to one set of weights.

Weights that were averaged or sampled never met a batch, so the statistics that training left do not
fit them. They are measured again on training rows, as in Izmailov et al. (2018).
"""

from collections.abc import Iterable

import torch
from torch import Tensor, nn


def normalising_layers(module: nn.Module) -> list[nn.Module]:
    """Return the layers that are now updating running statistics.

    A module whose `train` keeps some in evaluation mode, as for a frozen backbone, keeps those.
    """
    return [
        layer
        for layer in module.modules()
        if layer.training and getattr(layer, "track_running_stats", False)
    ]


@torch.no_grad()
def measure_statistics(module: nn.Module, batches: Iterable[Tensor]) -> None:
    """Set the running statistics to their mean over these batches, and switch to evaluation."""
    module.train()
    layers = normalising_layers(module)
    if layers:
        momenta = [layer.momentum for layer in layers]
        for number, batch in enumerate(batches, 1):
            for layer in layers:
                layer.momentum = 1 / number
            module(batch.clone())
        for layer, momentum in zip(layers, momenta, strict=True):
            layer.momentum = momentum
    module.eval()
