"""The sources that a table can come from: files, objects in memory, and named data sets."""

import lzma
import os
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
from PIL import Image

from bnnoise.data.io import doccano, image_folders, numpy_files
from bnnoise.data.io.arff import read_arff
from bnnoise.data.io.bundles import bundled_files, is_bundle
from bnnoise.data.io.corrected_images import like_its_source
from bnnoise.data.io.delimited import OPENERS, read_delimited, text_lines
from bnnoise.data.io.json_records import read_records
from bnnoise.data.io.own_files import without_guards
from bnnoise.data.io.workbook import read_workbook
from bnnoise.data.notes import quoted
from bnnoise.data.raw_table import RawTable, tidy
from bnnoise.data.read_options import PastLimit, ReadOptions, check_size
from bnnoise.errors import InputError, suggestion

MUSHROOM = Path(__file__).parents[1] / "agaricus-lepiota.data"
_MUSHROOM_COLUMNS = """class cap-shape cap-surface cap-color bruises odor gill-attachment
gill-spacing gill-size gill-color stalk-shape stalk-root stalk-surface-above-ring
stalk-surface-below-ring stalk-color-above-ring stalk-color-below-ring veil-type veil-color
ring-number ring-type spore-print-color population habitat"""
_BUNDLED = ("breast_cancer", "digits", "iris", "wine")
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_LONGEST_NAME = 250
_PARQUET = (".parquet", ".pq")
_BINARY = (*_WORKBOOKS, *_PARQUET, *numpy_files.SUFFIXES, *image_folders.SUFFIXES)
_TABLES = (*_WORKBOOKS, *_PARQUET, ".arff", ".csv", ".tsv", ".data")

_SCHEMES = ("sklearn:", "openml:")
Source: TypeAlias = str | Path | pd.DataFrame | np.ndarray | None


def source_name(source: Source) -> str:
    """Return a short name for a source, such as its file's name without the extension."""
    if source is None:
        return "mushroom"
    if not isinstance(source, str | PathLike):
        return "table"
    if str(source).startswith(_SCHEMES):
        return str(source).removeprefix("sklearn:")
    return printable(_unpacked(Path(source)).stem)[:_LONGEST_NAME] or "table"


def printable(path: str) -> str:
    """Escape the bytes of a file's name that are not UTF-8, since they cannot be stored as text."""
    return path.encode(errors="surrogateescape").decode(errors="backslashreplace")


@contextmanager
def errors_naming_file(source: object, otherwise: str | None = None) -> Iterator[None]:
    """Put a file's name before any error about it, or `otherwise` if the source is no file."""
    try:
        yield
    except InputError as error:
        name = printable(str(source)) if isinstance(source, str | PathLike) else otherwise
        if name is None or isinstance(error, SourceError):
            raise
        raise SourceError(f"{name}: {error}") from None


class SourceError(InputError):
    """An error whose message already names the file or the argument that it is about."""


def source_file(source: Source) -> Path | None:
    """Return the absolute path of a source, or `None` if it is not given as a path."""
    named = isinstance(source, str | PathLike) and not str(source).startswith(_SCHEMES)
    return Path(str(source)).expanduser().absolute() if named else None


def tables_in(folder: Path) -> list[Path]:
    """List a folder's tables, or else the file called table in each of its subfolders."""
    if tables := _tables_in(folder):
        return tables
    raise InputError(f"{folder} holds no tables. Their names end in {', '.join(_TABLES)}.")


def _tables_in(folder: Path) -> list[Path]:
    own = [path for path in folder.iterdir() if not path.name.startswith((".", "~$"))]
    for paths in (own, folder.glob("*/table.*")):
        if tables := sorted(path for path in paths if _unpacked(path).suffix.lower() in _TABLES):
            return tables
    return []


def is_image_folder(path: Path) -> bool:
    """Return whether a path is a folder of images. One that also has tables stands for those."""
    with suppress(OSError):
        if path.is_dir() and not _tables_in(path) and image_folders.has_images(path):
            # An export may come with its images, and class folders with a description in JSON.
            has_export = any(is_table_file(each) for each in path.glob("[!.]*"))
            return not has_export or len(image_folders.subfolders_with_images(path)) > 1
    return False


