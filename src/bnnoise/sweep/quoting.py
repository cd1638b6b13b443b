"""Writes values in the grammar of Hydra's overrides, so that paths and names stay plain text."""

import os
import re
from collections.abc import Mapping
from typing import Any

from hydra.core.override_parser.types import Quote, QuotedString

from bnnoise.errors import InputError

_TEXT_KEYS = r"data\.(target|id|sheet|name|truth)|tracking\.experiment"
_PATH_KEYS = ("data.path", "data.test_path", "data.ood_path", "data.truth")
# A `${` that starts neither a resolver nor one of the config's own keys.
_NO_INTERPOLATION = re.compile(
    r"\$\{(?![\w.]+:|(method|data|noise|tracking|protocol|seed|draws|device)[.}])"
)


def quoted(key: str, text: str) -> str:
    """Write an override whose value Hydra and OmegaConf take literally."""
    escaped = text.replace("${", r"\${")
    return f"{key}={_in_quotes(escaped)}"


def quoted_text(key: str, text: str) -> str:
    """Write text as one value, in which only resolvers and the config's keys are interpolated."""
    if key in _PATH_KEYS and os.path.exists(os.path.expanduser(text)):
        return quoted(key, text).partition("=")[2]
    return _in_quotes(_NO_INTERPOLATION.sub(r"\\${", text))


def _in_quotes(text: str) -> str:
    return QuotedString(text, Quote.single).with_quotes()


def quote_for_user(argument: str, multirun: bool) -> str:
    """Quote a path or a name on the command line, wherever it can mean only one thing."""
    key, _, value = argument.partition("=")
    if key in _PATH_KEYS and value and os.path.exists(os.path.expanduser(value)):
        return quoted(key, value)
    if key == "data.delimiter" and (len(value) == 1 or value == r"\t"):
        return quoted(key, value.replace(r"\t", "\t"))
    if key == "data.ood_classes" and not re.search(r"""['"$]|^null$|^\w+\(""", value):
        # Hydra's grammar would refuse a class such as >50K, and read 1.50 as a number.
        names = re.sub(r"[^\[\],\s][^\[\],]*", lambda name: _in_quotes(name[0].strip()), value)
        return f"{key}={names}"
    if not re.fullmatch(_TEXT_KEYS, key) or re.fullmatch(r"""\d+|null|['"].*""", value):
        return argument
    # A comma separates a sweep's values. With no sweep asked for, one before a space is prose.
    swept = re.search("," if multirun else ",(?! )", re.sub(r"\$\{.*\}", "", value))
    return argument if swept else f"{key}={quoted_text(key, value)}"


def as_override(key: str, value: Any) -> str:
    """Write a Python value as an override. A list, a range or an array is swept."""
    value = value.tolist() if hasattr(value, "tolist") else value
    choices = value if isinstance(value, list | range) else [value]
    if not choices:
        raise InputError(f"{key} is an empty list, so there is nothing to run. Give it a value.")
    return f"{key}={','.join(_written(key, choice) for choice in choices)}"


def _written(key: str, value: Any) -> str:
    """Write one value in Hydra's grammar."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if value is None:
        return "null"
    if isinstance(value, bool | int | float):
        return repr(value)
    if isinstance(value, str | os.PathLike):
        return quoted_text(key, str(value))
    if isinstance(value, list | tuple | range):
        return f"[{','.join(_written(key, each) for each in value)}]"
    if isinstance(value, Mapping):
        # Hydra takes no quotes around a key, only escapes within it.
        names = (re.sub(r"[\\()\[\]{}:=, \t]", r"\\\g<0>", str(name)) for name in value)
        pairs = zip(names, value.values(), strict=True)
        return "{" + ",".join(f"{name}:{_written(key, each)}" for name, each in pairs) + "}"
    raise InputError(
        f"{key} cannot be a {type(value).__name__}. Use numbers, text, paths, tuples or dicts; "
        "save a table to a file, and name a classifier in a config file."
    )
