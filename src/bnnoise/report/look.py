"""Each method's colour and marker, and the frame that all the report's figures share."""

from collections.abc import Iterable
from itertools import cycle
from typing import Any

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from bnnoise.methods.registry import listings
from bnnoise.output.figures import short

# From Tol's palette. Markers repeat the distinction for print.
_SPARE_COLOURS = ["#117733", "#CC6677", "#44AA99", "#AA4499", "#DDCC77"]
_MARKERS = "os^vD<>P*Xd"

Look = dict[str, dict[str, Any]]


def looks(series: pd.DataFrame) -> Look:
    """Line settings for each `series`. A method's variants share its colour."""
    listed = {name: each.colour for name, each in listings().items() if each.colour}
    own = sorted(set(series["method"]) - set(listed))
    colours = listed | dict(zip(own, cycle(_SPARE_COLOURS), strict=False))
    found = {}
    for method, names in series.groupby("method")["series"]:
        for variant, name in enumerate(sorted(set(names))):
            found[name] = {
                "color": colours[method],
                "marker": _MARKERS[(list(colours).index(method) + variant) % len(_MARKERS)],
                "linestyle": ["-", "--", ":", "-."][variant % 4],
                "markersize": 4.5,
                "linewidth": 1.3,
            }
    return found


def panels(
    titles: list[str], x_label: str, y_label: str, series: Iterable[str], look: Look
) -> tuple[Figure, list[Any]]:
    """Up to three panels a row, which share their y axis and one legend."""
    columns, rows = min(3, len(titles)), -(-len(titles) // 3)
    figure = Figure(figsize=(max(6, 3.5 * columns), 0.7 + 2.9 * rows), layout="constrained")
    grid = figure.subplots(rows, columns, sharey=True, squeeze=False)
    for axes in grid.flat[len(titles) :]:
        axes.remove()
    for axes, title in zip(grid.flat, titles, strict=False):
        axes.set(title=title, xlabel=x_label)
        axes.grid(alpha=0.25)
        axes.set_axisbelow(True)
    for axes in grid[:, 0]:
        axes.set_ylabel(y_label)
    if names := list(series):
        handles = [Line2D([], [], **look[name]) for name in names]
        labels = [short(name, 50) for name in names]
        fitting = int(figure.get_figwidth() / (0.55 + 0.07 * max(map(len, labels))))
        figure.legend(handles, labels, loc="outside lower center", ncols=max(1, min(6, fitting)))
    return figure, list(grid.flat[: len(titles)])
