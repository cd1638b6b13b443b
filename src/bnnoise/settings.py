"""Typed, range-checked settings, shared by the Python API and the config files."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

from pydantic import ConfigDict, Field, ValidationError

from bnnoise.errors import InputError

Share = Annotated[float, Field(ge=0, le=1, allow_inf_nan=False)]
BelowOne = Annotated[float, Field(ge=0, lt=1, allow_inf_nan=False)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Count = Annotated[int, Field(ge=1)]

CLOSED = ConfigDict(extra="forbid", coerce_numbers_to_str=True)


@contextmanager
def explained(prefix: str = "") -> Iterator[None]:
    """Turns pydantic's report into one sentence about the first wrong setting."""
    try:
        yield
    except ValidationError as error:
        first = error.errors()[0]
        key = prefix + ".".join(map(str, first["loc"]))
        if first["type"] in ("unexpected_keyword_argument", "extra_forbidden"):
            raise InputError(f"{key} is not a setting. Check its spelling.") from None
        if first["type"] == "value_error":
            raise InputError(str(first["ctx"]["error"])) from None
        raise InputError(f"{key}={first['input']!r} is not valid. {first['msg']}.") from None
