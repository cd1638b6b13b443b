"""The export of a fitted classifier as a predictor, whose posterior samples are drawn once."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier

from bnnoise.data.encoders.encoder import Encoder
from bnnoise.inference import cross_fitting
from bnnoise.inference.class_model import ClassModelParameters
from bnnoise.methods.any_classifier import unwrapped
from bnnoise.methods.base import BayesianClassifier, temperature_of
from bnnoise.methods.base_models.sparse import SparseLogistic
from bnnoise.methods.boosting import Boosting, BoostingRegressor
from bnnoise.methods.cross_fitted import CrossFitted
from bnnoise.methods.input_shapes import takes_arrays
from bnnoise.methods.method import Rng
from bnnoise.methods.noise_aware import NoiseAware
from bnnoise.methods.stack import Stack
from bnnoise.model.layer_export import (
    AS_LAYERS,
    MOST_DRAWS,
    draws_to_keep,
    export_layers,
    family_of,
)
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


def _export_noise_aware(classifier: NoiseAware, classes: int, rng: Rng) -> Average | StackedFolds:
    folds = _export_folds(classifier, rng)
    if classifier.fell_back_:
        padded = [replace(f, known=classifier.classes_[f.known], classes=classes) for f in folds]
        return Average(padded, classifier.fold_weights(_BOOTSTRAPS, rng))
    ranking, draws = (
        classifier.posterior_.ranking,
        classifier.posterior_.draws[:MOST_DRAWS],
    )
    class_models = [ClassModelParameters(d.weights, d.biases, d.scales) for d in draws]
    weights = classifier.fold_weights(min(_BOOTSTRAPS, len(draws)), rng)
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
    draws = draws_to_keep(model)
    family = family_of(model)
    if family in AS_LAYERS:
        return export_layers(model, draws, rng)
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
    return family_of(classifier) in (*AS_LAYERS, Boosting, BoostingRegressor, NoiseAware, Stack)
