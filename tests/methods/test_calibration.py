"""Temperature scaling, against temperatures that are known."""

from dataclasses import dataclass

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from tests.helpers import blobs
from tests.methods.test_scikit_learn import brief

from bnnoise import InputError
from bnnoise.methods.any_classifier import as_method
from bnnoise.methods.base import WeightedClassifier
from bnnoise.methods.base_models.collection import Logistic
from bnnoise.methods.calibration import fit_temperature
from bnnoise.methods.method import seeded_clone

FLIPS = np.array([[0.7, 0.3, 0.0], [0.0, 0.7, 0.3], [0.3, 0.0, 0.7]])


def drawn(probabilities, rng):
    return (rng.random((len(probabilities), 1)) > probabilities.cumsum(1)[:, :-1]).sum(1)


def true_logits(rows, seed=0):
    """Rows that are their own logits, with labels drawn from them."""
    rng = np.random.default_rng(seed)
    logits = rng.normal(0, 1.5, (rows, 3))
    return logits, drawn(softmax(logits, axis=1), rng)


@dataclass(kw_only=True, eq=False, repr=False)
class Sharpened(WeightedClassifier):
    """Multiplies the true logits by `factor`, which is thus the right temperature."""

    factor: float = 2.5
    knows_flips: bool = False

    def _fit(self, X, y, rng, weights=None):
        self.seen_, self.weights_ = X, weights
        if self.knows_flips:
            self.flips_ = FLIPS

    def _sample(self, X, draws, rng):
        return softmax(self.factor * X[:, :3], axis=1)[None].repeat(draws, axis=0)


class PlainSharpened(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.classes_, self.seen_ = np.unique(y), X
        return self

    def predict_proba(self, X):
        return softmax(2.5 * X, axis=1)

    def predict(self, X):
        return X.argmax(1)


def scaled(**settings):
    return Sharpened(calibration="temperature", draws=2, random_state=0, **settings)


@pytest.mark.parametrize("factor", [0.4, 1.0, 2.5])
def test_a_known_temperature_is_recovered(factor):
    X, y = true_logits(10_000)
    model = scaled(factor=factor).fit(X, y)
    assert model.temperature_ == pytest.approx(factor, rel=0.1)
    assert model.extra_metrics_ == {"temperature": model.temperature_}
    assert np.abs(model.predict_proba(X) - softmax(X, axis=1)).max() < 0.04
    np.testing.assert_allclose(model.sample(X, 2).mean(0), model.predict_proba(X), atol=1e-6)
    assert len(model.seen_) == pytest.approx(8000, abs=3)


def test_it_agrees_with_scikit_learn():
    X, y = true_logits(2000)
    fitted = PlainSharpened().fit(X, y)
    theirs = CalibratedClassifierCV(FrozenEstimator(fitted), method="temperature").fit(X, y)
    temperature = fit_temperature(fitted.predict_proba(X)[None], y)
    ours = softmax(2.5 * X / temperature, axis=1)
    np.testing.assert_allclose(ours, theirs.predict_proba(X), atol=2e-3)


def test_any_classifier_gets_a_temperature():
    X, y = true_logits(10_000)
    model = seeded_clone(as_method(PlainSharpened(), "temperature"), 0).fit(X, y)
    assert model.extra_metrics_["temperature"] == pytest.approx(2.5, rel=0.1)
    assert len(model.classifier.seen_) == pytest.approx(8000, abs=3)
    assert np.abs(model.sample(X, 1)[0] - softmax(X, axis=1)).max() < 0.04


def test_noisy_labels_go_through_the_transition_matrix():
    X, y = true_logits(10_000)
    noisy = drawn(FLIPS[y], np.random.default_rng(1))
    assert scaled(knows_flips=True).fit(X, noisy).temperature_ == pytest.approx(2.5, rel=0.2)
    assert scaled().fit(X, noisy).temperature_ > 5


def test_a_weight_counts_as_that_many_rows():
    X, y = true_logits(300)
    samples, weights = softmax(2 * X, axis=1)[None], np.random.default_rng(0).integers(1, 5, 300)
    repeated = fit_temperature(samples.repeat(weights, axis=1), y.repeat(weights))
    assert fit_temperature(samples, y, weights) == pytest.approx(repeated, rel=1e-3)

    X, y = true_logits(10_000)
    y[::2] = np.random.default_rng(1).integers(3, size=5000)
    model = scaled().fit(X, y, sample_weight=np.tile([1e-4, 1], 5000))
    assert model.temperature_ == pytest.approx(2.5, rel=0.15)
    assert len(model.weights_) == len(model.seen_)


def test_groups_and_duplicates_stay_on_one_side():
    X, y = true_logits(600)
    groups = np.arange(600) // 6
    seen = scaled().fit(np.c_[X, groups], y, groups=groups).seen_
    assert len(seen) < 520 and set(np.unique(seen[:, 3], return_counts=True)[1]) == {6}
    seen = scaled().fit(X.repeat(3, axis=0), y.repeat(3)).seen_
    assert len(seen) < 1500 and set(np.unique(seen, axis=0, return_counts=True)[1]) == {3}


def test_a_few_easy_rows_do_not_make_the_model_certain():
    y = np.arange(30) % 3
    X = np.eye(3)[y] + np.random.default_rng(0).normal(0, 0.01, (30, 3))
    assert scaled(factor=1).fit(X, y).predict_proba(X).max() < 0.97


def test_fitting_again_starts_afresh_and_bad_input_is_refused():
    X, y = true_logits(500)
    model = scaled()
    assert model.fit(X, y).temperature_ == model.fit(X, y).temperature_
    plain = model.set_params(calibration=None).fit(X, y)
    np.testing.assert_allclose(plain.predict_proba(X), softmax(2.5 * X, axis=1), atol=1e-5)
    with pytest.raises(InputError, match="too few distinct rows or groups"):
        scaled().fit(X, y, groups=np.zeros(500))
    with pytest.raises(InputError, match=r"method\.calibration='platt'"):
        Sharpened(calibration="platt").fit(X, y)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::bnnoise.errors.BnnoiseWarning")
@pytest.mark.parametrize("name", ["mcd", "laplace", "vi", "boosting", "stack", "noise_aware"])
def test_the_bundled_methods_take_it(name, monkeypatch):
    monkeypatch.setattr(
        "bnnoise.methods.noise_aware.stacked_models", lambda *_: {"only": Logistic(0.3)}
    )
    table = blobs(150, 2, 3.0)
    X = table.drop(columns="label") if name == "stack" else table.filter(like="x")
    model = brief(name, calibration="temperature").fit(X, table["label"])
    scaled_draws = model.sample(X, 10)
    logs = np.log(model.set_params(calibration=None).sample(X, 10).clip(1e-12))
    assert model.extra_metrics_["temperature"] != 1
    np.testing.assert_allclose(scaled_draws, softmax(logs / model.temperature_, axis=2), atol=1e-5)
