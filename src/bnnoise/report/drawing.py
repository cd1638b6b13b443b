"""Turns figures into files: on several cores, and only where an earlier report lacks them."""

import hashlib
import io
import json
import multiprocessing
import os
import signal
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from threading import Thread
from typing import NamedTuple

import matplotlib
from matplotlib.figure import Figure
from tqdm import tqdm

from bnnoise.output import figures, page

# What each figure of a report was drawn from, and its files' digests.
RECORD = ".drawn.json"


@dataclass(frozen=True)
class Recipe:
    """`inputs` stands for all that it shows. One that `reads_store` goes to no worker."""

    name: str
    caption: str
    make: Callable[[], Figure]
    inputs: str = ""
    reads_store: bool = False


class Picture(NamedTuple):
    png: bytes
    pdf: bytes
    inches: float


def rendered(figure: Figure) -> Picture:
    png, pdf = page.png(figure), io.BytesIO()
    # The layout is settled by now, and working it out is most of the cost.
    figure.set_layout_engine("none")
    figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    return Picture(png, pdf.getvalue(), figure.get_figwidth())


def draw_all(
    recipes: dict[str, Recipe], earlier: Path | None, workers: int
) -> tuple[dict[str, Picture], bytes]:
    """By the files' path without a suffix, and the record for the next report."""
    found = dict(_unchanged(recipes, earlier)) if earlier else {}
    wanted = {stem: recipe for stem, recipe in recipes.items() if stem not in found}
    drawn = _drawn(wanted, workers)
    found |= dict(tqdm(drawn, "Drawing", len(wanted), unit="figure", disable=None, leave=False))
    record = {stem: [_digest(recipes[stem], found[stem]), found[stem].inches] for stem in recipes}
    return found, json.dumps(record).encode()


def _unchanged(recipes: dict[str, Recipe], folder: Path) -> Iterator[tuple[str, Picture]]:
    """Whatever is missing, damaged or edited is drawn again."""
    try:
        record = json.loads((folder / RECORD).read_bytes())
    except (OSError, ValueError):
        return
    for stem, recipe in recipes.items():
        with suppress(OSError, LookupError, TypeError, ValueError):
            digest, inches = record[stem]
            png, pdf = ((folder / f"{stem}.{kind}").read_bytes() for kind in ("png", "pdf"))
            if digest == _digest(recipe, picture := Picture(png, pdf, float(inches))):
                yield stem, picture


def _digest(recipe: Recipe, picture: Picture) -> str:
    parts = _drawing_code(), recipe.inputs.encode(), picture.png, picture.pdf
    return hashlib.sha256(b"\0".join(parts)).hexdigest()


@cache
def _drawing_code() -> bytes:
    files = [
        *sorted(Path(__file__).parent.glob("*.py")),
        Path(figures.__file__),
        Path(page.__file__),
    ]
    content = b"".join(file.read_bytes() for file in files) + matplotlib.__version__.encode()
    return hashlib.sha256(content).digest()


def _drawn(recipes: dict[str, Recipe], workers: int) -> Iterator[tuple[str, Picture]]:
    sent = [stem for stem, recipe in recipes.items() if not recipe.reads_store]
    # Only a forked worker starts at once, and only Linux forks safely.
    if min(workers, len(sent)) < 2 or sys.platform != "linux":
        yield from ((stem, rendered(recipe.make())) for stem, recipe in recipes.items())
        return
    context = multiprocessing.get_context("fork")
    pool = ProcessPoolExecutor(min(workers, len(sent)), context, _start_worker, (recipes,))
    try:
        results = pool.map(_draw_in_worker, sent)
        yield from ((s, rendered(r.make())) for s, r in recipes.items() if r.reads_store)
        yield from zip(sent, results, strict=True)
    finally:
        pool.shutdown(cancel_futures=True)


_workers_recipes: dict[str, Recipe] = {}


def _start_worker(recipes: dict[str, Recipe]) -> None:
    """It leaves Ctrl-C to its command, and ends when that dies."""

    def watch() -> None:
        if command := multiprocessing.parent_process():
            command.join()
        os._exit(1)

    _workers_recipes.update(recipes)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    Thread(target=watch, daemon=True).start()


def _draw_in_worker(stem: str) -> Picture:
    return rendered(_workers_recipes[stem].make())
