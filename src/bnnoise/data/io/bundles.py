"""Folders and zip archives, which hold a file for each annotator or for each batch."""

import os
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from bnnoise.data.read_options import check_size
from bnnoise.errors import InputError

MOST_FILES = 10_000
# doccano writes a file for each member of a project, which may hold no more than `[]`.
_LONGEST_EMPTY = 4


def is_bundle(path: Path) -> bool:
    """Return whether a path is a folder or a zip archive."""
    return os.path.isdir(path) or (path.suffix.lower() == ".zip" and os.path.isfile(path))


@contextmanager
def bundled_files(
    path: Path, is_table: Callable[[Path], bool]
) -> Iterator[tuple[dict[str, Path], list[str]]]:
    """Give a bundle's tables by name, and the names of whatever else it holds.

    An archive is unpacked into a temporary folder, so its files only exist inside the block.
    """
    with tempfile.TemporaryDirectory() as scratch:
        try:
            if path.is_dir():
                files = {each.name: each for each in sorted(path.iterdir())}
            else:
                files = _unpack(path, Path(scratch))
        except (OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
            raise InputError(f"Cannot read it ({error}). Check that it is whole.") from None
        shown = {name: file for name, file in files.items() if not is_hidden(name)}
        tables = {
            name: file
            for name, file in shown.items()
            if file.is_file() and is_table(file) and file.stat().st_size > _LONGEST_EMPTY
        }
        if not tables and any(name.lower().endswith((".jpg", ".jpeg", ".png")) for name in shown):
            raise InputError("It holds images and no table. Unpack it, and give the folder.")
        if not tables:
            raise InputError("It holds no table, such as a .csv, .json, .jsonl or .xlsx file.")
        yield tables, [name for name in shown if name not in tables]


def is_hidden(name: str) -> bool:
    """Return whether a file is one that an operating system or a spreadsheet leaves behind."""
    return any(part.startswith((".", "~$", "__MACOSX")) for part in PurePosixPath(name).parts)


def _unpack(path: Path, folder: Path) -> dict[str, Path]:
    """Unpack an archive under names of our own, so that no member chooses where it is written."""
    files = {}
    with zipfile.ZipFile(path) as archive:
        members = [each for each in archive.infolist() if not each.is_dir()]
        if len(members) > MOST_FILES:
            raise InputError(f"It is past the limit of {MOST_FILES:,} files.")
        check_size(unpacked_bytes=sum(each.file_size for each in members))
        for number, member in enumerate(sorted(members, key=lambda each: each.filename)):
            file = folder / f"{number}{''.join(PurePosixPath(member.filename).suffixes[-2:])}"
            with archive.open(member) as packed, file.open("wb") as unpacked:
                shutil.copyfileobj(packed, unpacked)
            files[member.filename] = file
    return files
