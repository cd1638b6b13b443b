import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tests.cells.cases import DAMAGED, damaged, damaged_audit, flagged, patients

from bnnoise import InputError, audit_cells, correct_cells, load_table
from bnnoise.cells.models.marginal import last_place


@pytest.mark.parametrize(
    ("column", "words"),
    [
        ("glucose", "multiplied by 18"),
        ("height", "multiplied by 100"),
        ("age", "decimal point may have slipped"),
        ("systolic", "exchanged with 'diastolic'"),
        ("smoking", "typo of the far more common 'smoker'"),
    ],
)
def test_each_usual_cause_is_found_and_named(column, words):
    found = flagged(damaged_audit()).xs(column, level="column")
    assert set(found.index) <= set(DAMAGED[column]) and len(found) >= 0.85 * len(DAMAGED[column])
    assert found["reason"].str.contains(words).mean() >= 0.9
    if column == "smoking":
        assert set(found["expected"]) == {"smoker"}
    else:
        right = patients()[column][found.index]
        assert np.median(np.abs(found["expected"].astype(float) - right)) <= 1


def test_the_lower_bound_is_below_the_truth_and_above_nothing():
    wrong = (damaged() != patients()).drop(columns=["pid", "risk"]).to_numpy().mean()
    assert 0 < damaged_audit().cell_audit.lower_bound <= wrong
    clean = audit_cells(patients(), "risk", id="pid")
    assert clean.lower_bound == 0 and not len(flagged(clean))
    assert clean.headline == "None of the 5,600 cells is more likely wrong than not."


def test_a_file_needs_no_target_and_keeps_its_way_of_writing_numbers(folder):
    table = damaged()[["pid", "weight", "height"]]
    table.loc[5, "weight"] = 10 * 71.3
    table.to_csv("t.csv", sep=";", decimal=",", index=False)
    found = audit_cells("t.csv")
    assert list(found.cells) == ["row", "column", "value", "expected", "p_wrong", "reason"]
    assert found.cells["p_wrong"].is_monotonic_decreasing
    assert flagged(found).loc[(5, "weight"), ["value", "expected"]].tolist() == ["713,0", "71,3"]


def test_a_value_that_only_the_other_columns_give_away():
    rng = np.random.default_rng(0)
    radius = rng.uniform(1, 9, 600)
    table = pd.DataFrame(
        {"radius": radius, "area": radius**2, "edge": 6 * radius, "mass": radius**3}
    )
    table = (table * rng.normal(1, 0.02, table.shape)).round(2)
    rows = np.argsort(radius)[np.r_[0:60:10, 540:600:10]]
    table.loc[rows, "area"] = table["area"][rows[::-1]].to_numpy()
    assert set(flagged(audit_cells(table)).index) == {(row, "area") for row in rows}


def test_rare_values_and_heavy_tails_are_not_wrong():
    rng, rows = np.random.default_rng(1), 1500
    is_truck = rng.random(rows) < 0.04
    table = pd.DataFrame(
        {
            "income": rng.lognormal(3, 2, rows).round(2),
            "claims": (10 + 10 * rng.pareto(1, rows)).round(),
            "gain": np.where(rng.random(rows) < 0.9, 0, rng.lognormal(7, 1, rows).round(-1)),
            "signed": [float(f"{each:.5g}") for each in rng.normal(0, 3, rows)],
            "vehicle": np.where(is_truck, "truck", "car"),
            "mass": (np.where(is_truck, 15_000, 1500) * rng.lognormal(0, 0.15, rows)).round(),
            "hours": np.where(rng.random(rows) < 0.02, 37.5, rng.choice([20, 35, 40, 45], rows)),
            "dose": rng.choice([50, 100, 500, 1000], rows, p=[0.45, 0.45, 0.08, 0.02]),
            "code": [f"A{number}" for number in rng.zipf(2, rows)],
            "pain": rng.choice(["typical", "atypical", "none"], rows, p=[0.6, 0.01, 0.39]),
            "land": rng.choice(["Iran", "Iraq", "Peru", "Fiji"], rows, p=[0.6, 0.01, 0.38, 0.01]),
        }
    )
    found = audit_cells(table)
    assert len(flagged(found)) <= 3 and found.lower_bound == 0


def test_many_cells_in_another_unit_do_not_vouch_for_each_other():
    table = patients()[["height", "weight", "age"]]
    table.loc[:159, "height"] /= 100
    assert set(flagged(audit_cells(table)).index) == {(row, "height") for row in range(160)}


def test_one_gross_error_that_recurs_and_a_lone_column():
    table = patients()[["height"]]
    table.loc[:5, "height"] = 1.8
    assert flagged(audit_cells(table))["expected"].tolist() == ["180"] * 6


def test_a_duration_is_expected_as_a_duration():
    waits = pd.Series(pd.to_timedelta(np.random.default_rng(0).normal(3000, 300, 300).round(), "s"))
    table = pd.DataFrame({"visit": "first", "wait": waits.mask(waits.index == 7, 60 * waits)})
    corrected = correct_cells(table, audit_cells(table).cells.head(1))
    assert corrected["wait"].equals(waits)


