"""Reads finished runs into a DataFrame."""

import io

import pandas as pd

from bnnoise.report.runs import collect
from bnnoise.study.result import StoredRun
from bnnoise.sweep.plan import Job
from bnnoise.tracking.store import Store

_TEXT = ("run_id", "data", "protocol", "method", "data_hash", "code")


def load_runs(experiment: str = "bnnoise") -> pd.DataFrame:
    """Read the finished runs of an experiment, as a report's `runs.csv` holds them.

    The store is `mlruns/` in the working folder, unless `MLFLOW_TRACKING_URI` is set. Where a run
    was repeated, only the newest counts.

    Parameters
    ----------
    experiment : str, default='bnnoise'
        The MLflow experiment, which a sweep sets with `tracking.experiment`.

    Returns
    -------
    pandas.DataFrame
        A row for each run. The first columns are `run_id`, `data`, `protocol`, `method`,
        `noise_type`, `noise_rate`, `seed` and `data_hash`. Every other setting follows under its
        dotted key, then each metric (such as `accuracy`, from 0 to 1, `nll`, `brier` and `ece`),
        and last `code`, which identifies the code that the run had.

    Raises
    ------
    InputError
        If there is no such store or experiment, or none of its runs has finished.
    """
    store = Store()
    store.open(create=False)
    return _frame(store.runs(experiment))


def runs_of(jobs: list[Job], store: Store) -> pd.DataFrame:
    """Read the finished runs of these jobs."""
    frames = []
    for experiment in dict.fromkeys(job.settings.tracking.experiment for job in jobs):
        own = (job for job in jobs if job.settings.tracking.experiment == experiment)
        wanted = {(job.key, str(job.code)) for job in own}
        finished = store.finished_runs(store.experiment_id(experiment))
        if runs := [run for run in finished if (run.key, run.code) in wanted]:
            frames.append(_frame(runs))
    return pd.concat(frames, ignore_index=True) if frames else pd.DataFrame()


def _frame(stored: list[StoredRun]) -> pd.DataFrame:
    """Tabulate runs. The store keeps settings as text, so a pass through CSV types them."""
    text = io.StringIO(collect(stored).with_defaults().to_csv(index=False))
    return pd.read_csv(text, converters=dict.fromkeys(_TEXT, str))
