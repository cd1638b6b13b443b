"""Columns whose cells are vectors of numbers, such as embeddings."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype
from PIL import Image

from bnnoise.data.columns.arrays import nested_array, nested_shape
from bnnoise.data.kinds import is_categorical
from bnnoise.data.read_options import check_size, option
from bnnoise.errors import InputError

# In text, shorter lists are more often ranges or codes, such as [20, 30].
_SHORTEST_WRITTEN = 8
_WRITTEN = re.compile(r"\s*\[\s*[-+.\d][-+.\deE,\s]*\]\s*")
_NUMPY_NUMBER = re.compile(r"np\.(?:float|int)\d+\((.*?)\)")
_SAMPLED_CELLS = 100
_IMAGE_STARTS = b"\xff\xd8\xff", b"\x89PNG", b"GIF8", b"II*\0", b"MM\0*"


def holds_vectors(column: pd.Series) -> bool:
    """Return whether cells are vectors, arrays or images, none of which a person reads as text."""
    return holds_flat_vectors(column) or nested_shape(column) is not None or holds_images(column)


def holds_images(column: pd.Series) -> bool:
    """Return whether cells are images themselves, and not their paths."""
    if column.dtype != object and not isinstance(column.dtype, pd.ArrowDtype):
        return False
    return any(map(_is_image, column.head(_SAMPLED_CELLS).tolist()))


def _is_image(cell: object) -> bool:
    if isinstance(cell, Mapping):
        return cell.keys() == {"bytes", "path"} and _is_image(cell["bytes"])
    if isinstance(cell, bytes):
        return cell.startswith(_IMAGE_STARTS) or cell[8:12] == b"WEBP"
    return isinstance(cell, Image.Image)


def holds_flat_vectors(column: pd.Series) -> bool:
    """Return whether cells are lists or arrays of numbers, or long lists written as text.

    Lists of whole numbers whose lengths vary are sets, not vectors.
    """
    if is_numeric_dtype(column) or is_categorical(column):
        return False
    cells = [cell for cell in column.dropna().head(_SAMPLED_CELLS).tolist() if not _is_blank(cell)]
    if not cells or _vector(cells[0]) is None:
        return False
    vectors = list(map(_vector, cells))
    lengths = {-1 if vector is None else len(vector) for vector in vectors}
    fewest = _SHORTEST_WRITTEN if isinstance(cells[0], str) else 1
    fractional = any(vector is not None and (vector % 1).any() for vector in vectors)
    return min(lengths) >= fewest and (len(lengths) == 1 or fractional)


def read_vectors(column: pd.Series, name: str, length: int | None = None) -> np.ndarray:
    """Return the vectors with shape (rows, length). For new rows, pass the training `length`."""
    present = np.flatnonzero(column.notna())
    matrix = None if length is None else np.full((len(column), length), np.nan, order="F")
    for row, cell in zip(present, column.iloc[present], strict=True):
        if _is_blank(cell):
            continue
        vector = _vector(cell)
        if matrix is None and vector is not None:
            check_size(len(column), len(vector))
            matrix = np.full((len(column), len(vector)), np.nan, order="F")
        if vector is None or matrix is None or len(vector) != matrix.shape[1]:
            found = "no list of numbers" if vector is None else f"{len(vector)} numbers"
            wanted = "" if matrix is None else f" of {matrix.shape[1]} numbers"
            start = f"Column {name!r} holds vectors{wanted}, but"
            if length is not None:
                raise InputError(f"{start} one of the new rows has {found}. Correct it.")
            raise InputError(
                f"{start} row {row + 1} has {found}. Correct it, or leave the column out with "
                f"{option('drop', name)}."
            )
        matrix[row] = vector
    assert matrix is not None
    matrix[np.isinf(matrix)] = np.nan
    return matrix


def storable_cells(column: pd.Series, name: str) -> list[object]:
    """Return the cells of a column that `holds_vectors`, as values that Parquet can hold."""
    if holds_flat_vectors(column):
        return [None if np.isnan(row).all() else row for row in read_vectors(column, name)]
    if holds_images(column):
        return [_image_content(cell) for cell in column]
    arrays = map(nested_array, column)
    return [None if array is None else array.tolist() for array in arrays]


def _image_content(cell: object) -> object:
    """Return an image as Hugging Face's data sets hold one. A Pillow image keeps only its path."""
    if isinstance(cell, Mapping):
        return {"bytes": cell.get("bytes"), "path": cell.get("path")}
    path = cell if isinstance(cell, str) else getattr(cell, "filename", None)
    return {"bytes": cell if isinstance(cell, bytes) else None, "path": str(path or "")}


def _is_blank(cell: object) -> bool:
    if isinstance(cell, str):
        return cell.strip() in ("", "?", "[]")
    return isinstance(cell, list | tuple | np.ndarray) and np.size(np.array(cell, object)) == 0


def _vector(cell: object) -> np.ndarray | None:
    """Return a cell as a vector, or `None` if it is no flat list of numbers."""
    if isinstance(cell, str):
        cell = _NUMPY_NUMBER.sub(r"\1", cell)
        if not _WRITTEN.fullmatch(cell):
            return None
        cell = cell.strip()[1:-1].replace(",", " ").split()
    elif not isinstance(cell, list | tuple | np.ndarray) or isinstance(next(iter(cell), ""), str):
        return None
    try:
        vector = np.asarray(cell, float)
    except (TypeError, ValueError):
        return None
    return vector if vector.ndim == 1 else None
