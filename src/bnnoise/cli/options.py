"""Checks of options that several commands have."""

from pathlib import Path

from bnnoise.errors import InputError


def output_folder(folder: Path) -> None:
    """Makes the folder before the work starts, so that a bad one wastes none."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot use {folder}: {error.strerror}. Choose another --out.") from None
