"""Finding the class that a cell names."""

from collections import Counter
from collections.abc import Callable
from functools import partial

from bnnoise.data.cells.categories import as_number, label_key
from bnnoise.data.cells.lists import unbracketed


class ClassNames:
    """A lookup of classes by name: as spelled, in any letter case, or as a spreadsheet saves it.

    The stricter ways are tried first, and a spelling that could mean two classes means neither.
    """

    def __init__(self, classes: tuple[str, ...]) -> None:
        self.classes = classes
        self._lookups: list[tuple[Callable[[str], str], dict[str, int]]] = []
        for key in (str, partial(label_key, keep_case=True), label_key, _as_saved):
            keys = [key(name) for name in classes]
            counts = Counter(keys)
            self._lookups.append((key, {k: at for at, k in enumerate(keys) if counts[k] == 1}))

    def find(self, text: str) -> int | None:
        """Return the index of the class that `text` names, or `None`."""
        # A spreadsheet's guarding apostrophe may come back, and a tool may put a label in a list.
        for spelled in (text, text.removeprefix("'"), unbracketed(text)):
            for key, known in self._lookups:
                if key(spelled) in known:
                    return known[key(spelled)]
        return None

    def names(self, text: str, label: int) -> bool:
        """Say whether `text` names the class with that index."""
        return self.find(text) == label


def _as_saved(text: str) -> str:
    """Spell a number as it comes back from a spreadsheet, where +1, 01 and 1.0 are the same."""
    return text if (number := as_number(text)) is None else repr(number)
