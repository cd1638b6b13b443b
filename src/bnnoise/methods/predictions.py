"""Asking any classifier for its predictions, and checking what a user's method returns."""

from typing import Any

import numpy as np

from bnnoise.errors import InputError

_TOLERANCE = 1e-3


class UnusableOutput(InputError):
    """The error for a user's method whose code returns something else than it must."""


class NotProbabilities(UnusableOutput):
    """The error for a classifier whose code returns something else than probabilities."""


def has_posterior(classifier: Any) -> bool:
    """Tell whether a classifier's samples differ: it says so, or else it has a `sample`."""
    return bool(getattr(classifier, "has_posterior", hasattr(classifier, "sample")))


def predictions_of(classifier: Any, X: Any, draws: int) -> np.ndarray:
    """Return a classifier's posterior samples, or else its probabilities, or else its classes.

    The shape is (draws, rows, classes). A classifier with no `sample` gives a single draw.
    """
    name, shape = type(classifier).__name__, (len(X), len(classifier.classes_))
    if hasattr(classifier, "sample"):
        return checked_probabilities(classifier.sample(X, draws), (draws, *shape), f"{name}.sample")
    if hasattr(classifier, "predict_proba"):
        given = classifier.predict_proba(X)
        return checked_probabilities(given, shape, f"{name}.predict_proba")[None]
    return (classifier.predict(X)[:, None] == classifier.classes_)[None].astype(np.float32)


def checked_outputs(given: Any, shape: tuple[int, int], source: str) -> np.ndarray:
    """Return a regressor's samples as (draws, rows, outputs), or say what else `source` returned.

    `shape` is (draws, rows). A last axis, with a likelihood's one or two outputs, is optional.
    """
    try:
        values = np.asarray(given, float)
    except (RuntimeError, TypeError, ValueError):
        raise UnusableOutput(
            f"{source} must return an array of numbers, not a {type(given).__name__}. "
            "Convert a torch tensor with .detach().cpu().numpy()."
        ) from None
    if values.shape not in (shape, (*shape, 1), (*shape, 2)):
        raise UnusableOutput(
            f"{source} must return values of the shape (draws, rows), which is {shape} here, but "
            f"it returned the shape {values.shape}."
        )
    if not np.isfinite(values).all():
        raise InputError(
            f"{source} returned values that are not finite. Its training may have diverged."
        )
    return values.reshape(*shape, -1)


def checked_probabilities(given: Any, shape: tuple[int, ...], source: str) -> np.ndarray:
    """Return class probabilities as an array, or say what else the function `source` returned."""
    try:
        values = np.asarray(given)
        values = values if values.dtype.kind == "f" else values.astype(float)
    except (RuntimeError, TypeError, ValueError):
        raise NotProbabilities(
            f"{source} must return an array of probabilities, not a {type(given).__name__}. "
            "Convert a torch tensor with .detach().cpu().numpy()."
        ) from None
    if values.shape != shape:
        axes = ", ".join(["draws", "rows", "classes"][-len(shape) :])
        raise NotProbabilities(
            f"{source} must return probabilities of the shape ({axes}), which is {shape} here, "
            f"but it returned the shape {values.shape}."
        )
    if not np.isfinite(values).all():
        raise InputError(
            f"{source} returned probabilities that are not finite. Its training may have diverged."
        )
    low, high = values.min(initial=np.inf), values.max(initial=-np.inf)
    if low < -_TOLERANCE or high > 1 + _TOLERANCE:
        raise NotProbabilities(
            f"{source} must return probabilities, but its values run from {low:.3g} to {high:.3g}. "
            "If they are logits, apply a softmax over the classes."
        )
    sums = values.sum(-1, dtype=float)
    if len(wrong := sums[np.abs(sums - 1) > _TOLERANCE]):
        raise NotProbabilities(
            f"{source} must return probabilities that sum to 1 over the classes, but one row's sum "
            f"is {wrong[0]:.4g}. Check that its softmax is over the last axis."
        )
    return values
