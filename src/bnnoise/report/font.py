"""A small part of the usual font. Each PDF cuts its letters out of a font, which for the whole one
takes as long as drawing the figure.
"""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import matplotlib
from fontTools import subset
from matplotlib.font_manager import FontEntry, FontProperties, findfont, fontManager

_COMMON_LETTERS = "".join(map(chr, range(32, 127))) + "−±…"


@contextmanager
def quick_font() -> Iterator[None]:
    """Other letters fall back on the whole font. A font of the user's choice is left as it is."""
    whole = findfont(FontProperties())
    if Path(whole).name != "DejaVuSans.ttf":
        yield
        return
    options = subset.Options(glyph_names=True, notdef_outline=True, legacy_kern=True)
    options.drop_tables += ["FFTM", "GDEF", "GPOS", "GSUB", "MATH"]
    with tempfile.TemporaryDirectory() as folder, subset.load_font(whole, options) as font:
        cutter = subset.Subsetter(options)
        cutter.populate(text=_COMMON_LETTERS)
        cutter.subset(font)
        font.save(file := str(Path(folder, "part.ttf")))
        # matplotlib remembers each name's file, so no name may be used twice.
        fontManager.ttflist.append(entry := FontEntry(file, name=Path(folder).name))
        families = [entry.name, *matplotlib.rcParams["font.family"]]
        try:
            with matplotlib.rc_context({"font.family": families}):
                yield
        finally:
            fontManager.ttflist.remove(entry)
