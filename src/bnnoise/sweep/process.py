"""How a process that trains is set up. It imports nothing heavy, so it can go first."""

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
from pathlib import Path
from types import ModuleType
from unittest.mock import patch

import psutil
from threadpoolctl import threadpool_limits

from bnnoise import memory

PRELOAD_ORDER = "BNNOISE_PRELOAD_ORDER"
_ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL", "NUMBA")}

Preload = Callable[[Iterable[str]], None]


def use_one_thread() -> None:
    """Sums then add up in one order, so figures do not depend on the number of workers."""
    if not _ONE_THREAD.items() <= os.environ.items():
        os.environ.update(_ONE_THREAD)
        threadpool_limits(1)
    memory.tune()


@contextmanager
def one_thread() -> Iterator[None]:
    """The same for a while, in a process that is the user's own."""
    with ExitStack() as stack:
        if torch := sys.modules.get("torch"):
            stack.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(1)
        stack.enter_context(threadpool_limits(1))
        yield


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
        added = _ONE_THREAD | {PRELOAD_ORDER: f"{os.getpid()} {order}"}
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
    # loky replaces a worker whose memory has grown, between runs and with nothing lost.
    warnings.filterwarnings("ignore", "A worker stopped while some jobs were given")
    try:
        yield
    finally:
        sys.modules["__main__"] = main
        if multiprocessing.active_children():
            get_reusable_executor(reuse=True).shutdown(kill_workers=True)


def start_worker(command_pid: int) -> None:
    """A worker leaves Ctrl-C to its command, and ends when that dies, even by `kill -9`."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    use_one_thread()

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            command = psutil.Process(command_pid)
            while command.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.1)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
