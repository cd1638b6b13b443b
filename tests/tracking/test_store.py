import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from alembic import command as alembic
from alembic.script import ScriptDirectory
from mlflow.store.db import utils as schema
from sqlalchemy import create_engine
from tests.helpers import BLOBS, BNNOISE, PLUGINS, free_port, serving

from bnnoise import InputError
from bnnoise.tracking.store import FORMAT_TAG, Store

QUICK = ["train", *PLUGINS, *BLOBS, "method=centroids"]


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


def test_an_older_store_is_backed_up_and_upgraded(folder):
    store = Store()
    store.folder.mkdir()
    config = schema._get_alembic_config(store.uri)
    older = list(ScriptDirectory.from_config(config).walk_revisions())[20].revision
    schema.InitialBase.metadata.create_all(create_engine(store.uri))
    alembic.upgrade(config, older)
    with closing(sqlite3.connect(store.database)) as database, database:
        database.execute("INSERT INTO experiments (name, lifecycle_stage) VALUES ('old', 'active')")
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


def test_the_ui_compares_runs_and_shows_their_artifacts(store, command, browser):
    command(*QUICK, "-m", "method=centroids,forest", "noise.rate=0,0.2", "hydra.launcher.n_jobs=1")
    runs, port = [run.run_id for run in store.runs("bnnoise")], free_port()
    # MLflow's own page may ask other hosts for things, and this test is about ours.
    browser.route(lambda url: "//127.0.0.1:" not in url, lambda route: route.abort())
    browser.set_default_timeout(90_000)
    with serving([*BNNOISE, "ui", "--port", str(port)], port) as url:
        assert command("ui", "--port", port)[0] == 2
        listed = ",".join(f'"{run}"' for run in runs)
        browser.goto(f'{url}/#/compare-runs?runs=[{listed}]&experiments=["1"]')
        browser.locator("tr", has_text="noise.rate").filter(has_text="0.2").first.wait_for()
        assert "forest" in browser.locator("tr", has_text="method").first.inner_text()
        browser.goto(f"{url}/#/experiments/1/runs/{runs[0]}/artifacts/confusion_matrix.png")
        browser.wait_for_function("[...document.images].some(image => image.naturalWidth == 500)")
    assert not Path("mlflow.db").exists()
