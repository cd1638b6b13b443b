import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from omegaconf import OmegaConf
from sqlalchemy import Pool, event
from tests.helpers import BLOBS, PLUGINS, blobs
from tests.plugins.own_methods import Centroids

from bnnoise import load_table
from bnnoise.methods.config_files import CONF
from bnnoise.parallel import worker_count
from bnnoise.study.run import run, split_rows
from bnnoise.sweep.composition import Composer
from bnnoise.sweep.instantiation import make_settings
from bnnoise.sweep.plan import compose_jobs

QUICK = ["train", *PLUGINS, *BLOBS, "method=centroids"]
HERE = ["-m", "hydra.launcher.n_jobs=1"]


def planned(*arguments):
    composer = Composer(list(arguments))
    return [job.settings for job in compose_jobs(composer, composer.sweep(True)[1])]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("nois.rate=0.1", "Did you mean 'noise.rate'"),
        ("+nois.rate=1", "nois is not a setting"),
        ("+noise.rat=1", "noise.rat is not a setting"),
        ("-m noise.rate=0,1.5", "noise.rate=1.5 is not valid"),
        ("noise.rate=nan", "noise.rate=nan is not valid"),
        ("noise.type=label", "'both', 'features' or 'labels'"),
        ("noise.class_rates=[0.1,0.2]", "need noise.labels=class"),
        ("noise.labels=class noise.class_rates=[0.1]", "needs 2 rates"),
        ("method=mdc", "Did you mean 'mcd'"),
        ("-m method=mcd,vi method.dropout=0.5", "method.dropout is not a setting of vi"),
        ("method.dropout=1", "method.dropout=1 is not valid"),
        ("+method.drop=1", "unexpected keyword argument 'drop'"),
        ("protocol=unfair", "'paper' or 'fair'"),
        ("seed=-1", "seed=-1 is not valid"),
        ("seed=1,2", "Add -m"),
        ("-m seed=range(0)", "nothing to run"),
        ("-m noise.rate=interval(0,1)", "no list of values"),
        ("method=null", "every run needs"),
        ("~noise", "every run needs"),
        ("~seed", "seed is needed"),
        ("noise.rate=true", "noise.rate=True is not valid"),
        ("method.epochs=2.5", "method.epochs=2.5 is not valid"),
        ("tracking.experiment=${oc.env:NO_SUCH_NAME}", "NO_SUCH_NAME"),
        ("data.path=blobs.csv data.target=label data.encoding=hex", "not a text encoding"),
        ("data.path=blobs.cvs data.target=label", "Did you mean 'blobs.csv'"),
        ("data.path=blobs.csv data.target=lable", "Did you mean 'label'"),
        ("data.path=né(e).csv", "\"data.path='né(e).csv'\""),
        ("experiment=benchmark", "tables: There is no such file or folder"),
        (f"device=cuda:{torch.cuda.device_count()}", "no such GPU"),
    ],
)
def test_bad_input_is_refused_before_any_work(folder, command, arguments, message):
    status, printed = command("train", "hydra.launcher.n_jobs=1", *arguments.split())
    assert status == 2
    assert message in printed
    assert printed.count("error:") == 1
    assert not (folder / "mlruns").exists()


@pytest.mark.slow
def test_the_paper_experiment_is_the_whole_study():
    runs = planned("experiment=paper")
    assert len({each.run_name for each in runs}) == len(runs) == 3 * 3 * 6 * 5
    by_name = {each.method.name: each.params() for each in runs}
    for name, expected in {
        "mcd": {"hidden": "[200, 300]", "dropout": "0.7", "epochs": "30", "batch_size": "64"},
        "bbb": {"hidden": "[200]", "initial_sigma": "0.1", "kl_weight": "0.3", "kl_per": "weight"},
        "vi": {"encoding": "codes", "prior_sigma": "10.0", "steps": "20000", "converge": "False"},
    }.items():
        assert {key: by_name[name][f"method.{key}"] for key in expected} == expected


