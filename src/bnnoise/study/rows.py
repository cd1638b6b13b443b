"""The rows of one run: the noisy ones that a method trains on, and those that it is scored on.

None of them depends on the method, so all methods meet the same rows.
"""

from dataclasses import dataclass, replace

import numpy as np

from bnnoise.data.dataset import Dataset
from bnnoise.data.fixed_splits import fixed_split
from bnnoise.data.splitting import split, stratified_subsample
from bnnoise.errors import InputError
from bnnoise.noise.corruption import Corruption, Noise, OwnModel, class_flips, corrupt
from bnnoise.study.corrupted_rows import TrainingSample, sample_training_rows
from bnnoise.study.settings import Settings

MOST_OOD_ROWS = 10_000


@dataclass(frozen=True)
class ScoredRows:
    """The rows that a fitted method predicts, and `facts` about the run's rows, as metrics.

    `injected_flips` counts the training rows by their label before the noise, and after it.
    """

    test: Dataset
    validation: Dataset | None
    ood: Dataset | None
    training_sample: TrainingSample | None
    facts: dict[str, float]
    injected_flips: np.ndarray | None = None


def streams(seed: int) -> list[np.random.Generator]:
    """Make random generators for the split, the noise and the model.

    They are independent, so all methods meet the same noisy rows.
    """
    return np.random.default_rng(seed).spawn(3)


def _scoring_streams(seed: int) -> list[np.random.Generator]:
    """Make three more: for the test noise, the out-of-distribution rows and the training sample."""
    return np.random.default_rng(seed).spawn(6)[3:]


def split_rows(settings: Settings, dataset: Dataset) -> tuple[Dataset, Dataset]:
    """Return training and test rows. The test rows get their true labels, if those are known."""
    data, rng = settings.data, streams(settings.seed)[0]
    if dataset.test is not None:
        kept = stratified_subsample(dataset.strata, data.train_size, rng)
        return dataset.take(kept), dataset.test
    if dataset.splits is not None:
        train, test = fixed_split(dataset, settings.seed)
        train = train.take(stratified_subsample(train.strata, data.train_size, rng))
    else:
        train, test = split(
            dataset,
            rng,
            test_size=data.test_size,
            stratify=data.stratify,
            train_size=data.train_size,
        )
    if test.truth is not None:
        test = replace(test, labels=test.truth, classes=test.classes + test.other_classes).take(
            np.flatnonzero(test.task.is_known(test.truth))
        )
    if not len(test):
        raise InputError("The truth of no test row is known. Give more of it, or data.test_path.")
    return train, test


def check_feasible(settings: Settings, dataset: Dataset) -> None:
    """Raise `InputError` for settings that this table cannot meet."""
    train, _ = split_rows(settings, dataset)
    if not dataset.features.shape[1]:
        raise InputError("The table has answers but no features, so there is nothing to train on.")
    if train.labels.min() == train.labels.max():
        one = "class" if train.classes else "value"
        raise InputError(f"The training rows hold one {one}. Add rows, or raise data.train_size.")
    if size := settings.data.validation_size:
        split(train, np.random.default_rng(0), test_size=size)
    if settings.noise.labels == "class":
        class_flips(settings.noise, train)
    if dataset.ood is not None:
        _ood_rows(dataset, train, np.random.default_rng(0))


def prepare_rows(
    settings: Settings, dataset: Dataset, own_noise: dict[str, OwnModel]
) -> tuple[Dataset, ScoredRows]:
    """Split the table and inject the noise. Return the training rows, and the rows to score."""
    _, noise_rng, model_rng = streams(settings.seed)
    test_rng, ood_rng, sample_rng = _scoring_streams(settings.seed)
    clean, test = split_rows(settings, dataset)
    truth, clean = clean.truth, replace(clean, truth=None, other_classes=())
    corruption = corrupt(clean, settings.noise, noise_rng, reference=None, **own_noise)
    train, validation = corruption.dataset, None
    if size := settings.data.validation_size:
        train, validation = split(train, model_rng.spawn(1)[0], test_size=size)
    facts = _noise_facts(corruption, truth)
    facts |= {"train_rows": len(train), "test_rows": len(test)}
    flips = None
    if train.classes:
        facts["classes"] = len(train.classes)
        flips = np.zeros((len(train.classes), len(train.classes)), np.int32)
        np.add.at(flips, (clean.labels, corruption.dataset.labels), 1)

    ood = None
    if dataset.ood is not None:
        ood = _ood_rows(dataset, clean, ood_rng)
        facts["ood_rows"] = len(ood)
    if settings.noise.test_rate:
        noisy = _with_test_noise(test, clean, settings.noise, test_rng, own_noise)
        test, facts["test_cells_changed"] = noisy.dataset, noisy.cells_changed.mean()
        if ood is not None:
            # Otherwise the noise alone would tell the two kinds of row apart.
            ood = _with_test_noise(ood, clean, settings.noise, ood_rng, own_noise).dataset
    if sample := sample_training_rows(train, corruption, truth, sample_rng):
        facts |= sample.counts
    return train, ScoredRows(test, validation, ood, sample, facts, flips)


def _noise_facts(corruption: Corruption, truth: np.ndarray | None) -> dict[str, float]:
    """Return the shares of the training labels and cells that are wrong."""
    facts = {
        "labels_changed": corruption.labels_changed.mean(),
        "cells_changed": corruption.cells_changed.mean(),
    }
    if truth is not None and (known := corruption.dataset.task.is_known(truth)).any():
        facts["labels_wrong"] = (corruption.dataset.labels != truth)[known].mean()
    return facts


def _ood_rows(dataset: Dataset, train: Dataset, rng: np.random.Generator) -> Dataset:
    """Choose the out-of-distribution rows to score. As in a split, groups stay on one side."""
    ood = dataset.ood
    assert ood is not None
    usable = np.arange(len(ood))
    if dataset.test is None and ood.groups is not None and train.groups is not None:
        usable = np.flatnonzero(~np.isin(ood.groups, train.groups))
    if not len(usable):
        raise InputError(
            "Every row of data.ood_classes shares its group with a training row, so none can be "
            "scored. Raise data.test_size, or hold out other classes."
        )
    return ood.take(np.sort(rng.permutation(usable)[:MOST_OOD_ROWS]))


def _with_test_noise(
    rows: Dataset,
    train: Dataset,
    noise: Noise,
    rng: np.random.Generator,
    own_noise: dict[str, OwnModel],
) -> Corruption:
    """Corrupt the features of scored rows, with the values and spreads of the clean `train`."""
    features = rows.features.copy(deep=False)
    # Rows from another file have categories of their own, and must be able to take these too.
    for name, column in train.features.select_dtypes("category").items():
        known, own = column.cat.categories, features[name].cat.categories
        shared = known.append(own.difference(known)).rename(known.name)
        features[name] = features[name].cat.set_categories(shared)
    test_noise = Noise(type="features", features=noise.features, rate=noise.test_rate)
    return corrupt(replace(rows, features=features), test_noise, rng, reference=train, **own_noise)
