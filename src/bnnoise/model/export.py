"""The export of a fitted classifier as a predictor, whose posterior samples are drawn once."""

from collections.abc import Callable
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier

from bnnoise.data.encoders.encoder import Encoder
from bnnoise.inference import cross_fitting
from bnnoise.inference.class_model import ClassModelParameters
from bnnoise.methods.any_classifier import unwrapped
from bnnoise.methods.base import BayesianClassifier, Rng, temperature_of
from bnnoise.methods.base_models.collection import Discriminant, Logistic
from bnnoise.methods.base_models.dense import Prototypes, ScaledLogistic
from bnnoise.methods.base_models.sparse import SparseLogistic
from bnnoise.methods.bbb import BayesByBackprop
from bnnoise.methods.boosting import Boosting
from bnnoise.methods.cross_fitted import CrossFitted
from bnnoise.methods.ensemble import DeepEnsemble
from bnnoise.methods.input_shapes import takes_arrays
from bnnoise.methods.laplace import LastLayerLaplace
from bnnoise.methods.linear.classifier import LinearClassifier
from bnnoise.methods.neural.dropout import DropoutClassifier
from bnnoise.methods.noise_aware import NoiseAware
from bnnoise.methods.predictions import has_posterior
from bnnoise.methods.stack import Stack
from bnnoise.model.predictors import (
    Average,
    Constant,
    Encoded,
    Flipped,
    Foreign,
    Layers,
    OfMatrix,
    Predictor,
    Shaped,
    StackedFolds,
    Tempered,
)
from bnnoise.model.trees import Trees

MOST_DRAWS = 40
_BOOTSTRAPS = 10


def export_predictor(method: Any, encoder: Encoder | None, classes: int) -> Predictor:
    """Turn a fitted classifier into a predictor that can be saved.

    The classifier was fitted on class indices below `classes`, and on the output of `encoder` if
    there is one.
    """
    classifier = unwrapped(method)
    rng = np.random.default_rng(getattr(classifier, "draw_seed_", 0))
    temperature = temperature_of(method) or temperature_of(classifier)
    if isinstance(classifier, NoiseAware):
        stacked = _export_noise_aware(classifier, classes, rng)
        return stacked if temperature is None else Tempered(stacked, temperature)
    model = _export_model(classifier, rng)
    # A classifier that is kept whole applies its own temperature.
    applies_it = isinstance(model, Foreign) and temperature_of(classifier) is not None
    if isinstance(model, Foreign) and encoder and takes_arrays(classifier):
        model = Shaped(model, encoder.input_shape_)
    if temperature is not None and not applies_it:
        model = Tempered(model, temperature)
    return Encoded(encoder.coding_ if encoder else None, [model], classifier.classes_, classes)


def _export_noise_aware(classifier: NoiseAware, classes: int, rng: Rng) -> StackedFolds:
    folds = _export_folds(classifier, rng)
    ranking, draws = classifier.posterior_.ranking, classifier.posterior_.draws[:MOST_DRAWS]
    class_models = [ClassModelParameters(d.weights, d.biases, d.scales) for d in draws]
    weights = rng.dirichlet(np.ones(len(folds)), min(_BOOTSTRAPS, len(draws))).astype(np.float32)
    return StackedFolds(folds, weights, ranking, class_models, classifier.classes_, classes)


def _export_folds(classifier: CrossFitted, rng: Rng) -> list[Encoded]:
    return [
        Encoded(
            fold.encoder.coding_ if fold.encoder else None,
            [_export_model(model, rng) for model in fold.models.values()],
            next(iter(fold.models.values())).classes_,
            fold.classes,
        )
        for fold in classifier.folds_
    ]


