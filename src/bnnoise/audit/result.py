"""`Audit`, the result of an audit. It holds the parts, and the modules beside it compute."""

import warnings
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from math import ceil
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from bnnoise.audit import annotators, class_rates, corrections, learning, row_probabilities
from bnnoise.audit.corrections import WORTH_CHECKING
from bnnoise.audit.inputs.original_table import Original
from bnnoise.audit.inputs.predictions import read_predictions
from bnnoise.audit.label_models import disagreement_warning
from bnnoise.audit.reasons.explain import explain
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
from bnnoise.audit.true_accuracy import audited_coverage, basis_of, in_sample_caution
from bnnoise.data.dataset import Dataset
from bnnoise.errors import BnnoiseWarning, InputError
from bnnoise.inference.crowd.consensus import Consensus, has_several_per_row
from bnnoise.inference.crowd.gold import gold_rows
from bnnoise.inference.flips.estimate import Estimate
from bnnoise.inference.review.row_features import RowFeatures
from bnnoise.inference.review.row_posterior import WRONG, RowPosterior
from bnnoise.inference.review.survey import Interval, SampledRows

# A table can be called clean if the interval of its noise rate ends at or below this share.
NARROW = 0.05


@dataclass(frozen=True, eq=False, repr=False)
class Audit:
    """How many of a table's labels are wrong, which ones, and how certain that is.

    `audit_labels` and `load_audit` return one. Print it for a summary. Most work needs only
    these members:

    - Read the result: `verdict`, `noise_rate`, `rows` (most suspect first), `per_class` and
      `warnings`.
    - Review rows: `to_review` gives a sheet to fill in, and `with_answers` takes it back. Plan to
      review `budget` rows. Afterwards, `where` names the subgroups in which mistakes
      concentrate. `explain` and `similar` say why a row is suspect.
    - With several reviewers: `reviewers`, `conflicts` and `open_sheets`.
    - With a table that has grown: `batches`.
    - Use the result: `corrected` is the table with the best labels, `accuracy_of` scores a
      model against the true labels, and `save` writes the files and a report.
    - With annotators: `annotators`, `agreement`, `consensus` and `to_ask`.

    An audit's findings never change: `with_answers` and `with_budget` return a new audit. The
    other members give details, or are marked "Internal" because bnnoise itself uses them. A
    row's *number*, in the column `row`, counts the table's data rows from 1. Its *position* is
    its index, from 0, among the labelled rows in `dataset`.

    Attributes
    ----------
    dataset : Dataset
        The table as it was read. `dataset.describe()` says how each column was read.
    sample : DataFrame
        A simple random sample of rows, as a sheet for `with_answers`. `save` writes it as
        review.csv. A sheet from `to_review` measures more precisely for the same effort.
    reviewed_rows : int
        The number of rows that a reviewer has answered, not counting skipped rows.
    review : SampleInterval or None
        The exact confidence interval from the answers to `sample` alone, if it has answers.
    probabilities : ndarray of shape (models, classes, rows)
        The models' out-of-fold probabilities for each label.
    estimate : Estimate
        Internal. The noise estimate, whose figures for each row reflect the answers.
    unreviewed : Estimate or None
        Internal. The noise estimate before any answer. Read it through `by_models`.
    doubts : tuple of str
        Internal. Signs that the models cannot see this table's mistakes. `warnings` has them too.
    ledger : Ledger
        Internal. The review's record: who was asked for which rows, and what they answered.
    belief : RowPosterior or None
        Internal. The row posterior that was learnt from the answers, if there are any.
    shared : Shared
        Internal. The state that this audit shares with the audits derived from it.
    crowd : Consensus or None
        Internal. The results of the annotators' model, if the table has annotations.

    See Also
    --------
    audit_labels : Audit a table. Its example goes on to review rows and to save the result.
    """

    dataset: Dataset
    estimate: Estimate
    probabilities: np.ndarray
    sample: pd.DataFrame
    reviewed_rows: int = 0
    review: SampleInterval | None = None
    doubts: tuple[str, ...] = ()
    ledger: Ledger = field(default_factory=Ledger)
    unreviewed: Estimate | None = None
    belief: RowPosterior | None = None
    shared: Shared = field(default_factory=Shared)
    crowd: Consensus | None = None

    def __post_init__(self) -> None:
        if self.ledger.history is NO_TABLE:
            history = History.first(self.dataset, self.original)
            object.__setattr__(self, "ledger", replace(self.ledger, history=history))

    # How many labels are wrong.

    @property
    def verdict(self) -> Literal["clean", "noisy", "undetermined"]:
        """The result in one word: `"noisy"`, `"clean"` or `"undetermined"`.

        A table is noisy if the interval of `noise_rate` excludes 0. It is clean if the interval
        reaches 0 and ends at 5% or less. Without a review, the models must also reproduce nearly
        all labels, and there must be no sign that a column gives the label away.
        """
        if self.noise_rate.low > 0:
            return "noisy"
        models_see = self.estimate.informative and not self.doubts and not self.blind_spot
        grounded = self.basis == "review" or models_see
        return "clean" if grounded and self.noise_rate.high <= NARROW else "undetermined"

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
        least, most = self.ledger.proven(self.dataset.labels)
        return Interval(*np.clip([rate, low, high], least, most).tolist())

    @property
    def basis(self) -> Literal["model", "review"]:
        """Where `noise_rate` comes from: `"model"` or `"review"`.

        It comes from the review once 20 sampled rows, or all rows, have been reviewed. Until then
        it comes from the models, and from the annotators if there are any.
        """
        return "model" if self._measured_rate is None else "review"

    @property
    def model_rate(self) -> Interval:
        """The share of wrong labels without any review, assuming that the mistakes are random."""
        return Interval(self.by_models.rate, *self.by_models.interval)

    @cached_property
    def per_class(self) -> dict[str, dict[str, Any]]:
        """A dict of figures for each class, by its name.

        - `estimate`, `low` and `high`: the share of the rows truly of this class that bear another
          label, with its 95% interval.
        - `confused_with`: the label that those rows mostly bear, or `None` if none stands out.
        - `rows` and `wrong_among_given`: the number of rows that bear this label, and the share
          of them on which it is wrong.
        """
        data, estimate = self.dataset, self.estimate
        if self.basis == "review" and self.belief:
            bounds = class_rates.bounds_from_review(
                self.ledger.labels_when_asked, self.ledger, self.belief, self.held_out
            )
        else:
            bounds = np.quantile(estimate.class_rates, [0.025, 0.975], axis=0)
        return class_rates.rates_by_class(data, estimate.counts, bounds, self.noise_rate.low > 0)

    @property
    def confusion(self) -> pd.DataFrame:
        """The expected number of rows, by true class (index) and given label (columns)."""
        classes = list(self.dataset.classes)
        return pd.DataFrame(self.estimate.counts, classes, classes)

    @cached_property
    def where(self) -> list[dict[str, Any]]:
        """Up to three subgroups in which the review found significantly more wrong labels.

        Each is a dict with `rows` (a condition such as `"region = north"`), `wrong` and
        `wrong_elsewhere` (the shares of wrong labels inside and outside it) and `p_value`. The
        list is empty until 20 sampled rows have been reviewed.
        """
        return subgroups(self)

    @cached_property
    def warnings(self) -> list[str]:
        """The reasons to be careful with this audit's figures, as sentences."""
        data = self.dataset
        found = [*data.warnings, *self.doubts]
        if self.basis == "model":
            found += sentences.model_warnings(data, self.estimate, self.by_answers)
        return [*found, *review_sentences.warnings(self)]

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

    @cached_property
    def rows(self) -> pd.DataFrame:
        """Every labelled row, most suspect first.

        The columns are `row` (its number, from 1), `id` (if the table has ids), `given` (its
        label), `suggested` (its likeliest true class) and `p_wrong` (the probability that its
        label is wrong). Ids and class names are text, even if yours were numbers. Reviewed rows
        stay in the list; `to_review(goal="fix")` gives the suspects that are still unchecked.
        A last column names each image's file, unless `id` does.
        """
        return tables.ranked_rows(self, self._order)

    @cached_property
    def worth_checking(self) -> int:
        """The number of unreviewed rows whose label is wrong with a probability of 25% or more.

        Until 20 rows are answered, labels that the models firmly contradict count too. The noise
        model may explain them as overlap between the classes, which is how real mistakes look.
        From then on it is the label in `corrected` that must be so much in doubt.
        """
        worth = self._best[1] >= WORTH_CHECKING
        if not self._trusts_corrections:
            worth = (self.estimate.p_wrong >= WORTH_CHECKING) | corrections.contradicted(self)
        return int(worth[self.suspects].sum())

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

    def explain(self, row: int) -> pd.DataFrame:
        """Say why a row is suspect: which of its columns or words point to another class.

        Parameters
        ----------
        row : int
            The row's number, as in the column `row` of `rows`.

        Returns
        -------
        DataFrame
            Up to five reasons, strongest first, or none if nothing points to another class. The
            columns are `column`, `value` (the cell, or a word in it), `typical_of_given` and
            `typical_of_suggested` (what the rows of the given and the likeliest other class have
            there), and `strength` (from 0 to 1).

        Raises
        ------
        InputError
            If the table has no labelled row with that number.
        """
        return explain(self, self._position(row))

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
            `row` and `true_label`. An answer is the row's true class, `"ok"` if its label is
            right, `"wrong"` if it is wrong and the class is unknown, or `"skip"`. Answers on rows
            of your own choosing correct those rows, but do not measure `noise_rate`. The columns
            `reviewer` and `comment` are recorded too.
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

    @cached_property
    def corrected(self) -> pd.DataFrame:
        """Your table, in its own order, with each row's best label in the target column.

        Two columns are added: `given_label`, and `label_source`, which is `"given"`, `"review"`
        or `"model"`. Without a review or annotators, a label changes only if the verdict is
        `"noisy"` and the label is wrong with a probability of 90% or more. After `n` answers
        on rows like it, a row also changes if another class is more probable than its label by
        `0.8 · 20 / (20 + n)`.
        """
        rows, answers = self.ledger.answered
        is_given = (self.best_labels == self.dataset.labels) & (not self.dataset.voted)
        sources = np.where(is_given, "given", "model").astype(object)
        sources[rows[answers != WRONG]] = "review"
        return self.original.relabelled(self.dataset, self.best_labels, sources)

    @cached_property
    def changed_labels(self) -> int:
        """The number of labels that `corrected` changes."""
        return int((self.best_labels != self.dataset.labels).sum())

    @cached_property
    def wrong_left(self) -> Interval:
        """The share of the labels in `corrected` that is still wrong, with its 95% interval.

        Like `noise_rate`, it may be too low unless `basis` is `"review"`.
        """
        best, doubt = self._best
        changed = best != self.dataset.labels
        if self.basis == "model":
            return corrections.wrong_left_by_models(self.noise_rate, doubt, changed)
        overruled = corrections.before_review(self)[0] != self.dataset.labels
        left = corrections.wrong_left_by_review(self.ledger, overruled, doubt, self.held_out)
        gains = (self.estimate.p_wrong - doubt)[changed]
        return corrections.in_line_with(left, self.noise_rate, gains, len(best))

    def accuracy_of(self, predictions: Any) -> Interval:
        """Estimate how often a model's predictions for this table match the true labels.

        Unless `basis` is `"review"`, the estimate assumes that the mistakes are random.

        Parameters
        ----------
        predictions : array-like, DataFrame, str or Path
            A class for each row of the table, or a column of probabilities for each class. They
            must be out of sample, such as those from scikit-learn's `cross_val_predict`. After a
            review, train on the given labels: `corrected` has learnt from the very answers that
            score the model, which would overstate its accuracy. `fit_table` allows for that.

        Returns
        -------
        Interval
            The accuracy against the true labels, with its 95% interval.
        """
        predicted = read_predictions(predictions, self.dataset)
        if caution := in_sample_caution(self, predicted):
            warnings.warn(caution, BnnoiseWarning, stacklevel=2)
        # Accuracy is the coverage of prediction sets that contain only the predicted class.
        steps = np.arange(len(predicted))[:, None] != predicted.argmax(0)
        return Interval(*audited_coverage(self, predicted, steps.astype(np.int8), 1)[:, 0].tolist())

    def save(self, folder: str | Path = "audit", *, answers: bool = True) -> dict[str, bytes]:
        """Write the audit's files, which `load_audit` and `bnnoise review` can open again.

        The files are audit.json (`to_dict`), rows.csv (`rows`), review.csv (`sample`),
        report.html and corrected.csv (`corrected`), and with annotators also consensus.csv and
        annotators.csv, and conflicts.csv if reviewers disagree. The folder also gets the review's
        record and a copy of the table. If it holds answers that this audit lacks, the files include
        them. A file of yours, or one that you edited, is kept, and the new file gets `.new` in its
        name.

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
            The content of audit.json. Its main keys are `verdict`, `noise_rate`, `basis`,
            `per_class` and `warnings`, as the members of the same names.
        """
        return {
            "format": 1,
            "table": self.dataset.name,
            "target": self.dataset.target,
            "rows": len(self.dataset),
            "classes": self.dataset.class_counts,
            "features": list(self.dataset.kinds),
            "noise_rate": self.noise_rate._asdict(),
            "basis": self.basis,
            "model_rate": self.model_rate._asdict(),
            "verdict": self.verdict,
            "assumption": self.explanation,
            "warnings": self.warnings,
            "notes": list(self.dataset.notes),
            "per_class": self.per_class,
            "confusion": self.confusion.round(2).to_dict("index"),
            "expected_wrong_in_top": self.review_curve,
            "worth_checking": self.worth_checking,
            "rows_to_review": {str(each): self.rows_to_review(each) for each in sentences.MARGINS},
            "reviewed_rows": self.reviewed_rows,
            "measured_rows": self.ledger.measured,
            "budget": self.budget,
            "review": asdict(self.review) if self.review else None,
            "batches": _records(self.batches),
            "reviewers": _records(self.reviewers),
            "second_opinions": self.ledger.second_opinions,
            "open_conflicts": len(self.ledger.disputed),
            "where": self.where,
            "changed_labels": self.changed_labels,
            "wrong_left": self.wrong_left._asdict(),
            "annotators": self.annotators.to_dict("records"),
            "agreement": self.agreement._asdict() if self.agreement else None,
            "sampler": self.estimate.diagnostics.metrics() if self.estimate.diagnostics else None,
        }

    # Annotators.

    @cached_property
    def annotators(self) -> pd.DataFrame:
        """Each annotator's error rate, worst first. It is empty if there are no annotators.

        The columns are `annotator`, `answers` (the number of annotations), and `estimate`, `low`
        and `high` (the share of them that is wrong, with its 95% credible interval). Those who are
        `clearly_worse` than the rest come first, and `one_answer` marks those who always give the
        same answer.
        """
        given = self.dataset.answers
        if not given or not self.crowd:
            return pd.DataFrame(columns=annotators.ANNOTATOR_COLUMNS)
        p_right = self.chance_of(given.labels, given.rows)
        return annotators.annotator_table(given, self.crowd, p_right, self.ledger.answered[0])

    @cached_property
    def agreement(self) -> Interval | None:
        """The annotators' agreement, as Krippendorff's alpha with its 95% confidence interval.

        It is 1 if they always agree, and 0 if they agree as often as chance would have it. It is
        `None` if no row has two annotations.
        """
        return annotators.agreement(self.dataset)

    @cached_property
    def consensus(self) -> pd.DataFrame:
        """Each row's best label, in the table's order. It needs annotators.

        The columns are `row`, `id` (if the table has ids), `consensus` (the label), `confidence`
        (the probability that it is right), `answers` (the number of annotations), `agreeing`
        (how many of them agree with it) and `worth_asking` (how much one more would help).
        """
        if not self.dataset.answers or not self.crowd:
            raise InputError("A consensus needs annotators: answers, answer_columns or annotator.")
        worth_asking = self.crowd.worth_asking.astype(float)
        worth_asking[self.ledger.answered[0]] = 0
        return annotators.consensus_table(self.dataset, *self._best, worth_asking)

    def to_ask(self, rows: int = 25) -> pd.DataFrame:
        """Return the rows on which one more annotation would help most.

        Parameters
        ----------
        rows : int, default=25
            The number of rows.

        Returns
        -------
        DataFrame
            Those lines of `consensus`, with the highest `worth_asking` first.
        """
        return self.consensus.nlargest(rows, "worth_asking").reset_index(drop=True)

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
        if self.verdict == "noisy":
            lines += sentences.class_lines(self.per_class)
        lines += self.annotator_lines
        if self.worth_checking:
            lines.append(self.suspects_sentence)
        if self.changed_labels:
            lines.append(self.corrected_sentence)
        lines += [self.advice, *(f"Warning: {each}" for each in self.warnings)]
        lines.append(self.next_step)
        return "\n".join(filter(None, lines))

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        from bnnoise.audit.report.page import notebook_html

        return notebook_html(self)

    @property
    def verdict_in_words(self) -> str:
        """The `verdict`, but "no noise shows" for a clean table that no review has confirmed."""
        is_unconfirmed = self.verdict == "clean" and self.basis == "model"
        return "no noise shows" if is_unconfirmed else self.verdict

    @property
    def headline(self) -> str:
        """The sentence of `summary` that says how many labels are wrong."""
        return sentences.headline(self, basis_of(self))

    @property
    def next_step(self) -> str:
        """The sentence of `summary` that says what to do next."""
        return review_sentences.next_step(self)[0]

    @property
    def explanation(self) -> str:
        """The part of `summary` that says what the estimate assumes."""
        if self.basis == "review":
            return review_sentences.assumption(self)
        assumption = sentences.explanation(basis_of(self), self.probabilities)
        if self.verdict == "undetermined" and self.blind_spot:
            return f"{self.blind_spot} {assumption}"
        return assumption

    @property
    def advice(self) -> str:
        """The part of `summary` that says what more reviewing would give, or an empty text."""
        count = len(self.dataset)
        if self.basis == "model":
            needed = {margin: self.rows_to_review(margin) for margin in sentences.MARGINS}
            return sentences.planning_advice(count, self.budget, self._row_variance, needed)
        if not self.ledger.lacking:
            return ""
        return sentences.progress_advice(self.budget, self.ledger.lacking)

    @property
    def review_sentence(self) -> str:
        """Internal. The part of `summary` that says what the reviewer found."""
        return review_sentences.findings(self.ledger, self.dataset.labels, self.review)

    @property
    def suspects_sentence(self) -> str:
        """Internal. The part of `summary` that says how many rows are worth checking."""
        doubt = self._best[1][self.most_in_doubt(self.ledger, self.worth_checking)]
        has_learnt = self.reviewed_rows >= FEWEST_MEASURED
        return sentences.suspects_sentence(doubt, has_learnt, self.by_answers)

    @property
    def corrected_sentence(self) -> str:
        """Internal. The part of `summary` that describes the corrected table."""
        if not self.changed_labels:
            return "The corrected table changes no label."
        return sentences.corrected_sentence(self.changed_labels, self.wrong_left, self.basis)

    @property
    def where_lines(self) -> list[str]:
        """Internal. A line of text for each subgroup in `where`."""
        line = "{rows}: {wrong:.0%} wrong, against {wrong_elsewhere:.0%} elsewhere"
        return [line.format(**subgroup) for subgroup in self.where]

    @property
    def annotator_lines(self) -> list[str]:
        """Internal. The lines of `summary` on the annotators' agreement, and on who stands out."""
        return annotators.annotator_lines(self)

    @cached_property
    def blind_spot(self) -> str | None:
        """Internal. A sentence on why it means little if the models find no noise, or `None`."""
        return None if self.by_answers else disagreement_warning(self.dataset, self.probabilities)

    # The parts that bnnoise itself uses.

    @cached_property
    def by_answers(self) -> bool:
        """Internal. Whether rows have several annotations, from which the estimate then comes."""
        return self.dataset.answers is not None and has_several_per_row(self.dataset.answers)

    @property
    def heeds_answers(self) -> bool:
        """Internal. Whether a review or annotators inform `p_wrong`, besides the models."""
        return self.belief is not None or self.by_answers

    @property
    def by_models(self) -> Estimate:
        """Internal. The noise estimate as it was before any review."""
        return self.unreviewed or self.estimate

    @property
    def original(self) -> Original:
        """Internal. The table as the user wrote it, with all its rows and columns."""
        if self.shared.original is None:
            self.shared.original = Original.of(self.dataset)
        return self.shared.original

    @property
    def clues(self) -> RowFeatures:
        """Internal. The row features, from which a review learns which labels are wrong."""
        if self.shared.clues is None:
            data = self.dataset
            model = self.by_models
            if self.crowd and self.by_answers:
                found = RowFeatures(data.features, data.labels, self.crowd.chances, model.p_wrong)
            else:
                features = row_probabilities.features_with_annotator(data)
                mean = self.probabilities.mean(0)
                found = RowFeatures(features, data.labels, mean, model.p_wrong, model.suggested)
            self.shared.clues = found
        return self.shared.clues

    @cached_property
    def held_out(self) -> RowPosterior:
        """Internal. The row posterior of each answered row, learnt without its own answer."""
        return learning.held_out(self.clues, self.ledger)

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
    def rivals(self) -> np.ndarray:
        """Internal. Each row's likeliest class other than its label, as an index of a class."""
        others = self.belief.rival if self.belief else self.clues.rival[0]
        suggested = self.estimate.suggested
        return np.where(suggested == self.dataset.labels, others, suggested)

    @property
    def best_labels(self) -> np.ndarray:
        """Internal. The labels of `corrected`, as indices into `dataset.classes`."""
        return self._best[0]

    def chance_of(self, classes: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Internal. Return the probability that each of some rows truly has a given class.

        Parameters
        ----------
        classes : ndarray of int
            An index into `dataset.classes` for each of the rows, or one for all.
        rows : ndarray of int
            The rows' positions.

        Returns
        -------
        ndarray of float
            A probability for each row, given the models, the annotators and the review.
        """
        if self.crowd and not self.belief:
            return self.crowd.chances[classes, rows].astype(float)
        mean = self.crowd.chances if self.crowd else self.clues.mean
        return row_probabilities.class_probability(
            classes, rows, self.estimate.p_wrong, mean, self.clues, self.belief
        )

    def cells(self, places: np.ndarray) -> list[list[tuple[str, str]]]:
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

    def most_in_doubt(self, ledger: Ledger, count: int, held: Collection[int] = ()) -> np.ndarray:
        """Internal. Return the rows to check next, in the order of `rows`.

        Once answers have shown how far the models can be trusted, a row whose label `corrected`
        changes with little doubt is passed over.

        Parameters
        ----------
        ledger : Ledger
            The review so far. Its answered and skipped rows are left out.
        count : int
            The number of rows.
        held : collection of int, default=()
            The positions of other rows to leave out.

        Returns
        -------
        ndarray of int
            The rows' positions, most doubtful first.
        """
        is_free = np.ones(len(self.dataset), bool)
        is_free[[*ledger.opinions, *held, *gold_rows(self.dataset.answers)[0]]] = False
        order = self._order[is_free[self._order]]
        if not self._trusts_corrections:
            return order[:count]
        best, doubt = self._best
        return corrections.rows_to_check(order, best != self.dataset.labels, doubt, count)

    def with_ledger(self, ledger: Ledger) -> Self:
        """Internal. Return a new audit whose review is another one.

        Parameters
        ----------
        ledger : Ledger
            The review, which replaces this audit's own.

        Returns
        -------
        Audit
            The audit that has learnt from that review's answers.
        """
        estimate, posterior = learning.learn_from(self, ledger)
        return replace(
            self,
            estimate=estimate,
            unreviewed=self.by_models,
            belief=posterior,
            ledger=ledger,
            reviewed_rows=len({*ledger.answered[0].tolist(), *ledger.disputed}),
            review=random_sample_interval(ledger),
        )

    def _position(self, row: int) -> int:
        if not isinstance(row, int | np.integer) or (at := int(self.dataset.places(row))) < 0:
            raise InputError(f"No labelled row has the number {row!r}. Rows count from 1.")
        return at

    @cached_property
    def _measured_rate(self) -> Interval | None:
        return self.ledger.rate(self.dataset.labels, self.estimate.p_wrong)

    @cached_property
    def _order(self) -> np.ndarray:
        """The one order of the rows, by which every list of suspects goes."""
        return np.lexsort((self.clues.given, -self.estimate.p_wrong))

    @property
    def _trusts_corrections(self) -> bool:
        return int(self.ledger.was_asked.sum()) >= FEWEST_MEASURED

    @cached_property
    def _row_variance(self) -> float:
        """The variance of one randomly sampled row, at a noise rate that errs on the high side."""
        disputed = float((self.clues.rival[1] > self.clues.given).mean())
        rate = min(0.5, max(self.noise_rate.high, disputed, 0.02))
        return rate * (1 - rate)

    @cached_property
    def _best(self) -> tuple[np.ndarray, np.ndarray]:
        """Each row's best label, and the probability that this label is wrong."""
        return corrections.best_labels(self)


def _records(table: pd.DataFrame) -> list[dict[str, Any]]:
    """Return a table's lines as JSON can hold them, with `None` for NaN."""
    return table.astype(object).where(table.notna(), None).to_dict("records")
