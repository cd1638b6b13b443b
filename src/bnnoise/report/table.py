"""One table of the report, in each of its formats."""

import re
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from bnnoise.output.text import latex, markdown, signed

MISSING, NOT_APPLICABLE = "missing", "n/a"


@dataclass
class Table:
    """`cells` are for people and `numbers` for programs. The first `text_columns` align left.

    `best` holds the row and column of each cell to set in bold.
    """

    slug: str
    title: str
    note: str
    cells: pd.DataFrame
    numbers: pd.DataFrame
    text_columns: int = 1
    best: set[tuple[int, int]] = field(default_factory=set)

    @property
    def full_note(self) -> str:
        """For the formats that have bold type."""
        return self.note.strip() + " Bold marks the best mean, clear or not." * bool(self.best)

    @property
    def prose_columns(self) -> set[int]:
        return set(filter(self.is_prose, range(self.cells.shape[1])))

    @property
    def rows(self) -> list[list[str]]:
        """The header first."""
        return [list(self.cells.columns), *self.cells.to_numpy().tolist()]

    def is_prose(self, column: int) -> bool:
        return any(len(row[column]) > 45 for row in self.rows)

    def markdown(self) -> str:
        rows = [[markdown(cell) for cell in row] for row in self.rows]
        widths = [max(3, *map(len, column)) for column in zip(*rows, strict=True)]
        left = [column < self.text_columns for column in range(len(widths))]
        rows.insert(1, ["-" * (n - 1) + "-:"[not at] for n, at in zip(widths, left, strict=True)])
        lines = [
            " | ".join(
                cell.ljust(width) if at_left else cell.rjust(width)
                for cell, width, at_left in zip(row, widths, left, strict=True)
            )
            for row in rows
        ]
        body = "\n".join(f"| {line} |" for line in lines)
        return f"### {markdown(self.title)}\n\n{body}\n\n{markdown(self.note)}\n"

    def latex(self) -> str:
        """A float that needs only the booktabs package."""
        rows = [list(map(latex, row)) for row in self.rows]
        for row, column in self.best:
            rows[row + 1][column] = rf"\textbf{{{rows[row + 1][column]}}}"
        header, *body = (" & ".join(row) + r" \\" for row in rows)
        # LaTeX numbers its tables itself.
        caption = re.sub(r"^Table \d\. ", "", self.title)
        columns = "".join(
            r"p{0.36\linewidth}" if self.is_prose(column) else "rl"[column < self.text_columns]
            for column in range(self.cells.shape[1])
        )
        return "\n".join(
            [
                r"\begin{table}[ht]\centering\footnotesize\setlength{\tabcolsep}{3pt}",
                rf"\caption{{{latex(caption)}}}\label{{tab:{self.slug}}}",
                rf"\begin{{tabular}}{{{columns}}}",
                r"\toprule",
                header,
                r"\midrule",
                *body,
                r"\bottomrule",
                r"\end{tabular}",
                rf"\par\smallskip {latex(self.full_note)}",
                "\\end{table}\n",
            ]
        )


def number(value: float, form: str = ".2f", absent: str = MISSING) -> str:
    return absent if np.isnan(value) else signed(value, form)


def best_cells(values: pd.DataFrame, sign: int = 1, shift: int = 1) -> set[tuple[int, int]]:
    """In each column that has several, the highest of `sign` times the values, unless all tie.

    The frame is indexed by a table's rows, and its columns start at the table's `shift`.
    """
    found = set()
    for column, (_, cells) in enumerate((sign * values).round(10).items(), shift):
        if cells.nunique() > 1:
            found |= {(row, column) for row in cells.index[cells == cells.max()]}
    return found
