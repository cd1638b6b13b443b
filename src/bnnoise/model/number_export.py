"""The export of a fitted regressor as a predictor, whose posterior samples are drawn once."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor

from bnnoise.data.encoders.encoder import Encoder
from bnnoise.inference.numbers.cross_fitting import FittedModels
from bnnoise.inference.numbers.target_scale import TargetScale
from bnnoise.methods.any_regressor import AnyRegressor
from bnnoise.methods.boosting import BoostingRegressor
from bnnoise.methods.input_shapes import takes_arrays
from bnnoise.methods.regressor import BayesianRegressor
from bnnoise.methods.robust_stack import RobustStack
from bnnoise.model.layer_export import AS_LAYERS, draws_to_keep, export_layers, family_of
from bnnoise.model.number_predictors import (
    EncodedRegressor,
    Fold,
    GivesOutputs,
    OwnMethod,
    OwnRegressor,
    TreesWithSpread,
)
from bnnoise.model.predictors import Foreign
from bnnoise.model.trees import Trees

_AS_IT_IS = TargetScale(0.0, 1.0)


def export_regressor(regressor: BayesianRegressor, encoder: Encoder) -> EncodedRegressor:
    """Turn a regressor that was fitted on the encoder's output into one that can be saved."""
    input_shape = encoder.input_shape_ if takes_arrays(regressor) else None
    model = _export_model(regressor, input_shape)
    return EncodedRegressor(encoder.coding_, model, regressor.target_scale_, regressor.errors_)


def export_stack(stack: RobustStack) -> RobustStack:
    """Return a stack that was fitted on a table, with arrays in place of its models."""
    spread_model = stack.spread_model and _export_fold(stack.spread_model)
    return replace(stack, folds=list(map(_export_fold, stack.folds)), spread_model=spread_model)


def _export_fold(fold: FittedModels) -> Fold:
    assert fold.encoder is not None
    models = list(fold.models.values())
    scales = [getattr(model, "target_scale_", _AS_IT_IS) for model in models]
    return Fold(fold.encoder.coding_, list(map(_export_model, models)), scales)


def _export_model(model: Any, input_shape: tuple[int, ...] | None = None) -> GivesOutputs:
    """Export a model by the class that defines its `_sample`. Any other is kept whole."""
    if isinstance(model, AnyRegressor):
        kept = Foreign(model.regressor_, draws_to_keep(model))
        return OwnRegressor(kept, model.target_scale_, model.usual_std_, input_shape)
    valid = model._validated() if isinstance(model, BayesianRegressor) else model
    family, draws = family_of(valid), draws_to_keep(valid)
    if family in AS_LAYERS:
        return export_layers(valid, draws, np.random.default_rng(getattr(valid, "draw_seed_", 0)))
    if family is BoostingRegressor:
        value = Trees.of_boosting(valid.model_)
        if valid.variance_model_ is None:
            return value
        return TreesWithSpread(value, Trees.of_boosting(valid.variance_model_))
    if family is ExtraTreesRegressor:
        return Trees.of_forest(valid)
    return OwnMethod(Foreign(model, draws), input_shape)
