"""`bnnoise train`"""

import argparse
import sys
from collections import Counter
from contextlib import nullcontext
from pathlib import Path

from hydra._internal.utils import get_args_parser
from hydra.types import RunMode
from omegaconf import DictConfig

from bnnoise.cli.composition import Composer, plain_errors
from bnnoise.cli.process import preloading, use_one_thread
from bnnoise.errors import InputError


def main(arguments: list[str]) -> int:
    use_one_thread()
    parser = get_args_parser()
    parser.prog = "bnnoise train"
    flags = parser.parse_intermixed_args(arguments)
    if flags.config_path or flags.config_name or flags.experimental_rerun:
        raise InputError("To use config files of your own, name their folder with --config-dir.")
    config_dir = Path(flags.config_dir).absolute() if flags.config_dir else None
    if config_dir and not config_dir.is_dir():
        raise InputError(f"There is no folder {config_dir}. Check --config-dir.")
    # A user's own method may be a module in the config folder, or beside it.
    import_paths = [str(config_dir), str(config_dir.parent)] if config_dir else []
    sys.path += import_paths
    with plain_errors():
        composer = Composer(flags.overrides, config_dir)
        if _informed(composer, parser, flags):
            return 0
        config, runs = composer.sweep(flags.multirun)
        launcher = config.hydra.launcher
        parallel = config.hydra.mode == RunMode.MULTIRUN and launcher.get("n_jobs", 1) != 1
        with preloading(composer.method_targets(runs)) if parallel else nullcontext():
            return _train(composer, config, runs, import_paths)


def _informed(
    composer: Composer, parser: argparse.ArgumentParser, flags: argparse.Namespace
) -> bool:
    """Answers Hydra's own flags, such as --help and --cfg."""
    hydra, overrides = composer.hydra, composer.arguments
    if flags.help:
        hydra.app_help("config", parser, flags)
    elif flags.hydra_help:
        hydra.hydra_help("config", parser, flags)
    elif flags.cfg:
        hydra.show_cfg("config", overrides, flags.cfg, flags.package, flags.resolve)
    elif flags.info:
        hydra.show_info(flags.info, "config", overrides)
    elif flags.shell_completion:
        hydra.shell_completion("config", overrides)
    else:
        return False
    return True


def _train(
    composer: Composer, config: DictConfig, runs: list[list[str]], import_paths: list[str]
) -> int:
    from bnnoise.cli.launching import Sweep, outcome_line
    from bnnoise.cli.planning import check_tables, compose_jobs
    from bnnoise.cli.preparation import read_table
    from bnnoise.cli.worker import perform
    from bnnoise.tracking.store import Store

    read_table.cache_clear()
    jobs, store = compose_jobs(composer, runs), Store()
    # A server is tried before a long read. The embedded store is made only for good input.
    if not store.database:
        store.open()
    jobs = check_tables(jobs)
    if store.database:
        store.open()
    names = {job.settings.tracking.experiment for job in jobs}
    finished = {name: store.finished(store.experiment_id(name)) for name in names}
    waiting = [
        job
        for job in jobs
        if job.settings.rerun
        or (job.key, job.code) not in finished[job.settings.tracking.experiment]
    ]
    if skipped := len(jobs) - len(waiting):
        print(f"Skipping {skipped} of {len(jobs)} runs: already finished. rerun=true repeats them.")

    outcomes = []
    if len(waiting) == 1 and config.hydra.mode != RunMode.MULTIRUN:
        outcomes = [perform(waiting[0].settings, store)]
        print(outcome_line(waiting[0], outcomes[0]))
    elif waiting:
        read_table.cache_clear()
        outcomes = Sweep(waiting, store).run(composer.hydra, config, import_paths)

    states = Counter(outcome.state for outcome in outcomes)
    print(
        f"{states['finished']} finished, {skipped + states['skipped']} skipped, "
        f"{states['failed']} failed. The runs are in {store}."
    )
    for job, outcome in zip(waiting, outcomes, strict=True):
        if outcome.state == "failed":
            print(f"{outcome_line(job, outcome)} [{' '.join(job.overrides)}]", file=sys.stderr)
    if states["failed"]:
        print("A run keeps its traceback.txt. The same command tries them again.", file=sys.stderr)
    return int(states["failed"] > 0)
