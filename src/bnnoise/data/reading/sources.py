"""Every place that a table can come from."""

import lzma
import zipfile
import zlib
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd
import pyarrow as pa

from bnnoise.data.reading.delimited import OPENERS, read_delimited, text_lines
from bnnoise.data.reading.layout import MOST_TITLE_ROWS, Row, find_table
from bnnoise.data.reading.options import Column, ReadOptions, check_size, option
from bnnoise.data.reading.table import RawTable, folded
from bnnoise.errors import InputError, suggestion

MUSHROOM = Path(__file__).parents[1] / "agaricus-lepiota.data"
_MUSHROOM_COLUMNS = """class cap-shape cap-surface cap-color bruises odor gill-attachment
gill-spacing gill-size gill-color stalk-shape stalk-root stalk-surface-above-ring
stalk-surface-below-ring stalk-color-above-ring stalk-color-below-ring veil-type veil-color
ring-number ring-type spore-print-color population habitat"""
_BUNDLED = ("breast_cancer", "digits", "iris", "wine")
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_COVER_ROWS = 9
_PARQUET = (".parquet", ".pq")
_TABLES = (*_WORKBOOKS, *_PARQUET, ".arff", ".csv", ".tsv", ".data")

Source: TypeAlias = str | Path | pd.DataFrame | None


def source_name(source: Source) -> str:
    if isinstance(source, pd.DataFrame):
        return "table"
    if source is None:
        return "mushroom"
    if str(source).startswith(("sklearn:", "openml:")):
        return str(source).removeprefix("sklearn:")
    return _unpacked(Path(source)).stem or "table"


def tables_in(folder: Path) -> list[Path]:
    files = [path for path in folder.iterdir() if not path.name.startswith((".", "~$"))]
    tables = sorted(path for path in files if _unpacked(path).suffix.lower() in _TABLES)
    if not tables:
        raise InputError(f"{folder} holds no tables. Their names end in {', '.join(_TABLES)}.")
    return tables


def read_source(source: Source, options: ReadOptions) -> RawTable:
    if isinstance(source, pd.DataFrame):
        return RawTable.from_frame(source)
    if source is None:
        frame = pd.read_csv(MUSHROOM, names=_MUSHROOM_COLUMNS.split(), dtype=str)
        return _with_target(frame, "class")
    scheme, _, name = str(source).partition(":")
    if scheme == "sklearn":
        return _read_bundled(name)
    if scheme == "openml":
        return _read_openml(name)
    return _read_file(Path(source).expanduser(), options)


def _unpacked(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() in OPENERS else path


def _read_file(path: Path, options: ReadOptions) -> RawTable:
    if not path.is_file():
        beside = [each.name for each in path.parent.glob("*") if each.is_file()]
        hint = suggestion(path.name, beside) if beside else "Check the path."
        raise InputError(f"There is no such file or folder. {hint}")
    check_size(unpacked_bytes=path.stat().st_size)
    try:
        if path.suffix.lower() in _WORKBOOKS:
            return _read_workbook(path, options)
        if path.suffix.lower() in _PARQUET:
            return _read_parquet(path)
        if _unpacked(path).suffix.lower() == ".arff":
            return _read_arff(path, options)
        return read_delimited(path, options)
    except (OSError, EOFError, zlib.error, lzma.LZMAError, pa.ArrowException) as error:
        raise InputError(f"Cannot read it ({error}). Check that the file is whole.") from None


def _read_workbook(path: Path, options: ReadOptions) -> RawTable:
    from python_calamine import CalamineError, CalamineWorkbook

    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            check_size(unpacked_bytes=sum(part.file_size for part in archive.infolist()))
    try:
        book = CalamineWorkbook.from_path(path)
        names, wanted = book.sheet_names, options.sheet
        if wanted is None:
            name = _likeliest_sheet(book, options.target)
        elif str(wanted) in names:
            name = str(wanted)
        elif str(wanted).isdecimal() and 1 <= int(wanted) <= len(names):
            name = names[int(wanted) - 1]
        else:
            raise InputError(f"There is no sheet {wanted!r}. {suggestion(str(wanted), names)}")
        sheet = book.get_sheet_by_name(name)
    except CalamineError as error:
        raise InputError(f"Cannot read it as a workbook ({error}). Save it again.") from None
    check_size(sheet.height, sheet.width)
    first_line = sheet.start[0] + 1 if sheet.start else 1
    rows = enumerate(sheet.to_python(), first_line)
    table = find_table((Row(line, list(map(_cell_text, row))) for line, row in rows), options)
    table.decimal = "point"
    if len(names) > 1 and wanted is None:
        table.notes.append(f"Read sheet {name!r} of {names}. See {option('sheet', 'NAME')}.")
    return table


def _likeliest_sheet(book: Any, target: Column | None) -> str:
    """The first that holds the target and is more than a cover or a note."""
    by_name, scores = isinstance(target, str) and not target.isdecimal(), {}
    for name in book.sheet_names:
        sheet = book.get_sheet_by_name(name)
        top = sheet.to_python(nrows=MOST_TITLE_ROWS)
        cells = {folded(str(cell)) for row in top for cell in row}
        has_target = not by_name or folded(str(target)) in cells
        if has_target and sheet.width > 1 and sheet.height > _COVER_ROWS:
            return name
        scores[name] = has_target, sheet.height
    return max(scores, key=scores.__getitem__)


def _cell_text(value: object) -> str:
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _read_parquet(path: Path) -> RawTable:
    from pyarrow.parquet import ParquetFile

    with ParquetFile(path) as file:
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        size = sum(group.total_byte_size for group in groups)
        check_size(file.metadata.num_rows, file.metadata.num_columns, size)
        return RawTable.from_frame(file.read().to_pandas(split_blocks=True, self_destruct=True))


def _read_arff(path: Path, options: ReadOptions) -> RawTable:
    import arff

    lines = (line.replace("\t", " ").strip() for line in text_lines(path, options.encoding))
    try:
        content = arff.load(lines)
    except arff.ArffException as error:
        raise InputError(f"It is not valid ARFF: {error} Mend that line.") from None
    frame = pd.DataFrame(content["data"], columns=[name for name, _ in content["attributes"]])
    nominal = [name for name, kind in content["attributes"] if isinstance(kind, list)]
    return RawTable.from_frame(frame.astype(dict.fromkeys(nominal, "category")))


def _read_bundled(name: str) -> RawTable:
    from sklearn import datasets

    if name not in _BUNDLED:
        raise InputError(f"scikit-learn bundles no such classes. {suggestion(name, _BUNDLED)}")
    bunch = getattr(datasets, f"load_{name}")(as_frame=True)
    return _with_target(bunch.data.assign(target=bunch.target_names[bunch.target]), "target")


def _read_openml(identifier: str) -> RawTable:
    from sklearn.datasets import fetch_openml

    if not identifier.isdecimal():
        raise InputError("An OpenML set goes by its number, as in openml:31.")
    try:
        bunch = fetch_openml(data_id=int(identifier), as_frame=True, n_retries=1)
    except (OSError, ValueError) as error:
        raise InputError(f"OpenML did not serve it ({error}). Check the id and network.") from None
    return _with_target(bunch.frame, next(iter(bunch.target_names), None))


def _with_target(frame: pd.DataFrame, target: str | None) -> RawTable:
    table = RawTable.from_frame(frame)
    table.target = target
    return table
