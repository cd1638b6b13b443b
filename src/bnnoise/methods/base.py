"""What every method is: a scikit-learn classifier with one addition, `sample(X, draws)`."""

from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BaseModel, create_model
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from bnnoise.settings import Count, explained

_CHUNK_VALUES = 4_000_000
_CHUNK_ROWS = 4096


def chunks(rows: int, values_per_row: int) -> list[slice]:
    """Runs of rows whose draws fit in a few megabytes."""
    size = min(_CHUNK_ROWS, max(1, _CHUNK_VALUES // values_per_row))
    return [slice(start, start + size) for start in range(0, rows, size)]


@dataclass(kw_only=True, eq=False, repr=False)
class BayesianClassifier(ClassifierMixin, BaseEstimator):
    """Subclasses are dataclasses of their settings, and implement `_fit` and `_sample`.

    `draws` is how many draws `predict_proba` averages. After `fit`, `history_` holds the
    training curves by name, and `extra_metrics_` any figures of the method's own.
    """

    draws: Count = 100
    random_state: Any = None

    has_posterior: ClassVar[bool] = True
    # The heavy module that fitting imports, which a sweep loads ahead of its workers.
    engine: ClassVar[str] = "sklearn.ensemble"

    def _fit(self, X: np.ndarray, y: np.ndarray, rng: np.random.Generator) -> None:
        """`X` is float32, and `y` indexes `classes_`."""
        raise NotImplementedError

    def _sample(self, X: np.ndarray, draws: int, rng: np.random.Generator) -> np.ndarray:
        """Every call gets `rng` in the same state, so chunks of rows meet the same draws."""
        raise NotImplementedError

    def check_settings(self) -> None:
        with explained("method."):
            self._schema()(**self.get_params(deep=False))

    @classmethod
    @cache
    def _schema(cls) -> type[BaseModel]:
        fields = cls.__dataclass_fields__
        types: dict[str, Any] = {name: (fields[name].type, ...) for name in cls._get_param_names()}
        return create_model(cls.__name__, **types)

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        self.check_settings()
        matrix, labels = validate_data(self, X, y, dtype=np.float32, order="C")
        check_classification_targets(labels)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("The training rows hold one class, and a classifier needs two.")
        fit_seed, self.draw_seed_ = check_random_state(self.random_state).randint(2**31, size=2)
        self.history_: dict[str, list[float]] = {}
        self.extra_metrics_: dict[str, float] = {}
        self._fit(matrix, codes, np.random.default_rng(fit_seed))
        return self

    def sample(self, X: ArrayLike, draws: int = 100) -> np.ndarray:
        """Class probabilities by draw, row and class."""
        return self._draw(self._checked(X), draws)

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        matrix = self._checked(X)
        draws = self.draws if self.has_posterior else 1
        parts = chunks(len(matrix), draws * len(self.classes_))
        return np.vstack([self._draw(matrix[part], draws).mean(0, dtype=float) for part in parts])

    def predict(self, X: ArrayLike) -> np.ndarray:
        best = self.predict_proba(X).argmax(1)
        return self.classes_[best]

    def _checked(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        return validate_data(self, X, dtype=np.float32, order="C", reset=False)

    def _draw(self, X: np.ndarray, draws: int) -> np.ndarray:
        if draws < 1:
            raise ValueError(f"draws must be at least 1, not {draws}.")
        return self._sample(X, draws, np.random.default_rng(self.draw_seed_))


def cycle(members: np.ndarray, draws: int) -> np.ndarray:
    """`draws` draws from a finite set of predictions, each used in turn."""
    return members[np.arange(draws) % len(members)]
