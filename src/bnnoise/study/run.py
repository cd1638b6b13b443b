"""The steps of one run: prepare the rows, encode, fit, predict and score."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from omegaconf import OmegaConf

from bnnoise.data.dataset import Dataset
from bnnoise.data.encoders.encoder import Encoder
from bnnoise.evaluation import uncertainty
from bnnoise.evaluation.uncertainty import AnyPredictive
from bnnoise.methods.input_shapes import shaped_for
from bnnoise.methods.method import fit_with_groups
from bnnoise.noise.corruption import OwnModel
from bnnoise.study.any_method import configured
from bnnoise.study.corrupted_rows import TrainingSample
from bnnoise.study.fitted import FITTED, Encode, Fitted
from bnnoise.study.flips_ablation import TrueMatrix
from bnnoise.study.result import RunResult
from bnnoise.study.rows import check_feasible, prepare_rows, split_rows, streams
from bnnoise.study.settings import Settings

__all__ = ["Plugins", "check_feasible", "run", "split_rows", "streams"]


@dataclass(frozen=True)
class Plugins:
    """A user's own noise model, under the keyword that `corrupt` takes it by, and own metrics."""

    noise: dict[str, OwnModel] = field(default_factory=dict)
    metrics: dict[str, Callable[[Any], float]] = field(default_factory=dict)


def run(
    settings: Settings, dataset: Dataset, method: Any, plugins: Plugins | None = None
) -> RunResult:
    """Fit a copy of `method` on noisy training rows, and score it on the test rows."""
    plugins = plugins or Plugins()
    train, scored = prepare_rows(settings, dataset, plugins.noise)
    X, encode = _encode(settings, method, train)
    y, groups = train.labels, train.groups
    # The rows go once they are encoded, which bounds the memory of large tables.
    del train
    sample = scored.training_sample
    X_sample = None if sample is None else _take(X, sample.positions)

    model = configured(method, settings, int(streams(settings.seed)[2].integers(2**31)))
    if isinstance(model, TrueMatrix):
        # This is the ceiling of an ablation. No method that is compared learns what was injected.
        model.set_params(injected_flips=scored.injected_flips)
    _, fit_seconds = _timed(fit_with_groups, model, X, y, groups)
    fitted = FITTED[dataset.task](model, encode, settings.draws, scored.test.classes)
    test, predict_seconds = _timed(fitted.predict, encode(scored.test.features), scored.test.labels)

    seconds = {"fit_seconds": fit_seconds, "predict_seconds": predict_seconds}
    result = RunResult(scored.facts | seconds) | fitted.score_test_rows(scored.test, test)
    result |= RunResult(
        {}, artifacts={"config.yaml": OmegaConf.to_yaml(settings.model_dump()).encode()}
    )
    if scored.validation is not None:
        result |= _score_validation_rows(fitted, scored.validation)
    if scored.ood is not None:
        result |= _score_ood_rows(fitted, scored.ood, test)
    if sample is not None:
        result |= _score_training_rows(fitted, sample, X_sample)
    own = {name: float(metric(test)) for name, metric in plugins.metrics.items()}
    return result | RunResult(own | getattr(model, "extra_metrics_", {}))


def _encode(settings: Settings, method: Any, train: Dataset) -> tuple[Any, Encode]:
    """Return the training rows as the method takes them, and a function that encodes others."""
    features, encoding = train.features, settings.method.encoding
    # Only categories can be encoded from the labels, which a cross-fitting method must not see.
    encodes_by_labels = encoding == "scaled" and any(features.dtypes == "category")
    if encodes_by_labels and getattr(method, "encodes_tables", False):
        return features, lambda rows: rows
    encoder = Encoder(encoding)
    X = shaped_for(method, encoder.fit_transform(features, train.strata), encoder.input_shape_)
    return X, lambda rows: shaped_for(method, encoder.transform(rows), encoder.input_shape_)


def _take(X: Any, positions: np.ndarray) -> Any:
    """Copy some rows of an array or a table."""
    return X.take(positions).reset_index(drop=True) if isinstance(X, pd.DataFrame) else X[positions]


def _timed(function: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    """Return a call's result, and the seconds that it took."""
    started = time.perf_counter()
    return function(*arguments), time.perf_counter() - started


def _score_validation_rows(fitted: Fitted, rows: Dataset) -> RunResult:
    """Score the held-out training rows against their noisy labels."""
    held_out = fitted.predict(fitted.encode(rows.features), rows.labels)
    return RunResult(fitted.score_validation_rows(held_out))


def _score_ood_rows(fitted: Fitted, rows: Dataset, test: AnyPredictive) -> RunResult:
    """Score how well uncertainty tells the out-of-distribution rows from the test rows."""
    ood, listed = fitted.ood_rows(rows)
    return RunResult(uncertainty.ood_detection(test, ood), artifacts={"ood_rows.csv": listed})


def _score_training_rows(fitted: Fitted, sample: TrainingSample, inputs: Any) -> RunResult:
    """Score how well uncertainty finds the corrupted rows among those that the model has learnt."""
    train = fitted.predict(inputs, sample.labels)
    found = uncertainty.noise_detection(
        train, sample.wrong_label, sample.changed_features, sample.weights
    )
    return RunResult(found, artifacts={"train_rows.csv": fitted.train_rows(sample, train)})
