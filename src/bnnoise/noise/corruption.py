"""Noise settings, and their application to a dataset."""

import copy
import inspect
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, Self

import numpy as np
import pandas as pd
import pydantic

from bnnoise.data.array_columns import join_arrays, split_arrays
from bnnoise.data.dataset import Dataset
from bnnoise.data.task import Task
from bnnoise.errors import InputError, suggestion
from bnnoise.noise import features as feature_noise
from bnnoise.noise import labels as label_noise
from bnnoise.noise import targets as target_noise
from bnnoise.noise.pixels import ONLY_FOR_PIXELS, corrupt_pixels
from bnnoise.plural import counted
from bnnoise.validation import CLOSED, Share

# A user's noise model takes the clean rows, a rate and a generator, and returns labels or features.
OwnModel = Callable[[Dataset, float, np.random.Generator], Any]
# The bundled models of label noise, and the module that has them, by task.
LABEL_MODELS = {
    Task.CLASSIFICATION: ("uniform", "pair", "class", "instance", "hard", "uneven"),
    Task.REGRESSION: ("gaussian", "outliers", "swap"),
}
_LABEL_MODULES = {Task.CLASSIFICATION: label_noise, Task.REGRESSION: target_noise}


class _NoRate(float):
    """The rate of 0 that stands where the user gave none."""


def _keep_no_rate(value: Any, validate: Any) -> float:
    """Validate a rate, but let a `_NoRate` through, which pydantic would make a plain float."""
    return value if isinstance(value, _NoRate) else validate(value)


@pydantic.dataclasses.dataclass(frozen=True, config=CLOSED)
class Noise:
    """The settings of injected noise: what to corrupt, how, and how much.

    `corrupt` applies them to a dataset. The default `type` corrupts both the labels and the
    features, so pass `type="labels"` for label noise alone. Every rate is a share between 0 and 1.

    Parameters
    ----------
    type : {"both", "features", "labels"}, default="both"
        What `rate` applies to.
    rate : float, default=0.0
        The share of the labels, or of the cells, to corrupt.
    labels : str, default="uniform"
        The model of label noise. Six are for classes, and move each chosen label to another.

        - "uniform" moves the labels of random rows to any other class.
        - "pair" moves them to the next class, and the last class to the first.
        - "class" moves a given share of each class, by `class_rates` or `matrix`. Without either,
          the rates rise evenly, and the last class has twice the rate of the first.
        - "instance" lets random directions in feature space decide which labels move, and where.
        - "hard" mostly moves the labels of rows near a class boundary, to the class beyond it.
        - "uneven" is "pair" for three classes or more. Of two classes, it flips the larger one
          twice as often as the smaller.

        The other three are for a numeric target.

        - "gaussian" adds normal noise to every target, of the rate times their standard deviation.
        - "outliers" adds normal noise of three standard deviations to a share of the targets.
        - "swap" gives a share of the rows the target of another row.
    features : {"cells", "rows", "gaussian", "missing", "blur", "occlusion"}, default="cells"
        The model of feature noise.

        - "cells" gives a share of each column's cells another of that column's values.
        - "rows" does so to every cell of a share of the rows.
        - "gaussian" adds normal noise to every number, whose standard deviation is the rate times
          that of its column.
        - "missing" empties a share of each column's cells.
        - "blur" blurs images, with a standard deviation of the rate times an eighth of the side.
        - "occlusion" covers a share of each image with a rectangle of the mean colour.

        In images, "cells" and "rows" give pixels a random colour, "missing" gives them the mean
        colour, and "gaussian" goes by each channel's deviation. Of embedded images, these four
        change the embeddings' numbers.
    label_rate : float or None, default=None
        The rate for the labels. It overrides `type` and `rate`.
    feature_rate : float or None, default=None
        The rate for the features. It overrides `type` and `rate`.
    class_rates : list of float, dict of str to float or None, default=None
        For `labels="class"`, the share of each class that moves, in the order of `Dataset.classes`
        or by class name. A class that a dict leaves out has the rate 0. It does not select the
        model: with any other `labels`, including the default, it is ignored, so that one sweep can
        cover several models.
    matrix : list of list of float or None, default=None
        For `labels="class"`, a transition matrix in place of `class_rates`. It has a row for each
        true class and a column for each label, and each row sums to 1. With any other `labels`,
        including the default, it is ignored too.
    as_given : bool, default=False
        Whether to apply the class rates or the matrix as they stand. Otherwise they are scaled so
        that the overall rate of all labels is wrong. If you give one of them and no overall rate,
        it applies as it stands anyway.
    test_rate : float, default=0.0
        The rate of feature noise on the test rows of a sweep's runs. `corrupt` ignores it.

    Raises
    ------
    ValueError
        If a setting is unknown or out of range. The error is pydantic's `ValidationError`.

    See Also
    --------
    corrupt : Apply the noise to a dataset.

    Examples
    --------
    >>> from bnnoise import Noise
    >>> noise = Noise(type="labels", labels="pair", rate=0.2)
    >>> noise.rate_for_labels, noise.rate_for_features
    (0.2, 0.0)
    """

    type: Literal["both", "features", "labels"] = "both"
    rate: Annotated[Share, pydantic.WrapValidator(_keep_no_rate)] = _NoRate()
    labels: Literal[
        "uniform", "pair", "class", "instance", "hard", "uneven", "gaussian", "outliers", "swap"
    ] = "uniform"
    features: Literal["cells", "rows", "gaussian", "missing", "blur", "occlusion"] = "cells"
    label_rate: Share | None = None
    feature_rate: Share | None = None
    class_rates: list[Share] | dict[str, Share] | None = None
    matrix: list[list[Share]] | None = None
    as_given: bool = False
    test_rate: Share = 0.0

    @property
    def rate_for_labels(self) -> float:
        """The rate for the labels: `label_rate` if given, or else `rate` where `type` says so."""
        by_type = 0.0 if self.type == "features" else self.rate
        return by_type if self.label_rate is None else self.label_rate

    @property
    def rate_for_features(self) -> float:
        """The rate for the features: `feature_rate` if given, or else `rate` as `type` says."""
        by_type = 0.0 if self.type == "labels" else self.rate
        return by_type if self.feature_rate is None else self.feature_rate

    @property
    def flips_labels(self) -> bool:
        """Whether labels are among the things to corrupt, at whatever rate."""
        return self.type != "features" if self.label_rate is None else self.label_rate > 0

    @property
    def only_class_rates(self) -> bool:
        """Whether class rates or a matrix came without an overall rate, and so apply unscaled."""
        no_rate = isinstance(self.rate, _NoRate) and self.label_rate is None
        has_rates = self.labels == "class" and bool(self.matrix or self.class_rates)
        return has_rates and no_rate and self.flips_labels

    def without_rate(self) -> Self:
        """Return a copy that behaves as if `rate` had not been given.

        Returns
        -------
        Noise
            The copy. Its `rate` is 0, but any class rates or matrix apply as they stand, whereas
            an explicit `rate=0` would scale them to nothing.
        """
        return replace(self, rate=_NoRate())


