"""A labelled table, read but not yet encoded."""

import hashlib
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bnnoise.data.annotations import Annotations
from bnnoise.data.array_columns import split_arrays
from bnnoise.data.columns.numeric_target import number_text, short_number
from bnnoise.data.columns.outliers import find_outliers
from bnnoise.data.images.collection import Images
from bnnoise.data.kinds import Kind, is_categorical, is_element
from bnnoise.data.notes import Caution, abridge
from bnnoise.data.origin import Origin
from bnnoise.data.row_join import RowNames
from bnnoise.data.schema import Schema
from bnnoise.data.task import Task
from bnnoise.plural import counted


@dataclass(frozen=True, eq=False)
class Dataset:
    """A labelled table that has been read, but not yet encoded. `load_table` returns one.

    It has only the rows that have a label, and `len(dataset)` counts them. Use `split` to divide
    the rows, and `Encoder` to turn the features into a matrix.

    Attributes
    ----------
    name : str
        The table's name, usually that of its file.
    features : DataFrame
        The features, as float64 or categorical columns. Dates are days since 1970. Pixels have a
        uint8 column each, such as `image[0,3,5]` for a channel, a row and a column.
    kinds : dict of str
        The kind of each feature column of the source, by name: `"numeric"`, `"categorical"`,
        `"boolean"`, `"date"`, `"mixed"` (numbers and words), `"text"`, `"vector"`, `"array"` or
        `"image"`.
    labels : ndarray of shape (rows,)
        Each row's label, as an index into `classes`. For a numeric target, it is the number itself.
    classes : tuple of str
        The names of the classes. A numeric target has none.
    rows : ndarray of shape (rows,)
        Each row's number among the source's data rows, counted from 1.
    target : str
        The name of the column of labels.
    ids : ndarray of shape (rows,) or None
        Each row's id as text, if the table has a column of ids.
    notes : tuple of str
        What the reader set aside or merged, and why.
    schema : Schema or None
        How the columns were read. It reads new rows in the same way.
    source : Path or None
        The file that was read, if there was one.
    origin : Origin or None
        What is needed to read the table again as the user wrote it.
    answers : Annotations or None
        The annotators' labels. Its arrays `rows`, `annotators` and `labels` have an entry for each
        annotation, and its `names` are the annotators' names.
    groups : ndarray of shape (rows,) or None
        Each row's group. Rows with equal values belong together.
    row_names : RowNames or None
        The ways in which another file can refer to the table's rows.
    truth : ndarray of shape (rows,) or None
        The true labels on which a sweep's runs are scored, with −1 or NaN where one is unknown.
    other_classes : tuple of str
        The classes that only `truth` or `test` has. Their indices follow those of `classes`.
    test : Dataset or None
        A separate table of test rows, on which a sweep's runs are scored.
    ood : Dataset or None
        The rows that a sweep's runs score as out of distribution.
    images : Images or None
        Each row's image, if the table has images. `images.open(position)` returns one.
    in_test_part : ndarray of bool or None
        Which rows the source itself sets apart for testing, as x_test or a folder test does.
    task : {'classification', 'regression'}
        Whether the labels are classes or numbers.
    task_reason : str
        Why the reader chose that task, as the end of a sentence.
    splits : ndarray of shape (rows, splits) or None
        Fixed splits for a sweep's runs, with 1 for a training row and 2 for a test row.
    """

    name: str
    features: pd.DataFrame
    kinds: dict[str, Kind]
    labels: np.ndarray
    classes: tuple[str, ...]
    rows: np.ndarray
    target: str = "class"
    ids: np.ndarray | None = None
    notes: tuple[str, ...] = ()
    schema: Schema | None = None
    source: Path | None = None
    origin: Origin | None = field(default=None, repr=False)
    answers: Annotations | None = field(default=None, repr=False)
    groups: np.ndarray | None = field(default=None, repr=False)
    row_names: RowNames | None = field(default=None, repr=False)
    truth: np.ndarray | None = field(default=None, repr=False)
    other_classes: tuple[str, ...] = field(default=(), repr=False)
    test: "Dataset | None" = field(default=None, repr=False)
    ood: "Dataset | None" = field(default=None, repr=False)
    images: Images | None = field(default=None, repr=False)
    in_test_part: np.ndarray | None = field(default=None, repr=False)
    task: Task = Task.CLASSIFICATION
    task_reason: str = field(default="", repr=False)
    splits: np.ndarray | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "task", Task(self.task))

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, index: np.ndarray) -> Self:
        """Select rows by position.

        Parameters
        ----------
        index : ndarray of int
            The positions of the rows, counted from 0.

        Returns
        -------
        Dataset
            Those rows in that order, with the same classes and without `test` and `ood`.
        """
        return replace(
            self,
            features=self.features.take(index).reset_index(drop=True),
            labels=self.labels[index],
            rows=self.rows[index],
            ids=None if self.ids is None else self.ids[index],
            origin=None,
            answers=self.answers.take(index) if self.answers else self.answers,
            groups=None if self.groups is None else self.groups[index],
            truth=None if self.truth is None else self.truth[index],
            test=None,
            ood=None,
            images=None if self.images is None else self.images.take(index),
            in_test_part=None if self.in_test_part is None else self.in_test_part[index],
            splits=None if self.splits is None else self.splits[index],
        )

    def places(self, numbers: ArrayLike) -> np.ndarray:
        """Find the positions of rows from their numbers in the source.

        Parameters
        ----------
        numbers : array-like of int
            Row numbers, as in `rows`.

        Returns
        -------
        ndarray of int
            Each row's position in this dataset, counted from 0, or −1 if it has no such row.
        """
        at = np.searchsorted(self.rows, numbers, sorter=self._by_number).clip(max=len(self) - 1)
        return np.where(self.rows[self._by_number[at]] == numbers, self._by_number[at], -1)

    @cached_property
    def _by_number(self) -> np.ndarray:
        return np.argsort(self.rows, kind="stable")

    @property
    def voted(self) -> bool:
        """Whether the labels are the annotators' majority vote, and not the table's own."""
        return self.answers is not None and self.answers.voted

    @property
    def class_counts(self) -> dict[str, int]:
        """The number of rows with each label, by the name of the class."""
        if not self.classes:
            return {}
        counts = np.bincount(self.labels, minlength=len(self.classes))
        return dict(zip(self.classes, counts.tolist(), strict=True))

    @cached_property
    def strata(self) -> np.ndarray:
        """Each row's class, or the index of its number's range. Splits and encoders go by these."""
        return self.task.strata(self.labels)

    @cached_property
    def coded(self) -> tuple[np.ndarray, tuple[str, ...]]:
        """The labels as indices, and the texts that they index: the classes, or the numbers."""
        if self.task is Task.CLASSIFICATION:
            return self.labels, self.classes
        values, codes = np.unique(self.labels, return_inverse=True)
        return codes, tuple(map(number_text, values.tolist()))

    @cached_property
    def row_hashes(self) -> np.ndarray:
        """A hash of each row's features. Without features, every row's hash is different."""
        if not self.features.shape[1]:
            return np.arange(len(self), dtype=np.uint64)
        others, arrays = self._apart_from_images()
        digests = [_row_digests(array) for array in arrays.values()]
        if self.images is not None:
            digests.append(self.images.keys)
        if digests:
            others = pd.concat([others, pd.DataFrame(np.transpose(digests), others.index)], axis=1)
        return pd.util.hash_pandas_object(others, index=False).to_numpy()

    def _apart_from_images(self) -> tuple[pd.DataFrame, dict[str, np.ndarray]]:
        """Return the plain columns and the arrays, without what was made of the `images`.

        The digests of the full pixels stand for those, and do not vary with rounding.
        """
        others, arrays = split_arrays(self.features)
        if self.images is None or arrays.pop(self.images.column, None) is not None:
            return others, arrays
        start = f"{self.images.column}["
        embedding = [name for name in others if name.startswith(start) and is_element(name)]
        return others.drop(columns=embedding), arrays

    @cached_property
    def content_hash(self) -> str:
        """A SHA-256 digest of what was read. It does not depend on how the file was saved."""
        digest = hashlib.sha256(repr((list(self.features), self.classes)).encode())
        digest.update(self.row_hashes.tobytes())
        digest.update(label_bytes(self.labels))
        # The order of categories and the outliers change the encoded matrix, but no row's hash.
        for name, column in self._apart_from_images()[0].items():
            if is_categorical(column) and column.cat.ordered:
                digest.update(repr((name, list(column.cat.categories))).encode())
        for rows in self.wild_rows.values():
            digest.update(rows.astype("<i8").tobytes())
        if self.images is not None and self.schema is not None:
            digest.update(repr(self.schema.readings[self.images.column].revision).encode())
        if self.groups is not None:
            digest.update(b"groups" + self.groups.astype("<i8").tobytes())
        if self.truth is not None:
            digest.update(b"truth" + label_bytes(self.truth))
        if self.splits is not None:
            digest.update(b"splits" + self.splits.tobytes())
        if self.test is not None:
            digest.update(self.test.content_hash.encode())
        if self.ood is not None:
            digest.update(b"ood" + self.ood.content_hash.encode())
        return digest.hexdigest()

    @cached_property
    def wild_rows(self) -> dict[str, np.ndarray]:
        """The positions of extreme outliers, such as −9999, for each column that has any."""
        features, _ = self._apart_from_images()
        numeric = [name for name, column in features.items() if not is_categorical(column)]
        masks = ((name, find_outliers(features[name].to_numpy(float))) for name in numeric)
        return {name: np.flatnonzero(mask) for name, mask in masks if mask.any()}

    @property
    def warnings(self) -> list[str]:
        """The messages of those notes that may put the results in doubt."""
        return [note.message for note in self.notes if isinstance(note, Caution)]

    def describe(self) -> str:
        """Summarise what was read, so that it can be checked.

        Returns
        -------
        str
            Several lines: the size, the labels, the task, the columns of each kind, and the notes.
        """
        features = counted(len(self.kinds), "feature")
        lines = [
            f"{self.name}: {counted(len(self), 'row')}, {features}, target {self.target!r}",
            f"  {self._describe_labels()}",
        ]
        if self.task_reason:
            lines.append(f"  Task: {self.task}, {self.task_reason}.")
        if answers := self.answers:
            fewest, most = answers.per_row.min(), answers.per_row.max()
            spread = f"{fewest} to {most}" if most > fewest else most
            annotators = counted(len(answers.names), "annotator")
            lines.append(f"  {len(answers):,} annotations by {annotators}, {spread} per row")
        return "\n".join(
            lines + [f"  {line}" for line in (*describe_kinds(self.kinds), *self.notes)]
        )

    def _describe_labels(self) -> str:
        if self.task is Task.REGRESSION:
            low, middle, high = map(short_number, np.quantile(self.labels, [0, 0.5, 1]))
            return f"Numbers from {low} to {high}, with a median of {middle}"
        classes = [f"{name} {count:,}" for name, count in self.class_counts.items()]
        return f"{len(classes)} classes: {abridge(classes, 30)}"


def describe_kinds(kinds: dict[str, Kind]) -> list[str]:
    """Return a line for each kind of column, which names the columns of that kind."""
    lines = []
    for kind in dict.fromkeys(kinds.values()):
        names = [name for name, its_kind in kinds.items() if its_kind == kind]
        lines.append(f"{len(names)} {kind}: {abridge(names, 8)}")
    return lines


def label_bytes(labels: np.ndarray) -> bytes:
    """Return indices of classes, or numbers, as the same bytes on every machine."""
    return labels.astype("<f8" if labels.dtype.kind == "f" else "<i8").tobytes()


def _row_digests(array: np.ndarray) -> np.ndarray:
    digests = (hashlib.sha256(row.tobytes()).digest()[:8] for row in array)
    return np.frombuffer(b"".join(digests), "<u8")
