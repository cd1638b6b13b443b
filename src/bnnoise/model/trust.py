"""Which code may be imported when a model is loaded: only what the user has named."""

import importlib
import shlex
import sys
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bnnoise.errors import InputError


class Untrusted(InputError):
    """The error for a model that needs the code behind `names`, and was not allowed to load it."""

    def __init__(self, message: str, names: Collection[str] = ()) -> None:
        super().__init__(message)
        self.names = list(names)


@dataclass(frozen=True)
class Trust:
    """What the user gave to `load_model`: the dotted `names` to trust, or the `network` itself."""

    names: frozenset[str] = frozenset()
    network: Callable[..., Any] | None = None

    def require(self, needed: Iterable[str], holder: str) -> None:
        """Raise `Untrusted` unless all these names are trusted. `holder` says what needs them."""
        names = sorted(needed)
        if not self.names.issuperset(names):
            raise Untrusted(
                f"The model holds {holder} that is not bnnoise's, and loading it runs that code. "
                f"If you trust the model's source and this code, name it: --trust "
                f"{shlex.join(names)} (in Python, trusted={names}).",
                names,
            )


def add_import_paths(config_dir: str | Path) -> None:
    """Let the modules in a config folder, and beside it, be imported, as in a sweep.

    The paths stay, since a module may import another only when it predicts.
    """
    folder = Path(config_dir).expanduser().absolute()
    if not folder.is_dir():
        raise InputError(f"There is no folder {folder}. Check --config-dir.")
    sys.path += [path for path in (str(folder), str(folder.parent)) if path not in sys.path]
    importlib.invalidate_caches()


@contextmanager
def importing_own_code() -> Iterator[None]:
    """Explain a failure to import the user's code, which a saved model does not contain."""
    try:
        yield
    except (ImportError, AttributeError) as error:
        raise InputError(
            f"The model needs your code, which is not part of its files: {error}. Name the code's "
            "folder with --config-dir DIR (in Python, config_dir=; in MLflow, BNNOISE_CONFIG_DIR)."
        ) from error
