"""The two jobs for which people wait, each beside what they would otherwise run.

    python benchmarks/waiting.py audit --tables FOLDER
    python benchmarks/waiting.py predict

Both sides of a ratio run in this process, one after the other, with their libraries imported.
"""

import argparse
import time
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from common import scratch, tables
from scale import write_table
from sklearn.ensemble import HistGradientBoostingClassifier
from threadpoolctl import threadpool_limits

import bnnoise
from audit import cleanlab_on, inject
from bnnoise import parallel
from bnnoise.audit.run import read_inputs
from bnnoise.cli import predict as predict_command
from bnnoise.data.splitting import stratified_positions
from bnnoise.inference.cross_fitting import FOLDS, fold_numbers
from bnnoise.model import class_fitting

PLAIN_PART_ROWS = 50_000


def seconds(job: Callable[[], object]) -> float:
    started = time.perf_counter()
    job()
    return time.perf_counter() - started


def cleanlab_with_boosting(data: bnnoise.Dataset) -> None:
    """Five folds of early-stopped boosting at scikit-learn's settings, on all allowed threads."""
    rng = np.random.default_rng(0)
    folds = fold_numbers(data.labels, rng, data.row_hashes, None)
    probabilities = np.zeros((len(data.classes), len(data)))
    for fold in range(FOLDS):
        own, encoder, y = folds == fold, bnnoise.Encoder(), data.labels[folds != fold]
        X = encoder.fit_transform(data.features[~own], y)
        held = stratified_positions(y, rng, np.arange(len(y))) >= 0.9
        held &= np.isin(y, y[~held])
        model = HistGradientBoostingClassifier(early_stopping=True, random_state=0)
        model.fit(X[~held], y[~held], X_val=X[held], y_val=y[held])
        found = model.predict_proba(encoder.transform(data.features[own]))
        probabilities[np.ix_(model.classes_, own)] = found.T
    cleanlab_on(probabilities, data.labels)


def audit_as_the_command_does(data: bnnoise.Dataset, cores: int) -> None:
    with parallel.allow_workers(cores, fork=True):
        read_inputs(data, cells=False).audited(progress=False)


def audits(options: argparse.Namespace) -> None:
    """With 20% of each table's labels flipped at random."""
    rng = np.random.default_rng(options.seed)
    noisy = [
        replace(clean, labels=inject(clean, "uniform", 0.2, rng))
        for clean in tables(options.tables, "class")
    ]
    # An OpenMP pool does not survive a fork, so every audit runs before cleanlab starts one.
    sides = {"audit": partial(audit_as_the_command_does, cores=options.cores)}
    sides["cleanlab"] = cleanlab_with_boosting
    audit_as_the_command_does(min(noisy, key=len), 1)
    times = pd.DataFrame(index=[data.name for data in noisy])
    for name, job in sides.items():
        with threadpool_limits(options.cores):
            job(min(noisy, key=len))
            times[name] = [seconds(partial(job, data)) for data in noisy]
    ratios = times["audit"] / times["cleanlab"]
    print(times.assign(ratio=ratios).round(2).to_string())
    print(f"Geometric mean {np.exp(np.log(ratios).mean()):.2f}, and totals:", *times.sum().round())


def predict_in_own_libraries(model: bnnoise.NoiseAware, file: Path) -> None:
    """Read with pandas, and run each fold's encoder, trees, boosting and network as fitted."""
    table = pd.read_csv(file).drop(columns="class")
    table = table.astype(dict.fromkeys(table.select_dtypes("str"), "category"))
    for start in range(0, len(table), PLAIN_PART_ROWS):
        for fold in model.folds_:
            X = fold.encoder.coding_.write(table[start : start + PLAIN_PART_ROWS])
            for each in fold.models.values():
                each.predict_proba(X)


def predictions(options: argparse.Namespace) -> None:
    """The default model, fitted on 5,000 rows of 100 columns. Both sides have one thread."""
    parallel.use_one_thread()
    with scratch() as folder, parallel.one_thread():
        write_table(folder / "training.csv", 5000, 100)
        write_table(folder / "new.csv", options.rows, 100)
        export = class_fitting.export_predictor
        with patch.object(class_fitting, "export_predictor", wraps=export) as exported:
            bnnoise.fit_table(folder / "training.csv", "class").save(folder / "model")
        fitted, file = exported.call_args.args[0], folder / "new.csv"
        arguments = [str(folder / "model"), str(file), "--out", str(folder / "predictions.csv")]
        ours = seconds(partial(predict_command.main, arguments))
        plain = seconds(partial(predict_in_own_libraries, fitted, file))
    print(f"predict: {ours:.0f} s. Plain: {plain:.0f} s. Ratio: {ours / plain:.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=["audit", "predict"])
    parser.add_argument("--tables", type=Path, default="tables")
    parser.add_argument("--cores", type=int, default=1)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--rows", type=int, default=1_000_000)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    {"audit": audits, "predict": predictions}[args.job](args)
