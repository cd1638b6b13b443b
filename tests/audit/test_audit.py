import json
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import hypergeom
from tests.helpers import HOSTILE, blobs

from bnnoise import Noise, NoiseAware, audit_labels, corrupt, load_table
from bnnoise.released.reviews import sample_interval

pytestmark = pytest.mark.slow


def flipped(frame, **noise):
    clean = load_table(frame, "label")
    result = corrupt(clean, Noise(type="labels", **noise), np.random.default_rng(0))
    return clean, result.dataset, result.labels_changed


@cache
def uniform_case():
    clean, noisy, wrong = flipped(blobs(2000, 3, 4), rate=0.2)
    return clean, wrong, audit_labels(noisy)


def test_rate_rows_and_suggestions():
    clean, wrong, audit = uniform_case()
    rate, low, high = audit.noise_rate
    assert audit.verdict == "noisy"
    assert low <= 0.2 <= high < low + 0.05
    assert audit.rows["p_wrong"].mean() == pytest.approx(rate)
    assert audit.rows["p_wrong"].is_monotonic_decreasing
    order = audit.rows["row"] - 1
    for top in (100, 400, 600):
        assert audit.expected_wrong(top) == pytest.approx(wrong[order[:top]].sum(), rel=0.1)
    assert (audit.rows["suggested"].cat.codes == clean.labels[order]).mean() > 0.96


def test_class_rates_and_confusions():
    matrix = [[0.7, 0.3, 0], [0, 1, 0], [0.1, 0, 0.9]]
    _, noisy, _ = flipped(blobs(2000, 3), labels="class", matrix=matrix, as_given=True)
    figures = audit_labels(noisy).per_class
    assert [each["estimate"] for each in figures.values()] == pytest.approx([0.3, 0, 0.1], abs=0.02)
    assert (figures["c0"]["confused_with"], figures["c2"]["confused_with"]) == ("c1", "c0")


@pytest.mark.parametrize("shares", [[0.34, 0.33, 0.33], [0.7, 0.08, 0.22]])
def test_flips_that_pair_up_are_not_taken_for_overlap(shares):
    _, noisy, wrong = flipped(blobs(2000, 3, shares=shares), labels="pair", rate=0.35)
    audit = audit_labels(noisy)
    assert audit.verdict == "noisy"
    assert audit.noise_rate.estimate == pytest.approx(wrong.mean(), abs=0.02)
    assert wrong[audit.rows["row"][:600] - 1].mean() > 0.95


def bounded_overlap():
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, 2000)
    return pd.DataFrame({"x": x, "label": rng.random(2000) < expit(2.5 * x)})


@pytest.mark.parametrize(
    ("frame", "verdicts"),
    [
        (blobs(1000, distance=8).sort_values("label"), {"clean"}),
        (blobs(2000, distance=1.5), {"clean", "undetermined"}),
        (blobs(2000, distance=1, shares=[0.93, 0.07]), {"clean", "undetermined"}),
        (blobs(2000, 3, shares=[0.5, 0.497, 0.003]), {"undetermined"}),
        (bounded_overlap(), {"undetermined"}),
        (blobs(1000, distance=0), {"undetermined"}),
        (blobs(12), {"undetermined"}),
    ],
    ids=["sorted", "overlap", "unbalanced", "rare class", "bounded", "random", "tiny"],
)
def test_right_labels_are_never_noisy(frame, verdicts):
    audit = audit_labels(frame, target="label")
    assert audit.verdict in verdicts
    assert audit.noise_rate.low == 0


def test_a_review_tightens_the_estimate_and_adds_its_own_interval():
    clean, noisy, wrong = flipped(blobs(600, distance=1.5), rate=0.25)
    before = audit_labels(noisy)
    truth = np.array(clean.classes)[clean.labels[before.sample["row"] - 1]]
    after = audit_labels(noisy, reviewed=before.sample.assign(true_label=truth))
    (_, low, high), review = after.noise_rate, after.review
    assert low <= 0.25 <= high
    assert high - low < 0.6 * (before.noise_rate.high - before.noise_rate.low)
    assert (review.rows, review.wrong) == (200, wrong[before.sample["row"] - 1].sum())
    checked = after.rows.set_index("row").loc[before.sample["row"]]
    assert checked["p_wrong"].tolist() == pytest.approx(wrong[checked.index - 1].astype(float))


