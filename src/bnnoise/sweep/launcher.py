"""Sends jobs to Hydra's launcher, shows their progress, and carries on when a worker dies."""

import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event, Lock, Thread
from typing import Any

from hydra.core.utils import JobReturn
from omegaconf import DictConfig

from bnnoise.methods.linear.method import LinearMethod
from bnnoise.parallel import affordable_workers, start_worker
from bnnoise.sweep import hydra_adapter
from bnnoise.sweep.cluster import ClusterLauncher, JobDied
from bnnoise.sweep.composition import Composer, on_cluster
from bnnoise.sweep.direct_launcher import DirectLauncher, jobs_need_hydra
from bnnoise.sweep.instantiation import make_method
from bnnoise.sweep.plan import Job
from bnnoise.sweep.progress import Progress
from bnnoise.sweep.worker import Outcome, Task, failure, for_hydra, leave_order, perform
from bnnoise.sweep.worker_processes import own_workers
from bnnoise.tracking.recording import close_abandoned
from bnnoise.tracking.store import Store


def run_alone(composer: Composer, job: Job, store: Store, progress: Progress) -> Outcome:
    """Do one run in this process, with the callbacks and the folder of Hydra's single run."""
    returned = hydra_adapter.run_in_this_process(
        composer.hydra,
        composer.whole_config(job.overrides),
        lambda _: for_hydra(perform(job.settings, store, job.source, job.sweep)),
    )
    outcome = _outcome(returned)
    _announce(job, outcome, progress)
    return outcome


def _outcome(returned: JobReturn) -> Outcome:
    value = hydra_adapter.value_of(returned)
    return failure(value) if isinstance(value, Exception) else value


def _announce(job: Job, outcome: Outcome, progress: Progress) -> None:
    progress.say(outcome_line(job, outcome))
    for message in outcome.warnings:
        progress.warn(message)
    progress.advance()


def _launch_order(jobs: list[Job]) -> list[int]:
    """Order the jobs so that each PyMC method's first run leads.

    That run compiles the model, and meanwhile the other workers have other runs to do.
    """
    firsts: dict[str, int] = {}
    for index, job in enumerate(jobs):
        if job.table == jobs[0].table and isinstance(make_method(job.settings), LinearMethod):
            firsts.setdefault(job.settings.method.name, index)
    return list(dict.fromkeys([*firsts.values(), *range(len(jobs))]))


