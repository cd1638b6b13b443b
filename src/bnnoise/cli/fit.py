"""Train a model on noisy labels, and estimate its accuracy on the true ones.

In place of the file, you can give the folder that `bnnoise audit` wrote, and the
model then takes your review's answers as true. A table is audited first. Without
a review, the estimate assumes that the mistakes are random. The command writes
the model to a folder for `bnnoise predict`, with a page on how good it is
(report.html), and logs both in MLflow.

For a numeric target, the model leaves out gross errors, and predicts a value
with an interval.

Images are embedded by a pretrained model. With --network, the model learns from
their pixels instead.

Give each COLUMN by its name, or by its position from 1.

examples:
  bnnoise fit audit
  bnnoise fit example/tickets.csv --target team --id ticket
  bnnoise fit audit --method mcd --set dropout=0.5
  bnnoise fit photos --method mcd --network cnn --set network.channels=32
"""

import argparse
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bnnoise import parallel
from bnnoise.cli.parsing import command_parser, flag_adder, printed_warnings
from bnnoise.cli.table_options import add_labelled_table
from bnnoise.errors import InputError
from bnnoise.plural import counted

if TYPE_CHECKING:
    from bnnoise.audit.regression import AnyAudit
    from bnnoise.data.dataset import Dataset


def _parser() -> argparse.ArgumentParser:
    parser = command_parser("fit", __doc__)
    add_labelled_table(parser)
    add = flag_adder(parser)
    add("--method NAME", "the method to train, such as mcd, vi or boosting", default="noise_aware")
    add("--network NAME", "the method's network: resnet, cnn or one of your own", default="mlp")
    add(
        "--set KEY=VALUE",
        "change a setting of the method, or with network.KEY of the network",
        nargs="+",
        action="extend",
        default=[],
    )
    add(
        "--config-dir DIR",
        "a config folder of your own, with method/NAME.yaml or network/NAME.yaml",
    )
    add("--audit DIR", "the folder with a review of this table, in any version", "audit", type=Path)
    add("--reviewer NAME", "who gave the answers in --reviewed")
    add("--out DIR", "the folder to write the model to", type=Path, default="model")
    add("--experiment NAME", "the MLflow experiment to log the model in", default="bnnoise-fit")
    return parser


def main(arguments: list[str]) -> int:
    """Run the command, and return its exit status."""
    parser = _parser()
    options = vars(parser.parse_args(arguments))
    source, out, experiment, seed = (options.pop(n) for n in ("file", "out", "experiment", "seed"))
    chosen = {name: options.pop(name) for name in ("method", "network", "set", "config_dir")}
    if source is None:
        parser.error("Name the file to learn from, or an audit's folder.")

    from bnnoise.data.io.sources import printable
    from bnnoise.model.fitting import fit_audited
    from bnnoise.model.pixels import learns_from_pixels, with_pixels
    from bnnoise.model.saving import check_folder
    from bnnoise.model.trial import check_saveable
    from bnnoise.study.user_code import is_library
    from bnnoise.sweep.single_method import method_maker
    from bnnoise.tracking.audits import tags_of
    from bnnoise.tracking.models import log_model, serving_command
    from bnnoise.tracking.store import Store

    with (
        parallel.allow_workers(options.pop("workers"), fork=True),
        method_maker(
            chosen["method"], chosen["set"], chosen["config_dir"], chosen["network"]
        ) as make_method,
    ):
        # This checks the settings at once. Only the table shows for which task the method is made.
        classifier = make_method(None)
        if options["embedder"] and not options["device"]:
            options["device"] = getattr(classifier, "device", None)
        of_pixels = learns_from_pixels(classifier, options)
        for_audit = options | {"image_size": None} if of_pixels else dict(options)
        dataset, run_audit = _prepare_audit(source, seed, for_audit, parser)
        classifier = make_method(dataset.task)
        inputs = with_pixels(dataset, options["image_size"]) if of_pixels else dataset
        check_folder(out)
        check_saveable(classifier, inputs)
        store = Store()
        store.open()
        experiment_id = store.experiment_id(experiment)
        audit = run_audit()
        print(f"\nVerdict: {audit.verdict_in_words}. {audit.headline}")
        for warning in audit.warnings:
            print(f"Warning: {warning}")
        model = fit_audited(audit, chosen["method"], classifier, seed, inputs=inputs)
        files = model.save(out)
        trusted = _names_to_trust(out)
        needs_folder = chosen["config_dir"] and not all(map(is_library, trusted))
    modules = Path(chosen["config_dir"]).expanduser() if needs_folder else None
    *_, page = files
    print(f"\n{model.summary()}\n\nWrote the model in {out}, with its page {page}. To use it, run:")
    print(f"  {printable(_predict_command(out, trusted, modules))}")
    params = {f"data.{name}": value for name, value in options.items()} | chosen
    params |= {"data.path": source, "seed": seed}
    texts = {name: printable(str(value)) for name, value in params.items()}
    name = f"fit-{model.method}-{audit.dataset.name}"
    address = log_model(store, experiment_id, model, files, name, texts, tags_of(audit))
    print(f"To serve it: {serving_command(address, trusted, modules)}")
    return 0