def test_the_sample_interval_is_exact_and_ignores_rows_picked_for_suspicion():
    labels, order = np.zeros(500, int), np.arange(500)
    allowed = np.ones((2, 500), bool)
    allowed[0, 300:400] = False
    assert sample_interval(allowed, labels, order) is None
    allowed[0, :10] = allowed[1, 10:50] = False
    found = sample_interval(allowed, labels, order)
    counts = np.arange(501)
    plausible = (hypergeom.sf(9, 500, counts, 50) > 0.025) & (
        hypergeom.cdf(10, 500, counts, 50) > 0.025
    )
    assert (found.rows, found.wrong) == (50, 10)
    assert (found.low, found.high) == (counts[plausible][0] / 500, counts[plausible][-1] / 500)


def test_noise_aware_predicts_the_clean_label_with_confidence():
    _, noisy, _ = flipped(blobs(1500), rate=0.3)
    model = NoiseAware(random_state=0).fit(noisy.features.filter(like="x"), noisy.labels)
    test = load_table(blobs(500, seed=1), "label")
    probabilities = model.predict_proba(test.features.filter(like="x"))
    assert model.noise_rate_ == pytest.approx(0.3, abs=0.02)
    assert probabilities[np.arange(500), test.labels].mean() > 0.93


def test_noise_aware_takes_a_raw_table():
    table = blobs(300).assign(label=lambda frame: frame["colour"] == "red")
    model = NoiseAware(random_state=0).fit(table.drop(columns="label"), table["label"])
    assert model.score(table.assign(colour=table["colour"].str.upper()), table["label"]) == 1


def test_chains_that_mixed_poorly_give_a_warning():
    audit = uniform_case()[2]
    assert audit.warnings == []
    assert audit.to_dict()["sampler"]["r_hat"] < 1.1
    poor = replace(audit.estimate, diagnostics=replace(audit.estimate.diagnostics, r_hat=1.4))
    assert "Warning: The sampler's chains mixed poorly (R-hat 1.40" in repr(
        replace(audit, estimate=poor)
    )


def test_the_page_keeps_text_as_text(tmp_path, browser):
    audit = uniform_case()[2]
    hostile = replace(audit.dataset, name=HOSTILE, classes=(HOSTILE, "_b", "$c$"))
    replace(audit, dataset=hostile).save(tmp_path)
    browser.set_viewport_size({"width": 375, "height": 700})
    browser.goto((tmp_path / "report.html").as_uri())
    assert HOSTILE in browser.inner_text("h1")
    assert f"bnnoise review {tmp_path}" in browser.inner_text(".lead")
    top = audit.dataset.features.iloc[audit.suspects[0]]
    assert f"x0: {top['x0']}x1: {top['x1']}" in browser.text_content(".suspects")
    assert (
        browser.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 3
    )
    assert browser.evaluate("document.documentElement.scrollWidth") <= 375
    assert (browser.errors, len(browser.requests_made)) == ([], 1)
    assert set(pd.read_csv(tmp_path / "rows.csv")["given"]) == {f"'{HOSTILE}", "_b", "$c$"}


def test_the_command_writes_logs_and_takes_answers_back(store, folder, command):
    table = blobs(300).assign(name=[f"n{row}" for row in range(300)])
    table.loc[0, "label"], table.loc[1:30, "label"] = "", "c0"
    table.to_csv("my.csv", index=False)
    saved = (folder / "my.csv").read_bytes()
    arguments = ["audit", "my.csv", "--target", "label", "--id", "name"]
    status, printed = command(*arguments)
    found = json.loads((folder / "audit/audit.json").read_text())
    rows = pd.read_csv("audit/rows.csv")
    assert (status, found["rows"], found["verdict"]) == (0, 299, "noisy")
    assert "Verdict: noisy" in printed
    assert found["features"] == ["x0", "x1", "x2", "colour"]
    assert list(rows) == ["row", "id", "given", "suggested", "p_wrong"]
    assert rows["id"].tolist() == [f"n{row - 1}" for row in rows["row"]]
    (run,) = store.search(store.experiment_id("bnnoise-audit"))
    assert run.data.metrics["noise_rate"] == found["noise_rate"]["estimate"]

    sheet = pd.read_csv("audit/review.csv")
    sheet["true_label"] = blobs(300)["label"].str.upper()[sheet["row"] - 1].to_numpy()
    sheet.to_csv("audit/review.csv", sep=";", index=False)
    answers = (folder / "audit/review.csv").read_bytes()
    status, printed = command(*arguments, "--reviewed", "audit/review.csv")
    assert status == 0
    assert "in 200 random rows" in printed
    assert (folder / "audit/review.csv").read_bytes() == answers
    assert (folder / "my.csv").read_bytes() == saved
    assert command("audit", "audit/rows.csv", "--target", "given")[0] == 2
