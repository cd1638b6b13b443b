"""Where runs are kept: `mlruns/` under the working folder, or `MLFLOW_TRACKING_URI`."""

import json
import logging
import os
import re
import time
import uuid
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from filelock import BaseFileLock, FileLock

from bnnoise.errors import InputError, suggestion
from bnnoise.study.earlier_code import as_revisions
from bnnoise.study.identity import DEFAULT_PREFIX, current_params
from bnnoise.study.result import StoredRun
from bnnoise.study.revisions import Code
from bnnoise.tracking import embedded, queries, schema
from bnnoise.tracking.queries import LoggedRun

if TYPE_CHECKING:
    from mlflow import MlflowClient

Reply = TypeVar("Reply")

FORMAT = 1
FORMAT_TAG = "bnnoise.store_format"
KEY_TAG = "bnnoise.settings_hash"
CODE_TAG = "bnnoise.code_hash"
PARTS_TAG = "bnnoise.code_parts"
ADOPTED_TAG = "bnnoise.same_as_code"
DATA_TAG = "bnnoise.data_hash"
CURVES_TAG = "bnnoise.curves"
REQUEST_TAG = "bnnoise.request_id"
SWEEP_TAG = "bnnoise.sweep"
AUDIT_TAG = "verdict"
COLOUR_TAG = "mlflow.runColor"

# These are MLflow's limits, in characters.
LONGEST_TAG, LONGEST_NAME = 5000, 250

# This logger prints the traceback of each database error, which MLflow also raises.
logging.getLogger("mlflow.store.db.utils").setLevel(logging.CRITICAL)


def is_embedded(uri: str | None) -> bool:
    """Tell whether a tracking URI means a SQLite file, as the empty one does."""
    return not uri or uri.startswith("sqlite:")


def load_mlflow() -> None:
    """Load what writing to a database needs, without connecting, so that forks can share it."""
    from sqlalchemy.orm import configure_mappers

    schema.installed_revision()
    configure_mappers()


