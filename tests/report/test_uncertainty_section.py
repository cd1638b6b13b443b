"""The report's section on uncertainty, from made-up runs whose answers are known."""

import uuid
from dataclasses import replace

import numpy as np
import pytest

from bnnoise.report import noisy_test_rows, uncertainty, winners
from bnnoise.report.build import build
from bnnoise.report.metric import Metric
from bnnoise.report.plots import Plots
from bnnoise.report.runs import RATE, collect, studies
from bnnoise.report.styles import looks
from bnnoise.report.uncertainty_plots import UncertaintyPlots
from bnnoise.study.identity import current_params
from bnnoise.study.result import StoredRun

WOBBLE = [-0.01, 0, 0.01, 0.005, -0.005]


def run(method="mcd", rate=0.2, seed=0, content="t", settings=None, **metrics):
    params = {"method": method, "noise.type": "labels", "noise.rate": str(float(rate))}
    params |= {"data.name": "t", "data.path": "t.csv", "protocol": "fair", "seed": str(seed)}
    logged = {"accuracy": 0.8, "nll": 0.5, "ece": 0.1, "entropy": 0.4, "label_sd": 0.3}
    logged |= {"test_rows": 200, "train_rows": 800, "labels_changed": rate, "aurc": 0.05}
    logged = {name: value for name, value in (logged | metrics).items() if value is not None}
    curves = {"rows": [0, 5, 95], "confidence": [0, 2.5, 90], "correct": [0, 2, 80 + seed]}
    curves |= {"rejection": [0.8 + seed / 100] * 10, "risk": [0.1 + seed / 100] * 20}
    params = current_params(params | (settings or {}))
    return StoredRun(uuid.uuid4().hex, "FINISHED", 0, content, params, logged, curves)


def study(runs):
    (only,) = studies(collect(runs), RATE)
    return only


def found(runs):
    return uncertainty.findings(study(runs), "u")


@pytest.mark.slow
def test_sentences_claim_only_what_the_seeds_show():
    runs = []
    for seed, wobble in enumerate(WOBBLE):
        runs.append(run("mcd", seed=seed, error_auroc=0.9 + wobble, error_auroc_mi=0.6 - wobble))
        runs.append(run("mlp", seed=seed, error_auroc=0.51 + 3 * wobble))
    assert found(runs).sentences == [
        "With 20% noise in labels, entropy finds a method's own errors with an AUROC of 0.51 (mlp) "
        "to 0.90 (MC-D). Compared with guessing, that is significantly better for MC-D; not "
        "clearly different for mlp. Mutual information gives 0.60 (MC-D). Compared with entropy, "
        "that is significantly worse for MC-D."
    ]
    (table,) = found(runs).tables
    assert table.cells["Error AUROC, MI ↑"].tolist() == ["0.600 ± 0.008", "n/a"]
    answer, caveat = found(runs[:4]).sentences
    assert "significant" not in answer and "fewer than 3 seeds" in caveat


def test_few_errors_and_none_are_said_so():
    assert "only about 2 rows" in found([run(accuracy=0.99, error_auroc=0.9)]).sentences[0]
    assert "has no AUROC here" in found([run(accuracy=1.0, aurc=0.0)]).sentences[0]


def test_older_runs_are_counted_and_the_newer_still_show():
    older = replace(run(aurc=None), curves={})
    assert found([older]) == (
        [
            "An earlier version made 1 of 1 run, and logged no metrics of uncertainty. To get "
            "them, repeat that sweep with rerun=true."
        ],
        [],
        [],
    )
    mixed = found([older, run("vi", error_auroc=0.7)])
    assert "made 1 of 2 runs" in mixed.sentences[0]
    assert mixed.tables[0].cells["Error AUROC ↑"].tolist() == ["n/a", "0.700"]


def test_an_own_metric_is_not_taken_for_the_bundled_one_of_its_name():
    own = run(settings={"metrics.error_auroc": '{"better": "lower"}'}, error_auroc=7)
    assert "Error AUROC ↑" not in found([own]).tables[0].cells
    bundled = run(seed=1, error_auroc=0.9)
    assert collect([own, bundled]).frame["error_auroc"].dropna().tolist() == [7]


def test_a_report_on_one_metric_keeps_the_other_runs_for_this_section():
    runs = collect([run(error_auroc=0.9), run(seed=1, accuracy=1.0, aurc=0.0)])
    (narrow,) = studies(runs, RATE, Metric("error_auroc"))
    (whole,) = uncertainty.with_all_runs([narrow], runs)
    assert uncertainty.findings(whole, "u").tables[0].cells["AURC ↓"][0] == "0.025 ± 0.035"


