"""Runs a sweep, for the command and for Python."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from bnnoise.errors import InputError
from bnnoise.plural import counted
from bnnoise.sweep.composition import composing, is_search
from bnnoise.sweep.progress import Progress
from bnnoise.sweep.quoting import as_override
from bnnoise.sweep.results import runs_of
from bnnoise.sweep.run import Summary, execute
from bnnoise.sweep.search import search
from bnnoise.sweep.worker_processes import may_fork

# What a search takes as a range of values, in Hydra's grammar.
_RANGE = re.compile(r"(interval|range|choice|tag|int|float)\(.*\)")


class RunsFailed(RuntimeError):
    """Some runs of a sweep failed. It is raised once all the others have ended.

    Parameters
    ----------
    failures : list of str
        A line for each failed run, with its error and its settings.
    runs : pandas.DataFrame
        The runs that finished, as `run_sweep` would have returned them.

    Attributes
    ----------
    runs : pandas.DataFrame
        The runs that finished.
    """

    def __init__(self, failures: list[str], runs: pd.DataFrame) -> None:
        advice = "Each keeps its traceback.txt. The same call tries them again."
        super().__init__("\n".join([f"{counted(len(failures), 'run')} failed.", *failures, advice]))
        self.runs = runs


def run_sweep(
    settings: Mapping[str, Any] | None = None,
    *,
    config_dir: str | Path | None = None,
    progress: bool | None = None,
) -> pd.DataFrame:
    """Train and score every combination of some settings, as `bnnoise train -m` does.

    Each run splits a table, adds noise to its training rows, fits a method, and scores it on the
    test rows. Runs are tracked in MLflow, under `mlruns/` in the working folder unless
    `MLFLOW_TRACKING_URI` is set. Runs that are finished already are not repeated.

    Parameters
    ----------
    settings : dict, default=None
        The command's keys with their values. A list, a range or an array is swept. A tuple or a
        dict is one value, as in `{"method.hidden": (64, 64)}`. With no settings, one run trains
        MC dropout on Mushroom. `bnnoise train --help` lists every key; these are the usual ones:

        - `"method"`: `"mcd"` (the default), `"bbb"`, `"vi"`, `"laplace"`, `"ensemble"`, `"swag"`,
          `"sgmcmc"`, `"hypernet"`, `"vi_fullrank"`, `"vi_hierarchical"`, `"nuts"`,
          `"noise_aware"`, `"stack"`, `"coteaching"`, `"mlp"` or `"boosting"`.
        - `"method.NAME"`: a parameter of the method's class, such as `"method.loss"`. If the
          method's config file does not list it, write `"+method.NAME"`.
        - `"network"`: `"mlp"` (the default), `"resnet"`, `"cnn"`, or the name of a file
          `network/NAME.yaml` in `config_dir`.
        - `"data"`: `"mushroom"` (the default), `"iris"`, `"wine"`, `"breast_cancer"` or
          `"digits"`. For your own table, give `"data.path"` and `"data.target"`.
        - `"noise.rate"`: the share to corrupt, from 0 (the default) to 1.
        - `"noise.type"`: `"both"` (the default), `"labels"` or `"features"`. `Noise` has the
          other `"noise.NAME"` keys.
        - `"noise.test_rate"`: the rate of feature noise on the test rows, 0 by default.
        - `"data.ood_classes"`: a tuple of classes to keep out of training, and to score as out of
          distribution. `"data.ood_path"` names other data to score so.
        - `"seed"`: 0 by default. It sets the split, the noise and the model's randomness.
        - `"tracking.experiment"`: the MLflow experiment, `"bnnoise"` by default.
        - `"hydra.launcher.n_jobs"`: the number of worker processes. By default, as many as the
          cores and the memory allow. With 1, the runs take place in this process.
    config_dir : str or pathlib.Path, default=None
        A folder with config files of your own, such as `method/NAME.yaml`. Modules in it and
        beside it can be imported.
    progress : bool, default=None
        False prints nothing. None prints a line for each run, with a progress bar on a terminal
        or in a notebook. True shows the bar everywhere.

    Returns
    -------
    pandas.DataFrame
        A row for each of these runs, with the columns that `load_runs` describes.

    Raises
    ------
    InputError
        If a setting or the table is wrong. No run has started then.
    RunsFailed
        If some runs failed, after the others have ended.

    Examples
    --------
    >>> import bnnoise
    >>> settings = {"data": "iris", "method": "boosting", "noise.rate": [0, 0.4]}
    >>> runs = bnnoise.run_sweep(settings | {"hydra.launcher.n_jobs": 1}, progress=False)
    >>> runs[["method", "noise_rate", "labels_changed"]]
         method  noise_rate  labels_changed
    0  boosting         0.0             0.0
    1  boosting         0.4             0.4
    """
    if not isinstance(settings, Mapping | None):
        raise InputError('Give the settings as a dict, such as {"method": ["mcd", "vi"]}.')
    settings, overrides = settings or {}, []
    for key, value in settings.items():
        is_range = isinstance(value, str) and _RANGE.fullmatch(value)
        if is_range and "hydra/sweeper" in settings:
            overrides.append(f"{key}={value}")
        else:
            overrides.append(as_override(key, value))
    summary = sweep(overrides, True, config_dir, Progress(progress))
    runs = runs_of(summary.jobs, summary.store)
    if summary.failures:
        raise RunsFailed(summary.failures, runs)
    return runs


def sweep(
    overrides: list[str],
    multirun: bool,
    config_dir: str | Path | None,
    progress: Progress,
    as_command: bool = False,
) -> Summary:
    """Plan all runs, and do those that are not finished. `overrides` are in Hydra's grammar."""
    with composing(overrides, config_dir, multirun) as composer:
        config, runs = composer.sweep(multirun)
        if is_search(config):
            return search(composer, config, progress)
        fork = as_command and may_fork(composer, runs)
        return execute(composer, config, runs, progress, fork=fork)
