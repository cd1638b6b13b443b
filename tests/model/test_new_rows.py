"""A file to predict is read as the training file was, or is refused with the cause."""

from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from bnnoise import InputError, ReadingWarning, fit_table, load_table

pytestmark = pytest.mark.filterwarnings("error::bnnoise.errors.ReadingWarning")
HEADER = "grade,size,day,member,zip"


def written(text, name="new.csv"):
    Path(name).write_text(text)
    return name


@cache
def training():
    rng = np.random.default_rng(0)
    size = rng.normal(5, 2, 120).round(2)
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(300, size=120), "D")
    table = {
        "grade": rng.choice(["poor", "average", "good"], 120),
        "size": size,
        "day": days.strftime("%d/%m/%Y"),
        "member": rng.choice(["yes", "no"], 120),
        "zip": rng.choice(["01234", "05678"], 120),
        "label": np.where(size > 5, "big", "small"),
    }
    return pd.DataFrame(table).to_csv(index=False)


def fitted(table, target, **options):
    return fit_table(table, target, LogisticRegression(), **options)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    file = written(training(), tmp_path_factory.mktemp("training") / "t.csv")
    return fitted(file, "label", categorical="zip")


@pytest.mark.slow
def test_a_point_among_decimal_commas_is_refused(folder, model):
    file = written("grade;size;day;member;zip;weight\ngood;4.200;13/01/2024;no;01234;1,5\n")
    with pytest.raises(InputError, match=r"'4\.200' is unclear"):
        model.predict_table(file)
    assert model.schema.read(file, decimal="comma")["size"][0] == 4200


def days(model, texts, **options):
    rows = pd.DataFrame({"grade": "good", "size": 1, "day": texts, "member": "no", "zip": "01234"})
    found = model.schema.read(rows, **options)["day"]
    return pd.to_datetime(found, unit="D").dt.strftime("%b %d").tolist()


def test_a_date_keeps_its_meaning_whatever_the_other_rows_hold(model):
    assert days(model, ["03/04/2024", "2024-05-06"]) == ["Apr 03", "May 06"]
    assert days(model, ["03/04/2024"], day_first=False) == ["Mar 04"]
    assert days(model, [45583, 45570]) == ["Oct 18", "Oct 05"]
    assert days(model, [20240403.0]) == ["Apr 03"]
    with pytest.warns(ReadingWarning, match="no date"):
        days(model, [20241403.0])
    with pytest.raises(InputError, match="'03/04/2024' could put the day or the month first"):
        days(model, ["03/04/2024", "04/25/2024"])


def test_other_programs_spellings_are_known_categories(model):
    rows = pd.DataFrame({"grade": "good", "size": 1, "day": "13/01/2024", "zip": [1234, 5678]})
    for members in ([True, False], [1, 0], ["TRUE", "No"]):
        found = model.schema.read(rows.assign(member=members))
        assert found[["member", "zip"]].to_numpy().tolist() == [["yes", "01234"], ["no", "05678"]]


def test_a_line_is_predicted_or_named_in_a_warning(folder, model):
    rows = f"{HEADER}\n" + "good,1,13/01/2024,no,01234\n" * 5
    assert len(model.predict_table(written(rows + "average,1,13/01/2024,no,01234\n"))) == 6
    with pytest.warns(ReadingWarning, match="Line 7 holds totals"):
        assert len(model.predict_table(written(rows + "Total,5,,,\n"))) == 5
    with pytest.warns(ReadingWarning, match="Line 2 holds units"):
        assert len(model.predict_table(written(rows.replace("zip", "zip\n,$,,,")))) == 5
    with pytest.warns(ReadingWarning, match="'size', 1 cell"):
        assert (
            len(
                model.predict_table(
                    written(rows.replace("good,1,13/01/2024,no,01234", "poor,big,,,", 1))
                )
            )
            == 5
        )


def test_a_repeated_feature_is_refused(folder, model):
    with pytest.raises(InputError, match="2 columns are called 'size'"):
        model.predict_table(written(f"{HEADER},size\ngood,1,13/01/2024,no,01234,9\n"))


def test_one_row_may_be_a_dict_or_a_series(model):
    row = {"grade": "good", "size": 9, "day": "13/01/2024", "member": "no", "zip": "01234"}
    for source in (row, pd.Series(row), [row]):
        assert model.predict_table(source, np.float32(0.9))["predicted"].tolist() == ["big"]


@pytest.mark.parametrize("above", ["", "Export of May\n\n"])
def test_a_single_column_keeps_its_spaces_and_commas(folder, above):
    cells = ["very good, really", "not good", "so so"] * 20
    table = pd.DataFrame({"the review": cells, "label": ["a", "b", "b"] * 20})
    schema = load_table(table, "label").schema
    for text in (table["the review"].to_csv(index=False), "\n".join(["The Review", *cells])):
        assert schema.read(written(above + text))["the review"].tolist() == cells


@pytest.mark.slow
def test_columns_without_names_go_by_place_in_every_form(folder):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(150, 3)).round(3)
    table = np.column_stack([X[:, 1] > 0, X])
    of_matrix, of_frame = fitted(table, 1, drop=4), fitted(pd.DataFrame(table), "0", drop="3")
    expected = of_matrix.predict_table(table)["p_1"]
    assert ((expected > 0.5) == table[:, 0]).mean() > 0.95
    named = pd.DataFrame(table[:, :3], columns=["column 1", "column 2", "column 3"])
    for rows in (X, X[:, :2], pd.DataFrame(X), named, named.iloc[:, 1:]):
        assert of_matrix.predict_table(rows)["p_1"].to_numpy() == pytest.approx(expected)
    for rows in (X, pd.DataFrame(table[:, :3]), pd.DataFrame(table).drop(columns=0)):
        assert of_frame.predict_table(rows)["p_1"].to_numpy() == pytest.approx(expected)
    one_line = written(",".join(map(str, X[0])))
    assert of_matrix.predict_table(one_line)["p_1"].tolist() == pytest.approx(expected[:1])
