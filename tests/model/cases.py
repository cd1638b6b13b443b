"""Tables whose truth is known, each audited and fitted once."""

from functools import cache

import numpy as np
import pandas as pd
from tests.helpers import blobs

from bnnoise import audit_labels, fit_table


def flipped(labels, share, seed=0):
    rng, (names, codes) = np.random.default_rng(seed), np.unique(labels, return_inverse=True)
    moved = (rng.random(len(codes)) < share) * rng.integers(1, len(names), len(codes))
    return names[(codes + moved) % len(names)]


def mixed(rows, seed):
    """A column of each kind, with true labels."""
    rng, table = np.random.default_rng(seed), blobs(rows, 3, seed=seed)
    words = np.array(["the", "a", "we", "it", "was", "very", "today", "late", "again", "now"])
    return table.assign(
        ref=[f"R{seed}-{row:04}" for row in range(rows)],
        price=[f"${value:,.2f}" for value in rng.uniform(500, 3000, rows)],
        day=(pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(300, size=rows), "D")).date,
        shop=[f"shop {number}" for number in rng.integers(130, size=rows)],
        note=[" ".join([*rng.choice(words, 6), f"about-{label}"]) for label in table["label"]],
    ).astype({"day": str})


@cache
def mixed_audit():
    table = mixed(400, 0)
    return audit_labels(table.assign(label=flipped(table["label"], 0.15)), "label", id="ref")


@cache
def mixed_model(method="mcd"):
    return fit_table(mixed_audit(), method=method)


@cache
def overlapping():
    """Three classes that overlap, a quarter of whose labels are flipped; and new rows."""
    table = blobs(3000, 3, 3.0, seed=1)
    noisy = table.assign(label=flipped(table["label"], 0.25))
    return audit_labels(noisy, "label"), table["label"].to_numpy(), blobs(20_000, 3, 3.0, seed=2)
