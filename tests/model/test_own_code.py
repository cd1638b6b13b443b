"""Models that need code of the user's: a network, or a whole classifier in torch."""

import json
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from tests.helpers import PLUGINS, blobs
from tests.methods.test_scikit_learn import brief
from tests.model.cases import flipped
from tests.plugins import saved_nets, torch_methods

from bnnoise import (
    MLP,
    InputError,
    MCDropout,
    NoiseAware,
    ResNet,
    audit_labels,
    fit_table,
    load_model,
)
from bnnoise.errors import BnnoiseWarning
from bnnoise.methods.base_models.collection import Logistic
from bnnoise.model.export import export_predictor
from bnnoise.model.saving import saved_and_loaded

QUICK = {"epochs": 6, "validation": 0, "learning_rate": 0.03, "batch_size": 64}
SMALL = "tests.plugins.saved_nets.small"
NEW = blobs(40, 3, 3.0, seed=1)
FIT = ["fit", "blobs.csv", "--target", "label", *PLUGINS]


@cache
def audit():
    table = blobs(300, 3, 3.0)
    return audit_labels(table.assign(label=flipped(table["label"], 0.15)), "label")


def through_files(model, folder, **trust):
    model.save(folder)
    return load_model(folder, **trust).predict_table(NEW)


def format_of(folder):
    return json.loads(Path(folder, "model.json").read_text())["format"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["mcd", "bbb", "laplace", "ensemble", "swag", "sgmcmc", "coteaching", "mlp"]
)
def test_a_saved_network_has_the_classifiers_samples(name, monkeypatch):
    monkeypatch.setattr("bnnoise.model.layer_export.MOST_DRAWS", 300)
    table = blobs(120, 3, 3.0)
    X, y = table.filter(like="x").astype("f4"), table["label"].str[1].astype(int)
    draws = 300 if name in ("mcd", "laplace") else 10
    method = brief(name, network=saved_nets.small, hidden=(128, 128), draws=draws, **QUICK)
    theirs = method.fit(X.to_numpy(), y).sample(X.to_numpy(), draws)
    predictor = saved_and_loaded(export_predictor(method, None, 3))
    ours = predictor.sample(X).mT
    if draws == 10:
        np.testing.assert_allclose(ours, theirs[: len(ours)], atol=1e-5)
    else:
        assert np.abs(ours.mean(0) - theirs.mean(0)).max() < 0.07
        assert ours.std(0).mean() == pytest.approx(theirs.std(0).mean(), rel=0.15)
    np.testing.assert_allclose(predictor.sample(X[7:9]).mT, ours[:, 7:9], atol=1e-5)


@pytest.mark.slow
def test_a_bundled_network_needs_no_trust_and_its_figures_hold(tmp_path):
    model = fit_table(audit(), method=MCDropout(network=partial(ResNet, width=16), **QUICK))
    assert through_files(model, tmp_path).equals(model.predict_table(NEW))
    assert format_of(tmp_path) == 5
    new = blobs(3000, 3, 3.0, seed=2)
    found = model.predict_table(new)
    assert model.accuracy.low < (found["predicted"] == new["label"]).mean() < model.accuracy.high
    assert np.mean([*map(list.__contains__, found["set"], new["label"])]) > 0.88
    assert found["epistemic"].mean() > 0


@pytest.mark.slow
def test_a_users_network_is_imported_only_when_named(tmp_path, monkeypatch):
    model = fit_table(
        audit(), method=MCDropout(network=partial(saved_nets.small, width=5), **QUICK)
    )
    expected = model.predict_table(NEW)
    assert through_files(model, tmp_path, trusted=[SMALL]).equals(expected)
    assert through_files(model, tmp_path, network=saved_nets.small).equals(expected)
    with pytest.raises(InputError, match="not the one that was trained"):
        load_model(tmp_path, network=partial(saved_nets.small, width=6))
    with pytest.raises(InputError, match="not the one that was trained"):
        load_model(tmp_path, network=partial(saved_nets.small, width=5, activation="Tanh"))

    monkeypatch.delitem(sys.modules, saved_nets.__name__)
    for trusted in ([], ["tests.plugins.saved_nets"], ["tests.plugins.saved_nets.Fourier"]):
        with pytest.raises(InputError, match=re.escape(f"--trust {SMALL} (in Python, trusted=['")):
            load_model(tmp_path, trusted=trusted)
    assert saved_nets.__name__ not in sys.modules


