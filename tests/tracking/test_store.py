import json
import re
import shutil
import socket
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
import requests
from alembic import command as alembic
from alembic.script import ScriptDirectory
from mlflow.store.db import utils as schema
from playwright.sync_api import expect
from sqlalchemy import create_engine
from tests.helpers import BLOBS, BNNOISE, PLUGINS, free_port, serving, without_privileges

from bnnoise import InputError
from bnnoise.tracking import embedded, queries, server
from bnnoise.tracking.store import FORMAT_TAG, KEY_TAG, SWEEP_TAG, Store
from bnnoise.tracking.views import COLOUR_TAG, first_page

QUICK = ["train", *PLUGINS, *BLOBS, "method=centroids"]


@pytest.mark.slow
@pytest.mark.parametrize("relocate", [shutil.move, shutil.copytree])
def test_a_moved_or_copied_store_keeps_its_artifacts(store, folder, command, monkeypatch, relocate):
    command(*QUICK)
    new = folder / "what? 50%20 #é"
    relocate(folder / "mlruns", new / "mlruns")
    shutil.copy("blobs.csv", new)
    before = sorted(folder.glob("mlruns/**/*"))
    monkeypatch.chdir(new)
    assert (
        "1 finished, 1 skipped" in command(*QUICK, "-m", "seed=0,1", "hydra.launcher.n_jobs=1")[1]
    )
    assert len(list(new.glob("mlruns/artifacts/*/*/artifacts/draws.npz"))) == 2
    for run in Store().runs("bnnoise"):
        assert "draws.npz" in [file.path for file in Store().client.list_artifacts(run.run_id)]
    assert sorted(folder.glob("mlruns/**/*")) == before
    assert {path.name for path in folder.iterdir()} <= {"blobs.csv", "mlruns", new.name}


@pytest.mark.slow
def test_a_copied_store_with_unknown_tables_is_read_but_not_written(
    store, folder, command, monkeypatch
):
    monkeypatch.setattr(queries, "KNOWN_REVISIONS", set())
    assert command(*QUICK)[0] == 0
    assert "Warning" not in command("report")[1]
    shutil.copytree("mlruns", "copy/mlruns")
    shutil.copy("blobs.csv", "copy")
    monkeypatch.chdir("copy")
    status, printed = command(*QUICK, "seed=1")
    assert (status, "was moved or copied" in printed) == (2, True)
    status, printed = command("report")
    assert (status, "was moved or copied" in printed, "1 finished" in printed) == (0, True, True)
    assert Store().database.read_bytes() == store.database.read_bytes()
    assert len(list(folder.glob("mlruns/**/draws.npz"))) == 1


def make_older(store):
    store.folder.mkdir()
    config = schema._get_alembic_config(store.uri)
    older = list(ScriptDirectory.from_config(config).walk_revisions())[20].revision
    schema.InitialBase.metadata.create_all(create_engine(store.uri))
    alembic.upgrade(config, older)
    with closing(sqlite3.connect(store.database)) as database, database:
        database.execute("INSERT INTO experiments (name, lifecycle_stage) VALUES ('old', 'active')")
    return older


def test_an_older_file_that_the_user_named_is_read_but_never_upgraded(folder):
    uri = f"sqlite:///{folder}/team/mlflow.db"
    make_older(store := Store(uri))
    content = store.database.read_bytes()
    for attempt in (store.open, lambda: store.open(False, may_copy=False), lambda: store.client):
        with pytest.raises(InputError, match="back the store up and run `mlflow db upgrade`"):
            attempt()
    store.open(create=False)
    assert store.experiment_id("old", create=False) == "1"
    assert store.database.read_bytes() == content
    assert {path.name for path in store.folder.iterdir()} == {"mlflow.db", "locks"}


def test_an_older_store_is_backed_up_and_upgraded(folder):
    older = make_older(store := Store())
    store.open()
    assert store.experiment_id("old", create=False) == "1"
    (backup,) = store.folder.glob("*.backup")
    with closing(sqlite3.connect(backup)) as database:
        assert (older,) in database.execute("SELECT * FROM alembic_version").fetchall()


def test_a_store_that_cannot_be_read_is_left_as_it_is(store):
    with closing(sqlite3.connect(store.database)) as database, database:
        database.execute("UPDATE alembic_version SET version_num = 'future'")
    for content, remedy in (
        (store.database.read_bytes(), "upgrade mlflow"),
        (b"junk" * 99, "move"),
    ):
        store.database.write_bytes(content)
        with pytest.raises(InputError, match=remedy):
            store.open()
        assert store.database.read_bytes() == content


