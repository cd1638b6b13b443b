"""`Audit`, the result of an audit. It holds the parts, and the modules beside it compute."""

import warnings
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from bnnoise.audit import annotators, class_rates, corrections, learning, row_probabilities
from bnnoise.audit.base import NARROW, BaseAudit
from bnnoise.audit.corrections import WORTH_CHECKING
from bnnoise.audit.inputs.predictions import read_predictions
from bnnoise.audit.label_models import disagreement_warning
from bnnoise.audit.reasons.explain import explain
from bnnoise.audit.report import review_sentences, sentences
from bnnoise.audit.review import tables
from bnnoise.audit.review.ledger import Ledger
from bnnoise.audit.review.measurement import FEWEST_MEASURED
from bnnoise.audit.review.sheets import SampleInterval
from bnnoise.audit.shared import Shared
from bnnoise.audit.true_accuracy import audited_coverage, basis_of, in_sample_caution
from bnnoise.data.dataset import Dataset
from bnnoise.errors import BnnoiseWarning, InputError
from bnnoise.inference.crowd.consensus import Consensus
from bnnoise.inference.flips.estimate import Estimate
from bnnoise.inference.review.row_features import RowFeatures
from bnnoise.inference.review.row_posterior import WRONG, RowPosterior
from bnnoise.inference.review.survey import Interval


@dataclass(frozen=True, eq=False, repr=False)
class Audit(BaseAudit):
    """How many of a table's labels are wrong, which ones, and how certain that is.

    `audit_labels` and `load_audit` return one. Print it for a summary. Most work needs only
    these members:

    - Read the result: `verdict`, `noise_rate`, `rows` (most suspect first), `per_class` and
      `warnings`.
    - Review rows: `to_review` gives a sheet to fill in, and `with_answers` takes it back. Plan to
      review `budget` rows. Afterwards, `where` names the subgroups in which mistakes
      concentrate. `explain` and `similar` say why a row is suspect.
    - Wrong cells: `cells` lists them, and `gains` says whether to clean them or the labels first.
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
    def warnings(self) -> list[str]:
        """The reasons to be careful with this audit's figures, as sentences."""
        data = self.dataset
        found = [*data.warnings, *self.doubts]
        if self.basis == "model":
            found += sentences.model_warnings(data, self.estimate, self.by_answers)
        return [*found, *review_sentences.warnings(self)]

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

    # Using the result.

    @cached_property
    def corrected(self) -> pd.DataFrame:
        """Your table, in its own order, with each row's best label in the target column.

        Two columns are added: `given_label`, and `label_source`, which is `"given"`, `"review"`
        or `"model"`. Without a review or annotators, a label changes only if the verdict is
        `"noisy"` and the label is wrong with a probability of 90% or more. After `n` answers
        on rows like it, a row also changes if another class is more probable than its label by
        `0.8 · 20 / (20 + n)`. The models change no label that a suspect cell may explain.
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

    def _class_lines(self) -> list[str]:
        return list(sentences.class_lines(self.per_class)) if self.verdict == "noisy" else []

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
    def explanation(self) -> str:
        """The part of `summary` that says what the estimate assumes."""
        if self.basis == "review":
            return review_sentences.assumption(self)
        assumption = sentences.explanation(basis_of(self), self.probabilities)
        if self.verdict == "undetermined" and self.blind_spot:
            return f"{self.blind_spot} {assumption}"
        return assumption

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
    def annotator_lines(self) -> list[str]:
        """Internal. The lines of `summary` on the annotators' agreement, and on who stands out."""
        return annotators.annotator_lines(self)

    @cached_property
    def blind_spot(self) -> str | None:
        """Internal. A sentence on why it means little if the models find no noise, or `None`."""
        return None if self.by_answers else disagreement_warning(self.dataset, self.probabilities)

    # The parts that bnnoise itself uses.

    @property
    def heeds_answers(self) -> bool:
        """Internal. Whether a review or annotators inform `p_wrong`, besides the models."""
        return self.belief is not None or self.by_answers

    @property
    def by_models(self) -> Estimate:
        """Internal. The noise estimate as it was before any review."""
        return self.unreviewed or self.estimate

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
        order = self._free_rows(ledger, held)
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
        return self._with_review(
            ledger, estimate=estimate, unreviewed=self.by_models, belief=posterior
        )

    def _own_figures(self) -> dict[str, Any]:
        return {
            "classes": self.dataset.class_counts,
            "per_class": self.per_class,
            "confusion": self.confusion.round(2).to_dict("index"),
            "wrong_left": self.wrong_left._asdict(),
            "agreement": self.agreement._asdict() if self.agreement else None,
            "sampler": self.estimate.diagnostics.metrics() if self.estimate.diagnostics else None,
        }

    @property
    def _trusts_corrections(self) -> bool:
        return int(self.ledger.was_asked.sum()) >= FEWEST_MEASURED

    @cached_property
    def _best(self) -> tuple[np.ndarray, np.ndarray]:
        """Each row's best label, and the probability that this label is wrong."""
        return corrections.best_labels(self)
