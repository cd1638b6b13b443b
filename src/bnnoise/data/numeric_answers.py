"""What differs for annotations that are numbers, such as ratings."""

from dataclasses import replace

import numpy as np
import pandas as pd

from bnnoise.data.annotations import Annotations

_NEARLY_ALWAYS = 0.99
# A mean may have been written with fewer digits, or rounded to a whole number.
_ROUNDINGS = 0, 1, 2, 3


def are_averages(labels: pd.Series, answers: pd.DataFrame, values: np.ndarray) -> bool:
    """Tell whether the table's labels, by row, are the means or the medians of the annotations.

    Both are codes, which index `values`.
    """
    by_row = pd.Series(values[answers["label"]]).groupby(answers["row"].to_numpy())
    own = values[labels]
    for average in (by_row.mean(), by_row.median()):
        average = average.reindex(labels.index).to_numpy()
        if np.isclose(own, average, rtol=1e-4, atol=0).mean() >= _NEARLY_ALWAYS:
            return True
        for digits in _ROUNDINGS:
            step = 10.0**-digits
            is_rounded = np.allclose(own, own.round(digits)) and np.ptp(own) > 2 * step
            if is_rounded and (np.abs(own - average) <= 0.501 * step).mean() >= _NEARLY_ALWAYS:
                return True
    return False


def as_numbers(coded: Annotations, values: np.ndarray) -> Annotations:
    """Replace the annotations' codes by their `values`. An unknown gold answer becomes NaN."""
    gold = None if coded.gold is None else np.append(values, np.nan)[coded.gold]
    return replace(coded, labels=values[coded.labels], gold=gold)


def medians(answers: Annotations) -> np.ndarray:
    """Return the median of each row's numbers."""
    return pd.Series(answers.labels).groupby(answers.rows).median().to_numpy()
