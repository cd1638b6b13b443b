"""The network methods with a `torch.nn.Module` of the user's."""

import copy
import pickle
from functools import partial
from math import prod

import numpy as np
import pytest
import torch
import torchbnn
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.metrics import log_loss
from torch import nn
from torch.nn import functional

from bnnoise import (
    CNN,
    MLP,
    SGMCMC,
    SWAG,
    BayesByBackprop,
    BayesByHypernet,
    CoTeaching,
    DeepEnsemble,
    InputError,
    LastLayerLaplace,
    MCDropout,
    ResNet,
)
from bnnoise.errors import BnnoiseWarning
from bnnoise.methods.neural.losses import Generalised, Weighted
from bnnoise.methods.neural.modules.gaussian import GaussianModule
from bnnoise.methods.neural.modules.learner import ModuleNetwork

# Each method, with settings that keep it quick.
METHODS = {
    "mcd": MCDropout,
    "bbb": partial(BayesByBackprop, draws=10),
    "laplace": LastLayerLaplace,
    "ensemble": partial(DeepEnsemble, members=2),
    "swag": partial(SWAG, members=4, snapshots=4, apart=3),
    "sgmcmc": partial(SGMCMC, members=4, cycle_steps=8, warm_up=0),
    "coteaching": partial(CoTeaching, forget_rate=0.1),
    "mlp": MLP,
}
each_method = pytest.mark.parametrize("method", METHODS.values(), ids=list(METHODS))
BRIEF = {"epochs": 2, "validation": 0, "batch_size": 16, "random_state": 0}


def bars(rows, seed=0, side=6):
    """Images of a bar anywhere, whose direction is the class. No single pixel tells it."""
    rng = np.random.default_rng(seed)
    images, y = rng.normal(0, 0.2, (rows, 1, side, side)), rng.integers(2, size=rows)
    for image, label, at in zip(images[:, 0], y, rng.integers(side, size=rows), strict=True):
        (image.T if label else image)[at] += 2
    return images.astype(np.float32), y


def table(rows, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 4)).astype(np.float32)
    logits = np.column_stack([2 * X[:, 0], 2 * X[:, 1], 2 * X[:, 2] * X[:, 3]])
    return X, (logits + rng.gumbel(size=logits.shape)).argmax(1)


def linear(shape, outputs):
    return nn.Linear(prod(shape), outputs)


def dense(shape, outputs, dropout=0.0):
    return nn.Sequential(
        *[nn.Linear(shape[0], 32), nn.ReLU(), nn.Dropout(dropout)],
        *[nn.Linear(32, 32), nn.ReLU(), nn.Dropout(dropout)],
        nn.Linear(32, outputs),
    )


class Calls(nn.Module):
    """Two linear layers, defined in the wrong order, with any function between and after them."""

    def __init__(self, shape, outputs, between=None, after=None):
        super().__init__()
        self.last, self.first = nn.Linear(8, outputs), nn.Linear(shape[0], 8)
        self.between, self.after = between, after

    def forward(self, x):
        hidden = self.first(x).relu()
        logits = self.last(self.between(self, hidden) if self.between else hidden)
        return self.after(logits) if self.after else logits


class Sequence(nn.Module):
    """Layers that torchbnn lacks, and a transformer, which reads its layers' weights."""

    def __init__(self, shape, outputs):
        super().__init__()
        self.convolution = nn.Conv1d(shape[0], 4, 3, padding=1, padding_mode="reflect")
        self.attention = nn.TransformerEncoderLayer(4, 2, 8, batch_first=True)
        self.head = nn.LazyLinear(outputs)

    def forward(self, x):
        return self.head(self.attention(self.convolution(x).mT).mean(1))


