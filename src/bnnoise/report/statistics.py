"""Confidence intervals and tests. The units are seeds on one table, and tables over many."""

from itertools import combinations, count
from math import comb
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats

from bnnoise.output.text import signed

LEVEL = 0.05
# Two differences say too little of their spread to tell a lead from chance.
FEWEST_SEEDS = 3


class Mean(NamedTuple):
    """The mean of `size` values, and the half-width of its 95% confidence interval.

    The half-width, `margin`, is NaN where the values give no interval.
    """

    value: float
    margin: float
    size: int

    @property
    def sign(self) -> int:
        """The side of 0 on which the whole interval lies, as 1 or −1, or 0 if it covers 0.

        It is also 0 without an interval, and for fewer than `FEWEST_SEEDS` values.
        """
        is_clear = self.size >= FEWEST_SEEDS and abs(self.value) > self.margin + 1e-12
        return int(np.sign(self.value)) if is_clear else 0

    def text(self, form: str = ".2f") -> str:
        """Format the mean, followed by ± and the margin if there is one."""
        margin = "" if np.isnan(self.margin) else f" ± {self.margin:{form}}"
        return signed(self.value, form) + margin


def mean(values: ArrayLike, among: int = 1) -> Mean:
    """Return the mean of the values that are not NaN, with Student's t interval.

    With `among`, the interval is widened so that the intervals of that many means all cover their
    true values at once (Bonferroni). Equal values give no interval: a score on a few test rows
    often repeats by chance, and does not thereby become certain.
    """
    present = np.asarray(values, float)
    present = present[~np.isnan(present)]
    if len(present) < 2:
        return Mean(present[0] if len(present) else np.nan, np.nan, len(present))
    if np.allclose(present, present[0], rtol=1e-9, atol=0):
        return Mean(present.mean(), np.nan, len(present))
    error = present.std(ddof=1) / np.sqrt(len(present))
    quantile = stats.t.isf(LEVEL / 2 / among, len(present) - 1)
    return Mean(present.mean(), quantile * error, len(present))


class Scoring(NamedTuple):
    """The test rows behind some scores.

    Each seed holds out the `share` of one table, or, if that is None, all seeds have the same test
    table. `rows` is the number of test rows if the scores are accuracies in percent, or else None.
    """

    share: float | None = 0.2
    rows: float | None = None


def paired_lead(first: pd.Series, second: pd.Series, scoring: Scoring, among: int = 1) -> Mean:
    """Return the mean of `first` − `second` over their common seeds, with its 95% interval.

    Seeds reuse the same rows, so more seeds cannot remove the luck of which rows the data set has.
    The interval allows for that, by the formulas in docs/statistics/report.md. Too few seeds, and
    equal differences, give no interval. `among` is as for `mean`.
    """
    differences = (first - second).dropna()
    lead = mean(differences)
    if lead.size < FEWEST_SEEDS or np.isnan(lead.margin):
        return lead._replace(margin=np.nan)
    tail, variance = LEVEL / 2 / among, differences.var()
    quantile = stats.t.isf(tail, lead.size - 1)
    if scoring.share is None:
        margin = quantile * np.sqrt(variance / lead.size)
        if scoring.rows:
            # Two methods can disagree only on the rows that one of them gets wrong.
            errors = sum(100 - abs(each[differences.index].mean()) for each in (first, second))
            of_rows = np.sqrt(100 * min(errors, 100) / scoring.rows)
            margin = np.hypot(margin, stats.norm.isf(tail) * of_rows)
        return lead._replace(margin=margin)
    if scoring.rows:
        # They disagree at least on the rows that make up the lead, and those fall in by chance.
        gap = abs(lead.value)
        variance = max(variance, gap * (100 - gap) / scoring.rows)
    # This is Nadeau and Bengio's correction for splits that overlap.
    overlap = scoring.share / (1 - scoring.share)
    return lead._replace(margin=quantile * np.sqrt(variance * (1 / lead.size + overlap)))


def correlation(x: ArrayLike, y: ArrayLike) -> float:
    """Return Pearson's correlation, or NaN for a constant or for fewer than three points."""
    pairs = np.array([x, y], float)
    pairs = pairs[:, ~np.isnan(pairs).any(0)]
    if pairs.shape[1] < 3 or not np.ptp(pairs, axis=1).all():
        return np.nan
    return float(np.corrcoef(pairs)[0, 1])


def holm(p_values: ArrayLike) -> np.ndarray:
    """Adjust p-values for multiple tests by Holm's step-down method."""
    values = np.asarray(p_values, float)
    order = np.argsort(values)
    adjusted = np.empty(len(values))
    adjusted[order] = np.maximum.accumulate(values[order] * np.arange(len(values), 0, -1))
    return adjusted.clip(max=1)


def signed_rank(differences: ArrayLike) -> float:
    """Return the two-sided p-value of Wilcoxon's signed-rank test, which is exact under ties.

    Differences of 0 carry no information, and are dropped.
    """
    values = np.asarray(differences, float)
    values = values[(values != 0) & ~np.isnan(values)]
    # The ranks are doubled, so that tied ranks are whole numbers too.
    ranks = np.round(2 * stats.rankdata(np.abs(values))).astype(int)
    # This is the null distribution of the sum, in which each rank is included with probability 1/2.
    pmf = np.zeros(ranks.sum() + 1)
    pmf[0] = 1
    for rank in ranks:
        pmf = (pmf + np.roll(pmf, rank)) / 2
    lesser = min(ranks[values > 0].sum(), ranks[values < 0].sum())
    return min(1.0, 2 * float(pmf[: lesser + 1].sum()))


def fewest_tables(methods: int) -> int:
    """Return how many tables a method must win on before its lead can be significant."""
    return next(n for n in count(1) if comb(methods, 2) * 2 / 2**n < LEVEL)


def compare_over_tables(accuracy: pd.DataFrame) -> pd.DataFrame:
    """Rank the methods over tables, and test each against the best.

    `accuracy` has a row for each table and a column for each method. The result has a row for each
    method, best first. Since the data pick the best, any pair could have been shown, so `p_holm` is
    corrected over all pairs. From a method's row down to the row `like_down_to`, counted from 0, no
    two methods differ significantly.
    """
    accuracy = accuracy.round(10)
    ranks = accuracy.rank(axis=1, ascending=False).mean().sort_values(kind="stable")
    best, *others = ranks.index
    gaps = accuracy.rsub(accuracy[best], axis=0).round(10)
    # The pairs that include the best method come first.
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
    """Return the share of the clean accuracy that is lost to noise."""
    return (clean - noisy) / clean


def equalised_loss(clean: pd.DataFrame, noisy: pd.DataFrame) -> pd.DataFrame:
    """Return the equalised loss of accuracy.

    Unlike the relative loss, it does not reward a method for being poor to begin with.
    """
    return (1 - noisy) / clean
