"""The answers that stand on each row, and the review's verdict where there are several."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import median_low
from typing import NamedTuple

from bnnoise.audit.review.history import ABSENT, History, Said
from bnnoise.audit.review.record import Answer, Record, Sheet
from bnnoise.inference.review.row_posterior import WRONG

# This stands in place of a class if the reviewer saw the row, and could not say.
SKIPPED = -2
WORDS = {WRONG: "wrong", SKIPPED: "skip"}


@dataclass(frozen=True)
class Opinion:
    """An `Answer`, read for today's table.

    `answer` is an index into the history's classes, `WRONG` or `SKIPPED`, and `given` is the label
    that the reviewer saw. `goal` is that of the sheet, or "own" if nobody asked for the row.

    For a numeric target, `number` is the reviewer's own, and `answer` says with what it agrees.
    """

    name: str
    position: int
    answer: int
    given: int
    reviewer: str
    time: str
    sheet: str
    goal: str
    comment: str
    settles: bool
    number: str = ""

    @property
    def said(self) -> Said:
        """The answer as the reviewer gave it."""
        return self.number or self.answer


class Verdict(NamedTuple):
    """What the review says of a row. If `answer` is `WRONG`, `ruled_out` is the label meant.

    While a row is in dispute, its answer is `SKIPPED`, or `WRONG` if all agree on that much.
    """

    answer: int
    ruled_out: int = ABSENT
    is_unanimous: bool = True
    is_disputed: bool = False

    def on_label(self, label: int) -> int:
        """Return the answer as it bears on a label, which may have changed since."""
        return SKIPPED if self.answer == WRONG and label != self.ruled_out else self.answer


def read_opinions(record: Record, history: History) -> dict[str, Opinion]:
    """Return every answer but the withdrawals by name, also those that were changed later."""
    goals = {sheet.name: sheet.goal for sheet in record.all(Sheet)}
    answers = [each for each in record.all(Answer) if each.said != "withdrawn"]
    positions = history.positions([each.key for each in answers]).tolist()
    found, other_numbers = {}, dict[int, list[float]]()
    for each, position in zip(answers, positions, strict=True):
        if position == ABSENT:
            continue
        # A class that this history lacks comes from a later version, and is not the label.
        answer = SKIPPED if each.said == "skip" else history.class_index(each.true_class, WRONG)
        number = each.true_class if history.tolerance else ""
        if number:
            others = other_numbers.setdefault(position, [])
            answer = _agreeing_value(each, position, history, others)
        found[each.name] = Opinion(
            name=each.name,
            position=position,
            answer=answer,
            given=history.class_index(each.given),
            reviewer=each.reviewer,
            time=each.time,
            sheet=each.sheet,
            goal=goals.get(each.sheet, "own"),
            comment=each.comment,
            settles=each.settles,
            number=number,
        )
    return found


def _agreeing_value(answer: Answer, position: int, history: History, others: list[float]) -> int:
    """Return the index of the value that a reviewer's number confirms, within the tolerance.

    That is the row's label of today, or else an earlier one. Any other number gets an index past
    the last class, which it shares with those among the row's `others` that agree with it.
    """
    assert history.tolerance
    truth, versions = float(answer.true_class), [history.today, *reversed(history.earlier)]
    labels = [*(int(each.labels[position]) for each in versions), history.class_index(answer.given)]
    for label in labels:
        if history.tolerance.allows(history.values[label], truth):
            return label
    for at, other in enumerate(others):
        if history.tolerance.allows(other, truth):
            return history.class_count + at
    others.append(truth)
    return history.class_count + len(others) - 1


def standing_opinions(opinions: Iterable[Opinion], record: Record) -> dict[int, list[Opinion]]:
    """Return each row's opinions that nobody has changed or withdrawn, oldest first."""
    replaced = {name for answer in record.all(Answer) for name in answer.replaces}
    found: dict[int, list[Opinion]] = {}
    for opinion in opinions:
        if opinion.name not in replaced:
            found.setdefault(opinion.position, []).append(opinion)
    return found


def votes_among(opinions: Sequence[Opinion]) -> list[Opinion]:
    """Return the opinions that count: no skip, and none that a reviewer merely repeats."""
    distinct: dict[tuple[str, int], Opinion] = {}
    for each in opinions:
        if each.answer != SKIPPED:
            distinct.setdefault((each.reviewer.casefold(), each.answer), each)
    return list(distinct.values())


def agreed_number(opinions: Sequence[Opinion], verdict: Verdict) -> float | None:
    """Return the number behind a verdict: the last word, or the middle one of those that agree."""
    agreeing = [each for each in opinions if each.number and each.answer == verdict.answer]
    chosen = [each for each in agreeing if each.settles][-1:] or agreeing
    return median_low(float(each.number) for each in chosen) if chosen else None


def verdict_of(opinions: Sequence[Opinion]) -> Verdict:
    """Return the last word if there is one, or else what most of the reviewers say."""
    last_words = [each for each in opinions if each.settles and each.answer != SKIPPED]
    votes = last_words[-1:] or votes_among(opinions)
    if not votes:
        return Verdict(SKIPPED)
    if len(votes) == 1:
        return Verdict(votes[0].answer, votes[0].given)
    # "Wrong" agrees with every class but the label that it judges.
    objections = [each.given for each in votes if each.answer == WRONG]
    named = Counter(each.answer for each in votes if each.answer != WRONG)
    support = {
        answer: count + sum(label != answer for label in objections)
        for answer, count in named.items()
    }
    most = max(support.values(), default=0)
    leaders = [answer for answer, count in support.items() if count == most]
    if len(leaders) == 1 and 2 * most > len(votes):
        return Verdict(leaders[0], is_unanimous=most == len(votes))
    label = votes[-1].given
    against = len(votes) - named[label]
    is_disputed = bool(named)
    answer = WRONG if 2 * against > len(votes) else SKIPPED
    return Verdict(answer, label, is_unanimous=not is_disputed, is_disputed=is_disputed)
