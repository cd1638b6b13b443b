"""Tables of any size fit a page of the class article, as pdfLaTeX judges it."""

import re
import string

import numpy as np
import pandas as pd
import pytest
from tests.report.cases import MUSHROOM, misfits, run, study

from bnnoise.report.build import _section
from bnnoise.report.paper import paper_cells
from bnnoise.report.table import Table

ALPHABETS = [string.ascii_lowercase + "  _-", string.printable[:95], "WM", "表é ", "0.,:"]


def random_table(rng, rows, columns, longest):
    def name():
        letters = list(ALPHABETS[rng.integers(len(ALPHABETS))])
        return "x" + "".join(rng.choice(letters, rng.integers(longest)))

    groups = np.sort(rng.choice([name() for _ in range(3)], rows))
    values = [f"{number}.00 ± 10.00" for number in range(rows * columns)]
    cells = pd.DataFrame(
        np.reshape(values, (rows, columns)), columns=[name() for _ in range(columns)]
    )
    cells.insert(0, "Method", [name() for _ in range(rows)])
    cells.insert(0, "Condition", groups)
    best = {(int(rng.integers(rows)), 2 + column) for column in range(columns)}
    return Table("t", name(), name(), cells, cells, 2, best, bool(rng.integers(2)), name())


@pytest.mark.slow
@pytest.mark.parametrize("points", [10, 11, 12])
def test_any_table_fits_and_loses_no_cell(tmp_path, points):
    rng = np.random.default_rng(points)
    shapes = [
        (1, 1, 5),
        (3, 3, 30),
        (6, 6, 12),
        (70, 4, 40),
        (4, 30, 20),
        (5, 3, 250),
        (2, 2, 5000),
    ]
    tables = [random_table(rng, *shape) for shape in shapes]
    texts = [table.latex() for table in tables]
    assert misfits(texts, tmp_path, points) == []
    for (rows, columns, _), text in zip(shapes, texts, strict=True):
        found = re.findall(r"(\d+)\.00[ }\\]", text)
        assert sorted(int(number) for number in found if number != "10") == [
            number for number in range(rows * columns) if number != 10
        ]


def test_the_papers_tables_each_fit_one_float(tmp_path):
    runs = [
        run(c.method, c.noise_rate, c.accuracy_percent / 100, 0, c.noise_type, c.spread, **MUSHROOM)
        for c in paper_cells().itertuples()
    ]
    texts = {table.slug: table.latex() for table in _section(study(runs), None).shown_tables}
    assert misfits(texts.values(), tmp_path) == []
    assert texts["mushroom-paper-table1"].count(r"\begin{table}") == 1


def test_the_check_sees_a_table_that_is_too_wide(tmp_path):
    assert misfits([r"\begin{tabular}{l}" + "wide " * 40 + r"\end{tabular}"], tmp_path)
