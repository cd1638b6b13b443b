"""The two kinds of target: classes, and numbers."""

from enum import StrEnum

import numpy as np

# A numeric target is cut into this many equally common ranges, wherever classes are called for.
_STRATA, _FEWEST_ROWS_A_STRATUM = 8, 25


class Task(StrEnum):
    """What is to be predicted, and what follows from that for the column of labels.

    Under `CLASSIFICATION` a label is the index of a class, and under `REGRESSION` it is a float.
    """

    CLASSIFICATION = "classification"
    REGRESSION = "regression"

    @property
    def targets(self) -> str:
        """The plain word for what is predicted."""
        return "classes" if self is Task.CLASSIFICATION else "numbers"

    @property
    def label(self) -> str:
        """The plain word for one row's target."""
        return "label" if self is Task.CLASSIFICATION else "value"

    @property
    def estimator(self) -> str:
        """The word for a model of this task, which is also scikit-learn's tag."""
        return "classifier" if self is Task.CLASSIFICATION else "regressor"

    def is_known(self, labels: np.ndarray) -> np.ndarray:
        """Return a mask of the labels that are known. The others are −1 or NaN."""
        return labels >= 0 if self is Task.CLASSIFICATION else ~np.isnan(labels)

    def strata(self, labels: np.ndarray) -> np.ndarray:
        """Return each label's class, or for a number the index of its range among the quantiles.

        Splits keep the strata's shares, and encoders learn from them. A gross error can only move
        a row to another range, however large it is.
        """
        if self is Task.CLASSIFICATION:
            return labels
        count = int(np.clip(len(labels) // _FEWEST_ROWS_A_STRATUM, 2, _STRATA))
        edges = np.quantile(labels, np.arange(1, count) / count, method="lower")
        # The first edge may be the highest value, as where most rows have full marks.
        edges = np.minimum(edges, np.nextafter(labels.max(), -np.inf))
        return np.unique(np.searchsorted(edges, labels), return_inverse=True)[1]
