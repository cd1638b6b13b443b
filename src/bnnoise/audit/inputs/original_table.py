"""The audited table as the user wrote it."""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from pandas.api.types import is_integer_dtype, is_numeric_dtype

from bnnoise.audit.inputs.class_names import ClassNames
from bnnoise.audit.inputs.image_files import ImageFiles, as_data_uris
from bnnoise.data.cells.categories import Spellings
from bnnoise.data.cells.numbers import NO_NUMBER
from bnnoise.data.columns.number_style import NumberStyle
from bnnoise.data.columns.vectors import holds_vectors
from bnnoise.data.dataset import Dataset
from bnnoise.data.io.corrected_images import array_references
from bnnoise.data.io.own_files import ADDED_COLUMNS, EARLIER, is_added_column
from bnnoise.data.io.sources import printable
from bnnoise.data.kinds import is_element
from bnnoise.data.raw_table import RawTable, caseless, tidy
from bnnoise.data.task import Task

_MOST_HASHED_CELLS, _HASHED_VECTORS = 2_000_000, 2000


@dataclass(frozen=True, eq=False)
class Original:
    """The user's table, with all its rows and columns.

    `frame` has the reader's unique column names, and `titles` are the user's own. `rows` are the
    positions in `frame` of the dataset's rows. If `voted`, the labels are the annotators' consensus
    and the table has no target column. The columns in `vectors` mean nothing to a person, and are
    not shown. `files` says which columns name files, and `image_keys` are the digests of the rows'
    images.
    """

    frame: pd.DataFrame
    titles: list
    target: str
    rows: np.ndarray
    delimiter: str = ","
    encoding: str = "utf-8"
    known_identity: str | None = None
    voted: bool = False
    vectors: Sequence[str] = ()
    files: ImageFiles | None = None
    image_keys: np.ndarray | None = None

    @classmethod
    def of(cls, dataset: Dataset) -> Self:
        """Read a dataset's source again, or rebuild the table from its features if that changed."""
        origin = dataset.origin
        table = origin.table(dataset.features, dataset.labels) if origin else None
        if not origin or not table or _lists_other_files(table, dataset):
            return cls._rebuilt(dataset)
        frame, titles = pd.DataFrame(table.columns, copy=False), table.titles or table.columns
        if table.array_file:
            for name in table.arrays:
                frame[name] = array_references(table.array_file, frame[name])
        if isinstance(origin.source, pd.DataFrame) and table.answers is None:
            frame.index, titles = origin.source.index, origin.source.columns
        return cls(
            frame,
            list(titles),
            dataset.target,
            dataset.rows - 1,
            table.delimiter,
            origin.options.encoding,
            voted=dataset.voted,
            vectors=[name for name, cells in frame.items() if holds_vectors(cells)],
            files=ImageFiles.of(dataset, table, origin.options),
            image_keys=None if dataset.images is None else dataset.images.keys,
        )

    @classmethod
    def _rebuilt(cls, dataset: Dataset) -> Self:
        frame, images, files = readable_features(dataset, slice(None)), dataset.images, None
        if images is not None and images.paths is not None:
            frame.insert(0, images.column, [printable(path) for path in images.paths])
            files = ImageFiles([images.column], os.getcwd())
        frame = pd.concat([frame, pd.Series(_plain_labels(dataset), name=dataset.target)], axis=1)
        keys = None if images is None else images.keys
        rows = np.arange(len(dataset))
        return cls(frame, list(frame), dataset.target, rows, files=files, image_keys=keys)

    @cached_property
    def identity(self) -> str:
        """A hash of the rows as they are written, whichever columns an audit learns from.

        Of a large table it covers all labels, and the other cells of evenly spaced rows.
        """
        if self.known_identity:
            return self.known_identity
        spaced = self.frame.iloc[:: 1 + self.frame.size // _MOST_HASHED_CELLS]
        parts = [spaced, self.frame.filter([self.target])]
        if self.image_keys is not None:
            # The digests stand for any images that the cells hold, which are no text.
            parts[0] = spaced.drop(columns=list(self.vectors))
        elif self.vectors and len(spaced) > _HASHED_VECTORS:
            parts[:1] = spaced.drop(columns=self.vectors), spaced[self.vectors][:_HASHED_VECTORS]
        digest = hashlib.sha256(self.rows.astype("<i8").tobytes())
        if self.image_keys is not None:
            digest.update(self.image_keys.astype("<u8").tobytes())
        for part in parts:
            if part.shape[1]:
                hashes = pd.util.hash_pandas_object(part.astype(str), index=False)
                digest.update(hashes.to_numpy().tobytes())
        return digest.hexdigest()

    @cached_property
    def _shown(self) -> list[str]:
        return [name for name in self.frame if name != self.target and name not in self.vectors]

    def content(self, places: np.ndarray) -> pd.DataFrame:
        """Return the dataset's rows at those positions, without their labels."""
        # A single row is sliced, because `take` would first join all of Arrow's chunks.
        if len(places) == 1:
            at = self.rows[places[0]]
            return self.frame[self._shown].iloc[at : at + 1].reset_index(drop=True)
        return self.frame[self._shown].take(self.rows[places]).reset_index(drop=True)

    def cells(self, places: np.ndarray) -> list[list[tuple[str, str]]]:
        """Return the columns' names and texts for each of the rows at those positions."""
        content = self.content(places).astype(object)
        texts = content.where(content.notna(), "").to_numpy()
        return [list(zip(self._shown, map(str, row), strict=True)) for row in texts]

    @property
    def image_column(self) -> str | None:
        """The column that names each row's image or array, if there is one."""
        return self.files.columns[0] if self.files else None

    def image_name(self, position: int) -> str:
        """Return the file of a row's image as the table names it, or "" if it is no file."""
        if self.image_column is None:
            return ""
        return str(self.frame[self.image_column].iloc[self.rows[position]])

    def for_folder(self, corrected: pd.DataFrame, folder: Path) -> pd.DataFrame:
        """Return the corrected table with its images as a CSV file in `folder` must give them."""
        table = corrected.copy(deep=False)
        for place, name in enumerate(self.frame):
            if self.files and name in self.files.columns:
                table.isetitem(place, self.files.seen_from(folder, table.iloc[:, place]))
            elif name in self.vectors:
                table.isetitem(place, as_data_uris(table.iloc[:, place]))
        return table

    def number_style(self, dataset: Dataset) -> NumberStyle | None:
        """Return how the table writes a numeric target, or `None` if the target holds classes."""
        if dataset.task is Task.CLASSIFICATION:
            return None
        if self.voted or self.target not in self.frame:
            return NumberStyle()
        return NumberStyle.of(self.frame[self.target].iloc[self.rows], dataset.labels)

    def with_values(self, dataset: Dataset, best: np.ndarray, sources: np.ndarray) -> pd.DataFrame:
        """Return what `relabelled` does, for a numeric target. Unchanged cells stay as they are."""
        labelled = self._with_labels(dataset) if dataset.voted else self
        given, style = labelled.frame[self.target], self.number_style(dataset)
        cells = given.iloc[self.rows].astype(object).map(str)
        # A row's value is blank if only raters gave it one.
        blank = ~cells.str.contains(r"\d").to_numpy(bool)
        changed = np.flatnonzero((best != dataset.labels) | blank)
        assert style is not None
        values = _with_numbers(given, self.rows[changed], best[changed], style)
        sources = np.where(blank & (sources == "given"), "model", sources)
        return labelled._with_target(values, sources)

    def relabelled(self, dataset: Dataset, best: np.ndarray, sources: np.ndarray) -> pd.DataFrame:
        """Return the table with `best` as its labels, and `sources` as their `label_source`.

        A changed label is spelled as the table most often spells that class.
        """
        labelled = self._with_labels(dataset) if dataset.voted else self
        given = labelled.frame[self.target]
        spelled = given.iloc[self.rows].astype(str).to_numpy()
        # A row's label is blank if only annotators labelled it.
        blank = np.zeros(len(spelled), bool)
        if dataset.answers:
            names, cells = ClassNames(dataset.classes), Spellings.of(given.iloc[self.rows])
            unnamed = [
                names.find(text) is None and bool(NO_NUMBER.fullmatch(caseless(text)))
                for text in cells.texts
            ]
            blank = cells.spread(np.array(unnamed, bool), True)
            sources = np.where(blank & (sources == "given"), "model", sources)
        changed = np.flatnonzero((best != dataset.labels) | blank)
        # A changed label is copied from a row that has the usual spelling of its class.
        examples = pd.DataFrame({"label": dataset.labels, "text": spelled, "row": self.rows})
        spellings = examples[~blank].groupby(["label", "text"])["row"]
        usage = spellings.agg(["first", "size"]).sort_values("size")
        example = dict(zip(usage.index.get_level_values("label"), usage["first"], strict=True))
        order = np.arange(len(given))
        order[self.rows[changed]] = [example.get(label, -1) for label in best[changed]]
        labels = given.iloc[order].set_axis(given.index)
        lacking = changed[order[self.rows[changed]] < 0]
        if len(lacking):
            labels = labels.astype(object)
            labels.iloc[self.rows[lacking]] = np.array(dataset.classes, object)[best[lacking]]
        return labelled._with_target(labels, sources)

    def _with_target(self, labels: pd.Series, sources: np.ndarray) -> pd.DataFrame:
        """Return the table with other labels, and with the columns that say where they are from."""
        frame, given = self.frame, self.frame[self.target]
        source = np.full(len(given), "given", object)
        source[self.rows] = sources

        columns = [labels if name == self.target else cells for name, cells in frame.items()]
        columns += [given, pd.Series(source, given.index, dtype=str)]
        table = pd.DataFrame(dict(enumerate(each.array for each in columns)), given.index)
        return table.set_axis([*_as_earlier(self.titles), *ADDED_COLUMNS], axis=1)

    def _with_labels(self, dataset: Dataset) -> Self:
        """Return the table with the annotators' consensus as its target column."""
        names = np.full(len(self.frame), None, object)
        names[self.rows] = _plain_labels(dataset)
        cells = pd.array(names, dtype=str) if dataset.classes else names.astype(float)
        frame = self.frame.assign(**{self.target: cells})
        titles = [*self.titles, self.target] if self.voted else self.titles
        return replace(self, frame=frame, titles=titles, voted=False)


def _with_numbers(
    cells: pd.Series, places: np.ndarray, numbers: np.ndarray, style: NumberStyle
) -> pd.Series:
    """Return a column with other numbers in some places, as text if the column holds text."""
    if not len(places):
        return cells
    if is_numeric_dtype(cells):
        # The column's own type may be too narrow for them.
        are_whole = is_integer_dtype(cells) and (numbers == numbers.round().clip(-1e18, 1e18)).all()
        whole_type = "Int64" if cells.hasnans else int
        cells = cells.astype(whole_type if are_whole else float).copy()
        cells.iloc[places] = numbers
        return cells
    cells = cells.astype(object).copy()
    is_text = any(isinstance(cell, str) for cell in cells)
    cells.iloc[places] = [
        style.in_place_of(str(cell), number) if is_text else number
        for cell, number in zip(cells.iloc[places], numbers.tolist(), strict=True)
    ]
    return cells


def _plain_labels(dataset: Dataset) -> np.ndarray:
    return np.array(dataset.classes, object)[dataset.labels] if dataset.classes else dataset.labels


def _lists_other_files(table: RawTable, dataset: Dataset) -> bool:
    """Say whether a folder's images have changed since it was read, which no file's stamp shows."""
    names = dataset.row_names
    if not table.image or not names or names.ids is None or names.id_column != table.image:
        return False
    return list(map(tidy, table.columns[table.image])) != list(map(tidy, names.ids))


def _as_earlier(titles: list) -> list:
    """Rename the columns that earlier audits added, each with one more `earlier_` in front."""
    renamed: list = []
    for title in reversed(titles):
        name = title
        if is_added_column(str(title)):
            name = EARLIER + title.strip()
            while name in renamed:
                name = EARLIER + name
        renamed.append(name)
    return renamed[::-1]


def readable_features(dataset: Dataset, places: np.ndarray | slice) -> pd.DataFrame:
    """Return some rows' features as they were read, with dates as dates, and without vectors."""
    shown = [name for name in dataset.features if name in dataset.kinds or not is_element(name)]
    features = dataset.features[shown].iloc[places].reset_index(drop=True)
    for name in [name for name in features if dataset.kinds.get(name) == "date"]:
        features[name] = pd.to_datetime((features[name] * 86400).round(), unit="s")
    return features
