"""Checks every run of a command before any of them starts."""

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from bnnoise.cli.composition import Composer, quoted
from bnnoise.cli.preparation import make_method, make_settings, read_table, table_key
from bnnoise.data.dataset import Dataset, is_categorical
from bnnoise.data.reading.sources import tables_in
from bnnoise.errors import InputError
from bnnoise.noise.corruption import class_flips
from bnnoise.study.run import check_feasible
from bnnoise.study.settings import Settings, code_hash


@dataclass
class Job:
    overrides: list[str]
    settings: Settings
    code: str
    key: str = ""
    table_bytes: int = 0


def compose_jobs(composer: Composer, runs: list[list[str]]) -> list[Job]:
    """Checks all that can be checked without reading a table."""
    jobs = []
    for run in runs:
        for overrides, settings in _for_each_table(composer, run):
            jobs.append(Job(overrides, settings, code_hash(make_method(settings))))
    noises = [job.settings.noise for job in jobs]
    if any(n.matrix or n.class_rates for n in noises) and all(n.labels != "class" for n in noises):
        raise InputError("noise.matrix and noise.class_rates need noise.labels=class. Add that.")
    return jobs


def _for_each_table(composer: Composer, run: list[str]) -> Iterator[tuple[list[str], Settings]]:
    settings = make_settings(composer.config(run))
    folder = Path(settings.data.path or "").expanduser()
    if not settings.data.path or not folder.is_dir():
        yield run, settings
        return
    others = [override for override in run if not override.startswith("data.path=")]
    for table in tables_in(folder):
        yield from _for_each_table(composer, [*others, quoted("data.path", str(table))])


def check_tables(jobs: list[Job]) -> list[Job]:
    """Reads each table once, and says how. Returns the distinct jobs, table by table."""
    by_table: dict[tuple, list[Job]] = {}
    for job in jobs:
        by_table.setdefault(table_key(job.settings.data), []).append(job)
    distinct = {}
    for table, its_jobs in by_table.items():
        dataset, checked = read_table(*table), set()
        print(dataset.describe())
        if any(job.settings.noise.features == "gaussian" for job in its_jobs) and all(
            is_categorical(column) for _, column in dataset.features.items()
        ):
            print("  Warning: gaussian noise changes only numbers, and this table has none.")
        size = int(dataset.features.memory_usage().sum())
        for job in its_jobs:
            _apply_class_rates_as_given(job, dataset)
            settings = job.settings
            question = settings.data, settings.noise.labels == "class" and repr(settings.noise)
            if question not in checked:
                checked.add(question)
                check_feasible(settings, dataset)
            job.key, job.table_bytes = settings.key(dataset.content_hash), size
            distinct[job.key, settings.tracking.experiment] = job
    return list(distinct.values())


def _apply_class_rates_as_given(job: Job, dataset: Dataset) -> None:
    """With class rates and no overall rate, the user means the class rates as they stand."""
    noise = job.settings.noise
    rate_given = noise.rate or any(
        override.startswith(("noise.rate=", "noise.label_rate=")) for override in job.overrides
    )
    if noise.labels != "class" or not (noise.matrix or noise.class_rates) or rate_given:
        return
    if noise.type != "features" and noise.label_rate is None:
        flips = class_flips(dataclasses.replace(noise, as_given=True), dataset)
        rate = round(float(flips.sum(1)[dataset.labels].mean()), 4)
        changes = {"as_given": True, "type": "labels", "rate": rate}
        job.settings.noise = dataclasses.replace(noise, **changes)  # type: ignore[arg-type]
        job.overrides = [*job.overrides, *(f"noise.{k}={v}" for k, v in changes.items())]
