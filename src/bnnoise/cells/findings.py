"""What was found of a table's cells: the suspects, and a lower bound on the share that is wrong."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy.stats import poisson

from bnnoise.cells.suspects import CAUSES, WRONG_ABOVE, Suspect
from bnnoise.cells.written import Written
from bnnoise.data.kinds import is_categorical

_TYPES = {"position": int, "p_wrong": float, "repair": float, "prior": float}
_TYPES |= {"explains_label": bool} | dict.fromkeys(["column", "cause", "expected", "reason"], str)
SHOWN_COLUMNS = ["row", "column", "value", "expected", "p_wrong", "reason"]
# The lower bound tries these likelihood ratios, and errs with this probability in all.
_RATIOS, _RISK = np.array([100, 300, 1000, 10_000, 100_000]), 0.05
_DOUBTFUL_ABOVE, _CERTAIN_ABOVE = 0.2, 0.999
_EXPLAINS_LABEL = " It also explains why the row's label looks odd."


@dataclass(frozen=True, eq=False)
class CellFindings:
    """The `suspects`, worst first, with the fields of `Suspect` and each cell's `value` as text.

    `checked` has the number of cells of each column that was checked.
    """

    suspects: pd.DataFrame
    checked: dict[str, int]

    @classmethod
    def of(cls, found: list[Suspect], checked: dict[str, int], written: Written) -> Self:
        """Collect the checks' suspects. Each cell gets the highest of its probabilities."""
        lines = pd.DataFrame(found, columns=Suspect._fields).astype(_TYPES)
        lines = lines.sort_values(["p_wrong", "position"], ascending=[False, True], kind="stable")
        # The check that is surest may not know what the cell should hold, where another does.
        cells = ["position", "column"]
        knows = lines[(lines["expected"] != "") & (lines["p_wrong"] > WRONG_ABOVE)]
        lines = lines.drop_duplicates(cells).set_index(cells)
        knows = knows.drop_duplicates(cells).set_index(cells)
        lines.loc[knows.index, ["expected", "repair"]] = knows[["expected", "repair"]]
        lines, values = lines.reset_index(), np.empty(len(lines), object)
        for name, of_column in lines.groupby("column"):
            values[of_column.index] = written.texts(str(name), of_column["position"].to_numpy())
        return cls(lines.assign(value=pd.array(values, dtype=str)), checked)

    @cached_property
    def wrong(self) -> pd.DataFrame:
        """The suspects that are more likely wrong than not."""
        return self.suspects[self.suspects["p_wrong"] > WRONG_ABOVE]

    @cached_property
    def misleading(self) -> pd.DataFrame:
        """The suspects beside which no model can judge a label.

        A cell whose true value is certain misleads no model once it is `repaired`. It still counts
        if it made its label look odd, as does a guess, or a doubtful cell that stays as it is.
        """
        cells = self.suspects[self.suspects["p_wrong"] > _DOUBTFUL_ABOVE]
        is_settled = (cells["p_wrong"] > _CERTAIN_ABOVE) & cells["cause"].isin(["unit", "exchange"])
        return cells[~is_settled | cells["explains_label"]]

    @cached_property
    def lower_bound(self) -> float:
        """A share of the checked cells that is wrong at least, with a confidence of 95%.

        By Markov's inequality, at most one right cell in t has a likelihood ratio of t or more. So
        the cells beyond that number, and beyond its chance variation, are wrong. No blank counts.
        """
        filled = self.wrong[self.wrong["value"] != ""]
        count, (p, prior) = (
            sum(self.checked.values()),
            filled[["p_wrong", "prior"]].T.to_numpy(),
        )
        ratios = p / (1 - p).clip(1e-12) * (1 - prior) / prior
        reaching = (ratios >= _RATIOS[:, None]).sum(1)
        by_chance = poisson.isf(_RISK / len(_RATIOS), max(1, count) / _RATIOS)
        return max(0.0, float((reaching - by_chance).max())) / max(1, count)

    def table(self, rows: np.ndarray) -> pd.DataFrame:
        """Return the suspects as users get them. `rows` has each position's row number."""
        found = self.suspects
        reasons = found["reason"].mask(found["explains_label"], found["reason"] + _EXPLAINS_LABEL)
        return found.assign(row=rows[found["position"]], reason=reasons)[SHOWN_COLUMNS]

    def by_column(self) -> pd.DataFrame:
        """Return a line for each checked column, the one with the most wrong cells first."""
        names, groups = list(self.checked), self.wrong.groupby("column")["cause"]
        wrong = groups.size().reindex(names, fill_value=0).to_numpy()
        causes = {name: CAUSES[each.mode().iloc[0]] for name, each in groups}
        lines = {"column": names, "wrong": wrong, "share": wrong / list(self.checked.values())}
        found = pd.DataFrame(lines | {"cause": [causes.get(name, "") for name in names]})
        return found.sort_values("wrong", ascending=False, kind="stable", ignore_index=True)

    def repaired(self, features: pd.DataFrame) -> pd.DataFrame:
        """Return the features with each probably wrong cell replaced by what was expected."""
        if not len(self.wrong):
            return features
        features = features.copy(deep=False)
        for name, cells in self.wrong.groupby("column"):
            column, rows, repairs = features[name], cells["position"], cells["repair"]
            if is_categorical(column):
                codes = column.cat.codes.to_numpy().copy()
                codes[rows] = repairs.fillna(-1)
                features[name] = pd.Categorical.from_codes(codes, dtype=column.dtype)
            else:
                numbers = column.to_numpy(float, copy=True)
                numbers[rows] = repairs
                features[name] = numbers
        return features
