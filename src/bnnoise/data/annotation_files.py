"""Reading files of annotations, and combining annotations with the table's own labels."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from bnnoise.data.annotation_columns import long_form
from bnnoise.data.annotations import Annotations
from bnnoise.data.answer_forms import AnswerReader
from bnnoise.data.answer_sources import AnswerFile
from bnnoise.data.cells.categories import ABSENT, Spellings, label_key, texts_of
from bnnoise.data.cells.lists import classes_in
from bnnoise.data.columns.features import usual_decimal
from bnnoise.data.columns.labels import may_mean_no_label
from bnnoise.data.columns.target import Target, read_target
from bnnoise.data.gold_answers import split_gold
from bnnoise.data.io.export import Wanted
from bnnoise.data.io.sources import errors_naming_file
from bnnoise.data.notes import Caution, quoted
from bnnoise.data.numeric_answers import are_averages, as_numbers, medians
from bnnoise.data.raw_table import RawTable, caseless
from bnnoise.data.read_options import PastLimit, ReadOptions, option
from bnnoise.data.row_join import RowNames, column_among, index_of, row_numbers
from bnnoise.data.task import Task
from bnnoise.errors import InputError
from bnnoise.plural import counted

MOST_ANSWER_CELLS = 50_000_000
UNNAMED, THE_TABLE = "(no name)", "(the table's labels)"
# These stand in for the code of a label.
_NO_ROW, _TO_VOTE_ON = -1, -2
_NEARLY_ALWAYS, _SIGNIFICANT_Z = 0.99, 3
_LIKE_NO_LABEL = {"na", "n/a", "<na>", "nan", "none", "null", "-"}
# Without a table, row numbers up to the larger of these are positions, and beyond it they are ids.
_MOST_NUMBERED_ROWS, _MOST_ROWS_A_LINE = 100_000, 10


def featureless_table(
    files: list[AnswerFile], options: ReadOptions, notes: list[str]
) -> tuple[pd.DataFrame, ReadOptions]:
    """Make a table of the rows that annotations name, and the options with which to read it."""
    keys = []
    for file in files:
        with errors_naming_file(file.name):
            if file.lines.rows:
                keys.append(_row_keys(file, options))
            elif len(files) == 1:
                raise InputError("It holds no annotation.")
    if not keys:
        raise InputError("None of the files holds an annotation.")
    if len({each.name for each in keys}) > 1:
        raise InputError("Some files name their rows by number, and others by id. Use one way.")
    named = pd.concat(keys)
    if named.name != "row":
        return named.drop_duplicates().to_frame().reset_index(drop=True), options
    if named.max() > max(_MOST_NUMBERED_ROWS, _MOST_ROWS_A_LINE * len(named)):
        # The lines are about a few rows of a far larger table, which is not worth rebuilding.
        notes.append("The numbers under 'row' are far apart, so they are taken as the rows' ids.")
        return pd.DataFrame({"row": np.unique(named)}), replace(options, id="row")
    return pd.DataFrame({"row": 1 + np.arange(named.max())}), options


def _row_keys(file: AnswerFile, options: ReadOptions) -> pd.Series:
    """Return each line's row number in a Series called row, or else its id."""
    lines = file.lines
    if export := file.as_export(Wanted(None if options.target is None else str(options.target))):
        return pd.Series(texts_of(export.lines.columns[export.task]), name="id")
    if options.id is not None and caseless(str(options.id)) != "row":
        own_id = lines.find(str(options.id))
        return pd.Series(texts_of(lines.columns[own_id]), name=own_id)
    key = column_among(lines, ["id", "row", "task"])
    if key is not None:
        cells = lines.columns[key]
    elif (index := index_of(lines)) is not None:
        key, cells = str(index.name), pd.Series(index.to_flat_index().map(str))
    else:
        return pd.Series(1 + np.arange(lines.rows), name="row")
    if caseless(key) != "row":
        return pd.Series(texts_of(cells), name="id")
    numbers = row_numbers(Spellings.of(cells))
    if (numbers < 1).any():
        line = (numbers < 1).argmax()
        remedy = " Add 1 to each." if numbers[line] == 0 else ""
        raise InputError(
            f"Data row {line + 1} is about row {texts_of(cells)[line]!r}, but rows count from 1."
            f"{remedy}"
        )
    return pd.Series(numbers, name="row")


