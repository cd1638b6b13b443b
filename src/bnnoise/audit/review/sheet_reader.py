"""Reading a filled-in sheet. An answer is understood or refused, and never passed over."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from bnnoise.audit.inputs.class_names import ClassNames
from bnnoise.audit.inputs.original_table import Original
from bnnoise.audit.review import row_matching
from bnnoise.audit.review.history import Said
from bnnoise.audit.review.opinions import SKIPPED
from bnnoise.audit.review.record import clean_name
from bnnoise.audit.review.sheet_numbers import SheetNumbers
from bnnoise.audit.review.sheets import (
    ANSWER,
    CONFLICT_COLUMNS,
    NOTE_COLUMNS,
    OWN_COLUMNS,
    note_name,
    sheet_name,
)
from bnnoise.data.cells.categories import label_key, texts_of
from bnnoise.data.columns.number_style import NumberStyle
from bnnoise.data.dataset import Dataset
from bnnoise.data.io.own_files import unguarded
from bnnoise.data.raw_table import caseless
from bnnoise.data.row_join import read_row_file
from bnnoise.errors import InputError, suggestion
from bnnoise.inference.review.row_posterior import WRONG

SheetSource: TypeAlias = str | Path | pd.DataFrame

_SAME = -3
_WORDS = {"ok": _SAME, "same": _SAME, "wrong": WRONG, "skip": SKIPPED, "?": SKIPPED}


def is_word(text: str) -> bool:
    """Return whether a text is one of the words, such as ok, that judge the given label."""
    return label_key(text) in _WORDS


@dataclass(frozen=True)
class Lines:
    """A filled-in sheet whose answers are understood, but not yet matched to rows.

    `columns` are its cells as text, and `filled` are the lines that have an answer. For each line,
    `numbers` has the row's number or 0, and `said` has a class, a number as text, the code of a
    word, or `SKIPPED`.
    """

    name: str
    columns: dict[str, np.ndarray]
    filled: np.ndarray
    numbers: np.ndarray
    said: np.ndarray
    sheets: np.ndarray
    reviewers: np.ndarray
    comments: np.ndarray
    names: ClassNames | SheetNumbers

    def shown(self, line: int) -> int | None:
        """Return the class that a line shows as the label, or `None` if it shows none."""
        return self.names.find(self.columns["given"][line]) if "given" in self.columns else None

    def shows(self, line: int, label: int) -> bool:
        """Say whether a line shows that `label` as the row's."""
        given = self.columns.get("given")
        return given is not None and label >= 0 and self.names.names(given[line], label)

    def answer(self, line: int, label: int, class_count: int) -> Said:
        """Return a line's answer, with ok and wrong as judgements of that `label`."""
        said = self.said[line]
        if isinstance(self.names, SheetNumbers):
            return self.names.classes[label] if said == _SAME else said
        if said == WRONG and class_count == 2 and label < 2:
            return 1 - label
        return label if said == _SAME else said


@dataclass(frozen=True)
class Sheet:
    """A sheet's `answers` by the position of their rows, and the position that each line means."""

    answers: dict[int, Said]
    places: np.ndarray


@contextmanager
def naming(source: SheetSource) -> Iterator[str]:
    """Yield what to call a sheet, and start the message of any `InputError` with that."""
    name = str(source) if isinstance(source, str | Path) else "reviewed"
    try:
        yield name
    except InputError as error:
        raise type(error)(f"{name}: {error}") from None


class NoAnswers(InputError):
    """The refusal of a sheet that nobody has filled in."""


