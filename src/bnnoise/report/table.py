"""One table of the report, in each of its formats."""

import re
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from bnnoise.output.text import markdown, signed
from bnnoise.report.latex_table import Cell, floats

MISSING, NOT_APPLICABLE = "missing", "n/a"


@dataclass
class Table:
    """A table with its title and note. `cells` are texts for people, and `numbers` go in its CSV.

    `slug` names its files. The first `text_columns` columns are aligned left. `best` has the row
    and the column of each cell that is set in bold. If the table is `grouped`, its first column
    is shown as a heading above each block of rows. `subject` names the data for a caption, and the
    report fills it in.
    """

    slug: str
    title: str
    note: str
    cells: pd.DataFrame
    numbers: pd.DataFrame
    text_columns: int = 1
    best: set[tuple[int, int]] = field(default_factory=set)
    grouped: bool = False
    subject: str = ""

    @property
    def full_note(self) -> str:
        """The note, and a sentence on what bold means if a cell is bold."""
        bold = " Bold marks the best mean, whether or not its lead is significant."
        return self.note.strip() + (bold if self.best else "")

    @property
    def prose_columns(self) -> set[int]:
        """The indices of the columns whose texts are long enough to need wrapping."""
        return set(filter(self.is_prose, range(self.cells.shape[1])))

    def is_prose(self, column: int) -> bool:
        """Tell whether a column has a text that is long enough to need wrapping."""
        return any(len(row[column]) > 45 for row in self.rows)

    @property
    def rows(self) -> list[list[str]]:
        """The header, and then the rows of cells."""
        return [list(self.cells.columns), *self.cells.to_numpy().tolist()]

    def markdown(self) -> str:
        """Render the table as Markdown, with its columns padded so that it also reads as text."""
        columns = []
        for index, column in enumerate(zip(*self.rows, strict=True)):
            header, *cells = map(markdown, column)
            cells = [f"**{c}**" if (row, index) in self.best else c for row, c in enumerate(cells)]
            width = max(3, *map(len, [header, *cells]))
            rule, pad = ("-", str.ljust) if index < self.text_columns else (":", str.rjust)
            columns.append([pad(cell, width) for cell in [header, rule.rjust(width, "-"), *cells]])
        body = "\n".join(f"| {' | '.join(row)} |" for row in zip(*columns, strict=True))
        return f"### {markdown(self.title)}\n\n{body}\n\n{markdown(self.full_note)}\n"

    def latex(self) -> str:
        """Render the table as LaTeX floats that fit a page, and need only the booktabs package."""
        header, *body = self.rows
        first = 1 if self.grouped else 0
        cells = [
            [Cell(text, (row, column) in self.best) for column, text in enumerate(texts)][first:]
            for row, texts in enumerate(body)
        ]
        groups = [texts[0] if self.grouped else "" for texts in body]
        # LaTeX numbers its tables itself.
        caption = re.sub(r"^Table \d\. ", "", self.title) + "."
        if self.subject:
            caption += f" Data: {self.subject}."
        label, names = f"tab:{self.slug}", self.text_columns - first
        return floats(label, caption, self.full_note, header[first:], cells, names, groups)


def number(value: float, form: str = ".2f", absent: str = MISSING) -> str:
    """Format a number, or return `absent` for NaN."""
    return absent if np.isnan(value) else signed(value, form)


def as_shown(value: float, form: str) -> float:
    """Round a number as the format `form` does, so that values which look equal are equal."""
    return float(format(value, form))


def best_cells(
    values: pd.DataFrame, sign: int = 1, shift: int = 1, form: str = ".2f"
) -> set[tuple[int, int]]:
    """Return the row and the column of the best cells of each column that has several values.

    The best are the highest if `sign` is 1, the lowest if it is −1, and none if it is 0. Values
    that look equal in the format `form` tie. `values` is indexed by the table's rows, and its first
    column is the table's column `shift`.
    """
    found = set()
    for column, (_, cells) in enumerate((sign * values.map(as_shown, form=form)).items(), shift):
        if sign and cells.count() > 1:
            found |= {(row, column) for row in cells.index[cells == cells.max()]}
    return found
