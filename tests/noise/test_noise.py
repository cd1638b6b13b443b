import inspect
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression
from tests.helpers import blobs

from bnnoise import Encoder, InputError, Noise, corrupt, load_table

DATA = load_table(blobs(600, 3), "label")
rates, seeds = st.floats(0, 1), st.integers(0, 1000)


def noisy(seed=0, data=DATA, **settings):
    return corrupt(data, Noise(**settings), np.random.default_rng(seed))


def flip_counts(result):
    return np.bincount(DATA.labels * 3 + result.dataset.labels, minlength=9).reshape(3, 3)


@given(rates, seeds, st.sampled_from(["uniform", "pair", "instance"]))
def test_exactly_that_many_labels_change(rate, seed, model):
    result = noisy(seed, type="labels", labels=model, rate=rate)
    assert (result.dataset.labels != DATA.labels).sum() == round(rate * 600)
    assert result.labels_changed.sum() == round(rate * 600)
    assert result.dataset.features.equals(DATA.features)


@given(rates, seeds, st.sampled_from(["cells", "rows", "missing"]))
def test_exactly_that_many_cells_change_in_each_column(rate, seed, model):
    result = noisy(seed, type="features", features=model, rate=rate)
    changed = (result.dataset.features != DATA.features).to_numpy()
    assert changed.sum(0).tolist() == [round(rate * 600)] * 4
    assert (changed == result.cells_changed).all()
    assert not result.labels_changed.any()
    assert model != "rows" or changed.any(1).sum() == round(rate * 600)
    for name, column in result.dataset.features.items():
        assert set(column.dropna()) <= set(DATA.features[name])


@pytest.mark.parametrize("labels", ["uniform", "pair", "class", "instance"])
@pytest.mark.parametrize("features", ["cells", "rows", "gaussian", "missing"])
def test_a_rate_of_zero_changes_nothing(labels, features):
    assert noisy(labels=labels, features=features).dataset.content_hash == DATA.content_hash


def test_the_settings_have_a_plain_signature_and_are_validated():
    assert str(inspect.signature(Noise)).startswith("(type='both', rate=0.0, labels='uniform', ")
    for settings in ({"rate": 1.5}, {"rate": True}, {"labels": "pairs"}, {"rates": 0.1}):
        with pytest.raises(ValueError, match=next(iter(settings))):
            Noise(**settings)


def test_pair_noise_moves_each_class_into_one_other():
    counts = flip_counts(noisy(labels="pair", rate=0.3))
    assert (counts > 0).tolist() == [[1, 1, 0], [0, 1, 1], [1, 0, 1]]


def test_class_noise_follows_the_matrix_or_the_rates():
    sizes = np.bincount(DATA.labels)
    matrix = [[0.7, 0.3, 0], [0, 1, 0], [0.1, 0.4, 0.5]]
    counts = flip_counts(noisy(labels="class", matrix=matrix, as_given=True))
    assert np.abs(counts - sizes[:, None] * matrix).max() <= 1
    scaled = flip_counts(noisy(labels="class", class_rates={"c1": 0.1}, rate=0.2))
    assert (sizes - scaled.diagonal()).tolist() == [0, 120, 0]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"matrix": [[1, 0], [0, 1]]}, "3 rows of 3"),
        ({"matrix": [[0.5, 0, 0]] * 3}, "sum to 1"),
        ({"class_rates": {"c11": 0.1}}, "Did you mean 'c1'"),
        ({"class_rates": [0.1, 0, 0]}, "cannot be wrong"),
    ],
)
def test_impossible_class_noise_is_refused(settings, cause):
    with pytest.raises(InputError, match=cause):
        noisy(labels="class", rate=0.5, **settings)


def test_instance_noise_depends_on_the_features_with_two_classes():
    data = load_table(blobs(2000), "label")
    flipped = noisy(data=data, type="labels", labels="instance", rate=0.5).labels_changed
    X = Encoder().fit_transform(data.features, data.labels)
    assert LogisticRegression().fit(X, flipped).score(X, flipped) > 0.68


