"""Tunes settings with Hydra's Optuna sweeper. Each trial is an ordinary, tracked run."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hydra.core.override_parser.types import Override
from hydra.core.utils import JobReturn
from omegaconf import DictConfig

from bnnoise.errors import InputError
from bnnoise.plural import counted
from bnnoise.sweep.composition import Composer
from bnnoise.sweep.hydra_adapter import job_return, optuna_sweeper
from bnnoise.sweep.progress import Progress
from bnnoise.sweep.results import runs_of
from bnnoise.sweep.run import Summary, execute
from bnnoise.tracking.store import Store

_VALIDATION_SIZE = 0.2
_NOT_TUNED = ("seed", "noise", "data", "objective", "metrics", "tracking", "protocol")


def search(composer: Composer, config: DictConfig, progress: Progress) -> Summary:
    """Run the trials, and print the best one's settings.

    The sampler is seeded, so the same command proposes the same trials and skips those that are
    finished.
    """
    sweeper = config.hydra.sweeper
    given, sweeper.params = composer.of_runs(sweeper.params), None
    swept = [each for each in given if each.is_sweep_override()]
    fixed = [each.input_line or "" for each in given if not each.is_sweep_override()]
    shared = composer.config([each for each in fixed if "method" not in each.partition("=")[0]])
    if not shared["data"]["validation_size"]:
        fixed.append(f"data.validation_size={_VALIDATION_SIZE}")
    direction = "maximize" if shared["objective"] == "validation_accuracy" else "minimize"
    _check(sweeper, swept, direction)

    sweeper.direction = direction
    if "seed" in sweeper.sampler and sweeper.sampler.seed is None:
        sweeper.sampler.seed = shared["seed"]
    Path(config.hydra.sweep.dir).mkdir(parents=True, exist_ok=True)
    trials = _Trials(composer, config, fixed, shared["objective"], progress)
    logging.getLogger("optuna").setLevel(logging.WARNING)
    with suppress(_TrialFailed):
        optuna_sweeper(composer.hydra, config, trials).sweep([each.input_line for each in swept])
    if trials.values:
        best_of = max if direction == "maximize" else min
        best, value = best_of(trials.values.items(), key=lambda trial: trial[1])
        progress.say(
            f"The best of {counted(len(trials.values), 'trial')} has a {shared['objective']} of "
            f"{value:.4f}: {' '.join(best)}"
        )
    return trials.summary


def _check(sweeper: DictConfig, swept: list[Override], direction: str) -> None:
    """Refuse a search that cannot work, or that would tune the data instead of the method."""
    for each in swept:
        if (key := each.key_or_group).partition(".")[0] in _NOT_TUNED:
            raise InputError(f"A search would pick the easiest {key}. Give it one value.")
        if each.is_interval_sweep():
            span: Any = each.value()
            if not span.start < span.end or ("log" in span.tags and span.start <= 0):
                raise InputError(f"{each.input_line} must rise, and on a log scale start above 0.")
    if not swept and not sweeper.custom_search_space:
        raise InputError(
            "There is nothing to tune. Add a range, as in 'method.dropout=interval(0,0.7)'."
        )
    if sweeper.n_trials < 1 or sweeper.n_jobs < 1:
        raise InputError("hydra.sweeper.n_trials and n_jobs must be at least 1.")
    if sweeper.storage:
        raise InputError("A search resumes from MLflow's store. Leave hydra.sweeper.storage out.")
    if getattr(sweeper.direction, "name", sweeper.direction) not in ("minimize", direction):
        raise InputError("The objective sets the direction. Use objective=validation_accuracy.")


class _TrialFailed(Exception):
    """A trial's runs failed. The sweeper raises it once more have failed than it allows."""


@dataclass
class _Trials:
    """The launcher that Optuna's sweeper is given. It runs each batch of trials as a sweep.

    A trial's value is the mean over its runs, since a folder of tables makes several.
    """

    composer: Composer
    config: DictConfig
    fixed: list[str]
    objective: str
    progress: Progress
    summary: Summary = field(default_factory=lambda: Summary(Store(), [], []))
    values: dict[tuple[str, ...], float] = field(default_factory=dict)

    def launch(self, batch: Sequence[Sequence[str]], initial_job_idx: int) -> list[JobReturn]:
        runs = [[*self.fixed, *trial] for trial in batch]
        is_first = initial_job_idx == 0
        done = execute(
            self.composer,
            self.config,
            runs,
            self.progress,
            describe=is_first,
            name=self.summary.name,
        )
        self.summary.name = done.name
        self.summary.jobs += done.jobs
        self.summary.outcomes += done.outcomes
        return [self._returned(tuple(trial), done) for trial in batch]

    def _returned(self, trial: tuple[str, ...], done: Summary) -> JobReturn:
        jobs = [job for job in done.jobs if set(trial) <= set(job.overrides)]
        found = runs_of(jobs, done.store)
        if not jobs or len(found) < len(jobs):
            return job_return(_TrialFailed(), trial)
        self.values[trial] = float(found[self.objective].mean())
        return job_return(self.values[trial], trial)
