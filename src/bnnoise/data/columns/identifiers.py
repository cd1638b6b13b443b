"""Columns that name or number the rows, and must not be learnt from."""

import re

import pandas as pd

from bnnoise.data.columns.features import Feature
from bnnoise.data.io.export import imported_name
from bnnoise.data.io.image_folders import is_image_name
from bnnoise.data.kinds import OF_MANY_NUMBERS, is_categorical
from bnnoise.data.raw_table import caseless
from bnnoise.data.read_options import option

_ID_NAME = re.compile(r"(.*[\W_])?(id|uuid|guid|idx|index|row|key|no|nr|number)\.?|#")
_ONLY_ID_NAME = re.compile(
    r"_?id|row[\W_]?(id|names?|num(ber)?)|unnamed: \d+|__index_level_\d+__|_(input|task)_hash"
)
_ALMOST_ALL = 0.95
_FEWEST_COUNTED = 20


def why_no_feature(feature: Feature, name: str, first: bool, unnamed: bool) -> str | None:
    """Return the reason why a column must not be learnt from, or `None` if it may be.

    Ids can give sorted labels away. `first` and `unnamed` say whether the column comes first and
    has a blank header, as a saved index does.
    """
    present = pd.Series(feature.values, copy=False).dropna()
    if not len(present):
        return "it is empty"
    if feature.kind in ("date", "boolean", "text", *OF_MANY_NUMBERS):
        return None
    if _ONLY_ID_NAME.fullmatch(caseless(imported_name(name))):
        return "it is a row id"
    if not is_categorical(present) and (present != present.round()).any():
        return None
    unique = present.nunique() >= _ALMOST_ALL * len(present)
    saved_index = first and unnamed and (unique or not is_categorical(present))
    named_like_id = _ID_NAME.fullmatch(caseless(name)) or re.search("[a-z]I[Dd]$", name)
    if saved_index or (unique and named_like_id):
        return "it is a row id or a saved index"
    if not unique or len(present) < _FEWEST_COUNTED:
        return None
    if is_categorical(present):
        hint = f". If it is free text, use {option('text', name)}" if _has_words(present) else ""
        return f"its text differs in almost every row, like an id{hint}"
    dense = present.max() - present.min() < len(present) / 0.9
    if dense or (first and present.is_monotonic_increasing and present.is_unique):
        return "it numbers the rows"
    return None


def image_hint(feature: Feature, name: str) -> str | None:
    """Return advice for a column that seems to hold the paths of images, or else `None`."""
    if not isinstance(feature.values, pd.Categorical):
        return None
    texts = feature.values.categories[:100]
    if 2 * sum(map(is_image_name, texts)) <= len(texts):
        return None
    return f"Column {name!r} seems to name images. To learn from them, use {option('image', name)}."


def _has_words(cells: pd.Series) -> bool:
    return bool(cells.head(100).astype(str).str.contains(r"\w\s+\w|[^\x00-\x7f]{2}").mean() > 0.2)
