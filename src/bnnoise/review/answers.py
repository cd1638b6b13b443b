"""A reviewer's own answers, and the form in which answers travel to the page and back."""

from typing import Any

from bnnoise.audit.regression import AnyAudit, RegressionAudit
from bnnoise.audit.review.history import Said
from bnnoise.audit.review.ledger import SKIPPED, Ledger
from bnnoise.audit.review.opinions import Opinion
from bnnoise.audit.review.record import same_person
from bnnoise.data.columns.numeric_target import LARGEST, number_text
from bnnoise.data.dataset import Dataset
from bnnoise.errors import InputError
from bnnoise.inference.review.row_posterior import WRONG

# The index of a class, `None` for a skip, or "wrong" for a wrong label whose class is unknown.
# For a numeric target, a number stands in place of the index, or else the text that was typed.
Answer = int | float | str | None


def to_code(answer: Answer, audit: AnyAudit) -> Said:
    """Return an answer as the ledger stores it."""
    if answer is None:
        return SKIPPED
    if answer == "wrong":
        return WRONG
    if isinstance(audit, RegressionAudit):
        number = audit.style.read([answer])[0] if isinstance(answer, str) else answer
        if not abs(number) <= LARGEST:
            example = audit.style.written(1234.5)
            raise InputError(f"{answer!r} is no number. Write it like {example}, without a unit.")
        return number_text(number + 0.0)
    if not isinstance(answer, int):
        raise InputError("Cannot use the request's answer. It must be the index of a class.")
    if not 0 <= answer < len(audit.dataset.classes):
        raise InputError("There is no such class.")
    return answer


def given_label(dataset: Dataset, position: int) -> int | float:
    """Return a row's label as the page knows it: the index of its class, or its number."""
    return dataset.labels[position].item()


def from_code(code: Said) -> Answer:
    """Return one of the ledger's answers as the page knows it."""
    if isinstance(code, str):
        return float(code)
    if code == SKIPPED:
        return None
    return "wrong" if code == WRONG else int(code)


def own_opinion(ledger: Ledger, position: int, reviewer: str) -> Opinion | None:
    """Return a reviewer's standing answer or skip on a row, if there is one.

    Sheets can leave several. The newest answer then counts, and a skip only if there is none.
    """
    own = [
        each for each in ledger.opinions.get(position, []) if same_person(each.reviewer, reviewer)
    ]
    answers = [each for each in own if each.answer != SKIPPED]
    return (answers or own)[-1] if own else None


def describe(opinion: Opinion) -> dict[str, Any]:
    """Return an opinion as plain values. `entry` tells it apart from a later one on that row."""
    return {
        "entry": opinion.name,
        "answer": from_code(opinion.said),
        "reviewer": opinion.reviewer,
        "comment": opinion.comment,
        "goal": opinion.goal,
        "time": opinion.time,
        "settles": opinion.settles,
    }
