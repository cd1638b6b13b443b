"""What the benchmarks share."""

import json
import os
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import numpy as np
import psutil
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

from bnnoise import Dataset, Encoder, Noise, corrupt, load_table, split
from bnnoise.data.encoders.encoder import Encoding
from bnnoise.data.io.sources import tables_in

RESULTS = Path(__file__).parent / "results"
BNNOISE = [sys.executable, "-m", "bnnoise"]
STUDY = [*BNNOISE, "train", "-m", "method=mcd,bbb,vi", "noise.rate=0,0.1,0.2,0.3,0.4,0.5"]


def tables(folder: Path, target: str) -> Iterator[Dataset]:
    return (load_table(path, target) for path in tables_in(folder))


mushroom = cache(load_table)


def mushroom_rows(rate: float, encoding: Encoding) -> tuple[np.ndarray, ...]:
    """Noisy training inputs and labels, and clean test inputs and labels."""
    rng, encoder = np.random.default_rng(0), Encoder(encoding)
    train, test = split(mushroom(), rng, stratify=False)
    noisy = corrupt(train, Noise(rate=rate), rng).dataset
    x = encoder.fit_transform(noisy.features, noisy.labels)
    return x, noisy.labels, encoder.transform(test.features), test.labels


def quietly(trial: Callable[..., dict], *arguments: object) -> dict:
    """A trial's row as plain values, from one thread and without warnings."""
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        row = trial(*arguments)
    return {key: each.item() if isinstance(each, np.generic) else each for key, each in row.items()}


def resumed(
    trial: Callable[..., dict],
    wanted: dict[tuple, tuple],
    key: tuple[str, ...],
    file: Path,
    jobs: int,
    **options: object,
) -> list[dict]:
    """Each trial's row. `wanted` maps the row's values under `key` to the trial's arguments.

    Earlier commands' rows join them, if they had the same `options` and one of the same seeds.
    """
    file.parent.mkdir(parents=True, exist_ok=True)
    file.touch()
    rows = [json.loads(line) for line in file.read_text().splitlines()]
    rows = [row for row in rows if row.pop("options", None) == options]
    if "seed" in key:
        seeds = {at[key.index("seed")] for at in wanted}
        rows = [row for row in rows if row["seed"] in seeds]
    done = {tuple(row[name] for name in key) for row in rows}
    waiting = [delayed(trial)(*arguments) for at, arguments in wanted.items() if at not in done]
    with file.open("a") as results:
        for row in Parallel(jobs, return_as="generator_unordered")(waiting):
            rows.append(row)
            print(json.dumps(row | {"options": options}), file=results, flush=True)
    return rows


@contextmanager
def scratch() -> Iterator[Path]:
    """An empty folder, with an embedded store of its own."""
    os.environ.pop("MLFLOW_TRACKING_URI", None)
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


def measure(command: list[str], folder: Path, **environment: str) -> tuple[float, float]:
    """A command's seconds, and the most gigabytes that any one of its processes held."""
    started, most = time.perf_counter(), 0
    process = psutil.Popen(
        command, cwd=folder, env=os.environ | environment, stdout=subprocess.DEVNULL
    )
    while True:
        with suppress(psutil.Error):
            family = [process, *process.children(recursive=True)]
            most = max(most, *(each.memory_info().rss for each in family))
        with suppress(psutil.TimeoutExpired):
            if status := process.wait(0.25):
                raise subprocess.CalledProcessError(status, command)
            return time.perf_counter() - started, most / 1e9
