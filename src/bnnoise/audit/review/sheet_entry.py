"""Entering a filled-in sheet in the record: who said what of which row, and who had asked."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bnnoise.audit.review import row_matching, sheet_lookup
from bnnoise.audit.review.handout import random_sample
from bnnoise.audit.review.history import ABSENT, Said
from bnnoise.audit.review.ledger import NO_TABLE, Ledger
from bnnoise.audit.review.opinions import SKIPPED
from bnnoise.audit.review.record import Answer, Sheet, name_from, new_name
from bnnoise.audit.review.sheet_lookup import Source
from bnnoise.audit.review.sheet_reader import (
    Lines,
    NoAnswers,
    SheetSource,
    fuller_answer,
    judged_label,
    naming,
    read_lines,
    refuse_unclear_words,
)
from bnnoise.audit.shared import AuditLike, random_streams
from bnnoise.errors import BnnoiseWarning, InputError
from bnnoise.plural import counted

# A shorter run of the random order could be chance.
_FEWEST_IN_ORDER = 5


@dataclass(frozen=True)
class _Said:
    """One reviewer's answer on the row at a position, whose label they saw as `given`."""

    position: int
    answer: Said
    given: int
    reviewer: str
    sheet: str
    comment: str


def enter_sheet(
    audit: AuditLike, ledger: Ledger, source: SheetSource, reviewer: str = "", settles: bool = False
) -> Ledger:
    """Return the ledger with a sheet's answers, and with the recorded sheets that they are from.

    A line's reviewer is the one in its own cell, or else `reviewer`, or else the sheet's.
    """
    if ledger.history is NO_TABLE:
        ledger = replace(ledger, history=audit.ledger.history)
    lines = _read(audit, ledger, source)
    with naming(source):
        sources, places = _find_rows(audit, ledger, lines)
        said = _read_answers(audit, ledger, lines, sources, places, reviewer, settles)
    if strangers := {lines.sheets[line] for line in lines.filled if line not in sources} - {""}:
        _warn(
            f"{lines.name}: this review has no record of the sheet {min(strangers)}, so its "
            "answers correct their rows but measure nothing. Pass the audit that handed it out "
            "as the previous one."
        )
    used = {each.sheet.name: each.sheet for each in sources.values()}
    origins = {each.sheet for each in said} & audit.shared.handed_out.keys()
    ledger = ledger.with_entries([*map(audit.shared.handed_out.get, origins), *used.values()])
    audit.shared.returned.update(used, origins)
    return ledger.with_entries(_entries(ledger, lines.name, said, settles)).with_budgets_fixed()


def has_unknown_answers(audit: AuditLike, source: SheetSource, settles: bool = False) -> bool:
    """Say whether a sheet has answers that the audit lacks, or cannot be read.

    The answers of a sheet that `settles` are known only if they were given as the last word.
    """
    ledger = audit.ledger
    try:
        lines = _read(audit, ledger, source)
        said = _read_answers(audit, ledger, lines, *_find_rows(audit, ledger, lines))
    except InputError as error:
        return not isinstance(error, NoAnswers)
    opinions = (each for each in ledger.all_opinions.values() if each.settles or not settles)
    known = {(each.position, each.said) for each in opinions}
    return any((each.position, each.answer) not in known for each in said if each.answer != SKIPPED)


def _read(audit: AuditLike, ledger: Ledger, source: SheetSource) -> Lines:
    history, style = ledger.history, audit.original.number_style(audit.dataset)
    return read_lines(source, history.classes, audit.original, history.renamed, style)


