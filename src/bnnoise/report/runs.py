"""The stored runs as one table, and its split into studies whose runs can be compared."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import PurePath

import numpy as np
import pandas as pd

from bnnoise.data.task import Task
from bnnoise.errors import InputError, suggestion
from bnnoise.methods import registry
from bnnoise.plural import counted
from bnnoise.report.metric import Metric, tasks_of, with_own_metrics
from bnnoise.report.series import DENSE, choice, is_of_method, name_series
from bnnoise.report.statistics import Scoring
from bnnoise.report.versions import version_notes
from bnnoise.study.identity import is_incidental, settings_key
from bnnoise.study.result import StoredRun

NOISE_TYPES = {"both": "features and labels", "features": "features", "labels": "labels"}
RATE, TEST_RATE = "noise_rate", "noise.test_rate"
_RENAMED = {"data.name": "data", "noise.type": "noise_type", "noise.rate": RATE}
_LEADING = ["run_id", "data", "protocol", "method", "noise_type", RATE, "seed"]
_SPLITTING = ("data.test_size", "data.train_size", "data.stratify", "data.validation_size")
# The paper's values of the settings that could make a study differ from it.
_AS_IN_PAPER = {"protocol": "paper", "data.path": "None", "data.train_size": "None"}
_AS_IN_PAPER |= {"noise.labels": "uniform", "noise.features": "cells"}
_AS_IN_PAPER |= {"noise.label_rate": "None", "noise.feature_rate": "None"}
_AS_IN_PAPER |= {"data.truth": "None", "data.test_path": "None", "data.validation_size": "0.0"}
# The settings that change which rows are scored, with their values where they are off.
_SCORED_ROWS = {"data.ood_classes": "[]", "data.ood_path": "None", TEST_RATE: "0.0"}
_AS_IN_PAPER |= _SCORED_ROWS

# A level is a value of the setting that a report has on its x axis.
Level = float | str


@dataclass
class Runs:
    """The newest finished run of each combination of settings and seed.

    `frame` has a row for each run. `settings` names its columns that are settings, apart from the
    leading ones. `curves` are by run id, and `notes` are sentences for the report's reader.
    """

    frame: pd.DataFrame
    settings: list[str]
    curves: dict[str, dict[str, list[float]]]
    notes: list[str]
    defaults: dict[str, dict[str, str]] = field(default_factory=dict)

    def with_defaults(self) -> pd.DataFrame:
        """Return `frame` with the `defaults` of users' own classes, by run id, among its settings.

        They stay out of `frame`, where they would tell a run apart from those that logged none.
        """
        defaults = pd.DataFrame([self.defaults.get(run, {}) for run in self.frame["run_id"]])
        first = [*_LEADING, "data_hash", *sorted({*self.settings, *defaults})]
        filled = self.frame.combine_first(defaults)
        return filled[[*first, *(name for name in self.frame if name not in first)]]

    @property
    def metrics(self) -> list[str]:
        """The names of the metrics that at least one run logged."""
        metrics = self.frame.drop(columns=[*_LEADING, *self.settings, "data_hash", "code"])
        return list(metrics.dropna(axis=1, how="all"))

    def by_task(self) -> dict[Task, "Runs"]:
        """Split the runs by their task."""
        tasks = tasks_of(self.frame)
        return {
            task: replace(self, frame=self.frame[tasks == task])
            for task in Task
            if task in set(tasks)
        }

    def column(self, key: str) -> str:
        """Return the frame's column for a setting that the user named with `--x`."""
        known = ["noise.rate", *self.settings]
        if key not in known:
            raise InputError(f"--x {key} is not a setting of these runs. {suggestion(key, known)}")
        return _RENAMED.get(key, key)

    def swept(self) -> list[str]:
        """Return the settings that vary within some table, protocol and method."""
        groups = self.frame.groupby(["data_hash", "protocol", "method"])
        counts = groups[[RATE, *self.settings]].nunique().max()
        return [key for key, count in counts.items() if count > 1 and not is_incidental(key)]


