"""What the figures of a study share: their panels, their x axis and their bands over seeds."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from bnnoise.output.text import short
from bnnoise.report.runs import NOISE_TYPES, RATE, TEST_RATE, Level, Study, sort_levels
from bnnoise.report.styles import Look, panels

# The logged curves of each run, by its id and then by their names.
Curves = dict[str, dict[str, list[float]]]
# The axes that a line goes on, its series' name, and its runs.
Line = tuple[Any, str, pd.DataFrame]


@dataclass
class StudyPlots:
    """The base of the classes that plot a study's figures."""

    study: Study
    look: Look

    @property
    def axis_label(self) -> str:
        """The label of the setting on the x axis."""
        labels = {RATE: "noise rate (%)", TEST_RATE: "test noise rate (%)"}
        return labels.get(self.study.axis, self.study.axis)

    @property
    def band_note(self) -> str:
        """A sentence for a caption, which says what `plot_with_band` shows."""
        if self.study.frame["seed"].nunique() == 1:
            return "With one seed there is no band."
        return "A band is one standard deviation over seeds, on each side of the line."

    def names(self, runs: pd.DataFrame) -> list[str]:
        """Return the series that have some of these runs, in the study's order."""
        return [name for name in self.study.series if name in set(runs["series"])]

    def lines(
        self, parts: dict[str, pd.DataFrame], x_label: str, y_label: str, **layout: Any
    ) -> tuple[Figure, list[Line]]:
        """Make a figure with a panel for each titled part of the runs, and list its lines.

        `layout` has further arguments of `panels`.
        """
        names = self.names(pd.concat(parts.values()))
        figure, grid = panels(list(parts), x_label, y_label, names, self.look, **layout)
        return figure, [
            (axes, name, part[part["series"] == name])
            for axes, part in zip(grid, parts.values(), strict=True)
            for name in self.names(part)
        ]

    def by_type(self, runs: pd.DataFrame) -> dict[str, pd.DataFrame]:
        """Split the runs into a titled part for each noise type."""
        if self.study.axis == TEST_RATE:
            # Without training noise, all types have the same title and the same runs.
            titles = {kind: self.study.training_noise(kind) for kind in self.study.noise_types}
            titled = runs.assign(title=runs["noise_type"].map(titles))
            titled = titled.drop_duplicates(["title", "series", "x", "seed"])
            return dict(list(titled.groupby("title")))
        return {f"noise in {NOISE_TYPES[kind]}": part for kind, part in runs.groupby("noise_type")}

    def by_condition(self, runs: pd.DataFrame) -> dict[str, pd.DataFrame]:
        """Make titled parts for the lowest, a middle and the highest level of each noise type."""
        parts: dict[str, pd.DataFrame] = {}
        for kind, part in runs.groupby("noise_type"):
            levels = sort_levels(part["x"])
            for level in dict.fromkeys([levels[0], levels[(len(levels) - 1) // 2], levels[-1]]):
                # Without noise, all noise types have the same runs, so the first type is enough.
                parts.setdefault(self.study.condition(kind, level), part[part["x"] == level])
        return parts

    def set_x_ticks(self, axes: Any, evenly: bool = False) -> dict[Level, float]:
        """Mark the levels on the x axis, and return the position of each.

        Numbers that span a factor of ten or more are spaced by their logarithms.
        """
        levels = sort_levels(self.study.frame["x"])
        numbers = [level for level in levels if not isinstance(level, str)]
        ticks = np.arange(len(levels), dtype=float)
        if not evenly and len(numbers) == len(levels):
            wide = numbers[0] > 0 and numbers[-1] >= 10 * numbers[0]
            ticks = np.log(numbers) if wide else np.array(numbers)
        axes.set_xticks(ticks, [short(self.study.level_name(x).rstrip("%")) for x in levels])
        return dict(zip(levels, ticks, strict=True))

    def plot_with_band(
        self,
        axes: Any,
        name: str,
        x: np.ndarray,
        by_seed: np.ndarray,
        most: float = np.inf,
        line: np.ndarray | None = None,
    ) -> None:
        """Plot a series' mean over seeds, or else `line`, in a band of one standard deviation.

        `by_seed` has the shape (seeds, points), with NaN where a seed has no value. The band is
        cut off at 0 and at `most`, which no value can pass.
        """
        values, look = pd.DataFrame(by_seed, dtype=float), self.look[name]
        line = values.mean().to_numpy() if line is None else line
        axes.plot(x, line, **look, markevery=max(1, len(x) // 10))
        if (deviation := values.std()).any():
            low, high = np.clip([line - deviation, line + deviation], 0, most)
            axes.fill_between(x, low, high, color=look["color"], alpha=0.15, linewidth=0)


def logged_curve(curves: Curves, runs: pd.DataFrame, name: str) -> np.ndarray:
    """Return one logged curve of each run, as an array of shape (runs, points)."""
    return np.array([curves[run][name] for run in runs["run_id"]])
