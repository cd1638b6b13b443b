import io
import shutil
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import stats
from tests.helpers import HOSTILE
from tests.report.cases import MUSHROOM, misfits, run, study

from bnnoise import InputError, parallel
from bnnoise.methods.config_files import method_targets
from bnnoise.output import figures
from bnnoise.report import accuracy, statistics, winners
from bnnoise.report.build import _section, build
from bnnoise.report.claims import claims
from bnnoise.report.glossary import glossary
from bnnoise.report.metric import Metric
from bnnoise.report.paper import compare_with_paper, paper_cells
from bnnoise.report.plots import Plots
from bnnoise.report.ranks import find_cliques
from bnnoise.report.runs import RATE, collect, studies
from bnnoise.report.styles import looks
from bnnoise.report.table import number


def cells(runs):
    return accuracy.paper_layout(study(runs), "labels", "probability_sd").cells.set_index("Method")


@pytest.mark.parametrize("kind", ["both", "features", "labels"])
def test_correlations_follow_from_the_papers_own_cells(kind):
    paper = paper_cells()
    replica = study(
        [
            run(
                c.method,
                c.noise_rate,
                c.accuracy_percent / 100,
                0,
                c.noise_type,
                c.spread,
                **MUSHROOM,
            )
            for c in paper.itertuples()
        ]
    )
    table = accuracy.paper_layout(replica, kind, "paper")
    columns = ["accuracy_percent", "spread", "minus_r", "r_std"]
    expected = paper[paper["noise_type"] == kind][columns]
    np.testing.assert_allclose(table.numbers[columns].round(2), expected, atol=0.011)
    assert list(table.cells) == ["Method", "0%", "10%", "20%", "30%", "40%", "50%", "−r", "r_std"]
    assert table.cells["Method"].tolist() == ["MC-D", "VI", "BBB"]
    assert (
        "48 cells with informative labels, accuracy lies 0.00 points"
        in compare_with_paper(replica)[1]
    )


def test_the_newest_finished_run_counts_once_and_the_rest_are_named():
    runs = [run("mcd", 0, 0.9, at=2, rerun="True"), run("mcd", 0, 0.5, at=1, rerun="False")]
    runs += [run("mcd", 0.2, 0, status="FAILED"), run("mlp", 0.2, 0.8)]
    assert cells(runs)[["0%", "20%"]].to_dict("split")["data"] == [
        ["90.00 ± 0.10", "missing"],
        ["missing", "80.00 ± n/a"],
    ]
    assert collect(runs).notes == [
        "Left out 1 failed run.",
        "Left out 1 older, repeated run.",
    ]
    with pytest.raises(InputError, match="No run has finished"):
        collect(runs[2:3])


def test_runs_whose_other_settings_differ_are_never_averaged():
    variants = [run("mcd", 0, 0.6 + n / 10, n, **{"method.epochs": str(n)}) for n in (1, 2)]
    assert cells(variants)["0%"].to_dict() == {
        "MC-D (epochs=1)": "70.00 ± 0.10 (n=1)",
        "MC-D (epochs=2)": "80.00 ± 0.10 (n=1)",
    }
    found = studies(collect([run("mcd", 0, 0.9, n, draws=str(n)) for n in (5, 50)]), RATE)
    assert [each.slug for each in found] == ["t-fair-draws-5", "t-fair-draws-50"]


def test_tables_of_one_name_are_told_apart_by_folder_or_else_by_content():
    paths = {"a": "x/dogs/t.csv", "b": "x/leaves/t.csv", "c": "x/leaves/t.csv", "d": "t.csv"}
    runs = [
        replace(run("mcd", 0, 0.9, **{"data.path": path}), data_hash=content)
        for content, path in paths.items()
    ]
    found = studies(collect(runs), RATE)
    assert [each.title for each in found] == [
        "dogs/t, protocol fair",
        *(f"t, protocol fair, content {content}" for content in "bcd"),
    ]
    assert [each.slug for each in found] == [f"t-fair-content-{content}" for content in paths]
    assert study(runs[:1]).title == "t, protocol fair"


