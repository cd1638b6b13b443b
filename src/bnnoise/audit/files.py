"""An audit's files."""

import json
import re
from pathlib import Path

import numpy as np

from bnnoise.audit import state
from bnnoise.audit.journal import Journal, journal_name
from bnnoise.audit.page import page_html
from bnnoise.audit.review import ANSWER, sheet
from bnnoise.audit.wording import Worded
from bnnoise.errors import InputError
from bnnoise.output import folders
from bnnoise.output.text import to_csv

NAMES = ("audit.json", "rows.csv", "review.csv", "report.html", "corrected.csv")
_STARTS = {
    "audit.json": rb'{\n  "format": 1,\n  "table": ',
    "rows.csv": rb"row,(id,)?given,suggested,p_wrong\n",
    "report.html": rb"<!doctype html>.*<title>Label audit: ",
}


def check_input_is_safe(source: Path | None, folder: Path) -> None:
    """Refuses, before the work, to audit one of the files that the audit is about to write."""
    for path in (folder / name for name in NAMES):
        if source and source.exists() and path.exists() and path.samefile(source):
            raise InputError(
                f"The audit would write its own {path.name} there. Choose another --out."
            )


def write_files(audit: Worded, folder: Path, answers: bool = True) -> dict[str, bytes]:
    """The files in the order of `NAMES`, by the names that they got."""
    folders.output_folder(folder)
    if answers and (audit.ledger.answers or audit.ledger.budget or audit.shared.offered):
        Journal(folder, audit.dataset).add(audit.ledger, audit.shared.offered)
    files = {
        "audit.json": json.dumps(audit.to_dict(), indent=2, ensure_ascii=False).encode(),
        "rows.csv": to_csv(audit.rows.round(8)),
        "review.csv": to_csv(audit.sample),
        "report.html": page_html(audit, folder),
        "corrected.csv": to_csv(audit.corrected, delimiter=audit.original.delimiter),
    }
    besides = {state.NAME: state.packed(audit)}
    if audit.reviewed_rows:
        besides[f"{journal_name(audit.dataset)}.csv"] = _answers(audit)
    ours = [state.NAME, *_of_first_release(folder, files["review.csv"])]
    used = folders.write_files(folder, files | besides, ours=ours, spared=audit.dataset.source)
    return {used[name]: content for name, content in files.items()}


def _answers(audit: Worded) -> bytes:
    """As a sheet, which another version of the table can take."""
    rows, answers = audit.ledger.answered
    names = [
        f"class {name}" if name.casefold() in ("ok", "wrong") else name
        for name in audit.dataset.classes
    ]
    made = sheet(audit.dataset, rows, audit.original.content(rows))
    made[ANSWER] = np.array([*names, "wrong"], object)[answers]
    return to_csv(made)


def _of_first_release(folder: Path, sheet: bytes) -> list[str]:
    """Version 0.1.0 kept no list of an audit's files, so they are known by how they start.

    Only a sheet that equals the new one is known to hold no answer.
    """
    found = []
    for name, start in _STARTS.items():
        if (folder / name).is_file():
            with (folder / name).open("rb") as file:
                found += [name] * bool(re.match(start, file.read(1000), re.DOTALL))
    if "audit.json" not in found:
        return []
    sheets = (folder / name for name in ("review.csv", "review.new.csv"))
    return found + [path.name for path in sheets if path.is_file() and path.read_bytes() == sheet]
