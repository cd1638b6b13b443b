"""What the reader says about a table."""

from dataclasses import dataclass, replace
from typing import Self

_PREFIX = "Warning: "
_MOST_EXAMPLES = 5


class Caution(str):
    """A note that may put results in doubt. As text, it says that it is a warning."""

    @classmethod
    def of(cls, message: str) -> Self:
        return cls(_PREFIX + message)

    @property
    def message(self) -> str:
        return self.removeprefix(_PREFIX)


@dataclass(frozen=True)
class OddCells:
    """Cells of new rows that the training rows give no way to read. `fault` says what they hold."""

    column: str
    fault: str
    count: int
    examples: tuple[str, ...]

    def __add__(self, other: Self) -> Self:
        examples = tuple(dict.fromkeys(self.examples + other.examples))[:_MOST_EXAMPLES]
        return replace(self, count=self.count + other.count, examples=examples)

    @property
    def message(self) -> str:
        shown = ", ".join(map(repr, self.examples[: _MOST_EXAMPLES - 1]))
        more = " and more" * (len(self.examples) >= _MOST_EXAMPLES)
        return (
            f"In column {self.column!r}, {self.count:,} cell(s) hold {self.fault}: {shown}{more}."
        )


def abridge(items: list[str], most: int) -> str:
    return ", ".join(items[:most]) + (f" and {len(items) - most:,} more" * (len(items) > most))
