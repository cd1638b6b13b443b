"""The metric that a report is about, and which way is better."""

import json
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass, replace

import pandas as pd

from bnnoise.errors import InputError, suggestion
from bnnoise.evaluation import directions
from bnnoise.output.text import signed
from bnnoise.plural import counted
from bnnoise.study.identity import METRIC_PREFIX, settings_key
from bnnoise.study.result import StoredRun


@dataclass(frozen=True)
class Metric:
    """A metric's name and format. `sign` is 1 if higher is better, and −1 if lower is."""

    name: str = "accuracy"
    sign: int = 1

    @property
    def in_percent(self) -> bool:
        """Whether the metric is an accuracy, which is shown in percent."""
        return self.name in directions.ACCURACIES

    @property
    def label(self) -> str:
        """The name with its unit, for a title or an axis."""
        return f"{self.name} (%)" if self.in_percent else self.name

    @property
    def form(self) -> str:
        """The format specification of its values."""
        return ".2f" if self.in_percent else ".4g"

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
        metrics = {k: v for k, v in run.metrics.items() if METRIC_PREFIX + k not in run.params}
        metrics |= {names[key]: value for key, value in own.items()}
        merged.append(replace(run, params=params, metrics=metrics))
    for name, count in outdated.items():
        notes.append(f"Left out an older version of {name} in {counted(count, 'run')}.")
    return merged


def choose_metric(frame: pd.DataFrame, logged: list[str], name: str, better: str | None) -> Metric:
    """Return the metric `name`, which must be among the `logged` ones, with its direction.

    The direction is `better` if that is given, or else the one that the user's metric declared, or
    else that of the bundled metric.
    """
    if name not in logged:
        raise InputError(f"No run has logged the metric {name!r}. {suggestion(name, logged)}")
    declarations = frame.get(METRIC_PREFIX + name, pd.Series()).dropna()
    with suppress(IndexError, ValueError):
        better = better or json.loads(declarations.iloc[-1])["better"]
    if not better and name not in directions.HIGHER | directions.LOWER:
        raise InputError(f"Say which way {name} is better: --better higher or --better lower.")
    higher_is_better = better == "higher" if better else name in directions.HIGHER
    return Metric(name, 1 if higher_is_better else -1)
