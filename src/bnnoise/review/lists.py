"""The page's two lists: a reviewer's own answers, and the rows on which reviewers disagree."""

from typing import Any

import numpy as np

from bnnoise.audit.regression import AnyAudit
from bnnoise.audit.review.ledger import SKIPPED, Ledger
from bnnoise.audit.review.opinions import Opinion
from bnnoise.review.answers import describe, given_label, own_opinion

PAGE_LENGTH = 20
_RECENT = 5
_LONGEST_PREVIEW = 160


def recent(audit: AnyAudit, ledger: Ledger, reviewer: str) -> list[dict[str, Any]]:
    """Return a reviewer's last few answers, newest first."""
    newest = ledger.answers_of(reviewer)[::-1][:_RECENT]
    return [_heading(audit, opinion.position) | describe(opinion) for opinion in newest]


def history(audit: AnyAudit, ledger: Ledger, reviewer: str, start: int) -> dict[str, Any]:
    """Return one page of a reviewer's answers, newest first."""
    own = ledger.answers_of(reviewer)[::-1]
    start = _within(start, len(own))
    items = [
        _item(audit, opinion.position) | describe(opinion)
        for opinion in own[start : start + PAGE_LENGTH]
    ]
    return {"items": items, "start": start, "total": len(own), "page_length": PAGE_LENGTH}


def disagreements(audit: AnyAudit, ledger: Ledger, reviewer: str, start: int) -> dict[str, Any]:
    """Return one page of the unsettled rows with differing answers, those in dispute first."""
    disputed = set(ledger.disputed)
    rows = [row for row, opinions in ledger.opinions.items() if _differ(opinions)]
    rows.sort(key=lambda row: (row not in disputed, row))
    start = _within(start, len(rows))
    items = [
        _item(audit, row)
        | {"disputed": row in disputed, "opinions": visible_opinions(ledger, row, reviewer)}
        for row in rows[start : start + PAGE_LENGTH]
    ]
    return {"items": items, "start": start, "total": len(rows), "page_length": PAGE_LENGTH}


def visible_opinions(ledger: Ledger, position: int, reviewer: str) -> list[dict[str, Any]] | None:
    """Return the differing answers on a row, or `None` if this reviewer may not see them.

    Anyone who has not answered a row in dispute may yet be asked for a blind third opinion.
    """
    opinions = ledger.opinions.get(position, [])
    own = own_opinion(ledger, position, reviewer)
    has_answered = own is not None and own.answer != SKIPPED
    may_be_asked = position in ledger.disputed or position in ledger.waiting("check", reviewer)
    if not _differ(opinions) or (may_be_asked and not has_answered):
        return None
    return [describe(opinion) for opinion in opinions if opinion.answer != SKIPPED]


def _differ(opinions: list[Opinion]) -> bool:
    """Return whether a row has different answers, none of which is the last word."""
    answers = {opinion.answer for opinion in opinions} - {SKIPPED}
    return len(answers) > 1 and not any(opinion.settles for opinion in opinions)


def _within(start: int, total: int) -> int:
    """Move a page's start back to the last page, if the list has become too short for it."""
    last_page = max(0, total - 1) // PAGE_LENGTH * PAGE_LENGTH
    return min(max(0, start), last_page)


def _heading(audit: AnyAudit, position: int) -> dict[str, Any]:
    data = audit.dataset
    return {"row": int(data.rows[position]), "given": given_label(data, position)}


def _item(audit: AnyAudit, position: int) -> dict[str, Any]:
    """Return a row's number, its label and enough of its content to recognise it."""
    (cells,) = audit.row_contents(np.array([position]))
    kinds = audit.dataset.kinds
    parts = (
        text if kinds.get(name) in ("text", "image") else f"{name} {text}" for name, text in cells
    )
    preview = " · ".join(parts)
    if len(preview) > _LONGEST_PREVIEW:
        preview = f"{preview[:_LONGEST_PREVIEW]}…"
    item = _heading(audit, position) | {"preview": preview}
    return item if audit.dataset.images is None else item | {"has_image": True}