def test_a_related_word_or_a_common_blank_is_not_probably_wrong():
    table = visits().assign(trend=["decrease", *["increase"] * 319])
    table.loc[table.index % 8 > 3, "town"] = ""
    assert not len(flagged(audit_cells(table)))


def visits():
    rng, shop = np.random.default_rng(0), np.repeat(np.arange(40), 8)
    towns = np.array([f"town {number}" for number in range(20)], object)
    table = pd.DataFrame({"shop": [f"S{each}" for each in shop], "town": towns[shop // 2]})
    return table.assign(phone=5000 + 7 * shop, spent=rng.integers(20, 90, len(shop))).astype(str)


def test_cells_that_contradict_their_key():
    table = visits()
    table.loc[3, "town"], table.loc[20, "phone"], table.loc[50, "town"] = "town 11", "50x4", ""
    # Here the key is wrong, and not the two cells that then contradict it.
    table.loc[100, "shop"] = "S30"
    found = flagged(audit_cells(table))
    assert found["expected"].to_dict() == {
        (3, "town"): "town 0",
        (20, "phone"): "5014",
        (50, "town"): "town 3",
        (100, "shop"): "S12",
    }
    assert "with the same" in found.loc[(3, "town"), "reason"]


def test_a_group_serves_as_a_key():
    table = visits()[["shop", "town", "spent"]]
    table.loc[3, "town"] = "town 11"
    (reason,) = flagged(audit_cells(table, group="shop"))["reason"]
    assert reason == "7 rows with the same 'shop' have 'town 0'."


def test_codes_and_garbled_numbers_but_no_deliberate_words():
    cells = patients()["weight"].astype(str)
    cells[:6] = ["-999", "-999", "7O.5", "<40", "unknown", ""]
    found = flagged(audit_cells(cells.to_frame()))
    assert sorted(found.index.get_level_values("position")) == [0, 1, 2]


def test_a_wrong_label_is_not_blamed_on_a_cell():
    table = patients()
    table["flag"] = table["risk"] == "high"
    table["score"] = np.random.default_rng(0).normal(50 + 40 * table["flag"], 3).round()
    table.loc[::10, "risk"] = table["risk"][::10].map({"high": "low", "low": "high"})
    assert not len(flagged(audit_cells(table, "risk", id="pid")))


@pytest.mark.slow
def test_a_large_table_gives_the_same_with_workers_and_beyond_the_training_rows(monkeypatch):
    monkeypatch.setattr("bnnoise.cells.models.judging.MOST_TRAINING_ROWS", 300)
    monkeypatch.setattr("bnnoise.cells.models.judging._CHUNK_ROWS", 300)
    table = damaged().sample(frac=1, random_state=0, ignore_index=True)
    alone = audit_cells(table, "risk")
    assert set(table.index[table["height"] < 3]) == set(flagged(alone).xs("height", level=1).index)
    monkeypatch.setattr("bnnoise.cells.models.judging.MANY_CELLS", 0)
    monkeypatch.setattr("bnnoise.cells.models.fitting.MANY_CELLS", 0)
    from bnnoise.audit.cells.run import checked_cells
    from bnnoise.parallel import allow_workers

    with allow_workers(2, fork=True):
        pd.testing.assert_frame_equal(checked_cells(table, "risk", 0, {}).cells, alone.cells)


NUMBERS = [0.0, 1.0, -1.0, 0.5, 1e-200, 1e200, 1e12, -999.0, np.nan]


@pytest.mark.filterwarnings("error::RuntimeWarning")
@settings(max_examples=25)
@given(
    st.lists(st.lists(st.sampled_from(NUMBERS), min_size=1, max_size=4), min_size=1, max_size=3),
    st.sampled_from([1, 5, 40, 90]),
)
def test_any_small_table_gives_probabilities(choices, rows):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({f"x{at}": rng.choice(each, rows) for at, each in enumerate(choices)})
    table["word"] = rng.choice(["apple", "pear", None], rows, p=[0.8, 0.1, 0.1])
    table.loc[0, "word"] = "appel"
    found = audit_cells(table)
    assert found.cells["p_wrong"].between(0.01, 1).all() and 0 <= found.lower_bound < 1
    assert not found.cells.duplicated(["row", "column"]).any()


def test_the_last_place_of_a_number():
    numbers = np.array([37.5, 1200.0, 0.003, -7.0, 0.1 + 0.2])
    assert last_place(numbers) == pytest.approx([0.1, 100, 0.001, 1, 0.1])


def test_bad_input_is_refused():
    wide = pd.DataFrame(np.random.default_rng(0).random((12, 501))).add_prefix("x")
    for table, options, message in [
        (wide, {}, "up to 500 columns, and this has 501"),
        (patients(50), {"seed": -1}, "seed must be"),
        (patients(50), {"id": "nothing"}, "no column 'nothing'"),
        (patients(50).head(0), {}, "no rows"),
        (load_table(patients(50), "risk"), {"drop": "age"}, "read already"),
    ]:
        with pytest.raises(InputError, match=message):
            audit_cells(table, **options)
