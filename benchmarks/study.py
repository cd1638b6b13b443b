"""Runs the study behind docs/benchmarks/findings.md, and writes each run's figures to a CSV file.

    python benchmarks/study.py --tables FRESH --real REAL --numbers NUMBERS --images FASHION_MNIST

The runs go to the store of the folder that it is started in, and the same command resumes. A part
whose folder is not given is left out. `questions.py` has the plan, and `findings.py` the analysis.
"""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from networks import fashion_mnist
from questions import CLEAN, FEW_CLEAN, FEW_UNIFORM, REAL
from real_tables import with_features

import bnnoise
from bnnoise.tracking.store import Store

Settings = dict[str, Any]

CLEANLAB = {"method": "cleanlearning", "method.model": "trees"}
USES = {"experiment": "study/uncertainty"}
# Each part is logged as the MLflow experiment study-PART.
PARTS = ["labels", "clean", "features", "few-rows", "real"]
PARTS += ["uncertainty", "uncertainty-real", "uncertainty-numbers", "uncertainty-images"]
METRICS = ["accuracy", "rmse", "nll", "brier", "ece", "label_sd", "probability_sd", "aurc"]
METRICS += ["ood_auroc", "ood_auroc_mi", "label_noise_auroc", "label_noise_auroc_mi"]
METRICS += ["label_noise_auroc_loss", "fell_back", "fit_seconds"]


def logged_as(part: str) -> Settings:
    return {"tracking.experiment": f"study-{part}"}


def on_tables(folder: Path) -> Iterator[Settings]:
    yield {"experiment": "study", "data.path": folder}
    yield {"experiment": "study/labels", "data.path": folder} | CLEANLAB


def on_real_mistakes(folder: Path) -> Iterator[Settings]:
    # Every table is called table.csv, so each is named after its folder.
    for each in with_features(folder):
        table = {"data.path": each / "table.csv", "data.name": each.name, "noise.rate": 0}
        table |= {"data.target": "label", "data.truth": "truth.csv"}
        yield USES | table | logged_as("uncertainty-real")
        accuracy = {"experiment": "study/clean"} | table | logged_as("real")
        yield accuracy | {"method": ["study/tuned_mcd", "study/flips", "noise_aware"]}
        yield accuracy | CLEANLAB


def on_numbers(folder: Path) -> Iterator[Settings]:
    """Each network predicts a variance too, or a single one would be equally sure of all rows."""
    table = {"data.path": folder, "data.target": "target", "data.task": "regression"}
    noise = {"noise.rate": 0.2, "data.ood_classes": (), "method.likelihood": "heteroscedastic"}
    yield USES | table | noise | logged_as("uncertainty-numbers")


def on_images(folder: Path) -> Iterator[Settings]:
    np.savez("fashion-mnist.npz", **fashion_mnist(folder, most=2500))
    images = {"data.path": "fashion-mnist.npz", "data.target": None, "network": "cnn", "draws": 20}
    yield USES | images | logged_as("uncertainty-images")


def figures_of(part: str) -> pd.DataFrame:
    """One part's runs, with what tells them apart and the figures that the findings use."""
    runs = bnnoise.load_runs(f"study-{part}")
    kind = runs["noise.labels"].where(runs["noise_type"] == "labels", "features")
    is_noisy = runs["noise_rate"] > 0
    condition = runs["noise_rate"].map("{:.0%} ".format) + kind
    condition = condition.where(is_noisy, REAL if part.endswith("real") else CLEAN)
    if part == "few-rows":
        condition = is_noisy.map({True: FEW_UNIFORM, False: FEW_CLEAN})
    if part == "uncertainty-numbers":
        curves = {run.run_id: run.curves for run in Store().runs(f"study-{part}")}
        runs["aurc"] = [np.mean(curves[run]["remaining_error"]) for run in runs["run_id"]]
    names = {"part": part, "table": runs["data"], "condition": condition}
    names |= {"method": runs["method"], "seed": runs["seed"]}
    figures = pd.DataFrame(names).join(runs.reindex(columns=METRICS).round(4))
    return figures.round({"fit_seconds": 1}).sort_values(list(names))


def main() -> None:
    sweeps = {"tables": on_tables, "real": on_real_mistakes}
    sweeps |= {"numbers": on_numbers, "images": on_images}
    parser = argparse.ArgumentParser(description=__doc__)
    for name in sweeps:
        parser.add_argument(f"--{name}", type=Path)
    parser.add_argument("--out", type=Path, default="study.csv")
    args = parser.parse_args()
    failures, config_dir = [], Path(__file__).with_name("conf")
    for name, sweeps_on in sweeps.items():
        for settings in sweeps_on(folder) if (folder := getattr(args, name)) else ():
            try:
                bnnoise.run_sweep(settings, config_dir=config_dir)
            except bnnoise.RunsFailed as error:
                failures.append(str(error))
    parts = []
    for part in PARTS:
        try:
            parts.append(figures_of(part))
        except bnnoise.InputError:
            print(f"The store has no runs of the part {part}.")
    pd.concat(parts).to_csv(args.out, index=False)
    sys.exit("\n".join(failures) or 0)


if __name__ == "__main__":
    main()
