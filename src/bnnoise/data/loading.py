"""The table reader that every command uses: `load_table` and its steps."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bnnoise.data.annotation_columns import long_form, merge_lines_by_id, stack_columns
from bnnoise.data.annotation_files import combine_labels, featureless_table, read_annotations
from bnnoise.data.answer_sources import AnswerFile, AnswerSources, read_answer_files
from bnnoise.data.cells.categories import Spellings, texts_of
from bnnoise.data.dataset import Dataset
from bnnoise.data.gold_answers import gold_lines, mark_gold
from bnnoise.data.images.near_duplicates import with_copies_joined
from bnnoise.data.images.reading import scan_table, training_images
from bnnoise.data.io import sources
from bnnoise.data.io.parts import TEST
from bnnoise.data.io.sources import Source, errors_naming_file, read_source, source_name
from bnnoise.data.label_columns import other_label_columns
from bnnoise.data.notes import Caution, abridge, quoted
from bnnoise.data.origin import Origin, file_stamp
from bnnoise.data.raw_table import RawTable
from bnnoise.data.read_options import Column, DeviceOptions, ReadOptions, option
from bnnoise.data.row_join import RowNames, column_among, naming_columns
from bnnoise.data.schema import Schema
from bnnoise.errors import InputError
from bnnoise.plural import counted
from bnnoise.validation import plain_validation_errors

FEWEST_GROUPS = 5


def load_table(
    source: Source = None,
    target: Column | None = None,
    *,
    answers: AnswerSources = None,
    **options: Any,
) -> Dataset:
    """Read a labelled table, and work out what each of its columns holds.

    It finds the header, the separator and the type of each column, merges labels that
    differ only in spelling, and sets aside row ids and rows without a label. It lists those
    decisions in `Dataset.notes`. Where a file is ambiguous, it raises an error and does not guess.

    Wherever an option takes a column, give the column's name or its position, counted from 1.
    An option that takes a list of columns also takes a single column.

    Parameters
    ----------
    source : str, Path, DataFrame or array, default=None
        The table: a file (CSV or other delimited text, Excel, OpenDocument, Parquet, ARFF, JSON or
        a labelling tool's export), a DataFrame, a matrix, `"sklearn:NAME"` or `"openml:ID"`. It may
        also be a folder with a folder of images for each class, an .npz file or a dict of arrays.
        With `None` and no `answers`, the bundled Mushroom data set is read.
    target : str or int, default=None
        The column of labels. It is needed unless annotations are given, or the source names
        one, as `sklearn:iris` does.
    answers : str, Path, DataFrame or a list of those, default=None
        Annotators' labels for the table's rows: either a line for each annotation, with the columns
        `row` (or `id`), `annotator` and `label`, or a line for each row, with a column for each
        annotator, or a labelling tool's export. A list, a folder or a zip archive can have a file
        for each annotator. A column `gold` holds the classes that some rows are known to have. Rows
        without a label of their own take the majority vote.
    **options
        The reading options, which are listed under Other Parameters.

    Returns
    -------
    Dataset
        The features and labels of the labelled rows, and notes on how they were read.

    Other Parameters
    ----------------
    task : {'classification', 'regression'}, default=None
        Whether the target holds classes or numbers. With `None`, it holds classes unless it has too
        many different numbers for that. `Dataset.describe` says which was chosen, and why.
    id : str or int, default=None
        The column that names the rows, in results and in other files. It is not a feature.
    group : str or int, default=None
        The column whose equal values mark rows that belong together, such as one patient's. A
        group's rows stay in one fold, and on one side of a split. It is not a feature.
    annotator : str or int, default=None
        The column that says who gave each row's label. Together with `id`, lines that share an id
        are read as annotations of one row.
    answer_columns : list of str or int, default=()
        The table's columns that hold annotations, one column for each annotator.
    drop : list of str or int, default=()
        The columns to leave out of the features.
    keep : list of str or int, default=()
        The columns to use as features although they would be set aside, as ids are.
    categorical : list of str or int, default=()
        The columns to read as categories, such as those whose numbers are codes. Name the target
        here if its classes look like a continuous quantity.
    text : list of str or int, default=()
        The columns to read as free text, where they would be taken for something else.
    keep_case : bool, default=False
        Whether labels and categories that differ only in letter case stay apart.
    image : str or int, default=None
        The column that holds the paths of images.
    image_folder : str or Path, default=None
        The folder at which relative paths start. With `None`, it is that of the table's file.
    image_size : int, default=None
        The side of the square to which images are resized where their pixels are the features.
        With `None`, small images of one size keep it, and others are reduced to 64.
    embedder : str, default=None
        The name or folder of a pretrained model, which needs `pip install 'bnnoise[embedder]'`.
        A sentence-transformers model adds embeddings of the text columns to the features. If the
        table has images, name an image model, whose embeddings replace the pixels.
    device : str, default=None
        Where the embedder runs, such as `"cuda"`. With `None`, it runs on the CPU.
    header : bool, default=None
        Whether the table's first line holds the columns' names. With `None`, this is detected.
    sheet : str or int, default=None
        The workbook's sheet, by name or by position from 1. With `None`, the first visible sheet
        that holds the target and is more than a cover page is read.
    encoding : str, default='utf-8'
        The encoding of a text file, such as `"cp1252"` or `"utf-16"`.
    delimiter : str, default=None
        The character that separates a text file's columns. With `None`, it is detected.
    decimal : {'point', 'comma'}, default=None
        The decimal mark. With `None`, it is detected, and an ambiguous number such as 1,234 raises
        an error if nothing else in the file settles it.
    day_first : bool, default=None
        Whether the day comes before the month in a date such as 01/02/2024. With `None`, this is
        detected, and an ambiguous column raises an error.

    Raises
    ------
    InputError
        If the table cannot be read or used. The message names the cause and the remedy.

    Examples
    --------
    >>> import pandas as pd
    >>> from bnnoise import load_table
    >>> orders = pd.DataFrame(
    ...     {
    ...         "order": ["A1", "A2", "A3", "A4"],
    ...         "price": ["$1,200.50", "$80.00", "$15.25", "$640.00"],
    ...         "returned": ["yes", "no", "No", "no"],
    ...     }
    ... )
    >>> orders.to_csv("orders.csv", index=False)
    >>> data = load_table("orders.csv", target="returned", id="order")
    >>> data.features["price"].tolist()
    [1200.5, 80.0, 15.25, 640.0]
    >>> data.class_counts
    {'no': 3, 'yes': 1}
    """
    with plain_validation_errors():
        return read_dataset(source, DeviceOptions(target=target, **options), answers=answers)


def read_dataset(
    source: Source,
    options: ReadOptions,
    name: str | None = None,
    *,
    answers: AnswerSources = None,
    needs_features: bool = True,
) -> Dataset:
    """Do the work of `load_table`, with options that have been checked.

    A table that has annotations never needs features, whatever `needs_features` says.
    """
    files: list[AnswerFile] = []
    file_notes: list[str] = []
    if answers is not None:
        files, file_notes = read_answer_files(answers, options.encoding, source)
    featureless = source is None and answers is not None
    if featureless:
        source, options = featureless_table(files, options, file_notes)
        name = name or source_name(answers)
    stamp = file_stamp(source)
    with errors_naming_file(source):
        table = merge_lines_by_id(read_source(source, options), options)
        table.notes += file_notes
        name = name or source_name(source)
        dataset = _dataset(table, options, name, files, featureless, needs_features)
    file = sources.source_file(source)
    # A shallow copy is enough, since pandas copies the cells if the user goes on to change them.
    kept = source.copy(deep=False) if isinstance(source, pd.DataFrame) else source
    origin = Origin(file or kept, options, stamp, dataset.features, dataset.labels)
    notes = (*dataset.notes, *_outlier_notes(dataset))
    return replace(dataset, notes=notes, source=file, origin=origin)


def _dataset(
    table: RawTable,
    options: ReadOptions,
    name: str,
    files: list[AnswerFile],
    featureless: bool,
    needs_features: bool,
) -> Dataset:
    """Take the labels, ids and groups from a raw table, and make features of the other columns."""
    if not table.rows:
        raise InputError("The table has no rows. Check that it was saved or exported whole.")
    if not files and needs_features:
        _check_has_labels(table)
    names = _row_names(table, options, will_join=bool(files) or not needs_features)
    answer_columns = list(map(table.find, options.answer_columns))
    has_answers = bool(table.answers is not None or answer_columns or files)
    target = _target(table, options, has_answers, needs_features, files)
    if target in table.arrays:
        raise InputError(f"{target!r} has an array for each row, and so cannot be the labels.")
    annotator = options.annotator if table.answers is None else None
    roles = [*options.drop, *answer_columns, options.group, annotator]
    excluded = {target, names.id_column, *(table.find(each) for each in roles if each is not None)}
    kept = set(map(table.find, options.keep))

    parts = [] if table.answers is None else [table.answers]
    if answer_columns:
        parts.append(stack_columns(table, answer_columns, np.arange(table.rows)))
    if files:
        is_named = options.target is not None or target in table.columns
        wanted = target if is_named else None
        parts.append(read_annotations(files, table, names, wanted, featureless))
    annotated = has_answers or annotator is not None
    answers = None
    if annotated:
        answers, gold_columns = _with_gold(table, parts, target, excluded | kept, options.task)
        excluded |= gold_columns
    # The paths of images may be the ids too.
    dropped = set(map(table.find, options.drop))
    scanned = scan_table(table, options, excluded - ({names.id_column} - dropped))
    broken = list(scanned.faults) if scanned else []
    if broken:
        answers = _without_labels(table, target, answers, broken)
    found = combine_labels(table, target, answers, options)
    labelled = _drop_unlabelled(table, found.task.is_known(found.labels), broken)

    groups = None if options.group is None else _groups(table, options.group, options.keep_case)
    classes = list(found.classes)
    leaks = other_label_columns(table, target, classes, annotated, excluded | kept)
    leaks.pop(scanned.column.name if scanned else "", None)
    table.notes += [f"Set aside column {column!r}: {reason}." for column, reason in leaks.items()]
    needed = needs_features and not has_answers
    in_test_part = None if table.split is None else (table.columns[table.split] == TEST).to_numpy()
    converted, images = {}, None
    if scanned:
        converted[scanned.column.name], images = training_images(scanned.only(labelled), options)
        groups = with_copies_joined(groups, images.copies)
    schema, features = Schema.fit(table, excluded | set(leaks), options, needed, converted)
    return Dataset(
        name=name,
        features=features,
        kinds=schema.kinds,
        labels=found.labels[labelled],
        classes=tuple(classes),
        rows=labelled + 1,
        target=target,
        ids=None if names.ids is None else names.ids[labelled],
        notes=tuple(table.notes),
        schema=schema,
        answers=found.answers,
        groups=groups,
        row_names=names,
        images=images,
        in_test_part=in_test_part,
        task=found.task,
        task_reason=found.reason,
    )


def _without_labels(
    table: RawTable, target: str, answers: pd.DataFrame | None, rows: list[int]
) -> pd.DataFrame | None:
    """Empty the labels of some rows, so that they are set aside. Return the other annotations."""
    if target in table.columns:
        labels = table.columns[target]
        table.columns[target] = labels.mask(np.isin(np.arange(len(labels)), rows))
    return None if answers is None else answers[~answers["row"].isin(rows)]


def _check_has_labels(table: RawTable) -> None:
    """Refuse images or arrays that come without labels, as only rows to predict may."""
    if table.columns.keys() <= table.arrays.keys():
        raise InputError(
            "An array without labels cannot be read as a table. Save both in one .npz, as in "
            "np.savez(file, x=images, y=labels), or pass such a dict."
        )
    if table.image and (table.target is None or table.columns[table.target].nunique() < 2):
        raise InputError(
            "These images have no classes to tell apart. Put them in a folder for each class, or "
            f"list their paths and labels in a table and use {option('image', 'COLUMN')}."
        )


def _with_gold(
    table: RawTable,
    parts: list[pd.DataFrame],
    target: str,
    taken: set[str | None],
    task: str | None,
) -> tuple[pd.DataFrame | None, set[str]]:
    """Join the annotations and the table's gold answers, and return the columns of the latter."""
    rows = np.arange(table.rows)
    gold = gold_lines(table, rows, taken)
    if not parts and not gold:
        return None, set()
    # With no other annotations, the table's labels are the annotators'.
    own = None
    if not parts and target in table.columns:
        own = long_form(rows, "", texts_of(table.columns[target]))
    answers, names = mark_gold(pd.concat([*parts, *gold]), table.notes, own, task)
    return answers, names & table.columns.keys() - taken


def _row_names(table: RawTable, options: ReadOptions, will_join: bool) -> RowNames:
    """Find the ids and, if another file will be joined, all other columns that could name rows."""
    id_column = table.id if options.id is None else table.find(options.id)
    others = {}
    if will_join:
        id_column = id_column or column_among(table, ["id"])
        labels = column_among(table, [str(options.target), "label"])
        taken = {id_column, labels, *map(table.find, options.answer_columns)}
        others = {name: cells for name, cells in naming_columns(table).items() if name not in taken}
    ids = None if id_column is None else texts_of(table.columns[id_column])
    return RowNames(table.rows, ids, id_column, table.index, others)


def _target(
    table: RawTable,
    options: ReadOptions,
    has_answers: bool,
    needs_features: bool,
    files: list[AnswerFile],
) -> str:
    """Return the target's name. With annotations it may be no column, and stands for their vote."""
    if table.answers is not None:
        return str(table.target)
    wanted = table.target if options.target is None else options.target
    if wanted is not None:
        try:
            return table.find(wanted)
        except InputError:
            if not any(file.has_labels_called(str(wanted)) for file in files):
                raise
            return str(wanted)
    if has_answers:
        taken = set(map(table.find, [*options.answer_columns, *options.drop]))
        own = column_among(table, ["label"])
        if own in taken:
            return "consensus"
        if own:
            table.notes.append(f"Column {own!r} is taken as the table's labels.")
        return own or "label"
    if not needs_features and len(table.columns) == 1:
        return next(iter(table.columns))
    columns = quoted(table.columns, 15)
    request = f"Name the column of labels with {option('target', 'NAME')}: {columns}."
    # The notes may show that the source was not read as it was meant.
    raise InputError(" ".join([request, *table.notes]))


def _drop_unlabelled(table: RawTable, has_label: np.ndarray, broken: list[int]) -> np.ndarray:
    """Take the rows without a label out of the table, and return the positions of the others.

    Those with `broken` images have lost their labels, and have a note already.
    """
    labelled = np.flatnonzero(has_label)
    unlabelled = np.setdiff1d(np.flatnonzero(~has_label), broken) + 1
    if len(unlabelled):
        count = counted(len(unlabelled), "unlabelled row")
        table.notes.append(Caution.of(f"set aside {count}: data row {abridge(unlabelled, 5)}."))
    if len(labelled) < len(has_label):
        for column in table.columns:
            table.columns[column] = table.columns[column].take(labelled).reset_index(drop=True)
    return labelled


def _groups(table: RawTable, column: Column, keep_case: bool) -> np.ndarray:
    """Return a number for each row's group. A row that names no group is a group of its own."""
    name = table.find(column)
    if name not in table.columns:
        raise InputError(f"Column {name!r} differs between a row's annotations, so it is no group.")
    groups = Spellings.of(table.columns[name]).categories(keep_case).codes.astype(np.int64)
    groups[groups < 0] = groups.max() + 1 + np.arange((groups < 0).sum())
    if (count := groups.max() + 1) < FEWEST_GROUPS:
        raise InputError(
            f"Column {name!r} has {counted(count, 'group')}, and folds need at least "
            f"{FEWEST_GROUPS}. Choose a finer column, or none."
        )
    table.notes.append(f"The rows of each of the {count:,} groups in {name!r} stay together.")
    return groups


def _outlier_notes(dataset: Dataset) -> Iterator[str]:
    """Yield one warning for each set of columns that have their outliers in the same rows."""
    by_rows: dict[tuple[int, ...], list[str]] = {}
    for name, outliers in dataset.wild_rows.items():
        by_rows.setdefault(tuple(outliers.tolist()), []).append(name)
    for positions, names in by_rows.items():
        value = dataset.features[names[0]].iloc[positions[0]]
        shown = "a date" if dataset.kinds.get(names[0]) == "date" else f"{value:g}"
        yield Caution.of(
            f"in data row {abridge(dataset.rows[list(positions)], 5)}, {quoted(names, 6)} lies far "
            f"from all other rows ({shown}). Such cells are clipped, and do not set a column's "
            "scale. If they mean no value, empty them."
        )
