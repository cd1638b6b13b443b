"""The state that audits share, and the type of an audit in the modules that `Audit` imports."""

from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from bnnoise.audit.inputs.original_table import Original
from bnnoise.cells.findings import CellFindings
from bnnoise.inference.review.row_features import RowFeatures

# An `Audit`, in functions that `Audit` calls with itself. Importing the class would be a cycle.
AuditLike: TypeAlias = Any
# With the bare seed, noise injected under the same seed would line up with the audit's choices.
OWN_STREAM = 0xA0D17


def random_streams(seed: int) -> list[np.random.Generator]:
    """Return independent generators for the models, the posterior and the random sample."""
    return np.random.default_rng([seed, OWN_STREAM]).spawn(3)


@dataclass(eq=False)
class Shared:
    """The state that an audit shares with every audit that `with_answers` derives from it.

    `original` and `clues` cache the user's table and the row features, which no answer changes.
    `handed_out` has the record's entry for each sheet that `to_review` has made, by name, and
    `returned` names those that one of the audits has taken back. `cells` has the suspect cells,
    if they were checked.
    """

    seed: int = 0
    original: Original | None = None
    clues: RowFeatures | None = None
    handed_out: dict[str, Any] = field(default_factory=dict)
    returned: set[str] = field(default_factory=set)
    cells: CellFindings | None = None
