"""How a process that trains is set up. It imports nothing heavy, so it can go first."""

import gc
import os
import signal
import threading
import time

from threadpoolctl import threadpool_limits


def use_one_thread() -> None:
    """Sums then add up in one order, so figures do not depend on the number of workers."""
    names = [f"{library}_NUM_THREADS" for library in ("OMP", "OPENBLAS", "MKL", "NUMBA")]
    if any(os.environ.get(name) != "1" for name in names):
        os.environ.update(dict.fromkeys(names, "1"))
        threadpool_limits(1)
    # The libraries make millions of lasting objects, which the default threshold keeps rescanning.
    gc.set_threshold(200_000, 20, 100)


def start_worker(command_pid: int) -> None:
    """A worker leaves Ctrl-C to its command, and ends when that dies, even by `kill -9`."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    use_one_thread()

    def watch() -> None:
        while os.getppid() == command_pid:
            time.sleep(0.1)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
