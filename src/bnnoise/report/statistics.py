"""Intervals and tests. Seeds are the units on one table, and tables the units over many."""

from itertools import combinations, count
from math import comb
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats

from bnnoise.output.text import signed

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
        return signed(self.value, form) + margin


def mean(values: ArrayLike, among: int = 1) -> Mean:
    """With `among`, the interval holds together with those of that many means (Bonferroni)."""
    present = np.asarray(values, float)
    present = present[~np.isnan(present)]
    if len(present) < 2:
        return Mean(present[0] if len(present) else np.nan, np.nan, len(present))
    error = present.std(ddof=1) / np.sqrt(len(present))
    quantile = stats.t.isf(LEVEL / 2 / among, len(present) - 1)
    return Mean(present.mean(), quantile * error, len(present))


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


def signed_rank(differences: ArrayLike) -> float:
    """Wilcoxon's two-sided p, exact under ties. Differences of 0 say nothing, and are dropped."""
    values = np.asarray(differences, float)
    values = values[(values != 0) & ~np.isnan(values)]
    # Doubled, so that tied ranks are whole numbers too.
    ranks = np.round(2 * stats.rankdata(np.abs(values))).astype(int)
    # The chance of each sum of ranks, when each rank joins it on the toss of a coin.
    chances = np.zeros(ranks.sum() + 1)
    chances[0] = 1
    for rank in ranks:
        chances = (chances + np.roll(chances, rank)) / 2
    lesser = min(ranks[values > 0].sum(), ranks[values < 0].sum())
    return min(1.0, 2 * float(chances[: lesser + 1].sum()))


def fewest_tables(methods: int) -> int:
    """With fewer, even a method that wins on every table gets no p below the level."""
    return next(n for n in count(1) if comb(methods, 2) * 2 / 2**n < LEVEL)


def compare_over_tables(accuracy: pd.DataFrame) -> pd.DataFrame:
    """From a row a table and a column a method: mean ranks, best first, and tests against it.

    The data pick the best, so any pair could have been shown. The correction is over all pairs.
    From each method to the place `like_down_to`, counted from 0, no two clearly differ.
    """
    accuracy = accuracy.round(10)
    ranks = accuracy.rank(axis=1, ascending=False).mean().sort_values(kind="stable")
    best, *others = ranks.index
    gaps = accuracy.rsub(accuracy[best], axis=0).round(10)
    # The best's own pairs come first.
    pairs = combinations(accuracy[ranks.index].to_numpy().T, 2)
    p_values = holm([signed_rank((first - second).round(10)) for first, second in pairs])
    differ = np.zeros((len(ranks), len(ranks)), bool)
    differ[np.triu_indices(len(ranks), 1)] = p_values < LEVEL
    like_down_to = [
        max(last for last in range(first, len(ranks)) if not differ[first:, : last + 1].any())
        for first in range(len(ranks))
    ]
    return pd.DataFrame(
        {
            "mean_rank": ranks,
            "accuracy": accuracy.mean()[ranks.index],
            "behind_best": gaps.mean()[ranks.index],
            "p_holm": pd.Series([np.nan, *p_values[: len(others)]], ranks.index),
            "like_down_to": pd.Series(like_down_to, ranks.index),
        }
    )


def relative_loss(clean: pd.DataFrame, noisy: pd.DataFrame) -> pd.DataFrame:
    return (clean - noisy) / clean


def equalised_loss(clean: pd.DataFrame, noisy: pd.DataFrame) -> pd.DataFrame:
    """Unlike the relative loss, it does not reward a method for being poor to begin with."""
    return (1 - noisy) / clean
