"""What a feature column can hold."""

from typing import Literal

import pandas as pd

Kind = Literal["numeric", "categorical", "boolean", "date", "mixed"]


def is_categorical(column: pd.Series) -> bool:
    return isinstance(column.dtype, pd.CategoricalDtype)
