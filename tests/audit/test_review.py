"""From `to_review` to `corrected`, with the truth as the reviewer."""

import warnings
from functools import cache

import numpy as np
import pandas as pd
import pytest
from tests.audit.cases import answered, regional, reviewed
from tests.helpers import HOSTILE, blobs

from bnnoise import InputError, audit_labels, load_audit


@cache
def measured():
    _, truth, audit = regional()
    return reviewed(audit, truth, 8, seed=0)


def wrong():
    table, truth, _ = regional()
    return table["label"].to_numpy() != truth


def holds(interval, share):
    return interval.low <= share <= interval.high


@pytest.mark.slow
def test_before_a_review_the_headline_is_a_lower_bound():
    audit = regional()[2]
    assert (audit.basis, audit.noise_rate) == ("model", audit.model_rate)
    assert audit.noise_rate.low <= wrong().mean()
    flipped = blobs(400)
    flipped.loc[:59, "label"] = flipped["label"][:60].map({"c0": "c1", "c1": "c0"})
    noisy = audit_labels(flipped, "label")
    assert f"({noisy.noise_rate.estimate:.1%}) if the mistakes are random." in noisy.headline
    assert audit.next_step.startswith("Next, review 200 sampled rows")
    assert audit.advice.startswith(
        "Reviewing 200 rows measures the share of wrong labels to about ±"
    )
    assert audit.rows_to_review(0.05) < audit.rows_to_review(0.02) < 1500


def test_a_review_measures_finds_the_subgroup_and_mends():
    (table, truth, before), audit = regional(), measured()
    assert (audit.basis, audit.reviewed_rows, audit.model_rate) == (
        "review",
        200,
        before.model_rate,
    )
    assert (before.basis, before.reviewed_rows) == ("model", 0)
    assert holds(audit.noise_rate, wrong().mean())
    assert audit.noise_rate.high - audit.noise_rate.low < 0.06
    (found,) = (each for each in audit.where if each["rows"] == "region = north")
    assert found["wrong"] == pytest.approx(wrong()[table["region"] == "north"].mean(), abs=0.07)
    assert f"region = north: {found['wrong']:.0%} wrong, against " in audit.summary()
    north = (table["region"] == "north") & (table["label"] == "c0")
    assert audit.estimate.p_wrong[north].mean() == pytest.approx(wrong()[north].mean(), abs=0.07)
    left = (audit.corrected["label"] != truth).mean()
    assert left < wrong().mean() / 3
    assert holds(audit.wrong_left, left)
    assert 1 - np.trace(audit.confusion) / 1500 == pytest.approx(audit.noise_rate.estimate)
    for name, figures in audit.per_class.items():
        assert figures["low"] <= wrong()[truth == name].mean() <= figures["high"]


@pytest.mark.slow
def test_a_mistake_that_no_model_can_see_is_suspected_in_its_like():
    table = blobs(900).assign(source=["app", "web", "mail"] * 300)
    truth = table["label"].to_numpy().copy()
    table.loc[table["source"] == "mail", "label"] = "c0"
    unseen = (table["source"] == "mail") & (truth == "c1")
    audit = audit_labels(table, "label")
    assert audit.estimate.p_wrong[unseen].mean() < 0.1
    audit = reviewed(audit, truth, 4, seed=0)
    assert audit.estimate.p_wrong[unseen].mean() > 0.6
    assert holds(audit.noise_rate, unseen.mean())
    assert "The figures here follow the review." in audit.warnings[0]


def test_fixing_mends_most_and_claims_no_measurement():
    _, truth, before = regional()
    audit = reviewed(before, truth, 8, goal="fix")
    assert "suggested" in before.to_review(goal="fix")
    assert not {"suggested", "p_wrong"} & set(before.to_review())
    assert (audit.basis, audit.ledger.measured) == ("model", 0)
    assert audit.noise_rate.low >= wrong()[audit.ledger.answered[0]].sum() / 1500 > 0
    left = [(each.corrected["label"] != truth).mean() for each in (audit, measured(), before)]
    assert left[0] < left[1] < left[2] <= wrong().mean()


@pytest.mark.slow
def test_skips_mixed_goals_and_own_answers_keep_the_interval_valid():
    _, truth, start = regional()
    covered = []
    for seed in range(12):
        rng, audit = np.random.default_rng(seed), start
        own = pd.DataFrame({"row": 1 + rng.choice(np.flatnonzero(wrong()), 30, replace=False)})
        audit = audit.with_answers(answered(own, truth))
        for _ in range(4):
            sheet = answered(audit.to_review(50, seed=seed), truth)
            # This reviewer shirks just the rows that are wrong, and sorts the rest.
            shirked = wrong()[sheet["row"] - 1] & (rng.random(50) < 0.5)
            audit = audit.with_answers(sheet[~shirked].sort_values("row"))
            audit = reviewed(audit, truth, 1, goal="fix")
        covered.append(holds(audit.noise_rate, wrong().mean()))
        assert 175 <= audit.ledger.measured <= 200
    assert sum(covered) >= 11
    assert any("rows were skipped" in warning for warning in audit.warnings)


