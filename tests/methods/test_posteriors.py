"""The methods against a posterior that is known from a fine grid."""

import os
import subprocess
import sys
from functools import cache

import numpy as np
import pytest
import torch
from scipy.special import expit, log_expit, softmax
from tests.helpers import blobs

from bnnoise import (
    NUTS,
    SGMCMC,
    SWAG,
    BayesByBackprop,
    BayesByHypernet,
    FullRankVI,
    HierarchicalVI,
    LastLayerLaplace,
    MeanFieldVI,
)
from bnnoise.errors import SamplerWarning
from bnnoise.methods import laplace
from bnnoise.methods.softmax_regression import TableLikelihood, log_likelihood, one_hot

rng = np.random.default_rng(0)
# Off centre, so that the slope and the intercept are strongly correlated.
X = rng.normal(1.5, 1, (300, 1))
Y = rng.random(300) < expit(1.2 * X[:, 0] - 1.5)
PROBES = np.array([[-1.0], [1.5], [4.0]])
# Two logits with this prior each differ by one with a prior of 1.
AS_A_LINE = {"prior_sigma": 0.5**0.5, "validation": 0, "random_state": 0}
WHOLE_BATCHES = {"batch_size": 300, "epochs": 1500, "learning_rate": 0.02}


def line_module(input_shape, outputs):
    return torch.nn.Linear(*input_shape, outputs)


both_paths = pytest.mark.parametrize(
    "network", [{"hidden": ()}, {"network": line_module}], ids=["dense", "module"]
)


@cache
def exact():
    grid = np.stack(np.meshgrid(np.linspace(0, 2.5, 150), np.linspace(-3.5, 0.5, 150))).reshape(
        2, -1
    )
    logits = np.outer(grid[0], X) + grid[1][:, None]
    weights = softmax(log_expit(np.where(Y, logits, -logits)).sum(1) - (grid**2).sum(0) / 2)
    return grid @ weights, np.cov(grid, aweights=weights)


@cache
def nuts():
    return NUTS(samples=2000, random_state=0).fit(X, Y)


@pytest.mark.slow
def test_nuts_recovers_the_exact_posterior():
    mean, covariance = exact()
    np.testing.assert_allclose(nuts().weights_.mean(0), mean, atol=0.025)
    np.testing.assert_allclose(np.cov(nuts().weights_.T), covariance, rtol=0.15)


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [{}, {"batch_size": 100}, {"converge": False, "learning_rate": 0.004}],
    ids=["converged", "minibatches", "as pm.fit"],
)
def test_mean_field_finds_the_mean_and_the_conditional_deviations(settings):
    mean, covariance = exact()
    model = MeanFieldVI(random_state=0, **settings).fit(X, Y)
    np.testing.assert_allclose(model.mean_, mean, atol=0.06)
    np.testing.assert_allclose(model.scale_, np.diag(np.linalg.inv(covariance)) ** -0.5, rtol=0.2)


@pytest.mark.parametrize(
    "model",
    [
        FullRankVI(random_state=0),
        LastLayerLaplace(hidden=(), **WHOLE_BATCHES, **AS_A_LINE),
        LastLayerLaplace(network=line_module, **WHOLE_BATCHES, **AS_A_LINE),
    ],
    ids=["full rank", "laplace", "laplace on a module"],
)
def test_approximations_match_nuts(model):
    ours, theirs = (each.sample(PROBES, 2000)[..., 1] for each in (model.fit(X, Y), nuts()))
    np.testing.assert_allclose(ours.mean(0), theirs.mean(0), atol=0.01)
    np.testing.assert_allclose(ours.std(0), theirs.std(0), rtol=0.15)


@pytest.mark.slow
@both_paths
def test_sgmcmc_matches_nuts(network):
    model = SGMCMC(members=300, cycle_steps=60, step_size=0.1, epochs=50, **network, **AS_A_LINE)
    model.fit(X, Y)
    ours, theirs = model.sample(PROBES, 300)[..., 1], nuts().sample(PROBES, 2000)[..., 1]
    np.testing.assert_allclose(ours.mean(0), theirs.mean(0), atol=0.015)
    np.testing.assert_allclose(ours.std(0), theirs.std(0), rtol=0.25)


