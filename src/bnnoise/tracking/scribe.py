"""A process that holds MLflow for a command and its workers, so that none of them imports it.

That import takes seconds, which the scribe spends on another core. It is only a shortcut: a call
that it cannot make is made by the caller, who then also sees any error at first hand.
"""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import wraps
from importlib import import_module
from multiprocessing.connection import Client, Connection
from threading import Thread
from typing import ParamSpec, TypeVar

from bnnoise.memory import importing

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

# What the first write to a database imports.
MLFLOW = "mlflow.store.tracking.sqlalchemy_workspace_store"
# The socket of this process's scribe, if it has one. A worker is told its command's.
address: str | None = None


def is_embedded(uri: str | None) -> bool:
    return not uri or uri.startswith("sqlite:")


def delegated(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """The scribe runs it, if there is one. It takes and returns nothing of MLflow's."""

    @wraps(function)
    def call(*arguments: Arguments.args, **named: Arguments.kwargs) -> Result:
        if address:
            with suppress(OSError, EOFError), Client(address) as line:
                line.send((call, arguments, named))
                return line.recv()
        return function(*arguments, **named)

    return call


@delegated
def catch_up() -> None:
    """Returns once the scribe has ended the write that a dead worker may have left it with."""


@contextmanager
def scribing(for_workers: bool = False) -> Iterator[None]:
    """Only the embedded store gets one: a server is best asked by all workers at once."""
    global address
    earlier = address
    with ExitStack() as stack:
        embedded = is_embedded(os.environ.get("MLFLOW_TRACKING_URI"))
        if embedded and not earlier and (for_workers or "mlflow" not in sys.modules):
            # A socket's path may be too long.
            with suppress(OSError):
                address = _start(stack)
        try:
            yield
        finally:
            address = earlier


def _start(stack: ExitStack) -> str:
    """Only this user can enter the socket's folder. Calls queue there until the scribe is ready."""
    folder = stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
    with socket.socket(socket.AF_UNIX) as door:
        door.bind(path := os.path.join(folder, "scribe"))
        door.listen(socket.SOMAXCONN)
        program = f"from {__name__} import _serve; _serve({door.fileno()})"
        # Its own group keeps Ctrl-C from it, so that it can record the interrupted run.
        process = subprocess.Popen(
            [sys.executable, "-P", "-c", program],
            stdin=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            pass_fds=[door.fileno()],
            process_group=0,
        )
    stack.enter_context(process)
    stack.callback(process.kill)
    return path


def _serve(descriptor: int) -> None:
    door = socket.socket(fileno=descriptor)

    def end_with_command() -> None:
        sys.stdin.read()
        shutil.rmtree(os.path.dirname(door.getsockname()), ignore_errors=True)
        os._exit(0)

    Thread(target=end_with_command, daemon=True).start()
    # MLflow would load these for data sets and models, which the scribe never logs.
    with importing(without=["numpy", "pandas", "scipy"]):
        import_module(MLFLOW)
        import_module("sqlalchemy.orm").configure_mappers()
    # While the command still imports. It is named, since that module imports this one.
    import_module("bnnoise.tracking.embedded").blank_store()
    while True:
        with suppress(Exception), Connection(door.accept()[0].detach()) as line:
            function, arguments, named = line.recv()
            # A caller that has died holds its run's lock no longer.
            if not line.poll():
                line.send(function(*arguments, **named))
