"""`RegressionAudit`, the result of an audit of a numeric target."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, Self, TypeAlias

import numpy as np
import pandas as pd

from bnnoise.audit import raters, wrong_values
from bnnoise.audit.base import NARROW, BaseAudit
from bnnoise.audit.corrections import SURELY_WRONG, WORTH_CHECKING
from bnnoise.audit.report import review_sentences, value_sentences
from bnnoise.audit.result import Audit
from bnnoise.audit.review.ledger import Ledger
from bnnoise.audit.review.sheets import SampleInterval, file_names, identify
from bnnoise.audit.review.tolerance import Tolerance
from bnnoise.audit.shared import Shared
from bnnoise.audit.wrong_values import ValueEstimate
from bnnoise.data.columns.number_style import NumberStyle
from bnnoise.data.dataset import Dataset
from bnnoise.errors import InputError
from bnnoise.inference.crowd.gold import gold_rows
from bnnoise.inference.numbers.expectations import Expectations
from bnnoise.inference.numbers.raters import Raters
from bnnoise.inference.review.row_features import RowFeatures
from bnnoise.inference.review.row_posterior import RowPosterior
from bnnoise.inference.review.survey import Interval


@dataclass(frozen=True, eq=False, repr=False)
class RegressionAudit(BaseAudit):
    """How many of a table's numbers are wrong, which ones, and what was expected of them.

    `audit_labels` and `load_audit` return one for a numeric target. Print it for a summary. It is
    reviewed and saved as an `Audit` is, and a label is here the row's number.

    - Read the result: `verdict`, `noise_rate`, `rows` (most suspect first) and `warnings`.
    - Review rows: `to_review` gives a sheet to fill in, and `with_answers` takes it back. A value
      counts as wrong if it is farther from the reviewer's than `tolerance`.
    - Use the result: `corrected` is the table with the best values, and `save` writes the files.
    - Wrong cells: `cells` lists them, and `gains` says what to clean first.
    - With raters: `annotators` and `consensus`.

    Without a review, it sees only gross errors: values that lie far from what the other columns
    predict. Small errors, and errors that the features predict, are invisible to it.

    Attributes
    ----------
    dataset : Dataset
        The table as it was read. `dataset.describe()` says how each column was read.
    sample : DataFrame
        A simple random sample of rows, as a sheet for `with_answers`.
    reviewed_rows : int
        The number of rows that a reviewer has answered, not counting skipped rows.
    review : SampleInterval or None
        The exact confidence interval from the answers to `sample` alone, if it has answers.
    expectations : Expectations
        Internal. What the models expect of each row, out of fold.
    doubts : tuple of str
        Internal. Signs that the models cannot see this table's mistakes. `warnings` has them too.
    ledger : Ledger
        Internal. The review's record, with the tolerance.
    belief : RowPosterior or None
        Internal. The row posterior that was learnt from the answers, if there are any.
    shared : Shared
        Internal. The state that this audit shares with the audits derived from it.
    raters : Raters or None
        Internal. The results of the raters' model, if the table has annotations.

    Examples
    --------
    One price has lost its decimal point.

    >>> import numpy as np
    >>> import pandas as pd
    >>> from bnnoise import audit_labels
    >>> rng = np.random.default_rng(0)
    >>> area = rng.uniform(30, 120, 200)
    >>> flats = pd.DataFrame({"area": area, "price": rng.normal(3 * area, 5).round(1)})
    >>> flats.loc[41, "price"] *= 10
    >>> audit = audit_labels(flats, target="price", tolerance="5%")
    >>> first = audit.rows.iloc[0]
    >>> int(first["row"]), bool(first["given"] > 5 * first["high"])
    (42, True)
    """

    dataset: Dataset
    expectations: Expectations
    sample: pd.DataFrame
    reviewed_rows: int = 0
    review: SampleInterval | None = None
    doubts: tuple[str, ...] = ()
    ledger: Ledger = field(default_factory=Ledger)
    belief: RowPosterior | None = None
    shared: Shared = field(default_factory=Shared)
    raters: Raters | None = None

    # How many values are wrong.

    @property
    def verdict(self) -> Literal["clean", "noisy", "undetermined"]:
        """The result in one word: `"noisy"`, `"clean"` or `"undetermined"`.

        A table is noisy if the interval of `noise_rate` excludes 0. Only a review can show that it
        is clean, which takes an interval that reaches 0 and ends at 5% or less.
        """
        if self.noise_rate.low > 0:
            return "noisy"
        is_clean = self.basis == "review" and self.noise_rate.high <= NARROW
        return "clean" if is_clean else "undetermined"

    @cached_property
    def model_rate(self) -> Interval:
        """The share of values that look like gross errors beyond the tolerance, by the models."""
        return wrong_values.rate_by_models(self)

    @property
    def tolerance(self) -> str:
        """How far a value may lie from the truth and count as right, such as `"2.5"` or `"5%"`."""
        return str(self.ledger.history.tolerance)

    def with_tolerance(self, tolerance: float | str) -> Self:
        """Return a new audit with another `tolerance`, under which all answers are read again.

        Parameters
        ----------
        tolerance : float or str
            A number in the target's unit, or a share of the true value such as `"5%"`. A value that
            a reviewer has confirmed stays right under any tolerance.

        Returns
        -------
        RegressionAudit
            The audit with that tolerance. No model is fitted again.

        Raises
        ------
        InputError
            If the tolerance is negative, or is not understood.
        """
        history = replace(self.ledger.history, tolerance=Tolerance.of(tolerance))
        ledger, shared = replace(self.ledger, history=history), replace(self.shared, clues=None)
        return replace(self, ledger=ledger, shared=shared).with_ledger(ledger)

    @cached_property
    def warnings(self) -> list[str]:
        """The reasons to be careful with this audit's figures, as sentences."""
        own = *value_sentences.warnings(self), *review_sentences.warnings(self)
        return [*self.dataset.warnings, *self.doubts, *own]

    # Which values are wrong.

    @cached_property
    def rows(self) -> pd.DataFrame:
        """Every row that has a value, most suspect first.

        The columns are `row` (its number, from 1), `id` (if the table has ids), `given` (its
        value), `expected` (by models that never saw the row, or by the raters), `low` and `high`
        (between which 95% of such rows' right values lie) and `p_wrong`. Reviewed rows stay in the
        list. A last column names each image's file, unless `id` does.
        """
        order, (low, high) = self._order, self.usual_range
        return identify(self.dataset, order).assign(
            expected=self.estimate.suggested[order],
            low=low[order],
            high=high[order],
            p_wrong=self.estimate.p_wrong[order],
            **file_names(self.dataset, order, self.original),
        )

    @cached_property
    def worth_checking(self) -> int:
        """The number of unreviewed rows whose value is wrong with a probability of 25% or more."""
        return int((self.estimate.p_wrong[self.suspects] >= WORTH_CHECKING).sum())

    # Using the result.

    @cached_property
    def corrected(self) -> pd.DataFrame:
        """Your table, in its own order, with each row's best value in the target column.

        Two columns are added: `given_label`, and `label_source`, which is `"given"`, `"review"` or
        `"model"`. A reviewer's number always counts, and several raters' consensus comes next.
        Otherwise a value gives way to the expected one only if the verdict is `"noisy"`, the
        models take it for a gross error with a probability of 90% or more, and no review speaks
        against that. So does one that a reviewer has called wrong. An expected value is an
        estimate, and no measurement.
        """
        return self.original.with_values(self.dataset, self.best_values, self._sources)

    @cached_property
    def changed_labels(self) -> int:
        """The number of values that `corrected` changes."""
        return int((self.best_values != self.dataset.labels).sum())

    # Raters.

    @cached_property
    def annotators(self) -> pd.DataFrame:
        """Each rater's bias and noise in the target's unit, worst first. It may be empty.

        The columns are `annotator`, `answers` (the number of ratings), `bias` (how far they lie
        above the average rater's) with its 95% interval from `bias_low` to `bias_high`, `slope`
        (above 1 for someone who exaggerates differences) and `noise` (the standard deviation of
        what is left).
        """
        if not self.dataset.answers or not self.raters:
            return pd.DataFrame(columns=raters.RATER_COLUMNS)
        return raters.rater_table(self.dataset.answers, self.raters)

    @cached_property
    def consensus(self) -> pd.DataFrame:
        """Each row's value by its raters, in the table's order. It needs annotators.

        The columns are `row`, `id` (if the table has ids), `consensus`, `deviation` and `answers`
        (the number of ratings). `deviation` is the standard error that the raters' noise leaves,
        and is largest where one more rating would help most. It does not count a bias that all the
        raters share, which can be much larger.
        """
        if not self.raters:
            raise InputError("A consensus needs annotators: answers, answer_columns or annotator.")
        known, is_open = self.known_values, np.isnan(self.known_values)
        values = np.where(is_open, self.raters.truth, known)
        return raters.consensus_table(self.dataset, values, self.raters.deviation * is_open)

    # The findings in words.

    @property
    def verdict_in_words(self) -> str:
        """Internal. The `verdict`."""
        return self.verdict

    @property
    def headline(self) -> str:
        """The sentence of `summary` that says how many values are wrong."""
        return value_sentences.headline(self)

    @property
    def explanation(self) -> str:
        """The part of `summary` that says what the estimate assumes, and what it cannot see."""
        if self.basis == "review":
            return review_sentences.assumption(self)
        return value_sentences.explanation(self)

    @property
    def suspects_sentence(self) -> str:
        """Internal. The part of `summary` that says how many rows are worth checking."""
        return value_sentences.suspects_sentence(self)

    @property
    def corrected_sentence(self) -> str:
        """Internal. The part of `summary` that describes the corrected table."""
        sources = self._sources[self.best_values != self.dataset.labels]
        return value_sentences.corrected_sentence(len(sources), int((sources == "model").sum()))

    @property
    def annotator_lines(self) -> list[str]:
        """Internal. The lines of `summary` on the raters, and on who stands out."""
        return list(raters.rater_lines(self.annotators, self.by_answers))

    # The parts that bnnoise itself uses.

    @cached_property
    def by_models(self) -> ValueEstimate:
        """Internal. Each row's probability of being wrong before any review."""
        expected = self.expectations.quantile(0.5)
        p_wrong = wrong_values.p_wrong_by_models(self, self.dataset.labels)
        return ValueEstimate(p_wrong, self._as_in_table(expected))

    @property
    def estimate(self) -> ValueEstimate:
        """Internal. The same after the review."""
        return (
            replace(self.by_models, p_wrong=self.belief.p_wrong) if self.belief else self.by_models
        )

    @cached_property
    def usual_range(self) -> tuple[np.ndarray, np.ndarray]:
        """Internal. The columns `low` and `high` of `rows`, by position."""
        low, high = (self.expectations.quantile(share) for share in (0.025, 0.975))
        # Ratings, for one, cannot leave their scale.
        if self.by_answers and self.dataset.answers:
            ratings = self.dataset.answers.labels
            low, high = np.clip([low, high], ratings.min(), ratings.max())
        return self._as_in_table(low), self._as_in_table(high)

    @cached_property
    def style(self) -> NumberStyle:
        """Internal. The way in which the table writes its target."""
        return self.original.number_style(self.dataset) or NumberStyle()

    @property
    def clues(self) -> RowFeatures:
        """Internal. The row features, from which a review learns which values are wrong."""
        if self.shared.clues is None:
            self.shared.clues = wrong_values.row_features(self)
        return self.shared.clues

    @cached_property
    def held_out(self) -> RowPosterior:
        """Internal. The row posterior of each answered row, learnt without its own answer."""
        return wrong_values.held_out(self)

    @cached_property
    def known_values(self) -> np.ndarray:
        """Internal. Each row's true value by a reviewer or a gold answer, or else NaN."""
        known, (rows, gold) = np.full(len(self.dataset), np.nan), gold_rows(self.dataset.answers)
        known[rows] = gold
        known[list(self.ledger.numbers)] = list(self.ledger.numbers.values())
        return known

    @cached_property
    def is_discarded(self) -> np.ndarray:
        """Internal. A mask of the values that are too surely wrong to keep, with no known truth."""
        p_wrong = self.estimate.p_wrong
        # A value that is only a little off is still closer to the truth than a model's.
        p_gross = self.expectations.p_gross(self.dataset.labels)
        discarded = (np.minimum(self.by_models.p_wrong, p_gross) >= SURELY_WRONG) & (p_wrong > 0.5)
        discarded &= self.verdict == "noisy" and not self.doubts and not self.by_answers
        discarded &= ~self.has_doubtful_cell
        relabelled = self.ledger.history.relabelled
        own = relabelled.index[relabelled["by_user"] & (relabelled.index < len(p_wrong))]
        discarded[own] = False
        answered = self.ledger.answered[0]
        discarded[answered] = p_wrong[answered] == 1
        return discarded & np.isnan(self.known_values)

    @cached_property
    def best_values(self) -> np.ndarray:
        """Internal. The values of `corrected`, by position."""
        values = self.raters.truth if self.raters and self.by_answers else self.dataset.labels
        values = np.where(self.is_discarded, self.estimate.suggested, values)
        return np.where(np.isnan(self.known_values), values, self.known_values)

    @property
    def best_values_doubt(self) -> np.ndarray:
        """Internal. The probability that each of those is wrong."""
        best, tolerance = self.best_values, self.ledger.history.tolerance
        assert tolerance is not None
        of_estimate = self.expectations.p_beyond(best, tolerance.margin(best))
        doubt = np.where(best == self.dataset.labels, self.estimate.p_wrong, of_estimate)
        return doubt * np.isnan(self.known_values)

    def most_in_doubt(self, ledger: Ledger, count: int, held: Collection[int] = ()) -> np.ndarray:
        """Internal. Return the rows to check next, in the order of `rows`.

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
        return self._free_rows(ledger, held)[:count]

    def with_ledger(self, ledger: Ledger) -> Self:
        """Internal. Return a new audit whose review is another one.

        Parameters
        ----------
        ledger : Ledger
            The review, which replaces this audit's own.

        Returns
        -------
        RegressionAudit
            The audit that has learnt from that review's answers.
        """
        has_answers = len(ledger.answered[0]) > 0
        belief = wrong_values.posterior_after(self, ledger) if has_answers else None
        return self._with_review(ledger, belief=belief)

    @cached_property
    def _sources(self) -> np.ndarray:
        is_given = (self.best_values == self.dataset.labels) & (not self.dataset.voted)
        sources = np.where(is_given, "given", "model").astype(object)
        sources[~np.isnan(self.known_values)] = "review"
        return sources

    def _as_in_table(self, values: np.ndarray) -> np.ndarray:
        """Round a model's values as the table's are, and keep a count or a price from below 0."""
        is_never_negative = (self.dataset.labels >= 0).all()
        return self.style.rounded(values.clip(0) if is_never_negative else values)

    def _own_figures(self) -> dict[str, Any]:
        return {"tolerance": self.tolerance, "explained": float(self.expectations.explained)}


AnyAudit: TypeAlias = Audit | RegressionAudit