def test_rows_that_were_not_reached_come_first_on_the_next_sheet():
    _, truth, audit = regional()
    sheet = audit.to_review(30, seed=5)
    assert sheet.equals(audit.to_review(30, seed=5))
    before, audit = audit, audit.with_answers(answered(sheet[:22], truth))
    assert audit.ledger.measured == 22 and set(audit.warnings) <= set(before.warnings)
    following = audit.to_review(10)
    assert following["row"][:8].tolist() == sheet["row"][22:].tolist()
    assert audit.with_answers(answered(following, truth)).ledger.measured == 32


def test_the_budget_is_set_first_and_tightens_the_interval():
    _, truth, audit = regional()
    usual, planned = (reviewed(each, truth, 2, seed=1) for each in (audit, audit.with_budget(50)))
    assert usual.noise_rate.estimate == planned.noise_rate.estimate
    assert usual.noise_rate.low < planned.noise_rate.low < planned.noise_rate.high
    assert "which is 150 more" in usual.advice
    with pytest.raises(InputError, match="began with a budget of 200"):
        usual.with_budget(50)
    further = reviewed(planned, truth, 1, seed=1).noise_rate
    assert further.high - further.low <= planned.noise_rate.high - planned.noise_rate.low


@pytest.mark.slow
def test_a_review_can_run_out_of_rows():
    table = blobs(30, 3)
    truth = np.roll(table["label"].to_numpy(), 1)
    audit = reviewed(audit_labels(table, "label"), truth, 2)
    assert audit.to_review().empty
    assert audit.to_review(goal="fix").empty
    assert audit.noise_rate == pytest.approx([(table["label"] != truth).mean()] * 3)
    assert (audit.wrong_left, audit.advice) == ((0, 0, 0), "")


@pytest.mark.slow
def test_corrected_is_the_users_own_frame():
    table = blobs(200).assign(label=lambda frame: frame["label"] == "c1", note="=A1")
    table = table.set_axis(range(900, 700, -1))[["label", "note", "x0", "x1"]]
    untouched = table.copy()
    answers = pd.DataFrame({"row": [1, 2], "true_label": ["wrong", "ok"]})
    corrected = audit_labels(table, "label").with_answers(answers).corrected
    assert table.equals(untouched)
    assert list(corrected) == [*table, "given_label", "label_source"]
    assert corrected.drop(columns="label").iloc[:, :3].equals(table.drop(columns="label"))
    assert corrected["label"].dtype == bool
    assert (corrected["label"] == corrected["given_label"])[:2].tolist() == [False, True]
    assert corrected["label_source"][:3].tolist() == ["review", "review", "given"]


@pytest.mark.slow
def test_corrected_csv_is_the_users_own_file(tmp_path):
    table = blobs(120).assign(label=lambda frame: frame["label"].map({"c0": "No", "c1": "Yes"}))
    table.loc[1, "label"], table.loc[2, "label"] = "", table["label"][2].upper()
    text = table.assign(note=HOSTILE).to_csv(sep=";", decimal=",")
    (tmp_path / "t.csv").write_text(text)
    audit = audit_labels(tmp_path / "t.csv", "label")
    audit.with_answers(pd.DataFrame({"row": [1], "true_label": ["wrong"]})).save(tmp_path)
    given, other = table["label"][0], {"No": "Yes", "Yes": "No"}[table["label"][0]]
    before = text.replace(HOSTILE, f"'{HOSTILE}").splitlines()
    after = (tmp_path / "corrected.csv").read_text().splitlines()
    assert after[0] == f"{before[0]};given_label;label_source"
    assert after[1] == f"{before[1].replace(given, other)};{given};review"
    assert after[2:4] == [f"{before[2]};;given", f"{before[3]};{table['label'][2]};given"]
    assert (tmp_path / "t.csv").read_text() == text


def test_a_saved_audit_opens_with_its_answers_and_its_open_sheet(tmp_path):
    truth, audit = regional()[1], measured()
    sheet = answered(audit.to_review(), truth)
    audit.save(tmp_path)
    opened = load_audit(tmp_path)
    assert opened.to_dict() == audit.to_dict()
    assert opened.with_answers(sheet).ledger.measured == 225
    (tmp_path / ".state.npz").write_bytes(b"junk")
    with pytest.raises(InputError, match="damaged"):
        load_audit(tmp_path)


@pytest.mark.slow
def test_wide_tables_are_quiet_and_a_notebook_shows_text_as_text(tmp_path):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 150))).add_prefix("x")
    with warnings.catch_warnings():
        warnings.simplefilter("error", pd.errors.PerformanceWarning)
        audit = audit_labels(table.assign(label=[HOSTILE, "b"] * 20), "label")
        audit.to_review(goal="fix")
        audit.save(tmp_path)
    assert "&lt;script&gt;" in audit._repr_html_()
    assert "<script>" not in audit._repr_html_()