def test_a_sweeps_names_may_have_spaces_after_their_commas():
    assert [each.tracking.experiment for each in planned("tracking.experiment=a, b")] == ["a", "b"]


@pytest.mark.slow
def test_protocols_and_the_other_config_files(folder):
    assert planned()[0].protocol == "paper"
    assert planned(*BLOBS)[0].protocol == "fair"
    assert {each.protocol for each in planned("experiment=fair", "seed=0")} == {"fair"}
    for path in CONF.glob("data/*.yaml"):
        assert load_table(planned(f"data={path.stem}")[0].data.path).name == path.stem
    shutil.copy("blobs.csv", "other, é (2).csv")
    runs = planned("experiment=benchmark", "data.path=.", "seed=0", "noise.rate=0")
    assert {each.data.name for each in runs} == {"blobs", "other, é (2)"}
    assert len(runs) == 2 * 2 * 10


def test_methods_meet_the_same_noisy_rows_and_test_rows_stay_clean():
    seen = []

    class Spy(Centroids):
        def fit(self, X, y):
            seen.append((X, y))
            return super().fit(X, y)

        def sample(self, X, draws):
            seen.append(X)
            return super().sample(X, draws)

    dataset = load_table(blobs().drop(columns="colour"), "label")
    for method in ("mcd", "vi"):
        overrides = [
            f"method={method}",
            "noise.rate=0.25",
            "+method.encoding=codes"[method == "vi" :],
        ]
        settings = make_settings(Composer([]).config(overrides))
        result = run(settings, dataset, Spy())
    train, test = split_rows(settings, dataset)
    np.testing.assert_equal(seen[:3], seen[3:])
    (X, y), X_test, X_ranked = seen[:3]
    # To find the corrupted rows by their uncertainty, the run predicts them as they were learnt.
    assert set(map(tuple, X_ranked)) == set(map(tuple, X))
    assert (y != train.labels).sum() == 48
    assert (train.features.to_numpy("float32") != X).sum(0).tolist() == [48] * 3
    np.testing.assert_allclose(X_test, test.features, rtol=1e-6)
    assert (result.metrics["labels_changed"], result.metrics["cells_changed"]) == (0.25, 0.25)


def test_what_a_run_logs(store, command):
    status, printed = command("train", "method=bbb", "method.epochs=1", "draws=20", "noise.rate=0")
    assert status == 0
    assert "8,124 rows, 22 features" in printed
    (logged,) = store.search(store.experiment_id("bnnoise"))
    params, metrics, tags = logged.data.params, logged.data.metrics, logged.data.tags
    assert logged.info.run_name == "bbb-mushroom-paper-both-0-seed0"
    assert (params["noise.rate"], params["data.name"], params["method"]) == (
        "0.0",
        "mushroom",
        "bbb",
    )
    assert (metrics["train_rows"], metrics["test_rows"]) == (6499, 1625)
    assert tags["bnnoise.data_hash"] == load_table().content_hash
    assert tags["bnnoise.store_format"] == "1"
    assert torch.__version__.startswith(tags["version.torch"])

    files = Path(store.client.download_artifacts(logged.info.run_id, ""))
    pictures = {"confusion_matrix.png", "draw_accuracy.png", "training_curve.png"}
    assert {path.name for path in files.glob("*.png")} == pictures
    assert OmegaConf.load(files / "config.yaml").method.epochs == 1
    saved, rows = np.load(files / "draws.npz"), pd.read_csv(files / "test_rows.csv")
    by_draw = (saved["probabilities"].argmax(2) == saved["labels"]).mean(1)
    assert store.series(logged.info.run_id, "draw_accuracy") == by_draw.tolist()
    assert (rows["label"] == rows["predicted"]).mean() == metrics["accuracy"] > 0.85