def test_wrong_labels_get_a_table_only_where_features_are_noisy_too():
    def slugs(**metrics):
        return [table.slug for table in found([run(label_noise_auroc=0.6, **metrics)]).tables]

    counts = {"corrupted_rows": 160, "clean_rows": 640}
    assert slugs(noise_auroc=0.6, **counts) == ["u-errors", "u-corrupted-rows"]
    assert slugs(corrupted_rows=800, clean_rows=0)[1:] == ["u-corrupted-rows", "u-wrong-labels"]


def test_other_scored_rows_are_never_pooled_nor_taken_for_the_paper():
    paper = {"protocol": "paper", "data.path": "None"}
    variants = [
        ("a", {}),
        ("a", {"noise.test_rate": "0.3"}),
        ("b", {"data.ood_classes": '["x"]'}),
        ("c", {"data.ood_path": "far.csv"}),
        ("d", {"data.ood_path": "near.csv"}),
        ("e", {"data.ood_path": "near.csv"}),
    ]
    runs = [run(content=content, settings=paper | settings) for content, settings in variants]
    split = studies(collect(runs), RATE)
    assert [each.title.removeprefix("t, protocol paper") for each in split] == [
        "",
        ", noise.test_rate=0.3",
        ', data.ood_classes=["x"]',
        ", data.ood_path=far.csv",
        ", data.ood_path=near.csv, content d",
        ", data.ood_path=near.csv, content e",
    ]
    assert [each.replicates_paper for each in split] == [True] + [False] * 5
    assert list(winners.group_by_settings(split)) == []


def test_test_noise_has_a_curve_for_each_training_noise():
    runs = [
        run(rate=rate, accuracy=0.9 - rate - test, settings={"noise.test_rate": str(test)})
        for rate in (0, 0.2)
        for test in (0.0, 0.1, 0.4)
    ]
    clean, noisy = noisy_test_rows.sweeps_of_test_noise(collect(runs))
    (sentence,) = noisy_test_rows.findings(clean, "n").sentences
    assert sentence.startswith("With no training noise, as the test noise grows from 0% to 40%")
    assert "accuracy changes by −40.0 (MC-D) points" in sentence
    figure = UncertaintyPlots(noisy, looks(noisy.frame), {}).under_test_noise().make()
    assert figure.axes[0].lines[0].get_ydata() == pytest.approx([70, 60, 30])
    assert noisy_test_rows.sweeps_of_test_noise(collect(runs[::3])) == []


def band(axes):
    heights = axes.collections[0].get_paths()[0].vertices[:, 1]
    return heights.min(), heights.max()


def test_curves_have_bands_and_reliability_has_counts():
    runs = [run(seed=seed) for seed in range(3)]
    one, curves = study(runs), collect(runs).curves
    plans = Plots(one, looks(one.frame), "label_sd", curves, lambda run_id: []).recipes()
    plans += UncertaintyPlots(uncertainty.with_counts(one), looks(one.frame), curves).recipes()
    plans = {plan.name: plan for plan in plans}
    assert band(plans["rejection"].make().axes[0]) == pytest.approx((80, 82))
    assert band(plans["risk-coverage"].make().axes[0]) == pytest.approx((10, 12))
    diagram, counts = plans["reliability"].make().axes
    assert band(diagram) == pytest.approx((80 / 95, 82 / 95))
    assert np.array_equal(counts.patches[0].get_data().values, [15, 285])
    assert "one standard deviation over seeds" in plans["risk-coverage"].caption


@pytest.mark.slow
def test_the_section_is_in_the_report_in_every_format():
    ood = {"data.ood_classes": '["x"]'}
    scores = {"ood_auroc": 0.8, "ood_fpr95": 0.4, "ood_rows": 50}
    runs = [replace(run(rate=rate, settings=ood, **scores), curves={}) for rate in (0, 0.2)]
    report = build(runs, lambda run_id: [])
    stem = "t-fair-data-ood-classes-x-uncertainty-ood"
    assert {f"tables/{stem}.csv", f"tables/{stem}.tex", f"figures/{stem}.pdf"} <= set(report.files)
    assert report.overview[-1].headline[0].slug == stem
    assert b"Is the uncertainty any good?" in report.files["report.html"]
