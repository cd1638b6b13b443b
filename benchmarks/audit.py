"""The audit beside cleanlab, and beside reading the rate from a model's spread.

    python benchmarks/audit.py FOLDER

Injects each kind of label noise into each table and into Mushroom. The injected flips are the
truth. Results are appended to a file as they come, so the same command resumes.
"""

import argparse
import time
import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from common import RESULTS, resumed, tables
from sklearn.metrics import average_precision_score
from threadpoolctl import threadpool_limits

import bnnoise
from bnnoise.inference.cross_fitting import cross_fit

KINDS = ["uniform", "class", "pair", "instance"]
LARGE = 1500


def inject(clean: bnnoise.Dataset, kind: str, rate: float, rng: np.random.Generator) -> np.ndarray:
    """For `class`, the noisiest class has twice the rate of the cleanest, in a random order."""
    rates = rng.permutation(np.linspace(0.1, 0.2, len(clean.classes))).tolist()
    noise = bnnoise.Noise(type="labels", labels=kind, rate=rate, class_rates=rates)
    return bnnoise.corrupt(clean, noise, rng).dataset.labels


def cleanlab_on(probabilities: np.ndarray, labels: np.ndarray) -> tuple[float, np.ndarray]:
    """Its estimate of the rate, and each row's suspicion. `probabilities` are by class and row."""
    from cleanlab.count import num_label_issues
    from cleanlab.rank import get_label_quality_scores

    by_row = probabilities.T.astype(float)
    by_row /= by_row.sum(1, keepdims=True)
    return num_label_issues(labels, by_row) / len(labels), -get_label_quality_scores(labels, by_row)


def boosted_cleanlab(data: bnnoise.Dataset, rng: np.random.Generator) -> tuple[float, float]:
    """cleanlab on five folds of early-stopped boosting at scikit-learn's settings, and its time."""
    started = time.perf_counter()

    def boosting(rows: int, classes: int, seed: int) -> dict[str, bnnoise.Boosting]:
        return {"boosting": bnnoise.Boosting(rounds=100, random_state=seed)}

    (probabilities,) = cross_fit(data.features, data.labels, data.row_hashes, rng, boosting)
    return cleanlab_on(probabilities, data.labels)[0], time.perf_counter() - started


def from_spread(probabilities: np.ndarray) -> float:
    """The paper's idea: were all doubt noise, `label_sd` would be √(rate · (1 − rate))."""
    confidence = probabilities.max(0).clip(0, 1)
    spread = np.sqrt(confidence * (1 - confidence)).mean()
    return float((1 - np.sqrt(max(0, 1 - 4 * spread**2))) / 2)


def trial(
    clean: bnnoise.Dataset, kind: str, rate: float, seed: int, boosted: bool
) -> dict[str, object]:
    import cleanlab  # noqa: F401  Imported before any clock starts, as torch is.
    import torch  # noqa: F401

    rng = np.random.default_rng([seed, zlib.crc32(f"{clean.name}{kind}{rate}".encode())])
    data = replace(clean, labels=inject(clean, kind, rate, rng))
    wrong = data.labels != clean.labels
    with threadpool_limits(1):
        started = time.perf_counter()
        audit = bnnoise.audit_labels(data, seed=seed, progress=False, cells=False)
        seconds = time.perf_counter() - started
        same_rate, same_ranking = cleanlab_on(audit.probabilities.mean(0), data.labels)
        row = {"table": clean.name, "rows": len(clean), "kind": kind, "rate": rate, "seed": seed}
        row |= {"truth": wrong.mean(), **audit.noise_rate._asdict(), "verdict": audit.verdict}
        row |= {"seconds": seconds, "cleanlab_stack": same_rate}
        row |= audit.estimate.diagnostics.metrics() | {"poor": audit.estimate.diagnostics.poor}
        # The first model is the linear one, as the paper's VI is.
        row["spread"] = from_spread(audit.probabilities[0])
        peer = boosted_cleanlab(data, rng) if boosted else (np.nan, np.nan)
        row["cleanlab_boosting"], row["cleanlab_seconds"] = peer
    if wrong.any():
        p_wrong = audit.estimate.p_wrong
        row["precision"] = average_precision_score(wrong, p_wrong)
        row["cleanlab_precision"] = average_precision_score(wrong, same_ranking)
        order = np.argsort(-p_wrong, kind="stable")
        tops = [order[: max(1, round(share * wrong.sum()))] for share in (0.5, 1, 1.5)]
        errors = [abs(p_wrong[top].sum() / max(1, wrong[top].sum()) - 1) for top in tops]
        row["top_error"] = np.mean(errors)
    return row


def summarise(trials: pd.DataFrame) -> pd.DataFrame:
    def figures(group: pd.DataFrame) -> pd.Series:
        timed = group.dropna(subset="cleanlab_seconds")
        errors = {
            f"error: {name}": 100 * (group[name] - group.truth).abs().mean()
            for name in ("estimate", "cleanlab_boosting", "cleanlab_stack", "spread")
        }
        return pd.Series(
            {
                "trials": len(group),
                **errors,
                "median width": 100 * (group.high - group.low).median(),
                "coverage %": 100 * group.truth.between(group.low, group.high).mean(),
                "average precision": group.precision.mean(),
                "cleanlab's precision": group.cleanlab_precision.mean(),
                "top-N error %": 100 * group.top_error.mean(),
                "poorly mixed": group.poor.sum(),
                "time / cleanlab's": timed.seconds.sum() / (timed.cleanlab_seconds.sum() or np.nan),
                "worst time ratio": (group.seconds / group.cleanlab_seconds).max(),
            }
        )

    large = trials[trials.rows > LARGE]
    return pd.concat(
        {
            f"above {LARGE} rows": large.groupby("kind").apply(figures).T,
            "all tables": trials.groupby("kind").apply(figures).T,
        }
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--target", default="class")
    parser.add_argument("--also", nargs="*", default=["mushroom"], help="or sklearn:NAME")
    parser.add_argument("--kinds", nargs="+", default=KINDS, choices=KINDS)
    parser.add_argument("--rates", nargs="+", type=float, default=[0, 0.1, 0.2, 0.3, 0.4])
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--quick", action="store_true", help="without cleanlab on boosting")
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("--results", type=Path, default=RESULTS / "audit.jsonl")
    args = parser.parse_args()
    datasets = list(tables(args.folder, args.target))
    datasets += [bnnoise.load_table(None if name == "mushroom" else name) for name in args.also]
    wanted = {
        (data.name, kind, rate, seed): (data, kind, rate, seed, not args.quick)
        for seed in args.seeds
        for kind in args.kinds
        for rate in args.rates
        for data in datasets
        # Without noise all kinds are one, and with two classes so are pair and uniform.
        if kind == "uniform" or (rate and (kind != "pair" or len(data.classes) > 2))
    }
    key = "table", "kind", "rate", "seed"
    trials = pd.DataFrame(resumed(trial, wanted, key, args.results, args.jobs, quick=args.quick))
    for name in ("precision", "cleanlab_precision", "top_error"):
        trials[name] = trials.get(name, np.nan)
    print(summarise(trials).round(3).to_string())
    print(
        "Verdicts on untouched tables:",
        trials[trials.rate == 0].groupby("verdict").table.agg(list).to_dict(),
    )


if __name__ == "__main__":
    main()