class Store:
    """An MLflow store of runs: a SQLite file, another database, or a tracking server.

    A command calls `open` once before any other use.

    Parameters
    ----------
    uri : str or None, default=None
        The tracking URI. By default it is `MLFLOW_TRACKING_URI`, or else `mlflow.db` in `folder`.
    folder : Path or None, default=None
        The folder of the default database and of the locks. By default it is `mlruns/`.

    Attributes
    ----------
    database : Path or None
        The SQLite file, if the store is one.
    is_own : bool
        Whether the store is the default database, which is the only one that bnnoise upgrades.
        Any other may serve people who have another version of MLflow.
    """

    def __init__(self, uri: str | None = None, folder: Path | None = None) -> None:
        self.folder = folder or Path.cwd() / "mlruns"
        self.uri = uri or os.environ.get("MLFLOW_TRACKING_URI", "")
        self.database: Path | None = None
        self._copy: Path | None = None
        self.is_own = False
        if is_embedded(self.uri):
            usual = (self.folder / "mlflow.db").absolute()
            self.database = embedded.database_at(self.uri, usual)
            self.is_own = self.database == usual
            self.folder, self.uri = self.database.parent, embedded.sqlite_uri(self.database)
        elif not re.match(r"(https?|postgresql|mysql|mssql)(\+\w+)?://", self.uri):
            raise InputError(
                f"MLFLOW_TRACKING_URI is {self}, which is neither a server nor a database. "
                "Use http://HOST:PORT or sqlite:///FILE, or unset it."
            )

    def __str__(self) -> str:
        """Return the store's path or address, without any password."""
        return str(self.database or re.sub("//[^/]*@", "//", self.uri))

    @property
    def is_server(self) -> bool:
        """Whether the store is a tracking server."""
        return self.uri.startswith("http")

    @cached_property
    def client(self) -> "MlflowClient":
        """MLflow's client, which is refused for a database of another MLflow version."""
        from mlflow import MlflowClient

        if not self.is_server and (self.database is None or self.database.exists()):
            revision = schema.stored_revision(self.uri)
            if revision and revision != schema.installed_revision():
                raise schema.mismatch_error(str(self), revision)
        return MlflowClient(self.uri)

    @property
    def _readable(self) -> Path | None:
        """The SQLite file if it can be read without MLflow, and otherwise None."""
        database = self._copy or self.database
        if not database or not embedded.has_content(database):
            return None
        is_known = queries.revision(database) in queries.KNOWN_REVISIONS
        return database if is_known and not os.environ.get("MLFLOW_ENABLE_WORKSPACES") else None

    def open(self, create: bool = True, may_copy: bool = True) -> None:
        """Make the store ready, or raise `InputError` with the reason why it is not.

        Workers do not call this, but rely on their command. Without `create`, the caller only
        reads. Then, with `may_copy`, a temporary copy stands in for a file that cannot be written,
        or that needs an upgrade and is not the default database.
        """
        no_runs = f"There are no runs yet in {self}. Make some with `bnnoise train`."
        if self.database is None:
            from bnnoise.tracking.healthcheck import why_unreachable

            if problem := why_unreachable(self.uri):
                raise InputError(f"Cannot reach the tracking server {self}: {problem}")
            if self.is_server:
                return
            if not create and not schema.stored_revision(self.uri):
                raise InputError(no_runs)
            # The first client creates the tables, and two would race.
            with self.lock("store"):
                self.client.search_experiments(max_results=1)
            return
        if not create and not self.database.exists():
            raise InputError(no_runs)
        copy_will_do = may_copy and not create
        if embedded.is_writable(self.database):
            try:
                with self.lock("store"):
                    embedded.prepare(self.database, create, upgrade=self.is_own)
                return
            except schema.OtherSchemaError:
                if not copy_will_do:
                    raise
        elif not copy_will_do:
            raise InputError(
                f"Cannot write to the store {self}. Check its permissions, or start in "
                "another folder."
            )
        self._copy = embedded.readable_copy(self.database)
        self.uri = embedded.sqlite_uri(self._copy)

    def send(
        self, request: Callable[[], Reply], find: Callable[[], Reply | None] | None = None
    ) -> Reply:
        """Make a call to the client, and repeat it if the connection to a server is lost.

        A call that creates something needs `find`, which looks for it if the reply was lost.
        """
        if not self.is_server:
            return request()
        from bnnoise.tracking.retrying import retry

        return retry(request, find)

    def lock(self, name: str) -> BaseFileLock:
        """Return a file lock, which the system releases however its holder dies."""
        (self.folder / "locks").mkdir(parents=True, exist_ok=True)
        return FileLock(self.folder / "locks" / name)

    def experiment_id(self, name: str, create: bool = True) -> str:
        """Return an experiment's id. A missing one is created, or is an error without `create`."""
        found = self.find_experiment(name)
        if found is None and create:
            self._create_experiment(name)
            found = self.find_experiment(name)
        if found is None:
            names = [e.name for e in self.client.search_experiments() if e.name != "Default"]
            hint = suggestion(name, names) if names else "Make some with `bnnoise train`."
            raise InputError(f"There are no runs in an experiment {name!r} in {self}. {hint}")
        return found

    def find_experiment(self, name: str) -> str | None:
        """Return an experiment's id, or None if it does not exist.

        It raises `InputError` if no run could be logged under that name.
        """
        if not name.strip() or len(name) > LONGEST_NAME:
            raise InputError(f"An experiment's name needs 1 to {LONGEST_NAME} characters.")
        if database := self._readable:
            found = queries.experiment(database, name)
        else:
            experiment = self.send(lambda: self.client.get_experiment_by_name(name))
            found = (experiment.experiment_id, experiment.lifecycle_stage) if experiment else None
        if not found:
            return None
        experiment_id, stage = found
        if stage != "active":
            raise InputError(
                f"The experiment {name!r} was deleted, and MLflow keeps its name. Choose another, "
                f"or run: MLFLOW_TRACKING_URI='{self.uri if self.database else self}' "
                f"mlflow experiments restore -x {experiment_id}"
            )
        return experiment_id

    def _create_experiment(self, name: str) -> None:
        """Create an experiment. In a SQLite store, its artifacts go beside the database."""
        from mlflow.exceptions import MlflowException

        location = None
        tags = {"mlflow.experimentKind": "custom_model_development"}
        if self.database:
            tags[embedded.FOLDER_TAG] = uuid.uuid4().hex[:12]
            location = embedded.artifact_uri(self.database, tags[embedded.FOLDER_TAG])
        try:
            self.send(
                lambda: self.client.create_experiment(name, location, tags),
                find=lambda: self.find_experiment(name),
            )
        except MlflowException:
            # Another command may have been quicker.
            if self.client.get_experiment_by_name(name) is None:
                raise

    def search(self, experiment_id: str, condition: str = "") -> Iterator[Any]:
        """Yield MLflow's runs that meet a condition.

        The oldest come first, so that new runs do not shift the pages of results.
        """
        search = partial(self.client.search_runs, [experiment_id], condition)
        search = partial(search, order_by=["start_time ASC"])
        page = self.send(search)
        yield from page
        while page.token:
            page = self.send(partial(search, page_token=page.token))
            yield from page

    def logged(
        self, experiment_id: str, status: str | None = None, key: str | None = None
    ) -> list[LoggedRun]:
        """Return an experiment's runs, oldest first, filtered by status and settings if given."""
        if database := self._readable:
            return queries.runs(database, experiment_id, status, {KEY_TAG: key} if key else {})
        terms = {"status": status, f"tags.`{KEY_TAG}`": key}
        condition = " AND ".join(f"{name} = '{value}'" for name, value in terms.items() if value)
        return [_as_logged_run(run) for run in self.search(experiment_id, condition)]

    def finished_runs(self, experiment_id: str, key: str | None = None) -> list[StoredRun]:
        """Return the finished training runs, oldest first, with the settings `key` if given."""
        return self._study_runs(self.logged(experiment_id, "FINISHED", key))

    def finished(self, experiment_id: str, key: str | None = None) -> set[tuple[str, str]]:
        """Return the key and the code of the newest finished run of each set of settings."""
        return set({run.key: run.code for run in self.finished_runs(experiment_id, key)}.items())

    def runs(self, experiment: str) -> list[StoredRun]:
        """Return the training runs of the experiment with this name, whatever their status."""
        return self._study_runs(self.logged(self.experiment_id(experiment, create=False)))

    def _study_runs(self, logged: list[LoggedRun]) -> list[StoredRun]:
        """Keep the training runs, and pass over audits, models and other programs' runs."""
        ours = [run for run in logged if FORMAT_TAG in run.tags]
        if any(int(run.tags[FORMAT_TAG]) > FORMAT for run in ours):
            raise InputError(f"A newer bnnoise wrote runs in {self}. Upgrade to read them.")
        return [_as_stored_run(run) for run in ours if AUDIT_TAG not in run.tags]

    def create_run(self, experiment_id: str, name: str, tags: dict[str, str]) -> str:
        """Start a run, and return its id."""
        if len(name) > LONGEST_NAME:
            # The middle goes, since both ends of a name tell runs apart.
            name = f"{name[:100]}…{name[-100:]}"
        # The server chooses a run's id, so after a lost reply only REQUEST_TAG finds the run.
        tags = {FORMAT_TAG: str(FORMAT), **tags, REQUEST_TAG: uuid.uuid4().hex}
        same_request = f"tags.`{REQUEST_TAG}` = '{tags[REQUEST_TAG]}'"
        run = self.send(
            lambda: self.client.create_run(experiment_id, tags=tags, run_name=name),
            find=lambda: next(self.search(experiment_id, same_request), None),
        )
        return run.info.run_id

    def log(
        self,
        run_id: str,
        params: dict[str, str] | None = None,
        series: dict[str, list[float]] | None = None,
        tags: dict[str, str] | None = None,
    ) -> None:
        """Add parameters, metrics and tags to a run. Each series has one value for each step."""
        from mlflow.entities import Metric, Param, RunTag

        now = int(time.time() * 1000)
        metrics = [
            Metric(name, float(value), now, step)
            for name, values in (series or {}).items()
            for step, value in enumerate(values)
        ]
        run_params = [Param(*item) for item in (params or {}).items()]
        run_tags = [RunTag(*item) for item in (tags or {}).items()]
        self.send(lambda: self.client.log_batch(run_id, metrics, run_params, run_tags))

    def end_run(self, run_id: str, status: str) -> None:
        """Give a run its final status: FINISHED, FAILED or KILLED."""
        self.send(lambda: self.client.set_terminated(run_id, status))

    def adopt(self, run_id: str, code: Code) -> None:
        """Record which code a run of version 0.1.0 had, and keep the hash that it logged."""
        tags = code_tags(code)
        tags[ADOPTED_TAG] = tags.pop(CODE_TAG)
        self.log(run_id, tags=tags)

    def series(self, run_id: str, name: str) -> list[float]:
        """Return all values of one metric of a run, in the order of their steps."""
        if database := self._readable:
            points = queries.series(database, run_id, name)
        else:
            history = self.send(lambda: self.client.get_metric_history(run_id, name))
            points = {point.step: point.value for point in history}
        return [points[step] for step in sorted(points)]