def test_every_page_of_results_is_read(store):
    experiment = store.experiment_id("bnnoise")
    first = store.client.create_run(experiment, tags={FORMAT_TAG: "1"}).info.run_id
    with closing(sqlite3.connect(store.database)) as database, database:
        for number in range(1100):
            database.execute(
                "INSERT INTO runs (run_uuid, status, start_time, lifecycle_stage, experiment_id, "
                "user_id, artifact_uri) VALUES (?, 'FINISHED', 1, 'active', ?, '', '')",
                [f"{number:032x}", experiment],
            )
            database.execute("INSERT INTO tags VALUES (?, '1', ?)", [FORMAT_TAG, f"{number:032x}"])
    assert len({run.run_id for run in store.runs("bnnoise")}) == 1101
    assert len({run.info.run_id for run in store.search(experiment)}) == 1101
    store.client.set_tag(first, FORMAT_TAG, "2")
    with pytest.raises(InputError, match="newer bnnoise"):
        store.runs("bnnoise")


def test_unknown_and_deleted_experiments_get_a_message(store, command):
    experiment = store.experiment_id("bnnoise")
    assert "Did you mean 'bnnoise'" in command("report", "--experiment", "bnoise")[1]
    store.client.delete_experiment(experiment)
    status, printed = command(*QUICK)
    assert status == 2
    assert f"mlflow experiments restore -x {experiment}" in printed


def test_an_older_store_gets_the_view_and_colours_and_the_users_own_stay(store, command):
    assert first_page(store).startswith("/#/experiments?")
    command(*QUICK, "-m", "noise.rate=0,0.2", "hydra.launcher.n_jobs=1")
    old, own = (run.run_id for run in store.runs("bnnoise"))
    usual = store.client.get_run(old).data.tags[COLOUR_TAG]
    store.client.delete_tag(old, COLOUR_TAG)
    store.client.set_tag(own, COLOUR_TAG, "#123456")
    store.client.set_experiment_tag("1", "mlflow.sharedViewState.bnnoise", "edited")
    assert first_page(store).startswith("/#/experiments/1/runs?")
    assert [store.client.get_run(r).data.tags[COLOUR_TAG] for r in (old, own)] == [usual, "#123456"]
    assert store.client.get_experiment("1").tags["mlflow.sharedViewState.bnnoise"] == "edited"
    assert "Did you mean 'bnnoise'" in command("ui", "--experiment", "bnoise")[1]


@pytest.mark.slow
def test_the_view_has_the_last_sweeps_runs_whether_it_trained_or_skipped_them(store, command):
    def shown_after(*overrides):
        assert command(*QUICK, "-m", "hydra.launcher.n_jobs=1", *overrides)[0] == 0
        key = first_page(store).rpartition("viewStateShareKey=")[2]
        view = store.client.get_experiment("1").tags[f"mlflow.sharedViewState.{key}"]
        search = json.loads(json.loads(view)["state"])["searchFilter"]
        return sorted(run.data.params["seed"] for run in store.search("1", search)), search

    assert shown_after("seed=0,1")[0] == ["0", "1"]
    extended = shown_after("seed=1,2")
    assert extended[0] == ["1", "2"]
    assert shown_after("seed=2,1") == extended
    assert shown_after("seed=0")[0] == ["0"]
    assert shown_after("seed=0", "rerun=true")[0] == ["0"]


@pytest.mark.slow
def test_the_printed_address_shows_the_last_sweep_also_after_reload_and_back(
    store, command, browser
):
    command(*QUICK, "-m", "method=centroids,forest", "noise.rate=0,0.2", "hydra.launcher.n_jobs=1")
    runs, port = [run.run_id for run in store.runs("bnnoise")], free_port()
    other = store.create_run("1", "of an earlier sweep", {SWEEP_TAG: "19990101"})
    store.log(other, {"method": "mcd", "noise.rate": "0.1"}, {"accuracy": [0.5]})
    # MLflow's own page may ask other hosts for things, and this test is about ours.
    browser.route(lambda url: "//127.0.0.1:" not in url, lambda route: route.abort())
    browser.set_default_timeout(90_000)
    ui, printed = [*BNNOISE, "ui", "--port", str(port)], Path("printed.txt")
    with printed.open("w") as file, serving(ui, port, stdout=file) as url:
        assert command("ui", "--port", port)[0] == 2
        browser.goto(re.search(r"http\S+", printed.read_text())[0])
        for column in ("params.`method`", "params.`noise.rate`", "metrics.`accuracy`"):
            cells = browser.locator(f".ag-cell[col-id='{column}']")
            expect(cells).to_have_count(4, timeout=90_000)
            expect(cells.first).to_be_in_viewport()
        browser.reload()
        expect(cells).to_have_count(4, timeout=90_000)
        browser.locator(".ag-cell a", has_text="forest").first.click()
        # Only the machine-learning layout has this tab.
        browser.get_by_role("tab", name="Model metrics").wait_for()
        browser.go_back()
        expect(cells).to_have_count(4, timeout=90_000)
        assert requests.get(url, headers={"Host": "other.example"}, timeout=60).status_code == 403
        browser.locator("label:has(input[value=CHART])").click()
        points = browser.locator(".js-plotly-plot", has_text="accuracy").first.locator(".point")
        expect(points).to_have_count(4, timeout=90_000)
        assert len(set(points.evaluate_all("all => all.map(point => point.style.fill)"))) == 2
        listed = ",".join(f'"{run}"' for run in runs)
        browser.goto(f'{url}/#/compare-runs?runs=[{listed}]&experiments=["1"]')
        browser.locator("tr", has_text="noise.rate").filter(has_text="0.2").first.wait_for()
        method = browser.locator("tr", has=browser.get_by_text("method", exact=True))
        assert "forest" in method.first.inner_text()
        browser.goto(f"{url}/#/experiments/1/runs/{runs[0]}/artifacts/confusion_matrix.png")
        browser.wait_for_function("[...document.images].some(image => image.naturalWidth == 500)")
    assert not Path("mlflow.db").exists()


