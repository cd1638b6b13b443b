"""How each column of a table was read, so that new rows can be read in the same way."""

import warnings
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from bnnoise.data.columns.apply_schema import apply_reading
from bnnoise.data.columns.arrays import shape_text
from bnnoise.data.columns.features import (
    ColumnReading,
    Feature,
    array_feature,
    features_frame,
    read_feature,
    text_feature,
    usual_decimal,
)
from bnnoise.data.columns.identifiers import image_hint, why_no_feature
from bnnoise.data.images.collection import Images
from bnnoise.data.images.reading import new_images
from bnnoise.data.io.export import imported_name
from bnnoise.data.io.sources import Source, read_source
from bnnoise.data.kinds import Kind
from bnnoise.data.notes import OddCells
from bnnoise.data.raw_table import RawTable, caseless
from bnnoise.data.read_options import PIXELS, DeviceOptions, ReadOptions, option
from bnnoise.errors import InputError, ReadingWarning, suggestion
from bnnoise.validation import plain_validation_errors

# A schema without images or arrays is saved without these fields, as earlier versions saved it.
_OF_IMAGES_AND_ARRAYS = "revision", "shape", "value_range"


class ReadRows(NamedTuple):
    """New rows, read as the training rows were.

    `features` has all rows, and NaN for an image that cannot be read. `readable` is a mask of the
    other rows, and `images` has the images of those. `odd_cells` are for the caller to warn of.
    """

    features: pd.DataFrame
    odd_cells: list[OddCells]
    readable: np.ndarray
    images: Images | None


