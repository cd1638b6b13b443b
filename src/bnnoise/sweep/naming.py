"""Names a sweep, so that MLflow's pages can show its runs apart from those of other sweeps.

A run has the name of the last sweep that asked for it, whether that sweep trained or skipped it.
"""

from collections.abc import Iterator
from datetime import UTC, datetime

from bnnoise.study.identity import digest
from bnnoise.sweep.plan import Job
from bnnoise.tracking.queries import LoggedRun
from bnnoise.tracking.store import KEY_TAG, SWEEP_TAG, Store


def name_sweep(jobs: list[Job], waiting: list[Job], store: Store) -> str:
    """Return the time with a digest of the jobs, so that later sweeps sort last.

    A command that resumes the latest sweep keeps its name, and need not write to finished runs.
    """
    asked = sorted((job.key, str(job.code)) for job in jobs)
    ending = digest(repr(asked).encode())[:8]
    if len(waiting) < len(jobs) and not any(job.settings.rerun for job in waiting):
        names = (run.tags.get(SWEEP_TAG, "") for _, run in _finished_runs(jobs, store))
        if (latest := max(names, default="")).endswith(ending):
            return latest
    return f"{datetime.now(UTC):%Y%m%d-%H%M%S.%f}-{ending}"


def tag_skipped_runs(jobs: list[Job], store: Store, sweep: str) -> None:
    """Give a sweep's name to the newest finished run of each of these jobs."""
    newest = {(name, run.tags.get(KEY_TAG)): run for name, run in _finished_runs(jobs, store)}
    for job in jobs:
        run = newest.get((job.settings.tracking.experiment, job.key))
        if run and run.tags.get(SWEEP_TAG) != sweep:
            store.log(run.run_id, tags={SWEEP_TAG: sweep})


def _finished_runs(jobs: list[Job], store: Store) -> Iterator[tuple[str, LoggedRun]]:
    """Yield each experiment of the jobs with each of its finished runs, oldest first."""
    for name in {job.settings.tracking.experiment for job in jobs}:
        if experiment_id := store.find_experiment(name):
            yield from ((name, run) for run in store.logged(experiment_id, "FINISHED"))