def read_source(source: Source, options: ReadOptions) -> RawTable:
    """Read any source as a raw table. `None` stands for the bundled Mushroom data set."""
    if source is None:
        frame = pd.read_csv(MUSHROOM, names=_MUSHROOM_COLUMNS.split(), dtype=str)
        return replace(RawTable.from_frame(frame), target="class")
    if not isinstance(source, str | PathLike):
        return like_its_source(without_guards(_read_object(source, options)), options)
    scheme, _, name = str(source).partition(":")
    if scheme == "sklearn":
        return _read_bundled(name)
    if scheme == "openml":
        return _read_openml(name)
    path = Path(source).expanduser()
    if is_image_folder(path):
        return image_folders.read_image_folder(path)
    if is_bundle(path):
        table = _read_bundle(path, options)
    else:
        table = without_guards(_read_file(path, options))
    table = replace(table, folder=(path if path.is_dir() else path.parent).absolute())
    if table.arrays and path.suffix.lower() in numpy_files.SUFFIXES:
        return replace(table, array_file=printable(path.name))
    return like_its_source(table, options)


def is_table_file(path: Path) -> bool:
    """Return whether a file's name says that it holds a table or an export."""
    return _unpacked(path).suffix.lower() in (*_TABLES, ".json", ".jsonl")


def owner_names(files: list[str]) -> list[str]:
    """Name the annotator of each file after it, and after its folder too where names repeat."""
    stems = [source_name(file) for file in files]
    if len(set(stems)) == len(stems):
        return stems
    in_folders = [f"{Path(file).parent.name}/{source_name(file)}".lstrip("/") for file in files]
    return [
        printable(name) for name in (in_folders if len(set(in_folders)) == len(files) else files)
    ]


def _read_bundle(path: Path, options: ReadOptions) -> RawTable:
    """Read the only table in a folder or an archive, or else doccano's file for each annotator."""
    tables = []
    with bundled_files(path, is_table_file) as (files, _):
        for name, file in files.items():
            try:
                tables.append(without_guards(_read_file(file, options)))
            except InputError as error:
                raise InputError(f"{printable(name)}: {error}") from None
            if len(files) > 1 and not doccano.is_export(tables[-1]):
                raise InputError(
                    f"It holds several tables: {quoted(map(printable, files), 5)}. Name one of "
                    "them. If they are annotators' files, give them with --answers."
                )
    if len(tables) == 1:
        if path.is_dir() and options.image is None and image_folders.subfolders_with_images(path):
            tables[0].notes.append(
                f"The folder stands for its table {printable(next(iter(files)))!r}. To take its "
                "subfolders of images as the classes instead, move that file out."
            )
        return tables[0]
    return doccano.join_files(dict(zip(owner_names(list(files)), tables, strict=True)))


def _read_object(source: Any, options: ReadOptions) -> RawTable:
    """Read a DataFrame, a mapping of columns or arrays, a list of records or images, or an array.

    The columns of a matrix are numbered from 1.
    """
    if isinstance(source, pd.DataFrame):
        return RawTable.from_frame(source)
    if isinstance(source, pd.Series):
        return RawTable.from_frame(source.to_frame("label" if source.name is None else source.name))
    if isinstance(source, np.ndarray) and source.ndim > 2:
        source = {"x": source}
    if isinstance(source, Mapping) and any(getattr(v, "ndim", 0) > 1 for v in source.values()):
        arrays = {str(name): np.asarray(values) for name, values in source.items()}
        return numpy_files.table_of_arrays(arrays, options)
    if isinstance(source, Image.Image):
        source = [source]
    if isinstance(source, list | tuple) and source and all(map(_is_image, source)):
        return image_folders.table_of_images(list(source))
    kind = type(source).__name__
    try:
        if hasattr(source, "toarray"):
            check_size(*source.shape[:2])
            source = source.toarray()
        if hasattr(source, "to_pandas"):
            frame = source.to_pandas()
        elif isinstance(source, Mapping | Sequence | np.ndarray) and not isinstance(source, bytes):
            frame = pd.DataFrame(source).infer_objects()
        else:
            raise TypeError("it has no rows and columns")
    except PastLimit:
        raise
    except (TypeError, ValueError) as error:
        raise InputError(
            f"Cannot read this {kind} as a table: {error}. Pass a DataFrame, a matrix or a path."
        ) from None
    by_place = isinstance(frame.columns, pd.RangeIndex)
    if by_place:
        frame.columns = [f"column {position + 1}" for position in frame.columns]
    return replace(RawTable.from_frame(frame), by_place=by_place)


