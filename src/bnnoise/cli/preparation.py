"""From a resolved config to checked settings, a classifier and a table."""

import dataclasses
import json
from functools import cache, lru_cache
from typing import Any

from hydra.errors import InstantiationException
from hydra.utils import instantiate
from sklearn.base import is_classifier

from bnnoise.data.dataset import Dataset
from bnnoise.data.loading import read_dataset
from bnnoise.data.reading.options import ReadOptions
from bnnoise.data.reading.sources import source_name
from bnnoise.errors import InputError
from bnnoise.methods.neural.classifier import NetworkClassifier
from bnnoise.settings import explained
from bnnoise.study.settings import DataSettings, Settings


def make_settings(config: dict[str, Any]) -> Settings:
    with explained():
        settings = Settings.model_validate(config)
    data = settings.data
    settings.data = dataclasses.replace(data, name=data.name or source_name(data.path))
    NetworkClassifier(device=settings.device).check_settings()
    return settings


def make_method(settings: Settings) -> Any:
    return _classifier(settings.method.name, json.dumps(settings.method.model_extra))


@cache
def _classifier(name: str, config: str) -> Any:
    try:
        method = instantiate(json.loads(config), _convert_="all")
    except InstantiationException as error:
        cause = str(error.__cause__ or error).splitlines()[0]
        raise InputError(f"Cannot build the method {name}: {cause} Check its settings.") from None
    if not hasattr(method, "__sklearn_tags__") or not is_classifier(method):
        raise InputError(f"The _target_ of the method {name} must be a scikit-learn classifier.")
    try:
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
