"""A fitted model that predicts raw rows, and says how far to trust each prediction."""

import warnings
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bnnoise.data.io.sources import Source
from bnnoise.data.schema import Schema
from bnnoise.errors import ReadingWarning
from bnnoise.evaluation.predictive import entropy
from bnnoise.inference.review.survey import Interval
from bnnoise.model.conformal import ConformalSets
from bnnoise.model.new_rows import NewRows, Part
from bnnoise.model.novelty import NoveltyDetector
from bnnoise.model.predictors import Predictor, row_batches
from bnnoise.model.saving import load_parts, save_parts
from bnnoise.model.trust import Trust, add_import_paths
from bnnoise.plural import counted


@dataclass(frozen=True, eq=False, repr=False)
class TableModel:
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

    def predict_table(self, table: Source, coverage: float = 0.9, **options: Any) -> pd.DataFrame:
        """Predict the class of each row, with its probabilities and a prediction set.

        Parameters
        ----------
        table : str, Path, DataFrame, array, dict or Series
            The rows, from any source that `load_table` reads. A dict or a Series is one row. The
            rows need the training table's feature columns, in any order, and need no labels.
            Images can also be a folder, one file, or a list of paths or of PIL images.
        coverage : float, default=0.9
            The share of rows whose prediction set should contain the true class, between 0 and 1.
            It holds on average over rows that are like the training rows.
        **options
            How the file was saved. The options are listed under Other Parameters.

        Returns
        -------
        DataFrame
            A line for each row, with the index of `table` if that is a DataFrame. The columns are:

            - `row`: the row's position among the data rows, counted from 1.
            - `id`: the row's id as text, which is missing if the rows have none.
            - `image`: the image's path, if it is a file. Only a model of images has this column.
            - `predicted`: the name of the likeliest class, as text.
            - `p_<class>`: the probability of that class, in one column for each class.
            - `epistemic`: how far the posterior samples disagree, as their mutual information in
              nats. It is 0 for a method that has no posterior.
            - `set`: the conformal prediction set, as a list with the likeliest class first.
            - `unfamiliar`: whether the row is unlike the training rows. Neither the accuracy nor
              the coverage applies to such a row.

            A row whose image cannot be read has no class, no probabilities and an empty set.

        Other Parameters
        ----------------
        id : str or int, default=None
            The column that names the rows. With `None`, it is the training table's id column, or
            else a column called `id`.
        header : bool, default=None
            Whether the table's first line holds the columns' names. With `None`, this is detected.
        sheet : str or int, default=None
            The workbook's sheet, by name or by position from 1. With `None`, it is detected.
        encoding : str, default='utf-8'
            The encoding of a text file, such as `"cp1252"` or `"utf-16"`.
        delimiter : str, default=None
            The character that separates a text file's columns. With `None`, it is detected.
        decimal : {'point', 'comma'}, default=None
            The decimal mark. Set it if the rows' mark conflicts with the training table's.
        day_first : bool, default=None
            Whether the day comes before the month in a date such as 01/02/2024. Set it if the
            rows' order conflicts with the training table's.
        device : str, default=None
            Where the model's embedder runs, such as `"cuda"`. With `None`, it runs on the CPU.
        image : str or int, default=None
            The column of images, if it has another name than in the training table.
        image_folder : str or Path, default=None
            The folder at which the images' relative paths start. With `None`, it is the file's.
        open_images : bool, default=True
            Whether a cell may be the path of an image. Pass `False` for rows that others send you.
            Each cell must then hold the image itself: as bytes, in base64, or as an array.

        Raises
        ------
        InputError
            If the rows cannot be read, a feature column is missing, no image can be read, or
            `coverage` is out of range.

        Warns
        -----
        ReadingWarning
            If there are unseen categories, unreadable cells or images, or a line is set aside.
        """
        found = pd.concat([*self.predict_chunks(table, coverage, **options)], ignore_index=True)
        return found.set_axis(table.index) if isinstance(table, pd.DataFrame) else found

    def predict_chunks(
        self, table: Source, coverage: float = 0.9, **options: Any
    ) -> Iterator[pd.DataFrame]:
        """Predict a file that is too large for memory, one part at a time.

        Parameters
        ----------
        table : str, Path, DataFrame, array, dict or Series
            The rows, as for `predict_table`.
        coverage : float, default=0.9
            The share of rows whose prediction set should contain the true class, between 0 and 1.
        **options
            The options of `predict_table`: `id`, `header`, `sheet`, `encoding`, `delimiter`,
            `decimal`, `day_first`, `device`, `image`, `image_folder` and `open_images`.

        Yields
        ------
        DataFrame
            The next part's predictions, with the columns that `predict_table` returns. `row` counts
            on from one part to the next. Any `ReadingWarning` comes after the last part.
        """
        # A trial on one row refuses a bad coverage before any reading starts.
        self.sets.members(np.ones((1, 1)), coverage)
        reader = NewRows(self.schema, self.columns, self.target, self.id_column)
        first_row = 1
        for part in reader.parts(table, options):
            yield self._predict_part(part, coverage, first_row)
            first_row += len(part.features)
        for caution in reader.cautions:
            warnings.warn(caution, ReadingWarning, stacklevel=2)

    def _predict_part(self, part: Part, coverage: float, first_row: int) -> pd.DataFrame:
        """Predict some rows. One whose image cannot be read keeps its line, with no prediction."""
        rows = len(part.features)
        features = part.features if part.readable.all() else part.features[part.readable]
        found = self._predictions(features, coverage).set_axis(np.flatnonzero(part.readable))
        found = found.reindex(range(rows))
        found["set"] = [names if isinstance(names, list) else [] for names in found["set"]]
        found["unfamiliar"] = found["unfamiliar"].fillna(True).astype(bool)
        names = {"id": [None] * rows if part.ids is None else part.ids}
        if part.files is not None:
            names["image"] = part.files
        texts = {column: pd.array(cells, dtype=str) for column, cells in names.items()}
        return pd.DataFrame({"row": first_row + np.arange(rows), **texts}).join(found)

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

    def save(self, folder: str | Path = "model") -> dict[str, bytes]:
        """Write the model to a folder, without pickle, for `load_model` and `bnnoise predict`.

        Parameters
        ----------
        folder : str or Path, default='model'
            The folder, which is created if need be. An earlier model in it is replaced.

        Returns
        -------
        dict of str to bytes
            The content of the two files, `model.json` and `arrays.safetensors`, by name.

        Raises
        ------
        InputError
            If the folder cannot be written, if saving would replace a file of yours, or if a
            classifier of your own cannot be saved without pickle.
        """
        return save_parts(vars(self), Path(folder).expanduser())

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

    def __repr__(self) -> str:
        return self.summary()