def collect(stored: list[StoredRun]) -> Runs:
    """Put the newest finished runs in one table, and note which runs were left out."""
    newest = {
        settings_key(run.params, run.data_hash): run
        for run in sorted(stored, key=lambda run: run.started)
        if run.status == "FINISHED"
    }
    states = Counter(run.status for run in stored)
    left_out = {
        "failed run": states["FAILED"],
        "unfinished run": len(stored) - states["FAILED"] - states["FINISHED"],
        "older, repeated run": states["FINISHED"] - len(newest),
    }
    notes = [f"Left out {counted(count, kind)}." for kind, count in left_out.items() if count]
    if not newest:
        raise InputError(" ".join(["No run has finished.", *notes, "Start with `bnnoise train`."]))
    runs = with_own_metrics(list(newest.values()), stored, notes)
    params = pd.DataFrame([run.params for run in runs]).rename(columns=_RENAMED)
    params = params.astype({RATE: float, "seed": int}).assign(
        run_id=[run.run_id for run in runs], data_hash=[run.data_hash for run in runs]
    )
    settings = sorted(set(params) - {*_LEADING, "data_hash"})
    metrics = pd.DataFrame([run.metrics for run in runs])
    metrics = metrics[sorted(set(metrics) - {"draw_accuracy", "code", *params})]
    frame = pd.concat([params[[*_LEADING, "data_hash", *settings]], metrics], axis=1)
    frame["code"] = [run.code for run in runs]
    frame = frame.sort_values(_LEADING[1:], ignore_index=True)
    notes += version_notes(runs)
    defaults = {run.run_id: run.defaults for run in runs}
    return Runs(frame, settings, {run.run_id: run.curves for run in runs}, notes, defaults)


