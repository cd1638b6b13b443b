"""With images, `loss=flips` trains on the noise estimate's probabilities of the true classes."""

import numpy as np
import pytest
import torch
from torch import nn

from bnnoise import MLP, SGMCMC, SWAG, BayesByBackprop, DeepEnsemble, LastLayerLaplace, MCDropout
from bnnoise.methods import network_classifier, noise_estimate
from bnnoise.methods.neural.losses import SoftLabelled, Weighted
from bnnoise.methods.noise_estimate import EstimatedNoise


def linear(shape, outputs):
    return nn.Sequential(nn.Flatten(), nn.Dropout(0.01), nn.LazyLinear(outputs))


@pytest.fixture
def two_images(monkeypatch):
    """Two images, each labelled as either class, whose estimated classes are 0.8 and 0.3 likely."""
    which = np.arange(200) % 2
    first_class = np.array([0.8, 0.3], np.float32)[which]
    estimate = EstimatedNoise(np.eye(2), 0.5, np.eye(2), np.c_[first_class, 1 - first_class])
    monkeypatch.setattr(network_classifier, "estimate_before_fit", lambda *_: estimate)
    return np.eye(4)[which].reshape(-1, 2, 2), np.arange(200) // 2 % 2


QUICK = {"loss": "flips", "validation": 0, "epochs": 60, "learning_rate": 0.03, "random_state": 0}


@pytest.mark.parametrize(
    "method", [MLP, MCDropout, BayesByBackprop, LastLayerLaplace, DeepEnsemble, SWAG, SGMCMC]
)
def test_a_network_learns_the_estimated_classes_of_images(two_images, method):
    X, y = two_images
    model = method(network=linear, draws=20, **QUICK).fit(X, y)
    np.testing.assert_allclose(model.predict_proba(X[:2])[:, 0], [0.8, 0.3], atol=0.1)


def test_a_network_learns_the_labels_of_a_table_through_the_transition_matrix(two_images):
    X, y = two_images[0].reshape(-1, 4), two_images[1]
    model = MLP(network=linear, **QUICK).fit(X, y)
    np.testing.assert_allclose(model.predict_proba(X[:2])[:, 0], [0.5, 0.5], atol=0.05)


def test_sample_weights_count_for_soft_labels(two_images):
    X, y = two_images
    weights = np.where(X[:, 0, 0] == 1, 4.0, 1.0)
    model = MLP(network=linear, **QUICK).fit(np.ones_like(X), y, sample_weight=weights)
    assert model.predict_proba(np.ones((1, 2, 2)))[0, 0] == pytest.approx(0.7, abs=0.03)


def test_the_weighted_loss_and_its_gradient_are_torchs():
    torch.manual_seed(0)
    logits, soft = torch.randn(1, 4, 3, requires_grad=True), torch.randn(4, 3).softmax(-1)
    weights = torch.tensor([0, 0.5, 1, 3])
    expected = weights * nn.functional.cross_entropy(logits[0], soft, reduction="none")
    expected.sum().backward()
    loss, targets = Weighted(SoftLabelled(soft.numpy())), soft * weights[:, None]
    probabilities = logits.detach().softmax(-1)
    torch.testing.assert_close(loss.by_row(probabilities[0], targets), expected.detach())
    torch.testing.assert_close(loss.gradient(logits.detach(), probabilities, targets), logits.grad)


def test_every_image_is_judged_however_many_there_are(monkeypatch):
    monkeypatch.setattr(noise_estimate, "_MOST_ROWS", 50)
    rng = np.random.default_rng(0)
    truth = np.arange(200) % 2
    X = (rng.normal(size=(200, 2, 2)) + 3 * truth[:, None, None]).astype(np.float32)
    y = np.where(rng.random(200) < 0.2, 1 - truth, truth)
    method = MLP(network=linear, epochs=2, learning_rate=0.03)
    estimate = noise_estimate.estimate_before_fit(X, y, rng, None, method)
    assert np.mean(estimate.true_class.argmax(1) == truth) > 0.97