def _find_rows(
    audit: AuditLike, ledger: Ledger, lines: Lines
) -> tuple[dict[int, Source], np.ndarray]:
    """Return the recorded source of each line that has one, and every filled line's position."""
    history, data = ledger.history, audit.dataset
    known = {**audit.shared.handed_out, **{each.name: each for each in ledger.record.all(Sheet)}}
    sources = sheet_lookup.by_name(lines, list(known.values()))
    places = np.full(len(lines.numbers), ABSENT)
    if any(line not in sources for line in lines.filled.tolist()):
        places = row_matching.places(lines.columns, data, audit.original)
        is_described = row_matching.describes_rows(lines.columns, data, audit.original)
        unnamed = np.flatnonzero(lines.sheets == "").tolist()
        sheets = [*_random_sample(audit, ledger, lines, places), *known.values()]
        sources |= sheet_lookup.by_rows(
            lines, unnamed, places if is_described else None, sheets, history, set(ledger.opinions)
        )
        if not is_described:
            unplaced = [line for line in lines.filled.tolist() if line not in sources]
            _refuse_old_numbers(ledger, lines.numbers[unplaced])
    for line, (sheet, at) in sources.items():
        places[line] = history.positions(sheet.keys[at : at + 1])[0]
    row_matching.refuse_unmatched(lines.columns, places, lines.filled)
    return sources, places


def _refuse_old_numbers(ledger: Ledger, numbers: np.ndarray) -> None:
    """Refuse bare row numbers that may be from a sheet that went out before the rows moved."""
    history = ledger.history
    for status in ledger.sheets.values():
        sheet = status.sheet
        listed = np.isin(sheet.numbers, numbers)
        if status.is_open and listed.any() and listed.sum() == len(set(numbers.tolist())):
            rows = history.positions(sheet.keys[listed])
            if (rows >= len(history)).any() or (
                history.numbers[rows] != sheet.numbers[listed]
            ).any():
                raise InputError(
                    f"These row numbers are on the sheet {sheet.name}, and the table's rows have "
                    "moved since it went out. Keep the sheet's other columns, or add the rows' ids "
                    "or cells, to show which rows are meant."
                )


def _random_sample(
    audit: AuditLike, ledger: Ledger, lines: Lines, places: np.ndarray
) -> Sequence[Sheet]:
    """Return the audit's random sample, as far as the file lists the seed's order of the rows.

    The seed is that sample's record. So a file with just those numbers is a random sample even if
    it is longer than the audit's own, or the table has been sorted since.
    """
    data, seed, guesses = audit.dataset, audit.shared.seed, audit.clues.first_guess
    order = random_streams(seed)[2].permutation(len(data))
    # The file lists this many rows from the start of that order.
    listed = int(np.append(np.isin(data.rows[order], lines.numbers), False).argmin())
    numbers = data.rows[order[:listed]]
    if listed == len(data) and not np.array_equal(numbers, lines.numbers[:listed]):
        listed = 0  # It lists the whole table, in an order of its own.
    sample = random_sample(ledger.history, order[: max(listed, len(audit.sample))], guesses, seed)
    if listed != len(lines.numbers) or listed < _FEWEST_IN_ORDER:
        return [sample]
    by_number = dict(zip(lines.numbers.tolist(), places.tolist(), strict=True))
    moved = np.array([by_number[number] for number in numbers.tolist()], int)
    if ABSENT in moved or np.array_equal(moved, order[:listed]):
        return [sample]
    before_sorting = random_sample(ledger.history, moved, guesses, seed)
    recorded = ledger.record.all(Sheet)
    if any(np.array_equal(each.keys[:listed], before_sorting.keys) for each in recorded):
        return [sample]
    name = f"r-{name_from(before_sorting.keys[:_FEWEST_IN_ORDER].tolist())[:8]}"
    return [replace(before_sorting, name=name, numbers=numbers), sample]


