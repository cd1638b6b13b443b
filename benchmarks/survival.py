"""Kills a sweep at a hundred random moments, and starts eight at once on a fresh store.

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


def kills(folder: Path, seconds: float, most: int, moments: random.Random) -> int:
    """Kills the same command again and again, until it finishes. Returns the number of kills."""
    for count in range(most):
        process = start(folder)
        with suppress(subprocess.TimeoutExpired):
            process.wait(moments.uniform(0.2, 0.7) * seconds)
            return count
        moments.choice([os.kill, os.killpg])(process.pid, signal.SIGKILL)
        process.wait()
    measure(SWEEP, folder)
    return most


def check(trial: str, folder: Path, expected: list[tuple[str, ...]]) -> None:
    figures, states = contents(folder)
    print(f"{trial}: {dict(states)}, same figures: {figures == expected}", flush=True)
    if figures != expected or states["RUNNING"]:
        sys.exit(1)


if __name__ == "__main__":
    with scratch() as folder:
        seconds, _ = measure(SWEEP, folder)
        expected, _ = contents(folder)
    with scratch() as folder:
        if any(process.wait() for process in [start(folder) for _ in range(8)]):
            sys.exit("A command failed.")
        check("8 starts at once", folder, expected)
    left, moments = 100, random.Random(0)
    while left:
        with scratch() as folder:
            left -= (count := kills(folder, seconds, left, moments))
            check(f"{count} kills", folder, expected)
        # A machine that has grown less busy would outrun every kill.
        seconds *= 0.7 if count < 3 else 1
