"""Composes every run's config from a command line, as Hydra's sweeper would, but up front."""

import copy
import importlib
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, OverrideType
from hydra.errors import HydraException, MissingConfigException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException

from bnnoise.errors import InputError, suggestion
from bnnoise.methods.config_files import CONF
from bnnoise.sweep import hydra_adapter
from bnnoise.sweep.quoting import quote_for_user, quoted

_NEEDED_GROUP = "(method|noise|tracking)"
# A method's key with this value is left out.
NOT_FOR_THIS_TASK = "other_task"


def _paper_or_fair(paper: Any, fair: Any, *, _root_: DictConfig) -> Any:
    """Resolve `${paper_or_fair:A,B}` to A under `protocol=paper`, and else to B."""
    return paper if _root_.protocol == "paper" else fair


def _default_protocol(*, _root_: DictConfig) -> str:
    return "paper" if _root_.data.path is None else "fair"


def _by_task(classes: Any, numbers: Any, *, _root_: DictConfig) -> Any:
    """Resolve `${by_task:A,B}` to A for a target of classes, and to B for one of numbers."""
    return numbers if OmegaConf.select(_root_, "data.task") == "regression" else classes


OmegaConf.register_new_resolver("by_task", _by_task, replace=True)
OmegaConf.register_new_resolver("paper_or_fair", _paper_or_fair, replace=True)
OmegaConf.register_new_resolver("default_protocol", _default_protocol, replace=True)


def is_multirun(config: DictConfig) -> bool:
    """Tell whether the command is a sweep (`-m`)."""
    return config.hydra.mode == RunMode.MULTIRUN


def is_search(config: DictConfig) -> bool:
    """Tell whether the command tunes settings with Optuna."""
    return config.hydra.sweeper._target_.endswith("OptunaSweeper")


def on_cluster(config: DictConfig) -> bool:
    """Tell whether the launcher is submitit's."""
    return "submitit" in config.hydra.launcher._target_


@contextmanager
def composing(
    overrides: list[str], config_dir: str | Path | None, multirun: bool
) -> Iterator["Composer"]:
    """Yield a `Composer`, within which the user's modules can be imported.

    Hydra's errors become `InputError`. Afterwards the caller's own Hydra is as it was.
    """
    folder = Path(config_dir).expanduser().absolute() if config_dir else None
    if folder and not folder.is_dir():
        raise InputError(f"There is no folder {folder}. Check --config-dir.")
    import_paths = list(sys.path)
    try:
        with hydra_adapter.restoring_global_state(), plain_errors():
            composer = Composer(overrides, folder, multirun)
            sys.path += composer.import_paths
            importlib.invalidate_caches()
            yield composer
    finally:
        sys.path[:] = import_paths


@contextmanager
def plain_errors() -> Iterator[None]:
    """Turn the errors of Hydra and OmegaConf into `InputError`, with a remedy."""
    try:
        yield
    except MissingConfigException as error:
        group, _, name = (error.missing_cfg_file or "").rpartition("/")
        hint = suggestion(name, error.options) if error.options else "Check its spelling."
        if (group, name) == ("hydra/sweeper", "optuna"):
            hint = "Run: pip install 'bnnoise[optuna]'"
        raise InputError(f"There is no {group or 'config'} {name!r}. {hint}") from None
    except MissingMandatoryValue as error:
        raise InputError(f"{error.full_key} has no value. Give it one.") from None
    except (HydraException, OmegaConfBaseException) as error:
        raise InputError(" ".join(str(error).splitlines()[:2])) from None


