"""The audit of a numeric target, and its raters."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from tests.regression.cases import NOISE, flats, rmse

from bnnoise import InputError, audit_labels, load_audit


@pytest.mark.slow
def test_the_command_finds_gross_errors_and_writes_what_it_expected(store, command):
    table, truth = flats(wrong=0.1)
    table.loc[7, "price"] = truth[7] * 10
    is_wrong = table["price"] != truth
    table.to_csv("flats.csv", index=False)
    status, said = command("audit", "flats.csv", "--target", "price", "--id", "flat")
    assert status == 0 and "Task: regression" in said and "features predict" in said

    rows, figures = pd.read_csv("audit/rows.csv"), json.loads(Path("audit/audit.json").read_text())
    assert list(rows) == ["row", "id", "given", "expected", "low", "high", "p_wrong"]
    assert set(rows["row"][: is_wrong.sum()] - 1) == set(np.flatnonzero(is_wrong))
    assert rmse(rows["expected"], truth[rows["row"] - 1]) < 1.4 * NOISE
    assert figures["noise_rate"]["low"] <= is_wrong.mean() <= figures["noise_rate"]["high"]
    assert (figures["verdict"], figures["task"]) == ("noisy", "regression")
    corrected = pd.read_csv("audit/corrected.csv")
    assert rmse(corrected["price"], truth) < NOISE
    assert (corrected["price"] == truth)[~is_wrong].all()
    assert "It is about 10 times that" in Path("audit/report.html").read_text()
    pd.testing.assert_frame_equal(load_audit().rows.round({"p_wrong": 8}), rows, check_dtype=False)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["prices", "counts"])
def test_a_long_tail_and_many_zeros_are_no_errors(kind):
    rng = np.random.default_rng(0)
    x = rng.normal(size=500)
    y = rng.lognormal(10 + x, 0.4) if kind == "prices" else rng.poisson(np.exp(1.5 * x - 1))
    audit = audit_labels(pd.DataFrame({"x": x, "y": y}), "y", task="regression")
    assert (audit.verdict, audit.changed_labels) == ("undetermined", 0)
    assert audit.noise_rate.estimate < 0.02 and (audit.rows["low"] >= 0).all()


@pytest.mark.usefixtures("quick_models", "no_report")
class TestWithQuickModels:
    def test_errors_that_the_features_predict_never_make_a_table_clean(self):
        table, _ = flats()
        table["price"] += 100 * (table["town"] == "south")
        audit = audit_labels(table, "price")
        assert audit.verdict == "undetermined" and "invisible" in audit.summary()
        assert "audit.rows" in audit._repr_html_()

    def test_rows_that_lack_a_telling_feature_are_no_gross_errors(self):
        table, truth = flats(rows=600, wrong=0.05)
        table["area"] = table["area"].mask(table.index % 6 == 0)
        audit = audit_labels(table, "price")
        assert audit.noise_rate.low <= 0.05 <= audit.noise_rate.high
        assert (audit.corrected["price"] != truth)[table["price"] == truth].sum() <= 2

    @pytest.mark.parametrize("kind", ["int16", "Int64", "int64[pyarrow]", "float32", "category"])
    def test_a_column_of_any_type_takes_a_reviewers_number(self, kind):
        table, _ = flats(rows=60)
        audit = audit_labels(table.assign(price=table["price"].round().astype(kind)), "price")
        for number in (7, 0.1, 10**6):
            reviewed = audit.with_answers(pd.DataFrame({"row": [1], "true_label": [number]}))
            assert float(reviewed.corrected["price"][0]) == number

    def test_a_column_that_repeats_the_target_is_named(self):
        table, _ = flats(wrong=0.1)
        audit = audit_labels(table.assign(cents=100 * table["price"]), "price")
        assert "follows 'cents'" in audit.warnings[0] and audit.changed_labels == 0

    def test_a_tolerance_discounts_the_errors_within_it(self):
        table, truth = flats(wrong=0.2)
        audit = audit_labels(table, "price", tolerance=180)
        beyond = np.mean(np.abs(table["price"] - truth) > 180)
        assert audit.noise_rate.estimate == pytest.approx(beyond, abs=0.02)
        assert audit.with_tolerance(0).noise_rate.estimate == pytest.approx(0.2, abs=0.03)

    def test_similar_rows_come_with_their_values(self):
        table, _ = flats()
        similar = audit_labels(table, "price").similar(1)
        assert np.abs(similar["label"] - table["price"][0]).max() < 8 * NOISE

    def test_the_corrected_table_keeps_the_users_spelling(self, folder):
        table, truth = flats(wrong=0.1)
        table["price"] = [f"{each:.1f} €".replace(".", ",") for each in table["price"]]
        table.to_csv("flats.csv", sep=";", index=False)
        audit_labels("flats.csv", "price").save()
        corrected = pd.read_csv("audit/corrected.csv", sep=";")
        assert corrected["price"].str.fullmatch(r"\d+(,\d)? €").all()
        assert rmse(audit_labels("audit/corrected.csv", "price").dataset.labels, truth) < NOISE

    def test_options_of_the_other_task_are_refused(self):
        table, _ = flats()
        with pytest.raises(InputError, match="tolerance is for numbers"):
            audit_labels(table, "town", tolerance=1)
        with pytest.raises(InputError, match="Probabilities are for classes"):
            audit_labels(table, "price", probabilities=np.ones((300, 2)) / 2)

    @pytest.mark.parametrize("with_features", [True, False])
    def test_raters_are_merged_by_their_bias_and_precision(self, with_features, folder):
        table, truth = flats()
        rng, biases, noises = np.random.default_rng(1), [30, -30, 0, 0, 0], [4, 4, 4, 8, 40]
        who = np.array([rng.choice(5, 3, replace=False) for _ in truth]).ravel()
        rows = np.repeat(np.arange(300), 3)
        labels = truth[rows] + rng.normal(np.take(biases, who), np.take(noises, who))
        labels[0] *= 10
        answers = pd.DataFrame({"row": rows + 1, "annotator": who, "label": labels.round(1)})
        audit = audit_labels(
            table.drop(columns="price") if with_features else None, answers=answers
        )

        by_mean = answers.groupby("row")["label"].mean()[1:]
        assert rmse(audit.consensus["consensus"], truth) < 0.4 * rmse(by_mean, truth[1:])
        raters = audit.annotators.sort_values("annotator")
        assert raters["bias"].tolist() == pytest.approx(biases, abs=6)
        assert "Rater 0: 3" in audit.summary() or "Rater 0: 2" in audit.summary()
        assert {"consensus.csv", "annotators.csv"} < set(audit.save())
        pd.testing.assert_frame_equal(load_audit().consensus, audit.consensus)
        assert audit.corrected.iloc[:, -3].tolist() == audit.consensus["consensus"].tolist()

    def test_raters_who_share_no_row_are_compared_with_the_models(self):
        table, _ = flats()
        table["rater"] = np.tile(list("abc"), 100)
        table["price"] += 15 * (table["rater"] == "b")
        raters = audit_labels(table, "price", annotator="rater").annotators.set_index("annotator")
        assert raters["bias"]["b"] - raters["bias"]["a"] == pytest.approx(15, abs=3)
