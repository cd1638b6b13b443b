"""Where the files are that a table's cells name, and how a table elsewhere can name them."""

import base64
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import pandas as pd
from pandas.api.types import is_string_dtype

from bnnoise.data.dataset import Dataset
from bnnoise.data.io.sources import printable
from bnnoise.data.raw_table import RawTable
from bnnoise.data.read_options import ReadOptions

_EXAMPLES = 20


@dataclass(frozen=True)
class ImageFiles:
    """The `columns` whose cells name files, and the absolute `folder` at which their paths start.

    A cell names an image's file, or a row of an array, as `digits.npz[12]` does. `examples` are
    the paths of a few of the files, from `folder`.
    """

    columns: list[str]
    folder: str
    examples: Sequence[str] = ()

    @classmethod
    def of(cls, dataset: Dataset, table: RawTable, options: ReadOptions) -> Self | None:
        """Return those of the table from which a dataset was read, or `None` if it names none."""
        images = dataset.images
        folder = os.path.abspath(os.path.expanduser(options.image_folder or table.folder or "."))
        if table.array_file:
            return cls(list(table.arrays), folder, [table.array_file])
        if images is None or images.paths is None:
            return None
        examples = images.paths[:: 1 + len(images) // _EXAMPLES]
        return cls([images.column], folder, [os.path.relpath(path, folder) for path in examples])

    def after_move(self, before: str, now: str) -> Self:
        """Follow an audit's folder from `before` to `now`, if the files have moved with it."""
        folder = os.path.normpath(os.path.join(now, os.path.relpath(self.folder, before)))
        moved = replace(self, folder=folder)
        return moved if moved._has_files() and not self._has_files() else self

    def _has_files(self) -> bool:
        return any(os.path.exists(os.path.join(self.folder, each)) for each in self.examples)

    def seen_from(self, folder: str | os.PathLike[str], cells: pd.Series) -> pd.Series:
        """Rewrite relative paths so that they start at another folder."""
        # The system takes ".." from the folder that a link leads to.
        start = os.path.relpath(os.path.realpath(self.folder), os.path.realpath(folder))

        def rewritten(cell: object) -> object:
            path = cell.get("path") if isinstance(cell, Mapping) else cell
            if not isinstance(path, str | os.PathLike) or not str(path).strip():
                return cell
            text = str(path).strip()
            if text.startswith("~") or "://" in text:
                return cell
            return os.path.normpath(os.path.join(printable(start), text))

        return cells.astype(object).map(rewritten)


def as_data_uris(cells: pd.Series) -> pd.Series:
    """Write the images that a column holds as bytes in a form that a CSV file can hold."""

    def written(cell: object) -> object:
        content = cell.get("bytes") if isinstance(cell, Mapping) else cell
        if not isinstance(content, bytes):
            return cell
        return f"data:;base64,{base64.b64encode(content).decode()}"

    return cells if is_string_dtype(cells) else cells.astype(object).map(written)
