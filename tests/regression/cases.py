import numpy as np
import pandas as pd

NOISE = 5.0


def flats(rows=300, wrong=0.0, seed=0):
    """A table whose price is a line in its area, and the true prices. Errors are 60 to 300 off."""
    rng = np.random.default_rng(seed)
    area, town = rng.uniform(30, 120, rows).round(1), rng.choice(["north", "south"], rows)
    truth = (400 + 3 * area + 40 * (town == "south") + rng.normal(0, NOISE, rows)).round(1)
    errors = rng.uniform(60, 300, rows) * rng.choice([-1, 1], rows)
    price = (truth + errors * (rng.permutation(rows) < wrong * rows)).round(1)
    names = [f"F{number}" for number in range(rows)]
    return pd.DataFrame({"flat": names, "area": area, "town": town, "price": price}), truth


def line(rows=400, seed=0, outliers=0.0):
    """Standardised inputs, a target with noise of size 2 and any outliers, and its expectation."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 2))
    expected = 50 + X @ [10.0, -4.0]
    y = expected + rng.normal(0, 2, rows)
    return X, y + (rng.permutation(rows) < outliers * rows) * rng.normal(20, 40, rows), expected


def filled(sheet, truth):
    return sheet.assign(true_label=truth[sheet["row"] - 1])


def rmse(first, second):
    return float(np.sqrt(np.mean((np.asarray(first) - second) ** 2)))
