"""A wrapper that gives any scikit-learn classifier what `BayesianClassifier` gives a method."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone

from bnnoise.data.task import Task
from bnnoise.methods import calibration as scaling
from bnnoise.methods.any_regressor import AnyRegressor
from bnnoise.methods.global_seeds import global_seeds
from bnnoise.methods.method import Groups, fit_with_groups, is_bundled, task_of
from bnnoise.methods.predictions import has_posterior, predictions_of
from bnnoise.methods.regressor import BayesianRegressor

_CALIBRATION_DRAWS = 100
# What a classifier may say about itself, and what runs and `fit_table` look for.
_PASSED_ON = {"classes_", "flips_", "history_", "loss", "device", "takes_arrays", "encodes_tables"}


class AnyClassifier(ClassifierMixin, BaseEstimator):
    """A user's classifier, with seeded global generators, checked output and a temperature.

    `fit` changes `classifier` itself, so wrap a clone.
    """

    def __init__(
        self,
        classifier: Any,
        calibration: scaling.Calibration = "none",
        random_state: int | None = None,
    ) -> None:
        self.classifier = classifier
        self.calibration = calibration
        self.random_state = random_state

    def __getattr__(self, name: str) -> Any:
        if name not in _PASSED_ON:
            raise AttributeError(name)
        return getattr(self.classifier, name)

    @property
    def has_posterior(self) -> bool:
        """Whether the classifier's samples differ from each other."""
        return has_posterior(self.classifier)

    def fit(self, X: Any, y: np.ndarray, groups: Groups = None) -> Self:
        """Fit the classifier. For a temperature, some rows are kept from it."""
        rng = np.random.default_rng(self.random_state)
        fit_seed, self.draw_seed_ = rng.integers(2**31, size=2).tolist()
        self.temperature_ = None
        if self.calibration == "none":
            with global_seeds(fit_seed):
                fit_with_groups(self.classifier, X, y, groups)
            return self
        held = scaling.calibration_rows(y, scaling.hashes_of(X), groups, rng)
        with global_seeds(fit_seed):
            kept_groups = None if groups is None else groups[~held]
            fit_with_groups(self.classifier, X[~held], y[~held], kept_groups)
        draws, classes = _CALIBRATION_DRAWS if self.has_posterior else 1, self.classes_
        samples = scaling.samples_for_calibration(self.sample, X[held], draws, len(classes))
        labels = np.array([list(classes).index(label) for label in y[held]])
        flips = getattr(self, "flips_", None)
        self.temperature_ = scaling.fit_temperature(samples, labels, flips=flips)
        return self

    @property
    def extra_metrics_(self) -> dict[str, float]:
        """The classifier's own metrics, and the temperature if there is one."""
        own = getattr(self.classifier, "extra_metrics_", {})
        return own if self.temperature_ is None else own | {"temperature": self.temperature_}

    def sample(self, X: Any, draws: int) -> np.ndarray:
        """Return probabilities by draw, row and class. Without a `sample`, there is one draw."""
        with global_seeds(self.draw_seed_):
            samples = predictions_of(self.classifier, X, draws)
        if self.temperature_ is None:
            return samples
        return scaling.tempered(samples, self.temperature_)


def as_method(classifier: Any, calibration: scaling.Calibration = "none") -> Any:
    """Return an unfitted copy that has the calibration, and that is wrapped unless it is bundled.

    With `"none"`, a classifier keeps whatever calibration it has. A regressor is wrapped unless it
    has a predictive distribution already.
    """
    copy = clone(classifier)
    if task_of(copy) is Task.REGRESSION:
        return copy if isinstance(copy, BayesianRegressor) else AnyRegressor(regressor=copy)
    if calibration != "none" and "calibration" in copy.get_params(deep=False):
        copy.set_params(calibration=calibration)
        calibration = "none"
    return copy if is_bundled(copy) else AnyClassifier(copy, calibration)


def unwrapped(method: Any) -> Any:
    """Return the user's estimator from its wrapper, or a bundled method as it is."""
    if isinstance(method, AnyRegressor):
        return method.regressor
    return method.classifier if isinstance(method, AnyClassifier) else method
