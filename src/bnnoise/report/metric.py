"""The metrics that a report is about: their names, units and formats, and which way is better."""

import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from difflib import get_close_matches

import numpy as np
import pandas as pd

from bnnoise.data.task import Task
from bnnoise.errors import InputError
from bnnoise.evaluation import directions
from bnnoise.output.text import signed
from bnnoise.plural import counted
from bnnoise.study.identity import METRIC_PREFIX, settings_key
from bnnoise.study.result import StoredRun

# The standard table has these unless the user names others, and then the user's own metrics.
DEFAULT_METRICS = {
    Task.CLASSIFICATION: ("accuracy", "nll", "ece"),
    Task.REGRESSION: ("rmse", "nll", "crps", "coverage", "interval_width"),
}
_TITLES = {
    **{"accuracy": "Accuracy", "balanced_accuracy": "Balanced accuracy", "brier": "Brier score"},
    **{"nll": "NLL", "ece": "ECE", "aurc": "AURC", "error_auroc": "Error AUROC"},
    **{"ood_auroc": "OOD AUROC", "ood_fpr95": "OOD FPR95", "noise_auroc": "Noise AUROC"},
    **{"noise_auroc_loss": "Noise AUROC, loss", "label_noise_auroc": "Label AUROC"},
    **{"label_noise_auroc_loss": "Label AUROC, loss", "entropy": "Entropy", "ood_rows": "OOD rows"},
    **{"test_errors": "Errors", "corrupted_rows": "Corrupted rows", "clean_rows": "Clean rows"},
    **{"fit_seconds": "Time to fit", "predict_seconds": "Time to predict"},
    **{"rmse": "RMSE", "mae": "MAE", "crps": "CRPS", "coverage": "Coverage of 90%"},
    **{"interval_width": "Width"},
}
_TITLES |= {f"{name}_mi": f"{title}, MI" for name, title in _TITLES.items()}
_SYMBOLS = {
    **dict.fromkeys(directions.ACCURACIES, "%"),
    **dict.fromkeys(["nll", "validation_nll", "entropy", "aleatoric", "epistemic"], "nats"),
    **dict.fromkeys(["fit_seconds", "predict_seconds"], "s"),
}


@dataclass(frozen=True)
class Metric:
    """A metric's name and format.

    `sign` is 1 if higher is better, −1 if lower is, and 0 if neither is. `magnitude` is the size of
    a typical value, which decides how many decimals are shown.
    """

    name: str = "accuracy"
    sign: int = 1
    magnitude: float = field(default=1.0, compare=False)
    task: Task = Task.CLASSIFICATION

    @property
    def in_percent(self) -> bool:
        """Whether the metric is an accuracy, which is shown in percent."""
        return self.name in directions.ACCURACIES

    @property
    def label(self) -> str:
        """The name with its unit, for a title or an axis."""
        return f"{self.name} (%)" if self.in_percent else self.name

    @property
    def symbol(self) -> str:
        """The symbol of the unit in which its values are shown, or nothing if it has none."""
        return "" if self.in_target_units else _SYMBOLS.get(self.name, "")

    @property
    def in_target_units(self) -> bool:
        """Whether its values are in a numeric target's unit, and so differ from table to table."""
        with_unit = directions.IN_TARGET_UNITS | {"aleatoric", "epistemic"}
        return self.task is Task.REGRESSION and self.name in with_unit

    def sized_for(self, values: pd.Series) -> "Metric":
        """Return the metric with a format that suits these values."""
        sizes = values.abs()
        sizes = sizes[(sizes > 0) & np.isfinite(sizes)]
        if sizes.empty:
            return self
        # With fixed decimals, one huge value would be a long row of digits.
        return replace(self, magnitude=sizes.max() if sizes.max() >= 1e6 else sizes.median())

    @property
    def better(self) -> str:
        """The better direction as a word, or nothing if it has none."""
        return {1: "higher", -1: "lower", 0: ""}[self.sign]

    @property
    def heading(self) -> str:
        """The heading of its column, with its unit and an arrow that points to the better side."""
        unit = f" ({self.symbol})" if self.symbol else ""
        return _TITLES.get(self.name, self.name) + unit + {1: " ↑", -1: " ↓", 0: ""}[self.sign]

    @property
    def form(self) -> str:
        """The format specification of its values. All have the same decimals, so they line up."""
        if self.in_percent:
            return ".2f"
        for least, form in ((1e6, ".2e"), (1000, ".0f"), (10, ".1f"), (0.01, ".3f"), (1e-4, ".5f")):
            if self.magnitude >= least:
                return form
        return ".2e"

    @property
    def unit(self) -> str:
        """The unit that follows a difference, with a leading space, or nothing."""
        return " points" if self.in_percent else ""

    @property
    def direction(self) -> str:
        """A sentence on which way is better, with a leading space. An accuracy needs none."""
        if self.sign < 0:
            return " Lower is better."
        return "" if self.in_percent else " Higher is better."

    def scaled(self, values: pd.DataFrame) -> pd.DataFrame:
        """Convert logged values to the unit in which they are shown."""
        return 100 * values if self.in_percent else values

    def text(self, value: float) -> str:
        """Format a value that is already scaled."""
        return signed(value, self.form) + ("%" if self.in_percent else "")


