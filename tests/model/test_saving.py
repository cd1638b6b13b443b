import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier
from tests.helpers import blobs
from tests.methods.test_scikit_learn import brief
from tests.model.cases import mixed, mixed_audit, mixed_model

from bnnoise import InputError, MCDropout, audit_labels, fit_table, load_model
from bnnoise.methods.base_models.collection import Logistic
from bnnoise.methods.config_files import method_targets
from bnnoise.model import saving
from bnnoise.model.export import export_predictor
from bnnoise.model.predictors import Foreign
from bnnoise.output.folders import save_files

pytestmark = pytest.mark.filterwarnings("ignore::bnnoise.errors.BnnoiseWarning")
IN_A_NEW_PROCESS = """
import pickle, sys
import bnnoise
pickle.load = pickle.loads = None
for name in sys.argv[1:]:
    bnnoise.load_model(name).predict_table("new.csv").to_parquet(name + ".parquet")
assert not {"torch", "pymc", "mlflow"} & set(sys.modules)
"""


@pytest.mark.slow
@pytest.mark.exhaustive
def test_every_method_predicts_the_same_in_a_new_process(folder, monkeypatch):
    mixed(60, 1).to_csv("new.csv", index=False)
    expected = {}
    for name in method_targets():
        with monkeypatch.context() as patch:
            if name == "stack":
                # Its models are saved as noise_aware's are, and it would fit them thirty times.
                patch.setattr(
                    "bnnoise.methods.noise_aware.stacked_models", lambda *_: {"only": Logistic(0.3)}
                )
            model = fit_table(mixed_audit(), method=brief(name))
        assert set(model.save(name)) == {"model.json", "arrays.safetensors", "report.html"}
        expected[name] = model.predict_table("new.csv")
    subprocess.run([sys.executable, "-W", "ignore", "-c", IN_A_NEW_PROCESS, *expected], check=True)
    for name, before in expected.items():
        after = pd.read_parquet(f"{name}.parquet")
        pd.testing.assert_frame_equal(after.assign(set=after["set"].map(list)), before)


@pytest.mark.slow
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("name", method_targets())
def test_frozen_draws_have_the_classifiers_mean_and_spread(name, classes, monkeypatch):
    monkeypatch.setattr("bnnoise.model.layer_export.MOST_DRAWS", 1500)
    monkeypatch.setattr("bnnoise.model.export.MOST_DRAWS", 1500)
    monkeypatch.setattr("bnnoise.model.export._BOOTSTRAPS", 50)
    table = blobs(150, classes, 3.0)
    X, y = table.filter(like="x").astype("f4"), table["label"].str[1].astype(int)
    settings = {"samples": 50} if name == "noise_aware" else {}
    classifier = brief(name, draws=1500, **settings).fit(X.to_numpy(), y)
    theirs = classifier.sample(X.to_numpy(), 1500)
    ours = export_predictor(classifier, None, classes).sample(X).mT
    assert np.abs(ours.mean(0) - theirs.mean(0)).max() < (0.04 if len(ours) > 10 else 1e-4)
    assert ours.std(0).mean() == pytest.approx(theirs.std(0).mean(), rel=0.15, abs=1e-4)


@pytest.fixture
def saved(tmp_path):
    mixed_model().save(tmp_path)
    return tmp_path


@pytest.mark.parametrize("name", [saving.DESCRIPTION, saving.ARRAYS])
@pytest.mark.parametrize("damage", ["cut", "empty", "one bit", "other"])
def test_a_damaged_model_is_refused(saved, name, damage):
    content = bytearray((saved / name).read_bytes())
    content[len(content) // 2] ^= damage == "one bit"
    (saved / name).write_bytes(
        {"cut": content[:-9], "empty": b"", "other": b"[1]"}.get(damage, content)
    )
    with pytest.raises(InputError, match="damaged or incomplete"):
        load_model(saved)


def rewrite(folder, change):
    """As someone would who knows the format, and so corrects the digest."""
    described = json.loads((folder / saving.DESCRIPTION).read_bytes())
    change(described)
    described["digest"] = saving._digest(described["model"], (folder / saving.ARRAYS).read_bytes())
    (folder / saving.DESCRIPTION).write_text(json.dumps(described))


def test_a_newer_or_a_missing_model_is_named(saved):
    rewrite(saved, lambda described: described.update(format=saving.FORMAT + 1))
    with pytest.raises(InputError, match=r"A newer bnnoise.*Upgrade"):
        load_model(saved)
    with pytest.raises(InputError, match="There is no model"):
        load_model(saved / "elsewhere")


@pytest.mark.parametrize(
    "part", [{"os.system": {}}, {"sets": {"members": 1}}, {"sets": {"__class__": 1}}]
)
def test_loading_builds_only_known_parts(saved, part):
    rewrite(saved, lambda described: described["model"].update(sets=part))
    with pytest.raises(InputError, match="damaged"):
        load_model(saved)


def test_saving_replaces_a_model_and_nothing_else(saved):
    replace(mixed_model(), rows=7).save(saved)
    assert load_model(saved).rows == 7
    (saved / saving.DESCRIPTION).write_text("my notes")
    with pytest.raises(InputError, match="is yours"):
        mixed_model().save(saved)
    assert (saved / saving.DESCRIPTION).read_text() == "my notes"


def test_a_classifier_of_ones_own_loads_only_what_skops_or_the_user_trusts(tmp_path):
    rows, model = mixed(40, 1), fit_table(mixed_audit(), method=LogisticRegression())
    model.save(tmp_path)
    assert isinstance(model.predictor.models[0], Foreign)
    assert load_model(tmp_path).predict_table(rows).equals(model.predict_table(rows))

    model = fit_table(mixed_audit(), method=DecisionTreeClassifier(max_depth=3))
    model.save(tmp_path)
    with pytest.raises(InputError, match=r"--trust sklearn\.tree\._tree\.Tree"):
        load_model(tmp_path)
    loaded = load_model(tmp_path, trusted=["sklearn.tree._tree.Tree"])
    assert loaded.predict_table(rows).equals(model.predict_table(rows))


def test_settings_in_another_spelling_give_the_same_model():

    audit = audit_labels(blobs(100), "label")
    methods = (
        MCDropout(draws="7", dropout="0.5", epochs=2.0),
        MCDropout(draws=7, dropout=0.5, epochs=2),
    )
    spelled, plain = (fit_table(audit, method=each).predict_table(blobs(9)) for each in methods)
    assert spelled.equals(plain)


@pytest.mark.parametrize("other", ["audit.json", "check.json", "cells.csv"])
def test_a_model_leaves_another_results_page_in_its_folder(tmp_path, other):
    save_files(tmp_path, {other: b"{}", "report.html": b"the other page"})
    mixed_model().save(tmp_path)
    assert (tmp_path / "report.html").read_bytes() == b"the other page"
    assert b"<html" in (tmp_path / "model_report.html").read_bytes()
