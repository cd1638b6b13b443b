"""The check of cells: on damaged and untouched tables, on real errors, and its time.

python benchmarks/wrong_cells.py damaged --tables tables
python benchmarks/wrong_cells.py untouched --tables tables
python benchmarks/wrong_cells.py gains --tables tables
python benchmarks/wrong_cells.py labels --tables tables
python benchmarks/wrong_cells.py real --tables cells
python benchmarks/wrong_cells.py time

`--tables` has tables whose target is `class`. For `real`, it has a folder for each table, with
table.csv and clean.csv. `damaged` needs `make peers`.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
from common import RESULTS, quietly, resumed
from sklearn.datasets import make_classification
from sklearn.ensemble import IsolationForest, RandomForestClassifier
from sklearn.metrics import average_precision_score, f1_score
from sklearn.model_selection import KFold
from sklearn.preprocessing import StandardScaler

import bnnoise

DAMAGED = "adult", "dry-bean", "magic", "pendigits", "segment", "vote", "credit-g", "wdbc"
MOST_ROWS, RATE, FACTORS = 1500, 0.02, (10, 0.1, 2.54, 1 / 2.54)


def sampled(path: Path, seed: int, rows: int = MOST_ROWS) -> pd.DataFrame:
    table = pd.read_csv(path).dropna()
    return table.sample(min(rows, len(table)), random_state=seed, ignore_index=True)


def damaged_column(cells: pd.Series, kind: str, rate: float, rng: np.random.Generator) -> pd.Series:
    """Swaps take a random value of the column. Units multiply a number, and swap a category."""
    is_drawn = rng.random(len(cells)) < rate
    if kind == "units" and pd.api.types.is_numeric_dtype(cells):
        return cells * np.where(is_drawn, rng.choice(FACTORS, len(cells)), 1)
    return cells.mask(is_drawn, rng.choice(cells.to_numpy(), len(cells)))


def probabilities(found: bnnoise.CellAudit, table: pd.DataFrame) -> np.ndarray:
    p_wrong, cells = np.zeros(table.shape), found.cells
    p_wrong[cells["row"] - 1, table.columns.get_indexer(cells["column"])] = cells["p_wrong"]
    return p_wrong


def peer_scores(features: pd.DataFrame) -> dict[str, np.ndarray]:
    from cleanlab.outlier import OutOfDistribution

    X = StandardScaler().fit_transform(pd.get_dummies(features).astype(float))
    scores = {"isolation forest": -IsolationForest(random_state=0).fit(X).score_samples(X)}
    for k in (1, 5, 10):
        detector = OutOfDistribution(params={"k": k})
        scores[f"cleanlab {k}"] = -detector.fit_score(features=X, verbose=False)
    return scores


def damaged(path: Path, kind: str, seed: int) -> dict:
    clean, rng = sampled(path, seed), np.random.default_rng(seed)
    features = clean.drop(columns="class").apply(damaged_column, args=(kind, RATE, rng))
    is_wrong = (features != clean[features.columns]).to_numpy()
    found = bnnoise.audit_cells(features.join(clean["class"]), "class", seed=seed)
    p_wrong = probabilities(found, features)
    by_row = {
        name: average_precision_score(is_wrong.any(1), scores)
        for name, scores in (peer_scores(features) | {"rows": 1 - (1 - p_wrong).prod(1)}).items()
    }
    return {
        "table": path.stem,
        "kind": kind,
        "seed": seed,
        "cells": average_precision_score(is_wrong.ravel(), p_wrong.ravel()),
        "rows": by_row["rows"],
        "isolation forest": by_row["isolation forest"],
        "cleanlab": max(score for name, score in by_row.items() if name.startswith("cleanlab")),
        "flagged": (p_wrong > 0.5).sum(),
        "rightly": is_wrong[p_wrong > 0.5].sum(),
        "wrong %": 100 * is_wrong.mean(),
        "bound %": 100 * found.lower_bound,
    }


def untouched(path: Path) -> dict:
    found = bnnoise.audit_cells(path, "class")
    flagged = found.to_dict()["wrong"] / found.to_dict()["checked"]
    return {"table": path.stem, "flagged %": 100 * flagged, "bound %": 100 * found.lower_bound}


def real(folder: Path) -> dict:
    table, clean = (
        pd.read_csv(folder / name, dtype=str, keep_default_na=False)
        for name in ("table.csv", "clean.csv")
    )
    found = bnnoise.audit_cells(folder / "table.csv", "class" if "class" in table else None)
    is_wrong = (table.to_numpy() != clean.to_numpy()).ravel()
    p_wrong = probabilities(found, table).ravel()
    return {
        "table": folder.name,
        "F1": f1_score(is_wrong, p_wrong > 0.5),
        "precision": is_wrong[p_wrong > 0.5].mean(),
        "recall": (p_wrong > 0.5)[is_wrong].mean(),
        "average precision": average_precision_score(is_wrong, p_wrong),
        "wrong %": 100 * is_wrong.mean(),
        "bound %": 100 * found.lower_bound,
    }


def true_accuracy(table: pd.DataFrame, truth: pd.Series) -> float:
    X, right = pd.get_dummies(table.drop(columns="class")), 0
    for train, test in KFold(3, shuffle=True, random_state=0).split(X):
        forest = RandomForestClassifier(30, min_samples_leaf=2, random_state=0)
        forest.fit(X.iloc[train], table["class"].iloc[train])
        right += (forest.predict(X.iloc[test]) == truth.iloc[test]).sum()
    return right / len(table)


def flipped(truth: pd.Series, rate: float, rng: np.random.Generator) -> np.ndarray:
    classes, codes = np.unique(truth, return_inverse=True)
    shifts = rng.integers(1, len(classes), len(codes)) * (rng.random(len(codes)) < rate)
    return classes[(codes + shifts) % len(classes)]


def gains(path: Path, damage: str, flips: float, seed: int) -> dict:
    """Flip labels, and put 10% of the most telling column of numbers into other units."""
    clean, rng = sampled(path, seed, 3000), np.random.default_rng(seed)
    numbers, truth = clean.drop(columns="class").select_dtypes("number"), clean["class"]
    forest = RandomForestClassifier(30, random_state=0).fit(numbers, truth)
    name = numbers.columns[forest.feature_importances_.argmax()]
    table = clean.assign(**{"class": flipped(truth, flips, rng)})
    if damage == "units":
        table[name] = damaged_column(clean[name], "units", 0.1, rng)
    else:
        table[name] = clean[name] * np.where(rng.random(len(clean)) < 0.1, 100, 1)
    stated = bnnoise.audit_labels(table, "class", seed=seed).gains.set_index("column")["gain"]
    as_is = true_accuracy(table, truth)
    return {
        "table": path.stem,
        "damage": damage,
        "flips": flips,
        "seed": seed,
        "labels, stated": 100 * stated["class"],
        "labels, true": 100 * (true_accuracy(table.assign(**{"class": truth}), truth) - as_is),
        "cells, stated": 100 * stated.get(name, 0.0),
        "cells, true": 100 * (true_accuracy(table.assign(**{name: clean[name]}), truth) - as_is),
    }


def labels(path: Path, kind: str, seed: int) -> dict:
    """Audit 20% flipped labels with and without the cells, of which 2% may be damaged too."""
    clean, rng = sampled(path, seed), np.random.default_rng(seed)
    table = clean.drop(columns="class")
    if kind != "none":
        table = table.apply(damaged_column, args=(kind, RATE, rng))
    table["class"] = flipped(clean["class"], 0.2, rng)
    row, is_wrong = (
        {"table": path.stem, "kind": kind, "seed": seed},
        table["class"] != clean["class"],
    )
    for name, cells in (("without", False), ("with", True)):
        audit = bnnoise.audit_labels(table, "class", seed=seed, cells=cells)
        left = audit.corrected["class"] != clean["class"]
        p_wrong = audit.rows.sort_values("row")["p_wrong"]
        row[f"rate off, {name}"] = 100 * abs(audit.noise_rate.estimate - is_wrong.mean())
        row[f"precision, {name}"] = average_precision_score(is_wrong, p_wrong)
        row[f"left wrong %, {name}"] = 100 * left.mean()
        row[f"spoilt %, {name}"] = 100 * (left & ~is_wrong).mean()
    return row


def generated(rows: int, columns: int, damage: float = 0.01) -> pd.DataFrame:
    """A table of related numbers, with 10% flipped labels and some cells in other units."""
    X, y = make_classification(
        rows, columns, n_informative=columns // 3, n_redundant=columns // 3, n_classes=3,
        flip_y=0.15, random_state=0,
    )  # fmt: skip
    rng = np.random.default_rng(0)
    features = pd.DataFrame(50 + X + rng.normal(0, 0.3, X.shape)).round(2).add_prefix("x")
    return features.apply(damaged_column, args=("units", damage, rng)).assign(label=y)


def seconds(function: object, table: pd.DataFrame, **options: object) -> float:
    started = time.perf_counter()
    print(function(table, "label", **options), file=(RESULTS / "printed.txt").open("w"))
    return time.perf_counter() - started


def times(workers: int) -> None:
    RESULTS.mkdir(exist_ok=True)
    seconds(bnnoise.audit_labels, generated(300, 9))
    for damage in (0.0, 0.01):
        table = generated(20_000, 30, damage)
        without, both = (
            seconds(bnnoise.audit_labels, table, cells=cells, workers=workers)
            for cells in (False, True)
        )
        print(
            f"{damage:.0%} damaged: {without:.1f} s, with cells {both:.1f} s: {both / without:.2f}"
        )
    for sizes in ([(20_000, 30), (200_000, 30)], [(2000, 30), (2000, 300)]):
        small, large = (seconds(bnnoise.audit_cells, generated(*size)) for size in sizes)
        print(f"{sizes[0]}: {small:.1f} s, {sizes[1]}: {large:.1f} s: {large / small:.1f}")


def run(part: str, wanted: dict, key: tuple[str, ...], jobs: int) -> pd.DataFrame:
    file = RESULTS / f"wrong_cells_{part}.jsonl"
    rows = pd.DataFrame(resumed(quietly, wanted, key, file, jobs))
    means = (
        rows.drop(columns="seed", errors="ignore").groupby([n for n in key if n != "seed"]).mean()
    )
    print(means.round(3).to_string())
    return rows


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["damaged", "untouched", "gains", "labels", "real", "time"])
    parser.add_argument("--tables", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--jobs", type=int, default=1)
    given = parser.parse_args()
    if given.part == "time":
        times(given.jobs)
    elif given.part == "real":
        wanted = {(each.name,): (real, each) for each in sorted(given.tables.glob("*/"))}
        run("real", wanted, ("table",), given.jobs)
    elif given.part == "untouched":
        wanted = {(path.stem,): (untouched, path) for path in sorted(given.tables.glob("*.csv"))}
        print(run("untouched", wanted, ("table",), given.jobs).mean(numeric_only=True))
    elif given.part == "labels":
        wanted = {
            (kind, name, seed): (labels, given.tables / f"{name}.csv", kind, seed)
            for seed in given.seeds
            for kind in ("none", "units")
            for name in DAMAGED
        }
        rows = run("labels", wanted, ("kind", "table", "seed"), given.jobs)
        print(rows.groupby("kind").mean(numeric_only=True).T.round(3))
    elif given.part == "gains":
        wanted = {
            (name, damage, flips, seed): (gains, given.tables / f"{name}.csv", damage, flips, seed)
            for seed in given.seeds
            for damage in ("units", "times 100")
            for flips in (0.02, 0.3)
            for name in ("banknote", "dry-bean", "magic", "pendigits", "segment", "wdbc")
        }
        rows = run("gains", wanted, ("damage", "table", "flips", "seed"), given.jobs)
        stated, true = (rows[f"labels, {of}"] - rows[f"cells, {of}"] for of in ("stated", "true"))
        is_clear, agrees = true.abs() >= 0.5, (stated > 0) == (true > 0)
        print(f"The right one first: {agrees[is_clear].sum()} of {is_clear.sum()} clear cases")
        for name in ("labels", "cells"):
            errors = rows[f"{name}, stated"] - rows[f"{name}, true"]
            print(
                f"{name}: bias {errors.mean():.2f}, mean absolute error {errors.abs().mean():.2f}"
            )
    else:
        wanted = {
            (kind, name, seed): (damaged, given.tables / f"{name}.csv", kind, seed)
            for seed in given.seeds
            for kind in ("swaps", "units")
            for name in DAMAGED
            if (name, kind) != ("vote", "units")
        }
        rows = run("damaged", wanted, ("kind", "table", "seed"), given.jobs)
        means = rows.groupby("kind").mean(numeric_only=True)
        print(means.assign(precision=means["rightly"] / means["flagged"]).round(3).to_string())
        print(
            f"The bound is too high in {(rows['bound %'] > rows['wrong %']).sum()} of {len(rows)}"
        )
