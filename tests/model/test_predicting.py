import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tests.helpers import blobs
from tests.model.cases import mixed, mixed_model

from bnnoise import InputError, ReadingWarning, fit_table

pytestmark = pytest.mark.filterwarnings("ignore:In column 'shop'")
NEW = mixed(120, 1)


def assert_same(found, expected):
    found, expected = (
        each.drop(columns="row").reset_index(drop=True) for each in (found, expected)
    )
    pd.testing.assert_frame_equal(found, expected, atol=1e-5)


def test_each_row_gets_its_class_by_name_and_its_doubts():
    found = mixed_model().predict_table(NEW.drop(columns="label"))
    chances = ["p_c0", "p_c1", "p_c2"]
    doubts = ["epistemic", "set", "unfamiliar", "unfamiliar_reason"]
    assert list(found) == ["row", "id", "predicted", *chances, *doubts]
    assert (found["id"].tolist(), found["row"].tolist()) == (list(NEW["ref"]), [*range(1, 121)])
    assert (found["predicted"] == NEW["label"]).mean() > 0.9
    assert found[chances].sum(axis=1).to_numpy() == pytest.approx(1)
    assert (found[chances].idxmax(axis=1) == "p_" + found["predicted"]).all()
    assert (found["set"].str[0] == found["predicted"]).all()
    assert found["epistemic"].between(0, np.log(3), inclusive="neither").all()


@pytest.mark.slow
@pytest.mark.parametrize("method", ["mcd", "noise_aware"])
@settings(max_examples=10)
@given(rows=st.lists(st.integers(0, 119), min_size=1, max_size=8))
def test_a_rows_result_does_not_depend_on_the_others(method, rows):
    model = mixed_model(method)
    assert_same(model.predict_table(NEW.iloc[rows]), model.predict_table(NEW).iloc[rows])


@pytest.mark.parametrize("suffix", ["csv", "csv.gz", "parquet", "xlsx", "jsonl"])
def test_a_file_in_another_form_and_in_parts_reads_as_the_training_file(
    tmp_path, suffix, monkeypatch
):
    expected, file = mixed_model().predict_table(NEW), tmp_path / f"new.{suffix}"
    monkeypatch.setattr("bnnoise.data.io.chunks.CHUNK_ROWS", 50)
    monkeypatch.setattr("bnnoise.data.io.chunks.CHUNK_CELLS", 500)
    table = NEW.drop(columns="label").assign(colour=NEW["colour"].str.upper(), extra=1)
    table = table.iloc[:, ::-1].rename(columns=str.upper)
    {
        "parquet": table.to_parquet,
        "xlsx": lambda to: table.to_excel(to, index=False),
        "jsonl": lambda to: table.to_json(to, orient="records", lines=True),
    }.get(suffix, lambda to: table.to_csv(to, sep=";", decimal=",", index=False))(file)
    parts = list(mixed_model().predict_chunks(file))
    assert len(parts) > 2 and list(pd.concat(parts)["row"]) == list(expected["row"])
    assert_same(pd.concat(parts), expected)


def test_a_missing_column_is_refused_by_name():
    with pytest.raises(InputError, match="'price' is missing"):
        mixed_model().predict_table(NEW.drop(columns="price"))
    with pytest.raises(InputError, match="no rows"):
        mixed_model().predict_table(NEW[:0])


@pytest.mark.parametrize("coverage", [0, 1, 90, float("nan"), "0.9", True])
def test_a_coverage_is_a_share(coverage):
    with pytest.raises(InputError, match="between 0 and 1"):
        mixed_model().predict_table(NEW, coverage)


def test_unseen_categories_are_counted_over_all_parts(monkeypatch):
    monkeypatch.setattr("bnnoise.data.io.chunks.CHUNK_ROWS", 50)
    table = NEW.assign(colour=np.where(NEW.index % 20 == 0, "mauve", NEW["colour"]))
    with pytest.warns(ReadingWarning, match=r"'colour', 6 cells hold.*'mauve'"):
        found = mixed_model().predict_table(table)
    assert found["unfamiliar"][::20].all()


@pytest.mark.parametrize(
    "change", [{"x0": 30}, {"day": "1999-01-01"}, {"note": "völlig anderes Gespräch über Fußball"}]
)
def test_rows_unlike_the_training_rows_are_flagged(change):
    assert mixed_model().predict_table(NEW)["unfamiliar"].mean() < 0.05
    assert mixed_model().predict_table(NEW.assign(**change))["unfamiliar"].all()


def test_files_without_a_header_go_by_place_with_or_without_labels(folder):
    table = blobs()[["label", "x0", "x1", "x2", "colour"]]
    table.to_csv("bare.csv", index=False, header=False)
    table.drop(columns="label").to_csv("new.csv", index=False, header=False)
    table[["x0", "x1"]].to_csv("short.csv", index=False, header=False)
    model = fit_table("bare.csv", 1, "boosting")
    found = model.predict_table("new.csv")
    assert (found["predicted"] == table["label"]).mean() > 0.95
    assert_same(model.predict_table("bare.csv"), found)
    with pytest.raises(InputError, match="needs 5, or 4 without the labels"):
        model.predict_table("short.csv")
