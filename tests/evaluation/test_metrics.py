import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import entropy
from sklearn import metrics as sk

from bnnoise import Predictive
from bnnoise.evaluation import metrics, predictive


@given(st.integers(0, 1000), st.integers(2, 5), st.integers(1, 59))
def test_metrics_match_scikit_learn_however_the_rows_are_chunked(seed, classes, cut):
    rng = np.random.default_rng(seed)
    draws, labels = rng.dirichlet(np.ones(classes), (7, 60)), np.arange(60) % classes
    mean = draws.mean(0)
    by_draw = [sk.accuracy_score(labels, draw.argmax(1)) for draw in draws]
    total, aleatoric = entropy(mean, axis=1).mean(), entropy(draws, axis=2).mean()
    expected = {
        "accuracy": sk.accuracy_score(labels, mean.argmax(1)),
        "balanced_accuracy": sk.balanced_accuracy_score(labels, mean.argmax(1)),
        "nll": sk.log_loss(labels, mean),
        "brier": sk.brier_score_loss(labels, mean),
        "draw_accuracy_mean": np.mean(by_draw),
        "draw_accuracy_sd": np.std(by_draw),
        "probability_sd": np.mean([draws[:, i, k].std() for i, k in enumerate(mean.argmax(1))]),
        "label_sd": np.sqrt(mean.max(1) * (1 - mean.max(1))).mean(),
        "entropy": total,
        "aleatoric": aleatoric,
        "epistemic": total - aleatoric,
    }
    scores = metrics.score(Predictive.from_chunks([draws[:, :cut], draws[:, cut:]], labels))
    assert {name: scores[name] for name in expected} == pytest.approx(expected)


def test_calibration_and_rejection_by_hand():
    draws = np.array([[[0.9, 0.1]] * 5 + [[0.38, 0.62]] * 5])
    result = Predictive.from_draws(draws, np.array([0] * 5 + [1, 0, 0, 0, 0]))
    assert metrics.score(result)["ece"] == pytest.approx((0.1 + 0.42) / 2)
    assert metrics.rejection(result)[[0, 2, 5]] == pytest.approx([0.6, 0.75, 1])
    assert metrics.confusion(result).tolist() == [[5, 4], [0, 1]]
    assert "probability_sd" not in metrics.score(result, has_posterior=False)


def test_kept_draws_are_bounded(monkeypatch):
    monkeypatch.setattr(predictive, "MOST_KEPT_VALUES", 100)
    result = Predictive.from_chunks([np.full((5, 8, 2), 0.5)] * 3, np.zeros(24, int))
    assert (result.draws.shape, result.mean.shape) == ((5, 10, 2), (24, 2))
