"""The 18-run command beside a plain script, and each method beside its peer.

    make peers && .venv/bin/python benchmarks/speed.py

Run it on an otherwise idle machine. Every ratio compares figures from this one run.
"""

import argparse
import json
import os
import subprocess
import sys
from contextlib import chdir
from pathlib import Path

import pandas as pd
from common import BNNOISE, STUDY, measure, scratch

import bnnoise

HERE = Path(__file__).resolve().parent


def command() -> None:
    plain = [sys.executable, str(HERE / "plain_study.py")]
    with scratch() as folder:
        # Both sides start with a warm compile cache.
        measure([*BNNOISE, "train", "method=vi", "method.steps=40"], folder)
        warm = "import plain_study as p; p.vi(*p.mushroom_rows(0, 'codes')[:3])"
        measure([sys.executable, "-c", warm], folder, PYTHONPATH=str(HERE))
    with scratch() as folder:
        baseline, _ = measure(plain, folder)
        seconds, gigabytes = measure(STUDY, folder)
        again, _ = measure(STUDY, folder)
    print(f"plain script: {baseline:.0f} s")
    print(f"the command: {seconds:.1f} s, {baseline / seconds:.1f} times as fast")
    print(f"its largest process: {gigabytes:.2f} GB")
    print(f"the command again: {again:.1f} s, {again / baseline:.3f} of the plain script's time")


def release(checkout: Path, repeats: int = 3) -> None:
    """The command and `run_sweep` beside the command of another version, taking turns."""
    settings = {"method": ["mcd", "bbb", "vi"], "noise.rate": [0, 0.1, 0.2, 0.3, 0.4, 0.5]}
    ways = {
        "the other version": (STUDY, {"PYTHONPATH": str(checkout.resolve() / "src")}),
        "the command": (STUDY, {}),
        "run_sweep": ([sys.executable, "-c", f"import bnnoise; bnnoise.run_sweep({settings})"], {}),
    }
    seconds, accuracies = {name: [] for name in ways}, set()
    for _ in range(repeats):
        for name, (arguments, environment) in ways.items():
            with scratch() as folder, chdir(folder):
                seconds[name].append(measure(arguments, folder, **environment)[0])
                accuracies.add(tuple(bnnoise.load_runs()["accuracy"]))
    medians = pd.DataFrame(seconds).median()
    print(pd.DataFrame({"seconds": medians, "ratio": medians / medians.iloc[0]}).round(2))
    print(seconds, "The accuracies", "are the same." if len(accuracies) == 1 else "differ.")


def methods() -> None:
    def run(*arguments: str, **environment: str) -> dict[str, dict[str, float]]:
        script = [sys.executable, str(HERE / "peers.py"), *arguments]
        return json.loads(subprocess.check_output(script, env=os.environ | environment))

    one_thread = "--xla_cpu_multi_thread_eigen=false intra_op_parallelism_threads=1"
    found = run("mcd") | run("bbb") | run("vi", XLA_FLAGS=one_thread)
    # The first of these fills numba's cache.
    for _ in range(2):
        found["vi without a compiler"] = run("vi", "--alone", PYTENSOR_FLAGS="cxx=")["vi"]
    print(pd.DataFrame(found).T.round(3).to_string())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["command", "methods"])
    parser.add_argument("--against", type=Path, help="only compare with this checkout's version")
    args = parser.parse_args()
    if args.against:
        release(args.against)
    for part in () if args.against else (command, methods):
        if args.only in (None, part.__name__):
            part()
