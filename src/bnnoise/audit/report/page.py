"""An audit as an HTML report, and as a notebook shows it."""

import shlex
from functools import partial
from pathlib import Path

from bnnoise.audit.cells.page import column_sections
from bnnoise.audit.cells.sentences import gain_name, label_or_cell
from bnnoise.audit.report.pictures import files_left_out
from bnnoise.audit.report.plots import plots
from bnnoise.audit.report.review_sentences import detail_lines, next_step
from bnnoise.audit.report.suspect_values import SuspectValue, suspect_values
from bnnoise.audit.report.suspects import Suspect, introduction, suspects
from bnnoise.audit.review.tables import NO_NAME
from bnnoise.audit.shared import AuditLike
from bnnoise.data.columns.numeric_target import short_number
from bnnoise.data.io.sources import printable
from bnnoise.output import page
from bnnoise.plural import counted

_MOST_LISTED, _LISTED_IN_NOTEBOOK = 50, 5
# Each of these rows puts five pictures into the page, whose files must be read for it.
_MOST_LISTED_IMAGES = 30


def review_command(folder: Path, *more: str) -> str:
    """Return the command that reviews the audit in `folder`, quoted for a shell."""
    return shlex.join(["bnnoise", "review", _as_argument(folder), *more])


def page_html(audit: AuditLike, folder: Path, conflicts: str = "conflicts.csv") -> bytes:
    """Render report.html for an audit that is saved in `folder`.

    The page names the folder as the user did. It gets passed on, and an absolute path would give
    away more than they typed. `conflicts` is the name under which the disputes are saved there.
    """
    listed = _listed(audit, _MOST_LISTED if audit.dataset.images is None else _MOST_LISTED_IMAGES)
    return page.render(
        "audit.html",
        audit=audit,
        contents=_contents(audit, has_suspects=bool(listed)),
        pictures=plots(audit),
        suspects=listed,
        introduction=introduction(audit, len(listed)),
        next_goal=next_step(audit)[1],
        cell_sections=column_sections(audit.cell_audit) if audit.cell_audit else [],
        label_or_cell=label_or_cell,
        gain_name=gain_name,
        counted=counted,
        number=short_number,
        files_left_out=files_left_out(audit),
        command=partial(review_command, folder),
        conflicts_file=_as_argument(folder / conflicts),
    )


def notebook_html(audit: AuditLike) -> str:
    """Render the short form of the report that a notebook shows."""
    listed = _listed(audit, _LISTED_IN_NOTEBOOK)
    return page.render(
        "notebook.html",
        audit=audit,
        suspects=listed,
        introduction=introduction(audit, len(listed)),
        next_goal=next_step(audit)[1],
        review_lines=list(detail_lines(audit)),
    ).decode()


def _listed(audit: AuditLike, most: int) -> list[Suspect] | list[SuspectValue]:
    return suspects(audit, most) if audit.dataset.classes else suspect_values(audit, most)


def _as_argument(path: Path) -> str:
    """Write a path for a command. One that starts with a dash would be taken for a flag."""
    return printable(f"./{path}" if str(path).startswith("-") else str(path))


def _contents(audit: AuditLike, has_suspects: bool) -> dict[str, str]:
    """Return the titles of the sections that have something to show, in order.

    A section's key is its anchor, and the name of its template in the folder `audit_sections`.
    """
    has_classes = bool(audit.dataset.classes)
    sections = [
        ("batches", "By batch", len(audit.batches) > 1),
        ("disagreements", "Where reviewers disagree", len(audit.conflicts) > 0),
        ("sheets", "Sheets that are still out", len(audit.open_sheets) > 0),
        ("reviewers", "Reviewers", bool(set(audit.reviewers["reviewer"]) - {NO_NAME})),
        ("annotators", "Annotators", has_classes and len(audit.annotators) > 0),
        ("raters", "Raters", not has_classes and len(audit.annotators) > 0),
        ("suspects" if has_classes else "values", "Rows to check first", has_suspects),
        ("estimate", f"How many {audit.dataset.task.label}s are wrong", True),
        ("where", "Where the mistakes concentrate", bool(audit.where)),
        ("classes", "By class", has_classes),
        ("cells", "Suspect cells", bool(audit.cell_audit and audit.cell_audit.findings.checked)),
        ("gains", "What to clean first", audit.has_wrong_cell.any()),
        ("corrected", "The corrected table", True),
        ("reading", "How the table was read", True),
    ]
    return {key: title for key, title, is_shown in sections if is_shown}
