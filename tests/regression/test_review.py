"""Reviewing numbers: on sheets, on the page, with others, and after the table has changed."""

import numpy as np
import pandas as pd
import pytest
from tests.regression.cases import filled, flats

from bnnoise import InputError, audit_labels, load_audit

pytestmark = pytest.mark.usefixtures("quick_models", "no_report")
TABLE, TRUTH = flats(wrong=0.1)
GIVEN = TABLE["price"].to_numpy()


@pytest.fixture
def audit(quick_models):
    return audit_labels(TABLE, "price", id="flat")


def answers(**by_row):
    rows = [int(name[1:]) for name in by_row]
    return pd.DataFrame({"row": rows, "true_label": list(by_row.values())})


def test_a_full_review_counts_exactly_under_any_tolerance(audit):
    truth = (TRUTH + np.random.default_rng(0).normal(0, 3, 300)).round(2)
    audit = audit.with_answers(filled(audit.to_review(300), truth))
    assert "With a tolerance of 0" in audit.warnings[0]
    for tolerance, margin in ((2.005, 2.005), (100, 100), ("1%", truth / 100)):
        share = np.mean(np.abs(GIVEN - truth) > margin)
        assert audit.with_tolerance(tolerance).noise_rate == pytest.approx([share] * 3)
    assert audit.corrected["price"].tolist() == truth.tolist()


def test_a_review_measures_the_errors_that_the_models_cannot_see():
    table, truth = flats(rows=900)
    drifts = table["town"] == "south"
    table["price"] += 30 * drifts
    audit = audit_labels(table, "price", tolerance=10)
    assert audit.noise_rate.high < 0.05
    audit = audit.with_answers(filled(audit.to_review(100, seed=0), truth))
    assert audit.noise_rate.low < drifts.mean() < audit.noise_rate.high
    assert audit.where[0]["rows"] == "town = south"
    # The models' values have the same drift, so none of them is offered as a correction.
    assert set(audit.corrected["label_source"]) == {"given", "review"}


def test_a_review_that_bears_the_models_out_keeps_their_corrections(audit):
    reviewed = audit.with_answers(filled(audit.to_review(60, seed=0), TRUTH))
    assert reviewed.changed_labels == audit.changed_labels == 30
    cleared = audit.with_answers(audit.to_review(20, goal="fix").assign(true_label="ok"))
    assert cleared.changed_labels == 0


def test_each_kind_of_answer(audit):
    reviewed = audit.with_answers(answers(r1="OK", r2="$1,234.50", r3="wrong", r4="skip", r5="-1"))
    corrected = reviewed.corrected[:5]
    assert corrected["price"][[0, 1, 3, 4]].tolist() == [GIVEN[0], 1234.5, GIVEN[3], -1]
    assert corrected["label_source"].tolist() == ["review", "review", "model", "given", "review"]
    assert reviewed.reviewed_rows == 4
    again = reviewed.with_answers(answers(r1="ok", r2=1234.5, r3="wrong", r4="skip", r5=-1))
    assert len(again.ledger.record) == len(reviewed.ledger.record)


@pytest.mark.parametrize(
    ("answer", "cause"), [("12 kg", "no number"), ("1,234", "thousands"), ("inf", "no number")]
)
def test_an_answer_that_is_not_understood_is_refused(audit, answer, cause):
    with pytest.raises(InputError, match=cause):
        audit.with_answers(answers(r1=answer))


def test_reviewers_agree_within_the_tolerance_and_dispute_beyond_it(audit):
    audit = audit.with_tolerance(5).with_answers(answers(r1=9000, r2=9000), reviewer="first")
    audit = audit.with_answers(answers(r1=9002, r2=8000), reviewer="second")
    assert audit.conflicts["answers"].tolist() == ["first: 9000; second: 8000"]
    assert audit.corrected["price"][0] == 9000
    assert len(audit.with_tolerance(1).conflicts) == 2
    changed = audit.with_answers(answers(r2=9001), reviewer="second")
    assert changed.conflicts.empty
    settled = audit.with_answers(audit.conflicts.assign(true_label=8500), settle=True)
    assert settled.corrected["price"][1] == 8500


