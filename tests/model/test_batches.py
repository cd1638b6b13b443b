import json
import warnings
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from tests.cells.cases import patients
from tests.helpers import HOSTILE, blobs
from tests.model.cases import flipped, mixed, mixed_model

from bnnoise import DriftWarning, InputError, ReadingWarning, fit_table, load_model


def rows(count, seed):
    table = patients(count, seed)
    shares = np.random.default_rng(seed + 1).integers(1, 60, count)
    return table.assign(fat=[f"{share}%" for share in shares])


@cache
def model():
    table = rows(1000, 0)
    noisy = table.assign(risk=flipped(table["risk"], 0.1))
    return fit_table(noisy, "risk", method="boosting", id="pid", cells=False)


def batch(count=300, seed=1):
    return rows(count, seed).drop(columns="risk")


def test_unchanged_batches_pass_in_silence():
    with warnings.catch_warnings(action="error"):
        for seed, count in enumerate([1, 5, 30, 300, 300, 300, 3000], 1):
            assert model().check(batch(count, seed)).passed
            model().predict_table(batch(count, seed))


def some(cells, share, others):
    return cells.mask(np.arange(len(cells)) < share * len(cells), others)


@pytest.mark.parametrize(
    ("column", "damage", "change", "words"),
    [
        ("glucose", lambda x: (x / 18).round(1), "unit", "multiplied by 18"),
        ("weight", lambda x: x * 2.20462, "unit", "pounds to kilograms"),
        ("age", lambda x: x * 365, "unit", "divided by about 3"),
        ("height", lambda x: some(x, 0.1, x / 100), "unit", "multiplied by 100"),
        ("age", lambda x: x * np.nan, "blanks", "Every cell is blank"),
        ("age", lambda x: some(x, 0.3, np.nan), "blanks", "Blanks fill 30%"),
        ("age", lambda x: some(x, 0.3, 0), "shift", "Zeros fill 30%"),
        ("systolic", lambda x: x + 10, "shift", "has shifted"),
        ("smoking", lambda x: some(x, 0.1, "vaper"), "categories", "10% of it: 'vaper'"),
        ("smoking", lambda x: some(x, 0.5, "never"), "shift", "'never' fills"),
    ],
)
def test_a_change_is_named_in_its_column_alone(column, damage, change, words):
    changed = batch().assign(**{column: damage(batch()[column])})
    check = model().check(changed)
    first = check.columns.iloc[0]
    assert not check.passed and check.columns["changed"].tolist() == [True] + [False] * 7
    assert (first["column"], first["change"]) == (column, change) and words in first["description"]
    category = ReadingWarning if change in ("blanks", "categories") else DriftWarning
    with pytest.warns(category, match=f"Column '{column}' has changed"):
        model().predict_table(changed)


def test_what_matters_comes_first_and_the_predictions_move():
    check = model().check(batch().assign(height=1.7, glucose=lambda t: t["glucose"] / 18))
    assert check.columns["column"][:2].tolist() == ["glucose", "height"]
    assert check.columns["importance"][0] > 5 * check.columns["importance"][1]
    assert check.predictions.loc["high", "batch"] < 0.2 < check.predictions.loc["high", "training"]


def test_labels_are_scored_allowing_for_their_noise():
    table = rows(600, 2)
    truth = (model().predict_table(table)["predicted"] == table["risk"]).mean()
    noisier = model().check(table.assign(risk=flipped(table["risk"], 0.25)))
    assert noisier.passed and noisier.accuracy.low < truth < noisier.accuracy.high
    assert noisier.figures["given_accuracy"] < truth - 0.15
    # No column changes here, and only the labels can show that the rule has.
    other_rule = model().check(table.assign(risk=np.where(table["height"] > 171, "HIGH", "low")))
    assert not other_rule.passed and not other_rule.columns["changed"].any()
    assert other_rule.accuracy.high < 0.65
    assert model().check(table.assign(risk=None)).scores == []
    few = model().check(table.head(10).assign(risk=["new", *table["risk"][1:10]]))
    assert few.accuracy is None and "no class of the model's: 'new'" in few.summary()


def test_a_batch_is_judged_across_its_parts(monkeypatch):
    monkeypatch.setattr("bnnoise.data.io.chunks.CHUNK_ROWS", 100)
    monkeypatch.setattr("bnnoise.model.monitoring.batch.MOST_KEPT_ROWS", 250)
    table = batch(600)
    table.loc[500:, "smoking"] = "vaper"
    check = model().check(table)
    assert check.rows == 600 and "rests on 250" in check.summary()
    assert check.columns["column"][check.columns["changed"]].tolist() == ["smoking"]


def test_later_dates_pass_and_other_words_fail():
    table = mixed(200, 1).drop(columns="label")
    later = table.assign(day=(pd.to_datetime(table["day"]) + pd.Timedelta(days=330)).astype(str))
    check = mixed_model().check(later)
    assert check.passed and "later" in check.columns.set_index("column")["description"]["day"]
    foreign = mixed_model().check(table.assign(note="voilà quelque chose de bien différent"))
    assert foreign.columns.loc[0, ["column", "change"]].tolist() == ["note", "unfamiliar"]


