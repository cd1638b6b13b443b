"""The corrected table of a folder of images or of an .npz file, when it comes back to be read.

It has the same columns as its source, and gets the same roles for them, so that it needs no
options. An array's cell names the file and the index, as in `../digits.npz[12]`.
"""

import re
from dataclasses import replace
from pathlib import Path

import pandas as pd
from pandas.api.types import is_string_dtype

from bnnoise.data.io.image_folders import IMAGE_COLUMN, LABEL_COLUMN, is_image_name
from bnnoise.data.io.numpy_files import read_numpy_file
from bnnoise.data.io.own_files import is_added_column, is_corrected_table
from bnnoise.data.io.parts import SPLIT_COLUMN
from bnnoise.data.raw_table import RawTable
from bnnoise.data.read_options import ReadOptions
from bnnoise.errors import InputError

_REFERENCE = re.compile(r"\A(.+\.np[yz])\[(\d{1,9})\]\Z", re.IGNORECASE)


def array_references(file: str, indices: pd.Series) -> pd.Series:
    """Return the cells that name these rows of an array in a file."""
    return f"{file}[" + indices.astype(str) + "]"


def like_its_source(table: RawTable, options: ReadOptions) -> RawTable:
    """Give a table the images or arrays that its cells name. Any other table stays as it is."""
    if not table.rows or not options.reads_files():
        return table
    if _lists_a_folder(table):
        split = SPLIT_COLUMN if SPLIT_COLUMN in table.columns else None
        return replace(table, image=IMAGE_COLUMN, id=IMAGE_COLUMN, target=LABEL_COLUMN, split=split)
    for name, cells in table.columns.items():
        if isinstance(first := cells.iat[0], str) and _REFERENCE.match(first):
            table = _with_array(table, name, options)
    return table


def _lists_a_folder(table: RawTable) -> bool:
    own = {name for name in table.columns if not is_added_column(name)} - {SPLIT_COLUMN}
    if own != {IMAGE_COLUMN, LABEL_COLUMN} or not is_corrected_table(table):
        return False
    cells = table.columns[IMAGE_COLUMN]
    return is_string_dtype(cells) and all(map(is_image_name, cells))


def _with_array(table: RawTable, name: str, options: ReadOptions) -> RawTable:
    """Replace a column's references by indices, if all are to the array of that name in a file."""
    parts = table.columns[name].astype(str).str.extract(_REFERENCE)
    if name in options.drop or parts[0].isna().any() or parts[0].nunique() > 1:
        return table
    file, indices = parts[0].iat[0], parts[1].astype(int)
    try:
        source = read_numpy_file(
            Path(options.image_folder or table.folder or "", file), ReadOptions()
        )
    except (OSError, InputError):
        raise InputError(
            f"Column {name!r} names arrays in {file}, which cannot be read. Put that file back, "
            "or leave the column out."
        ) from None
    if name not in source.arrays or indices.max() >= source.rows:
        raise InputError(f"{file} has no array {name!r} with {indices.max() + 1:,} rows.")
    return replace(
        table,
        columns=table.columns | {name: indices},
        arrays=table.arrays | {name: source.arrays[name]},
        array_file=file,
        target=source.target if source.target in table.columns else None,
        split=source.split if source.split in table.columns else None,
        side_arrays=[each for each in source.side_arrays if each in table.columns],
    )