def test_a_lambda_is_warned_of_before_any_work_and_loads_when_it_is_passed(tmp_path):
    method = MLP(network=lambda shape, outputs: saved_nets.small(shape, outputs), **QUICK)
    with pytest.warns(BnnoiseWarning, match="is a lambda"), pytest.raises(InputError, match="nowh"):
        fit_table("nowhere.csv", "label", method)
    with pytest.warns(BnnoiseWarning, match=r"load_model\(folder, network="):
        model = fit_table(audit(), method=method)
    with pytest.raises(InputError, match="Pass the network itself"):
        through_files(model, tmp_path)
    assert through_files(model, tmp_path, network=method.network).equals(model.predict_table(NEW))


def test_a_network_from_a_notebook_loads_when_it_is_passed(tmp_path, monkeypatch):
    in_notebook = type("Net", (saved_nets.Fourier,), {"__module__": "__main__"})
    monkeypatch.setattr("__main__.Net", in_notebook, raising=False)
    with pytest.warns(BnnoiseWarning, match="a script or a notebook"):
        model = fit_table(audit(), method=MLP(network=in_notebook, **QUICK))
    with pytest.raises(InputError, match=r"load_model\(folder, network=Net\)"):
        through_files(model, tmp_path)
    assert through_files(model, tmp_path, network=in_notebook).equals(model.predict_table(NEW))


def test_what_a_state_dict_lacks_is_saved_or_refused(tmp_path):
    model = fit_table(audit(), method=MLP(network=saved_nets.Fourier, **QUICK))
    found = through_files(model, tmp_path, network=saved_nets.Fourier)
    assert (
        found.equals(model.predict_table(NEW)) and (found["predicted"] == NEW["label"]).mean() > 0.7
    )
    with pytest.raises(InputError, match="register_buffer"):
        fit_table(
            audit(), method=MLP(network=partial(saved_nets.Fourier, registered=False), **QUICK)
        )


