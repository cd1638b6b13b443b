"""What a researcher brings: true labels, a test table, a noise model, a metric and a tuner."""

import io
import re
import shutil
from pathlib import Path

import pandas as pd
import pytest
from tests.helpers import BLOBS, PLUGINS, ROOT, blobs

from bnnoise import load_runs, run_sweep
from bnnoise.study.run import run
from bnnoise.sweep.composition import composing
from bnnoise.sweep.instantiation import forget, make_method, make_settings, read_table, table_key
from bnnoise.sweep.plugins import make_plugins
from bnnoise.tracking.store import SWEEP_TAG

HERE = ["train", "-m", "hydra.launcher.n_jobs=1", *PLUGINS]


def result(*overrides):
    overrides = [*BLOBS, "method=centroids", *overrides]
    forget()
    with composing(overrides, PLUGINS[1], False) as composer:
        settings = make_settings(composer.config(overrides))
        dataset = read_table(*table_key(settings.data))
        return run(settings, dataset, make_method(settings), make_plugins(settings))


def with_mistakes(seed=0):
    table = blobs(300, 2, 7.0, seed)
    swapped = table["label"].map({"c0": "c1", "c1": "c0"})
    return table.assign(
        gold=table["label"].str.upper(), label=swapped.where(table.index < 60, table["label"])
    )


def predictions(found):
    return pd.read_csv(io.BytesIO(found.artifacts["test_rows.csv"]))


def test_true_labels_score_a_run_and_never_reach_its_training(folder):
    table = with_mistakes()
    table.to_csv("blobs.csv", index=False)
    by_column, plain = result("data.truth=gold"), result("data.drop=[gold]")
    assert by_column.metrics["accuracy"] > 0.98 > 0.9 > plain.metrics["accuracy"]
    assert by_column.metrics["labels_wrong"] == pytest.approx(0.2, abs=0.03)
    assert (
        predictions(by_column)
        .drop(columns="label")
        .equals(predictions(plain).drop(columns="label"))
    )

    table.pop("gold").rename("truth").to_csv("truth.csv", index=False)
    table.to_csv("blobs.csv", index=False)
    assert result("data.truth=truth.csv").metrics["nll"] == by_column.metrics["nll"]
    pd.read_csv("truth.csv").assign(row=range(1, 301))[:149:-1].to_csv("half.csv", index=False)
    assert predictions(result("data.truth=half.csv"))["row"].min() > 150


def test_a_test_table_is_read_as_the_training_table_was(folder):
    blobs(100, 2, 7.0).to_csv("blobs.csv", index=False)
    test = blobs(50, 2, 7.0, 1)
    test.loc[:4, "label"] = "c9"
    test.rename(columns=str.upper).iloc[:, ::-1].to_csv("test.csv", sep=";", index=False)
    metrics = result("data.test_path=test.csv", "data.train_size=80").metrics
    assert (metrics["train_rows"], metrics["test_rows"], metrics["accuracy"]) == (80, 50, 0.9)


def test_a_class_that_only_test_rows_have_takes_no_part_in_the_noise(folder):
    test = blobs(50, seed=1)
    test.to_csv("one.csv", index=False)
    test.assign(label=["c9", "NA", *test["label"][2:]]).to_csv("two.csv", index=False)
    noisy = "noise.type=labels", "noise.rate=0.4", "data.validation_size=0.3"
    blobs().to_csv("blobs.csv", index=False)
    one, two = (result(*noisy, f"data.test_path={n}.csv").metrics for n in ("one", "two"))
    assert one["validation_nll"] == pytest.approx(two["validation_nll"]) and two["test_rows"] == 49


def test_what_is_scored_on_is_never_trained_on(store, command):
    for name in ("a", "b"):
        Path("real", name).mkdir(parents=True)
        blobs().to_csv(f"real/{name}/table.csv", index=False)
    blobs(seed=1).to_csv("real/a/test.csv", index=False)
    for file in ("truth.csv", "real/a/truth.csv"):
        blobs().assign(truth=blobs()["label"]).to_csv(file, index=False)
    train = [*HERE, "method=centroids", "data.target=label", "data.truth=truth.csv"]
    assert "no truth.csv beside real/b" in command(*train, "data.path=real")[1]
    assert "would be a feature" in command(*train, "data.path=truth.csv")[1]
    assert "1 finished" in command(*train, "data.path=real/a", "data.test_path=real/a/test.csv")[1]


@pytest.mark.slow
def test_the_report_counts_only_the_newest_version_of_a_metric(store, command):
    shutil.copytree(ROOT / "tests/plugins", "mine")
    shutil.copy("mine/metric/misses.yaml", "mine/metric/other.yaml")
    train = {"data.path": "blobs.csv", "data.target": "label", "hydra.launcher.n_jobs": 1}
    run_sweep(train | {"method": "centroids", "metrics": ["misses", "other"]}, config_dir="mine")
    assert {"misses", "other"} <= set(load_runs())
    Path("mine/metric/misses.yaml").write_text(
        "_target_: own_parts.misses\nbetter: higher\ncost: -1"
    )
    run_sweep(train | {"method": "forest", "metrics": "misses"}, config_dir="mine")
    assert load_runs().set_index("method")["misses"].isna().to_dict() == {
        "centroids": True,
        "forest": False,
    }
    run_sweep(train | {"method": "centroids", "metrics": "misses"}, config_dir="mine")
    assert load_runs().set_index("method").loc["centroids", ["misses", "other"]].notna().all()


