"""What a sweep says while it runs."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


class Progress:
    """Lines, and a bar on a terminal or in a notebook. `shown` forces the bar, or silences both."""

    def __init__(self, shown: bool | None = None) -> None:
        self._shown = shown
        self._bar: Any = None
        self._warned: set[str] = set()

    def say(self, line: str) -> None:
        if self._shown is not False:
            (print if self._bar is None else self._bar.write)(line)

    def warn(self, message: str) -> None:
        """Each message once, however many runs give it."""
        if message not in self._warned:
            self._warned.add(message)
            self.say(f"Warning: {message}")

    def advance(self) -> None:
        if self._bar is not None:
            self._bar.update()

    @contextmanager
    def bar(self, total: int) -> Iterator[None]:
        # Without ipywidgets it draws text, and need not say so.
        with warnings.catch_warnings(action="ignore"):
            from tqdm.auto import tqdm
        watched = sys.stderr.isatty() or "ipykernel" in sys.modules
        shown = watched if self._shown is None else self._shown
        try:
            with tqdm(total=total, unit="run", disable=not shown, leave=False) as self._bar:
                yield
        finally:
            self._bar = None
