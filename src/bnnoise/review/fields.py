"""The fields of a request to the review's server."""

from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, ValidationError, field_validator

from bnnoise.audit.review.record import GOALS, Goal
from bnnoise.errors import InputError
from bnnoise.review.session import Queue

LONGEST_COMMENT = 1000
_LONGEST_NUMBER = 60
# JavaScript holds no larger whole number exactly.
Whole = Annotated[int, Field(ge=-(2**53), le=2**53)]


class Said(BaseModel):
    """What a reviewer said about a row. `answers.Answer` explains `answer`."""

    model_config = ConfigDict(strict=True)
    answer: Whole | FiniteFloat | Annotated[str, Field(max_length=_LONGEST_NUMBER)] | None
    comment: str = Field("", max_length=LONGEST_COMMENT)
    settles: bool = False


class Window(BaseModel):
    """What any request may say about the window that sends it. `Session.state` explains most."""

    model_config = ConfigDict(strict=True)
    goal: Goal = "measure"
    reviewer: str | None = None
    queue: Queue = "all"
    skipped_after: Whole | None = None

    @field_validator("goal", mode="before")
    @classmethod
    def _measure_unless_known(cls, goal: Any) -> Any:
        """Version 0.3.0 took any other goal for `measure`."""
        return goal if goal in GOALS else "measure"


class Answering(Window, Said):
    """A request to save an answer."""

    row: Whole


class Undoing(Answering):
    """A request to take an answer back, and perhaps to restore the one that it replaced."""

    restore: Said | None = None


class Reopening(Window):
    """A request for a row from one of the lists."""

    row: Whole
    to_settle: bool = False


class Viewing(Window):
    """A request for a row's image."""

    row: Whole


class Listing(Window):
    """A request for the page of a list that begins at `start`, counted from 0."""

    start: Whole = 0


class Entry(BaseModel):
    """An answer that a window gave."""

    row: Whole
    entry: str


class Watching(Window):
    """A request for the progress, and for any change to a window's last answers."""

    entries: list[Entry] = []


Fields = TypeVar("Fields", bound=BaseModel)


def read(kind: type[Fields], body: dict[str, Any]) -> Fields:
    """Return a request's fields, or refuse it with the name of the first that is unusable."""
    try:
        return kind.model_validate(body)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"Cannot use the request's {first['loc'][0]}. {first['msg']}.") from None
