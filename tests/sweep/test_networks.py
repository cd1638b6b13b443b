"""The Hydra group `network`: choosing one, adding one, and what it does to a run's identity."""

import os
from pathlib import Path

import numpy as np
import pytest
from tests.helpers import BLOBS

from bnnoise import load_runs, run_sweep

HERE = ["train", "-m", "hydra.launcher.n_jobs=1", "--config-dir", "mine", *BLOBS, "draws=5"]
NETS = """
from torch import nn

def small(input_shape, outputs, width, dropout=0.1):
    layers = nn.Flatten(), nn.LazyLinear(width), nn.ReLU(), nn.Dropout(dropout)
    return nn.Sequential(*layers, nn.Linear(width, outputs))
"""


@pytest.fixture
def mine(store):
    Path("mine/network").mkdir(parents=True)
    Path("mine/nets.py").write_text(NETS)
    Path("mine/network/small.yaml").write_text("_target_: nets.small\nwidth: 8\n")


def test_each_network_and_each_of_its_settings_makes_a_run_of_its_own(mine, command):
    sweep = [*HERE, "method=mcd", "method.epochs=1"]
    status, said = command(*sweep, "network=mlp,small,resnet")
    assert status == 0 and "3 finished" in said and "mcd-small-blobs" in said
    status, said = command(*sweep, "network=small", "network.width=8,4")
    assert status == 0 and "1 finished, 1 skipped" in said
    assert "0 finished, 1 skipped" in command(*sweep)[1]
    runs = load_runs().sort_values(["network", "network.width"])
    assert runs["network"].tolist() == ["mlp", "resnet", "small", "small"]
    assert runs["network.width"].tolist()[1:] == [128, 4, 8]
    assert runs["nll"].nunique() == 4
    assert runs["method.hidden"].notna().tolist() == [True, False, False, False]


def test_editing_the_network_repeats_its_runs_alone(mine, command):
    sweep = [*HERE, "method=mlp", "method.epochs=1", "network=mlp,small"]
    command(*sweep)
    Path("mine/nets.py").write_text(NETS.replace("ReLU", "Tanh"))
    os.utime("mine/nets.py", (2**31, 2**31))
    status, said = command(*sweep)
    assert status == 0 and "1 finished, 1 skipped" in said
    assert "the code in nets has changed" in said


def test_what_has_no_effect_is_said_and_makes_no_second_run(mine, command):
    status, said = command(*HERE, "method=boosting", "network=mlp,small")
    assert status == 0 and "1 finished, 0 skipped" in said
    assert "boosting takes no network, so it runs without network=small" in said
    status, said = command(*HERE, "network=small", "method.dropout=0.1,0.5", "method.epochs=1")
    assert status == 0 and "1 finished, 0 skipped" in said
    assert "method.dropout has no effect with network=small" in said


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("network=smal", "There is no network 'smal'. Did you mean 'small'?"),
        ("network=small network.with=3", "network.with is not a setting of network=small"),
        ("network.width=3", "network.width is not a setting of network=mlp"),
        ("+network.width=3", "The dense network, network=mlp, has none"),
        ("network=small +network.depth=3", "Cannot build the network small"),
        ("network=small network._target_=nets.large", "Cannot build the network small"),
        ("network=resnet network.blocks=0", "network.blocks=0 is not valid"),
        ("network=cnn", "method=mcd network=cnn: The network cnn takes images"),
        ("method=bbb,mcd network=small +network.dropout=0", "network=small: mcd needs dropout"),
        ("method=mlp,hypernet network=small", "hypernet works only with the dense network"),
    ],
)
def test_a_bad_network_is_refused_before_any_run(mine, command, store, overrides, message):
    status, said = command(*HERE, *overrides.split())
    assert status == 2 and message in said and "finished" not in said


def test_a_network_gets_images_in_their_own_shape(mine):
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=150)
    images = rng.integers(100, size=(150, 9, 7, 3)) + 100 * labels[:, None, None, None]
    np.savez("images.npz", x=images.astype(np.uint8), y=labels)
    Path("mine/nets.py").write_text(
        NETS.replace("    layers", "    assert input_shape == (3, 9, 7)\n    layers")
    )
    settings = {"data.path": "images.npz", "method": "laplace", "network": ["small", "cnn"]}
    settings |= {"method.epochs": 1, "hydra.launcher.n_jobs": 1}
    runs = run_sweep(settings, config_dir="mine", progress=False)
    assert runs["accuracy"].tolist() == [1, 1]
