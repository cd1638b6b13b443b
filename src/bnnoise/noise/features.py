"""The models of feature noise. Each yields the table's columns in order, corrupted.

A column's values and standard deviation are those in `reference`, which is by default the table
itself. Where it is another table, its categories must be the first of this table's.
"""

from collections.abc import Iterator
from typing import TypeAlias

import numpy as np
import pandas as pd

from bnnoise.data.kinds import is_categorical

Reference: TypeAlias = pd.DataFrame | None


def cells(
    features: pd.DataFrame, rate: float, rng: np.random.Generator, reference: Reference = None
) -> Iterator[pd.Series]:
    """Give a random share of each column's cells another of that column's values."""
    for column, usual in _beside(features, reference):
        chosen = rng.choice(len(column), round(rate * len(column)), replace=False)
        yield _replace(column, usual, chosen, rng)


def rows(
    features: pd.DataFrame, rate: float, rng: np.random.Generator, reference: Reference = None
) -> Iterator[pd.Series]:
    """Give every cell of a random share of the rows another of its column's values."""
    chosen = rng.choice(len(features), round(rate * len(features)), replace=False)
    for column, usual in _beside(features, reference):
        yield _replace(column, usual, chosen, rng)


def gaussian(
    features: pd.DataFrame, rate: float, rng: np.random.Generator, reference: Reference = None
) -> Iterator[pd.Series]:
    """Add normal noise to every number, with `rate` times its column's standard deviation."""
    for column, usual in _beside(features, reference):
        if is_categorical(column) or usual.nunique() < 2:
            yield column
        else:
            yield column + rate * usual.std() * rng.standard_normal(len(column))


def missing(
    features: pd.DataFrame, rate: float, rng: np.random.Generator, reference: Reference = None
) -> Iterator[pd.Series]:
    """Empty the share `rate` of each column's cells, or as many as still have a value."""
    for _, column in features.items():
        blank = np.zeros(len(column), bool)
        blank[rng.permutation(np.flatnonzero(column.notna()))[: round(rate * len(column))]] = True
        yield column.mask(blank)


def _beside(features: pd.DataFrame, reference: Reference) -> Iterator[tuple[pd.Series, pd.Series]]:
    """Yield each column with the reference's column of that name."""
    for name, column in features.items():
        yield column, column if reference is None else reference[name]


def _replace(
    column: pd.Series, usual: pd.Series, chosen: np.ndarray, rng: np.random.Generator
) -> pd.Series:
    """Return the column with another of the `usual` values in each of the `chosen` cells.

    Other categories are equally likely, and other numbers are as likely as they are common.
    """
    if is_categorical(column):
        codes = column.cat.codes.to_numpy(copy=True)
        codes[chosen] = other_values(codes[chosen], np.unique(usual.cat.codes), rng)
        return pd.Series(pd.Categorical.from_codes(codes, dtype=column.dtype), name=column.name)
    values = column.to_numpy(copy=True)
    values[chosen] = other_values(values[chosen], np.sort(usual.dropna()), rng)
    return pd.Series(values, name=column.name, copy=False)


def other_values(values: np.ndarray, pool: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return for each value a random entry of the sorted pool that differs, if there is one."""
    if not len(pool) or pool[0] == pool[-1]:
        return values
    first = np.searchsorted(pool, values)
    equal = np.searchsorted(pool, values, side="right") - first
    picks = rng.integers(len(pool) - equal)
    # Picks at or beyond the run of equal entries skip over it.
    return pool[picks + equal * (picks >= first)]