def test_any_swept_setting_can_be_the_axis():
    runs = [
        run("mcd", r, n / 2000, **{"data.train_size": str(n)})
        for n in (1000, 200)
        for r in (0, 0.2)
    ]
    found = studies(collect(runs), collect(runs).column("data.train_size"))
    table = accuracy.paper_layout(found[1], "labels", "label_sd")
    assert found[1].title == "t, protocol fair, noise_rate=0.2"
    assert table.cells.iloc[0, 1:3].to_dict() == {"200": "10.00 ± 0.10", "1000": "50.00 ± 0.10"}
    with pytest.raises(InputError, match="Did you mean"):
        collect(runs).column("data.trainsize")


def test_intervals_and_losses_by_hand():
    values = [0.8, 0.83, 0.9]
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert statistics.mean(values).margin == pytest.approx((expected.high - expected.low) / 2)
    assert statistics.holm([0.04, 0.01, 0.03]) == pytest.approx([0.06, 0.03, 0.06])
    relative, equalised = accuracy.robustness(study([run("mcd", 0, 0.8), run("mcd", 0.2, 0.6)]))
    assert (relative.cells["20%"][0], equalised.cells["20%"][0]) == ("25.00", "50.00")


@pytest.mark.parametrize(
    ("leads", "ending"),
    [
        (
            [0.01, 0.011, 0.012],
            "1.10 ± 0.33 points ahead of VI, which is statistically significant.",
        ),
        ([0.05, -0.03, 0.01], "which is not statistically significant."),
        ([0.01], "1.00 points ahead of VI."),
    ],
)
def test_differences_are_paired_by_seed(leads, ending):
    runs = [run("vi", 0.2, 0.5 + seed / 10, seed) for seed in range(len(leads))]
    runs += [run("mcd", 0.2, 0.5 + seed / 10 + lead, seed) for seed, lead in enumerate(leads)]
    sentence, *caveat = winners.compare_on_one_table(study(runs))[1]
    assert ["no interval" in each for each in caveat] == ([True] if len(leads) == 1 else [])
    assert sentence.startswith("With 20% noise in labels, MC-D is best")
    assert sentence.endswith(ending)


def test_tables_and_not_seeds_are_the_units_of_a_rank_test():
    runs = [
        run(method, 0.2, 0.9 - place * (table + 1) / 100, seed, **{"data.name": f"t{table}"})
        for table in range(6)
        for seed in range(10)
        for place, method in enumerate(["bbb", "mcd", "vi"])
    ]
    ((_, slug, group),) = winners.group_by_settings(studies(collect(runs), RATE))
    ranks = winners.rank_over_tables(group, slug)[2].set_index("method")
    assert ranks["mean_rank"].to_dict() == {"BBB": 1, "MC-D": 2, "VI": 3}
    assert ranks["p_holm"]["VI"] == pytest.approx(3 * 2 / 2**6)


@pytest.mark.parametrize(
    ("as_claimed", "seeds", "verdict"),
    [(True, 3, "holds"), (False, 3, "fails"), (True, 1, "undecided")],
)
def test_claims(as_claimed, seeds, verdict):
    starts, slopes = {"mcd": 0.99, "bbb": 0.97, "vi": 0.9}, {"bbb": 0.1, "mcd": 0.2, "vi": 0.3}
    runs, rng = [], np.random.default_rng(0)
    for seed, rate, kind, method in np.ndindex(seeds, 3, 2, 3):
        name = ["mcd", "bbb", "vi"][method]
        harm = slopes[name] * rate / 5 * (1 + kind) + seed / 1000 + rng.normal(0, 1e-4)
        score, spread = (
            (starts[name] - harm, rate) if as_claimed else (1.3 - starts[name] + harm, 0)
        )
        spread += rng.normal(0, 0.01)
        runs.append(run(name, rate / 5, score, seed, ["features", "labels"][kind], spread))
    assert claims(study(runs)).cells["Verdict"].tolist() == [verdict] * 5


@pytest.fixture(scope="module")
def hostile_report(tmp_path_factory):
    runs = [
        run(method, rate, 0.9 - rate - len(method) / 999 + seed / 99, seed, **{"data.name": name})
        for name in (HOSTILE, "表")
        for method in ("mcd", "bbb", "vi", "mlp", HOSTILE)
        for rate in (0, 0.2)
        for seed in (0, 1)
    ]
    folder = tmp_path_factory.mktemp("report")
    with parallel.allow_workers(2, fork=True):
        report = build(runs, lambda run_id: [0.7, 0.8, 0.9])
    report.write(folder)
    return folder, report