class Sweep:
    """Runs jobs through Hydra's launcher until each has an outcome.

    A launcher returns nothing until all its jobs have ended. So workers leave small files, called
    notes, when they start and end a job, and a thread here reads them (see `worker.Task`).
    """

    def __init__(self, jobs: list[Job], store: Store, progress: Progress | None = None) -> None:
        self.jobs, self.store, self.progress = jobs, store, progress or Progress()
        self.outcomes: dict[int, Outcome] = {}
        # A job that is launched again gets a new number. This maps numbers to jobs.
        self._launched: list[int] = []
        self._settling = Lock()

    def run(self, hydra: Any, config: DictConfig, import_paths: list[str]) -> list[Outcome]:
        """Do all jobs through the config's launcher, and return their outcomes in order."""
        with self._watching_notes(), self.progress.bar(len(self.jobs)):
            task = Task(self.store.uri, self._notes, import_paths, self.store.folder)
            with hydra_adapter.multirun_launcher(hydra, config, task) as launcher:
                if hasattr(launcher, "joblib"):
                    self._configure(launcher.joblib)
                # The user's own config files could set Hydra up anew for each job.
                needs_hydra = import_paths or jobs_need_hydra(config)
                if on_cluster(config):
                    launcher = ClusterLauncher(launcher)
                elif not needs_hydra:
                    launcher = DirectLauncher(launcher.joblib, task)
                try:
                    with own_workers():
                        self._launch_until_done(launcher)
                finally:
                    self._close_abandoned()
        return [self.outcomes[index] for index in range(len(self.jobs))]

    def _configure(self, options: dict[str, Any]) -> None:
        """Size the joblib launcher's pool by the cores and the free memory."""
        if options["n_jobs"] == -1:
            largest = max(job.table_bytes for job in self.jobs)
            options["n_jobs"] = affordable_workers(len(self.jobs), largest)
        options.update(batch_size=1, initializer=start_worker, initargs=(os.getpid(),))

    def _launch_until_done(self, launcher: Any) -> None:
        """Launch the waiting jobs. After a worker's death, retry each interrupted job alone."""
        order = _launch_order(self.jobs)
        while waiting := [index for index in order if index not in self.outcomes]:
            first = len(self._launched)
            error = self._launch(launcher, waiting)
            if error is None:
                continue
            suspects = self._interrupted(first)
            if not suspects and self.outcomes.keys().isdisjoint(waiting):
                # No run began: a worker was killed as it started, or the launcher cannot work.
                self.progress.warn(f"The launcher failed with {failure(error).detail}")
                if self._launch(launcher, waiting[:1]):
                    self.outcomes |= dict.fromkeys(waiting, failure(error))
            for index in suspects:
                if error := self._launch(launcher, [index]):
                    cause = f"its worker died, perhaps out of memory ({type(error).__name__})"
                    self._settle(index, Outcome("failed", cause))

    def _launch(self, launcher: Any, indices: list[int]) -> Exception | None:
        """Launch some jobs, and return the error that cut the launch short, if any did."""
        first = len(self._launched)
        self._launched += indices
        for number, index in enumerate(indices, first):
            job = self.jobs[index]
            leave_order(self._notes, number, job.settings, job.source, job.sweep)
        try:
            returns = launcher.launch([self.jobs[index].overrides for index in indices], first)
        except Exception as error:
            self._read_notes()
            return error
        self._read_notes()
        death = None
        for index, returned in zip(indices, returns, strict=True):
            if isinstance(value := hydra_adapter.value_of(returned), JobDied):
                death = value
            else:
                self._settle(index, _outcome(returned))
        return death

    def _interrupted(self, first: int = 0) -> list[int]:
        """List the jobs that started, from launch number `first` on, and have no outcome."""
        numbers = sorted(int(note.stem) for note in self._notes.glob("*.started"))
        started = [self._launched[number] for number in numbers if number >= first]
        return [index for index in started if index not in self.outcomes]

    def _close_abandoned(self) -> None:
        """Mark the runs that dead workers left running in the store as killed."""
        if self.store.database is None and len(self.outcomes) < len(self.jobs):
            return  # Ctrl-C must not wait on a server that may be down.
        failed = [index for index, outcome in self.outcomes.items() if outcome.state == "failed"]
        for job in (self.jobs[index] for index in {*failed, *self._interrupted()}):
            with suppress(Exception), self.store.lock(job.key).acquire(timeout=1):
                experiment = self.store.experiment_id(job.settings.tracking.experiment)
                close_abandoned(self.store, experiment, job.key)

    def _settle(self, index: int, outcome: Outcome) -> None:
        """Record a job's outcome and print it, unless it has one already."""
        with self._settling:
            if index not in self.outcomes:
                self.outcomes[index] = outcome
                _announce(self.jobs[index], outcome, self.progress)

    def _read_notes(self) -> None:
        for note in sorted(self._notes.glob("*.ended")):
            with suppress(FileNotFoundError):
                self._settle(
                    self._launched[int(note.stem)], Outcome(**json.loads(note.read_text()))
                )
                note.unlink()
                note.with_suffix(".started").unlink()

    @contextmanager
    def _watching_notes(self) -> Iterator[None]:
        """Read the workers' notes in a thread. They lie in a folder that a cluster shares."""
        parent, over = self.store.folder / "locks", Event()
        parent.mkdir(parents=True, exist_ok=True)
        errors: list[Exception] = []

        def watch() -> None:
            try:
                while not over.wait(0.2):
                    self._read_notes()
            except Exception as error:
                # Only the caller's thread can report it, such as a closed pipe.
                errors.append(error)

        with tempfile.TemporaryDirectory(dir=parent, ignore_cleanup_errors=True) as notes:
            self._notes = Path(notes)
            watcher = Thread(target=watch, daemon=True)
            watcher.start()
            try:
                yield
            finally:
                over.set()
                watcher.join()
        if errors:
            raise errors[0]


def outcome_line(job: Job, outcome: Outcome) -> str:
    """Describe how a job ended, in one line."""
    return f"{outcome.state} {job.settings.run_name}: {outcome.detail}"
