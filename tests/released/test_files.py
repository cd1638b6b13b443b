"""What earlier versions stored still opens, and what they wrote is still written."""

import json
import os
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from bnnoise.cli.composition import Composer
from bnnoise.cli.preparation import make_method, make_settings, read_table, table_key
from bnnoise.study.question import ADDED_LATER
from tests.released import surface
from tests.released.usage import keys

from bnnoise import load_audit
from bnnoise.study.run import run
from bnnoise.tracking.store import Store

HERE = Path(__file__).parent
OUTPUTS = json.loads((HERE / "surface.json").read_text())["outputs"]
FIGURES = json.loads((HERE / "figures.json").read_text())
TABLE = ["data.path=table.csv", "data.target=label", "draws=10"]
TRAIN = ["train", "-m", "hydra.launcher.n_jobs=1", "--config-dir", "mine", *TABLE]


def assert_keeps_columns(name, released):
    assert [column for column in pd.read_csv(name) if column in released] == released


@pytest.mark.slow
def test_the_store_reports_the_same_figures_and_shows_its_artifacts(study, command):
    before = {path: pd.read_csv(path) for path in Path("reports").rglob("*.csv")}
    assert command("report")[0] == 0
    assert [name for name in OUTPUTS["report"] if not Path("reports", name).exists()] == []
    for path, released in before.items():
        assert_keeps_columns(path, OUTPUTS["columns"][str(path)])
        pd.testing.assert_frame_equal(pd.read_csv(path)[list(released)], released)
    store = Store()
    for stored in store.runs("bnnoise"):
        rows = pd.read_csv(store.client.download_artifacts(stored.run_id, "test_rows.csv"))
        assert (rows["label"] == rows["predicted"]).mean() == stored.metrics["accuracy"]


@pytest.mark.slow
def test_new_runs_join_the_old_ones_and_log_all_that_they_did(study, command):
    assert command(*TRAIN, "method=mcd,nearest", "noise.rate=0,0.2", "seed=1")[0] == 0
    store = Store()
    *_, logged = store.search(store.experiment_id("bnnoise"), "params.method = 'mcd'")
    assert logged.data.params["seed"] == "1"
    assert set(OUTPUTS["tags"]) <= set(logged.data.tags)
    assert set(OUTPUTS["metrics"]) <= set(logged.data.metrics)
    files = Path(store.client.download_artifacts(logged.info.run_id, ""))
    assert set(OUTPUTS["artifacts"]) <= {path.name for path in files.iterdir()}
    assert set(OUTPUTS["draws.npz"]) <= set(np.load(files / "draws.npz"))
    assert_keeps_columns(files / "test_rows.csv", OUTPUTS["test_rows.csv"])

    assert command("report")[0] == 0
    seeds = pd.read_csv("reports/tables/table-fair-intervals.csv").groupby("method")["seeds"].min()
    assert (seeds["MC-D"], seeds["VI"]) == (2, 1)


