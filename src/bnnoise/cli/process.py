"""How a process that trains is set up. It imports nothing heavy, so it can go first."""

import gc
import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil
from threadpoolctl import threadpool_limits

PRELOADED_METHODS = "BNNOISE_PRELOADED_METHODS"


def use_one_thread() -> None:
    """Sums then add up in one order, so figures do not depend on the number of workers."""
    names = [f"{library}_NUM_THREADS" for library in ("OMP", "OPENBLAS", "MKL", "NUMBA")]
    if any(os.environ.get(name) != "1" for name in names):
        os.environ.update(dict.fromkeys(names, "1"))
        threadpool_limits(1)
    # The libraries make millions of lasting objects, which the default threshold keeps rescanning.
    gc.set_threshold(200_000, 20, 100)


@contextmanager
def preloading(methods: set[str]) -> Iterator[None]:
    """Imports the workers' libraries once, on another core, while the command checks its runs.

    Workers then fork from that process in an instant, and share its memory.
    """
    if "forkserver" not in multiprocessing.get_all_start_methods():
        yield
        return
    from multiprocessing import forkserver

    before = set(psutil.Process().children())
    os.environ[PRELOADED_METHODS] = " ".join(methods)
    forkserver.set_forkserver_preload(["bnnoise.cli.preload"])
    # The server inherits this, so that Ctrl-C during its imports prints no traceback.
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    forkserver.ensure_running()
    signal.signal(signal.SIGINT, handler)
    started = set(psutil.Process().children()) - before

    from joblib.externals.loky.backend.context import set_start_method

    set_start_method("forkserver", force=True)
    try:
        yield
    finally:
        # With nothing to run, it would go on importing after the command had ended.
        for process in started:
            with suppress(psutil.NoSuchProcess):
                if "forkserver" in " ".join(process.cmdline()) and not process.children():
                    process.kill()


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
