"""The methods with a module as their network: on Fashion-MNIST, and beside the dense network.

python benchmarks/networks.py accuracy --images /usr/share/datasets/fashion-mnist
python benchmarks/networks.py soft-labels --images /usr/share/datasets/fashion-mnist
python benchmarks/networks.py speed --images /usr/share/datasets/fashion-mnist
python benchmarks/networks.py agreement --tables tables
"""

import argparse
import gzip
import time
from contextlib import chdir
from functools import partial
from itertools import product
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import plain_networks
import torch
from common import RESULTS, resumed
from sklearn.metrics import log_loss
from torch import nn

import bnnoise
from bnnoise.methods.network_classifier import NetworkClassifier
from bnnoise.parallel import use_one_thread

IMAGES, DRAWS, AGREEMENT_SEEDS = 10_000, 20, 20
NOISE_RATES = {"none": 0, "pair": 0.3, "uniform": 0.4}
ON_IMAGES = {"mcd": bnnoise.MCDropout, "bbb": bnnoise.BayesByBackprop}
ON_IMAGES["ensemble"] = bnnoise.DeepEnsemble
ON_TABLES = ON_IMAGES | {
    "laplace": bnnoise.LastLayerLaplace,
    "swag": bnnoise.SWAG,
    "sgmcmc": bnnoise.SGMCMC,
    "coteaching": partial(bnnoise.CoTeaching, forget_rate=0.2),
    "mlp": bnnoise.MLP,
}


def fashion_mnist(folder: Path, most: int = IMAGES) -> dict[str, np.ndarray]:
    """The first training images and the 10,000 test images, from the published files."""

    def read(name: str, header: int) -> np.ndarray:
        content = gzip.decompress((folder / f"{name}-ubyte.gz").read_bytes())
        return np.frombuffer(content, np.uint8, offset=header)

    arrays = {}
    for part, prefix in (("train", "train"), ("test", "t10k")):
        arrays[f"x_{part}"] = read(f"{prefix}-images-idx3", 16).reshape(-1, 28, 28)[:most]
        arrays[f"y_{part}"] = read(f"{prefix}-labels-idx1", 8)[:most]
    return arrays


def accuracy(options: argparse.Namespace) -> None:
    """An ordinary sweep with default settings. Finished runs are not repeated."""
    arrays, folder = fashion_mnist(options.images), RESULTS / "networks"
    folder.mkdir(parents=True, exist_ok=True)
    np.savez(folder / "fashion.npz", **arrays)
    usual = {"data.path": "fashion.npz", "network": "cnn", "draws": DRAWS, "seed": options.seeds}
    usual |= {"noise.type": "labels", "noise.labels": "pair", "device": options.device}
    usual |= {"hydra.launcher.n_jobs": options.jobs}
    found = []
    with chdir(folder):
        for method in options.methods:
            for rate, losses in ((0, ["ce"]), (0.3, ["ce", "flips"])):
                varied = {"method": method, "noise.rate": rate, "method.loss": losses}
                found.append(bnnoise.run_sweep(usual | varied))
    shown = ["accuracy", "nll", "ece", "estimated_noise_rate", "noise_auroc", "fit_seconds"]
    runs = pd.concat(found).groupby(["method", "noise_rate", "method.loss"], sort=False)
    print(runs[shown].mean().round(4).to_string())


def soft_labels_trial(folder: Path, rows: int, noise: str, seed: int) -> dict:
    """MC dropout under each loss, on training images that `accuracy` neither fits nor scores."""
    use_one_thread()
    arrays, rng = fashion_mnist(folder, 60_000), np.random.default_rng(seed)
    images, classes = arrays["x_train"][IMAGES:], arrays["y_train"][IMAGES:].astype(int)
    chosen = rng.permutation(len(images))[: rows + 5000]
    images, classes = images[chosen, None].astype(np.float32), classes[chosen]
    X, new = np.split((images - images[:rows].mean()) / images[:rows].std(), [rows])
    y, truth = np.split(classes, [rows])
    steps = 1 if noise == "pair" else rng.integers(1, 10, rows)
    y = np.where(rng.random(rows) < NOISE_RATES[noise], (y + steps) % 10, y)

    def scores(name: str, loss: str) -> dict[str, float]:
        model = bnnoise.MCDropout(network=bnnoise.CNN, loss=loss, draws=5, random_state=seed)
        chances = model.fit(X, y).predict_proba(new).astype(float)
        nll = log_loss(truth, chances / chances.sum(1)[:, None])
        return {f"{name}: accuracy": 100 * np.mean(chances.argmax(1) == truth), f"{name}: nll": nll}

    row = {"rows": rows, "noise": noise, "seed": seed} | scores("ce", "ce")
    with patch.object(NetworkClassifier, "_soft_labels", return_value=None):
        row |= scores("forward correction", "flips")
    return row | scores("soft labels", "flips")


def soft_labels(options: argparse.Namespace) -> None:
    """The ablation of what `loss=flips` does with images."""
    cases = product([options.rows], options.noises, options.seeds)
    wanted = {case: (options.images, *case) for case in cases}
    key, file = ("rows", "noise", "seed"), RESULTS / "networks" / "soft_labels.jsonl"
    rows = pd.DataFrame(resumed(soft_labels_trial, wanted, key, file, options.jobs))
    print(rows.drop(columns="seed").groupby(["rows", "noise"]).mean().round(3).T.to_string())


