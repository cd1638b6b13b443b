"""Methods by metrics and by data sets, from made-up runs whose answers are known."""

import io
import json
from dataclasses import replace

import pandas as pd
import pytest
from tests.report.cases import MUSHROOM, run, study

from bnnoise import InputError
from bnnoise.report import build as building
from bnnoise.report.drawing import Picture
from bnnoise.report.runs import collect


@pytest.fixture
def build(monkeypatch):
    """Builds a report without plotting, which is most of its cost."""

    def blank(planned, earlier):
        return dict.fromkeys(planned, Picture(b"", b"", 6)), b""

    monkeypatch.setattr(building, "draw_all", blank)
    return lambda runs, **flags: building.build(runs, lambda run_id: [], **flags)


def shown(report, slug):
    (table,) = (t for section in report.sections for t in section.tables if t.slug == slug)
    return table


def csv(report, slug):
    return pd.read_csv(io.BytesIO(report.files[f"tables/{slug}.csv"]))


def two_methods(**settings):
    scores = {"mcd": [(0.90, 0.5), (0.92, 0.4), (0.94, 0.6)], "bbb": [(0.8, 0.3), (0.9, 0.2)]}
    return [
        run(method, 0.2, accuracy, seed, logged={"nll": nll}, **settings)
        for method, by_seed in scores.items()
        for seed, (accuracy, nll) in enumerate(by_seed)
    ]


def test_cells_are_means_and_deviations_with_the_best_in_bold_in_every_format(build):
    report = build(two_methods(), metric="accuracy, nll")
    (table,) = report.sections[0].headline
    assert table.rows == [
        ["Method", "Accuracy (%) ↑", "NLL (nats) ↓"],
        ["MC-D", "92.00 ± 2.00", "0.500 ± 0.100"],
        ["BBB", "85.00 ± 7.07 (n=2)", "0.250 ± 0.071 (n=2)"],
    ]
    assert table.best == {(0, 1), (1, 2)} and "only that many of the 3 (0 to 2)" in table.note
    assert "**92.00 ± 2.00**" in report.files["tables.md"].decode()
    assert '<td class="best">92.00 ± 2.00' in report.files["report.html"].decode()
    latex = report.files["tables/t-fair-metrics.tex"].decode()
    assert r"\textbf{92.00 $\pm$ 2.00}" in latex and "Data: t, protocol fair." in latex
    numbers = csv(report, "t-fair-metrics")
    assert numbers["sd"].tolist() == pytest.approx([2, 0.1, 50**0.5, 0.005**0.5])
    assert numbers["seeds"].tolist() == [3, 3, 2, 2]
    assert numbers["best"].tolist() == [True, False, False, True]


def test_cells_that_look_equal_tie_and_one_seed_has_no_deviation(build):
    scores = {"mcd": 0.900004, "bbb": 0.899996, "mlp": 0.8999}
    report = build([run(method, 0, score) for method, score in scores.items()], metric="accuracy")
    table = shown(report, "t-fair-metrics")
    assert table.cells["Accuracy (%) ↑"].tolist() == ["90.00", "90.00", "89.99"]
    assert shown(report, "t-fair-intervals").best == {(0, 2), (1, 2)}
    assert table.best == {(0, 1), (1, 1)} and "One seed has no standard deviation" in table.note
    assert "MC-D and BBB tie at 90.00%" in report.sections[0].sentences[0]


def test_each_condition_has_its_own_best_unless_its_labels_are_random(build):
    runs = [
        run(method, rate, score, logged={"nll": 1 - score}, **MUSHROOM)
        for rate, scores in {0: (1, 0.9), 0.2: (0.7, 0.8), 0.5: (0.4, 0.6)}.items()
        for method, score in zip(["mcd", "bbb"], scores, strict=True)
    ]
    table = shown(build(runs, metric="accuracy,nll"), "mushroom-paper-metrics")
    assert table.best == {(0, 2), (0, 3), (3, 2), (3, 3), (5, 3)}
    assert r"\emph{20\% noise in labels}" in table.latex()


def test_own_metrics_join_the_default_table_and_a_lacking_metric_drops_no_method(build):
    declared = {"metrics.cost": json.dumps({"better": "lower"})}
    runs = [run("mlp", 0, 0.9), run("mcd", 0, 0.8, logged={"cost": 1234.5}, **declared)]
    runs.append(run("bbb", 0, 0.7, logged={"cost": 987.0}, **declared))
    table = shown(build(runs), "t-fair-metrics")
    assert table.cells["cost ↓"].tolist() == ["1234", "987", "n/a"] and (1, 3) in table.best
    table = shown(build(runs, metric=["cost", "accuracy", "label_sd"]), "t-fair-metrics")
    assert table.rows[0] == ["Method", "cost ↓", "Accuracy (%) ↑", "label_sd"]
    assert table.best == {(1, 1), (2, 2)}
    table = shown(build(runs, metric="accuracy,label_sd", better="lower"), "t-fair-metrics")
    assert table.rows[0] == ["Method", "Accuracy (%) ↑", "label_sd ↓"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"metric": "accuracy,nnl"}, "Did you mean 'nll'. The runs have accuracy, .*, nll, "),
        ({"metric": ","}, "The runs have accuracy"),
        ({"metric": "label_sd,nll"}, "Say which way label_sd is better"),
        ({"better": "up"}, "higher or lower"),
        ({"spread": "sd"}, "one of paper, "),
    ],
)
def test_wrong_flags_get_a_message(build, flags, message):
    with pytest.raises(InputError, match=message):
        build(two_methods(), **flags)


