"""The kinds of value that a feature column can hold.

A feature is stored as numbers or as categories. Free text is stored as categories with a special
name, so that each text is stored once, and noise, hashes and sheets need no separate case for it.
"""

import re
from typing import Literal

import numpy as np
import pandas as pd

Kind = Literal[
    "numeric", "categorical", "boolean", "date", "mixed", "text", "vector", "array", "image"
]
# A column of these kinds is no feature by itself, and gives one for each of its numbers.
OF_MANY_NUMBERS = "vector", "array", "image"

_TEXT_MARK = "free text"


def is_categorical(column: pd.Series) -> bool:
    """Return whether a column is stored as categories, as free text is too."""
    return isinstance(column.dtype, pd.CategoricalDtype)


def is_text(column: pd.Series) -> bool:
    """Return whether a column is marked as free text."""
    return is_categorical(column) and column.cat.categories.name == _TEXT_MARK


def as_text(cells: pd.Categorical) -> pd.Categorical:
    """Mark categories as free text."""
    return pd.Categorical.from_codes(cells.codes, cells.categories.rename(_TEXT_MARK))


def element_name(column: str, place: int) -> str:
    """Return the name of the feature that holds one element of a column of vectors."""
    return f"{column}[{place}]"


def is_element(name: str) -> bool:
    """Return whether a feature's name is that of an element of a vector or an array."""
    return bool(re.search(r"\[\d+(,\d+)*\]$", name))


def source_column(feature: str, kinds: dict[str, Kind]) -> str:
    """Return the name of the source's column from which a feature was made."""
    if feature in kinds:
        return feature
    return re.sub(r"( \(words\)|\[\d+(,\d+)*\])$", "", feature)


def distinct_texts(cells: pd.Categorical) -> tuple[np.ndarray, pd.Index]:
    """Return each cell's index among the texts that occur, and those texts.

    An empty cell has the empty text.
    """
    used, codes = np.unique(cells.codes, return_inverse=True)
    texts = cells.categories.take(used[used >= 0]).astype(str)
    return codes, texts.insert(0, "") if (used < 0).any() else texts
