"""Turns a resolved config into checked settings, a method and a table."""

import dataclasses
from contextlib import suppress
from functools import lru_cache
from typing import Any

from hydra.errors import InstantiationException
from hydra.utils import instantiate

from bnnoise.data.dataset import Dataset
from bnnoise.data.ground_truth import GroundTruth, read_with_ground_truth
from bnnoise.data.io.sources import printable, source_name
from bnnoise.data.read_options import ReadOptions
from bnnoise.data.task import Task
from bnnoise.errors import ForOtherTask, InputError
from bnnoise.methods.method import task_of
from bnnoise.methods.neural.method import NoSuchDevice
from bnnoise.study import user_code
from bnnoise.study.revisions import Code, code_of
from bnnoise.study.settings import DataSettings, Settings
from bnnoise.sweep.composition import Composer
from bnnoise.sweep.networks import drop_what_does_not_apply, with_named_network
from bnnoise.sweep.plugins import make_network, make_plugins, with_plugins_apart
from bnnoise.sweep.reloading import targets_in, unload_edited
from bnnoise.sweep.tasks import AS_REGRESSION, check_task, for_task
from bnnoise.validation import plain_validation_errors

_methods: dict[str, tuple[Any, Code]] = {}


def forget() -> None:
    """Drop all that was read, since files may have changed since an earlier sweep."""
    _methods.clear()
    read_table.cache_clear()
    user_code.forget()


def make_settings(config: dict[str, Any]) -> Settings:
    """Validate a config. The method's values come back converted, such as 2e0 to 2."""
    data = config.get("data")
    if isinstance(data, dict) and isinstance(data.get("path"), str):
        config = config | {"data": data | {"path": printable(data["path"])}}
    with plain_validation_errors():
        settings = Settings.model_validate(with_plugins_apart(with_named_network(for_task(config))))
    drop_what_does_not_apply(settings)
    name = settings.data.name or source_name(settings.data.path)
    settings.data = dataclasses.replace(settings.data, name=name)
    if hasattr(method := make_method(settings), "converted_settings"):
        for key, value in method.converted_settings().items():
            if key in (settings.method.model_extra or {}):
                setattr(settings.method, key, value)
    check_task(settings, task_of(method) or Task.CLASSIFICATION)
    make_plugins(settings)
    return settings


def settings_before_reading(composer: Composer, overrides: list[str]) -> tuple[list[str], Settings]:
    """Check a run's settings under a task that they suit, before its table shows which one it is.

    Return the overrides, with any that the task needed, and the settings.
    """
    config = composer.config(overrides)
    try:
        return overrides, make_settings(config)
    except InputError as for_classes:
        if not isinstance(config.get("data"), dict) or config["data"].get("task"):
            raise
        overrides = [*overrides, AS_REGRESSION]
        try:
            return overrides, make_settings(composer.config(overrides))
        except InputError as for_numbers:
            raise for_numbers if isinstance(for_classes, ForOtherTask) else for_classes from None


def make_method(settings: Settings) -> Any:
    """Return the unfitted classifier that the settings name."""
    return _prepared(settings)[0]


def method_code(settings: Settings) -> Code:
    """Identify the code of the classifier that the settings name."""
    return _prepared(settings)[1]


def _prepared(settings: Settings) -> tuple[Any, Code]:
    config, network = settings.method.arguments, settings.network
    if (key := repr([config, network])) not in _methods:
        targets = list(targets_in([config, network and network.call]))
        unload_edited(targets)
        given = {"network": make_network(network)} if network else {}
        method = _classifier(settings.method.name, config, given)
        _methods[key] = method, code_of(method, targets)
    return _methods[key]


def _classifier(name: str, config: dict[str, Any], given: dict[str, Any]) -> Any:
    try:
        method = instantiate(config, **given, _convert_="all")
    except InstantiationException as error:
        cause = str(error.__cause__ or error).splitlines()[0]
        raise InputError(f"Cannot build the method {name}: {cause} Check its settings.") from None
    if task_of(method) is None:
        raise InputError(
            f"The _target_ of the method {name} must be a scikit-learn classifier or regressor."
        )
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


def table_key(data: DataSettings) -> tuple[str | None, ReadOptions, str | None, GroundTruth]:
    """Pick the settings that decide how a table is read, as the arguments of `read_table`."""
    options = {field.name: getattr(data, field.name) for field in dataclasses.fields(ReadOptions)}
    scoring = GroundTruth(data.truth, data.test_path, data.ood_classes, data.ood_path, data.splits)
    return data.path, ReadOptions(**options), data.name, scoring


@lru_cache(maxsize=1)
def read_table(
    path: str | None,
    options: ReadOptions,
    name: str | None,
    scoring: GroundTruth | None = None,
    device: str = "cpu",
) -> Dataset:
    """Read a table with its ground truth. The last one is kept, since runs share tables."""
    return read_with_ground_truth(path, options, name, scoring or GroundTruth(), device)