def test_methods_by_data_sets_has_the_figures_of_each_data_sets_own_table(build):
    runs = [*two_methods(**{"data.name": "a"}), run("mcd", 0.2, 0.5, **{"data.name": "b"})]
    report = build(runs, metric="nll,accuracy")
    assert shown(report, "all-tables-data-sets-accuracy").rows == [
        ["Method", "a", "b"],
        ["MC-D", "92.00 ± 2.00", "50.00 (n=1)"],
        ["BBB", "85.00 ± 7.07 (n=2)", "missing"],
    ]
    assert "Left out for lack of values: b." in shown(report, "all-tables-data-sets-nll").note
    assert b"Data: a, b." in report.files["tables/all-tables-data-sets-accuracy.tex"]


def test_network_loss_and_calibration_make_rows_with_short_names(build):
    variants = {
        "MC-D": {},
        "MC-D (cnn)": {"network": "cnn", "network.width": "8", "network.code": "a"},
        "MC-D (cnn, flips)": {"network": "cnn", "network.width": "8", "network.code": "a"},
        "MC-D (deep, network.width=1)": {"network": "deep", "network.width": "1"},
        "MC-D (deep, network.width=2)": {"network": "deep", "network.width": "2"},
        "MC-D (temperature)": {"network": "mlp", "method.calibration": "temperature"},
    }
    variants["MC-D (cnn, flips)"]["method.loss"] = "flips"
    runs = [
        replace(run("mcd", 0, index / 10, **settings), code=settings.get("network", "mlp"))
        for index, settings in enumerate(variants.values())
    ]
    report = build(runs, metric="accuracy")
    assert shown(report, "t-fair-metrics").rows[1:] == [
        [name, f"{10 * index}.00"] for index, name in enumerate(variants)
    ]
    assert collect(runs).notes == []
    names = csv(report, "t-fair-metrics").set_index("name")["method"]
    assert names["MC-D (cnn, flips)"] == "MC-D (calibration=none, loss=flips, network=cnn)"


def test_short_names_that_would_be_equal_are_spelled_out():
    runs = [run("mcd", 0, 0.9, network="flips"), run("mcd", 0, 0.8, **{"method.loss": "flips"})]
    assert study(runs).series == ["MC-D (loss=ce, network=flips)", "MC-D (loss=flips, network=mlp)"]


def test_the_replication_has_only_the_dense_network_and_no_empty_table(build):
    dense, other = run("mcd", 0, 0.99, **MUSHROOM), run("mcd", 0, 0.5, network="cnn", **MUSHROOM)
    report = build([dense, other])
    papers, standard = report.sections[0].headline
    assert (papers.title[:8], papers.rows[1:]) == ("Table 3.", [["MC-D", "99.00 ± 0.10"]])
    assert standard.cells["Method"].tolist() == ["MC-D", "MC-D (cnn)"]
    assert csv(report, "mushroom-paper-beside-paper")["ours"].dropna().tolist() == [99]
    assert [name for name in report.files if "-table1" in name or "-table2" in name] == []
    assert not study([other]).replicates_paper


def test_outside_the_replication_the_deviation_is_over_seeds(build):
    runs = [*two_methods(), run("mcd", 0, 0.95)]
    (table,) = build(runs).sections[0].headline
    assert table.title == "Accuracy (%) by noise rate, with noise in labels"
    assert table.rows[:2] == [["Method", "0%", "20%"], ["MC-D", "95.00 (n=1)", "92.00 ± 2.00"]]
    (table,) = build(runs, spread="label_sd").sections[0].headline
    assert table.rows[1] == ["MC-D", "95.00 ± 0.10 (n=1)", "92.00 ± 0.10"]


def test_a_run_without_noise_counts_under_every_type_of_noise(build):
    runs = [run("mcd", 0, 0.8), run("mcd", 0, 0.8, kind="both"), run("mcd", 0, 0.9, 1, kind="both")]
    report = build(runs)
    assert report.sections[0].sentences == ["With no noise, MC-D scores 85.00%."]
    assert csv(report, "t-fair-intervals")["mean"].tolist() == pytest.approx([85, 85])
