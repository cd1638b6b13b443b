import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tests.helpers import blobs

from bnnoise import InputError, Noise, corrupt, load_table
from bnnoise.released.reviews import read_answers


def labelled(labels, **options):
    frame = blobs(120).assign(label=(list(labels) * 120)[:120])
    return load_table(frame, "label", **options)


@pytest.mark.parametrize("marker", ["NA", ".", "NaN", "NULL", "#N/A", "n/a", "-", r"\N"])
def test_markers_among_numeric_labels_are_no_class(marker):
    dataset = labelled(["0", "1", marker])
    assert dataset.class_counts == {"0": 40, "1": 40}
    assert dataset.warnings[0].startswith("set aside 40 unlabelled")


@pytest.mark.parametrize("labels", [["1", "2", "+", "-"], ["NA", "EU", "1"], ["1", "2", "*"]])
def test_among_words_and_symbols_they_are_classes(labels):
    assert sorted(labelled(labels).classes) == sorted(labels)


def test_letter_case_can_be_the_meaning():
    with pytest.raises(InputError, match=r"one class.*merged 'Aa' into 'AA'.*keep_case"):
        labelled(["AA", "Aa", "aa"])
    assert "--keep-case" in labelled(["a", "A", "b"]).describe()
    assert "keep" not in labelled(["a", "a.", "b"]).describe()
    frame = blobs(90).assign(label=["AA", "Aa ", "aa"] * 30, colour=["Bb", "bb"] * 45)
    dataset = load_table(frame, "label", keep_case=True)
    assert dataset.class_counts == {"AA": 30, "Aa": 30, "aa": 30}
    assert list(dataset.features["colour"].cat.categories) == ["Bb", "bb"]
    answers = pd.DataFrame({"row": [1, 2, 3], "true_label": ["aa", "OK", "Aa"]})
    assert read_answers(answers, dataset)[:, :3].argmax(0).tolist() == [2, 1, 1]


@pytest.mark.parametrize(
    "several",
    [
        ['["a","b"]', '["b", "a"]'],
        ["['a', 'b']", "['b', 'a']"],
        ['{"choices": ["b", "a"]}', '{"choices": ["a", "b"]}'],
        [["a", "b"], np.array(["b", "a"])],
        ["a;b", "b; a"],
    ],
)
def test_several_labels_in_a_cell_are_one_class_in_any_order(several):
    dataset = labelled(["a", "b", *several])
    assert sorted(dataset.class_counts.values()) == [30, 30, 60]
    assert "'label' has several labels in 60 cells" in dataset.warnings[0]


@pytest.mark.parametrize("labels", [["[0, 1]", "[1, 0]"], ["x,y", "y,x"], ["1,2", "2,1", "1", "2"]])
def test_codes_and_pairs_keep_their_order(labels):
    dataset = labelled(labels)
    assert (len(dataset.classes), dataset.warnings) == (len(labels), [])


def test_many_whole_numbers_are_read_once_the_user_says_they_are_classes():
    assert labelled(range(40)).task == "regression"
    assert labelled(range(40), categorical="label").classes == tuple(map(str, range(40)))


@given(st.permutations(["low", "mid", "high", "top"]))
def test_an_ordered_column_keeps_its_order(order):
    cells = pd.Categorical(["top", "low", "mid", "high"] * 30, [*order, "unused"], ordered=True)
    dataset = load_table(blobs(120).assign(label=cells, colour=cells), "label")
    assert dataset.classes == tuple(dataset.features["colour"].cat.categories) == tuple(order)
    noisy = corrupt(dataset, Noise(labels="pair", label_rate=1), np.random.default_rng(0)).dataset
    assert noisy.classes[noisy.labels[cells == order[0]][0]] == order[1]


@pytest.mark.parametrize(
    ("cells", "classes"),
    [
        ([["b"], [], ["a"], ["a"]], ["b", None, "a", "a"]),
        (["['b']", "[]", "a", '{"choices": ["a"]}'], ["b", None, "a", "a"]),
        (["['b' 'a']", "['a', 'b']", "['a']", "ab"], ["a + b", "a + b", "a", "ab"]),
        (["b#a", "a#b", "a", "b"], ["a#b", "a#b", "a", "b"]),
        (["c#a, b", "a, b#c", "a, b", "c"], ["a, b#c", "a, b#c", "a, b", "c"]),
        (["C#", "C", "[]", "()"], ["C#", "C", "[]", "()"]),
        (['[{"rating": 2}]', '[{"taxonomy": [["a", "b"]]}]'] * 2, ["2", "a > b"] * 2),
    ],
)
def test_lists_of_labels_as_tools_write_them(cells, classes):
    data = load_table(pd.DataFrame({"x": [0.5, 1.5, 2.5, 3.5], "y": cells}), "y")
    found = dict(zip(data.rows, np.array(data.classes)[data.labels], strict=True))
    assert [found.get(row) for row in range(1, 5)] == classes
