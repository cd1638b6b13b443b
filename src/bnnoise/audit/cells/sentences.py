"""What an audit of labels says of its table's cells."""

import numpy as np

from bnnoise.audit.cells.gains import LABELS
from bnnoise.audit.shared import AuditLike
from bnnoise.plural import counted

_NAMED_GAINS = 3
# A smaller gain than this is within the chance variation of the cross-validation.
LEAST_GAIN = 0.002


def cell_lines(audit: AuditLike) -> list[str]:
    """Return the lines of `summary` on the cells. There are none unless some are probably wrong."""
    if not audit.has_wrong_cell.any():
        return []
    return [*audit.cell_audit.lines(), label_or_cell(audit), what_to_clean_first(audit)]


def label_or_cell(audit: AuditLike) -> str:
    """Say what the wrong cells mean for the labels of their rows."""
    wrong, noun = audit.cell_audit.findings.wrong, audit.dataset.task.label
    explained = len(np.unique(wrong["position"][wrong["explains_label"]]))
    judged = f"The {noun}s were judged as if those cells held what was expected."
    if not explained:
        return judged
    rows = counted(explained, "row")
    return f"{judged} In {rows}, the cell explains an odd {noun}, which is left alone."


def what_to_clean_first(audit: AuditLike) -> str:
    """Name the corrections from which a model should gain most."""
    best = audit.gains[audit.gains["gain"] >= LEAST_GAIN].head(_NAMED_GAINS)
    if not len(best):
        return "No correction should make a model noticeably more accurate."
    gains = ", ".join(
        f"{100 * each.gain:.1f} from {gain_name(audit, each.correct, each.column)}"
        for each in best.itertuples()
    )
    unit = "points of accuracy" if audit.dataset.classes else "per cent less error"
    return f"What to clean first, in {unit} for a random forest: {gains}."


def gain_name(audit: AuditLike, correct: str, column: str) -> str:
    """Name what a line of `gains` corrects."""
    return f"the {audit.dataset.task.label}s" if correct == LABELS else f"the cells of {column!r}"
