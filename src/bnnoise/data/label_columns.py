"""Columns that hold labels although they are not the target, and so must not be features."""

import re

import pandas as pd

from bnnoise.data.cells.categories import as_number, label_key
from bnnoise.data.cells.lists import mostly_among
from bnnoise.data.columns.vectors import holds_vectors
from bnnoise.data.io.export import imported_name, is_gold_name
from bnnoise.data.io.own_files import is_added_column, is_corrected_table
from bnnoise.data.raw_table import RawTable, caseless
from bnnoise.data.read_options import option
from bnnoise.data.wide_form import is_summary_name

_LABEL_NAME = re.compile(r"(.*[\W_])?(labels?|class|target|prediction|predicted)|y")
_COMMON_WORDS = {"true", "false", "yes", "no", "y", "n"}
_SAMPLED_CELLS = 1000


def other_label_columns(
    table: RawTable, target: str, classes: list[str], annotated: bool, taken: set[str | None]
) -> dict[str, str]:
    """Return the columns that would give the labels away, each with the reason.

    `annotated` says whether there are annotations, and the columns in `taken` are passed over.
    """
    keys = frozenset(map(label_key, classes))
    # Any column may hold numbers or yes and no, but other words show that it holds the classes.
    is_distinctive = any(as_number(key) is None and key not in _COMMON_WORDS for key in keys)
    by_content = is_distinctive and (table.tool is not None or is_added_column(target))
    by_name = annotated or is_corrected_table(table)
    reasons = {}
    for name, cells in table.columns.items():
        if name in taken:
            continue
        if is_added_column(name):
            reasons[name] = "an audit adds it to the corrected table"
        elif name in table.targets:
            reasons[name] = "it is another of the set's targets"
        elif name == table.split:
            reasons[name] = "it tells the training rows from the test rows"
        elif name in table.side_arrays:
            reasons[name] = (
                f"it is not the main array. To learn from it, use {option('keep', name)}"
            )
        elif name in table.remarks:
            reasons[name] = "it holds the annotators' remarks"
        elif (by_content or (by_name and _is_named_like_labels(name, target, annotated))) and _has(
            cells, keys
        ):
            reasons[name] = (
                f"it holds labels. To audit those, use {option('target', name)}; to learn from "
                f"them, use {option('keep', name)}"
            )
    return reasons


def _is_named_like_labels(name: str, target: str, annotated: bool) -> bool:
    if is_gold_name(name):
        # Beside annotations, it has been judged as gold answers already, and is none.
        return not annotated
    plain = caseless(imported_name(name))
    like_labels = plain == caseless(target) or bool(_LABEL_NAME.fullmatch(plain))
    return like_labels or is_summary_name(name)


def _has(cells: pd.Series, classes: frozenset[str]) -> bool:
    return not holds_vectors(cells) and mostly_among(cells.dropna().head(_SAMPLED_CELLS), classes)