@dataclass
class Study:
    """Runs on one table that differ only in method, noise type, seed and the setting `axis`.

    The frame has three added columns. `series` and `full_name` name a method with whatever tells
    its variants apart, and `x` is the level, which is the value of `axis`. `slug` starts the names
    of the study's files. `context` has the settings that studies of other tables can share, and
    `name` is the table's.
    """

    frame: pd.DataFrame
    axis: str
    title: str
    slug: str
    context: tuple[tuple[str, str], ...]
    metric: Metric = field(default_factory=Metric)
    name: str = ""

    def __post_init__(self) -> None:
        if self.metric.in_target_units and self.metric.name in self.frame:
            self.metric = self.metric.sized_for(self.frame[self.metric.name])

    @cached_property
    def task(self) -> Task:
        """Whether the table's target holds classes or numbers."""
        return tasks_of(self.frame.head(1)).iloc[0]

    def about(self, metric: Metric) -> "Study":
        """Return the study of a metric, without the runs that did not log it."""
        return replace(self, frame=self.frame.dropna(subset=metric.name), metric=metric)

    @property
    def has_scores(self) -> bool:
        """Whether some run logged the study's metric."""
        return bool(self.frame[self.metric.name].count())

    @property
    def is_dense(self) -> pd.Series:
        """Whether each run has the paper's dense network, or a method without a network."""
        return choice(self.frame, "network") == DENSE

    @property
    def full_names(self) -> dict[str, str]:
        """The name of each series in CSV files."""
        return dict(zip(self.frame["series"], self.frame["full_name"], strict=True))

    @cached_property
    def scoring(self) -> Scoring:
        """The test rows that the runs were scored on."""
        first = self.frame.iloc[0].dropna()
        is_fixed = first.get("data.test_path", "None") != "None"
        share = None if is_fixed else float(first.get("data.test_size", 0.2))
        if first.get("data.splits", "None") != "None":
            share = first["test_rows"] / (first["test_rows"] + first["train_rows"])
        rows = self.frame.reindex(columns=["test_rows"])["test_rows"].min()
        return Scoring(share, rows if self.metric.in_percent and rows > 0 else None)

    @property
    def protocol(self) -> str:
        """The protocol of all the runs: `paper` or `fair`."""
        return self.frame["protocol"].iloc[0]

    @cached_property
    def series(self) -> list[str]:
        """The names of the methods and their variants, in the order in which they are shown."""
        return sort_series(self.frame)

    @cached_property
    def noise_types(self) -> list[str]:
        """The types of noise that have runs."""
        return [kind for kind in NOISE_TYPES if (self.frame["noise_type"] == kind).any()]

    @cached_property
    def conditions(self) -> list[tuple[str, Level]]:
        """Each pair of a noise type and a level that has runs."""
        return [(kind, level) for kind in self.noise_types for level in self.levels(kind)]

    @cached_property
    def chance_conditions(self) -> set[tuple[str, Level]]:
        """The conditions in which no method can do better than guessing."""
        return {condition for condition in self.conditions if self.is_chance(*condition)}

    @cached_property
    def chance_names(self) -> set[str]:
        """The names of the `chance_conditions`."""
        return {self.condition(*condition) for condition in self.chance_conditions}

    @cached_property
    def scores(self) -> dict[str, pd.DataFrame]:
        """The metric in its shown unit, by seed and series, for the name of each condition.

        Without noise, all noise types have the same name and the same runs, which count once.
        """
        found: dict[str, pd.DataFrame] = {}
        for noise_type, level in self.conditions:
            name = self.condition(noise_type, level)
            wide = self.metric.scaled(self.by_seed(noise_type, level, self.metric.name))
            found[name] = found[name].combine_first(wide) if name in found else wide
        return found

    def scores_of(self, condition: str, series: str) -> pd.Series | None:
        """Return one series' `scores` by seed, or None if it has no run in that condition."""
        return self.scores.get(condition, pd.DataFrame()).get(series)

    @cached_property
    def replicates_paper(self) -> bool:
        """Whether the study is of accuracy against the noise rate, with the paper's settings."""
        first = self.frame.iloc[0]
        same_settings = all(first.get(key, value) == value for key, value in _AS_IN_PAPER.items())
        is_same_question = self.axis == RATE and self.metric == Metric()
        return same_settings and is_same_question and bool(self.is_dense.any())

    @cached_property
    def _positions(self) -> dict[tuple[str, Level], dict[tuple[str, int], int]]:
        """Each run's position in `frame`, by its noise type and level, and its series and seed.

        A run without noise is the same under every noise type, so a series' types share its seeds.
        """
        found: dict[tuple[str, Level], dict[tuple[str, int], int]] = {}
        keys = (self.frame[name].tolist() for name in ("noise_type", "x", "series", "seed"))
        for position, (kind, level, series, seed) in enumerate(zip(*keys, strict=True)):
            found.setdefault((kind, level), {})[series, seed] = position
        clean = [cell for (_, level), cell in found.items() if level == 0 and self.axis == RATE]
        shared = {key: position for cell in clean for key, position in cell.items()}
        for cell in clean:
            ran = {series for series, _ in cell}
            cell |= {key: at for key, at in shared.items() if key[0] in ran and key not in cell}
        return found

    def of(self, noise_type: str) -> pd.DataFrame:
        """Return the runs with one type of noise."""
        cells = [cell for (kind, _), cell in self._positions.items() if kind == noise_type]
        positions = [position for cell in cells for position in cell.values()]
        return self.frame.iloc[positions].assign(noise_type=noise_type)

    def cell(self, noise_type: str, level: Level) -> pd.DataFrame:
        """Return the runs with one type of noise at one level."""
        positions = self._positions.get((noise_type, level), {}).values()
        return self.frame.iloc[list(positions)].assign(noise_type=noise_type)

    def levels(self, noise_type: str) -> list[Level]:
        """Return the levels that were run with one type of noise, in order."""
        return sort_levels(level for kind, level in self._positions if kind == noise_type)

    def by_seed(self, noise_type: str, level: Level, metric: str) -> pd.DataFrame:
        """Return a metric with a row for each seed, and a column for each series that has runs."""
        cell, values = self._positions.get((noise_type, level), {}), self.frame[metric].to_numpy()
        ran = {series for series, _ in cell}
        seeds = pd.Index(sorted({seed for _, seed in cell}), name="seed")
        names = pd.Index([name for name in self.series if name in ran], name="series")
        wide = np.full((len(seeds), len(names)), np.nan)
        for (series, seed), position in cell.items():
            wide[seeds.get_loc(seed), names.get_loc(series)] = values[position]
        return pd.DataFrame(wide, seeds, names)

    def is_chance(self, noise_type: str, level: Level) -> bool:
        """Tell whether the metric is an accuracy and the noisy labels carry no information.

        That is so when uniform noise flips a share of 1 − 1 / classes.
        """
        if not self.metric.in_percent:
            return False
        run = self.frame.iloc[min(self._positions[noise_type, level].values())]
        # Older runs did not log their classes. A table without a path is Mushroom.
        logged = self.frame.get("classes", pd.Series([np.nan])).max()
        classes = 2 if run.get("data.path") == "None" else logged
        # With two classes, pair noise is the same as uniform noise.
        uniform_kinds = ["uniform", "pair"] if classes == 2 else ["uniform"]
        is_uniform = run.get("noise.labels") in uniform_kinds
        flipped = run.get("labels_changed", 0 if noise_type == "features" else run[RATE])
        return is_uniform and abs(flipped - 1 + 1 / classes) < 0.005

    def level_name(self, level: Level) -> str:
        """Return a level as text, such as `20%` for a noise rate."""
        if isinstance(level, str):
            return level
        return f"{100 * level:g}%" if self.axis in (RATE, TEST_RATE) else f"{level:.10g}"

    def condition(self, noise_type: str, level: Level) -> str:
        """Describe a noise type and a level in words, such as `20% noise in labels`."""
        amount = self.level_name(level)
        noise = f"noise in {NOISE_TYPES[noise_type]}"
        if self.axis == TEST_RATE:
            return f"{amount} test noise and {self.training_noise(noise_type)}"
        if self.axis != RATE:
            return f"{self.axis}={amount}, {noise}"
        if "data.truth" in self.frame and self.frame["data.truth"].iloc[0] != "None":
            return f"real mistakes and {amount} {noise}" if level else "real mistakes"
        if not level and self.frame.get("labels_changed", pd.Series([0])).min() == 0:
            return "no noise"
        return f"{amount} {noise}"

    def training_noise(self, noise_type: str) -> str:
        """Describe the noise in the training rows, for a study whose axis is not its rate."""
        first = self.of(noise_type).iloc[0]
        if first[RATE]:
            return f"{100 * first[RATE]:g}% training noise in {NOISE_TYPES[noise_type]}"
        is_changed = first.get("labels_changed", 0) or first.get("cells_changed", 0)
        return "training noise" if is_changed else "no training noise"


