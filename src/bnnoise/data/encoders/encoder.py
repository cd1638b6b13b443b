"""The scikit-learn transformer that turns a table into a float32 matrix."""

from collections.abc import Callable
from functools import wraps
from typing import Any, ClassVar, Self, get_args

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pandas.api import types
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.metadata_routing import UNUSED
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from bnnoise.data.columns.features import (
    Feature,
    array_feature,
    features_frame,
    read_feature,
    usual_decimal,
)
from bnnoise.data.encoders.column_encoding import Encoding, TableEncoding
from bnnoise.data.kinds import is_categorical, is_text
from bnnoise.data.raw_table import RawTable
from bnnoise.data.read_options import MOST_CLASSES, ReadOptions
from bnnoise.data.schema import Schema
from bnnoise.data.task import Task
from bnnoise.errors import InputError
from bnnoise.validation import plain_validation_errors

_MOST_FLOAT_CLASSES = 20


class Encoder(TransformerMixin, BaseEstimator):
    """A scikit-learn transformer that turns a table's columns into a float32 matrix.

    It takes a `Dataset`'s features, a raw DataFrame or a matrix of numbers, and uses every column.
    Cells are read as `load_table` reads them. A missing number gets the mean, and a column that
    marks it. Free text becomes 32 topics and, with labels, a score for each class. Pixels are
    standardised by channel, and `input_shape_` gives their shape back.

    The methods take their arguments under scikit-learn's names, `X` and `y`, too.

    Parameters
    ----------
    encoding : {'scaled', 'codes'}, default='scaled'
        With `"scaled"`, numbers are standardised and clipped at 10 standard deviations, and
        categories are one-hot encoded. A column with more than 100 categories is target encoded
        instead, which needs the labels. That limit is never below the number of classes, and is
        otherwise lower if the matrix would be very large. With `"codes"`, numbers stay as they
        are, and a category becomes its index in sorted order.
    keep_case : bool, default=False
        Whether categories that differ only in letter case stay apart.
    decimal : {'point', 'comma'}, default=None
        The decimal mark of numbers that are given as text. With `None`, it is detected.
    day_first : bool, default=None
        Whether the day comes before the month in dates that are given as text. With `None`, this
        is detected.

    Attributes
    ----------
    schema_ : Schema
        How `fit` read each column. New rows are read in the same way.
    coding_ : TableEncoding
        What was learnt from the training rows, such as means and categories.
    n_features_in_ : int
        The number of columns that `fit` saw.
    feature_names_in_ : ndarray of str
        The names of those columns, if `fit` was given a DataFrame.

    Examples
    --------
    >>> import pandas as pd
    >>> from bnnoise import Encoder
    >>> table = pd.DataFrame({"price": ["$10.50", "$30.50"], "colour": ["red", "blue"]})
    >>> encoder = Encoder()
    >>> encoder.fit_transform(table).tolist()
    [[-1.0, 0.0, 1.0], [1.0, 1.0, 0.0]]
    >>> encoder.get_feature_names_out().tolist()
    ['price', 'colour=blue', 'colour=red']
    """

    __metadata_request__fit: ClassVar = {"features": UNUSED, "labels": UNUSED}
    __metadata_request__transform: ClassVar = {"features": UNUSED}

    def __init__(
        self,
        encoding: Encoding = "scaled",
        *,
        keep_case: bool = False,
        decimal: str | None = None,
        day_first: bool | None = None,
    ) -> None:
        self.encoding = encoding
        self.keep_case = keep_case
        self.decimal = decimal
        self.day_first = day_first

    def fit(self, features: pd.DataFrame, labels: ArrayLike | None = None) -> Self:
        """Learn how to read and encode each column from the training rows.

        Parameters
        ----------
        features : DataFrame or array of shape (rows, columns)
            The training rows.
        labels : array-like of shape (rows,), default=None
            Their labels, for target encoding and for the class scores of free text.

        Returns
        -------
        Encoder
            This encoder, fitted.
        """
        self._fit(features, labels)
        return self

    def fit_transform(self, features: pd.DataFrame, labels: ArrayLike | None = None) -> np.ndarray:
        """Fit the encoder and encode the training rows.

        Use this for training rows, and not `fit` and then `transform`. It cross-fits the columns
        that are made from labels, so that no row's features hold its own label.

        Parameters
        ----------
        features : DataFrame or array of shape (rows, columns)
            The training rows.
        labels : array-like of shape (rows,), default=None
            Their labels, for target encoding and for the class scores of free text.

        Returns
        -------
        ndarray of shape (rows, encoded columns)
            The encoded rows, as float32.
        """
        read = self._fit(features, labels)
        return self.coding_.write(read, training=True)

    def transform(self, features: pd.DataFrame) -> np.ndarray:
        """Encode new rows.

        Parameters
        ----------
        features : DataFrame or array of shape (rows, columns)
            The rows. A DataFrame's columns are matched by name, and a matrix's by position.

        Returns
        -------
        ndarray of shape (rows, encoded columns)
            The encoded rows, as float32.

        Warns
        -----
        ReadingWarning
            For categories that the training rows lack, and for cells that cannot be read.
        """
        check_is_fitted(self)
        frame = self._frame(features, reset=False)
        return self.coding_.write(self.schema_.read(frame, **self._spelling()))

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """Return the names of the encoded columns.

        Parameters
        ----------
        input_features : array-like of str, default=None
            This is ignored, since the names are made from those that `fit` saw.

        Returns
        -------
        ndarray of str
            A name for each encoded column, such as `colour=red`.
        """
        check_is_fitted(self)
        return np.array(self.coding_.names(), object)

    def read(self, table: pd.DataFrame) -> tuple[Schema, pd.DataFrame]:
        """Read a table as `fit` would, without encoding it.

        Parameters
        ----------
        table : DataFrame
            The rows to read.

        Returns
        -------
        schema : Schema
            How each column was read.
        features : DataFrame
            The columns, as numbers and categories.
        """
        with plain_validation_errors():
            options = ReadOptions(keep_case=self.keep_case, **self._spelling())
        raw = RawTable.from_features(table)
        decimal = usual_decimal(raw)
        features = {
            name: array_feature(raw, name) or _read(column, name, options, decimal)
            for name, column in raw.columns.items()
        }
        readings = {name: each.reading(options.keep_case) for name, each in features.items()}
        return Schema(readings), features_frame(features, raw.rows)

    def _fit(self, features: pd.DataFrame, labels: ArrayLike | None) -> pd.DataFrame:
        if self.encoding not in get_args(Encoding):
            raise InputError(f"There is no encoding {self.encoding!r}. Use 'scaled' or 'codes'.")
        self.schema_, read = self.read(self._frame(features, reset=True))
        codes = None if labels is None else _codes(labels)
        check_consistent_length(read, codes)
        self.coding_ = TableEncoding(read, codes, self.encoding)
        return read

    def _spelling(self) -> dict[str, Any]:
        return {"decimal": self.decimal, "day_first": self.day_first}

    def _frame(self, features: Any, reset: bool) -> pd.DataFrame:
        """Return the features as a DataFrame. A matrix gets the training columns' names."""
        if isinstance(features, pd.DataFrame):
            if reset:
                if features.empty:
                    raise InputError("The table has no rows or no columns.")
                validate_data(self, features.rename(columns=str), skip_check_array=True)
                self._named = True
            if self._named:
                return features.rename(columns=str)
        matrix = validate_data(self, features, reset=reset, ensure_all_finite="allow-nan")
        if reset:
            self._named = False
        names = [f"x{index}" for index in range(matrix.shape[1])]
        return pd.DataFrame(matrix, columns=getattr(self, "feature_names_in_", names))

    @property
    def input_shape_(self) -> tuple[int, ...]:
        """The shape in which a network takes one encoded row."""
        return self.coding_.input_shape_

    @property
    def parts_(self) -> dict[str, Any]:
        """The fitted encoder of each column, by the column's name."""
        return self.coding_.parts

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