def test_a_sheet_for_a_table_with_decimal_commas_has_them_too(folder, command):
    TABLE.to_csv("flats.csv", sep=";", decimal=",", index=False)
    audit_labels("flats.csv", "price", id="flat").save()
    assert "true value" in command("review", "--sheet", "next.csv", "--tolerance", "2%")[1]
    sheet = pd.read_csv("next.csv", sep=";", decimal=",")
    assert sheet["given"].tolist() == GIVEN[sheet["row"] - 1].tolist()
    filled(sheet, TRUTH).to_csv("next.csv", sep=";", decimal=",", index=False)
    status, said = command("review", "--reviewed", "next.csv")
    assert status == 0 and "off by more than 2%" in said
    audit = load_audit()
    assert audit.ledger.numbers == {row - 1: TRUTH[row - 1] for row in sheet["row"]}
    (kept,) = folder.glob("audit/answers/*.csv")
    assert audit_labels("flats.csv", "price", reviewed=kept).ledger.numbers == audit.ledger.numbers


def test_a_spreadsheet_may_save_the_given_values_with_fewer_digits(folder):
    audit = audit_labels(TABLE.assign(price=GIVEN / 7), "price")
    sheet = audit.to_review(30).round({"given": 3}).assign(true_label="ok").drop(columns="sheet")
    reviewed = audit.with_answers(sheet)
    assert reviewed.basis == "review" and set(
        reviewed.corrected["label_source"][sheet["row"] - 1]
    ) == {"review"}
    with pytest.raises(InputError, match="Audit the sheet's own table"):
        audit.with_answers(sheet.assign(given=sheet["given"] + 1))


def test_a_review_goes_on_after_corrections_sorting_and_new_rows(audit, folder):
    audit = audit.with_tolerance(20)
    sheet = filled(audit.to_review(100, seed=0), TRUTH)
    late = filled(audit.to_review(10, goal="fix"), TRUTH)
    audit.with_answers(sheet).save()
    table = TABLE.copy()
    table.loc[sheet["row"] - 1, "price"] = TRUTH[sheet["row"] - 1]
    share = np.mean(table["price"] != TRUTH)
    later = audit_labels(table.sort_values("area"), "price", id="flat", previous="audit")
    assert (later.tolerance, later.reviewed_rows, later.basis) == ("20", 100, "review")
    assert later.noise_rate.low <= share <= later.noise_rate.high
    assert later.noise_rate.estimate < audit.with_answers(sheet).noise_rate.estimate
    later.with_answers(late).save()
    assert (load_audit().reviewed_rows, load_audit().tolerance) == (110, "20")

    grown = pd.concat([table, flats(50, seed=1)[0].assign(flat=lambda rows: "N" + rows["flat"])])
    latest = audit_labels(grown, "price", id="flat", previous="audit")
    assert latest.batches["rows"].tolist() == [300, 50] and latest.reviewed_rows == 110


def test_an_audit_of_another_target_keeps_the_folders_answers(folder):
    audit = audit_labels(TABLE, "price")
    audit.with_answers(answers(r1=2.5)).save()
    audit_labels(TABLE, "area").save()
    audit.save()
    assert load_audit().ledger.numbers == {0: 2.5}


@pytest.mark.slow
def test_on_the_page_a_value_is_confirmed_typed_and_taken_back(audit, site):
    site.serve(audit.with_tolerance("5%"))
    window = site.open()
    assert "Expected" not in window.text("#hint") and "5%" in window.text("#tolerance")
    confirmed = window.answer(" ")
    typed = window.answer(*"1,234", "Enter")
    assert window.row == typed and "thousands" in window.text("#problem")
    window.page.fill("#number", "")
    window.press(*"-12.5", "Enter")
    assert "“-12.5”" in window.text("#said") and window.page.input_value("#number") == ""
    undone = window.answer("7", "Enter")
    window.click("#undo")
    assert window.row == undone

    window.click("#fix")
    suspect = window.answer("Enter")
    assert window.row == suspect and "Expected about" in window.text("#hint")
    assert window.in_view("#number") and window.scrolling_areas() == []
    window.click("#wrong")
    reviewed = site.session.up_to_date()
    assert reviewed.ledger.numbers == {confirmed - 1: GIVEN[confirmed - 1], typed - 1: -12.5}
    assert reviewed.reviewed_rows == 3
    window.click("#history")
    assert "in place of" in window.text("#items")
