"""Split, corrupt, encode, fit, sample, score."""

import time
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from bnnoise.data.dataset import Dataset
from bnnoise.data.encoding import Encoder
from bnnoise.data.splitting import split
from bnnoise.errors import InputError
from bnnoise.evaluation import metrics
from bnnoise.evaluation.predictive import Predictive
from bnnoise.methods.base import chunks
from bnnoise.noise.corruption import class_flips, corrupt
from bnnoise.study.artifacts import make_artifacts
from bnnoise.study.result import RunResult
from bnnoise.study.settings import Settings


def streams(seed: int) -> list[np.random.Generator]:
    """For the split, the noise and the model: so all methods meet the same noisy rows."""
    return np.random.default_rng(seed).spawn(3)


def split_rows(settings: Settings, dataset: Dataset) -> tuple[Dataset, Dataset]:
    data = settings.data
    return split(
        dataset,
        streams(settings.seed)[0],
        test_size=data.test_size,
        stratify=data.stratify,
        train_size=data.train_size,
    )


def check_feasible(settings: Settings, dataset: Dataset) -> None:
    """Raises `InputError` for settings that this table cannot meet."""
    train, _ = split_rows(settings, dataset)
    if not dataset.features.shape[1]:
        raise InputError("The table has answers but no features, so there is nothing to train on.")
    if train.labels.min() == train.labels.max():
        raise InputError("The training rows hold one class. Add rows, or raise data.train_size.")
    if settings.noise.labels == "class":
        class_flips(settings.noise, train)


def run(settings: Settings, dataset: Dataset, method: Any) -> RunResult:
    _, noise_rng, model_rng = streams(settings.seed)
    train, test = split_rows(settings, dataset)
    corruption = corrupt(train, settings.noise, noise_rng)
    facts = {
        "labels_changed": corruption.labels_changed.mean(),
        "cells_changed": corruption.cells_changed.mean(),
        "train_rows": len(train),
        "test_rows": len(test),
    }
    # Each copy of the rows goes once the next exists, which bounds the memory of large tables.
    features, y = corruption.dataset.features, corruption.dataset.labels
    groups = train.groups
    del train, corruption
    # Only categories can be encoded from the labels, which a cross-fitting method must not see.
    by_labels = settings.method.encoding == "scaled" and "category" in list(
        features.dtypes.map(str)
    )
    if by_labels and getattr(method, "encodes_tables", False):
        X, X_test = features, test.features
    else:
        encoder = Encoder(settings.method.encoding)
        X, X_test = encoder.fit_transform(features, y), encoder.transform(test.features)
    del features

    model = _configured(method, settings, int(model_rng.integers(2**31)))
    started = time.perf_counter()
    grouped = groups is not None and has_fit_parameter(model, "groups")
    model.fit(X, y, **{"groups": groups} if grouped else {})
    fitted = time.perf_counter()
    has_posterior = getattr(model, "has_posterior", hasattr(model, "sample"))
    draws = settings.draws if has_posterior else 1
    classes = len(dataset.classes)
    parts = chunks(len(test), draws * classes)
    predictive = Predictive.from_chunks(
        (_sample(model, X_test[part], draws, classes) for part in parts), test.labels
    )
    facts |= {"fit_seconds": fitted - started, "predict_seconds": time.perf_counter() - fitted}

    rows, confidence, correct = metrics.reliability(predictive)
    curves = {"rows": rows, "confidence": confidence, "correct": correct}
    curves["rejection"] = metrics.rejection(predictive)
    return RunResult(
        metrics.score(predictive, has_posterior) | facts | getattr(model, "extra_metrics_", {}),
        {"draw_accuracy": predictive.draw_accuracy.tolist()} if has_posterior else {},
        {name: values.round(4).tolist() for name, values in curves.items()},
        make_artifacts(settings, test, predictive, getattr(model, "history_", {}), has_posterior),
    )


def _configured(method: Any, settings: Settings, seed: int) -> Any:
    """A fresh copy with the run's seed and device, wherever its own settings leave them open."""
    model = clone(method)
    for name, value in model.get_params().items():
        if name.endswith("random_state") and value is None:
            model.set_params(**{name: seed})
        elif name == "device" and value == "cpu":
            model.set_params(device=settings.device)
    return model


def _sample(model: Any, X: np.ndarray, draws: int, classes: int) -> np.ndarray:
    """Draws over all the table's classes, from a method or any scikit-learn classifier."""
    if hasattr(model, "sample"):
        known = model.sample(X, draws)
    elif hasattr(model, "predict_proba"):
        known = model.predict_proba(X)[None]
    else:
        known = (model.predict(X)[:, None] == model.classes_)[None]
    everything = np.zeros((draws, len(X), classes), np.float32)
    everything[..., model.classes_] = known
    return everything
