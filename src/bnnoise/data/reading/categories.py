"""Categories and class labels: different spellings of one thing become one."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bnnoise.data.dataset import abridge
from bnnoise.data.reading.options import MOST_CLASSES
from bnnoise.data.reading.table import folded, tidy
from bnnoise.errors import InputError

_ABSENT = ("", "?")
_MOST_FRACTIONAL_CLASSES = 20


@dataclass
class Spellings:
    """A column as codes into its distinct texts, with -1 for an empty cell."""

    codes: np.ndarray
    texts: list[str]

    @classmethod
    def of(cls, column: pd.Series) -> "Spellings":
        if column.dtype == object:
            column = column.map(str, na_action="ignore")
        codes, distinct = pd.factorize(column)
        texts = [str(v).removesuffix(".0") if isinstance(v, float) else str(v) for v in distinct]
        return cls(codes, texts)

    @property
    def counts(self) -> np.ndarray:
        return np.bincount(self.codes + 1, minlength=len(self.texts) + 1)[1:]

    def spread(self, per_text: np.ndarray, empty: float) -> np.ndarray:
        """From a value for each text to a value for each cell."""
        return np.append(per_text, empty)[self.codes]

    def cells(self) -> np.ndarray:
        """Each cell's text, without padding."""
        return np.array([*map(str.strip, self.texts), ""], object)[self.codes]

    def merged(self, key: Callable[[str], str]) -> tuple[pd.Categorical, list[str]]:
        """One category for each key, named by its commonest spelling; and what was merged."""
        groups: dict[str, dict[str, int]] = {}
        keys = [key(text) for text in self.texts]
        for text, its_key, count in zip(self.texts, keys, self.counts.tolist(), strict=True):
            if its_key not in _ABSENT:
                group = groups.setdefault(its_key, {})
                group[tidy(text)] = group.get(tidy(text), 0) + count
        places = {its_key: place for place, its_key in enumerate(sorted(groups, key=_in_order))}
        names = [max(sorted(groups[each]), key=groups[each].__getitem__) for each in places]
        merges = [
            f"{other!r} into {name!r}"
            for its_key, name in zip(places, names, strict=True)
            for other in groups[its_key]
            if other != name
        ]
        codes = self.spread(np.array([places.get(each, -1) for each in keys], int), -1)
        return pd.Categorical.from_codes(codes, pd.Index(names, dtype=str)), merges


def category_key(text: str) -> str:
    """One-letter codes keep their case: a and A are often different things."""
    return tidy(text) if len(text.strip()) == 1 else label_key(text)


def label_key(text: str) -> str:
    key = folded(text)
    whole, point, decimals = key.partition(".")
    if point and whole.lstrip("-").isdecimal() and not decimals.strip("0"):
        return whole
    return key.rstrip(".") or key


def read_labels(column: pd.Series, name: str, notes: list[str]) -> pd.Categorical:
    spellings = Spellings.of(column)
    labels, merges = spellings.merged(label_key)
    classes, rows = list(labels.categories), int(labels.notna().sum())
    if not rows:
        raise InputError(f"No rows have a label in column {name!r}. Check the target.")
    if len(classes) == 1:
        raise InputError(f"Column {name!r} has one class, {classes[0]!r}. Check the target.")
    numbers = [number for text in classes if (number := _number(text)) is not None]
    many = len(classes) > _MOST_FRACTIONAL_CLASSES
    if len(numbers) > 0.9 * len(classes):
        fractional = not all(number.is_integer() for number in numbers)
        if (many and (fractional or len(classes) > rows / 5)) or (
            fractional and len(classes) > rows / 2
        ):
            raise InputError(
                f"The target {name!r} is continuous, with {len(classes):,} different numbers in "
                f"{rows:,} rows. Choose a column of classes, or group the numbers into classes."
            )
    if len(classes) > MOST_CLASSES or (many and len(classes) > rows / 2):
        raise InputError(
            f"The target {name!r} has {len(classes):,} classes in {rows:,} rows. The limit is "
            f"{MOST_CLASSES:,} classes, with two rows a class on average. Check the target."
        )
    if merges:
        notes.append(f"Merged labels that differ only in spelling: {abridge(merges, 6)}.")
    elif len(set(spellings.texts) - set(_ABSENT)) > len(classes):
        notes.append("Merged labels that differ only in padding.")
    return labels


def _number(text: str) -> float | None:
    try:
        number = float(text.replace(",", "."))
    except ValueError:
        return None
    return number if np.isfinite(number) else None


def _in_order(key: str) -> tuple[bool, float, str]:
    number = _number(key) if key[-1].isdigit() else None
    return number is None, number or 0.0, key
