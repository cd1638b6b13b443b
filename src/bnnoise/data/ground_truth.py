"""True labels and separate test tables, on which a sweep's runs can be scored."""

import os
from dataclasses import fields, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from bnnoise.data.annotation_columns import merge_lines_by_id
from bnnoise.data.cells.categories import Spellings, label_key, texts_of
from bnnoise.data.cells.lists import unbracketed
from bnnoise.data.cells.numbers import NO_NUMBER
from bnnoise.data.columns.numeric_target import read_numbers, short_number
from bnnoise.data.dataset import Dataset
from bnnoise.data.fixed_splits import with_fixed_splits
from bnnoise.data.io.own_files import unguarded
from bnnoise.data.io.parts import TEST
from bnnoise.data.io.sources import (
    errors_naming_file,
    is_image_folder,
    printable,
    read_source,
    source_file,
)
from bnnoise.data.loading import read_dataset
from bnnoise.data.notes import Caution, quoted
from bnnoise.data.other_rows import in_order_of_pixels, read_like
from bnnoise.data.out_of_distribution import hold_out_classes, with_other_data
from bnnoise.data.raw_table import caseless
from bnnoise.data.read_options import DeviceOptions, ReadOptions
from bnnoise.data.row_join import column_among, read_row_file
from bnnoise.data.task import Task
from bnnoise.errors import InputError
from bnnoise.plural import counted


class GroundTruth(NamedTuple):
    """The settings that say what a run is scored on.

    `truth` names a column or a file of true labels, and `test_path` names a table of test rows.
    The rows of `ood_classes`, or those at `ood_path`, are scored as out of distribution. `splits`
    names a file or a folder with fixed splits.
    """

    truth: str | None = None
    test_path: str | None = None
    ood_classes: tuple[str, ...] = ()
    ood_path: str | None = None
    splits: str | None = None


def read_with_ground_truth(
    path: str | None,
    options: ReadOptions,
    name: str | None,
    scoring: GroundTruth,
    device: str = "cpu",
) -> Dataset:
    """Read a table with its true labels and its test table. The embedder runs on `device`."""
    chosen = {field.name: getattr(options, field.name) for field in fields(ReadOptions)}
    options = DeviceOptions(**chosen, device=device)
    file = truth_file(scoring.truth, path)
    column = None if file else scoring.truth
    drop = (*options.drop, column) if column else options.drop
    data = read_dataset(path, replace(options, drop=drop), name)
    if file:
        if "truth" in map(caseless, data.kinds):
            raise InputError(
                f"{data.name} has a column truth, which would be a feature. Use data.truth=truth."
            )
        data = replace(data, notes=(*data.notes, f"Its true labels are in {printable(str(file))}."))
        data = _with_truth(data, _from_file(file, data, options), options)
    elif column:
        with errors_naming_file(path):
            table = merge_lines_by_id(read_source(path, options), options)
            if table.find(column) == data.target:
                raise InputError("data.truth is the target, so training would see the true labels.")
            data = _with_truth(data, table.columns[table.find(column)].take(data.rows - 1), options)
    if scoring.splits:
        data = with_fixed_splits(data, scoring.splits, options.encoding)
    if data.source and is_image_folder(data.source):
        data = in_order_of_pixels(data)
    if scoring.test_path:
        with errors_naming_file(scoring.test_path):
            data = _with_test(data, scoring.test_path, column, options)
    data = _with_own_test_part(data)
    if scoring.ood_classes:
        if data.task is Task.REGRESSION:
            raise InputError("data.ood_classes has no meaning for a target of numbers.")
        data = hold_out_classes(data, scoring.ood_classes, options.keep_case)
    if scoring.ood_path:
        with errors_naming_file(scoring.ood_path):
            data = with_other_data(data, scoring.ood_path, options)
    return data


def _with_own_test_part(data: Dataset) -> Dataset:
    """Set apart the rows that the source itself calls test rows, and test on those by default."""
    if data.in_test_part is None or data.in_test_part.all() or not data.in_test_part.any():
        return data
    if data.splits is not None:
        return data
    train = data.take(np.flatnonzero(~data.in_test_part))
    if data.test is not None:
        note = "Its own test part is left out."
        return replace(train, test=data.test, notes=(*data.notes, note))
    test = data.take(np.flatnonzero(data.in_test_part))
    if test.truth is not None:
        labels = np.where(data.task.is_known(test.truth), test.truth, test.labels)
        test = replace(test, labels=labels, classes=test.classes + test.other_classes)
    notes = [f"Runs are scored on its own test part, of {counted(len(test), 'row')}."]
    only_in_test = np.setdiff1d(data.labels, train.labels).tolist() if data.classes else []
    if unseen := [data.classes[code] for code in only_in_test]:
        notes.append(Caution.of(f"only the test part has the class {quoted(unseen, 6)}."))
    shared = test.images and train.images and np.isin(test.images.copies, train.images.copies).sum()
    if shared:
        copies = counted(shared, "test image has", "test images have")
        notes.append(Caution.of(f"{copies} a copy or a near-duplicate among the training images."))
    return replace(train, test=test, notes=(*data.notes, *notes))


