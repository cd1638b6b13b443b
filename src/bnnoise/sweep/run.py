"""Takes a composed sweep from its checks to its last run."""

from collections import Counter
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from omegaconf import DictConfig

from bnnoise.data.ground_truth import truth_file
from bnnoise.data.io.sources import source_file
from bnnoise.sweep import instantiation
from bnnoise.sweep.composition import Composer, is_multirun, on_cluster
from bnnoise.sweep.launcher import Sweep, outcome_line, run_alone
from bnnoise.sweep.naming import name_sweep, tag_skipped_runs
from bnnoise.sweep.plan import Job, check_devices, check_tables, compose_jobs
from bnnoise.sweep.progress import Progress
from bnnoise.sweep.resume import unfinished
from bnnoise.sweep.worker import Outcome, failure
from bnnoise.sweep.worker_processes import forked_workers
from bnnoise.tracking.store import Store


@dataclass
class Summary:
    """How a sweep went.

    `jobs` are all that were asked for, and `outcomes` cover those that were not finished before.
    `name` is the sweep's, which its runs have as a tag.
    """

    store: Store
    jobs: list[Job]
    outcomes: list[tuple[Job, Outcome]]
    name: str = ""

    @property
    def failures(self) -> list[str]:
        """A line for each failed run, with its error and its overrides."""
        failed = [(job, how) for job, how in self.outcomes if how.state == "failed"]
        return [f"{outcome_line(job, how)} [{' '.join(job.overrides)}]" for job, how in failed]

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
    fork: bool = False,
    name: str = "",
) -> Summary:
    """Check the runs, and do the unfinished ones.

    `describe` prints how each table was read. With a `name`, the runs continue that sweep.
    """
    instantiation.forget()
    jobs, store = compose_jobs(composer, runs), Store()
    # A cluster's nodes have other devices than this machine, and check for themselves.
    trains_here = not (on_cluster(config) and is_multirun(config))
    if trains_here:
        for job in jobs:
            check_devices(job.settings)
    # A server is tried before a long read. The embedded store is made only for good input.
    if not store.database:
        store.open()
    jobs = check_tables(jobs, progress.say if describe else lambda _: None, trains_here, composer)
    if store.database:
        store.open()
    waiting = unfinished(jobs, store, progress.say)
    name = name or name_sweep(jobs, waiting, store)
    for job in waiting:
        job.sweep = name
    if config.hydra.job.chdir:
        for job in waiting:
            _make_paths_absolute(job)

    outcomes = []
    if len(waiting) == 1 and not is_multirun(config):
        outcomes = [run_alone(composer, waiting[0], store, progress)]
    elif waiting:
        if not fork:
            # Each worker reads the table for itself, so this process need not hold it.
            instantiation.read_table.cache_clear()
        methods = (instantiation.make_method(job.settings) for job in waiting)
        with forked_workers(methods) if fork else nullcontext():
            sweep = Sweep(waiting, store, progress)
            outcomes = sweep.run(composer.hydra, config, composer.import_paths)
    instantiation.read_table.cache_clear()
    summary = Summary(store, jobs, list(zip(waiting, outcomes, strict=True)), name)
    progress.say(str(summary))
    tried = {id(job) for job, outcome in summary.outcomes if outcome.state != "skipped"}
    if skipped := [job for job in jobs if id(job) not in tried]:
        # This comes last, since forked workers must not inherit a connection to the store.
        try:
            tag_skipped_runs(skipped, store, name)
        except Exception as error:
            progress.warn(f"MLflow's view may lack the skipped runs. {failure(error).detail}")
    return summary


def _make_paths_absolute(job: Job) -> None:
    """Let a job find its files after Hydra has changed the working folder."""
    if file := source_file(job.source):
        job.source = str(file)
    data = job.settings.data
    files = {"test_path": source_file(data.test_path), "truth": truth_file(data.truth, job.source)}
    files["ood_path"] = source_file(data.ood_path)
    files["splits"] = Path(data.splits).expanduser() if data.splits else None
    found: dict[str, Any] = {key: str(file.absolute()) for key, file in files.items() if file}
    job.settings.data = replace(data, **found)
