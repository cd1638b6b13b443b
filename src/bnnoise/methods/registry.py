"""The bundled methods. One file in conf/method/ and the module that it names make a method."""

from functools import cache
from pkgutil import resolve_name

from bnnoise.configs import method_targets
from bnnoise.methods.base import Listing


@cache
def listings() -> dict[str, Listing]:
    """By name, in the order of reports. A class's listing is its own, and not inherited."""
    found = {
        name: vars(resolve_name(target)).get("listing", Listing())
        for name, target in method_targets().items()
    }
    return dict(sorted(found.items(), key=lambda item: item[1].place))


def label(method: str) -> str:
    return listings().get(method, Listing()).label or method


def place(method: str) -> int:
    return listings().get(method, Listing()).place