def with_own_metrics(
    runs: list[StoredRun], stored: list[StoredRun], notes: list[str]
) -> list[StoredRun]:
    """Give each run the newest version of each of the user's own metrics.

    A run logs a metric's version as a parameter. The value may come from any of the `stored` runs
    that has the same settings and code. Values of older versions are dropped, and a sentence on
    them is added to `notes`.
    """
    finished = sorted((r for r in stored if r.status == "FINISHED"), key=lambda r: r.started)
    newest: dict[str, str] = {}
    for run in finished:
        newest |= {key: text for key, text in run.params.items() if key.startswith(METRIC_PREFIX)}
    if not newest:
        return runs
    names = {key: key.removeprefix(METRIC_PREFIX) for key in newest}
    values: dict[tuple[str, str], dict[str, float]] = defaultdict(dict)
    for run in finished:
        for key, name in names.items():
            if run.params.get(key) == newest[key] and name in run.metrics:
                values[settings_key(run.params, run.data_hash), run.code][key] = run.metrics[name]
    merged, outdated = [], Counter[str]()
    for run in runs:
        own = values[settings_key(run.params, run.data_hash), run.code]
        outdated.update(names[key] for key in newest if key in run.params and key not in own)
        params = {key: text for key, text in run.params.items() if key not in newest}
        params |= {key: newest[key] for key in own}
        metrics = {k: v for k, v in run.metrics.items() if METRIC_PREFIX + k not in newest}
        metrics |= {names[key]: value for key, value in own.items()}
        merged.append(replace(run, params=params, metrics=metrics))
    for name, count in outdated.items():
        notes.append(f"Left out an older version of {name} in {counted(count, 'run')}.")
    return merged


def tasks_of(frame: pd.DataFrame) -> pd.Series:
    """Return the task of each run."""
    is_regression = frame.reindex(columns=["data.task"])["data.task"] == Task.REGRESSION.value
    tasks = [Task.REGRESSION if each else Task.CLASSIFICATION for each in is_regression]
    return pd.Series(tasks, frame.index, object)


def choose_metrics(
    frame: pd.DataFrame, logged: list[str], names: str | Sequence[str] | None, better: str | None
) -> list[Metric]:
    """Return the metrics that the user named, in a list or with commas, or else the default ones.

    The first one leads the report, and needs a direction. Among several, `better` is the direction
    of those that have none of their own.
    """
    if better not in (None, "higher", "lower"):
        raise InputError(f"--better is higher or lower, and not {better!r}.")
    if names is None:
        own = [name for name in logged if METRIC_PREFIX + name in frame]
        first, *usual = DEFAULT_METRICS[tasks_of(frame).iloc[0]]
        others = [name for name in dict.fromkeys([*usual, *own]) if name in logged]
        leading = choose_metric(frame, logged, first, better)
        return [leading, *(_as_logged(frame, logged, name) for name in others)]
    given = names.split(",") if isinstance(names, str) else names
    wanted = list(dict.fromkeys(name.strip() for name in given if name.strip()))
    if len(wanted) < 2:
        return [choose_metric(frame, logged, "".join(wanted), better)]
    metrics = []
    for name in wanted:
        metric = _as_logged(frame, logged, name)
        if not metric.sign and (better or name == wanted[0]):
            metric = choose_metric(frame, logged, name, better)
        metrics.append(metric)
    return metrics


def choose_metric(frame: pd.DataFrame, logged: list[str], name: str, better: str | None) -> Metric:
    """Return the metric `name`, which must be among the `logged` ones, with its direction.

    The direction is `better` if that is given, or else the one that the user's metric declared, or
    else that of the bundled metric.
    """
    metric = _as_logged(frame, logged, name)
    if better:
        return replace(metric, sign=1 if better == "higher" else -1)
    if not metric.sign:
        raise InputError(f"Say which way {name} is better: --better higher or --better lower.")
    return metric


def _as_logged(frame: pd.DataFrame, logged: list[str], name: str) -> Metric:
    """Return a metric with its own direction, if it has one, and a format that suits its values."""
    if name not in logged:
        close = get_close_matches(name.casefold(), logged, n=1)
        hint = f" Did you mean {close[0]!r}?" if close else ""
        raise InputError(
            f"No run has logged the metric {name!r}.{hint} The runs have {', '.join(logged)}."
        )
    sign = 1 if name in directions.HIGHER else -1 if name in directions.LOWER else 0
    declarations = frame.get(METRIC_PREFIX + name, pd.Series()).dropna()
    with suppress(IndexError, ValueError):
        sign = 1 if json.loads(declarations.iloc[-1])["better"] == "higher" else -1
    return Metric(name, sign, task=tasks_of(frame).iloc[0]).sized_for(frame[name])