@each_method
def test_a_convolutional_network_learns_images_and_behaves_as_any_classifier(method):
    X, y = bars(129)  # The last batch has one row, which batch normalisation cannot take.
    state = torch.get_rng_state()
    model = method(network=partial(CNN, channels=4, width=16), learning_rate=0.02, **BRIEF)
    model.set_params(epochs=5).fit(X, y)
    new, truth = bars(40, seed=1)
    samples = model.sample(new, 6)
    assert torch.equal(torch.get_rng_state(), state)
    assert samples.shape == (6, 40, 2) and (samples.mean(0).argmax(1) == truth).mean() > 0.85
    assert (samples.std(0).max() > 1e-5) == model.has_posterior
    # Sampling changes no statistics, and a row's samples do not depend on the other rows.
    model.sample(50 + new, 2)
    np.testing.assert_allclose(model.sample(new[7:8], 6), samples[:, 7:8], atol=1e-5)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).sample(new, 6), samples)
    torch.manual_seed(1)
    np.testing.assert_array_equal(clone(model).fit(X, y).sample(new, 6), samples)
    with pytest.raises(ValueError, match=r"shape \(1, 6, 5\), but fit had \(1, 6, 6\)"):
        model.predict(new[..., :5])


@pytest.mark.slow
@pytest.mark.parametrize("name", METHODS)
def test_a_module_equal_to_the_dense_network_agrees_with_the_fast_path(name):
    (X, y), (new, truth) = table(500), table(2000, seed=1)
    network = partial(dense, dropout=0.2 if name == "mcd" else 0)

    def scores(**which):
        found = []
        for seed in range(6):
            model = METHODS[name](learning_rate=0.01, epochs=6, random_state=seed, **which)
            probabilities = model.fit(X, y).sample(new, 10).mean(0)
            found.append(
                [np.mean(probabilities.argmax(1) == truth), log_loss(truth, probabilities)]
            )
        return np.array(found)

    fast, ours = scores(hidden=(32, 32)), scores(network=network)
    error = np.sqrt((fast.var(0, ddof=1) + ours.var(0, ddof=1)) / 6)
    assert (abs(fast.mean(0) - ours.mean(0)) < 3.5 * error).all(), (fast, ours)
    assert ours[:, 0].mean() > 0.65


@pytest.mark.parametrize("loss", ["ce", "gce", "smoothing"])
def test_from_the_same_weights_and_batches_both_paths_reach_the_same_weights(loss):
    X, y = table(100)
    weights = np.arange(100) % 3 + 1
    whole = {"batch_size": 100, "validation": 0, "loss": loss, "random_state": 0}
    start = MLP(hidden=(32, 32), epochs=1, learning_rate=1e-12, **whole).fit(X, y).network_.layers

    def network(shape, outputs):
        module = dense(shape, outputs)
        for layer, (weight, bias) in zip(module[::3], start, strict=True):
            layer.load_state_dict({"weight": weight[0].T, "bias": bias[0, 0]})
        return module

    fast = MLP(hidden=(32, 32), epochs=40, **whole).fit(X, y, sample_weight=weights)
    ours = MLP(network=network, epochs=40, **whole).fit(X, y, sample_weight=weights)
    np.testing.assert_allclose(ours.predict_proba(X), fast.predict_proba(X), atol=1e-3)
    assert fast.score(X, y) > 0.7


def test_the_flat_gradient_is_autograds_for_each_member_with_weights_and_any_loss():
    X, y = bars(12)
    network = partial(CNN, channels=2, width=4, dropout=0)
    learner = ModuleNetwork(network, X, 2, np.random.default_rng(0), "cpu", 12, members=2)
    learner.loss, weights = Weighted(Generalised(0.7)), torch.arange(1.0, 13)
    x, targets = torch.tensor(X), functional.one_hot(torch.tensor(y)).float()
    twins = [copy.deepcopy(module).train() for module in learner.modules]
    for _ in range(2):  # Nothing is left over from an earlier batch.
        learner.backpropagate(x, weights[:, None] * targets)
    for twin, module in zip(twins, learner.modules, strict=True):
        twin.zero_grad()
        (weights * Generalised(0.7).by_row(twin(x).softmax(1), targets)).mean().backward()
        for theirs, ours in zip(twin.parameters(), module.parameters(), strict=True):
            torch.testing.assert_close(ours.grad, theirs.grad)
    in_modules = sum(p.grad.square().sum() for each in learner.modules for p in each.parameters())
    assert learner.gradient.square().sum().item() == pytest.approx(in_modules.item())


