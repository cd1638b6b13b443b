"""The rows of a table that are most like a given one."""

import numpy as np
import pandas as pd

from bnnoise.audit.reasons.columns import Vectors, Words
from bnnoise.audit.reasons.prepared import Prepared, prepare
from bnnoise.audit.reasons.written import rounded, shortened, written
from bnnoise.audit.shared import AuditLike
from bnnoise.errors import InputError

# This share of the weight is spread evenly over the columns. The rest follows their importance, or
# a table with many useless columns would have no meaningful neighbours.
_EVEN_WEIGHT = 0.25
_MOST_COMPARED_COLUMNS = 500
_MOST_SHOWN_COLUMNS, _LONGEST_TEXT, _LONGEST_CELL = 4, 200, 40


def similar_rows(audit: AuditLike, position: int, count: int = 5) -> pd.DataFrame:
    """Return the rows whose features are most like those of one row, the most similar first.

    Parameters
    ----------
    audit : Audit
        The audit. Its first call prepares the table, and later calls take milliseconds.
    position : int
        The row's position in `audit.dataset`.
    count : int, default=5
        The number of rows. There are none if the table has no features.

    Returns
    -------
    DataFrame
        The columns `row`, `id` (if the table has ids), `label` (as given), `similarity` (1 for
        equal features, and 0 for rows as different as two random ones) and `content`.
    """
    if not isinstance(count, int | np.integer) or count < 1:
        raise InputError("The number of similar rows must be a whole number, at least 1.")
    data, prepared = audit.dataset, prepare(audit)
    weights = _weights(prepared)
    positions, distances = _nearest(audit, prepared, weights, position, count)
    shown = _shown_columns(prepared, weights)
    columns = {"row": data.rows[positions]}
    if data.ids is not None:
        columns["id"] = data.ids[positions]
    columns["label"] = labels = data.labels[positions]
    if data.classes:
        columns["label"] = pd.array([data.classes[label] for label in labels], str)
    columns["similarity"] = (1 - distances.astype(float)).clip(0, 1)
    columns["content"] = pd.array([_content(audit, shown, each) for each in positions], str)
    return pd.DataFrame(columns)


def _weights(prepared: Prepared) -> dict[str, float]:
    """Return the weight of each compared column, the heaviest first. They add up to 1."""
    importance = prepared.forest.importance if prepared.forest else {}
    names = sorted(prepared.parts, key=lambda name: -importance.get(name, 0))
    names = names[:_MOST_COMPARED_COLUMNS]
    even = _EVEN_WEIGHT / max(1, len(names))
    weights = {name: even + (1 - _EVEN_WEIGHT) * importance.get(name, 0) for name in names}
    total = sum(weights.values())
    return {name: weight / total for name, weight in weights.items()}


def _nearest(
    audit: AuditLike, prepared: Prepared, weights: dict[str, float], position: int, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the positions of the nearest other rows, and their distances."""
    if not weights:
        return np.empty(0, int), np.empty(0)
    positions = prepared.samples.pool
    distances = np.zeros(len(positions), np.float32)
    for name, weight in weights.items():
        for part in prepared.parts[name]:
            distances += weight / len(prepared.parts[name]) * part.distances(position)
    if len(positions) < len(audit.dataset):
        # Only a sample was searched, but a row's exact copies are too telling to miss.
        hashes = audit.dataset.row_hashes
        copies = np.setdiff1d(np.flatnonzero(hashes == hashes[position])[: count + 1], positions)
        positions = np.append(positions, copies)
        distances = np.append(distances, np.zeros(len(copies)))
    is_other = positions != position
    positions, distances = positions[is_other], distances[is_other]
    count = min(count, len(positions))
    near = np.flatnonzero(distances <= np.partition(distances, count - 1)[count - 1])
    near = near[np.argsort(distances[near], kind="stable")[:count]]
    return positions[near], distances[near]


def _shown_columns(prepared: Prepared, weights: dict[str, float]) -> dict[str, int]:
    """Choose the columns that stand for a row, each with the most characters that it may take."""
    readable = [name for name in weights if not isinstance(prepared.parts[name][0], Vectors)]
    return {
        name: _LONGEST_TEXT if isinstance(prepared.parts[name][0], Words) else _LONGEST_CELL
        for name in readable[:_MOST_SHOWN_COLUMNS]
    }


def _content(audit: AuditLike, shown: dict[str, int], position: int) -> str:
    cells = {
        name: shortened(rounded(written(audit.original, name, position)), most)
        for name, most in shown.items()
    }
    if file := audit.original.image_name(position):
        return "; ".join([file, *(f"{name}: {text}" for name, text in cells.items())])
    if list(shown.values()) == [_LONGEST_TEXT]:
        return "".join(cells.values())
    return "; ".join(f"{name}: {text}" for name, text in cells.items())
