"""How a process of bnnoise's own manages its memory. A user's own process is left as it is."""

import gc
from collections.abc import Iterator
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
def lasting_objects() -> Iterator[None]:
    """For imports: what they make is never garbage, so nothing need look for any."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
