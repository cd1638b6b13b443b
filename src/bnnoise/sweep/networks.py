"""Gives the network that the Hydra group `network` chooses to the methods that take one."""

import inspect
from typing import Any

from hydra.utils import get_object

from bnnoise.data.dataset import Dataset
from bnnoise.data.encoders.encoder import Encoder
from bnnoise.errors import InputError
from bnnoise.methods.input_shapes import shaped_for
from bnnoise.study.rows import split_rows
from bnnoise.study.settings import Settings
from bnnoise.sweep.reloading import targets_in, unload_edited

_TRIAL_ROWS = 8


def with_named_network(config: dict[str, Any]) -> dict[str, Any]:
    """Separate a network's name from its `_target_` and arguments. The dense network has none."""
    network = config.get("network")
    if not network:
        return config | {"network": None}
    if not isinstance(network, dict) or "_target_" not in network:
        raise InputError(
            "A network's settings need a _target_. The dense network, network=mlp, has none: set "
            "its layers with method.hidden."
        )
    call = {key: value for key, value in network.items() if key != "name"}
    return config | {"network": {"name": network.get("name", "own"), "call": call}}


def drop_what_does_not_apply(settings: Settings) -> None:
    """Remove a network that the method cannot take, or else the dense network's settings.

    What has no effect is then no part of a run's identity, and is not logged as if it had one.
    """
    if settings.network is None:
        return
    arguments = settings.method.model_extra or {}
    unload_edited(list(targets_in(arguments)))
    try:
        method_class = get_object(arguments.get("_target_", ""))
        takes_network = "network" in inspect.signature(method_class).parameters
    except (ImportError, TypeError, ValueError):
        # Building the method explains what is wrong with it.
        return
    if not takes_network:
        settings.network = None
    elif arguments.get("network") is not None:
        raise InputError(f"Give method.network or network={settings.network.name}, not both.")
    else:
        for name in getattr(method_class, "dense_settings", ()):
            arguments.pop(name, None)


def notes_on_network(config: dict[str, Any], settings: Settings, overrides: list[str]) -> list[str]:
    """Tell the user what `drop_what_does_not_apply` removed of that which they asked for."""
    chosen = (config.get("network") or {}).get("name")
    if chosen and settings.network is None:
        return [f"{settings.method.name} takes no network, so it runs without network={chosen}."]
    given = {override.lstrip("+").partition("=")[0] for override in overrides}
    dropped = {f"method.{name}" for name in config["method"].keys() - dict(settings.method).keys()}
    return [
        f"{key} has no effect with network={chosen}, whose own settings are network.NAME."
        for key in sorted(given & dropped)
    ]


def check_network(settings: Settings, method: Any, dataset: Dataset) -> None:
    """Refuse a network that does not fit these rows, or that the method cannot use."""
    if settings.network is None or not hasattr(method, "check_network"):
        return
    train, _ = split_rows(settings, dataset)
    encoder = Encoder(settings.method.encoding).fit(train.features, train.strata)
    X = shaped_for(method, encoder.transform(train.features[:_TRIAL_ROWS]), encoder.input_shape_)
    try:
        method.check_network(X, len(set(train.labels)))
    except InputError as error:
        run = f"method={settings.method.name} network={settings.network.name}"
        raise InputError(f"{run}: {error}") from None