def code_tags(code: Code) -> dict[str, str]:
    """Return the tags that identify a run's code.

    The parts only explain why a run is repeated, so they are dropped if they do not fit in a tag.
    """
    parts = json.dumps(code.parts, separators=(",", ":"))
    return {CODE_TAG: str(code), PARTS_TAG: parts if len(parts) <= LONGEST_TAG else "{}"}


def _as_logged_run(run: Any) -> LoggedRun:
    """Convert a run from MLflow's client to the form that the SQL queries give."""
    values = run.data.params, run.data.metrics, run.data.tags
    return LoggedRun(run.info.run_id, run.info.status, run.info.start_time, *values)


def _as_stored_run(run: LoggedRun) -> StoredRun:
    """Decode a run's tags, and bring an earlier release's settings and code up to date."""
    tags = run.tags
    defaults = {key: text for key, text in run.params.items() if key.startswith(DEFAULT_PREFIX)}
    params = current_params({k: text for k, text in run.params.items() if k not in defaults})
    stored_parts = json.loads(tags.get(PARTS_TAG, "null"))
    code, parts = as_revisions(tags.get(ADOPTED_TAG, tags.get(CODE_TAG, "")), stored_parts, params)
    return StoredRun(
        run_id=run.run_id,
        status=run.status,
        started=run.started,
        data_hash=tags.get(DATA_TAG, ""),
        params=params,
        metrics=run.metrics,
        curves=json.loads(tags.get(CURVES_TAG, "{}")),
        key=tags.get(KEY_TAG, ""),
        code=code,
        code_parts=parts,
        versions={k.partition(".")[2]: v for k, v in tags.items() if k.startswith("version.")},
        defaults={key.removeprefix(DEFAULT_PREFIX): text for key, text in defaults.items()},
    )
