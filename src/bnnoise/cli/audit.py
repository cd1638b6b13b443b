"""Estimate how many of a table's labels are wrong, and which ones.

The command prints how it read the table, and then what it found. It writes a
folder with a report (report.html), each row's probability of being wrong
(rows.csv), a corrected table (corrected.csv) and the suspect cells of the other
columns (cells.csv). Your own file is not changed.

Run `bnnoise review` next, to check some of the rows yourself. If the folder
holds a review of an earlier version of the table, that review goes on.

For a numeric target, it looks for values that are far from what the other
columns predict, and says what it expected.

Give each COLUMN by its name, or by its position from 1.

examples:
  bnnoise audit example/tickets.csv --target team --id ticket
  bnnoise audit visits.xlsx --target diagnosis --group patient --drop notes
  bnnoise audit flats.csv --target price --tolerance 5%
  bnnoise audit photos       (a folder with a folder of images for each class)
"""

from pathlib import Path
from typing import Any

from bnnoise import parallel
from bnnoise.cli.parsing import FAILED_CHECK, command_parser, flag_adder, printed_warnings
from bnnoise.cli.review import save_and_print
from bnnoise.cli.table_options import add_labelled_table
from bnnoise.output.folders import output_folder


def main(arguments: list[str]) -> int:
    """Run the command, and return its exit status."""
    parser = command_parser("audit", __doc__)
    add_labelled_table(parser)
    add = flag_adder(parser)
    add("--out DIR", "the folder to write the audit to", type=Path, default="audit")
    add("--previous DIR", "an earlier version's audit, whose review goes on", "--out", type=Path)
    add("--reviewer NAME", "who gave the answers in --reviewed")
    add("--sample-size N", "how many random rows the sheet review.csv has", type=int, default=200)
    add(
        "--max-wrong SHARE",
        "exit with status 3 if more than this share of the labels is shown to be wrong",
        type=float,
    )
    add("--experiment NAME", "the MLflow experiment to log the audit in", default="bnnoise-audit")
    options = vars(parser.parse_args(arguments))
    if options["file"] is None and options["answers"] is None:
        parser.error("Name the file to audit.")
    most = options.pop("max_wrong")
    if most is not None and not 0 <= most < 1:
        parser.error(f"--max-wrong takes a share from 0 to 1, such as 0.1 for 10%, not {most:g}.")

    with parallel.allow_workers(options.pop("workers"), fork=True):
        least = _audit(options)
    if most is None:
        return 0
    if least > most:
        print(f"Failed: at least {least:.1%} are wrong, and --max-wrong allows {100 * most:g}%.")
        return FAILED_CHECK
    print(f"Passed: no more than {100 * most:g}% are shown to be wrong, though more may be.")
    return 0


def _audit(options: dict[str, Any]) -> float:
    """Check the input, the folder and the store, and only then fit the models.

    Return the lower bound on the share of wrong labels.
    """
    from bnnoise.audit.folder import audit_in, load_audit, note_on_another_table, saved_ledger
    from bnnoise.audit.io.files import check_input_is_safe
    from bnnoise.audit.review.carrying import CHANGES
    from bnnoise.audit.review.record import clean_name
    from bnnoise.audit.run import read_inputs
    from bnnoise.data.answer_sources import each_source
    from bnnoise.data.io.sources import source_file
    from bnnoise.tracking.audits import log_audit
    from bnnoise.tracking.store import Store

    source, out, experiment = (options.pop(name) for name in ("file", "out", "experiment"))
    settings = {name: options.pop(name) for name in ("sample_size", "seed")}
    reviewed = options.pop("reviewed") or []
    named, reviewer = options.pop("previous"), clean_name(options.pop("reviewer"))
    previous = load_audit(named) if named else audit_in(out)
    inputs = read_inputs(
        source, reviewed=reviewed, previous=previous, must_match=bool(named), **options
    )
    print(inputs.dataset.describe())
    if previous and previous.reviewed_rows and not inputs.previous:
        print(f"  {note_on_another_table(previous, out)} Its answers stay in that folder.")
    del previous
    for path in (source, *each_source(options["answers"]), options["probabilities"]):
        check_input_is_safe(source_file(path), out)
    output_folder(out)
    store = Store()
    store.open()
    experiment_id = store.experiment_id(experiment)

    audit = inputs.audited(**settings)
    del inputs
    if audit.dataset.notes and audit.dataset.notes[-1].startswith(CHANGES):
        print(f"  {audit.dataset.notes[-1]}")
    with printed_warnings():
        audit = audit.with_answers(reviewed, reviewer=reviewer, after=saved_ledger(audit, out))
    audit, files = save_and_print(audit, out)
    settings["reviewed"] = ", ".join(reviewed) or None
    params = {f"data.{name}": value for name, value in options.items()} | settings
    log_audit(store, experiment_id, audit, files, params | {"data.path": source})
    return audit.noise_rate.low