def read_annotations(
    files: list[AnswerFile], table: RawTable, rows: RowNames, target: str | None, featureless: bool
) -> pd.DataFrame:
    """Return all files' annotations in long form, and add to the table's notes.

    `target` is the name of the labels, if they have one. `featureless` says that the table was
    made of the files' own ids.
    """
    classes = (
        classes_in(table.columns[target]) if target and target in table.columns else frozenset()
    )
    wanted = Wanted(target, classes, frozenset(map(caseless, table.columns)))
    reader = AnswerReader(table, rows, wanted, featureless, several=len(files) > 1)
    found = {}
    for file in files:
        with errors_naming_file(file.name):
            annotations = reader.read(file) if file.lines.rows else None
            if annotations is not None and not annotations.empty:
                found[file.owner] = annotations
            elif len(files) == 1:
                raise InputError("It holds no annotation.")
    if not found:
        raise InputError("None of the files holds an annotation.")
    if len(files) > 1:
        table.notes.append(
            f"Read annotations from {counted(len(found), 'file')}: {quoted(found, 8)}."
        )
        if empty := [file.owner for file in files if file.owner not in found]:
            table.notes.append(f"These files hold no annotation: {quoted(empty, 8)}.")
        found = _with_owners(found, table.notes)
    table.notes += dict.fromkeys(reader.notes)
    return pd.concat(found.values())


def _with_owners(found: dict[str, pd.DataFrame], notes: list[str]) -> dict[str, pd.DataFrame]:
    """Name annotators after their files, where the lines give no name, or all the same one.

    People who each run a tool on their own machine are all its user number 1.
    """
    everything = pd.concat(found.values())
    names = everything["annotator"].unique()
    overlap = pd.concat([each["row"].drop_duplicates() for each in found.values()]).duplicated()
    is_anonymous = len(names) == 1 and (names[0].isdecimal() or caseless(names[0]) == "admin")
    if is_anonymous and overlap.any():
        notes.append(f"Every file calls its annotator {names[0]!r}, so each counts as another's.")
        return {owner: each.assign(annotator=owner) for owner, each in found.items()}
    return {
        owner: each.assign(annotator=each["annotator"].replace("", owner))
        for owner, each in found.items()
    }


@dataclass(frozen=True)
class CombinedLabels:
    """The labels of the data rows, and the annotations of those rows that have a label.

    `labels` are indices into `classes`, with −1 for none. For numbers they are floats, with NaN.
    """

    labels: np.ndarray
    classes: tuple[str, ...]
    task: Task
    reason: str
    answers: Annotations | None = None

    @classmethod
    def of(cls, read: Target, codes: np.ndarray, answers: Annotations | None = None) -> Self:
        """Decode the rows' `codes`. A row without a label gets its vote, or its median."""
        categories, rows = read.labels.categories, codes != _NO_ROW
        if read.task is Task.REGRESSION:
            values, classes = categories.to_numpy(float), ()
            labels = np.append(values, np.nan)[np.maximum(codes, -1)]
            answers = as_numbers(answers, values) if answers else None
            votes = medians(answers) if answers else None
        else:
            labels, classes = np.maximum(codes, -1).astype(np.int64), tuple(categories)
            votes = answers.majority() if answers else None
        if votes is not None:
            labels[rows] = np.where(codes[rows] == _TO_VOTE_ON, votes, labels[rows])
        return cls(labels, classes, read.task, read.reason, answers)


def combine_labels(
    table: RawTable, target: str, answers: pd.DataFrame | None, options: ReadOptions
) -> CombinedLabels:
    """Read the target and the annotations with one set of classes, or as numbers.

    A row without a label of its own takes the majority vote of its annotations, or their median.
    """
    notes = table.notes
    vouched = target in map(table.find, options.categorical)

    def read(cells: pd.Series) -> Target:
        return read_target(cells, target, notes, options, vouched, usual_decimal(table))

    annotator = options.annotator if table.answers is None else None
    if answers is None and annotator is None:
        found = read(table.columns[target])
        return CombinedLabels.of(found, found.labels.codes)
    voted = target not in table.columns
    if voted and annotator is not None:
        raise InputError(f"An annotator column needs its labels: {option('target', 'NAME')}.")
    who = THE_TABLE if annotator is None else texts_of(table.columns[table.find(annotator or "")])
    own = np.full(table.rows, "", object) if voted else texts_of(table.columns[target])
    # The table's own labels join the annotations, and the column "own" tells the two apart.
    lines = pd.concat([answers, long_form(np.arange(table.rows), who, own)], ignore_index=True)
    lines["own"] = np.arange(len(lines)) >= (0 if answers is None else len(answers))
    found = read(_booleans_as_numbers(lines["label"]))
    classes, are_numbers = found.labels, found.task is Task.REGRESSION
    lines = lines.assign(label=classes.codes.astype(np.int64))[classes.notna()]
    if not are_numbers:
        _check_classes(lines, list(classes.categories), notes)

    codes = np.full(table.rows, -1)
    codes[lines["row"][lines["own"]]] = lines["label"][lines["own"]]
    lines, gold = split_gold(lines, table.rows, list(classes.categories), notes)
    values = classes.categories.to_numpy(float) if are_numbers else None
    independent = _without_derived(lines, values, notes) if annotator is None else lines
    annotations = _as_annotations(independent, voted, options, notes)
    labelled = np.unique(lines["row"])
    if gold is not None:
        annotations = replace(annotations, gold=gold[labelled])
    lacking = codes[labelled] < 0
    if lacking.any() and not voted:
        used = "median" if are_numbers else "majority"
        notes.append(f"For {counted(lacking.sum(), 'row')} without a label, the {used} is used.")
    codes[labelled[lacking]] = _TO_VOTE_ON
    return CombinedLabels.of(found, codes, annotations)


