"""The entries of a review's record. They are only ever added, and name rows by lasting keys."""

import hashlib
import uuid
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Literal, TypeAlias, TypeVar

import numpy as np

from bnnoise.errors import InputError
from bnnoise.inference.review.survey import SampledRows

Goal: TypeAlias = Literal["measure", "fix", "check"]
GOALS = ("measure", "fix", "check")
# How a sheet went out: as a file, as a DataFrame, on the page, or as the audit's review.csv.
Medium: TypeAlias = Literal["file", "python", "page", "random sample"]
_LONGEST_NAME = 80


@dataclass(frozen=True, eq=False)
class Sample:
    """Rows that were drawn with known chances from one `batch` of the table.

    The arrays `rows` and `outside` of `draws` hold keys.
    """

    batch: int
    draws: SampledRows


@dataclass(frozen=True, eq=False)
class Sheet:
    """Rows that were handed to a reviewer, from one `version` of the table.

    `keys`, `numbers` and `given` have each row's key, and its number and label at that time. A
    sheet for measuring says in `samples` how its rows were drawn. It may also repeat unanswered
    rows of earlier sheets, whose names are in `drawn_on`. A sheet for checking names in `checks`
    the answer on which each row is a second opinion. In both, "" stands for none.
    """

    name: str
    goal: Goal
    reviewer: str
    time: str
    medium: Medium
    version: str
    keys: np.ndarray
    numbers: np.ndarray
    given: tuple[str, ...]
    samples: tuple[Sample, ...] = ()
    drawn_on: tuple[str, ...] = ()
    checks: tuple[str, ...] = ()

    def origin(self, line: int) -> str:
        """Return the name of the sheet for which the row on that line was first picked."""
        return (self.drawn_on and self.drawn_on[line]) or self.name


@dataclass(frozen=True)
class Answer:
    """What a reviewer `said` of the row with that `key`, whose label was then `given`.

    They named its `true_class`, called its label wrong, skipped it, or withdrew their answer. For a
    numeric target, `given` and `true_class` are numbers as text.

    `sheet` is "" if nobody asked for the row. `replaces` names the reviewer's earlier answers that
    this one changes. An answer that `settles` is the last word on its row.
    """

    name: str
    key: int
    given: str
    said: Literal["class", "wrong", "skip", "withdrawn"]
    true_class: str = ""
    reviewer: str = ""
    time: str = ""
    sheet: str = ""
    comment: str = ""
    replaces: tuple[str, ...] = ()
    settles: bool = False


@dataclass(frozen=True)
class Budget:
    """The number of sampled `rows` planned for a batch. It is `fixed` by the first answer."""

    name: str
    batch: int
    rows: int
    fixed: bool = False


@dataclass(frozen=True)
class Cancellation:
    """A note that a sheet will not come back, so that its rows can go to others."""

    name: str
    sheet: str
    time: str


Entry: TypeAlias = Sheet | Answer | Budget | Cancellation
_Kind = TypeVar("_Kind", Sheet, Answer, Budget, Cancellation)


@dataclass(frozen=True, eq=False)
class Record:
    """Entries by name, oldest first.

    An entry that is added again changes nothing, so two copies of a record can always be merged.
    """

    entries: dict[str, Entry] = field(default_factory=dict)

    def __iter__(self) -> Iterator[Entry]:
        return iter(self.entries.values())

    def __len__(self) -> int:
        return len(self.entries)

    def is_news(self, entry: Entry) -> bool:
        """Say whether an entry adds anything. A longer random sample extends a shorter one."""
        known = self.entries.get(entry.name)
        if isinstance(known, Sheet) and isinstance(entry, Sheet):
            return len(entry.keys) > len(known.keys)
        return known is None

    def with_entries(self, entries: Iterable[Entry]) -> "Record":
        """Return the record with those entries added, or this very one if it has them all."""
        longer = Record(dict(self.entries))
        has_grown = False
        for entry in entries:
            if longer.is_news(entry):
                longer.entries[entry.name] = entry
                has_grown = True
        return longer if has_grown else self

    def all(self, kind: type[_Kind]) -> list[_Kind]:
        """Return the entries of one kind, oldest first."""
        return [entry for entry in self if isinstance(entry, kind)]


def now() -> str:
    """Return the time, as entries write it."""
    return datetime.now(UTC).isoformat(timespec="seconds")


def new_name() -> str:
    """Return a name that no other entry has."""
    return uuid.uuid4().hex[:20]


def name_from(*parts: object) -> str:
    """Return the name of an entry that is to count once, however often it is made."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:20]


def clean_name(text: str | None) -> str:
    """Return a reviewer's name without stray spaces, or "" if there is none."""
    if not isinstance(text, str | None):
        raise InputError("A reviewer's name must be text.")
    name = " ".join((text or "").split())
    if len(name) > _LONGEST_NAME or not name.isprintable():
        raise InputError(f"A reviewer's name must be plain text of up to {_LONGEST_NAME} letters.")
    return name


def same_person(name: str, other: str) -> bool:
    """Say whether two names are one reviewer's."""
    return name.casefold() == other.casefold()
