"""The regressors: scikit-learn's checks, exact posteriors, and what each likelihood is for."""

import warnings
from dataclasses import dataclass
from functools import partial
from pkgutil import resolve_name

import numpy as np
import pytest
from sklearn.linear_model import BayesianRidge, LinearRegression
from sklearn.utils.estimator_checks import check_estimator
from tests.helpers import exhaustively
from tests.regression.cases import line, rmse

import bnnoise
from bnnoise.errors import BnnoiseWarning
from bnnoise.methods import base_regressors
from bnnoise.methods.any_classifier import as_method
from bnnoise.methods.config_files import regressor_targets
from bnnoise.sweep.single_method import method_maker

BRIEF = {"hidden": (16,), "epochs": 2, "learning_rate": 0.03, "steps": 20, "rounds": 40}
BRIEF |= {"tune": 5, "samples": 8, "members": 2, "draws": 10, "random_state": 0}
BRIEF |= {"cycle_steps": 10, "warm_up": 0, "snapshots": 4, "apart": 3}
LONGER = {"epochs": 12, "steps": 400, "tune": 40, "samples": 60, "rounds": 150, "draws": 30}
LONGER |= {"cycle_steps": 40, "members": 4}
WITH_LIKELIHOOD = sorted(set(regressor_targets()) - {"noise_aware"})
NETWORKS = ["mcd", "bbb", "laplace", "ensemble", "swag", "sgmcmc", "mlp"]


def brief(name, **settings):
    model = resolve_name(regressor_targets()[name])()
    known = {key: value for key, value in (BRIEF | settings).items() if key in model.get_params()}
    return model.set_params(**known)


def fitted(name, X, y, **settings):
    with warnings.catch_warnings(action="ignore", category=BnnoiseWarning):
        return brief(name, **LONGER | settings).fit(X, y)


@pytest.mark.slow
@pytest.mark.parametrize("name", exhaustively(regressor_targets(), NETWORKS.__contains__))
def test_check_estimator(name, monkeypatch):
    for stage in ("robust_trees", "robust_network", "diverse_models"):
        monkeypatch.setattr(base_regressors, stage, lambda *_: {"only": base_regressors.Ridge()})
    monkeypatch.setattr("bnnoise.methods.robust_stack._FEWEST_FOR_SPREAD", 1000)
    with warnings.catch_warnings(action="ignore"):
        results = check_estimator(brief(name), on_fail=None)
    failed = {
        each["check_name"]: each["exception"] for each in results if each["status"] == "failed"
    }
    assert failed == {}
    assert sum(each["status"] == "passed" for each in results) > 45


@pytest.mark.parametrize("name", regressor_targets())
def test_the_config_files_have_the_classes_defaults(name):
    with method_maker(name, [], None) as make:
        from_config, plain = make("regression"), resolve_name(regressor_targets()[name])()
    assert type(from_config) is type(plain)
    for key, value in plain.get_params().items():
        assert key == "random_state" or np.array_equal(getattr(from_config, key), value), key


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("nuts", {"samples": 3000, "tune": 150}),
        ("vi", {"steps": 20_000}),
        ("laplace", {"hidden": (), "validation": 0, "epochs": 400, "batch_size": 1000}),
    ],
)
def test_the_exact_posterior_of_bayesian_linear_regression_is_recovered(name, settings):
    """With a known noise and a Gaussian prior, the posterior is a Gaussian in closed form."""
    X, y, _ = line(rows=40)
    if name == "vi":
        # Independent Gaussians are exact only for inputs that are orthogonal.
        X = np.linalg.qr(X - X.mean(0))[0] * np.sqrt(40)
    model = fitted(name, X, y, noise_scale=8.0, prior_sigma=0.2, **settings)
    centre, spread = model.target_scale_.centre, model.target_scale_.spread
    inputs, new = np.column_stack([X, np.ones(40)]), np.array([[0, 0, 1], [2, -1, 1], [-3, 3, 1.0]])
    covariance = np.linalg.inv(inputs.T @ inputs / 8**2 + np.eye(3) / (0.2 * spread) ** 2)
    mean = centre + new @ covariance @ inputs.T @ (y - centre) / 8**2
    deviation = np.sqrt(np.diag(new @ covariance @ new.T))

    forecast = model.forecast(new[:, :2], draws=3000)
    assert (forecast.mean - mean) / deviation == pytest.approx(0, abs=0.15)
    assert forecast.epistemic == pytest.approx(deviation, rel=0.1)
    assert forecast.aleatoric == pytest.approx(8)
    assert forecast.std == pytest.approx(np.hypot(deviation, 8), rel=0.02)


