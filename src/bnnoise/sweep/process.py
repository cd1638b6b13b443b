"""Where a sweep's workers come from. It imports nothing heavy, so it can go first."""

import multiprocessing
import os
import shutil
import signal
import sys
import tempfile
import threading
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name
from types import ModuleType
from unittest.mock import patch

import psutil

from bnnoise.memory import importing
from bnnoise.parallel import ONE_THREAD, allow_replaced_workers

PRELOAD_ORDER = "BNNOISE_PRELOAD_ORDER"

Preload = Callable[[Iterable[str]], None]


@contextmanager
def preloading(methods: set[str] | None = None) -> Iterator[Preload]:
    """Imports the workers' libraries once, on another core, while the command checks its runs.

    Workers then fork from that process in an instant, and share its memory. The heaviest imports
    wait for an order: `methods`, or else the methods and modules given to what this yields.
    """
    if "forkserver" not in multiprocessing.get_all_start_methods():
        yield lambda modules: None
        return
    order = Path(tempfile.mkdtemp(prefix="bnnoise"), "order")

    def preload(modules: Iterable[str]) -> None:
        order.with_suffix(".draft").write_text(" ".join(modules))
        order.with_suffix(".draft").replace(order)

    if methods is not None:
        preload(methods)
    servers = _start_fork_server(order)
    try:
        with _start_method("forkserver"):
            yield preload
    finally:
        shutil.rmtree(order.parent, ignore_errors=True)
        # It would go on importing, and hand a later sweep the modules as they are now.
        for server in servers:
            with suppress(psutil.NoSuchProcess):
                server.kill()
                # multiprocessing must find it dead, and reap it itself.
                while server.status() != psutil.STATUS_ZOMBIE:
                    time.sleep(0.005)


@contextmanager
def forking() -> Iterator[Preload]:
    """As `preloading`, but workers fork from this process, and so import nothing a second time.

    They also inherit its threads' locks and its connections, so it must have none of a user's.
    """
    with _start_method("fork"), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "`fork` start method should not be used")
        yield import_here


def import_here(methods: Iterable[str]) -> None:
    import_for_workers()
    import_methods(methods)


def import_for_workers() -> None:
    with importing():
        for module in ("bnnoise.sweep.worker", "bnnoise.study.artifacts"):
            import_module(module)
        import_module("matplotlib.backends.backend_agg")
        import_module("hydra.core.plugins").Plugins.instance()


def import_methods(names: Iterable[str]) -> None:
    for name in names:
        # With numba, ArviZ takes a second to compile the helpers of its plots as PyMC imports it.
        unneeded = ["numba"] * name.startswith("bnnoise.")
        # The run reports a module that does not load.
        with suppress(Exception), importing(without=unneeded):
            import_module(getattr(resolve_name(name), "engine", name))


@contextmanager
def _start_method(name: str) -> Iterator[None]:
    from joblib.externals.loky.backend import context

    usual = context.get_start_method()
    context.set_start_method(name, force=True)
    try:
        yield
    finally:
        context.set_start_method(usual, force=True)


def _start_fork_server(order: Path) -> list[psutil.Process]:
    from multiprocessing import forkserver

    before = set(psutil.Process().children())
    forkserver.set_forkserver_preload(["bnnoise.sweep.preload"])
    with ExitStack() as stack:
        added = ONE_THREAD | {PRELOAD_ORDER: f"{os.getpid()} {order}"}
        stack.enter_context(patch.dict(os.environ, added))
        if threading.current_thread() is threading.main_thread():
            # The server inherits this, so that Ctrl-C during its imports prints no traceback.
            stack.callback(
                signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.SIG_IGN)
            )
        forkserver.ensure_running()
    forkserver.set_forkserver_preload(["__main__"])
    started = set(psutil.Process().children()) - before
    return [each for each in started if "resource_tracker" not in " ".join(each.cmdline())]


@contextmanager
def own_workers() -> Iterator[None]:
    """Workers that end with the sweep, and do not run the user's script again as they start."""
    from joblib.externals.loky import get_reusable_executor

    main, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
    allow_replaced_workers()
    try:
        yield
    finally:
        sys.modules["__main__"] = main
        if multiprocessing.active_children():
            get_reusable_executor(reuse=True).shutdown(kill_workers=True)
