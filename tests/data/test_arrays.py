import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tests.data.images import pictures
from tests.data.test_images import for_a_sweep, pixels_of

from bnnoise import Encoder, InputError, load_table
from bnnoise.data.array_columns import join_arrays, split_arrays
from bnnoise.data.io import numpy_files
from bnnoise.data.io.chunks import read_chunks
from bnnoise.data.read_options import ReadOptions

X, Y = pictures(20)
FIRST = X.transpose(0, 3, 1, 2)


def saved(tmp_path, *unnamed, **arrays):
    np.savez_compressed(tmp_path / "a.npz", *unnamed, **arrays)
    return tmp_path / "a.npz"


@pytest.mark.parametrize(
    "arrays",
    [
        {"x": X, "y": Y},
        {"y": Y.astype(float), "X": FIRST},
        {"images": (X / 255).astype(np.float32), "labels": Y[:, None]},
        {"data": X.astype(">i4"), "target": np.eye(2)[Y]},
        {"arr_0": Y, "arr_1": np.asfortranarray(X.astype(float))},
        {"x": np.concatenate([X, np.full_like(X[..., :1], 255)], 3), "y": Y, "mean": 0.5},
        {"x_train": X[:15], "y_train": Y[:15], "x_test": X[15:], "y_test": Y[15:]},
        {"Xtrain": X[:15], "ytrain": Y[:15], "Xtest": X[15:], "ytest": Y[15:]},
        {
            **{"test_images": X[15:], "train_images": X[:9], "val_images": X[9:15]},
            **{"test_labels": Y[15:, None], "train_labels": Y[:9, None], "val_labels": Y[9:15]},
        },
        {"x": X, "y": Y, "y_true": 1 - Y, "test_idx": Y[:3], "files": np.array([{}] * 20)},
    ],
)
def test_the_usual_ways_to_save_images_give_the_same_rows(arrays, tmp_path):
    data = load_table(saved(tmp_path, **arrays))
    assert np.array_equal(pixels_of(data.features), FIRST) and data.features.shape[1] == X[0].size
    assert data.labels.tolist() == Y.tolist() and data.classes == ("0", "1")
    assert np.array_equal(data.images.keys, load_table({"x": X, "y": Y}).images.keys)


def test_a_sweep_tests_on_the_files_own_test_part(tmp_path):
    file = saved(tmp_path, x_train=X[:15], y_train=Y[:15], x_test=X[15:], y_test=Y[15:])
    for data in (for_a_sweep(file), for_a_sweep(file, test_path=str(file))):
        assert np.array_equal(pixels_of(data.features), FIRST[:15])
        assert np.array_equal(pixels_of(data.test.features), FIRST[15:])
        assert data.test.labels.tolist() == Y[15:].tolist()
    file = saved(tmp_path, x_train=X[:15], y_train=Y[:15], x_test=X[14:], y_test=Y[14:] + 1)
    unseen, copied = for_a_sweep(file).warnings
    assert "only the test part has the class '2'" in unseen and "1 test image has a copy" in copied


def test_target_and_truth_choose_among_the_arrays(tmp_path):
    file = saved(tmp_path, x=X, noisy=1 - Y, clean=Y, class_names=["b", "a"])
    with pytest.raises(InputError, match=r"Name the column of labels.*'noisy', 'clean'"):
        load_table(file)
    data = load_table(file, "noisy")
    assert [data.classes[label] for label in data.labels[:2]] == ["a", "b"]
    file = saved(tmp_path, x=X, noisy=1 - Y, clean=Y)
    assert for_a_sweep(file, ReadOptions(target="noisy"), truth="clean").truth.tolist() == list(Y)


def test_a_matrix_is_a_plain_table(tmp_path):
    matrix = np.random.default_rng(0).normal(size=(20, 3))
    data = load_table(saved(tmp_path, X=matrix, y=Y))
    assert set(data.kinds.values()) == {"numeric"} and data.schema.read(matrix).equals(
        data.features
    )
    assert np.array_equal(data.features, matrix)


@pytest.mark.parametrize(
    ("shape", "white", "kind", "expected"),
    [
        ((12, 12), 1, "image", (1, 12, 12)),
        ((12, 12, 1), 255, "image", (1, 12, 12)),
        ((50, 10), 1, "array", (50, 10)),
        ((12, 12), 5, "array", (12, 12)),
        ((12, 12), -3, "array", (12, 12)),
        ((12, 10, 3), -3, "array", (3, 12, 10)),
        ((3, 12, 3), 1, "array", (3, 12, 3)),
        ((2, 5, 6, 7), 1, "array", (2, 5, 6, 7)),
    ],
)
def test_arrays_that_are_no_pictures_keep_their_numbers(shape, white, kind, expected):
    x = white * np.random.default_rng(0).random((20, *shape), np.float32)
    data = load_table({"x": x, "y": Y})
    assert data.kinds == {"x": kind} and Encoder().fit(data.features).input_shape_ == expected
    assert data.schema.read(x).equals(data.features)
    if kind == "array":
        assert np.array_equal(np.sort(data.features, axis=1), np.sort(x.reshape(20, -1)))
        with pytest.raises(InputError, match="those of the training rows had"):
            data.schema.read(x[:, 1:])


def test_keep_leaves_arrays_that_look_like_images_as_they_are():
    x = np.random.default_rng(0).random((20, 70, 70), np.float32)
    assert "--keep x" in load_table({"x": x, "y": Y}).describe()
    assert np.array_equal(pixels_of(load_table({"x": x, "y": Y}, keep="x").features), x)


