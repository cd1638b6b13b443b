import json
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from tests.cells.cases import DAMAGED, damaged, damaged_audit, flagged, patients
from tests.helpers import HOSTILE

from bnnoise import InputError, audit_cells, audit_labels, correct_cells, load_audit


def test_no_label_is_overwritten_because_of_a_cell():
    audit, without = damaged_audit(), audit_labels(damaged(), "risk", id="pid", cells=False)
    assert (without.corrected["label_source"][:46] == "model").any()
    assert (audit.corrected["label_source"][:46] == "given").all() and audit.changed_labels > 20
    pd.testing.assert_frame_equal(audit.corrected.iloc[:, :8], damaged().iloc[:, :8])
    glucose = flagged(audit).xs("glucose", level="column")
    explained = glucose.index[glucose["reason"].str.contains("label looks odd")]
    assert len(explained) >= 3 and set(patients()["risk"][explained]) == {"high"}
    assert "the cell explains an odd label" in audit.summary()
    assert without.cell_audit is None and without.cells.empty and "cells" not in without.summary()


def test_a_review_still_corrects_such_a_row_and_its_models_do_not():
    audit, truth = damaged_audit(), patients()["risk"]
    rows = np.r_[0, 100:200]
    answers = pd.DataFrame({"row": rows + 1, "true_label": truth[rows]})
    answers.loc[0, "true_label"] = {"high": "low", "low": "high"}[truth[0]]
    sources = audit.with_answers(answers).corrected["label_source"]
    assert sources[0] == "review" and (sources[1:46] == "given").all()


def test_cells_is_a_table_and_still_the_released_method():
    audit = damaged_audit()
    assert audit.cells(np.array([0]))[0][0] == ("pid", "P0000")
    assert type(audit.cells.head()) is pd.DataFrame
    pd.testing.assert_frame_equal(audit.cells, audit_cells(damaged(), "risk", id="pid").cells)


def test_the_gains_put_the_harmful_correction_first():
    table = patients()
    table.loc[:119, "glucose"] = (table["glucose"] / 18).round(1)
    table.loc[120:239, "height"] /= 100
    gains = audit_labels(table, "risk", id="pid").gains.set_index("column")
    # Glucose in mmol/L looks low, so about 40% of its 15% of the rows are predicted wrongly.
    assert gains.index[0] == "glucose" and 0.02 < gains["gain"].iloc[0] < 0.09
    assert gains.loc[["height", "risk"], "gain"].max() < 0.01


@pytest.mark.slow
def test_a_numeric_target_is_not_replaced_beside_a_wrong_cell():
    table = damaged().drop(columns="risk").assign(dose=patients()["glucose"] * 3.0)
    table["dose"] += np.random.default_rng(0).normal(0, 3, len(table)).round(1)
    table.loc[100::20, "dose"] *= 10
    audit = audit_labels(table, "dose", id="pid")
    assert (audit.corrected["label_source"][DAMAGED["glucose"]] == "given").all()
    assert audit.changed_labels >= 30 and audit.gains["correct"][0] == "labels"
    assert "per cent less error" in audit.summary()


@pytest.mark.slow
def test_the_command_writes_the_cells_and_a_folder_keeps_them(store, command):
    damaged().to_csv("t.csv", index=False)
    audit = ["audit", "t.csv", "--target", "risk", "--id", "pid"]
    status, said = command(*audit, "--max-wrong", "0.02")
    assert status == 3 and "cells, another unit" in said and "Failed: at least" in said
    saved, loaded = pd.read_csv("audit/cells.csv"), load_audit()
    assert saved["row"].tolist() == loaded.cells["row"].tolist() and len(saved) > 50
    figures = json.loads(Path("audit/audit.json").read_text())["cells"]
    assert figures["wrong"] == len(flagged(loaded)) and figures["checked"] == 5600
    assert "What to clean first" in Path("audit/report.html").read_text()

    status, said = command(*audit, "--no-cells", "--max-wrong", "0.2")
    assert status == 0 and "Passed" in said and pd.read_csv("audit/cells.csv").empty
    with pytest.raises(SystemExit):
        command(*audit, "--max-wrong", "10")
    assert command("cells", "t.csv", "--out", "audit")[0] == 2


