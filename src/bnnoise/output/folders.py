"""Output folders. A file is replaced only if bnnoise wrote it and nobody has edited it since."""

import hashlib
import json
import os
import tempfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import count
from pathlib import Path, PurePosixPath

from bnnoise.errors import InputError

# The manifest has the digest of each file as it was written. Version 0.1.0 listed only the names.
MANIFEST = ".files.json"
_HOLDERS = {
    "audit.json": "an audit",
    "model.json": "a model",
    "check.json": "a check",
    "cells.csv": "a list of cells",
}


def output_folder(folder: Path, parts: Iterable[str] = ()) -> None:
    """Create a folder and its subfolders `parts`, and check that they can be written.

    Call this before the work starts, so that a bad folder wastes none of it.
    """
    try:
        for each in (folder, *(folder / part for part in parts)):
            each.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=each).close()
    except OSError as error:
        raise InputError(f"Cannot use {folder}: {error.strerror}. Choose another --out.") from None
    _manifest(folder)


def write_files(
    folder: Path,
    files: dict[str, bytes],
    *,
    ours: Collection[str] = (),
    spared: Path | None = None,
    tidied: Collection[str] = (),
) -> dict[str, str]:
    """Write files to a folder, and return the name under which each one was written.

    Where a name belongs to a file of the user's, the new file gets `.new` in its name. The files
    named in `ours` count as bnnoise's although the manifest lacks them, and the file `spared` is
    kept whoever wrote it. In the subfolders `tidied`, bnnoise's files that are not written again
    are removed.
    """
    output_folder(folder, tidied)
    manifest: dict[str, str | None] = dict.fromkeys(ours) | _manifest(folder)
    replaceable = partial(_replaceable, folder, manifest, spared)
    used = {name: next(filter(replaceable, _names_for(name))) for name in files}
    for part in tidied:
        for name in [f"{part}/{path.name}" for path in (folder / part).iterdir()]:
            if name not in used.values() and replaceable(name):
                (folder / name).unlink()
                del manifest[name]
    try:
        for name, content in files.items():
            _replace(folder / used[name], content)
            manifest[used[name]] = hashlib.sha256(content).hexdigest()
    finally:
        _replace(folder / MANIFEST, json.dumps(manifest).encode())
    return used


def save_files(
    folder: Path, files: dict[str, bytes], spared: Path | None = None
) -> dict[str, bytes]:
    """Write files as `write_files` does, and return their contents by the names that they got."""
    used = write_files(folder, files, spared=spared)
    return {used[name]: content for name, content in files.items()}


def page_holder(folder: Path, own_file: str) -> str | None:
    """Name the other command's result that owns the folder's report.html, if there is one."""
    present = (name for name in _HOLDERS if name != own_file and (folder / name).exists())
    return _HOLDERS.get(next(present, ""))


def check_page_is_free(folder: Path, own_file: str) -> None:
    """Refuse a folder that cannot be written, or whose report.html is another command's."""
    if holder := page_holder(folder, own_file):
        raise InputError(f"{folder} holds {holder}, with its own page. Choose another folder.")
    output_folder(folder)


def free_name(folder: Path, name: str, spared: Path | None = None) -> str:
    """Return the name under which `write_files` would write this file."""
    return next(filter(partial(_replaceable, folder, _manifest(folder), spared), _names_for(name)))


def write_in_parts(path: Path, parts: Iterable[bytes], spared: Path | None = None) -> str:
    """Write one file that need not fit in memory, and return the name that it was given.

    The rules of `write_files` apply, and the file appears only once it is complete.
    """
    folder = path.parent
    output_folder(folder)
    digest = hashlib.sha256()
    with tempfile.TemporaryDirectory(dir=folder, prefix=".draft") as drafts:
        draft = Path(drafts, path.name)
        with draft.open("wb") as file:
            for part in parts:
                digest.update(part)
                file.write(part)
        name = free_name(folder, path.name, spared)
        draft.replace(folder / name)
    _replace(folder / MANIFEST, json.dumps(_manifest(folder) | {name: digest.hexdigest()}).encode())
    return name


def _replaceable(
    folder: Path, manifest: dict[str, str | None], spared: Path | None, name: str
) -> bool:
    """Tell whether the name is free, or belongs to an unedited file that bnnoise wrote."""
    path = folder / name
    if not os.path.lexists(path):
        return True
    if path.is_symlink() or not path.is_file() or name not in manifest:
        return False
    if spared and spared.exists() and path.samefile(spared):
        return False
    with path.open("rb") as file:
        return manifest[name] in (None, hashlib.file_digest(file, "sha256").hexdigest())


def notes_on_kept_files(used: dict[str, str]) -> list[str]:
    """Return a sentence for each file that `write_files` had to give another name."""
    return [
        f"Kept {name}, which is yours or has your edits. The new one is {other}."
        for name, other in used.items()
        if other != name
    ]


def _names_for(name: str) -> Iterable[str]:
    """Yield the names to try: `rows.csv`, `rows.new.csv`, `rows.new2.csv` and so on."""
    yield name
    path = PurePosixPath(name)
    for number in count(1):
        yield str(path.with_stem(f"{path.stem}.new{number if number > 1 else ''}"))


def _manifest(folder: Path) -> dict[str, str | None]:
    path = folder / MANIFEST
    if not path.exists():
        return {}
    try:
        listed = json.loads(path.read_bytes())
        return dict.fromkeys(listed) if isinstance(listed, list) else dict(listed)
    except (ValueError, TypeError):
        raise InputError(f"{path} is damaged, or not bnnoise's. Choose another --out.") from None


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a draft's path, and then move the draft to `path`, so a failure keeps the old file."""
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".draft") as drafts:
        yield Path(drafts, path.name)
        Path(drafts, path.name).replace(path)


def _replace(path: Path, content: bytes) -> None:
    with replacing(path) as draft:
        draft.write_bytes(content)
