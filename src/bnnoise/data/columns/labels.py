"""The column of labels: which cells name one class, and which name none."""

import re
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from bnnoise.data.cells.categories import ABSENT, Spellings, as_number, label_key, merge_note
from bnnoise.data.cells.lists import SET_JOINER, bracketed_labels
from bnnoise.data.cells.numbers import NO_NUMBER
from bnnoise.data.io.own_files import unguarded
from bnnoise.data.notes import Caution, abridge, quoted
from bnnoise.data.raw_table import caseless
from bnnoise.data.read_options import MOST_CLASSES, option
from bnnoise.errors import InputError
from bnnoise.plural import counted

_MOST_FRACTIONAL_CLASSES = 20
_SEPARATORS = "[;|,]", ";", r"\|", "#"
_SKIPPED = re.compile(
    r"[(\[<]?(skip(ped)?|ignored?|discarded|unlabell?ed|unsure|not[ _]sure|idk"
    r"|(don.?t|do not)[ _]know|(can.?t|cannot)[ _](tell|decide|say))[)\]>]?"
)
# Among numeric labels, signs such as + and * can be classes, as in a table of symbols.
_SYMBOL = re.compile(r"[^\w.\-–—]+|[-+]?inf(inity)?")


class TooManyClasses(InputError):
    """The refusal of a target whose values are too many to be classes."""


def read_labels(
    column: pd.Series,
    name: str,
    notes: list[str],
    *,
    keep_case: bool = False,
    categorical: bool = False,
) -> pd.Categorical:
    """Read a column as classes, merge spellings of one class, and add to the `notes`.

    With `categorical`, the user vouches that the numbers are classes, however many they are.
    """
    key = partial(label_key, keep_case=keep_case)
    spellings = Spellings.of(column)
    spellings = spellings.renamed({text: unguarded(text) for text in spellings.texts})
    spellings = _with_lists_in_order(spellings, key, name, notes)
    spellings = _without_missing_numbers(spellings, notes)
    labels, merges = spellings.merged(key)
    classes = list(labels.categories)
    rows = int(labels.notna().sum())
    if not rows:
        raise InputError(f"No rows have a label in column {name!r}. Check the target.")
    if len(classes) == 1:
        cause = f" It merged {merge_note(merges, 6)}" if merges else ""
        raise InputError(f"Column {name!r} has one class, {classes[0]!r}. Check the target.{cause}")
    _check_count(classes, rows, name, categorical)
    if merges:
        notes.append(f"Merged labels that differ only in spelling: {merge_note(merges, 6)}")
    elif len(set(spellings.texts) - set(ABSENT)) > len(classes):
        notes.append("Merged labels that differ only in padding.")
    skips = [each for each in classes if _SKIPPED.fullmatch(label_key(each))]
    if skips and not categorical:
        notes.append(may_mean_no_label(skips))
    return labels


def may_mean_no_label(classes: list[str]) -> Caution:
    """Warn of classes whose names, such as Skip or NA, suggest that they are no label."""
    return Caution.of(f"{quoted(classes, 5)} counts as a class. If it means no label, empty it.")


def _check_count(classes: list[str], rows: int, name: str, categorical: bool) -> None:
    """Refuse a target that looks continuous, or that has too many classes for its rows."""
    if len(classes) > MOST_CLASSES:
        remedy = f"The limit is {MOST_CLASSES:,} classes."
    elif categorical:
        return
    else:
        remedy = f"If they are classes, say so with {option('categorical', name)}."
    numbers = [number for text in classes if (number := as_number(text)) is not None]
    many = len(classes) > _MOST_FRACTIONAL_CLASSES
    if all(number.is_integer() for number in numbers):
        continuous = many and len(classes) > rows / 5
    else:
        continuous = many or len(classes) > rows / 2
    if continuous and len(numbers) > 0.9 * len(classes):
        raise TooManyClasses(
            f"The target {name!r} looks continuous, with {len(classes):,} different numbers in "
            f"{rows:,} rows. Choose a column of classes, or group the numbers. {remedy}"
        )
    if len(classes) > MOST_CLASSES or (many and len(classes) > rows / 2):
        raise TooManyClasses(
            f"The target {name!r} has {len(classes):,} classes in {rows:,} rows. "
            f"Check the target. {remedy}"
        )


def _without_missing_numbers(spellings: Spellings, notes: list[str]) -> Spellings:
    """Empty the cells that say NA or the like, if all other labels are numbers."""
    keys = {text: caseless(text) for text in spellings.texts if text.strip() not in ABSENT}
    words = [text for text, key in keys.items() if as_number(key) is None]
    absent = [t for t in words if NO_NUMBER.fullmatch(keys[t]) and not _SYMBOL.fullmatch(keys[t])]
    if not absent or absent != words or len(keys) - len(words) < 2:
        return spellings
    notes.append(f"The labels are numbers, so these mean no label: {abridge(absent, 6)}")
    return spellings.renamed(dict.fromkeys(absent, ""))


def _with_lists_in_order(
    spellings: Spellings, key: Callable[[str], str], name: str, notes: list[str]
) -> Spellings:
    """Unpack lists of labels, and give one text to all cells that list the same ones."""
    bracketed = {text: bracketed_labels(text) for text in spellings.texts}
    if not any(bracketed.values()):
        # Where no cell lists a label, [] can be a class's name.
        bracketed = {}
    alone = [next(iter(each)) for each in bracketed.values() if each and len(each) == 1]
    known = set(map(key, [*spellings.texts, *alone]))
    names, several = {}, []
    first_spelling: dict[tuple[str, ...], str] = {}
    for text in sorted(spellings.texts):
        labels, in_brackets = bracketed.get(text), bracketed.get(text) is not None
        if labels is None and (labels := _separated_labels(text, known, key)) is None:
            continue
        ordered = sorted(labels, key=key)
        names[text] = SET_JOINER.join(ordered) if in_brackets else text
        if len(ordered) > 1:
            names[text] = first_spelling.setdefault(tuple(map(key, ordered)), names[text])
            several.append(text)
    if several:
        cells = spellings.counts[np.isin(np.array(spellings.texts, object), several)].sum()
        notes.append(
            Caution.of(
                f"{name!r} has several labels in {counted(cells, 'cell')}, such as {several[0]}. "
                "Each set of labels counts as one class, whatever its order."
            )
        )
    return spellings.renamed(names)


def _separated_labels(text: str, known: set[str], key: Callable[[str], str]) -> set[str] | None:
    """Return the labels in a text such as `a;b` or `a#b`, if each also occurs by itself."""
    for separator in _SEPARATORS:
        parts = {part.strip() for part in re.split(separator, text)}
        if len(parts) > 1 and as_number(text) is None and all(p and key(p) in known for p in parts):
            return parts
    return None
