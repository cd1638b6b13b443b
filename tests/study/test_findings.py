"""The findings' page follows from its CSV file, by the tests that the plan names."""

import re
from importlib import import_module

import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread
from scipy import stats
from tests.helpers import ROOT


@pytest.fixture
def findings(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    return import_module("findings")


@pytest.fixture
def runs(findings):
    return findings.tests.read_runs(findings.RUNS)


def test_every_table_of_the_page_is_rebuilt_from_the_runs(findings, runs):
    page = findings.PAGE.read_text()
    assert sorted(re.findall(r"<!-- table: (\S+) -->", page)) == sorted(findings.TABLES)
    emptied = re.sub(r"(?s)(<!-- table: \S+ -->\n).*?(<!-- end -->)", r"\1\2", page)
    assert len(emptied) < 0.8 * len(page) and findings.rebuilt(emptied, runs) == page


def test_the_effects_that_the_claims_and_the_readme_quote_stand_in_those_tables(findings, runs):
    tables = "".join(table(runs) for table in findings.TABLES.values())
    claims = findings.PAGE.read_text().partition("## What to use when")[0]
    readme = (ROOT / "README.md").read_text().partition("## Which method")[2].partition("\n## ")[0]
    for text in (claims, readme):
        quoted = re.findall(r"[\d.]+ ± [\d.]*\d", text)
        assert quoted and [each for each in quoted if each not in tables] == []


def test_the_figure_is_drawn_from_the_runs(findings, runs, tmp_path):
    findings.draw(runs, tmp_path / "figure.png")
    drawn, published = imread(tmp_path / "figure.png"), imread(findings.FIGURE)
    assert drawn.shape == published.shape and np.abs(drawn - published).mean() < 0.003


def test_a_comparison_has_the_interval_and_the_p_that_scipy_gives(findings):
    gains = np.array([0.5, -0.2, 1.1, 0.9, 0.3, 2.0, 0.7])
    lines = [
        {
            "table": table,
            "method": method,
            "seed": seed,
            "accuracy": seed + (method == "new") * gain,
        }
        for table, gain in enumerate(gains)
        for method in ("new", "old")
        for seed in range(3)
    ]
    runs = pd.DataFrame(lines).assign(part="labels", condition="noisy")
    planned = [findings.plan.Comparison("new", "old", ("noisy",), ("accuracy",))]
    (found,) = findings.tests.compared(runs, planned).to_dict("records")
    interval = stats.ttest_1samp(gains, 0).confidence_interval()
    assert found["effect"] + found["margin"] == pytest.approx(interval.high)
    assert found["p"] == pytest.approx(stats.wilcoxon(gains).pvalue)
    with pytest.raises(ValueError, match="are missing"):
        findings.tests.compared(runs[1:], planned)
