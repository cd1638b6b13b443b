"""The likelihoods and the predictive distribution, against known answers."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats
from scipy.optimize import approx_fprime

from bnnoise import Forecast
from bnnoise.inference.numbers.gross_errors import ErrorFit
from bnnoise.inference.numbers.likelihoods import Likelihood
from bnnoise.inference.numbers.target_scale import TargetScale
from bnnoise.inference.numbers.transform import Transform
from bnnoise.methods.neural.network import Network

NAMES = ["gaussian", "heteroscedastic", "student", "mixture"]


@pytest.mark.parametrize("name", NAMES)
def test_each_is_a_density_whose_gradients_are_right(name):
    rng, likelihood = np.random.default_rng(0), Likelihood(name)
    parameters = likelihood.start + rng.normal(0, 0.3, likelihood.size)
    outputs, y = rng.normal(size=(6, likelihood.outputs)), rng.normal(0, 3, 6)

    def density(value):
        return np.exp(likelihood.terms(parameters, outputs[:1], np.array([value])).log_density[0])

    def total(parameters, outputs):
        return likelihood.terms(parameters, outputs.reshape(6, -1), y).log_density.sum()

    assert integrate.quad(density, -np.inf, np.inf)[0] == pytest.approx(1, abs=1e-5)
    terms, close = likelihood.terms(parameters, outputs, y), {"rel": 1e-3, "abs": 1e-4}
    by_parameters = approx_fprime(parameters, lambda each: total(each, outputs))
    assert terms.by_parameters.sum(0) == pytest.approx(by_parameters, **close)
    by_outputs = approx_fprime(outputs.ravel(), lambda each: total(parameters, each))
    assert terms.by_outputs.ravel() == pytest.approx(by_outputs, **close)


def test_the_smooth_networks_gradient_is_autograds():
    class Squares:
        def gradient(self, outputs, predictions, targets):
            return outputs - targets

    network = Network([3, 5, 4, 2], np.random.default_rng(0), "cpu", 1, False, "silu")
    network.loss, torch_rng = Squares(), torch.Generator().manual_seed(0)
    x, targets = torch.randn(7, 3, generator=torch_rng), torch.randn(7, 2, generator=torch_rng)
    masks = [2.0 * (torch.rand(7, width, generator=torch_rng) < 0.5) for width in (5, 4)]
    network.backpropagate(x, targets, masks, 2.0)
    flat, values = network.parameters.clone().requires_grad_(), x
    for depth, (weight, bias) in enumerate(network.unflatten(flat)):
        values = values if not depth else torch.nn.functional.silu(values) * masks[depth - 1]
        values = values @ weight + bias
    (((values - targets) ** 2).sum() / 2 / 7).backward()
    torch.testing.assert_close(network.gradient, flat.grad)


def test_a_gaussian_forecast_has_the_textbook_scores():
    forecast, y = Forecast(np.full((1, 3), 10.0), np.full((1, 3), 2.0)), np.array([10.0, 7, 15])
    z = (y - 10) / 2
    crps = 2 * (z * (2 * stats.norm.cdf(z) - 1) + 2 * stats.norm.pdf(z) - np.pi**-0.5)
    assert forecast.crps(y) == pytest.approx(crps, rel=2e-3)
    assert forecast.log_density(y) == pytest.approx(stats.norm.logpdf(y, 10, 2))
    assert forecast.interval(0.9)[1] == pytest.approx(10 + 2 * 1.6449, abs=0.01)
    assert forecast.epistemic.tolist() == [0, 0, 0]


@pytest.mark.parametrize("share", [0.0, 0.05, 0.2])
def test_the_share_of_gross_errors_is_found(share):
    rng = np.random.default_rng(1)
    y = rng.normal(0, 0.1, 3000) + (np.arange(3000) < share * 3000) * rng.normal(0, 3, 3000)
    estimate, low, high = ErrorFit.of(Likelihood("mixture"), y, np.zeros(3000)).share()
    assert estimate == pytest.approx(share, abs=0.02)
    assert low <= share <= high and (low > 0) == (share > 0)


def test_heavy_tails_alone_are_not_called_gross_errors():
    y = 0.2 * np.random.default_rng(0).standard_t(3, 2000)
    assert ErrorFit.of(Likelihood("mixture"), y, np.zeros(2000)).share().low == 0


@given(st.floats(1e-6, 1e9), st.floats(1, 1e6))
def test_the_targets_scale_follows_its_unit_and_ignores_a_wild_value(unit, wild):
    y = np.random.default_rng(0).normal(5, 1, 200)
    scale = TargetScale.of(unit * np.append(y, 100 * wild))
    assert (scale.centre / unit, scale.spread / unit) == pytest.approx((5, 1), rel=0.2)


def test_only_a_long_tail_is_tried_on_a_logarithmic_scale_which_can_be_undone():
    rng = np.random.default_rng(0)
    counts = rng.poisson(rng.lognormal(0, 1.5, 500)).astype(float)
    _, logarithmic = Transform.candidates(counts)
    assert logarithmic.inverse(logarithmic.forward(counts)) == pytest.approx(counts, abs=1e-9)
    assert len(Transform.candidates(rng.normal(50, 5, 500))) == 1
