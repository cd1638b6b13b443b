"""Imported only by the process that workers fork from. See `process.preloading`."""

import os
import shutil
import time
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name

from bnnoise.memory import lasting_objects
from bnnoise.sweep.process import PRELOAD_ORDER


def _ordered() -> list[str]:
    command, _, file = os.environ[PRELOAD_ORDER].partition(" ")
    while not Path(file).exists() and os.getppid() == int(command):
        time.sleep(0.01)
    names = Path(file).read_text().split() if Path(file).exists() else []
    shutil.rmtree(Path(file).parent, ignore_errors=True)
    return names


with lasting_objects():
    for module in ("bnnoise.sweep.worker", "bnnoise.study.artifacts"):
        import_module(module)
    import_module("matplotlib.backends.backend_agg")
    for name in _ordered():
        # The run reports a module that does not load.
        with suppress(Exception):
            import_module(getattr(resolve_name(name), "engine", name))
