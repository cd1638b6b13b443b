"""Looking up the recorded sheet that a file's lines are from.

A sheet carries its name in a column. Where that column is missing, as it is in `review.csv` and on
sheets of earlier releases, the file must list a recorded sheet's rows in a way that chance cannot
explain. Any other line was picked by hand.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bnnoise.audit.review.history import History
from bnnoise.audit.review.record import Sheet
from bnnoise.audit.review.row_matching import NOWHERE
from bnnoise.audit.review.sheet_reader import Lines

_COINCIDENCE = 1e-6


class Source(NamedTuple):
    """A recorded sheet, and one of its lines."""

    sheet: Sheet
    line: int


def by_name(lines: Lines, sheets: Sequence[Sheet]) -> dict[int, Source]:
    """Return the source of each line that names a recorded sheet and one of its rows."""
    found = {}
    names = np.array([name.casefold() for name in lines.sheets], object)
    for sheet in sheets:
        own = np.flatnonzero(names == sheet.name).tolist()
        if own:
            listed = {number: line for line, number in enumerate(sheet.numbers.tolist())}
            for line in own:
                if lines.numbers[line] in listed:
                    found[line] = Source(sheet, listed[lines.numbers[line]])
    return found


def by_rows(
    lines: Lines,
    unnamed: list[int],
    places: np.ndarray | None,
    sheets: Sequence[Sheet],
    history: History,
    answered: set[int],
) -> dict[int, Source]:
    """Return the sources of the `unnamed` lines, if most of them make up recorded sheets.

    `places` are the rows that the lines' ids or cells point to, or `None` if they have only
    numbers. `sheets` come oldest first, and `answered` are the rows that have an answer already.
    """
    left, found = set(unnamed), dict[int, Source]()
    if "suggested" in lines.columns:
        sheets = [sheet for sheet in sheets if sheet.goal == "fix"]
    # Of sheets that fit alike, today's version wins, and then the newest sheet.
    sheets = sorted(sheets, key=lambda sheet: sheet.version == history.version)[::-1]
    while left and sheets:
        fits = [_fit(lines, left, places, sheet, history, answered) for sheet in sheets]
        best = max(fits, key=len)
        if not best:
            break
        found |= best
        left -= best.keys()
        sheets = [sheet for sheet, fit in zip(sheets, fits, strict=True) if fit is not best]
    return found if 2 * len(found) >= len(unnamed) else {}


def _fit(
    lines: Lines,
    left: set[int],
    places: np.ndarray | None,
    sheet: Sheet,
    history: History,
    answered: set[int],
) -> dict[int, Source]:
    """Return the lines among those `left` that are from this sheet, with their sources."""
    listed = {number: at for at, number in enumerate(sheet.numbers.tolist())}
    shared = {line: listed[lines.numbers[line]] for line in left if lines.numbers[line] in listed}
    if not shared:
        return {}
    rows = history.positions(sheet.keys).tolist()

    def agrees(line: int, at: int) -> bool:
        shown = lines.shown(line)
        if shown is not None and not lines.shows(line, history.class_index(sheet.given[at])):
            return False
        return places is None or places[line] in (rows[at], NOWHERE)

    fitting = {line: at for line, at in shared.items() if agrees(line, at)}
    # Lines that match no row may have been edited since, but not all of them.
    is_recognised = places is None or any(places[line] != NOWHERE for line in fitting)
    if not fitting or len(fitting) < len(shared) / 2 or not is_recognised:
        return {}
    is_answered = np.array([row in answered for row in rows])
    in_file = np.isin(np.arange(len(rows)), list(fitting.values()))
    total = len(set(lines.numbers[list(left)].tolist()))
    # Suspects, and rows that have answers, are also what people pick for themselves.
    is_random = sheet.goal == "measure"
    if not is_random and in_file.sum() < total and "suggested" not in lines.columns:
        return {}
    if not _is_beyond_chance(in_file, is_answered, total, len(history)):
        return {}
    return {line: Source(sheet, at) for line, at in fitting.items()}


def _is_beyond_chance(in_file: np.ndarray, is_answered: np.ndarray, total: int, rows: int) -> bool:
    """Say whether a file of `total` rows, out of the table's `rows`, was made from a sheet.

    The masks are over the sheet's lines. The file must list the sheet's start, go on where the
    sheet was left, or consist of the sheet's rows alone.
    """
    # Rows with an answer are no evidence of going on, since people pick them to look again.
    start = max(_leading(in_file), _leading(in_file[~is_answered]))
    lists_start = start == total or (total / rows) ** start < _COINCIDENCE
    lists_part = in_file.sum() == total and (len(in_file) / rows) ** total < _COINCIDENCE
    lists_all = in_file.all() and 2 * len(in_file) >= total
    return bool(lists_start or lists_part or lists_all)


def _leading(mask: np.ndarray) -> int:
    """Count the true values before the first false one."""
    return int(np.append(mask, False).argmin())
