"""Fitted regressors as arrays, which predict with numpy alone.

They are built from the layers and trees that classifiers are saved as. The names of the classes'
fields are part of the saved format.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
import pandas as pd

from bnnoise.data.encoders.column_encoding import TableEncoding
from bnnoise.inference.numbers.forecast import Forecast
from bnnoise.inference.numbers.likelihoods import ErrorDistribution, output_for_spread
from bnnoise.inference.numbers.target_scale import TargetScale
from bnnoise.methods.any_regressor import outputs_of
from bnnoise.methods.global_seeds import global_seeds
from bnnoise.methods.regression_noise import forecast_of
from bnnoise.methods.robust_stack import RobustStack
from bnnoise.model.predictors import Foreign
from bnnoise.model.trees import Trees


class GivesOutputs(Protocol):
    """A predictor whose input is an encoded matrix of shape (rows, features)."""

    def outputs(self, X: np.ndarray) -> np.ndarray:
        """Return a likelihood's inputs for the standardised target, as (draws, rows, outputs)."""


@dataclass
class TreesWithSpread:
    """Boosted trees for the expected `value`, and others for the log of the `variance`."""

    value: Trees
    variance: Trees

    def outputs(self, X: np.ndarray) -> np.ndarray:
        """Return the value and the spread."""
        spread = output_for_spread(np.exp(self.variance.outputs(X) / 2))
        return np.concatenate([self.value.outputs(X), spread], axis=2)


@dataclass
class OwnRegressor:
    """A user's regressor that is `kept` as it is, and predicts in the target's own unit.

    `input_shape` is that of a row, if the regressor takes arrays such as images.
    """

    kept: Foreign
    scale: TargetScale
    usual_std: float
    input_shape: tuple[int, ...] | None

    def outputs(self, X: np.ndarray) -> np.ndarray:
        """Return its posterior samples, or else its one prediction."""
        rows = X if self.input_shape is None else X.reshape(len(X), *self.input_shape)
        with global_seeds(0):
            outputs = outputs_of(self.kept.classifier, rows, self.kept.draws, self.usual_std)
        outputs[..., 0] = self.scale.standardised(outputs[..., 0])
        return outputs


@dataclass
class OwnMethod:
    """A user's subclass of `BayesianRegressor` that is `kept` as it is."""

    kept: Foreign
    input_shape: tuple[int, ...] | None

    def outputs(self, X: np.ndarray) -> np.ndarray:
        """Return its posterior samples."""
        rows = X if self.input_shape is None else X.reshape(len(X), *self.input_shape)
        return self.kept.classifier._draw(rows, self.kept.draws)


@dataclass
class EncodedRegressor:
    """A model of the standardised target, with the encoding of the features and the noise."""

    coding: TableEncoding
    model: GivesOutputs
    scale: TargetScale
    errors: ErrorDistribution

    def forecast(self, features: pd.DataFrame) -> Forecast:
        """Return the predictive distribution of each row."""
        outputs = self.model.outputs(np.ascontiguousarray(self.coding.write(features)))
        return forecast_of(outputs.astype(float), self.errors, self.scale)


@dataclass
class Fold:
    """The models of one fold of a `RobustStack`, with the `scales` of those that standardise."""

    coding: TableEncoding
    models: list[GivesOutputs]
    scales: list[TargetScale]

    def predict(self, features: pd.DataFrame) -> np.ndarray:
        """Return the models' expected values, with the shape (models, rows)."""
        X = np.ascontiguousarray(self.coding.write(features))
        pairs = zip(self.models, self.scales, strict=True)
        return np.array([scale.restored(model.outputs(X)[0, :, 0]) for model, scale in pairs])


NumberPredictor = EncodedRegressor | RobustStack
