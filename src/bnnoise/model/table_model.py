"""A fitted model that predicts raw rows, and says how far to trust each prediction."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bnnoise.data.schema import Schema
from bnnoise.evaluation.predictive import entropy
from bnnoise.inference.review.survey import Interval
from bnnoise.model.base import BaseModel
from bnnoise.model.conformal import ConformalSets
from bnnoise.model.novelty import NoveltyDetector
from bnnoise.model.predictors import Predictor, row_batches
from bnnoise.plural import counted


@dataclass(frozen=True, eq=False, repr=False)
class TableModel(BaseModel):
    """A fitted model that predicts raw rows, with an estimate of its accuracy on true labels.

    You get one from `fit_table` or `load_model`. Printing it shows its `summary`.

    Attributes
    ----------
    method : str
        The name of the method, or the class name of a classifier of your own.
    target : str
        The name of the training table's column of labels.
    classes : tuple of str
        The names of the classes. They are text even if the labels were numbers.
    rows : int
        The number of labelled rows in the training table.
    accuracy : Interval
        The accuracy to expect on the true labels of new rows, with its 95% interval.
    given_accuracy : float
        The share of the given labels, right or wrong, with which the out-of-fold predictions agree.
        This is what ordinary cross-validation would report.
    noise_rate : Interval
        The share of wrong labels in the training table, as its audit estimated it.
    basis : {'model', 'answers', 'review'}
        Where the estimates of accuracy and coverage come from: the models alone, the annotators,
        or a review.
    assumption : str
        What those estimates assume, in words.
    schema : Schema
        How each feature column was read. New rows are read in the same way.
    columns : tuple of str
        The names of all the training table's columns, features or not.
    id_column : str or None
        The column that named the training rows. New rows take their ids from it.
    predictor : object
        The fitted method, as arrays. Its structure is internal.
    sets : object
        The calibration of the conformal prediction sets. Its structure is internal.
    familiarity : object
        The tests behind the result's column `unfamiliar`. Their structure is internal.
    notes : tuple of str
        Sentences that say which corrected labels the model was trained on.

    See Also
    --------
    fit_table : Fit a model on a table with noisy labels.
    load_model : Load a saved model.
    """

    method: str
    target: str
    classes: tuple[str, ...]
    rows: int
    accuracy: Interval
    given_accuracy: float
    noise_rate: Interval
    basis: str
    assumption: str
    schema: Schema
    columns: tuple[str, ...]
    id_column: str | None
    predictor: Predictor
    sets: ConformalSets
    familiarity: NoveltyDetector
    notes: tuple[str, ...] = ()

    def _predictions(self, features: pd.DataFrame, coverage: float) -> pd.DataFrame:
        rows, names = len(features), np.array(self.classes, object)
        probabilities = np.empty((rows, len(names)))
        epistemic, unfamiliar = np.zeros(rows), np.zeros(rows, bool)
        for batch in row_batches(rows, len(names), features.shape[1]):
            draws = self.predictor.sample(features[batch]).mT
            mean = draws.mean(0, dtype=float)
            mean /= mean.sum(1, keepdims=True)
            probabilities[batch] = mean
            if len(draws) > 1:
                epistemic[batch] = (entropy(mean) - entropy(draws).mean(0)).clip(0)
            unfamiliar[batch] = self.familiarity.unfamiliar(features[batch])
        ranked = np.argsort(-probabilities, axis=1, kind="stable")
        sizes = self.sets.members(probabilities, coverage).sum(1)
        sets = [names[order[:size]].tolist() for order, size in zip(ranked, sizes, strict=True)]
        return pd.DataFrame(
            {
                "predicted": pd.array(names[ranked[:, 0]], dtype=str),
                **{f"p_{name}": probabilities[:, at] for at, name in enumerate(self.classes)},
                "epistemic": epistemic,
                "set": sets,
                "unfamiliar": unfamiliar,
            }
        )

    def summary(self) -> str:
        """Describe the model, its accuracy and what that estimate assumes.

        Returns
        -------
        str
            A few sentences, as `bnnoise fit` prints them.
        """
        accuracy, low, high = self.accuracy
        lines = [
            f"{self.method} learnt to predict {self.target!r} from {counted(self.rows, 'row')}, "
            f"of which about {self.noise_rate.estimate:.1%} had a wrong label.",
            *self.notes,
            f"The model agrees with {self.given_accuracy:.1%} of the given labels, right or wrong.",
            f"On new rows, expect a true accuracy of {accuracy:.1%} "
            f"(95% interval {low:.1%} to {high:.1%}).",
            f"{self.assumption} The same goes for the coverage of the prediction sets.",
        ]
        return "\n".join(lines)
