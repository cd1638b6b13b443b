"""The runs that are pinned, and how to compute one's figures through the public interface."""

import hashlib
import os
import re
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pytest
import torch
from mlflow import MlflowClient

from bnnoise.cli import main

HERE = Path(__file__).parent
PINS = HERE / "v0_3_0"
TABLES = ["two.csv", "three.csv"]

# Settings with which each bundled method takes about a second.
QUICK = {
    "bbb": {"epochs": 3},
    "boosting": {"rounds": 20},
    "coteaching": {"epochs": 3, "ramp_steps": 4},
    "ensemble": {"epochs": 3},
    "hypernet": {"epochs": 3, "members": 5},
    "laplace": {"epochs": 3},
    "mcd": {"epochs": 3},
    "mlp": {"epochs": 3},
    "noise_aware": {"samples": 10},
    "nuts": {"tune": 30, "samples": 30},
    "sgmcmc": {"epochs": 3, "members": 3, "cycle_steps": 10},
    "stack": {},
    "swag": {"epochs": 3, "members": 5, "snapshots": 4, "apart": 3},
    "vi": {"steps": 200},
    "vi_fullrank": {"steps": 200},
    "vi_hierarchical": {"steps": 200},
}
PYMC_METHODS = ["vi", "vi_fullrank", "vi_hierarchical", "nuts"]


def quick(method, *overrides):
    """The overrides of a quick run, as one string."""
    settings = [f"method.{name}={value}" for name, value in QUICK[method].items()]
    return " ".join([f"method={method}", *settings, *overrides])


def copy_inputs(folder):
    """The tables and the user's own code."""
    for name in TABLES:
        shutil.copy(PINS / name, folder)
    shutil.copytree(HERE / "mine", Path(folder, "mine"), dirs_exist_ok=True)


def unpack(archive, folder="."):
    with tarfile.open(archive) as file:
        file.extractall(folder, filter="data")


def train(overrides):
    """Runs `bnnoise train -m` in this process, on three.csv unless the overrides name a table."""
    given = overrides.split()
    table = [] if "data.path=" in overrides else ["data.path=three.csv"]
    table += [] if "data.target=" in overrides else ["data.target=label"]
    usual = ["data.id=ref", "draws=10", "noise.rate=0.2"]
    command = ["train", "-m", "--config-dir", "mine", "hydra.launcher.n_jobs=1"]
    assert main([*command, *table, *usual, *given]) == 0


def client():
    """MLflow's client for the store in the working folder."""
    return MlflowClient(f"sqlite:///{Path('mlruns/mlflow.db').resolve()}")


def logged_runs(experiment="bnnoise"):
    """The newest comes first."""
    return client().search_runs([client().get_experiment_by_name(experiment).experiment_id])


def figures_of(overrides):
    """Fits one case in the working folder, and returns every logged metric but the timings."""
    copy_inputs(Path.cwd())
    train(f"{overrides} rerun=true")
    metrics = logged_runs()[0].data.metrics
    return {name: metrics[name] for name in sorted(metrics) if not name.endswith("_seconds")}


def arithmetic():
    """A digest of some sums, which differs where a processor or a library rounds otherwise."""
    doubles = np.random.default_rng(0).normal(size=(96, 96))
    singles = doubles.astype(np.float32)
    results = [np.exp(each @ each / 96) for each in (doubles, singles)]
    results.append((torch.tensor(singles) @ torch.tensor(singles)).softmax(1).numpy())
    return hashlib.sha256(b"".join(each.tobytes() for each in results)).hexdigest()[:16]


def assert_same_figures(overrides, now, released):
    """Every released metric is logged, with the same value as far as this processor can tell.

    Figures of a later revision may say, under "arithmetic", how their processor rounded.
    """
    released = dict(released)
    recorded_on = released.pop("arithmetic", (PINS / "arithmetic.txt").read_text().strip())
    assert set(released) <= set(now)
    # Among equal eigenvalues, LAPACK picks other axes on other processors, and so other draws.
    # A hypernetwork's rounding errors grow to 3e-4.
    tolerance = {"rel": 2e-3 if re.search("laplace|hypernet", overrides) else 2e-4, "abs": 1e-5}
    # These run Markov chains, which take another path after one other rounding. Where that is
    # to be expected, their main figures can agree only within the chains' own scatter.
    has_chains = re.search("nuts|noise_aware|coteaching|loss=flips", overrides)
    rounds_otherwise = arithmetic() != recorded_on
    # So does the likelihood of flips if it is compiled without optimisation, as CI does.
    if re.search("nuts.*loss=flips", overrides):
        rounds_otherwise |= "-O0" in os.environ.get("PYTENSOR_FLAGS", "")
    if has_chains and rounds_otherwise:
        main_figures = {"accuracy", "brier", "estimated_noise_rate", "forget_rate"}
        released = {name: released[name] for name in main_figures & set(released)}
        tolerance = {"abs": 0.1}
    assert {name: now[name] for name in released} == pytest.approx(released, **tolerance)


# The sweeps in the pinned store.
HYPERNET_SWEEPS = [quick("hypernet")]
GROUPED_FLIPS_SWEEPS = [
    quick(method, "data.group=patient", "method.loss=flips") for method in ("mcd", "vi")
]
OTHER_SWEEPS = [
    *(quick(method) for method in QUICK if method != "hypernet"),
    quick("mcd", "method.loss=flips,gce,smoothing"),
    *(quick(method, "method.loss=flips") for method in PYMC_METHODS),
    *(quick(method, "data.group=patient") for method in ("mcd", "vi")),
    "method=nearest,tree",
    "method=robust_dropout",
    "method=robust_laplace",
    quick("mlp", "+noise=first", "noise.type=labels", "metrics=[misses]"),
]

# The cases whose figures are pinned.
FIGURE_CASES = [
    *(quick(method) for method in QUICK),
    *(quick(method, "data.path=two.csv") for method in QUICK),
    *(quick(method, "protocol=paper") for method in ("mcd", "bbb", "vi", "mlp")),
    quick("mcd", "protocol=paper", "data.path=two.csv"),
    *(quick("mcd", f"method.loss={loss}") for loss in ("flips", "gce", "smoothing")),
    *(quick("bbb", f"method.loss={loss}", "data.path=two.csv") for loss in ("flips", "gce")),
    quick("laplace", "method.loss=flips"),
    *(quick(method, "method.loss=flips") for method in PYMC_METHODS),
    quick("vi", "method.loss=flips", "data.path=two.csv"),
    quick("mcd", "data.group=patient"),
    quick("mlp", "data.validation_size=0.2"),
    *(
        quick("mlp", "noise.type=labels", f"noise.labels={labels}")
        for labels in ("uniform", "pair", "class", "instance", "hard")
    ),
    *(
        quick("mlp", "noise.type=features", f"noise.features={features}")
        for features in ("cells", "rows", "gaussian", "missing")
    ),
]
