"""A table's history as named arrays, for the saved state and for a file of its own."""

import json
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from bnnoise.audit.review.history import History, Version, relabelled_rows
from bnnoise.audit.review.tolerance import EXACT
from bnnoise.output.folders import replacing

_ROW_ARRAYS = "numbers", "keys", "batches", "labels", "fingerprints"


def to_arrays(history: History) -> dict[str, np.ndarray]:
    """Return a history's arrays. A table in its first version needs none."""
    if not history.earlier:
        return {}
    described = {
        "table": history.table,
        "classes": history.classes,
        "class_count": history.class_count,
        "batch_order": history.batch_order,
        "renamed": history.renamed,
        "of_numbers": history.tolerance is not None,
        "earlier_tables": history.earlier_tables,
        "earlier": [each.name for each in history.earlier],
    }
    arrays = {name: getattr(history, name) for name in _ROW_ARRAYS} | {
        "described": np.frombuffer(json.dumps(described).encode(), np.uint8),
        "earlier_labels": np.array([each.labels for each in history.earlier]),
        "earlier_p_wrong": np.array([each.p_wrong for each in history.earlier]),
        "earlier_positions": np.array([each.positions for each in history.earlier], np.int32),
        "relabelled": history.relabelled.reset_index().to_numpy(float).T,
    }
    return {f"history.{name}": array for name, array in arrays.items()}


def from_arrays(arrays: Mapping[str, np.ndarray]) -> History | None:
    """Return the history among some arrays, or `None` if they have none.

    The tolerance is the audit's own, and is not among them.
    """
    if "history.described" not in arrays:
        return None
    described = json.loads(arrays["history.described"].tobytes())
    parts = (arrays[f"history.earlier_{name}"] for name in ("labels", "p_wrong", "positions"))
    return History(
        table=described["table"],
        classes=tuple(described["classes"]),
        class_count=described["class_count"],
        batch_order=tuple(described["batch_order"]),
        earlier=tuple(map(Version, described["earlier"], *parts)),
        earlier_tables=tuple(described["earlier_tables"]),
        renamed=described["renamed"],
        tolerance=EXACT if described.get("of_numbers") else None,
        relabelled=relabelled_rows(*arrays["history.relabelled"]),
        **{name: arrays[f"history.{name}"] for name in _ROW_ARRAYS},
    )


def keep(history: History, folder: Path) -> None:
    """Write a history to a file that is named for its table, in place of its earlier versions'.

    The record names rows by the keys in it, so it must outlast the audit's saved state.
    """
    if arrays := to_arrays(history):
        folder.mkdir(exist_ok=True)
        with replacing(folder / f"{history.table}.history.npz") as draft:
            np.savez(draft, allow_pickle=False, **arrays)
        for table in set(history.earlier_tables) - {history.table}:
            (folder / f"{table}.history.npz").unlink(missing_ok=True)


def kept(table: str, folder: Path) -> History | None:
    """Return the history that `keep` wrote for a table, if there is one."""
    path = folder / f"{table}.history.npz"
    if not path.is_file():
        return None
    with np.load(path, allow_pickle=False) as arrays:
        return from_arrays(arrays)