@pytest.mark.slow
@pytest.mark.parametrize("name", WITH_LIKELIHOOD)
def test_the_mixture_sees_through_outliers_that_mislead_a_gaussian(name):
    X, y, _ = line(rows=600, outliers=0.2)
    new, wanted, expected = line(seed=1)
    robust, plain = fitted(name, X, y, likelihood="mixture"), fitted(name, X, y)
    assert rmse(robust.predict(new), expected) < 0.6 * rmse(plain.predict(new), expected)
    assert robust.extra_metrics_["estimated_noise_rate"] == pytest.approx(0.2, abs=0.05)
    low, high = robust.forecast(new).interval(0.9)
    assert np.mean((low < wanted) & (wanted < high)) > 0.8 and np.mean(high - low) < 12
    assert robust.forecast(new).epistemic.any() == (name not in ("mlp", "boosting"))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["mcd", "laplace", "boosting", "vi"])
@pytest.mark.exhaustive
def test_a_variance_for_each_row_follows_the_noise(name):
    rng = np.random.default_rng(0)
    X = rng.uniform(-1.5, 1.5, (1000, 1))
    y = 3 * X[:, 0] + rng.normal(0, np.exp(X[:, 0]))
    model = fitted(name, X, y, likelihood="heteroscedastic")
    assert model.forecast([[-1], [1]]).aleatoric == pytest.approx(np.exp([-1, 1]), rel=0.4)


def test_the_posterior_is_less_sure_far_from_the_rows_while_the_noise_stays():
    X, y, _ = line(rows=2000)
    forecast = fitted("laplace", X, y).forecast([[0, 0], [20, 20]])
    assert forecast.epistemic[1] > 5 * forecast.epistemic[0]
    assert forecast.aleatoric == pytest.approx([2, 2], rel=0.25)


@pytest.mark.parametrize("name", ["mlp", "boosting"])
def test_neither_the_targets_unit_nor_the_rows_order_matters(name):
    X, y, _ = line(rows=100)
    usual = brief(name).fit(X, y).predict(X)
    np.testing.assert_array_equal(brief(name).fit(X[::-1], y[::-1]).predict(X), usual)
    assert brief(name).fit(X, y * 2**20).predict(X) / 2**20 == pytest.approx(usual, abs=1.0)


@pytest.mark.slow
@pytest.mark.parametrize("name", NETWORKS)
@pytest.mark.exhaustive
def test_a_network_of_ones_own_learns_a_number(name):
    X, y, expected = line()
    network, hidden = partial(bnnoise.ResNet, width=8), (64, 64)
    model = fitted(name, X, y, network=network, hidden=hidden, likelihood="student", epochs=5)
    assert rmse(model.predict(X), expected) < 3.5


@pytest.mark.parametrize("regressor", [LinearRegression(), BayesianRidge()])
def test_any_regressor_gets_a_noise_from_held_out_rows(regressor):
    X, y, expected = line(rows=2000)
    value, std = as_method(regressor).set_params(random_state=0).fit(X, y).predict(X, True)
    assert rmse(value, expected) < 0.4 and std == pytest.approx(2, rel=0.2)


def test_a_sample_of_the_wrong_shape_is_named():
    @dataclass(kw_only=True, eq=False, repr=False)
    class Flat(bnnoise.BayesianRegressor):
        def _fit(self, X, y, rng):
            pass

        def _sample(self, X, draws, rng):
            return np.zeros(len(X))

    with pytest.raises(bnnoise.InputError, match=r"Flat\._sample"):
        Flat().fit(*line()[:2])
