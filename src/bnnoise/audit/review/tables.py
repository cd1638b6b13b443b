"""A review's disagreements, reviewers, batches, open sheets and answers, as tables."""

from collections import Counter
from functools import partial

import numpy as np
import pandas as pd

from bnnoise.audit.inputs.original_table import Original
from bnnoise.audit.review.history import Said
from bnnoise.audit.review.ledger import Ledger
from bnnoise.audit.review.opinions import SKIPPED, WORDS, Opinion, votes_among
from bnnoise.audit.review.sheet_reader import is_word
from bnnoise.audit.review.sheets import (
    ANSWER,
    file_names,
    for_spreadsheet,
    identify,
    note_name,
    sheet,
    sheet_name,
)
from bnnoise.audit.shared import AuditLike
from bnnoise.data.columns.number_style import NumberStyle
from bnnoise.data.columns.numeric_target import number_text
from bnnoise.data.dataset import Dataset

NO_NAME = "(no name)"


def ranked_rows(audit: AuditLike, order: np.ndarray) -> pd.DataFrame:
    """Return `Audit.rows`, in that order."""
    data, estimate = audit.dataset, audit.estimate
    suggested = pd.Categorical.from_codes(estimate.suggested[order], data.classes)
    rows = identify(data, order).assign(suggested=suggested, p_wrong=estimate.p_wrong[order])
    return rows.assign(**file_names(data, order, audit.original))


def conflicts(audit: AuditLike) -> pd.DataFrame:
    """Return `Audit.conflicts`."""
    ledger: Ledger = audit.ledger
    rows = [row for row in ledger.opinions if not ledger.verdicts[row].is_unanimous]
    rows.sort(key=lambda row: (not ledger.verdicts[row].is_disputed, row))
    lines, in_words = [], partial(_in_words, ledger, audit.original.number_style(audit.dataset))
    for row in rows:
        votes, is_open = votes_among(ledger.opinions[row]), ledger.verdicts[row].is_disputed
        answers = (f"{_who(each)}: {in_words(each.said)}" for each in votes)
        comments = (f"{_who(each)}: {each.comment}" for each in votes if each.comment)
        answer = "" if is_open else in_words(_agreed(ledger, row, ledger.verdicts[row].answer))
        status = "open" if is_open else "majority"
        lines.append(["; ".join(answers), "; ".join(comments), status, answer, ""])
    details = pd.DataFrame(lines, columns=["answers", "comments", "status", "answer", ANSWER])
    return pd.concat([identify(audit.dataset, np.array(rows, int)), details], axis=1)


def conflict_sheet(audit: AuditLike) -> pd.DataFrame:
    """Return the disagreements with their rows' cells, as a sheet on which to settle them."""
    listed = audit.conflicts
    content = audit.original.content(audit.dataset.places(listed["row"].to_numpy()))
    taken = [name for name in content if name.casefold() in listed]
    renamed = content.rename(columns={name: f"{name} (feature)" for name in taken})
    renamed = renamed.rename(columns=sheet_name)
    return for_spreadsheet(pd.concat([listed, renamed], axis=1), audit.dataset, audit.original)


def reviewers(ledger: Ledger) -> pd.DataFrame:
    """Return `Audit.reviewers`."""
    votes = (each for opinions in ledger.standing.values() for each in votes_among(opinions))
    counts = Counter(each.reviewer.casefold() for each in votes)
    names, rates = ledger.checks.reviewers, ledger.checks.rates
    figures = np.full((3, len(names)), np.nan)
    if rates:
        figures = np.quantile(rates.samples, [0.5, 0.025, 0.975], axis=0)
    table = pd.DataFrame(
        {
            "reviewer": pd.Series([name or NO_NAME for name in names], dtype=str),
            "answers": np.array([counts[name.casefold()] for name in names], int),
            **dict(zip(("estimate", "low", "high"), figures, strict=True)),
        }
    )
    table = table[table["answers"] > 0]
    return table.sort_values("estimate", ascending=False, kind="stable", ignore_index=True)


def batches(audit: AuditLike) -> pd.DataFrame:
    """Return `Audit.batches`."""
    measurement, p_wrong, lines = audit.ledger.measurement, audit.estimate.p_wrong, []
    for stratum in measurement.strata:
        measured = measurement.rate_of(stratum, p_wrong)
        rate = measured or (float(p_wrong[stratum.rows].mean()), np.nan, np.nan)
        if len(measurement.strata) == 1:
            rate = audit.noise_rate
        number = 1 + audit.ledger.history.batch_order.index(stratum.batch)
        basis = "review" if measured else "model"
        lines.append([number, len(stratum.rows), stratum.measured, stratum.planned, basis, *rate])
    columns = ["batch", "rows", "measured", "budget", "basis", "estimate", "low", "high"]
    return pd.DataFrame(lines, columns=columns)


def open_sheets(ledger: Ledger) -> pd.DataFrame:
    """Return `Audit.open_sheets`."""
    lines = []
    for status in ledger.sheets.values():
        each = status.sheet
        if status.is_open and each.medium != "page":
            counts = len(each.keys), len(status.unanswered)
            lines.append([each.name, each.reviewer or NO_NAME, each.goal, each.time, *counts])
    columns = ["sheet", "reviewer", "goal", "handed_out", "rows", "unanswered"]
    return pd.DataFrame(lines, columns=columns)


def answer_sheet(ledger: Ledger, dataset: Dataset, original: Original) -> pd.DataFrame:
    """Return the standing answers as a sheet, with a line for each reviewer of each row."""
    # One line must speak for all answers that have no name, and a dispute among them is a skip.
    lines: dict[tuple[int, str], tuple[Opinion, Said]] = {}
    for row, opinions in ledger.opinions.items():
        for each in votes_among(opinions) or opinions:
            is_repeated = (row, each.reviewer.casefold()) in lines
            answer = _agreed(ledger, row, ledger.answers[row]) if is_repeated else each.said
            lines[row, each.reviewer.casefold()] = each, answer
    rows = np.array([row for row, _ in lines], int)
    opinions = [each for each, _ in lines.values()]
    made = for_spreadsheet(sheet(dataset, rows, original.content(rows)), dataset, original)
    # An earlier label that was called wrong says nothing of today's.
    answers = [
        SKIPPED
        if answer in WORDS and each.given != ledger.history.labels[each.position]
        else answer
        for each, answer in lines.values()
    ]
    style = original.number_style(dataset)
    made[ANSWER] = [_in_words(ledger, style, answer) for answer in answers]
    notes = {
        "reviewer": [each.reviewer for each in opinions],
        "comment": [each.comment for each in opinions],
        "goal": [each.goal for each in opinions],
        "answered_at": [each.time for each in opinions],
    }
    columns = {note_name(name, original): cells for name, cells in notes.items()}
    return pd.concat([made, pd.DataFrame(columns)], axis=1)


def _who(opinion: Opinion) -> str:
    return opinion.reviewer or NO_NAME


def _agreed(ledger: Ledger, row: int, answer: int) -> Said:
    """Return a row's agreed number if it has one, and else the `answer`."""
    return number_text(ledger.numbers[row]) if row in ledger.numbers else answer


def _in_words(ledger: Ledger, style: NumberStyle | None, answer: Said) -> str:
    """Write an answer as a sheet would have it."""
    if isinstance(answer, str):
        return style.written(float(answer)) if style else answer
    if answer in WORDS:
        return WORDS[answer]
    name = ledger.history.classes[answer]
    return f"class {name}" if is_word(name) else name
