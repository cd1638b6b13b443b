"""Tables in LaTeX that fit a page of the class `article`, and need only the package booktabs.

A table that is too wide first wraps its names and headings, and then sets each ± below its mean.
If that is not enough, its columns are split over several floats, as the rows of a long table are.
Nothing is scaled, so the type stays legible.
"""

import re
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np

from bnnoise.report.latex_text import BOLD_FACTOR, breakable, count_lines, shortened, width

# The room on a page in \footnotesize, whether the class has 10, 11 or 12 points: in em and lines.
_PAGE_WIDTH, _PAGE_LINES = 38.3, 40
_GAP = 0.8
# A caption is in larger type: its line holds fewer em, and is higher than a line of the table.
_CAPTION_WIDTH, _CAPTION_LINE = 32, 1.3
# The most lines of each kind of text. Together they leave room for one row on any page.
_MOST_IN_CAPTION, _MOST_IN_NOTE, _MOST_IN_HEADING, _MOST_IN_CELL = 4, 10, 8, 12
# A name or a heading wraps rather than taking more than this from other columns, in em.
_NAME_WIDTH, _ALL_NAMES_WIDTH, _HEADING_WIDTH = 11, 24, 8
# LaTeX stops with an error when too many floats wait for a page.
_MOST_WAITING = 12
# Where a cell may start a new line, from the mildest to the narrowest: before a count of seeds, and
# before the ± too.
_STACKINGS = (r" (?=\(n=)", r" (?=±|\(n=)")


@dataclass(frozen=True)
class Cell:
    """A cell's text, and whether it is bold."""

    text: str
    bold: bool = False

    @property
    def scale(self) -> float:
        """How much wider its type is than the regular one."""
        return BOLD_FACTOR if self.bold else 1.0


@dataclass(frozen=True)
class _Column:
    """A column of names, or one of values. `stacking` matches where its cells start a line."""

    heading: str
    cells: list[Cell]
    has_names: bool
    stacking: str = ""

    def parts(self, cell: Cell) -> list[str]:
        """Return the parts of a cell that each start a line."""
        return re.split(self.stacking, cell.text) if self.stacking else [cell.text]

    @property
    def cell_width(self) -> float:
        """The width at which no cell wraps."""
        widths = (cell.scale * width(part) for cell in self.cells for part in self.parts(cell))
        return max(widths, default=0)

    @property
    def full_width(self) -> float:
        """The width at which nothing wraps."""
        return max(self.cell_width, width(self.heading))

    def least_width(self, name_columns: int) -> float:
        """Return the width below which the column would be hard to read."""
        if self.has_names:
            return min(self.full_width, _NAME_WIDTH, _ALL_NAMES_WIDTH / name_columns)
        longest_word = max(map(width, self.heading.split()), default=0)
        of_heading = min(max(longest_word, width(self.heading) / 3), _HEADING_WIDTH)
        return max(min(self.cell_width, _NAME_WIDTH), of_heading)

    def typeset(self, cell: Cell, room: float, is_heading: bool = False) -> tuple[str, int]:
        """Return a cell's LaTeX in a column of the width `room`, and its number of lines."""
        line = room / cell.scale
        most_lines = _MOST_IN_HEADING if is_heading else _MOST_IN_CELL
        parts = [cell.text] if is_heading else self.parts(cell)
        parts = [shortened(part, line, most_lines) for part in parts]
        lines = sum(count_lines(part, line) for part in parts)
        texts = [breakable(part, line + 1e-9) for part in parts]
        text = r"\\".join(rf"\textbf{{{each}}}" if cell.bold else each for each in texts)
        if lines == 1:
            return text, lines
        place = "b" if is_heading else "t"
        align = r"\raggedright" if self.has_names else r"\raggedleft"
        return rf"\parbox[{place}]{{{room:.2f}em}}{{{align}\strut {text}\strut}}", lines


def floats(
    label: str,
    caption: str,
    note: str,
    header: list[str],
    rows: list[list[Cell]],
    name_columns: int,
    groups: list[str],
) -> str:
    """Render a table as one float, or as several that continue each other.

    The first `name_columns` columns say what a row is about, and every float repeats them. `groups`
    has the heading under which each row stands, or an empty text.
    """
    caption = shortened(caption, _CAPTION_WIDTH, _MOST_IN_CAPTION)
    note = shortened(note, _PAGE_WIDTH, _MOST_IN_NOTE)
    room = _PAGE_LINES - count_lines(note, _PAGE_WIDTH)
    room -= round(_CAPTION_LINE * count_lines(f"Table 10: {caption} (continued)", _CAPTION_WIDTH))
    tabulars = [
        tabular
        for columns in _split_columns(header, rows, name_columns)
        for tabular in _tabulars(columns, groups, room)
    ]
    caption = breakable(caption, _CAPTION_WIDTH)
    lines = []
    for number, tabular in enumerate(tabulars):
        if number and number % _MOST_WAITING == 0:
            lines.append(r"\clearpage")
        lines.append(r"\begin{table}[htbp]\centering\footnotesize")
        lines.append(rf"\setlength{{\tabcolsep}}{{{_GAP / 2}em}}")
        if number:
            lines.append(rf"\addtocounter{{table}}{{-1}}\caption[]{{{caption} (continued)}}")
        else:
            lines.append(rf"\caption{{{caption}}}\label{{{label}}}")
        lines += [r"\smallskip", *tabular]
        if note and number == len(tabulars) - 1:
            lines.append(rf"\par\smallskip\raggedright {breakable(note, _PAGE_WIDTH)}")
        lines.append(r"\end{table}")
    return "\n".join(lines) + "\n"


