"""What MLflow's UI shows first: a saved view of the runs, and one colour a method."""

import json
import time
from contextlib import suppress
from typing import Any

from mlflow.exceptions import MlflowException

from bnnoise.methods.registry import colour
from bnnoise.tracking.store import COLOUR_TAG, FORMAT_TAG, KEY_TAG, Store

# The UI reads a saved view from this tag of an experiment. No API writes one.
_VIEW_TAG, _VIEW = "mlflow.sharedViewState.", "bnnoise"
_COLUMNS = {
    "params.`method`": 115,
    "params.`noise.rate`": 105,
    "metrics.`accuracy`": 120,
    "params.`noise.type`": 110,
    "params.`data.name`": 130,
    "params.`seed`": 80,
    "metrics.`ece`": 120,
}
# Without it, a fresh browser gets the pages for language models, whatever the experiment's kind.
_TRAINING = "workflowType=machine_learning"
_MOST_COLOURED = 1000


def first_page(store: Store, experiment: str | None = None) -> str:
    """What follows the server's address to open an experiment's runs; by default the newest run's.

    A view or a colour that is there stays, since the user may have changed it. On a server, where
    the newest run may be a colleague's, only an experiment that is named is opened.
    """
    found = store.experiment_id(experiment, create=False) if experiment else None
    if not (found := found or (_newest(store) if store.database else None)):
        return f"/#/experiments?{_TRAINING}"
    # A server may let this user read, and not write.
    with suppress(MlflowException):
        _prepare(store, found)
    has_view = _VIEW_TAG + _VIEW in store.client.get_experiment(found).tags
    return f"/#/experiments/{found}/runs?{_TRAINING}" + f"&viewStateShareKey={_VIEW}" * has_view


def _prepare(store: Store, experiment_id: str) -> None:
    runs, client = _latest(store, [experiment_id], KEY_TAG, _MOST_COLOURED), store.client
    if runs and _VIEW_TAG + _VIEW not in client.get_experiment(experiment_id).tags:
        client.set_experiment_tag(experiment_id, _VIEW_TAG + _VIEW, _saved_view())
    for run in runs:
        if COLOUR_TAG not in run.data.tags and (method := run.data.params.get("method")):
            client.set_tag(run.info.run_id, COLOUR_TAG, colour(method))


def _newest(store: Store) -> str | None:
    """A sweep's experiment comes before an audit's or a model's."""
    experiments = [each.experiment_id for each in store.client.search_experiments()]
    runs = _latest(store, experiments, KEY_TAG, 1) or _latest(store, experiments, FORMAT_TAG, 1)
    return runs[0].info.experiment_id if runs else None


def _latest(store: Store, experiments: list[str], tag: str, most: int) -> list[Any]:
    return store.client.search_runs(
        experiments, f"tags.`{tag}` != ''", max_results=most, order_by=["start_time DESC"]
    )


def _saved_view() -> str:
    section = {"uuid": "noise", "name": "Against noise", "display": True, "columns": 1}
    charts = [
        {"uuid": metric, "type": "SCATTER", "metricSectionId": "noise"}
        | {"xaxis": {"key": "noise.rate", "type": "PARAM"}, "runsCountToCompare": 1000}
        | {"yaxis": {"key": metric, "type": "METRIC"}}
        for metric in ("accuracy", "ece")
    ]
    state = {
        "selectedColumns": list(_COLUMNS),
        "columnOrder": list(_COLUMNS),
        "columnWidths": _COLUMNS,
        "runsHiddenMode": "SHOW_ALL",
        "compareRunCharts": charts,
        "compareRunSections": [section],
        "isAccordionReordered": True,
    }
    view = {"name": "Method, noise, accuracy", "createdAt": int(time.time() * 1000)}
    return json.dumps(view | {"state": json.dumps(state)})