@pytest.mark.slow
@both_paths
def test_swag_matches_a_round_posterior_at_the_rate_that_theory_gives(network):
    """SGD's variance is rate / (2 · batch) in each direction (Mandt, Hoffman and Blei, 2017)."""
    rng = np.random.default_rng(0)
    inputs, y = rng.normal(size=(2000, 1)), rng.random(2000) < 0.5
    # The logits' difference moves at twice the rate, and the posterior's variance is 4 / rows.
    rate, probes = 4 * 16 / 2000, np.array([[0.0], [2.0]])
    settings = {**network, "validation": 0, "epochs": 3, "batch_size": 16, "random_state": 0}
    model = SWAG(sgd_rate=rate, snapshots=400, apart=100, members=400, **settings).fit(inputs, y)
    exact = np.sqrt(4 / 2000 * (1 + probes[:, 0] ** 2)) / 4
    np.testing.assert_allclose(model.sample(probes, 400)[..., 1].std(0), exact, rtol=0.2)


@pytest.mark.slow
def test_bbb_on_a_module_finds_the_mean_and_the_conditional_deviations():
    """Each class has its own weights, whose precision is the rows' curvature plus the prior's."""
    settings = WHOLE_BATCHES | {"epochs": 5000, "learning_rate": 0.004}
    layer = BayesByBackprop(network=line_module, **settings, **AS_A_LINE).fit(X, Y).model_
    means = torch.column_stack([layer.weight_mu, layer.bias_mu]).detach()
    sigmas = torch.column_stack([layer.weight_log_sigma, layer.bias_log_sigma]).detach().exp()
    mean, covariance = exact()
    np.testing.assert_allclose(means[1] - means[0], mean, atol=0.06)
    precisions = np.diag(np.linalg.inv(covariance)) - 1 + AS_A_LINE["prior_sigma"] ** -2
    np.testing.assert_allclose(sigmas, [precisions**-0.5] * 2, rtol=0.2)


def test_hypernet_finds_the_mean_and_the_prior_where_the_rows_say_nothing():
    settings = {"epochs": 800, "learning_rate": 0.01, "annealing_steps": 1, "members": 500}
    model = BayesByHypernet(hidden=(), **settings, **AS_A_LINE).fit(np.hstack([X, 0 * X]), Y)
    ours = model.sample(np.hstack([PROBES, 0 * PROBES]), 500)[..., 1]
    theirs = nuts().sample(PROBES, 2000)[..., 1]
    np.testing.assert_allclose(ours.mean(0), theirs.mean(0), atol=0.03)
    unused = model.network_.layers[0][0][:, 1].numpy()
    np.testing.assert_allclose(unused.std(0), AS_A_LINE["prior_sigma"], rtol=0.25)


def test_laplaces_draws_stay_right_on_separable_rows():
    table = blobs(600, 6, 8.0)
    inputs, y = table.filter(like="x"), table["label"].str[1].astype(int).to_numpy()
    draws = LastLayerLaplace(random_state=0).fit(inputs, y).sample(inputs, 50)
    assert (draws.argmax(2) == y).mean() > 0.99 and draws.mean(0).max(1).mean() > 0.97


def test_kronecker_factors_are_near_the_exact_curvature(monkeypatch):
    model = LastLayerLaplace(hidden=(), random_state=0)
    exact_spread = model.fit(X, Y).sample(PROBES, 2000).std(0)
    monkeypatch.setattr(laplace, "_MOST_EXACT_WEIGHTS", 0)
    np.testing.assert_allclose(model.fit(X, Y).sample(PROBES, 2000).std(0), exact_spread, rtol=0.3)


@pytest.mark.parametrize("scale", [0.2, 2.5])
def test_the_prior_scale_is_learnt(scale):
    rng = np.random.default_rng(1)
    inputs, weights = rng.normal(size=(3000, 30)), rng.normal(0, scale, 30)
    model = HierarchicalVI(random_state=0).fit(inputs, rng.random(3000) < expit(inputs @ weights))
    assert model.prior_sigma_ == pytest.approx(weights.std(), rel=0.3)


