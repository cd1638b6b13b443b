import warnings

import numpy as np
import pytest
from scipy.signal import lfilter

from bnnoise.inference.diagnostics import Diagnostics
from bnnoise.inference.hmc import LaplaceApproximation, sample


def log_of_gamma_three(x):
    return 3 * x[0] - np.exp(x[0]), 3 - np.exp(x)


def test_the_sampler_recovers_a_skewed_density():
    peak = LaplaceApproximation.at(log_of_gamma_three, np.log([3.0]), np.array([[0.01]]))
    points, found = sample(log_of_gamma_three, peak, 4000, np.sum, np.random.default_rng(0))
    assert (peak.root**2).item() == pytest.approx(1 / 3, rel=1e-3)
    assert (np.exp(points).mean(), np.exp(points).var()) == pytest.approx((3, 3), rel=0.1)
    assert not found.poor


def test_the_evidence_of_a_normal_model_is_exact():
    def density(x):
        """One observation of 2 with unit variance, under a standard normal prior."""
        return -((2 - x[0]) ** 2) / 2 - x[0] ** 2 / 2, 2 - 2 * x

    evidence = LaplaceApproximation.at(density, np.ones(1), np.eye(1)).log_evidence
    assert evidence == pytest.approx(-(2**2) / 4 - np.log(2) / 2)


def test_chains_that_cannot_meet_are_reported():
    def two_peaks(x):
        return -((abs(x[0]) - 1) ** 2) * 200, -400 * (np.abs(x) - 1) * np.sign(x)

    peak = LaplaceApproximation(np.zeros(1), np.array([[0.05]]), 0.0)
    found = [sample(two_peaks, peak, 100, np.sum, np.random.default_rng(s))[1] for s in range(4)]
    assert any(each.poor and each.r_hat > 1.5 and each.draws == 960 for each in found)


@pytest.mark.parametrize(("memory", "apart"), [(0, 0), (0.8, 0), (0.5, 1)])
def test_the_diagnostics_are_arvizs(memory, apart):
    with warnings.catch_warnings(action="ignore"):
        import arviz
    chains = lfilter([1], [1, -memory], np.random.default_rng(0).normal(size=(4, 500)))
    chains[0] += 2 * apart
    found = Diagnostics.of(chains, 0)
    assert found.r_hat == pytest.approx(arviz.rhat(chains), rel=1e-6)
    assert found.effective_size == pytest.approx(arviz.ess(chains), rel=0.05)
    assert found.poor == bool(apart)
    assert Diagnostics.of(chains, 500).poor
    assert Diagnostics.of(np.ones((2, 50)), 0).poor
