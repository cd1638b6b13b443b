"""The search for the cells that are to blame for an odd row.

One wrong cell makes its whole row look odd. So the likeliest culprit is hidden, and the other cells
are judged again, until no suspect is left. A cell whose odds fall by that was a rival explanation,
and the two share the probability.
"""

from dataclasses import dataclass

import numpy as np

from bnnoise.cells.models.column_model import ColumnModel
from bnnoise.cells.models.context import Context

# A cell is hidden, to see how its row looks without it, from these odds on.
_LEADING_ODDS, _MOST_STEPS = 0.25, 5
_NEGLIGIBLE_ODDS = 0.005
# The columns' own odds level off near this log. Beyond it, `Context.surprise` ranks the cells.
_SATURATION = 3


@dataclass(frozen=True, eq=False)
class CellModels:
    """A model of each column, and the `context` from which they all predict.

    Its methods take `values` of shape (rows, columns), and the rows' `places` among the training
    rows, with −1 for any other row.
    """

    context: Context
    columns: list[ColumnModel]

    def odds(
        self, values: np.ndarray, inputs: np.ndarray, places: np.ndarray, is_asked: np.ndarray
    ) -> np.ndarray:
        """Return the odds that the asked cells are wrong, given their rows' `inputs`, or else 0."""
        odds = np.zeros(values.shape)
        for index, model in enumerate(self.columns):
            rows = np.flatnonzero(is_asked[:, index])
            if len(rows):
                predicted = model.conditional.predict(inputs[rows], places[rows])
                odds[rows, index] = model.odds(predicted, values[rows, index], places[rows]).sum(0)
        return odds

    def p_wrong(self, values: np.ndarray, places: np.ndarray) -> np.ndarray:
        """Return each cell's probability of being wrong."""
        is_hidden, inputs = np.isnan(values), self.context.inputs(values)
        odds = self.odds(values, inputs, places, ~is_hidden)
        are_related = self.context.are_related
        p_right, rows = np.ones(values.shape), np.arange(len(values))
        for _ in range(_MOST_STEPS):
            rows = rows[(odds[rows] >= _LEADING_ODDS).any(1)]
            if not len(rows):
                break
            before = odds[rows]
            excess = (self.context.surprise(inputs[rows]) - _SATURATION).clip(0)
            # A culprit whose own model is cautious must still clear the cells that it affects.
            is_suspect = before * np.exp(excess.clip(max=50)) >= _LEADING_ODDS
            leads = is_suspect & self.context.is_highest(np.log1p(before) + excess * is_suspect)
            is_hidden[rows] |= leads
            inputs[rows] = self.context.filled(inputs[rows], is_hidden[rows])
            is_asked = (before >= _NEGLIGIBLE_ODDS) & ~leads
            after = self.odds(values[rows], inputs[rows], places[rows], is_asked)

            # A rival's odds are those that it lost, less so if its leader is far more surprising.
            rivalry = np.where(leads, 0, ((1 + before) / (1 + after) - 1).clip(0))
            rivalry *= np.exp((excess - (excess * leads) @ are_related).clip(max=0))
            totals = np.where(leads, 1 + before + rivalry @ are_related, 0)
            of_leaders = np.maximum(totals @ are_related, 1 + rivalry)
            p_right[rows] *= 1 - np.where(leads, before / totals.clip(1), rivalry / of_leaders)
            odds[rows] = after
        return 1 - p_right / (1 + odds)
