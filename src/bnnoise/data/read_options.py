"""The options that say how to read a table, and the limits on its size."""

import os
import shlex
from dataclasses import KW_ONLY
from typing import Annotated, Any, Literal

import pydantic
from pydantic import BeforeValidator, Field

from bnnoise.errors import InputError
from bnnoise.validation import CLOSED

MOST_ROWS = 20_000_000
MOST_COLUMNS = 20_000
MOST_CELLS = 1_000_000_000
MOST_CLASSES = 1000
MOST_BYTES = 16 * 2**30
MOST_IMAGE_PIXELS = 80_000_000
LARGEST_IMAGE_SIZE = 256
MOST_ARRAY_NUMBERS = 3 * LARGEST_IMAGE_SIZE**2

DEFAULT_IMAGE_EMBEDDER = "facebook/dinov2-small"
# As the name of an embedder, this asks for none.
PIXELS = "pixels"


class PastLimit(InputError):
    """An input is too large, so no other way of reading it would help."""


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str | int) else value


def _as_text(value: Any) -> Any:
    return os.fspath(value) if isinstance(value, os.PathLike) else value


Column = int | str
Columns = Annotated[tuple[Column, ...], BeforeValidator(_as_list)]


@pydantic.dataclasses.dataclass(frozen=True, config=CLOSED)
class ReadOptions:
    """The options of `load_table`, which describes each of them.

    Columns and sheets are given by name, or by position from 1. With `None`, the reader decides.
    """

    target: Column | None = None
    id: Column | None = None
    header: bool | None = None
    sheet: Column | None = None
    encoding: str = "utf-8"
    delimiter: Annotated[str, Field(min_length=1, max_length=1)] | None = None
    decimal: Literal["point", "comma"] | None = None
    day_first: bool | None = None
    drop: Columns = ()
    keep: Columns = ()
    categorical: Columns = ()
    keep_case: bool = False
    text: Columns = ()
    embedder: Annotated[str, Field(min_length=1)] | None = None
    group: Column | None = None
    annotator: Column | None = None
    answer_columns: Columns = ()
    # These are keywords only, so that the fields of subclasses keep their positions.
    _: KW_ONLY
    image: Column | None = None
    image_size: Annotated[int, Field(ge=4, le=LARGEST_IMAGE_SIZE)] | None = None
    image_folder: Annotated[str | None, BeforeValidator(_as_text)] = None
    task: Literal["classification", "regression"] | None = None

    def expects_names(self) -> bool:
        """Return whether a first line may be a header. A subclass for new rows may know better."""
        return True

    def is_category(self, cell: str) -> bool:
        """Return whether a cell is known to be data, even if it looks like a unit or a total."""
        return False

    def embedder_device(self) -> str:
        """Return the device on which the embedder runs."""
        return "cpu"

    def image_embedder(self, are_tiny: bool) -> str | None:
        """Return the model that embeds images, or `None` for pixels. Tiny images are also grey."""
        return None if self.embedder == PIXELS else self.embedder

    def usual_image_size(self) -> int:
        """Return the side to which large images, or those of mixed sizes, are reduced."""
        return 64

    def reads_files(self) -> bool:
        """Return whether a cell may name a file to open. A server's callers must not."""
        return True


@pydantic.dataclasses.dataclass(frozen=True, config=CLOSED)
class DeviceOptions(ReadOptions):
    """The reading options, plus the `device` on which the embedder runs.

    The device has a class of its own because each field of `ReadOptions` is a config key, and so is
    part of a run's identity.
    """

    device: str | None = None

    def embedder_device(self) -> str:
        """Return the chosen device, or else the CPU."""
        return self.device or "cpu"


@pydantic.dataclasses.dataclass(frozen=True, config=CLOSED)
class AuditOptions(DeviceOptions):
    """The reading options of an audit, whose models learn more from embeddings than from pixels."""

    def image_embedder(self, are_tiny: bool) -> str | None:
        """Return the default model if none is named, unless the pixels are asked for or will do."""
        if self.embedder is None and not are_tiny and not self.image_size:
            return DEFAULT_IMAGE_EMBEDDER
        return super().image_embedder(are_tiny)

    def usual_image_size(self) -> int:
        """Return a smaller side than a sweep's, since an audit's models take pixels as columns."""
        return 32


def option(name: str, value: str) -> str:
    """Write an option for a message, both as a config key and as a command-line flag."""
    value = shlex.quote(value)
    return f"data.{name}={value} (or --{name.replace('_', '-')} {value})"


def check_array_size(rows: int, numbers: int) -> None:
    """Raise `PastLimit` if that many arrays or images, each of that many numbers, are too large."""
    remedy = f"Use a part of it, or for images a smaller {option('image_size', 'N')}."
    if numbers > MOST_ARRAY_NUMBERS:
        raise PastLimit(f"A row is past the limit of {MOST_ARRAY_NUMBERS:,} numbers. {remedy}")
    if rows * numbers > MOST_CELLS:
        raise PastLimit(f"The table is past the limit of {MOST_CELLS:,} numbers. {remedy}")


def check_size(rows: int = 0, columns: int = 0, unpacked_bytes: int = 0) -> None:
    """Raise `PastLimit` if a table of this size is too large to read."""
    for found, most, what in (
        (rows, MOST_ROWS, "rows"),
        (columns, MOST_COLUMNS, "columns"),
        (rows * columns, MOST_CELLS, "cells"),
        (unpacked_bytes, MOST_BYTES, "unpacked bytes"),
    ):
        if found > most:
            raise PastLimit(f"The table is past the limit of {most:,} {what}. Use a part of it.")