@pytest.mark.slow
def test_a_run_is_known_by_its_settings_and_its_data(store, command):
    def counts(*more):
        return command(*QUICK, *more)[1].splitlines()[-1][:21]

    assert counts() == "1 finished, 0 skipped"
    assert counts(*HERE, "noise.rate=0.0,0.1") == "1 finished, 1 skipped"
    assert counts("rerun=true") == "1 finished, 0 skipped"
    blobs().to_csv("blobs.csv", index=False, sep=";")
    assert counts() == "0 finished, 1 skipped"
    blobs(seed=1).to_csv("blobs.csv", index=False)
    assert counts() == "1 finished, 0 skipped"


@pytest.mark.slow
def test_a_failure_stops_nothing_and_keeps_its_traceback(store, command):
    status, printed = command(*QUICK, *HERE, "method.mishap=raise,none", "seed=0,1")
    assert status == 1
    assert "2 finished, 0 skipped, 2 failed" in printed
    assert printed.split("2 failed")[1].count("RuntimeError: told to fail") == 2
    for failed in store.search(store.experiment_id("bnnoise"), "status = 'FAILED'"):
        trace = Path(store.client.download_artifacts(failed.info.run_id, "traceback.txt"))
        assert "own_methods.py" in trace.read_text()
    status, printed = command("report")
    assert status == 0
    assert "Left out 2 failed" in printed


def test_a_full_disk_fails_the_run_and_the_same_command_finishes_it(store, command, monkeypatch):
    with monkeypatch.context() as full:
        full.setattr(Path, "write_bytes", lambda *_: open("/dev/full", "wb", 0).write(b"x"))  # noqa: SIM115
        status, printed = command(*QUICK)
    assert status == 1
    assert "OSError" in printed or "PermissionError" in printed
    assert command(*QUICK)[0] == 0
    assert [each.status for each in store.runs("bnnoise")] == ["FAILED", "FINISHED"]


def test_a_full_database_is_named_as_the_cause(store, command):
    def forbid_growth(connection, *_):
        connection.execute("PRAGMA max_page_count = 1")

    event.listen(Pool, "checkout", forbid_growth)
    try:
        status, printed = command(*QUICK)
    finally:
        event.remove(Pool, "checkout", forbid_growth)
    assert status == 1
    assert "OperationalError: database or disk is full" in printed
    assert "Traceback" not in printed


def test_class_rates_without_an_overall_rate_apply_as_given(store, command):
    assert command(*QUICK, *HERE, "noise.labels=class", "noise.class_rates=[0.5,0]")[0] == 0
    (only,) = store.runs("bnnoise")
    share = (blobs()["label"] == "c0").mean() / 2
    assert only.metrics["labels_changed"] == pytest.approx(share, abs=0.01)
    assert float(only.params["noise.rate"]) == pytest.approx(share, abs=1e-4)


def test_awkward_paths_and_names_need_no_quoting(store, command):
    name = "my data, é (v=2) ${x}.csv"
    blobs().rename(columns={"label": "résultat (0/1)"}).to_csv(name, index=False)
    overrides = [f"data.path={name}", "data.target=résultat (0/1)", "method=forest"]
    assert command("train", *HERE, *PLUGINS, *overrides)[0] == 0
    (only,) = store.runs("bnnoise")
    assert only.params["data.path"] == name
    assert "probability_sd" not in only.metrics


def test_workers_are_bounded_by_jobs_cores_and_memory():
    assert worker_count(3, 0, cores=8, memory=64 * 10**9) == 3
    assert worker_count(99, 0, cores=8, memory=64 * 10**9) == 8
    assert worker_count(99, 10**9, cores=8, memory=11 * 10**9) == 2
    assert worker_count(99, 0, cores=8, memory=1) == 1


def test_an_empty_store_gets_a_message(folder, command):
    status, printed = command("report")
    assert status == 2
    assert "no runs yet" in printed
    assert not (folder / "reports").exists()
