"""Which to clean first: what a model should gain from right labels, or from a column's right cells.

A forest is cross-validated on the table as it is and as the audit would correct it. Its accuracy is
measured against the given labels, which the audit has not touched, and then scaled up by the share
of a difference that survives their noise.
"""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from bnnoise.audit.shared import AuditLike
from bnnoise.cells.findings import CellFindings
from bnnoise.data.encoders.encoder import Encoder
from bnnoise.data.splitting import grouped_positions
from bnnoise.parallel import one_thread

LABELS = "labels"
_MOST_ROWS, _FOLDS, _TREES, _MOST_COLUMNS = 3000, 3, 20, 30
_LEAST_SIGNAL = 0.2


def gains(audit: AuditLike, findings: CellFindings | None) -> pd.DataFrame:
    """Return the lines of `Audit.gains`."""
    data, rng = audit.dataset, np.random.default_rng(audit.shared.seed)
    worst = findings.by_column().query("wrong > 0").head(_MOST_COLUMNS) if findings else None
    shares = {} if worst is None else dict(zip(worst["column"], worst["share"], strict=True))
    lines = pd.DataFrame(
        {
            "correct": [LABELS, *["cells"] * len(shares)],
            "column": [data.target, *shares],
            "wrong": [audit.noise_rate.estimate, *shares.values()],
        }
    )
    if not data.features.shape[1]:
        return lines.assign(gain=np.nan)
    repaired = findings.repaired(data.features) if findings else data.features
    with one_thread():
        given, *improved = _losses(audit, repaired, list(shares), rng)
    if data.classes:
        flip_rate = audit.noise_rate.estimate * len(data.classes) / (len(data.classes) - 1)
        found = (given - np.array(improved)) / max(_LEAST_SIGNAL, 1 - flip_rate)
    else:
        found = 1 - np.sqrt(np.array(improved) / max(given, 1e-300))
    lines["gain"] = found.clip(0, 1)
    return lines.sort_values("gain", ascending=False, kind="stable", ignore_index=True)


def _losses(
    audit: AuditLike, repaired: pd.DataFrame, columns: list[str], rng: np.random.Generator
) -> np.ndarray:
    """Return the mean loss as the table is, with right labels, and with each column repaired."""
    data, p_wrong = audit.dataset, audit.estimate.p_wrong
    rows = rng.permutation(len(data))[:_MOST_ROWS]
    folds = (grouped_positions(data.strata, rng, data.row_hashes, data.groups) * _FOLDS).astype(int)
    # Drawing the wrong labels keeps the doubt that the likeliest labels would smooth away.
    is_wrong = rng.random(len(data)) < p_wrong
    # A gross error among the scored numbers would hide every difference.
    scored = rows if data.classes else rows[p_wrong[rows] < 0.5]
    totals, count = np.zeros(2 + len(columns)), 0
    for fold in range(_FOLDS):
        train, test = rows[folds[rows] != fold], scored[folds[scored] == fold]
        if not len(test) or is_wrong[train].all():
            continue
        encoder, seed = Encoder(), int(rng.integers(2**31))
        X = encoder.fit_transform(data.features.take(train), data.strata[train])
        as_given = _forest(data.classes, seed).fit(X, data.labels[train])
        if data.classes:
            right = np.where(is_wrong, audit.rivals, data.labels)[train]
            relabelled = _forest(data.classes, seed).fit(X, right)
        else:
            kept = ~is_wrong[train]
            relabelled = _forest(data.classes, seed).fit(X[kept], data.labels[train][kept])
        features, labels = data.features.take(test), data.labels[test]
        X = encoder.transform(features)
        losses = _loss(as_given, X, labels)
        totals += losses.sum()
        totals[1] += (_loss(relabelled, X, labels) - losses).sum()
        for at, name in enumerate(columns, 2):
            cells = repaired[name].take(test)
            changed = np.flatnonzero(
                (cells != features[name]) & (cells.notna() | features[name].notna())
            )
            if len(changed):
                X = encoder.transform(features.assign(**{name: cells}).take(changed))
                totals[at] += (_loss(as_given, X, labels[changed]) - losses[changed]).sum()
        count += len(test)
    return totals / max(1, count)


def _forest(classes: tuple[str, ...], seed: int) -> Any:
    forest = RandomForestClassifier if classes else RandomForestRegressor
    return forest(_TREES, min_samples_leaf=2, max_features="sqrt", random_state=seed)


def _loss(forest: Any, X: np.ndarray, labels: np.ndarray) -> np.ndarray:
    predicted = forest.predict(X)
    if isinstance(forest, RandomForestClassifier):
        return (predicted != labels).astype(float)
    return (predicted - labels) ** 2
