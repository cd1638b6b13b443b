"""The audit of images and other dense vectors, beside cleanlab on the same vectors.

    python benchmarks/dense.py FOLDER... --inject FILE.npz

Each FOLDER has `table.csv` and `truth.csv`, as for `review.py`. A column `image` holds paths. The
labels of each FILE are taken as true. Results are appended to a file as they come, so the same
command resumes.
"""

import argparse
import time
from contextlib import nullcontext
from dataclasses import replace
from itertools import product
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from cleanlab.filter import find_label_issues
from cleanlab.rank import get_label_quality_scores
from common import RESULTS, resumed
from real_tables import real
from review_cases import Table
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, f1_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from threadpoolctl import threadpool_limits

import bnnoise
from bnnoise.data.read_options import DEFAULT_IMAGE_EMBEDDER
from bnnoise.methods.base_models import dense
from review import BATCH, answered, measure, share_left

OF_FOLDERS = "real", "real, ordinary models", "uniform", "clean"
INJECTED = "uniform", "pair", "clean"
INJECTED_ROWS, PAIR_RATE, UNIFORM_RATE = 2000, 0.3, 0.2
PENALTIES = 0.0003, 0.001, 0.003, 0.01, 0.03
FILTERS = (
    "prune_by_noise_rate",
    "prune_by_class",
    "both",
    "confident_learning",
    "predicted_neq_given",
)
RANKINGS = "self_confidence", "normalized_margin", "confidence_weighted_entropy"


def labelled(path: Path, labels: str, seed: int) -> tuple[bnnoise.Dataset, np.ndarray]:
    """The rows under the labels of that name, and their true classes."""
    rng = np.random.default_rng(seed)
    if path.is_file():
        data = bnnoise.load_table(path)
        data = data.take(np.sort(rng.permutation(len(data))[:INJECTED_ROWS]))
        truth = data.labels
    elif "image" in pd.read_csv(path / "table.csv", nrows=0):
        data, truth = real(path, image="image", embedder=DEFAULT_IMAGE_EMBEDDER)
    else:
        data, truth = real(path)
    if labels.startswith("real"):
        return data, truth
    count, classes = len(data), len(data.classes)
    rate = {"clean": 0, "uniform": UNIFORM_RATE, "pair": PAIR_RATE}[labels]
    steps = 1 if labels == "pair" else rng.integers(1, classes, count)
    flipped = np.where(rng.random(count) < rate, (truth + steps) % classes, truth)
    return replace(data, labels=flipped), truth


def of_the_audit(audit: bnnoise.Audit, wrong: np.ndarray) -> dict[str, float]:
    """Its flags are the rows that it says are worth checking, from the top of its list."""
    flags = np.isin(np.arange(len(wrong)), audit.suspects[: audit.worth_checking])
    found = {"truth": wrong.mean(), **audit.noise_rate._asdict(), "flagged": flags.mean()}
    found["noisy"] = audit.verdict == "noisy"
    if not wrong.any():
        return found
    probabilities = np.sort(audit.probabilities.mean(0), axis=0)
    fifths = pd.qcut(probabilities[-1] / probabilities[-2], 5, labels=False)
    return found | {
        "precision": average_precision_score(wrong[audit.suspects], -np.arange(len(wrong))),
        "F1": f1_score(wrong, flags),
        "F1 of p_wrong > 0.5": f1_score(wrong, audit.estimate.p_wrong > 0.5),
        "wrong in the surest fifth": wrong[fifths == 4].mean(),
        "wrong in the least sure fifth": wrong[fifths == 0].mean(),
    }


def logistic_probabilities(data: bnnoise.Dataset, seed: int) -> list[np.ndarray]:
    """Out of fold, for each of the penalties."""
    X, folds = bnnoise.Encoder().fit_transform(data.features), StratifiedKFold(5, shuffle=True)
    folds.random_state = seed
    models = (LogisticRegression(C=penalty, max_iter=300) for penalty in PENALTIES)
    return [cross_val_predict(m, X, data.labels, cv=folds, method="predict_proba") for m in models]


