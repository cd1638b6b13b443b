"""Builds a user's own noise model, metrics and network from their config files."""

import inspect
import re
from collections.abc import Callable
from dataclasses import fields
from typing import Any

from hydra.errors import InstantiationException
from hydra.utils import get_object, instantiate

from bnnoise.errors import InputError
from bnnoise.evaluation import directions
from bnnoise.noise.corruption import Noise
from bnnoise.study.revisions import own_code
from bnnoise.study.run import Plugins
from bnnoise.study.settings import Network, Settings
from bnnoise.sweep.reloading import targets_in, unload_edited

# The columns of runs.csv, which a metric of the user's must not replace.
_TAKEN = {"run_id", "data", "data_hash", "protocol", "method", "seed", "code", "draws", "device"}
_TAKEN |= {"rerun", "series", "x", "noise_rate", "noise_type"}
_TAKEN |= (directions.HIGHER | directions.LOWER | directions.NEITHER) - directions.REPLACEABLE


def with_plugins_apart(config: dict[str, Any]) -> dict[str, Any]:
    """Separate bnnoise's keys in a plug-in's file from the arguments of its `_target_`."""
    noise, metrics = config.get("noise"), config.get("metrics")
    if isinstance(noise, dict) and "_target_" in noise:
        usual = {field.name for field in fields(Noise)}
        own = _parted({k: v for k, v in noise.items() if k not in usual}, {"name", "corrupts"})
        config = config | {"noise": {k: noise[k] for k in usual & noise.keys()}, "own_noise": own}
    if not isinstance(metrics, dict):
        return config | {"metrics": {}}
    for name in metrics:
        if name in _TAKEN or not re.fullmatch(r"\w+", name, re.ASCII):
            raise InputError(f"A metric cannot be called {name!r}. Give its file another name.")
    return config | {"metrics": {name: _parted(each, {"better"}) for name, each in metrics.items()}}


def _parted(config: dict[str, Any], ours: set[str]) -> dict[str, Any]:
    call = {key: value for key, value in config.items() if key not in ours}
    targets = list(targets_in(call))
    unload_edited(targets)
    return {k: config[k] for k in ours & config.keys()} | {"call": call, "code": own_code(targets)}


def make_plugins(settings: Settings) -> Plugins:
    """Build the functions of the noise model and the metrics that the settings name."""
    own = settings.own_noise
    return Plugins(
        {f"own_{own.corrupts}": _function(own.name, own.call, 3)} if own else {},
        {name: _function(name, each.call, 1) for name, each in settings.metrics.items()},
    )


def make_network(network: Network) -> Callable[..., Any]:
    """Build the function `network(input_shape, outputs)`. A module's class is such a function."""
    return _function(f"the network {network.name}", network.call, 2, call_classes=False)


def _function(
    name: str, call: dict[str, Any], arguments: int, call_classes: bool = True
) -> Callable[..., Any]:
    """Bind a function's settings, or make a class's instance. It must take `arguments` more."""
    try:
        call_now = call_classes and inspect.isclass(get_object(call.get("_target_", "")))
        function = instantiate(call, _convert_="all", _partial_=not call_now)
        inspect.signature(function).bind(*range(arguments))
    except (ImportError, InstantiationException, TypeError, ValueError) as error:
        cause = str(error.__cause__ or error).splitlines()[0]
        raise InputError(
            f"Cannot build {name}: {cause}. Check its _target_ and settings."
        ) from None
    return function