@pytest.mark.slow
def test_the_page_works_offline_on_a_phone(hostile_report, browser):
    browser.set_viewport_size({"width": 375, "height": 700})
    browser.goto((hostile_report[0] / "report.html").as_uri())
    browser.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    assert "With 20% noise in labels, VI has the best mean rank" in browser.inner_text(".lead")
    assert HOSTILE in browser.inner_text("body")
    assert browser.evaluate("[...document.images].map(i => i.naturalWidth > 0)") == [True] * 17
    assert browser.evaluate("document.documentElement.scrollWidth") <= 375
    assert (browser.errors, len(browser.requests_made)) == ([], 1)
    is_cut = "box.scrollWidth > box.clientWidth + 1"
    has_cue = "box.querySelector('.cue').offsetHeight > 10"
    boxes = browser.locator(".scroll").evaluate_all(f"all => all.map(box => [{is_cut}, {has_cue}])")
    assert {tuple(box) for box in boxes} == {(True, True), (False, False)}
    browser.evaluate("document.querySelectorAll('.scroll').forEach(each => each.scrollLeft = 999)")
    places = "cells => cells.map(cell => cell.getBoundingClientRect().left)"
    assert min(browser.locator("th:text-is('Method')").evaluate_all(places)) >= 0


def test_many_tables_open_on_their_summary_and_all_files_are_linked(hostile_report, browser):
    folder, report = hostile_report
    browser.goto((folder / "report.html").as_uri())
    assert browser.locator("details[open] summary").all_inner_texts() == ["Over 2 tables"]
    links = browser.locator("a:not([href^='#'])").evaluate_all("all => all.map(a => a.href)")
    files = set(report.files) - {"report.html", ".drawn.json"}
    assert set(links) == {(folder / name).as_uri() for name in files}
    assert "Monte Carlo dropout" in browser.text_content("#terms")
    anchors = browser.locator("a[href^='#']").evaluate_all("all => all.map(a => a.hash.slice(1))")
    assert set(anchors) <= set(browser.locator("[id]").evaluate_all("all => all.map(e => e.id)"))
    assert {section.slug for section in report.sections} <= set(anchors)
    browser.locator(".lead a", has_text="表").click()
    assert "表, protocol fair" in browser.locator("details[open] summary").all_inner_texts()


def test_the_glossary_knows_every_bundled_method():
    assert len(glossary(method_targets())) == len(glossary([])) + len(method_targets())


@pytest.mark.slow
def test_figures_are_drawn_again_only_if_their_runs_or_their_files_changed(tmp_path):
    runs, fetched = [replace(run("mcd", 0, 0.9), curves={})], []

    def written(runs):
        fetched.clear()
        report = build(runs, lambda run_id: fetched.append(run_id) or [0.7], earlier=tmp_path)
        report.write(tmp_path)
        return report.files

    first = written(runs)
    assert fetched and written(runs) == first and not fetched
    (tmp_path / "figures/t-fair-draws.pdf").write_bytes(b"edited")
    assert written(runs) == first and fetched
    assert 'href="figures/t-fair-draws.new.pdf"' in (tmp_path / "report.html").read_text()
    picture = "figures/t-fair-accuracy.png"
    assert written([replace(run("mcd", 0, 0.5), curves={})])[picture] != first[picture]


def readme_study():
    scores = {0: (1, 1, 0.9), 0.2: (0.97, 0.98, 0.8), 0.5: (0.4, 0.6, 0.5)}
    return study(
        [
            run(method, rate, score, kind="both", **MUSHROOM)
            for rate, three in scores.items()
            for method, score in zip(["mcd", "bbb", "vi"], three, strict=True)
        ]
    )


def test_ties_and_chance_name_no_winner_anywhere():
    (table,), sentences = winners.compare_on_one_table(readme_study())
    assert sentences[0] == "With no noise, MC-D and BBB tie at 100.00%."
    assert sentences[2].endswith("the labels are random, so no method is best.")
    assert table.cells["Best"].tolist() == ["MC-D = BBB", "BBB"]
    assert accuracy.paper_layout(readme_study(), "both", "paper").best == {(0, 1), (2, 1), (2, 2)}