class Composer:
    """Turns one command's overrides into the config of each of its runs.

    Hydra takes a tenth of a second to compose a config, so runs that differ only in plain values,
    such as `seed`, share one composition.
    """

    def __init__(
        self, arguments: list[str], config_dir: Path | None = None, multirun: bool = True
    ) -> None:
        # A user's own method may be a module in the config folder, or beside it.
        self.import_paths = [str(config_dir), str(config_dir.parent)] if config_dir else []
        self.hydra = hydra_adapter.new_hydra(CONF, config_dir)
        self._parser = OverridesParser.create(self.hydra.config_loader)
        self._parsed: dict[str, Override] = {}
        self._metrics: dict[str, dict[str, Any]] = {}
        self._group_options = cache(self.hydra.config_loader.get_group_options)
        self._composed: dict[tuple[str, ...], tuple[DictConfig, Any]] = {}
        # Shared by all runs, so that ${now:…} is one moment.
        self._resolver_cache: dict[str, Any] = {}
        self.arguments = [quote_for_user(argument, multirun) for argument in arguments]
        for argument in self.arguments:
            if re.fullmatch(f"~{_NEEDED_GROUP}(=.*)?|{_NEEDED_GROUP}=null", argument):
                raise InputError(f"{argument} removes settings that every run needs. Omit it.")

    def sweep(self, multirun: bool) -> tuple[DictConfig, list[list[str]]]:
        """Return Hydra's own config for the command, and the overrides of each run."""
        overrides = [self._parse(argument) for argument in self.arguments]
        # Plain values are left for `config`, which explains a wrong key better than Hydra does.
        shaping = [each.input_line or "" for each in overrides if not self._is_value(each)]
        master = self.hydra.compose_config("config", shaping, RunMode.MULTIRUN)
        if is_search(master):
            master.hydra.mode = RunMode.MULTIRUN
            return master, []
        if not master.hydra.sweeper._target_.endswith("BasicSweeper"):
            raise InputError("Only Hydra's basic and Optuna sweepers are supported.")
        swept = [each.input_line for each in overrides if each.is_sweep_override()]
        if master.hydra.mode == RunMode.MULTIRUN or multirun:
            master.hydra.mode = RunMode.MULTIRUN
            params = master.hydra.sweeper.params or {}
            if "experiment" in params:
                return master, self._runs_of_parts(params["experiment"])
            overrides[:0] = [self._parse(f"{key}={value}") for key, value in params.items()]
        elif swept:
            raise InputError(f"{swept[0]} lists several values. Add -m to sweep over them.")
        of_runs = [each for each in overrides if not each.is_hydra_override()]
        for each in of_runs:
            if each.is_sweep_override() and not each.is_discrete_sweep():
                raise InputError(f"{each.input_line} is no list of values. Write a,b or range(n).")
            if each.is_sweep_override() and not list(each.sweep_string_iterator()):
                raise InputError(f"{each.input_line} lists no value, so there is nothing to run.")
        return master, hydra_adapter.combinations(of_runs)

    def _runs_of_parts(self, parts: str) -> list[list[str]]:
        """Return the runs of an experiment that consists of other experiments, each a sweep."""
        others = [each for each in self.arguments if self._parse(each).key_or_group != "experiment"]
        runs = []
        for (chosen,) in hydra_adapter.combinations([self._parse(f"experiment={parts}")]):
            part = copy.copy(self)
            part.arguments = [chosen, *others]
            runs += part.sweep(multirun=True)[1]
        return runs

    def whole_config(self, overrides: list[str]) -> DictConfig:
        """Compose one run's config with Hydra's own part, as callbacks get it."""
        own = [each for each in self.arguments if self._parse(each).is_hydra_override()]
        return self.hydra.compose_config("config", [*own, *overrides], RunMode.RUN)

    def _composition(self, overrides: list[str]) -> DictConfig:
        """Compose the config files that these overrides choose, without their plain values."""
        shaping = tuple(each for each in overrides if not self._is_value(self._parse(each)))
        if shaping not in self._composed:
            composed = self.whole_config(list(shaping))
            if not isinstance(composed.get("method"), DictConfig):
                raise InputError("The config has no method. Choose one, as in method=mcd.")
            HydraConfig.instance().set_config(composed)
            choices = composed.hydra.runtime.choices
            named = _named(composed, choices.method)
            if "_target_" in named.noise and "name" not in named.noise:
                OmegaConf.update(named, "noise.name", choices.get("noise") or "own", force_add=True)
            if "_target_" in (named.get("network") or {}) and "name" not in named.network:
                chosen = choices.get("network")
                name = "own" if chosen in (None, "mlp") else chosen
                OmegaConf.update(named, "network.name", name, force_add=True)
            self._composed[shaping] = named, HydraConfig.instance().cfg
        # Interpolations such as ${hydra:runtime.cwd} read Hydra's global config.
        config, HydraConfig.instance().cfg = self._composed[shaping]
        return config

    def config(self, overrides: list[str]) -> dict[str, Any]:
        """Return one run's settings, with every interpolation resolved."""
        config = copy.deepcopy(self._composition(overrides))
        for override in filter(self._is_value, map(self._parse, overrides)):
            key = override.key_or_group
            try:
                OmegaConf.update(config, key, override.value(), merge=True)
            except OmegaConfBaseException:
                hint = suggestion(key, _keys(OmegaConf.to_container(config)))
                owner = ""
                if key.startswith("method."):
                    owner = f" of {config.method.name}, and every listed method must have it"
                if key.startswith("network."):
                    name = OmegaConf.select(config, "network.name", default="mlp")
                    owner = f" of network={name}, and every listed network must have it"
                raise InputError(f"{key} is not a setting{owner}. {hint}") from None
        if self._resolver_cache:
            OmegaConf.set_cache(config, self._resolver_cache)
        values = resolved(config)
        self._resolver_cache = OmegaConf.get_cache(config)
        names = values.get("metrics") or []
        if not isinstance(names, list):
            names = [names]
        return values | {"metrics": {name: self._metric(name) for name in map(str, names)}}

    def _metric(self, name: str) -> dict[str, Any]:
        """Read the file `metric/NAME.yaml`."""
        known = self._group_options("metric")
        if name not in known:
            hint = suggestion(name, known) if known else f"Put metric/{name}.yaml in --config-dir."
            raise InputError(f"There is no metric {name!r}. {hint}")
        if name not in self._metrics:
            self._metrics[name] = resolved(self.whole_config([f"+metric={name}"]).metric)
        return self._metrics[name]

    def of_runs(self, params: Mapping[str, Any] | None) -> list[Override]:
        """Merge a sweeper's `params` with the command's overrides, which win."""
        lines = [*(f"{key}={value}" for key, value in (params or {}).items()), *self.arguments]
        by_key = {each.key_or_group: each for each in map(self._parse, lines)}
        return [each for each in by_key.values() if not each.is_hydra_override()]

    def _parse(self, argument: str) -> Override:
        if argument not in self._parsed:
            try:
                (self._parsed[argument],) = self._parser.parse_overrides([argument])
            except HydraException:
                key, _, value = argument.partition("=")
                example = quoted(key, value or "VALUE")
                raise InputError(
                    f"Cannot read {argument!r}. Write KEY=VALUE, and quote text that holds commas, "
                    f'brackets or accents twice, once for the shell: "{example}"'
                ) from None
        return self._parsed[argument]

    def _is_value(self, override: Override) -> bool:
        """Tell whether an override only changes a value, and chooses no config file."""
        if override.type != OverrideType.CHANGE or override.is_hydra_override() or override.package:
            return False
        return not self._group_options(override.key_or_group)


def _named(composed: DictConfig, method: str) -> DictConfig:
    """Take the run's part of a config, and name the method after its file."""
    config = OmegaConf.masked_copy(composed, [str(key) for key in composed if key != "hydra"])
    OmegaConf.update(config, "method.name", config.method.get("name", method), force_add=True)
    OmegaConf.set_struct(config, True)
    return config


def resolved(config: DictConfig, method: str | None = None) -> dict[str, Any]:
    """Turn a config into plain Python values, resolving its interpolations."""
    named = _named(config, method) if method else config
    return OmegaConf.to_container(named, resolve=True, throw_on_missing=True)  # type: ignore


def _keys(tree: Any, prefix: str = "") -> Iterator[str]:
    for key, value in tree.items():
        yield prefix + key
        if isinstance(value, dict):
            yield from _keys(value, f"{prefix}{key}.")