def _is_image(cell: object) -> bool:
    return isinstance(cell, Image.Image | bytes) or image_folders.is_image_name(cell)


def _unpacked(path: Path) -> Path:
    """Return the path without a suffix of compression, such as .gz."""
    return path.with_suffix("") if path.suffix.lower() in OPENERS else path


def is_parquet(path: Path) -> bool:
    """Return whether a file's name says that it is Parquet."""
    return path.suffix.lower() in _PARQUET


def is_delimited(path: Path) -> bool:
    """Return whether a file is read as delimited text, as any without a known suffix is."""
    others = path.suffix.lower() in _BINARY
    return not others and _unpacked(path).suffix.lower() not in (".arff", ".json", ".jsonl")


@contextmanager
def explain_file_errors(path: Path) -> Iterator[None]:
    """Refuse a file that is missing or too large, and explain errors from one that is cut short."""
    if not os.path.isfile(path):
        beside = [each.name for each in path.parent.glob("*") if each.is_file()]
        hint = suggestion(path.name, beside) if beside else "Check the path."
        raise InputError(f"There is no such file or folder. {hint}")
    check_size(unpacked_bytes=path.stat().st_size)
    try:
        yield
    except (OSError, EOFError, zlib.error, lzma.LZMAError, pa.ArrowException) as error:
        raise InputError(f"Cannot read it ({error}). Check that the file is whole.") from None


def _read_file(path: Path, options: ReadOptions) -> RawTable:
    with explain_file_errors(path):
        if is_delimited(path):
            return read_delimited(path, options)
        if is_parquet(path):
            (table,) = parquet_parts(path)
            return table
        if path.suffix.lower() in numpy_files.SUFFIXES:
            return numpy_files.read_numpy_file(path, options)
        if image_folders.is_image_name(path):
            return image_folders.table_of_images([path.name])
        if path.suffix.lower() in _WORKBOOKS:
            return read_workbook(path, options)
        suffix = _unpacked(path).suffix.lower()
        if suffix == ".arff":
            return read_arff(path, options)
        return read_records(text_lines(path, options.encoding), suffix == ".jsonl")


def parquet_parts(path: Path, rows: int | None = None) -> Iterator[RawTable]:
    """Yield a Parquet file in parts of that many rows, or whole."""
    from pyarrow.parquet import ParquetFile

    # In nanoseconds, which is the default, old-style dates after 2262 overflow silently.
    with path.open("rb") as content, ParquetFile(content, coerce_int96_timestamp_unit="us") as file:
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        size = sum(group.total_byte_size for group in groups)
        check_size(file.metadata.num_rows, file.metadata.num_columns, size)
        for part in file.iter_batches(rows) if rows else [file.read()]:
            yield RawTable.from_frame(part.to_pandas(split_blocks=True, self_destruct=not rows))


def _read_bundled(name: str) -> RawTable:
    from sklearn import datasets

    if name not in _BUNDLED:
        raise InputError(f"scikit-learn bundles no such classes. {suggestion(name, _BUNDLED)}")
    bunch = getattr(datasets, f"load_{name}")(as_frame=True)
    frame = bunch.data.assign(target=bunch.target_names[bunch.target])
    return replace(RawTable.from_frame(frame), target="target")


def _read_openml(identifier: str) -> RawTable:
    from sklearn.datasets import fetch_openml

    if not identifier.isdecimal():
        raise InputError("An OpenML set goes by its number, as in openml:31.")
    try:
        bunch = fetch_openml(data_id=int(identifier), as_frame=True, n_retries=1)
    except OSError as error:
        raise InputError(f"OpenML did not serve it ({error}). Check the id and network.") from None
    except ValueError as error:
        if "sparse" in str(error).lower():
            raise InputError(
                "OpenML keeps it as a sparse set, which scikit-learn cannot load as a table. "
                "Download its ARFF file, and give that file's path."
            ) from None
        raise InputError(f"OpenML's set cannot be used: {error}") from None
    target = next(iter(bunch.target_names), None)
    targets = [tidy(name) for name in bunch.target_names]
    return replace(RawTable.from_frame(bunch.frame), target=target, targets=targets)
