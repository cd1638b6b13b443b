"""Out-of-distribution rows, noisy test rows and corrupted training rows, through whole runs."""

import io
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import LinearSVC
from tests.helpers import PLUGINS, blobs, messages

from bnnoise import InputError, run_sweep
from bnnoise.study import corrupted_rows, rows
from bnnoise.study.run import run
from bnnoise.sweep.composition import composing
from bnnoise.sweep.instantiation import forget, make_method, read_table
from bnnoise.sweep.plan import check_tables, compose_jobs

FOUR = ["data.path=four.csv", "data.target=label"]


@pytest.fixture(autouse=True)
def tables(folder):
    blobs(400, classes=4).to_csv("four.csv", index=False)
    far = blobs(60, classes=4, distance=0, seed=1)
    far.drop(columns="label").to_csv("far.csv", index=False)


def planned(*overrides):
    """The checked settings of one run, and its table."""
    forget()
    with composing(list(overrides), None, False) as composer:
        (job,) = check_tables(compose_jobs(composer, composer.sweep(False)[1]), lambda line: None)
    return job.settings, read_table(*job.table)


def prepared(*overrides):
    return rows.prepare_rows(*planned(*overrides), {})


def listed(result, name):
    return pd.read_csv(io.BytesIO(result.artifacts[name]))


def test_held_out_classes_reach_neither_training_nor_noise_nor_the_test_rows():
    table = blobs(400, classes=4)
    table.loc[table["label"] == "c1", "colour"] = "violet"
    table.to_csv("four.csv", index=False)
    train, scored = prepared(*FOUR, "data.ood_classes=[c3, C1]", "noise.rate=0.4")
    held = table.index[table["label"].isin(["c1", "c3"])] + 1
    assert train.classes == scored.test.classes == ("c0", "c2") and set(train.labels) == {0, 1}
    assert sorted([*train.rows, *scored.test.rows, *held]) == list(range(1, 401))
    assert scored.ood.rows.tolist() == held.tolist()
    assert "violet" not in set(train.features["colour"])
    for part in (scored.test, scored.ood):
        assert np.array(part.classes)[part.labels].tolist() == [*table["label"][part.rows - 1]]


@pytest.mark.parametrize(
    ("classes", "typed"),
    [
        (["0", "1", "2", "10"], ["[10,2]", "[2.0, 10, 10]", "['2','10']"]),
        (["a", "b", ">50K", "café (x)"], ["[>50K,café (x)]", "[CAFÉ (X), >50k]"]),
        (["0.5", "1.25", "1.50", "3.5"], ["1.50", "[1.5]"]),
        (["a", "b", "c", "True"], ["true", "[True]"]),
    ],
)
def test_classes_are_named_as_people_type_them(classes, typed):
    table = blobs(120, classes=4)
    table.assign(label=[classes[int(name[1])] for name in table["label"]]).to_csv("four.csv")
    found = [planned(*FOUR, f"data.ood_classes={each}") for each in typed]
    assert len({settings.key(data.content_hash) for settings, data in found}) == 1
    assert {*found[0][1].classes, *found[0][1].ood.classes} == set(classes)


def test_the_truth_and_a_test_table_decide_which_rows_are_out_of_distribution():
    table = blobs(400, classes=4)
    table["truth"] = np.where(table.index % 7, table["label"], np.roll(table["label"], 1))
    table.to_csv("four.csv", index=False)
    train, scored = prepared(*FOUR, "data.truth=truth", "data.ood_classes=c0")
    assert scored.ood.rows.tolist() == [*table.index[table["truth"] == "c0"] + 1]
    assert not table.loc[train.rows - 1, ["label", "truth"]].eq("c0").any(axis=None)
    assert np.array(scored.test.classes)[scored.test.labels].tolist() == [
        *table["truth"][scored.test.rows - 1]
    ]

    test = blobs(80, classes=4, seed=2).replace({"c3": "new"})
    test.to_csv("test.csv", index=False)
    options = "data.drop=truth", "data.test_path=test.csv", "data.ood_classes=[c0,new]"
    train, scored = prepared(*FOUR, *options)
    assert scored.ood.rows.tolist() == [*test.index[test["label"].isin(["c0", "new"])] + 1]
    assert train.classes == scored.test.classes == ("c1", "c2", "c3")


