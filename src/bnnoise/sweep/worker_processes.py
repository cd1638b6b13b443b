"""Where a sweep's workers come from: forks of the command where that is safe, else loky."""

import multiprocessing
import os
import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import Any

from joblib.externals.loky import get_reusable_executor
from joblib.externals.loky.backend import context

from bnnoise.parallel import allow_replaced_workers
from bnnoise.sweep.composition import Composer
from bnnoise.tracking.store import is_embedded, load_mlflow

# Planning a run with one of these keys may start a GPU, or a library's threads.
_UNSAFE_TO_FORK = ("device", "embedder", "network", "_target_")


def may_fork(composer: Composer, runs: list[list[str]]) -> bool:
    """Tell whether this process will hold nothing that a fork breaks: a GPU, a socket or threads.

    A program that calls the command, and has used torch or MLflow before, may hold any of them.
    """
    return (
        sys.platform == "linux"
        and not {"mlflow", "torch"} & sys.modules.keys()
        and is_embedded(os.environ.get("MLFLOW_TRACKING_URI"))
        and not composer.import_paths
        and not any(key in override for run in runs for override in run for key in _UNSAFE_TO_FORK)
    )


@contextmanager
def forked_workers(methods: Iterable[Any]) -> Iterator[None]:
    """Import all that the runs need once, and have loky fork workers that share them."""
    load_mlflow()
    for library in {getattr(method, "engine", "sklearn") for method in methods}:
        # The run reports a library that does not load.
        with suppress(Exception):
            import_module(library)
    usual = context.get_start_method()
    context.set_start_method("fork", force=True)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "`fork` start method should not be used")
            yield
    finally:
        context.set_start_method(usual, force=True)


@contextmanager
def own_workers() -> Iterator[None]:
    """End loky's workers with the sweep. It would keep them, and the user's modules in them."""
    allow_replaced_workers()
    try:
        yield
    finally:
        if multiprocessing.active_children():
            # Idle workers are asked to exit, since a killed one cannot release its semaphores.
            interrupted = sys.exception() is not None
            get_reusable_executor(reuse=True).shutdown(kill_workers=interrupted)
