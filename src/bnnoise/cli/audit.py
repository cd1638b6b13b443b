"""`bnnoise audit`"""

import argparse
from pathlib import Path

from bnnoise.output.folders import kept_notes, output_folder


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "bnnoise audit", description="Estimate how many of a table's labels are wrong, and which."
    )
    add = parser.add_argument
    add("file", help="CSV or other text, Excel, Parquet or ARFF; or sklearn:NAME, or openml:ID")
    add("--target", metavar="COLUMN", help="the labels, by name or by position from 1")
    add("--id", metavar="COLUMN", help="a column that names the rows in the results")
    add("--out", metavar="DIR", type=Path, default=Path("audit"), help="default: audit")
    add("--reviewed", metavar="FILE", help="review.csv, with answers under true_label")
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
    settings = {name: options.pop(name) for name in ("reviewed", "sample_size", "seed")}

    from bnnoise.audit.files import NAMES, check_input_is_safe
    from bnnoise.audit.labels import audit_labels
    from bnnoise.data.loading import load_table
    from bnnoise.tracking.audits import log_audit
    from bnnoise.tracking.store import Store

    dataset = load_table(source, **options)
    print(dataset.describe())
    check_input_is_safe(dataset.source, out)
    output_folder(out)
    store = Store()
    store.open()
    experiment_id = store.experiment_id(experiment)

    audit = audit_labels(dataset, **settings)
    files = audit.save(out)
    print(f"\n{audit.summary()}\n\nWrote {', '.join(files)} in {out}.")
    used = dict(zip(NAMES, files, strict=True))
    for note in kept_notes(used):
        print(note)
    if not settings["reviewed"]:
        print(f"To be surer, answer {out / used['review.csv']} and pass it back with --reviewed.")
    params = {f"data.{name}": value for name, value in options.items()} | settings
    log_audit(store, experiment_id, audit, files, params | {"data.path": source})
    return 0
