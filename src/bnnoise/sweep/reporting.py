"""Writes the report on an experiment's runs, for the command and for Python."""

import warnings
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from bnnoise.errors import BnnoiseWarning
from bnnoise.output.folders import notes_on_kept_files, output_folder
from bnnoise.report.build import PARTS, Report, build
from bnnoise.tracking.store import Store


def write_report(
    experiment: str = "bnnoise",
    out: str | Path = "reports",
    *,
    metric: str | Sequence[str] | None = None,
    better: str | None = None,
    x: str | None = None,
    spread: str | None = None,
) -> dict[str, pd.DataFrame]:
    """Write tables, figures and a page that compare the finished runs, as `bnnoise report` does.

    The store is `mlruns/` in the working folder, unless `MLFLOW_TRACKING_URI` is set. A file of an
    earlier report that you have edited is kept, with a warning, and the new one gets another name.

    Parameters
    ----------
    experiment : str, default='bnnoise'
        The MLflow experiment, which a sweep sets with `tracking.experiment`.
    out : str or pathlib.Path, default='reports'
        The folder to write to.
    metric : str or list of str, default=None
        The logged metrics to compare, such as `["accuracy", "nll", "ece"]`. The tests and the ranks
        are of the first. By default they are those three, and your own metrics.
    better : {'higher', 'lower'}, default=None
        Which way a metric improves, where bnnoise does not know.
    x : str, default=None
        The setting whose values are compared. By default it is `noise.rate`, or the only other
        setting that was swept.
    spread : {'paper', 'probability_sd', 'label_sd', 'draw_accuracy_sd'}, default=None
        Show this spread of the model's own predictions in the accuracy tables. By default they
        show the standard deviation over seeds, except in a replication of the paper.

    Returns
    -------
    dict of str to pandas.DataFrame
        Each table as the page shows it, under the name of its files in `tables/`, such as
        `"iris-fair-metrics"`. The cells are texts, and the table's CSV file has the numbers.

    Raises
    ------
    InputError
        If no run has finished, if the runs lack a metric or the setting `x`, or if the folder
        cannot be written.

    Examples
    --------
    >>> import bnnoise
    >>> settings = {"data": "iris", "method": "boosting", "seed": [0, 1]}
    >>> runs = bnnoise.run_sweep(settings | {"hydra.launcher.n_jobs": 1}, progress=False)
    >>> tables = bnnoise.write_report(metric=["accuracy", "nll"])
    >>> list(tables["iris-fair-metrics"])
    ['Method', 'Accuracy (%) ↑', 'NLL (nats) ↓']
    """
    report, used = report_on_store(experiment, Path(out), metric, better, x, spread)
    for note in notes_on_kept_files(used):
        warnings.warn(note, BnnoiseWarning, stacklevel=2)
    return {table.slug: table.cells for part in report.sections for table in part.shown_tables}


def report_on_store(
    experiment: str,
    out: Path,
    metric: str | Sequence[str] | None,
    better: str | None,
    x: str | None,
    spread: str | None,
) -> tuple[Report, dict[str, str]]:
    """Build and write a report. Return it, and the name under which each file was written."""
    store = Store()
    store.open(create=False)
    stored = store.runs(experiment)
    output_folder(out, PARTS)

    def draws(run_id: str) -> list[float]:
        return store.series(run_id, "draw_accuracy")

    report = build(stored, draws, spread, x, metric, better, earlier=out)
    return report, report.write(out)
