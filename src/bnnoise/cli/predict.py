"""Predict each row in a file, with a model that `bnnoise fit` wrote.

The file needs the training table's feature columns, in any order, and needs no
labels. For each row, the command writes the predicted class, each class's
probability, the model's uncertainty, a prediction set, and whether the row is
unlike the training rows. With a coverage of 0.9, the prediction set contains the
true class for about 9 rows in 10. For a numeric target, it writes the predicted
value, and an interval from low to high in place of the set. If the rows clearly
differ from the training rows, it warns of that, and promises no accuracy.

For a model of images, give a folder of images, a table of their paths, or an
.npz file.

examples:
  bnnoise predict model example/new_tickets.csv
  bnnoise predict model new.xlsx --coverage 0.95 --out results.csv
  bnnoise predict model new_photos --trust nets.SmallNet --config-dir mine
"""

import argparse
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from bnnoise.cli.parsing import command_parser, flag_adder, printed_warnings
from bnnoise.cli.table_options import add_model_and_rows
from bnnoise.errors import InputError

_DELIMITERS = {".csv": ",", ".tsv": "\t", ".txt": ",", "": ","}


def _parser() -> argparse.ArgumentParser:
    parser = command_parser("predict", __doc__)
    add_model_and_rows(parser, "the rows to predict")
    add = flag_adder(parser)
    add(
        "--coverage SHARE",
        "how often a set or interval must hold the truth",
        type=float,
        default=0.9,
    )
    add("--out FILE", "the CSV or TSV file to write", type=Path, default="predictions.csv")
    add(
        "--per-class",
        "reach that coverage for each class, also a rare one",
        "off",
        action="store_true",
    )
    return parser


def main(arguments: list[str]) -> int:
    """Run the command, and return its exit status."""
    options = vars(_parser().parse_args(arguments))
    folder, source, out, trusted = (options.pop(name) for name in ("model", "file", "out", "trust"))
    if out.is_dir():
        raise InputError(f"{out} is a folder. Give --out a file's name, such as predictions.csv.")
    delimiter = _DELIMITERS.get(out.suffix.lower())
    if delimiter is None:
        raise InputError(f"Predictions are written as text. End {out.name} in .csv or .tsv.")

    from bnnoise.data.io.sources import source_file
    from bnnoise.model.loading import load_model
    from bnnoise.model.monitoring.batch import Batch
    from bnnoise.model.regression_model import RegressionModel
    from bnnoise.model.tallies import ClassTally, NumberTally
    from bnnoise.output.folders import notes_on_kept_files, write_in_parts
    from bnnoise.output.text import has_guards, to_csv

    model = load_model(folder, trusted=trusted, config_dir=options.pop("config_dir"))
    tally = (NumberTally if isinstance(model, RegressionModel) else ClassTally)(model)
    coverage, per_class = options.pop("coverage"), options.pop("per_class")
    batch, counts = Batch(model, source, options), Counter[str]()

    def parts() -> Iterator[bytes]:
        for found in batch.predictions(coverage, per_class):
            is_predicted = found["predicted"].notna()
            counts["unreadable"] += (~is_predicted).sum()
            counts["unfamiliar"] += (found["unfamiliar"] & is_predicted).sum()
            tally.add(found[is_predicted])
            is_first = found["row"].iloc[0] == 1
            text = to_csv(tally.for_file(found), delimiter=delimiter, header=is_first)
            counts["guarded"] += has_guards(text)
            yield text

    with printed_warnings():
        used = write_in_parts(out, parts(), spared=source_file(source))
    for warning in batch.warnings():
        print(f"Warning: {warning}")
    print(tally.summary(coverage, per_class, batch.has_changed))
    print(f"Rows that are unlike the training rows: {counts['unfamiliar']:,}.")
    if counts["unreadable"]:
        print(
            f"Rows with no prediction, since their image cannot be read: {counts['unreadable']:,}."
        )
    if counts["guarded"]:
        print("An apostrophe was put before text that a spreadsheet would run as a formula.")
    print(*notes_on_kept_files({out.name: used}), f"Wrote {out.with_name(used)}.", sep="\n")
    return 0
