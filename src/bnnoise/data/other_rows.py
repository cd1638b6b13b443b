"""Another table's rows, such as test rows, as a dataset that is read like the training rows."""

from dataclasses import replace

import numpy as np
import pandas as pd

from bnnoise.data.array_columns import join_arrays, split_arrays
from bnnoise.data.cells.categories import texts_of
from bnnoise.data.dataset import Dataset
from bnnoise.data.notes import OddCells
from bnnoise.data.raw_table import RawTable
from bnnoise.data.read_options import ReadOptions
from bnnoise.data.row_join import column_among
from bnnoise.data.task import Task
from bnnoise.errors import InputError


def read_like(
    data: Dataset,
    table: RawTable,
    options: ReadOptions,
    labels: np.ndarray,
    classes: tuple[str, ...],
) -> tuple[Dataset, list[OddCells]]:
    """Read a table by the schema of `data`, without the rows whose images cannot be read."""
    assert data.schema and data.row_names
    features, odd, readable, images = data.schema.read_rows(table, replace(options, image=None))
    id_column = column_among(table, [data.row_names.id_column, table.id])
    ids = texts_of(table.columns[id_column]) if id_column else None
    rows = 1 + np.arange(table.rows)
    other = Dataset(data.name, features, data.kinds, labels, classes, rows, data.target, ids)
    # Rows that are named by one class of their own, as other data are, have no numbers.
    other = replace(other, task=Task.CLASSIFICATION if classes else data.task)
    if data.schema.image_column is None:
        return other, odd
    if images is None:
        raise InputError(f"None of its images can be read. {odd[0].message if odd else ''}")
    other = other.take(np.flatnonzero(readable))
    plain, arrays = split_arrays(other.features)
    if images.column in arrays:
        # The NaN of a broken image made floats of all pixels.
        arrays[images.column] = arrays[images.column].astype(np.uint8, copy=False)
    other = replace(other, features=join_arrays(plain, arrays), images=images)
    return (in_order_of_pixels(other) if table.image else other), odd


def in_order_of_pixels(data: Dataset) -> Dataset:
    """Sort the images of a folder by their pixels, so that renaming a file changes no run."""
    if data.images is None:
        return data
    ordered = data.take(np.lexsort([data.images.keys, data.labels]))
    if ordered.groups is None:
        return ordered
    return replace(ordered, groups=pd.factorize(ordered.groups)[0])
