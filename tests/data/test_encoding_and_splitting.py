import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tests.helpers import blobs

from bnnoise import Encoder, load_table, split


def frame(colours, sizes):
    return pd.DataFrame({"colour": pd.Categorical(colours), "size": np.array(sizes, float)})


def test_encoders_learn_from_training_rows_only():
    both = frame(["b", None, "a", "b", "new"], [1, 3, np.nan, 2, 1e6])
    train, test, labels = both[:4], both[4:], np.array([0, 1, 0, 1])
    scaled, codes = Encoder().fit(train, labels), Encoder("codes").fit(train, labels)
    z = 1.5**0.5
    expected = [[0, 0, 1, -z, 0], [1, 0, 0, z, 0], [0, 1, 0, 0, 1], [0, 0, 1, 0, 0]]
    np.testing.assert_allclose(scaled.transform(train), expected, atol=1e-6)
    assert scaled.transform(test).tolist() == [[0, 0, 0, 10, 0]]
    assert codes.transform(both)[:, 0].tolist() == [2, 0, 1, 2, -1]


@given(st.lists(st.floats(allow_infinity=False), min_size=4, max_size=4))
def test_any_numbers_encode_finitely(sizes):
    for encoding in ("scaled", "codes"):
        matrix = Encoder(encoding).fit_transform(frame(["a"] * 4, sizes), np.arange(4) % 2)
        assert np.isfinite(matrix).all()


def test_thousands_of_categories_keep_their_signal_and_leak_no_label():
    rng = np.random.default_rng(0)
    codes = rng.integers(3000, size=20_000)
    features = pd.DataFrame({"postcode": pd.Categorical(codes.astype(str))})
    for labels, correlation in ((codes % 2, 0.95), (rng.integers(2, size=len(codes)), 0)):
        matrix = Encoder().fit_transform(features, labels)
        assert matrix.shape[1] == 2
        assert np.corrcoef(matrix[:, 1], labels)[0, 1] == pytest.approx(correlation, abs=0.05)


@given(st.integers(0, 1000))
def test_fair_split_is_stratified_and_keeps_duplicates_together(seed):
    table = blobs(200, 3, shares=[0.7, 0.2, 0.1])
    table.loc[0, "label"] = "lonely"
    dataset = load_table(pd.concat([table, table[1:80]]), "label")
    train, test = split(dataset, np.random.default_rng(seed))
    assert sorted([*train.rows, *test.rows]) == dataset.rows.tolist()
    assert not set(train.row_hashes) & set(test.row_hashes)
    for name, count in dataset.class_counts.items():
        assert abs(test.class_counts[name] - 0.2 * count) <= 1
    assert train.class_counts["lonely"] == 1


def test_train_size_is_nested_and_leaves_the_test_rows():
    dataset = load_table(blobs(), "label")
    (small, test), (large, same_test) = (
        split(dataset, np.random.default_rng(0), train_size=size) for size in (30, 90)
    )
    assert (len(small), len(large)) == (30, 90)
    assert set(small.rows) < set(large.rows)
    assert test.rows.tolist() == same_test.rows.tolist()


def test_a_table_of_few_distinct_rows_still_splits():
    dataset = load_table(pd.DataFrame({"x": ["a", "b"] * 50, "y": ["p", "q"] * 50}), "y")
    assert split(dataset, np.random.default_rng(0))[1].class_counts == {"p": 10, "q": 10}
