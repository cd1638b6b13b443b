"""`bnnoise audit`"""

import argparse
from pathlib import Path

from bnnoise.cli.review import save_and_print
from bnnoise.output.folders import output_folder


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "bnnoise audit", description="Estimate how many of a table's labels are wrong, and which."
    )
    add = parser.add_argument
    add("file", help="CSV or other text, Excel, Parquet or ARFF; or sklearn:NAME, or openml:ID")
    add("--target", metavar="COLUMN", help="the labels, by name or by position from 1")
    add("--id", metavar="COLUMN", help="a column that names the rows in the results")
    add("--out", metavar="DIR", type=Path, default=Path("audit"), help="default: audit")
    add("--reviewed", metavar="FILE", action="append", help="a sheet with answers; repeat for more")
    add("--sample-size", metavar="N", type=int, default=200, help="rows in review.csv (200)")
    add("--seed", metavar="N", type=int, default=0)
    add("--experiment", metavar="NAME", default="bnnoise-audit", help="default: bnnoise-audit")
    add = parser.add_argument_group("reading the file").add_argument
    add("--header", choices=["true", "false"])
    add("--sheet", metavar="NAME")
    add("--encoding", metavar="NAME", default="utf-8")
    add("--delimiter", metavar="CHARACTER", type=lambda text: text.replace(r"\t", "\t"))
    add("--decimal", choices=["point", "comma"])
    add("--day-first", choices=["true", "false"])
    add("--keep-case", action="store_true", help="keep labels and categories apart by letter case")
    for name, job in (
        ("drop", "columns to leave out"),
        ("keep", "columns to use although they look like ids"),
        ("categorical", "columns whose numbers are codes"),
    ):
        add(f"--{name}", metavar="COLUMN", nargs="+", action="extend", default=[], help=job)
    return parser


def main(arguments: list[str]) -> int:
    options = vars(_parser().parse_args(arguments))
    source, out, experiment = (options.pop(name) for name in ("file", "out", "experiment"))
    settings = {name: options.pop(name) for name in ("sample_size", "seed")}
    reviewed = options.pop("reviewed") or []

    from bnnoise.audit.files import check_input_is_safe
    from bnnoise.audit.folder import with_saved_answers
    from bnnoise.audit.labels import audit_labels, checked_sheets
    from bnnoise.data.loading import load_table
    from bnnoise.tracking.audits import log_audit
    from bnnoise.tracking.store import Store

    dataset = load_table(source, **options)
    print(dataset.describe())
    check_input_is_safe(dataset.source, out)
    output_folder(out)
    if reviewed:
        checked_sheets(reviewed, dataset)
    store = Store()
    store.open()
    experiment_id = store.experiment_id(experiment)

    audit = with_saved_answers(audit_labels(dataset, **settings), out)
    audit = audit.with_answers(reviewed) if reviewed else audit
    files = save_and_print(audit, out)
    settings["reviewed"] = ", ".join(reviewed) or None
    params = {f"data.{name}": value for name, value in options.items()} | settings
    log_audit(store, experiment_id, audit, files, params | {"data.path": source})
    return 0
