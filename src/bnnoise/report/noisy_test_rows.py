"""The table and sentences on accuracy and calibration under growing test noise."""

from dataclasses import replace
from typing import NamedTuple

import pandas as pd

from bnnoise.data.task import Task
from bnnoise.report.metric import choose_metrics
from bnnoise.report.runs import TEST_RATE, Runs, Study, studies_of_all_runs
from bnnoise.report.standard import methods_by_metrics
from bnnoise.report.uncertainty import Findings, span

TITLE = "Is the uncertainty any good under test noise?"


class _Wording(NamedTuple):
    """What the section shows for one task. `changes` has each metric's words, factor and format."""

    metrics: list[str]
    note: str
    changes: dict[str, tuple[str, int, str]]


_WORDING = {
    Task.CLASSIFICATION: _Wording(
        ["accuracy", "nll", "ece", "entropy"],
        "A method that notices the noise gains entropy as it loses accuracy.",
        {
            "accuracy": ("accuracy changes by {} points on average", 100, ".1f"),
            "ece": ("calibration error by {}", 1, ".3f"),
            "entropy": ("and entropy by {} nats", 1, ".2f"),
        },
    ),
    Task.REGRESSION: _Wording(
        ["rmse", "nll", "coverage", "interval_width"],
        "A method that notices the noise widens its intervals as its error grows.",
        {
            "rmse": ("the RMSE changes by {} on average", 1, ".3g"),
            "coverage": ("the intervals' coverage by {} points", 100, ".1f"),
            "interval_width": ("and their width by {}", 1, ".3g"),
        },
    ),
}


def sweeps_of_test_noise(runs: Runs) -> list[Study]:
    """Return the studies along `noise.test_rate` that have several rates."""
    if TEST_RATE not in runs.swept():
        return []
    return [
        study for study in studies_of_all_runs(runs, TEST_RATE) if study.frame["x"].nunique() > 1
    ]


def findings(study: Study, slug: str) -> Findings:
    """Tabulate a study along the test noise, and say how much the metrics change along it."""
    names, note, _ = _WORDING[study.task]
    table = methods_by_metrics(study, choose_metrics(study.frame, names, names, None))
    note = f"{note} {table.note}"
    title = "Accuracy and calibration under test noise"
    table = replace(table, slug=f"{slug}-metrics", title=title, note=note)
    sentences = [sentence for kind in study.noise_types if (sentence := _changes(study, kind))]
    return Findings(list(dict.fromkeys(sentences)), [table], [table])


def _changes(study: Study, noise_type: str) -> str:
    """Say how the metrics change from the lowest to the highest rate, on the seeds of both."""
    low, high = study.levels(noise_type)[0], study.levels(noise_type)[-1]

    def change(metric: str) -> pd.Series:
        before, after = (study.by_seed(noise_type, level, metric) for level in (low, high))
        return (after - before).mean().dropna()

    changes = _WORDING[study.task].changes
    if low == high or change(next(iter(changes))).empty:
        return ""
    parts = [
        words.format(span(factor * change(metric), form))
        for metric, (words, factor, form) in changes.items()
    ]
    return (
        f"With {study.training_noise(noise_type)}, as the test noise grows from "
        f"{study.level_name(low)} to {study.level_name(high)}, {', '.join(parts)}."
    )
