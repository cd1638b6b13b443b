"""Import paths of version 0.1.0 whose code has moved. Programs, configs and stores name them."""

import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

# Each module that is gone, and those that hold its names now.
_MOVED = {
    "audit.anchors": "inference.anchors",
    "audit.classifier": "methods.noise_aware",
    "audit.crossfit": "released.adapters inference.crossfit methods.panel",
    "audit.estimate": "inference.estimate inference.checks",
    "audit.flips": "inference.flips inference.link",
    "audit.posterior": "inference.posterior inference.ranking inference.checks",
    "audit.sampling": "released.adapters inference.sampling",
    "cli.composition": "sweep.composition",
    "cli.launching": "sweep.launching parallel",
    "cli.options": "output.folders",
    "cli.planning": "sweep.planning",
    "cli.preparation": "sweep.preparation",
    "cli.process": "sweep.process parallel released.adapters",
    "cli.worker": "sweep.worker",
}
MOVED = {f"bnnoise.{old}": [f"bnnoise.{n}" for n in new.split()] for old, new in _MOVED.items()}


def forwarding(module: str, *homes: str) -> Any:
    """A `__getattr__` for a module whose names, or some of them, are now in `homes`."""

    def find(name: str) -> Any:
        for home in () if name.startswith("__") else homes:
            if hasattr(found := import_module(home), name):
                return getattr(found, name)
        raise AttributeError(f"module {module!r} has no attribute {name!r}")

    return find


class _MovedModules(MetaPathFinder, Loader):
    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        return ModuleSpec(fullname, self) if fullname in MOVED else None

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = forwarding(module.__name__, *MOVED[module.__name__])


def keep_import_paths() -> None:
    sys.meta_path.append(_MovedModules())
