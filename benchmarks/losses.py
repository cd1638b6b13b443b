"""Ways to train under wrong labels, on clean test rows: losses, posteriors and stacks.

    python benchmarks/losses.py FOLDER

Results are appended to a file as they come, so the same command resumes.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from common import RESULTS, resumed, tables
from sklearn.base import clone
from threadpoolctl import threadpool_limits

import bnnoise
from bnnoise.evaluation.metrics import score
from bnnoise.study.run import streams

TRAINING_ROWS, KINDS = 5000, ("none", "uniform", "uneven")
METHODS = {
    "mcd": bnnoise.MCDropout(),
    "mcd, flips": bnnoise.MCDropout(loss="flips"),
    "mcd, gce": bnnoise.MCDropout(loss="gce"),
    "mcd, smoothing": bnnoise.MCDropout(loss="smoothing"),
    "bbb": bnnoise.BayesByBackprop(),
    "bbb, flips": bnnoise.BayesByBackprop(loss="flips"),
    "vi": bnnoise.MeanFieldVI(),
    "vi, flips": bnnoise.MeanFieldVI(loss="flips"),
    "coteaching": bnnoise.CoTeaching(),
    "swag": bnnoise.SWAG(),
    "sgmcmc": bnnoise.SGMCMC(),
    "hypernet": bnnoise.BayesByHypernet(),
}


def noise(kind: str, classes: int) -> bnnoise.Noise:
    """Uneven noise is pair noise; or class noise for two classes, whose pair noise is uniform."""
    if kind == "uneven":
        return bnnoise.Noise(type="labels", labels="pair" if classes > 2 else "class", rate=0.3)
    return bnnoise.Noise(type="labels", rate=0.4 * (kind == "uniform"))


def trial(data: bnnoise.Dataset, kind: str, method: str, seed: int) -> dict[str, object]:
    warnings.simplefilter("ignore")
    split_rng, noise_rng, _ = streams(seed)
    train, test = bnnoise.split(data, split_rng, train_size=TRAINING_ROWS)
    corruption, encoder = (
        bnnoise.corrupt(train, noise(kind, len(data.classes)), noise_rng),
        bnnoise.Encoder(),
    )
    X, y = (
        encoder.fit_transform(corruption.dataset.features, corruption.dataset.labels),
        corruption.dataset.labels,
    )
    with threadpool_limits(1):
        started = time.process_time()
        model = clone(METHODS[method]).set_params(random_state=seed).fit(X, y)
        seconds = time.process_time() - started
        draws = np.zeros((1, len(test), len(data.classes)))
        draws[0][:, model.classes_] = model.predict_proba(encoder.transform(test.features))
    metrics = score(bnnoise.Predictive.from_draws(draws, test.labels))
    row = {"table": data.name, "kind": kind, "method": method, "seed": seed, "seconds": seconds}
    error = abs(getattr(model, "noise_rate_", np.nan) - corruption.labels_changed.mean())
    return row | {
        "accuracy": 100 * metrics["accuracy"],
        "ece": metrics["ece"],
        "rate error": 100 * error,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument("--seeds", nargs="+", type=int, default=[10])
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("--results", type=Path, default=RESULTS / "losses.jsonl")
    args = parser.parse_args()
    read = list(tables(args.folder, "class"))
    wanted = {
        (data.name, kind, method, seed): (data, kind, method, seed)
        for seed in args.seeds
        for method in args.methods
        for data in read
        for kind in KINDS
    }
    rows = pd.DataFrame(
        resumed(trial, wanted, ("table", "kind", "method", "seed"), args.results, args.jobs)
    )
    figures = rows.pivot_table(
        ["accuracy", "ece", "rate error", "seconds"], "method", "kind", sort=False
    )
    print(figures.round(3).to_string())


if __name__ == "__main__":
    main()
