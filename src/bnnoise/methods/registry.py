"""The bundled methods. One file in conf/method/ and the module that it names make a method."""

import colorsys
import zlib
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


def colour(method: str) -> str:
    """A method that lists none gets a hue by its name."""
    levels = colorsys.hls_to_rgb(zlib.crc32(method.encode()) / 2**32, 0.45, 0.7)
    spare = "#" + bytes(round(255 * level) for level in levels).hex()
    return listings().get(method, Listing()).colour or spare


def place(method: str) -> int:
    return listings().get(method, Listing()).place
