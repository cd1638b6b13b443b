"""The MLflow UI on the embedded store."""

import os
import sys
from typing import NoReturn

from bnnoise.output.ports import first_free
from bnnoise.tracking import embedded
from bnnoise.tracking.store import Store

# On macOS, AirPlay occupies port 5000.
USUAL_PORTS = range(5000, 5020)


def free_port(wanted: int | None) -> int:
    """Return the wanted port if it is free, or without one the first free port from 5000."""
    return first_free(USUAL_PORTS if wanted is None else [wanted])


def serve(store: Store, port: int) -> NoReturn:
    """Replace this process with MLflow's server, so that Ctrl-C and signals reach it directly."""
    from mlflow.server.constants import ARTIFACT_ROOT_ENV_VAR, BACKEND_STORE_URI_ENV_VAR

    command = [sys.executable, "-W", "ignore", "-m", "uvicorn", "bnnoise.tracking.ui_app:app"]
    command += ["--host", "127.0.0.1", "--port", str(port), "--workers", "1"]
    # At a first visit, a race among MLflow's imports can print a long and harmless traceback.
    command += ["--log-level", "critical"]
    # This is how `mlflow server` tells its application where the store is.
    settings = {BACKEND_STORE_URI_ENV_VAR: store.uri}
    if store.database:
        settings[ARTIFACT_ROOT_ENV_VAR] = embedded.artifact_uri(store.database)
    # MLflow's job runners serve only features for language models, and are not started.
    settings["MLFLOW_SERVER_ENABLE_JOB_EXECUTION"] = "false"
    os.execve(sys.executable, command, os.environ | settings)
