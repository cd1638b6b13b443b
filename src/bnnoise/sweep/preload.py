"""Imported only by the process that workers fork from. See `process.preloading`."""

import os
import shutil
import time
from pathlib import Path

from bnnoise.sweep.process import PRELOAD_ORDER, import_for_workers, import_methods


def _ordered() -> list[str]:
    command, _, file = os.environ[PRELOAD_ORDER].partition(" ")
    while not Path(file).exists() and os.getppid() == int(command):
        time.sleep(0.01)
    names = Path(file).read_text().split() if Path(file).exists() else []
    shutil.rmtree(Path(file).parent, ignore_errors=True)
    return names


import_for_workers()
import_methods(_ordered())