def _export_model(model: Any, rng: Rng) -> OfMatrix:
    """Export a model of a numeric matrix, by the class that defines its `_sample`.

    A subclass that samples in a way of its own is kept whole, as `Foreign`.
    """
    if isinstance(model, BayesianClassifier):
        model = model._validated()
    draws = _draws(model)
    family = _family(model)
    if family in _AS_LAYERS and getattr(model, "network", None) is not None:
        from bnnoise.model.network_export import export_network

        return export_network(model, draws, rng)
    if family in _AS_LAYERS:
        layers = _AS_LAYERS[family](model, draws, rng)
        return Layers([np.ascontiguousarray(layer, np.float32) for layer in layers])
    if family is Stack:
        return Average(_export_folds(model, rng), model.fold_weights(draws, rng))
    if family is SparseLogistic:
        return Flipped(Layers([np.ascontiguousarray(model.weights_[None])]), model.flips_)
    if family is Boosting:
        return Trees.of_boosting(model.model_)
    # From scikit-learn 1.10 on, a forest may split by sets of categories, which `Trees` cannot.
    if family is ExtraTreesClassifier and getattr(model, "is_categorical_", None) is None:
        return Trees.of_forest(model)
    return Constant() if isinstance(model, cross_fitting.OneClass) else Foreign(model, draws)


def is_exported_as_arrays(classifier: Any) -> bool:
    """Tell whether a classifier samples as a bundled method does, and so is not kept whole."""
    return _family(classifier) in (*_AS_LAYERS, Boosting, NoiseAware, Stack)


def _family(model: Any) -> type:
    return next((base for base in type(model).__mro__ if "_sample" in vars(base)), type(model))


def _draws(model: Any) -> int:
    """Return how many posterior samples to keep: the model's own `draws`, up to a limit."""
    if not has_posterior(model):
        return 1
    draws = getattr(model, "draws", None)
    return min(MOST_DRAWS, int(draws)) if isinstance(draws, Integral) else MOST_DRAWS


def _network(model: Any, *_: object) -> list[np.ndarray]:
    """Return the network's layers, each with its bias as the last row."""
    return [np.concatenate([t.cpu().numpy() for t in layer], 1) for layer in model.network_.layers]


def _dropout(model: DropoutClassifier, draws: int, rng: Rng) -> list[np.ndarray]:
    """Sample thinned networks, in which a dropped unit is a row of zeros in the next layer."""
    first, *later = _network(model)
    for at, layer in enumerate(later):
        masks = (rng.random((draws, layer.shape[1], 1)) >= model.dropout) / (1 - model.dropout)
        masks[:, -1] = 1
        later[at] = layer * masks
    return [first, *later]


def _gaussian(model: BayesByBackprop, draws: int, rng: Rng) -> list[np.ndarray]:
    """Sample every weight from its Gaussian."""

    def joined(weight: Any, bias: Any) -> np.ndarray:
        return np.vstack([weight.detach().cpu().numpy().T, bias.detach().cpu().numpy()])

    layers = []
    for each in model.model_[::2]:
        mean = joined(each.weight_mu, each.bias_mu)
        sigma = np.exp(joined(each.weight_log_sigma, each.bias_log_sigma))
        layers.append(mean + sigma * rng.standard_normal((draws, *mean.shape), np.float32))
    return layers


def _laplace(model: LastLayerLaplace, draws: int, rng: Rng) -> list[np.ndarray]:
    return [*_network(model)[:-1], model.last_layers(draws, rng)]


def _linear(model: LinearClassifier, draws: int, rng: Rng) -> list[np.ndarray]:
    return [model.weight_draws(draws, rng).reshape(-1, *model.weight_shape_)]


# Each function returns the layers of a model's posterior samples, by sample, input and output.
_AS_LAYERS: dict[type, Callable[[Any, int, Rng], list[np.ndarray]]] = {
    DropoutClassifier: _dropout,
    BayesByBackprop: _gaussian,
    DeepEnsemble: _network,
    LastLayerLaplace: _laplace,
    LinearClassifier: _linear,
    **dict.fromkeys(
        (Logistic, ScaledLogistic, Discriminant), lambda model, *_: [model.weights_[None]]
    ),
    Prototypes: lambda model, *_: [layer[None] for layer in model.layers_],
}
