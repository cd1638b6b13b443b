"""The row posterior: what a review's answers say about the label of every row."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logit
from threadpoolctl import threadpool_limits

from bnnoise.inference.review.row_features import RowFeatures
from bnnoise.inference.review.row_model import WRONG, RowModel

_CHUNK_CELLS, _CHUNK_ROWS = 2_000_000, 50_000
_FOLDS = 10
_FIRST_LEAD, _HALVING_ANSWERS = 0.8, 20
_BANDWIDTH, _ANSWERS_FOR_HALF_TRUST, _GRID_POINTS = 0.5, 3, 200


class MeasuredRows(NamedTuple):
    """Some `rows`, whose share of wrong labels is known to lie between `low` and `high`."""

    rows: np.ndarray
    low: float
    high: float


@dataclass(frozen=True)
class RowPosterior:
    """Each row's probability of being wrong and its likeliest other class, by (7) and (8).

    Attributes
    ----------
    p_wrong : ndarray of shape (rows,)
        The probability that the label is wrong.
    rival : ndarray of shape (rows,)
        The likeliest class other than the given one.
    rival_share : ndarray of shape (rows,)
        The probability of that class, if the label is wrong.
    counts : ndarray of shape (classes, classes)
        The expected number of rows of each true class (row) and given label (column).
    guesses : ndarray of shape (rows,) or None
        The probabilities by which to sample rows. Where few answers speak for a row, they keep
        more doubt than `p_wrong`, so that no row can hide.
    support : ndarray of shape (rows,) or None
        The number of answers that speak for each row.
    without_picked : RowPosterior or None
        The posterior that leaves out what hand-picked rows teach, if there are any.
    """

    p_wrong: np.ndarray
    rival: np.ndarray
    rival_share: np.ndarray
    counts: np.ndarray
    guesses: np.ndarray | None = None
    support: np.ndarray | None = None
    without_picked: "RowPosterior | None" = None

    @classmethod
    def learnt(
        cls,
        row_features: RowFeatures,
        rows: np.ndarray,
        answers: np.ndarray,
        measured: Sequence[MeasuredRows] = (),
        was_asked: np.ndarray | None = None,
        when_asked: RowFeatures | None = None,
        is_wrong: np.ndarray | None = None,
    ) -> Self:
        """Learn from the `answers` for some `rows`, and return the posterior of all rows.

        Each answer is a class or `WRONG`. `measured` are the parts of the table whose share of
        wrong labels is known. Without any, the answers move only the rows that are like their own.
        `was_asked` masks the answers whose rows bnnoise picked; the others can reorder the rows,
        but say nothing of how many are wrong. `when_asked` has the features under the labels that
        the reviewers saw, if the user has corrected some since. `is_wrong` says which of the rows
        are wrong today, where the answers do not show that.
        """
        seen = when_asked or row_features
        was_asked = np.ones(len(rows), bool) if was_asked is None else was_asked
        free = np.setdiff1d(np.arange(len(row_features.labels)), rows, assume_unique=True)
        model = _fit(seen, rows[was_asked], answers[was_asked])
        learnt = _chances(model, row_features)
        support = _answers_on_rows_alike(row_features.first_guess, seen, rows[was_asked])
        p_wrong = guesses = learnt.copy()
        if not measured:
            # Where a label is nearly sure to be right or wrong, each answer says less.
            between = (learnt + row_features.p_wrong) / 2
            information = support * 4 * between * (1 - between)
            trust = information / (information + _ANSWERS_FOR_HALF_TRUST)
            p_wrong = trust * learnt + (1 - trust) * row_features.p_wrong
            guesses = trust * learnt + (1 - trust) * row_features.first_guess
        p_wrong[rows] = answers != row_features.labels[rows] if is_wrong is None else is_wrong
        for part in measured:
            _shift_mean_into(p_wrong, part, np.intersect1d(part.rows, free, assume_unique=True))
        by_asked = cls._of(row_features, p_wrong, model, rows, answers)
        if was_asked.all():
            return replace(by_asked, guesses=guesses, support=support)

        model = _fit(seen, rows, answers, ~was_asked)
        tilt = _log_odds(_chances(model, row_features)) - _log_odds(learnt)
        tilted = p_wrong.copy()
        tilted[free] = _with_sum(_log_odds(p_wrong[free]) + tilt[free], p_wrong[free].sum())
        by_all = cls._of(row_features, tilted, model, rows, answers)
        return replace(by_all, guesses=guesses, support=support, without_picked=by_asked)

    @classmethod
    def _of(
        cls,
        row_features: RowFeatures,
        p_wrong: np.ndarray,
        model: RowModel,
        rows: np.ndarray,
        answers: np.ndarray,
    ) -> Self:
        """Complete `p_wrong` with the classes that the wrong labels stand for."""
        named = np.full(len(p_wrong), WRONG)
        named[rows] = np.where(answers == row_features.labels[rows], WRONG, answers)
        rivals, shares = [], []
        counts = np.diag(np.bincount(row_features.labels, 1 - p_wrong, row_features.classes))
        for part in _chunks(row_features):
            if_wrong = model.if_wrong(row_features, part)
            known = named[part] != WRONG
            if_wrong[:, known] = np.arange(row_features.classes)[:, None] == named[part][known]
            rivals.append(if_wrong.argmax(0))
            shares.append(if_wrong.max(0))
            np.add.at(counts.T, row_features.labels[part], (if_wrong * p_wrong[part]).T)
        return cls(p_wrong, np.concatenate(rivals), np.concatenate(shares), counts)

    @classmethod
    def held_out(
        cls,
        row_features: RowFeatures,
        rows: np.ndarray,
        answers: np.ndarray,
        was_asked: np.ndarray | None = None,
    ) -> Self:
        """Return the posterior of the answered `rows` alone, by ten-fold cross-validation.

        Here `counts` has the shape (classes, rows), and holds the probability that a row's label is
        wrong and that its true class is that one.
        """
        p_wrong, if_wrong = np.empty(len(rows)), np.empty((row_features.classes, len(rows)))
        folds = np.arange(len(rows)) % _FOLDS
        with threadpool_limits(1):
            for held in (folds == fold for fold in np.unique(folds)):
                taught = ~held if was_asked is None else ~held & was_asked
                model = RowModel.fit(row_features, rows[taught], answers[taught])
                p_wrong[held] = model.p_wrong(row_features, rows[held])
                if_wrong[:, held] = model.if_wrong(row_features, rows[held])
        asked = rows if was_asked is None else rows[was_asked]
        support = _answers_on_rows_alike(row_features.first_guess[rows], row_features, asked)
        counts = if_wrong * p_wrong
        return cls(p_wrong, if_wrong.argmax(0), if_wrong.max(0), counts, support=support)

    def counts_at(self, rate: float) -> np.ndarray:
        """Return `counts`, with the wrong labels scaled to the share `rate` of the rows."""
        given = self.counts.sum(0)
        wrong = self.counts * (1 - np.eye(len(self.counts)))
        wrong *= rate * given.sum() / max(wrong.sum(), 1e-9)
        wrong *= np.minimum(1, given / np.maximum(wrong.sum(0), 1e-9))
        return wrong + np.diag(given - wrong.sum(0))

    @property
    def lead(self) -> np.ndarray:
        """The rival's probability less that of the given label, for each row."""
        return self.p_wrong * self.rival_share - (1 - self.p_wrong)

    def best_labels(
        self,
        labels: np.ndarray,
        answers: int,
        overruled: np.ndarray | bool = False,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's best label, and the probability that this label is wrong.

        A label changes if its rival leads by more than 0.8 · 20 / (20 + n), where n is its
        `support`, or else all the `answers`. Where annotators or the models alone had `overruled`
        the label before the review, it is the label that must lead by that much to stay.
        Hand-picked rows change no other row's label.
        """
        judge = self.without_picked or self
        support = answers if self.support is None else self.support
        needed = _FIRST_LEAD * _HALVING_ANSWERS / (_HALVING_ANSWERS + support)
        # Without a single answer to go by, a row stays as it was before the review.
        margin = np.where(np.less(support, 1), 1, needed)
        changed = judge.lead > np.where(overruled, -margin, margin)
        changed &= self.p_wrong > 0
        changed |= self.p_wrong == 1
        share = np.where(judge.rival == self.rival, self.rival_share, judge.rival_share)
        doubt = np.where(changed, 1 - self.p_wrong * share, self.p_wrong)
        return np.where(changed, judge.rival, labels), doubt


def _fit(
    row_features: RowFeatures,
    rows: np.ndarray,
    answers: np.ndarray,
    hand_picked: np.ndarray | None = None,
) -> RowModel:
    with threadpool_limits(1):
        return RowModel.fit(row_features, rows, answers, hand_picked)


def _chunks(row_features: RowFeatures) -> list[np.ndarray]:
    count = len(row_features.labels)
    chunk_rows = min(_CHUNK_ROWS, _CHUNK_CELLS // row_features.classes)
    return np.array_split(np.arange(count), math.ceil(count / chunk_rows))


def _chances(model: RowModel, row_features: RowFeatures) -> np.ndarray:
    with threadpool_limits(1):
        return np.concatenate([model.p_wrong(row_features, at) for at in _chunks(row_features)])


def _answers_on_rows_alike(guesses: np.ndarray, seen: RowFeatures, rows: np.ndarray) -> np.ndarray:
    """Count, for each first guess, the answered `rows` that were about as suspect.

    This is a kernel density estimate on the scale of log-odds, in which an equal row counts as 1.
    """
    if not len(guesses):
        return guesses
    log_odds = logit(guesses)
    grid = np.linspace(log_odds.min(), log_odds.max(), _GRID_POINTS)
    distances = (grid[:, None] - logit(seen.first_guess[rows])) / _BANDWIDTH
    return np.interp(log_odds, grid, np.exp(-(distances**2) / 2).sum(1))


def _log_odds(p: np.ndarray) -> np.ndarray:
    return logit(p.clip(1e-9, 1 - 1e-9))


def _with_sum(log_odds: np.ndarray, wanted: float) -> np.ndarray:
    """Return the probabilities whose log-odds are shifted alike, so that they have that sum."""
    if not len(log_odds):
        return log_odds
    wanted = np.clip(wanted, 1e-3, len(log_odds) - 1e-3)
    shift = brentq(lambda by: expit(log_odds + by).sum() - wanted, -80, 80, xtol=1e-4)
    return expit(log_odds + shift).clip(max=1 - 1e-9)


def _shift_mean_into(p_wrong: np.ndarray, part: MeasuredRows, free: np.ndarray) -> None:
    """Shift the `free` rows in place, just enough to bring the part's mean into its interval."""
    mean = p_wrong[part.rows].mean()
    surplus = (mean - np.clip(mean, part.low, part.high)) * len(part.rows)
    if abs(surplus) > 1e-6:
        p_wrong[free] = _with_sum(_log_odds(p_wrong[free]), p_wrong[free].sum() - surplus)