def load_model(
    folder: str | Path = "model",
    *,
    trusted: Collection[str] = (),
    network: Callable[..., Any] | None = None,
    config_dir: str | Path | None = None,
) -> TableModel:
    """Load a model that `TableModel.save` or `bnnoise fit` wrote.

    Nothing is unpickled, and nothing in the files is run as code. A network or a classifier of your
    own needs its code, which is imported only if you name it.

    Parameters
    ----------
    folder : str or Path, default='model'
        The folder that holds `model.json` and `arrays.safetensors`.
    trusted : collection of str, default=()
        The dotted names of the code that may be imported, such as `"nets.SmallNet"` or
        `"sklearn.tree._tree.Tree"`. Only a network or a classifier of your own needs any. The error
        lists the names that are needed.
    network : callable, default=None
        The `network` that the model was fitted with, in place of its name. This is the way to load
        one that cannot be imported, such as a lambda or a notebook's class.
    config_dir : str or Path, default=None
        A folder that holds your modules, or lies beside them. Both are added to `sys.path`.

    Returns
    -------
    TableModel
        The model, ready to predict.

    Raises
    ------
    InputError
        If the folder has no model, or if the model is damaged, comes from a newer version of
        bnnoise, or needs code that is not trusted, cannot be imported, or has changed.
    """
    if config_dir is not None:
        add_import_paths(config_dir)
    names = frozenset([trusted] if isinstance(trusted, str) else trusted)
    return load_parts(Path(folder).expanduser(), TableModel, Trust(names, network))