def _least_widths(columns: list[_Column]) -> np.ndarray:
    name_columns = sum(column.has_names for column in columns)
    return np.array([column.least_width(name_columns) for column in columns])


def _spare_width(widths: np.ndarray) -> float:
    """Return what columns of these widths leave of the page. It is negative if they overflow."""
    return _PAGE_WIDTH - widths.sum() - _GAP * (len(widths) - 1)


def _split_columns(
    header: list[str], rows: list[list[Cell]], name_columns: int
) -> list[list[_Column]]:
    """Return the fewest sets of columns that each fit the page's width, as equal as they can be."""
    cells = [[row[index] for row in rows] for index in range(len(header))]
    pairs = list(zip(header, cells, strict=True))
    names = [_Column(*pair, has_names=True) for pair in pairs[:name_columns]]
    values = [_Column(*pair, has_names=False) for pair in pairs[name_columns:]]
    for stacking in ("", *_STACKINGS):
        whole = names + [replace(column, stacking=stacking) for column in values]
        if _spare_width(_least_widths(whole)) >= 0:
            return [whole]
    least = _least_widths(names + values)
    for count in range(2, len(values)):
        sets = np.array_split(np.arange(len(values)), count)
        widths = (np.r_[least[:name_columns], least[name_columns + each]] for each in sets)
        if all(_spare_width(each) >= 0 for each in widths):
            return [names + [values[index] for index in each] for each in sets]
    return [[*names, column] for column in values]


def _widths(columns: list[_Column]) -> np.ndarray:
    """Give each column its least width, and the spare width to the narrowest ones that wrap."""
    least, full = _least_widths(columns), np.array([column.full_width for column in columns])
    trials = (np.clip(level, least, full) for level in np.arange(_PAGE_WIDTH, 0, -0.25))
    return next((widths for widths in trials if _spare_width(widths) >= 0), least)


def _row(cells: list[tuple[str, int]]) -> tuple[str, float]:
    """Join typeset cells to a row, and return it with its number of lines."""
    return " & ".join(text for text, _ in cells) + r" \\", max(lines for _, lines in cells)


def _group_heading(text: str, columns: int) -> str:
    line = _PAGE_WIDTH / BOLD_FACTOR
    shown = breakable(shortened(text, line, 1), line)
    return rf"\multicolumn{{{columns}}}{{@{{}}l@{{}}}}{{\emph{{{shown}}}}} \\"


def _tabulars(columns: list[_Column], groups: list[str], room: float) -> list[list[str]]:
    """Typeset columns that fit the page's width, as tabulars of at most `room` lines each."""
    sized = list(zip(columns, _widths(columns), strict=True))
    header, header_lines = _row([c.typeset(Cell(c.heading), w, is_heading=True) for c, w in sized])
    room -= header_lines
    bodies: list[list[str]] = []
    left = 0.0
    for group, indices in groupby(range(len(groups)), key=groups.__getitem__):
        rows = [_row([c.typeset(c.cells[index], w) for c, w in sized]) for index in indices]
        if any(lines > 1 for _, lines in rows):
            # A gap shows where a row of several lines ends.
            rows = [(rf"{row} \addlinespace[2pt]", lines + 0.25) for row, lines in rows]
        start = [r"\midrule", _group_heading(group, len(columns))] if group else [r"\midrule"]
        start_lines = 1.6 if group else 0.6
        # A group that fits on one page is not split.
        if left < start_lines + sum(lines for _, lines in rows) <= room:
            left = 0
        for position, (row, lines) in enumerate(rows):
            is_new_page = left < lines + (start_lines if position == 0 else 0)
            if is_new_page:
                bodies.append([])
                left = room
            if is_new_page or position == 0:
                bodies[-1] += start
                left -= start_lines
            bodies[-1].append(row)
            left -= lines
    alignments = "".join("l" if column.has_names else "r" for column in columns)
    top = [rf"\begin{{tabular}}{{@{{}}{alignments}@{{}}}}", r"\toprule", header]
    return [[*top, *body, r"\bottomrule", r"\end{tabular}"] for body in bodies]
