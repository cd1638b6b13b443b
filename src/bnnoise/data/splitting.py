"""Dividing rows into training and test rows, and into cross-validation folds."""

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from bnnoise.data.dataset import Dataset
from bnnoise.errors import InputError

# With fewer distinct rows than this, repeats are the table's nature and not copies.
_FEWEST_GROUPS = 50
_LARGEST_MERGED_SHARE = 0.05


def stratified_positions(
    labels: np.ndarray, rng: np.random.Generator, hashes: np.ndarray | None = None
) -> np.ndarray:
    """Give each row a random position in [0, 1), evenly spread within each class.

    The rows in any range of positions are then a stratified sample. Rows with equal `hashes` share
    a position, so that copies of a row stay together.
    """
    groups = np.arange(len(labels))
    if hashes is not None:
        codes, distinct = pd.factorize(hashes)
        if len(distinct) >= min(_FEWEST_GROUPS, len(labels) / 2):
            groups = codes
    sizes = np.bincount(groups)
    group_labels = np.empty(len(sizes), labels.dtype)
    group_labels[groups] = labels
    shuffled = rng.permutation(len(sizes))
    positions = np.empty(len(sizes))
    for label in np.unique(group_labels):
        members = shuffled[group_labels[shuffled] == label]
        ends = np.cumsum(sizes[members])
        positions[members] = (ends - sizes[members] / 2) / ends[-1]
    return positions[groups]


def grouped_positions(
    labels: np.ndarray, rng: np.random.Generator, hashes: np.ndarray, groups: np.ndarray | None
) -> np.ndarray:
    """Give positions as `stratified_positions` does, with one position for all rows of a group."""
    if groups is None:
        return stratified_positions(labels, rng, hashes)
    groups = _merge_groups_with_copies(pd.factorize(groups)[0], hashes)
    sizes = np.bincount(groups)
    commonest = pd.DataFrame({"group": groups, "label": labels}).value_counts().reset_index()
    group_labels = commonest.drop_duplicates("group").sort_values("group")["label"].to_numpy()
    # Each class gets a random offset. Otherwise all classes with one group would sit at 0.5.
    positions = stratified_positions(group_labels, rng) + rng.random(labels.max() + 1)[group_labels]
    order = np.argsort(positions % 1)
    positions[order] = (np.arange(len(order)) + 0.5) / len(order)
    if len(sizes) >= _FEWEST_GROUPS:
        positions[order] = (np.cumsum(sizes[order]) - sizes[order] / 2) / len(labels)
    return positions[groups]


def _merge_groups_with_copies(groups: np.ndarray, hashes: np.ndarray) -> np.ndarray:
    """Merge groups that have an equal row, unless copies are so common that groups chain up."""
    _, first, copy_of = np.unique(hashes, return_index=True, return_inverse=True)
    edges = np.ones(len(groups), bool), (groups, groups[first[copy_of]])
    count, merged = connected_components(coo_array(edges, (groups.max() + 1,) * 2), directed=False)
    largest = max(_LARGEST_MERGED_SHARE * len(groups), np.bincount(groups).max())
    if count < min(_FEWEST_GROUPS, len(merged)) or np.bincount(merged[groups]).max() > largest:
        return groups
    return merged[groups]


def matrix_hashes(matrix: np.ndarray | pd.DataFrame) -> np.ndarray:
    """Return a hash of each row of an encoded matrix, or of a table."""
    return pd.util.hash_pandas_object(pd.DataFrame(matrix, copy=False), index=False).to_numpy()


def split(
    dataset: Dataset,
    rng: np.random.Generator,
    *,
    test_size: float = 0.2,
    stratify: bool = True,
    train_size: int | None = None,
) -> tuple[Dataset, Dataset]:
    """Split a dataset into training and test rows.

    A group's rows always stay on one side. A stratified split also keeps duplicate rows on one
    side, unless the table has so few distinct rows that repeats are natural.

    Parameters
    ----------
    dataset : Dataset
        The rows to split, from `load_table`.
    rng : numpy.random.Generator
        The source of randomness, such as `numpy.random.default_rng(0)`.
    test_size : float, default=0.2
        The share of the rows to set aside for testing.
    stratify : bool, default=True
        Whether each class, or each range of numbers, has about the same share on both sides.
    train_size : int, default=None
        The most training rows to keep. With one seed, a smaller training set is part of a larger
        one, and the test rows stay the same. With `None`, all are kept.

    Returns
    -------
    train : Dataset
        The training rows.
    test : Dataset
        The test rows.

    Raises
    ------
    InputError
        If either side would be empty.

    Examples
    --------
    >>> import numpy as np
    >>> from bnnoise import load_table, split
    >>> train, test = split(load_table("sklearn:iris"), np.random.default_rng(0))
    >>> len(train), len(test)
    (120, 30)
    """
    if stratify or dataset.groups is not None:
        strata = dataset.strata if stratify else np.zeros_like(dataset.strata)
        positions = grouped_positions(strata, rng, dataset.row_hashes, dataset.groups)
        in_test = positions >= 1 - test_size
    else:
        in_test = rng.permutation(len(dataset)) >= int((1 - test_size) * len(dataset))
    train, test = np.flatnonzero(~in_test), np.flatnonzero(in_test)
    if not len(train) or not len(test):
        raise InputError(
            f"{dataset.name} has too few distinct rows ({len(dataset)} in all) to set "
            f"{test_size:.0%} aside for testing. Add rows, or change data.test_size."
        )
    kept = stratified_subsample(dataset.strata[train], train_size, rng)
    return dataset.take(train[kept]), dataset.take(test)


def stratified_subsample(
    labels: np.ndarray, most: int | None, rng: np.random.Generator
) -> np.ndarray:
    """Return the indices of at most `most` rows, in which each class keeps its share."""
    if most is None or most >= len(labels):
        return np.arange(len(labels))
    return np.sort(np.argsort(stratified_positions(labels, rng), kind="stable")[:most])
