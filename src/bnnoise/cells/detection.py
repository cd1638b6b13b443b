"""Finding a table's wrong cells, by running every check in order."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from bnnoise.cells.columns import Column, checkable_columns
from bnnoise.cells.findings import CellFindings
from bnnoise.cells.models.judging import suspects_by_models
from bnnoise.cells.suspects import WRONG_ABOVE, Suspect
from bnnoise.cells.text.keys import find_contradictions
from bnnoise.cells.text.strays import find_codes, find_strays
from bnnoise.cells.text.typos import find_typos
from bnnoise.cells.written import Written
from bnnoise.data.kinds import Kind
from bnnoise.parallel import one_thread

MOST_COLUMNS = 500
_CLEAR_CONTRADICTION = 0.3
# Mixed into the seed, this keeps the cells' random numbers apart from all others.
_OWN_STREAM = 0xCE115


def find_wrong_cells(
    features: pd.DataFrame,
    kinds: dict[str, Kind],
    frame: pd.DataFrame,
    label: Column | None,
    keys: list[Column],
    seed: int,
) -> CellFindings:
    """Return the suspect cells among a table's `features`, whose rows `frame` has as written.

    `keys` are columns that are no features, but whose equal values mark rows that belong together.
    Each check sees the table with the repairs of those before it, so that a typo is not also
    reported as an odd category, and does not make the rest of its row look odd.
    """
    columns, written = checkable_columns(features, kinds, frame), Written(frame)
    cell_counts = {column.name: len(column.word_codes) for column in columns}
    found: list[Suspect] = []
    for column in columns:
        for check in [find_typos] if column.numbers is None else [find_strays, find_codes]:
            found += check(column)
    if not columns:
        return CellFindings.of(found, cell_counts, written)
    contradictions, confirmed = find_contradictions(_repaired(columns, found), keys, written)
    found += contradictions
    repaired = {(each.position, each.column) for each in found if each.p_wrong > WRONG_ABOVE}
    contradicted = {
        (each.position, each.column)
        for each in contradictions
        if each.p_wrong > _CLEAR_CONTRADICTION
    }
    with one_thread():
        rng = np.random.default_rng([seed, _OWN_STREAM])
        for each in suspects_by_models(_repaired(columns, found), label, written, rng):
            # The rows of one key may all share a wrong unit, but do not all get a misplaced value.
            is_confirmed = each.column in confirmed and confirmed[each.column][each.position]
            cell = each.position, each.column
            key_knows_better = cell in contradicted or (is_confirmed and each.cause == "misfit")
            if cell not in repaired and not key_knows_better:
                found.append(each)
    return CellFindings.of(found, cell_counts, written)


def _repaired(columns: list[Column], suspects: Iterable[Suspect]) -> list[Column]:
    """Return the columns with each cell that is probably wrong replaced by what was expected."""
    repairs: dict[str, dict[int, float]] = {column.name: {} for column in columns}
    for each in sorted(suspects, key=lambda each: each.p_wrong):
        if each.p_wrong > WRONG_ABOVE and each.cause != "stray":
            repairs[each.column][each.position] = each.repair
    return [_with_values(column, repairs[column.name]) for column in columns]


def _with_values(column: Column, values: dict[int, float]) -> Column:
    if not values:
        return column
    rows, new = list(values), np.array(list(values.values()))
    codes = column.word_codes.copy()
    if column.numbers is None:
        codes[rows] = np.nan_to_num(new, nan=-1)
        return replace(column, word_codes=codes)
    numbers = column.numbers.copy()
    numbers[rows], codes[rows] = new, -1
    return replace(column, word_codes=codes, numbers=numbers)
