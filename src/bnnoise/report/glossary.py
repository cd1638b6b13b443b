"""The report's glossary, for a reader who has not seen the manual."""

import tomllib
from collections.abc import Collection
from pathlib import Path

from bnnoise.methods.registry import label, place


def glossary(
    methods: Collection[str], tasks: Collection[str] = ("classification",)
) -> dict[str, str]:
    """Return the meanings of the bundled methods among `methods`, and then of the tasks' terms."""
    texts = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    known = sorted(texts["methods"].keys() & set(methods), key=lambda name: (place(name), name))
    terms = {label(method): texts["methods"][method] for method in known} | texts["terms"]
    for task in sorted(tasks):
        terms |= texts[task]
    return terms
