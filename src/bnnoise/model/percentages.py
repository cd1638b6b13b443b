"""Percentages, which are 48 in a file that writes 48%, and 0.48 in a workbook that shows it."""

import numpy as np
import pandas as pd

from bnnoise.model.profile import ColumnProfile, has_percent_signs


def percent_factor(before: ColumnProfile, cells: pd.Series, numbers: np.ndarray) -> float:
    """Return the factor that puts a new column on the training rows' scale: 1, 100 or 0.01.

    It is 1 unless just one of the two tables has percent signs, and the factor makes them alike.
    """
    sizes = np.abs(numbers[np.isfinite(numbers) & (numbers != 0)])
    if before.numbers is None or before.kind == "date" or not len(sizes):
        return 1.0
    if before.in_percent == has_percent_signs(cells):
        return 1.0
    factor = 100.0 if before.in_percent else 0.01
    usual = float(np.median(np.abs(before.numbers.points)))
    off_as_is, off_scaled = np.abs(np.log(np.median(sizes) * np.array([1, factor]) / usual))
    fits = factor * np.median(sizes) <= 2 * np.abs(before.numbers.points).max()
    return factor if off_scaled < off_as_is and fits else 1.0
