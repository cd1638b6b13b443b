"""The base classes of the methods: scikit-learn classifiers that can also `sample(X, draws)`."""

import copy
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from functools import cache
from typing import Any, ClassVar, NamedTuple, Self, TypeVar, dataclass_transform, get_type_hints

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pydantic import BaseModel, ConfigDict, create_model
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils import check_array, check_consistent_length, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, has_fit_parameter, validate_data

from bnnoise.inference.arrays import chunks
from bnnoise.methods import calibration as scaling
from bnnoise.methods.global_seeds import global_seeds
from bnnoise.methods.input_shapes import takes_arrays
from bnnoise.methods.predictions import checked_probabilities
from bnnoise.validation import Count, plain_validation_errors

Weights = np.ndarray | None
Groups = np.ndarray | None
Rng = np.random.Generator
_Method = TypeVar("_Method")


@dataclass_transform(kw_only_default=True, eq_default=False, field_specifiers=(field,))
def method_dataclass(cls: type[_Method]) -> type[_Method]:
    """Make a method's class a dataclass of its settings, whose signature shows plain types.

    The allowed ranges stay in the class's own annotations, where validation reads them.
    """
    dataclass(kw_only=True, eq=False, repr=False)(cls)
    cls.__init__.__annotations__ = get_type_hints(cls.__init__, include_extras=False)
    return cls


class Listing(NamedTuple):
    """How reports show a bundled method: its position, its colour and its label."""

    place: int = 99
    colour: str | None = None
    label: str | None = None


@method_dataclass
class BayesianClassifier(ClassifierMixin, BaseEstimator):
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

    draws: Count = 100
    random_state: Any = None
    calibration: scaling.Calibration | None = None

    revision: ClassVar[int] = 1
    has_posterior: ClassVar[bool] = True
    encodes_tables: ClassVar[bool] = False
    engine: ClassVar[str] = "sklearn.ensemble"
    listing: ClassVar[Listing] = Listing()

    def _fit(self, X: np.ndarray, y: np.ndarray, rng: Rng) -> None:
        """Learn from `X`, which is float32, and `y`, which holds indices into `classes_`."""
        raise NotImplementedError

    def _sample(self, X: np.ndarray, draws: int, rng: Rng) -> np.ndarray:
        """Return class probabilities of shape (draws, rows, classes).

        Every call gets `rng` in the same state, so that all chunks of rows meet the same posterior
        samples.
        """
        raise NotImplementedError

    def _fit_all(self, X: Any, y: np.ndarray, rng: Rng, groups: Groups, **extras: Any) -> None:
        """Call `_fit`, with whatever a family of methods does before and after it.

        `groups` is for a family that splits the rows into folds.
        """
        self._fit(X, y, rng, **extras)

    def modules_in_use(self) -> list[str]:
        """Name further modules whose code decides this classifier's results.

        A sweep repeats its runs when one of your own modules among them changes. Override this if
        your classifier calls code that its module does not import.

        Returns
        -------
        list of str
            The dotted names of the modules. It is empty for every bundled method.
        """
        return []

    def check_settings(self) -> None:
        """Check the settings without fitting. `fit` calls this first.

        Raises
        ------
        InputError
            If a setting has the wrong type or is out of range.
        """
        self.converted_settings()

    def converted_settings(self) -> dict[str, Any]:
        """Return the settings that validation converts, such as `"no"` to `False` or `1e1` to `10`.

        Returns
        -------
        dict
            The converted values by name. Settings that are used as given are left out.

        Raises
        ------
        InputError
            If a setting has the wrong type or is out of range.
        """
        given, schema = self.get_params(deep=False), self._schema()
        plain = {
            name: value if schema.model_fields[name].annotation is np.ndarray else _plain(value)
            for name, value in given.items()
            if schema.model_fields[name].annotation is not Any
        }
        with plain_validation_errors("method."):
            valid = schema(**given | plain)
        return {name: value for name, value in valid if not _same(value, given[name])}

    @classmethod
    @cache
    def _schema(cls) -> type[BaseModel]:
        """Build the pydantic model that validates the settings, from their annotations."""
        hints = get_type_hints(cls, include_extras=True)
        types: dict[str, Any] = {n: (hints.get(n, Any), ...) for n in cls._get_param_names()}
        config = ConfigDict(arbitrary_types_allowed=True, protected_namespaces=())
        return create_model(cls.__name__, __config__=config, **types)

    def _validated(self) -> Self:
        """Return this classifier with its settings converted to their declared types.

        It is a copy if any setting changes, since scikit-learn wants them to stay as given.
        """
        converted = self.converted_settings()
        if not converted:
            return self
        twin = copy.copy(self)
        twin.__dict__.update(converted)
        return twin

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

    def _training_rows(self, X: "ArrayLike", y: "ArrayLike") -> tuple[Any, np.ndarray]:
        return validate_data(self, X, y, dtype=np.float32, order="C", allow_nd=takes_arrays(self))

    def _learn(self, X: Any, labels: np.ndarray, groups: Groups = None, **extras: Any) -> Self:
        """Fit on checked rows, with the validated settings."""
        check_classification_targets(labels)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("The training rows hold one class, and a classifier needs two.")
        fit_seed, self.draw_seed_ = check_random_state(self.random_state).randint(2**31, size=2)
        self.history_: dict[str, list[float]] = {}
        self.extra_metrics_: dict[str, float] = {}
        valid = self._validated()
        fit = valid._fit_calibrated if valid.calibration == "temperature" else valid._fit_all
        with self._seeded(fit_seed):
            fit(X, codes, np.random.default_rng(fit_seed), groups=groups, **extras)
        settings = self._get_param_names()
        self.__dict__.update({name: v for name, v in vars(valid).items() if name not in settings})
        return self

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

    def _seeded(self, seed: int) -> AbstractContextManager[None]:
        """Seed the global generators for a user's subclass. Bundled methods leave them alone."""
        return nullcontext() if is_bundled(self) else global_seeds(seed)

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

    def _checked(self, X: "ArrayLike") -> Any:
        check_is_fitted(self)
        any_shape = takes_arrays(self)
        return validate_data(self, X, dtype=np.float32, order="C", reset=False, allow_nd=any_shape)

    def _draw(self, X: np.ndarray, draws: int) -> np.ndarray:
        if draws < 1:
            raise ValueError(f"draws must be at least 1, not {draws}.")
        with self._seeded(self.draw_seed_):
            samples = self._sample(X, draws, np.random.default_rng(self.draw_seed_))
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
        weights = check_array(sample_weight, ensure_2d=False, dtype=float, ensure_non_negative=True)
        if weights.shape != labels.shape:
            raise ValueError(f"sample_weight has shape {weights.shape}, not {labels.shape}.")
        kept = weights > 0
        if not kept.any():
            raise ValueError("Every sample weight is zero, so there is nothing to learn from.")
        codes = None if codes is None else codes[kept]
        return self._learn(matrix[kept], labels[kept], groups=codes, weights=weights[kept])