def _predict_command(folder: Path, trusted: list[str], config_dir: Path | None) -> str:
    words = ["bnnoise", "predict", str(folder), "NEW_FILE"]
    if trusted:
        words += ["--trust", *trusted]
    if config_dir:
        words += ["--config-dir", str(config_dir)]
    return shlex.join(words)


def _names_to_trust(folder: Path) -> list[str]:
    """Return what `--trust` must name for the model in this folder."""
    from bnnoise.model.loading import load_model
    from bnnoise.model.trust import Untrusted

    try:
        load_model(folder)
    except Untrusted as error:
        return error.names
    return []


def _prepare_audit(
    source: str, seed: int, options: dict[str, Any], parser: argparse.ArgumentParser
) -> tuple["Dataset", Callable[[], "AnyAudit"]]:
    """Read the table or the saved audit, and return its rows with a call that audits them.

    The slow work waits for that call, so that a bad folder, store or method is refused before it.
    """
    from bnnoise.audit.folder import audit_in, load_audit, note_on_another_table, saved_ledger
    from bnnoise.audit.review.record import clean_name
    from bnnoise.audit.run import read_inputs
    from bnnoise.data.io.image_folders import has_images
    from bnnoise.model.fitting import check_features

    reviewed = options.pop("reviewed") or []
    folder, reviewer = options.pop("audit"), clean_name(options.pop("reviewer"))
    if folder and not folder.is_dir():
        raise InputError(f"There is no audit in {folder}. Check --audit.")
    saved = audit_in(Path(source)) if Path(source).is_dir() else None
    if saved or (Path(source).is_dir() and not has_images(Path(source))):
        given = options | {"audit": folder}
        too_late = [name for name, value in given.items() if value != parser.get_default(name)]
        if too_late:
            flag = too_late[0].replace("_", "-")
            raise InputError(f"The audit has read its table already. Leave --{flag} out.")
        audited = saved or load_audit(source)
        print(audited.dataset.describe())
        return audited.dataset, lambda: _with_sheets(audited, Path(source), reviewed, reviewer)
    review_folder = folder or Path("audit")
    previous = audit_in(review_folder)
    inputs = read_inputs(source, reviewed=reviewed, previous=previous, must_match=False, **options)
    print(inputs.dataset.describe())
    check_features(inputs.dataset)
    if previous and previous.reviewed_rows and not inputs.previous:
        print(f"  {note_on_another_table(previous, review_folder)}")

    def run_audit() -> "AnyAudit":
        audit = inputs.audited(seed=seed)
        audit = audit.with_ledger(saved_ledger(audit, review_folder))
        if audit.ledger.answers or folder:
            answers = counted(len(audit.ledger.answered[0]), "answer")
            print(f"  The review in {review_folder} has {answers} for this table.")
        return _with_sheets(audit, review_folder if inputs.previous else None, reviewed, reviewer)

    return inputs.dataset, run_audit


def _with_sheets(
    audit: "AnyAudit", folder: Path | None, reviewed: list[str], reviewer: str
) -> "AnyAudit":
    """Add the sheets' answers, and name any filled-in sheet in the folder that is left unused."""
    from bnnoise.audit.folder import unused_answers

    if reviewed:
        with printed_warnings():
            audit = audit.with_answers(reviewed, reviewer=reviewer)
    for note in unused_answers(audit, folder) if folder else []:
        print(f"  Warning: {note}")
    return audit
