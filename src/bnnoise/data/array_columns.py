"""How `Dataset.features` holds pixels and other arrays: as a column for each number.

The columns of an array `x` of shape (2, 3) are called `x[0,0]` to `x[1,2]`, in that order. The
shape thus travels with the DataFrame, through selecting rows, injecting noise and saving.
"""

import math
import re
from functools import lru_cache
from itertools import product

import numpy as np
import pandas as pd

_FIRST = re.compile(r"(.*)\[0(,0)+\]", re.DOTALL)


@lru_cache(maxsize=8)
def element_names(name: str, shape: tuple[int, ...]) -> pd.Index:
    """Return the names of an array's columns."""
    places = product(*([str(place) for place in range(length)] for length in shape))
    return pd.Index([f"{name}[{','.join(place)}]" for place in places])


def join_arrays(others: pd.DataFrame, arrays: dict[str, np.ndarray]) -> pd.DataFrame:
    """Append the columns of arrays of shape (rows, ...) to the other features, without copying."""
    if not arrays:
        return others
    frames = [others]
    for name, array in arrays.items():
        names = element_names(name, array.shape[1:])
        flat = array.reshape(len(array), len(names))
        frames.append(pd.DataFrame(flat, others.index, names, copy=False))
    return pd.concat(frames, axis=1)


def split_arrays(features: pd.DataFrame) -> tuple[pd.DataFrame, dict[str, np.ndarray]]:
    """Undo `join_arrays`. The arrays may be read-only views of the features."""
    names = list(map(str, features.columns.tolist()))
    is_other = np.ones(len(names), bool)
    arrays = {}
    for start, title in enumerate(names):
        first = _FIRST.fullmatch(title) if title.endswith(",0]") else None
        if first and (shape := _shape_at(names, start, first[1])):
            columns = slice(start, start + math.prod(shape))
            arrays[first[1]] = features.iloc[:, columns].to_numpy().reshape(len(features), *shape)
            is_other[columns] = False
    return (features.loc[:, is_other] if arrays else features), arrays


def _shape_at(names: list[str], start: int, name: str) -> tuple[int, ...] | None:
    """Return the shape of the array whose columns begin at `start`, if all of them are there."""
    stop, prefix = start, f"{name}["
    while stop < len(names) and names[stop].startswith(prefix):
        stop += 1
    last = names[stop - 1][len(prefix) : -1].split(",")
    if not all(map(str.isdecimal, last)):
        return None
    shape = tuple(int(place) + 1 for place in last)
    if math.prod(shape) != stop - start:
        return None
    return shape if element_names(name, shape).tolist() == names[start:stop] else None
