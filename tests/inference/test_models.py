import numpy as np
import pandas as pd
import pytest
from scipy.optimize import approx_fprime
from scipy.special import expit
from tests.helpers import blobs

from bnnoise import load_table
from bnnoise.inference.class_model import ClassModel
from bnnoise.inference.cross_fitting import cross_fit
from bnnoise.inference.flips import constants, posterior
from bnnoise.inference.flips.checks import signal_score
from bnnoise.inference.flips.estimate import estimate
from bnnoise.inference.flips.transition_model import FlipModel, Observations
from bnnoise.inference.hmc import LaplaceApproximation
from bnnoise.inference.label_model import LabelModel
from bnnoise.methods.base_models.collection import Logistic, diverse_models


def logistic(*_):
    return {"logistic": Logistic(1.0)}


def test_duplicates_do_not_leak_across_folds():
    data = load_table(pd.concat([blobs(150, distance=0)] * 6), "label")
    rng = np.random.default_rng(0)
    probabilities = cross_fit(data.features, data.labels, data.row_hashes, rng, diverse_models)
    assert (probabilities.argmax(1) == data.labels).mean(1).max() < 0.65


def test_an_encoder_that_learns_from_labels_is_fitted_inside_each_fold():
    copies = pd.concat([blobs(300, distance=0).assign(code=[f"k{n}" for n in range(300)])] * 4)
    data, folds = load_table(copies, "label"), []
    rng = np.random.default_rng(0)
    (found,) = cross_fit(data.features, data.labels, data.row_hashes, rng, logistic, folds.append)
    assert "code: share of class 1" in folds[0].encoder.get_feature_names_out()
    assert (found.argmax(0) == data.labels).mean() < 0.6


@pytest.mark.parametrize("by_class", [False, True])
@pytest.mark.parametrize("positive", [False, True])
def test_the_flip_model_has_the_right_gradient(by_class, positive):
    rng = np.random.default_rng(0)
    allowed = np.ones((3, 40), bool)
    allowed[0, :10] = False
    model = FlipModel(
        rng.normal(size=(2, 3, 40)),
        Observations(np.arange(40) % 3, allowed),
        ClassModel(np.ones(2), 1, positive, 1, scale_deviation=by_class),
        by_class,
        np.array([[0, 0.9, 0.1], [0.5, 0, 0.5], [0.2, 0.8, 0]]),
    )
    point = rng.uniform(0.2, 0.6, len(model.prior_mean))
    numeric = approx_fprime(point, lambda at: model.log_density(at)[0], 1e-6)
    np.testing.assert_allclose(model.log_density(point)[1], numeric, atol=1e-3)


class Annotators:
    """Another noise model: each annotator of two classes errs at a rate of their own."""

    settles = False

    def __init__(self, answers):
        self.agrees = answers[:, None] == np.arange(2)[:, None]

    def prior(self):
        return np.full(len(self.agrees), -1.0), 4 * np.eye(len(self.agrees))

    def likelihood(self, point):
        rates = expit(point)[:, None, None]
        return np.where(self.agrees, 1 - rates, rates).prod(0)

    def gradient(self, point, by_likelihood):
        of_logs = ~self.agrees - expit(point)[:, None, None]
        return (of_logs * self.likelihood(point) * by_likelihood).sum((1, 2))


def test_another_noise_model_plugs_in():
    rng, rates = np.random.default_rng(0), np.array([0.05, 0.2, 0.35])
    x = rng.normal(size=5000)
    true = rng.random(5000) < expit(3 * x)
    noise = Annotators(true ^ (rng.random((3, 5000)) < rates[:, None]))
    model = LabelModel(np.array([[0 * x, x]]), ClassModel(np.ones(1), 3, False, 1), noise)
    link, found = model.parts(mode := model.climb(model.prior_mean))
    assert expit(found) == pytest.approx(rates, abs=0.02)
    assert link.weights.item() == pytest.approx(3, rel=0.15)
    assert (model.true_class(mode).argmax(0) == true).mean() > 0.95