def _read(column: pd.Series, name: str, options: ReadOptions, decimal: str | None) -> Feature:
    """Read a column. Declared categories stay as they are, and booleans are numbers."""
    if is_categorical(column):
        return Feature("text" if is_text(column) else "categorical", column.array)
    if types.is_bool_dtype(column):
        return Feature("numeric", column.to_numpy(float, na_value=np.nan))
    return read_feature(column, name, options, decimal, categorical=False)


def _codes(labels: ArrayLike) -> np.ndarray:
    """Return labels as indices. Those that are indices already stay, even if a class is absent.

    Floats with many distinct values are a numeric target, whose ranges stand in for classes.
    """
    given = np.asarray(labels).ravel()
    if (
        given.dtype.kind == "f"
        and (given % 1).any()
        and len(np.unique(given)) > _MOST_FLOAT_CLASSES
    ):
        return Task.REGRESSION.strata(given)
    if given.dtype.kind in "iu" and given.min() >= 0 and given.max() < MOST_CLASSES:
        return given
    return pd.factorize(given, sort=True, use_na_sentinel=False)[0]


def _by_either_name(method: Callable[..., Any]) -> Callable[..., Any]:
    """Let a method take its arguments as `features` and `labels`, or as `X` and `y`.

    scikit-learn uses the latter names, and wraps `transform` so that only `X` would work.
    """

    @wraps(method)
    def call(self: Encoder, *arguments: Any, **named: Any) -> Any:
        given = [named.pop(name) for name in ("features", "X", "labels", "y") if name in named]
        return method(self, *arguments, *given, **named)

    return call


for _name in ("fit", "fit_transform", "transform"):
    setattr(Encoder, _name, _by_either_name(getattr(Encoder, _name)))
