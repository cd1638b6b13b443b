"""A numeric target as people write it, and the choice of the task."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bnnoise import InputError, load_table
from bnnoise.audit.review.tolerance import Tolerance
from bnnoise.data.columns.number_style import NumberStyle

VALUES = np.arange(40) * 311.25 - 500


def german(value):
    return f"{value:,.2f}".translate(str.maketrans(",.", ".,"))


SPELLINGS = {
    "plain": "{}".format,
    "dollars": lambda value: f"{'-' * (value < 0)}${abs(value):,.2f}",
    "accountant": lambda value: f"({-value:,.2f})" if value < 0 else f"{value:,.2f}",
    "euros": lambda value: f"{german(value)} €",
    "spaces": lambda value: german(value).replace(".", " "),
    "percent": "{}%".format,
}


def table(cells):
    return pd.DataFrame({"x": np.sin(np.arange(len(cells))), "price": cells})


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_gives_the_same_numbers_and_can_be_written_again(spelling, tmp_path):
    cells = [SPELLINGS[spelling](value) for value in VALUES.tolist()]
    table(cells).to_csv(tmp_path / "flats.csv", sep=";", index=False)
    dataset = load_table(tmp_path / "flats.csv", "price")
    assert dataset.task == "regression" and dataset.labels.tolist() == VALUES.tolist()
    style = NumberStyle.of(pd.Series(cells), VALUES)
    cells[9] = style.in_place_of(cells[9], -1234.567)
    assert load_table(table(cells), "price").labels[9] == -1234.567


def test_the_task_is_named_with_its_reason_and_can_be_chosen():
    stars = table(np.arange(60) % 5)
    assert "Task: classification, since the target has only 5" in load_table(stars, 2).describe()
    assert "Task: regression, as you asked" in load_table(stars, 2, task="regression").describe()
    assert (
        "regression, since the target has 40 different" in load_table(table(VALUES), 2).describe()
    )


def test_cells_without_a_number_are_left_out_and_named():
    dataset = load_table(table([*map(str, VALUES), "n/a", "", "ask"]), "price")
    assert len(dataset) == 40 and "'ask'" in dataset.warnings[0]


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        ([f"{each},250" for each in range(1, 41)], "decimals or thousands"),
        ([f"{'$€'[each % 2]}{each}" for each in range(1, 41)], "different units"),
        (["red", "green"] * 20, "number"),
        ([7] * 40, "one value"),
    ],
)
def test_what_cannot_be_read_as_numbers_is_refused(cells, cause):
    with pytest.raises(InputError, match=cause):
        load_table(table(cells), "price", task="regression")


@given(st.floats(-1e12, 1e12), st.sampled_from(["point", "comma"]))
def test_a_written_number_is_read_back_exactly(value, decimal):
    style = NumberStyle(decimal)
    assert style.read([style.written(value)])[0] == value


def test_a_typed_mark_that_could_mean_two_things_is_refused_unless_others_settle_it():
    assert NumberStyle("point").read(["1,234", "2.5"]).tolist() == [1234, 2.5]
    assert NumberStyle("point").read(["1,234", "2,5"]).tolist() == [1.234, 2.5]
    for decimal, typed in (("point", "1,234"), ("comma", "1.234")):
        with pytest.raises(InputError, match="decimals or thousands"):
            NumberStyle(decimal).read([typed])


def test_a_tolerance_is_an_amount_or_a_share_of_the_true_value():
    assert Tolerance.of(2).allows(np.array([98, 102, 102.1]), 100).tolist() == [True, True, False]
    assert Tolerance.of("10 %").allows(np.array([-109, -111]), -100).tolist() == [True, False]
    assert Tolerance.of(0.1).allows(0.4, 0.3) and Tolerance.of(0).allows(np.float32(0.1), 0.1)
    assert not Tolerance.of(0).allows(123_456_789, 123_456_788)
    for bad in (-1, "much", float("nan"), "1e999", "1,5"):
        with pytest.raises(InputError, match="tolerance"):
            Tolerance.of(bad)
