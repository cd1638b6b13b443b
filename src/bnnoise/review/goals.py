"""How far each goal of a review has come, where it ends, and which skipped rows return to it."""

from functools import lru_cache
from typing import Any

import numpy as np

from bnnoise.audit.regression import AnyAudit
from bnnoise.audit.review.handout import hand_out
from bnnoise.audit.review.ledger import CHECK_BUDGET, FEWEST_MEASURED, SKIPPED, Ledger
from bnnoise.audit.review.record import Goal

# The number of rows that are handed out at a time grows with a review, by this share of it, since
# each handout lengthens the record. It starts small, so that a visitor keeps few rows from others.
_GROWTH = 0.05
_SMALLEST_SAMPLE, _MOST_PICKED = 10, 10


def with_a_row(audit: AnyAudit, ledger: Ledger, goal: Goal, reviewer: str, to_plan: bool) -> Ledger:
    """Return the ledger with a row waiting for this reviewer, if one is left.

    With `to_plan`, no row is handed out beyond the goal's end.
    """
    if ledger.waiting(goal, reviewer):
        return ledger
    if goal == "measure":
        count = max(_SMALLEST_SAMPLE, int(_GROWTH * ledger.measured))
    else:
        count = min(_MOST_PICKED, 1 + int(_GROWTH * len(ledger.answers_of(reviewer))))
    longer = hand_out(audit, ledger, goal, count, reviewer)
    if not to_plan:
        return longer
    rows = longer.waiting(goal, reviewer)
    planned = _count_planned(audit, ledger, goal, rows)
    if planned >= len(rows):
        return longer
    return hand_out(audit, ledger, goal, planned, reviewer) if planned else ledger


def _count_planned(audit: AnyAudit, ledger: Ledger, goal: Goal, rows: list[int]) -> int:
    """Return how many of the next `rows` come before the goal's end."""
    if goal == "measure":
        return ledger.lacking
    if goal == "check":
        disputed = len(set(rows) & set(ledger.disputed))
        return disputed + max(0, CHECK_BUDGET - ledger.second_opinions)
    return int(np.isin(rows, _worth_checking(audit)).sum())


def skipped_rows(ledger: Ledger, goal: Goal, reviewer: str) -> list[int]:
    """Return the positions of the rows that this reviewer skipped under a goal, in their order.

    A sampled row only ever returns under `measure`, where the models' opinion stays hidden.
    """
    skips = [each for each in ledger.answers_of(reviewer) if each.answer == SKIPPED]
    if goal == "check":
        return sorted({each.position for each in skips if each.goal == "check"})
    sampled = {each.position for each in skips if each.goal == "measure"}
    sampled.update(ledger.unanswered_samples)
    unanswered = set(ledger.skipped_by(reviewer))
    return sorted(unanswered & sampled if goal == "measure" else unanswered - sampled)


def progress(audit: AnyAudit, ledger: Ledger, goal: Goal, reviewer: str) -> dict[str, Any]:
    """Return the review's figures, without any that would lead the answers under this goal."""
    data, guesses = audit.dataset, audit.estimate.p_wrong
    labels, (rows, answers) = data.coded[0], ledger.answered
    rate = ledger.rate(labels, guesses)
    figures = {
        "answered": len(rows),
        "wrong": int((answers != labels[rows]).sum()),
        "skipped": len(ledger.answers) - _count_judged(ledger),
        "unseen": len(data) - len(ledger.answers),
        "disputed": len(ledger.disputed),
        "measured": ledger.measured,
        "fewest": FEWEST_MEASURED,
        "budget": ledger.planned,
        "rate": rate._asdict() if rate else None,
        "cost_of_skips": ledger.cost_of_skips(guesses) if rate else None,
        "where": audit.where_lines if goal == "fix" else [],
        "plan": _plan(audit, ledger, goal, reviewer),
        "own_skips": len(skipped_rows(ledger, goal, reviewer)),
    }
    if goal == "check":
        # Early in a review, these totals would tell what others answered on the row in hand.
        figures |= dict.fromkeys(["wrong", "disputed", "rate", "cost_of_skips"])
    return figures


def _plan(audit: AnyAudit, ledger: Ledger, goal: Goal, reviewer: str) -> dict[str, int]:
    """Return how many of the goal's rows are `done`, `open` without an answer, and `planned`."""
    if goal == "measure":
        unanswered = len(ledger.unanswered_samples)
        return {"done": ledger.measured - unanswered, "open": unanswered, "planned": ledger.planned}
    if goal == "check":
        possible = _count_judged(ledger)
        return {"done": ledger.second_opinions, "open": 0, "planned": min(CHECK_BUDGET, possible)}
    done, unanswered = _picked_to_fix(ledger)
    waiting = ledger.waiting(goal, reviewer)
    is_ahead = ~np.isin(_worth_checking(audit), [*ledger.answers, *waiting])
    left = len(waiting) + int(is_ahead.sum())
    return {"done": done, "open": unanswered, "planned": done + unanswered + left}


def _count_judged(ledger: Ledger) -> int:
    """Count the rows with more than skips. One in dispute may or may not count as answered."""
    return len({*ledger.answered[0].tolist(), *ledger.disputed})


@lru_cache(maxsize=1)
def _worth_checking(audit: AnyAudit) -> np.ndarray:
    """Return the rows that `audit.worth_checking` counts, without the skipped ones."""
    skipped = _picked_to_fix(audit.ledger)[1]
    return audit.most_in_doubt(audit.ledger, max(0, audit.worth_checking - skipped))


def _picked_to_fix(ledger: Ledger) -> tuple[int, int]:
    """Count the rows that were seen under the goal `fix`: those with an answer, and the others."""
    picked = [row for row, opinions in ledger.opinions.items() if opinions[0].goal == "fix"]
    unanswered = sum(ledger.answers[row] == SKIPPED for row in picked)
    return len(picked) - unanswered, unanswered
