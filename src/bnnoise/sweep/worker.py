"""Does one run in a worker, at most once, and reports how it went."""

import json
import os
import sys
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from typing import Literal

import yaml
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from bnnoise.data import task as tasks
from bnnoise.data.columns.numeric_target import short_number
from bnnoise.errors import BnnoiseWarning
from bnnoise.methods.registry import colour
from bnnoise.parallel import collect_garbage_rarely, one_thread, use_one_thread
from bnnoise.study.any_method import default_params
from bnnoise.study.run import run
from bnnoise.study.settings import Settings
from bnnoise.sweep.instantiation import make_method, method_code, read_table, table_key
from bnnoise.sweep.plan import check_devices
from bnnoise.sweep.plugins import make_plugins
from bnnoise.tracking.recording import record
from bnnoise.tracking.store import COLOUR_TAG, DATA_TAG, KEY_TAG, SWEEP_TAG, Store, code_tags

_store = cache(Store)


@dataclass(frozen=True)
class Outcome:
    """How a job ended, with a short `detail` and the warnings that it gave."""

    state: Literal["finished", "skipped", "failed"]
    detail: str = ""
    warnings: list[str] = field(default_factory=list)


class RunFailed(Exception):
    """A job failed. It is raised to Hydra, so that callbacks see the failure."""


def perform(
    settings: Settings, store: Store, source: str | None = None, sweep: str = ""
) -> Outcome:
    """Do a run and record it, unless it is finished. `source` and `sweep` are as in `Job`."""
    started = time.perf_counter()
    try:
        path, options, name, scoring = table_key(settings.data)
        check_devices(settings)
        dataset = read_table(source or path, options, name, scoring, settings.device)
        method, code = make_method(settings), method_code(settings).on_table(dataset.features)
        key = settings.key(dataset.content_hash)
        # Only the threads of libraries that are loaded can be limited.
        import_module(getattr(method, "engine", "sklearn"))
        # Another command may be on the same run. Then this one waits, and finds it finished.
        with store.lock(key):
            experiment = store.experiment_id(settings.tracking.experiment)
            if not settings.rerun and (key, str(code)) in store.finished(experiment, key):
                return Outcome("skipped", "another command finished it")
            tags = {KEY_TAG: key, DATA_TAG: dataset.content_hash, **code_tags(code)}
            tags |= {COLOUR_TAG: colour(settings.method.name), SWEEP_TAG: sweep}
            work = partial(run, settings, dataset, method, make_plugins(settings))
            params = settings.params() | default_params(method, settings)
            with one_thread(), _our_warnings() as said:
                result = record(store, experiment, settings.run_name, params, tags, work)
    except Exception as error:
        return failure(error)
    seconds = time.perf_counter() - started
    if dataset.task is tasks.Task.REGRESSION:
        detail = f"RMSE {short_number(result.metrics['rmse'])} in {seconds:.1f} s"
    else:
        detail = f"accuracy {result.metrics['accuracy']:.2%} in {seconds:.1f} s"
    # Runs that differ in their loss or their likelihood share a name.
    for name, usual in (("loss", "ce"), ("likelihood", "gaussian")):
        if (value := params.get(f"method.{name}", usual)) != usual:
            detail += f", with {name}={value}"
    return Outcome("finished", detail, said)


@contextmanager
def _our_warnings() -> Iterator[list[str]]:
    """Collect bnnoise's warnings, which the command prints once. Others show as usual."""
    said: list[str] = []
    with warnings.catch_warnings():
        show = warnings.showwarning

        def keep(message: Warning | str, category: type[Warning], *place: object) -> None:
            if issubclass(category, BnnoiseWarning):
                said.append(str(message))
            else:
                show(message, category, *place)  # type: ignore[arg-type]

        warnings.simplefilter("always", BnnoiseWarning)
        warnings.showwarning = keep  # type: ignore[assignment]
        yield said


def failure(error: BaseException) -> Outcome:
    """Describe an error in one line, as a failed job's outcome."""
    if isinstance(error, RunFailed):
        return Outcome("failed", str(error))
    # MLflow wraps a database's own words, such as "disk is full", in advice for programmers.
    error = getattr(error.__cause__, "orig", error)
    first_line = str(error).strip().partition("\n")[0]
    return Outcome("failed", f"{type(error).__name__}: {first_line}")


def for_hydra(outcome: Outcome) -> Outcome:
    """Return an outcome to Hydra, or raise it if it is a failure."""
    if outcome.state == "failed":
        raise RunFailed(outcome.detail)
    return outcome


def leave_order(
    notes: Path, number: int, settings: Settings, source: str | None, sweep: str = ""
) -> None:
    """Write a job's planned settings for its worker.

    Resolving the config again could give other values, as `${now:...}` does.
    """
    order = {"settings": settings.model_dump(), "source": source, "sweep": sweep}
    (notes / f"{number}.order").write_text(yaml.safe_dump(order, sort_keys=False))


@dataclass(frozen=True)
class Task:
    """The function that Hydra's launcher calls for each job.

    It reads `N.order` in the folder `notes`, and leaves `N.started` and `N.ended` there, so that
    the command can show progress and tell which job a dead worker was on.
    """

    store_uri: str
    notes: Path
    import_paths: list[str]
    store_folder: Path | None = None
    command_pid: int = field(default_factory=os.getpid)

    def __call__(self, config: DictConfig) -> Outcome:
        return for_hydra(self.do(HydraConfig.get().job.num))

    def do(self, number: int) -> Outcome:
        """Do the job with this number, and return its outcome, also if it has failed."""
        if os.getpid() != self.command_pid:
            use_one_thread()
            collect_garbage_rarely()
        sys.path += [path for path in self.import_paths if path not in sys.path]
        note = self.notes / str(number)
        with suppress(OSError):
            note.with_suffix(".started").touch()
        order = yaml.safe_load(note.with_suffix(".order").read_text())
        store = _store(self.store_uri, self.store_folder)
        settings = Settings.model_validate(order["settings"])
        outcome = perform(settings, store, order["source"], order["sweep"])
        with suppress(OSError):
            note.write_text(json.dumps(asdict(outcome)))
            note.replace(note.with_suffix(".ended"))
        return outcome
