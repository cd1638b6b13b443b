"""Where the command and `run_sweep` meet. It imports nothing heavy, so workers can start early."""

import os
import sys
from contextlib import ExitStack, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from bnnoise.memory import importing
from bnnoise.sweep.composition import Composer, composing, is_multirun, is_search
from bnnoise.sweep.process import Preload, forking, import_here, preloading
from bnnoise.sweep.progress import Progress
from bnnoise.tracking.scribe import is_embedded, scribing

if TYPE_CHECKING:
    from bnnoise.sweep.executing import Summary

_UNFORKABLE = ("device", "embedder", "_target_")


def sweep(
    overrides: list[str],
    multirun: bool,
    config_dir: str | Path | None,
    progress: Progress,
    as_command: bool = False,
) -> "Summary":
    """Plans all runs, and does those that are not finished. `overrides` are in Hydra's grammar."""
    with composing(overrides, config_dir, multirun) as composer:
        config, runs = composer.sweep(multirun)
        if is_search(config):
            from bnnoise.sweep.searching import search

            return search(composer, config, progress)
        parallel = is_multirun(config) and config.hydra.launcher.get("n_jobs", 1) != 1
        # A program that calls the command is not the command's own process.
        own_process = as_command and not {"mlflow", "torch"} & sys.modules.keys()
        with ExitStack() as stack:
            forks = parallel and own_process and _may_fork(composer, runs)
            preload: Preload | None = import_here if own_process else None
            if parallel:
                preload = stack.enter_context(forking() if forks else preloading())
            # A fork server takes the second core. And a sweep with a store may have no work.
            if not parallel or (forks and not Path("mlruns/mlflow.db").exists()):
                stack.enter_context(scribing())
            with importing() if own_process else nullcontext():
                from bnnoise.sweep.executing import execute

            return execute(composer, config, runs, progress, preload=preload)


def _may_fork(composer: Composer, runs: list[list[str]]) -> bool:
    """Whether planning will leave nothing that a fork breaks: a GPU, a connection, or threads."""
    return (
        sys.platform == "linux"
        and is_embedded(os.environ.get("MLFLOW_TRACKING_URI"))
        and not composer.import_paths
        and not any(word in each for run in runs for each in run for word in _UNFORKABLE)
    )
