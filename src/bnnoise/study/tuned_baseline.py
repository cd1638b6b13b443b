"""The study's stronger baselines: a method with tuned settings and a fitted temperature."""

from dataclasses import field
from typing import Any

import numpy as np

from bnnoise.evaluation.metrics import on_noisy_labels
from bnnoise.evaluation.predictive import Predictive
from bnnoise.methods import calibration
from bnnoise.methods.base import BayesianClassifier
from bnnoise.methods.method import Rng, method_dataclass, seeded_clone
from bnnoise.methods.neural.method import NetworkMethod


@method_dataclass
class TunedBaseline(BayesianClassifier):
    """The classifier `method`, under the best of the settings in `candidates`.

    Each candidate is fitted on four fifths of the rows, and gets the temperature that best explains
    the noisy labels of the others. The one that then explains them best is fitted again on all
    rows, so that tuning costs the baseline no training rows, and keeps its temperature.
    """

    method: Any = None
    candidates: list[dict[str, Any]] = field(default_factory=lambda: [{}])

    engine = NetworkMethod.engine

    @property
    def has_posterior(self) -> bool:  # type: ignore[override]
        """Whether the tuned method has one."""
        return self.method.has_posterior

    def _fit(self, X: np.ndarray, y: np.ndarray, rng: Rng) -> None:
        held = calibration.calibration_rows(y, calibration.hashes_of(X), None, rng)
        seed, draws = int(rng.integers(2**31)), self.draws if self.has_posterior else 1
        losses, temperatures = [], []
        for settings in self.candidates:
            model = seeded_clone(self.method, seed).set_params(**settings).fit(X[~held], y[~held])
            samples = calibration.samples_for_calibration(
                model.sample, X[held], draws, len(self.classes_)
            )
            temperatures.append(calibration.fit_temperature(samples, y[held]))
            scaled = Predictive.from_chunks(
                [calibration.tempered(samples, temperatures[-1])], y[held]
            )
            losses.append(on_noisy_labels(scaled, np.eye(len(self.classes_)))["validation_nll"])
        best = int(np.argmin(losses))
        self.model_ = seeded_clone(self.method, seed).set_params(**self.candidates[best]).fit(X, y)
        self.best_temperature_ = temperatures[best]
        self.extra_metrics_ |= {"candidate": best, "temperature": self.best_temperature_}

    def _sample(self, X: np.ndarray, draws: int, rng: Rng) -> np.ndarray:
        return calibration.tempered(self.model_.sample(X, draws), self.best_temperature_)
