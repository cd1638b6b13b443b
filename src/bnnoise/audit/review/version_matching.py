"""Finding the rows of an earlier version of a table in a later one.

Rows match by their id, or else by their images' pixels, or else by all their cells. A row that was
edited and has no id matches if it agrees with one earlier row in so many cells that chance can
hardly explain it, or if it is in its old place and differs in a single cell.
"""

import numpy as np
import pandas as pd

from bnnoise.audit.inputs.original_table import Original
from bnnoise.audit.review.equal_rows import (
    COINCIDENCE,
    gaps,
    leftovers,
    match_equal_rows,
    pair_in_order,
)
from bnnoise.audit.review.history import ABSENT, is_only_numbered
from bnnoise.audit.review.row_hashes import (
    Cells,
    chance_of_agreeing,
    comparable_cells,
    id_hashes,
    label_hashes,
    unique_pairs,
)
from bnnoise.data.dataset import Dataset

# With fewer columns than this, an edited row cannot be told from another row.
_FEWEST_COLUMNS = 3


def match_rows(old: Dataset, old_table: Original, new: Dataset, new_table: Original) -> np.ndarray:
    """Return, for each row of the new version, its position in the old one or `ABSENT`."""
    found = np.full(len(new), ABSENT)
    if is_only_numbered(old, old_table) or is_only_numbered(new, new_table):
        return found
    labels = [label_hashes(old), label_hashes(new)]
    has_ids = old.ids is not None and new.ids is not None
    id_columns = {each.row_names.id_column for each in (old, new) if has_ids and each.row_names}
    if old.images is not None and new.images is not None:
        image_columns = {old.images.column, new.images.column}
        # A path is no lasting id: it changes when the file moves to another class's folder.
        if not has_ids or id_columns & image_columns:
            others = comparable_cells(old, old_table, new, new_table, id_columns | image_columns)
            _match_images(found, old.images.keys, new.images.keys, others, labels)
            return found
    before, after = comparable_cells(old, old_table, new, new_table, without=id_columns)
    if old.ids is not None and new.ids is not None:
        ids = id_hashes(old.ids), id_hashes(new.ids)
        pairs = unique_pairs(*ids)
        if len(before.columns):
            pairs = _with_like_cells(*pairs, before, after)
        elif old.kinds and new.kinds:
            pairs = _with_like_labels(*pairs, labels)
        if len(pairs[0]):
            found[pairs[1]] = pairs[0]
            # Only rows whose id is repeated are left to match, and among that id's rows.
            with_ids = before.whole + ids[0], after.whole + ids[1]
            if len(before.columns):
                pair_in_order(found, with_ids[0] + labels[0], with_ids[1] + labels[1])
                pair_in_order(found, *with_ids)
            return found
    if len(before.columns):
        match_equal_rows(found, before.whole, after.whole, labels)
        _match_edited_rows(found, before, after)
        _match_rows_in_place(found, before, after)
    return found


def _match_images(
    found: np.ndarray,
    before: np.ndarray,
    after: np.ndarray,
    others: tuple[Cells, Cells],
    labels: list[np.ndarray],
) -> None:
    """Match rows by their images' digests. Other cells and labels tell an image's copies apart."""
    old, new = unique_pairs(before, after)
    found[new] = old
    with_cells = before + others[0].whole, after + others[1].whole
    pair_in_order(found, with_cells[0] + labels[0], with_cells[1] + labels[1])
    pair_in_order(found, *with_cells)


