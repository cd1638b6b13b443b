"""A composed sweep from its checks to its last run."""

from collections import Counter
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any

from omegaconf import DictConfig

from bnnoise.data.reading.sources import source_file
from bnnoise.data.scoring import truth_file
from bnnoise.sweep import preparation
from bnnoise.sweep.composition import Composer, is_multirun, on_cluster
from bnnoise.sweep.launching import Sweep, outcome_line, run_alone
from bnnoise.sweep.planning import Job, check_devices, check_tables, compose_jobs
from bnnoise.sweep.process import Preload
from bnnoise.sweep.progress import Progress
from bnnoise.sweep.resuming import unfinished
from bnnoise.sweep.worker import Outcome
from bnnoise.tracking import scribe
from bnnoise.tracking.store import Store


@dataclass
class Summary:
    """`jobs` are all that were asked for, and `outcomes` those that were not finished before."""

    store: Store
    jobs: list[Job]
    outcomes: list[tuple[Job, Outcome]]

    @property
    def failures(self) -> list[str]:
        failed = [each for each in self.outcomes if each[1].state == "failed"]
        return [f"{outcome_line(job, why)} [{' '.join(job.overrides)}]" for job, why in failed]

    def __str__(self) -> str:
        states = Counter(outcome.state for _, outcome in self.outcomes)
        skipped = len(self.jobs) - states["finished"] - states["failed"]
        return (
            f"{states['finished']} finished, {skipped} skipped, {states['failed']} failed. "
            f"The runs are in {self.store}."
        )


def execute(
    composer: Composer,
    config: DictConfig,
    runs: list[list[str]],
    progress: Progress,
    describe: bool = True,
    preload: Preload | None = None,
) -> Summary:
    preparation.forget()
    jobs, store = compose_jobs(composer, runs), Store()
    for job in [] if on_cluster(config) and is_multirun(config) else jobs:
        check_devices(job.settings)
    # A server is tried before a long read. The embedded store is made only for good input.
    if not store.database:
        store.open()
    jobs = check_tables(jobs, progress.say if describe else lambda _: None)
    if store.database:
        if preload and scribe.address and not store.database.exists():
            # All runs are to do, and the scribe may still be making a blank store.
            preload(composer.method_targets(runs))
        store.open()
    waiting = unfinished(jobs, store, progress.say)
    for job in waiting if config.hydra.job.chdir else []:
        if file := source_file(job.source):
            job.source = str(file)
        data = job.settings.data
        files = {
            "test_path": source_file(data.test_path),
            "truth": truth_file(data.truth, job.source),
        }
        found: dict[str, Any] = {key: str(file.absolute()) for key, file in files.items() if file}
        job.settings.data = replace(data, **found)

    outcomes = []
    if len(waiting) == 1 and not is_multirun(config):
        if preload:
            preload(composer.method_targets([waiting[0].overrides]))
        outcomes = [run_alone(composer, waiting[0], store, progress)]
    elif waiting:
        preparation.read_table.cache_clear()
        with scribe.scribing(for_workers=True) if preload else nullcontext():
            if preload:
                methods = composer.method_targets([job.overrides for job in waiting])
                preload([*methods, *[scribe.MLFLOW] * (not scribe.address)])
            outcomes = Sweep(waiting, store, progress).run(
                composer.hydra, config, composer.import_paths
            )
    preparation.read_table.cache_clear()
    summary = Summary(store, jobs, list(zip(waiting, outcomes, strict=True)))
    progress.say(str(summary))
    return summary
