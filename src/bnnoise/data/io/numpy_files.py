"""NumPy's .npz and .npy files, and dicts of arrays. Nothing is ever unpickled."""

import math
import re
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import IO, Self, TypeAlias

import numpy as np
import pandas as pd
from numpy.lib import format as npy

from bnnoise.data.array_rows import ArrayRows, batch_rows
from bnnoise.data.io.parts import IN_ORDER, PARTS, SPLIT_COLUMN, TRAIN
from bnnoise.data.notes import quoted
from bnnoise.data.raw_table import RawTable, caseless, tidy
from bnnoise.data.read_options import MOST_CLASSES, ReadOptions, check_size, option
from bnnoise.errors import InputError

SUFFIXES = ".npz", ".npy"
_LABEL_NAMES = "y", "labels", "label", "targets", "target", "classes", "class"
_FEATURE_NAMES = "x", "images", "image", "imgs", "data", "features", "inputs"
_CLASS_NAMES = "classes", "class_names", "label_names", "target_names"
# An array of up to this size is read once and kept, and a larger one is streamed each time.
_MOST_KEPT_BYTES = 2**28


@dataclass(frozen=True, eq=False)
class _Stored:
    """An array in a file, of which only the header has been read. `member` is its name in a zip."""

    path: Path
    member: str | None
    shape: tuple[int, ...]
    in_fortran_order: bool
    dtype: np.dtype

    @classmethod
    def at(cls, path: Path, member: str | None) -> Self:
        with _opened(path, member) as file:
            return cls(path, member, *_read_header(file))

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    @cached_property
    def whole(self) -> np.ndarray:
        with _opened(self.path, self.member) as file:
            return npy.read_array(file, allow_pickle=False)

    def batches(self) -> Iterator[np.ndarray]:
        if self.in_fortran_order or self.nbytes <= _MOST_KEPT_BYTES:
            yield from ArrayRows.of(self.whole).read()
            return
        size = batch_rows(self.shape[1:])
        with _opened(self.path, self.member) as file:
            _read_header(file)
            for start in range(0, self.shape[0], size):
                shape = min(size, self.shape[0] - start), *self.shape[1:]
                content = file.read(math.prod(shape) * self.dtype.itemsize)
                yield np.frombuffer(content, self.dtype).reshape(shape)


_Array: TypeAlias = np.ndarray | _Stored


@contextmanager
def _opened(path: Path, member: str | None) -> Iterator[IO[bytes]]:
    try:
        if member is None:
            with path.open("rb") as file:
                yield file
        else:
            with zipfile.ZipFile(path) as archive, archive.open(member) as packed:
                yield packed
    except (OSError, EOFError, ValueError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"Cannot read it ({error}). Check that the file is whole.") from None


def _read_header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype]:
    is_first_version = npy.read_magic(file) == (1, 0)
    return (npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0)(file)


def read_numpy_file(path: Path, options: ReadOptions) -> RawTable:
    """Read an .npz or .npy file as `table_of_arrays` does."""
    if path.suffix.lower() == ".npy":
        stored = {"x": _Stored.at(path, None)}
    else:
        try:
            with zipfile.ZipFile(path) as archive:
                members = [name for name in archive.namelist() if name.endswith(".npy")]
        except zipfile.BadZipFile:
            raise InputError(
                "It is no .npz file, or is cut short. Check that it is whole."
            ) from None
        check_size(columns=len(members))
        stored = {name.removesuffix(".npy"): _Stored.at(path, name) for name in members}
    check_size(unpacked_bytes=sum(each.nbytes for each in stored.values()))
    return table_of_arrays(stored, options)


