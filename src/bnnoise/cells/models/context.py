"""The rows as the models see them: a matrix in which blank and suspect cells are filled in."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from bnnoise.cells.columns import Column
from bnnoise.cells.models.ranks import Ranks

MOST_INDICATORS = 12
_MOST_PREDICTORS, _FILLING_ROUNDS = 24, 3
_DEGREES = 5
_MOST_SOLVED_NUMBERS = 4_000_000


@dataclass(frozen=True, eq=False)
class Encoding:
    """A column's inputs: the normal scores of numbers, or indicators of the common categories."""

    ranks: Ranks | None
    common: np.ndarray
    shares: np.ndarray

    @classmethod
    def of(cls, column: Column, values: np.ndarray) -> Self:
        """Fit the encoding to the trusted `values` of a column, without NaN."""
        if column.numbers is not None:
            return cls(Ranks(np.sort(values)), np.zeros(1), np.zeros(1))
        codes, counts = np.unique(values, return_counts=True)
        order = np.argsort(-counts, kind="stable")[: 1 if len(codes) == 2 else MOST_INDICATORS]
        return cls(None, codes[order], counts[order] / len(values))

    def inputs(self, values: np.ndarray) -> np.ndarray:
        """Return inputs of about unit variance, of shape (rows, inputs), with NaN for NaN."""
        if self.ranks:
            return self.ranks.scores(values)[:, None]
        centred = (values[:, None] == self.common) - self.shares
        scaled = centred / np.sqrt(self.shares * (1 - self.shares) + 0.01)
        return np.where(np.isnan(values)[:, None], np.nan, scaled)


@dataclass(frozen=True, eq=False)
class Context:
    """The inputs of all columns, and how they depend on each other.

    `owners` gives each input's column. `precision` is the inverse of the inputs' covariance, and
    `ranking[j]` has the columns from which column `j` is predicted, the closest first.
    """

    encodings: list[Encoding]
    owners: np.ndarray
    means: np.ndarray
    covariance: np.ndarray
    precision: np.ndarray
    ranking: np.ndarray

    @classmethod
    def of(cls, columns: list[Column], values: np.ndarray) -> Self:
        """Fit the context to trusted `values` of shape (rows, columns)."""
        pairs = zip(columns, values.T, strict=True)
        encodings = [Encoding.of(column, cells[~np.isnan(cells)]) for column, cells in pairs]
        owners = np.repeat(np.arange(len(columns)), [len(each.common) for each in encodings])
        inputs = _encoded(encodings, values)
        means = np.nanmean(inputs, axis=0)
        inputs -= means
        filled = np.nan_to_num(inputs)
        # The ridge keeps many inputs on few rows from explaining each other by chance.
        ridge = np.eye(len(owners)) * (1e-3 + (len(owners) / len(values)) ** 2)
        for _ in range(_FILLING_ROUNDS if np.isnan(inputs).any() else 1):
            covariance = filled.T @ filled / len(filled)
            precision = np.linalg.inv(covariance + ridge)
            filled = _filled(inputs, precision)
        ranking = _predictors(covariance, precision, owners)
        return cls(encodings, owners, means, covariance + ridge, precision, ranking)

    def inputs(self, values: np.ndarray, is_hidden: np.ndarray | bool = False) -> np.ndarray:
        """Encode rows. A blank or hidden cell gets what a Gaussian expects from its row."""
        return self.filled(_encoded(self.encodings, np.where(is_hidden, np.nan, values)))

    def filled(self, inputs: np.ndarray, is_hidden: np.ndarray | None = None) -> np.ndarray:
        """Do the same for rows that are encoded already, whose blank cells must be hidden too."""
        centred = inputs - self.means
        if is_hidden is not None:
            centred[is_hidden[:, self.owners]] = np.nan
        return (_filled(centred, self.precision) + self.means).astype(np.float32)

    def surprise(self, inputs: np.ndarray) -> np.ndarray:
        """Return, for each cell, the log of how much likelier its row is if that cell is misplaced.

        This takes the rows for multivariate Student's t. That is crude, but unlike the columns' own
        models it is one joint distribution, and so can tell a culprit from the cells it affects.
        """
        centred = inputs - self.means
        pulls = centred @ self.precision
        total = _DEGREES + (centred * pulls).sum(1)
        found = np.empty((len(inputs), len(self.encodings)))
        for index in range(len(self.encodings)):
            own = np.flatnonzero(self.owners == index)
            precision, covariance = (m[np.ix_(own, own)] for m in (self.precision, self.covariance))
            explained = _squared_length(pulls[:, own], precision)
            gain = -(_DEGREES + len(self.owners)) * np.log1p(-explained / total)
            cost = _squared_length(centred[:, own], covariance)
            found[:, index] = (gain - cost - np.linalg.slogdet(precision @ covariance)[1]) / 2
        return found

    @cached_property
    def are_related(self) -> np.ndarray:
        """A mask of the pairs of columns in which either is predicted from the other."""
        predicts = np.zeros((len(self.ranking),) * 2, bool)
        np.put_along_axis(predicts, self.ranking, True, axis=1)
        return predicts | predicts.T

    def is_highest(self, scores: np.ndarray) -> np.ndarray:
        """Return a mask of the cells that score higher than all related cells in their row."""
        # Equal scores go to the first column.
        untied = scores - 1e-9 * np.arange(scores.shape[1])
        highest = [untied[:, related].max(1, initial=-np.inf) for related in self.are_related]
        return untied > np.transpose(highest)


def _squared_length(vectors: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    return (vectors @ np.linalg.inv(matrix) * vectors).sum(1)


def _encoded(encodings: list[Encoding], values: np.ndarray) -> np.ndarray:
    return np.hstack([each.inputs(cells) for each, cells in zip(encodings, values.T, strict=True)])


def _filled(inputs: np.ndarray, precision: np.ndarray) -> np.ndarray:
    """Replace NaN by the conditional mean. Rows with equally many are solved together."""
    is_hidden, filled = np.isnan(inputs), np.nan_to_num(inputs)
    counts = is_hidden.sum(1)
    for count in np.unique(counts[counts > 0]):
        alike = np.flatnonzero(counts == count)
        for rows in np.array_split(alike, 1 + len(alike) * count**2 // _MOST_SOLVED_NUMBERS):
            hidden = np.nonzero(is_hidden[rows])[1].reshape(len(rows), count)
            pull = np.take_along_axis(filled[rows] @ precision, hidden, axis=1)
            blocks = precision[hidden[:, :, None], hidden[:, None, :]]
            filled[rows[:, None], hidden] = -np.linalg.solve(blocks, pull[:, :, None])[:, :, 0]
    return filled


def _predictors(covariance: np.ndarray, precision: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """Choose each column's predictors by their plain and partial correlations with it.

    Their number is bounded, so that the time grows linearly with the columns.
    """
    starts = np.flatnonzero(np.diff(owners, prepend=-1))
    strength = np.zeros((len(starts), len(starts)))
    for matrix in (covariance, precision):
        sizes = np.sqrt(np.diag(matrix)) + 1e-9
        correlations = np.abs(matrix) / sizes / sizes[:, None]
        strength += np.maximum.reduceat(np.maximum.reduceat(correlations, starts), starts, axis=1)
    np.fill_diagonal(strength, -1)
    return np.argsort(-strength, axis=1, kind="stable")[:, : min(_MOST_PREDICTORS, len(starts) - 1)]
