"""The suspect rows as a page shows them, each with its reasons and its most similar rows."""

import re
from dataclasses import dataclass
from typing import Any

import pandas as pd

from bnnoise.audit.reasons.explain import explain
from bnnoise.audit.reasons.from_opinions import ANNOTATIONS
from bnnoise.audit.reasons.similar import similar_rows
from bnnoise.audit.reasons.written import whole_percent
from bnnoise.audit.report.pictures import Pictures, pictures_of
from bnnoise.audit.shared import AuditLike
from bnnoise.output.text import short
from bnnoise.plural import counted

# If no row is worth checking, this many are listed all the same.
LISTED_ANYWAY = 5
MOST_CELLS, LONGEST_CELL, _LONGEST_TEXT = 100, 300, 1000
SIMILAR_ROWS = 3


@dataclass(frozen=True)
class Suspect:
    """A row to check.

    `texts` has the cells to read at once, by name, each in pieces of which every second one is a
    telling word. `cells` has the other columns' names and texts, and `more` counts any left out.
    If the row has an image, `pictures` stands for it, and the other fields leave it out.
    """

    row: int
    id: str | None
    given: str
    other: str
    probability: str
    reasons: list[Any]
    similar: list[Any]
    texts: list[tuple[str, list[str]]]
    cells: list[tuple[str, str]]
    more: int
    pictures: Pictures | None = None


def suspects(audit: AuditLike, most: int) -> list[Suspect]:
    """Return up to `most` of the rows to check next, in the order that a review takes them."""
    positions = audit.most_in_doubt(audit.ledger, min(most, audit.worth_checking or LISTED_ANYWAY))
    cells = audit.row_contents(positions)
    return [_suspect(audit, *each) for each in zip(positions, cells, strict=True)]


def introduction(audit: AuditLike, listed: int) -> str:
    """Say how many rows are worth checking, and how many of them are listed."""
    if not audit.worth_checking:
        rows = counted(listed, "row that is", "rows that are")
        return (
            f"No row stands out. Below {'is' if listed == 1 else 'are'} the {rows} most in doubt."
        )
    if listed < audit.worth_checking:
        return f"{audit.suspects_sentence} The list below has the first {listed:,}."
    return audit.suspects_sentence


def _suspect(audit: AuditLike, position: int, cells: list[tuple[str, str]]) -> Suspect:
    data, reasons = audit.dataset, explain(audit, position)
    similar = list(similar_rows(audit, position, SIMILAR_ROWS).itertuples())
    if data.images is not None:
        reasons = reasons[reasons["column"] != data.images.column]
        cells = [cell for cell in cells if cell[0] != data.images.column]
        similar = similar if len(data.kinds) > 1 else []
    # `Audit.row_contents` starts with the free texts, and goes on with the annotators' votes.
    text_count = sum(data.kinds.get(name) == "text" for name, _ in cells)
    texts = [(name, _pieces(text, name, reasons)) for name, text in cells[:text_count]]
    others, row_id = cells[text_count:], None if data.ids is None else data.ids[position]
    if audit.by_answers:
        _, votes = others.pop(0)
        if ANNOTATIONS not in set(reasons["column"]):
            texts.append((ANNOTATIONS, [votes]))
    # The id is in the row's title already.
    if [text for _, text in others] == [row_id]:
        others = []
    return Suspect(
        row=int(data.rows[position]),
        id=row_id,
        given=data.classes[data.labels[position]],
        other=data.classes[audit.rivals[position]],
        probability=_probability(audit, position),
        reasons=list(reasons.itertuples()),
        similar=similar,
        texts=texts,
        cells=[(name, short(text, LONGEST_CELL)) for name, text in others[:MOST_CELLS]],
        more=len(others[MOST_CELLS:]),
        pictures=pictures_of(audit, position),
    )


def _pieces(text: str, name: str, reasons: pd.DataFrame) -> list[str]:
    """Split a text around the words that are reasons, so that the page can mark them."""
    text = short(text, _LONGEST_TEXT)
    words = [
        each.value for each in reasons.itertuples() if each.column == name and each.value != text
    ]
    if not words:
        return [text]
    return re.split(rf"(?<!\w)({'|'.join(map(re.escape, words))})(?!\w)", text, flags=re.IGNORECASE)


def _probability(audit: AuditLike, position: int) -> str:
    if audit.heeds_answers:
        p_wrong = audit.estimate.p_wrong[position]
        return f"probability that the label is wrong: {never_certain(p_wrong)}"
    return f"the models' probability of the label: {never_certain(audit.clues.given[position])}"


def never_certain(probability: float) -> str:
    """Write a model's probability as a percentage that is neither 0 nor 100."""
    return whole_percent(min(max(probability, 0.001), 0.999))