def table_of_arrays(given: Mapping[str, _Array], options: ReadOptions) -> RawTable:
    """Make a table of named arrays, whose first axis runs over the rows.

    A vector becomes a column, and a matrix a column for each of its own. An array with more axes
    goes into the table's `arrays`. Arrays such as x_train and x_test are joined, and the column
    `split` then tells their rows apart.
    """
    arrays = {tidy(name): array for name, array in given.items()}
    parts = _by_part(arrays)
    first = next(iter(parts.values()))
    if not first:
        raise InputError("It holds no array with an entry for each row.")
    main = _main_name(first)
    counts = {part: its[main].shape[0] for part, its in parts.items() if main in its}
    check_size(rows=sum(counts.values()))
    pieces = {name: [parts[part].get(name) for part in counts] for name in [main, *first]}
    per_row = [name for name in pieces if _has_rows(pieces[name], list(counts.values()))]
    target = _target(first, main, per_row, options)
    names = [main, *(n for n in per_row if n not in (main, target) and not _is_pickled(first[n]))]

    table = RawTable({}, target=target)
    for name in names:
        found = _as_columns(name, [each for each in pieces[name] if each is not None], name == main)
        if isinstance(found, ArrayRows):
            table.arrays[name], found = found, {name: pd.Series(np.arange(sum(counts.values())))}
        table.columns |= found
        # Beside a matrix or images, other arrays are mostly indices, weights or other labels.
        if name != main and len(first[main].shape) > 1:
            table.side_arrays += found
    if len(counts) > 1:
        table.columns[SPLIT_COLUMN] = pd.Series(np.repeat(list(counts), list(counts.values())))
        table.split = SPLIT_COLUMN
    class_names = _class_names(arrays, per_row)
    if target:
        labels = _labels(target, pieces[target], list(counts.values()))
        table.columns[target] = _named(labels, class_names, table.notes)
    used = [class_names, *(each for name in [*names, target] if name for each in pieces[name])]
    if unused := [name for name, array in arrays.items() if all(array is not u for u in used)]:
        table.notes.append(f"Passed over {quoted(unused, 5)}: no plain entry for each row.")
    return replace(table, titles=list(table.columns))


def _by_part(arrays: dict[str, _Array]) -> dict[str, dict[str, _Array]]:
    """Sort arrays into parts by names such as x_train. Without such names, all are one part."""
    parts: dict[str, dict[str, _Array]] = {part: {} for part in IN_ORDER}
    rest = []
    words = "|".join(sorted(PARTS, key=len, reverse=True))
    for name, array in arrays.items():
        before = re.fullmatch(
            rf"(?P<part>{words})(?:[_ -]|(?=[xy]$))(?P<name>.+)", name, re.IGNORECASE
        )
        after = re.fullmatch(
            rf"(?P<name>[xy]|.+(?=[_ -]))[_ -]?(?P<part>{words})", name, re.IGNORECASE
        )
        if (found := after or before) and array.shape:
            parts[PARTS[found["part"].lower()]][found["name"]] = array
        else:
            rest.append(name)
    parts = {part: its for part, its in parts.items() if its}
    # An array such as test_indices beside x is no part of its own.
    has_matrix = any(len(each.shape) > 1 for its in parts.values() for each in its.values())
    if has_matrix and all(caseless(name) not in _FEATURE_NAMES for name in rest):
        return parts
    return {TRAIN: {name: array for name, array in arrays.items() if array.shape}}


def _main_name(arrays: dict[str, _Array]) -> str:
    """Return the name of the array that sets the number of rows: a usual one, or the largest."""
    usual = [name for name in arrays if caseless(name) in _FEATURE_NAMES]
    return max(usual or arrays, key=lambda name: (len(arrays[name].shape), arrays[name].nbytes))


def _target(
    arrays: dict[str, _Array], main: str, per_row: list[str], options: ReadOptions
) -> str | None:
    """Return the array of labels: the one that is named, or else the only one with a usual name.

    It need not fit the rows, so that the error can say what is wrong with it.
    """
    others = [name for name in arrays if name != main and len(arrays[name].shape) <= 2]
    named = [name for name in others if caseless(name) == caseless(str(options.target))]
    usual = [name for name in others if caseless(name) in _LABEL_NAMES]
    fitting = [name for name in usual if name in per_row]
    unnamed = [name for name in others if name in per_row and re.fullmatch(r"arr_\d+", name)]
    misfits = [name for name in usual if caseless(name) not in _CLASS_NAMES]
    candidates = named or fitting or unnamed or misfits
    return candidates[0] if len(candidates) == 1 else None


def _is_pickled(array: _Array) -> bool:
    return isinstance(array, _Stored) and array.dtype.hasobject


