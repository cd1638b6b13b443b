"""Bayesian classifiers under noisy training data, and audits of a table's labels."""

from importlib import import_module
from typing import Any

from bnnoise.exports import homes
from bnnoise.released import keep_import_paths

__version__ = "0.3.0"

keep_import_paths()


def __getattr__(name: str) -> Any:
    """Names load on first use, so that a command pays only for the libraries it needs."""
    if name == "__all__":
        return sorted(homes())
    if not name.startswith("_") and name in homes():
        return getattr(import_module(homes()[name]), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(homes())
