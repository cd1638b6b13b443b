"""What the reader says about a table."""

from typing import Self

_PREFIX = "Warning: "


class Caution(str):
    """A note that may put results in doubt. As text, it says that it is a warning."""

    @classmethod
    def of(cls, message: str) -> Self:
        return cls(_PREFIX + message)

    @property
    def message(self) -> str:
        return self.removeprefix(_PREFIX)


def abridge(items: list[str], most: int) -> str:
    return ", ".join(items[:most]) + (f" and {len(items) - most:,} more" * (len(items) > most))