def test_out_of_distribution_rows_are_of_unseen_groups_and_bounded(monkeypatch):
    blobs(400, classes=4).assign(patient=np.arange(400) // 10).to_csv("four.csv", index=False)
    train, scored = prepared(*FOUR, "data.group=patient", "data.ood_classes=c0")
    assert len(scored.ood) > 5 and not set(scored.ood.groups) & set(train.groups)
    monkeypatch.setattr(rows, "MOST_OOD_ROWS", 5)
    assert len(prepared(*FOUR, "data.drop=patient", "data.ood_path=far.csv")[1].ood) == 5


def test_other_data_counts_by_its_content():
    def key(*overrides):
        settings, data = planned(*FOUR, *overrides)
        return settings.key(data.content_hash)

    far = pd.read_csv("far.csv")
    far.assign(label="x").iloc[:, ::-1].to_csv("labelled.csv", index=False, sep=";")
    far[1:].to_csv("fewer.csv", index=False)
    keys = [key(f"data.ood_path={name}.csv") for name in ("far", "labelled", "fewer")]
    assert keys[0] == keys[1] and len({*keys, key()}) == 3


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("data.ood_classes=[c1,c7]", "names 'c7', which is no class"),
        ("data.ood_classes=[c0,c1,c2]", "fewer than two classes"),
        ("data.ood_classes=[c0,c1,c2,c3]", "fewer than two classes"),
        ("data.ood_classes=c0 data.ood_path=far.csv", "not both"),
        ("data.ood_path=blobs.csv", "blobs.csv: The column 'x3' is missing"),
        ("data.ood_path=nowhere.csv", "nowhere.csv: There is no such file"),
        ("noise.test_rate=1.5", "noise.test_rate=1.5 is not valid"),
    ],
)
def test_bad_settings_are_refused_before_any_run(overrides, message, command):
    status, printed = command("train", *FOUR, *overrides.split())
    assert status == 2 and message in printed and not Path("mlruns").exists()


def test_images_are_held_out_and_other_images_get_the_training_size():
    rng = np.random.default_rng(0)
    np.savez("own.npz", x=rng.integers(256, size=(90, 8, 8), dtype="uint8"), y=np.arange(90) % 3)
    np.savez("other.npz", x=rng.integers(256, size=(7, 12, 12, 3), dtype="uint8"))
    for option, count in (("data.ood_classes=2", 30), ("data.ood_path=other.npz", 7)):
        train, scored = prepared("data.path=own.npz", option, "noise.test_rate=0.25")
        assert len(scored.ood) == count and scored.ood.features.dtypes.equals(train.features.dtypes)
        assert scored.facts["test_cells_changed"] == pytest.approx(0.25, abs=0.05)


def test_other_data_without_a_header_must_line_up():
    numbers = blobs(60).drop(columns="colour")
    numbers.to_csv("bare.csv", index=False, header=False)
    numbers.iloc[:, :3].add(9).to_csv("unlabelled.csv", index=False, header=False)
    pd.concat([numbers.iloc[:, :2], numbers], axis=1).to_csv("wide.csv", index=False, header=False)
    table = "data.path=bare.csv", "data.target=4"
    assert len(planned(*table, "data.ood_path=unlabelled.csv")[1].ood) == 60
    with pytest.raises(InputError, match="no header and 6 columns, and bare has 4"):
        planned(*table, "data.ood_path=wide.csv")


@pytest.mark.parametrize("model", ["cells", "rows", "gaussian", "missing"])
def test_test_noise_and_training_noise_leave_each_other_alone(model):
    table = *FOUR, f"noise.features={model}", "data.ood_classes=c0"
    train, clean = prepared(*table, "noise.rate=0.2")
    same_train, noisy = prepared(*table, "noise.rate=0.2", "noise.test_rate=0.5")
    _, same_noisy = prepared(*table, "noise.test_rate=0.5", "method=vi")
    assert train.content_hash == same_train.content_hash
    assert noisy.test.content_hash == same_noisy.test.content_hash != clean.test.content_hash
    assert noisy.ood.content_hash != clean.ood.content_hash
    assert (noisy.test.labels == clean.test.labels).all()
    share = 0.8 if model == "gaussian" else 0.5
    assert noisy.facts["test_cells_changed"] == pytest.approx(share, abs=0.02)


def test_test_noise_has_the_training_rows_values_and_spreads():
    table = messages(300).assign(size=np.random.default_rng(0).normal(size=300))
    table.to_csv("texts.csv", index=False)
    test = messages(200, seed=1).assign(size=1000.0, message=lambda rows: rows["message"] + " new")
    test.to_csv("test.csv", index=False)
    options = "data.path=texts.csv", "data.target=label", "data.test_path=test.csv"
    replaced = prepared(*options, "noise.test_rate=1")[1].test.features
    assert set(replaced["message"]) <= set(table["message"])
    assert replaced["size"].abs().max() < 5
    blurred = prepared(*options, "noise.test_rate=0.5", "noise.features=gaussian")[1].test.features
    assert blurred["size"].std() == pytest.approx(0.5 * table["size"].std(), rel=0.15)


