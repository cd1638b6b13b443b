"""Find a table's wrong cells, or correct those that you accept.

The table needs no target. The command writes a page (report.html) and a list of
the suspect cells (cells.csv), each with the value that was expected and a reason.
`bnnoise audit` does the same for a table with labels.

No cell is changed unless you accept the change. Add a column called accept to
cells.csv, put yes in the lines that you accept, and pass the file to --accept.
The command then writes a copy of the table (corrected_cells.csv) with those
lines' expected values. Your own file is not changed.

Give each COLUMN by its name, or by its position from 1.

examples:
  bnnoise cells patients.csv --id patient
  bnnoise cells patients.csv --accept cells/cells.csv
"""

import argparse
import shlex
from functools import partial
from pathlib import Path
from typing import Any

from bnnoise import parallel
from bnnoise.cli.parsing import command_parser, flag_adder
from bnnoise.cli.table_options import SOURCES, add_file_options
from bnnoise.plural import counted

_CORRECTED = "corrected_cells.csv"


def _parser() -> argparse.ArgumentParser:
    parser = command_parser("cells", __doc__)
    parser.add_argument("file", help=f"the table: {SOURCES}")
    add = flag_adder(parser)
    add_list = partial(add, nargs="+", action="extend", default=[])
    add("--target COLUMN", "the column of labels, which is used but not checked")
    add("--accept FILE", "a cells.csv with a column accept, whose accepted lines are put in")
    add("--out DIR", "the folder to write to", type=Path, default="cells")
    add("--id COLUMN", "the column that names the rows; it is not checked")
    add("--group COLUMN", "the column whose equal values, such as a patient, join rows")
    add_list("--drop COLUMN", "the columns to leave out")
    add_list("--keep COLUMN", "the columns to check although they look like ids")
    add_list("--categorical COLUMN", "the columns to read as categories, such as numeric codes")
    add("--keep-case", "tell categories apart by case", "off", action="store_true")
    add("--seed N", "the seed of the models", type=int, default=0)
    add("--workers N", "how many processes to use", "one for each core, if memory allows", type=int)
    add_file_options(parser)
    return parser


def main(arguments: list[str]) -> int:
    """Run the command, and return its exit status."""
    options = vars(_parser().parse_args(arguments))
    source, out, accepted, seed, workers = (
        options.pop(name) for name in ("file", "out", "accept", "seed", "workers")
    )
    if accepted is not None:
        _correct(source, accepted, out, options)
        return 0

    from bnnoise.audit.cells.run import checked_cells
    from bnnoise.output.folders import check_page_is_free, notes_on_kept_files

    check_page_is_free(out, "cells.csv")
    with parallel.allow_workers(workers, fork=True):
        found = checked_cells(source, options.pop("target"), seed, options)
    names = list(found.save(out))
    print(f"{found.description}\n\n{found.summary()}\n\nWrote {', '.join(names)} in {out}.")
    for note in notes_on_kept_files(dict(zip(["cells.csv", "report.html"], names, strict=True))):
        print(note)
    if len(found.findings.wrong):
        command = shlex.join(["bnnoise", "cells", *arguments, "--accept", str(out / names[0])])
        print(f"To change cells, add a column accept with yes in their lines, and run: {command}")
    return 0


def _correct(source: str, accepted: str, out: Path, options: dict[str, Any]) -> None:
    from bnnoise.audit.cells.accepting import corrected_table
    from bnnoise.data.io.sources import source_file
    from bnnoise.data.read_options import DeviceOptions
    from bnnoise.output.folders import notes_on_kept_files, write_files
    from bnnoise.output.text import has_guards, to_csv
    from bnnoise.validation import plain_validation_errors

    with plain_validation_errors():
        table, changed, delimiter = corrected_table(source, accepted, DeviceOptions(**options))
    content = to_csv(table, delimiter=delimiter)
    used = write_files(out, {_CORRECTED: content}, spared=source_file(source))
    if has_guards(content):
        print("An apostrophe was put before text that a spreadsheet would run as a formula.")
    written = f"Changed {counted(changed, 'cell')}, and wrote {out / used[_CORRECTED]}."
    print(*notes_on_kept_files(used), written, sep="\n")