def _class_names(arrays: dict[str, _Array], per_row: list[str]) -> _Array | None:
    """Return the array that names the classes by their numbers, if there is one."""
    for name, array in arrays.items():
        is_list = len(array.shape) == 1 and array.dtype.kind in "US"
        if is_list and caseless(name) in _CLASS_NAMES and name not in per_row:
            return array
    return None


def _has_rows(pieces: list[_Array | None], counts: list[int]) -> bool:
    return all(p is not None and p.shape[0] == n for p, n in zip(pieces, counts, strict=True))


def _loaded(name: str, array: _Array) -> np.ndarray:
    if _is_pickled(array):
        raise InputError(
            f"The array {name!r} holds Python objects, which only pickle could load. Save it as "
            "numbers, or as text with .astype(str)."
        )
    if array.dtype.kind in "cV":
        raise InputError(f"The array {name!r} has the type {array.dtype}. Save it as real numbers.")
    values = array.whole if isinstance(array, _Stored) else array
    if values.dtype.kind == "S":
        return np.char.decode(values, "utf-8", "replace")
    values = values.astype(values.dtype.newbyteorder("="), copy=False)
    return values.astype(np.float32) if values.dtype == np.float16 else values


def _labels(name: str, pieces: list[_Array | None], counts: list[int]) -> pd.Series:
    """Join the labels of all parts. A part that has none gets empty cells."""
    columns = []
    for piece, count in zip(pieces, counts, strict=True):
        values = np.full(count, None) if piece is None else _loaded(name, piece)
        if values.shape == (1, count):
            values = values[0]
        if len(values) != count:
            raise InputError(
                f"The array {name!r} has {len(values):,} labels for {count:,} rows. The rows must "
                "be the first axis of each array."
            )
        columns.append(pd.Series(_one_label_a_row(name, values)))
    return pd.concat(columns, ignore_index=True)


def _named(labels: pd.Series, class_names: _Array | None, notes: list[str]) -> pd.Series:
    """Replace the classes' numbers with their names, if the file has one for each."""
    if class_names is None or not labels.dropna().isin(range(class_names.shape[0])).all():
        return labels
    notes.append("The labels are numbers from 0 into the file's list of class names.")
    return labels.map(dict(enumerate(_loaded("classes", class_names).tolist())))


def _one_label_a_row(name: str, values: np.ndarray) -> np.ndarray:
    """Return labels that are given as a vector, as a single column, or one-hot."""
    if values.size == len(values):
        return values.ravel()
    is_matrix = values.ndim == 2 and values.dtype.kind in "biuf" and values.shape[1] <= MOST_CLASSES
    if is_matrix and np.isin(values, (0, 1)).all() and (values.sum(1) == 1).all():
        return values.argmax(1)
    raise InputError(
        f"The array {name!r} has {values[0].size} numbers for each row, and they are not one-hot. "
        f"Save one class for each row, or name another array with {option('target', 'NAME')}."
    )


def _as_columns(name: str, pieces: list[_Array], is_main: bool) -> dict[str, pd.Series] | ArrayRows:
    """Join an array's parts, as plain columns if it has one or two axes."""
    shapes = {piece.shape[1:] for piece in pieces}
    if len(shapes) > 1:
        raise InputError(f"The parts of {name!r} have rows of different shapes: {sorted(shapes)}.")
    (shape,) = shapes
    if len(shape) > 1:
        if any(piece.dtype.kind not in "biuf" for piece in pieces) or not math.prod(shape):
            raise InputError(
                f"The array {name!r} must hold real numbers, of one shape for each row. "
                "Objects are never unpickled."
            )
        return ArrayRows(shape, partial(_all_batches, pieces))
    check_size(sum(piece.shape[0] for piece in pieces), math.prod(shape))
    values = np.concatenate([_loaded(name, piece) for piece in pieces])
    if not shape or (shape == (1,) and not is_main):
        return {name: pd.Series(values.ravel())}
    # The main matrix has the names that a matrix gets by itself, so new rows can come as one.
    stem = "column" if is_main else name
    return {f"{stem} {place}": pd.Series(cells) for place, cells in enumerate(values.T, 1)}


def _all_batches(pieces: list[_Array]) -> Iterator[np.ndarray]:
    for piece in pieces:
        yield from piece.batches() if isinstance(piece, _Stored) else ArrayRows.of(piece).read()