def test_the_users_own_methods_give_the_same_figures(study, command):
    assert command(*TRAIN, "method=nearest,tree", "noise.rate=0.2", "rerun=true")[0] == 0
    for method in ("nearest", "tree"):
        old, new = (
            each.metrics
            for each in Store().runs("bnnoise")
            if (each.params["method"], each.params["noise.rate"]) == (method, "0.2")
        )
        names = [name for name in old if not name.endswith("_seconds")]
        assert [new[name] for name in names] == pytest.approx([old[name] for name in names], 1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("overrides", FIGURES)
def test_the_methods_give_the_same_figures(study, overrides):
    settings = make_settings(Composer([]).config([*TABLE, "noise.rate=0.2", *overrides.split()]))
    metrics = run(settings, read_table(*table_key(settings.data)), make_method(settings)).metrics
    released = FIGURES[overrides]
    # Among equal eigenvalues, LAPACK picks other axes on other processors, and so other draws.
    tolerance = 2e-3 if "laplace" in overrides else 2e-4
    assert {name: metrics[name] for name in released} == pytest.approx(released, rel=tolerance)


@pytest.mark.slow
def test_a_filled_in_sheet_still_counts(study, command):
    sheet = Path("audit/review.csv")
    answers, released = sheet.read_bytes(), json.loads(Path("audit/audit.json").read_text())
    audit = ["audit", "table.csv", "--target", "label", "--id", "ref", "--sample-size", "40"]
    assert command(*audit, "--reviewed", sheet)[0] == 0
    now = json.loads(Path("audit/audit.json").read_text())
    assert set(keys(released)) <= set(keys(now))
    assert (now["format"], now["reviewed_rows"], now["review"]) == (1, 40, released["review"])
    assert now["verdict"] == released["verdict"] == "noisy"
    assert sheet.read_bytes() == answers
    assert pd.read_csv("audit/review.new.csv")["row"].equals(pd.read_csv(sheet)["row"])
    assert_keeps_columns("audit/rows.csv", OUTPUTS["columns"]["audit/rows.csv"])
    assert_keeps_columns("audit/review.new.csv", OUTPUTS["columns"]["audit/review.csv"])
    *_, logged = Store().search(Store().experiment_id("bnnoise-audit"))
    assert set(OUTPUTS["audit metrics"]) <= set(logged.data.metrics)
    assert set(OUTPUTS["audit params"]) <= set(logged.data.params)


def test_a_review_that_was_begun_in_state_format_1_goes_on(folder):
    with tarfile.open(HERE / "review.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    audit, released = load_audit(), json.loads(Path("audit/audit.json").read_text())
    assert (audit.basis, audit.reviewed_rows) == ("review", 25)
    assert audit.noise_rate._asdict() == pytest.approx(released["noise_rate"], abs=1e-4)
    corrected = pd.read_csv("audit/corrected.csv")
    by_model = corrected["label_source"] == "model"
    assert audit.corrected["label"][~by_model].tolist() == corrected["label"][~by_model].tolist()
    # Too few answers speak for the other changes to be made, so those rows come up to be checked.
    assert set(corrected.index[by_model] + 1) <= set(audit.to_review(15, goal="fix")["row"])
    assert audit.with_answers(audit.to_review(5).assign(true_label="ok")).reviewed_rows == 30


@pytest.mark.slow
def test_the_upgrade_costs_no_finished_run(study, command):
    sweep = [*TRAIN, "method=mcd,vi,nearest,tree", "noise.rate=0,0.2"]
    made = min(each.started for each in Store().runs("bnnoise")) / 1000
    os.utime("mine/nearest.py", (made - 60, made - 60))
    assert "0 finished, 8 skipped" in command(*sweep)[1]
    # Once a run's code is known, the file's date no longer matters.
    os.utime("mine/nearest.py", (made + 60, made + 60))
    assert "1 finished, 1 skipped" in command(*TRAIN, "method=nearest", "seed=0,1")[1]
    assert "versions of its code" not in command("report")[1]


def test_an_own_method_that_is_newer_than_its_runs_repeats_them(study, command):
    later = max(each.started for each in Store().runs("bnnoise")) / 1000 + 60
    os.utime("mine/nearest.py", (later, later))
    assert "may have changed since version 0.1.0" in command(*TRAIN, "method=nearest")[1]


def test_every_later_key_says_what_the_first_release_did():
    released = json.loads((HERE / "surface.json").read_text())["config"]
    later = {
        key
        for overrides in released
        if overrides.startswith("method=")
        for key in surface.config(*overrides.split())
        if key not in released[""] | released[overrides]
    }
    # These two add to a run or steer a search, and are not among its params.
    # `network` is a param, but its default choice adds no key to the config.
    # The keys of the regressors are dropped from a classifier's run.
    of_regressors = {"method.activation", "method.likelihood"}
    assert later | {"network"} == {*ADDED_LATER, "metrics", "objective", *of_regressors}
