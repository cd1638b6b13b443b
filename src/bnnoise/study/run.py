"""The steps of one run: prepare the rows, encode, fit, predict and score."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from bnnoise.data.dataset import Dataset
from bnnoise.data.encoders.encoder import Encoder
from bnnoise.evaluation import metrics, uncertainty
from bnnoise.evaluation.predictive import Predictive
from bnnoise.methods.base import chunks, fit_with_groups
from bnnoise.methods.input_shapes import shaped_for
from bnnoise.noise.corruption import OwnModel
from bnnoise.study import row_files
from bnnoise.study.any_method import configured, sample_probabilities, transition_matrix
from bnnoise.study.corrupted_rows import TrainingSample
from bnnoise.study.result import RunResult
from bnnoise.study.rows import ScoredRows, check_feasible, prepare_rows, split_rows, streams
from bnnoise.study.settings import Settings

__all__ = ["Plugins", "check_feasible", "run", "split_rows", "streams"]

# Turns a table's features into the inputs that a method takes.
Encode = Callable[[pd.DataFrame], Any]


@dataclass(frozen=True)
class Plugins:
    """A user's own noise model, under the keyword that `corrupt` takes it by, and own metrics."""

    noise: dict[str, OwnModel] = field(default_factory=dict)
    metrics: dict[str, Callable[[Predictive], float]] = field(default_factory=dict)


@dataclass(frozen=True)
class _Fitted:
    """A fitted model, with what it takes to predict rows of the table."""

    model: Any
    encode: Encode
    draws: int
    classes: tuple[str, ...]

    @property
    def has_posterior(self) -> bool:
        return getattr(self.model, "has_posterior", hasattr(self.model, "sample"))

    def predict(self, inputs: Any, labels: np.ndarray) -> Predictive:
        """Summarise the posterior samples for encoded rows, a chunk of rows at a time."""
        draws, classes = self.draws if self.has_posterior else 1, len(self.classes)
        parts = (inputs[part] for part in chunks(len(labels), draws * classes))
        samples = (sample_probabilities(self.model, part, draws, classes) for part in parts)
        return Predictive.from_chunks(samples, labels)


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
    _, fit_seconds = _timed(fit_with_groups, model, X, y, groups)
    fitted = _Fitted(model, encode, settings.draws, scored.test.classes)
    test, predict_seconds = _timed(fitted.predict, encode(scored.test.features), scored.test.labels)

    seconds = {"fit_seconds": fit_seconds, "predict_seconds": predict_seconds}
    result = RunResult(scored.facts | seconds) | _score_test_rows(settings, fitted, scored, test)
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
    X = shaped_for(method, encoder.fit_transform(features, train.labels), encoder.input_shape_)
    return X, lambda rows: shaped_for(method, encoder.transform(rows), encoder.input_shape_)


def _take(X: Any, positions: np.ndarray) -> Any:
    """Copy some rows of an array or a table."""
    return X.take(positions).reset_index(drop=True) if isinstance(X, pd.DataFrame) else X[positions]


def _timed(function: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    """Return a call's result, and the seconds that it took."""
    started = time.perf_counter()
    return function(*arguments), time.perf_counter() - started


def _score_test_rows(
    settings: Settings, fitted: _Fitted, scored: ScoredRows, test: Predictive
) -> RunResult:
    """Return the metrics, curves and files that every run has."""
    # Importing matplotlib takes a while, and planning a sweep does not need it.
    from bnnoise.study.artifacts import make_artifacts

    counts, confidence, correct = metrics.reliability(test)
    curves = {"rows": counts, "confidence": confidence, "correct": correct}
    curves |= {"rejection": metrics.rejection(test), **uncertainty.risk_coverage(test)}
    history = getattr(fitted.model, "history_", {})
    return RunResult(
        metrics.score(test, fitted.has_posterior) | uncertainty.error_detection(test),
        {"draw_accuracy": test.draw_accuracy.tolist()} if fitted.has_posterior else {},
        {name: values.round(4).tolist() for name, values in curves.items()},
        make_artifacts(settings, scored.test, test, history, fitted.has_posterior),
    )


def _score_validation_rows(fitted: _Fitted, rows: Dataset) -> RunResult:
    """Score the held-out training rows against their noisy labels."""
    held_out = fitted.predict(fitted.encode(rows.features), rows.labels)
    flips = transition_matrix(fitted.model, len(fitted.classes))
    return RunResult(metrics.on_noisy_labels(held_out, flips))


def _score_ood_rows(fitted: _Fitted, rows: Dataset, test: Predictive) -> RunResult:
    """Score how well uncertainty tells the out-of-distribution rows from the test rows."""
    ood = fitted.predict(fitted.encode(rows.features), np.full(len(rows), -1))
    listed = row_files.ood_rows(rows, ood, fitted.classes)
    return RunResult(uncertainty.ood_detection(test, ood), artifacts={"ood_rows.csv": listed})


def _score_training_rows(fitted: _Fitted, sample: TrainingSample, inputs: Any) -> RunResult:
    """Score how well uncertainty finds the corrupted rows among those that the model has learnt."""
    train = fitted.predict(inputs, sample.labels)
    found = uncertainty.noise_detection(
        train, sample.wrong_label, sample.changed_features, sample.weights
    )
    listed = row_files.train_rows(sample, train, fitted.classes)
    return RunResult(found, artifacts={"train_rows.csv": listed})
