"""What the audits of classes and of numbers have in common, which is above all their review."""

from collections.abc import Collection, Sequence
from dataclasses import asdict, replace
from functools import cached_property
from math import ceil
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd

from bnnoise.audit import annotators
from bnnoise.audit.cells.callable_table import CallableTable
from bnnoise.audit.cells.gains import gains
from bnnoise.audit.cells.result import CellAudit
from bnnoise.audit.cells.sentences import cell_lines
from bnnoise.audit.inputs.original_table import Original
from bnnoise.audit.reasons.similar import similar_rows
from bnnoise.audit.report import review_sentences, sentences
from bnnoise.audit.review import handout, tables
from bnnoise.audit.review.history import History
from bnnoise.audit.review.ledger import NO_TABLE, Ledger
from bnnoise.audit.review.measurement import FEWEST_MEASURED
from bnnoise.audit.review.planning import with_budget, without_sheet
from bnnoise.audit.review.record import GOALS, Goal, clean_name
from bnnoise.audit.review.sheet_entry import enter_sheet
from bnnoise.audit.review.sheet_reader import SheetSource, each_sheet
from bnnoise.audit.review.sheets import SampleInterval, handed_sheet, random_sample_interval
from bnnoise.audit.shared import OWN_STREAM, Shared
from bnnoise.audit.subgroups import subgroups
from bnnoise.cells.findings import SHOWN_COLUMNS
from bnnoise.data.dataset import Dataset
from bnnoise.errors import InputError
from bnnoise.inference.crowd.consensus import has_several_per_row
from bnnoise.inference.crowd.gold import gold_rows
from bnnoise.inference.review.row_features import RowFeatures
from bnnoise.inference.review.row_posterior import RowPosterior
from bnnoise.inference.review.survey import Interval, SampledRows
from bnnoise.output.text import json_records

# A table can be called clean if the interval of its noise rate ends at or below this share.
NARROW = 0.05


