"""Where the command and `run_sweep` meet. It imports nothing heavy, so workers can start early."""

from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from bnnoise.sweep.composition import composing, is_multirun, is_search
from bnnoise.sweep.process import preloading
from bnnoise.sweep.progress import Progress
from bnnoise.tracking.scribe import scribing

if TYPE_CHECKING:
    from bnnoise.sweep.executing import Summary


def sweep(
    overrides: list[str], multirun: bool, config_dir: str | Path | None, progress: Progress
) -> "Summary":
    """Plans all runs, and does those that are not finished. `overrides` are in Hydra's grammar."""
    with composing(overrides, config_dir, multirun) as composer:
        config, runs = composer.sweep(multirun)
        if is_search(config):
            from bnnoise.sweep.searching import search

            return search(composer, config, progress)
        parallel = is_multirun(config) and config.hydra.launcher.get("n_jobs", 1) != 1
        with (
            preloading() if parallel else nullcontext() as preload,
            # A sweep's second core is taken, and its scribe starts once there is work.
            scribing() if not parallel else nullcontext(),
        ):
            from bnnoise.sweep.executing import execute

            return execute(composer, config, runs, progress, preload=preload)