@pytest.mark.parametrize(
    ("classes", "kind", "changed", "chance"),
    [
        (2, "pair", 0.5, True),
        (4, "uniform", 0.75, True),
        (4, "uniform", 0.5, False),
        (4, "pair", 0.75, False),
        (2, "hard", 0.5, False),
        (2, "uniform", 0.6, False),
    ],
)
def test_labels_say_nothing_only_if_every_class_gets_each_alike(classes, kind, changed, chance):
    one = run("mcd", changed, 0.5, **{"noise.labels": kind})
    one.metrics.update(classes=classes, labels_changed=changed)
    assert study([one]).is_chance("labels", changed) == chance


def test_chance_is_known_from_any_run_and_holds_only_for_accuracies():
    old, new = (run("mcd", 0.5, 0.5, seed, **{"noise.labels": "uniform"}) for seed in (0, 1))
    new.metrics["classes"] = 2
    assert study([old, new]).is_chance("labels", 0.5)
    assert not replace(study([old, new]), metric=Metric("ece", -1)).is_chance("labels", 0.5)


def test_a_tie_over_seeds_is_not_called_one_seed():
    runs = [run(method, 0, 1.0, seed) for method in ("mcd", "bbb") for seed in range(3)]
    (table,), sentences = winners.compare_on_one_table(study(runs))
    assert "one seed" not in " ".join([table.note, *sentences])


def test_a_condition_has_one_panel():
    runs = [run("mcd", rate, 0.9, kind=kind) for rate in (0, 0.2) for kind in ("labels", "both")]
    one = study(runs)
    plots = Plots(one, looks(one.frame), "label_sd", collect(runs).curves, lambda run_id: [])
    figure = next(each for each in plots.recipes() if each.name == "rejection").make()
    titles = ["no noise", "20% noise in features and labels", "20% noise in labels"]
    assert [axes.get_title().replace("\n", " ") for axes in figure.axes] == titles


def test_methods_stand_apart_if_there_is_only_one_noise_rate():
    runs = [run(method, 0.3, 0.9) for method in ("mcd", "bbb", "vi")]
    one = study(runs)
    plots = Plots(one, looks(one.frame), "label_sd", collect(runs).curves, lambda run_id: [])
    (axes,) = next(each for each in plots.recipes() if each.name == "accuracy").make().axes
    places = sorted(bars.lines[0].get_xdata()[0] for bars in axes.containers)
    assert len(places) == 3 and np.diff(places).min() > 0.2 * np.ptp(axes.get_xlim())


def test_a_part_of_the_papers_study_shows_what_ran_and_how_to_run_the_rest():
    section = _section(readme_study(), "paper")
    text = "".join(table.markdown() for table in section.shown_tables)
    assert "missing |" not in text and "Table 2" not in text
    assert "95% confidence interval over" not in text
    assert "9 of the paper's 54 cells" in section.sentences[-1]
    assert section.sentences[-1].endswith("bnnoise train experiment=paper")


def test_latex_is_ready_for_a_manuscript():
    text = accuracy.paper_layout(readme_study(), "both", "paper").latex()
    assert r"\caption{Accuracy" in text and r"\textbf{98.00 $\pm$ 0.10}" in text
    assert (number(-0.001), statistics.mean([-0.001]).text()) == ("0.00", "0.00")


def test_bars_join_the_methods_that_no_test_tells_apart():
    wobble = np.random.default_rng(0).normal(0, 0.01, (20, 5))
    compared = statistics.compare_over_tables(pd.DataFrame(wobble + np.array([1, 1, 0.5, 0, 0])))
    assert find_cliques(compared) == [(0, 1), (3, 4)]
    assert find_cliques(pd.DataFrame({"like_down_to": [1, 2, 2]})) == [(0, 1), (1, 2)]


@pytest.mark.slow
@given(st.lists(st.text("ab#1 表ह", max_size=20), unique=True, max_size=6))
def test_names_in_figures_are_distinct_and_can_be_drawn(names):
    shown = figures.distinct(names, 12)
    assert len(set(shown)) == len(names) and not set("表ह") & set("".join(shown))


