"""Writes a run so that it counts as finished only once all of it is there."""

import json
import platform
import tempfile
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path

from mlflow.entities import Metric, Param, RunTag

import bnnoise
from bnnoise.study.result import RunResult
from bnnoise.tracking.store import CURVES_TAG, FORMAT, FORMAT_TAG, KEY_TAG, Store

_LONGEST_NAME = 250
_LIBRARIES = "torch torchbnn pymc pytensor numpy pandas scikit-learn mlflow hydra-core"


def record(
    store: Store,
    experiment_id: str,
    name: str,
    params: dict[str, str],
    tags: dict[str, str],
    work: Callable[[], RunResult],
    on_start: Callable[[str], object] = lambda run_id: None,
) -> RunResult:
    """Logs what `work` returns. If it raises, the run keeps the traceback."""
    client = store.client
    tags = {FORMAT_TAG: str(FORMAT), **_versions(), **tags}
    run_id = client.create_run(experiment_id, tags=tags, run_name=_shortened(name)).info.run_id
    try:
        on_start(run_id)
        client.log_batch(run_id, params=[Param(*item) for item in params.items()])
        if KEY_TAG in tags:
            close_abandoned(store, experiment_id, tags[KEY_TAG], spare=run_id)
        result = work()
        now = int(time.time() * 1000)
        series = {name: [value] for name, value in result.metrics.items()} | result.series
        metrics = [
            Metric(name, float(value), now, step)
            for name, values in series.items()
            for step, value in enumerate(values)
        ]
        curves = RunTag(CURVES_TAG, json.dumps(result.curves, separators=(",", ":")))
        client.log_batch(run_id, metrics=metrics, tags=[curves] if result.curves else [])
        _log_files(store, run_id, result.artifacts)
    except BaseException as error:
        _record_failure(store, run_id, traceback.format_exc(), isinstance(error, Exception))
        raise
    client.set_terminated(run_id, "FINISHED")
    return result


def _shortened(name: str) -> str:
    """MLflow's limit. The middle goes, since both ends tell runs apart."""
    return name if len(name) <= _LONGEST_NAME else f"{name[:100]}…{name[-100:]}"


def close_abandoned(store: Store, experiment_id: str, key: str, spare: str = "") -> None:
    """Marks these settings' running runs as killed. The caller holds their lock, so they are."""
    condition = f"status = 'RUNNING' AND tags.`{KEY_TAG}` = '{key}'"
    for run in list(store.search(experiment_id, condition)):
        if run.info.run_id != spare:
            store.client.set_terminated(run.info.run_id, "KILLED")


def _record_failure(store: Store, run_id: str, trace: str, failed: bool) -> None:
    # A full disk can fail these too, and the first error is the one to report.
    with suppress(Exception):
        store.client.set_terminated(run_id, "FAILED" if failed else "KILLED")
        store.client.set_tag(run_id, "traceback", trace[-5000:])
        _log_files(store, run_id, {"traceback.txt": trace.encode()})


def _log_files(store: Store, run_id: str, files: dict[str, bytes]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        for name, content in files.items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_bytes(content)
        store.client.log_artifacts(run_id, folder)


@cache
def _versions() -> dict[str, str]:
    found = {name: version(name) for name in _LIBRARIES.split()}
    found |= {"bnnoise": bnnoise.__version__, "python": platform.python_version()}
    return {f"version.{name}": number for name, number in found.items()}
