"""What programs written against versions 0.1.0 and 0.3.0 rely on. Add to it; never take away."""

import json
import pkgutil
from importlib import import_module

import pytest
from tests.released import runs, surface, usage

import bnnoise

RELEASES = {
    "0.1.0": json.loads((runs.HERE / "surface.json").read_text()),
    "0.3.0": json.loads((runs.PINS / "surface.json").read_text()),
}
LATEST = RELEASES["0.3.0"]


def for_each_entry(*sections):
    """Gives a test the `name` and the `released` value of every entry, in every release."""
    entries = [
        pytest.param(name, released, id=f"{version}-{name}")
        for version, pins in RELEASES.items()
        for section in sections
        for name, released in pins.get(section, {}).items()
    ]
    return pytest.mark.parametrize(("name", "released"), entries)


def lost(released, now):
    """The lists that are gone or have lost entries, with those entries."""
    return {
        name: missing
        for name, entries in released.items()
        if (missing := set(entries) - set(now.get(name, []))) or name not in now
    }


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


@for_each_entry("exports", "documented")
def test_names_and_signatures(name, released):
    exported = ":" not in name
    assert not exported or name in bnnoise.__all__
    thing = getattr(bnnoise, name) if exported else pkgutil.resolve_name(name)
    now = surface.describe(thing)
    if thing is bnnoise.Audit:
        # `cells` has become a table, which passes a call on to this method.
        now["cells"] = now["row_contents"]
    for member, parameters in released.items():
        assert not member or hasattr(thing, member), member
        if parameters is not None:
            assert_still_takes(parameters, now[member])


@for_each_entry("modules")
def test_import_paths(name, released):
    module = import_module(name)
    assert [each for each in released if not hasattr(module, each)] == []


@for_each_entry("flags")
def test_flags(name, released):
    assert set(released) <= set(surface.flags(name))


@for_each_entry("config")
def test_config_keys_and_their_values(name, released):
    now = surface.config(*name.split())
    for key, value in released.items():
        if key.endswith("_target_"):
            assert pkgutil.resolve_name(now[key]) is pkgutil.resolve_name(value)
        else:
            assert now[key] == value, key


@pytest.mark.slow
@for_each_entry("fitted")
def test_fitted_attributes(name, released):
    assert set(released) <= set(usage.fitted_attributes(name))


@pytest.mark.slow
def test_options_and_the_attributes_of_real_objects(inputs):
    assert lost(LATEST["attributes"], usage.attributes(LATEST["options"])) == {}


@pytest.mark.slow
def test_output_files_logged_names_and_the_review_servers_replies(inputs):
    assert lost(LATEST["outputs"], usage.outputs()) == {}
