"""What the fitted models of classes and of numbers have in common: reading rows, and saving."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from bnnoise.data.io.sources import Source
from bnnoise.data.schema import Schema
from bnnoise.errors import InputError
from bnnoise.model.card import ModelCard
from bnnoise.model.monitoring.batch import Batch
from bnnoise.model.profile import Profile
from bnnoise.model.saving import save_parts

if TYPE_CHECKING:
    from bnnoise.model.monitoring.result import BatchCheck

FIT_AGAIN = "This model was saved by an earlier bnnoise, without what that needs. Fit it again."


class BaseModel:
    """The base class of `TableModel` and `RegressionModel`, which are frozen dataclasses."""

    target: str
    schema: Schema
    columns: tuple[str, ...]
    id_column: str | None
    profile: Profile | None
    card: ModelCard | None

    def predict_table(
        self, table: Source, coverage: float = 0.9, *, per_class: bool = False, **options: Any
    ) -> pd.DataFrame:
        """Predict each row, with a prediction set of classes or an interval around a number.

        Parameters
        ----------
        table : str, Path, DataFrame, array, dict or Series
            The rows, from any source that `load_table` reads. A dict or a Series is one row. The
            rows need the training table's feature columns, in any order, and need no labels.
            Images can also be a folder, one file, or a list of paths or of PIL images.
        coverage : float, default=0.9
            The share of rows whose set or interval should contain the truth, between 0 and 1.
            It holds on average over rows that are like the training rows.
        per_class : bool, default=False
            Whether the sets must reach that coverage for each true class, and not only on average.
            They are then larger, but no longer miss a rare class more often than the others.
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
            - `unfamiliar_reason`: a sentence that names the column which makes it so, or nothing.

            For a numeric target, there are no probabilities and no set:

            - `predicted` is the expected value.
            - `low` and `high` are the ends of the conformal interval for the true value. They are
              infinite if the table had too few rows for the coverage.
            - `epistemic` is the standard deviation of the posterior samples' values.

            A row whose image cannot be read has no prediction, and an empty set.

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
        DriftWarning
            If the rows clearly differ from the training rows, as when a column's unit has changed.
        """
        parts = self.predict_chunks(table, coverage, per_class=per_class, **options)
        found = pd.concat(list(parts), ignore_index=True)
        return found.set_axis(table.index) if isinstance(table, pd.DataFrame) else found

    def predict_chunks(
        self, table: Source, coverage: float = 0.9, *, per_class: bool = False, **options: Any
    ) -> Iterator[pd.DataFrame]:
        """Predict a file that is too large for memory, one part at a time.

        Parameters
        ----------
        table : str, Path, DataFrame, array, dict or Series
            The rows, as for `predict_table`.
        coverage : float, default=0.9
            The share of rows whose set or interval should contain the truth, between 0 and 1.
        per_class : bool, default=False
            Whether the sets must reach that coverage for each true class.
        **options
            The options of `predict_table`: `id`, `header`, `sheet`, `encoding`, `delimiter`,
            `decimal`, `day_first`, `device`, `image`, `image_folder` and `open_images`.

        Yields
        ------
        DataFrame
            The next part's predictions, with the columns that `predict_table` returns. `row` counts
            on from one part to the next. Any warning comes after the last part.
        """
        batch = Batch(self, table, options)
        yield from batch.predictions(coverage, per_class)
        for warning in batch.warnings():
            warnings.warn(warning, stacklevel=2)

    def check(self, table: Source, *, seed: int = 0, **options: Any) -> "BatchCheck":
        """Compare a new batch with the training table, and say whether it passes.

        Each column is tested for another unit, blanks, new categories and a shift. If the batch has
        the target's column, its labels are scored too, allowing for their noise. At most one in a
        hundred unchanged batches fails. Of a large batch, 20,000 random rows are compared.

        Parameters
        ----------
        table : str, Path, DataFrame or array
            The batch, as for `predict_table`.
        seed : int, default=0
            The seed of the audit of the batch's labels.
        **options
            The options of `predict_table` that say how the file was saved.

        Returns
        -------
        BatchCheck
            The findings. See its `passed` and `columns`, and its `save` for a page.

        Raises
        ------
        InputError
            If the rows cannot be read, a feature column is missing, or the model was saved by a
            version of bnnoise that had no such check.

        Examples
        --------
        >>> from sklearn.datasets import load_iris
        >>> from bnnoise import fit_table
        >>> table = load_iris(as_frame=True).frame
        >>> model = fit_table(table, target="target", method="boosting")
        >>> batch = table.drop(columns="target")
        >>> model.check(batch).passed
        True
        >>> batch["petal length (cm)"] *= 10
        >>> check = model.check(batch)
        >>> check.passed, *check.columns.loc[0, ["column", "change"]]
        (False, 'petal length (cm)', 'unit')
        """
        # Imported here because scoring labels needs the audit, which plain predictions do not.
        from bnnoise.model.monitoring.result import BatchCheck
        from bnnoise.model.monitoring.scoring import COVERAGE

        if self.profile is None:
            raise InputError(f"A batch cannot be checked. {FIT_AGAIN}")
        batch = Batch(self, table, options)
        for _ in batch.predictions(COVERAGE):
            pass
        return BatchCheck.of(batch, seed)

    def save(self, folder: str | Path = "model") -> dict[str, bytes]:
        """Write the model to a folder, without pickle, for `load_model` and `bnnoise predict`.

        Parameters
        ----------
        folder : str or Path, default='model'
            The folder, which is created if need be. An earlier model in it is replaced.

        Returns
        -------
        dict of str to bytes
            The content of each file by name: `model.json` and `arrays.safetensors`, which are the
            model, and the page `report.html`.

        Raises
        ------
        InputError
            If the folder cannot be written, if saving would replace a file of yours, or if an
            estimator of your own cannot be saved without pickle.
        """
        if self.card is None:
            return save_parts(vars(self), Path(folder).expanduser())
        # Imported here because the page needs matplotlib, which is slow to load.
        from bnnoise.model.page import page_html

        return save_parts(vars(self), Path(folder).expanduser(), page_html(self))

    def __repr__(self) -> str:
        return self.summary()

    def summary(self) -> str:
        """Describe the model."""
        raise NotImplementedError

    def _check_per_class(self, per_class: bool) -> None:
        """Refuse coverage by class if the model cannot give it."""
        raise NotImplementedError

    def _predictions(
        self, features: pd.DataFrame, coverage: float, per_class: bool
    ) -> pd.DataFrame:
        """Return the columns from `predicted` up to `unfamiliar`, for rows that have been read."""
        raise NotImplementedError
