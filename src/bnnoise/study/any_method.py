"""What a run asks of a method, in a way that works for any scikit-learn classifier too."""

from typing import Any

import numpy as np

from bnnoise.methods.any_classifier import as_method
from bnnoise.methods.method import BayesianMethod, is_bundled, seeded_clone
from bnnoise.methods.predictions import predictions_of
from bnnoise.study.identity import DEFAULT_PREFIX
from bnnoise.study.settings import Settings, param_text


def transition_matrix(model: Any, classes: int) -> np.ndarray:
    """Return a model's transition matrix over all classes, or the identity if it has none."""
    flips = np.eye(classes)
    if hasattr(model, "flips_"):
        flips[np.ix_(model.classes_, model.classes_)] = model.flips_
    return flips


def configured(method: Any, settings: Settings, seed: int) -> Any:
    """Clone a method for a run: with its calibration, and its seed and device where it has none."""
    model = seeded_clone(method, seed)
    if model.get_params().get("device") == "cpu":
        model.set_params(device=settings.device)
    return seeded_clone(as_method(model, settings.method.bundled_calibration), seed)


def default_params(method: Any, settings: Settings) -> dict[str, str]:
    """Return the settings of a user's classifier that its config leaves at their defaults.

    A run logs them under `DEFAULT_PREFIX`, since they are no part of its identity.
    """
    if is_bundled(method):
        return {}
    given = set(settings.method.model_dump())
    # The run decides these, and logs them under keys of its own.
    given |= {"random_state", "device"}
    if settings.network:
        given |= {"network", *getattr(method, "dense_settings", ())}
    if isinstance(method, BayesianMethod):
        given.add("draws")
    defaults = {
        key: each for key, each in method.get_params(deep=False).items() if key not in given
    }
    return {f"{DEFAULT_PREFIX}method.{key}": _described(each) for key, each in defaults.items()}


def _described(value: Any) -> str:
    """Write a setting as a config's value is logged, and a function or class by its name."""
    if hasattr(value, "__qualname__"):
        return f"{value.__module__}.{value.__qualname__}"
    is_list = isinstance(value, list | tuple) and all(
        isinstance(v, int | float | str) for v in value
    )
    return param_text(list(value) if is_list else str(value))


def sample_probabilities(model: Any, X: np.ndarray, draws: int, classes: int) -> np.ndarray:
    """Return probabilities by draw, row and class, from a method or any other classifier."""
    known = model.sample(X, draws) if is_bundled(model) else predictions_of(model, X, draws)
    everything = np.zeros((draws, len(X), classes), np.float32)
    everything[..., model.classes_] = known
    return everything
