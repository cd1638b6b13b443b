"""Checking the cells of a table that has been read."""

import numpy as np
import pandas as pd

from bnnoise.audit.inputs.original_table import Original
from bnnoise.cells.columns import Column
from bnnoise.cells.detection import MOST_COLUMNS, find_wrong_cells
from bnnoise.cells.findings import CellFindings
from bnnoise.data.dataset import Dataset
from bnnoise.data.kinds import OF_MANY_NUMBERS, Kind


def too_many_columns(kinds: dict[str, Kind]) -> str | None:
    """Return a sentence if a table has more columns than the check of cells takes."""
    count = sum(kind not in OF_MANY_NUMBERS for kind in kinds.values())
    if count <= MOST_COLUMNS:
        return None
    return f"Cells are checked in tables of up to {MOST_COLUMNS} columns, and this has {count:,}."


def check_cells(dataset: Dataset, original: Original, seed: int) -> CellFindings:
    """Find the suspect cells of a labelled table."""
    if dataset.classes:
        label = Column(dataset.target, dataset.labels.astype(np.int32), list(dataset.classes))
    else:
        label = Column.of_numbers(dataset.target, dataset.labels)
    keys = {"id": dataset.ids}
    # The groups of an image table also join the near copies, which need agree in nothing else.
    if dataset.images is None:
        keys["group"] = dataset.groups
    frame = original.frame[original.frame.columns.intersection(list(dataset.kinds))]
    if len(frame) > len(dataset):
        frame = frame.take(original.rows)
    return find_wrong_cells(dataset.features, dataset.kinds, frame, label, key_columns(keys), seed)


def key_columns(keys: dict[str, np.ndarray | None]) -> list[Column]:
    """Turn the rows' ids and groups, by name, into keys. An empty text joins no rows."""
    given = {
        name: pd.Series(cells).replace("", None)
        for name, cells in keys.items()
        if cells is not None
    }
    return [Column.of_categories(name, pd.Categorical(cells)) for name, cells in given.items()]