def speed(options: argparse.Namespace) -> None:
    """The same steps and samples through bnnoise and through a plain loop, taking turns."""
    arrays = fashion_mnist(options.images)
    mean, deviation = arrays["x_train"].mean(), arrays["x_train"].std()
    X, new = (
        ((arrays[part][:, None] - mean) / deviation).astype(np.float32)
        for part in ("x_train", "x_test")
    )
    y, new, truth = arrays["y_train"].astype(int), new[:2000], arrays["y_test"][:2000]
    steps = {"epochs": options.epochs, "batch_size": 128, "learning_rate": 0.003}

    def ours(name: str) -> np.ndarray:
        settings = {"validation": 0, "draws": DRAWS, "device": options.device, "random_state": 0}
        model = ON_IMAGES[name](network=bnnoise.CNN, **steps, **settings)
        return model.fit(X, y).sample(new, DRAWS)

    def theirs(loop: plain_networks.Loop) -> np.ndarray:
        torch.manual_seed(0)
        return loop(plain_networks.Job(X, y, new, DRAWS, options.device, **steps))

    for name in options.methods:
        sides = {"bnnoise": partial(ours, name)}
        sides |= {side: partial(theirs, loop) for side, loop in plain_networks.loops(name).items()}
        seconds, right = {side: [] for side in sides}, {}
        for _ in range(options.repeats):
            for side, job in sides.items():
                started = time.perf_counter()
                samples = job()
                seconds[side].append(time.perf_counter() - started)
                right[side] = np.mean(samples.mean(0).argmax(1) == truth)
        for side, each in seconds.items():
            ratio = np.median(np.divide(seconds["bnnoise"], each))
            print(
                f"{name:9} {side:18} {np.median(each):6.1f} s  bnnoise takes {ratio:.2f} times as "
                f"long  accuracy {right[side]:.3f}",
                flush=True,
            )


def dense_module(input_shape: tuple[int, ...], outputs: int, dropout: float) -> nn.Module:
    """The dense network at its default size, as a module."""
    first = nn.Linear(input_shape[0], 128), nn.ReLU(), nn.Dropout(dropout)
    second = nn.Linear(128, 128), nn.ReLU(), nn.Dropout(dropout)
    return nn.Sequential(*first, *second, nn.Linear(128, outputs))


def agreement_trial(path: Path, name: str, seed: int) -> dict:
    """One method on one table with 20% wrong labels, through the fast path and as a module."""
    use_one_thread()
    rng, encoder = np.random.default_rng(seed), bnnoise.Encoder()
    train, test = bnnoise.split(bnnoise.load_table(path, "class"), rng, train_size=2000)
    noisy = bnnoise.corrupt(train, bnnoise.Noise(type="labels", rate=0.2), rng).dataset
    X, new = encoder.fit_transform(noisy.features, noisy.labels), encoder.transform(test.features)
    row = {"table": path.stem, "method": name, "seed": seed}
    module = partial(dense_module, dropout=0.2 if name == "mcd" else 0)
    for side, network in (("dense", None), ("module", module)):
        started = time.process_time()
        model = ON_TABLES[name](network=network, random_state=seed).fit(X, noisy.labels)
        probabilities = model.predict_proba(new)
        row[f"{side} seconds"] = time.process_time() - started
        row[f"{side} accuracy"] = 100 * np.mean(probabilities.argmax(1) == test.labels)
        row[f"{side} nll"] = log_loss(test.labels, probabilities / probabilities.sum(1)[:, None])
    return row


def agreement(options: argparse.Namespace) -> None:
    paths = [options.tables / f"{name}.csv" for name in ("segment", "spambase")]
    wanted = {
        (path.stem, name, seed): (path, name, seed)
        for seed in range(AGREEMENT_SEEDS)
        for path in paths
        for name in ON_TABLES
    }
    key, file = ("table", "method", "seed"), RESULTS / "networks" / "agreement.jsonl"
    rows = pd.DataFrame(resumed(agreement_trial, wanted, key, file, options.jobs))
    summary = {}
    for name, runs in rows.groupby("method", sort=False):
        summary[name] = {
            "times as slow": runs["module seconds"].sum() / runs["dense seconds"].sum()
        }
        for metric in ("accuracy", "nll"):
            dense, module = runs[f"dense {metric}"], runs[f"module {metric}"]
            summary[name] |= {f"dense {metric}": dense.mean(), f"module {metric}": module.mean()}
            summary[name][f"{metric} error of the gap"] = (module - dense).sem()
            summary[name][f"{metric} sd over seeds"] = dense.groupby(runs["table"]).std().mean()
    print(pd.DataFrame(summary).T.round(3).to_string())


if __name__ == "__main__":
    parts = {"accuracy": accuracy, "speed": speed, "agreement": agreement}
    parts["soft-labels"] = soft_labels
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--images", type=Path, help="the folder of Fashion-MNIST's four files")
    parser.add_argument("--tables", type=Path, help="the folder of the benchmark tables")
    parser.add_argument("--methods", nargs="+", choices=ON_IMAGES, default=list(ON_IMAGES))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--rows", type=int, default=2000, help="for soft-labels")
    parser.add_argument("--noises", nargs="+", default=list(NOISE_RATES), help="for soft-labels")
    parser.add_argument("--epochs", type=int, default=3, help="for speed")
    parser.add_argument("--repeats", type=int, default=3, help="for speed")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--jobs", type=int, default=1)
    arguments = parser.parse_args()
    use_one_thread()
    parts[arguments.part](arguments)