def of_cleanlab(
    tried: list[np.ndarray], labels: np.ndarray, truth: np.ndarray, budget: int
) -> dict[str, float]:
    """Each figure under the settings that are best for it by the truth, which no user could find.

    The default filter's figures are for the probabilities that predict the given labels best.
    """
    wrong, rows = labels != truth, np.arange(len(labels))
    tried = [each.astype(float) / each.sum(1, keepdims=True, dtype=float) for each in tried]
    likeliest = max(tried, key=lambda each: np.log(each[rows, labels] + 1e-12).mean())
    usual = find_label_issues(labels, likeliest, n_jobs=1)
    found = {"flagged, default filter": usual.mean()}
    if not wrong.any():
        return found
    precisions, scores, left = [], [], []
    for chances in tried:
        flags = [find_label_issues(labels, chances, filter_by=each, n_jobs=1) for each in FILTERS]
        qualities = [get_label_quality_scores(labels, chances, method=each) for each in RANKINGS]
        precisions += [average_precision_score(wrong, -quality) for quality in qualities]
        scores += [f1_score(wrong, each) for each in flags]
        # The reviewer gets the top rows, and the other flags are relabelled or left alone.
        starts = [labels, *(np.where(each, chances.argmax(1), labels) for each in flags)]
        for start, quality in product(starts, qualities):
            unreviewed = np.argsort(quality)[budget:]
            left.append((start != truth)[unreviewed].sum() / len(labels))
    best = {"precision": max(precisions), "F1": max(scores), "left": min(left)}
    return found | best | {"F1, default filter": f1_score(wrong, usual)}


def of_reviews(start: bnnoise.Audit, truth: np.ndarray, seeds: range) -> dict[str, float]:
    fixed = Table(start, truth).fresh().audit
    for _ in range(start.budget // BATCH):
        fixed = answered(fixed, truth, goal="fix")
    reviews = pd.DataFrame(measure(Table(start, truth).fresh().audit, truth, k) for k in seeds)
    means = reviews[
        ["covers", "covers if stopped", "width", "error", "left after measuring"]
    ].mean()
    return means.to_dict() | {"left after fixing": share_left(fixed, truth)}


def trial(path: Path, labels: str, seed: int, repeats: int) -> dict[str, object]:
    data, truth = labelled(path, labels, seed)
    is_ablation = labels.endswith("ordinary models")
    with threadpool_limits(1):
        began = time.process_time()
        with patch.object(dense, "FEWEST_COLUMNS", np.inf) if is_ablation else nullcontext():
            audit = bnnoise.audit_labels(data, seed=seed, progress=False)
            found = of_the_audit(audit, data.labels != truth)
        found["CPU seconds"] = time.process_time() - began
        if labels == "real":
            found |= of_reviews(audit, truth, range(seed * repeats, (seed + 1) * repeats))
        if not is_ablation:
            peers = {
                "cleanlab": logistic_probabilities(data, seed),
                "cleanlab on the audit's models": [audit.probabilities.mean(0).T],
            }
            for peer, tried in peers.items():
                figures = of_cleanlab(tried, data.labels, truth, audit.budget)
                found |= {f"{peer}: {name}": figure for name, figure in figures.items()}
    keys = {"table": path.stem, "labels": labels, "seed": seed}
    return keys | {name: float(figure) for name, figure in found.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path)
    parser.add_argument("--inject", nargs="*", type=Path, default=[])
    parser.add_argument("--labels", nargs="*", choices=[*OF_FOLDERS, "pair"], help="only these")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--repeats", type=int, default=20, help="reviews for each seed")
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("--results", type=Path, default=RESULTS / "dense.jsonl")
    args = parser.parse_args()
    cases = [*product(args.folders, OF_FOLDERS), *product(args.inject, INJECTED)]
    wanted = {
        (path.stem, labels, seed): (path, labels, seed, args.repeats)
        for seed, (path, labels) in product(range(args.seeds), cases)
        if not args.labels or labels in args.labels
    }
    key = "table", "labels", "seed"
    rows = pd.DataFrame(resumed(trial, wanted, key, args.results, args.jobs, repeats=args.repeats))
    for table, own in rows.groupby("table"):
        figures = own.drop(columns=["table", "seed"]).groupby("labels").agg(["mean", "std"])
        print(f"\n{table}\n{figures.stack().T.round(3).to_string()}")


if __name__ == "__main__":
    main()
