"""`audit_cells`, which checks the cells of a table with or without a target."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bnnoise import parallel
from bnnoise.audit.cells.checking import check_cells, key_columns, too_many_columns
from bnnoise.audit.cells.result import CellAudit
from bnnoise.audit.inputs.original_table import Original
from bnnoise.cells.detection import find_wrong_cells
from bnnoise.data.cells.categories import texts_of
from bnnoise.data.dataset import Dataset, describe_kinds
from bnnoise.data.io.sources import (
    Source,
    errors_naming_file,
    read_source,
    source_file,
    source_name,
)
from bnnoise.data.loading import read_dataset
from bnnoise.data.read_options import Column, DeviceOptions, ReadOptions, option
from bnnoise.data.schema import Schema
from bnnoise.errors import InputError
from bnnoise.plural import counted
from bnnoise.validation import plain_validation_errors


def audit_cells(
    table: Source | Dataset,
    target: Column | None = None,
    *,
    seed: int = 0,
    workers: int | None = 1,
    **options: Any,
) -> CellAudit:
    """Find a table's suspect cells, each with the value that was expected and a reason.

    Each column of numbers, dates or categories is predicted from the others, by models that never
    saw the row. The usual causes are named: another unit or a slipped decimal point, a typo, two
    exchanged columns, or a value at odds with the rows that have the same key. A rare value is not
    suspect for being rare. Your table is not changed.

    Wherever an option takes a column, give the column's name or its position, counted from 1.

    Parameters
    ----------
    table : str, Path, DataFrame, array or Dataset
        The table: anything that `load_table` reads, or the `Dataset` that it returned.
    target : str or int, default=None
        The column of labels, if there is one. It helps to predict the others, and its own cells are
        left to `audit_labels`. Rows without a label are then set aside.
    seed : int, default=0
        The seed of the models.
    workers : int or None, default=1
        The number of processes for a large table. `None` uses one for each core. The results do not
        depend on it.
    **options
        The reading options of `load_table`. Those that matter here are under Other Parameters.

    Returns
    -------
    CellAudit
        The findings. Its `cells` has a line for each suspect cell, worst first.

    Other Parameters
    ----------------
    id : str or int, default=None
        The column that names the rows. It is not checked, but serves as a key if it repeats.
    group : str or int, default=None
        The column whose equal values mark rows that belong together, such as one patient's. It is
        not checked, but serves as a key. Other keys are found among the columns.
    drop : list of str or int, default=()
        The columns to leave out.
    keep : list of str or int, default=()
        The columns to check although they would be set aside, as ids are.
    categorical : list of str or int, default=()
        The columns to read as categories, such as those whose numbers are codes.

    Raises
    ------
    InputError
        If the table cannot be read, or has more than 500 columns to check.

    See Also
    --------
    correct_cells : Put the values that you accept into the table.
    audit_labels : Audit the labels, and the cells with them.

    Examples
    --------
    One of 300 heights is in metres.

    >>> import numpy as np
    >>> import pandas as pd
    >>> from bnnoise import audit_cells
    >>> rng = np.random.default_rng(0)
    >>> height = rng.normal(172, 9, 300).round()
    >>> people = pd.DataFrame({"height": height, "weight": rng.normal(height - 100, 8).round(1)})
    >>> people.loc[41, "height"] = 1.85
    >>> worst = audit_cells(people).cells.iloc[0]
    >>> int(worst["row"]), worst["column"], worst["value"], worst["expected"]
    (42, 'height', '1.85', '185')
    """
    with parallel.allow_workers(workers):
        return checked_cells(table, target, seed, options)


def checked_cells(
    table: Source | Dataset, target: Column | None, seed: int, options: dict[str, Any]
) -> CellAudit:
    """Do the work of `audit_cells`, with the workers that the caller allows."""
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise InputError("The seed must be a whole number from 0 up.")
    if isinstance(table, Dataset):
        if options:
            raise InputError(
                f"This table has been read already. Pass {min(options)} to load_table."
            )
        dataset = table
    else:
        with plain_validation_errors():
            chosen = DeviceOptions(target=target, **options)
        if target is None:
            return _without_target(table, chosen, seed)
        dataset = read_dataset(table, chosen)
    _check_width(dataset.kinds)
    findings = check_cells(dataset, Original.of(dataset), seed)
    return CellAudit(dataset.name, dataset.describe(), findings, dataset.rows, dataset.source)


def _without_target(source: Source, options: ReadOptions, seed: int) -> CellAudit:
    with errors_naming_file(source):
        table = read_source(source, options)
        if not table.rows:
            raise InputError("The table has no rows. Check that it was saved or exported whole.")
        roles = {"id": table.id if options.id is None else options.id, "group": options.group}
        keys = [table.find(column) for column in roles.values() if column is not None]
        frame = pd.DataFrame(table.columns, copy=False)
        excluded: set[str | None] = {*keys, *map(table.find, options.drop)}
        schema, features = Schema.fit(table, excluded, replace(options, embedder=None))
    _check_width(schema.kinds)
    key_cells = key_columns({name: texts_of(frame[name]) for name in keys})
    findings = find_wrong_cells(features, schema.kinds, frame, None, key_cells, seed)
    name, size = source_name(source), counted(len(frame), "row")
    lines = [f"{name}: {size}, {counted(len(schema.kinds), 'column')}, no target"]
    lines += [f"  {line}" for line in (*describe_kinds(schema.kinds), *table.notes)]
    rows = np.arange(1, len(frame) + 1)
    return CellAudit(name, "\n".join(lines), findings, rows, source_file(source))


def _check_width(kinds: dict[str, Any]) -> None:
    if reason := too_many_columns(kinds):
        raise InputError(f"{reason} Leave some out with {option('drop', 'NAME')}.")
