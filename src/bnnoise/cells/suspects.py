"""The record of a suspect cell, which every check returns."""

from typing import Literal, NamedTuple

# A cell is listed from this probability on, and counts as wrong above the second.
LISTED_FROM, WRONG_ABOVE = 0.01, 0.5

Cause = Literal["unit", "exchange", "typo", "key", "stray", "code", "extreme", "misfit"]
CAUSES: dict[Cause, str] = {
    "unit": "another unit or a slipped decimal point",
    "exchange": "exchanged with another column",
    "typo": "a typo",
    "key": "at odds with the rows that have the same key",
    "stray": "letters in a number",
    "code": "a code for no value",
    "extreme": "far from the rest of the column",
    "misfit": "at odds with the rest of the row",
}


class Suspect(NamedTuple):
    """A cell that may be wrong, by its row's `position` and its column's name.

    `expected` is the text to put in its place, or "" if none is known. `repair` is the same as a
    number or a category's code, or NaN. `prior` is the share of the column's cells that was taken
    to be wrong before this one was looked at.
    """

    position: int
    column: str
    p_wrong: float
    cause: Cause
    expected: str
    repair: float
    reason: str
    prior: float = 0.01
    explains_label: bool = False