def read_lines(
    source: SheetSource,
    classes: tuple[str, ...],
    original: Original,
    renamed: Mapping[str, str] | None = None,
    style: NumberStyle | None = None,
) -> Lines:
    """Read a sheet, and refuse it if an answer is not understood. `History` describes `renamed`.

    The answers are numbers if there is a `style`.
    """
    with naming(source) as name:
        columns = sheet_columns(source, original.encoding)
        texts, blank = columns[ANSWER], np.full(len(columns[ANSWER]), "", object)
        names: _Names | _Numbers
        if style is None:
            names = _Names(classes, renamed or {})
        else:
            # The numbers of a DataFrame or a workbook have become texts with a decimal point.
            is_text = not isinstance(source, pd.DataFrame) and ".xls" not in Path(source).suffix
            cells = [*texts, *columns.get("given", ())]
            names = _Numbers(classes, cells, style if is_text else NumberStyle())
        _refuse_stray_answers(columns, names, original)
        filled = np.flatnonzero(texts != "")
        if not len(filled):
            raise NoAnswers(
                f"No row has an answer. Under {ANSWER}, write its {names.noun}, ok, wrong or skip."
            )
        said = np.full(len(texts), SKIPPED, object)
        for line in filled:
            if (answer := names.answer(texts[line])) is None:
                hint = names.hint(texts[line])
                row = columns["row"][line]
                raise InputError(
                    f"Row {row} has the answer {texts[line]!r}, which is no {names.noun}. {hint}"
                )
            said[line] = answer
        by_caseless = {caseless(title): cells for title, cells in columns.items()}
        notes = (by_caseless.get(note_name(each, original), blank) for each in NOTE_COLUMNS)
        reviewers, comments, sheets = notes
        reviewers = np.array([clean_name(unguarded(each)) for each in reviewers], object)
        comments = np.array(list(map(unguarded, comments)), object)
    numbers = row_matching.row_numbers(columns["row"])
    return Lines(name, columns, filled, numbers, said, sheets, reviewers, comments, names)


def read_sheet(
    source: SheetSource, dataset: Dataset, original: Original, provisional: bool = False
) -> Sheet:
    """Read a sheet's answers and match its lines to the dataset's rows, without any record.

    If `provisional`, the annotators' consensus has yet to replace the dataset's labels, so a sheet
    that depends on them is only matched.
    """
    codes, classes = dataset.coded
    lines = read_lines(source, classes, original, style=original.number_style(dataset))
    with naming(source):
        places = row_matching.places(lines.columns, dataset, original)
        row_matching.refuse_unmatched(lines.columns, places, lines.filled)
        if provisional and dataset.voted:
            return Sheet({}, places)
        labels = codes[places[lines.filled]]
        refuse_unclear_words(lines, labels)
        answers: dict[int, Said] = {}
        by_reviewer: dict[str, dict[int, Said]] = {}
        for line, label in zip(lines.filled.tolist(), labels.tolist(), strict=True):
            judged = judged_label(lines, line, label, may_differ=dataset.voted)
            own = by_reviewer.setdefault(lines.reviewers[line].casefold(), {})
            add_answer(
                own, int(places[line]), lines.answer(line, judged, len(dataset.classes)), dataset
            )
            answers[int(places[line])] = own[int(places[line])]
    return Sheet(answers, places)


def judged_label(lines: Lines, line: int, label: int, may_differ: bool) -> int:
    """Return the label that a line's reviewer saw, and refuse one that its row cannot have had."""
    if "given" not in lines.columns or lines.shows(line, label):
        return label
    if may_differ and (shown := lines.shown(line)) is not None:
        return shown
    raise InputError(
        f"Row {lines.columns['row'][line]} is labelled {lines.columns['given'][line]!r} here, but "
        f"{lines.names.classes[label]!r} in the table. Audit the sheet's own table."
    )


def sheet_columns(source: SheetSource, encoding: str) -> dict[str, np.ndarray]:
    """Return a sheet's columns as text.

    bnnoise writes UTF-8, but a spreadsheet may save the sheet in the table's own `encoding`.
    """
    table = read_row_file(source, encoding, "row", header=True)
    own = {name: caseless(name) for name in table.columns if caseless(name) in OWN_COLUMNS}
    if "id" in own.values() and "row" not in own.values():
        # Such lines are matched by their id alone, which also stands for the row in messages.
        table.columns["row"] = table.columns[table.find("id")].astype(str).radd("with the id ")
    for needed in ("row", ANSWER):
        table.find(needed)
    return {own.get(name, name): texts_of(cells) for name, cells in table.columns.items()}