def test_a_damaged_page_is_named_before_any_work(store, command):
    command(*QUICK)
    with closing(sqlite3.connect(store.database)) as database:
        query = "SELECT rootpage FROM sqlite_master WHERE name = 'params'"
        (page,) = database.execute(query).fetchone()
    with store.database.open("r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(bytes(4096))
    content = store.database.read_bytes()
    for arguments in (QUICK, ["report"]):
        status, printed = command(*arguments)
        assert (status, "is damaged" in printed) == (2, True)
    assert store.database.read_bytes() == content


def test_an_emptied_store_is_not_taken_for_a_new_one(store, command):
    store.database.write_bytes(b"")
    assert "is an empty file" in command("report")[1]
    status, printed = command(*QUICK)
    assert (status, "is an empty file" in printed) == (0, True)


@pytest.mark.slow
def test_a_read_only_store_can_be_reported(store, command):
    command(*QUICK)
    for path in [*store.folder.rglob("*"), store.folder]:
        path.chmod(0o555)
    report, train = (
        subprocess.run(without_privileges([*BNNOISE, *each]), capture_output=True, text=True)
        for each in (["report"], [*QUICK, "seed=1"])
    )
    assert (report.returncode, "1 finished run" in report.stdout) == (0, True)
    assert (train.returncode, "Cannot write to the store" in train.stderr) == (2, True)


@pytest.mark.parametrize("arguments", [["report"], ["audit", "blobs.csv", "--target", "label"]])
def test_an_experiment_needs_a_name(store, command, arguments):
    status, printed = command(*arguments, "--experiment", "")
    assert (status, "name needs 1 to 250" in printed) == (2, True)


def test_the_ui_moves_on_from_a_usual_port_that_is_taken(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        ports = [taken.getsockname()[1], free_port()]
        monkeypatch.setattr(server, "USUAL_PORTS", ports)
        assert server.free_port(None) == ports[1]


def test_reading_in_sql_gives_what_mlflow_gives(store, command, monkeypatch):
    command(*QUICK, "-m", "seed=0,1,2", "hydra.launcher.n_jobs=1")
    first, second, third = store.runs("bnnoise")
    for step, value in enumerate([1.5, float("inf"), float("nan")]):
        store.client.log_metric(first.run_id, "odd", value, step=step)
    store.client.set_terminated(second.run_id, "FAILED")
    store.client.delete_run(third.run_id)
    store.client.create_run(store.experiment_id("other"), tags={KEY_TAG: first.key})

    def read():
        filters = [(None, None), ("FAILED", None), ("FINISHED", first.key), ("RUNNING", first.key)]
        found = [store.logged(store.find_experiment("bnnoise"), *each) for each in filters]
        assert list(map(len, found)) == [2, 1, 1, 0]
        return json.dumps([found, store.series(first.run_id, "odd")], sort_keys=True)

    in_sql = read()
    # Unknown tables are left to MLflow's client.
    monkeypatch.setattr(queries, "KNOWN_REVISIONS", set())
    for query in ("experiment", "runs", "series"):
        monkeypatch.delattr(queries, query)
    assert read() == in_sql


@pytest.mark.slow
def test_a_new_store_is_a_copy_of_a_cached_one_if_that_is_sound(folder, monkeypatch):
    monkeypatch.setattr(embedded, "user_cache_path", lambda name: folder / "cache")

    def opened(name):
        (store := Store(folder=folder / name)).open()
        return store

    first = opened("first")
    (blank,) = folder.glob("cache/*")
    first.experiment_id("private")
    with monkeypatch.context() as patch:
        patch.delattr(embedded, "_upgrade")
        assert opened("second").find_experiment("private") is None
    blank.write_bytes(b"junk" * 999)
    assert opened("third").experiment_id("bnnoise") == "1"
    assert blank.read_bytes().startswith(b"SQLite")
    monkeypatch.setattr(embedded, "user_cache_path", lambda name: folder / "blobs.csv/unwritable")
    assert opened("fourth").experiment_id("bnnoise") == "1"
