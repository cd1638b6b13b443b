"""The steps of one run: split, corrupt, encode, fit, sample and score."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from bnnoise.data.dataset import Dataset
from bnnoise.data.encoders.encoder import Encoder
from bnnoise.data.splitting import split, stratified_subsample
from bnnoise.errors import InputError
from bnnoise.evaluation import metrics
from bnnoise.evaluation.predictive import Predictive
from bnnoise.methods.base import chunks, fit_with_groups
from bnnoise.methods.input_shapes import shaped_for
from bnnoise.noise.corruption import OwnModel, class_flips, corrupt
from bnnoise.study.any_method import configured, sample_probabilities, transition_matrix
from bnnoise.study.result import RunResult
from bnnoise.study.settings import Settings


def streams(seed: int) -> list[np.random.Generator]:
    """Make random generators for the split, the noise and the model.

    They are independent, so all methods meet the same noisy rows.
    """
    return np.random.default_rng(seed).spawn(3)


@dataclass(frozen=True)
class Plugins:
    """A user's own noise model, under the keyword that `corrupt` takes it by, and own metrics."""

    noise: dict[str, OwnModel] = field(default_factory=dict)
    metrics: dict[str, Callable[[Predictive], float]] = field(default_factory=dict)


def split_rows(settings: Settings, dataset: Dataset) -> tuple[Dataset, Dataset]:
    """Return training and test rows. The test rows get their true labels, if those are known."""
    data, rng = settings.data, streams(settings.seed)[0]
    if dataset.test is not None:
        return dataset.take(
            stratified_subsample(dataset.labels, data.train_size, rng)
        ), dataset.test
    train, test = split(
        dataset, rng, test_size=data.test_size, stratify=data.stratify, train_size=data.train_size
    )
    if test.truth is not None:
        test = replace(test, labels=test.truth, classes=test.classes + test.other_classes).take(
            np.flatnonzero(test.truth >= 0)
        )
    if not len(test):
        raise InputError("The truth of no test row is known. Give more of it, or data.test_path.")
    return train, test


def check_feasible(settings: Settings, dataset: Dataset) -> None:
    """Raise `InputError` for settings that this table cannot meet."""
    train, _ = split_rows(settings, dataset)
    if not dataset.features.shape[1]:
        raise InputError("The table has answers but no features, so there is nothing to train on.")
    if train.labels.min() == train.labels.max():
        raise InputError("The training rows hold one class. Add rows, or raise data.train_size.")
    if size := settings.data.validation_size:
        split(train, np.random.default_rng(0), test_size=size)
    if settings.noise.labels == "class":
        class_flips(settings.noise, train)


def run(
    settings: Settings, dataset: Dataset, method: Any, plugins: Plugins | None = None
) -> RunResult:
    """Fit a copy of `method` on noisy training rows, and score it on the clean test rows."""
    from bnnoise.study.artifacts import make_artifacts

    plugins = plugins or Plugins()
    _, noise_rng, model_rng = streams(settings.seed)
    train, test = split_rows(settings, dataset)
    truth, train = train.truth, replace(train, truth=None, other_classes=())
    corruption = corrupt(train, settings.noise, noise_rng, **plugins.noise)
    noisy, validation = corruption.dataset, None
    if size := settings.data.validation_size:
        noisy, validation = split(noisy, model_rng.spawn(1)[0], test_size=size)
    facts = {
        "labels_changed": corruption.labels_changed.mean(),
        "cells_changed": corruption.cells_changed.mean(),
        "train_rows": len(noisy),
        "test_rows": len(test),
        "classes": len(noisy.classes),
    }
    if truth is not None and (truth >= 0).any():
        facts["labels_wrong"] = (corruption.dataset.labels != truth)[truth >= 0].mean()
    # Each copy of the rows goes once the next exists, which bounds the memory of large tables.
    features, y, groups = noisy.features, noisy.labels, noisy.groups
    del train, corruption, noisy
    # Only categories can be encoded from the labels, which a cross-fitting method must not see.
    encodes_by_labels = settings.method.encoding == "scaled" and any(features.dtypes == "category")
    if encodes_by_labels and getattr(method, "encodes_tables", False):
        X, encoded = features, lambda rows: rows
    else:
        encoder = Encoder(settings.method.encoding)
        X = shaped_for(method, encoder.fit_transform(features, y), encoder.input_shape_)

        def encoded(rows: Any) -> Any:
            return shaped_for(method, encoder.transform(rows), encoder.input_shape_)

    X_test = encoded(test.features)
    del features

    model = configured(method, settings, int(model_rng.integers(2**31)))
    started = time.perf_counter()
    fit_with_groups(model, X, y, groups)
    fitted = time.perf_counter()
    has_posterior = getattr(model, "has_posterior", hasattr(model, "sample"))
    draws = settings.draws if has_posterior else 1
    classes = len(test.classes)

    def predicted(inputs: Any, labels: np.ndarray) -> Predictive:
        parts = chunks(len(labels), draws * classes)
        return Predictive.from_chunks(
            (sample_probabilities(model, inputs[part], draws, classes) for part in parts), labels
        )

    predictive = predicted(X_test, test.labels)
    facts |= {"fit_seconds": fitted - started, "predict_seconds": time.perf_counter() - fitted}
    if validation is not None:
        held_out = predicted(encoded(validation.features), validation.labels)
        facts |= metrics.on_noisy_labels(held_out, transition_matrix(model, classes))
    facts |= {name: float(metric(predictive)) for name, metric in plugins.metrics.items()}

    rows, confidence, correct = metrics.reliability(predictive)
    curves = {"rows": rows, "confidence": confidence, "correct": correct}
    curves["rejection"] = metrics.rejection(predictive)
    return RunResult(
        metrics.score(predictive, has_posterior) | facts | getattr(model, "extra_metrics_", {}),
        {"draw_accuracy": predictive.draw_accuracy.tolist()} if has_posterior else {},
        {name: values.round(4).tolist() for name, values in curves.items()},
        make_artifacts(settings, test, predictive, getattr(model, "history_", {}), has_posterior),
    )