def _with_like_cells(
    old: np.ndarray, new: np.ndarray, before: Cells, after: Cells
) -> tuple[np.ndarray, np.ndarray]:
    """Keep the pairs of rows that share an id, unless their cells show that it was given anew."""
    if not len(old):
        return old, new
    agrees = before.columns[:, old] == after.columns[:, new]
    by_chance = np.array([chance_of_agreeing(column) for column in before.columns])
    # One column that still agrees is enough: the others may have been cleaned up since.
    lasts = (agrees.mean(1) > (1 + by_chance) / 2) & (by_chance < 0.9)
    if not lasts.any() and agrees.mean() < (1 + by_chance.mean()) / 2:
        return old[:0], new[:0]
    # The id of a removed row may have gone to a new one.
    if lasts.sum() < _FEWEST_COLUMNS:
        return old, new
    is_alike = agrees[lasts].mean(0) > by_chance[lasts].mean()
    return old[is_alike], new[is_alike]


def _with_like_labels(
    old: np.ndarray, new: np.ndarray, labels: list[np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """Keep the pairs of two tables that share no column, if their labels show them to be one."""
    before, after = labels[0][old], labels[1][new]
    # Two tables that are both sorted by label agree, whatever their rows.
    is_sorted = (before[1:] != before[:-1]).sum() < len(set(before))
    if not len(old) or is_sorted or (before == after).mean() < (1 + chance_of_agreeing(before)) / 2:
        return old[:0], new[:0]
    return old, new


def _match_edited_rows(found: np.ndarray, before: Cells, after: Cells) -> None:
    """Match the leftover rows that are too much alike for chance, in place.

    The evidence is that of Fellegi and Sunter (1969): each agreeing cell counts by how seldom two
    rows agree in its column.
    """
    old, new = leftovers(found, len(before.whole))
    if not len(old) or not len(new):
        return
    # Two rows are candidates if they share one cell, or all but one, with no other row at all. Rows
    # that merely belong together, as a customer's orders do, share their cells with the rest.
    candidates = []
    for old_cells, new_cells in zip(before.columns, after.columns, strict=True):
        all_but_this = before.whole - old_cells, after.whole - new_cells
        for old_hashes, new_hashes in ((old_cells, new_cells), all_but_this):
            candidates.append(_pairs_alike_alone(old_hashes, new_hashes, old, new))
    pairs = pd.DataFrame(np.hstack(candidates).T, columns=["old", "new"]).drop_duplicates()
    evidence, agreeing = np.zeros((2, len(pairs)))
    for old_cells, new_cells in zip(before.columns, after.columns, strict=True):
        agrees = old_cells[pairs["old"]] == new_cells[pairs["new"]]
        evidence -= np.log(chance_of_agreeing(old_cells)) * agrees
        agreeing += agrees
    needed = np.log(len(old) * len(new) / COINCIDENCE)
    pairs = pairs[(evidence >= needed) & (2 * agreeing >= len(before.columns))]
    pairs = pairs[~pairs["old"].duplicated(keep=False) & ~pairs["new"].duplicated(keep=False)]
    found[pairs["new"]] = pairs["old"]


def _pairs_alike_alone(
    before: np.ndarray, after: np.ndarray, old: np.ndarray, new: np.ndarray
) -> np.ndarray:
    """Pair the `old` and `new` rows that share a hash with each other and with no third row."""
    old_at, new_at = unique_pairs(before[old], after[new])
    pairs = np.array([old[old_at], new[new_at]])
    shared = pd.Index(before[pairs[0]])
    if shared.empty:
        return pairs
    at = shared.get_indexer(np.append(before, after))
    return pairs[:, np.bincount(at[at >= 0]) == 2]


def _match_rows_in_place(found: np.ndarray, before: Cells, after: Cells) -> None:
    """Match each leftover row that stands alone between its old neighbours, with one new cell."""
    old, new = leftovers(found, len(before.whole))
    if len(before.columns) < _FEWEST_COLUMNS or len(new) == len(found):
        return
    old_gaps, new_gaps = gaps(found, len(before.whole))
    old_at, new_at = unique_pairs(old_gaps[old], new_gaps[new])
    old, new = old[old_at], new[new_at]
    is_edit = (before.columns[:, old] != after.columns[:, new]).sum(0) == 1
    found[new[is_edit]] = old[is_edit]
