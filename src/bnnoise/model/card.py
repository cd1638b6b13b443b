"""The out-of-fold results that a model's page shows, kept with the model."""

from dataclasses import dataclass
from typing import Self

import numpy as np

QUANTILES = {"lowest tenth": 0.1, "median": 0.5, "highest tenth": 0.9}
_CONFIDENCE_EDGES = np.array([0.5, 0.6, 0.7, 0.8, 0.9, 0.97])
_VALUE_BINS, _FEWEST_IN_BIN = 8, 15


@dataclass(frozen=True)
class ModelCard:
    """A model's results on the rows of its `table`, each predicted by a model that never saw it.

    `predictions` has the share of the rows that get each class, or the `QUANTILES` of the values.
    `by_class` has a line for each class: its estimated true rows, its recall and its precision.
    `calibration` has a line for each bin of rows: their number, the mean confidence or prediction,
    and the estimated true accuracy or the mean value. `kept_share` is the share of the values that
    were not taken for gross errors, and `warnings` are the audit's.
    """

    table: str
    predictions: np.ndarray
    by_class: np.ndarray
    calibration: np.ndarray
    warnings: tuple[str, ...]
    kept_share: float = 1.0

    @classmethod
    def of_classes(
        cls, table: str, predicted: np.ndarray, chances: np.ndarray, warnings: list[str]
    ) -> Self:
        """Summarise probabilities, given the true classes' `chances`. Both are (classes, rows)."""
        chosen, classes = predicted.argmax(0), len(predicted)
        p_right = chances[chosen, np.arange(len(chosen))]
        right, counts = np.bincount(chosen, p_right, classes), np.bincount(chosen, None, classes)
        true_rows = chances.sum(1, dtype=float)
        precision = np.where(counts > 0, right / counts.clip(1), np.nan)
        by_class = np.column_stack([true_rows, right / true_rows.clip(1e-9), precision])
        confidence = predicted.max(0)
        calibration = _binned(np.searchsorted(_CONFIDENCE_EDGES, confidence), confidence, p_right)
        return cls(table, counts / counts.sum(), by_class, calibration, tuple(warnings))

    @classmethod
    def of_numbers(
        cls,
        table: str,
        predicted: np.ndarray,
        values: np.ndarray,
        kept: np.ndarray,
        warnings: list[str],
    ) -> Self:
        """Summarise predicted values. The mask `kept` leaves out the gross errors."""
        quantiles = np.quantile(predicted, list(QUANTILES.values()))
        edges = np.quantile(predicted[kept], np.arange(1, _VALUE_BINS) / _VALUE_BINS)
        calibration = _binned(
            np.searchsorted(edges, predicted[kept]), predicted[kept], values[kept]
        )
        return cls(
            table, quantiles, np.zeros((0, 3)), calibration, tuple(warnings), float(kept.mean())
        )


def _binned(bins: np.ndarray, stated: np.ndarray, found: np.ndarray) -> np.ndarray:
    counts = np.bincount(bins)
    means = [np.bincount(bins, each) / counts.clip(1) for each in (stated, found)]
    return np.column_stack([counts, *means])[counts >= _FEWEST_IN_BIN]
