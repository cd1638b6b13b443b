"""Where the files are that a table's cells name, and how a table elsewhere can name them."""

import base64
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import pandas as pd
from pandas.api.types import is_string_dtype

from bnnoise.data.dataset import Dataset
from bnnoise.data.io.sources import printable
from bnnoise.data.raw_table import RawTable
from bnnoise.data.read_options import ReadOptions


@dataclass(frozen=True)
class ImageFiles:
    """The `columns` whose cells name files, and the absolute `folder` at which their paths start.

    A cell names an image's file, or a row of an array, as `digits.npz[12]` does.
    """

    columns: list[str]
    folder: str

    @classmethod
    def of(cls, dataset: Dataset, table: RawTable, options: ReadOptions) -> Self | None:
        """Return those of the table from which a dataset was read, or `None` if it names none."""
        images = dataset.images
        if table.array_file:
            columns = list(table.arrays)
        elif images is not None and images.paths is not None:
            columns = [images.column]
        else:
            return None
        folder = os.path.expanduser(options.image_folder or table.folder or ".")
        return cls(columns, os.path.abspath(folder))

    def after_move(self, before: str, now: str, example: str) -> Self:
        """Follow an audit's folder that has moved, unless an `example` cell's file has stayed."""
        file = re.sub(r"\[\d+\]$", "", example)
        if os.path.exists(os.path.join(self.folder, file)):
            return self
        moved = os.path.normpath(os.path.join(now, os.path.relpath(self.folder, before)))
        return replace(self, folder=moved) if os.path.isdir(moved) else self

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
