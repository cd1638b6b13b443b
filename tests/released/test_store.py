"""A store that version 0.3.0 made reports the same figures, and its runs stay finished."""

import re
from pathlib import Path

import pandas as pd
import pytest
from tests.released import runs

import bnnoise


@pytest.fixture(autouse=True)
def released_store(inputs):
    """mlruns/ with the sweeps that `runs` lists, and their report's tables in released_report/."""
    runs.unpack(runs.PINS / "study.tar.xz")


def assert_holds(found, released):
    released = released.drop(columns="code", errors="ignore")
    pd.testing.assert_frame_equal(found[list(released)], released, check_dtype=False)


@pytest.mark.slow
def test_the_store_reports_the_same_figures_and_shows_its_artifacts(command):
    assert command("report")[0] == 0
    for path in Path("released_report").rglob("*.csv"):
        assert_holds(pd.read_csv(Path("reports", *path.parts[1:])), pd.read_csv(path))
    assert_holds(bnnoise.load_runs(), pd.read_csv("released_report/runs.csv"))
    logged = runs.logged_runs()
    assert {run.data.params["method"] for run in logged} >= set(runs.QUICK)
    for run in logged:
        rows = pd.read_csv(runs.client().download_artifacts(run.info.run_id, "test_rows.csv"))
        assert (rows["label"] == rows["predicted"]).mean() == run.data.metrics["accuracy"]


def runs_added_by(sweep):
    before = len(runs.logged_runs())
    runs.train(sweep)
    return len(runs.logged_runs()) - before


# Their noise estimate took overlap among ordered classes for flips.
WITH_NOISE_ESTIMATE = [s for s in runs.OTHER_SWEEPS if re.search("flips|noise_aware|coteaching", s)]


@pytest.mark.slow
@pytest.mark.parametrize("sweep", [s for s in runs.OTHER_SWEEPS if s not in WITH_NOISE_ESTIMATE])
def test_finished_runs_are_skipped(sweep):
    assert runs_added_by(sweep) == 0


@pytest.mark.slow
@pytest.mark.parametrize(
    "sweep", [*runs.HYPERNET_SWEEPS, *runs.GROUPED_FLIPS_SWEEPS, *WITH_NOISE_ESTIMATE]
)
def test_runs_whose_results_were_wrong_are_repeated_once(sweep):
    assert [runs_added_by(sweep), runs_added_by(sweep)] == [1, 0]


def test_a_new_seed_joins_the_finished_runs():
    assert runs_added_by(runs.quick("mcd", "seed=0,1")) == 1


def test_an_edit_of_the_users_own_code_repeats_its_run():
    source = Path("mine/subclasses.py")
    source.write_text(source.read_text().replace(".abs()", ".square()"))
    assert runs_added_by("method=robust_dropout") == 1
