"""The figures that show whether a study's uncertainty is any good."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from bnnoise.data.task import Task
from bnnoise.evaluation.uncertainty import COVERAGES
from bnnoise.output.figures import GREY
from bnnoise.report.drawing import PlannedFigure
from bnnoise.report.plotting import Curves, StudyPlots, logged_curve
from bnnoise.report.uncertainty import Question, questions

# What ranks the rows, by the ending of a metric's name.
_SCORES = {"": "entropy", "_mi": "mutual information", "_loss": "loss of the label"}
# The panels along the test noise: each metric's label, its factor, and the most that it can be.
_UNDER_TEST_NOISE = {
    Task.CLASSIFICATION: {
        "accuracy": ("accuracy (%)", 100, 100),
        "ece": ("calibration error", 1, 1),
        "entropy": ("entropy (nats)", 1, np.inf),
    },
    Task.REGRESSION: {
        "rmse": ("RMSE", 1, np.inf),
        "coverage": ("coverage (%)", 100, 100),
        "interval_width": ("width", 1, np.inf),
    },
}


@dataclass
class UncertaintyPlots(StudyPlots):
    """The figures on the uncertainty of a study, which `uncertainty.with_counts` has prepared."""

    curves: Curves

    def recipes(self) -> list[PlannedFigure]:
        """Plan the risk-coverage curves, and each question's AUROC if there are several levels."""
        runs, planned = self.study.frame, []
        has_curve = runs["run_id"].map(lambda run: "risk" in self.curves[run])
        if has_curve.any():
            caption = (
                "Risk-coverage curves: the error rate of a method that answers only the test rows "
                "on which it is most certain. The lower, the better."
            )
            make = partial(self._risk_coverage, runs[has_curve])
            planned.append(self._plan("risk-coverage", caption, make))
        for question in questions(self.study):
            if runs.dropna(subset=question.auroc)["x"].nunique() > 1:
                caption = f"Finding {question.sought}. The dotted line is guessing."
                planned.append(self._plan(question.slug, caption, partial(self._aurocs, question)))
        return planned

    def under_test_noise(self) -> PlannedFigure:
        """Plan the figure of a study along the test noise."""
        caption = "The predictions and their uncertainty, as the test rows get noisier."
        return self._plan("curves", caption, self._test_noise)

    def _plan(self, name: str, caption: str, make: Callable[[], Figure]) -> PlannedFigure:
        look = [self.look[series] for series in self.study.series]
        inputs = f"{self.study.frame.to_csv(index=False)} {self.study.axis} {look}"
        return PlannedFigure(name, f"{caption} {self.band_note}", make, inputs)

    def _risk_coverage(self, runs: pd.DataFrame) -> Figure:
        """Plot the selective risk by entropy, and below that by mutual information."""
        parts = {}
        conditions = list(self.by_condition(runs).items())
        for end in ("", "_mi"):
            for condition, part in conditions:
                curve = f"risk{end}"
                part = part[[curve in self.curves[run] for run in part["run_id"]]]
                if len(part):
                    parts[f"{_SCORES[end]}, {condition}"] = part.assign(curve=curve)
        labels = "coverage: rows answered (%)", "risk: errors (%)"
        figure, lines = self.lines(parts, *labels, columns=min(3, max(2, len(conditions))))
        for axes, name, own in lines:
            risk = 100 * logged_curve(self.curves, own, own["curve"].iloc[0])
            self.plot_with_band(axes, name, 100 * COVERAGES, risk, most=100)
        return figure

    def _aurocs(self, question: Question) -> Figure:
        """Plot a question's AUROC against the axis, with a panel for each score and noise type."""
        runs = self.study.frame.dropna(subset=question.auroc)
        scores = {question.auroc + end: score for end, score in _SCORES.items()}
        logged = [column for column in scores if column in runs and runs[column].count()]
        parts = {
            f"{scores[column]}, {title}": part.assign(value=part[column], most=1).dropna(
                subset=column
            )
            for title, part in self.by_type(runs).items()
            for column in logged
        }
        figure = self._against_axis(parts, "AUROC", columns=len(logged) if len(logged) > 1 else 3)
        for axes in figure.axes:
            axes.axhline(0.5, linestyle=":", color=GREY, zorder=0)
        return figure

    def _test_noise(self) -> Figure:
        """Plot three metrics, in a row of panels for each noise type."""
        parts = {}
        for title, part in self.by_type(self.study.frame).items():
            for metric, (label, factor, most) in _UNDER_TEST_NOISE[self.study.task].items():
                parts[f"{label}, {title}"] = part.assign(value=factor * part[metric], most=most)
        return self._against_axis(parts, "", share_y=False)

    def _against_axis(self, parts: dict[str, pd.DataFrame], label: str, **layout: Any) -> Figure:
        """Plot each titled part's column `value`, which is at most `most`, against the axis."""
        figure, lines = self.lines(parts, self.axis_label, label, **layout)
        for axes, name, own in lines:
            ticks = self.set_x_ticks(axes)
            by_seed = own.pivot(index="seed", columns="x", values="value").reindex(columns=ticks)
            x = np.array(list(ticks.values()))
            self.plot_with_band(axes, name, x, by_seed.to_numpy(), own["most"].iloc[0])
        return figure
