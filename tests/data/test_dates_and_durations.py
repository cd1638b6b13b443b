import warnings

import pandas as pd
import pytest

from bnnoise import ReadingWarning, load_table

DAYS = pd.Series(pd.date_range("2024-01-25", periods=40, freq="5D"))
SERIALS = (DAYS - pd.Timestamp("1899-12-30")).dt.days
SPELLINGS = [
    DAYS.dt.strftime("%Y%m%d"),
    DAYS.dt.strftime("%Y%m%d").astype(int),
    DAYS.dt.strftime("%A, %B %d, %Y"),
    DAYS.dt.strftime("%a %d %b %Y"),
    SERIALS,
    SERIALS.astype(float),
]


def table_of(name, cells):
    return load_table(pd.DataFrame({"label": ["a", "b"] * 20, name: cells}), "label")


@pytest.mark.parametrize("cells", SPELLINGS)
def test_a_spelling_of_dates_reads_alike_in_training_and_in_new_rows(cells):
    plain, spelled = table_of("opened", DAYS), table_of("opened", cells)
    pd.testing.assert_frame_equal(spelled.features, plain.features)
    with warnings.catch_warnings(action="error"):
        for schema, new in ((plain.schema, cells), (spelled.schema, DAYS.astype(str))):
            pd.testing.assert_frame_equal(schema.read(new.to_frame("opened")), plain.features)


def test_other_numbers_stay_numbers_and_a_date_among_them_is_announced():
    salaries = table_of("salary", SERIALS)
    assert (
        salaries.kinds
        == table_of("salary", 20_240_090 + 7 * DAYS.index).kinds
        == {"salary": "numeric"}
    )
    with pytest.warns(ReadingWarning, match="spreadsheet's day number"):
        read = salaries.schema.read(DAYS.astype(str).to_frame("salary"))
    pd.testing.assert_frame_equal(read, salaries.features)


@pytest.mark.parametrize("name", ["votes_candidate", "amount_closed", "salary_updated"])
def test_a_name_that_only_resembles_a_dates(name):
    assert table_of(name, SERIALS).kinds == {name: "numeric"}


def test_a_stray_number_does_not_move_the_other_serials():
    plain = table_of("dueDate", SERIALS)
    with pytest.warns(ReadingWarning, match="1 cell holds no date"):
        read = plain.schema.read(
            SERIALS.mask(SERIALS.index == 0, 0).astype(float).to_frame("dueDate")
        )
    pd.testing.assert_frame_equal(read[1:], table_of("dueDate", DAYS).features[1:])


def test_durations_are_seconds():
    durations = pd.Series(pd.to_timedelta(5003 * DAYS.index - 9000, "s"))
    typed = table_of("wait", durations)
    for cells in (durations.map(str), durations.map(lambda each: str(each.to_pytimedelta()))):
        pd.testing.assert_frame_equal(table_of("wait", cells).features, typed.features)
        pd.testing.assert_frame_equal(typed.schema.read(cells.to_frame("wait")), typed.features)
