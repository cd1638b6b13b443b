"""Splits into training and test rows that the user has fixed, as a published benchmark does."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from bnnoise.data.cells.categories import Spellings, label_key, texts_of
from bnnoise.data.dataset import Dataset
from bnnoise.data.io.sources import errors_naming_file
from bnnoise.data.read_options import check_size
from bnnoise.data.row_join import column_among, read_row_file
from bnnoise.errors import InputError
from bnnoise.plural import counted

UNUSED, TRAIN, TEST = 0, 1, 2
_INDEX_FILE = re.compile(r"index_(train|test)_(\d+)\.txt")


def with_fixed_splits(data: Dataset, path: str, encoding: str) -> Dataset:
    """Return the dataset with its `splits`, from a file of rows or a folder of index files."""
    assert data.row_names and data.origin
    source, count = Path(path).expanduser(), data.row_names.count
    with errors_naming_file(path):
        lines = (
            _from_folder(source, count) if source.is_dir() else _from_file(source, data, encoding)
        )
        check_size(count, lines["split"].nunique())
        if lines.drop_duplicates().duplicated(["split", "row"]).any():
            raise InputError("A row is both a training row and a test row of one split.")
        splits = np.zeros((count, lines["split"].max() + 1), np.int8)
        # Where a split lists no training rows, they are all the others.
        splits[:, np.setdiff1d(lines["split"], lines["split"][lines["part"] == TRAIN])] = TRAIN
        splits[lines["row"], lines["split"]] = lines["part"]
        splits = splits[data.rows - 1]
        if not ((splits == TRAIN).any(0) & (splits == TEST).any(0)).all():
            raise InputError("Every split needs both training rows and test rows with a label.")
    note = f"It has {counted(splits.shape[1], 'fixed split')}, of which the seed picks one."
    return replace(data, splits=splits, notes=(*data.notes, note))


def fixed_split(data: Dataset, seed: int) -> tuple[Dataset, Dataset]:
    """Return the training and the test rows of the split that a seed picks."""
    assert data.splits is not None
    if seed >= (count := data.splits.shape[1]):
        raise InputError(
            f"data.splits has {counted(count, 'split')}, and seed={seed} picks none. Sweep "
            f"'seed=range({count})'."
        )
    train, test = (np.flatnonzero(data.splits[:, seed] == part) for part in (TRAIN, TEST))
    return data.take(train), data.take(test)


def _from_file(file: Path, data: Dataset, encoding: str) -> pd.DataFrame:
    """Read a table with the columns split, row or id, and perhaps part."""
    assert data.row_names and data.origin
    lines = read_row_file(file, encoding, "split")
    splits = Spellings.of(lines.columns[lines.find("split")]).categories(keep_case=False)
    if not len(splits) or splits.isna().any():
        raise InputError("Every line must name its split.")
    if set(map(label_key, splits.categories)) & {"train", "test"}:
        raise InputError("Number the splits in the column split, and put train or test under part.")
    positions = data.origin.row_names(data.row_names, lines).places(lines)
    if positions is None:
        raise InputError("It needs a column row, which counts the table's rows from 1, or id.")
    parts = np.full(lines.rows, TEST)
    if name := column_among(lines, ["part", "set", "subset"]):
        words = np.array([label_key(text) for text in texts_of(lines.columns[name])])
        if unknown := set(words) - {"train", "test"}:
            raise InputError(f"Under {name!r}, write train or test, and not {min(unknown)!r}.")
        parts[words == "train"] = TRAIN
    elif len(lines.columns) > 2 and len(set(positions)) == data.row_names.count < lines.rows:
        raise InputError("If it lists training rows too, call the column that says so part.")
    return pd.DataFrame({"split": splits.codes.astype(int), "row": positions, "part": parts})


def _from_folder(folder: Path, rows: int) -> pd.DataFrame:
    """Read files such as index_test_0.txt, which list positions from 0."""
    found = []
    for file in sorted(folder.iterdir()):
        if match := _INDEX_FILE.fullmatch(file.name):
            try:
                positions = np.loadtxt(file, ndmin=1).ravel()
            except ValueError:
                raise InputError(f"{file.name} must hold one number on each line.") from None
            if not np.isin(positions, np.arange(rows)).all():
                raise InputError(f"{file.name} must hold positions from 0 to {rows - 1:,}.")
            part = TRAIN if match[1] == "train" else TEST
            found.append(
                pd.DataFrame({"split": int(match[2]), "row": positions.astype(int), "part": part})
            )
    if not found:
        raise InputError("The folder has no file like index_test_0.txt.")
    lines = pd.concat(found, ignore_index=True)
    return lines.assign(split=pd.factorize(lines["split"], sort=True)[0])
