"""The rows of a table across its versions, each under a key that lasts."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bnnoise.audit.inputs.class_names import ClassNames
from bnnoise.audit.inputs.original_table import Original
from bnnoise.audit.review.tolerance import EXACT, Tolerance
from bnnoise.data.dataset import Dataset, label_bytes
from bnnoise.data.task import Task

# In place of a label or a position: that version of the table does not have the row.
ABSENT = -1
# What a reviewer says of a row: the index of a class, the code of a word, or a number as text.
Said: TypeAlias = int | str


def table_name(dataset: Dataset, original: Original) -> str:
    """Return a hash that tells the versions of a table apart, and different tables too."""
    told_apart = repr((original.identity, dataset.target, dataset.classes))
    if dataset.answers and is_only_numbered(dataset, original):
        # Only annotations tell such tables apart. Each row's first stays when more are added.
        firsts = dataset.answers.labels[dataset.answers.starts]
        told_apart += hashlib.sha256(label_bytes(firsts)).hexdigest()
    return hashlib.sha256(told_apart.encode()).hexdigest()[:12]


def is_only_numbered(dataset: Dataset, original: Original) -> bool:
    """Say whether the table has nothing but numbers by which to know its rows."""
    bare = set(original.frame) <= {"row", "id"}
    return bare and (dataset.ids is None or all(map(str.isdecimal, dataset.ids)))


def batch_code(name: str) -> int:
    """Turn a hash into the code of a batch, which makes the upper half of its rows' keys."""
    return int(name[:7], 16)


def first_keys(name: str, rows: int) -> np.ndarray:
    """Return the keys of the first `rows` rows of a table, if all are new. `name` is a hash."""
    return (batch_code(name) << 32) + np.arange(rows, dtype=np.int64)


@dataclass(frozen=True, eq=False)
class Version:
    """A version of the table, with a value for each row of the history.

    It has the row's label, the probability that this was wrong, and the row's position in that
    version. The label and the position are `ABSENT` if the version lacks the row.
    """

    name: str
    labels: np.ndarray
    p_wrong: np.ndarray
    positions: np.ndarray

    @property
    def table(self) -> str:
        """The version's `table_name`."""
        return self.name.partition("-")[0]


