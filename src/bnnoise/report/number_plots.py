"""The figures of one study of a numeric target."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from bnnoise.evaluation.metrics import REJECTED_SHARES
from bnnoise.evaluation.numeric_metrics import NOMINAL_COVERAGES
from bnnoise.evaluation.numeric_predictive import COVERAGE
from bnnoise.output.figures import GREY
from bnnoise.report.drawing import PlannedFigure
from bnnoise.report.plots import Plots
from bnnoise.report.plotting import logged_curve

# The metrics that are always plotted against the axis, each with its label and its caption.
_ALWAYS = {
    "rmse": ("RMSE", "The root mean squared error on the test rows."),
    "nll": ("NLL (nats)", "The negative log likelihood of the test targets. Lower is better."),
    "crps": ("CRPS", "The continuous ranked probability score. Lower is better."),
    "interval_width": ("width of the 90% intervals", "The mean width of the 90% intervals."),
}


@dataclass
class NumberPlots(Plots):
    """The figures of a study whose target is numeric."""

    def recipes(self) -> list[PlannedFigure]:
        """Plan each figure that these runs have the data for."""
        metric, planned = self.study.metric, []
        runs = self.study.frame
        runs = runs.assign(
            epistemic=runs.get("epistemic", np.nan),
            seconds=runs["fit_seconds"] + runs["predict_seconds"],
        )

        def plan(name: str, caption: str, plot: Callable, shown: pd.DataFrame, *more: str) -> None:
            if len(shown):
                planned.append(
                    PlannedFigure(name, caption, partial(plot, shown, *more), self.inputs)
                )

        against_axis = dict(_ALWAYS)
        if metric.name not in (*_ALWAYS, "coverage"):
            against_axis[metric.name] = metric.label, f"The metric {metric.name}.{metric.direction}"
        for name, (label, caption) in against_axis.items():
            shown, caption = runs.assign(chosen=runs[name]), f"{caption} {self.bars_note}"
            plan(f"by-{name}", caption, self._metric, shown, label)
        caption = "How many test targets the 90% intervals hold. The dotted line is their promise."
        plan("coverage", f"{caption} {self.bars_note}", self._coverage, runs)
        caption = "Calibration of the central intervals. Above the diagonal, they are too wide."
        plan("reliability", f"{caption} {self.band_note}", self._interval_reliability, runs)
        caption = (
            "The RMSE of the rows that remain as the most uncertain rows are rejected. A flat line "
            "means that the uncertainty does not tell the rows apart."
        )
        plan("rejection", f"{caption} {self.band_note}", self._remaining_error, runs)
        caption = f"Aleatoric and epistemic uncertainty. Markers grow with the {self.axis_label}."
        plan(
            "uncertainty", caption, self._uncertainty, runs.dropna(subset="epistemic"), "deviation"
        )
        caption = "Mean RMSE against the median time of a run."
        plan("time", caption, self._time, runs, "rmse", "mean RMSE")
        return planned

    def _metric(self, runs: pd.DataFrame, label: str) -> Figure:
        """Plot the column `chosen`. With few seeds, an interval may reach where no error can."""
        figure = self._against_axis(runs, "chosen", label)
        for axes in figure.axes:
            if (runs["chosen"] > 0).all() and axes.get_ylim()[0] < 0:
                axes.set_ylim(bottom=0)
        return figure

    def _coverage(self, runs: pd.DataFrame) -> Figure:
        in_percent = runs.assign(percent=100 * runs["coverage"])
        figure = self._against_axis(in_percent, "percent", "targets in the interval (%)")
        for axes in figure.axes:
            axes.axhline(100 * COVERAGE, linestyle=":", color=GREY, zorder=0)
        return figure

    def _interval_reliability(self, runs: pd.DataFrame) -> Figure:
        labels = "probability of the interval (%)", "targets in it (%)"
        figure, lines = self.lines(self.by_condition(runs), *labels)
        for axes, name, own in lines:
            covered = 100 * logged_curve(self.curves, own, "covered")
            self.plot_with_band(axes, name, 100 * NOMINAL_COVERAGES, covered, most=100)
        for axes in figure.axes:
            axes.plot([0, 100], [0, 100], ":", color=GREY, zorder=0)
        return figure

    def _remaining_error(self, runs: pd.DataFrame) -> Figure:
        figure, lines = self.lines(self.by_condition(runs), "rows rejected (%)", "RMSE")
        for axes, name, own in lines:
            shares = logged_curve(self.curves, own, "remaining_error")
            errors = shares * own["rmse"].to_numpy()[:, None]
            self.plot_with_band(axes, name, 100 * REJECTED_SHARES, errors)
        return figure
