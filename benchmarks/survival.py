"""Kills a sweep at twenty random moments, and starts eight at once on a fresh store.

Both must leave exactly the figures of an undisturbed sweep. Exits with 1 if not.
"""

import os
import random
import signal
import subprocess
import sys
from collections import Counter
from contextlib import suppress
from pathlib import Path

from common import BNNOISE, measure, scratch

from bnnoise.tracking.store import Store

SWEEP = [
    *BNNOISE,
    "train",
    "-m",
    "data=wine",
    "method=mcd,bbb",
    "seed=range(4)",
    "noise.rate=0,0.2,0.4",
]


def start(folder: Path) -> subprocess.Popen[bytes]:
    return subprocess.Popen(SWEEP, cwd=folder, stdout=subprocess.DEVNULL, start_new_session=True)


def contents(folder: Path) -> tuple[list[tuple[str, ...]], Counter[str]]:
    runs = Store(f"sqlite:///{folder}/mlruns/mlflow.db").runs("bnnoise")
    finished = [run for run in runs if run.status == "FINISHED"]
    figures = sorted((*sorted(run.params.values()), str(run.metrics["nll"])) for run in finished)
    return figures, Counter(run.status for run in runs)


def kills(folder: Path, seconds: float) -> None:
    """Later kills come later, so that they cover the store's creation and then the runs."""
    moments = random.Random(0)
    for moment in sorted(moments.uniform(0.15, 0.6) * seconds for _ in range(20)):
        process = start(folder)
        with suppress(subprocess.TimeoutExpired):
            process.wait(moment)
            print("A sweep finished before its kill.")
            continue
        moments.choice([os.kill, os.killpg])(process.pid, signal.SIGKILL)
        process.wait()
    measure(SWEEP, folder)


def starts(folder: Path, seconds: float) -> None:
    if any(process.wait() for process in [start(folder) for _ in range(8)]):
        sys.exit("A command failed.")


if __name__ == "__main__":
    with scratch() as folder:
        seconds, _ = measure(SWEEP, folder)
        expected, _ = contents(folder)
    for trial in (kills, starts):
        with scratch() as folder:
            trial(folder, seconds)
            figures, states = contents(folder)
        print(f"{trial.__name__}: {dict(states)}, same figures: {figures == expected}", flush=True)
        if figures != expected or states["RUNNING"]:
            sys.exit(1)
