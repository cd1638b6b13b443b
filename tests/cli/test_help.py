"""Each command's --help, and the manual's page of commands, cover every flag."""

import re

import pytest
from tests.helpers import ROOT
from tests.released.surface import flags

from bnnoise.cli import _COMMANDS as COMMANDS
from bnnoise.cli import main

PAGE = (ROOT / "docs/reference/commands.md").read_text()
SECTIONS = dict(re.findall(r"(?ms)^## (.*?)\n(.*?)(?=^## |\Z)", PAGE))
SHARED_SECTIONS = {
    "audit": ["Flags for a labelled table", "Flags for reading a file"],
    "fit": ["Flags for a labelled table", "Flags for reading a file"],
    "cells": ["Flags for reading a file"],
    "predict": ["Flags for reading a file"],
    "check": ["Flags for reading a file"],
}
# The flags of train, and their help texts, are Hydra's.
OWN_PARSERS = [name for name in COMMANDS if name != "train"]


def help_of(name, capsys):
    with pytest.raises(SystemExit):
        main([name, "--help"])
    return capsys.readouterr().out


def part_of_page(name):
    titles = [f"bnnoise {name}", *SHARED_SECTIONS.get(name, [])]
    return "".join(SECTIONS[title] for title in titles)


@pytest.mark.parametrize("name", OWN_PARSERS)
def test_help_has_an_example_and_each_flags_meaning_and_default(name, capsys):
    text = help_of(name, capsys)
    assert re.search(rf"\nexamples?:\n  bnnoise {name}", text)
    entries = re.findall(r"(?m)^  (--\S+(?: \S+)*)((?:  .*)?(?:\n {3,}.*)*)", text)
    assert {usage.split()[0] for usage, _ in entries} == set(flags(name)) - {"-h", "--help"}
    for usage, meaning in entries:
        assert re.fullmatch(r"(\S+ ){3,}\(default: .+\)", " ".join(meaning.split())), usage


@pytest.mark.parametrize("name", COMMANDS)
def test_the_manual_has_a_line_for_each_flag_and_for_no_other(name):
    first_cells = " ".join(re.findall(r"(?m)^\| (.*?) \|", part_of_page(name)))
    documented = set(re.findall(r"`(--?[-a-z]+)", first_cells))
    assert documented | {"-h", "--help"} == set(flags(name))
