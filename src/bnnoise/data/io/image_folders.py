"""Image files as a table: a folder with a folder for each class, or images without labels."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import pandas as pd

from bnnoise.data.io.bundles import is_hidden
from bnnoise.data.io.parts import PARTS, SPLIT_COLUMN
from bnnoise.data.notes import Caution, quoted
from bnnoise.data.raw_table import RawTable
from bnnoise.data.read_options import check_size
from bnnoise.plural import counted

IMAGE_COLUMN, LABEL_COLUMN = "image", "label"
# The last few cannot be decoded. They are listed so that they are named, and not passed over.
SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".gif", ".bmp", ".tif", ".tiff", ".webp", ".avif"),
    *(".ppm", ".pgm", ".pbm", ".pnm", ".heic", ".heif", ".svg", ".dcm"),
)
_LEFT_BY_SYSTEMS = "thumbs.db", "desktop.ini", "@eadir", "icon\r"
# bnnoise's store, and the file that marks its other folders. They hold figures, and are no classes.
_OWN_STORE, _OWN_MARK = "mlruns", ".files.json"


def is_image_name(name: object) -> bool:
    """Return whether something is a path whose ending is that of an image."""
    return isinstance(name, str | os.PathLike) and str(name).strip().lower().endswith(SUFFIXES)


def has_images(folder: Path) -> bool:
    """Return whether there is an image anywhere under a folder."""
    return any(map(is_image_name, _files_under(folder, [])))


def subfolders_with_images(folder: Path) -> list[str]:
    """Return the names of those of a folder's own folders that hold images."""
    own = sorted(each for each in folder.iterdir() if each.is_dir() and not _is_foreign(each))
    return [each.name for each in own if has_images(each)]


def _is_junk(name: str) -> bool:
    return is_hidden(name) or name.lower() in _LEFT_BY_SYSTEMS


def _is_foreign(folder: Path) -> bool:
    return _is_junk(folder.name) or folder.name == _OWN_STORE or os.path.exists(folder / _OWN_MARK)


def _files_under(folder: Path, errors: list[OSError]) -> Iterator[str]:
    """Yield the relative paths of a folder's files. Links are followed, but never in a circle."""
    for parent, folders, files in os.walk(folder, onerror=errors.append, followlinks=True):
        above = {os.path.realpath(each) for each in (Path(parent), *Path(parent).parents)}
        folders[:] = [
            name
            for name in folders
            if not _is_foreign(Path(parent, name))
            and os.path.realpath(os.path.join(parent, name)) not in above
        ]
        start = Path(parent).relative_to(folder).as_posix()
        for name in files:
            if not _is_junk(name):
                yield name if start == "." else f"{start}/{name}"


def read_image_folder(folder: Path) -> RawTable:
    """List a folder's images in the order of their paths, labelled by the folders that hold them.

    The class is the first folder at which the paths part. If those folders are called train, test
    and so on, they are the `split`, and the next ones are the classes.
    """
    errors: list[OSError] = []
    files = sorted(_files_under(folder, errors), key=lambda name: name.split("/"))
    paths = [name for name in files if is_image_name(name)]
    check_size(rows=len(paths))
    folders = _without_common_start([path.split("/")[:-1] for path in paths])
    table = table_of_images(paths)
    if parts := _parts(folders):
        splits = [parts[steps[0]] if steps else None for steps in folders]
        table.columns[SPLIT_COLUMN], table.split = pd.Series(splits, dtype=str), SPLIT_COLUMN
        folders = _within_parts(folders)
    elif repeated := _repeated_subfolders(folders):
        table.notes.append(
            Caution.of(
                f"the classes are the outer folders, although each has the subfolders "
                f"{quoted(map(_readable, repeated), 4)}. If those are the classes, give one of the "
                "outer folders, or call these train and test."
            )
        )
    labels = [_readable(steps[0]) if steps else None for steps in folders]
    table.columns[LABEL_COLUMN] = pd.Series(labels, dtype=str)
    if others := [_readable(name) for name in files if not is_image_name(name)]:
        count = counted(len(others), "file that is no image", "files that are no images")
        table.notes.append(f"Passed over {count}: {quoted(others, 3)}.")
    if errors:
        names = quoted((_readable(str(error.filename)) for error in errors), 3)
        table.notes.append(Caution.of(f"cannot look into {names}."))
    return replace(table, titles=list(table.columns), target=LABEL_COLUMN, folder=folder.absolute())


def _parts(folders: list[list[str]]) -> dict[str, str]:
    """Return the part that each outer folder is, if all have names such as train or test_set."""
    parts = {}
    for name in {steps[0] for steps in folders if steps}:
        words = PARTS.keys() & set(re.split(r"[\W_\d]+", name.lower()))
        if len(words) != 1:
            return {}
        parts[name] = PARTS[words.pop()]
    # Without folders inside them, they are classes that happen to have such names.
    return parts if any(len(steps) > 1 for steps in folders) else {}


def _within_parts(folders: list[list[str]]) -> list[list[str]]:
    """Drop the parts' folders, also where one is repeated, as in train/train/cat."""
    return [steps[2:] if steps[1:2] == steps[:1] and steps[2:] else steps[1:] for steps in folders]


def _repeated_subfolders(folders: list[list[str]]) -> list[str]:
    """Return the names that all outer folders have for their own folders, if there are several."""
    inner = defaultdict[str, set[str]](set)
    for steps in filter(None, folders):
        inner[steps[0]].update(steps[1:2])
    shared = set.intersection(*inner.values()) if len(inner) > 1 else set()
    return sorted(shared) if len(shared) > 1 else []


def _without_common_start(folders: list[list[str]]) -> list[list[str]]:
    """Drop the folders that only wrap all classes, as unpacking an archive often leaves one."""
    while len({steps[0] for steps in folders if steps}) == 1 and all(
        len(steps) != 1 for steps in folders
    ):
        folders = [steps[1:] for steps in folders]
    return folders


def table_of_images(cells: list) -> RawTable:
    """Make a table without labels of paths, which are also its ids, or of images in memory."""
    if not all(map(is_image_name, cells)):
        column = pd.Series(None, range(len(cells)), object)
        for place, cell in enumerate(cells):
            column.iat[place] = cell
        return replace(RawTable.of([IMAGE_COLUMN], [column]), image=IMAGE_COLUMN)
    names = pd.Series([_readable(str(cell)) for cell in cells], dtype=str)
    return replace(RawTable.of([IMAGE_COLUMN], [names]), image=IMAGE_COLUMN, id=IMAGE_COLUMN)


def _readable(name: str) -> str:
    """Escape the bytes of a name that are not UTF-8, as in \\xe9, since text cannot hold them."""
    return os.fsencode(name).decode(errors="backslashreplace")