@pytest.mark.parametrize("kind", ["labels", "features", "both"])
def test_the_training_sample_knows_what_the_noise_changed(kind, monkeypatch):
    monkeypatch.setattr(corrupted_rows, "MOST_SAMPLED_ROWS", 40)
    options = f"noise.type={kind}", "noise.rate=0.3", "data.validation_size=0.2"
    train, scored = prepared(*FOUR, *options)
    sample, clean = scored.training_sample, pd.read_csv("four.csv").loc[train.rows - 1]
    wrong = clean["label"].to_numpy() != np.array(train.classes)[train.labels]
    changed = (clean.iloc[:, :-1].to_numpy() != train.features.to_numpy()).any(axis=1)
    assert len(sample.positions) <= 40
    assert (sample.wrong_label == wrong[sample.positions]).all()
    assert (sample.changed_features == changed[sample.positions]).all()
    corrupted = (wrong | changed).sum()
    assert sample.counts == {"corrupted_rows": corrupted, "clean_rows": len(train) - corrupted}


def test_without_noise_only_real_mistakes_count_as_corrupted():
    assert prepared(*FOUR)[1].training_sample is None
    table = blobs(400, classes=4)
    table["truth"] = np.where(table.index % 5, table["label"], "c0")
    table.loc[:99, "truth"] = "?"
    table.to_csv("four.csv", index=False)
    sample = prepared(*FOUR, "data.truth=truth")[1].training_sample
    rows_of_sample = table.loc[sample.rows - 1]
    assert sample.rows.min() > 100
    assert sample.wrong_label.tolist() == list(rows_of_sample["label"] != rows_of_sample["truth"])


@pytest.mark.slow
@pytest.mark.parametrize("method", ["mcd", KNeighborsClassifier(15), LinearSVC()], ids=str)
def test_a_runs_metrics_follow_from_its_files(method):
    options = "data.ood_path=far.csv", "noise.type=labels", "noise.rate=0.2", "method.epochs=20"
    settings, data = planned(*FOUR, *options, "data.test_size=0.5", "draws=10")
    result = run(settings, data, make_method(settings) if method == "mcd" else method)
    test, ood, train = (listed(result, f"{name}_rows.csv") for name in ("test", "ood", "train"))
    both, is_ood = pd.concat([test, ood]), np.arange(len(test) + 60) >= len(test)
    columns = {"": "entropy", "_mi": "mutual_information"} if method == "mcd" else {"": "entropy"}
    expected = {}
    for end, column in columns.items():
        wrong = test["label"] != test["predicted"]
        expected[f"error_auroc{end}"] = roc_auc_score(wrong, test[column])
        expected[f"ood_auroc{end}"] = roc_auc_score(is_ood, both[column])
        expected[f"noise_auroc{end}"] = roc_auc_score(train["wrong_label"], train[column])
    assert {name: result.metrics[name] for name in expected} == pytest.approx(expected, abs=0.01)
    assert test["entropy"].mean() == pytest.approx(result.metrics["entropy"], abs=1e-6)
    assert result.metrics["noise_auroc_loss"] > 0.9
    if isinstance(method, LinearSVC):
        # It gives no probabilities, so it is equally sure of every row.
        assert (result.metrics["ood_auroc"], result.metrics["ood_fpr95"]) == (0.5, 1)
    else:
        assert result.metrics["ood_auroc"] > 0.75
    assert any(name.endswith("_mi") for name in result.metrics) == (method == "mcd")
    assert both["mutual_information"].notna().any() == (method == "mcd")


@pytest.mark.slow
def test_python_takes_the_same_keys_and_an_own_metric_keeps_its_name(store):
    shutil.copytree(PLUGINS[1], "mine")
    shutil.copy("mine/metric/misses.yaml", "mine/metric/aurc.yaml")
    settings = dict(each.split("=") for each in FOUR) | {"hydra.launcher.n_jobs": 1}
    settings |= {"method": "centroids", "metrics": ("aurc",), "noise.test_rate": [0, 0.6]}
    runs = run_sweep(settings | {"data.ood_classes": ("c3",)}, config_dir="mine", progress=False)
    runs = runs.set_index("noise.test_rate")
    assert runs["accuracy"][0] > runs["accuracy"][0.6] + 0.2
    assert runs["ood_auroc"][0] > 0.8
    assert runs["aurc"].to_numpy() == pytest.approx(10 * (1 - runs["accuracy"]))
