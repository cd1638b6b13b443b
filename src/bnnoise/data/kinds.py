"""What a feature column can hold.

Features are numbers or categories. Free text is held as categories under a mark, so that each
text is stored once, and noise, hashes and sheets need no case of their own for it.
"""

import re
from typing import Literal

import numpy as np
import pandas as pd

Kind = Literal["numeric", "categorical", "boolean", "date", "mixed", "text", "vector"]

_TEXT_MARK = "free text"


def is_categorical(column: pd.Series) -> bool:
    return isinstance(column.dtype, pd.CategoricalDtype)


def is_text(column: pd.Series) -> bool:
    return is_categorical(column) and column.cat.categories.name == _TEXT_MARK


def as_text(cells: pd.Categorical) -> pd.Categorical:
    return pd.Categorical.from_codes(cells.codes, cells.categories.rename(_TEXT_MARK))


def element_name(column: str, place: int) -> str:
    """Of the feature that holds one number of a column of vectors."""
    return f"{column}[{place}]"


def is_element(name: str) -> bool:
    return bool(re.search(r"\[\d+\]$", name))


def distinct_texts(cells: pd.Categorical) -> tuple[np.ndarray, pd.Index]:
    """Each cell's place among the texts that occur, and those. An empty cell has the empty text."""
    used, codes = np.unique(cells.codes, return_inverse=True)
    texts = cells.categories.take(used[used >= 0]).astype(str)
    return codes, texts.insert(0, "") if (used < 0).any() else texts
