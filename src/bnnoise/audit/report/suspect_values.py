"""The suspect numbers as a page shows them, each beside what was expected and similar rows."""

from dataclasses import dataclass
from typing import Any

from bnnoise.audit.reasons.similar import similar_rows
from bnnoise.audit.report.suspects import (
    LISTED_ANYWAY,
    LONGEST_CELL,
    MOST_CELLS,
    SIMILAR_ROWS,
    never_certain,
)
from bnnoise.audit.shared import AuditLike
from bnnoise.output.text import short

_IMAGE_SIDE = 288
# These are the factors by which a slipped decimal point or a wrong unit changes a value.
_SLIPS = {10.0: "10 times", 100.0: "100 times", 1000.0: "1,000 times"}
_SLIPS |= {0.1: "a tenth of", 0.01: "a hundredth of", 0.001: "a thousandth of"}


@dataclass(frozen=True)
class SuspectValue:
    """A row to check, with its numbers as text. `image` is a data URI, if the row has one."""

    row: int
    id: str | None
    given: str
    expected: str
    usual: str
    hint: str
    probability: str
    similar: list[dict[str, Any]]
    cells: list[tuple[str, str]]
    more: int
    image: str | None


def suspect_values(audit: AuditLike, most: int) -> list[SuspectValue]:
    """Return up to `most` of the rows to check next, in the order that a review takes them."""
    positions = audit.most_in_doubt(audit.ledger, min(most, audit.worth_checking or LISTED_ANYWAY))
    return [
        _suspect(audit, *each)
        for each in zip(positions, audit.row_contents(positions), strict=True)
    ]


def expectation(audit: AuditLike, position: int) -> dict[str, str]:
    """Return a row's `expected` value, its `usual` range and a `hint` at the cause, as texts."""
    low, high = (float(each[position]) for each in audit.usual_range)
    return {
        "expected": audit.style.shown(audit.estimate.suggested[position]),
        "usual": f"{audit.style.shown(low)} to {audit.style.shown(high)}",
        "hint": _hint(float(audit.dataset.labels[position]), low, high),
    }


def _hint(value: float, low: float, high: float) -> str:
    """Name a common slip that would bring the value into its usual range, if exactly one does."""
    if low <= value <= high or low <= 0 <= high:
        return ""
    slips = [words for factor, words in _SLIPS.items() if low <= value / factor <= high]
    if len(slips) == 1:
        return f"It is about {slips[0]} that, as after a slipped decimal point."
    return "With the other sign, it would fit." if low <= -value <= high else ""


def _in_full(audit: AuditLike, value: float) -> str:
    """Write a value with all its digits, and in groups of three if it is a large whole one."""
    return audit.style.shown(value) if value.is_integer() else audit.style.written(value)


def _suspect(audit: AuditLike, position: int, cells: list[tuple[str, str]]) -> SuspectValue:
    data = audit.dataset
    similar = similar_rows(audit, position, SIMILAR_ROWS)
    return SuspectValue(
        row=int(data.rows[position]),
        id=None if data.ids is None else data.ids[position],
        given=_in_full(audit, float(data.labels[position])),
        probability=never_certain(audit.estimate.p_wrong[position]),
        similar=similar.assign(label=similar["label"].map(audit.style.shown)).to_dict("records"),
        cells=[(name, short(text, LONGEST_CELL)) for name, text in cells[:MOST_CELLS]],
        more=len(cells[MOST_CELLS:]),
        image=None if data.images is None else data.images.data_uri(position, _IMAGE_SIDE),
        **expectation(audit, position),
    )