def is_classifier(thing: Any) -> bool:
    """Tell whether any object is a classifier. scikit-learn's own test takes only estimators."""
    tags = None if isinstance(thing, type) else getattr(thing, "__sklearn_tags__", None)
    return tags is not None and tags().estimator_type == "classifier"


def is_bundled(classifier: Any) -> bool:
    """Tell whether a classifier's class is one of bnnoise's. A user's subclass of one is not."""
    return type(classifier).__module__.startswith("bnnoise.")


def temperature_of(classifier: Any) -> float | None:
    """Return the temperature that bnnoise fitted for a classifier, or `None` if there is none."""
    is_scaled = is_bundled(classifier) or isinstance(classifier, BayesianClassifier)
    if is_scaled and getattr(classifier, "calibration", None) == "temperature":
        return getattr(classifier, "temperature_", None)
    return None


def seeded_clone(classifier: Any, seed: int) -> Any:
    """Return an unfitted copy, in which every `random_state` that was None is `seed`."""
    model = clone(classifier)
    settings = model.get_params()
    unseeded = [key for key in settings if key.endswith("random_state") and settings[key] is None]
    return model.set_params(**dict.fromkeys(unseeded, seed))


def fit_with_groups(classifier: Any, X: Any, y: np.ndarray, groups: Groups) -> None:
    """Fit a classifier, and pass it the groups if its `fit` takes them."""
    if groups is not None and has_fit_parameter(classifier, "groups"):
        classifier.fit(X, y, groups=groups)
    else:
        classifier.fit(X, y)


def group_codes(groups: "ArrayLike | None", labels: np.ndarray) -> Groups:
    """Return an integer for each row's group, whatever the type of the groups' names."""
    if groups is None:
        return None
    check_consistent_length(labels, groups)
    return pd.factorize(np.asarray(groups))[0]


def cycle(members: np.ndarray, draws: int) -> np.ndarray:
    """Return `draws` posterior samples from a finite set of predictions, using each in turn."""
    return members[np.arange(draws) % len(members)]


def _plain(value: Any) -> Any:
    """Convert numpy's values, which a grid search passes, to Python's."""
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    return type(value)(map(_plain, value)) if type(value) in (list, tuple) else value


def _same(valid: Any, given: Any) -> bool:
    """Tell whether validation left a setting as it was given. An integer will do for a float."""
    if valid is given or (type(valid), type(given)) == (float, int):
        return True
    if type(valid) is not type(given):
        return False
    if isinstance(valid, dict):
        return _same(list(valid.items()), list(given.items()))
    if isinstance(valid, list | tuple):
        return len(valid) == len(given) and all(map(_same, valid, given))
    return bool(valid == given)