@pytest.mark.filterwarnings("ignore::bnnoise.ReadingWarning")
def test_an_unfamiliar_row_gives_its_reason():
    table = batch(4)
    table.loc[1, "age"], table.loc[2, "smoking"] = 690, "vaper"
    found = model().predict_table(table)
    assert found["unfamiliar"].tolist() == [False, True, True, False]
    assert found["unfamiliar_reason"].str[:13].tolist() == [
        "",
        "Its 'age' is ",
        "Its 'smoking'",
        "",
    ]


def test_a_percentage_from_a_workbook_is_read_as_it_shows():
    table = batch(50)
    numbers = table["fat"].str.rstrip("%").astype(float)
    with pytest.warns(ReadingWarning, match="0.5 is read as 50%"):
        found = model().predict_table(table.assign(fat=numbers / 100))
    with warnings.catch_warnings(action="error"):
        model().predict_table(table.head(1).assign(fat=1.0))
    for same in (table, table.assign(fat=numbers)):
        pd.testing.assert_frame_equal(found, model().predict_table(same))


@pytest.mark.parametrize("cell", ["#REF!", "########"])
def test_a_spreadsheets_error_is_named_even_in_one_row(cell):
    with pytest.warns(ReadingWarning, match="'age', 1 cell holds a spreadsheet's error"):
        model().predict_table(batch(1).assign(age=cell))


@pytest.mark.slow
def test_sets_can_cover_a_rare_class():
    table, new = (blobs(n, 3, 2.6, seed, [0.8, 0.15, 0.05]) for seed, n in enumerate([3000, 9000]))
    noisy = table.assign(label=flipped(table["label"], 0.2))
    fitted, covered = fit_table(noisy, "label", cells=False), {}
    for per_class in (False, True):
        found = fitted.predict_table(new, per_class=per_class)
        covered[per_class] = (
            pd.Series(map(list.__contains__, found["set"], new["label"]))
            .groupby(new["label"])
            .mean()
        )
        assert (found["set"].str[0] == found["predicted"]).all()
    assert covered[False]["c2"] < 0.8 and covered[True].min() > 0.86
    assert found["set"].map(len).mean() < 2
    true_rows, recall, _ = fitted.card.by_class.T
    assert true_rows == pytest.approx(table["label"].value_counts().to_numpy(), abs=70)
    right = (found["predicted"] == new["label"]).groupby(new["label"]).mean()
    assert recall == pytest.approx(right.to_numpy(), abs=0.15)


def test_a_model_without_a_profile_predicts_and_says_what_it_cannot_do(tmp_path):
    replace(model(), profile=None, card=None, class_sets=None).save(tmp_path)
    old = load_model(tmp_path)
    pd.testing.assert_frame_equal(old.predict_table(batch(5)), model().predict_table(batch(5)))
    for call in (old.check, lambda table: old.predict_table(table, per_class=True)):
        with pytest.raises(InputError, match="Fit it again"):
            call(batch(5))


@pytest.mark.slow
def test_a_numeric_target(tmp_path):
    table, new = (patients(600, seed).drop(columns="risk") for seed in (0, 1))
    table["year"], new["year"] = 2020 + table.index % 3, 2023
    table.loc[::20, "weight"] *= 10
    new.loc[::20, "weight"] *= 10
    fit_table(table, "weight", method="boosting", id="pid", cells=False).save(tmp_path)
    fitted = load_model(tmp_path)
    assert "off by about" in (tmp_path / "report.html").read_text()
    check = fitted.check(new)
    assert check.passed and check.figures["rmse"] == pytest.approx(fitted.rmse.estimate, rel=0.2)
    assert not fitted.check(new.assign(weight=new["weight"] + 15)).passed
    assert fitted.check(new.assign(weight=some(new["weight"].astype(str), 0.3, "pending"))).passed
    assert list(check.save(tmp_path / "check")) == ["report.html", "check.json", "columns.csv"]
    with pytest.raises(InputError, match="predicts numbers"):
        fitted.predict_table(new, per_class=True)


@pytest.mark.slow
def test_the_commands_guard_a_pipeline(store, command, browser):
    model().save()
    batch().to_csv("same.csv", index=False)
    batch().assign(glucose=5.5, smoking=HOSTILE).to_csv("changed.csv", index=False)
    assert command("check", "model", "same.csv")[0] == 0
    status, said = command("check", "model", "changed.csv")
    assert status == 3 and said.splitlines()[1].startswith("  glucose:")
    assert json.loads(Path("check/check.json").read_text())["passed"] is False
    runs = store.search(store.experiment_id("bnnoise-check"))
    assert sorted(run.data.metrics["passed"] for run in runs) == [0, 1]
    assert command("check", "model", "same.csv", "--out", "model")[0] == 2

    assert "true accuracy of" in command("predict", "model", "same.csv", "--per-class")[1]
    status, said = command("predict", "model", "changed.csv")
    assert status == 0 and "Column 'glucose' has changed" in said and "true accuracy" not in said
    for page, words in (("check", HOSTILE[:30]), ("model", "Which columns matter")):
        browser.goto(Path(page, "report.html").absolute().as_uri())
        assert words in browser.inner_text("body") and not browser.errors
