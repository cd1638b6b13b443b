"""The base class of the methods that predict from the folds of cross-fitted base models."""

from inspect import getfullargspec
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pandas.api.types import is_numeric_dtype
from sklearn.utils import check_consistent_length, column_or_1d
from sklearn.utils.validation import check_is_fitted, validate_data

from bnnoise.data.encoders.encoder import Encoder
from bnnoise.inference.cross_fitting import Fold, Rows
from bnnoise.methods.base import BayesianClassifier
from bnnoise.methods.method import BayesianMethod, Groups, Rng, group_codes, method_dataclass
from bnnoise.methods.neural.method import NetworkMethod


@method_dataclass
class TableMethod(BayesianMethod):
    """A method for either task that takes a DataFrame with categories or text as it is."""

    encodes_tables = True
    engine = NetworkMethod.engine

    def _training_rows(self, X: "ArrayLike", y: "ArrayLike") -> tuple[Rows, np.ndarray]:
        self.schema_ = None
        if not isinstance(X, pd.DataFrame) or all(map(is_numeric_dtype, X.dtypes)):
            return super()._training_rows(X, y)
        check_consistent_length(X, y)
        validate_data(self, X, skip_check_array=True)
        # Each column's kind is decided once for all folds, without the labels.
        self.schema_, features = Encoder().read(X)
        return features, column_or_1d(y, warn=True)

    def _checked(self, X: "ArrayLike") -> Rows:
        check_is_fitted(self)
        if self.schema_ is None:
            return super()._checked(X)
        if not isinstance(X, pd.DataFrame):
            X = pd.DataFrame(super()._checked(X), columns=list(self.schema_.readings))
        return self.schema_.read(X)


@method_dataclass
class CrossFitted(TableMethod, BayesianClassifier):
    """A method that fits its models on folds of the training rows.

    A DataFrame with categories or text is encoded inside each fold. `fit` takes no `sample_weight`,
    because the folds count rows.
    """

    def fit(self, X: "ArrayLike", y: "ArrayLike", groups: "ArrayLike | None" = None) -> Self:
        """Cross-fit the base models on labelled rows.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_rows, n_features)
            The training rows. A DataFrame may hold categories and text, which are encoded inside
            each fold.
        y : array-like of shape (n_rows,)
            The labels, of at least two classes.
        groups : array-like of shape (n_rows,), default=None
            Each row's group, such as its patient. A group's rows stay in one fold.

        Returns
        -------
        self
            The fitted classifier.
        """
        self.check_settings()
        rows, labels = self._training_rows(X, y)
        return self._learn(rows, labels, groups=group_codes(groups, labels))

    def _fit_all(self, X: Any, y: np.ndarray, rng: Rng, groups: Groups, **extras: Any) -> None:
        # A user's subclass may have a `_fit` that takes no groups.
        spec = getfullargspec(self._fit)
        if groups is not None and (spec.varkw or "groups" in spec.args + spec.kwonlyargs):
            extras["groups"] = groups
        self._fit(X, y, rng, **extras)

    def _start_folds(self) -> None:
        self.folds_: list[Fold] = []

    def _sample_average(self, X: Rows, draws: int, rng: Rng) -> np.ndarray:
        """Return posterior samples of the plain mean of the base models."""
        by_fold = np.array([fold.probabilities(X).mean(0) for fold in self.folds_])
        return np.tensordot(self.fold_weights(draws, rng), by_fold, 1).mT

    def fold_weights(self, draws: int, rng: Rng) -> np.ndarray:
        """Sample weights for the folds, by the Bayesian bootstrap.

        Parameters
        ----------
        draws : int
            The number of posterior samples.
        rng : numpy.random.Generator
            The source of random numbers.

        Returns
        -------
        ndarray of shape (draws, n_folds)
            The weights, which sum to 1 in each row.
        """
        return rng.dirichlet(np.ones(len(self.folds_)), draws).astype(np.float32)
