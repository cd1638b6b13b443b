"""Write tables, figures and a page that compare the tracked runs.

The command reads the runs that `bnnoise train` logged, and trains nothing. It
prints the main tables, and writes a folder with the whole report (report.html),
its figures, and its tables for use in a paper.

examples:
  bnnoise report
  bnnoise report --metric accuracy,nll,ece
  bnnoise report --metric ece --out calibration
  bnnoise report --x data.train_size
"""

from pathlib import Path

from bnnoise.cli.parsing import command_parser, flag_adder
from bnnoise.output.folders import notes_on_kept_files


def main(arguments: list[str]) -> int:
    """Run the command, and return its exit status."""
    parser = command_parser("report", __doc__)
    add = flag_adder(parser)
    add("--experiment NAME", "the MLflow experiment whose runs to read", default="bnnoise")
    add("--out DIR", "the folder to write the report to", type=Path, default="reports")
    add(
        "--spread",
        "show the model's own spread after the ± of the accuracy tables: the standard deviation of "
        "the accuracy or of the probability over posterior samples, or that of a label sampled "
        "from the prediction; paper is label_sd for VI and probability_sd for the other methods",
        "paper in a replication of the paper, and otherwise the deviation over seeds",
        choices=["paper", "draw_accuracy_sd", "probability_sd", "label_sd"],
    )
    add("--x SETTING", "the setting on the x axes", "noise.rate, or the only other one swept")
    add(
        "--metric NAMES",
        "the logged metrics to compare, such as nll or accuracy,nll,ece; the tests and the ranks "
        "are of the first",
        "accuracy, beside nll, ece and your own metrics",
    )
    add(
        "--better",
        "whether a higher or a lower value of --metric is better",
        "known for most metrics",
        choices=["higher", "lower"],
    )
    options = parser.parse_args(arguments)

    from bnnoise import parallel
    from bnnoise.sweep.reporting import report_on_store

    with parallel.allow_workers(None, fork=True):
        report, used = report_on_store(
            options.experiment,
            options.out,
            options.metric,
            options.better,
            options.x,
            options.spread,
        )
    for section in report.overview:
        print(f"## {section.title}\n", *(table.markdown() for table in section.headline), sep="\n")
    print(*report.notes, *notes_on_kept_files(used), end=" ")
    print(f"The whole report is {options.out / used['report.html']}.")
    return 0
