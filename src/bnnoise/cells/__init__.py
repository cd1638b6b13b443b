"""Finding a table's wrong cells. `detection.find_wrong_cells` runs the steps in order.

The package `text` finds typos and contradictions, and `models` predicts each column from the
others. See docs/statistics/cells.md.
"""
