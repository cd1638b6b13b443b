"""The export of a method that was fitted with a `network`, which is any torch module."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from bnnoise.methods.bbb import BayesByBackpropMethod
from bnnoise.methods.global_seeds import global_seeds
from bnnoise.methods.laplace import LaplaceMethod
from bnnoise.methods.method import Rng
from bnnoise.methods.neural.dropout import DropoutMethod
from bnnoise.methods.neural.modules.building import build_module
from bnnoise.methods.neural.modules.dropout import draw_masks
from bnnoise.methods.neural.modules.trained import Modules
from bnnoise.methods.neural.torchbnn_layers import gaussian_layers, plain_state
from bnnoise.model.network_predictor import NetworkPredictor, tensors_of
from bnnoise.model.saved_network import Network

# Each sample of Bayes by Backprop is a whole set of weights, so a large network gets fewer.
_MOST_SAMPLED_WEIGHTS, _FEWEST_DRAWS = 50_000_000, 5


def export_network(model: Any, draws: int, rng: Rng) -> NetworkPredictor:
    """Draw a fitted method's posterior samples once. An ensemble keeps all its members."""
    network, shape = model.network, model.input_shape_
    if isinstance(model, BayesByBackpropMethod):
        first = next(model.posterior_.samples(1))
        return NetworkPredictor.of(network, shape, first, _gaussian_states(model, draws))
    trained: Modules = model.network_
    modules = trained.modules
    masks, last_layers = None, None
    if isinstance(model, DropoutMethod):
        masks = draw_masks(trained, draws, int(rng.integers(2**31)))
    elif isinstance(model, LaplaceMethod):
        last_layers = model.last_layers(draws, rng).astype(np.float32)
    return NetworkPredictor.of(
        network, shape, modules[0], map(tensors_of, modules), masks, last_layers
    )


def check_exportable(network: Network, rows: np.ndarray, outputs: int) -> None:
    """Refuse, without training, a network whose weights do not restore it."""
    with global_seeds(1):
        module = build_module(network, torch.tensor(rows), outputs)
    NetworkPredictor.of(network, rows.shape[1:], module, [tensors_of(module)])


def _gaussian_states(model: BayesByBackpropMethod, draws: int) -> Iterator[dict[str, Tensor]]:
    """Yield the samples as the tensors of the user's own module, which has no torchbnn layers."""
    layers: list[nn.Module] = gaussian_layers(model.model_)
    # A Gaussian has two parameters.
    weights = sum(each.numel() for layer in layers for each in layer.parameters()) // 2
    draws = min(draws, max(_FEWEST_DRAWS, _MOST_SAMPLED_WEIGHTS // weights))
    assert model.network is not None
    rows = torch.zeros(2, *model.input_shape_)
    with global_seeds(0):
        names = list(tensors_of(build_module(model.network, rows, model._output_count())))
    for sample in model.posterior_.samples(draws):
        tensors = tensors_of(sample) | plain_state(sample)
        yield {name: tensors[name] for name in names}