def test_the_gaussians_gradient_is_autograds_through_torchbnn():
    def network(shape, outputs):
        convolution = nn.Conv2d(2, 4, 3, padding="same", groups=2, bias=False)
        layers = nn.GroupNorm(1, 2), convolution, nn.Flatten(), nn.Linear(144, outputs)
        return nn.Sequential(*layers).to(memory_format=torch.channels_last)

    (X, y), rng = bars(12), np.random.default_rng(0)
    X = np.concatenate([X, X**2], axis=1)
    learner = GaussianModule(ModuleNetwork(network, X, 2, rng, "cpu", 12), rng, 0.3, 0.05)
    learner.log_sigma.add_(torch.linspace(-1, 1, len(learner.log_sigma)))
    learner.kl_weight = 0.01
    learner.backpropagate(torch.tensor(X), functional.one_hot(torch.tensor(y)).float())
    drawn = {name: each.clone() for name, each in learner.drawn.modules[0].state_dict().items()}

    model = learner.posterior(1, rng).model
    assert [type(model[1]), type(model[3])] == [torchbnn.BayesConv2d, torchbnn.BayesLinear]
    for at, part in [(1, "weight"), (3, "weight"), (3, "bias")]:
        mean, log_sigma = (getattr(model[at], f"{part}_{end}") for end in ("mu", "log_sigma"))
        noise = (drawn[f"{at}.{part}"] - mean) / log_sigma.exp()
        setattr(model[at], f"{part}_eps", noise.detach())
    loss = functional.cross_entropy(model(torch.tensor(X)), torch.tensor(y))
    (loss + 0.01 * torchbnn.BKLLoss(reduction="sum")(model)).backward()
    theirs = torch.cat([each.grad.flatten() for each in model.parameters()])
    torch.testing.assert_close(learner.gradient.sort()[0], theirs.sort()[0], atol=1e-5, rtol=1e-3)


@pytest.mark.parametrize("network", [ResNet, Sequence, linear])
def test_the_states_of_bbbs_samples_give_those_samples_in_the_plain_module(network):
    X, y = bars(40)
    X = X[:, 0, 0] if network is linear else X[:, 0]
    model = BayesByBackprop(network=network, draws=3, initial_sigma=0.1, **BRIEF).fit(X, y)
    plain = network(X.shape[1:], 2).eval()
    for state, sample in zip(model.posterior_.states(3), model.sample(X, 3), strict=True):
        plain.load_state_dict(state)
        np.testing.assert_allclose(plain(torch.tensor(X)).softmax(1).detach(), sample, atol=1e-5)
    assert model.sample(X, 3).std(0).min() > 0


@each_method
def test_a_transformer_with_a_lazy_layer_works(method):
    X, y = bars(32)
    model = method(network=Sequence, **BRIEF).fit(X[:, 0], y)
    samples = model.sample(X[:, 0], 3)
    np.testing.assert_allclose(model.sample(X[5:6, 0], 3), samples[:, 5:6], atol=1e-5)
    assert (samples.std(0).max() > 1e-6) == model.has_posterior


@pytest.mark.parametrize("name", ["swag", "sgmcmc", "ensemble", "bbb"])
def test_each_posterior_sample_has_the_batch_statistics_of_its_own_weights(name):
    def network(shape, outputs):
        return nn.Sequential(nn.Linear(4, 6), nn.BatchNorm1d(6), nn.Linear(6, outputs))

    X, y = table(64)
    X += 3
    model = METHODS[name](network=network, batch_size=64, epochs=2, random_state=0).fit(X, y)
    if name == "bbb":
        states = model.posterior_.states(10)
    else:
        states = [module.state_dict() for module in model.network_.modules]
    for state in states:
        inputs = torch.tensor(X) @ state["0.weight"].T + state["0.bias"]
        torch.testing.assert_close(state["1.running_mean"], inputs.mean(0))
        torch.testing.assert_close(state["1.running_var"], inputs.var(0))
    assert not torch.allclose(states[0]["1.running_mean"], states[1]["1.running_mean"], atol=1e-4)


@each_method
def test_a_frozen_backbone_stays_as_it_was(method):
    backbone = nn.Sequential(nn.Linear(4, 8), nn.BatchNorm1d(8)).requires_grad_(False)

    class Head(nn.Sequential):
        def __init__(self, shape, outputs):
            super().__init__(backbone, nn.Dropout(0.1), nn.Linear(8, outputs))

        def train(self, mode=True):
            super().train(mode)[0].eval()
            return self

    before = copy.deepcopy(backbone.state_dict())
    model = method(network=Head, **BRIEF).fit(*table(40))
    fitted = model.model_ if hasattr(model, "model_") else model.network_.modules[-1]
    torch.testing.assert_close(fitted[0].state_dict(), before)
    torch.testing.assert_close(backbone.state_dict(), before)


