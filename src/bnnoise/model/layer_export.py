"""The export of networks and linear models, for either task, as layers of weights."""

from collections.abc import Callable
from numbers import Integral
from typing import Any

import numpy as np

from bnnoise.methods.base_models.collection import Discriminant, Logistic
from bnnoise.methods.base_models.dense import Prototypes, ScaledLogistic
from bnnoise.methods.base_regressors import Ridge
from bnnoise.methods.bbb import BayesByBackpropMethod
from bnnoise.methods.ensemble import EnsembleMethod
from bnnoise.methods.laplace import LaplaceMethod, LastLayerLaplace, LastLayerLaplaceRegressor
from bnnoise.methods.linear.classifier import LinearClassifier
from bnnoise.methods.linear.regressor import LinearRegressor
from bnnoise.methods.method import Rng
from bnnoise.methods.neural.dropout import DropoutMethod
from bnnoise.methods.predictions import has_posterior
from bnnoise.model.predictors import Layers, SmoothLayers

MOST_DRAWS = 40


def export_layers(model: Any, draws: int, rng: Rng) -> Any:
    """Draw the posterior samples of a model whose family is in `AS_LAYERS`."""
    if getattr(model, "network", None) is not None:
        from bnnoise.model.network_export import export_network

        return export_network(model, draws, rng)
    layers = AS_LAYERS[family_of(model)](model, draws, rng)
    kind = SmoothLayers if getattr(model, "activation", "relu") == "silu" else Layers
    return kind([np.ascontiguousarray(layer, np.float32) for layer in layers])


def family_of(model: Any) -> type:
    """Return the class that defines a model's `_sample`, or else the model's own class."""
    return next((base for base in type(model).__mro__ if "_sample" in vars(base)), type(model))


def draws_to_keep(model: Any) -> int:
    """Return how many posterior samples to keep: the model's own `draws`, up to a limit."""
    if not has_posterior(model):
        return 1
    draws = getattr(model, "draws", None)
    return min(MOST_DRAWS, int(draws)) if isinstance(draws, Integral) else MOST_DRAWS


def _network(model: Any, *_: object) -> list[np.ndarray]:
    """Return the network's layers, each with its bias as the last row."""
    return [np.concatenate([t.cpu().numpy() for t in layer], 1) for layer in model.network_.layers]


def _dropout(model: DropoutMethod, draws: int, rng: Rng) -> list[np.ndarray]:
    """Sample thinned networks, in which a dropped unit is a row of zeros in the next layer."""
    first, *later = _network(model)
    for at, layer in enumerate(later):
        masks = (rng.random((draws, layer.shape[1], 1)) >= model.dropout) / (1 - model.dropout)
        masks[:, -1] = 1
        later[at] = layer * masks
    return [first, *later]


def _gaussian(model: BayesByBackpropMethod, draws: int, rng: Rng) -> list[np.ndarray]:
    """Sample every weight from its Gaussian."""

    def joined(weight: Any, bias: Any) -> np.ndarray:
        return np.vstack([weight.detach().cpu().numpy().T, bias.detach().cpu().numpy()])

    layers = []
    for each in model.model_[::2]:
        mean = joined(each.weight_mu, each.bias_mu)
        sigma = np.exp(joined(each.weight_log_sigma, each.bias_log_sigma))
        layers.append(mean + sigma * rng.standard_normal((draws, *mean.shape), np.float32))
    return layers


def _laplace(model: LaplaceMethod, draws: int, rng: Rng) -> list[np.ndarray]:
    return [*_network(model)[:-1], model.last_layers(draws, rng)]


def _linear(model: Any, draws: int, rng: Rng) -> list[np.ndarray]:
    return [model.weight_draws(draws, rng).reshape(-1, *model.weight_shape_)]


# Each function returns the layers of a model's posterior samples, by sample, input and output.
AS_LAYERS: dict[type, Callable[[Any, int, Rng], list[np.ndarray]]] = {
    DropoutMethod: _dropout,
    BayesByBackpropMethod: _gaussian,
    EnsembleMethod: _network,
    LastLayerLaplace: _laplace,
    LastLayerLaplaceRegressor: _laplace,
    LinearClassifier: _linear,
    LinearRegressor: _linear,
    **dict.fromkeys(
        (Logistic, ScaledLogistic, Discriminant, Ridge), lambda model, *_: [model.weights_[None]]
    ),
    Prototypes: lambda model, *_: [layer[None] for layer in model.layers_],
}
