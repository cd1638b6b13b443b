"""What a run asks of a method, in a way that works for any scikit-learn classifier too."""

from typing import Any

import numpy as np

from bnnoise.methods.base import seeded_clone
from bnnoise.study.settings import Settings


def transition_matrix(model: Any, classes: int) -> np.ndarray:
    """Return a model's transition matrix over all classes, or the identity if it has none."""
    flips = np.eye(classes)
    if hasattr(model, "flips_"):
        flips[np.ix_(model.classes_, model.classes_)] = model.flips_
    return flips


def configured(method: Any, settings: Settings, seed: int) -> Any:
    """Clone a method with the run's seed and device, wherever its settings leave them open."""
    model = seeded_clone(method, seed)
    if model.get_params().get("device") == "cpu":
        model.set_params(device=settings.device)
    return model


def sample_probabilities(model: Any, X: np.ndarray, draws: int, classes: int) -> np.ndarray:
    """Return probabilities by draw, row and class, from a method or any other classifier."""
    if hasattr(model, "sample"):
        known = model.sample(X, draws)
    elif hasattr(model, "predict_proba"):
        known = model.predict_proba(X)[None]
    else:
        known = (model.predict(X)[:, None] == model.classes_)[None]
    everything = np.zeros((draws, len(X), classes), np.float32)
    everything[..., model.classes_] = known
    return everything
