"""What every method has, whether it predicts classes or numbers: checked settings and seeds."""

import copy
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from functools import cache
from typing import Any, ClassVar, NamedTuple, Self, TypeVar, dataclass_transform, get_type_hints

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pydantic import BaseModel, ConfigDict, create_model
from sklearn.base import BaseEstimator, clone
from sklearn.utils import check_array, check_consistent_length, check_random_state
from sklearn.utils.validation import check_is_fitted, has_fit_parameter, validate_data

from bnnoise.data.task import Task
from bnnoise.methods.global_seeds import global_seeds
from bnnoise.methods.input_shapes import takes_arrays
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
class BayesianMethod(BaseEstimator):
    """The base of `BayesianClassifier` and `BayesianRegressor`.

    A method is written once, as a subclass with `_fit` and `_sample`. Its classifier and its
    regressor add what the task needs: the checks of the target, the likelihood, and the public
    methods.
    """

    draws: Count = 100
    random_state: Any = None

    revision: ClassVar[int] = 1
    has_posterior: ClassVar[bool] = True
    encodes_tables: ClassVar[bool] = False
    engine: ClassVar[str] = "sklearn.ensemble"
    listing: ClassVar[Listing] = Listing()

    def _fit(self, X: np.ndarray, y: np.ndarray, rng: Rng) -> None:
        """Learn from the float32 `X`. `y` holds indices of classes, or standardised numbers."""
        raise NotImplementedError

    def _sample(self, X: np.ndarray, draws: int, rng: Rng) -> np.ndarray:
        """Return class probabilities, or a likelihood's outputs, of shape (draws, rows, outputs).

        Every call gets `rng` in the same state, so that all chunks of rows meet the same posterior
        samples.
        """
        raise NotImplementedError

    def _fit_all(self, X: Any, y: np.ndarray, rng: Rng, groups: Groups, **extras: Any) -> None:
        """Call `_fit`, with whatever a family of methods does before and after it.

        `groups` is for a family that splits the rows into folds.
        """
        self._fit(X, y, rng, **extras)

    def _fit_task(self, X: Any, y: np.ndarray, rng: Rng, groups: Groups, **extras: Any) -> None:
        """Call `_fit_all`, with whatever the task does before and after it."""
        self._fit_all(X, y, rng, groups=groups, **extras)

    def modules_in_use(self) -> list[str]:
        """Name further modules whose code decides this method's results.

        A sweep repeats its runs when one of your own modules among them changes. Override this if
        your method calls code that its module does not import.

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
        """Return this method with its settings converted to their declared types.

        It is a copy if any setting changes, since scikit-learn wants them to stay as given.
        """
        converted = self.converted_settings()
        if not converted:
            return self
        twin = copy.copy(self)
        twin.__dict__.update(converted)
        return twin

    def _training_rows(self, X: "ArrayLike", y: "ArrayLike") -> tuple[Any, np.ndarray]:
        return validate_data(self, X, y, dtype=np.float32, order="C", allow_nd=takes_arrays(self))

    def _fit_seeded(self, X: Any, y: np.ndarray, groups: Groups, **extras: Any) -> Self:
        """Fit on checked rows, with the validated settings."""
        fit_seed, self.draw_seed_ = check_random_state(self.random_state).randint(2**31, size=2)
        self.history_: dict[str, list[float]] = {}
        self.extra_metrics_: dict[str, float] = {}
        valid = self._validated()
        with self._seeded(fit_seed):
            valid._fit_task(X, y, np.random.default_rng(fit_seed), groups=groups, **extras)
        settings = self._get_param_names()
        self.__dict__.update({name: v for name, v in vars(valid).items() if name not in settings})
        return self

    def _seeded(self, seed: int) -> AbstractContextManager[None]:
        """Seed the global generators for a user's subclass. Bundled methods leave them alone."""
        return nullcontext() if is_bundled(self) else global_seeds(seed)

    def _checked(self, X: "ArrayLike") -> Any:
        check_is_fitted(self)
        any_shape = takes_arrays(self)
        return validate_data(self, X, dtype=np.float32, order="C", reset=False, allow_nd=any_shape)

    def _seeded_sample(self, X: np.ndarray, draws: int) -> np.ndarray:
        if draws < 1:
            raise ValueError(f"draws must be at least 1, not {draws}.")
        with self._seeded(self.draw_seed_):
            return self._sample(X, draws, np.random.default_rng(self.draw_seed_))


def task_of(thing: Any) -> Task | None:
    """Return the task of a classifier or a regressor, or `None` for any other object."""
    tags = None if isinstance(thing, type) else getattr(thing, "__sklearn_tags__", None)
    kind = tags().estimator_type if tags else None
    return next((task for task in Task if task.estimator == kind), None)


def is_bundled(classifier: Any) -> bool:
    """Tell whether a method's class is one of bnnoise's. A user's subclass of one is not."""
    return type(classifier).__module__.startswith("bnnoise.")


def checked_weights(sample_weight: "ArrayLike", labels: np.ndarray) -> np.ndarray:
    """Return the rows' weights as floats, and refuse any that cannot be used."""
    weights = check_array(sample_weight, ensure_2d=False, dtype=float, ensure_non_negative=True)
    if weights.shape != labels.shape:
        raise ValueError(f"sample_weight has shape {weights.shape}, not {labels.shape}.")
    if not weights.any():
        raise ValueError("Every sample weight is zero, so there is nothing to learn from.")
    return weights


def seeded_clone(classifier: Any, seed: int) -> Any:
    """Return an unfitted copy, in which every `random_state` that was None is `seed`."""
    model = clone(classifier)
    settings = model.get_params()
    unseeded = [key for key in settings if key.endswith("random_state") and settings[key] is None]
    return model.set_params(**dict.fromkeys(unseeded, seed))


def fit_with_groups(classifier: Any, X: Any, y: np.ndarray, groups: Groups) -> None:
    """Fit a method, and pass it the groups if its `fit` takes them."""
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
