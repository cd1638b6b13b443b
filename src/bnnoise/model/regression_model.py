"""A fitted model that predicts a number for each raw row, with an interval for the true value."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bnnoise.data.columns.numeric_target import short_number
from bnnoise.data.schema import Schema
from bnnoise.errors import InputError
from bnnoise.inference.review.survey import Interval
from bnnoise.model.base import BaseModel
from bnnoise.model.card import ModelCard
from bnnoise.model.conformal_intervals import ConformalIntervals
from bnnoise.model.novelty import NoveltyDetector
from bnnoise.model.number_predictors import NumberPredictor
from bnnoise.model.predictors import row_batches
from bnnoise.model.profile import Profile
from bnnoise.plural import counted


@dataclass(frozen=True, eq=False, repr=False)
class RegressionModel(BaseModel):
    """A fitted model that predicts numbers, with an estimate of its error on the true values.

    `fit_table` and `load_model` return one for a numeric target. Printing it shows its `summary`.

    Attributes
    ----------
    method : str
        The name of the method, or the class name of a regressor of your own.
    target : str
        The name of the training table's target.
    rows : int
        The number of rows with a value in the training table.
    rmse : Interval
        The root mean squared error out of fold, without the gross errors, with its 95% interval.
        It is too low if values that were taken for gross errors are right.
    given_rmse : float
        The same error against all given values. Ordinary cross-validation would report this.
    deviation : float
        The standard deviation of the values without the gross errors, which is the error of always
        predicting their mean.
    noise_rate : Interval
        The share of wrong values in the training table, as its audit estimated it.
    basis : {'model', 'answers', 'review'}
        What says which values are right: the models alone, the raters, or a review.
    assumption : str
        What `rmse` and the intervals assume, in words.
    schema : Schema
        How each feature column was read. New rows are read in the same way.
    columns : tuple of str
        The names of all the training table's columns, features or not.
    id_column : str or None
        The column that named the training rows. New rows take their ids from it.
    predictor : object
        The fitted method, as arrays. Its structure is internal.
    intervals : object
        The calibration of the conformal intervals. Its structure is internal.
    familiarity : object
        The tests behind the result's column `unfamiliar`. Their structure is internal.
    notes : tuple of str
        Sentences that say which values the model was trained on.
    profile : object or None
        A summary of the training table, with which `check` compares a batch. It is internal.
    card : object or None
        The results that the model's page shows. They are internal.

    Examples
    --------
    Every tenth price has lost its decimal point. The interval is as narrow as if none had.

    >>> import numpy as np
    >>> import pandas as pd
    >>> from bnnoise import fit_table
    >>> rng = np.random.default_rng(0)
    >>> area = rng.uniform(30, 120, 200)
    >>> flats = pd.DataFrame({"area": area, "price": rng.normal(3 * area, 5)})
    >>> flats.loc[::10, "price"] *= 10
    >>> model = fit_table(flats, target="price", method="boosting")
    >>> found = model.predict_table({"area": 100}).iloc[0]
    >>> bool(270 < found["low"] < 300 < found["high"] < 330)
    True
    """

    method: str
    target: str
    rows: int
    rmse: Interval
    given_rmse: float
    deviation: float
    noise_rate: Interval
    basis: str
    assumption: str
    schema: Schema
    columns: tuple[str, ...]
    id_column: str | None
    predictor: NumberPredictor
    intervals: ConformalIntervals
    familiarity: NoveltyDetector
    notes: tuple[str, ...] = ()
    profile: Profile | None = None
    card: ModelCard | None = None

    def summary(self) -> str:
        """Describe the model, its error and what that estimate assumes.

        Returns
        -------
        str
            A few sentences, as `bnnoise fit` prints them.
        """
        rmse, low, high, given, deviation = (
            short_number(each, 3) for each in (*self.rmse, self.given_rmse, self.deviation)
        )
        lines = [
            f"{self.method} learnt to predict {self.target!r} from {counted(self.rows, 'row')}.",
            *self.notes,
            f"Against the given values, right or wrong, its RMSE is {given}.",
            f"Without the gross errors it is {rmse} (95% interval {low} to {high}), where always "
            f"predicting the mean gives {deviation}. Expect about that on new rows.",
            f"{self.assumption} The same goes for the coverage of the intervals.",
        ]
        return "\n".join(lines)

    def _check_per_class(self, per_class: bool) -> None:
        if per_class:
            raise InputError(
                "Coverage for each class is for classes, and this model predicts numbers."
            )

    def _predictions(
        self, features: pd.DataFrame, coverage: float, per_class: bool
    ) -> pd.DataFrame:
        numbers = np.zeros((4, len(features)))
        for batch in row_batches(len(features), 1, features.shape[1]):
            forecast = self.predictor.forecast(features[batch])
            numbers[:, batch] = *self.intervals.around(forecast, coverage), forecast.epistemic
        return pd.DataFrame(numbers.T, columns=["predicted", "low", "high", "epistemic"])
