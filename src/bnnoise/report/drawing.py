"""The rendering of figures to files, in parallel, and only where an earlier report lacks them."""

import hashlib
import io
import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

import matplotlib
from matplotlib.figure import Figure
from tqdm import tqdm

from bnnoise import parallel
from bnnoise.output import figures, page

# This file in a report's folder has each figure's digest and width, for the next report to check.
RECORD = ".drawn.json"
# Journals ask for this resolution.
_DOTS_AN_INCH = 300


@dataclass(frozen=True)
class PlannedFigure:
    """A figure that is plotted only if it is needed, by calling `make`.

    `inputs` is a text that changes whenever what the figure shows does. `fetch` is called first, in
    the main process, to read from the store whatever `make` will need in a worker.
    """

    name: str
    caption: str
    make: Callable[[], Figure]
    inputs: str = ""
    fetch: Callable[[], object] | None = None


class Picture(NamedTuple):
    """The content of a figure's two files, and its width in inches."""

    png: bytes
    pdf: bytes
    inches: float


def render(figure: Figure) -> Picture:
    """Render a figure as a PNG and as a PDF."""
    png = page.png(figure, _DOTS_AN_INCH)
    # The layout is settled by now, and working it out is most of the cost.
    figure.set_layout_engine("none")
    pdf = io.BytesIO()
    figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    return Picture(png, pdf.getvalue(), figure.get_figwidth())


def draw_all(
    recipes: dict[str, PlannedFigure], earlier: Path | None
) -> tuple[dict[str, Picture], bytes]:
    """Render the figures, but reuse those in the folder `earlier` that are up to date.

    Both `recipes` and the returned pictures are keyed by stem, which is the path of a figure's
    files without a suffix. The second result is the content of the new `RECORD`.
    """
    pictures = _reusable_pictures(recipes, earlier) if earlier else {}
    missing = [stem for stem in recipes if stem not in pictures]
    for stem in missing:
        if fetch := recipes[stem].fetch:
            fetch()
    with figures.style():
        made = parallel.map_in_workers(lambda s: render(recipes[s].make()), missing, brief=True)
        progress = tqdm(made, "Plotting", len(missing), unit="figure", disable=None, leave=False)
        pictures.update(zip(missing, progress, strict=True))
    record = {s: [_digest(recipes[s], pictures[s]), pictures[s].inches] for s in recipes}
    return pictures, json.dumps(record).encode()


def _reusable_pictures(recipes: dict[str, PlannedFigure], folder: Path) -> dict[str, Picture]:
    """Read an earlier report's figures, except those that are outdated, damaged or edited."""
    pictures = {}
    for stem, recipe in recipes.items():
        with suppress(OSError, LookupError, TypeError, ValueError):
            digest, inches = json.loads((folder / RECORD).read_bytes())[stem]
            png, pdf = ((folder / f"{stem}.{kind}").read_bytes() for kind in ("png", "pdf"))
            picture = Picture(png, pdf, float(inches))
            if digest == _digest(recipe, picture):
                pictures[stem] = picture
    return pictures


def _digest(recipe: PlannedFigure, picture: Picture) -> str:
    """Hash a figure's code, inputs and files, so that a change in any of them shows."""
    parts = _plotting_code_digest(), recipe.inputs.encode(), picture.png, picture.pdf
    return hashlib.sha256(b"\0".join(parts)).hexdigest()


@cache
def _plotting_code_digest() -> bytes:
    """Hash the source files that decide how figures look, and matplotlib's version."""
    shared = [Path(figures.__file__), figures.STYLE_FILE, Path(page.__file__)]
    files = sorted(Path(__file__).parent.glob("*.py")) + shared
    content = b"".join(file.read_bytes() for file in files)
    return hashlib.sha256(content + matplotlib.__version__.encode()).digest()