class BaseAudit:
    """The base class of `Audit` and `RegressionAudit`, which are frozen dataclasses.

    A review asks of each row only whether its label is right. So it needs little more of a
    subclass than the members that are declared here. Of `estimate`, it reads `p_wrong` and `rate`.
    """

    __dataclass_fields__: ClassVar[dict[str, Any]]
    dataset: Dataset
    sample: pd.DataFrame
    ledger: Ledger
    belief: RowPosterior | None
    shared: Shared
    reviewed_rows: int
    review: SampleInterval | None

    # At run time, an abstract property would stand in the way of a subclass's field.
    if TYPE_CHECKING:

        @property
        def estimate(self) -> Any: ...
        @property
        def model_rate(self) -> Interval: ...
        @property
        def verdict(self) -> str: ...
        @property
        def explanation(self) -> str: ...
        @property
        def warnings(self) -> list[str]: ...
        @property
        def worth_checking(self) -> int: ...
        @property
        def changed_labels(self) -> int: ...
        @property
        def annotators(self) -> pd.DataFrame: ...
        @property
        def clues(self) -> RowFeatures: ...
        def with_ledger(self, ledger: Ledger) -> Self: ...
        @property
        def verdict_in_words(self) -> str: ...
        @property
        def headline(self) -> str: ...
        @property
        def suspects_sentence(self) -> str: ...
        @property
        def corrected_sentence(self) -> str: ...
        @property
        def annotator_lines(self) -> list[str]: ...
        def _own_figures(self) -> dict[str, Any]: ...

    def __post_init__(self) -> None:
        if self.ledger.history is NO_TABLE:
            history = History.first(self.dataset, self.original)
            object.__setattr__(self, "ledger", replace(self.ledger, history=history))

    # How many labels are wrong.

    @cached_property
    def noise_rate(self) -> Interval:
        """The share of wrong labels, as an `estimate` with a 95% interval from `low` to `high`.

        If `basis` is `"review"`, this is a confidence interval that relies on no model. Otherwise
        it is a credible interval: `low` is a lower bound, but `estimate` and `high` are valid
        only if the mistakes are random. A review's interval is wide until it reaches `budget`.
        """
        if self._measured_rate:
            return self._measured_rate
        if not self.reviewed_rows:
            return self.model_rate
        # Answers that measure nothing still move the estimate, and the model's interval with it.
        model, rate = self.model_rate, self.estimate.rate
        low = min(model.low, rate - (model.estimate - model.low))
        high = max(model.high, rate + max(model.high - model.estimate, rate - model.estimate))
        least, most = self.ledger.proven(self._codes)
        return Interval(*np.clip([rate, low, high], least, most).tolist())

    @property
    def basis(self) -> Literal["model", "review"]:
        """Where `noise_rate` comes from: `"model"` or `"review"`.

        It comes from the review once 20 sampled rows, or all rows, have been reviewed. Until then
        it comes from the models, and from the annotators if there are any.
        """
        return "model" if self._measured_rate is None else "review"

    @cached_property
    def where(self) -> list[dict[str, Any]]:
        """Up to three subgroups in which the review found significantly more wrong labels.

        Each is a dict with `rows` (a condition such as `"region = north"`), `wrong` and
        `wrong_elsewhere` (the shares of wrong labels inside and outside it) and `p_value`. The
        list is empty until 20 sampled rows have been reviewed.
        """
        return subgroups(self)

    @cached_property
    def batches(self) -> pd.DataFrame:
        """The share of wrong labels in each batch of rows, oldest first.

        Rows that a later version of the table added are a batch of their own. The columns are
        `batch` (from 1), `rows`, `measured` (its sampled rows so far), `budget`, `basis`, and
        `estimate`, `low` and `high` as in `noise_rate`. Of several batches, one that no review has
        measured has only the models' estimate.
        """
        return tables.batches(self)

    # Which labels are wrong.

    def expected_wrong(self, top: int) -> float:
        """Return how many wrong labels to expect among the most suspect rows.

        Parameters
        ----------
        top : int
            The number of rows to take from the start of `rows`.

        Returns
        -------
        float
            The sum of their `p_wrong`.
        """
        return float(self.estimate.p_wrong[self._order[:top]].sum())

    @property
    def review_curve(self) -> dict[int, float]:
        """The value of `expected_wrong` for the top 10, 50, 100, 500, 1,000 and 10,000 rows."""
        tops = [top for top in (10, 50, 100, 500, 1000, 10_000) if top <= len(self.dataset)]
        return {top: self.expected_wrong(top) for top in tops}

    def similar(self, row: int, count: int = 5) -> pd.DataFrame:
        """Return the rows that are most like a row, with their labels.

        Parameters
        ----------
        row : int
            The row's number, as in the column `row` of `rows`.
        count : int, default=5
            The number of rows.

        Returns
        -------
        DataFrame
            The most similar row first. The columns are `row`, `id` (if the table has ids), `label`,
            `similarity` (1 for equal features, and 0 for two random rows) and `content`.

        Raises
        ------
        InputError
            If the table has no labelled row with that number.
        """
        return similar_rows(self, self._position(row), count)

    # Which cells are wrong.

    @cached_property
    def cell_audit(self) -> CellAudit | None:
        """What `audit_cells` finds in this table, or `None` if the cells were not checked."""
        data, findings = self.dataset, self.shared.cells
        if findings is None:
            return None
        return CellAudit(data.name, data.describe(), findings, data.rows, data.source)

    @cached_property
    def cells(self) -> pd.DataFrame:
        """Every suspect cell, worst first. It is empty if the cells were not checked.

        The columns are `row`, `column`, `value`, `expected`, `p_wrong` and `reason`, as in
        `CellAudit.cells`. The reason says so where a cell explains why its row's label looks odd.
        """
        unchecked = pd.DataFrame(columns=SHOWN_COLUMNS)
        table = CallableTable(self.cell_audit.cells if self.cell_audit else unchecked)
        table.method = self.row_contents
        return table

    @cached_property
    def gains(self) -> pd.DataFrame:
        """What a random forest should gain from each correction, the largest first.

        There is a line for the labels, and one for each column that has probably wrong cells. The
        columns are `correct` (`"labels"` or `"cells"`), `column`, `wrong` (the share that is) and
        `gain`: in accuracy on the true labels, or for numbers the share by which the RMSE falls.
        """
        return gains(self, self.shared.cells)

    # The review.

    def to_review(
        self,
        rows: int = 25,
        *,
        goal: Goal = "measure",
        seed: int | None = None,
        reviewer: str | None = None,
    ) -> pd.DataFrame:
        """Return a sheet of the next rows for a person to check.

        Fill in its column `true_label`, and pass it to `with_answers`. Work from the top: you may
        stop anywhere, but an empty cell above an answer counts as a skipped row. The audit records
        the sheet, and keeps its rows from other sheets until it comes back. To take it back in
        another process, `save` the audit after this call, and use `load_audit`.

        Plan to review `budget` rows in all, on one sheet or on several. Until then, the interval
        of `noise_rate` can be several times as wide, and wider than the models' own.

        Parameters
        ----------
        rows : int, default=25
            The number of rows. The sheet is shorter if fewer are left.
        goal : {'measure', 'fix', 'check'}, default='measure'
            With `"measure"`, the most informative rows are sampled with known probabilities, so
            that the answers measure `noise_rate`. With `"fix"`, the top suspects are taken,
            but for those that are as good as corrected. That corrects the most labels, but measures
            nothing. With `"check"`, rows that others have answered are taken without their answers:
            those in dispute, and a random sample that measures how often reviewers err.
        seed : int, default=None
            The seed for sampling the rows. With `None`, each call samples afresh.
        reviewer : str, default=None
            The name of the person who gets the sheet. Their answers are recorded under it.

        Returns
        -------
        DataFrame
            The columns `row`, `id` (if the table has ids), `given`, `suggested` (for `"fix"`
            only) and an empty `true_label`, followed by the table's other columns, an empty
            `comment`, and the name of the `sheet`.
        """
        if goal not in GOALS:
            raise InputError(f"There is no goal {goal!r}. Choose 'measure', 'fix' or 'check'.")
        if not isinstance(rows, int | np.integer) or rows < 1 or (seed is not None and seed < 0):
            raise InputError("The number of rows must be at least 1, and the seed at least 0.")
        name = clean_name(reviewer)
        entry = handout.next_sheet(self, self.full_ledger, goal, rows, name, "python", seed)
        if entry:
            self.shared.handed_out.pop(entry.name, None)
            self.shared.handed_out[entry.name] = entry
            self.shared.returned.discard(entry.name)
        return handed_sheet(self, entry)

    def with_answers(
        self,
        sheet: SheetSource | Sequence[SheetSource],
        *,
        reviewer: str | None = None,
        settle: bool = False,
        after: Ledger | None = None,
    ) -> Self:
        """Return a new audit that knows a reviewer's answers, and all earlier ones.

        The answers update the probabilities of the other rows. This is quick, because the
        cross-fitted models are not fitted again. No answer is ever overwritten: a named reviewer's
        later answer changes their own earlier one, and answers that disagree go into `conflicts`.
        Passing a sheet again changes nothing.

        Parameters
        ----------
        sheet : DataFrame, str or Path, or a list of them
            A filled-in sheet from `to_review` or `sample`, or any table or file with the columns
            `row` and `true_label`. An answer is the row's true class or number, `"ok"` if its label
            is right, `"wrong"` if it is wrong and the truth is unknown, or `"skip"`. Answers on
            rows of your own choosing correct those rows, but do not measure `noise_rate`. The
            columns `reviewer` and `comment` are recorded too.
        reviewer : str, default=None
            Who gave the answers whose lines name nobody. With `None`, it is whoever got the sheet.
        settle : bool, default=False
            Whether these answers are the last word on their rows, whatever others have said.
        after : Ledger, default=None
            Internal. The earlier answers to build on, in place of this audit's own.

        Returns
        -------
        Audit
            The updated audit. This one stays as it is.

        Raises
        ------
        InputError
            If the sheet has no answer, an answer is not understood, one reviewer's lines on it
            disagree, or a line matches no row of the table.
        """
        ledger, name = after or self.full_ledger, clean_name(reviewer)
        for source in each_sheet(sheet):
            ledger = enter_sheet(self, ledger, source, name, settle)
        return self.with_ledger(ledger)

    @cached_property
    def conflicts(self) -> pd.DataFrame:
        """The rows on which reviewers disagree, and on which nobody has had the last word.

        The columns are `row`, `id` (if the table has ids), `given`, `answers` and `comments` (by
        reviewer), `status` and `answer`. The status is `"majority"` if most reviewers gave that
        `answer`, and else `"open"`: the row then counts as skipped. To settle rows, ask for third
        opinions with the goal `"check"`, or fill in the column `true_label` and pass the table to
        `with_answers` with `settle=True`.
        """
        return tables.conflicts(self)

    @cached_property
    def reviewers(self) -> pd.DataFrame:
        """Each reviewer's error rate, worst first.

        The columns are `reviewer`, `answers` (their number), and `estimate`, `low` and `high` (the
        share of them that is wrong, with its 95% credible interval). These three are NaN until the
        goal `"check"` has brought 20 second opinions.
        """
        return tables.reviewers(self.ledger)

    @property
    def open_sheets(self) -> pd.DataFrame:
        """The sheets that are still out, whose unanswered rows go to nobody else.

        The columns are `sheet` (its name), `reviewer`, `goal`, `handed_out` (the time), `rows` and
        `unanswered`. A sheet lapses after 30 days without an answer, or by `without_sheet`.
        """
        return tables.open_sheets(self.full_ledger)

    def without_sheet(self, name: str) -> Self:
        """Return a new audit in which a sheet that will not come back keeps no rows from others.

        If it comes back after all, its answers still count.

        Parameters
        ----------
        name : str
            The sheet's name, as in `open_sheets`.

        Returns
        -------
        Audit
            The audit with that sheet cancelled.

        Raises
        ------
        InputError
            If no sheet has that name.
        """
        return replace(self, ledger=without_sheet(self.full_ledger, name))

    @property
    def budget(self) -> int:
        """The number of sampled rows that the review plans for: 200, or 100 under 1,000 rows.

        The confidence interval is valid wherever the review stops, but it is nearly twice as wide
        until this many rows are reviewed. `with_budget` sets another number. Rows that are added to
        the table later add a budget of their own.
        """
        return self.ledger.planned

    def with_budget(self, rows: int) -> Self:
        """Return a new audit whose review plans for another number of rows.

        Parameters
        ----------
        rows : int
            The new `budget`, at least 20. `rows_to_review` helps to choose it.

        Returns
        -------
        Audit
            The audit with that budget.

        Raises
        ------
        InputError
            If the budget is too small, or sampled rows have been reviewed under another budget.
        """
        return replace(self, ledger=with_budget(self.ledger, rows))

    def rows_to_review(self, margin: float) -> int:
        """Estimate how many rows must be reviewed to measure the share of wrong labels.

        Parameters
        ----------
        margin : float
            The margin of error that is wanted, such as 0.02 for ±2 percentage points.

        Returns
        -------
        int
            The number of rows, erring on the high side.
        """
        count = len(self.dataset)
        # The usual sample size for two standard errors, then the finite population correction.
        needed = 2**2 * self._row_variance / margin**2
        return min(count, max(FEWEST_MEASURED, 10 * ceil(needed / (1 + needed / count) / 10)))

    # Using the result.

    def save(self, folder: str | Path = "audit", *, answers: bool = True) -> dict[str, bytes]:
        """Write the audit's files, which `load_audit` and `bnnoise review` can open again.

        The files are audit.json (`to_dict`), rows.csv (`rows`), review.csv (`sample`),
        report.html, corrected.csv (`corrected`) and cells.csv (`cells`), with annotators also
        consensus.csv and annotators.csv, and conflicts.csv if reviewers disagree. The folder also
        gets the review's record and a copy of the table. If it holds answers that this audit lacks,
        the files include them. A file of yours, or one that you edited, is kept, and the new file
        gets `.new` in its name.

        Parameters
        ----------
        folder : str or Path, default='audit'
            The folder to write to. It is made if it does not exist.
        answers : bool, default=True
            Whether to add this audit's answers to the review that the folder holds.

        Returns
        -------
        dict of str to bytes
            The content of each file, by the name that it got.
        """
        # Imported here because the report needs matplotlib, which is slow to load.
        from bnnoise.audit.io.files import write_files

        return write_files(self, Path(folder), answers).contents

    def to_dict(self) -> dict[str, Any]:
        """Return the audit's figures as plain values.

        Returns
        -------
        dict
            The content of audit.json. Its main keys are `verdict`, `noise_rate`, `basis`
            and `warnings`, and `per_class` or `tolerance`, as the members of the same names.
        """
        return {
            "format": 1,
            "table": self.dataset.name,
            "target": self.dataset.target,
            "rows": len(self.dataset),
            "task": str(self.dataset.task),
            "features": list(self.dataset.kinds),
            "noise_rate": self.noise_rate._asdict(),
            "basis": self.basis,
            "model_rate": self.model_rate._asdict(),
            "verdict": self.verdict,
            "assumption": self.explanation,
            "warnings": self.warnings,
            "notes": list(self.dataset.notes),
            "expected_wrong_in_top": self.review_curve,
            "worth_checking": self.worth_checking,
            "rows_to_review": {str(each): self.rows_to_review(each) for each in sentences.MARGINS},
            "reviewed_rows": self.reviewed_rows,
            "measured_rows": self.ledger.measured,
            "budget": self.budget,
            "review": asdict(self.review) if self.review else None,
            "batches": json_records(self.batches),
            "reviewers": json_records(self.reviewers),
            "second_opinions": self.ledger.second_opinions,
            "open_conflicts": len(self.ledger.disputed),
            "where": self.where,
            "changed_labels": self.changed_labels,
            "annotators": self.annotators.to_dict("records"),
            "cells": self.cell_audit.to_dict() if self.cell_audit else None,
        } | self._own_figures()

    # The findings in words.

    def summary(self) -> str:
        """Describe the findings in plain words.

        Returns
        -------
        str
            The text that `bnnoise audit` prints, and that `print(audit)` shows.
        """
        lines = [f"Verdict: {self.verdict_in_words}. {self.headline}", self.explanation]
        lines += [self.review_sentence, *review_sentences.detail_lines(self)]
        if self.where:
            lines += ["Mistakes concentrate where", *(f"  {line}" for line in self.where_lines)]
        lines += [*self._class_lines(), *self.annotator_lines]
        if self.worth_checking:
            lines.append(self.suspects_sentence)
        if self.changed_labels:
            lines.append(self.corrected_sentence)
        lines += [*cell_lines(self), self.advice]
        lines += [*(f"Warning: {each}" for each in self.warnings), self.next_step]
        return "\n".join(filter(None, lines))

    def _class_lines(self) -> list[str]:
        return []

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        from bnnoise.audit.report.page import notebook_html

        return notebook_html(self)

    @property
    def next_step(self) -> str:
        """The sentence of `summary` that says what to do next."""
        return review_sentences.next_step(self)[0]

    @property
    def advice(self) -> str:
        """The part of `summary` that says what more reviewing would give, or an empty text."""
        count = len(self.dataset)
        if self.basis == "model":
            needed = {margin: self.rows_to_review(margin) for margin in sentences.MARGINS}
            noun = self.dataset.task.label
            return sentences.planning_advice(count, self.budget, self._row_variance, needed, noun)
        if not self.ledger.lacking:
            return ""
        return sentences.progress_advice(self.budget, self.ledger.lacking)

    @property
    def review_sentence(self) -> str:
        """Internal. The part of `summary` that says what the reviewer found."""
        return review_sentences.findings(
            self.ledger, self._codes, self.review, self.dataset.task.label
        )

    @property
    def where_lines(self) -> list[str]:
        """Internal. A line of text for each subgroup in `where`."""
        line = "{rows}: {wrong:.0%} wrong, against {wrong_elsewhere:.0%} elsewhere"
        return [line.format(**subgroup) for subgroup in self.where]

    # The parts that bnnoise itself uses.

    @cached_property
    def by_answers(self) -> bool:
        """Internal. Whether rows have several annotations, from which the estimate then comes."""
        return self.dataset.answers is not None and has_several_per_row(self.dataset.answers)

    @property
    def original(self) -> Original:
        """Internal. The table as the user wrote it, with all its rows and columns."""
        if self.shared.original is None:
            self.shared.original = Original.of(self.dataset)
        return self.shared.original

    @property
    def full_ledger(self) -> Ledger:
        """Internal. The `ledger`, with the sheets from `to_review` that have not come back."""
        shared = self.shared
        still_out = (
            each for name, each in shared.handed_out.items() if name not in shared.returned
        )
        return self.ledger.with_entries(still_out)

    @property
    def suspicion(self) -> np.ndarray:
        """Internal. Each row's guess of being wrong, by which rows are sampled to measure."""
        learnt = self.belief.guesses if self.belief else None
        return self.clues.first_guess if learnt is None else learnt

    @cached_property
    def suspects(self) -> np.ndarray:
        """Internal. The positions of the rows that have no answer, most suspect first."""
        known = np.append(self.ledger.answered[0], gold_rows(self.dataset.answers)[0])
        return self._order[~np.isin(self._order, known)]

    @cached_property
    def has_wrong_cell(self) -> np.ndarray:
        """Internal. A mask of the rows in which a cell is more likely wrong than not."""
        return self._rows_of(self.shared.cells.wrong if self.shared.cells else None)

    @cached_property
    def has_doubtful_cell(self) -> np.ndarray:
        """Internal. A mask of the rows in which a cell may make a right label look wrong."""
        return self._rows_of(self.shared.cells.misleading if self.shared.cells else None)

    def _rows_of(self, cells: pd.DataFrame | None) -> np.ndarray:
        return np.isin(np.arange(len(self.dataset)), [] if cells is None else cells["position"])

    def row_contents(self, places: np.ndarray) -> list[list[tuple[str, str]]]:
        """Internal. Return the content of some rows, to show to a reviewer.

        Parameters
        ----------
        places : ndarray of int
            The rows' positions.

        Returns
        -------
        list of list of tuple
            For each row, pairs of a column's name and its text. Free text comes first, then the
            annotators' votes, then the other columns.
        """
        data, rows = self.dataset, []
        for position, cells in zip(places, self.original.cells(places), strict=True):
            first = [cell for cell in cells if data.kinds.get(cell[0]) == "text"]
            if data.answers and self.by_answers:
                votes = annotators.describe_votes(data.answers, data.classes, position)
                first.append(("answers", votes))
            rows.append(first + [cell for cell in cells if data.kinds.get(cell[0]) != "text"])
        return rows

    def draw(self, ledger: Ledger, count: int, seed: int | None = None) -> SampledRows | None:
        """Internal. Sample rows of the whole table as a review does, without recording them.

        Parameters
        ----------
        ledger : Ledger
            The review so far. Its answered and skipped rows are not sampled.
        count : int
            The number of rows.
        seed : int, default=None
            The seed for sampling them.

        Returns
        -------
        SampledRows or None
            The rows with their sampling probabilities, or `None` if none is wanted or left.
        """
        outside = ledger.outside
        if count < 1 or len(outside) == len(self.dataset):
            return None
        # One seed serves a whole review, since every batch has another number of rows outside.
        rng = np.random.default_rng(None if seed is None else [seed, len(outside), OWN_STREAM])
        return SampledRows.by_doubt(self.suspicion, outside, count, rng)

    def _position(self, row: int) -> int:
        if not isinstance(row, int | np.integer) or (at := int(self.dataset.places(row))) < 0:
            raise InputError(f"No labelled row has the number {row!r}. Rows count from 1.")
        return at

    @cached_property
    def _measured_rate(self) -> Interval | None:
        return self.ledger.rate(self._codes, self.estimate.p_wrong)

    @cached_property
    def _order(self) -> np.ndarray:
        """The one order of the rows, by which every list of suspects goes."""
        return np.lexsort((self.clues.given, -self.estimate.p_wrong))

    @cached_property
    def _row_variance(self) -> float:
        """The variance of one randomly sampled row, at a noise rate that errs on the high side."""
        disputed = float((self.clues.rival[1] > self.clues.given).mean())
        rate = min(0.5, max(self.noise_rate.high, disputed, 0.02))
        return rate * (1 - rate)

    @property
    def _codes(self) -> np.ndarray:
        """The labels as the ledger knows them."""
        return self.dataset.coded[0]

    def _free_rows(self, ledger: Ledger, held: Collection[int]) -> np.ndarray:
        """Return the rows without an answer, a skip or a gold answer, in the order of `rows`."""
        is_free = np.ones(len(self.dataset), bool)
        is_free[[*ledger.opinions, *held, *gold_rows(self.dataset.answers)[0]]] = False
        return self._order[is_free[self._order]]

    def _with_review(self, ledger: Ledger, **learnt: Any) -> Self:
        return replace(
            self,
            ledger=ledger,
            reviewed_rows=len({*ledger.answered[0].tolist(), *ledger.disputed}),
            review=random_sample_interval(ledger),
            **learnt,
        )
