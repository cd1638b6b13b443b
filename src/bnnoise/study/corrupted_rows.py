"""A bounded sample of the training rows, on which a run tests whether uncertainty finds noise."""

from dataclasses import dataclass

import numpy as np

from bnnoise.data.dataset import Dataset
from bnnoise.noise.corruption import Corruption

# With half of these on each side, sampling gives an AUROC a standard error of about 0.02.
MOST_SAMPLED_ROWS = 800


@dataclass(frozen=True)
class TrainingSample:
    """Some of the rows that a method is trained on, and what is wrong with each.

    `positions` are among the training rows, and `rows` and `ids` name them in the source. Each row
    stands for `weights` training rows of its kind.
    """

    positions: np.ndarray
    rows: np.ndarray
    ids: np.ndarray | None
    labels: np.ndarray
    wrong_label: np.ndarray
    changed_features: np.ndarray
    weights: np.ndarray

    @property
    def counts(self) -> dict[str, float]:
        """The numbers of corrupted and of clean training rows that the sample stands for."""
        corrupted = self.wrong_label | self.changed_features
        return {
            "corrupted_rows": round(self.weights[corrupted].sum()),
            "clean_rows": round(self.weights[~corrupted].sum()),
        }


def sample_training_rows(
    train: Dataset, corruption: Corruption, truth: np.ndarray | None, rng: np.random.Generator
) -> TrainingSample | None:
    """Sample the rows of `train`, which are among the corruption's. Return None if all are clean.

    Where the `truth` of any of them is known, a label is wrong if it differs from the truth,
    whether by injected noise or by a real mistake, and rows of unknown truth are left out.
    """
    places = corruption.dataset.places(train.rows)
    changed_features = np.any(corruption.cells_changed, axis=1)[places]
    wrong_label, known = corruption.labels_changed[places], np.arange(len(train))
    if truth is not None and (is_known := train.task.is_known(truth[places])).any():
        wrong_label, known = train.labels != truth[places], np.flatnonzero(is_known)
    kinds = (2 * wrong_label + changed_features)[known]
    if not kinds.any():
        return None
    chosen, weights = _evenly_from_each_kind(kinds, rng)
    at = known[chosen]
    ids = None if train.ids is None else train.ids[at]
    return TrainingSample(
        at, train.rows[at], ids, train.labels[at], wrong_label[at], changed_features[at], weights
    )


def _evenly_from_each_kind(
    kinds: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return the positions of a stratified sample, and how many rows each one stands for.

    Feature noise can leave a few clean rows among thousands, which a plain sample would miss.
    """
    if len(kinds) <= MOST_SAMPLED_ROWS:
        return np.arange(len(kinds)), np.ones(len(kinds))
    present = np.unique(kinds)
    weights = np.zeros(len(kinds))
    for kind in present:
        members = np.flatnonzero(kinds == kind)
        chosen = rng.permutation(members)[: MOST_SAMPLED_ROWS // len(present)]
        weights[chosen] = len(members) / len(chosen)
    return np.flatnonzero(weights), weights[weights > 0]
