"""`audit_labels`, which reads and checks the inputs, fits the models and returns an `Audit`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from bnnoise import parallel
from bnnoise.audit.cells.checking import check_cells, too_many_columns
from bnnoise.audit.folder import open_previous
from bnnoise.audit.inputs.original_table import Original
from bnnoise.audit.inputs.probabilities import read_probabilities
from bnnoise.audit.label_models import FEWEST_ROWS, ModelFitter
from bnnoise.audit.regression import AnyAudit, RegressionAudit
from bnnoise.audit.result import Audit
from bnnoise.audit.review.carrying import carried_over, find_earlier_rows
from bnnoise.audit.review.former_classes import joint_classes
from bnnoise.audit.review.history import ABSENT, History
from bnnoise.audit.review.ledger import Ledger
from bnnoise.audit.review.record import clean_name
from bnnoise.audit.review.sheet_reader import SheetSource, each_sheet, read_lines, read_sheet
from bnnoise.audit.review.sheets import sample_sheet
from bnnoise.audit.review.tolerance import EXACT, Tolerance
from bnnoise.audit.shared import Shared, random_streams
from bnnoise.audit.value_models import fit_value_models
from bnnoise.data.answer_sources import AnswerSources
from bnnoise.data.dataset import Dataset
from bnnoise.data.io.sources import Source
from bnnoise.data.loading import read_dataset
from bnnoise.data.read_options import AuditOptions, Column, DeviceOptions, option
from bnnoise.errors import InputError
from bnnoise.validation import plain_validation_errors

Sheets = SheetSource | Sequence[SheetSource]
_READ_WITH_TABLE = "group", "text", "image", "embedder", "annotator", "answer_columns"


def audit_labels(
    table: Source | Dataset = None,
    target: Column | None = None,
    *,
    reviewed: Sheets | None = None,
    sample_size: int = 200,
    seed: int = 0,
    progress: bool | None = None,
    answers: AnswerSources = None,
    probabilities: Any = None,
    workers: int | None = 1,
    reviewer: str | None = None,
    previous: AnyAudit | str | Path | None = None,
    tolerance: float | str | None = None,
    cells: bool = True,
    **options: Any,
) -> AnyAudit:
    """Estimate how many of a table's labels are wrong, and rank its rows by suspicion.

    Several models predict each row's label out of fold, and a Bayesian noise model tells wrong
    labels from honest overlap between the classes. That gives a lower bound on the share of wrong
    labels, and an estimate that assumes random mistakes. For an upper bound, review some rows, as
    the example does. Nothing is written until you call `Audit.save`.

    A numeric target gets a `RegressionAudit`, which looks for values that are far from what the
    other columns predict.

    Wherever an option takes a column, give the column's name or its position, counted from 1.
    An option that takes a list of columns also takes a single column.

    Parameters
    ----------
    table : str, Path, DataFrame, array or Dataset, default=None
        The table, with at least 10 labelled rows: a file, a DataFrame or anything else that
        `load_table` reads, or the `Dataset` that it returned. With `None` and no `answers`, the
        bundled Mushroom data set is audited.
    target : str or int, default=None
        The column of labels. It is needed unless annotations are given, or the source names
        one, as `sklearn:iris` does.
    reviewed : DataFrame, str or Path, or a list of them, default=None
        Sheets with a reviewer's answers, as `Audit.with_answers` takes them, such as an earlier
        audit's review.csv with `true_label` filled in.
    sample_size : int, default=200
        The number of rows in `Audit.sample`, the random sample that is saved as review.csv.
    seed : int, default=0
        The seed of the folds, the models, the posterior samples and the random sample.
    progress : bool, default=None
        Whether to show a progress bar. With `None`, it is shown only on a terminal.
    answers : str, Path, DataFrame or a list of those, default=None
        Annotators' labels for the table's rows: either a line for each annotation, with the columns
        `row` (or `id`), `annotator` and `label`, or a line for each row, with a column for each
        annotator, or a labelling tool's export. A list or a folder can have a file for each
        annotator. Rows without a label of their own take the annotators' consensus.
    probabilities : array, DataFrame, str, Path, list of str or classifier, default=None
        Your own model, in place of the built-in ones. Give its out-of-sample probabilities, with a
        line for each row and a column for each class, or the names of the table's columns that
        hold them. The table then needs no features. A scikit-learn classifier is cross-fitted.
    workers : int or None, default=1
        The number of processes that fit the folds of a large table. `None` uses one for each
        core. The results do not depend on it.
    reviewer : str, default=None
        Who gave the answers in `reviewed`, where a sheet does not say.
    previous : Audit, str or Path, default=None
        An audit of an earlier version of this table, or its folder. Its review goes on: answers
        follow their rows, what was measured stays measured, and new rows form a batch of their own.
        Rows are recognised by their `id`, or else by their cells.
    tolerance : float or str, default=None
        For a numeric target, how far a value may lie from the true one and still count as right:
        a number in the target's unit, or a share of the true value such as `"5%"`. With `None`, it
        is that of `previous`, or else 0.
    cells : bool, default=True
        Whether to check the features' cells too, as `audit_cells` does. The labels are then judged
        as if the probably wrong cells held what was expected. Your table is not changed.
    **options
        The reading options of `load_table`, such as `id` and `group`, which are listed under Other
        Parameters. For a `Dataset`, pass them to `load_table` instead.

    Returns
    -------
    Audit or RegressionAudit
        The findings. Print them for a summary, and see the class for its members.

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
        With `None`, small images of one size keep it, and others are reduced to 32.
    embedder : str, default=None
        The name or folder of a pretrained model, which needs `pip install 'bnnoise[embedder]'`.
        A sentence-transformers model adds embeddings of the text columns to the features. If the
        table has images, name an image model, whose embeddings replace the pixels. With `None`,
        that is `"facebook/dinov2-small"`, except for small grey images. `"pixels"` uses no model.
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
        If the table, the probabilities or a sheet cannot be used. The message names the cause and
        the remedy.

    See Also
    --------
    load_audit : Open a saved audit again.
    fit_table : Audit a table and train a model on it.

    Examples
    --------
    Make a table of 600 visits by 200 patients, and flip every tenth label.

    >>> import numpy as np
    >>> import pandas as pd
    >>> from bnnoise import audit_labels
    >>> rng = np.random.default_rng(0)
    >>> ill = rng.random(600) < 0.5
    >>> flipped = np.arange(600) % 10 == 0
    >>> visits = pd.DataFrame(
    ...     {
    ...         "visit": [f"V{number}" for number in range(600)],
    ...         "patient": np.repeat(np.arange(200), 3),
    ...         "fever": rng.normal(37 + 2 * ill, 0.4),
    ...         "pulse": rng.normal(70 + 20 * ill, 8),
    ...         "diagnosis": np.where(ill != flipped, "ill", "well"),
    ...     }
    ... )

    Audit it. `id` names the rows in the results, and `group` keeps a patient's visits in one fold.

    >>> audit = audit_labels(visits, target="diagnosis", id="visit", group="patient")
    >>> audit.verdict, audit.basis, round(audit.noise_rate.estimate, 1)
    ('noisy', 'model', 0.1)
    >>> list(audit.rows.columns)
    ['row', 'id', 'given', 'suggested', 'p_wrong']

    Review 100 rows. A person would fill in `true_label`, but here the truth is known.

    >>> sheet = audit.to_review(100, seed=0)
    >>> sheet["true_label"] = np.where(ill[sheet["row"] - 1], "ill", "well")
    >>> audit = audit.with_answers(sheet)
    >>> audit.basis, audit.noise_rate.low < 0.1 < audit.noise_rate.high
    ('review', True)

    Save the report, and the table with its labels corrected.

    >>> list(audit.save("audit"))
    ['audit.json', 'rows.csv', 'review.csv', 'report.html', 'corrected.csv', 'cells.csv']
    """
    options |= {"reviewed": reviewed, "answers": answers, "probabilities": probabilities}
    options |= {"reviewer": reviewer, "previous": previous, "tolerance": tolerance, "cells": cells}
    with parallel.allow_workers(workers):
        _, run_audit = planned_audit(table, target, sample_size=sample_size, **options)
        return run_audit(seed, progress)


def planned_audit(
    table: Source | Dataset,
    target: Column | None,
    *,
    sample_size: int = 200,
    reviewed: Sheets | None = None,
    reviewer: str | None = None,
    previous: AnyAudit | str | Path | None = None,
    **options: Any,
) -> tuple[Dataset, Callable[[int, bool | None], AnyAudit]]:
    """Read the table, and return it with a function of `seed` and `progress` that audits it."""
    clean_name(reviewer)
    earlier = open_previous(previous)
    inputs = read_inputs(table, target, reviewed=reviewed, previous=earlier, **options)

    def run_audit(seed: int, progress: bool | None) -> AnyAudit:
        audit = inputs.audited(sample_size, seed, progress)
        return audit if reviewed is None else audit.with_answers(reviewed, reviewer=reviewer)

    return inputs.dataset, run_audit


@dataclass(frozen=True)
class Inputs:
    """An audit's inputs, read and checked.

    `own` is the user's probabilities, of shape (classes, rows), or their classifier. `original` is
    the user's table, if checking their sheets has needed it already. `previous` is the audit whose
    review goes on, and `earlier_rows` has each row's position in its history. `cells` says whether
    to check the cells.
    """

    dataset: Dataset
    own: Any = None
    original: Original | None = None
    previous: AnyAudit | None = None
    earlier_rows: np.ndarray | None = None
    tolerance: Tolerance = EXACT
    cells: bool = True

    def audited(
        self, sample_size: int = 200, seed: int = 0, progress: bool | None = None
    ) -> AnyAudit:
        """Fit the models and return the audit. `audit_labels` describes the parameters."""
        if sample_size < 1 or seed < 0:
            raise InputError("The sample size must be at least 1, and the seed at least 0.")
        sampled = random_streams(seed)[2].permutation(len(self.dataset))[:sample_size]
        hidden = None if progress is None else not progress
        with tqdm(desc="Fitting models", disable=hidden, leave=False) as bar:
            original, repaired = self.original or Original.of(self.dataset), self.dataset
            cells = check_cells(self.dataset, original, seed) if self.cells else None
            if cells:
                repaired = replace(repaired, features=cells.repaired(repaired.features))
            shared = Shared(seed, original, cells=cells)
            of_task = self._of_classes if self.dataset.classes else self._of_numbers
            audit: AnyAudit = of_task(repaired, sampled, shared, bar)
        if self.previous is None or self.earlier_rows is None:
            return audit
        return carried_over(audit, self.previous, self.earlier_rows)

    def _of_classes(
        self, repaired: Dataset, sampled: np.ndarray, shared: Shared, bar: tqdm
    ) -> Audit:
        """Audit the classes. The models see the `repaired` table; the audit keeps the user's."""
        model_rng, posterior_rng, _ = random_streams(shared.seed)
        found = ModelFitter(repaired, self.own, model_rng, posterior_rng, bar).modelled()
        dataset, original = self.dataset, shared.original
        assert original is not None
        if dataset.voted:
            dataset = replace(dataset, labels=found.estimate.suggested)
        return Audit(
            dataset=dataset,
            estimate=found.estimate,
            probabilities=found.probabilities,
            sample=sample_sheet(dataset, sampled, original),
            doubts=found.doubts,
            shared=shared,
            crowd=found.crowd,
        )

    def _of_numbers(
        self, repaired: Dataset, sampled: np.ndarray, shared: Shared, bar: tqdm
    ) -> RegressionAudit:
        found = fit_value_models(repaired, random_streams(shared.seed)[0], bar)
        dataset, original = self.dataset, shared.original
        assert original is not None
        if dataset.voted:
            dataset = replace(dataset, labels=found.values)
        history = replace(History.first(dataset, original), tolerance=self.tolerance)
        return RegressionAudit(
            dataset=dataset,
            expectations=found.expectations,
            sample=sample_sheet(dataset, sampled, original),
            doubts=found.doubts,
            ledger=Ledger(history=history),
            shared=shared,
            raters=found.raters,
        )


