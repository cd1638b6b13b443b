"""The error and the warnings that users are meant to see without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Bad input. The message names the cause and the remedy."""


class BnnoiseWarning(UserWarning):
    """A command prints each of these once, as a line."""


class SamplerWarning(BnnoiseWarning):
    """A sampler's draws may not represent its posterior."""


class CompilerWarning(BnnoiseWarning):
    """The C++ compiler does not work."""


class ReadingWarning(BnnoiseWarning):
    """New rows hold values that the training rows did not."""


def suggestion(wrong: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or else lists the first few."""
    by_folded = {name.casefold(): name for name in known}
    if close := get_close_matches(wrong.casefold(), by_folded, n=1):
        return f"Did you mean {by_folded[close[0]]!r}?"
    names = [repr(name) for name in by_folded.values()]
    return f"Choose from {', '.join(names[:15])}{', …' if len(names) > 15 else '.'}"
