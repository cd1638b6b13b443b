"""From a resolved config to checked settings, a classifier and a table."""

import dataclasses
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import psutil
from hydra.errors import InstantiationException
from hydra.utils import instantiate
from sklearn.base import is_classifier

from bnnoise.data.dataset import Dataset
from bnnoise.data.loading import read_dataset
from bnnoise.data.reading.options import ReadOptions
from bnnoise.data.reading.sources import printable, source_name
from bnnoise.errors import InputError
from bnnoise.methods.neural.classifier import NoSuchDevice
from bnnoise.settings import explained
from bnnoise.study import sources
from bnnoise.study.code import Code, code_of
from bnnoise.study.settings import DataSettings, Settings

_methods: dict[str, tuple[Any, Code]] = {}
# When this process last imported each of the user's modules.
_imported: dict[str, float] = {}


def forget() -> None:
    """Files may have changed since an earlier sweep in this process."""
    _methods.clear()
    read_table.cache_clear()
    sources.forget()


def make_settings(config: dict[str, Any]) -> Settings:
    """The method's settings come back as its own validation leaves them."""
    data = config.get("data")
    if isinstance(data, dict) and isinstance(data.get("path"), str):
        config = config | {"data": data | {"path": printable(data["path"])}}
    with explained():
        settings = Settings.model_validate(config)
    name = settings.data.name or source_name(settings.data.path)
    settings.data = dataclasses.replace(settings.data, name=name)
    converted: dict[str, Any] = getattr(make_method(settings), "converted_settings", dict)()
    for key in converted.keys() & set(settings.method.model_extra or ()):
        setattr(settings.method, key, converted[key])
    return settings


def make_method(settings: Settings) -> Any:
    return _prepared(settings)[0]


def method_code(settings: Settings) -> Code:
    return _prepared(settings)[1]


def _prepared(settings: Settings) -> tuple[Any, Code]:
    config = settings.method.model_extra or {}
    if (key := repr(config)) not in _methods:
        targets = list(_targets(config))
        if any(target.startswith("__main__.") for target in targets):
            raise InputError(
                f"The method {settings.method.name} is defined in the running script or notebook, "
                "which workers cannot import. Move its class into a module of its own."
            )
        _unload_edited(targets)
        method = _classifier(settings.method.name, config)
        _methods[key] = method, code_of(method, targets)
    return _methods[key]


def _targets(config: Any) -> Iterator[str]:
    if isinstance(config, dict) and isinstance(config.get("_target_"), str):
        yield config["_target_"]
    if isinstance(config, dict | list):
        for value in config.values() if isinstance(config, dict) else config:
            yield from _targets(value)


def _unload_edited(targets: list[str]) -> None:
    """A notebook would otherwise run the old code of a module, under the new code's name."""
    own = sources.reachable(targets, lambda module: not sources.is_bundled(module))
    born = psutil.Process().create_time()

    def is_stale(name: str, file: Path) -> bool:
        loaded = getattr(sys.modules.get(name), "__file__", None)
        moved = loaded is not None and Path(loaded) != file
        return moved or file.stat().st_mtime > _imported.get(name, born)

    if any(is_stale(name, source.file) for name, source in own.items()):
        for name in own:
            sys.modules.pop(name, None)
        _imported.update(dict.fromkeys(own, time.time()))


def _classifier(name: str, config: dict[str, Any]) -> Any:
    try:
        method = instantiate(config, _convert_="all")
    except InstantiationException as error:
        cause = str(error.__cause__ or error).splitlines()[0]
        raise InputError(f"Cannot build the method {name}: {cause} Check its settings.") from None
    if not hasattr(method, "__sklearn_tags__") or not is_classifier(method):
        raise InputError(f"The _target_ of the method {name} must be a scikit-learn classifier.")
    try:
        # Planning checks the device, since only it knows which machine will train.
        with suppress(NoSuchDevice):
            if hasattr(method, "check_settings"):
                method.check_settings()
            elif hasattr(method, "_parameter_constraints"):
                method._validate_params()
    except ValueError as error:
        raise InputError(str(error)) from None
    return method


def table_key(data: DataSettings) -> tuple[str | None, ReadOptions, str | None]:
    """The settings that decide what is read."""
    options = {field.name: getattr(data, field.name) for field in dataclasses.fields(ReadOptions)}
    return data.path, ReadOptions(**options), data.name


@lru_cache(maxsize=1)
def read_table(path: str | None, options: ReadOptions, name: str | None) -> Dataset:
    return read_dataset(path, options, name)
