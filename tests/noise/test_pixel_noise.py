import numpy as np
import pytest
from tests.data.images import class_folders, pictures, save_tiny_model
from tests.data.test_images import own_cache, pixels_of  # noqa: F401

from bnnoise import InputError, Noise, corrupt, load_table

X, Y = pictures(40, side=20)
DATA = load_table({"x": X, "y": Y})
CLEAN = pixels_of(DATA.features)
MEANS = CLEAN.mean((0, 2, 3))
MODELS = "cells", "rows", "gaussian", "missing", "blur", "occlusion"


def corrupted(model, rate, data=DATA, **options):
    noise = Noise(type="features", features=model, rate=rate)
    return corrupt(data, noise, np.random.default_rng(0), **options)


def noisy(model, rate, **options):
    return pixels_of(corrupted(model, rate, **options).dataset.features)


@pytest.mark.parametrize("model", MODELS)
def test_pixels_stay_pixels_within_their_range(model):
    dim = load_table({"x": X // 4 + 10, "y": Y})
    before = dim.features.to_numpy().copy()
    result = corrupted(model, 0.6, dim)
    after = result.dataset.features
    assert after.dtypes.equals(dim.features.dtypes) and np.array_equal(dim.features, before)
    assert before.min() <= after.min(axis=None) and after.max(axis=None) <= before.max()
    assert np.array_equal(result.cells_changed, after != before) and result.cells_changed.any()
    assert after.equals(corrupted(model, 0.6, dim).dataset.features)


def test_cells_and_rows_change_exact_shares_in_all_channels():
    changed = noisy("cells", 0.3) != CLEAN
    assert (changed.sum((2, 3)) == 120).all() and (changed == changed[:, :1]).all()
    assert sorted((noisy("rows", 0.25) != CLEAN).mean((1, 2, 3))) == [0] * 30 + [1] * 10


def test_gaussian_noise_has_the_references_deviation():
    faint = load_table({"x": X // 2, "y": Y})
    for options, share in (({}, 1), ({"reference": faint}, 0.5)):
        moved = noisy("gaussian", 0.2, **options) - CLEAN.astype(float)
        assert np.allclose(moved.std((0, 2, 3)), share * 0.2 * CLEAN.std((0, 2, 3)), rtol=0.03)


def test_missing_and_covered_pixels_get_the_mean_colour():
    for model in ("missing", "occlusion"):
        hidden = (noisy(model, 0.25) == MEANS.round()[:, None, None]).all(1)
        assert np.abs(hidden.sum((1, 2)) - 100).max() <= 1
    assert (hidden.any(1).sum(1) == 10).all() and len(np.unique(hidden, axis=0)) > 20


def test_blur_spreads_a_point_by_the_stated_deviation():
    x = np.zeros((2, 32, 32), np.uint8)
    x[:, :, 16] = 255
    line = noisy("blur", 0.5, data=load_table({"x": x, "y": [0, 1]}))[0, 0, 16]
    assert np.sqrt(np.cov(np.arange(32), fweights=line)) == pytest.approx(0.5 * 32 / 8, rel=0.02)
    with pytest.raises(InputError, match="are not pixels"):
        corrupted("blur", 0.5, load_table("sklearn:iris"))


def test_other_columns_are_corrupted_in_the_same_rows():
    data = load_table({"x": X, "y": Y, "hour": np.linspace(0, 1, 40)}, keep="hour")
    changed = corrupted("rows", 0.25, data).cells_changed
    assert changed.all(1).sum() == changed.any(1).sum() == 10


@pytest.mark.parametrize("model", MODELS[:4])
def test_other_arrays_are_corrupted_as_columns_and_keep_their_shape(model):
    data = load_table({"x": np.random.default_rng(0).normal(size=(40, 5, 2)), "y": Y})
    result = corrupted(model, 0.25, data)
    assert pixels_of(result.dataset.features).shape == (40, 5, 2)
    assert result.cells_changed.mean() == (1 if model == "gaussian" else 0.25)


@pytest.mark.parametrize("model", ["instance", "hard"])
def test_label_noise_that_depends_on_the_features_takes_pixels(model):
    noise = Noise(type="labels", labels=model, rate=0.25)
    result = corrupt(DATA, noise, np.random.default_rng(0))
    assert result.labels_changed.sum() == 10 and result.dataset.images is DATA.images


@pytest.mark.slow
def test_a_sweep_learns_from_a_folders_pixels_or_embeddings(store, folder, command):
    class_folders(folder / "sky", 60, (12, 12))
    train = "train", "data.path=sky", "method=mlp", "noise.rate=0.05"
    status, printed = command(*train, "noise.features=blur")
    assert status == 0 and "3×12×12 pixels" in printed and "accuracy 100.00%" in printed
    embedder = f"data.embedder={save_tiny_model(folder / 'model')}"
    status, printed = command(*train, embedder)
    assert status == 0 and "changes the numbers of the embeddings" in printed
    status, printed = command(*train, embedder, "noise.features=blur")
    assert status == 2 and "leave data.embedder out" in printed
