"""What a sweep does for a method of one's own: seeds, checks, calibration and its defaults."""

import random
import subprocess
import sys

import numpy as np
import pytest
from tests.helpers import BLOBS, PLUGINS, ROOT
from tests.sweep.test_own_parts import result

from bnnoise import InputError, load_runs
from bnnoise.methods.predictions import checked_probabilities
from bnnoise.study.identity import settings_key

BOTH = pytest.mark.parametrize("method", ["method=torch_subclass", "method=torch_plain"])
LATE_IMPORT = """
import sys
from bnnoise.methods.global_seeds import global_seeds

finders = list(sys.meta_path)
with global_seeds(3):
    pass
assert "torch" not in sys.modules and sys.meta_path == finders
with global_seeds(3):
    import torch
    first = torch.rand(4)
assert torch.initial_seed() != 3
torch.manual_seed(3)
assert torch.equal(first, torch.rand(4))
"""


def global_draws():
    import torch

    return random.random(), np.random.random(), torch.rand(1).item()  # noqa: NPY002


def seed_globals(seed):
    import torch

    random.seed(seed), np.random.seed(seed), torch.manual_seed(seed)  # noqa: NPY002


@pytest.mark.slow
@BOTH
def test_the_runs_seed_reaches_the_global_generators_and_leaves_the_callers(folder, method):
    seed_globals(1)
    undisturbed = global_draws()
    seed_globals(1)
    first = result(method, "draws=5")
    assert global_draws() == undisturbed
    seed_globals(2)
    assert result(method, "draws=5").metrics["nll"] == first.metrics["nll"]
    assert first.metrics["epistemic"] > 0


@pytest.mark.slow
def test_torch_is_seeded_if_it_is_imported_late_and_not_imported_otherwise():
    subprocess.run([sys.executable, "-c", LATE_IMPORT], check=True, cwd=ROOT)


@BOTH
def test_logits_fail_a_run(folder, method):
    with pytest.raises(InputError, match="If they are logits, apply a softmax"):
        result(method, "+method.logits=true", "draws=2")


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (np.full((5, 2), 0.5), r"\(draws, rows, classes\), which is \(4, 5, 2\)"),
        (np.full((5, 4, 2), 0.5), r"returned the shape \(5, 4, 2\)"),
        (np.full((4, 5, 2), np.nan), "not finite"),
        (np.log(np.full((4, 5, 2), 0.5)), "from -0.693 to -0.693"),
        (np.full((4, 5, 2), 0.2), "sum is 0.4"),
        ({"mean": 1}, "not a dict"),
        (None, "shape"),
    ],
)
def test_what_is_no_probability_is_named(given, message):
    with pytest.raises(InputError, match=message):
        checked_probabilities(given, (4, 5, 2), "Mine.sample")


@pytest.mark.slow
def test_defaults_and_temperatures_are_logged_and_old_runs_keep_their_identity(store, command):
    sweep = ["train", "-m", "hydra.launcher.n_jobs=1", *PLUGINS, *BLOBS, "method=centroids,forest"]
    assert command(*sweep, "method.calibration=none,temperature")[0] == 0
    runs = load_runs().set_index(["method", "method.calibration"])
    assert set(runs.loc["centroids", "method.mishap"]) == {"none"}
    assert set(runs.loc["forest", "method.criterion"]) == {"gini"}
    assert runs["temperature"].notna().tolist() == [each == "temperature" for _, each in runs.index]
    assert runs["nll"].nunique() == 4
    for run in store.runs("bnnoise"):
        assert settings_key(run.params, run.data_hash) == run.key
        if run.params["method.calibration"] == "none":
            earlier = {key: text for key, text in run.params.items() if "calibration" not in key}
            assert settings_key(earlier, run.data_hash) == run.key
    assert "0 finished, 2 skipped" in command(*sweep, "method.calibration=null")[1]
    status, said = command(*sweep, "method.calibration=platt")
    assert status == 2 and "calibration" in said