def test_one_image_is_not_taken_for_several():
    schema = load_table({"x": X, "y": Y}).schema
    for image in (X[0], FIRST[0]):
        with pytest.raises(InputError, match="seems to be one image"):
            schema.read(image)


def test_standardised_images_are_images_on_request_and_new_ones_get_their_scale():
    x = X / 64 - 2
    x[0, 0, 0] = -2, 255 / 64 - 2, 0
    data = load_table({"x": x, "y": Y}, image="x")
    assert np.array_equal(pixels_of(data.schema.read(x[1:3])), FIRST[1:3])
    with pytest.raises(InputError, match="pixels run from 0 to 1 or from 0 to 255"):
        load_table({"x": X, "y": Y}).schema.read(x)


@pytest.mark.parametrize(
    ("arrays", "options", "message"),
    [
        ({"x": X, "y": Y.astype(object)}, {}, "only pickle could load"),
        ({"x": X.astype(object), "y": Y}, {}, "never unpickled"),
        ({"x": X, "y": Y[:-1]}, {}, "19 labels for 20 rows"),
        ({"x": X, "y": np.ones((20, 3))}, {}, "not one-hot"),
        ({"x": X}, {}, "without labels"),
        ({"x": X, "y": Y}, {"target": "x"}, "cannot be the labels"),
        ({"x": X[:, :3], "y": Y}, {"image": "x"}, "either end could be channels"),
        ({"x": X[..., :2], "y": Y}, {"image": "x"}, "1, 3 or 4 channels"),
        ({"x_train": X, "y_train": Y, "x_test": X[:, 1:], "y_test": Y}, {}, "different shapes"),
        ({}, {}, "holds no array"),
    ],
)
def test_what_is_unclear_is_refused_with_its_cause(arrays, options, message, tmp_path):
    with pytest.raises(InputError, match=message):
        load_table(saved(tmp_path, **arrays), **options)


def test_a_damaged_or_enormous_file_is_refused(tmp_path):
    file = saved(tmp_path, x=X, y=Y)
    whole = file.read_bytes()
    for content in (whole[:-50], whole[:5000] + bytes(50) + whole[5050:]):
        file.write_bytes(content)
        with pytest.raises(InputError, match="is whole"):
            load_table(file)
    with zipfile.ZipFile(file, "w") as archive, archive.open("x.npy", "w") as member:
        header = {"descr": "|u1", "fortran_order": False, "shape": (10**6, 999, 999)}
        np.lib.format.write_array_header_1_0(member, header)
    with pytest.raises(InputError, match="past the limit"):
        load_table(file)


def test_a_large_array_is_streamed_to_the_same_result(tmp_path, monkeypatch):
    x = X / 255
    x[7] = np.nan
    monkeypatch.setattr(numpy_files, "_MOST_KEPT_BYTES", 0)
    monkeypatch.setattr(numpy_files, "batch_rows", lambda shape: 3)
    monkeypatch.setattr("bnnoise.data.io.chunks._CHUNK_IMAGES", 7)
    file = saved(tmp_path, x=x, y=Y)
    data = load_table(file)
    assert np.array_equal(pixels_of(data.features), np.delete(FIRST, 7, 0))
    assert "data row 8 lacks numbers" in data.warnings[0]
    options = data.schema.options_for({})
    parts = [data.schema.read_table(part, options)[0] for part in read_chunks(file, options)]
    assert len(parts) == 3 and np.array_equal(pd.concat(parts).dropna(), data.features)


@pytest.mark.parametrize("white", [16, -1])
def test_nested_lists_are_read_as_arrays(white, tmp_path):
    x = np.random.default_rng(0).integers(2, size=(20, 8, 8)) * white
    table = pd.DataFrame({"grid": x.tolist(), "label": Y})
    table.to_parquet(tmp_path / "t.parquet")
    table.to_csv(tmp_path / "t.csv", index=False)
    table.to_json(tmp_path / "t.jsonl", orient="records", lines=True)
    for source in (table, *tmp_path.glob("t.*")):
        data = load_table(source, "label")
        assert np.array_equal(pixels_of(data.features).reshape(x.shape), x)
    table.at[19, "grid"] = [[1, 2], [3, 4]]
    with pytest.raises(InputError, match="holds arrays of 8×8, but row 39 has one of 2×2"):
        load_table(pd.concat([table[:19], table], ignore_index=True), "label")


def test_pixels_are_scaled_by_channel_over_the_training_rows():
    x = X.copy()
    x[:, 0, 0] = 7
    data = load_table({"x": x, "y": Y})
    encoder = Encoder().fit(data.features[:10])
    means, sds = x[:10].mean((0, 1, 2)), x[:10].std((0, 1, 2))
    found = encoder.transform(data.features).reshape(20, *encoder.coding_.input_shape_)
    assert np.allclose(found, ((x - means) / sds).transpose(0, 3, 1, 2), atol=1e-5)
    assert encoder.get_feature_names_out()[17] == "x[0,1,1]"


def test_beside_other_features_the_shape_is_flat():
    data = load_table({"x": X, "y": Y, "hour": np.linspace(0, 1, 20)}, keep="hour")
    assert Encoder().fit(data.features).input_shape_ == (X[0].size + 1,)


@given(st.lists(st.integers(1, 3), min_size=2, max_size=4), st.text(max_size=5))
def test_an_array_survives_its_columns(shape, name):
    array = np.arange(2 * np.prod(shape)).reshape(2, *shape)
    plain = pd.DataFrame({"a[0,0] b": [1.0, 2.0], "theta[1,1]": [3.0, 4.0]})
    others, arrays = split_arrays(join_arrays(plain, {name: array}))
    assert others.equals(plain) and list(arrays) == [name] and np.array_equal(arrays[name], array)
