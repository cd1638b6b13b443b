"""The identity of the code that can change a run's figures."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from bnnoise.study import sources
from bnnoise.study.question import digest

FIRST_RELEASE = "0.1.0"
# Modules that were edited without changing a figure: each one's digest, and the earlier digest
# that it counts as, which is empty for the first release's. docs/development.md has the upkeep.
SAME_FIGURES = Path(__file__).with_name("same_figures.json")

_PIPELINE = "bnnoise.study.run"
# What was read is in the data's hash, and the settings are in the run's key.
_WITHOUT_EFFECT = (
    "cli configs data.answers data.loading data.notes data.origin data.reading data.schema "
    "data.scoring errors exports memory methods.linear.backend methods.registry output parallel "
    "report settings study.artifacts study.code study.question study.result study.settings sweep "
    "tracking"
)
# Version 0.1.0 hashed all its files and then the method's, which gave these for its own methods.
_FIRST_RELEASE_HASHES = {
    "5ed5909572398d8804b9e12da2b2f2ca",
    "ced3b8b219174367e8889ffb35d9021b",
    "065a9d9449659496833c4675bcebee6d",
    "068b54d545597a5428cf6daedfbb17c3",
    "83c1d8fdbe54aaecbbe221e6a678d132",
    "2f069b931a1f3407916fdbe62b4990a1",
    "c2ea105342a969ec1a5b4aa7fddda976",
    "0843ca9de3a37fc978a852cffc88131d",
    "523f1a646469bf22de6dd447aa198962",
    "fbf96dacd8bb84742cdec43102c4e71a",
    "b244f99aab11d1c42a27f52d0dfeebcf",
}


@dataclass(frozen=True)
class Code:
    """Digests, by module or library, of all that may give other figures than the first release.

    `shared` is the split, the noise, the encoding and the metrics; `own` is the method's.
    """

    shared: dict[str, str]
    own: dict[str, str]

    @property
    def parts(self) -> dict[str, str]:
        return self.shared | self.own

    def __str__(self) -> str:
        """The first release's number or a digest, and after a + one of the method's own parts."""
        shared, own = (digest(repr(sorted(p.items())).encode()) for p in (self.shared, self.own))
        return (shared[:12] if self.shared else FIRST_RELEASE) + f"+{own[:12]}" * bool(self.own)


def code_of(method: Any, targets: Iterable[str] = ()) -> Code:
    """`targets` are the dotted names from which a config built the method."""
    modules = set(_defining_modules(method))
    bases = (base.__module__ for base in type(method).__mro__)
    shared = covered([_PIPELINE])
    own = {k: v for k, v in covered([*modules, *bases, *targets]).items() if k not in shared}
    libraries = {m.partition(".")[0] for m in modules if sources.is_library(m)}
    installed = {name: found for top in libraries for name, found in _distributions(top).items()}
    return Code(_changed(shared), _changed(own) | installed)


def own_code(targets: Iterable[str]) -> str:
    """A digest of the user's own modules behind these dotted names."""
    modules = sources.reachable(targets, lambda module: not sources.is_bundled(module))
    return digest(repr({name: each.digest for name, each in modules.items()}).encode())[:12]


def code_hash(method: object) -> str:
    return str(code_of(method))


def stored_code(tag: str) -> str:
    return FIRST_RELEASE if tag in _FIRST_RELEASE_HASHES else tag


def shared_part(code: str) -> str:
    return code.partition("+")[0]


def covered(names: Iterable[str]) -> dict[str, sources.Source]:
    """bnnoise's packages hold no code of their own, so their `__init__` files are left out."""
    idle = tuple(f"bnnoise.{name}." for name in _WITHOUT_EFFECT.split())

    def matters(module: str) -> bool:
        if not sources.is_bundled(module):
            return True
        source = None if f"{module}.".startswith(idle) else sources.read(module)
        return source is not None and source.file.stem != "__init__"

    return sources.reachable(names, matters)


def _changed(modules: dict[str, sources.Source]) -> dict[str, str]:
    found = {}
    for name, source in modules.items():
        edited, counts_as = _same_figures().get(name, (None, None))
        found[name] = counts_as if edited == source.digest[:12] else source.digest[:12]
    return {name: each for name, each in found.items() if each}


@cache
def _same_figures() -> dict[str, list[str]]:
    return json.loads(SAME_FIGURES.read_text())


def _defining_modules(value: Any) -> Iterator[str]:
    """Of an estimator, and of the estimators and functions among its settings."""
    if isinstance(value, dict | list | tuple):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _defining_modules(each)
    elif hasattr(value, "get_params") and not isinstance(value, type):
        yield type(value).__module__
        yield from getattr(value, "modules_in_use", list)()
        yield from _defining_modules(value.get_params(deep=False))
    elif callable(value) and (module := getattr(getattr(value, "func", value), "__module__", None)):
        yield module


@cache
def _distributions(package: str) -> dict[str, str]:
    """An installed library's version, and a digest of what pip recorded of its Python files."""
    found = {}
    for name in metadata.packages_distributions().get(package, []):
        distribution = metadata.distribution(name)
        lines = (distribution.read_text("RECORD") or "").splitlines()
        recorded = sorted(line for line in lines if ".py," in line and line.startswith(package))
        found[name] = f"{distribution.version} {digest(repr(recorded).encode())[:12]}"
    return found
