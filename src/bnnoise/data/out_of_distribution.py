"""The rows that a sweep's runs score as out of distribution: held-out classes, or other data."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from bnnoise.data.cells.categories import as_number, label_key
from bnnoise.data.dataset import Dataset
from bnnoise.data.io.sources import read_source
from bnnoise.data.notes import Caution, quoted
from bnnoise.data.other_rows import read_like
from bnnoise.data.raw_table import RawTable
from bnnoise.data.read_options import ReadOptions
from bnnoise.errors import InputError, suggestion
from bnnoise.plural import counted

# Other data needs no labels, so all its rows get this one.
_OTHER_DATA = "other data"
_ANY_CLASS = "auto"


def hold_out_classes(data: Dataset, names: tuple[str, ...], keep_case: bool) -> Dataset:
    """Move the rows of some classes to `ood`, and leave a table that never had those classes.

    A row goes if its label or its true class is held out. It is scored as out of distribution only
    if the class that a test row would be scored on is held out.
    """
    classes = data.classes + data.other_classes
    is_a_class = label_key(_ANY_CLASS, keep_case) in [label_key(c, keep_case) for c in classes]
    if names == (_ANY_CLASS,) and not is_a_class:
        return _hold_out_median_class(data, keep_case)
    held = np.unique([_find_class(name, classes, keep_case) for name in names])
    held_names = tuple(classes[code] for code in held)
    goes = np.isin(data.labels, held)
    if data.truth is not None:
        goes |= np.isin(data.truth, held)
    if len(np.unique(data.labels[~goes])) < 2:
        raise InputError(
            f"data.ood_classes holds out {quoted(held_names, 6)}, which leaves {data.name} with "
            "fewer than two classes to train on. Hold out fewer, or use data.ood_path."
        )
    kept = _without_classes(data.take(np.flatnonzero(~goes)), held)
    ood = _rows_of_classes(data, held, held_names)
    where = ""
    if data.test is not None:
        test = data.test.take(np.flatnonzero(~np.isin(data.test.labels, held)))
        if not len(test):
            raise InputError("data.ood_classes holds out every class of the test table.")
        kept = replace(kept, test=_without_classes(test, held))
        # Rows of one source differ only in their class, which is what is to be detected.
        if len(from_test := _rows_of_classes(data.test, held, held_names)):
            ood, where = from_test, " of the test table"
    if not len(ood):
        raise InputError(f"No row is known to be truly {quoted(held_names, 6)}. Check data.truth.")
    note = (
        f"Kept {quoted(held_names, 6)} out of training: "
        f"{counted(len(ood), 'row')}{where} to score as out of distribution."
    )
    return replace(kept, ood=ood, notes=(*data.notes, note))


def _hold_out_median_class(data: Dataset, keep_case: bool) -> Dataset:
    """Hold out a class of the usual size, so that one setting suits a whole folder of tables."""
    present, sizes = np.unique(data.labels, return_counts=True)
    if len(present) < 3:
        note = "It has only two classes, so none is held out as out of distribution."
        return replace(data, notes=(*data.notes, note))
    median = present[np.argsort(sizes, kind="stable")[(len(sizes) - 1) // 2]]
    return hold_out_classes(data, (data.classes[median],), keep_case)


def _find_class(name: str, classes: tuple[str, ...], keep_case: bool) -> int:
    """Return the index of the class with this name, spelled in any way that its labels may be."""
    keys = [label_key(each, keep_case) for each in classes]
    if (key := label_key(name, keep_case)) in keys:
        return keys.index(key)
    # A config file turns 1.50 into the number 1.5.
    numbers = [as_number(each) for each in classes]
    if (number := as_number(name)) is not None and numbers.count(number) == 1:
        return numbers.index(number)
    hint = suggestion(name, classes)
    raise InputError(f"data.ood_classes names {name!r}, which is no class. {hint}")


def _without_classes(data: Dataset, held: np.ndarray) -> Dataset:
    """Number the classes anew without the `held` ones, of which `data` has no row."""

    def renumbered(codes: np.ndarray) -> np.ndarray:
        return codes - np.searchsorted(held, codes)

    def remaining(names: tuple[str, ...], first: int) -> tuple[str, ...]:
        return tuple(name for code, name in enumerate(names, first) if code not in held)

    return replace(
        data,
        labels=renumbered(data.labels),
        truth=None if data.truth is None else renumbered(data.truth),
        classes=remaining(data.classes, 0),
        other_classes=remaining(data.other_classes, len(data.classes)),
        # These name the classes by their former numbers, and the labels are all that a run uses.
        answers=None,
    )


def _rows_of_classes(data: Dataset, held: np.ndarray, names: tuple[str, ...]) -> Dataset:
    """Take the rows of the `held` classes, by their true labels if the table has any."""
    labels = data.labels if data.truth is None else data.truth
    chosen = np.flatnonzero(np.isin(labels, held))
    return replace(
        data.take(chosen),
        labels=np.searchsorted(held, labels[chosen]),
        classes=names,
        other_classes=(),
        truth=None,
        answers=None,
    )


def with_other_data(data: Dataset, path: str, options: ReadOptions) -> Dataset:
    """Read other data as the training rows were read, and put it in `ood`. It needs no labels."""
    schema = data.schema
    assert schema
    # The reader finds a header or a sheet by a name that it knows, and the target may be absent.
    options = replace(options, target=next(iter(schema.readings), None))
    table = read_source(path, options)
    if not table.rows:
        raise InputError("data.ood_path has no rows. Check that it was saved or exported whole.")
    if table.by_place:
        _check_positions(table, data)
    ood, odd = read_like(data, table, options, np.zeros(table.rows, np.int64), (_OTHER_DATA,))
    notes = [f"The other data has {counted(len(ood), 'row')} to score as out of distribution."]
    notes += [Caution.of(f"in the other data: {each.message}") for each in odd]
    if shared := np.isin(ood.row_hashes, data.row_hashes).sum():
        copies = counted(shared, "row of the other data has", "rows of the other data have")
        notes.append(Caution.of(f"{copies} the features of a row of {data.name}."))
    return replace(data, ood=ood, notes=(*data.notes, *notes))


def _check_positions(table: RawTable, data: Dataset) -> None:
    """Refuse a file without a header whose columns cannot be the training table's, one by one."""
    if not data.origin or not isinstance(data.origin.source, Path):
        return
    names = list(read_source(data.origin.source, data.origin.options).columns)
    without_labels = names[:-1] if names[-1] == data.target else names
    if len(table.columns) not in (len(names), len(without_labels)):
        raise InputError(
            f"It has no header and {counted(len(table.columns), 'column')}, and {data.name} has "
            f"{len(names)}. Give it the same columns in the same order."
        )
