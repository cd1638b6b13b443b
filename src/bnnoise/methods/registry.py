"""The bundled methods, each of which is a file in conf/method/ and the class that it names."""

import colorsys
import zlib
from collections.abc import Collection
from functools import cache
from pkgutil import resolve_name

from bnnoise.methods.config_files import method_targets
from bnnoise.methods.method import Listing


@cache
def _listing(method: str) -> Listing:
    """Return the listing that a method's class declares itself. An inherited one is ignored."""
    target = method_targets().get(method)
    return vars(resolve_name(target)).get("listing", Listing()) if target else Listing()


def listings() -> dict[str, Listing]:
    """Return each bundled method's listing by name, in the order that reports use."""
    return {name: _listing(name) for name in sorted(method_targets(), key=place)}


def label(method: str) -> str:
    """Return the name by which reports show a method."""
    return _listing(method).label or method


def colour(method: str) -> str:
    """Return a method's colour. If its listing has none, the hue is a hash of its name."""
    levels = colorsys.hls_to_rgb(zlib.crc32(method.encode()) / 2**32, 0.45, 0.7)
    spare = "#" + bytes(round(255 * level) for level in levels).hex()
    return _listing(method).colour or spare


def place(method: str) -> int:
    """Return a method's position in reports."""
    return _listing(method).place


def revisions_named(names: Collection[str]) -> dict[str, int]:
    """Return the revision of each method whose module or class is among these dotted names."""
    revisions = {}
    for method, target in method_targets().items():
        module, _, class_name = target.rpartition(".")
        by_class = (n.startswith("bnnoise.") and class_name in n.split(".") for n in names)
        if module in names or any(by_class):
            revisions[method] = resolve_name(target).revision
    return revisions