def test_gaussian_noise_is_scaled_to_its_column():
    result = noisy(type="features", features="gaussian", rate=0.5)
    moved = result.dataset.features["x0"] - DATA.features["x0"]
    assert moved.std() == pytest.approx(0.5 * DATA.features["x0"].std(), rel=0.1)
    assert result.cells_changed.mean(0).tolist() == [1, 1, 1, 0]


def test_separate_rates_override_the_common_one():
    result = noisy(rate=0.5, label_rate=0.1, feature_rate=0.2)
    assert (result.labels_changed.mean(), result.cells_changed.mean()) == (0.1, 0.2)


def test_class_rates_without_an_overall_rate_apply_as_they_stand():
    rates = {"labels": "class", "class_rates": [0.5, 0, 0]}
    half = round(np.sum(DATA.labels == 0) / 2)
    assert noisy(**rates).labels_changed.sum() == half
    copied = replace(Noise(**rates), features="rows")
    assert corrupt(DATA, copied, np.random.default_rng(0)).labels_changed.sum() == half
    for settings in ({"rate": 0}, {"type": "features"}, {"type": "features", "as_given": True}):
        assert not noisy(**rates, **settings).labels_changed.any()


@pytest.mark.parametrize("rates", [{"class_rates": [0.5, 0, 0]}, {"matrix": np.eye(3).tolist()}])
@pytest.mark.parametrize("model", ["uniform", "pair"])
def test_other_models_ignore_class_rates_so_that_one_sweep_covers_all(model, rates):
    plain, with_rates = noisy(labels=model, rate=0.2), noisy(labels=model, rate=0.2, **rates)
    assert with_rates.labels_changed.sum() == 120
    assert np.array_equal(with_rates.dataset.labels, plain.dataset.labels)


def test_own_models_stand_in_for_the_named_ones_and_are_checked():
    def own(rate, **models):
        return corrupt(DATA, Noise(labels="class", rate=rate), np.random.default_rng(0), **models)

    def shifted(data, rate, rng):
        return (data.labels + 1) % 3

    assert own(0.2, own_labels=shifted).labels_changed.all()
    assert not own(0, own_labels=shifted).labels_changed.any()
    with pytest.raises(InputError, match="600 labels, as numbers from 0 to 2"):
        own(0.2, own_labels=lambda data, rate, rng: data.labels + 1)
    with pytest.raises(InputError, match="rows, columns and types"):
        own(0.2, own_features=lambda data, rate, rng: data.features[1:])


def test_hard_noise_moves_rows_near_the_boundary_to_the_class_beyond_it():
    x = np.random.default_rng(0).uniform(0, 3, 900)
    data = load_table(
        pd.DataFrame({"x": x + np.random.default_rng(1).normal(0, 0.15, 900), "y": x.astype(int)}),
        "y",
    )
    noise = Noise(type="labels", labels="hard", rate=0.1)
    found = corrupt(data, noise, np.random.default_rng(0))
    moved, seen = found.labels_changed, data.features["x"].to_numpy()
    distance = np.abs(seen[:, None] - [1, 2]).min(1)
    assert moved.sum() == 90 and np.median(distance[moved]) < np.median(distance) / 2
    assert (np.abs(found.dataset.labels - data.labels)[moved] == 1).mean() > 0.9


@given(rates, seeds)
def test_uneven_noise_changes_an_exact_count_of_two_classes(rate, seed):
    data = load_table(blobs(200, shares=[0.1, 0.9]), "label")
    result = noisy(seed, data, type="labels", labels="uneven", rate=rate)
    assert result.labels_changed.sum() == round(rate * 200)


def test_uneven_noise_flips_the_larger_of_two_classes_twice_as_often_and_else_in_pairs():
    data = load_table(blobs(2000, shares=[0.2, 0.8]), "label")
    changed = noisy(0, data, type="labels", labels="uneven", rate=0.3).labels_changed
    smaller, larger = (changed[data.labels == label].mean() for label in (0, 1))
    assert larger == pytest.approx(2 * smaller, abs=0.01)
    uneven, pair = (noisy(type="labels", labels=kind, rate=0.3) for kind in ("uneven", "pair"))
    assert np.array_equal(uneven.dataset.labels, pair.dataset.labels)
