"""Percentages, which are 48 in a file that writes 48%, and 0.48 in a workbook that shows it."""

import numpy as np
import pandas as pd

from bnnoise.model.profile import ColumnProfile, Distribution, has_percent_signs

_IMPLAUSIBLE, _MOST_COUNTED = 1e-4, 30


def percent_factor(before: ColumnProfile, cells: pd.Series, numbers: np.ndarray) -> float | None:
    """Return the factor that puts a new column on the training rows' scale: 1, 100 or 0.01.

    It is 1 unless just one of the two tables has percent signs, the numbers are implausible as they
    are, and the factor makes them plausible. Without numbers to go by, it is `None`.
    """
    numbers, usual = numbers[np.isfinite(numbers) & (numbers != 0)], before.numbers
    if usual is None or before.kind == "date" or not len(numbers):
        return None
    if before.in_percent == has_percent_signs(cells):
        return 1.0
    factor = 100.0 if before.in_percent else 0.01
    as_is, scaled = (_chance_of_span(usual, each * numbers) for each in (1, factor))
    return factor if as_is < _IMPLAUSIBLE and scaled > as_is else 1.0


def _chance_of_span(usual: Distribution, numbers: np.ndarray) -> float:
    """Return the chance that so many training numbers lie as far to one side as these all do."""
    at_most = usual.up_to[usual.points <= numbers.max()].max(initial=0)
    at_least = 1 - usual.below[usual.points >= numbers.min()].min(initial=1)
    is_inside = (numbers >= usual.points[0]) & (numbers <= usual.points[-1])
    return float(min(at_most, at_least) ** min(len(numbers), _MOST_COUNTED) * is_inside.mean())
