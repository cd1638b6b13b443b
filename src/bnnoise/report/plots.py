"""The figures of one study."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from bnnoise.evaluation.metrics import REJECTED_SHARES
from bnnoise.output.figures import GREY
from bnnoise.report import statistics
from bnnoise.report.accuracy import NO_INTERVAL, SPREADS, spread_values
from bnnoise.report.drawing import PlannedFigure
from bnnoise.report.plotting import Curves, StudyPlots, logged_curve
from bnnoise.report.ranks import CAPTION, diagram
from bnnoise.report.styles import Look

_MIN_ROWS_IN_BIN = 20
_RELIABILITY = (
    "Reliability, pooled over seeds. Above the diagonal, a method is underconfident. Below each "
    "panel are the numbers of test rows in each bin of confidence, over all seeds. A bin with "
    f"fewer than {_MIN_ROWS_IN_BIN} rows has no point, unless it is the fullest."
)
_COLUMNS = ["run_id", "series", "noise_type", "x", "seed", "ece", "aleatoric", "epistemic"]


@dataclass
class Plots(StudyPlots):
    """The figures of one study, and the data that they share.

    `spread` is a key of `SPREADS`, and `curves` are by run id. `draws` returns the accuracies of a
    run's posterior samples, given the run's id.
    """

    spread: str
    curves: Curves
    draws: Callable[[str], list[float]]

    def __iter__(self) -> Iterator[tuple[str, str, Figure]]:
        """Plot each figure at once, and yield it with its name and caption."""
        return ((each.name, each.caption, each.make()) for each in self.recipes())

    @cached_property
    def inputs(self) -> str:
        """All that the figures show, by which an earlier report's are recognised."""
        rows = self.study.frame.dropna(axis=1, how="all").to_csv(index=False)
        look = [self.look[name] for name in self.study.series]
        return f"{rows} {self.study.axis} {self.study.metric} {self.spread} {look}"

    @property
    def bars_note(self) -> str:
        """A sentence for a caption, which says what the error bars show."""
        if self.study.frame["seed"].nunique() == 1:
            return NO_INTERVAL
        return "Bars are 95% confidence intervals over seeds."

    def recipes(self) -> list[PlannedFigure]:
        """Plan each figure that these runs have the data for."""
        frame, metric = self.study.frame, self.study.metric
        runs = frame.reindex(columns=_COLUMNS).assign(
            spread=spread_values(frame, self.spread),
            percent=100 * frame["accuracy"],
            seconds=frame.reindex(columns=["fit_seconds", "predict_seconds"]).sum(axis=1),
            chosen=metric.scaled(frame[metric.name]),
        )
        planned = []

        def plan(name: str, caption: str, plot: Callable, shown: pd.DataFrame, *more: str) -> None:
            if len(shown):
                fetch = partial(self._fetch_draws, shown) if name == "draws" else None
                make = partial(plot, shown, *more)
                planned.append(PlannedFigure(name, caption, make, self.inputs, fetch))

        bars = self.bars_note
        if metric.name != "accuracy":
            caption = f"The metric {metric.name}.{metric.direction} {bars}"
            plan(f"by-{metric.name}", caption, self._against_axis, runs, "chosen", metric.label)
        for name, column, label, caption in (
            ("accuracy", "percent", "accuracy (%)", "Accuracy on the test rows."),
            ("calibration", "ece", "calibration error", "Calibration error. Lower is better."),
            ("spread", "spread", "spread", f"The spread is {SPREADS[self.spread]}."),
        ):
            scored = runs.dropna(subset=column)
            plan(name, f"{caption} {bars}", self._against_axis, scored, column, label)
        with_curves = runs[runs["run_id"].map(self.curves).map(bool)]
        plan("reliability", f"{_RELIABILITY} {self.band_note}", self._reliability, with_curves)
        caption = "Accuracy on the rows that remain as the least confident rows are rejected."
        plan("rejection", f"{caption} {self.band_note}", self._rejection, with_curves)
        bayesian = runs.dropna(subset="epistemic")
        caption = f"Aleatoric and epistemic uncertainty. Markers grow with the {self.axis_label}."
        plan("uncertainty", caption, self._uncertainty, bayesian, "nats")
        caption = "The range and quartiles of the posterior samples' accuracy, on the first seed."
        plan("draws", caption, self._draws, bayesian)
        caption = "Mean accuracy against the median time of a run."
        plan("time", caption, self._time, runs[runs["seconds"] > 0], "percent", "mean accuracy (%)")
        return planned

    def _fetch_draws(self, runs: pd.DataFrame) -> None:
        """Fill the cache of `draws`, so that a worker need not read the store."""
        for run_id in _first_seeds(runs)["run_id"]:
            self.draws(run_id)

    def _against_axis(self, runs: pd.DataFrame, metric: str, label: str) -> Figure:
        """Plot the mean of a column at each level, with 95% confidence intervals over seeds."""
        figure, lines = self.lines(self.by_type(runs), self.axis_label, label)
        names = self.names(runs)
        for axes, name, own in lines:
            ticks = self.set_x_ticks(axes)
            cells = {x: statistics.mean(cell[metric]) for x, cell in own.groupby("x", sort=False)}
            # A missing cell leaves a gap in its line.
            values, margins, _ = np.array([cells.get(x, [np.nan] * 3) for x in ticks], float).T
            x = np.array(list(ticks.values()))
            # The series stand side by side. At a single level they have the whole axis.
            step = 0.008 * np.ptp(x) if len(x) > 1 else 1
            shift = step * (names.index(name) - (len(names) - 1) / 2)
            # With few seeds, the interval can reach past the metric's range, so it is clipped.
            room = np.array([values, (100 if metric == "percent" else 1) - values])
            bars = margins if metric == "chosen" else np.minimum(margins, room.clip(0))
            axes.errorbar(x + shift, values, bars, elinewidth=0.7, **self.look[name])
        return figure

    def _reliability(self, runs: pd.DataFrame) -> Figure:
        """Plot accuracy against confidence for the bins with enough rows, above all bins' rows."""
        figure, lines = self.lines(self.by_condition(runs), "", "accuracy")
        below = _add_count_axes(figure)
        for axes, name, own in lines:
            rows, confidence, correct = (
                logged_curve(self.curves, own, part) for part in ("rows", "confidence", "correct")
            )
            counts = rows.sum(0)
            kept = counts >= min(_MIN_ROWS_IN_BIN, counts.max())
            x, y = (sums.sum(0)[kept] / counts[kept] for sums in (confidence, correct))
            by_seed = correct / np.where(rows, rows, np.nan)
            self.plot_with_band(axes, name, x, by_seed[:, kept], most=1, line=y)
            first, edges = np.argmax(counts > 0), np.linspace(0, 1, len(counts) + 1)
            style = {key: self.look[name][key] for key in ("color", "linestyle")}
            below[axes].stairs(counts[first:], edges[first:], baseline=None, **style)
        lowest = max(0, min(axes.get_xlim()[0] for axes in below))
        most_rows = max(axes.dataLim.ymax for axes in below.values())
        for axes, counts_axes in below.items():
            axes.plot([lowest, 1], [lowest, 1], ":", color=GREY, zorder=0)
            axes.set_xlim(lowest - 0.02, 1.02)
            counts_axes.set_ylim(0.7, max(12, 2 * most_rows))
        return figure

    def _rejection(self, runs: pd.DataFrame) -> Figure:
        """Plot accuracy against the share of uncertain rows that are rejected."""
        figure, lines = self.lines(self.by_condition(runs), "rows rejected (%)", "accuracy (%)")
        for axes, name, own in lines:
            accuracy = 100 * logged_curve(self.curves, own, "rejection")
            self.plot_with_band(axes, name, 100 * REJECTED_SHARES, accuracy, most=100)
        return figure

    def _uncertainty(self, runs: pd.DataFrame, unit: str) -> Figure:
        """Plot epistemic against aleatoric uncertainty, with a marker for each level."""
        parts = self.by_type(runs)
        figure, lines = self.lines(parts, f"aleatoric ({unit})", f"epistemic ({unit})")
        for axes, name, own in lines:
            means = own.groupby("x", sort=False)[["aleatoric", "epistemic"]].mean()
            x, y = means.reindex(self.study.levels(own["noise_type"].iloc[0])).to_numpy().T
            look = self.look[name]
            axes.plot(x, y, **look | {"marker": ""})
            axes.scatter(x, y, np.linspace(10, 55, len(x)), look["color"], marker=look["marker"])
        return figure

    def _draws(self, runs: pd.DataFrame) -> Figure:
        """Plot the accuracies of single posterior samples as narrow box plots."""
        label = "accuracy of a posterior sample (%)"
        figure, lines = self.lines(self.by_type(runs), self.axis_label, label)
        names = self.names(runs)
        for axes, name, own in lines:
            ticks = self.set_x_ticks(axes, evenly=True)
            look = self.look[name]
            shift = 0.75 * ((names.index(name) + 0.5) / len(names) - 0.5)
            for run in _first_seeds(own).itertuples():
                if draws := self.draws(run.run_id):
                    low, first, middle, third, high = 100 * np.quantile(draws, np.linspace(0, 1, 5))
                    x = ticks[run.x] + shift
                    axes.vlines([x, x], [low, first], [high, third], look["color"], lw=[0.8, 4])
                    axes.plot(x, middle, **look | {"markersize": 5, "markerfacecolor": "white"})
        return figure

    def _time(self, runs: pd.DataFrame, column: str, label: str) -> Figure:
        """Plot each series' mean of a column against its median time."""
        figure, lines = self.lines(self.by_type(runs), "seconds to fit and predict", label)
        for axes, name, own in lines:
            look = self.look[name] | {"markersize": 8}
            axes.semilogx(own["seconds"].median(), own[column].mean(), **look)
        medians = runs.groupby(["noise_type", "series"])["seconds"].median()
        for axes in figure.axes:
            axes.set_xlim(medians.min() / 2, medians.max() * 2)
            axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
            axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
            axes.xaxis.set_minor_formatter(NullFormatter())
        return figure


