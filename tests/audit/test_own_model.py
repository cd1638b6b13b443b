from functools import cache

import numpy as np
import pandas as pd
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.cluster import KMeans
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from tests.helpers import blobs, messages

from bnnoise import InputError, audit_labels, load_audit
from bnnoise.audit.run import read_inputs

NAMES = np.array(["Zebra", "ant", "bee"])


@cache
def case():
    """Fifteen labels in a hundred are wrong. The columns are in scikit-learn's order."""
    table = blobs(400, 3)
    codes = table["label"].str[1].astype(int).to_numpy(copy=True)
    codes[:60] = (codes[:60] + 1 + np.arange(60) % 2) % 3
    table["label"], X = NAMES[codes], table[["x0", "x1", "x2"]]
    return table, cross_val_predict(LogisticRegression(), X, table["label"], method="predict_proba")


def read(probabilities, table=None):
    table = case()[0][["label"]] if table is None else table
    return read_inputs(table, probabilities=probabilities).own.T


def test_labels_and_probabilities_are_enough(tmp_path):
    table, chances = case()
    audit = audit_labels(table["label"], probabilities=chances)
    assert audit.noise_rate.estimate == pytest.approx(0.15, abs=0.02) and not audit.warnings
    assert (audit.rows["row"][:60] <= 60).mean() > 0.9
    audit.save(tmp_path)
    audit = load_audit(tmp_path)
    assert audit.with_answers(audit.to_review(25).assign(true_label="ok")).basis == "review"


@pytest.mark.parametrize("title", ["{}", "p_{}", "P({})", "pred_proba_{}", "{} probability"])
def test_columns_go_by_name_and_lines_by_row(title, tmp_path):
    chances = case()[1]
    frame = pd.DataFrame(chances, columns=[title.format(name.upper()) for name in NAMES])
    frame = frame.assign(row=frame.index + 1, predicted="ant").iloc[::-1, ::-1]
    frame.to_csv(tmp_path / "p.csv", sep=";", decimal=",", index=False)
    assert read(tmp_path / "p.csv") == pytest.approx(chances[:, [1, 2, 0]], abs=1e-6)


@pytest.mark.parametrize("form", ["npy", "bare", "numbered", "indexed"])
def test_columns_without_names(form, tmp_path):
    chances, file = case()[1], tmp_path / f"p.{form}"
    if form == "npy":
        np.save(file, chances)
    else:
        pd.DataFrame(chances).to_csv(file, header=form != "bare", index=form == "indexed")
    assert read(file) == pytest.approx(chances[:, [1, 2, 0]], abs=1e-6)


def test_one_column_does_for_two_classes_and_unlabelled_rows_are_passed_over():
    labels = pd.DataFrame({"label": ["no", "yes", None] * 6})
    of_yes = np.array([0.2, 0.7, np.nan] * 6)
    for given in (of_yes, pd.DataFrame({"p_no": 1 - of_yes}), of_yes[~np.isnan(of_yes)]):
        assert read(given, labels)[:, 1] == pytest.approx([0.2, 0.7] * 6)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda p: np.log(p) + 2, "logits"),
        (np.log, "logarithms"),
        (lambda p: 100 * p, "percentages"),
        (lambda p: p[1:], "399 lines, and the table has 400"),
        (lambda p: p.T, "transposed"),
        (lambda p: p[:, :2], "do not match the 3 classes"),
        (lambda p: p[None], "shape"),
        (lambda p: p * 0.8, "adds up to 0.8"),
        (lambda p: np.where(np.arange(400)[:, None] == 6, np.nan, p), "no number on line 7"),
        (lambda p: pd.DataFrame(p, columns=["Zebra", "ant", "cow"]), "'cow' do not match"),
        (lambda p: pd.DataFrame(p, columns=NAMES[::-1]), "another order"),
    ],
)
def test_what_are_no_probabilities_is_refused_with_the_cause(spoil, message):
    with pytest.raises(InputError, match=message):
        read(spoil(case()[1]))


def test_a_model_that_saw_the_labels_is_never_taken_for_clean_labels():
    table, _ = case()
    X = table[["x0", "x1", "x2"]]
    seen = RandomForestClassifier(30, random_state=0).fit(X, table["label"]).predict_proba(X)
    audit = audit_labels(table, "label", probabilities=seen)
    assert audit.verdict != "clean" and "look in-sample" in audit.warnings[0]
    seen[:2] = seen[:2, ::-1] + np.roll(seen[:2], 1, axis=1)
    assert (
        audit_labels(table, "label", probabilities=seen / seen.sum(1)[:, None]).verdict != "clean"
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    "classifier",
    [
        LinearSVC(class_weight={"bug": 1.1}),
        CalibratedClassifierCV(make_pipeline(TfidfVectorizer(), LinearSVC())),
        make_pipeline(TfidfVectorizer(), LogisticRegression()),
        make_pipeline(
            make_column_transformer((TfidfVectorizer(), "message")), LogisticRegression()
        ),
    ],
)
def test_any_classifier_is_cross_fitted(classifier):
    table = messages(200)
    table.loc[:14, "label"] = table["label"][:15].map({"bill": "bug", "bug": "bill"})
    audit = audit_labels(table, "label", probabilities=classifier)
    assert len(audit.probabilities) == 1 and not hasattr(classifier, "classes_")
    assert (audit.rows["row"][:15] <= 15).sum() >= 13


def test_a_frame_of_probabilities_goes_by_its_index_and_signed_classes_keep_their_sign():
    table = pd.DataFrame({"label": [-1, 1] * 6}, index=np.arange(12) * 3)
    chances = pd.DataFrame({"p_1": [0.2, 0.7] * 6, "p_-1": [0.8, 0.3] * 6}, index=table.index)
    assert read(chances[::-1], table)[:, 1] == pytest.approx([0.2, 0.7] * 6)


@pytest.mark.parametrize(
    ("classifier", "message"),
    [
        (MultinomialNB(), "can be negative"),
        (LogisticRegression, "instance"),
        (KMeans(3), "no scikit-learn classifier"),
        (LinearSVC(class_weight={"cow": 2}), "classes' names"),
        (make_pipeline(make_column_transformer(("passthrough", [1])), LinearSVC()), "by name"),
    ],
)
def test_a_classifier_that_cannot_work_is_refused(classifier, message):
    with pytest.raises(InputError, match=message):
        audit_labels(case()[0], "label", probabilities=classifier)