def truth_file(truth: str | None, path: str | None) -> Path | None:
    """Find the file that `truth` names, first beside the table. Return `None` for a column."""
    if not truth:
        return None
    table = source_file(path)
    beside = [table.parent / truth] if table else []
    found = next(filter(os.path.isfile, [*beside, Path(truth).expanduser()]), None)
    if not found and Path(truth).suffix.lower() in (".csv", ".tsv", ".parquet", ".xlsx"):
        raise InputError(f"data.truth: there is no file {truth}, here or beside the table.")
    return found


def _from_file(file: Path, data: Dataset, options: ReadOptions) -> pd.Series:
    """Read the true label of each of the dataset's rows as text, which is empty if unknown."""
    names = data.row_names
    assert names and data.origin
    with errors_naming_file(file):
        lines = read_row_file(file, options.encoding, "truth")
        texts = texts_of(lines.columns[lines.find("truth")])
        positions = data.origin.row_names(names, lines).places(lines)
        if positions is None and lines.rows != names.count:
            raise InputError(
                f"It has {lines.rows:,} lines, and the table has {names.count:,} rows. Give a line "
                "for each, with ? where the truth is unknown; or add a column row."
            )
        truth = pd.Series(texts, positions)
        if not truth.index.is_unique:
            raise InputError("Two lines are about one row. Keep one.")
        return truth.reindex(data.rows - 1, fill_value="")


def _class_codes(data: Dataset, column: pd.Series, keep_case: bool) -> tuple[Dataset, np.ndarray]:
    """Return the dataset with any new classes added, and each cell's class, or −1 for none."""
    cells = Spellings.of(column)
    classes = data.classes + data.other_classes
    known = {label_key(name, keep_case): code for code, name in enumerate(classes)}
    new: list[str] = []
    codes = []
    for cell in cells.texts:
        text = cell if label_key(cell, keep_case) in known else unbracketed(unguarded(cell))
        key = label_key(text, keep_case)
        if key not in known and not NO_NUMBER.fullmatch(key.casefold()):
            known[key] = len(classes) + len(new)
            new.append(text.strip())
        codes.append(known.get(key, -1))
    if not any(0 <= code < len(data.classes) for code in codes):
        names = quoted(data.classes, 6)
        raise InputError(f"No label to score on is one of {names}. Spell them alike.")
    if new:
        note = Caution.of(f"no training label is {quoted(new, 6)}, so those rows count as missed.")
        data = replace(data, other_classes=(*data.other_classes, *new), notes=(*data.notes, note))
    return data, cells.spread(np.array(codes, int), -1)


def _labels_like(
    data: Dataset, column: pd.Series, options: ReadOptions
) -> tuple[Dataset, np.ndarray]:
    """Return the dataset with any new notes, and the column read as its labels were."""
    if data.task is Task.CLASSIFICATION:
        return _class_codes(data, column, options.keep_case)
    assert data.schema
    marks = (reading.decimal for reading in data.schema.readings.values())
    notes: list[str] = []
    values = read_numbers(
        column, str(column.name or "truth"), notes, options.decimal, next(filter(None, marks), None)
    )
    if np.isnan(values).all():
        raise InputError("No row has a number to score on.")
    return replace(data, notes=(*data.notes, *notes)), values


def _with_truth(data: Dataset, column: pd.Series, options: ReadOptions) -> Dataset:
    data, truth = _labels_like(data, column, options)
    known = data.task.is_known(truth)
    errors = (data.labels - truth)[known]
    found = f"{np.mean(errors != 0):.1%} are labelled wrong"
    if data.task is Task.REGRESSION:
        found += f", and the labels' RMSE is {short_number(np.sqrt(np.mean(errors**2)))}"
    note = f"The truth of {len(errors):,} rows is known: {found}."
    return replace(data, truth=truth, notes=(*data.notes, note))


def _with_test(data: Dataset, path: str, truth: str | None, options: ReadOptions) -> Dataset:
    """Add a test table. Its labels are in the column `truth` if it has one, else in the target."""
    table = read_source(path, options)
    if table.split and (table.columns[table.split] == TEST).any():
        rows = np.flatnonzero(table.columns[table.split] == TEST)
        table.columns = {n: c.take(rows).reset_index(drop=True) for n, c in table.columns.items()}
    # A folder or an .npz has its own name for the labels.
    usual = table.target if table.image or table.arrays else None
    name = column_among(table, [truth, data.target, usual]) or table.find(data.target)
    data, labels = _labels_like(data, table.columns[name], options)
    test, odd = read_like(data, table, options, labels, data.classes + data.other_classes)
    test = test.take(np.flatnonzero(data.task.is_known(test.labels)))
    notes = [f"The test table has {counted(len(test), 'labelled row')}, under {name!r}."]
    notes += [Caution.of(f"in the test table: {each.message}") for each in odd]
    if shared := np.isin(test.row_hashes, data.row_hashes).sum():
        copies = counted(shared, "test row has", "test rows have")
        notes.append(Caution.of(f"{copies} the features of a training row."))
    return replace(data, test=test, notes=(*data.notes, *notes))
