"""Where runs are kept: `mlruns/` under the working folder, or `MLFLOW_TRACKING_URI`."""

import json
import logging
import os
import re
import uuid
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from threading import Thread
from typing import Any

from filelock import BaseFileLock, FileLock
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException
from mlflow.utils.credentials import get_default_host_creds
from mlflow.utils.rest_utils import http_request
from sqlalchemy import make_url

from bnnoise.errors import InputError, suggestion
from bnnoise.study.result import StoredRun
from bnnoise.tracking import embedded

FORMAT = 1
FORMAT_TAG = "bnnoise.store_format"
KEY_TAG = "bnnoise.settings_hash"
CODE_TAG = "bnnoise.code_hash"
DATA_TAG = "bnnoise.data_hash"
CURVES_TAG = "bnnoise.curves"
AUDIT_TAG = "verdict"

_SERVER_PATIENCE = 4

# It logs the traceback of each database error that it goes on to raise.
logging.getLogger("mlflow.store.db.utils").setLevel(logging.CRITICAL)


class Store:
    def __init__(self, uri: str | None = None) -> None:
        self.folder = Path.cwd() / "mlruns"
        self.uri = uri or os.environ.get("MLFLOW_TRACKING_URI", "")
        self.database: Path | None = None
        if not self.uri or self.uri.startswith("sqlite:"):
            named = make_url(self.uri).database if self.uri else None
            self.database = Path(named or self.folder / "mlflow.db").absolute()
            self.folder, self.uri = self.database.parent, embedded.sqlite_uri(self.database)
        elif not re.match(r"(https?|postgresql|mysql|mssql)(\+\w+)?://", self.uri):
            raise InputError(
                f"MLFLOW_TRACKING_URI is {self}, which is no server or database. "
                "Use http://HOST:PORT or sqlite:///FILE, or unset it."
            )

    def __str__(self) -> str:
        """Without any password."""
        return str(self.database or re.sub("//[^/]*@", "//", self.uri))

    @cached_property
    def client(self) -> MlflowClient:
        return MlflowClient(self.uri)

    def open(self, create: bool = True) -> None:
        """Makes the store ready, or says why it is not. Workers rely on their command for this."""
        if self.database is None:
            return self._check_reachable()
        if not create and not self.database.exists():
            raise InputError(f"There are no runs yet in {self}. Make some with `bnnoise train`.")
        with self.lock("store"):
            embedded.prepare(self.database)
            # The first client adds MLflow's default experiment, and that races too.
            self.client.get_experiment("0")

    def _check_reachable(self) -> None:
        """In a thread, because no timeout covers a slow name lookup or a database's retries."""
        problems = [f"no answer in {_SERVER_PATIENCE} s"]

        def ask() -> None:
            try:
                if self.uri.startswith("http"):
                    path = "/api/2.0/mlflow/experiments/search"
                    host = get_default_host_creds(self.uri)
                    reply = http_request(
                        host, path, "GET", max_retries=0, params={"max_results": 1}
                    )
                    if not reply.ok:
                        raise ConnectionError(f"it answered {reply.status_code} {reply.reason}")
                else:
                    self.client.search_experiments(max_results=1)
                problems.clear()
            except Exception as error:
                problems[0] = str(error) if type(error) is ConnectionError else "no connection"

        thread = Thread(target=ask, daemon=True)
        thread.start()
        thread.join(_SERVER_PATIENCE)
        if problems:
            raise InputError(
                f"Cannot reach the tracking server {self}: {problems[0]}. "
                "Start it, or unset MLFLOW_TRACKING_URI to use mlruns/."
            )

    def lock(self, name: str) -> BaseFileLock:
        """The system releases it when its holder dies, however that happens."""
        (self.folder / "locks").mkdir(parents=True, exist_ok=True)
        return FileLock(self.folder / "locks" / name)

    def experiment_id(self, name: str, create: bool = True) -> str:
        experiment = self.client.get_experiment_by_name(name)
        if experiment is None and create:
            self._create_experiment(name)
            experiment = self.client.get_experiment_by_name(name)
        if experiment is None:
            names = [e.name for e in self.client.search_experiments() if e.name != "Default"]
            hint = suggestion(name, names) if names else "Make some with `bnnoise train`."
            raise InputError(f"There are no runs in an experiment {name!r} in {self}. {hint}")
        if experiment.lifecycle_stage != "active":
            raise InputError(
                f"The experiment {name!r} was deleted, and MLflow keeps its name. Choose another, "
                f"or run: MLFLOW_TRACKING_URI='{self.uri if self.database else self}' "
                f"mlflow experiments restore -x {experiment.experiment_id}"
            )
        return experiment.experiment_id

    def _create_experiment(self, name: str) -> None:
        # Without the kind, the UI opens on its pages for language models.
        location, tags = None, {"mlflow.experimentKind": "custom_model_development"}
        if self.database:
            tags[embedded.FOLDER_TAG] = uuid.uuid4().hex[:12]
            location = embedded.artifact_uri(self.database, tags[embedded.FOLDER_TAG])
        try:
            self.client.create_experiment(name, location, tags)
        except MlflowException:
            # Another command may have been quicker.
            if self.client.get_experiment_by_name(name) is None:
                raise

    def search(self, experiment_id: str, condition: str = "") -> Iterator[Any]:
        """Every page of results, oldest first, so that new runs do not shift the pages."""
        token = None
        while True:
            page = self.client.search_runs(
                [experiment_id], condition, order_by=["start_time ASC"], page_token=token
            )
            yield from page
            if not (token := page.token):
                return

    def finished(self, experiment_id: str, key: str | None = None) -> set[tuple[str, str]]:
        """The settings hash and code hash of each finished run."""
        condition = "status = 'FINISHED'" + (f" AND tags.`{KEY_TAG}` = '{key}'" if key else "")
        tags = (run.data.tags for run in self.search(experiment_id, condition))
        return {(each.get(KEY_TAG, ""), each.get(CODE_TAG, "")) for each in tags}

    def runs(self, experiment: str) -> list[StoredRun]:
        """The study's runs, of any status. Those that other programs logged are passed over."""
        found = []
        for run in self.search(self.experiment_id(experiment, create=False)):
            tags = run.data.tags
            if int(tags.get(FORMAT_TAG, 0)) > FORMAT:
                raise InputError(f"A newer bnnoise wrote runs in {self}. Upgrade to read them.")
            if FORMAT_TAG in tags and AUDIT_TAG not in tags:
                found.append(
                    StoredRun(
                        run.info.run_id,
                        run.info.status,
                        run.info.start_time,
                        tags.get(DATA_TAG, ""),
                        run.data.params,
                        run.data.metrics,
                        json.loads(tags.get(CURVES_TAG, "{}")),
                    )
                )
        return found

    def series(self, run_id: str, name: str) -> list[float]:
        points = {point.step: point.value for point in self.client.get_metric_history(run_id, name)}
        return [points[step] for step in sorted(points)]
