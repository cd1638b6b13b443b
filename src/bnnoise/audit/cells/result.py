"""`CellAudit`, the result of a check of a table's cells."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bnnoise.cells.findings import CellFindings
from bnnoise.output import folders
from bnnoise.output.text import percent, short, to_csv
from bnnoise.plural import counted

FILE, PAGE = "cells.csv", "report.html"
_NAMED_COLUMNS = 5


@dataclass(frozen=True, eq=False, repr=False)
class CellAudit:
    """Which of a table's cells are suspect, why, and how many are wrong at least.

    `audit_cells` returns one, and an audit of labels has one in `cell_audit`. Print it for a
    summary. To change cells, pass the lines of `cells` that you accept to `correct_cells`.

    Attributes
    ----------
    name : str
        The table's name.
    description : str
        How the table was read.
    findings : CellFindings
        Internal. The suspects, by the positions of their rows.
    rows : ndarray of int
        Internal. The number of the row at each position.
    source : Path or None
        The file that was read, if there was one.

    See Also
    --------
    audit_cells : Check a table's cells.
    correct_cells : Put accepted values into a table.
    """

    name: str
    description: str
    findings: CellFindings
    rows: np.ndarray
    source: Path | None = None

    @cached_property
    def cells(self) -> pd.DataFrame:
        """Every cell that is wrong with a probability of 1% or more, worst first.

        The columns are `row` (its number, from 1), `column`, `value` (the cell as text), `expected`
        (what it should hold, as text, which is empty if that is not known), `p_wrong` and `reason`.
        """
        return self.findings.table(self.rows)

    @cached_property
    def by_column(self) -> pd.DataFrame:
        """A line for each column that was checked, the worst first.

        The columns are `column`, `wrong` (how many cells are more likely wrong than not), `share`
        (of its cells) and `cause` (the commonest one, in words).
        """
        return self.findings.by_column()

    @property
    def lower_bound(self) -> float:
        """The share of the checked cells that is wrong at least, with a confidence of 95%.

        There is no upper bound, since a wrong value that fits its row cannot be seen.
        """
        return self.findings.lower_bound

    @property
    def headline(self) -> str:
        """The sentence of `summary` that says how many cells are wrong."""
        wrong, checked = self.findings.wrong, sum(self.findings.checked.values())
        if not checked:
            return "The table has no column of numbers, dates or categories to check."
        if not len(wrong):
            return f"None of the {checked:,} cells is more likely wrong than not."
        verb = "is" if len(wrong) == 1 else "are"
        found = f"{len(wrong):,} of the {checked:,} cells {verb} probably wrong."
        if not self.lower_bound:
            return found
        return f"{found} At least {percent(self.lower_bound)} of the cells are wrong."

    def lines(self) -> list[str]:
        """Internal. Return the `headline`, and the lines on the worst columns.

        Returns
        -------
        list of str
            The lines.
        """
        worst, wrong = self.by_column[self.by_column["wrong"] > 0], self.findings.wrong
        lines = [self.headline]
        for each in worst.head(_NAMED_COLUMNS).itertuples():
            first = wrong[wrong["column"] == each.column].iloc[0]
            example = f"row {self.rows[first['position']]:,} has {short(first['value'], 30)!r}"
            if first["expected"]:
                example += f" for {short(first['expected'], 30)!r}"
            lines.append(f"  {each.column}: {counted(each.wrong, 'cell')}, {each.cause}; {example}")
        if len(worst) > _NAMED_COLUMNS:
            lines.append(f"  and cells in {counted(len(worst) - _NAMED_COLUMNS, 'more column')}")
        return lines

    def summary(self) -> str:
        """Describe the findings in plain words.

        Returns
        -------
        str
            The text that `bnnoise cells` prints, and that `print` shows.
        """
        return "\n".join(
            [*self.lines(), "A wrong value that fits the rest of its row is not seen."]
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the figures as plain values.

        Returns
        -------
        dict
            The numbers of cells that were `checked` and that are probably `wrong`, the
            `lower_bound`, and the lines of `by_column` that have wrong cells.
        """
        return {
            "checked": sum(self.findings.checked.values()),
            "wrong": len(self.findings.wrong),
            "lower_bound": self.lower_bound,
            "by_column": self.by_column[self.by_column["wrong"] > 0].to_dict("records"),
        }

    def save(self, folder: str | Path = "cells") -> dict[str, bytes]:
        """Write cells.csv and report.html. A file of yours is kept, and the new one gets `.new`.

        Parameters
        ----------
        folder : str or Path, default='cells'
            The folder to write to. It is made if it does not exist.

        Returns
        -------
        dict of str to bytes
            The content of each file, by the name that it got.

        Raises
        ------
        InputError
            If the folder cannot be written, or holds an audit, a model or a check.
        """
        # Imported here because pages need matplotlib, which is slow to load.
        from bnnoise.audit.cells.page import page_html

        folders.check_page_is_free(Path(folder), FILE)
        files = {FILE: to_csv(self.cells.round({"p_wrong": 8})), PAGE: page_html(self)}
        return folders.save_files(Path(folder), files, spared=self.source)

    def __repr__(self) -> str:
        return self.summary()
