"""What the rest of a row says about one of its cells.

The answer is a *lift*: how many times more probable a value is in this row than in the column at
large. Several experts each give one, from sure to cautious, and are mixed as suits the column.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit, ndtr, ndtri

from bnnoise.cells.models.context import Context
from bnnoise.cells.models.forest import Forest
from bnnoise.cells.models.ranks import Ranks

_BINS, _MOST_CATEGORIES = 16, 30
# The experts' imagined neighbours, and the multiples of the neighbours' usual error.
_PSEUDO_COUNTS = np.array([0.02, 0.2, 2.0], np.float32)
_WIDTHS = np.array([0.35, 0.7, 1.4, 2.8], np.float32)
# A row's leaves overlap, so each tree adds fewer new neighbours than its leaf has rows.
_NEIGHBOURS_A_TREE = 2.0


class Prediction(NamedTuple):
    """For some rows, the `shares` of their `neighbours` that lie in each bin or category.

    For numbers, `centre` and `spread` are the expected normal score and its usual error.
    """

    shares: np.ndarray
    neighbours: np.ndarray
    centre: np.ndarray
    spread: np.ndarray

    def take(self, rows: np.ndarray) -> "Prediction":
        """Select rows."""
        return Prediction(*(part[rows] for part in self))


@dataclass(frozen=True, eq=False)
class Conditional:
    """A column's distribution given the other columns.

    `bins` holds the edges of the numbers' bins, or the codes of the categories that have a bin of
    their own. `figures` has what is averaged over neighbours: each training row's bin, and for
    numbers its linear error, its score, and the size of its final error. `beyond` has the shares of
    the column that lie below and above all its trusted numbers.
    """

    used_inputs: np.ndarray
    forest: Forest
    ranks: Ranks | None
    bins: np.ndarray
    bin_shares: np.ndarray
    figures: np.ndarray
    blend: np.ndarray
    least_spread: float
    beyond: tuple[float, float] = 0.0, 0.0

    @classmethod
    def of(
        cls,
        context: Context,
        index: int,
        inputs: np.ndarray,
        values: np.ndarray,
        trees: int,
        rng: np.random.Generator,
    ) -> Self:
        """Fit column `index` to the training rows' `inputs` and its own trusted `values`."""
        used = np.flatnonzero(np.isin(context.owners, context.ranking[index]))
        encoding, inputs, known = context.encodings[index], inputs[:, used], ~np.isnan(values)
        targets, places = encoding.inputs(values), np.arange(len(values))
        if encoding.ranks:
            bins = _edges(encoding.ranks)
        else:
            codes, counts = np.unique(values[known], return_counts=True)
            bins = np.sort(codes[np.argsort(-counts, kind="stable")[:_MOST_CATEGORIES]])
            targets = targets * np.sqrt(encoding.shares * (1 - encoding.shares) + 0.01)
        forest = Forest.of(inputs, targets, trees, rng)
        figures = np.eye(len(bins) + 1, dtype="f4")[_bin_of(values, bins, encoding.ranks)]
        shares = figures[known].mean(0)
        if not encoding.ranks:
            return cls(used, forest, None, bins, shares, figures, np.zeros(0), 0.0)

        scores, linear = np.nan_to_num(targets[:, 0]), forest.linear(inputs, places)[:, 0]
        nearby = forest.average(np.column_stack([scores - linear, scores]), inputs, places)[0]
        design = np.column_stack([linear, nearby, np.ones(len(values))])
        blend = _robust_regression(design[known], scores[known])
        errors = np.abs(scores - design @ blend)
        figures = np.column_stack([figures, scores - linear, scores, errors]).astype("f4")
        least_spread = 0.3 * float(errors[known].mean()) + 1e-3
        return cls(used, forest, encoding.ranks, bins, shares, figures, blend, least_spread)

    def predict(self, inputs: np.ndarray, places: np.ndarray) -> Prediction:
        """Predict rows from all their `inputs`. `places` are as `Forest` describes them."""
        inputs, count = inputs[:, self.used_inputs], len(self.bin_shares)
        found, trees = self.forest.average(self.figures, inputs, places)
        neighbours = (trees * _NEIGHBOURS_A_TREE).astype("f4")
        if not self.ranks:
            return Prediction(found, neighbours, *np.zeros((2, len(inputs))))
        linear = self.forest.linear(inputs, places)
        centre = np.hstack([linear, found[:, count:-1]]) @ self.blend[:-1] + self.blend[-1]
        spread = np.where(trees > 0, 0.7 * found[:, -1] + self.least_spread, 1)
        return Prediction(found[:, :count], neighbours, centre, spread)

    def lifts(self, predicted: Prediction, values: np.ndarray) -> np.ndarray:
        """Return each expert's lift of a value for each row, of shape (experts, rows)."""
        bins, neighbours = _bin_of(values, self.bins, self.ranks), predicted.neighbours
        found = neighbours * predicted.shares[np.arange(len(values)), bins]
        # A rare value is expected among no neighbours, so its absence says nothing.
        counts = _PSEUDO_COUNTS[:, None]
        lifts = (found + counts) / (neighbours * self.bin_shares[bins] + counts)
        if not self.ranks:
            return np.vstack([lifts, self._sharpened(predicted, bins), np.ones(len(values))])
        low, high = self.ranks.interval(values)
        widths = _WIDTHS[:, None] * predicted.spread
        start, end = ((ndtri(edge) - predicted.centre) / widths for edge in (low, high))
        # This is the logistic distribution's mass between the two, without losing digits.
        mass = expit(end) * expit(-start) * -np.expm1(start - end)
        # The numbers beyond an end all share that end's mass.
        below, above = values < self.ranks.ordered[0], values > self.ranks.ordered[-1]
        share = high - low + self.beyond[0] * below + self.beyond[1] * above
        return np.vstack([lifts, mass / share, np.ones(len(values))])

    def beside(self, given: np.ndarray) -> Self:
        """Return a copy that knows the column's `given` values, those that are not trusted too."""
        if not self.ranks:
            return self
        below, above = given < self.ranks.ordered[0], given > self.ranks.ordered[-1]
        return replace(self, beyond=(below.mean(), above.mean()))

    def expected(self, predicted: Prediction) -> np.ndarray:
        """Return each row's median number, or the code of its likeliest category."""
        if self.ranks:
            return self.ranks.at(ndtr(predicted.centre))
        return self.bins[predicted.shares[:, :-1].argmax(1)]

    def usual_range(self, predicted: Prediction) -> np.ndarray:
        """Return the numbers between which about nine in ten such rows lie, of shape (2, rows)."""
        assert self.ranks is not None
        return self.ranks.at(ndtr(predicted.centre + np.outer([-2.2, 2.2], predicted.spread)))

    def _sharpened(self, predicted: Prediction, bins: np.ndarray) -> np.ndarray:
        """Return the lift under squared shares, since a forest's own are often too timid."""
        neighbours = predicted.neighbours[:, None]
        lifts = (neighbours * predicted.shares + 0.2) / (neighbours * self.bin_shares + 0.2)
        return lifts[np.arange(len(bins)), bins] ** 2 / (lifts**2 @ self.bin_shares)


def _edges(ranks: Ranks) -> np.ndarray:
    """Return the edges of bins of about equal size. A very common number gets a bin of its own."""
    edges, counts = np.unique(ranks.at(np.arange(1, _BINS) / _BINS), return_counts=True)
    return np.union1d(edges, np.nextafter(edges[counts > 1], np.inf))


def _bin_of(values: np.ndarray, bins: np.ndarray, ranks: Ranks | None) -> np.ndarray:
    if ranks:
        return np.searchsorted(bins, values, "right")
    at = np.searchsorted(bins, values).clip(max=len(bins) - 1)
    return np.where(bins[at] == values, at, len(bins))


def _robust_regression(design: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Return the coefficients of about the least absolute error, by reweighted least squares."""
    weights = np.ones(len(target))
    for _ in range(4):
        weighted = design.T * weights
        ridge = 1e-6 * weights.sum() * np.eye(design.shape[1])
        coefficients = np.linalg.solve(weighted @ design + ridge, weighted @ target)
        errors = np.abs(target - design @ coefficients)
        weights = 1 / errors.clip(np.median(errors) + 1e-6)
    return coefficients
