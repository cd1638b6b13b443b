"""From the example, through an audit and a review, to predictions and a served model."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import requests
from tests.helpers import BLOBS, HOSTILE, PLUGINS, ROOT, blobs, free_port, serving
from tests.model.cases import mixed, mixed_model

from bnnoise import load_model


@pytest.mark.slow
def test_the_readmes_way_from_audit_to_predictions(store, command):
    lines = re.search(r"(?s)\nbnnoise example.*?```", (ROOT / "README.md").read_text())[0]
    example, audit, review, fit, check, predict = (
        shlex.split(line, comments=True)[1:] for line in lines.strip("`\n").splitlines()
    )
    for arguments in (example, audit, [*review, "--sheet", "s.csv"]):
        assert command(*arguments)[0] == 0
    truth = pd.read_csv("example/truth.csv", index_col="ticket")["true_team"]
    sheet = pd.read_csv("s.csv")
    sheet.assign(true_label=truth.to_numpy()[sheet["row"] - 1]).to_csv("s.csv", index=False)
    assert command(*review, "--reviewed", "s.csv")[0] == 0

    status, said = command(*fit)
    assert status == 0 and "200 answers as true" in said and "of the given labels" in said
    assert command(*check)[0] == command(*predict)[0] == 0
    found = pd.read_csv("predictions.csv", index_col="id")
    right = (found["predicted"] == truth[found.index]).mean()
    assert right > 0.95 and load_model().accuracy.low < right
    assert [json.loads(names)[0] for names in found["set"]] == list(found["predicted"])


@pytest.mark.slow
def test_a_fit_is_a_model_that_mlflow_loads_and_serves(store, command):
    import mlflow.pyfunc

    table = mixed(200, 0).drop(columns="shop")
    table.to_csv("t.csv", index=False)
    fit = ["fit", "t.csv", "--target", "label", "--id", "ref", "--method", "mlp"]
    status, said = command(*fit, "--set", "hidden=[8]")
    assert status == 0 and load_model().predictor.models[0].layers[0].shape[2] == 8
    (run,) = store.search(store.experiment_id("bnnoise-fit"))
    assert run.data.metrics["true_accuracy"] == load_model().accuracy.estimate

    serve = shlex.split(said.split("To serve it: ")[1])
    rows = mixed(5, 1).drop(columns=["label", "shop"])
    expected = load_model().predict_table(rows, 0.99).assign(warnings="")
    loaded = mlflow.pyfunc.load_model(serve[-1])
    assert set(loaded.metadata.get_input_schema().input_names()) == set(rows)
    pd.testing.assert_frame_equal(loaded.predict(rows, params={"coverage": 0.99}), expected)

    port, path = free_port(), f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    with serving([*serve, "--port", str(port)], port, env=os.environ | {"PATH": path}) as url:
        asked = {"dataframe_records": rows.to_dict("records"), "params": {"coverage": 0.99}}
        served = requests.post(f"{url}/invocations", json=asked, timeout=60).json()["predictions"]
        changed = (
            mixed(100, 1).drop(columns=["label", "shop", "ref"]).assign(x0=lambda t: 100 + t["x0"])
        )
        as_csv, with_change, lacking = (
            requests.post(
                f"{url}/invocations",
                each.to_csv(index=False),
                headers={"Content-Type": "text/csv"},
                timeout=60,
            )
            for each in (rows, changed, rows.drop(columns="x0"))
        )
    pd.testing.assert_frame_equal(pd.DataFrame(served), expected, check_dtype=False)
    assert pd.DataFrame(as_csv.json()["predictions"])["p_c0"].tolist() == expected["p_c0"].tolist()
    first = json.loads(with_change.text, parse_constant=pytest.fail)["predictions"][0]
    assert first["id"] is None and first["unfamiliar_reason"].startswith("Its 'x0'")
    assert "Column 'x0' has changed" in first["warnings"] and "do not apply" in first["warnings"]
    assert lacking.status_code == 400 and "x0" in lacking.text

    logged = Path(serve[-1].removeprefix("file://"))
    requirements = (logged / "requirements.txt").read_text().splitlines()
    (own,) = [line for line in requirements if "bnnoise" in line]
    install = [sys.executable, "-m", "pip", "install", "--no-index", "--no-deps", "--no-compile"]
    subprocess.run([*install, "--target", Path("site").absolute(), own], cwd=logged, check=True)
    code = "import bnnoise as b; print(b.__file__, len(b.load_model().predict_table('t.csv')))"
    used = subprocess.check_output(
        [sys.executable, "-c", code], env=os.environ | {"PYTHONPATH": "site"}, text=True
    )
    assert used.split() == [str(Path("site/bnnoise/__init__.py").absolute()), "200"]
    assert (
        Path("site/bnnoise/conf/config.yaml").exists() and (logged.parent / "report.html").exists()
    )


@pytest.mark.slow
def test_an_own_method_and_hostile_class_names(store, command, monkeypatch):
    import mlflow.pyfunc

    table = blobs().replace({"c0": HOSTILE})
    table.to_csv("t.csv", index=False)
    status, said = command("fit", "t.csv", "--target", "label", *PLUGINS, "--method", "forest")
    serve = shlex.split(said.split("To serve it: ")[1])
    assert status == 0 and serve[:3] == ["env", "BNNOISE_TRUST=sklearn.tree._tree.Tree", "mlflow"]
    monkeypatch.setenv(*serve[1].split("="))
    served = mlflow.pyfunc.load_model(serve[-1]).predict(table.drop(columns="label"))
    assert (served["predicted"] == table["label"]).mean() > 0.95

    status, said = command("predict", "model", "t.csv")
    assert status == 2 and not Path("predictions.csv").exists()
    types = re.search(r"--trust (.*) \(in", said)[1].split()
    assert command("predict", "model", "t.csv", "--trust", *types)[1].count("An apostrophe") == 1
    found = pd.read_csv("predictions.csv")
    assert set(found["predicted"]) == {f"'{HOSTILE}", "c1"}
    assert {json.loads(names)[0] for names in found["set"]} == {HOSTILE, "c1"}


@pytest.mark.slow
def test_predictions_replace_only_earlier_predictions(folder, command):
    mixed_model().save("model")
    mixed(30, 1).to_csv("new.csv", index=False)
    mixed(30, 1).drop(columns="x0").to_csv("lacking.csv", index=False)
    rows = Path("new.csv").read_bytes()
    assert "new.new.csv" in command("predict", "model", "new.csv", "--out", "new.csv")[1]
    assert Path("new.csv").read_bytes() == rows
    for _ in range(2):
        assert "Wrote predictions.csv." in command("predict", "model", "new.csv")[1]
    assert command("predict", "model", "lacking.csv")[0] == 2
    assert len(pd.read_csv("predictions.csv")) == 30
    for name in ("model/model.json", "p.xlsx"):
        assert command("predict", "model", "new.csv", "--out", name)[0] == 2
    assert command("predict", "model", "new.csv", "--out", "p.tsv")[0] == 0
    assert pd.read_csv("p.tsv", sep="\t").equals(pd.read_csv("predictions.csv"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--method", "mdc"], "mcd"),
        (["--method", "mcd", "--set", "dropout=2"], "dropout"),
        (["--method", "mcd", "--set", "dropout"], "KEY=VALUE"),
        (["--audit", "adit"], "no audit in adit"),
        (["--out", "blobs.csv"], "Choose another --out"),
    ],
)
def test_a_bad_fit_is_refused_before_any_work(store, command, arguments, message):
    status, said = command("fit", "blobs.csv", "--target", "label", *arguments)
    assert status == 2 and message in said and "Verdict" not in said


def test_train_says_that_nobody_checked_a_tables_labels(store, command):
    quick = ["train", *PLUGINS, "method=centroids"]
    assert "nobody has checked" in command(*quick, *BLOBS)[1]
    assert "nobody has checked" not in command(*quick, "data=iris")[1]
