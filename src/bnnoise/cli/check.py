"""Compare a new batch with a model's training table, and say whether it passes.

The command names each column that has changed and how, says how much it matters
to the model, and shows how the predictions moved. If the batch has labels, it
scores them, allowing for their noise. It writes a page (report.html), check.json
and columns.csv, and logs them in MLflow.

It exits with status 3 if the batch fails, so that it can guard a pipeline.

examples:
  bnnoise check model february.csv
  bnnoise check model february.csv && bnnoise predict model february.csv
"""

from pathlib import Path

from bnnoise import parallel
from bnnoise.cli.parsing import FAILED_CHECK, command_parser, flag_adder
from bnnoise.cli.table_options import add_model_and_rows


def main(arguments: list[str]) -> int:
    """Run the command, and return its exit status."""
    parser = command_parser("check", __doc__)
    add_model_and_rows(parser, "the new batch")
    add = flag_adder(parser)
    add("--out DIR", "the folder to write the check to", type=Path, default="check")
    add("--seed N", "the seed of the audit of the batch's labels", type=int, default=0)
    add("--experiment NAME", "the MLflow experiment to log the check in", default="bnnoise-check")
    options = vars(parser.parse_args(arguments))
    folder, source, out, trusted = (options.pop(name) for name in ("model", "file", "out", "trust"))

    from bnnoise.model.loading import load_model
    from bnnoise.output.folders import check_page_is_free
    from bnnoise.tracking.checks import log_check
    from bnnoise.tracking.store import Store

    model = load_model(folder, trusted=trusted, config_dir=options.pop("config_dir"))
    check_page_is_free(out, "check.json")
    store = Store()
    store.open()
    experiment_id = store.experiment_id(options.pop("experiment"))
    with parallel.allow_workers(None, fork=True):
        check = model.check(source, **options)
    files = check.save(out)
    print(f"{check.summary()}\n\nWrote {', '.join(files)} in {out}.")
    log_check(store, experiment_id, check, files, {"model": folder, "data.path": source})
    return 0 if check.passed else FAILED_CHECK
