"""Sweeps and reports on a numeric target."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from tests.regression.cases import NOISE, flats

from bnnoise import InputError, Noise, corrupt, load_table, run_sweep

TABLE, TRUTH = flats(wrong=0.2)
DATA = {"data.path": "flats.csv", "data.target": "price", "data.id": "flat"}
LINE = {"method": "line"}


@pytest.fixture
def sweep(store):
    TABLE.assign(price=TRUTH).to_csv("flats.csv", index=False)
    Path("mine/method").mkdir(parents=True)
    Path("mine/method/line.yaml").write_text("_target_: sklearn.linear_model.LinearRegression\n")
    return lambda settings: run_sweep(DATA | settings, config_dir="mine", progress=False)


@pytest.mark.parametrize(
    ("name", "share", "size"), [("gaussian", 1, 0.2), ("outliers", 0.2, 3), ("swap", 0.2, 2**0.5)]
)
def test_each_noise_has_its_share_and_size(name, share, size):
    clean = load_table(flats(rows=3000)[0], "price")
    noise = Noise(type="labels", labels=name, rate=0.2)
    changes = corrupt(clean, noise, np.random.default_rng(0)).dataset.labels - clean.labels
    assert np.mean(changes != 0) == pytest.approx(share)
    assert changes[changes != 0].std() / clean.labels.std() == pytest.approx(size, rel=0.1)


@pytest.mark.slow
def test_a_sweep_and_its_report(sweep, command):
    noise = {"noise.type": "labels", "noise.rate": [0, 0.2], "seed": [0, 1]}
    plain = sweep(LINE | noise)
    robust = sweep({"method": "mcd", "method.likelihood": "mixture", "method.epochs": 15} | noise)
    clean = plain[plain["noise_rate"] == 0]
    assert clean["rmse"].mean() == pytest.approx(NOISE, rel=0.2)
    assert clean["nll"].mean() == pytest.approx(np.log(NOISE * (2 * np.pi * np.e) ** 0.5), abs=0.2)
    assert clean["crps"].mean() == pytest.approx(NOISE / np.pi**0.5, rel=0.2)
    assert clean["interval_width"].mean() == pytest.approx(3.29 * NOISE, rel=0.2)
    noisy = robust[robust["noise_rate"] > 0]
    assert noisy["estimated_noise_rate"].mean() == pytest.approx(0.2, abs=0.05)
    assert noisy["rmse"].mean() < plain["rmse"][plain["noise_rate"] > 0].mean()
    assert noisy["coverage"].mean() > 0.8 and (noisy["aleatoric"] > noisy["epistemic"]).all()

    assert command("report")[0] == 0
    (page,) = Path("reports").rglob("*.html")
    assert "CRPS" in page.read_text() and "Accuracy" not in page.read_text()


def test_runs_are_scored_on_the_truth(sweep):
    TABLE.assign(truth=TRUTH).to_csv("flats.csv", index=False)
    on_truth = sweep(LINE | {"data.truth": "truth"})["rmse"].item()
    assert on_truth < 0.3 * sweep(LINE | {"data.drop": "truth"})["rmse"].item()


def test_fixed_splits_choose_the_test_rows(sweep):
    table = TABLE.assign(price=TRUTH + 1000 * (np.arange(300) < 10))
    table.to_csv("flats.csv", index=False)
    pd.DataFrame({"split": 0, "row": range(1, 11)}).to_csv("splits.csv", index=False)
    Path("lists").mkdir()
    np.savetxt("lists/index_test_0.txt", range(10))
    np.savetxt("lists/index_train_0.txt", range(10, 300))
    for splits in ("splits.csv", "lists"):
        found = sweep(LINE | {"data.splits": splits, "seed": 0})
        assert found["rmse"].item() == pytest.approx(1000, abs=NOISE)
    with pytest.raises(InputError, match="1 split"):
        sweep(LINE | {"data.splits": "lists", "seed": 1})


@pytest.mark.parametrize(
    "settings",
    [
        {"method": ["mcd", "coteaching"]},
        {"method": "mcd", "method.loss": "flips"},
        {"method": "mcd", "noise.labels": "pairs"},
        {"method": "mcd", "method.calibration": "temperature"},
        {"method": "mcd", "method.likelihood": "mixture", "data.target": "town"},
    ],
    ids=str,
)
def test_what_has_no_meaning_for_the_task_is_refused_in_a_line_before_any_run(
    sweep, store, settings
):
    with pytest.raises(InputError, match=r"numbers|labels") as refusal:
        sweep(settings)
    assert "\n" not in str(refusal.value)
    assert not [
        run
        for each in store.client.search_experiments()
        for run in store.client.search_runs([each.experiment_id])
    ]