def guesses_for(true, flips, rng):
    guesses = rng.gamma(30 * flips[true].T + 0.01, size=(3, len(flips), len(true)))
    return (guesses / guesses.sum(1, keepdims=True)).astype("float32")


def test_heavy_flips_into_an_almost_empty_class_are_found():
    rng = np.random.default_rng(0)
    true = rng.choice(5, 6000, p=[0.33, 0.33, 0, 0.31, 0.03])
    labels = (true + (rng.random(6000) < 0.4)) % 5
    flips = 0.6 * np.eye(5) + 0.4 * np.roll(np.eye(5), 1, axis=1)
    found = estimate(guesses_for(true, flips, rng), Observations(labels), rng)
    assert found.rate == pytest.approx((labels != true).mean(), abs=0.02)


def test_reviewing_the_suspects_of_a_large_table_does_not_raise_its_rate(monkeypatch):
    monkeypatch.setattr(posterior, "_FEWEST_ROWS", 2000)
    monkeypatch.setattr(posterior, "_MOST_ROWS", 2000)
    rng = np.random.default_rng(0)
    true = rng.integers(2, size=10_000)
    wrong = rng.random(10_000) < 0.05
    allowed = ~wrong | (np.arange(2)[:, None] == true)
    guesses = guesses_for(true, np.array([[0.8, 0.2], [0.2, 0.8]]), rng)
    found = estimate(guesses, Observations(true ^ wrong, allowed), rng)
    assert found.rate == pytest.approx(wrong.mean(), abs=0.005)
    assert found.class_rates.mean() == pytest.approx(wrong.mean(), abs=0.015)


@pytest.mark.slow
def test_features_that_say_nothing_seldom_pass_for_signal():
    rng, scores = np.random.default_rng(0), []
    for _ in range(150):
        X, y = rng.normal(size=(100, 3)), rng.integers(2, size=100)
        scores.append(signal_score(cross_fit(X, y, np.arange(100), rng, logistic), y))
    assert np.mean(np.array(scores) > constants.SURE_SIGNAL) < 0.01
    assert np.std(scores) > 1.1


def test_many_classes_get_the_same_peak_from_a_few_gradients(monkeypatch):
    rng, classes = np.random.default_rng(0), 60
    truth = np.arange(900) % classes
    features = rng.normal(size=(2, classes, 900)) + 3 * (np.arange(classes)[:, None] == truth)
    seen = Observations(np.where(rng.random(900) < 0.2, rng.permutation(truth), truth))
    evenly = (1 - np.eye(classes)) / (classes - 1)
    model = FlipModel(features, seen, ClassModel(np.zeros(2), 1, True, 1.5), False, evenly)
    point = model.mode() + 0.1
    numeric = approx_fprime(point, lambda at: model.log_density(at)[0], 1e-6)
    assert model.log_density(point)[1] == pytest.approx(numeric, abs=0.01)

    mode, density, calls = model.mode(), model.log_density, []
    slow = LaplaceApproximation.at(density, mode, model.prior_precision)
    monkeypatch.setattr(model, "log_density", lambda at: calls.append(at) or density(at))
    quick = model.peak(mode)
    assert quick.root @ quick.root.T == pytest.approx(slow.root @ slow.root.T, abs=1e-4)
    assert quick.log_evidence == pytest.approx(slow.log_evidence, abs=0.01)
    assert len(calls) == 7


def test_counted_rows_give_the_density_of_their_copies():
    rng, counts = np.random.default_rng(0), np.array([3, 1, 2, 5])
    features, seen = rng.normal(size=(2, 2, 4)), Observations(np.array([0, 1, 1, 0]))
    settings = ClassModel(np.ones(2), 1, True, 1, scale_deviation=0.5), True, None
    copies = np.repeat(np.arange(4), counts)
    merged = FlipModel(features, seen, *settings, counts=counts)
    repeated = FlipModel(features[:, :, copies], seen.take(copies), *settings)
    point = rng.uniform(0.2, 0.6, len(merged.prior_mean))
    for got, expected in zip(merged.log_density(point), repeated.log_density(point), strict=True):
        np.testing.assert_allclose(got, expected, rtol=1e-6)
