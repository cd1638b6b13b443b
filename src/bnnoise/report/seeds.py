"""Which seeds a table's cells average over, as a mark in each cell and a sentence below them."""

from collections.abc import Collection, Iterable

import pandas as pd

from bnnoise.data.notes import abridge
from bnnoise.output.text import signed


class Seeds:
    """The seeds of a table, given each cell's values as a Series that is indexed by seed."""

    def __init__(self, cells: Iterable[pd.Series]) -> None:
        by_cell = [set(values.dropna().index) for values in cells]
        self.all = sorted(set().union(*by_cell))
        self.counts = {len(seeds) for seeds in by_cell if seeds}

    def mark(self, count: int) -> str:
        """Return what follows a cell with `count` seeds: nothing, unless it lacks some."""
        return f" (n={count})" if count < len(self.all) else ""

    def mean_and_deviation(self, values: pd.Series, form: str) -> str:
        """Format a cell as mean ± standard deviation. One seed has no deviation."""
        deviation = f" ± {values.std():{form}}" if values.count() > 1 else ""
        return signed(values.mean(), form) + deviation + self.mark(values.count())

    @property
    def note(self) -> str:
        """Sentences on which seeds count, and on the cells that lack some."""
        if len(self.all) == 1:
            return f"Each cell has one seed ({self.all[0]})."
        if self.counts == {len(self.all)}:
            return f"Means over {len(self.all)} seeds ({list_seeds(self.all)})."
        return (
            f"The seeds are unequal: a cell marked (n=…) has only that many of the {len(self.all)} "
            f"({list_seeds(self.all)}). Seeds differ in difficulty, so compare it with care."
        )

    @property
    def note_with_deviation(self) -> str:
        """The note for cells that `mean_and_deviation` formatted."""
        if max(self.counts) == 1:
            return f"{self.note} One seed has no standard deviation."
        return f"{self.note} The ± is the standard deviation over seeds."


def list_seeds(seeds: Collection[int]) -> str:
    """List some seeds, as `0 to 4` or as `0, 1, 7`."""
    first, last = min(seeds), max(seeds)
    if len(seeds) > 2 and len(seeds) == last - first + 1:
        return f"{first} to {last}"
    return abridge(sorted(seeds), 10)
