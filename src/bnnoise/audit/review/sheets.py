"""Sheets for a person to check, and what the answers to a random sample prove by themselves."""

from bisect import bisect_left
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.stats import hypergeom

from bnnoise.audit.inputs.original_table import Original, readable_features
from bnnoise.audit.review.ledger import Ledger
from bnnoise.audit.review.opinions import SKIPPED
from bnnoise.audit.review.record import Sheet
from bnnoise.audit.shared import AuditLike
from bnnoise.data.dataset import Dataset
from bnnoise.data.raw_table import caseless

ANSWER = "true_label"
OWN_COLUMNS = ("row", "id", "given", ANSWER, "suggested", "p_wrong")
# These are optional, and give way to a column of the table that has the same name.
NOTE_COLUMNS = ("reviewer", "comment", "sheet")
# The list of disagreements can be filled in and handed back too.
CONFLICT_COLUMNS = ("answers", "comments", "status", "answer")
_FEWEST_SAMPLED = 5
_LEAST_ANSWERED = 0.9


@dataclass(frozen=True)
class SampleInterval:
    """The share of wrong labels by the random sample alone, with its 95% confidence interval.

    Of the `rows` that were answered, `wrong` had a wrong label. The interval relies on no model,
    and is exact if the sample's size was fixed in advance.
    """

    rows: int
    wrong: int
    estimate: float
    low: float
    high: float


def sheet_name(column: str) -> str:
    """Return a column's name on a sheet, where it must differ from the sheet's own columns."""
    return f"{column} (feature)" if column.casefold() in OWN_COLUMNS else column


def note_name(note: str, original: Original) -> str:
    """Return the name of one of the `NOTE_COLUMNS` on this table's sheets."""
    return f"review_{note}" if note in map(caseless, original.frame) else note


def sheet(
    dataset: Dataset, chosen: np.ndarray, content: pd.DataFrame, suggested: np.ndarray | None = None
) -> pd.DataFrame:
    """Make a sheet of the rows at the `chosen` positions, with an empty column for the answers."""
    start = identify(dataset, chosen)
    if suggested is not None:
        start["suggested"] = _shown_labels(dataset, suggested)
    start[ANSWER] = ""
    return pd.concat([start, content.rename(columns=sheet_name)], axis=1)


def handed_sheet(audit: AuditLike, entry: Sheet | None) -> pd.DataFrame:
    """Make the sheet that an entry of the record stands for, or an empty one for `None`.

    Only a sheet for correcting has suggestions, which would lead the answers that measure.
    """
    chosen = audit.ledger.history.positions(entry.keys if entry else [])
    suggested = audit.estimate.suggested[chosen] if entry and entry.goal == "fix" else None
    made = sheet(audit.dataset, chosen, audit.original.content(chosen), suggested)
    notes = {"comment": "", "sheet": entry.name if entry else ""}
    columns = {note_name(name, audit.original): text for name, text in notes.items()}
    return pd.concat([made, pd.DataFrame(columns, made.index)], axis=1)


def sample_sheet(
    dataset: Dataset, chosen: np.ndarray, original: Original | None = None
) -> pd.DataFrame:
    """Make the random sample's sheet. It has no suggestions, which would lead the answers."""
    content = readable_features(dataset, chosen)
    if original is not None:
        content = pd.concat([file_names(dataset, chosen, original), content], axis=1)
    return sheet(dataset, chosen, content)


def file_names(dataset: Dataset, chosen: np.ndarray, original: Original) -> pd.DataFrame:
    """Return the column that names the rows' images, or none if they have none or the ids do."""
    name, names = original.image_column, dataset.row_names
    if name is None or (names and names.id_column == name):
        return pd.DataFrame(index=range(len(chosen)))
    cells = original.frame[name].iloc[original.rows[chosen]].astype(str)
    return pd.DataFrame({sheet_name(name): cells.to_numpy()})


def identify(dataset: Dataset, chosen: np.ndarray) -> pd.DataFrame:
    """Return the number, the id and the given label of the rows at the `chosen` positions."""
    rows = pd.DataFrame({"row": dataset.rows[chosen]})
    if dataset.ids is not None:
        rows["id"] = dataset.ids[chosen]
    return rows.assign(given=_shown_labels(dataset, dataset.labels[chosen]))


def _shown_labels(dataset: Dataset, labels: np.ndarray) -> pd.Categorical | np.ndarray:
    return pd.Categorical.from_codes(labels, dataset.classes) if dataset.classes else labels


def for_spreadsheet(made: pd.DataFrame, dataset: Dataset, original: Original) -> pd.DataFrame:
    """Write a sheet's values as the table does. Where 1,5 is usual, 1.5 would open as a date."""
    if (style := original.number_style(dataset)) is None:
        return made
    made = made.copy(deep=False)
    for name in made.columns.intersection(["given", "suggested"]):
        made[name] = [style.written(value) for value in made[name]]
    return made


def random_sample_interval(ledger: Ledger) -> SampleInterval | None:
    """Return the exact interval from the answers to a random sample, if one has been started.

    There is none once rows or labels have changed, since it would be about another table.
    """
    history = ledger.history
    for status in ledger.sheets.values():
        if status.sheet.medium == "random sample" and status.reached:
            version = history.find_version(status.sheet.version)
            if version and np.array_equal(version.labels, history.labels):
                rows = history.positions(status.sheet.keys)[: len(status.reached)]
                answers = np.array([ledger.answers.get(row, SKIPPED) for row in rows.tolist()])
                answered = answers != SKIPPED
                wrong = answered & (answers != history.labels[rows])
                return exact_interval(answered, wrong, len(history))
    return None


def exact_interval(answered: np.ndarray, wrong: np.ndarray, total: int) -> SampleInterval | None:
    """Return the hypergeometric interval from a random sample of a table of `total` rows.

    `answered` and `wrong` are masks over the sample, in its order. It is used as far as nearly all
    of it is answered. Skipped rows could be right or wrong, so they widen the interval.
    """
    complete = answered & (answered.cumsum() >= _LEAST_ANSWERED * np.arange(1, len(answered) + 1))
    size = int(np.flatnonzero(complete).max(initial=-1)) + 1
    if size < _FEWEST_SAMPLED:
        return None
    found, rows = int(wrong[:size].sum()), int(answered[:size].sum())
    at_most, counts = found + size - rows, range(total + 1)
    low = bisect_left(counts, True, key=lambda n: hypergeom.sf(found - 1, total, n, size) > 0.025)
    high = bisect_left(counts, True, key=lambda n: hypergeom.cdf(at_most, total, n, size) <= 0.025)
    return SampleInterval(rows, found, found / rows, low / total, (high - 1) / total)
