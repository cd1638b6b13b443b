"""Intervals and tests. Seeds are the units on one table, and tables the units over many."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats

LEVEL = 0.05


class Mean(NamedTuple):
    """With Student's 95% interval, which is NaN for fewer than two values."""

    value: float
    margin: float
    size: int

    @property
    def sign(self) -> int:
        """1 or −1 if the interval lies on one side of 0, and otherwise 0."""
        return int(np.sign(self.value)) if abs(self.value) > self.margin + 1e-12 else 0

    def text(self, form: str = ".2f") -> str:
        margin = "" if np.isnan(self.margin) else f" ± {self.margin:{form}}"
        return f"{self.value:{form}}{margin}".replace("-", "−")


def mean(values: ArrayLike) -> Mean:
    present = np.asarray(values, float)
    present = present[~np.isnan(present)]
    if len(present) < 2:
        return Mean(present[0] if len(present) else np.nan, np.nan, len(present))
    error = present.std(ddof=1) / np.sqrt(len(present))
    return Mean(present.mean(), stats.t.isf(LEVEL / 2, len(present) - 1) * error, len(present))


def correlation(x: ArrayLike, y: ArrayLike) -> float:
    """Pearson's, or NaN for fewer than three points or a constant."""
    pairs = np.array([x, y], float)
    pairs = pairs[:, ~np.isnan(pairs).any(0)]
    if pairs.shape[1] < 3 or not np.ptp(pairs, axis=1).all():
        return np.nan
    return float(np.corrcoef(pairs)[0, 1])


def holm(p_values: ArrayLike) -> np.ndarray:
    values = np.asarray(p_values, float)
    order = np.argsort(values)
    adjusted = np.empty(len(values))
    adjusted[order] = np.maximum.accumulate(values[order] * np.arange(len(values), 0, -1))
    return adjusted.clip(max=1)


def compare_over_tables(accuracy: pd.DataFrame) -> pd.DataFrame:
    """From a row a table and a column a method: mean ranks, best first, and tests against it."""
    accuracy = accuracy.round(10)
    ranks = accuracy.rank(axis=1, ascending=False).mean().sort_values(kind="stable")
    best, *others = ranks.index
    gaps = accuracy.rsub(accuracy[best], axis=0).round(10)
    p_values = [stats.wilcoxon(gaps[name]).pvalue if gaps[name].any() else 1.0 for name in others]
    return pd.DataFrame(
        {
            "mean_rank": ranks,
            "accuracy": accuracy.mean()[ranks.index],
            "behind_best": gaps.mean()[ranks.index],
            "p_holm": pd.Series([np.nan, *holm(p_values)], ranks.index),
        }
    )


def relative_loss(clean: pd.DataFrame, noisy: pd.DataFrame) -> pd.DataFrame:
    return (clean - noisy) / clean


def equalised_loss(clean: pd.DataFrame, noisy: pd.DataFrame) -> pd.DataFrame:
    """Unlike the relative loss, it does not reward a method for being poor to begin with."""
    return (1 - noisy) / clean
