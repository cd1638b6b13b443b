"""The base classes of the classifiers: scikit-learn's, which can also `sample(X, draws)`."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets

from bnnoise.data.task import Task
from bnnoise.inference.arrays import chunks
from bnnoise.methods import calibration as scaling
from bnnoise.methods.method import (
    BayesianMethod,
    Groups,
    Rng,
    Weights,
    checked_weights,
    group_codes,
    is_bundled,
    method_dataclass,
    task_of,
)
from bnnoise.methods.predictions import checked_probabilities


@method_dataclass
class BayesianClassifier(ClassifierMixin, BayesianMethod):
    """The base class of all methods: a scikit-learn classifier that can sample its posterior.

    Besides `fit`, `predict` and `predict_proba`, it has `sample(X, draws)`, which returns the class
    probabilities under each posterior sample. Subclass it to add a method of your own.

    Parameters
    ----------
    draws : int, default=100
        How many posterior samples `predict_proba` averages. At least 1.
    random_state : int, RandomState or None, default=None
        The seed of fitting and sampling. An integer from 0 to 2**32 - 1 makes them repeatable.
    calibration : {"temperature", "none"} or None, default=None
        With `"temperature"`, a fifth of the rows, up to 2,000, is held out to fit `temperature_`,
        which divides the logits of every posterior sample.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted class labels, in the order of the probabilities' last axis.
    n_features_in_ : int
        The number of columns that `fit` was given.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The columns' names, if `fit` was given a DataFrame whose names are all strings.
    history_ : dict of str to list of float
        The training curves by name. It starts empty, and `_fit` may add to it.
    extra_metrics_ : dict of str to float
        The method's own metrics, which a sweep logs. It starts empty, and `_fit` may add to it.
    draw_seed_ : int
        The seed of the posterior samples, which is derived from `random_state`.
    temperature_ : float
        The fitted temperature, only with `calibration="temperature"`. Above 1, it makes the
        predictions less sure. It is also in `extra_metrics_`.

    Notes
    -----
    To write a method, take three steps.

    - Decorate the subclass with `@dataclass(kw_only=True, eq=False, repr=False)`, and declare each
      setting as a field with a type and a default. `fit` checks the settings against their types,
      which can state a range, as in `Annotated[float, pydantic.Field(gt=0)]`.
    - Implement `_fit(X, y, rng)`. `X` is a float32 matrix, `y` holds indices into `classes_`, and
      `rng` is a `numpy.random.Generator`. Keep what you learn in attributes that end in `_`.
    - Implement `_sample(X, draws, rng)`, which returns probabilities of shape (draws, n_rows,
      n_classes). Every call gets `rng` in the same state, so that a table can be predicted in
      chunks of rows that all meet the same posterior samples.

    Take random numbers from `rng`, or from the global generators of torch, numpy and Python, which
    are seeded for the length of each call. The base class checks the inputs and the samples,
    handles the labels, and derives the public methods from these two. A subclass may also set these
    class attributes.

    - `has_posterior`: False if all samples are equal, so that reports show no spread.
    - `encodes_tables`: True if `fit` takes a table and encodes it itself, as a method that
      cross-fits must do inside each fold.
    - `takes_arrays`: True if `X` should have each row in its own shape, such as an image's
      (channels, height, width), and not flat.
    - `engine`: the name of the slowest module that fitting imports, which a sweep loads before it
      starts its workers.
    - `revision` and `listing`, for bundled methods only. The first is raised when a change moves
      the method's results, so that finished runs repeat. The second says how reports show it.

    Examples
    --------
    This method predicts the nearest class mean, and samples each mean from its standard error.

    >>> from dataclasses import dataclass
    >>> import numpy as np
    >>> from scipy.special import softmax
    >>> from bnnoise import BayesianClassifier
    >>> @dataclass(kw_only=True, eq=False, repr=False)
    ... class Centroids(BayesianClassifier):
    ...     sharpness: float = 1.0
    ...
    ...     def _fit(self, X, y, rng):
    ...         by_class = [X[y == index] for index in range(len(self.classes_))]
    ...         self.means_ = np.array([rows.mean(0) for rows in by_class])
    ...         self.errors_ = np.array([rows.std(0) / len(rows) ** 0.5 for rows in by_class])
    ...
    ...     def _sample(self, X, draws, rng):
    ...         means = rng.normal(self.means_, self.errors_, (draws, *self.means_.shape))
    ...         distances = ((X[:, None] - means[:, None]) ** 2).sum(-1)
    ...         return softmax(-self.sharpness * distances, axis=-1)
    >>> model = Centroids(random_state=0).fit([[0], [1], [5], [6]], ["a", "a", "b", "b"])
    >>> model.predict([[0.5], [7]]).tolist()
    ['a', 'b']
    >>> model.sample([[0.5], [7]], draws=30).shape
    (30, 2, 2)
    """

    calibration: scaling.Calibration | None = None

    def fit(self, X: "ArrayLike", y: "ArrayLike") -> Self:
        """Fit the classifier to labelled rows.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            The training rows, as finite numbers. `Encoder` turns a table into such a matrix.
        y : array-like of shape (n_rows,)
            The labels, of at least two classes.

        Returns
        -------
        self
            The fitted classifier.
        """
        self.check_settings()
        return self._learn(*self._training_rows(X, y))

    def _learn(self, X: Any, labels: np.ndarray, groups: Groups = None, **extras: Any) -> Self:
        """Number the classes, and fit on the checked rows."""
        check_classification_targets(labels)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("The training rows hold one class, and a classifier needs two.")
        return self._fit_seeded(X, codes, groups, **extras)

    def _fit_task(self, X: Any, y: np.ndarray, rng: Rng, groups: Groups, **extras: Any) -> None:
        fit = self._fit_calibrated if self.calibration == "temperature" else self._fit_all
        fit(X, y, rng, groups=groups, **extras)

    def _fit_calibrated(
        self, X: Any, y: np.ndarray, rng: Rng, groups: Groups, weights: Weights = None
    ) -> None:
        """Fit the model on most of the rows, and its temperature on the others."""
        # An earlier fit's temperature must not touch the samples from which the new one is fitted.
        self.__dict__.pop("temperature_", None)
        held = scaling.calibration_rows(y, scaling.hashes_of(X), groups, rng.spawn(1)[0])
        extras = {} if weights is None else {"weights": weights[~held]}
        kept_groups = None if groups is None else groups[~held]
        self._fit_all(X[~held], y[~held], rng, groups=kept_groups, **extras)
        draws = self.draws if self.has_posterior else 1
        self.temperature_ = self.extra_metrics_["temperature"] = scaling.fit_temperature(
            scaling.samples_for_calibration(self._draw, X[held], draws, len(self.classes_)),
            y[held],
            None if weights is None else weights[held],
            getattr(self, "flips_", None),
        )

    def sample(self, X: "ArrayLike", draws: int = 100) -> np.ndarray:
        """Return the class probabilities under each of several posterior samples.

        Their spread over the samples shows how unsure the model is. A fitted classifier gives the
        same samples at every call. A method with no posterior repeats its one prediction.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            The rows, with the columns that `fit` was given.
        draws : int, default=100
            The number of posterior samples, at least 1. It does not follow the constructor's
            `draws`, which is for `predict_proba`.

        Returns
        -------
        ndarray of shape (draws, n_rows, n_classes)
            The probabilities, with the classes in the order of `classes_`.
        """
        return self._validated()._draw(self._checked(X), draws)

    def predict_proba(self, X: "ArrayLike") -> np.ndarray:
        """Return the class probabilities, averaged over `draws` posterior samples.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            The rows, with the columns that `fit` was given.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            The probabilities, with the classes in the order of `classes_`.
        """
        rows, valid = self._checked(X), self._validated()
        draws = valid.draws if self.has_posterior else 1
        parts = chunks(len(rows), draws * len(self.classes_))
        return np.vstack([valid._draw(rows[part], draws).mean(0, dtype=float) for part in parts])

    def predict(self, X: "ArrayLike") -> np.ndarray:
        """Return each row's most probable class.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            The rows, with the columns that `fit` was given.

        Returns
        -------
        ndarray of shape (n_rows,)
            One of `classes_` for each row.
        """
        best = self.predict_proba(X).argmax(1)
        return self.classes_[best]

    def _draw(self, X: np.ndarray, draws: int) -> np.ndarray:
        samples = self._seeded_sample(X, draws)
        if not is_bundled(self):
            shape = draws, len(X), len(self.classes_)
            samples = checked_probabilities(samples, shape, f"{type(self).__name__}._sample")
        temperature = temperature_of(self)
        return samples if temperature is None else scaling.tempered(samples, temperature)


@method_dataclass
class WeightedClassifier(BayesianClassifier):
    """A method that can weight its rows: a row of weight 2 counts as two in the likelihood."""

    def _fit(self, X: np.ndarray, y: np.ndarray, rng: Rng, weights: Weights = None) -> None:
        """Learn from the rows. `weights` are above 0, and are passed only if the user gave some."""
        raise NotImplementedError

    def fit(
        self,
        X: "ArrayLike",
        y: "ArrayLike",
        sample_weight: "ArrayLike | None" = None,
        groups: "ArrayLike | None" = None,
    ) -> Self:
        """Fit the classifier to labelled rows.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            The training rows, as finite numbers. `Encoder` turns a table into such a matrix.
        y : array-like of shape (n_rows,)
            The labels, of at least two classes.
        sample_weight : array-like of shape (n_rows,), default=None
            The rows' weights, each at least 0. A row of weight 2 counts as two rows, and a row of
            weight 0 is left out.
        groups : array-like of shape (n_rows,), default=None
            Each row's group, such as its patient. The noise estimate of `loss="flips"` and of
            `CoTeaching` keeps a group's rows in one fold. Early stopping ignores the groups.

        Returns
        -------
        self
            The fitted classifier.
        """
        self.check_settings()
        matrix, labels = self._training_rows(X, y)
        codes = group_codes(groups, labels)
        if sample_weight is None:
            return self._learn(matrix, labels, groups=codes)
        weights = checked_weights(sample_weight, labels)
        kept = weights > 0
        codes = None if codes is None else codes[kept]
        return self._learn(matrix[kept], labels[kept], groups=codes, weights=weights[kept])


def is_classifier(thing: Any) -> bool:
    """Tell whether any object is a classifier. scikit-learn's own test takes only estimators."""
    return task_of(thing) is Task.CLASSIFICATION


def temperature_of(classifier: Any) -> float | None:
    """Return the temperature that bnnoise fitted for a classifier, or `None` if there is none."""
    is_scaled = is_bundled(classifier) or isinstance(classifier, BayesianClassifier)
    if is_scaled and getattr(classifier, "calibration", None) == "temperature":
        return getattr(classifier, "temperature_", None)
    return None
