"""The study behind the findings: its experiment, its ablations and its baselines."""

import numpy as np
import pandas as pd
import pytest
from tests.helpers import blobs

import bnnoise
from bnnoise import MLP, MCDropout
from bnnoise.study.flips_ablation import LikelihoodAlone, StoppingAlone, TrueMatrix
from bnnoise.study.tuned_baseline import TunedBaseline
from bnnoise.sweep.composition import composing
from bnnoise.sweep.plan import check_tables, compose_jobs


@pytest.fixture
def tables(folder):
    (folder / "tables").mkdir()
    shares = {"two": [0.7, 0.3], "three": [0.5, 0.2, 0.3]}
    for name, each in shares.items():
        table = blobs(300, len(each), shares=each).rename(columns={"label": "class"})
        table.to_csv(folder / "tables" / f"{name}.csv", index=False)


def planned(*arguments):
    with composing(list(arguments), None, False) as composer:
        jobs = compose_jobs(composer, composer.sweep(False)[1])
        return [job.settings for job in check_tables(jobs, lambda _: None, composer=composer)]


@pytest.mark.slow
def test_the_experiment_runs_each_part_on_each_table_and_the_command_line_wins(tables):
    runs = planned("experiment=study", "seed=7")
    parts = pd.Series([run.tracking.experiment.removeprefix("study-") for run in runs])
    for_one_table = {"labels": 32, "clean": 7, "features": 3, "few-rows": 6, "uncertainty": 5}
    assert (parts.value_counts() // 2).to_dict() == for_one_table
    assert {run.seed for run in runs} == {7}
    assert {run.data.train_size for run in runs} == {200, 3000}


def test_auto_holds_out_the_class_of_median_size_where_there_are_three(tables):
    runs = planned("data.path=tables", "data.target=class", "data.ood_classes=auto")
    assert {run.data.name: run.data.ood_classes for run in runs} == {"three": ("c2",), "two": ()}


def test_a_class_that_is_called_auto_is_still_that_class(folder):
    blobs(300, 3, shares=[0.5, 0.2, 0.3]).replace({"c0": "Auto"}).to_csv("cars.csv", index=False)
    (run,) = planned("data.path=cars.csv", "data.target=label", "data.ood_classes=auto")
    assert run.data.ood_classes == ("Auto",)


@pytest.fixture(scope="module")
def one_way_flips():
    """40% of the second class is labelled as the first."""
    table = blobs(1200, distance=6)
    X, truth = table.filter(like="x").to_numpy(), (table["label"] == "c1").to_numpy(int)
    return X, truth * (np.random.default_rng(1).random(len(X)) > 0.4), truth


@pytest.mark.slow
def test_each_ablation_keeps_only_its_own_part(one_way_flips):
    X, y, truth = one_way_flips
    whole, likelihood, stopping = (
        method.set_params(random_state=0).fit(X, y)
        for method in (MCDropout(loss="flips"), LikelihoodAlone(), StoppingAlone())
    )
    plain = MCDropout(random_state=0).fit(X, y)

    def first_epoch(model):
        return [model.history_[name][0] for name in ("training loss", "held-out loss")]

    # Only the training loss is the same as in the method from which each takes it.
    for part, source in ((likelihood, whole), (stopping, plain)):
        assert np.isclose(first_epoch(part), first_epoch(source), 1e-3).tolist() == [True, False]
    assert likelihood.predict_proba(X)[truth == 1, 1].mean() > 0.85
    assert stopping.predict_proba(X)[truth == 1, 1].mean() < 0.75


@pytest.mark.slow
def test_the_ceiling_is_told_the_matrix_that_was_injected(store, monkeypatch):
    told, fit = [], TrueMatrix._fit
    monkeypatch.setattr(TrueMatrix, "_fit", lambda m, *a: told.append(m.flips_) or fit(m, *a))
    settings = {"data.path": "blobs.csv", "data.target": "label", "noise.labels": "class"}
    settings |= {"noise.class_rates": (0, 0.25), "method": "study/flips_true_matrix"}
    bnnoise.run_sweep(settings | {"hydra.launcher.n_jobs": 1})
    np.testing.assert_allclose(told, [[[1, 0], [0.25, 0.75]]], atol=0.01)


def test_a_tuned_baseline_takes_the_candidate_that_explains_held_out_labels(one_way_flips):
    X, y, truth = one_way_flips
    untrained = {"epochs": 1, "learning_rate": 1e-9}
    tuned = TunedBaseline(method=MLP(), candidates=[untrained, {}, untrained], random_state=0)
    tuned.fit(X, y)
    assert tuned.extra_metrics_["candidate"] == 1 and not tuned.has_posterior
    # It is calibrated on the noisy labels, and knows nothing of the true ones.
    assert tuned.predict_proba(X)[truth == 1, 1].mean() == pytest.approx(0.6, abs=0.06)