# pydantic's signature spells out every validator. The docstring gives the types in plain words.
_parameters = [p.replace(annotation=p.empty) for p in inspect.signature(Noise).parameters.values()]
Noise.__signature__ = inspect.Signature(_parameters)  # type: ignore[attr-defined]


@dataclass(frozen=True)
class Corruption:
    """The result of `corrupt`: a noisy dataset, with masks of what really changed.

    Attributes
    ----------
    dataset : Dataset
        The noisy dataset, with the same rows, columns and classes as the clean one.
    labels_changed : ndarray of bool, of shape (rows,)
        True for each row whose label differs from the clean one.
    cells_changed : ndarray of bool, of shape (rows, columns)
        True for each cell of `dataset.features` that differs from the clean one.
    """

    dataset: Dataset
    labels_changed: np.ndarray
    cells_changed: np.ndarray


def corrupt(
    clean: Dataset,
    noise: Noise,
    rng: np.random.Generator,
    *,
    own_labels: OwnModel | None = None,
    own_features: OwnModel | None = None,
    reference: Dataset | None = None,
) -> Corruption:
    """Inject label noise, feature noise or both into a copy of a dataset.

    The counts are exact: a rate of 0.2 on 500 rows changes 100 labels. To test a method under
    noise, split the dataset first, and corrupt only its training rows.

    Parameters
    ----------
    clean : Dataset
        The rows to corrupt, from `load_table` or `split`. They are left as they are.
    noise : Noise
        What to corrupt, how, and how much.
    rng : numpy.random.Generator
        The source of randomness, such as `numpy.random.default_rng(0)`. With the same seed, the
        same labels change whether or not the features are corrupted too.
    own_labels : callable or None, default=None
        Your own model of label noise, in place of the one that `noise.labels` names. It is called
        as `own_labels(dataset, rate, rng)` unless the rate is 0, and returns every row's label as
        an index into `dataset.classes`, or as a number if the target is numeric.
    own_features : callable or None, default=None
        Your own model of feature noise, in place of the one that `noise.features` names. It is
        called in the same way, and returns a DataFrame with the rows, columns and types of
        `dataset.features`.
    reference : Dataset or None, default=None
        Other rows of the same table, whose values and standard deviations the bundled models of
        feature noise use in place of those of `clean`. For test rows, pass the training rows.

    Returns
    -------
    Corruption
        The noisy `dataset`, with the masks `labels_changed` and `cells_changed`.

    Raises
    ------
    InputError
        If the class rates or the matrix do not fit the classes or cannot reach the overall rate,
        or if a model of your own returns anything but what is described above.

    See Also
    --------
    Noise : The settings, and the models of noise.

    Examples
    --------
    >>> import numpy as np
    >>> from bnnoise import Noise, corrupt, load_table
    >>> iris = load_table("sklearn:iris")
    >>> result = corrupt(iris, Noise(type="labels", rate=0.2), np.random.default_rng(0))
    >>> int(result.labels_changed.sum()), len(result.dataset)
    (30, 150)

    Give each class a rate of its own. Each has 50 rows.

    >>> noise = Noise(labels="class", class_rates=[0.1, 0.3, 0])
    >>> result = corrupt(iris, noise, np.random.default_rng(0))
    >>> np.bincount(iris.labels, weights=result.labels_changed).tolist()
    [5.0, 15.0, 0.0]
    """
    # With separate streams, the same labels flip whether or not the features are corrupted too.
    label_rng, feature_rng = rng.spawn(2)
    labels = _noisy_labels(clean, noise, label_rng, own_labels)
    features, images = clean.features, clean.images
    cells_changed = np.zeros(features.shape, bool, order="F")
    if noise.rate_for_features:
        features = _noisy_features(clean, noise, feature_rng, own_features, reference or clean)
        cells_changed = _changed_cells(clean.features, features)
        # Its pictures, and their digests, are those of the clean rows.
        images = None
    noisy = replace(clean, features=features, labels=labels, images=images)
    return Corruption(noisy, labels != clean.labels, cells_changed)


