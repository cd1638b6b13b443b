"""The base models for dense vectors, and the tables that get them."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.metrics import f1_score

from bnnoise import MLP, NoiseAware, audit_labels, fit_table, load_model, load_runs, run_sweep
from bnnoise.methods.base_models import dense
from bnnoise.methods.base_models.collection import diverse_models
from bnnoise.methods.base_models.dense import Prototypes, ScaledLogistic, suited_to
from bnnoise.model.export import export_predictor
from bnnoise.study.revisions import are_several_versions, code_of

FOR_VECTORS = ["scaled logistic", "discriminant", "prototypes", "trees"]


def embedded(rows=300, noise=0.0, seed=0, classes=3):
    """Vectors in which each of 120 columns says a little, with their labels and true classes."""
    centres = np.random.default_rng(99).normal(size=(classes, 120)) * 0.4
    rng = np.random.default_rng(seed)
    truth = rng.integers(classes, size=rows)
    other = (truth + rng.integers(1, classes, rows)) % classes
    X = (centres[truth] + rng.normal(size=(rows, 120))).astype(np.float32)
    return X, np.where(rng.random(rows) < noise, other, truth), truth


def as_table(X, labels):
    return pd.DataFrame(X).add_prefix("e").assign(label=[f"c{each}" for each in labels])


def names_for(X, y):
    return list(suited_to(X, y, diverse_models)(len(y), 3, 0))


def test_only_many_continuous_columns_get_other_models():
    X, y, _ = embedded()
    assert names_for(X, y) == names_for(pd.DataFrame(X), y) == FOR_VECTORS
    for ordinary in (X[:, :99], (X > 0).astype(np.float32), X.round()):
        assert suited_to(ordinary, y, diverse_models) is diverse_models


def test_a_wide_table_keeps_the_models_that_find_a_telling_column_or_a_category():
    X, y, _ = embedded()
    by_rule = (X[:, 0] > 0).astype(int)
    noise = np.random.default_rng(0).normal(size=X.shape)
    with_category = pd.DataFrame(X).assign(shop=pd.Categorical(np.arange(len(X)) % 4))
    for rows, labels in ((np.column_stack([X[:, 0], noise]), by_rule), (with_category, y)):
        assert names_for(rows, labels) == [*FOR_VECTORS, "mcd", "boosting"]


@pytest.mark.parametrize("make", [ScaledLogistic, lambda: Prototypes(0)])
@pytest.mark.parametrize("classes", [2, 4])
def test_a_model_sees_through_noise_whatever_the_unit_and_the_origin(make, classes):
    X, y, _ = embedded(noise=0.2, classes=classes)
    new, _, truth = embedded(seed=1, classes=classes)
    found = make().fit(X, y).predict_proba(new)
    assert (found.argmax(1) == truth).mean() > 0.93
    moved = make().fit(X / 50 + 3, y).predict_proba(new / 50 + 3)
    np.testing.assert_allclose(moved, found, atol=0.02)


def test_the_ridge_regression_is_scikit_learns_under_the_best_penalty():
    X, y, _ = embedded(rows=150, noise=0.3)
    X, targets = X.astype(float), np.eye(3)[y]
    centred = X - X.mean(0)

    def validation_error(model):
        hat = centred @ np.linalg.solve(centred.T @ centred + model.alpha * np.eye(120), centred.T)
        return ((model.predict(X) - targets) ** 2).sum() / (len(X) - hat.trace()) ** 2

    penalties = dense._PENALTIES * (centred**2).sum(0).mean()
    best = min((Ridge(each).fit(X, targets) for each in penalties), key=validation_error)
    assert penalties[0] < best.alpha < penalties[-1]
    np.testing.assert_allclose(dense._ridge(X, targets)[:-1], best.coef_.T, atol=1e-6)


@pytest.mark.slow
def test_an_audit_finds_the_flips_and_calls_no_clean_vectors_noisy():
    X, y, truth = embedded(noise=0.2)
    audit = audit_labels(pd.DataFrame({"vector": list(X), "label": y}), "label")
    flagged = np.isin(np.arange(len(y)), audit.suspects[: audit.worth_checking])
    assert audit.noise_rate.low < (y != truth).mean() < audit.noise_rate.high
    assert f1_score(y != truth, flagged) > 0.9
    clean = audit_labels(as_table(X, truth), "label")
    assert clean.noise_rate.low == 0 and clean.worth_checking <= 2


@pytest.mark.slow
def test_the_default_model_of_dense_vectors_is_saved_as_plain_arrays(tmp_path):
    X, y, _ = embedded(noise=0.2)
    new, _, truth = embedded(seed=1)
    method = NoiseAware(samples=10, random_state=0).fit(X, y)
    assert list(method.folds_[0].models) == FOR_VECTORS
    exported = export_predictor(method, None, 3).folds[0].each(pd.DataFrame(new))
    expected = method.folds_[0].probabilities(new)
    np.testing.assert_allclose(np.concatenate(exported), expected, atol=1e-3)

    assert "arrays.safetensors" in fit_table(as_table(X, y), "label").save(tmp_path)
    table = as_table(new, truth)
    found = load_model(tmp_path).predict_table(table.drop(columns="label"))
    assert (found["predicted"].astype(str) == table["label"]).mean() > 0.95
    assert not list(tmp_path.glob("*.skops"))


def test_only_runs_that_fit_base_models_on_dense_vectors_have_their_revision():
    wide = pd.DataFrame(embedded()[0])
    assert str(code_of(MLP(loss="flips")).on_table(wide)) == "r1+dense.2+flips.2"
    assert str(code_of(MLP(loss="flips")).on_table(wide.iloc[:, :30])) == "r1+flips.2"
    assert str(code_of(MLP()).on_table(wide)) == "r1"
    assert not are_several_versions(["r1", "r1+dense.2"], ["narrow", "wide"])
    assert are_several_versions(["r1", "r1+dense.2"], ["wide", "wide"])
    assert are_several_versions(["r2", "r1+dense.2"], ["narrow", "wide"])


@pytest.mark.slow
def test_a_run_on_dense_vectors_is_stored_with_that_revision_and_not_repeated(store, command):
    as_table(*embedded(120)[:2]).to_csv("wide.csv", index=False)
    sweep = "train", "-m", "method=stack", "data.path=wide.csv", "data.target=label"
    assert command(*sweep, "hydra.launcher.n_jobs=1")[0] == 0
    assert "Skipping 1 of 1" in command(*sweep, "hydra.launcher.n_jobs=1")[1]
    assert "+dense.2" in load_runs()["code"].item()


@pytest.mark.slow
@pytest.mark.parametrize("losses", [["ce", "flips"], ["flips", "ce"]])
@pytest.mark.exhaustive
def test_a_sweep_with_and_without_base_models_returns_and_keeps_all_its_runs(store, losses, capsys):
    as_table(*embedded(120)[:2]).to_csv("wide.csv", index=False)
    sweep = {"method": "mlp", "method.loss": losses, "method.epochs": 1}
    sweep |= {"data.path": "wide.csv", "data.target": "label", "hydra.launcher.n_jobs": 1}
    for _ in range(2):
        codes = run_sweep(sweep).set_index("method.loss")["code"]
        assert codes.to_dict() == {"ce": "r1", "flips": "r1+dense.2"}
    assert "Skipping 2 of 2" in "".join(capsys.readouterr())