DROPOUTS = {
    "function": lambda self, x: functional.dropout(x, 0.4, self.training),
    "always on": lambda self, x: functional.dropout(x, 0.4, True),
    "in place": lambda self, x: functional.dropout(x + 0, 0.4, self.training, True),
    "alpha": lambda self, x: functional.alpha_dropout(x, 0.4, self.training),
    "channels": lambda self, x: functional.dropout1d(x.view(-1, 4, 2), 0.4, self.training).flatten(
        1
    ),
    "rows last": lambda self, x: functional.dropout(x.T, 0.4, self.training).T,
    "rows merged": lambda self, x: functional.dropout(x.view(-1, 4), 0.4, self.training).view(
        -1, 8
    ),
}


@pytest.mark.parametrize("between", DROPOUTS.values(), ids=list(DROPOUTS))
def test_shared_masks_give_a_row_the_distribution_that_torchs_own_dropout_gives(between):
    X, y = table(32)
    model = MCDropout(network=partial(Calls, between=between), **BRIEF).fit(X, y)
    copies = X[:1].repeat(3, axis=0)
    shared = model.sample(copies, 600)
    np.testing.assert_allclose(shared[:, 0], shared[:, 2], atol=1e-6)
    own_masks = model.set_params(shared_masks=False).sample(copies, 5)
    assert not np.allclose(own_masks[:, 0], own_masks[:, 2])
    torch.manual_seed(0)
    module = model.network_.modules[0].train()
    theirs = module(torch.tensor(X[:1]).repeat(20_000, 1)).softmax(1).detach()
    np.testing.assert_allclose(shared[:, 0].mean(0), theirs.mean(0), atol=0.015)
    np.testing.assert_allclose(shared[:, 0].std(0), theirs.std(0), rtol=0.15)


def test_laplace_finds_the_layer_that_runs_last_also_under_a_log_softmax():
    X, y = table(64)
    network = partial(Calls, after=lambda logits: logits.log_softmax(1))
    model = LastLayerLaplace(network=network, **BRIEF).fit(X, y)
    np.testing.assert_array_equal(
        model.mean_[:-1].T, model.network_.modules[0].last.weight.detach()
    )


@pytest.mark.parametrize("name", ["mcd", "bbb", "laplace", "ensemble", "mlp"])
def test_weights_decide_between_rows_that_contradict_each_other(name):
    X, y = np.ones((80, 2, 2)), np.arange(80) % 2

    def network(shape, outputs):
        return nn.Sequential(nn.Flatten(), nn.Dropout(0.01), nn.Linear(4, outputs))

    model = METHODS[name](network=network, learning_rate=0.02, **BRIEF | {"epochs": 15})
    model.fit(X, y, sample_weight=np.where(y, 4, 1))
    assert model.predict_proba(X[:1])[0, 1] == pytest.approx(0.8, abs=0.06)


def test_stopping_sees_that_random_labels_teach_nothing():
    rng = np.random.default_rng(0)
    model = MLP(network=partial(ResNet, width=32, blocks=1), patience=2, random_state=0)
    model.fit(rng.normal(size=(300, 9)), rng.integers(2, size=300))
    held_out = model.history_["held-out loss"]
    assert len(held_out) < 30 and model.history_["training loss"][-1] < min(held_out)


@pytest.mark.slow
def test_flips_finds_the_noise_in_images_that_only_the_network_can_read():
    """Each class is a pattern of two pixels that may lie anywhere among other bright ones."""
    rng = np.random.default_rng(0)
    truth = rng.integers(2, size=900)
    X = rng.normal(0, 0.3, (900, 12, 12))
    for image, label, (row, column) in zip(X, truth, rng.integers(11, size=(900, 2)), strict=True):
        image[row, column] += 3
        image[row + label, column + 1 - label] -= 3
    y = np.where((truth == 0) & (rng.random(900) < 0.4), 1, truth)

    def network(shape, outputs):
        convolution = nn.Unflatten(1, (1, 12)), nn.Conv2d(1, 6, 2), nn.AdaptiveMaxPool2d(1)
        return nn.Sequential(*convolution, nn.Flatten(), nn.Linear(6, outputs))

    model = MLP(network=network, loss="flips", learning_rate=0.03, batch_size=32, random_state=0)
    model.set_params(epochs=6).fit(X, y)
    np.testing.assert_allclose(model.flips_, [[0.6, 0.4], [0, 1]], atol=0.07)
    assert model.predict_proba(X)[truth == 0, 0].mean() > 0.85


