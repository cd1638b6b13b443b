"""A table of patients whose wrong cells are known."""

from functools import cache

import numpy as np
import pandas as pd
from tests.model.cases import flipped

from bnnoise import audit_labels


def patients(rows=800, seed=0):
    rng = np.random.default_rng(seed)
    age, height = rng.integers(20, 85, rows), rng.normal(171, 9, rows).round()
    systolic = rng.normal(108 + 0.4 * age, 11).round()
    glucose = rng.lognormal(4.6, 0.2, rows).round()
    danger = (glucose - 100) / 20 + (age - 52) / 30 + rng.normal(0, 0.15, rows)
    return pd.DataFrame(
        {
            "pid": [f"P{row:04}" for row in range(rows)],
            "age": age,
            "height": height,
            "weight": rng.normal(height - 97, 9).round(1),
            "systolic": systolic,
            "diastolic": rng.normal(0.6 * systolic, 5).round(),
            "glucose": glucose,
            "smoking": rng.choice(["never", "former", "smoker"], rows),
            "risk": np.where(danger > 0, "high", "low"),
        }
    )


# The positions of the damaged rows, by column.
DAMAGED = {
    "glucose": range(0, 20),
    "height": range(20, 28),
    "age": range(28, 31),
    "systolic": range(31, 43),
    "smoking": range(43, 46),
}


def damaged():
    table, rows = patients(), {name: list(each) for name, each in DAMAGED.items()}
    table.loc[rows["glucose"], "glucose"] = (table["glucose"] / 18).round(1)
    table.loc[rows["height"], "height"] /= 100
    table.loc[rows["age"], "age"] *= 10
    pressures = table.loc[rows["systolic"], ["diastolic", "systolic"]].to_numpy()
    table.loc[rows["systolic"], ["systolic", "diastolic"]] = pressures
    table.loc[rows["smoking"], "smoking"] = "somker"
    table.loc[100:, "risk"] = flipped(table["risk"][100:], 0.1)
    return table


@cache
def damaged_audit():
    return audit_labels(damaged(), "risk", id="pid")


def flagged(found):
    """The probably wrong cells, by position and column."""
    cells = found.cells[found.cells["p_wrong"] > 0.5]
    return cells.assign(position=cells["row"] - 1).set_index(["position", "column"])
