"""Columns whose cells are arrays with two or more axes, such as nested lists in Parquet."""

import json
import math
from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from bnnoise.data.array_rows import ArrayRows, batch_rows
from bnnoise.data.kinds import is_categorical
from bnnoise.data.raw_table import RawTable
from bnnoise.data.read_options import check_array_size, option
from bnnoise.errors import InputError

_SAMPLED_CELLS = 20
# In text, smaller arrays are more often boxes or spans, such as [[0, 4], [9, 12]].
_FEWEST_WRITTEN = 64
# An axis this short holds channels: grey, or red, green and blue, perhaps with opacity.
MOST_CHANNELS = 4


def nested_array(cell: object) -> np.ndarray | None:
    """Return a cell as an array of numbers with two or more axes, or `None` if it is not one."""
    try:
        if isinstance(cell, str) and cell.lstrip().startswith("[["):
            cell = json.loads(cell)
        if not isinstance(cell, list | tuple | np.ndarray):
            return None
        array = np.asarray(_plain(cell))
        if array.dtype == object:
            array = array.astype(float)
    except (TypeError, ValueError, RecursionError):
        return None
    return array if array.ndim > 1 and array.size and array.dtype.kind in "biuf" else None


def _plain(cell: object) -> object:
    """Unwrap the arrays of arrays in which Arrow gives nested lists."""
    if isinstance(cell, np.ndarray) and cell.dtype == object:
        return [_plain(each) for each in cell]
    return cell


def nested_shape(column: pd.Series) -> tuple[int, ...] | None:
    """Return the shape that a column's first cells share, if they are arrays."""
    if is_numeric_dtype(column) or is_categorical(column):
        return None
    # Most columns are text, which their first cell shows without a pass over the others.
    first = column.iat[0] if len(column) else None
    if isinstance(first, str) and not _is_blank(first) and not first.lstrip().startswith("[["):
        return None
    shapes = set()
    for cell in column.dropna().head(_SAMPLED_CELLS).tolist():
        if _is_blank(cell):
            continue
        array = nested_array(cell)
        if array is None or (isinstance(cell, str) and array.size < _FEWEST_WRITTEN):
            return None
        shapes.add(array.shape)
    return shapes.pop() if len(shapes) == 1 else None


def _is_blank(cell: object) -> bool:
    if isinstance(cell, str):
        return cell.strip() in ("", "?", "[]")
    return isinstance(cell, list | tuple | np.ndarray) and not len(cell)


def arrays_in(table: RawTable, name: str) -> tuple[ArrayRows, np.ndarray] | None:
    """Return a column's arrays with the index of each row's, or `None` if it holds no arrays."""
    column = table.columns[name]
    if name in table.arrays:
        return table.arrays[name], column.to_numpy(int)
    if (shape := nested_shape(column)) is None:
        return None
    return ArrayRows(shape, partial(_stacked, column, name, shape)), np.arange(len(column))


def _stacked(column: pd.Series, name: str, shape: tuple[int, ...]) -> Iterator[np.ndarray]:
    """Yield the cells in batches. An empty cell is all NaN."""
    size = batch_rows(shape)
    for start in range(0, len(column), size):
        cells = column.iloc[start : start + size]
        batch = np.full((len(cells), *shape), np.nan, np.float32)
        for place, (cell, empty) in enumerate(zip(cells, cells.isna(), strict=True)):
            if empty or _is_blank(cell):
                continue
            array = nested_array(cell)
            if array is None or array.shape != shape:
                found = "none" if array is None else f"one of {shape_text(array.shape)}"
                raise InputError(
                    f"Column {name!r} holds arrays of {shape_text(shape)}, but row "
                    f"{start + place + 1} has {found}. Correct it, or leave the column out with "
                    f"{option('drop', name)}."
                )
            batch[place] = array
        yield batch


def shape_text(shape: tuple[int, ...]) -> str:
    """Write a shape as in 3×32×32."""
    return "×".join(map(str, shape))


def has_channels_last(shape: tuple[int, ...]) -> bool:
    """Return whether a shape looks like an image's (height, width, channels)."""
    return len(shape) == 3 and shape[2] in (1, 3) and min(shape[:2]) > MOST_CHANNELS


def read_arrays(
    arrays: ArrayRows, rows: np.ndarray, name: str, shape: tuple[int, ...] | None = None
) -> np.ndarray:
    """Return those rows as float32, with any channels first. For new rows, pass the `shape`."""
    moved = has_channels_last(arrays.shape)
    found = (arrays.shape[2], *arrays.shape[:2]) if moved else arrays.shape
    if shape not in (None, found):
        raise InputError(
            f"Column {name!r} holds arrays of {shape_text(found)}, but those of the training rows "
            f"had {shape_text(shape or ())}."
        )
    check_array_size(len(rows), math.prod(found))
    whole = arrays.whole
    # Pixels that have been read already need no copy, which would be four times as large.
    is_all = whole is not None and np.array_equal(rows, np.arange(len(whole)))
    if whole is not None and whole.dtype == np.uint8 and is_all and not moved:
        return whole
    result = np.empty((len(rows), *found), np.float32)
    start = 0
    for batch in arrays.batches(rows):
        with np.errstate(over="ignore"):
            result[start : start + len(batch)] = np.moveaxis(batch, 3, 1) if moved else batch
        start += len(batch)
    result[np.isinf(result)] = np.nan
    return result
