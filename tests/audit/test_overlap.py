"""Tables whose classes the models cannot fully learn, and labels that they learn too well."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score

from bnnoise import audit_labels
from bnnoise.inference.flips.anchors import Anchors
from bnnoise.inference.flips.estimate import estimate
from bnnoise.inference.flips.transition_model import Observations


def grades(rows, classes, seed=0):
    """Ordered classes, each of which overlaps with both of its neighbours."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 3))
    score = X[:, 0] + X[:, 1] * X[:, 2] / 2 + rng.normal(0, 0.25, rows)
    return pd.DataFrame(X).add_prefix("x"), pd.qcut(score, classes, labels=False)


@pytest.mark.slow
@pytest.mark.parametrize("rate", [0, 0.2])
def test_neighbouring_grades_are_not_taken_for_flips(rate):
    (table, truth), rng = grades(3000, 14), np.random.default_rng(1)
    labels = np.where(rng.random(3000) < rate, (truth + rng.integers(1, 14, 3000)) % 14, truth)
    audit = audit_labels(table.assign(grade=[f"g{each}" for each in labels]), "grade", cells=False)
    found, wrong = audit.noise_rate, np.mean(labels != truth)
    assert found.low <= wrong <= found.high and found.estimate == pytest.approx(wrong, abs=0.04)


def test_flips_to_both_neighbours_of_clear_classes_are_still_learnt():
    rng = np.random.default_rng(0)
    truth = rng.integers(8, size=4000)
    labels = (truth + rng.choice([-1, 0, 1], 4000, p=[0.1, 0.8, 0.1])) % 8
    flips = 0.8 * np.eye(8) + 0.1 * (np.roll(np.eye(8), 1, 0) + np.roll(np.eye(8), -1, 0))
    guesses = rng.gamma(40 * flips[truth].T + 0.1).astype(np.float32)
    probabilities = (guesses / guesses.sum(0))[None]
    assert Anchors(probabilities, labels).destinations[3, [2, 4]].min() > 0.4
    assert estimate(probabilities, Observations(labels), rng).rate == pytest.approx(0.2, abs=0.02)


@pytest.mark.slow
def test_the_default_class_of_a_keyword_rule_is_suspected_first():
    rng = np.random.default_rng(0)
    words = np.array(["".join(word) for word in rng.choice(list("etaoinshrdlu"), (600, 6))])
    truth, ranks = rng.integers(4, size=1500), rng.integers(30, size=(1500, 8))
    is_typical = rng.random(ranks.shape) < 0.35
    drawn = np.where(is_typical, 30 * truth[:, None] + ranks, rng.integers(120, 600, ranks.shape))
    labels = np.where((is_typical & (ranks < 6)).any(1), truth, 0)
    table = pd.DataFrame({"text": map(" ".join, words[drawn]), "topic": labels})
    audit, wrong = audit_labels(table, "topic", cells=False), labels != truth
    plain = estimate(audit.probabilities, Observations(labels), rng)
    ranked, unranked = (average_precision_score(wrong, e.p_wrong) for e in (audit.estimate, plain))
    assert ranked > unranked + 0.1
    assert audit.estimate.rate == pytest.approx(plain.rate, abs=0.01)
