"""A run's fitted model, and what the run asks of it. Each task has its own."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bnnoise.data.dataset import Dataset
from bnnoise.data.task import Task
from bnnoise.evaluation import metrics, numeric_metrics, uncertainty
from bnnoise.evaluation.numeric_predictive import NumericPredictive
from bnnoise.evaluation.predictive import Predictive
from bnnoise.inference.arrays import chunks
from bnnoise.inference.numbers.forecast import POINTS
from bnnoise.methods.predictions import has_posterior
from bnnoise.study import row_files
from bnnoise.study.any_method import sample_probabilities, transition_matrix
from bnnoise.study.corrupted_rows import TrainingSample
from bnnoise.study.result import RunResult

# Turns a table's features into the inputs that a method takes.
Encode = Callable[[pd.DataFrame], Any]


@dataclass(frozen=True)
class Fitted:
    """A fitted model, with what it takes to predict rows of the table."""

    model: Any
    encode: Encode
    most_draws: int
    classes: tuple[str, ...]

    @property
    def draws(self) -> int:
        """The number of posterior samples to take."""
        return self.most_draws if has_posterior(self.model) else 1

    @property
    def history(self) -> dict[str, list[float]]:
        """The model's training curves."""
        return getattr(self.model, "history_", {})

    def predict(self, inputs: Any, labels: np.ndarray) -> Any:
        """Summarise the posterior samples for encoded rows, a chunk of rows at a time."""
        raise NotImplementedError

    def score_test_rows(self, rows: Dataset, predictive: Any) -> RunResult:
        """Return the metrics, curves and files that every run has."""
        raise NotImplementedError

    def score_validation_rows(self, predictive: Any) -> dict[str, float]:
        """Score held-out training rows against their noisy labels."""
        raise NotImplementedError

    def ood_rows(self, rows: Dataset) -> tuple[Any, bytes]:
        """Predict the out-of-distribution rows, and return that with `ood_rows.csv`."""
        raise NotImplementedError

    def train_rows(self, sample: TrainingSample, predictive: Any) -> bytes:
        """Make `train_rows.csv`."""
        raise NotImplementedError


class FittedClassifier(Fitted):
    """A fitted classifier. `Fitted` describes the methods."""

    def predict(self, inputs: Any, labels: np.ndarray) -> Predictive:
        draws, classes = self.draws, len(self.classes)
        parts = (inputs[part] for part in chunks(len(labels), draws * classes))
        samples = (sample_probabilities(self.model, part, draws, classes) for part in parts)
        return Predictive.from_chunks(samples, labels)

    def score_test_rows(self, rows: Dataset, predictive: Predictive) -> RunResult:
        # Importing matplotlib takes a while, and planning a sweep does not need it.
        from bnnoise.study.artifacts import artifacts_for_classes

        counts, confidence, correct = metrics.reliability(predictive)
        curves = {"rows": counts, "confidence": confidence, "correct": correct}
        curves |= {"rejection": metrics.rejection(predictive)} | uncertainty.risk_coverage(
            predictive
        )
        is_bayesian = has_posterior(self.model)
        return RunResult(
            metrics.score(predictive, is_bayesian) | uncertainty.error_detection(predictive),
            {"draw_accuracy": predictive.draw_accuracy.tolist()} if is_bayesian else {},
            _rounded(curves),
            artifacts_for_classes(rows, predictive, self.history, is_bayesian),
        )

    def score_validation_rows(self, predictive: Predictive) -> dict[str, float]:
        return metrics.on_noisy_labels(predictive, transition_matrix(self.model, len(self.classes)))

    def ood_rows(self, rows: Dataset) -> tuple[Predictive, bytes]:
        predictive = self.predict(self.encode(rows.features), np.full(len(rows), -1))
        return predictive, row_files.ood_rows(rows, predictive, self.classes)

    def train_rows(self, sample: TrainingSample, predictive: Predictive) -> bytes:
        return row_files.train_rows(sample, predictive, self.classes)


class FittedRegressor(Fitted):
    """A fitted regressor. `Fitted` describes the methods."""

    def predict(self, inputs: Any, labels: np.ndarray) -> NumericPredictive:
        parts = (inputs[part] for part in chunks(len(labels), POINTS + 2 * self.draws))
        forecasts = (self.model.forecast(part, self.draws) for part in parts)
        return NumericPredictive.from_chunks(forecasts, labels)

    def score_test_rows(self, rows: Dataset, predictive: NumericPredictive) -> RunResult:
        from bnnoise.study.artifacts import artifacts_for_numbers

        return RunResult(
            numeric_metrics.score(predictive),
            curves=_rounded(numeric_metrics.curves(predictive)),
            artifacts=artifacts_for_numbers(rows, predictive, self.history),
        )

    def score_validation_rows(self, predictive: NumericPredictive) -> dict[str, float]:
        gross = (getattr(self.model, name, 0.0) for name in ("noise_rate_", "gross_scale_"))
        return numeric_metrics.on_noisy_targets(predictive, *gross)

    def ood_rows(self, rows: Dataset) -> tuple[NumericPredictive, bytes]:
        predictive = self.predict(self.encode(rows.features), np.full(len(rows), np.nan))
        return predictive, row_files.numeric_rows(rows, predictive)

    def train_rows(self, sample: TrainingSample, predictive: NumericPredictive) -> bytes:
        return row_files.numeric_rows(sample, predictive, row_files.faults_of(sample))


FITTED = {Task.CLASSIFICATION: FittedClassifier, Task.REGRESSION: FittedRegressor}


def _rounded(curves: dict[str, np.ndarray]) -> dict[str, list[float]]:
    return {name: values.round(4).tolist() for name, values in curves.items()}