def _changed_cells(clean: pd.DataFrame, noisy: pd.DataFrame) -> np.ndarray:
    """Return a mask of the cells that differ. Pixels are compared at once, as they are many."""
    changed = np.zeros(clean.shape, bool, order="F")
    is_pixel = (clean.dtypes == np.uint8).to_numpy()
    changed[:, is_pixel] = clean.loc[:, is_pixel].to_numpy() != noisy.loc[:, is_pixel].to_numpy()
    for index in np.flatnonzero(~is_pixel):
        before, after = clean.iloc[:, index], noisy.iloc[:, index]
        changed[:, index] = (before != after) & (before.notna() | after.notna())
    return changed


def _copy(data: Dataset) -> Dataset:
    """Return a copy for a user's function, which may change its argument in place."""
    return replace(data, features=data.features.copy(deep=False), labels=data.labels.copy())


def _noisy_labels(
    clean: Dataset, noise: Noise, rng: np.random.Generator, own: OwnModel | None
) -> np.ndarray:
    """Apply the model of label noise, and check the result if the model is the user's."""
    models = LABEL_MODELS[clean.task]
    if own is None and noise.labels not in models:
        if not noise.rate_for_labels:
            return clean.labels
        raise InputError(
            f"labels={noise.labels!r} has no meaning for a target of {clean.task.targets}. Choose "
            f"one of {', '.join(models)}."
        )
    if own is None and noise.labels == "class":
        return label_noise.by_matrix(clean, class_flips(noise, clean), rng)
    if not noise.rate_for_labels:
        return clean.labels
    if own is None:
        return getattr(_LABEL_MODULES[clean.task], noise.labels)(clean, noise.rate_for_labels, rng)
    labels = np.asarray(own(_copy(clean), noise.rate_for_labels, rng))
    if clean.task is Task.REGRESSION:
        are_numbers = labels.dtype.kind in "iuf" and np.isfinite(labels).all()
        if labels.shape != clean.labels.shape or not are_numbers:
            raise InputError(f"A noise model must return {counted(len(clean), 'finite number')}.")
        return labels.astype(float)
    if labels.shape != clean.labels.shape or not np.isin(labels, range(len(clean.classes))).all():
        raise InputError(
            f"A noise model must return {counted(len(clean), 'label')}, as numbers from 0 to "
            f"{len(clean.classes) - 1}."
        )
    return labels.astype(np.int64)


def _noisy_features(
    clean: Dataset, noise: Noise, rng: np.random.Generator, own: OwnModel | None, reference: Dataset
) -> pd.DataFrame:
    """Apply the model of feature noise, and check the result if the model is the user's."""
    if own is None:
        return _bundled_feature_noise(clean, noise, rng, reference)
    features = own(_copy(clean), noise.rate_for_features, rng)
    same_rows = isinstance(features, pd.DataFrame) and len(features) == len(clean)
    if not same_rows or not features.dtypes.equals(clean.features.dtypes):
        raise InputError("A noise model must return the features' rows, columns and types.")
    return features.reset_index(drop=True)


