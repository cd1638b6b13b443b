"""Train and test rows, and cross-validation folds."""

import numpy as np
import pandas as pd

from bnnoise.data.dataset import Dataset
from bnnoise.errors import InputError

# With fewer distinct rows than this, repeats are the table's nature and not copies.
_FEWEST_GROUPS = 50


def stratified_positions(
    labels: np.ndarray, rng: np.random.Generator, hashes: np.ndarray | None = None
) -> np.ndarray:
    """A random place in [0, 1) for each row, evenly spread within each class.

    Any interval of places is a stratified sample. Rows with equal `hashes` share a place.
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
    places = np.empty(len(sizes))
    for label in np.unique(group_labels):
        members = shuffled[group_labels[shuffled] == label]
        ends = np.cumsum(sizes[members])
        places[members] = (ends - sizes[members] / 2) / ends[-1]
    return places[groups]


def matrix_hashes(matrix: np.ndarray | pd.DataFrame) -> np.ndarray:
    """Equal for equal rows of an encoded matrix, or of a table."""
    return pd.util.hash_pandas_object(pd.DataFrame(matrix, copy=False), index=False).to_numpy()


def split(
    dataset: Dataset,
    rng: np.random.Generator,
    *,
    test_size: float = 0.2,
    stratify: bool = True,
    train_size: int | None = None,
) -> tuple[Dataset, Dataset]:
    """Training and test rows. A stratified split also keeps duplicate rows on one side.

    `train_size` caps the training rows: smaller caps are nested, and the test rows stay the same.
    """
    if stratify:
        in_test = stratified_positions(dataset.labels, rng, dataset.row_hashes) >= 1 - test_size
    else:
        in_test = rng.permutation(len(dataset)) >= int((1 - test_size) * len(dataset))
    train, test = np.flatnonzero(~in_test), np.flatnonzero(in_test)
    if not len(train) or not len(test):
        raise InputError(
            f"{dataset.name} has too few distinct rows ({len(dataset)} in all) to set "
            f"{test_size:.0%} aside for testing. Add rows, or change data.test_size."
        )
    if train_size is not None and train_size < len(train):
        places = stratified_positions(dataset.labels[train], rng)
        train = np.sort(train[np.argsort(places, kind="stable")[:train_size]])
    return dataset.take(train), dataset.take(test)