class _Names(ClassNames):
    noun = "class"

    def __init__(self, classes: tuple[str, ...], renamed: Mapping[str, str]) -> None:
        super().__init__(classes)
        self._heirs = {classes.index(old): classes.index(new) for old, new in renamed.items()}

    def find(self, text: str) -> int | None:
        """Return the class that a cell names, or the one that this class has become."""
        found = super().find(text)
        return None if found is None else self._heirs.get(found, found)

    def answer(self, text: str) -> int | None:
        """Return the class that a cell names, the code of a word such as ok, or else `None`."""
        if (found := self.find(text)) is not None:
            return found
        if caseless(text).startswith("class "):
            return self.find(text[len("class ") :].strip())
        return _WORDS.get(label_key(text))

    def hint(self, text: str) -> str:
        """Say what an answer that is not understood may have meant."""
        return suggestion(text, [*self.classes, "ok", "wrong", "skip"])


class _Numbers(SheetNumbers):
    noun = "number"

    def answer(self, text: str) -> Said | None:
        """Return the number in a cell, the code of a word such as ok, or else `None`."""
        return self.number(text) or _WORDS.get(label_key(text))

    def hint(self, text: str) -> str:
        """Say what an answer must look like."""
        return "Write the true value without a unit, or ok, wrong or skip."


def add_answer(answers: dict[int, Said], place: int, answer: Said, dataset: Dataset) -> None:
    """Add one of a reviewer's answers on a sheet, as `fuller_answer` does."""
    codes, texts = dataset.coded
    earlier = answers.get(place, SKIPPED)
    label = int(codes[place]) if dataset.classes else texts[codes[place]]
    answers[place] = fuller_answer(earlier, answer, label, dataset.rows[place])


def fuller_answer(first: Said, second: Said, label: Said, row: object) -> Said:
    """Return the more specific of two answers by one reviewer. Refuse two that disagree."""
    # SKIPPED < WRONG < every class or number, so the answer that says more sorts last.
    vaguer, fuller = sorted([first, second], key=lambda each: 0 if isinstance(each, str) else each)
    compatible = vaguer == WRONG and fuller != label
    if vaguer not in (SKIPPED, fuller) and not compatible:
        raise InputError(
            f"Row {row} has two answers that disagree. Keep one, or say whose they are in a "
            "column called reviewer."
        )
    return fuller


def refuse_unclear_words(lines: Lines, labels: np.ndarray) -> None:
    """Refuse an answer such as ok if it could both name a class and judge the given label.

    `labels` are those of the filled lines.
    """
    if isinstance(lines.names, SheetNumbers):
        return
    texts = lines.columns[ANSWER][lines.filled]
    found = [lines.names.find(text) for text in texts]
    words = np.array(list(map(is_word, texts)))
    is_class = np.array([each is not None for each in found])
    differs = np.array([each != label for each, label in zip(found, labels, strict=True)])
    agrees = np.array([_WORDS.get(label_key(text)) == _SAME for text in texts])
    unclear = words & is_class & (differs | ~agrees)
    judging = np.array([label_key(text) in ("ok", "wrong") for text in texts]) & ~is_class
    if unclear.any() and (judging.any() or not (is_class & ~words).any()):
        word = texts[unclear][0]
        raise InputError(
            f"The answer {word!r} is ambiguous: it is a class, and also a word that judges the "
            f"given label. Write 'class {word}' for the class, 'same' for a label that is right, "
            "and otherwise the right class."
        )


def _refuse_stray_answers(
    columns: dict[str, np.ndarray], names: _Names | _Numbers, original: Original
) -> None:
    """Refuse a sheet whose answers seem to be in a column that the reviewer added."""
    expected = {*OWN_COLUMNS, *map(sheet_name, original.frame)}
    notes = {note_name(each, original) for each in NOTE_COLUMNS} | set(CONFLICT_COLUMNS)
    for name in (name for name in columns.keys() - expected if caseless(name) not in notes):
        stray = columns[name][(columns[name] != "") & (columns[ANSWER] == "")]
        understood = sum(names.answer(text) is not None for text in stray)
        if 2 * understood > len(stray) and not name.endswith(" (words)"):
            raise InputError(
                f"Column {name!r} seems to hold answers, on rows where {ANSWER} is empty. "
                f"Move them under {ANSWER}, or remove that column."
            )


def each_sheet(sheets: SheetSource | Sequence[SheetSource]) -> list[SheetSource]:
    """Return one sheet, or a sequence of sheets, as a list."""
    return list(sheets) if isinstance(sheets, list | tuple) else [sheets]
