"""Check an audit's rows yourself, on a page or in a spreadsheet.

Your answers measure how many labels are wrong, and correct far more labels than
you check. The command serves a page on 127.0.0.1 until you press Ctrl-C, and
then brings the audit's files up to date. Run `bnnoise audit` first.

The goal `measure` samples rows to estimate the share of wrong labels, with a
confidence interval. You may stop at any time, but the interval is much wider
until you have given as many answers as --budget says. The goal `fix` goes down
the suspects, to leave the fewest wrong labels. The goal `check` gets blind
second opinions on other people's answers, to measure how often they are wrong.

For a numeric target, confirm each value or type the right one. --tolerance says
how far off counts as wrong, and can be changed at any time.

examples:
  bnnoise review
  bnnoise review --sheet next.csv       (then fill in its column true_label)
  bnnoise review --reviewed next.csv
  bnnoise review --sheet again.csv --goal check --reviewer second
  bnnoise review --settle audit/conflicts.csv
"""

import argparse
import signal
import sys
import webbrowser
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from bnnoise.cli.parsing import command_parser, flag_adder, printed_warnings
from bnnoise.cli.table_options import add_tolerance
from bnnoise.errors import InputError
from bnnoise.output.folders import notes_on_kept_files, output_folder
from bnnoise.plural import counted

if TYPE_CHECKING:
    from bnnoise.audit.regression import AnyAudit


def _parser() -> argparse.ArgumentParser:
    parser = command_parser("review", __doc__)
    folder_help = "the folder that `bnnoise audit` wrote (default: audit)"
    parser.add_argument("folder", nargs="?", type=Path, default="audit", help=folder_help)
    add = flag_adder(parser)
    goals = ["measure", "fix", "check"]
    add("--goal", "how to pick the rows; see above", choices=goals, default="measure")
    add("--reviewer NAME", "who reviews, gets the sheet, or has filled it in")
    add("--budget N", "how many answers you plan to give", "200, or 100 under 1,000 rows", type=int)
    add_tolerance(parser, "the audit's")
    add("--port N", "the port of the page", "5050, or the next free one", type=int)
    add("--no-browser", "print the page's address without opening it", "off", action="store_true")
    add = flag_adder(parser.add_argument_group("with a spreadsheet instead of the page"))
    add("--sheet FILE", "write the next rows to check to this new CSV file", type=Path)
    add("--rows N", "how many rows --sheet writes", "the rest of the budget, at least 25", type=int)
    add("--reviewed FILE", "read a filled-in sheet's answers; repeat for several", action="append")
    add("--settle FILE", "read a sheet's answers as the last word on their rows", action="append")
    add("--cancel SHEET", "free the rows of a sheet that will not come back", action="append")
    return parser


def main(arguments: list[str]) -> int:
    """Run the command, and return its exit status."""
    options = _parser().parse_args(arguments)
    if options.rows is not None and (not options.sheet or options.rows < 1):
        raise InputError(
            "--rows needs --sheet, and must be at least 1. For the page, use --budget."
        )

    from bnnoise.audit.folder import load_audit
    from bnnoise.audit.review.record import clean_name

    options.reviewer = clean_name(options.reviewer)
    audit = load_audit(options.folder)
    output_folder(options.folder)
    if options.tolerance is not None:
        audit = _with_tolerance(audit, options.tolerance)
    if options.budget is not None:
        audit = audit.with_budget(options.budget)
    for name in options.cancel or []:
        audit = audit.without_sheet(name)
    with printed_warnings():
        if options.reviewed:
            audit = audit.with_answers(options.reviewed, reviewer=options.reviewer)
        if options.settle:
            audit = audit.with_answers(options.settle, reviewer=options.reviewer, settle=True)
    has_news = options.reviewed or options.settle or options.cancel
    if has_news or options.tolerance is not None:
        audit, _ = save_and_print(audit, options.folder)
    if options.sheet:
        _hand_out(audit, options)
    elif not has_news:
        _serve(audit, options)
    return 0


def _with_tolerance(audit: "AnyAudit", tolerance: str) -> "AnyAudit":
    from bnnoise.audit.regression import RegressionAudit

    if not isinstance(audit, RegressionAudit):
        raise InputError("A tolerance is for numbers, and this audit's target holds classes.")
    return audit.with_tolerance(tolerance)


def _hand_out(audit: "AnyAudit", options: argparse.Namespace) -> None:
    from bnnoise.audit.folder import write_sheet
    from bnnoise.audit.report.page import review_command
    from bnnoise.audit.review.sheet_reader import is_word

    folder, file = options.folder, options.sheet
    count = write_sheet(audit, folder, file, options.rows, options.goal, options.reviewer)
    words = "same or skip" if any(map(is_word, audit.dataset.classes)) else "ok, wrong or skip"
    truth = "class" if audit.dataset.classes else "true value"
    whom = f" for {options.reviewer}" if options.reviewer else ""
    print(f"Wrote {counted(count, 'row')}{whom} to {file}. Fill it in from the top.")
    print(f"Under true_label, write each row's {truth}, or one of the words {words}.")
    print(f"Then run: {review_command(folder, '--reviewed', str(file))}")


def _serve(audit: "AnyAudit", options: argparse.Namespace) -> None:
    """Serve the review's page until it is stopped, and then bring the audit's files up to date."""
    from bnnoise.review.server import make_server
    from bnnoise.review.session import Session

    session = Session(audit, options.folder, options.reviewer)
    server = make_server(session, options.port)
    query = "" if options.goal == "measure" else f"?goal={options.goal}"
    url = f"http://127.0.0.1:{server.port}/{query}"
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        print(f"Review {audit.dataset.name} at {url}")
        print("Every answer is saved at once. Press Ctrl-C to stop and update the audit's files.")
        if sys.stdout.isatty() and not options.no_browser:
            webbrowser.open(url)
        server.serve_forever()
    save_and_print(session.up_to_date(), options.folder)


def save_and_print(
    audit: "AnyAudit", folder: Path, answers: bool = True
) -> tuple["AnyAudit", dict[str, bytes]]:
    """Save an audit with the folder's answers, and print its summary and the next step.

    Return that audit, and its files by name.
    """
    from bnnoise.audit.folder import unused_answers
    from bnnoise.audit.io.files import write_files
    from bnnoise.audit.report.page import review_command
    from bnnoise.audit.report.review_sentences import next_step
    from bnnoise.output.text import has_guards

    audit, files, used = write_files(audit, folder, answers)
    print(f"\n{audit.summary()}\n\nWrote {', '.join(files)} in {folder}.")
    for note in (*notes_on_kept_files(used), *unused_answers(audit, folder)):
        print(note)
    if has_guards(files[used["corrected.csv"]]):
        print("In corrected.csv, an apostrophe was put before text that a spreadsheet would run.")
    for each in audit.open_sheets.itertuples():
        rows = counted(each.unanswered, "unanswered row")
        print(f"Sheet {each.sheet} is still out, with {each.reviewer}, and has {rows}.")
    if audit.ledger.disputed:
        command = review_command(folder, "--settle", str(folder / used["conflicts.csv"]))
        print(f"To settle the disputes, fill in true_label and run: {command}")
    goal = next_step(audit)[1]
    if goal == "measure":
        print(f"To check rows, run: {review_command(folder)}")
    elif goal == "check":
        print(f"For another opinion, run: {review_command(folder, '--goal', 'check')}")
    elif goal == "fix":
        command = review_command(folder, "--goal", "fix")
        print(f"To correct more {audit.dataset.task.label}s, run: {command}")
    return audit, files
