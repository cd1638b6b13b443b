"""Where a sweep's workers come from. It imports nothing heavy, so it can go first."""

import multiprocessing
import os
import shutil
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from types import ModuleType
from unittest.mock import patch

import psutil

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

    from joblib.externals.loky.backend import context

    usual = context.get_start_method()
    context.set_start_method("forkserver", force=True)
    try:
        yield preload
    finally:
        shutil.rmtree(order.parent, ignore_errors=True)
        context.set_start_method(usual, force=True)
        # It would go on importing, and hand a later sweep the modules as they are now.
        for server in servers:
            with suppress(psutil.NoSuchProcess):
                server.kill()
                # multiprocessing must find it dead, and reap it itself.
                while server.status() != psutil.STATUS_ZOMBIE:
                    time.sleep(0.005)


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
