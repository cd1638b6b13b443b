"""The location of the bundled config files, and the methods that they name."""

from functools import cache
from pathlib import Path

import yaml

import bnnoise
from bnnoise.errors import ForOtherTask

_PACKAGE = Path(__file__).parents[1]
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parents[1] / "conf"


@cache
def method_targets() -> dict[str, str]:
    """Return the dotted path of each bundled method's class, by the name of its config file."""
    files = sorted((CONF / "method").glob("*.yaml"))
    configs = {file.stem: yaml.safe_load(file.read_bytes()) for file in files}
    return {name: config["_target_"] for name, config in configs.items() if "_target_" in config}


@cache
def regressor_targets() -> dict[str, str]:
    """Return the same for the methods that have a regressor, named after their classifier."""
    names = {
        name: f"{target.rpartition('.')[2]}Regressor" for name, target in method_targets().items()
    }
    return {name: f"bnnoise.{each}" for name, each in names.items() if each in dir(bnnoise)}


def regressor_target(method: str) -> str:
    """Return the dotted name of a bundled method's regressor, or refuse a method that has none."""
    targets = regressor_targets()
    if method not in targets:
        raise ForOtherTask(
            f"{method} predicts only classes, and the target holds numbers. Choose one of "
            f"{', '.join(targets)}."
        )
    return targets[method]
