"""Each method's colour and marker, and the frame that all the report's figures share."""

import textwrap
from collections.abc import Iterable
from itertools import cycle
from math import ceil
from typing import Any

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from bnnoise.methods.registry import listings
from bnnoise.output.figures import WIDEST, distinct

# The colours are from Tol's palette. Markers tell the series apart in black and white too.
_SPARE_COLOURS = ["#117733", "#CC6677", "#44AA99", "#AA4499", "#DDCC77"]
_MARKERS = "os^vD<>P*Xd"
# These are in inches. Fixed margins are quicker than a layout engine, and the legend fits a phone.
_ABOVE, _TITLE_LINE, _TICKS, _BELOW, _LEGEND_WIDTH = 0.2, 0.15, 0.28, 0.5, 4.7
_LETTERS_AN_INCH = 14

Look = dict[str, dict[str, Any]]


def looks(series: pd.DataFrame) -> Look:
    """Return matplotlib's line settings for each series, from the columns `method` and `series`.

    The variants of a method share its colour.
    """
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
    titles: list[str],
    x_label: str,
    y_label: str,
    series: Iterable[str],
    look: Look,
    columns: int = 3,
    share_y: bool = True,
) -> tuple[Figure, list[Any]]:
    """Make a figure with up to `columns` panels in a row, which share a legend."""
    columns, rows = min(columns, len(titles)), ceil(len(titles) / columns)
    names = list(series)
    labels = distinct(names, 50)
    per_line = max(1, int(_LEGEND_WIDTH / (0.55 + 0.07 * max(map(len, labels), default=0))))
    legend = 0.1 + 0.19 * ceil(len(names) / per_line)
    width, panel = (6, 2.3) if columns == 1 else (WIDEST, 1.9)
    letters = int(_LETTERS_AN_INCH * (width - 1) / columns)
    wrapped = [textwrap.wrap(title, letters, max_lines=3, placeholder="…") for title in titles]
    above = _ABOVE + _TITLE_LINE * max(map(len, wrapped))
    height = legend + rows * (above + panel + _BELOW)
    figure = Figure(figsize=(width, height))
    margins = {"left": 0.8 / width, "right": 1 - 0.2 / width, "wspace": 0.08 if share_y else 0.3}
    margins |= {"top": 1 - above / height, "bottom": (legend + _BELOW) / height}
    grid = figure.add_gridspec(rows, columns, hspace=(above + _BELOW) / panel, **margins)
    for index, lines in enumerate(wrapped):
        axes = figure.add_subplot(grid[index], sharey=figure.axes[0] if index and share_y else None)
        # Fixed positions of the title and the label save matplotlib a search for them.
        axes.set_title("\n".join(lines), y=1, size=9)
        is_leftmost = index % columns == 0
        axes.set(xlabel=x_label, ylabel=y_label if is_leftmost else "", axisbelow=True)
        axes.xaxis.set_label_coords(0.5, -_TICKS / panel)
        axes.tick_params(labelleft=is_leftmost or not share_y)
        axes.grid(alpha=0.25)
    handles = [Line2D([], [], **look[name]) for name in names]
    figure.legend(handles, labels, loc="lower left", ncols=per_line)
    return figure, figure.axes