def seeding_itself(shape, outputs):
    torch.manual_seed(0)
    return linear(shape, outputs)


SHARED = linear((4,), 3)
UNUSABLE = {
    "mcd needs dropout": MCDropout(network=linear),
    "none with a rate above 0": MCDropout(network=dense),
    "only with the dense network": BayesByHypernet(network=linear),
    "End the network with one": LastLayerLaplace(network=partial(Calls, after=torch.tanh)),
    "takes at most 10,000": LastLayerLaplace(
        network=lambda *_: nn.Sequential(nn.Linear(4, 10_001), nn.Linear(10_001, 3))
    ),
    "bbb needs a linear or convolutional": BayesByBackprop(
        network=lambda *_: nn.Sequential(nn.PReLU(), nn.AdaptiveAvgPool1d(3))
    ),
    "torchbnn layers already": BayesByBackprop(network=lambda *_: torchbnn.BayesLinear(0, 1, 4, 3)),
    "network is a module": MLP(network=SHARED),
    "same weights twice": MLP(network=lambda *_: SHARED),
    "members would not differ": DeepEnsemble(network=seeding_itself),
    "no weights to train": MLP(network=lambda *sizes: linear(*sizes).requires_grad_(False)),
    r"network\(\(4,\), 3\) failed: TypeError": MLP(network=lambda: None),
    "returned a NoneType": MLP(network=lambda *_: None),
    r"fails on a float32 batch of shape \(5, 4\)": MLP(network=lambda *_: nn.Linear(9, 3)),
    r"must return \(5, 3\)": MLP(network=lambda *_: nn.Linear(4, 1)),
    "returns a tuple": MLP(network=lambda *_: nn.GRU(4, 3)),
    "Remove its softmax": MLP(network=partial(Calls, after=lambda logits: logits.softmax(1))),
    "depends on the other rows": MLP(
        network=partial(Calls, after=nn.BatchNorm1d(3, affine=False, track_running_stats=False))
    ),
    "batch_size of at least 2": MLP(network=ResNet, batch_size=1),
    "cnn takes images": MLP(network=CNN),
    "width=0 is not valid": MLP(network=partial(ResNet, width=0)),
    "Input should be callable": MLP(network="cnn"),
}


@pytest.mark.parametrize("message", UNUSABLE)
def test_a_network_that_a_method_cannot_use_is_refused_before_training(message, monkeypatch):
    monkeypatch.delattr(ModuleNetwork, "backpropagate")
    with pytest.raises(InputError, match=message):
        UNUSABLE[message].fit(*table(30))


def test_settings_of_the_dense_network_are_not_ignored_in_silence():
    with pytest.warns(BnnoiseWarning, match="dropout has no effect with a network"):
        MCDropout(network=partial(dense, dropout=0.1), dropout=0.5, **BRIEF).fit(*table(30))


def test_a_network_that_changes_its_input_in_place_leaves_the_rows_alone():
    X, y = table(40)
    before = X.copy()

    def network(shape, outputs):
        return nn.Sequential(nn.Dropout(0.5, inplace=True), nn.ReLU(True), linear(shape, outputs))

    for method in (MCDropout, METHODS["ensemble"], LastLayerLaplace, BayesByBackprop):
        method(network=network, epochs=1, random_state=0).fit(X, y).sample(X, 2)
    np.testing.assert_array_equal(X, before)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.integers(1, 70), min_size=2, max_size=2), st.sampled_from([(), (1,), (3,)]))
def test_the_bundled_networks_take_images_of_any_size(sides, channels):
    shape = (*channels, *sides)
    for network in (CNN, ResNet):
        assert network(shape, 7)(torch.zeros(2, *shape)).shape == (2, 7)
