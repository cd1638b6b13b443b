"""Fitting, saving and serving a model of numbers."""

import json
import re
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import BayesianRidge, LogisticRegression
from tests.regression.cases import NOISE, filled, flats, rmse
from tests.regression.test_regressors import WITH_LIKELIHOOD, brief

from bnnoise import Encoder, Forecast, InputError, ResNet, audit_labels, fit_table, load_model
from bnnoise.methods.any_classifier import as_method
from bnnoise.methods.robust_stack import fit_stack
from bnnoise.model.conformal_intervals import ConformalIntervals
from bnnoise.model.number_export import export_regressor, export_stack
from bnnoise.model.saving import saved_and_loaded

TABLE, TRUTH = flats(rows=400, wrong=0.2)
NEW, WANTED = flats(rows=1000, seed=1)
OWN_NETWORK = {"network": partial(ResNet, width=8), "hidden": (64, 64)}
EXPORTED = {name: brief(name) for name in WITH_LIKELIHOOD}
EXPORTED |= {
    f"{name}, by row": brief(name, likelihood="heteroscedastic")
    for name in ("laplace", "boosting", "mcd")
}
EXPORTED |= {f"{name}, ResNet": brief(name, **OWN_NETWORK) for name in ("mcd", "bbb", "laplace")}
EXPORTED |= {"relu": brief("mlp", activation="relu"), "own": as_method(BayesianRidge())}


def holds(found):
    return np.mean((found["low"] <= WANTED) & (found["high"] >= WANTED))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::bnnoise.errors.BnnoiseWarning")
@pytest.mark.parametrize("name", EXPORTED)
def test_a_saved_regressor_predicts_as_the_fitted_one(name, monkeypatch):
    monkeypatch.setattr("bnnoise.model.layer_export.MOST_DRAWS", 200)
    data, encoder = audit_input(), Encoder()
    X = encoder.fit_transform(data, TRUTH > 650)
    model = EXPORTED[name].set_params(draws=200).fit(X, TRUTH)
    saved = saved_and_loaded(export_regressor(model, encoder)).forecast(data[:20])
    fitted = model.forecast(X[:20])
    assert (np.abs(saved.mean - fitted.mean) < 0.02 + 0.4 * fitted.epistemic).all()
    assert saved.std == pytest.approx(fitted.std, rel=0.2)


def audit_input():
    return Encoder().read(TABLE[["area", "town"]])[1]


@pytest.mark.slow
def test_a_saved_stack_predicts_as_the_fitted_one():
    features, rng = audit_input(), np.random.default_rng(0)
    y = np.exp(features["area"].to_numpy() * (1 + rng.normal(0, features["area"] / 400)) / 20)
    stack = fit_stack(features, y, np.arange(400), None, rng).stack
    assert stack.transform.knee and stack.spread_model
    saved, fitted = (
        saved_and_loaded(export_stack(stack)).forecast(features),
        stack.forecast(features),
    )
    assert saved.means == pytest.approx(fitted.means, rel=1e-3)
    assert saved.std == pytest.approx(fitted.std, rel=1e-3)


@pytest.mark.parametrize("method", ["noise_aware", "boosting", BayesianRidge()], ids=str)
def test_gross_errors_do_not_blow_up_the_intervals(method, quick_models):
    model = fit_table(TABLE, "price", method, id="flat")
    found = model.predict_table(NEW)
    doubts = ["epistemic", "unfamiliar", "unfamiliar_reason"]
    assert list(found) == ["row", "id", "predicted", "low", "high", *doubts]
    assert 0.87 < holds(found) < 0.97 and (found["high"] - found["low"]).mean() < 5 * NOISE
    assert rmse(found["predicted"], WANTED) < model.rmse.high < 0.2 * model.given_rmse
    assert holds(model.predict_table(NEW, 0.5)) == pytest.approx(0.5, abs=0.08)
    assert model.predict_table({"area": 9000, "town": "north"})["unfamiliar"].item()


def test_far_values_that_a_review_confirms_widen_the_intervals(quick_models):
    audit = audit_labels(TABLE, "price", id="flat")
    confirmed = audit.with_answers(audit.to_review(100, goal="fix").assign(true_label="ok"))
    corrected = audit.with_answers(filled(audit.to_review(100, goal="fix"), TRUTH))
    wide, narrow = (fit_table(each, method=BayesianRidge()) for each in (confirmed, corrected))
    assert wide.rmse.estimate > 5 * narrow.rmse.estimate and "checked values" in narrow.summary()


def test_the_ends_are_the_conformal_quantiles_and_infinite_with_too_few_rows():
    scores, one = np.arange(-9.0, 10), Forecast(np.zeros((1, 1)), np.ones((1, 1)))
    intervals = ConformalIntervals.of(scores, np.zeros(19), np.ones(19), np.ones(19))
    assert intervals.around(one, 0.79).ravel().tolist() == [0, -8, 8]
    assert intervals.around(one, 0.95).ravel().tolist() == [0, -np.inf, np.inf]
    counts = ConformalIntervals.of(scores + 9, np.full(19, 9), np.ones(19), np.ones(19))
    assert counts.around(one, 0.79).ravel().tolist() == [0, 0, 8]


def test_a_method_of_the_other_task_is_refused_before_the_audit(monkeypatch):
    monkeypatch.setattr("bnnoise.audit.run.Inputs.audited", None)
    for method, cause in (("coteaching", "only classes"), (LogisticRegression(), "classifier")):
        with pytest.raises(InputError, match=cause):
            fit_table(TABLE, "price", method)


@pytest.mark.slow
def test_the_commands_fit_predict_and_log_a_model(store, command, quick_models):
    import mlflow.pyfunc

    TABLE.to_csv("flats.csv", index=False)
    NEW.to_csv("new.csv", index=False)
    fit = "fit", "flats.csv", "--target", "price", "--id", "flat"
    assert "loss is for classes" in command(*fit, "--method", "mcd", "--set", "loss=flips")[1]
    status, said = command(*fit, "--method", "mlp", "--set", "likelihood=student", "epochs=10")
    assert status == 0 and "Task: regression" in said
    assert "90% of the intervals" in command("predict", "model", "new.csv")[1]
    written = pd.read_csv("predictions.csv")
    assert holds(written) > 0.87
    assert (
        json.loads(Path("model/model.json").read_text(), parse_constant=pytest.fail)["format"] == 5
    )

    served = mlflow.pyfunc.load_model(re.search(r"-m '?([^'\s]+)", said)[1])
    found = served.predict(NEW[["area", "town"]][:3])
    assert found["high"].tolist() == pytest.approx(written["high"][:3].tolist(), abs=1e-3)
    assert served.predict(NEW[["area", "town"]][:1], {"coverage": 0.9999})["high"][0] is None
    assert load_model().predict_table(NEW[:1])["low"][0] == pytest.approx(
        written["low"][0], abs=1e-3
    )
    code = "import bnnoise, sys; bnnoise.load_model().predict_table('new.csv'); print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"torch", "pymc", "mlflow"} & set(imported)
