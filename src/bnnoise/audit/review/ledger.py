"""A review so far: its record, read for today's version of the table."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from bnnoise.audit.review.history import ABSENT, History, Said
from bnnoise.audit.review.measurement import FEWEST_MEASURED, Measurement, Stratum, Taken
from bnnoise.audit.review.opinions import (
    SKIPPED,
    Opinion,
    Verdict,
    agreed_number,
    read_opinions,
    standing_opinions,
    verdict_of,
)
from bnnoise.audit.review.record import (
    Answer,
    Budget,
    Cancellation,
    Entry,
    Record,
    Sheet,
    new_name,
    now,
    same_person,
)
from bnnoise.audit.review.second_opinions import SecondOpinions
from bnnoise.audit.review.sheet_status import SheetStatus, status_of
from bnnoise.inference.review.row_posterior import WRONG
from bnnoise.inference.review.survey import Interval

# The number of blind second opinions to plan for.
CHECK_BUDGET = 100
_SMALL_TABLE, _SMALL_BUDGET, _BUDGET = 1000, 100, 200
_NOTHING = np.empty(0, int)
NO_TABLE = History("", (), 0, _NOTHING, _NOTHING, _NOTHING, _NOTHING, ())


def usual_budget(rows: int) -> int:
    """Return the default budget for a table with that many rows."""
    return min(rows, _SMALL_BUDGET if rows < _SMALL_TABLE else _BUDGET)


@dataclass(frozen=True, eq=False)
class Ledger:
    """The state of a review. Rows go by their position in the dataset.

    An answer is the index of a class, `WRONG` or `SKIPPED`. A reviewer who gave no name is "".
    For a numeric target, an answer only says whether the value is right, and `numbers` says more.
    """

    record: Record = field(default_factory=Record)
    history: History = NO_TABLE

    # The answers.

    @cached_property
    def opinions(self) -> dict[int, list[Opinion]]:
        """The answers and skips that stand on each of today's rows, oldest first."""
        return {row: each for row, each in self.standing.items() if row < len(self.history)}

    @cached_property
    def verdicts(self) -> dict[int, Verdict]:
        """The review's verdict on each row, also on those that have been removed."""
        return {row: verdict_of(opinions) for row, opinions in self.standing.items()}

    @cached_property
    def answers(self) -> dict[int, int]:
        """The answer that counts for each of today's rows. It is `SKIPPED` during a dispute."""
        labels, found = self.history.labels, {}
        for row in self.opinions:
            answer = self.verdicts[row].on_label(labels[row])
            found[row] = WRONG if answer >= self.history.class_count else answer
        return found

    @cached_property
    def answered(self) -> tuple[np.ndarray, np.ndarray]:
        """The positions of the rows that have an answer other than a skip, and those answers."""
        pairs = np.array(list(self.answers.items()), int).reshape(-1, 2)
        return tuple(pairs[pairs[:, 1] != SKIPPED].T)

    @cached_property
    def numbers(self) -> dict[int, float]:
        """The true value of each row for which the reviewers have confirmed or given a number."""
        found = {
            row: agreed_number(each, self.verdicts[row]) for row, each in self.opinions.items()
        }
        return {row: number for row, number in found.items() if number is not None}

    @cached_property
    def disputed(self) -> list[int]:
        """The rows on which the reviewers disagree, with no majority and no last word."""
        return [row for row in self.opinions if self.verdicts[row].is_disputed]

    @cached_property
    def was_asked(self) -> np.ndarray:
        """A mask of the `answered` rows that bnnoise picked, without knowing their truth.

        People who pick rows themselves, or hand back only corrections, go by the truth.
        """
        asked = set().union(*(each.reached for each in self.sheets.values() if each.is_complete))
        return np.array([row in asked for row in self.answered[0].tolist()], bool)

    @cached_property
    def labels_when_asked(self) -> np.ndarray:
        """Today's labels, but for those that the user has corrected since they were answered."""
        history = self.history
        labels, former = history.labels[: len(history)].copy(), history.relabelled["when_asked"]
        former = former[former.between(0, history.class_count - 1)]
        former = former[former.index.isin(self.answered[0])]
        labels[former.index] = former
        return labels

    def answers_of(self, reviewer: str) -> list[Opinion]:
        """Return a reviewer's standing answers and skips, oldest first."""
        stands = {each.name for opinions in self.opinions.values() for each in opinions}
        return [
            each
            for each in self.all_opinions.values()
            if each.name in stands and same_person(each.reviewer, reviewer)
        ]

    def own_opinions(self, row: int, reviewer: str) -> list[Opinion]:
        """Return a reviewer's standing answers and skips on one row."""
        return [each for each in self.standing.get(row, []) if same_person(each.reviewer, reviewer)]

    def ever_said(self, row: int, reviewer: str) -> list[Opinion]:
        """Return them together with those that the reviewer has changed or withdrawn."""
        opinions = self._all_by_row.get(row, [])
        return [each for each in opinions if same_person(each.reviewer, reviewer)]

    def skipped_by(self, reviewer: str) -> list[int]:
        """Return the rows that a reviewer has skipped, and that nobody has answered."""
        rows = dict.fromkeys(each.position for each in self.answers_of(reviewer))
        return [row for row in rows if all(each.answer == SKIPPED for each in self.opinions[row])]

    def proven(self, labels: np.ndarray) -> tuple[float, float]:
        """Return the least and the most that the share of wrong labels can be, by counting."""
        rows, answers = self.answered
        wrong = int((answers != labels[rows]).sum())
        return wrong / len(labels), 1 - (len(rows) - wrong) / len(labels)

    # The sheets.

    @cached_property
    def sheets(self) -> dict[str, SheetStatus]:
        """The status of each sheet, by name, oldest first."""
        cancelled = {each.sheet for each in self.record.all(Cancellation)}
        answers: dict[str, list[Opinion]] = {}
        for opinion in self.all_opinions.values():
            answers.setdefault(opinion.sheet, []).append(opinion)
        return {
            each.name: status_of(
                each,
                answers.get(each.name, []),
                self.standing,
                self.history,
                each.name in cancelled,
            )
            for each in self.record.all(Sheet)
        }

    def waiting(self, goal: str, reviewer: str) -> list[int]:
        """Return the rows that the page has handed to a reviewer, and that lack their answer."""
        rows = (row for each in self._on_page(reviewer, goal) for row in each.unanswered)
        return list(dict.fromkeys(rows))

    @property
    def outside(self) -> np.ndarray:
        """The rows that have an answer or a skip."""
        return np.array([*self.opinions], int)

    # The measurement.

    @cached_property
    def measurement(self) -> Measurement:
        """The sampled rows that the reviewers have come to, with what was said of them."""
        strata = [
            Stratum(code, rows, self._taken.get(code, []), self.budgets[code])
            for code, rows in self.history.batch_rows.items()
        ]
        to_fix = (each for each in self.sheets.values() if each.sheet.goal == "fix")
        suspects_out = {row for each in to_fix for row in each.unanswered}
        return Measurement(self.history, strata, self.verdicts, self.checks, suspects_out)

    @cached_property
    def checks(self) -> SecondOpinions:
        """The blind second opinions, and the reviewers' error rates that follow from them."""
        return SecondOpinions(self.record, self.all_opinions, self.standing, self.history)

    @property
    def second_opinions(self) -> int:
        """The number of rows that have a blind second opinion."""
        return len(self.checks.pairs)

    @property
    def measured(self) -> int:
        """The number of sampled rows that the reviewers have come to."""
        return sum(stratum.measured for stratum in self.measurement.strata)

    @property
    def lacking(self) -> int:
        """The number of sampled rows that are needed to bring every batch to its budget."""
        return sum(self.lacking_by_batch.values())

    @cached_property
    def lacking_by_batch(self) -> dict[int, int]:
        """That number for each batch, by its code."""
        lacking = {}
        for stratum in self.measurement.strata:
            unseen = len(stratum.rows) - int(np.isin(self.outside, stratum.rows).sum())
            lacking[stratum.batch] = max(0, min(unseen, stratum.planned - stratum.measured))
        return lacking

    @cached_property
    def unanswered_samples(self) -> list[int]:
        """The sampled rows that were reached and have no answer, and so widen the interval."""
        rows = dict.fromkeys(self.measurement.sampled.tolist())
        present = (row for row in rows if row < len(self.history))
        return [row for row in present if self.answers.get(row, SKIPPED) == SKIPPED]

    @cached_property
    def budgets(self) -> dict[int, int]:
        """The number of sampled rows that is planned for each batch, by its code."""
        entries = self.record.all(Budget)
        chosen = {each.batch: each.rows for each in entries}
        chosen |= {each.batch: each.rows for each in reversed(entries) if each.fixed}
        # Batches share a budget by their size. One that comes during a review gets twice its part,
        # so that its own share of wrong labels can be told from the others'.
        total = usual_budget(len(self.history)) * (2 if self.fixed_batches else 1)
        found = {}
        for code, rows in self.history.batch_rows.items():
            part = max(FEWEST_MEASURED, round(total * len(rows) / len(self.history)))
            found[code] = chosen.get(code, min(part, usual_budget(len(rows))))
        return found

    @property
    def fixed_batches(self) -> set[int]:
        """The codes of the batches whose budget can no longer change."""
        return {each.batch for each in self.record.all(Budget) if each.fixed}

    @property
    def planned(self) -> int:
        """The budget of the whole review."""
        return sum(self.budgets.values())

    @property
    def budget(self) -> int | None:
        """The budget, if it has been chosen or the review has begun under it."""
        return self.planned if self.record.all(Budget) else None

    def rate(self, labels: np.ndarray, guesses: np.ndarray) -> Interval | None:
        """Return the share of wrong `labels`, or `None` if too few sampled rows have answers.

        `guesses` are each row's probability of being wrong, for the rows that no answer covers.
        """
        return self.measurement.rate(guesses) if len(labels) else None

    def checked(
        self, expected: float, found: np.ndarray, guesses: np.ndarray, doubt: np.ndarray
    ) -> Interval:
        """Estimate the share of rows of some kind, as `Measurement.checked` does."""
        return self.measurement.checked(expected, self.answered[0], found, guesses, doubt)

    def cost_of_skips(self, guesses: np.ndarray) -> float:
        """Return the share by which the `unanswered_samples` widen the interval."""
        weights = self.measurement.row_weights[self.unanswered_samples]
        return min(1.0, float(weights.sum() / len(guesses)))

    # Adding to the record.

    def with_entries(self, entries: Iterable[Entry]) -> Self:
        """Return the ledger with more entries, or this very one if it has them all."""
        record = self.record.with_entries(entries)
        return self if record is self.record else replace(self, record=record)

    def with_budgets_fixed(self) -> Self:
        """Return the ledger with every budget fixed, once a batch's sampled rows have answers.

        A budget that could move later would let the reviewer pick the look that pleases.
        """
        free = self.history.batch_rows.keys() - self.fixed_batches
        begun = [code for code in free if code in self._taken]
        if not begun:
            return self
        budgets, chosen = dict(self.budgets), {each.batch for each in self.record.all(Budget)}
        for code in set(begun) - chosen:
            # Whoever starts on review.csv plans to fill it in.
            if (first := self._taken[code][0]).sheet.medium == "random sample":
                budgets[code] = first.drawn
        fixed = (Budget(f"budget-{code}", code, rows, True) for code, rows in budgets.items())
        return self.with_entries(fixed)

    def with_answer(
        self, row: int, answer: Said, reviewer: str = "", comment: str = "", settles: bool = False
    ) -> Self:
        """Add an answer from the page, which changes any that this reviewer has given on the row.

        A skip never replaces an answer.
        """
        own = self.own_opinions(row, reviewer)
        if answer == SKIPPED and any(each.answer != SKIPPED for each in own):
            return self
        entry = self.entry(new_name(), row, answer, int(self.history.labels[row]), reviewer)
        entry = replace(
            entry,
            sheet=own[-1].sheet if own else self._sheet_on_page(row, reviewer),
            comment=comment,
            replaces=tuple(each.name for each in own),
            settles=settles,
        )
        return self.with_entries([entry]).with_budgets_fixed()

    def without(self, row: int, reviewer: str = "") -> Self:
        """Add an entry that withdraws a reviewer's answer on the row, if there is one."""
        own = self.own_opinions(row, reviewer)
        if not own:
            return self
        entry = self.entry(new_name(), row, SKIPPED, int(self.history.labels[row]), reviewer)
        replaced = tuple(each.name for each in own)
        return self.with_entries([replace(entry, said="withdrawn", replaces=replaced)])

    def entry(self, name: str, row: int, answer: Said, given: int, reviewer: str) -> Answer:
        """Write an answer on a row, whose label was shown as `given`, as an entry."""
        key, classes = int(self.history.keys[row]), self.history.classes
        if isinstance(answer, str) or answer >= 0:
            text = answer if isinstance(answer, str) else classes[answer]
            return Answer(name, key, classes[given], "class", text, reviewer, now())
        if answer == WRONG:
            return Answer(name, key, classes[given], "wrong", "", reviewer, now())
        return Answer(name, key, classes[given], "skip", "", reviewer, now())

    @cached_property
    def all_opinions(self) -> dict[str, Opinion]:
        """Every answer by name, also those on removed rows and those that were changed later."""
        return read_opinions(self.record, self.history)

    @cached_property
    def standing(self) -> dict[int, list[Opinion]]:
        """As `opinions`, with the rows that have been removed too."""
        return standing_opinions(self.all_opinions.values(), self.record)

    @cached_property
    def _all_by_row(self) -> dict[int, list[Opinion]]:
        found: dict[int, list[Opinion]] = {}
        for opinion in self.all_opinions.values():
            found.setdefault(opinion.position, []).append(opinion)
        return found

    def _on_page(self, reviewer: str, goal: str | None = None) -> list[SheetStatus]:
        return [
            each
            for each in self.sheets.values()
            if each.is_open
            and each.sheet.medium == "page"
            and goal in (None, each.sheet.goal)
            and same_person(each.sheet.reviewer, reviewer)
        ]

    def _sheet_on_page(self, row: int, reviewer: str) -> str:
        """Return the name of the sheet for which the page showed this row, or "" if it did not."""
        key = self.history.keys[row]
        for status in reversed(self.sheets.values()):
            sheet = status.sheet
            if sheet.medium == "page" and same_person(sheet.reviewer, reviewer):
                lines = np.flatnonzero(sheet.keys == key)
                if len(lines):
                    return sheet.origin(int(lines[0]))
        return ""

    @cached_property
    def _taken(self) -> dict[int, list[Taken]]:
        """The reached part of each sample, by batch, in the order of the sheets' first answers."""
        found: dict[int, list[Taken]] = {}
        for name in dict.fromkeys(each.sheet for each in self.all_opinions.values()):
            status = self.sheets.get(name)
            version = self.history.find_version(status.sheet.version) if status else None
            if not status or not version:
                continue
            for sample in status.sheet.samples:
                rows = self.history.positions(sample.draws.rows)
                outside = self.history.positions(sample.draws.outside)
                count = sum(row in status.reached for row in rows.tolist())
                if count and ABSENT not in rows and ABSENT not in outside:
                    draws = replace(sample.draws, rows=rows, outside=outside).first(count)
                    taken = Taken(status.sheet, version, draws, len(rows))
                    found.setdefault(sample.batch, []).append(taken)
        return found
