"""Opening an audit's folder again, and the sheets that go out from it and come back."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from bnnoise.audit.io import history_arrays, state
from bnnoise.audit.regression import AnyAudit, RegressionAudit
from bnnoise.audit.result import Audit
from bnnoise.audit.review.handout import next_sheet
from bnnoise.audit.review.journal import FOLDER, Journal
from bnnoise.audit.review.ledger import CHECK_BUDGET, Ledger
from bnnoise.audit.review.record import Goal
from bnnoise.audit.review.sheet_entry import has_unknown_answers
from bnnoise.audit.review.sheets import for_spreadsheet, handed_sheet
from bnnoise.errors import InputError
from bnnoise.output.folders import replacing
from bnnoise.output.text import to_csv

_SHORTEST_SHEET = 25


def load_audit(folder: str | Path = "audit") -> AnyAudit:
    """Open a saved audit, with every answer that has been given since it was saved.

    No model is fitted again, and the original table is not needed, because the folder has a copy.

    Parameters
    ----------
    folder : str or Path, default='audit'
        The folder that `Audit.save` or `bnnoise audit` wrote.

    Returns
    -------
    Audit or RegressionAudit
        The audit, which includes the answers from the review page and from saved sheets.

    Raises
    ------
    InputError
        If the folder holds no audit, a damaged one, or one from a newer version of bnnoise.

    See Also
    --------
    audit_labels : Audit a table.
    """
    fields = state.read_fields(Path(folder))
    audit = Audit(**fields) if fields["dataset"].classes else RegressionAudit(**fields)
    return audit.with_ledger(Journal.of(Path(folder), audit).read())


def open_previous(previous: AnyAudit | str | Path | None) -> AnyAudit | None:
    """Return the audit that `previous` is or names."""
    if isinstance(previous, str | Path):
        return load_audit(previous)
    if not isinstance(previous, AnyAudit | None):
        raise InputError("previous must be an Audit, or the folder in which one was saved.")
    return previous


def audit_in(folder: Path) -> AnyAudit | None:
    """Return the audit that a folder holds, or `None` if it has none that can be read."""
    return load_audit(folder) if state.saved_stamp(folder) else None


def note_on_another_table(previous: AnyAudit, folder: Path) -> str:
    """Say that a folder's review does not go on, because none of its rows was recognised."""
    data = previous.dataset
    note = (
        f"The review in {folder} is of {data.name}, with the target {data.target!r}, and shares no "
        "row with this table."
    )
    if data.ids is None:
        note += " If it is an earlier version, name an id column in both audits."
    return note


def saved_ledger(audit: AnyAudit, folder: Path) -> Ledger:
    """Return the audit's ledger with whatever the folder has recorded about its table.

    The folder may have held another table's audit since this table was reviewed in it.
    """
    history = audit.ledger.history
    kept = None if history.earlier else history_arrays.kept(history.table, folder / FOLDER)
    if kept and kept.version == history.version:
        history = replace(kept, tolerance=history.tolerance)
    saved = Journal(folder, audit.dataset, audit.original, history).read()
    return saved.with_entries(audit.ledger.record)


def save_latest(audit: AnyAudit, folder: Path) -> tuple[AnyAudit, dict[str, bytes]]:
    """Save an audit with all the answers that its folder has, and return it with the files."""
    from bnnoise.audit.io.files import write_files

    written = write_files(audit, folder)
    return written.audit, written.contents


def write_sheet(
    audit: AnyAudit, folder: Path, file: Path, rows: int | None, goal: Goal, reviewer: str = ""
) -> int:
    """Write the next rows to review to a new file, and return how many there are.

    By default, it has as many rows as the goal's budget still lacks. The file appears only once it
    is complete and its rows are in the record, and the record has them only if it could be written.
    """
    if file.exists():
        raise InputError(f"{file} exists, and may hold answers. Choose another name.")
    count = 0

    def hand_out(saved: Ledger) -> Ledger:
        nonlocal count
        ledger = saved.with_entries(audit.ledger.record)
        entry = next_sheet(audit, ledger, goal, rows or _usual_rows(ledger, goal), reviewer, "file")
        if not entry:
            raise InputError(_why_no_rows(replace(audit, ledger=ledger), goal))
        count = len(entry.keys)
        made = for_spreadsheet(handed_sheet(audit, entry), audit.dataset, audit.original)
        content = to_csv(made, bom=True, delimiter=audit.original.delimiter)
        try:
            drafts.enter_context(replacing(file)).write_bytes(content)
        except OSError as error:
            raise InputError(
                f"Cannot write {file}: {error.strerror}. No row was handed out."
            ) from None
        return ledger.with_entries([entry])

    with ExitStack() as drafts:
        Journal.of(folder, audit).change(hand_out)
    return count


def _usual_rows(ledger: Ledger, goal: Goal) -> int:
    lacking = CHECK_BUDGET - ledger.second_opinions if goal == "check" else ledger.lacking
    out = (each for each in ledger.sheets.values() if each.is_open and not each.is_begun)
    # The few rows that a page holds may never be answered, and the budget must still be reached.
    files = (each for each in out if each.sheet.goal == goal and each.sheet.medium != "page")
    under_way = sum(len(each.unanswered) for each in files)
    # Where others have the rest of the budget already, a colleague gets a short sheet.
    return max(_SHORTEST_SHEET, lacking - (0 if goal == "fix" else under_way))


def _why_no_rows(audit: AnyAudit, goal: Goal) -> str:
    if len(audit.open_sheets):
        names = ", ".join(audit.open_sheets["sheet"])
        return f"The rows that are left are on open sheets ({names}). Free them with --cancel."
    if goal == "check":
        return "No row has an answer from someone else that is left to check."
    return "Every row has been reviewed."


def unused_answers(audit: AnyAudit, folder: Path) -> Sequence[str]:
    """Return a note for each sheet in the folder whose answers this audit does not know."""
    history = audit.ledger.history
    # The sheets of answers to this table's own versions only repeat the record.
    own = {history.table, *history.earlier_tables} if audit.ledger.standing else set()
    sheets = [path for path in folder.glob(f"{FOLDER}/*.csv") if path.stem not in own]
    sheets = sorted([*folder.glob("review*.csv"), *sheets])
    conflicts = sorted(folder.glob("conflicts*.csv"))
    unused = "holds answers that this audit has not used. Pass it with"
    return [
        *(f"{path} {unused} --reviewed." for path in sheets if has_unknown_answers(audit, path)),
        *(
            f"{path} {unused} bnnoise review --settle."
            for path in conflicts
            if has_unknown_answers(audit, path, settles=True)
        ),
    ]