@pytest.mark.slow
def test_a_row_is_predicted_alike_under_a_random_layer_and_in_threads():
    method = brief("ensemble", network=partial(saved_nets.Fourier, noise=0.3), hidden=(128, 128))
    model = fit_table(audit(), method=method)
    with ThreadPoolExecutor(4) as pool:
        parts = list(pool.map(model.predict_table, [NEW[at : at + 5] for at in range(0, 40, 5)]))
    together = model.predict_table(NEW).filter(like="p_")
    pd.testing.assert_frame_equal(pd.concat(parts).filter(like="p_"), together, atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("method", [torch_methods.Subclass(), torch_methods.Plain()], ids=repr)
def test_a_torch_classifier_is_seeded_gives_real_draws_and_is_saved(method, tmp_path):
    model = fit_table(audit(), method=method)
    expected = model.predict_table(NEW)
    assert expected.equals(fit_table(audit(), method=method).predict_table(NEW))
    assert expected["epistemic"].mean() > 0.01
    with pytest.raises(InputError, match="--trust") as refusal:
        through_files(model, tmp_path)
    assert through_files(model, tmp_path, trusted=refusal.value.names).equals(expected)
    with pytest.raises(InputError, match="logits"):
        fit_table(audit(), method=type(method)(logits=True))


def test_optimisers_generators_and_shared_tensors_in_a_classifier():
    import torch

    from bnnoise.model.predictors import Foreign

    X, y = NEW.filter(like="x").to_numpy("f4"), NEW["label"]
    method = torch_methods.Plain().fit(X, y)
    method.optimiser_ = torch.optim.Adam(method.network_.parameters())
    method.optimiser_.step()
    method.extras_ = [torch.Generator().manual_seed(5), torch.bfloat16, method.network_[0].weight]
    loaded = saved_and_loaded(Foreign(method, 3)).classifier
    generator, dtype, weight = loaded.extras_
    assert (generator.initial_seed(), dtype) == (5, torch.bfloat16)
    assert weight is loaded.network_[0].weight and torch.equal(weight, method.extras_[2])
    assert loaded.optimiser_ is None and method.optimiser_ is not None


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::bnnoise.errors.SamplerWarning")
@pytest.mark.parametrize("kind", [MCDropout, NoiseAware, torch_methods.Subclass])
def test_a_temperature_is_saved_and_applied_once(kind, tmp_path, monkeypatch):
    audit()
    monkeypatch.setattr(
        "bnnoise.methods.noise_aware.stacked_models", lambda *_: {"only": Logistic(0.3)}
    )
    settings = QUICK if kind is MCDropout else {}
    found = {}
    for temperature in (1.0, 2.0):
        for module in ("methods.calibration", "model.class_fitting"):
            monkeypatch.setattr(
                f"bnnoise.{module}.fit_temperature", lambda *_, t=temperature, **k: t
            )
        model = fit_table(audit(), method=kind(calibration="temperature", **settings))
        assert f"a temperature of {temperature:.2f}" in model.summary()
        found[temperature] = saved_and_loaded(model.predictor).sample(audit().dataset.features)
    roots = np.sqrt(found[1.0])
    np.testing.assert_allclose(found[2.0], roots / roots.sum(1, keepdims=True), atol=1e-5)
    model.save(tmp_path)
    assert format_of(tmp_path) == 5


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--method", "torch_plain", "--set", "unsaveable=true"], "cannot be saved without pickle"),
        (["--method", "torch_subclass", "--set", "logits=true"], "apply a softmax"),
        (["--network", "resnet"], "--method mcd"),
        (["--method", "mcd", "--network", "cnn"], "takes images"),
        (["--method", "mcd", "--network", "resnet", "--set", "network.dropout=0"], "needs dropout"),
    ],
)
def test_a_method_that_would_fail_is_refused_before_the_audit(store, command, arguments, message):
    status, said = command(*FIT, *arguments)
    assert status == 2 and message in said and "Verdict" not in said


@pytest.mark.slow
@pytest.mark.parametrize(
    "arguments",
    [
        ["--method", "mcd", "--network", "saved_small", "--set", "network.width=4", "epochs=2"],
        ["--method", "torch_plain", "--set", "calibration=temperature"],
    ],
)
def test_the_commands_that_fit_prints_work(store, command, arguments, monkeypatch):
    import mlflow.pyfunc

    audit().save("audit")
    NEW.to_csv("new.csv", index=False)
    status, said = command("fit", "audit", *PLUGINS, *arguments)
    assert status == 0
    predict = shlex.split(re.search(r"bnnoise predict.*", said)[0].replace("NEW_FILE", "new.csv"))
    subprocess.run([sys.executable, "-m", *predict], check=True)

    env, trust, config_dir, *_, address = shlex.split(said.split("To serve it: ")[1])
    with pytest.raises(InputError, match="BNNOISE_TRUST="):
        mlflow.pyfunc.load_model(address)
    monkeypatch.setattr(sys, "path", list(sys.path))
    for setting in (trust, config_dir):
        monkeypatch.setenv(*setting.split("=", 1))
    served = mlflow.pyfunc.load_model(address).predict(NEW.drop(columns="label"))
    written = pd.read_csv("predictions.csv")
    assert env == "env"
    np.testing.assert_allclose(served.filter(like="p_"), written.filter(like="p_"), atol=1e-5)
