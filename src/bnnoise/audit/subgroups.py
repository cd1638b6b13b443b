"""The subgroups of a table in which a review's wrong labels concentrate."""

from typing import Any

import numpy as np
import pandas as pd

from bnnoise.audit.review.measurement import FEWEST_MEASURED
from bnnoise.audit.shared import AuditLike
from bnnoise.inference.review.conditions import Condition, membership
from bnnoise.inference.review.subgroups import Evidence, find_subgroups

_MOST_LABEL_CONDITIONS, _MOST_COMPARED_ROWS, _MOST_SUBGROUPS = 50, 20_000, 3


def subgroups(audit: AuditLike) -> list[dict[str, Any]]:
    """Return `Audit.where`. The candidates are conditions on one feature or on the label."""
    data = audit.dataset
    rows, answers = audit.ledger.answered
    if (
        not audit.ledger.measurement.is_measured
        or min(audit.ledger.measured, len(rows)) < FEWEST_MEASURED
    ):
        return []
    conditions = audit.clues.conditions
    # Of two classes, one label's subgroup is the complement of the other's.
    most = 1 if len(data.classes) == 2 else min(len(data.classes), _MOST_LABEL_CONDITIONS)
    labels = np.unique(data.labels[rows])[:most]
    sample = np.random.default_rng(0).permutation(len(data))[:_MOST_COMPARED_ROWS]

    def member(places: np.ndarray) -> np.ndarray:
        met = membership(conditions, audit.clues.features, places)
        return np.hstack([met, data.labels[places, None] == labels])

    evidence = Evidence(
        member=member(rows),
        errors=(answers != audit.ledger.labels_when_asked[rows]) - audit.held_out.p_wrong,
        guesses=audit.held_out.p_wrong,
        unreviewed_rows=np.maximum(0, audit.ledger.measurement.row_weights[rows] - 1),
    )
    found = find_subgroups(member(sample), audit.estimate.p_wrong[sample], len(data), evidence)
    named = [*conditions, *(Condition(data.target, "=", data.classes[at]) for at in labels)]
    # Only each column's strongest subgroup is kept, since its other thresholds say the same.
    strongest = {named[each.candidate].column: each for each in reversed(found)}
    return [
        {
            "rows": _in_words(audit, named[each.candidate], each.met),
            "wrong": each.inside,
            "wrong_elsewhere": each.outside,
            "p_value": each.p_value,
        }
        for each in [each for each in found if each in strongest.values()][:_MOST_SUBGROUPS]
    ]


def _in_words(audit: AuditLike, condition: Condition, met: bool) -> str:
    """Write a condition, or its negation if it is not `met`, as in "region = north"."""
    name, value = condition.column, condition.value
    data = audit.dataset
    if condition.relation == "missing":
        return f"{name} is {'empty' if met else 'filled'}"
    if condition.relation == ">":
        date = data.kinds.get(name) == "date"
        shown = pd.Timestamp(round(value * 86400), unit="s").date() if date else f"{value:.4g}"
        return f"{name} {'>' if met else '≤'} {shown}"
    cells = pd.Series(data.classes) if name == data.target else audit.clues.features[name]
    others = set(cells.unique()) - {value}
    if not met and len(others) == 1 and cells.notna().all():
        return f"{name} = {others.pop()}"
    return f"{name} {'=' if met else '≠'} {value}"