def sort_levels(levels: Iterable[Level]) -> list[Level]:
    """Return the distinct levels: numbers in rising order, and then texts."""
    return sorted(set(levels), key=lambda level: (isinstance(level, str), level))


def sort_series(runs: pd.DataFrame) -> list[str]:
    """Return the names of the runs' series, in the order in which they are shown."""
    pairs = runs[["method", "series"]].drop_duplicates().itertuples(index=False)
    ranked = sorted(pairs, key=lambda pair: (registry.place(pair[0]), pair[1]))
    return [series for _, series in ranked]


def studies(
    runs: Runs, axis: str, metric: Metric | None = None, more: Sequence[Metric] = ()
) -> list[Study]:
    """Split the runs into studies along the setting `axis`, with replications of the paper first.

    A run counts if it logged `metric` or one of `more`. A study's title and file names mention only
    what tells it apart from the other studies.
    """
    metric = metric or Metric()
    frame = runs.frame.assign(x=_numbers_where_possible(runs.frame[axis]))
    frame = frame.dropna(
        subset=[each.name for each in (metric, *more) if each.name in frame], how="all"
    )
    others = [key for key in [RATE, *runs.settings] if key != axis and not is_incidental(key)]
    of_methods = [key for key in others if is_of_method(key)]
    shared = [key for key in others if key not in of_methods]
    not_of_tables = [key for key in shared if not key.startswith("data.") or key in _SPLITTING]
    frame = frame.assign(**name_series(frame, of_methods))
    # A method that lacks the setting cannot be shown on its axis.
    frame = frame[frame["x"].notna()]
    by_table = frame.groupby(["data", "protocol"])
    varying = [key for key in shared if by_table[key].nunique().max() > 1]
    varying = [key for key in varying if key not in _SCORED_ROWS]
    # The out-of-distribution rows are part of the data's hash, and are named by their settings.
    namesakes = [
        frame[key] for key in ("data", "data.ood_classes", "data.ood_path") if key in frame
    ]
    shares_name = frame.groupby(namesakes, dropna=False)["data_hash"].transform("nunique") > 1
    folders = _distinguishing_folders(frame)
    found, slugs = [], Counter[str]()
    for _, group in frame.groupby(["data", "protocol", "data_hash", *shared], dropna=False):
        first = group.iloc[0].dropna()
        name, protocol, data_hash = first[["data", "protocol", "data_hash"]]
        details = [f"{key}={first[key]}" for key in varying if key in first]
        scored = [
            (key, first[key])
            for key, off in _SCORED_ROWS.items()
            if key != axis and first.get(key, off) != off
        ]
        details += [f"{key}={value}" for key, value in scored]
        content = [f"content {data_hash[:8]}"] if shares_name[group.index].any() else []
        slug = slugify("-".join([name, protocol, *details, *content]), slugs)
        if folder := folders.get((name, data_hash)):
            name, content = f"{folder}/{name}", []
        title = ", ".join([name, f"protocol {protocol}", *details, *content])
        context = [(key, str(first[key])) for key in ["protocol", *not_of_tables] if key in first]
        context += [pair for pair in scored if pair not in context]
        if first.get("data.task") == Task.REGRESSION:
            context.append(("data.task", Task.REGRESSION.value))
        table = ", ".join([name, *content])
        found.append(Study(group, axis, title, slug, tuple(context), metric, table))
    return sorted(found, key=lambda study: not study.replicates_paper)


