"""What runs in a worker: one run, at most once, with word of how it went."""

import json
import sys
import time
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import cache, partial
from pathlib import Path
from typing import Literal

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from bnnoise.cli.composition import resolved
from bnnoise.cli.preparation import make_method, make_settings, read_table, table_key
from bnnoise.cli.process import use_one_thread
from bnnoise.study.run import run
from bnnoise.study.settings import Settings, code_hash
from bnnoise.tracking.recording import record
from bnnoise.tracking.store import CODE_TAG, DATA_TAG, KEY_TAG, Store

_store = cache(Store)


@dataclass(frozen=True)
class Outcome:
    state: Literal["finished", "skipped", "failed"]
    detail: str = ""


def perform(settings: Settings, store: Store) -> Outcome:
    started = time.perf_counter()
    try:
        dataset, method = read_table(*table_key(settings.data)), make_method(settings)
        key, code = settings.key(dataset.content_hash), code_hash(method)
        # Another command may be on the same run. Then this one waits, and finds it finished.
        with store.lock(key):
            experiment = store.experiment_id(settings.tracking.experiment)
            if not settings.rerun and (key, code) in store.finished(experiment, key):
                return Outcome("skipped", "another command finished it")
            tags = {KEY_TAG: key, CODE_TAG: code, DATA_TAG: dataset.content_hash}
            work = partial(run, settings, dataset, method)
            result = record(store, experiment, settings.run_name, settings.params(), tags, work)
    except Exception as error:
        return failure(error)
    seconds = time.perf_counter() - started
    return Outcome("finished", f"accuracy {result.metrics['accuracy']:.2%} in {seconds:.1f} s")


def failure(error: BaseException) -> Outcome:
    # MLflow wraps a database's own words, such as "disk is full", in advice for programmers.
    error = getattr(error.__cause__, "orig", error)
    return Outcome("failed", f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0]}")


@dataclass(frozen=True)
class Task:
    """Hydra's task function. A launcher says nothing until all jobs end, so it leaves notes."""

    store_uri: str
    notes: Path
    import_paths: list[str]

    def __call__(self, config: DictConfig) -> Outcome:
        use_one_thread()
        sys.path += [path for path in self.import_paths if path not in sys.path]
        hydra = HydraConfig.get()
        note = self.notes / str(hydra.job.num)
        with suppress(OSError):
            note.with_suffix(".started").touch()
        settings = make_settings(resolved(config, hydra.runtime.choices["method"]))
        outcome = perform(settings, _store(self.store_uri))
        with suppress(OSError):
            note.write_text(json.dumps(asdict(outcome)))
            note.replace(note.with_suffix(".ended"))
        return outcome