@pytest.mark.slow
def test_a_folder_of_tables_with_their_truth_is_a_sweep(store, command):
    for seed, name in enumerate(["north", "south"]):
        (place := Path("real", name)).mkdir(parents=True)
        (table := with_mistakes(seed)).pop("gold").rename("truth").to_csv(
            place / "truth.csv", index=False
        )
        table.to_csv(place / "table.csv", index=False)
    real = ["data.path=real", "data.target=label", "data.truth=truth.csv"]
    status, said = command(*HERE, *real, "method=centroids,forest", "metrics=[misses]")
    assert status == 0 and "20.0% are labelled wrong" in said and "nobody has checked" not in said
    assert set((runs := load_runs())["data"]) == {"north", "south"}

    assert command("report", "--metric", "misses")[0] == 0
    means = pd.read_csv("reports/tables/all-tables-misses.csv", index_col="method")
    assert means["misses"].to_dict() == pytest.approx(
        runs.groupby("method")["misses"].mean().to_dict()
    )
    best = means["misses"].idxmin()
    assert (
        f"With real mistakes, {best} has the best mean rank"
        in Path("reports/tables.md").read_text()
    )
    assert "--better" in command("report", "--metric", "entropy")[1]
    assert "Did you mean 'nll'" in command("report", "--metric", "nnl")[1]


def test_own_noise_models_take_the_rate_and_their_own_settings(folder):
    blobs(200, 3).to_csv("blobs.csv", index=False)
    to_last = result("+noise=first", "noise.label=2", "noise.type=labels", "noise.rate=0.5")
    assert to_last.metrics["labels_changed"] == 0.5 and to_last.metrics["cells_changed"] == 0
    blank = result("+noise=blank", "noise.type=features", "noise.rate=0.4").metrics
    assert (blank["labels_changed"], blank["cells_changed"]) == (0, 0.1)


@pytest.mark.slow
def test_a_run_repeats_when_its_own_noise_or_metric_is_new_or_edited(store, command):
    shutil.copytree(ROOT / "tests/plugins", "mine")
    train = ["train", "--config-dir", "mine", *BLOBS, "method=centroids", "noise.rate=0.1"]
    assert "1 finished" in command(*train)[1]
    assert "the metric misses is new" in command(*train, "metrics=[misses]")[1]
    assert (
        "1 skipped" in command(*train, "metrics=[misses]")[1] and "1 skipped" in command(*train)[1]
    )
    assert "1 finished" in command(*train, "+noise=first")[1]
    own = Path("mine/own_parts.py")
    own.write_text(own.read_text().replace("rate * len", "2 * rate * len"))
    assert "1 finished" in command(*train, "+noise=first")[1]
    runs = load_runs().query("`noise.labels` == 'first'")
    assert sorted(runs["labels_changed"].round(1)) == [0.1, 0.2]


def test_validation_rows_are_noisy_training_rows(folder):
    blobs(1000, 2, 7.0).to_csv("blobs.csv", index=False)
    metrics = result("noise.type=labels", "noise.rate=0.3", "data.validation_size=0.5").metrics
    assert metrics["validation_accuracy"] == pytest.approx(0.7, abs=0.06)
    assert metrics["accuracy"] > 0.97 and (
        metrics["train_rows"],
        metrics["test_rows"],
    ) == pytest.approx((400, 200), abs=2)


@pytest.mark.slow
def test_a_search_tunes_on_validation_rows_and_resumes(store, command):
    search = [*HERE, *BLOBS, "hydra/sweeper=optuna", "hydra.sweeper.sampler.n_startup_trials=2"]
    search += ["method=boosting", "method.learning_rate=tag(log,interval(0.001,0.3))"]
    assert command(*search, "hydra.sweeper.n_trials=2")[0] == 0
    status, said = command(*search, "hydra.sweeper.n_trials=4")
    again = dict(each.split("=") for each in search if "=" in each) | {"hydra.sweeper.n_trials": 4}
    assert set(run_sweep(again)["run_id"]) == set(load_runs()["run_id"])
    assert len({run.tags[SWEEP_TAG] for run in store.logged("1")}) == 1
    runs = load_runs()
    assert status == 0 and "Skipping 2 of 2" in said and len(runs) == 4
    best = runs.loc[runs["validation_nll"].idxmin(), "method.learning_rate"]
    assert float(re.search(r"The best of 4 .*=(.*)", said)[1]) == pytest.approx(best)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["data.truth=label"], "training would see the true labels"),
        (["data.truth=gold.csv"], "no file gold.csv"),
        (["data.truth=colour"], "Spell them alike"),
        (["metrics=[mises]"], "Did you mean 'misses'"),
        (["+noise=first", "+noise.other=1"], "unexpected keyword"),
        (["+noise=frist"], "Did you mean 'first'"),
        (["hydra/sweeper=optuna"], "nothing to tune"),
        (["hydra/sweeper=optuna", "noise.rate=0,0.2"], "easiest noise.rate"),
        (["experiment=seeds"], "easiest seed"),
        (["hydra/sweeper=optuna", "method.draws=interval(9,2)"], "must rise"),
    ],
)
def test_what_cannot_work_is_refused_before_any_run(store, command, arguments, message):
    status, said = command(*HERE, *BLOBS, "method=centroids", *arguments)
    assert status == 2 and message in said
