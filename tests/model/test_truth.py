"""What a model says of itself, against the true labels."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from tests.audit.cases import regional, reviewed
from tests.helpers import blobs, crowd
from tests.model.cases import flipped, overlapping
from tqdm import tqdm

from bnnoise import InputError, NoiseAware, audit_labels, fit_table
from bnnoise.errors import BnnoiseWarning
from bnnoise.model.class_fitting import _fit_noise_aware
from bnnoise.model.conformal import ConformalSets, candidate_thresholds, entry_steps


def covered(found, truth):
    return np.mean([name in names for name, names in zip(truth, found["set"], strict=True)])


@pytest.mark.slow
@pytest.mark.parametrize("method", ["noise_aware", "mlp"])
def test_accuracy_and_sets_are_of_the_true_class(method):
    audit, _, new = overlapping()
    model = fit_table(audit, method=method)
    accuracy = (model.predict_table(new)["predicted"] == new["label"]).mean()
    estimate, low, high = model.accuracy
    assert low < accuracy < high < low + 0.12 and estimate == pytest.approx(accuracy, abs=0.02)
    assert model.given_accuracy < accuracy - 0.15
    assert "assumes that mistakes fall at random" in model.summary()
    for coverage in (0.9, 0.95):
        found = model.predict_table(new, coverage)
        assert covered(found, new["label"]) > coverage - 0.01
        # Calibrated on the given labels, nearly every set would hold two classes or three.
        assert found["set"].map(len).mean() < 1.5


@pytest.mark.slow
def test_a_large_table_credits_what_the_folds_gain_together(monkeypatch):
    monkeypatch.setattr("bnnoise.model.class_fitting._FEWEST_TO_PROBE", 0)
    monkeypatch.setattr("bnnoise.model.class_fitting._PROBED_SHARE", 0.2)
    audit, bar = overlapping()[0], tqdm(disable=True)
    found = _fit_noise_aware(
        NoiseAware(), audit, audit.dataset, audit.dataset.labels, np.random.default_rng(0), bar
    )
    assert 0 < found.gain < 0.02 and found.predicted.sum(0) == pytest.approx(1, abs=1e-4)


@pytest.mark.slow
def test_separable_classes_give_a_narrow_interval_and_single_classes():
    table, new = blobs(600, 3, 7.0), blobs(2000, 3, 7.0, seed=3)
    model = fit_table(table.assign(label=flipped(table["label"], 0.2)), "label", "mlp")
    found = model.predict_table(new)
    assert 0.95 < model.accuracy.low < (found["predicted"] == new["label"]).mean()
    assert found["set"].map(len).max() == 1


@pytest.mark.parametrize("classifier", [LogisticRegression(), KNeighborsClassifier(1)])
def test_the_accuracy_of_any_model(classifier):
    audit, truth, _ = overlapping()
    X, given = audit.dataset.features.filter(like="x"), audit.corrected["given_label"]
    predicted = cross_val_predict(classifier, X, given)
    estimate, low, high = audit.accuracy_of(predicted)
    accuracy = (predicted == truth).mean()
    assert low < accuracy < high and estimate == pytest.approx(accuracy, abs=0.025)
    chances = cross_val_predict(classifier, X, given, method="predict_proba")
    assert audit.accuracy_of(chances).estimate == pytest.approx(accuracy, abs=0.025)


def test_predictions_that_do_not_fit_the_table_are_refused():
    audit, truth, _ = overlapping()
    with pytest.raises(InputError, match="2,999 lines"):
        audit.accuracy_of(truth[1:])
    with pytest.raises(InputError, match="'c7' is no class"):
        audit.accuracy_of(np.append(truth[1:], "c7"))
    with pytest.raises(InputError, match="Give a class"):
        audit.accuracy_of(None)


def test_predictions_for_a_shuffled_table_are_not_taken_in_the_wrong_order():
    audit, truth, _ = overlapping()
    shuffled = pd.DataFrame({"predicted": truth}).sample(frac=1, random_state=0)
    shuffled["row"] = 1 + np.arange(len(truth))
    for numbered in (shuffled, shuffled.sort_index()):
        with pytest.raises(InputError, match="shuffled"):
            audit.accuracy_of(numbered)
    expected = audit.accuracy_of(truth)
    assert audit.accuracy_of(shuffled["predicted"]) == expected
    assert (
        audit.accuracy_of(shuffled.assign(row=shuffled.index + 1).reset_index(drop=True))
        == expected
    )


def test_the_labels_themselves_are_as_accurate_as_the_audit_says():
    audit = overlapping()[0]
    rate, low, high = audit.noise_rate
    with pytest.warns(BnnoiseWarning, match="trained on these rows"):
        found = audit.accuracy_of(audit.corrected["given_label"])
    assert found == pytest.approx((1 - rate, 1 - high, 1 - low))


def test_one_column_of_probabilities_serves_for_two_classes():
    table = blobs(300, 2, 3.0)
    audit, X = audit_labels(table, "label"), table.filter(like="x")
    chances = cross_val_predict(LogisticRegression(), X, table["label"], method="predict_proba")
    found = audit.accuracy_of(chances[:, 1])
    assert found == pytest.approx(audit.accuracy_of(chances), abs=1e-3)
    agreement = ((chances[:, 1] > 0.5) == (table["label"] == "c1")).mean()
    assert found.low >= agreement - audit.noise_rate.high - 1e-9


@pytest.mark.slow
def test_a_review_exposes_a_model_that_learnt_a_rule():
    table, truth, audit = regional()
    predicted = np.where(table["region"] == "north", "c0", truth)
    accuracy, checked = (predicted == truth).mean(), reviewed(audit, truth, 8, seed=0)
    assert audit.accuracy_of(predicted).estimate > accuracy + 0.05
    _, low, high = checked.accuracy_of(predicted)
    assert low < accuracy < high < low + 0.1

    before, after = (fit_table(each, method="boosting") for each in (audit, checked))
    new = blobs(8000, 3, 4.5, seed=5).assign(region=["north", "south", "east", "west"] * 2000)
    right = [(m.predict_table(new)["predicted"] == new["label"]).mean() for m in (before, after)]
    assert right[1] > right[0] + 0.03 and after.accuracy.low < right[1] < after.accuracy.high
    assert after.basis == "review" and "200 answers as true" in after.summary()
    assert covered(after.predict_table(new, 0.95), new["label"]) > 0.94


@pytest.mark.slow
@pytest.mark.parametrize("method", [KNeighborsClassifier(1), "noise_aware"])
def test_a_model_is_not_scored_on_answers_that_corrected_its_training_rows(method):
    # Rows come in clumps that are all right or all wrong, so an answer corrects its whole clump.
    rng = np.random.default_rng(0)
    centres, given = rng.normal(size=(300, 12)), rng.integers(2, size=300)
    truth = (given ^ (rng.random(300) < 0.4)).astype(str)
    clumps = np.repeat(np.arange(300), 5)
    table, new = map(pd.DataFrame, centres[clumps] + 0.05 * rng.normal(size=(2, 1500, 12)))
    table, new = table.add_prefix("x").assign(label=given[clumps]), new.add_prefix("x")
    audit = audit_labels(table, "label", probabilities=0.1 + 0.8 * np.eye(2)[given[clumps]])
    model = fit_table(reviewed(audit, truth[clumps], 8, seed=0), method=method)
    accuracy = (model.predict_table(new)["predicted"] == truth[clumps]).mean()
    assert model.accuracy.low < accuracy < model.accuracy.high < 0.9


@pytest.mark.slow
def test_annotators_and_groups_reach_the_model():
    table, new = blobs(600, 3, 4.0), blobs(4000, 3, 4.0, seed=1)
    answers = crowd(table["label"], [0.1, 0.3, 0.4, 0.5])
    features = table.drop(columns="label").assign(patient=table.index // 3)
    model = fit_table(features, method="mlp", answers=answers, group="patient")
    accuracy = (model.predict_table(new)["predicted"] == new["label"]).mean()
    assert model.basis == "answers" and accuracy > 0.93
    assert model.accuracy.low < accuracy < model.accuracy.high


def test_a_set_grows_with_the_coverage_and_holds_all_where_nothing_is_known():
    chances = np.array([[0.7, 0.25, 0.05], [0.1, 0.5, 0.4]])
    sets = ConformalSets(np.array([0.3, 0.1]), np.array([0.8, 0.9, 0.97]))
    sizes = [sets.members(chances, each).sum(1).tolist() for each in (0.8, 0.85, 0.95, 0.99)]
    assert sizes == [[1, 1], [1, 2], [2, 3], [3, 3]]


def test_a_classs_step_is_that_of_the_first_set_that_holds_it():
    chances = np.random.default_rng(0).dirichlet(np.ones(4), 200)
    thresholds = candidate_thresholds(chances.T)
    steps, coverages = (
        entry_steps(chances.T, thresholds),
        np.linspace(0.1, 0.9, len(thresholds) + 1),
    )
    for step, coverage in enumerate(coverages):
        assert (
            ConformalSets(thresholds, coverages).members(chances, coverage) == (step >= steps.T)
        ).all()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"method": "mdc"}, "no method 'mdc'"),
        ({"method": LogisticRegression}, "instance of a scikit-learn classifier"),
        ({"seed": -1}, "at least 0"),
        ({"group": "colour"}, "audited already"),
        ({"target": "colour"}, "not of 'colour'"),
    ],
)
def test_a_fit_that_cannot_be_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        fit_table(overlapping()[0], **arguments)
