"""Writing the files of an audit's folder."""

import json
import re
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from filelock import FileLock

from bnnoise.audit.inputs.original_table import Original
from bnnoise.audit.io import history_arrays, state
from bnnoise.audit.report.page import page_html
from bnnoise.audit.review.history import ABSENT, first_keys
from bnnoise.audit.review.journal import FOLDER, Journal, journal_name
from bnnoise.audit.review.ledger import Ledger
from bnnoise.audit.review.sheets import for_spreadsheet
from bnnoise.audit.review.tables import answer_sheet, conflict_sheet
from bnnoise.audit.shared import AuditLike
from bnnoise.data.dataset import Dataset
from bnnoise.errors import InputError
from bnnoise.output import folders
from bnnoise.output.text import to_csv

NAMES = ("audit.json", "rows.csv", "review.csv", "report.html", "corrected.csv")
OF_ANNOTATORS = ("consensus.csv", "annotators.csv")
CONFLICTS, CELLS = "conflicts.csv", "cells.csv"
_STARTS = {
    "audit.json": rb'{\n  "format": 1,\n  "table": ',
    "rows.csv": rb"row,(id,)?given,suggested,p_wrong\n",
    "report.html": rb"<!doctype html>.*<title>Label audit: ",
}


def check_input_is_safe(source: Path | None, folder: Path) -> None:
    """Refuse an input file that the audit would overwrite. A corrected table may be audited."""
    for path in (folder / name for name in NAMES + OF_ANNOTATORS if name != "corrected.csv"):
        if source and source.exists() and path.exists() and path.samefile(source):
            raise InputError(
                f"The audit would write its own {path.name} there. Choose another --out."
            )


class Written(NamedTuple):
    """The `audit` that was written, its files' `contents` by name, and the name `used` for each."""

    audit: AuditLike
    contents: dict[str, bytes]
    used: dict[str, str]


def write_files(audit: AuditLike, folder: Path, answers: bool = True) -> Written:
    """Write the files, in the order of `NAMES`. `Audit.save` describes the parameters.

    Only one process writes at a time, and it takes in every answer that the folder has by then.
    """
    folders.output_folder(folder)
    with FileLock(folder / ".lock"):
        audit = _with_saved_history(audit, folder)
        if answers:
            journal, ledger = Journal.of(folder, audit), audit.full_ledger
            ledger = journal.add(ledger) if len(ledger.record) else journal.read()
            if ledger.all_opinions.keys() - audit.ledger.all_opinions.keys() or (
                ledger.answers != audit.ledger.answers
            ):
                audit = audit.with_ledger(ledger)
            elif len(ledger.record) > len(audit.ledger.record):
                audit = replace(audit, ledger=ledger)
        return _write(audit, folder)


def _with_saved_history(audit: AuditLike, folder: Path) -> AuditLike:
    """Let a fresh audit take the keys under which the folder knows this very table's rows."""
    own, saved = audit.full_ledger, state.saved_history(folder)
    if not saved or saved.version != own.history.version or own.history.earlier:
        return audit
    saved = replace(saved, tolerance=own.history.tolerance)
    if np.array_equal(saved.keys, own.history.keys):
        return audit
    if len(own.record):
        raise InputError(
            f"{folder} holds a review that began on an earlier version of this table, and this "
            "audit has begun another. Save it elsewhere, or pass that folder as previous."
        )
    return replace(audit, ledger=Ledger(history=saved))


def _write(audit: AuditLike, folder: Path) -> Written:
    _keep_replaced_review(audit, folder)
    history_arrays.keep(audit.ledger.history, folder / FOLDER)
    folders.write_files(
        folder,
        _answer_sheet(audit.ledger, audit.dataset, audit.original),
        spared=audit.dataset.source,
    )
    # The state comes first, so that its table and the corrected one are not in memory together.
    state.write(audit, folder)
    pa.default_memory_pool().release_unused()
    conflicts_name = folders.free_name(folder, CONFLICTS, audit.dataset.source)
    corrected = audit.original.for_folder(audit.corrected, folder)
    files = {
        "audit.json": json.dumps(audit.to_dict(), indent=2, ensure_ascii=False).encode(),
        "rows.csv": to_csv(audit.rows.round({"p_wrong": 8})),
        "review.csv": to_csv(for_spreadsheet(audit.sample, audit.dataset, audit.original)),
        "report.html": page_html(audit, folder, conflicts_name),
        "corrected.csv": to_csv(corrected, delimiter=audit.original.delimiter),
    }
    # The cells of an earlier audit must not pass for this one's.
    if audit.cell_audit or (folder / CELLS).exists():
        files[CELLS] = to_csv(audit.cells.round({"p_wrong": 8}))
    if audit.dataset.answers:
        # A numeric target's unit may be so small that any rounding would lose it.
        tables = (
            each.round(6) if audit.dataset.classes else each
            for each in (audit.consensus, audit.annotators)
        )
        files |= dict(zip(OF_ANNOTATORS, map(to_csv, tables), strict=True))
    if len(audit.conflicts) or (folder / CONFLICTS).exists():
        files[CONFLICTS] = to_csv(conflict_sheet(audit), True, audit.original.delimiter)
    ours = _of_first_release(folder, files["review.csv"])
    used = folders.write_files(folder, files, ours=ours, spared=audit.dataset.source)
    return Written(audit, {used[name]: content for name, content in files.items()}, used)


def _answer_sheet(
    ledger: Ledger, dataset: Dataset, original: Original, suffix: str = ".csv"
) -> dict[str, bytes]:
    """Return the answers as a sheet, by file name, for people to read and to take elsewhere."""
    if not ledger.opinions:
        return {}
    return {
        journal_name(dataset, original) + suffix: to_csv(answer_sheet(ledger, dataset, original))
    }


def _keep_replaced_review(audit: AuditLike, folder: Path) -> None:
    """Write the answers of an audit that is about to be replaced, unless this one carries them."""
    stamp, history = state.saved_stamp(folder), audit.ledger.history
    if not stamp or not (folder / FOLDER).is_dir():
        return
    table, saved = Path(stamp[0]).name, state.saved_history(folder)
    if (history.positions(saved.keys if saved else first_keys(table, 1)) != ABSENT).all():
        return
    replaced = state.read_fields(folder)
    dataset, original = replaced["dataset"], replaced["shared"].original
    ledger = Journal(folder, dataset, original, replaced["ledger"].history).read()
    # A second review of one of this table's own versions knows its rows by other keys.
    is_own = table in {history.table, *history.earlier_tables}
    sheet = _answer_sheet(ledger, dataset, original, ".other.csv" if is_own else ".csv")
    folders.write_files(folder, sheet, spared=audit.dataset.source)


def _of_first_release(folder: Path, sheet: bytes) -> list[str]:
    """Return the names of the files that version 0.1.0 wrote, which may be replaced.

    That version kept no list of its files, so they are recognised by how they start. Only a sheet
    that equals the new one is known to hold no answer.
    """
    found = []
    for name, start in _STARTS.items():
        if (folder / name).is_file():
            with (folder / name).open("rb") as file:
                if re.match(start, file.read(1000), re.DOTALL):
                    found.append(name)
    if "audit.json" not in found:
        return []
    sheets = (folder / name for name in ("review.csv", "review.new.csv"))
    return found + [path.name for path in sheets if path.is_file() and path.read_bytes() == sheet]
