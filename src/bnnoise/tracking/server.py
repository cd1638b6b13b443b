"""The MLflow UI on the embedded store."""

import os
import socket
import sys
from contextlib import suppress
from typing import NoReturn

from bnnoise.errors import InputError
from bnnoise.tracking import embedded
from bnnoise.tracking.store import Store

# On macOS, AirPlay holds the first.
USUAL_PORTS = range(5000, 5020)


def free_port(wanted: int | None) -> int:
    for port in USUAL_PORTS if wanted is None else [wanted]:
        with suppress(OSError, OverflowError), socket.socket() as trial:
            # On macOS, reuse would let it in beside a listener on all addresses.
            trial.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, sys.platform == "linux")
            trial.bind(("127.0.0.1", port))
            return trial.getsockname()[1]
    raise InputError(f"Port {port} is taken or not allowed. Choose one with --port.")


def serve(store: Store, port: int) -> NoReturn:
    """Becomes the server, so that Ctrl-C and signals reach it directly."""
    command = [sys.executable, "-m", "mlflow", "server", "--backend-store-uri", store.uri]
    command += ["--host", "127.0.0.1", "--port", str(port), "--workers", "1"]
    command += ["--no-serve-artifacts", "--uvicorn-opts", "--log-level warning"]
    if store.database:
        command += ["--default-artifact-root", embedded.artifact_uri(store.database)]
    # Its job runners, which cost a gigabyte, serve only features for language models.
    os.execve(sys.executable, command, os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"})