def test_a_caption_spells_out_the_names_that_a_figure_changed():
    names = ["猫", "customer_complaint_a", "customer_complaint_b", "dog"]
    assert figures.distinct(names, 12) == ["#1", "custom…int_a", "custom…int_b", "dog"]
    assert figures.matrix_key(names).startswith(" #1 is 猫. custom…int_a is customer_complaint_a.")


def test_the_latex_fits_a_page_and_the_figures_have_print_resolution(hostile_report, tmp_path):
    tables = [path.read_text() for path in hostile_report[0].glob("tables/*.tex")]
    assert misfits(tables, tmp_path) == []
    assert all("Data: " in table and r"\midrule" in table for table in tables)
    with Image.open(next(hostile_report[0].glob("figures/*-accuracy.png"))) as image:
        assert (image.width, round(image.info["dpi"][0])) == (1800, 300)


def test_spreadsheets_and_markdown_keep_text_as_text(hostile_report):
    files = hostile_report[1].files
    assert f"'{HOSTILE}" in set(pd.read_csv(io.BytesIO(files["runs.csv"]))["method"])
    assert b"<script>" not in files["tables.md"]


def test_a_new_report_removes_only_its_own_old_files(hostile_report, tmp_path):
    folder = shutil.copytree(hostile_report[0], tmp_path / "copy")
    (folder / "figures/mine.png").touch()
    type(hostile_report[1])(files={"tables/new.csv": b""}).write(folder)
    assert sorted(path.name for path in folder.glob("*/*")) == ["mine.png", "new.csv"]


@pytest.mark.slow
def test_equal_methods_are_seldom_called_different():
    """The data pick the best, which tests against it alone would ignore."""
    rng = np.random.default_rng(0)
    over_tables = [
        (
            statistics.compare_over_tables(pd.DataFrame(rng.normal(size=shape)))["p_holm"] < 0.05
        ).any()
        for shape in [(10, 11), (17, 11), (12, 3)] * 150
    ]
    on_one = []
    for seeds, methods in [(5, 11), (3, 3)] * 300:
        leads = winners.leads_of_best(pd.DataFrame(rng.normal(size=(seeds, methods))))[2]
        on_one.append(any(lead.sign > 0 for lead in leads.values()))
    assert 0 < np.mean(over_tables) <= 0.05
    assert 0 < np.mean(on_one) <= 0.05


@given(st.lists(st.integers(-3, 3), max_size=9), st.integers(0, 30))
def test_the_signed_rank_test_is_exact_with_any_ties(differences, ties):
    values = np.array([each for each in differences if each])
    ranks = stats.rankdata(np.abs(values))
    sums = np.array(list(product([-1, 1], repeat=len(ranks)))) @ ranks
    expected = (np.abs(sums) >= abs(np.sign(values) @ ranks)).mean()
    assert statistics.signed_rank([*differences, *[0] * ties, np.nan]) == pytest.approx(expected)


def test_the_noise_estimates_code_makes_no_version_of_a_method():
    def with_loss(loss, code, seed=0):
        return replace(run("mcd", 0, 0.9, seed, **{"method.loss": loss}), code=code)

    runs = [with_loss("ce", "r1"), with_loss("flips", "r1+a")]
    assert (study(runs).series, collect(runs).notes) == (
        ["MC-D", "MC-D (flips)"],
        [],
    )
    runs.append(with_loss("flips", "r1+b", 1))
    assert len(study(runs).series) == 3
    assert collect(runs).notes[0].startswith("mcd with loss=flips ran with 2 versions")


def test_grouped_runs_with_another_noise_estimate_rename_no_series():
    runs = [
        replace(run("mcd", 0, 0.9, **{"method.loss": "flips", "data.group": group}), code=code)
        for group, code in (("None", "r1"), ("patient", "r1+flips.0"))
    ]
    assert [each.series for each in studies(collect(runs), RATE)] == [["MC-D (flips)"]] * 2


def test_changes_of_shared_code_and_of_libraries_are_noted():
    old = replace(run("mcd", 0, 0.9), code="r1", code_parts={}, versions={"torch": "2.1"})
    new = replace(run("vi", 0, 0.9), code="r2+9b", code_parts={}, versions={"torch": "2.2"})
    shared, library = collect([old, new]).notes
    assert "may not have been given the same rows" in shared
    assert library == "These runs used torch 2.1 and 2.2."
    assert collect([old, replace(new, code="r1+9b", versions={})]).notes == []
