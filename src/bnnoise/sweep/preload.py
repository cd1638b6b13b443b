"""Imported only by the process that workers fork from. See `process.preloading`."""

import os
import shutil
import time
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name

from bnnoise.memory import importing
from bnnoise.sweep.process import PRELOAD_ORDER


def _ordered() -> list[str]:
    command, _, file = os.environ[PRELOAD_ORDER].partition(" ")
    while not Path(file).exists() and os.getppid() == int(command):
        time.sleep(0.01)
    names = Path(file).read_text().split() if Path(file).exists() else []
    shutil.rmtree(Path(file).parent, ignore_errors=True)
    return names


with importing():
    for module in ("bnnoise.sweep.worker", "bnnoise.study.artifacts"):
        import_module(module)
    import_module("matplotlib.backends.backend_agg")
    import_module("hydra.core.plugins").Plugins.instance()
for name in _ordered():
    # With numba, ArviZ takes a second to compile the helpers of its plots as PyMC imports it.
    unneeded = ["numba"] * name.startswith("bnnoise.")
    # The run reports a module that does not load.
    with suppress(Exception), importing(without=unneeded):
        import_module(getattr(resolve_name(name), "engine", name))
