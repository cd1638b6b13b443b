"""`bnnoise audit`"""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bnnoise.cli.options import output_folder
from bnnoise.errors import InputError

if TYPE_CHECKING:
    from bnnoise.audit.result import Audit

_MOST_LOGGED_BYTES = 20_000_000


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

    from bnnoise.audit.files import NAMES
    from bnnoise.audit.labels import audit_labels
    from bnnoise.data.loading import load_table
    from bnnoise.tracking.store import Store

    for name in (*NAMES, *(name.replace(".", ".new.") for name in NAMES)):
        if (out / name).exists() and Path(source).exists() and (out / name).samefile(source):
            raise InputError(f"The audit would overwrite {source}. Choose another --out.")
    dataset = load_table(source, **options)
    print(dataset.describe())
    output_folder(out)
    store = Store()
    store.open()
    experiment_id = store.experiment_id(experiment)

    audit = audit_labels(dataset, **settings)
    files = audit.save(out)
    print(f"\n{audit.summary()}\n\nWrote {', '.join(files)} in {out}.")
    if not settings["reviewed"]:
        print(f"To be surer, answer {out / 'review.csv'} and pass it back with --reviewed.")
    params = {f"data.{name}": value for name, value in options.items()} | settings
    _log(store, experiment_id, audit, files, params | {"data.path": source})
    return 0


def _log(
    store: Any, experiment_id: str, audit: "Audit", files: dict[str, bytes], params: dict[str, Any]
) -> None:
    from bnnoise.study.result import RunResult
    from bnnoise.tracking.recording import record
    from bnnoise.tracking.store import AUDIT_TAG, DATA_TAG

    dataset, (rate, low, high) = audit.dataset, audit.noise_rate
    result = RunResult(
        {"noise_rate": rate, "noise_rate_low": low, "noise_rate_high": high, "rows": len(dataset)},
        artifacts={name: data for name, data in files.items() if len(data) <= _MOST_LOGGED_BYTES},
    )
    texts = {name: str(value) for name, value in params.items()} | {"data.name": dataset.name}
    tags = {AUDIT_TAG: audit.verdict, DATA_TAG: dataset.content_hash}
    record(store, experiment_id, f"audit-{dataset.name}", texts, tags, lambda: result)