def _booleans_as_numbers(labels: pd.Series) -> pd.Series:
    """Unify the labels if one annotator's are 0 and 1, and another's are False and True."""
    keys = {text: label_key(text) for text in labels.unique()}
    if set(keys.values()) != {"0", "1", "false", "true"}:
        return labels
    return labels.map({text: str(int(key in ("1", "true"))) for text, key in keys.items()})


def _check_classes(lines: pd.DataFrame, classes: list[str], notes: list[str]) -> None:
    """Check that the annotations are not too many, and that their classes fit the table's."""
    if len(lines) * len(classes) > MOST_ANSWER_CELLS:
        raise PastLimit(
            f"{len(lines):,} annotations times {len(classes):,} classes is past the limit of "
            f"{MOST_ANSWER_CELLS:,}. Use a part of them."
        )
    own = [classes[code] for code in np.unique(lines["label"][lines["own"]])]
    annotated = [classes[code] for code in np.unique(lines["label"][~lines["own"]])]
    new = [name for name in annotated if name not in own]
    if own and new and new == annotated:
        raise InputError(
            f"The annotations are {quoted(annotated, 5)}, but the table's labels are "
            f"{quoted(own, 5)}. Spell them alike."
        )
    if own and new:
        notes.append(Caution.of(f"only the annotations have the class {quoted(new, 5)}."))
    like_no_label = _LIKE_NO_LABEL | {"-1"} if "0" in classes else _LIKE_NO_LABEL
    if doubtful := [name for name in annotated if label_key(name) in like_no_label]:
        notes.append(may_mean_no_label(doubtful))


def _without_derived(
    lines: pd.DataFrame, values: np.ndarray | None, notes: list[str]
) -> pd.DataFrame:
    """Drop the table's labels if they come from the annotations, so that none counts twice.

    If the labels are numbers, their codes index `values`.
    """
    shared = lines["own"] & lines["row"].isin(lines["row"][~lines["own"]])
    if not shared.any():
        return lines
    labels, answers = lines[shared].set_index("row")["label"], lines[~lines["own"]]
    is_average = values is not None and are_averages(labels, answers, values)
    if not is_average and not _are_derived(labels, answers):
        notes.append("The table's labels count as one more annotator's.")
        return lines
    notes.append("The table's labels come from the annotations, so they do not count twice.")
    return lines[~shared]


def _are_derived(labels: pd.Series, answers: pd.DataFrame) -> bool:
    """Return whether the table's labels were made from the annotations.

    Derived labels are nearly always among their row's annotations, but so are correct labels from
    an independent source. Derived labels also equal the majority vote, or copy one annotator, or
    agree with no more annotations than a randomly chosen annotation would.
    """
    answers = answers[answers["row"].isin(labels.index)]
    agrees = answers["label"] == answers["row"].map(labels)
    votes = answers.groupby(["row", "label"])["label"].transform("size")
    shares = (votes / answers.groupby("row")["label"].transform("size")).groupby(answers["row"])
    label_share = agrees.groupby(answers["row"]).mean()
    if (label_share > 0).mean() < _NEARLY_ALWAYS:
        return False
    by_annotator = agrees.groupby(answers["annotator"]).agg(["mean", "size"])
    copied = (by_annotator["mean"] == 1) & (by_annotator["size"] > len(labels) / 2)
    voted = np.isclose(label_share, shares.max()).all()
    lead = (label_share - shares.mean()).sum()
    return bool(voted or copied.any() or lead <= _SIGNIFICANT_Z * np.sqrt(shares.var(ddof=0).sum()))


def _as_annotations(
    lines: pd.DataFrame, voted: bool, options: ReadOptions, notes: list[str]
) -> Annotations:
    """Number the annotators, and keep each one's last annotation of a row."""
    spellings = Spellings.of(lines["annotator"])
    nameless = {text: UNNAMED for text in spellings.texts if text.strip() in ABSENT}
    names = spellings.renamed(nameless).categories(options.keep_case)
    lines = lines.assign(annotator=names.codes.astype(np.int64))
    superseded = lines.duplicated(["row", "annotator"], keep="last") & (names != UNNAMED)
    repeated = lines.duplicated(["row", "annotator", "label"], keep="last")
    if changed := (superseded & ~repeated).sum():
        notes.append(f"Annotators changed {counted(changed, 'annotation')}: the last one counts.")
    lines = lines[~superseded].sort_values("row", kind="stable")
    rows = np.unique(lines["row"], return_inverse=True)[1]
    annotators, labels = (lines[name].to_numpy() for name in ("annotator", "label"))
    return Annotations(rows, annotators, labels, tuple(names.categories), voted)