@pytest.mark.slow
def test_only_accepted_cells_change_and_no_file_is_overwritten(folder, command, browser):
    table = damaged().rename(columns={"height": HOSTILE})
    table.to_csv("t.csv", sep=";", index=False)
    status, said = command("cells", "t.csv", "--id", "pid")
    assert status == 0 and said.endswith("cells t.csv --id pid --accept cells/cells.csv\n")
    browser.goto((folder / "cells/report.html").as_uri())
    assert HOSTILE in browser.inner_text("body") and not browser.errors

    accept = ["cells", "t.csv", "--accept", "cells/cells.csv"]
    assert "Add a column called accept" in command(*accept)[1]
    sheet = pd.read_csv("cells/cells.csv", dtype=str)
    sheet["accept"] = np.where(
        sheet["column"].str.contains("script") & (sheet["p_wrong"].astype(float) > 0.9), "Yes", ""
    )
    sheet.to_csv("cells/cells.csv", index=False)
    assert command(*accept)[1].endswith("Changed 8 cells, and wrote cells/corrected_cells.csv.\n")
    corrected = pd.read_csv("cells/corrected_cells.csv", sep=";").set_axis(list(damaged()), axis=1)
    pd.testing.assert_frame_equal(corrected, damaged().assign(height=patients()["height"]))
    assert "Kept cells.csv" in command("cells", "t.csv")[1]


def line(row, column, value, expected, **more):
    return pd.DataFrame(
        [{"row": row, "column": column, "value": value, "expected": expected} | more]
    )


def test_a_frames_types_and_index_survive_a_correction():
    table = pd.DataFrame(
        {
            "count": [1, 690],
            "kind": pd.Categorical(["a", "somker"]),
            "day": pd.to_datetime(["2024-01-01", "1924-01-02"]),
            "flag": [True, True],
        },
        index=["x", "y"],
    )
    lines = pd.concat(
        [
            line(2, "Count", "690", "69"),
            line(2, "kind", "somker", "smoker"),
            line(2, "day", "1924-01-02 00:00:00", "2024-01-02"),
            line(2, "flag", "True", "False"),
        ]
    )
    corrected = correct_cells(table, lines)
    assert corrected.loc["y"].tolist() == [69, "smoker", pd.Timestamp("2024-01-02"), False]
    assert (
        corrected.dtypes.astype(str).equals(table.dtypes.astype(str)) and table["count"]["y"] == 690
    )
    pd.testing.assert_frame_equal(correct_cells(corrected, lines.head(2)), corrected)
    assert correct_cells(table, line(2, "count", "690", "6.9"))["count"].tolist() == [1, 6.9]
    assert correct_cells(table, line(2, "count", "690", ""))["count"].isna().tolist() == [
        False,
        True,
    ]
    pd.testing.assert_frame_equal(correct_cells(table, lines.head(0)), table)


@pytest.mark.parametrize(
    ("cells", "text", "value", "dtype"),
    [
        (pd.Series([True, True, None]), "False", False, "object"),
        (pd.Series([date(2024, 1, 1)] * 2), "2024-03-01", date(2024, 3, 1), "object"),
        (pd.Series([1, 2], dtype="category"), "7", 7, "category"),
        (pd.Series([1, 2], dtype="uint8"), "170", 170, "uint8"),
        (pd.Series([1, 2], dtype="int16"), "45000", 45000, "float64"),
    ],
)
def test_a_correction_becomes_the_columns_kind_of_value(cells, text, value, dtype):
    corrected = correct_cells(cells.to_frame("x"), line(1, "x", str(cells[0]), text))["x"]
    assert corrected[0] == value and corrected[1] == cells[1] and corrected.dtype == dtype


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (line(1, "age", "690", "69"), "has changed since it was checked"),
        (line(3, "age", "690", "69"), "no row '3'"),
        (line(2, "years", "690", "69"), "no column 'years'"),
        (line(2, "age", "690", "old"), "does not suit"),
        (line(2, "age", "690", "69", accept="maybe"), "Put yes or no"),
        (pd.concat([line(2, "age", "690", "69"), line(2, "age", "690", "70")]), "accepted twice"),
        (line(2, "age", "690", "69").drop(columns="value"), "lacks 'value'"),
    ],
)
def test_a_line_that_does_not_fit_the_table_is_refused(lines, message):
    with pytest.raises(InputError, match=message):
        correct_cells(pd.DataFrame({"age": [40, 690]}), lines)
