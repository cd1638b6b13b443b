"""A review as its page sees it: the row to show, the answers, and the progress so far."""

from collections.abc import Mapping
from pathlib import Path
from threading import Lock
from typing import Any, Literal

from bnnoise.audit.folder import save_latest
from bnnoise.audit.io.files import NAMES
from bnnoise.audit.io.state import saved_stamp, stamp
from bnnoise.audit.regression import AnyAudit, RegressionAudit
from bnnoise.audit.review.history import Said
from bnnoise.audit.review.journal import Journal
from bnnoise.audit.review.ledger import SKIPPED, Ledger
from bnnoise.audit.review.record import Goal, clean_name
from bnnoise.errors import InputError
from bnnoise.review import cards, goals, lists
from bnnoise.review.answers import Answer, describe, own_opinion, to_code
from bnnoise.review.learner import Learner

# Which rows to show: new ones while any is left, new ones until the goal's end, or no new ones.
Queue = Literal["all", "planned", "skipped"]


class Session:
    """A review in progress, which all reviewers and all their windows share.

    It keeps nothing about a window, so that a page carries on when the server is started again.
    A method that is given no reviewer's name acts for `reviewer`.
    """

    def __init__(self, audit: AnyAudit, folder: Path, reviewer: str = "") -> None:
        self.folder, self.reviewer = folder, clean_name(reviewer)
        self._learner = Learner(audit)
        self._journal = Journal.of(folder, audit)
        self.identity = self._journal.identity
        self._lock = Lock()
        self._journal.add(audit.ledger)

    @property
    def audit(self) -> AnyAudit:
        """The newest audit that is ready, which may lack the last few answers."""
        return self._learner.audit

    def state(
        self,
        goal: Goal,
        reviewer: str | None = None,
        *,
        queue: Queue = "all",
        skipped_after: int | None = None,
        undone: int | None = None,
    ) -> dict[str, Any]:
        """Return a reviewer's next row for that goal, and the review's progress.

        When the queue has no new row, the reviewer's skipped rows return, from the first whose
        number is above `skipped_after`. A row that was just `undone` comes before all others.
        """
        name = self._name(reviewer)
        with self._lock:
            position = self._undone_row(goal, name, undone)
            if position is None:
                position = self._new_row(goal, name, queue)
            if position is None and skipped_after is not None:
                position = self._skipped_row(goal, name, skipped_after)
            ledger = self._journal.read()
            self._learner.follow(ledger)
        card = None if position is None else self._card(ledger, position, name, goal == "fix")
        return {"row": card} | self._overview(ledger, goal, name)

    def overview(self, goal: Goal, reviewer: str | None = None) -> dict[str, Any]:
        """Return what `state` does, but without a row, so that none is handed out."""
        return self._overview(self._read(), goal, self._name(reviewer))

    def answer(
        self,
        row: int,
        answer: Answer,
        reviewer: str | None = None,
        comment: str = "",
        settles: bool = False,
    ) -> dict[str, Any]:
        """Save a row's true class or number, or skip the row if `answer` is `None`.

        Return the reviewer's own answer on that row `before` and `after`. A skip never replaces
        an answer, which another window may have given.
        """
        name, position, code = self._name(reviewer), self._position(row), self._code(answer)
        before = None

        def answered(ledger: Ledger) -> Ledger:
            nonlocal before
            before = own_opinion(ledger, position, name)
            if code == SKIPPED and before and before.answer != SKIPPED:
                return ledger
            return ledger.with_answer(position, code, name, comment, settles and code != SKIPPED)

        with self._lock:
            ledger = self._journal.change(answered)
        return {"before": before and describe(before), "after": _own(ledger, position, name)}

    def undo(
        self,
        row: int,
        answer: Answer,
        reviewer: str | None = None,
        restore: Mapping[str, Any] | None = None,
    ) -> dict[str, Any]:
        """Take back a reviewer's answer, unless another window has changed it since.

        `restore` has the `answer`, `comment` and `settles` that it had replaced, if any. Return
        whether it was `undone`, and the reviewer's own answer on that row `after` this.
        """
        name, position, code = self._name(reviewer), self._position(row), self._code(answer)
        undone = False

        def taken_back(ledger: Ledger) -> Ledger:
            nonlocal undone
            own = own_opinion(ledger, position, name)
            if own is None or own.said != code:
                return ledger
            undone = True
            ledger = ledger.without(position, name)
            if restore is None:
                return ledger
            earlier = self._code(restore["answer"])
            return ledger.with_answer(
                position, earlier, name, restore["comment"], restore["settles"]
            )

        with self._lock:
            ledger = self._journal.change(taken_back)
        return {"undone": undone, "after": _own(ledger, position, name)}

    def changed_since(
        self, entries: Mapping[int, str], reviewer: str | None = None
    ) -> list[dict[str, Any]]:
        """Return those of a window's answers that no longer stand, with what stands `now`.

        `entries` has the `entry` of each answer, by the number of its row.
        """
        name, ledger, changed = self._name(reviewer), self._read(), []
        for row, entry in entries.items():
            now = _own(ledger, self._position(row), name)
            if now is None or now["entry"] != entry:
                changed.append({"row": row, "now": now})
        return changed

    def history(self, reviewer: str | None = None, start: int = 0) -> dict[str, Any]:
        """Return one page of a reviewer's own answers, newest first."""
        return lists.history(self.audit, self._read(), self._name(reviewer), start)

    def disagreements(self, reviewer: str | None = None, start: int = 0) -> dict[str, Any]:
        """Return one page of the rows on which reviewers disagree."""
        return lists.disagreements(self.audit, self._read(), self._name(reviewer), start)

    def reopen(
        self, row: int, goal: Goal, reviewer: str | None = None, to_settle: bool = False
    ) -> dict[str, Any]:
        """Return a row from one of the lists, so that its answer can be changed or settled."""
        name, position, ledger = self._name(reviewer), self._position(row), self._read()
        own = own_opinion(ledger, position, name)
        was_suspect = own is not None and own.goal == "fix"
        card = self._card(ledger, position, name, was_suspect and goal == "fix")
        if to_settle:
            card["opinions"] = lists.visible_opinions(ledger, position, name)
        return card

    def thumbnail(self, row: int) -> str | None:
        """Return a row's image as a data URI, or `None` if its file is gone or has changed."""
        return cards.thumbnail(self.audit, self._position(row))

    def up_to_date(self) -> AnyAudit:
        """Return the audit with every answer, unless a newer audit has taken over the folder."""
        return self.audit.with_ledger(self._read_to_save())

    def save(self) -> dict[str, Any]:
        """Bring the audit's files up to date, and describe the corrected table."""
        self._read_to_save()
        audit, files = save_latest(self.audit, self.folder)
        table = self.folder / list(files)[NAMES.index("corrected.csv")]
        return {"table": str(table), "said": audit.corrected_sentence}

    def _read_to_save(self) -> Ledger:
        """Return the latest ledger, unless the folder has moved or a newer audit is in it."""
        if saved_stamp(self.folder) not in (None, stamp(self.audit)):
            raise InputError(
                f"A newer audit is in {self.folder}, so its files stay. Every answer is saved. "
                "Start bnnoise review again."
            )
        return self._read()

    def _read(self) -> Ledger:
        with self._lock:
            return self._journal.read()

    def _name(self, reviewer: str | None) -> str:
        return self.reviewer if reviewer is None else clean_name(reviewer)

    def _code(self, answer: Answer) -> Said:
        return to_code(answer, self.audit)

    def _position(self, row: int) -> int:
        if (position := int(self.audit.dataset.places(row))) < 0:
            raise InputError(f"Row {row} is not among the audited rows.")
        return position

    def _undone_row(self, goal: Goal, name: str, row: int | None) -> int | None:
        if row is None:
            return None
        ledger, position = self._journal.read(), self._position(row)
        is_open = position in ledger.waiting(goal, name) + goals.skipped_rows(ledger, goal, name)
        return position if is_open else None

    def _new_row(self, goal: Goal, name: str, queue: Queue) -> int | None:
        if queue == "skipped" or (goal == "check" and not name):
            return None
        # Other reviewers may have filled the budget while this one had rows waiting.
        if queue == "planned" and goal == "measure" and not self._journal.read().lacking:
            return None

        def next_waiting() -> int | None:
            ledger = self._journal.change(
                lambda old: goals.with_a_row(self.audit, old, goal, name, queue == "planned")
            )
            return next(iter(ledger.waiting(goal, name)), None)

        position = next_waiting()
        if position is None and goal == "fix":
            # The last few answers may have made other rows suspect.
            self._learner.catch_up(self._journal.read())
            position = next_waiting()
        return position

    def _skipped_row(self, goal: Goal, name: str, after: int) -> int | None:
        skipped = goals.skipped_rows(self._journal.read(), goal, name)
        return next((each for each in skipped if self.audit.dataset.rows[each] > after), None)

    def _card(self, ledger: Ledger, position: int, name: str, suspect: bool) -> dict[str, Any]:
        if suspect:
            card = cards.suspect_card(self.audit, position)
        else:
            card = cards.blind_card(self.audit, ledger, position, name)
        return card | {"own": _own(ledger, position, name)}

    def _overview(self, ledger: Ledger, goal: Goal, name: str) -> dict[str, Any]:
        audit, data = self.audit, self.audit.dataset
        return {
            "table": data.name,
            "identity": self.identity,
            "target": data.target,
            "rows": len(data),
            "classes": data.classes,
            "numbers": _of_numbers(audit),
            "goal": goal,
            "reviewer": name,
            "recent": lists.recent(audit, ledger, name),
        } | goals.progress(audit, ledger, goal, name)


def _of_numbers(audit: AnyAudit) -> dict[str, str] | None:
    """Return what the page must know of a numeric target, or `None` if it holds classes."""
    if not isinstance(audit, RegressionAudit):
        return None
    return {"decimal": audit.style.decimal, "tolerance": audit.tolerance}


def _own(ledger: Ledger, position: int, name: str) -> dict[str, Any] | None:
    opinion = own_opinion(ledger, position, name)
    return describe(opinion) if opinion else None