@dataclass(frozen=True)
class Schema:
    """How each feature column of a table was read, so that new rows are read in the same way.

    `load_table` leaves a schema in `Dataset.schema`, and a fitted `Encoder` has one in `schema_`.
    Call `read` to apply it to new rows.

    Parameters
    ----------
    readings : dict of ColumnReading
        What was decided about each column, by name: its `kind` and, where they apply, its
        `categories`, `decimal` mark, `date_format`, vector `length`, array `shape` and `embedder`.

    Examples
    --------
    >>> import pandas as pd
    >>> from bnnoise import load_table
    >>> table = pd.DataFrame({"price": ["1,5", "2,25", "4,0"], "sold": ["yes", "no", "no"]})
    >>> schema = load_table(table, target="sold").schema
    >>> schema.read(pd.DataFrame({"Price": ["1,250"]}))["price"].tolist()
    [1.25]
    """

    readings: dict[str, ColumnReading]

    @property
    def kinds(self) -> dict[str, Kind]:
        """The kind of each column, such as `"numeric"` or `"categorical"`, by name."""
        return {name: reading.kind for name, reading in self.readings.items()}

    @property
    def image_column(self) -> str | None:
        """The name of the column of images, if there is one."""
        return next((name for name, kind in self.kinds.items() if kind == "image"), None)

    @classmethod
    def fit(
        cls,
        table: RawTable,
        excluded: set[str | None],
        options: ReadOptions,
        needed: bool = True,
        images: dict[str, Feature] | None = None,
    ) -> tuple[Self, pd.DataFrame]:
        """Decide what each column of a raw table holds, and convert the columns.

        This is a step of `load_table`, which is the usual way to get a schema.

        Parameters
        ----------
        table : RawTable
            The table. Its columns are removed as they are converted, and its notes are added to.
        excluded : set of str
            The columns that are not features, such as the target.
        options : ReadOptions
            The reading options.
        needed : bool, default=True
            Whether it is an error if no feature is left.
        images : dict of Feature, default=None
            The column of images by its name, converted already. The embedder is then the images'.

        Returns
        -------
        schema : Schema
            The decisions.
        features : DataFrame
            The converted columns.
        """
        categorical = set(map(table.find, options.categorical))
        kept = categorical | set(map(table.find, options.keep))
        text = set(map(table.find, options.text))
        rows, decimal, images = table.rows, usual_decimal(table), images or {}
        if images or options.embedder == PIXELS:
            options = replace(options, embedder=None)
        features = {}
        for position, name in enumerate(list(table.columns)):
            column = table.columns[name]
            if name in images:
                feature = images[name]
            elif name in excluded:
                feature = None
            elif name in text:
                feature = text_feature(column, options.embedder, options.embedder_device())
            elif name in categorical or (feature := array_feature(table, name)) is None:
                feature = read_feature(column, name, options, decimal, name in categorical)
            # Freeing each column's text as soon as it is converted halves the peak memory.
            del table.columns[name], column
            if feature is None:
                continue
            pa.default_memory_pool().release_unused()
            if not images and (hint := image_hint(feature, name)):
                table.notes.append(hint)
            reason = why_no_feature(feature, name, position == 0, name in table.unnamed)
            if reason and name not in kept:
                table.notes.append(f"Set aside column {name!r}: {reason}.")
                continue
            features[name] = feature
            table.notes += feature.notes
        readings = {name: each.reading(options.keep_case) for name, each in features.items()}
        if options.embedder and "text" not in cls(readings).kinds.values():
            raise InputError(
                f"The embedder has no text to read. Name its column with {option('text', 'NAME')}, "
                f"or a column of images with {option('image', 'NAME')}."
            )
        if needed and not features:
            raise InputError(
                " ".join(["No feature columns are left.", *table.notes])
                + f" Check {option('delimiter', ';')}, or use {option('keep', 'NAME')}."
            )
        return cls(readings), features_frame(features, rows)

    def to_plain(self) -> dict[str, dict[str, Any]]:
        """Convert the schema to values that JSON can hold.

        Returns
        -------
        dict
            The fields of each column's reading, by the column's name.
        """
        plain = {name: dict(vars(reading)) for name, reading in self.readings.items()}
        for each in plain.values():
            if (dtype := each["categories"]) is not None:
                each["categories"] = [dtype.categories.tolist(), bool(dtype.ordered)]
            for field in _OF_IMAGES_AND_ARRAYS:
                if each[field] is None:
                    del each[field]
        return plain

    @classmethod
    def from_plain(cls, plain: dict[str, dict[str, Any]]) -> Self:
        """Rebuild a schema from the result of `to_plain`.

        Parameters
        ----------
        plain : dict
            The result of `to_plain`.

        Returns
        -------
        Schema
            The schema that was converted.
        """
        readings = {}
        for name, fields in plain.items():
            dtype = pd.CategoricalDtype(*fields["categories"]) if fields["categories"] else None
            tuples: dict[str, Any] = {
                key: tuple(fields[key]) for key in ("shape", "value_range") if key in fields
            }
            readings[name] = ColumnReading(**{**fields, **tuples, "categories": dtype})
        return cls(readings)

    def options_for(self, options: dict[str, Any]) -> ReadOptions:
        """Check the options for a file of new rows, and complete them.

        A feature's name stands in for the target, since a known name helps to find the header
        and sheet.

        Parameters
        ----------
        options : dict
            The keyword arguments of `read`.

        Returns
        -------
        ReadOptions
            The options for `read_table`.
        """
        options = {"target": next(iter(self.readings), None)} | options
        options["image"] = options.get("image") or self.image_column
        with plain_validation_errors():
            return DeviceOptions(**options)

    def read(self, source: Source, **options: Any) -> pd.DataFrame:
        """Read the features of new rows as the training rows were read.

        The columns may come in any order and letter case, and other columns are ignored.

        Parameters
        ----------
        source : str, Path, DataFrame or array
            The new rows, in any form that `load_table` takes.
        **options
            How the file was saved, as listed under Other Parameters.

        Returns
        -------
        DataFrame
            The features, with the columns and types of `Dataset.features`.

        Other Parameters
        ----------------
        header : bool, default=None
            Whether the first line holds the columns' names. With `None`, this is detected.
        sheet : str or int, default=None
            The workbook's sheet, by name or by position from 1. With `None`, it is detected.
        encoding : str, default='utf-8'
            The encoding of a text file.
        delimiter : str, default=None
            The character that separates a text file's columns. With `None`, it is detected.
        decimal : {'point', 'comma'}, default=None
            The decimal mark. With `None`, it is that of the training rows.
        day_first : bool, default=None
            Whether the day comes before the month. With `None`, it is as in the training rows.
        device : str, default=None
            Where an embedder runs, such as `"cuda"`. With `None`, it runs on the CPU.
        image : str or int, default=None
            The column of images, if it has another name than in the training rows.
        image_folder : str or Path, default=None
            The folder at which the images' relative paths start. With `None`, it is the file's.

        Raises
        ------
        InputError
            If a feature's column is missing, or the file cannot be read.

        Warns
        -----
        ReadingWarning
            For categories that the training rows lack, and for cells that cannot be read.
        """
        chosen = self.options_for(options)
        if isinstance(source, pd.DataFrame) and any(r.shape for r in self.readings.values()):
            table = RawTable.from_features(source)
        else:
            table = read_source(source, chosen)
        features, cautions = self.read_table(table, chosen)
        for caution in cautions:
            warnings.warn(caution.message, ReadingWarning, stacklevel=2)
        return features

    def read_table(
        self, table: RawTable, options: ReadOptions
    ) -> tuple[pd.DataFrame, list[OddCells]]:
        """Convert the columns of a raw table of new rows. This is a step of `read`.

        Parameters
        ----------
        table : RawTable
            The new rows.
        options : ReadOptions
            The result of `options_for`.

        Returns
        -------
        features : DataFrame
            The converted columns.
        odd_cells : list of OddCells
            The unseen categories and unreadable cells, for the caller to warn of.
        """
        features, odd_cells, *_ = self.read_rows(table, options)
        return features, odd_cells

    def read_rows(self, table: RawTable, options: ReadOptions) -> ReadRows:
        """Convert a raw table as `read_table` does, and also say which images could be read.

        Parameters
        ----------
        table : RawTable
            The new rows.
        options : ReadOptions
            The result of `options_for`.

        Returns
        -------
        ReadRows
            The `features` and `odd_cells`, the mask `readable`, and those rows' `images`.
        """
        decimal = usual_decimal(table)
        features = {}
        readable, images = np.ones(table.rows, bool), None
        for name, reading in self.readings.items():
            if reading.kind == "image":
                found = _image_column(table, name, options)
                features[name], readable, images = new_images(table, found, reading, options)
                images = images and replace(images, column=name)
            elif reading.shape:
                features[name] = _new_arrays(table, name, reading.shape)
            else:
                column = table.columns[_column(table, name)]
                features[name] = apply_reading(column, name, reading, options, decimal)
        odd = [cells for feature in features.values() for cells in feature.odd_cells]
        return ReadRows(features_frame(features, table.rows), odd, readable, images)


def _only_images_or_arrays(table: RawTable) -> str | None:
    """Return a source's one column of images or arrays, which needs no particular name."""
    return table.image or (next(iter(table.arrays)) if len(table.arrays) == 1 else None)


def _image_column(table: RawTable, name: str, options: ReadOptions) -> str:
    if only := _only_images_or_arrays(table):
        return only
    return _column(table, name) if options.image in (None, name) else table.find(options.image)


def _new_arrays(table: RawTable, name: str, shape: tuple[int, ...]) -> Feature:
    found = name if name in table.columns else _only_images_or_arrays(table) or _column(table, name)
    if feature := array_feature(table, found, shape):
        return feature
    raise InputError(f"Each cell of column {name!r} must hold an array of {shape_text(shape)}.")


def _column(table: RawTable, name: str) -> str:
    """Find a column by name alone, since a column called 2 must not be found by its position."""
    if name in table.columns:
        return name
    # New rows have a column text where a labelling tool's export had Input.text.
    for spelling in (name, imported_name(name)):
        if caseless(spelling) in map(caseless, table.columns):
            return table.find(spelling)
    raise InputError(f"The column {name!r} is missing. {suggestion(name, table.columns)}")
