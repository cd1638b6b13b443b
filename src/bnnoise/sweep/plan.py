"""Checks every run of a sweep before any of them starts."""

import dataclasses
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bnnoise.data.array_columns import split_arrays
from bnnoise.data.dataset import Dataset
from bnnoise.data.ground_truth import GroundTruth, truth_file
from bnnoise.data.io.sources import is_image_folder, printable, source_file, tables_in
from bnnoise.data.read_options import ReadOptions
from bnnoise.data.task import Task
from bnnoise.errors import InputError
from bnnoise.methods.neural.method import check_device
from bnnoise.noise.corruption import check_feature_noise, class_flips
from bnnoise.study.revisions import Code
from bnnoise.study.run import check_feasible
from bnnoise.study.settings import DataSettings, Settings
from bnnoise.sweep.composition import Composer
from bnnoise.sweep.instantiation import (
    make_method,
    make_settings,
    method_code,
    read_table,
    settings_before_reading,
    table_key,
)
from bnnoise.sweep.networks import check_network, notes_on_network
from bnnoise.sweep.quoting import quoted
from bnnoise.sweep.tasks import AS_REGRESSION


@dataclass
class Job:
    """One planned run.

    `source` is the path that opens its table. The path in its settings is for people to read, and
    may be spelled otherwise. `sweep` is the name of its sweep. `as_given` are the overrides without
    any that assume a task, until the table has been read.
    """

    overrides: list[str]
    settings: Settings
    code: Code
    key: str = ""
    table_bytes: int = 0
    source: str | None = None
    sweep: str = ""
    notes: list[str] = dataclasses.field(default_factory=list)
    as_given: list[str] | None = None

    @property
    def table(self) -> tuple[str | None, ReadOptions, str | None, GroundTruth]:
        """What decides how the table is read, as the arguments of `read_table`."""
        _, options, name, scoring = table_key(self.settings.data)
        if self.as_given is not None:
            options = dataclasses.replace(options, task=None)
        return self.source, options, name, scoring


def compose_jobs(composer: Composer, runs: list[list[str]]) -> list[Job]:
    """Make the runs' jobs, checking all that can be checked without reading a table."""
    jobs = [job for run in runs for job in _for_each_table(composer, run)]
    noises = [job.settings.noise for job in jobs]
    if any(n.matrix or n.class_rates for n in noises) and all(n.labels != "class" for n in noises):
        raise InputError("noise.matrix and noise.class_rates need noise.labels=class. Add that.")
    return jobs


def _for_each_table(composer: Composer, run: list[str]) -> Iterator[Job]:
    """Yield a run's job, or a job for each table if `data.path` is a folder of tables."""
    assumed, settings = settings_before_reading(composer, run)
    config = composer.config(assumed)
    source = str(config["data"]["path"]) if settings.data.path else settings.data.path
    folder = os.path.expanduser(source or "")
    if not os.path.isdir(folder) or is_image_folder(Path(folder)):
        notes = notes_on_network(config, settings, run)
        as_given = None if assumed is run else run
        yield Job(
            assumed, settings, method_code(settings), source=source, notes=notes, as_given=as_given
        )
        return
    others = [override for override in run if not override.startswith("data.path=")]
    for table in _tables_to_train_on(Path(folder), settings.data):
        overrides = [*others, quoted("data.path", str(table))]
        if table.parent != Path(folder) and not config["data"]["name"]:
            overrides.append(quoted("data.name", printable(table.parent.name)))
        yield from _for_each_table(composer, overrides)


def _tables_to_train_on(folder: Path, data: DataSettings) -> list[Path]:
    """List a folder's tables, without the files of true labels or of rows to score."""
    tables = tables_in(folder)
    truths = {table: truth_file(data.truth, str(table)) for table in tables}
    lacking = [
        table
        for table, file in truths.items()
        if not file or file != source_file(table.parent / str(data.truth))
    ]
    if 0 < len(lacking) < len(truths):
        raise InputError(f"There is no {data.truth} beside {lacking[0]}, as beside other tables.")
    others = (
        *truths.values(),
        source_file(data.test_path),
        source_file(data.ood_path),
        source_file(data.splits),
    )
    scored_on = {file.resolve() for file in others if file}
    if chosen := [table for table in tables if table.resolve() not in scored_on]:
        return chosen
    raise InputError(
        f"{folder} holds no table but {tables[0].name}, which is to be scored on. If its "
        "subfolders are classes of images, move that file out."
    )


def check_devices(settings: Settings) -> None:
    """Refuse a device that this machine lacks. Call it on the machine that will train."""
    check_device(settings.device)
    if hasattr(method := make_method(settings), "check_settings"):
        method.check_settings()


