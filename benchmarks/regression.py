"""The regressors on six UCI tables, on the splits of Gal's MC dropout, with and without outliers.

python benchmarks/regression.py published --tables regression
python benchmarks/regression.py outliers --tables regression

Both are ordinary sweeps, so finished runs are not repeated.
"""

import argparse
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
from common import RESULTS

import bnnoise

SPLITS, FEWER_SPLITS, FEWEST_SPLITS, RATE = 20, 5, 3, 0.2
CONF = Path(__file__).parent.absolute() / "conf"
GAL = {"method": "mcd", "method.hidden": (50,), "method.activation": "relu"}
ON_ALL_SPLITS = {"mcd, Gal's network": GAL} | {
    name: {"method": name} for name in ("mcd", "boosting", "noise_aware")
}
OTHERS = "ensemble", "bbb", "laplace", "swag", "sgmcmc", "mlp", "vi", "nuts"
UNDER_OUTLIERS = {
    "mcd": {"method": "mcd"},
    "mcd, student": {"method": "mcd", "method.likelihood": "student"},
    "mcd, mixture": {"method": "mcd", "method.likelihood": "mixture"},
    "boosting": {"method": "boosting"},
    "boosting, mixture": {"method": "boosting", "method.likelihood": "mixture"},
    "noise_aware": {"method": "noise_aware"},
    "Huber regression": {"method": "huber"},
    "boosting on absolute error": {"method": "absolute_boosting"},
}


def gal_splits(rows: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """The positions of the training and the test rows of each of the 20 splits."""
    generator = np.random.RandomState(1)
    orders = (generator.choice(rows, rows, replace=False) for _ in range(SPLITS))
    return [tuple(np.split(order, [round(0.9 * rows)])) for order in orders]


def sweep(tables: Path, variants: dict[str, dict], splits: int, **shared: object) -> pd.DataFrame:
    """Each variant's runs on the first splits of every table."""
    folder, found = RESULTS / "regression", []
    folder.mkdir(parents=True, exist_ok=True)
    for table in sorted(tables.absolute().glob("*.csv")):
        tests = [test + 1 for _, test in gal_splits(len(pd.read_csv(table)))]
        listed = pd.concat(
            pd.DataFrame({"split": at, "row": rows}) for at, rows in enumerate(tests)
        )
        listed.to_csv(folder / table.name, index=False)
        data = {"data.path": str(table), "data.target": "target", "data.task": "regression"}
        data |= {"data.splits": table.name, "seed": range(splits), "noise.type": "labels"}
        for name, settings in variants.items():
            with chdir(folder):
                runs = bnnoise.run_sweep(data | settings | shared, config_dir=CONF, progress=False)
            found.append(runs.assign(variant=name))
    return pd.concat(found, ignore_index=True)


def by_table(runs: pd.DataFrame, values: str, how: str = "mean") -> pd.DataFrame:
    return runs.pivot_table(values, "variant", "data", how, sort=False)


def published(tables: Path) -> None:
    runs = sweep(tables, ON_ALL_SPLITS, SPLITS)
    others = sweep(tables, {name: {"method": name} for name in OTHERS}, FEWEST_SPLITS)
    for part in (runs, pd.concat([runs[runs["seed"] < FEWEST_SPLITS], others])):
        part = part.assign(log_likelihood=-part["nll"])
        for metric in ("rmse", "log_likelihood", "coverage", "fit_seconds"):
            print(f"\n{metric}, over {part['seed'].nunique()} splits")
            print(by_table(part, metric).round(3).to_string())
    print("\nThe standard error of rmse\n", by_table(runs, "rmse", "sem").round(3).to_string())


def outliers(tables: Path) -> None:
    runs = sweep(tables, UNDER_OUTLIERS, FEWER_SPLITS, **{"noise.rate": [0, RATE]})
    clean, noisy = (runs[runs["noise_rate"] == rate] for rate in (0, RATE))
    before, after = by_table(clean, "rmse"), by_table(noisy, "rmse")
    # A likelihood is compared with the same method under the Gaussian one, on clean targets.
    baseline = before.loc[[name.partition(",")[0] for name in before.index]].set_axis(before.index)
    for title, errors in (("clean", before), ("outliers", after)):
        ratios = np.exp(np.log(errors / baseline).mean(axis=1))
        print(f"\nRMSE, {title}\n", errors.assign(ratio=ratios).round(3).to_string())
    for title, part, metric in (
        ("estimated share, clean", clean, "estimated_noise_rate"),
        ("estimated share, outliers", noisy, "estimated_noise_rate"),
        ("coverage, outliers", noisy, "coverage"),
    ):
        print(f"\n{title}\n", by_table(part, metric).round(3).to_string())
    misses = (noisy["estimated_noise_rate"] - RATE).abs().groupby(noisy["variant"]).mean()
    print("\nMean absolute error of the share\n", misses.dropna().round(3).to_string())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["published", "outliers"])
    parser.add_argument("--tables", type=Path, required=True)
    options = parser.parse_args()
    {"published": published, "outliers": outliers}[options.part](options.tables)
