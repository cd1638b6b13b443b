from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import entropy
from sklearn.metrics import roc_auc_score

from bnnoise import Predictive
from bnnoise.evaluation import directions, uncertainty

# Few distinct scores, so that most examples have ties.
ROWS = st.tuples(st.booleans(), st.integers(0, 3))


def random_rows(rng, rows, classes, concentration=1.0):
    """A summary, with its rows' entropy and mutual information as scipy gives them."""
    draws = rng.dirichlet(np.full(classes, concentration), (6, rows))
    total = entropy(draws.mean(0), axis=1)
    scores = {"": total, "_mi": total - entropy(draws, axis=2).mean(0)}
    return Predictive.from_draws(draws, rng.integers(classes, size=rows)), scores


def area_in_this_order(wrong):
    return np.mean([np.mean(wrong[:kept]) for kept in range(1, len(wrong) + 1)])


@given(st.lists(ROWS, min_size=1, max_size=6))
def test_aurc_is_the_mean_over_all_orders_of_tied_rows(rows):
    areas = [
        area_in_this_order([wrong for wrong, _ in sorted(order, key=lambda row: row[1])])
        for order in permutations(rows)
    ]
    wrong, score = map(np.array, zip(*rows, strict=True))
    assert uncertainty.selective_risk(wrong, score).mean() == pytest.approx(np.mean(areas))


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 30)), max_size=80))
def test_fpr95_is_the_fewest_false_alarms_of_any_threshold_that_finds_95_percent(rows):
    positive, score = map(np.array, zip(*rows, (True, 9), (False, 9), strict=True))
    enough = [t for t in score if 20 * (score[positive] >= t).sum() >= 19 * positive.sum()]
    expected = min((score[~positive] >= threshold).mean() for threshold in enough)
    assert uncertainty.fpr_at_95_tpr(positive, score) == pytest.approx(expected)


def test_fpr95_may_miss_exactly_one_row_in_twenty():
    positive, score = np.arange(24) < 20, np.array([*range(20), -1, 0.5, 1, 30])
    assert uncertainty.fpr_at_95_tpr(positive, score) == 0.5


@given(st.integers(0, 1000), st.integers(2, 5))
def test_the_metrics_agree_with_scikit_learn(seed, classes):
    rng = np.random.default_rng(seed)
    test, scores = random_rows(rng, 40, classes, 0.3)
    ood, ood_scores = random_rows(rng, 25, classes)
    wrong_label, changed = np.arange(40) % 4 == 0, np.arange(40) % 5 == 0
    weights = rng.integers(1, 4, 40)
    expected = {}
    for end, score in scores.items():
        both = np.concatenate([score, ood_scores[end]])
        expected[f"aurc{end}"] = area_in_this_order(~test.correct[np.argsort(score)])
        expected[f"error_auroc{end}"] = roc_auc_score(~test.correct, score)
        expected[f"ood_auroc{end}"] = roc_auc_score(np.arange(65) >= 40, both)
        # 24 of the 25 rows are 95% of them.
        expected[f"ood_fpr95{end}"] = (score >= np.sort(ood_scores[end])[1]).mean()
    loss = -np.log(test.mean[np.arange(40), test.labels])
    for end, score in (scores | {"_loss": loss}).items():
        for name, positive in (("noise", wrong_label | changed), ("label_noise", wrong_label)):
            repeated = positive.repeat(weights), score.repeat(weights)
            expected[f"{name}_auroc{end}"] = roc_auc_score(*repeated)
    found = uncertainty.error_detection(test) | uncertainty.ood_detection(test, ood)
    found |= uncertainty.noise_detection(test, wrong_label, changed, weights)
    assert found == pytest.approx(expected)
    assert set(found) <= directions.HIGHER | directions.LOWER
    assert uncertainty.risk_coverage(test)["risk"][-1] == pytest.approx(1 - test.correct.mean())


def test_undefined_metrics_are_left_out():
    one_draw = np.array([[[0.9, 0.1], [0.3, 0.7]]])
    right = Predictive.from_draws(one_draw, np.array([0, 1]))
    assert uncertainty.error_detection(right) == {"aurc": 0}
    assert uncertainty.error_detection(Predictive.from_draws(one_draw, np.array([1, 0]))) == {
        "aurc": 1
    }
    none, every = np.zeros(2, bool), np.ones(2, bool)
    assert uncertainty.noise_detection(right, none, every, np.ones(2)) == {}


def test_rounding_is_not_taken_for_disagreement():
    equal = np.random.default_rng(0).dirichlet(np.ones(7), (1, 500)).astype(np.float32)
    summary = Predictive.from_draws(equal.repeat(30, axis=0), np.zeros(500, int))
    assert not summary.mutual_information.any()
    confident = np.array([[[1, 1e-12]], [[1, 1e-9]]], np.float32)
    assert Predictive.from_draws(confident, np.array([0])).mutual_information[0] > 0