def check_tables(
    jobs: list[Job],
    say: Callable[[str], object] = print,
    trains_here: bool = True,
    composer: Composer | None = None,
) -> list[Job]:
    """Read each table once, and say how. Return the distinct jobs, table by table.

    The `composer` makes a job anew if its table turns out to have another task than was assumed.
    """
    by_table: dict[tuple, list[Job]] = {}
    for job in jobs:
        by_table.setdefault(job.table, []).append(job)
    distinct: dict[tuple[str, str], Job] = {}
    for table, its_jobs in by_table.items():
        device = its_jobs[0].settings.device if trains_here else "cpu"
        dataset = read_table(*table, device)
        checked: set[tuple[Any, ...]] = set()
        say(dataset.describe())
        if composer:
            its_jobs[:] = [_with_task(composer, job, dataset.task) for job in its_jobs]
        for warning in _feature_noise_warnings(dataset, [job.settings for job in its_jobs]):
            say(f"  Warning: {warning}")
        if dataset.source and dataset.truth is None and dataset.test is None:
            figure = "accuracy on true ones" if dataset.classes else "error without gross errors"
            say(
                "  Scores are against this table's labels, which nobody has checked here. If some "
                f"are wrong, bnnoise fit estimates the {figure}."
            )
        size = _bytes_of(dataset)
        # `str` leaves out the parts at revision 1, which decide whether base models are fitted.
        codes = {repr(job.code): job.code for job in its_jobs}
        codes = {text: code.on_table(dataset.features) for text, code in codes.items()}
        for job in its_jobs:
            _state_overall_rate(job, dataset)
            settings = job.settings
            if settings.data.ood_classes:
                # However they were spelled and ordered, the same classes make the same run.
                held_out = dataset.ood.classes if dataset.ood else ()
                settings.data = dataclasses.replace(settings.data, ood_classes=held_out)
            # Of the noise models, only `class` has settings that must fit the table.
            class_noise = repr(settings.noise) if settings.noise.labels == "class" else None
            fixed_split = settings.seed if settings.data.splits else None
            if (settings.data, class_noise, fixed_split) not in checked:
                checked.add((settings.data, class_noise, fixed_split))
                check_feasible(settings, dataset)
            if settings.network and (choice := _network_choice(settings)) not in checked:
                checked.add(choice)
                check_network(settings, make_method(settings), dataset)
            job.key, job.table_bytes = settings.key(dataset.content_hash), size
            job.code = codes[repr(job.code)]
            if twin := distinct.get((job.key, settings.tracking.experiment)):
                settings.metrics |= twin.settings.metrics
            distinct[job.key, settings.tracking.experiment] = job
    for note in dict.fromkeys(note for job in distinct.values() for note in job.notes):
        say(f"Note: {note}")
    return list(distinct.values())


def _with_task(composer: Composer, job: Job, task: Task) -> Job:
    """Return the job under its table's task, or refuse settings that have no meaning there."""
    if job.settings.data.chosen_task is task:
        return dataclasses.replace(job, as_given=None)
    overrides = [*job.overrides, AS_REGRESSION] if job.as_given is None else job.as_given
    config = composer.config(overrides)
    settings = make_settings(config)
    notes = notes_on_network(config, settings, overrides)
    return Job(overrides, settings, method_code(settings), source=job.source, notes=notes)


def _feature_noise_warnings(dataset: Dataset, runs: list[Settings]) -> Iterator[str]:
    """Warn of feature noise that does not do what it seems to, and refuse any that cannot apply."""
    noises = [settings.noise for settings in runs]
    only_categories = all(dataset.features.dtypes == "category")
    if only_categories and any(noise.features == "gaussian" for noise in noises):
        yield "gaussian noise changes only numbers, and this table has none."
    applied = {n.features: n for n in noises if n.rate_for_features or n.test_rate}
    for noise in applied.values():
        check_feature_noise(noise, dataset)
    schema = dataset.schema
    if applied and schema and schema.image_column and schema.readings[schema.image_column].embedder:
        yield (
            "feature noise changes the numbers of the embeddings, and not the images. To corrupt "
            "the pixels, leave data.embedder out. For label noise alone, set noise.type=labels."
        )


def _bytes_of(dataset: Dataset) -> int:
    """Return the features' size, counting a pixel as the four bytes that it takes once encoded."""
    others, arrays = split_arrays(dataset.features)
    return int(others.memory_usage().sum()) + sum(4 * array.size for array in arrays.values())


def _network_choice(settings: Settings) -> tuple[Any, ...]:
    """Pick the settings that decide whether a network can be used."""
    return settings.data, settings.method.name, settings.method.encoding, repr(settings.network)


def _state_overall_rate(job: Job, dataset: Dataset) -> None:
    """Log class rates that apply as they stand with the overall rate that they come to."""
    given = job.settings.noise
    if given.rate or any(override.startswith("noise.rate=") for override in job.overrides):
        return
    if (noise := given.without_rate()).only_class_rates:
        rate = round(float(class_flips(noise, dataset).sum(1)[dataset.labels].mean()), 4)
        job.settings.noise = dataclasses.replace(noise, as_given=True, type="labels", rate=rate)
