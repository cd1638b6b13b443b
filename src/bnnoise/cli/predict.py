"""Predict each row in a file, with a model that `bnnoise fit` wrote.

The file needs the training table's feature columns, in any order, and needs no
labels. For each row, the command writes the predicted class, each class's
probability, the model's uncertainty, a prediction set, and whether the row is
unlike the training rows. With a coverage of 0.9, the prediction set contains the
true class for about 9 rows in 10. For a numeric target, it writes the predicted
value, and an interval from low to high in place of the set.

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
from bnnoise.cli.table_options import SOURCES, add_file_options
from bnnoise.errors import InputError

_DELIMITERS = {".csv": ",", ".tsv": "\t", ".txt": ",", "": ","}


def _parser() -> argparse.ArgumentParser:
    parser = command_parser("predict", __doc__)
    parser.add_argument("model", type=Path, help="the folder that `bnnoise fit` wrote")
    parser.add_argument("file", help=f"the rows to predict: {SOURCES}")
    add = flag_adder(parser)
    add(
        "--coverage SHARE",
        "how often a set or interval must hold the truth",
        type=float,
        default=0.9,
    )
    add("--out FILE", "the CSV or TSV file to write", type=Path, default="predictions.csv")
    add("--id COLUMN", "the column that names the rows", "the training table's, or one called id")
    add(
        "--trust NAME",
        "the code that a network or classifier of your own may import; the error names it",
        nargs="+",
        action="extend",
        default=[],
    )
    add("--config-dir DIR", "the folder with that code, as it was given to `bnnoise fit`")
    add_file_options(parser)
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
    from bnnoise.model.regression_model import RegressionModel
    from bnnoise.model.tallies import ClassTally, NumberTally
    from bnnoise.output.folders import notes_on_kept_files, write_in_parts
    from bnnoise.output.text import has_guards, to_csv

    model = load_model(folder, trusted=trusted, config_dir=options.pop("config_dir"))
    tally = (NumberTally if isinstance(model, RegressionModel) else ClassTally)(model)
    counts = Counter[str]()

    def parts() -> Iterator[bytes]:
        for found in model.predict_chunks(source, **options):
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
    print(tally.summary(options["coverage"]))
    print(f"Rows that are unlike the training rows: {counts['unfamiliar']:,}.")
    if counts["unreadable"]:
        print(
            f"Rows with no prediction, since their image cannot be read: {counts['unreadable']:,}."
        )
    if counts["guarded"]:
        print("An apostrophe was put before text that a spreadsheet would run as a formula.")
    print(*notes_on_kept_files({out.name: used}), f"Wrote {out.with_name(used)}.", sep="\n")
    return 0
