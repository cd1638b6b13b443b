"""`check` on unchanged and damaged batches, and prediction sets that cover each class.

python benchmarks/batches.py --tables tables

`--tables` has tables whose target is `class`. Each model learns from up to 3,000 rows with 20% of
their labels flipped, and its batches of 300 rows are drawn from the rest.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from common import RESULTS, quietly, resumed

import bnnoise

TRAINING_ROWS, BATCH_ROWS, FLIPS, BATCHES, FEWEST_OF_A_CLASS = 3000, 300, 0.2, 10, 100
FACTORS = 10, 0.1, 2.54, 1 / 2.54, 1000, 1 / 18


def flipped(labels: pd.Series, classes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    shifts = rng.integers(1, len(classes), len(labels)) * (rng.random(len(labels)) < FLIPS)
    return classes[(np.searchsorted(classes, labels) + shifts) % len(classes)]


def is_named(model: bnnoise.TableModel, batch: pd.DataFrame, name: str, cells: object) -> bool:
    columns = model.check(batch.assign(**{name: cells})).columns
    return name in set(columns["column"][columns["changed"]])


def checks(model: bnnoise.TableModel, rest: pd.DataFrame, rng: np.random.Generator) -> dict:
    features = list(model.schema.kinds)
    # Codes such as −1, 0 and 1 have no unit.
    measured = [n for n in features if model.schema.kinds[n] == "numeric" and rest[n].nunique() > 3]
    found: dict[str, list] = {"unchanged pass": [], "unit named": [], "blank named": []}
    for _ in range(BATCHES):
        batch = rest[features].sample(min(BATCH_ROWS, len(rest)), random_state=rng)
        found["unchanged pass"].append(model.check(batch).passed)
        found["blank named"].append(is_named(model, batch, rng.choice(features), None))
        if measured:
            name = rng.choice(measured)
            found["unit named"].append(
                is_named(model, batch, name, batch[name] * rng.choice(FACTORS))
            )
    return {name: np.mean(each) if each else None for name, each in found.items()}


def trial(path: Path, seed: int) -> dict:
    table, rng = pd.read_csv(path, dtype={"class": str}), np.random.default_rng(seed)
    classes = np.unique(table["class"])
    train = table.sample(min(TRAINING_ROWS, len(table) * 6 // 10), random_state=rng)
    rest = table.drop(train.index).sample(frac=1, random_state=rng).head(3000)
    noisy = train.assign(**{"class": flipped(train["class"], classes, rng)})
    model = bnnoise.fit_table(noisy, "class", seed=seed, cells=False)
    row = {"table": path.stem, "seed": seed} | checks(model, rest, rng)

    counts = train["class"].value_counts()
    for name, per_class in (("plain", False), ("per class", True)):
        found = model.predict_table(rest, per_class=per_class)
        is_covered = pd.Series(map(list.__contains__, found["set"], rest["class"]), rest.index)
        by_class = is_covered.groupby(rest["class"]).mean()[
            counts.index[counts >= FEWEST_OF_A_CLASS]
        ]
        row |= {
            f"{name}: by class": by_class.to_dict(),
            f"{name}: size": found["set"].map(len).mean(),
        }

    batch = rest.head(BATCH_ROWS)
    check = model.check(batch.assign(**{"class": flipped(batch["class"], classes, rng)}))
    truth = (found["predicted"] == rest["class"]).head(BATCH_ROWS).mean()
    estimate, low, high = check.accuracy
    row |= {"labelled pass": check.passed, "accuracy held": low <= truth <= high}
    return row | {"accuracy error": 100 * abs(estimate - truth)}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=Path, required=True)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--jobs", type=int, default=1)
    given = parser.parse_args()
    paths = sorted(given.tables.glob("*.csv"))
    wanted = {(path.stem, seed): (trial, path, seed) for seed in given.seeds for path in paths}
    file = RESULTS / "batches.jsonl"
    rows = pd.DataFrame(resumed(quietly, wanted, ("table", "seed"), file, given.jobs))
    means = rows.drop(columns="seed").groupby("table").mean(numeric_only=True)
    for name in ("plain", "per class"):
        by_class = (
            pd.DataFrame(list(rows[f"{name}: by class"]), rows["table"]).groupby("table").mean()
        )
        means[f"{name}: worst class"] = by_class.min(axis=1)
        covered = by_class.stack().dropna()
        print(f"{name}: {covered.mean():.3f}; {(covered < 0.87).sum()} of {len(covered)} under 87%")
    print(means.round(3).to_string(), means.mean().round(3).to_string(), sep="\n")