def studies_of_all_runs(runs: Runs, axis: str) -> list[Study]:
    """Return the studies without regard to a metric. Every run has an accuracy or an RMSE."""
    return studies(runs, axis, Metric(), [Metric("rmse")] if "rmse" in runs.frame else [])


def _distinguishing_folders(frame: pd.DataFrame) -> dict[tuple[str, str], str]:
    """Find the tables that share a name but not a folder. Return the folders, by name and hash."""
    tables = frame.reindex(columns=["data", "data_hash", "data.path"]).astype("string").fillna("")
    tables = tables.drop_duplicates(["data", "data_hash"])
    tables["folder"] = [PurePath(path).parent.name for path in tables["data.path"]]
    namesakes = tables[tables.duplicated("data", keep=False)]
    distinct = namesakes.drop_duplicates(["data", "folder"], keep=False)
    return distinct.set_index(["data", "data_hash"])["folder"].to_dict()


def slugify(text: str, used: Counter[str]) -> str:
    """Return a file name that is safe on every system and not yet in `used`, and add it there."""
    slug = re.sub(r"[^a-z0-9]+", "-", text.lower()).strip("-")[:70]
    while used[slug]:
        used[slug] += 1
        slug = f"{slug}-{used[slug]}"
    used[slug] += 1
    return slug


def _numbers_where_possible(values: pd.Series) -> pd.Series:
    """Convert the texts that are finite numbers to floats, and keep the other texts."""
    numbers = pd.to_numeric(values, errors="coerce").astype(float)
    numbers = numbers.where(np.isfinite(numbers))
    return numbers.astype(object).where(numbers.notna(), values)
