"""What programs written against version 0.1.0 rely on. Add to it; never take away."""

import json
import pkgutil
from importlib import import_module
from pathlib import Path

import pytest
from tests.released import surface

import bnnoise

RELEASED = json.loads(Path(__file__).with_name("surface.json").read_text())


def assert_still_takes(released, now):
    """Every call that was valid is valid, and means the same."""
    in_order = [name for name, kind, _ in released if kind == "POSITIONAL_OR_KEYWORD"]
    assert [name for name, *_ in now[: len(in_order)]] == in_order
    added = {name: (kind, default) for name, kind, default in now}
    for name, kind, default in released:
        its_kind, its_default = added.pop(name)
        assert its_kind in (kind, "POSITIONAL_OR_KEYWORD"), name
        assert default in (None, its_default), name
    for name, (kind, default) in added.items():
        assert default is not None or kind.startswith("VAR_"), name


@pytest.mark.parametrize("name", [*RELEASED["exports"], *RELEASED["documented"]])
def test_names_and_signatures(name):
    exported = name in RELEASED["exports"]
    assert not exported or name in bnnoise.__all__
    thing = getattr(bnnoise, name) if exported else pkgutil.resolve_name(name)
    now = surface.describe(thing)
    for member, released in RELEASED["exports" if exported else "documented"][name].items():
        assert not member or hasattr(thing, member), member
        if released is not None:
            assert_still_takes(released, now[member])


@pytest.mark.parametrize("module", RELEASED["modules"])
def test_import_paths(module):
    found = import_module(module)
    assert [name for name in RELEASED["modules"][module] if not hasattr(found, name)] == []


@pytest.mark.parametrize("command", RELEASED["flags"])
def test_flags(command):
    assert set(RELEASED["flags"][command]) <= set(surface.flags(command))


@pytest.mark.parametrize("overrides", RELEASED["config"])
def test_config_keys_and_their_values(overrides):
    now = surface.config(*overrides.split())
    for key, value in RELEASED["config"][overrides].items():
        if key.endswith("_target_"):
            assert pkgutil.resolve_name(now[key]) is pkgutil.resolve_name(value)
        else:
            assert now[key] == value, key