class _WithoutModels(AuditOptions):
    """The reading options where no model is fitted, so that images are embedded only on request."""

    image_embedder = DeviceOptions.image_embedder


def read_inputs(
    table: Source | Dataset,
    target: Column | None = None,
    *,
    reviewed: Sheets | None = None,
    answers: AnswerSources = None,
    probabilities: Any = None,
    previous: AnyAudit | None = None,
    must_match: bool = True,
    tolerance: float | str | None = None,
    cells: bool = True,
    **options: Any,
) -> Inputs:
    """Read the arguments of `audit_labels`, and refuse bad ones before any model is fitted.

    Unless it `must_match`, a `previous` audit that shares no row with the table is passed over.
    """
    is_classifier = hasattr(probabilities, "fit")
    allowed = EXACT if tolerance is None else Tolerance.of(tolerance)
    if isinstance(table, Dataset):
        too_late = [name for name in _READ_WITH_TABLE if options.get(name)]
        if options.get("task") not in (None, table.task):
            too_late.append("task")
        if too_late or answers is not None:
            name = too_late[0] if too_late else "answers"
            raise InputError(f"This table has been read already. Pass {name} to load_table.")
        dataset = table
    else:
        needed = probabilities is None or is_classifier
        with plain_validation_errors():
            chosen = (AuditOptions if needed else _WithoutModels)(target=target, **options)
        dataset = read_dataset(table, chosen, answers=answers, needs_features=needed)
    if len(dataset) < FEWEST_ROWS:
        raise InputError(f"An audit needs at least {FEWEST_ROWS} labelled rows. Add more.")
    _check_task(dataset, probabilities is not None, tolerance is not None)
    if is_classifier and not dataset.kinds:
        raise InputError("A classifier needs features, and this table has none.")
    if probabilities is not None and not is_classifier:
        probabilities, notes = read_probabilities(probabilities, dataset)
        dataset = replace(dataset, notes=(*dataset.notes, *notes))
    if cells and (reason := too_many_columns(dataset.kinds)):
        dataset, cells = replace(dataset, notes=(*dataset.notes, reason)), False
    if previous:
        original = Original.of(dataset)
        earlier_rows = find_earlier_rows(previous, dataset, original)
        if (earlier_rows != ABSENT).any():
            # Their rows may be in the record alone, so the sheets are only read here.
            history, style = previous.ledger.history, original.number_style(dataset)
            classes = () if style else joint_classes(dataset.classes, history.classes)[0]
            for source in each_sheet([] if reviewed is None else reviewed):
                read_lines(source, classes, original, style=style)
            if tolerance is None:
                allowed = history.tolerance or EXACT
            return Inputs(dataset, probabilities, original, previous, earlier_rows, allowed, cells)
        if must_match:
            raise InputError(
                f"The previous audit, of {previous.dataset.name} with the target "
                f"{previous.dataset.target!r}, shares no row with this table. If the rows have "
                "ids, name that column in both audits."
            )
    has_sheets = reviewed is not None and each_sheet(reviewed)
    checked = check_sheets(reviewed, dataset) if has_sheets else None
    return Inputs(dataset, probabilities, checked, tolerance=allowed, cells=cells)


def _check_task(dataset: Dataset, has_probabilities: bool, has_tolerance: bool) -> None:
    """Refuse the arguments that have no meaning under the table's task."""
    if dataset.classes and has_tolerance:
        raise InputError(
            f"A tolerance is for numbers, and the target holds classes. If they are quantities, "
            f"use {option('task', 'regression')}."
        )
    if not dataset.classes and has_probabilities:
        raise InputError(
            "Probabilities are for classes, and the target holds numbers. If they are classes, "
            f"use {option('task', 'classification')}."
        )


def check_sheets(reviewed: Sheets, dataset: Dataset) -> Original:
    """Refuse sheets that do not fit the table, and return the table that they were matched to."""
    original = Original.of(dataset)
    for source in each_sheet(reviewed):
        read_sheet(source, dataset, original, provisional=True)
    return original
