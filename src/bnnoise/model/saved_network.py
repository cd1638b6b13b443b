"""A network as a saved model holds it: its weights and its name, but none of its code."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pkgutil import resolve_name
from typing import Any, Self

import numpy as np

from bnnoise.errors import InputError
from bnnoise.model.trust import Trust, importing_own_code

Network = Callable[..., Any]
State = dict[str, np.ndarray]
# The bundled networks are saved under their public names, and need no trust.
_BUNDLED = "bnnoise.CNN", "bnnoise.ResNet"


@dataclass(frozen=True)
class NetworkSource:
    """The dotted `name` of a network's function or class, and its keyword `arguments`.

    The name is `None` if importing could not give the same network again.
    """

    name: str | None
    arguments: dict[str, Any]

    @classmethod
    def of(cls, network: Network) -> Self:
        """Name a function, a class, or a `functools.partial` of one with plain keywords."""
        if not isinstance(network, partial):
            return cls(_importable_name(network), {})
        if network.args or not _is_plain(network.keywords):
            return cls(None, {})
        return cls(_importable_name(network.func), dict(network.keywords))

    @property
    def obstacle(self) -> str | None:
        """Why another process cannot import the network, or `None` if it can."""
        if self.name is None:
            return (
                "it is a lambda, is defined inside a function, or has arguments that are not "
                "keywords with numbers, texts or lists"
            )
        return "it is defined in a script or a notebook" if self._is_in_main else None

    @property
    def _is_in_main(self) -> bool:
        return str(self.name).startswith("__main__.")

    def resolve(self, trust: Trust) -> Network:
        """Return the network that the user has passed, or else import the named one if allowed."""
        if trust.network is not None:
            # The same function needs the same arguments, also if it has moved to another module.
            own_name = getattr(trust.network, "__name__", "")
            is_same = self.name is not None and self.name.rpartition(".")[2] == own_name
            return partial(trust.network, **self.arguments) if is_same else trust.network
        if self.name is None or (self._is_in_main and self.name not in trust.names):
            raise InputError(
                f"The model's network cannot be imported, since {self.obstacle}. Pass the network "
                f"itself, as in load_model(folder, network={self._short_name})."
            )
        if self.name not in _BUNDLED:
            trust.require([self.name], "a network")
        with importing_own_code():
            return partial(resolve_name(self.name), **self.arguments)

    @property
    def _short_name(self) -> str:
        return self.name.rpartition(".")[2] if self.name else "..."


@dataclass
class SavedNetwork:
    """A module's weights under each posterior sample. The fields' names are part of the format.

    `shared` has the tensors that are the same in all samples, and each of `samples` has the others.
    With one set of weights, the samples may instead be dropout's `masks` or Laplace's
    `last_layers`. `probe_logits` are what the trained module made of the made-up `probe_rows`, and
    show whether the module that `source` gives is still the same function.
    """

    source: NetworkSource
    shared: State
    samples: list[State]
    masks: list[list[list[np.ndarray]]] | None
    last_layers: np.ndarray | None
    probe_rows: np.ndarray
    probe_logits: np.ndarray


def _importable_name(function: Network) -> str | None:
    """Return the dotted name under which importing finds this very function, if there is one."""
    own = f"{getattr(function, '__module__', '')}.{getattr(function, '__qualname__', '')}"
    for name in (*_BUNDLED, own):
        try:
            if resolve_name(name) is function:
                return name
        except (ImportError, AttributeError, ValueError):
            continue
    return None


def _is_plain(value: Any) -> bool:
    """Tell whether a value is made only of what JSON holds, and of tuples."""
    if isinstance(value, dict):
        return all(isinstance(key, str) and _is_plain(each) for key, each in value.items())
    if type(value) in (list, tuple):
        return all(map(_is_plain, value))
    return value is None or type(value) in (bool, int, float, str) or isinstance(value, np.number)
