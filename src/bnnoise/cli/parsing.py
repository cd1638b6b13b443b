"""What the commands share: a `--help` with every flag's default, and warnings as plain lines."""

import argparse
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from bnnoise.errors import BnnoiseWarning

# The exit status of a command that ran well, and found that the data fail its check.
FAILED_CHECK = 3


def command_parser(name: str, text: str | None) -> argparse.ArgumentParser:
    """Make a command's parser. Its description, `text`, keeps its line breaks and indents."""
    layout = argparse.RawDescriptionHelpFormatter
    return argparse.ArgumentParser(f"bnnoise {name}", description=text, formatter_class=layout)


def flag_adder(group: argparse._ActionsContainer) -> Callable[..., None]:
    """Return a function that adds a flag, as in `add("--seed N", "the seed", default=0)`.

    The help text ends in the flag's default. Where that default is `None` but stands for something,
    such as detection, `unset` says what. Other keywords are those of `add_argument`.
    """

    def add(usage: str, meaning: str, unset: str = "none", **options: Any) -> None:
        name, _, placeholder = usage.partition(" ")
        if placeholder:
            options["metavar"] = placeholder
        shown = unset if options.get("default") in (None, []) else options["default"]
        group.add_argument(name, help=f"{meaning} (default: {shown})", **options)

    return add


@contextmanager
def printed_warnings() -> Iterator[None]:
    """Print each warning that the block gives as one line, when the block ends."""
    with warnings.catch_warnings(record=True, action="always", category=BnnoiseWarning) as caught:
        yield
    for warning in caught:
        print(f"Warning: {warning.message}")
