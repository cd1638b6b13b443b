"""The hand-derived gradients and the optimiser, against torch's own."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
import torchbnn
from torch.nn.functional import cross_entropy, one_hot

from bnnoise import BayesByBackprop, MCDropout
from bnnoise.methods.neural import optimisers
from bnnoise.methods.neural.gaussian import GaussianNetwork
from bnnoise.methods.neural.implicit import ImplicitNetwork
from bnnoise.methods.neural.losses import (
    CrossEntropy,
    ForwardCorrected,
    Generalised,
    Loss,
    Smoothed,
    Weighted,
)
from bnnoise.methods.neural.network import Network
from bnnoise.methods.neural.optimisers import Adam
from bnnoise.methods.neural.small_losses import SmallLosses

X = torch.tensor(np.random.default_rng(0).normal(size=(20, 4)), dtype=torch.float32)
Y = torch.arange(20) % 3
TARGETS = one_hot(Y).float()


@pytest.mark.parametrize(("members", "dropout"), [(1, 0), (1, 0.5), (3, 0)])
def test_gradient_matches_autograd(members, dropout):
    rng = np.random.default_rng(1)
    network = Network([4, 6, 5, 3], rng, "cpu", members)
    scale = 1 / (1 - dropout)
    masks = [network.tensor((rng.random((20, width)) >= dropout) * scale) for width in (6, 5)]
    network.backpropagate(X, TARGETS, masks if dropout else (), scale)

    flat = network.parameters.clone().requires_grad_()
    values = X
    for (weight, bias), mask in zip(network.unflatten(flat), [*masks, None], strict=True):
        values = values @ weight + bias
        values = values if mask is None else values.relu() * mask
    sum(cross_entropy(logits, Y) for logits in values).backward()
    torch.testing.assert_close(network.gradient, flat.grad)


def test_bayes_by_backprop_matches_autograd_through_torchbnn():
    network = GaussianNetwork([4, 6, 3], np.random.default_rng(1), "cpu", 0.1, 0.05)
    network.data_weight, network.kl_weight = 0.7, 0.3 / len(network.mean)
    network.backpropagate(X, TARGETS)

    model = network.to_torchbnn()
    for layer, (weight, bias) in zip(
        model[::2], network.drawn.unflatten(network.noise), strict=True
    ):
        layer.weight_eps, layer.bias_eps = weight[0].T, bias[0, 0]
    kl = torchbnn.BKLLoss(reduction="mean")(model)
    posterior = torch.distributions.Normal(network.mean, network.log_sigma.exp())
    exact = torch.distributions.kl_divergence(posterior, torch.distributions.Normal(0, 0.1))
    assert kl.item() == pytest.approx(exact.mean().item(), rel=1e-5)
    (0.7 * cross_entropy(model(X), Y) + 0.3 * kl).backward()
    for ours, part in zip(network.gradient.chunk(2), ("mu", "log_sigma"), strict=True):
        for layer, (weight, bias) in zip(model[::2], network.drawn.unflatten(ours), strict=True):
            torch.testing.assert_close(weight[0].T, getattr(layer, f"weight_{part}").grad)
            torch.testing.assert_close(bias[0, 0], getattr(layer, f"bias_{part}").grad)


def test_a_true_elbo_leaves_unused_weights_at_the_prior():
    inputs = np.column_stack([X[:, 0], np.zeros(20)])
    model = BayesByBackprop(hidden=(), validation=0, epochs=600, learning_rate=0.02, random_state=0)
    layer = model.fit(inputs, inputs[:, 0] > 0).model_[0]
    np.testing.assert_allclose(layer.weight_log_sigma.detach().exp()[:, 1], 0.3, rtol=0.02)
    assert abs(layer.weight_mu[1, 0] - layer.weight_mu[0, 0]) > 0.5


def test_adam_matches_torch():
    ours, gradient = torch.ones(5), torch.zeros(5)
    theirs = torch.ones(5, requires_grad=True)
    adam, reference = Adam(ours, gradient, 0.01), torch.optim.Adam([theirs], lr=0.01)
    for step in range(10):
        theirs.grad = gradient.copy_(X[step : step + 5, 0]).clone()
        adam.step()
        reference.step()
    torch.testing.assert_close(ours, theirs.detach())


def test_dropout_silences_the_stated_share():
    model = MCDropout(dropout=0.7, epochs=1, random_state=0).fit(X.numpy(), Y.numpy())
    mask = model._dropout().masks(model.network_, 1000, np.random.default_rng(0))[0]
    assert (mask == 0).float().mean().item() == pytest.approx(0.7, abs=0.005)
    assert mask.mean().item() == pytest.approx(1, abs=0.02)


def test_stopping_sees_that_random_labels_teach_nothing():
    rng = np.random.default_rng(0)
    model = MCDropout(random_state=0).fit(rng.normal(size=(400, 9)), rng.integers(2, size=400))
    assert len(model.history_["held-out loss"]) < 20


class Squared(Loss):
    def by_row(self, probabilities, targets):
        return ((probabilities - targets) ** 2).sum(-1)


@pytest.mark.parametrize("loss", [CrossEntropy(), Squared()])
def test_any_loss_trains_with_or_without_a_gradient_of_its_own(loss):
    network, weights = Network([4, 6, 3], np.random.default_rng(1), "cpu"), 1 + Y[:, None] / 2
    network.loss = Weighted(loss)
    with torch.no_grad():
        network.backpropagate(X, weights * TARGETS)
    flat = network.parameters.clone().requires_grad_()
    (weights.T * loss.by_row(network.probabilities(X, flat), TARGETS)).mean().backward()
    torch.testing.assert_close(network.gradient, flat.grad)


@pytest.mark.parametrize("method", [MCDropout, BayesByBackprop])
def test_a_method_supplies_its_own_loss_and_step(method):
    class Own(method):
        def make_loss(self):
            return Squared()

        def make_optimiser(self, parameters, gradient):
            return SimpleNamespace(step=lambda: parameters.sub_(gradient, alpha=0.3))

    inputs = np.random.default_rng(0).normal(size=(300, 2))
    # Adam at this rate would learn nothing.
    model = Own(hidden=(8,), learning_rate=1e-12, epochs=10, random_state=0)
    assert model.fit(inputs, inputs[:, 0] > 0).score(inputs, inputs[:, 0] > 0) > 0.95


@pytest.mark.parametrize("kernel", [None, lambda *_, **__: None], ids=["gone", "does nothing"])
def test_without_the_private_kernel_the_public_optimiser_gives_the_same(monkeypatch, kernel):
    def fitted():
        optimisers._fused_kernel_works.cache_clear()
        return MCDropout(epochs=3, validation=0, random_state=0).fit(X, Y).predict_proba(X)

    with monkeypatch.context() as later_torch:
        later_torch.setattr(torch, "_fused_adam_", kernel)
        fallback = fitted()
        assert not optimisers._fused_kernel_works()
    np.testing.assert_allclose(fallback, fitted(), atol=1e-5)
    assert optimisers._fused_kernel_works()


@pytest.mark.parametrize(
    "loss",
    [
        ForwardCorrected(np.random.default_rng(0).dirichlet(np.ones(3), 3)),
        Generalised(0.7),
        Smoothed(0.1),
    ],
)
def test_each_losss_gradient_matches_autograd(loss):
    logits = X[None, :, :3]
    arguments = logits, logits.softmax(-1), TARGETS
    torch.testing.assert_close(loss.gradient(*arguments), Loss.gradient(loss, *arguments))


def test_each_peer_learns_from_the_rows_that_the_other_fits_best():
    logits = torch.tensor([[[3.0, 0], [0, 3]], [[0, 2], [2, 0]]])
    gradient = SmallLosses(0.5, 1).gradient(
        logits, logits.softmax(-1), torch.tensor([[1.0, 0]] * 2)
    )
    assert gradient.any(-1).tolist() == [[False, True], [True, False]]


def test_the_hypernetworks_gradient_matches_autograd(monkeypatch):
    monkeypatch.setattr("bnnoise.methods.neural.implicit._NEAREST", 0)
    network = ImplicitNetwork([4, 6, 3], np.random.default_rng(1), "cpu", 4, 0.3, 0.01, 1)
    network.parameters.normal_(generator=network.generator)
    state = network.generator.get_state()
    network.backpropagate(X, TARGETS)
    network.generator.set_state(state)
    network.parameters.requires_grad_()
    weights = network.draws(5)[2]
    (first, first_bias), (last, last_bias) = network.drawn.unflatten(weights[0])
    logits = (X @ first + first_bias).relu() @ last + last_bias
    nearest = ((weights[:, None] - weights).abs() + 1e9 * torch.eye(5)[..., None]).amin(1)
    kl = (weights**2 / (2 * 0.3**2) - nearest.log()).mean(0).sum()
    (cross_entropy(logits[0], Y) + 0.01 * kl).backward()
    torch.testing.assert_close(network.gradient, network.parameters.grad, rtol=1e-3, atol=1e-4)


def test_members_keep_their_own_weights():
    rng = np.random.default_rng(0)
    singles, together = (
        [Network([4, 5, 3], rng, "cpu") for _ in range(3)],
        Network([4, 5, 3], rng, "cpu", 3),
    )
    together.set_members([each.parameters for each in singles])
    torch.testing.assert_close(together.probabilities(X)[1], singles[1].probabilities(X)[0])
    torch.testing.assert_close(together.member(2), singles[2].parameters)