@dataclass(frozen=True, eq=False)
class History:
    """Every row that a table has had. Today's rows come first, at their positions in the dataset.

    For a numeric target, each value that the table has had counts as one of today's classes.

    Attributes
    ----------
    table : str
        The `table_name` of today's version.
    classes : tuple of str
        Today's classes, followed by those that only earlier versions had.
    class_count : int
        The number of today's classes.
    numbers : ndarray of shape (today's rows,)
        Each row's number in today's table.
    keys, batches, labels : ndarray of shape (all rows,)
        Each row's lasting key, the code of the batch in which it came, and its label or `ABSENT`.
    batch_order : tuple of int
        The batches' codes, oldest first.
    earlier : tuple of Version
        The earlier versions that a sheet may be from, oldest first.
    earlier_tables : tuple of str
        The `table_name` of every earlier version.
    relabelled : DataFrame
        A line for each row whose label was changed, by its position. `doubt` is the probability
        that the new label is wrong, `by_user` is whether the change was the user's own idea, and
        `when_asked` is the label that it had when a reviewer answered it, or `ABSENT`.
    fingerprints : ndarray of shape (removed rows,)
        A hash of each removed row, by which it is known if it returns.
    renamed : dict of str to str
        For each former class that was renamed or merged, the class that it has become.
    tolerance : Tolerance or None
        How far a number may lie from a reviewer's, and count as right. It is `None` for classes.
    """

    table: str
    classes: tuple[str, ...]
    class_count: int
    numbers: np.ndarray
    keys: np.ndarray
    batches: np.ndarray
    labels: np.ndarray
    batch_order: tuple[int, ...]
    earlier: tuple[Version, ...] = ()
    earlier_tables: tuple[str, ...] = ()
    relabelled: pd.DataFrame = field(default_factory=lambda: relabelled_rows())
    fingerprints: np.ndarray = field(default_factory=lambda: np.empty(0, np.uint64))
    renamed: dict[str, str] = field(default_factory=dict)
    tolerance: Tolerance | None = None

    @classmethod
    def first(cls, dataset: Dataset, original: Original) -> Self:
        """Begin a table's history. Every audit of the same table gives its rows the same keys."""
        table = table_name(dataset, original)
        code, (labels, classes) = batch_code(table), dataset.coded
        return cls(
            table=table,
            classes=classes,
            class_count=len(classes),
            numbers=dataset.rows,
            keys=first_keys(table, len(dataset)),
            batches=np.full(len(dataset), code),
            labels=labels,
            batch_order=(code,),
            tolerance=EXACT if dataset.task is Task.REGRESSION else None,
        )

    def __len__(self) -> int:
        return len(self.numbers)

    @cached_property
    def version(self) -> str:
        """The name of today's version. Annotators' consensus can change while the table stays."""
        labels = self.labels[: len(self)]
        content = label_bytes(self.values[labels] if self.tolerance else labels)
        return f"{self.table}-{hashlib.sha256(content).hexdigest()[:6]}"

    @cached_property
    def values(self) -> np.ndarray:
        """The `classes` of a numeric target as numbers. `ABSENT` as an index leads to NaN."""
        return np.array([*self.classes, "nan"], float)

    def confirming(self, label: int) -> Said:
        """Return the answer that says a label is right."""
        return self.classes[label] if self.tolerance else label

    def find_version(self, name: str) -> Version | None:
        """Return a version by name, or `None` if this table does not descend from it."""
        earlier = {each.name: each for each in self.earlier}
        if name != self.version and name in earlier:
            return earlier[name]
        if name.partition("-")[0] == self.table:
            return self.today
        return None

    @cached_property
    def today(self) -> Version:
        """Today's version, whose probabilities are not known here."""
        positions = np.where(self.labels == ABSENT, ABSENT, np.arange(len(self.labels)))
        return Version(self.version, self.labels, np.zeros(len(positions), np.float32), positions)

    def class_index(self, name: str, otherwise: int = ABSENT) -> int:
        """Return the index of a class that an entry names, perhaps by an earlier name."""
        found = self._class_indices.get(name)
        if found is None and name and not self.tolerance:
            spelled = self._class_names.find(name)
            found = None if spelled is None else self._class_indices[self.classes[spelled]]
        return otherwise if found is None else found

    @cached_property
    def _class_indices(self) -> dict[str, int]:
        indices = {name: index for index, name in enumerate(self.classes)}
        return indices | {former: indices[name] for former, name in self.renamed.items()}

    @cached_property
    def _class_names(self) -> ClassNames:
        return ClassNames(self.classes)

    def positions(self, keys: ArrayLike) -> np.ndarray:
        """Return the position of the row with each key, or `ABSENT` for an unknown key."""
        return self._by_key.get_indexer(np.asarray(keys, np.int64))

    @cached_property
    def _by_key(self) -> pd.Index:
        return pd.Index(self.keys)

    @cached_property
    def batch_rows(self) -> dict[int, np.ndarray]:
        """The positions of today's rows in each batch that still has any, oldest batch first."""
        today = self.batches[: len(self)]
        found = {code: np.flatnonzero(today == code) for code in self.batch_order}
        return {code: rows for code, rows in found.items() if len(rows)}


def relabelled_rows(
    positions: ArrayLike = (),
    doubt: ArrayLike = (),
    by_user: ArrayLike = (),
    when_asked: ArrayLike = (),
) -> pd.DataFrame:
    """Make the table that `History.relabelled` describes."""
    columns = {
        "doubt": np.asarray(doubt, float),
        "by_user": np.asarray(by_user, bool),
        "when_asked": np.asarray(when_asked, int),
    }
    return pd.DataFrame(columns, np.asarray(positions, int))
