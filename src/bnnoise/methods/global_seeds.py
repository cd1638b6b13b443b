"""Seeding the global random generators of Python, numpy and torch, for code that draws from them.

The bundled methods take all their random numbers from an `rng`. A user's method often does not:
`torch.nn.Linear`, dropout and a shuffling `DataLoader` all draw from torch's global generator.
"""

import random
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any

import numpy as np


@contextmanager
def global_seeds(seed: int) -> Iterator[None]:
    """Seed the global generators for a while, and then put them back as they were.

    This does not import torch. If the code inside does, torch is seeded as soon as it has loaded.
    """
    with ExitStack() as restore:
        restore.callback(random.setstate, random.getstate())
        restore.callback(np.random.set_state, np.random.get_state(legacy=False))  # noqa: NPY002
        random.seed(int(seed))
        np.random.seed(seed)  # noqa: NPY002
        if "torch" in sys.modules:
            restore.enter_context(_seeded_torch(sys.modules["torch"], seed))
        else:
            finder = _SeedTorchOnImport(seed, restore)
            sys.meta_path.insert(0, finder)
            restore.callback(sys.meta_path.remove, finder)
        yield


@contextmanager
def _seeded_torch(torch: Any, seed: int) -> Iterator[None]:
    # Asking a GPU for its generator's state would start it, which takes seconds and memory.
    gpus = range(torch.cuda.device_count() if torch.cuda.is_initialized() else 0)
    earlier_seed = torch.initial_seed()
    with torch.random.fork_rng(devices=gpus, device_type="cuda"):
        torch.manual_seed(int(seed))
        try:
            yield
        finally:
            # This is for the GPUs that had not started. `fork_rng` then restores all else.
            torch.manual_seed(earlier_seed)


class _SeedTorchOnImport:
    """An import hook for a method that imports torch only inside its `fit`."""

    def __init__(self, seed: int, restore: ExitStack) -> None:
        self.seed, self.restore = seed, restore

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name == "torch" else None
        if spec is None or spec.origin is None:
            return None
        seed, restore = self.seed, self.restore

        class Loader(SourceFileLoader):
            def exec_module(self, module: ModuleType) -> None:
                super().exec_module(module)
                restore.enter_context(_seeded_torch(module, seed))

        spec.loader = Loader(name, spec.origin)
        return spec
