"""What `noise_aware` owes to its noise model, and what to averaging several models.

    python benchmarks/ablation.py FOLDER

Each fit is scored twice on clean test rows: as it predicts, and as the plain mean of the models
that it cross-fitted. Results are appended to a file as they come, so the same command resumes.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from common import RESULTS, resumed, tables
from threadpoolctl import threadpool_limits

import bnnoise
from bnnoise.evaluation.metrics import score
from bnnoise.report.statistics import signed_rank
from bnnoise.study.run import streams

TRAINING_ROWS = 5000


def noise(kind: str, classes: int) -> bnnoise.Noise:
    """One-sided noise is pair noise, or with two classes flips out of the first class alone."""
    if kind == "uniform":
        return bnnoise.Noise(type="labels", rate=0.4)
    if classes > 2:
        return bnnoise.Noise(type="labels", labels="pair", rate=0.3)
    return bnnoise.Noise(type="labels", labels="class", class_rates=[0.4, 0])


def trial(data: bnnoise.Dataset, kind: str, seed: int) -> dict[str, object]:
    split_rng, noise_rng, _ = streams(seed)
    train, test = bnnoise.split(data, split_rng, train_size=TRAINING_ROWS)
    noisy = bnnoise.corrupt(train, noise(kind, len(data.classes)), noise_rng).dataset
    encoder = bnnoise.Encoder()
    X, X_test = (
        encoder.fit_transform(noisy.features, noisy.labels),
        encoder.transform(test.features),
    )
    with threadpool_limits(1):
        model = bnnoise.NoiseAware(random_state=seed).fit(X, noisy.labels)
        mean = np.mean([fold.probabilities(X_test) for fold in model.folds_], axis=(0, 1))
        predictions = {"noise_aware": model.predict_proba(X_test), "mean": mean.T}
    row = {"table": data.name, "kind": kind, "seed": seed}
    for name, known in predictions.items():
        draws = np.zeros((1, len(test), len(data.classes)))
        draws[0][:, model.classes_] = known
        metrics = score(bnnoise.Predictive.from_draws(draws, test.labels))
        row |= {name: 100 * metrics["accuracy"], f"{name} ece": metrics["ece"]}
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--target", default="class")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("--results", type=Path, default=RESULTS / "ablation.jsonl")
    args = parser.parse_args()
    wanted = {
        (data.name, kind, seed): (data, kind, seed)
        for data in tables(args.folder, args.target)
        for kind in ("uniform", "one-sided")
        for seed in args.seeds
    }
    rows = resumed(trial, wanted, ("table", "kind", "seed"), args.results, args.jobs)
    by_table = pd.DataFrame(rows).drop(columns="seed").groupby(["kind", "table"]).mean()
    for kind, figures in by_table.groupby("kind"):
        leads = (figures["noise_aware"] - figures["mean"]).round(10)
        print(f"{kind}, {len(leads)} tables:", figures.mean().round(3).to_dict())
        print(
            f"  ahead on {sum(leads > 0)}, behind on {sum(leads < 0)}, p = {signed_rank(leads):.4f}"
        )


if __name__ == "__main__":
    main()
