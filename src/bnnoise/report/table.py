"""One table of the report, in each of its formats."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bnnoise.output.text import latex, markdown

MISSING, NOT_APPLICABLE = "missing", "n/a"


@dataclass
class Table:
    """`cells` are for people and `numbers` for programs. The first `text_columns` align left."""

    slug: str
    title: str
    note: str
    cells: pd.DataFrame
    numbers: pd.DataFrame
    text_columns: int = 1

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
        header, *body = (" & ".join(map(latex, row)) + r" \\" for row in self.rows)
        columns = "".join(
            r"p{0.36\linewidth}" if self.is_prose(column) else "rl"[column < self.text_columns]
            for column in range(self.cells.shape[1])
        )
        return "\n".join(
            [
                r"\begin{table}[ht]\centering\footnotesize\setlength{\tabcolsep}{3pt}",
                rf"\caption{{{latex(self.title)}}}\label{{tab:{self.slug}}}",
                rf"\begin{{tabular}}{{{columns}}}",
                r"\toprule",
                header,
                r"\midrule",
                *body,
                r"\bottomrule",
                r"\end{tabular}",
                rf"\par\smallskip {latex(self.note)}",
                "\\end{table}\n",
            ]
        )


def number(value: float, form: str = ".2f", absent: str = MISSING) -> str:
    return absent if np.isnan(value) else format(value, form).replace("-", "−")
