"""Writes tables whose labels are right by construction, but which no model can fully learn.

    python benchmarks/generated_tables.py FOLDER

They test whether the audit takes overlap between classes, or its own models' errors, for noise.
"""

import argparse
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

Rng = np.random.Generator
Table = tuple[np.ndarray, np.ndarray]


def clusters(rng: Rng, shares: list[float], columns: int, apart: float, each: int = 1) -> Table:
    """Normal clusters, `each` a class, whose centres lie about `apart` deviations apart."""
    labels = rng.choice(len(shares), 4000, p=np.divide(shares, sum(shares)))
    centres = rng.normal(0, apart / np.sqrt(2 * columns), (len(shares), each, columns))
    own = centres[labels, rng.integers(each, size=len(labels))]
    return own + rng.normal(size=own.shape), labels


def grades(rng: Rng, shares: list[float], hidden: float) -> Table:
    """Ordered classes of a score, whose part that the features miss has the deviation `hidden`."""
    X = rng.normal(size=(5000, 6))
    score = X[:, 0] + np.sin(2 * X[:, 1]) + X[:, 2] * X[:, 3] / 2 + rng.normal(0, hidden, len(X))
    edges = np.quantile(score, np.cumsum(shares)[:-1] / sum(shares))
    return X, np.digitize(score, edges)


def board(rng: Rng) -> Table:
    """Eighteen classes that follow exactly from three pieces' squares, by an intricate rule."""
    X = rng.integers(8, size=(6000, 6))
    first, second, third = X[:, :2], X[:, 2:4], X[:, 4:]
    from_edge = np.minimum(third, 7 - third).sum(1)
    steps = np.abs(first - third).max(1) + 2 * from_edge + np.abs(second - third).min(1) % 3
    return X, np.unique(steps.clip(2, 19), return_inverse=True)[1]


def chequers(rng: Rng) -> Table:
    """Two classes in a chequered pattern with blurred edges, beside four useless columns."""
    X = rng.uniform(-2, 2, (4000, 6))
    return X, np.floor(X[:, :2] / 2 * 1.5 + rng.normal(0, 0.1, (len(X), 2))).sum(1) % 2


def ring(rng: Rng) -> Table:
    """A narrow class within a wide one, so that the narrow one has no unambiguous rows."""
    labels = rng.integers(2, size=4000)
    return rng.normal(size=(len(labels), 8)) * (1 + labels[:, None]), labels


FALLING = (1 / np.arange(1, 19)).tolist()
TABLES: dict[str, Callable[[Rng], Table]] = {
    "two-close": lambda rng: clusters(rng, [1, 1], 10, 2.5),
    "two-unequal": lambda rng: clusters(rng, [6, 1], 10, 3.5, each=2),
    "two-lumpy": lambda rng: clusters(rng, [2, 1], 5, 4.5, each=5),
    "four-close": lambda rng: clusters(rng, [1, 1, 1, 1], 20, 3),
    "eighteen-even": lambda rng: clusters(rng, [1] * 18, 12, 5),
    "eighteen-falling": lambda rng: clusters(rng, FALLING, 12, 5, each=2),
    "five-grades": lambda rng: grades(rng, [8, 5, 3, 2, 1], 0.4),
    "eighteen-grades": lambda rng: grades(rng, [1] * 18, 0.1),
    "board": board,
    "chequers": chequers,
    "ring": ring,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    for name, make in TABLES.items():
        X, labels = make(np.random.default_rng(args.seed))
        table = pd.DataFrame(X.round(4)).add_prefix("x")
        table["class"] = [f"c{int(label):02}" for label in labels]
        table.to_csv(args.folder / f"{name}.csv", index=False)


if __name__ == "__main__":
    main()
