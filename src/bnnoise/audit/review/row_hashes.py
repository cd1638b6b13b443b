"""Hashes of a table's cells and rows that stay the same when a spreadsheet saves it again."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from bnnoise.audit.inputs.original_table import Original
from bnnoise.audit.review.history import is_only_numbered
from bnnoise.data.cells.categories import Spellings, label_key
from bnnoise.data.dataset import Dataset
from bnnoise.data.io.own_files import is_added_column
from bnnoise.data.kinds import is_categorical
from bnnoise.data.row_join import id_key
from bnnoise.data.task import Task

# All columns count towards an exact match, but only this many are compared one by one.
_MOST_COMPARED = 32
# A spreadsheet may save a number with fewer digits.
_KEPT_BITS = 20
# Only a column with more distinct values than this shows how many of the rows are still there.
_FEW_VALUES = 50


@dataclass(frozen=True)
class Cells:
    """Hashes of a table's rows: of the `whole` row, and of some `columns`, as (columns, rows)."""

    whole: np.ndarray
    columns: np.ndarray

    @classmethod
    def of(cls, columns: Iterable[np.ndarray], rows: int) -> Self:
        """Combine the hashes of columns, of which the first ones are kept apart too."""
        whole, kept = np.zeros(rows, np.uint64), list[np.ndarray]()
        for hashes in columns:
            whole += hashes
            if len(kept) < _MOST_COMPARED:
                kept.append(hashes)
        return cls(whole, np.array(kept, np.uint64).reshape(len(kept), rows))


def comparable_cells(
    old: Dataset, old_table: Original, new: Dataset, new_table: Original, without: set[str | None]
) -> tuple[Cells, Cells]:
    """Hash the columns that can tell a row in both versions of a table, the most varied first.

    That leaves out the labels, a column that counts the rows, and one whose values have changed.
    """
    without = {*without, old.target, new.target}
    distinct, shared = {}, {}
    for name, cells in old_table.frame.items():
        if name not in new_table.frame or name in without or is_added_column(name):
            continue
        is_image = "image" in (old.kinds.get(name), new.kinds.get(name))
        if is_image and old.kinds.get(name) != new.kinds.get(name):
            continue
        if not is_image and (_counts_rows(cells) or _counts_rows(new_table.frame[name])):
            continue
        before = pd.unique(_column_hashes(old, old_table, name))
        distinct[name] = len(before)
        shared[name] = pd.Index(before).isin(_column_hashes(new, new_table, name)).sum()
    # A column that was rescaled or rewritten keeps few of its values while the others keep theirs.
    kept = {name: shared[name] / distinct[name] for name in shared}
    usual = np.median([kept[name] for name in kept if distinct[name] > _FEW_VALUES] or [1.0])
    names = [name for name in kept if shared[name] and kept[name] >= usual / 2]
    names.sort(key=lambda name: -shared[name])
    return (
        Cells.of((_column_hashes(old, old_table, name) for name in names), len(old)),
        Cells.of((_column_hashes(new, new_table, name) for name in names), len(new)),
    )


def fingerprints(dataset: Dataset, original: Original, rows: np.ndarray) -> np.ndarray:
    """Return a hash of each of those rows, of its id and all its features.

    It is 0 for a row that has nothing to tell it from the others.
    """
    found = np.zeros(len(dataset), np.uint64)
    if len(rows) and not is_only_numbered(dataset, original):
        if dataset.features.shape[1]:
            found += dataset.row_hashes
        if dataset.ids is not None:
            found += id_hashes(dataset.ids)
        found[has_copy(found)] = 0
    return found[rows]


def id_hashes(ids: np.ndarray) -> np.ndarray:
    """Hash ids, which a spreadsheet may have stripped of their leading zeros."""
    return _text_hashes(pd.Series(ids), id_key)


def label_hashes(dataset: Dataset) -> np.ndarray:
    """Hash the rows' labels, by the names of their classes."""
    if dataset.task is Task.REGRESSION:
        return pd.util.hash_array(dataset.labels)
    return _text_hashes(pd.Series(dataset.classes), label_key)[dataset.labels]


def has_copy(hashes: np.ndarray) -> np.ndarray:
    """Return a mask of the hashes that occur more than once."""
    return pd.Series(hashes).duplicated(keep=False).to_numpy()


def chance_of_agreeing(hashes: np.ndarray) -> float:
    """Return the chance that two different rows have the same hash, which is never quite 0."""
    counts, rows = pd.Series(hashes).value_counts(sort=False).to_numpy(float), len(hashes)
    return float((counts @ (counts - 1) + 2) / (rows * (rows - 1) + 2))


def unique_pairs(before: np.ndarray, after: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices, on each side, of the values that each side has exactly once."""
    old, new = (pd.Series(each).drop_duplicates(keep=False) for each in (before, after))
    at = pd.Index(old).get_indexer(new)
    return old.index.to_numpy()[at[at >= 0]], new.index.to_numpy()[at >= 0]


def _counts_rows(cells: pd.Series) -> bool:
    first = cells.head(1000).astype(str).tolist()
    return any(first == list(map(str, range(start, start + len(first)))) for start in (0, 1))


def _column_hashes(dataset: Dataset, original: Original, name: str) -> np.ndarray:
    """Hash a column as it was read, so that another way of saving it changes nothing."""
    parsed, kind = dataset.features.get(name), dataset.kinds.get(name)
    if dataset.images is not None and name == dataset.images.column:
        hashes = dataset.images.keys
    elif parsed is None or kind not in ("numeric", "date") or is_categorical(parsed):
        hashes = _text_hashes(original.frame[name].iloc[original.rows], label_key)
    elif kind == "date":
        hashes = pd.util.hash_array((parsed.to_numpy(float) * 86400).round())
    else:
        numbers = parsed.to_numpy(float)
        fractions, exponents = np.frexp(numbers)
        rounded = np.ldexp(np.round(fractions * 2**_KEPT_BITS), exponents - _KEPT_BITS)
        # Adding zero turns -0.0 into 0.0.
        hashes = pd.util.hash_array(np.where(numbers == numbers.round(), numbers, rounded) + 0.0)
    # The name goes in too, or two cells that changed places would give the same sum.
    return pd.util.hash_array(hashes ^ pd.util.hash_array(np.array([name], object)))


def _text_hashes(cells: pd.Series, key: Callable[[str], str]) -> np.ndarray:
    spellings = Spellings.of(cells)
    keys = np.array([*(key(text.strip()) for text in spellings.texts), ""], object)
    return pd.util.hash_array(keys)[spellings.codes]
