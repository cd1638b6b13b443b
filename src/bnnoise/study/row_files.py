"""A run's files that list rows, each with its prediction and its uncertainty."""

from typing import Any

import numpy as np
import pandas as pd

from bnnoise.data.dataset import Dataset
from bnnoise.evaluation.numeric_predictive import NumericPredictive
from bnnoise.evaluation.predictive import Predictive
from bnnoise.evaluation.uncertainty import uncertainties
from bnnoise.output.text import to_csv
from bnnoise.study.corrupted_rows import TrainingSample

MOST_LISTED_ROWS = 20_000


def scored_test_rows(test: Dataset, predictive: Predictive, has_posterior: bool) -> bytes:
    """Make `test_rows.csv`."""
    spreads = {
        "probability_sd": predictive.probability_sd if has_posterior else np.nan,
        "label_sd": predictive.label_sd,
    }
    return _listed(test, test.classes, predictive, test.classes, spreads)


def ood_rows(ood: Dataset, predictive: Predictive, classes: tuple[str, ...]) -> bytes:
    """Make `ood_rows.csv`. `classes` are those that the model predicts."""
    return _listed(ood, ood.classes, predictive, classes, {})


def train_rows(sample: TrainingSample, predictive: Predictive, classes: tuple[str, ...]) -> bytes:
    """Make `train_rows.csv`, which also says what is wrong with each row."""
    faults = {"label_probability": predictive.label_probability, **faults_of(sample)}
    return _listed(sample, classes, predictive, classes, faults)


def faults_of(sample: TrainingSample) -> dict[str, np.ndarray]:
    """Return the columns that say what is wrong with each of the sampled training rows."""
    return {
        "wrong_label": sample.wrong_label,
        "changed_features": sample.changed_features,
        "weight": sample.weights,
    }


def numeric_rows(
    rows: Dataset | TrainingSample,
    predictive: NumericPredictive,
    more_columns: dict[str, np.ndarray] | None = None,
) -> bytes:
    """Make any of those files for a numeric target."""
    columns = {
        "row": rows.rows,
        "id": rows.ids,
        "label": predictive.labels,
        "predicted": predictive.mean,
        "low": predictive.low,
        "high": predictive.high,
        "aleatoric": predictive.aleatoric,
        "epistemic": predictive.epistemic if predictive.has_posterior else np.nan,
        **(more_columns or {}),
    }
    table = pd.DataFrame({name: values for name, values in columns.items() if values is not None})
    return to_csv(table.head(MOST_LISTED_ROWS))


def _listed(
    rows: Dataset | TrainingSample,
    label_names: tuple[str, ...],
    predictive: Predictive,
    classes: tuple[str, ...],
    more_columns: dict[str, Any],
) -> bytes:
    """List the first rows with the columns that all these files share."""
    columns = {
        "row": rows.rows,
        "id": rows.ids,
        "label": np.array(label_names, object)[rows.labels],
        "predicted": np.array(classes, object)[predictive.predicted],
        "mean_probability": predictive.confidence,
        **more_columns,
    }
    table = pd.DataFrame({name: values for name, values in columns.items() if values is not None})
    table = table.round(6)
    # Confident rows differ far beyond the sixth decimal, so these keep their significant digits.
    measured = uncertainties(predictive)
    table["entropy"] = measured[""].astype(np.float32)
    table["mutual_information"] = np.float32(measured.get("_mi", np.nan))
    return to_csv(table.head(MOST_LISTED_ROWS))
