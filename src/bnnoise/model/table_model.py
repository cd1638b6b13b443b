"""A fitted model that predicts raw rows, and says how far to trust each prediction."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bnnoise.data.schema import Schema
from bnnoise.errors import InputError
from bnnoise.evaluation.predictive import entropy
from bnnoise.inference.review.survey import Interval
from bnnoise.model.base import FIT_AGAIN, BaseModel
from bnnoise.model.card import ModelCard
from bnnoise.model.conformal import ClassThresholds, ConformalSets
from bnnoise.model.novelty import NoveltyDetector
from bnnoise.model.predictors import Predictor, row_batches
from bnnoise.model.profile import Profile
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
    profile : object or None
        A summary of the training table, with which `check` compares a batch. It is internal.
    card : object or None
        The results that the model's page shows. They are internal.
    class_sets : object or None
        The calibration of the sets that cover each class. Its structure is internal.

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
    profile: Profile | None = None
    card: ModelCard | None = None
    class_sets: ClassThresholds | None = None

    def _check_per_class(self, per_class: bool) -> None:
        if per_class and self.class_sets is None:
            raise InputError(f"The sets cannot cover each class. {FIT_AGAIN}")

    def _predictions(
        self, features: pd.DataFrame, coverage: float, per_class: bool
    ) -> pd.DataFrame:
        rows, names = len(features), np.array(self.classes, object)
        probabilities = np.empty((rows, len(names)))
        epistemic = np.zeros(rows)
        for batch in row_batches(rows, len(names), features.shape[1]):
            draws = self.predictor.sample(features[batch]).mT
            mean = draws.mean(0, dtype=float)
            mean /= mean.sum(1, keepdims=True)
            probabilities[batch] = mean
            if len(draws) > 1:
                epistemic[batch] = (entropy(mean) - entropy(draws).mean(0)).clip(0)
        ranked = np.argsort(-probabilities, axis=1, kind="stable")
        calibration = self.class_sets if per_class and self.class_sets else self.sets
        members = np.take_along_axis(calibration.members(probabilities, coverage), ranked, axis=1)
        sets = [names[order[is_in]].tolist() for order, is_in in zip(ranked, members, strict=True)]
        return pd.DataFrame(
            {
                "predicted": pd.array(names[ranked[:, 0]], dtype=str),
                **{f"p_{name}": probabilities[:, at] for at, name in enumerate(self.classes)},
                "epistemic": epistemic,
                "set": sets,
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
