"""Memory and imports in a process of bnnoise's own. A user's process is left as it is."""

import gc
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache

_LARGE_BLOCK = 30_000_000


@cache
def tune() -> None:
    # The libraries make millions of lasting objects, which the default threshold keeps rescanning.
    gc.set_threshold(200_000, 20, 100)
    # Once glibc has freed a large block, it reuses smaller ones. Until then it hands them back to
    # the system, and each training step pays for fresh pages.
    bytes(_LARGE_BLOCK)


@contextmanager
def importing(without: Iterable[str] = ()) -> Iterator[None]:
    """What imports make is never garbage, so nothing need look for any.

    Meanwhile the packages `without` seem absent, to libraries that can do without them.
    """
    hidden = [name for name in without if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    gc.disable()
    try:
        yield
    finally:
        for name in hidden:
            del sys.modules[name]
        gc.freeze()
        gc.enable()
