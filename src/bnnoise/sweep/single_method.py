"""Builds one method from its config file, for use outside a sweep."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from bnnoise.data.task import Task
from bnnoise.errors import InputError
from bnnoise.methods.any_classifier import as_method
from bnnoise.sweep.composition import composing
from bnnoise.sweep.instantiation import make_method, make_settings, settings_before_reading


@contextmanager
def method_in_use(
    name: str, settings: list[str], config_dir: str | None, network: str = "mlp"
) -> Iterator[Any]:
    """Yield a classifier with the settings of `protocol=fair`, changed by `KEY=VALUE` settings.

    A key is the method's, unless it starts with `network.`. The user's modules can be imported for
    as long as the context lasts.
    """
    with method_maker(name, settings, config_dir, network) as make:
        yield make(None)


@contextmanager
def method_maker(
    name: str, settings: list[str], config_dir: str | None, network: str = "mlp"
) -> Iterator[Callable[[Task | None], Any]]:
    """Yield a function that makes that method for a task, or with `None` for any that it suits."""
    for each in settings:
        if "=" not in each:
            raise InputError(f"{each!r} is no setting. Write it as KEY=VALUE, as in dropout=0.5.")
    overrides = [f"method={name}", f"network={network}", "protocol=fair"]
    for each in settings:
        has_group = each.startswith(("method.", "network."))
        overrides.append(f"++{each}" if has_group else f"++method.{each}")
    with composing(overrides, config_dir, False) as composer:

        def make(task: Task | None) -> Any:
            if task is None:
                chosen = settings_before_reading(composer, overrides)[1]
            else:
                chosen = make_settings(composer.config([*overrides, f"data.task={task}"]))
            if network != "mlp" and chosen.network is None:
                raise InputError(
                    f"{name} takes no network. Choose one that does, as in --method mcd."
                )
            estimator = make_method(chosen)
            if hasattr(estimator, "check_settings"):
                estimator.check_settings()
            return as_method(estimator, chosen.method.bundled_calibration)

        yield make