@pytest.mark.parametrize("outputs", [1, 3])
def test_gradient_and_curvature_match_autograd(outputs):
    rng = np.random.default_rng(2)
    x, weights = rng.normal(size=(30, 4)), rng.normal(size=(4, outputs))
    y = np.arange(30) % max(2, outputs)

    def loss(flat):
        logits = torch.tensor(x) @ flat.reshape(4, outputs)
        logits = torch.cat([0 * logits, logits], 1) if outputs == 1 else logits
        return torch.nn.functional.cross_entropy(logits, torch.tensor(y), reduction="sum")

    point = torch.tensor(weights.ravel())
    value, gradient = log_likelihood(weights, x.T, one_hot(y, outputs).astype(float))
    assert value == pytest.approx(-loss(point).item())
    np.testing.assert_allclose(-gradient.ravel(), torch.autograd.functional.jacobian(loss, point))
    hessian = torch.autograd.functional.hessian(loss, point)
    likelihood = TableLikelihood(x, y, 1.0)
    np.testing.assert_allclose(likelihood.curvature(weights), hessian, atol=1e-10)
    np.testing.assert_allclose(likelihood.curvature_diagonal(weights).ravel(), hessian.diagonal())


@pytest.mark.slow
@pytest.mark.parametrize("compiler", ["missing", "broken"])
@pytest.mark.exhaustive
def test_without_a_working_compiler_vi_uses_numba_and_agrees(tmp_path, compiler):
    np.savez(tmp_path / "table.npz", X=X, Y=Y)
    broken = tmp_path / "g++"
    broken.write_text('#!/bin/sh\ncase "$*" in *mod.cpp*) echo "no Python.h" >&2; exit 1; esac\n')
    broken.chmod(0o755)
    code = """if True:
        import bnnoise, numpy
        from bnnoise.methods.linear.compiler import compile_mode
        model = bnnoise.MeanFieldVI(converge=False, steps=500, random_state=0)
        print(compile_mode(), *model.fit(*numpy.load("table.npz").values()).mean_)
    """
    environment = os.environ | {"PYTENSOR_FLAGS": f"cxx={broken if compiler == 'broken' else ''}"}
    result = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    mode, *mean = result.stdout.split()
    expected = MeanFieldVI(converge=False, steps=500, random_state=0).fit(X, Y).mean_
    assert mode == "NUMBA"
    assert result.stderr.count("does not work (no Python.h)") == (compiler == "broken")
    np.testing.assert_allclose(np.array(mean, float), expected, atol=1e-3)


def test_nuts_reports_its_chains_and_warns_when_they_are_too_short():
    metrics = nuts().extra_metrics_
    assert (metrics["r_hat"] < 1.02, metrics["effective_size"] > 500) == (True, True)
    with pytest.warns(SamplerWarning, match="mixed poorly.*method.samples"):
        NUTS(tune=1, samples=10, random_state=0).fit(X, Y)


def test_a_weight_counts_as_that_many_rows():
    counts = np.arange(300) % 3
    for outputs, y in ((1, Y.astype(int)), (3, counts[::-1])):
        rng, at = np.random.default_rng(0), np.ones((2, outputs))
        weighted = TableLikelihood.of(X, y, rng, counts)
        repeated = TableLikelihood.of(X.repeat(counts, 0), y.repeat(counts), rng)
        np.testing.assert_allclose(weighted.mode(0 * at, 1), repeated.mode(0 * at, 1), atol=1e-6)
        np.testing.assert_allclose(weighted.curvature(at), repeated.curvature(at))


@pytest.mark.slow
def test_the_first_step_that_a_process_compiles_runs_in_c():
    code = "from bnnoise.methods.linear.advi import *; print(Advi.as_pm_fit(Shape(2, 1)).step.vm)"
    assert "CVM" in subprocess.check_output([sys.executable, "-c", code], text=True)
