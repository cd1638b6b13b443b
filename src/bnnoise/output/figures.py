"""One look for all figures. They are plotted without pyplot, so they need no screen."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.font_manager import findfont, get_font

from bnnoise.output.text import short

# Okabe and Ito's colours, which stay distinct to colour-blind readers.
BLUE, VERMILION, GREEN, GREY = "#0072B2", "#D55E00", "#009E73", "#777777"
_MOST_NAMED, _MOST_COUNTED, _LONGEST_NAME = 30, 10, 12
# This is a two-column page's width in inches. A wider figure's type would shrink too far in print.
WIDEST = 7
STYLE_FILE = Path(__file__).with_suffix(".mplstyle")


@contextmanager
def style() -> Iterator[None]:
    """Apply the common style, in which a dollar sign in a name starts no formula."""
    with matplotlib.style.context(STYLE_FILE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", message="Glyph .* missing from")
        yield


def distinct(names: Sequence[str], most: int = 16) -> list[str]:
    """Return labels for the names that are short, legible and all different.

    A long name loses its middle. A name that the font cannot render is replaced by its number, and
    a name that would read as another has its number added.
    """
    end = most // 2 - 1
    has_glyph = get_font(findfont("DejaVu Sans")).get_char_index
    cut = [n if len(n) <= most else f"{n[: most - end - 1]}…{n[-end:]}" for n in names]

    def shown(number: int, name: str) -> str:
        if not all(has_glyph(ord(letter)) for letter in name):
            return f"#{number}"
        return f"{name} #{number}" if cut.count(name) > 1 or "#" in name else name

    return [shown(number, name) for number, name in enumerate(cut, 1)]


def matrix_key(names: Sequence[str]) -> str:
    """Return sentences for a caption that explain the labels that `draw_matrix` shortened."""
    if len(names) > _MOST_NAMED:
        return ""
    pairs = zip(distinct(names, _LONGEST_NAME), names, strict=True)
    return "".join(f" {shown} is {short(name, 200)}." for shown, name in pairs if shown != name)


def draw_matrix(
    axes: Axes, values: np.ndarray, names: Sequence[str], shades: np.ndarray, form: str
) -> None:
    """Plot a class-by-class matrix as a heat map, whose `shades` run from 0 to 1.

    With few enough classes, the axes get their names, and each cell its value in the format `form`.
    """
    axes.imshow(shades, cmap="Blues", vmin=0, vmax=1, aspect="auto", interpolation="nearest")
    if len(names) <= _MOST_NAMED:
        labels = distinct(names, _LONGEST_NAME)
        size = 9 if len(names) <= _MOST_COUNTED else 6
        axes.set_xticks(range(len(names)), labels, fontsize=size)
        if sum(map(len, labels)) > 36:
            for label in axes.get_xticklabels():
                label.set(rotation=45, ha="right", rotation_mode="anchor")
        axes.set_yticks(range(len(names)), labels, fontsize=size)
    if len(names) <= _MOST_COUNTED:
        for (row, column), value in np.ndenumerate(values):
            if value:
                ink = "white" if shades[row, column] > 0.6 else "black"
                text = format(value, form)
                axes.text(column, row, text, ha="center", va="center", color=ink, fontsize=8)