def _read_answers(
    audit: AuditLike,
    ledger: Ledger,
    lines: Lines,
    sources: dict[int, Source],
    places: np.ndarray,
    reviewer: str = "",
    settles: bool = False,
) -> list[_Said]:
    history, found, labels = ledger.history, dict[tuple[int, str], _Said](), []
    for line in lines.filled.tolist():
        position, source = int(places[line]), sources.get(line)
        label = int(history.labels[position])
        if source:
            label = history.class_index(source.sheet.given[source.line])
        had_label = any(lines.shows(line, each.labels[position]) for each in history.earlier)
        label = judged_label(lines, line, label, may_differ=had_label or audit.dataset.voted)
        labels.append(label)
        answer, name = lines.answer(line, label, history.class_count), lines.reviewers[line]
        if source and not name and not reviewer:
            # Without the sheet's name, a line that overrules its reviewer may be anyone's.
            overrules = settles or _contradicts(ledger, position, answer, source)
            name = source.sheet.reviewer if lines.sheets[line] or not overrules else ""
        said = _Said(
            position=position,
            answer=answer,
            given=label,
            reviewer=name or reviewer,
            sheet=source.sheet.origin(source.line) if source else "",
            comment=lines.comments[line],
        )
        earlier = found.setdefault((position, said.reviewer.casefold()), said)
        row = lines.columns["row"][line]
        answer = fuller_answer(earlier.answer, said.answer, history.confirming(label), row)
        found[position, said.reviewer.casefold()] = replace(earlier, answer=answer)
    refuse_unclear_words(lines, np.array(labels))
    return list(found.values())


def _contradicts(ledger: Ledger, position: int, answer: Said, source: Source) -> bool:
    """Say whether the sheet's reviewer has answered a row, and never in that way."""
    said = {each.said for each in ledger.ever_said(position, source.sheet.reviewer)} - {SKIPPED}
    return bool(said) and answer not in said


def _entries(ledger: Ledger, name: str, said: list[_Said], settles: bool) -> list[Answer]:
    """Write the answers as entries, without those that the record has already.

    A named reviewer's answer changes their earlier one. Answers with no name may be anyone's, so
    they stand side by side.
    """
    entries, stale = [], 0
    keys = ledger.history.keys[[each.position for each in said]].tolist()
    # Lines from no recorded sheet are known again by the whole file that they came in.
    pairs = zip(keys, (each.answer for each in said), strict=True)
    file = name_from(sorted(pairs, key=lambda pair: (pair[0], isinstance(pair[1], str), pair[1])))
    for each in said:
        is_last_word = settles and each.answer != SKIPPED
        if _adds_nothing(ledger, each, is_last_word):
            continue
        own = ledger.own_opinions(each.position, each.reviewer)
        # Someone who repeats an answer without its comment has not taken the comment back.
        comment = each.comment or next((o.comment for o in own if o.said == each.answer), "")
        entry = ledger.entry("", each.position, each.answer, each.given, each.reviewer)
        content = entry.key, each.reviewer.casefold(), entry.said, entry.true_class, each.comment
        entry = replace(
            entry,
            name=new_name() if is_last_word else name_from(content, each.sheet or file),
            sheet=each.sheet,
            comment=comment,
            replaces=tuple(other.name for other in own if each.reviewer or other.answer == SKIPPED),
            settles=is_last_word,
        )
        earlier = ledger.ever_said(each.position, each.reviewer)
        was_said = entry.name in ledger.record.entries or any(
            each.sheet and (other.sheet, other.said) == (each.sheet, each.answer)
            for other in earlier
        )
        if was_said and not is_last_word and all(other.said != each.answer for other in own):
            stale += each.answer != SKIPPED
        else:
            entries.append(entry)
    if stale:
        _warn(
            f"{name}: {counted(stale, 'answer was', 'answers were')} handed in before, and changed "
            "or withdrawn since. The later word stands. To go back, pass the file as a settlement."
        )
    return entries


def _adds_nothing(ledger: Ledger, said: _Said, is_last_word: bool) -> bool:
    """Say whether an answer stands already, or is a skip of a row that its reviewer answered."""
    if is_last_word:
        last_words = [each for each in ledger.standing.get(said.position, []) if each.settles]
        return bool(last_words) and last_words[-1].said == said.answer
    own = ledger.own_opinions(said.position, said.reviewer)
    if said.answer == SKIPPED and any(each.answer != SKIPPED for each in own):
        return True
    return any(
        each.said == said.answer
        and said.sheet in ("", each.sheet)
        and said.comment in ("", each.comment)
        for each in own
    )


def _warn(message: str) -> None:
    warnings.warn(message, BnnoiseWarning, stacklevel=4)