def _add_count_axes(figure: Figure) -> dict[Any, Any]:
    """Give the lowest part of each panel to axes for counts of rows. Return those, by panel."""
    below = {}
    panels: list[Any] = figure.axes
    for axes in panels:
        upper, lower = axes.get_subplotspec().subgridspec(2, 1, height_ratios=(5, 2), hspace=0.12)
        axes.set_subplotspec(upper)
        axes.tick_params(labelbottom=False)
        counts = below[axes] = figure.add_subplot(lower, sharex=axes, yscale="log")
        is_leftmost = bool(axes.get_ylabel())
        counts.set(xlabel="confidence", ylabel="rows" if is_leftmost else "")
        counts.yaxis.set_major_locator(LogLocator(numticks=4))
        counts.yaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
        counts.minorticks_off()
        counts.tick_params(labelleft=is_leftmost)
        counts.grid(alpha=0.25)
    return below


def _first_seeds(runs: pd.DataFrame) -> pd.DataFrame:
    """Return the run with the lowest seed for each noise type, series and level."""
    return runs.sort_values("seed", kind="stable").drop_duplicates(["noise_type", "series", "x"])


def mean_ranks(ranks: pd.DataFrame, look: Look) -> tuple[str, str, Figure]:
    """Return the name, the caption and the figure of the diagram of mean ranks."""
    return "ranks", CAPTION, diagram(ranks, look)
