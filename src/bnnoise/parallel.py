"""Spreads independent calls over worker processes. Results do not depend on their number."""

import atexit
import gc
import multiprocessing
import os
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from numbers import Integral
from pathlib import Path
from pickle import PicklingError
from typing import Any, TypeVar

import psutil
from threadpoolctl import threadpool_limits

from bnnoise.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")

ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL", "NUMBA")}
_WORKER_BYTES, _TABLE_COPIES = 1_000_000_000, 4
_CGROUP_LIMIT = Path("/sys/fs/cgroup/memory.max")

_allowed: ContextVar[tuple[int | None, bool]] = ContextVar("workers", default=(1, False))
_workers_function: Callable[[Any], Any]


@contextmanager
def allow_workers(workers: int | None, fork: bool = False) -> Iterator[None]:
    """Let `map_in_workers` use this many workers, or with `None` as many as fit the machine.

    A forked worker starts at once, but only a command's own process is known to be safe to `fork`.
    """
    if workers is not None and (not isinstance(workers, Integral) or workers < 1):
        raise InputError(f"The number of workers must be a whole number from 1, not {workers!r}.")
    count = None if workers is None else int(workers)
    earlier = _allowed.set((count, fork and sys.platform == "linux"))
    try:
        yield
    finally:
        _allowed.reset(earlier)


def map_in_workers(
    function: Callable[[Item], Result],
    items: Sequence[Item],
    table_bytes: int = 0,
    brief: bool = False,
) -> Iterator[Result]:
    """Call a function on each item, in workers where that is allowed, as `map` does.

    A `brief` job does not repay workers that must import their libraries first. `table_bytes` is
    the size of the data that each worker will hold.
    """
    workers, forks = _allowed.get()
    workers = min(workers, len(items)) if workers else affordable_workers(len(items), table_bytes)
    done = 0
    if workers > 1 and (forks or not brief):
        # If a worker is killed, or the call cannot be sent to it, this process does the rest alone.
        with suppress(BrokenExecutor, PicklingError), _pool(workers, function, forks) as pool:
            for future in [pool.submit(_call, item, None if forks else function) for item in items]:
                yield future.result()
                done += 1
    yield from map(function, items[done:])


@contextmanager
def _pool(workers: int, function: Callable[[Any], Any], forks: bool) -> Iterator[Any]:
    """Yield a pool of workers.

    Only forks get the function as they start, because loky hangs if any other worker dies before it
    has read its start-up arguments.
    """
    from joblib.externals.loky import ProcessPoolExecutor
    from joblib.externals.loky.backend import get_context

    context = multiprocessing.get_context("fork") if forks else get_context("loky")
    start = function if forks else None, os.getpid()
    pool = ProcessPoolExecutor(workers, context=context, initializer=_start, initargs=start)
    allow_replaced_workers()
    try:
        yield pool
    finally:
        pool.shutdown(kill_workers=True)


def _start(function: Any, command_pid: int) -> None:
    global _workers_function
    _workers_function = function
    _allowed.set((1, False))
    start_worker(command_pid)


def _call(item: Any, function: Callable[[Any], Any] | None) -> Any:
    with one_thread():
        return (function or _workers_function)(item)


def allow_replaced_workers() -> None:
    """Silence loky's warning that it replaced a worker whose memory had grown. Nothing is lost."""
    warnings.filterwarnings("ignore", "A worker stopped while some jobs were given")


def worker_count(jobs: int, table_bytes: int, cores: int, memory: int) -> int:
    """Bound the number of workers by the jobs, the cores and the bytes of memory."""
    return max(1, min(jobs, cores, memory // (_WORKER_BYTES + _TABLE_COPIES * table_bytes)))


def affordable_workers(jobs: int, table_bytes: int) -> int:
    """Count the workers that this machine's cores and free memory allow."""
    from joblib import cpu_count

    free = psutil.virtual_memory().available
    # A container's limit, where there is one, is below what the machine reports.
    with suppress(OSError, ValueError):
        free = min(free, int(_CGROUP_LIMIT.read_text()))
    return worker_count(jobs, table_bytes, cpu_count(), free)


def use_one_thread() -> None:
    """Limit this process to one thread, so that sums add up in the same order on any machine."""
    if not ONE_THREAD.items() <= os.environ.items():
        os.environ.update(ONE_THREAD)
        threadpool_limits(1)


@contextmanager
def one_thread() -> Iterator[None]:
    """Limit the libraries to one thread for a while, in a process that is the user's own."""
    with one_torch_thread(), threadpool_limits(1):
        yield


@contextmanager
def one_torch_thread() -> Iterator[None]:
    """Limit torch alone, if it is loaded. That spares a search through all loaded libraries."""
    with ExitStack() as stack:
        if torch := sys.modules.get("torch"):
            stack.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(1)
        yield


def collect_garbage_rarely() -> None:
    """Stop Python from rescanning the millions of lasting objects that the libraries make.

    It is for a process of bnnoise's own. A user's process is left as it is.
    """
    gc.set_threshold(200_000, 20, 100)
    # Or Python would scan all of them once more as it exits.
    atexit.register(gc.freeze)


def start_worker(command_pid: int) -> None:
    """Set a worker up to leave Ctrl-C to its command, and to end when the command dies."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    use_one_thread()
    collect_garbage_rarely()
    # Or a fork's collector would visit, and so copy, all that it shares with the command.
    gc.freeze()

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            command = psutil.Process(command_pid)
            while command.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.25)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
