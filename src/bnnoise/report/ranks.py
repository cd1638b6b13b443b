"""Mean ranks over tables as critical-difference diagrams (Demšar, 2006), turned upright."""

import textwrap
from math import ceil
from typing import Any

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from bnnoise.output.figures import WIDEST, distinct
from bnnoise.report.styles import Look

CAPTION = (
    "Mean ranks over tables, best first. A black bar joins methods that do not differ "
    "significantly (Wilcoxon's test with Holm's correction over all pairs, at 5%)."
)


def find_cliques(ranks: pd.DataFrame) -> list[tuple[int, int]]:
    """Return the first and last index of each longest group that no test tells apart."""
    groups: list[tuple[int, int]] = []
    for first, last in enumerate(ranks["like_down_to"]):
        if last > first and (not groups or last > groups[-1][1]):
            groups.append((first, int(last)))
    return groups


def diagram(ranks: pd.DataFrame, look: Look) -> Figure:
    """Plot a panel for each condition. Within a condition, `ranks` must be sorted best first."""
    parts = list(ranks.groupby("condition", sort=False))
    names = list(ranks["method"].unique())
    shown = dict(zip(names, distinct(names, 32), strict=True))
    most = max(len(part) for _, part in parts)
    columns, rows = min(2, len(parts)), ceil(len(parts) / 2)
    size = 5 if columns == 1 else WIDEST, rows * (1.1 + 0.19 * most)
    figure = Figure(figsize=size, layout="constrained")
    for panel, (condition, part) in enumerate(parts, 1):
        axes: Any = figure.add_subplot(rows, columns, panel)
        for y, row in enumerate(part.itertuples()):
            axes.plot(row.mean_rank, y, **look[row.method] | {"markersize": 6})
        step = 0.04 * most
        bars = find_cliques(part)
        for number, (first, last) in enumerate(bars):
            x = most + 0.3 + step * number
            axes.plot([x, x], [first - 0.2, last + 0.2], color="black", linewidth=2)
        axes.set_yticks(range(len(part)), [shown[name] for name in part["method"]])
        ticks = MaxNLocator(5, integer=True).tick_values(1, most)
        axes.set_xticks(sorted({1, *(tick for tick in ticks if 1 < tick <= most)}))
        axes.set(xlim=(0.7, most + 0.3 + step * max(1, len(bars))), ylim=(len(part) - 0.4, -0.6))
        axes.set(title=textwrap.fill(condition, 28), xlabel="mean rank (1 is best)")
        axes.grid(axis="y", alpha=0.25)
    return figure
