"""How much room a text takes in LaTeX's Computer Modern, and where its lines may break.

Widths are in em, and err on the wide side, so that what fits here fits on the page.
"""

import re
from collections.abc import Iterator
from functools import cache

from bnnoise.output.text import latex

BOLD_FACTOR = 1.16
_WIDTHS = {
    **dict.fromkeys(".,:;!'il", 0.28),
    **dict.fromkeys(" -fj", 0.34),
    **dict.fromkeys("()rst", 0.4),
    **dict.fromkeys("0123456789acegoz/_↑↓", 0.5),
    **dict.fromkeys("=+±−×<>@&w", 0.78),
    **dict.fromkeys("m%#", 0.84),
    **dict.fromkeys("MW", 1.03),
    "…": 1.2,
}
# A longer word may break, even on a line that could hold it.
_LONGEST_WORD = 12


@cache
def _character_width(character: str) -> float:
    if (printed := latex(character)).startswith("(U+"):
        return width(printed)
    return _WIDTHS.get(character, 0.8 if character.isupper() else 0.56)


def width(text: str) -> float:
    """Return the width of a text on one line."""
    return sum(map(_character_width, text))


def _pieces(word: str, line: float) -> Iterator[str]:
    """Split a long word after its punctuation, and where that is not enough, anywhere."""
    limit = min(line, _LONGEST_WORD)
    if width(word) <= limit:
        yield word
        return
    for piece in filter(None, re.split(r"(?<=[-_./=,])", word)):
        yield from [piece] if width(piece) <= limit else piece


def count_lines(text: str, line: float) -> int:
    """Return how many lines of the width `line` a text needs at most."""
    lines, used = 1, 0.0
    for word in text.split():
        for piece in _pieces(word, line):
            if used + width(piece) > line + 1e-9:
                lines, used = lines + 1, 0.0
            used += width(piece)
        used += width(" ")
    return lines


def shortened(text: str, line: float, most_lines: int) -> str:
    """Cut out a text's middle, if it needs more lines than `most_lines`."""
    shown, kept = text, len(text) // 2
    while kept > 1 and count_lines(shown, line) > most_lines:
        kept = int(0.9 * kept)
        shown = f"{text[:kept]}…{text[-kept:]}"
    return shown


def breakable(text: str, line: float) -> str:
    """Escape a text for LaTeX, and let its long words break."""
    return " ".join(r"\allowbreak{}".join(map(latex, _pieces(word, line))) for word in text.split())