def _bundled_feature_noise(
    clean: Dataset, noise: Noise, rng: np.random.Generator, reference: Dataset
) -> pd.DataFrame:
    """Corrupt pixels as images, and all other features column by column."""
    check_feature_noise(noise, clean)
    rate = noise.rate_for_features
    others, pixels = _apart_from_pixels(clean)
    usual_others, usual_pixels = _apart_from_pixels(reference)
    # With one seed, the same rows are chosen for the pixels as for the other columns.
    pixel_rng = copy.deepcopy(rng) if noise.features == "rows" else rng
    for name, images in pixels.items():
        pixels[name] = corrupt_pixels(noise.features, images, rate, pixel_rng, usual_pixels[name])
    if others.shape[1] and noise.features not in ONLY_FOR_PIXELS:
        columns = getattr(feature_noise, noise.features)(others, rate, rng, usual_others)
        others = pd.DataFrame({column.name: column for column in columns}, copy=False)
    noisy = join_arrays(others, pixels)
    return noisy if noisy.columns.equals(clean.features.columns) else noisy[clean.features.columns]


def _apart_from_pixels(data: Dataset) -> tuple[pd.DataFrame, dict[str, np.ndarray]]:
    others, arrays = split_arrays(data.features)
    pixels = {name: arrays.pop(name) for name in list(arrays) if data.kinds.get(name) == "image"}
    # Bytes could hold neither a missing value nor a fraction.
    floats = {name: array.astype(np.float32, copy=False) for name, array in arrays.items()}
    return join_arrays(others, floats), pixels


def check_feature_noise(noise: Noise, data: Dataset) -> None:
    """Refuse a model of noise that changes only pixels, if the features have none."""
    if noise.features not in ONLY_FOR_PIXELS or _apart_from_pixels(data)[1]:
        return
    remedy = ", or leave data.embedder out" if "image" in data.kinds.values() else ""
    raise InputError(
        f"noise.features={noise.features} changes pixels, and the features of {data.name} are not "
        f"pixels. Use cells, rows, gaussian or missing{remedy}."
    )


def class_flips(noise: Noise, data: Dataset) -> np.ndarray:
    """Return the share of each class (row) that moves to each other class (column).

    The diagonal is zero. The shares are scaled to the overall rate, unless they apply as given.
    """
    flips = _given_flips(noise, data.classes)
    if noise.flips_labels and (noise.as_given or noise.only_class_rates):
        return flips
    if not noise.rate_for_labels:
        return 0 * flips
    overall = flips.sum(1)[data.labels].mean()
    if overall == 0 or flips.sum(1).max() * noise.rate_for_labels > overall * (1 + 1e-9):
        raise InputError(
            f"With these class rates, {noise.rate_for_labels:.0%} of all labels cannot be wrong. "
            "Lower noise.rate, or make noise.class_rates more even."
        )
    return flips * noise.rate_for_labels / overall


def _given_flips(noise: Noise, classes: tuple[str, ...]) -> np.ndarray:
    """Check the matrix or the class rates, and return their shares of flips, unscaled."""
    count, order = len(classes), ", ".join(classes)
    others = 1 - np.eye(count)
    if noise.matrix is not None:
        if noise.class_rates is not None:
            raise InputError("Give noise.matrix or noise.class_rates, not both.")
        if len(noise.matrix) != count or any(len(row) != count for row in noise.matrix):
            raise InputError(f"noise.matrix needs {count} rows of {count}, in the order {order}.")
        if not np.allclose(np.sum(noise.matrix, axis=1), 1, atol=0.011):
            raise InputError("Each row of noise.matrix is one true class, and must sum to 1.")
        return noise.matrix / np.sum(noise.matrix, axis=1, keepdims=True) * others
    rates = noise.class_rates
    if rates is None:
        rates = np.linspace(0.1, 0.2, count).tolist()
    elif isinstance(rates, dict):
        unknown = [name for name in rates if name not in classes]
        if unknown:
            hint = suggestion(unknown[0], classes)
            raise InputError(f"noise.class_rates names {unknown[0]!r}, which is no class. {hint}")
        rates = [rates.get(name, 0.0) for name in classes]
    elif len(rates) != count:
        raise InputError(f"noise.class_rates needs {count} rates, in the order {order}.")
    return np.array(rates)[:, None] * others / (count - 1)
