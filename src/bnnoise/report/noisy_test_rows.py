"""The table and sentences on accuracy and calibration under growing test noise."""

from dataclasses import replace

import pandas as pd

from bnnoise.report.metric import choose_metrics
from bnnoise.report.runs import TEST_RATE, Runs, Study, studies
from bnnoise.report.standard import methods_by_metrics
from bnnoise.report.uncertainty import Findings, span

TITLE = "Is the uncertainty any good under test noise?"
_METRICS = ["accuracy", "nll", "ece", "entropy"]


def sweeps_of_test_noise(runs: Runs) -> list[Study]:
    """Return the studies along `noise.test_rate` that have several rates."""
    if TEST_RATE not in runs.swept():
        return []
    return [study for study in studies(runs, TEST_RATE) if study.frame["x"].nunique() > 1]


def findings(study: Study, slug: str) -> Findings:
    """Tabulate a study along the test noise, and say how much the metrics change along it."""
    table = methods_by_metrics(study, choose_metrics(study.frame, _METRICS, _METRICS, None))
    note = f"A method that notices the noise gains entropy as it loses accuracy. {table.note}"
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

    if low == high or change("accuracy").empty:
        return ""
    return (
        f"With {study.training_noise(noise_type)}, as the test noise grows from "
        f"{study.level_name(low)} to {study.level_name(high)}, accuracy changes by "
        f"{span(100 * change('accuracy'), '.1f')} points on average, calibration error by "
        f"{span(change('ece'), '.3f')}, and entropy by {span(change('entropy'), '.2f')} nats."
    )
