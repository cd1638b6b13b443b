"""The metric that a report is about, and which way is better."""

import json
from contextlib import suppress
from dataclasses import dataclass

import pandas as pd

from bnnoise.errors import InputError, suggestion
from bnnoise.evaluation import directions
from bnnoise.study.question import METRIC_PREFIX


@dataclass(frozen=True)
class Metric:
    """`sign` is 1 if higher is better, and else −1. Accuracies are shown in percent."""

    name: str = "accuracy"
    sign: int = 1

    @property
    def in_percent(self) -> bool:
        return self.name in directions.HIGHER

    @property
    def label(self) -> str:
        return self.name + " (%)" * self.in_percent

    @property
    def form(self) -> str:
        return ".2f" if self.in_percent else ".4g"

    @property
    def unit(self) -> str:
        """After a difference."""
        return " points" * self.in_percent

    @property
    def direction(self) -> str:
        """A sentence, unless it goes without saying."""
        return f" {'Higher' if self.sign > 0 else 'Lower'} is better." * (not self.in_percent)

    def scaled(self, values: pd.DataFrame) -> pd.DataFrame:
        return 100 * values if self.in_percent else values

    def text(self, value: float) -> str:
        return f"{value:{self.form}}".replace("-", "−") + "%" * self.in_percent


def chosen_metric(frame: pd.DataFrame, logged: list[str], name: str, better: str | None) -> Metric:
    if name not in logged:
        raise InputError(f"No run has logged the metric {name!r}. {suggestion(name, logged)}")
    own = frame.get(METRIC_PREFIX + name, pd.Series()).dropna()
    with suppress(IndexError, ValueError):
        better = better or json.loads(own.iloc[-1])["better"]
    if name in directions.HIGHER | directions.LOWER:
        better = better or ("higher" if name in directions.HIGHER else "lower")
    if not better:
        raise InputError(f"Say which way {name} is better: --better higher, or lower.")
    return Metric(name, 1 if better == "higher" else -1)
