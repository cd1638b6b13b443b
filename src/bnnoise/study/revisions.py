"""Which code a run had: revisions of bnnoise's own parts, and digests of the user's.

A revision is raised by hand when a change moves a figure, and tests/released/test_figures.py
fails until it is. So renaming or tidying bundled code repeats nobody's runs.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from importlib import metadata
from typing import Any

import pandas as pd

from bnnoise.data.task import Task
from bnnoise.methods.method import task_of
from bnnoise.methods.registry import revisions_named
from bnnoise.study import user_code
from bnnoise.study.identity import digest

# The split, the injected noise, the encoding and the metrics, which every run shares.
PIPELINE_REVISION = 1
# The estimate of the transition matrix, which every run with `method.loss=flips` shares.
FLIPS_REVISION = 2
# The training and sampling of modules, and the bundled ones: all that `network=` adds to a run.
NETWORK_REVISION = 1
# All that a numeric target adds to a run: its likelihoods, regressors, noise and metrics.
REGRESSION_REVISION = 1
# The base models for dense vectors. Revision 1 had those of ordinary tables.
DENSE_REVISION = 2
_WITH_BASE_MODELS = {"flips", "coteaching", "noise_aware", "stack"}


@dataclass(frozen=True)
class Code:
    """All the code that can change a run's figures.

    `revisions` are by method name. `own` holds a digest for each of the user's modules, and the
    version of each library that a classifier comes from.
    """

    revisions: dict[str, int]
    own: dict[str, str]
    pipeline: int = PIPELINE_REVISION

    @property
    def later_revisions(self) -> dict[str, int]:
        """The revisions other than 1. Earlier releases stored none, so 1 goes without saying."""
        return {name: number for name, number in sorted(self.revisions.items()) if number != 1}

    @property
    def parts(self) -> dict[str, str]:
        """Each part's revision or digest, to tell the user which part has changed."""
        revisions = {"bnnoise's pipeline": self.pipeline, **self.later_revisions}
        return {name: str(number) for name, number in revisions.items()} | self.own

    def on_table(self, features: pd.DataFrame) -> "Code":
        """Add the revision of the base models for dense vectors, if they would be fitted."""
        # Commands that only read a store are spared the import of those models.
        from bnnoise.methods.base_models.dense import is_dense

        if "regression" in self.revisions:
            return self
        if _WITH_BASE_MODELS.isdisjoint(self.revisions) or not is_dense(features):
            return self
        return replace(self, revisions=self.revisions | {"dense": DENSE_REVISION})

    def __str__(self) -> str:
        """Give the text that a run stores, such as `r1`, `r1+nuts.2` or `r1+3fa29b0c71de`."""
        terms = [f"r{self.pipeline}"]
        terms += [f"{name}.{number}" for name, number in self.later_revisions.items()]
        if self.own:
            terms.append(digest(repr(sorted(self.own.items())).encode())[:12])
        return "+".join(terms)


def code_of(method: Any, targets: Iterable[str] = ()) -> Code:
    """Identify a classifier's code. `targets` are the dotted names that its config file gave."""
    defining = set(_defining_modules(method))
    names = {*defining, *targets, *(base.__module__ for base in type(method).__mro__)}
    own_modules = user_code.reachable(names)
    for source in own_modules.values():
        names |= source.imports
    revisions = revisions_named(names)
    if getattr(method, "loss", None) == "flips":
        revisions["flips"] = FLIPS_REVISION
    if getattr(method, "takes_arrays", False):
        revisions["network"] = NETWORK_REVISION
    if task_of(method) is Task.REGRESSION:
        revisions["regression"] = REGRESSION_REVISION
    own = {name: source.digest[:12] for name, source in own_modules.items()}
    for module in filter(user_code.is_library, defining):
        own |= _distributions(module.partition(".")[0])
    return Code(revisions, own, PIPELINE_REVISION)


def are_several_versions(codes: Iterable[str], data_hashes: Iterable[str]) -> bool:
    """Tell whether runs had different code, other than what their different tables call for."""
    pairs = set(zip(data_hashes, codes, strict=True))
    on_any_table = {re.sub(r"\+dense\.\d+", "", code) for _, code in pairs}
    return len(on_any_table) > 1 or len(pairs) > len(dict(pairs))


def own_code(targets: Iterable[str]) -> str:
    """Digest the user's own modules behind these dotted names."""
    modules = user_code.reachable(targets)
    return digest(repr({name: each.digest for name, each in modules.items()}).encode())[:12]


def shared_part(code: str) -> str:
    """Take the pipeline's revision from a stored code."""
    return code.partition("+")[0]


def _defining_modules(value: Any) -> Iterator[str]:
    """Yield the modules of an estimator, and of the estimators and functions in its settings."""
    if isinstance(value, dict | list | tuple):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _defining_modules(each)
    elif hasattr(value, "get_params") and not isinstance(value, type):
        yield type(value).__module__
        yield from getattr(value, "modules_in_use", list)()
        yield from _defining_modules(value.get_params(deep=False))
    elif callable(value) and (module := getattr(getattr(value, "func", value), "__module__", None)):
        yield module


@cache
def _distributions(package: str) -> dict[str, str]:
    """Find an installed library's version, and digest what pip recorded of its Python files."""
    found = {}
    for name in metadata.packages_distributions().get(package, []):
        distribution = metadata.distribution(name)
        lines = (distribution.read_text("RECORD") or "").splitlines()
        recorded = sorted(line for line in lines if ".py," in line and line.startswith(package))
        found[name] = f"{distribution.version} {digest(repr(recorded).encode())[:12]}"
    return found
