"""What MLflow's UI shows first: a saved view of the last sweep, and a colour for each method."""

import json
import re
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from mlflow.exceptions import MlflowException

from bnnoise.methods.registry import colour
from bnnoise.tracking.store import COLOUR_TAG, FORMAT_TAG, KEY_TAG, SWEEP_TAG, Store

VIEW_FILE = Path(__file__).with_name("saved_view.json")
# The UI reads a saved view from an experiment's tag with this prefix. No API writes one.
_VIEW_PREFIX = "mlflow.sharedViewState."
_ALL_RUNS, _LAST_SWEEP = "bnnoise", "bnnoise-last-sweep"
# Without this, a fresh browser gets the pages for language models, whatever the experiment's kind.
_TRAINING = "workflowType=machine_learning"
_MOST_COLOURED = 1000
_FOR_NUMBERS = {"accuracy": "rmse", "ece": "nll", "loss": "likelihood"}


def first_page(store: Store, experiment: str | None = None) -> str:
    """Prepare an experiment's page in MLflow's UI, and return the path that opens it.

    By default it is the experiment of the newest run. On a server, where the newest run may be a
    colleague's, the default is the list of experiments.
    """
    if experiment:
        experiment_id: str | None = store.experiment_id(experiment, create=False)
    else:
        experiment_id = _newest_experiment(store) if store.database else None
    if not experiment_id:
        return f"/#/experiments?{_TRAINING}"
    sweep = _last_sweep(store, experiment_id)
    # A server may let this user read, and not write.
    with suppress(MlflowException):
        _add_views_and_colours(store, experiment_id, sweep)
    page = f"/#/experiments/{experiment_id}/runs?{_TRAINING}"
    tags = store.client.get_experiment(experiment_id).tags
    if sweep and sweep in tags.get(_VIEW_PREFIX + _LAST_SWEEP, ""):
        return f"{page}&viewStateShareKey={_LAST_SWEEP}"
    return f"{page}&viewStateShareKey={_ALL_RUNS}" if _VIEW_PREFIX + _ALL_RUNS in tags else page


def _last_sweep(store: Store, experiment_id: str) -> str | None:
    """Return the name of an experiment's last sweep. Runs of earlier releases have none."""
    tag = f"tags.`{SWEEP_TAG}`"
    runs = store.client.search_runs(
        [experiment_id], f"{tag} != ''", max_results=1, order_by=[f"{tag} DESC"]
    )
    return runs[0].data.tags[SWEEP_TAG] if runs else None


def _add_views_and_colours(store: Store, experiment_id: str, sweep: str | None) -> None:
    """Save the views and colour the runs. Of what is there, only the last sweep's view changes."""
    runs = _latest(store, [experiment_id], KEY_TAG, _MOST_COLOURED)
    latest = next((run for run in runs if run.data.tags.get(SWEEP_TAG) == sweep), None)
    is_regression = latest is not None and latest.data.params.get("data.task") == "regression"
    if runs and _VIEW_PREFIX + _ALL_RUNS not in store.client.get_experiment(experiment_id).tags:
        view = _saved_view("All runs", is_regression)
        store.client.set_experiment_tag(experiment_id, _VIEW_PREFIX + _ALL_RUNS, view)
    if sweep:
        view = _saved_view("Last sweep", is_regression, f"tags.`{SWEEP_TAG}` = '{sweep}'")
        store.client.set_experiment_tag(experiment_id, _VIEW_PREFIX + _LAST_SWEEP, view)
    for run in runs:
        if COLOUR_TAG not in run.data.tags and "method" in run.data.params:
            store.client.set_tag(run.info.run_id, COLOUR_TAG, colour(run.data.params["method"]))


def _newest_experiment(store: Store) -> str | None:
    """Return the experiment of the newest training run, or else of the newest audit or model."""
    experiments = [each.experiment_id for each in store.client.search_experiments()]
    runs = _latest(store, experiments, KEY_TAG, 1) or _latest(store, experiments, FORMAT_TAG, 1)
    return runs[0].info.experiment_id if runs else None


def _latest(store: Store, experiments: list[str], tag: str, most: int) -> list[Any]:
    """Return up to `most` runs that have a tag, newest first."""
    return store.client.search_runs(
        experiments, f"tags.`{tag}` != ''", max_results=most, order_by=["start_time DESC"]
    )


def _saved_view(name: str, is_regression: bool = False, search: str = "") -> str:
    """Return the JSON of a view with the main columns, and with charts against the noise rate."""
    text = VIEW_FILE.read_text(encoding="utf-8")
    if is_regression:
        text = re.sub(r"\b(accuracy|ece|loss)\b", lambda word: _FOR_NUMBERS[word[0]], text)
    state = json.loads(text) | {"searchFilter": search}
    view = {"name": name, "createdAt": int(time.time() * 1000), "state": json.dumps(state)}
    return json.dumps(view)
