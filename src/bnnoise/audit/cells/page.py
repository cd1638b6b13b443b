"""The suspect cells as a page shows them, column by column."""

from typing import Any, NamedTuple

from bnnoise.output import page
from bnnoise.output.text import short

_MOST_COLUMNS, _MOST_CELLS, _LONGEST_CELL = 30, 8, 80


class ColumnSection(NamedTuple):
    """A line of `CellAudit.by_column`, and that column's worst lines of `CellAudit.cells`."""

    figures: Any
    cells: list[Any]


def column_sections(cell_audit: Any) -> list[ColumnSection]:
    """Return the columns that have cells which are more likely wrong than not."""
    columns = cell_audit.by_column[cell_audit.by_column["wrong"] > 0].head(_MOST_COLUMNS)
    wrong = cell_audit.cells.head(len(cell_audit.findings.wrong))
    sections = []
    for figures in columns.itertuples():
        cells = wrong[wrong["column"] == figures.column].head(_MOST_CELLS)
        shown = {name: cells[name].map(_shortened) for name in ("value", "expected")}
        sections.append(ColumnSection(figures, list(cells.assign(**shown).itertuples())))
    return sections


def page_html(cell_audit: Any) -> bytes:
    """Render the page of a check of cells alone."""
    sections = column_sections(cell_audit)
    return page.render("cells.html", cell_audit=cell_audit, cell_sections=sections)


def _shortened(text: str) -> str:
    return short(text, _LONGEST_CELL)
