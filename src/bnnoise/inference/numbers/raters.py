"""The consensus of raters who give numbers, each with a bias, a slope and a precision of their own.

    rating ~ N(bias + slope · truth, noise²),        truth ~ N(expected, spread²)

`expected` comes from the features, if there are any. The raters' parameters are drawn from common
distributions, whose widths are estimated too, so a rater with few ratings is taken to be like the
others. The average rating defines the scale: a bias that all raters share cannot be seen. The fit
is variational EM, on standardised values.
"""

from dataclasses import dataclass

import numpy as np

from bnnoise.data.annotations import Annotations
from bnnoise.inference.numbers.target_scale import TargetScale

_ROUNDS = 60
# A rating counts less only beyond this many deviations, as after a slip. Ratings are often
# lopsided, and a gradual discount would pull the consensus to one side.
_FARTHEST = 4.0
# A rater's variance is pooled with this many ratings of the average rater.
_POOLED_RATINGS = 10.0
_LEAST_VARIANCE = 1e-6


@dataclass(frozen=True)
class Raters:
    """The fitted model. `truth` and its `deviation` are by row, and the other arrays by rater.

    `bias` is at the target's centre, and has the standard error `bias_error`. `noise` is the
    standard deviation of a rater's errors, once the bias and the slope are taken out.
    """

    truth: np.ndarray
    deviation: np.ndarray
    bias: np.ndarray
    bias_error: np.ndarray
    slope: np.ndarray
    noise: np.ndarray

    def in_units(self, scale: TargetScale) -> "Raters":
        """Return the model in the target's unit, if it was fitted on values with this `scale`."""
        deviation, bias, bias_error, noise = (
            scale.spread * each for each in (self.deviation, self.bias, self.bias_error, self.noise)
        )
        return Raters(scale.restored(self.truth), deviation, bias, bias_error, self.slope, noise)


def fit_raters(
    answers: Annotations,
    ratings: np.ndarray,
    expected: np.ndarray | None = None,
    known: np.ndarray | None = None,
) -> Raters:
    """Fit the model to standardised `ratings`. `known` has the truth of some rows, and else NaN."""
    rows, raters, count = answers.rows, answers.annotators, len(answers.names)
    known = np.full(len(answers.per_row), np.nan) if known is None else known
    is_known = ~np.isnan(known)

    def by_rater(values: np.ndarray) -> np.ndarray:
        return np.bincount(raters, values, count)

    truth = np.where(is_known, known, np.bincount(rows, ratings) / answers.per_row)
    variance = np.where(is_known, 0, np.var(ratings - truth[rows]) / answers.per_row)
    noise_variances = np.full(count, np.var(ratings - truth[rows]) + _LEAST_VARIANCE)
    weights, widths = np.ones(len(ratings)), np.full(2, 0.1)
    for _ in range(_ROUNDS):
        # Each rater's line, as its distance from the bias 0 and the slope 1.
        t, precisions = truth[rows], weights / noise_variances[raters]
        squares = t**2 + variance[rows]
        moments = [by_rater(precisions * each) for each in (1, t, t, squares)]
        covariances = np.linalg.inv(np.stack(moments, -1).reshape(-1, 2, 2) + np.diag(1 / widths))
        pulls = by_rater(precisions * (ratings - t)), by_rater(precisions * (ratings * t - squares))
        offsets = (covariances @ np.stack(pulls, -1)[..., None])[..., 0]
        if not is_known.any():
            offsets -= np.average(offsets, axis=0, weights=answers.per_annotator)
        widths = (offsets**2 + covariances.diagonal(axis1=1, axis2=2)).mean(0) + _LEAST_VARIANCE
        bias, slope = offsets[:, 0], 1 + offsets[:, 1]

        errors = (ratings - bias[raters] - slope[raters] * t) ** 2
        errors += slope[raters] ** 2 * variance[rows] + covariances[raters, 0, 0]
        errors += covariances[raters, 1, 1] * squares
        pooled = _POOLED_RATINGS * np.mean(weights * errors) + _LEAST_VARIANCE
        noise_variances = (by_rater(weights * errors) + pooled) / (
            answers.per_annotator + _POOLED_RATINGS
        )
        weights = 1 / np.maximum(1, errors / noise_variances[raters] / _FARTHEST**2)

        mean, spread = _prior_of_truth(truth, variance, expected)
        precisions = slope[raters] * weights / noise_variances[raters]
        variance = 1 / (1 / spread + np.bincount(rows, precisions * slope[raters]))
        truth = variance * (
            mean / spread + np.bincount(rows, precisions * (ratings - bias[raters]))
        )
        truth, variance = np.where(is_known, known, truth), np.where(is_known, 0, variance)
    noise = np.sqrt(noise_variances)
    return Raters(truth, np.sqrt(variance), bias, np.sqrt(covariances[:, 0, 0]), slope, noise)


def raters_of_single_ratings(
    answers: Annotations, residuals: np.ndarray, weights: np.ndarray
) -> Raters:
    """Judge raters who never share a row, by the models' `residuals` on the rows that they rated.

    `weights` are the probabilities that those are ordinary. The noise includes what the models
    cannot predict, and `truth` is here each row's correction.
    """
    count, raters = len(answers.names), answers.annotators
    residuals, weights = residuals[answers.rows], weights[answers.rows] + 1e-9
    totals = np.bincount(raters, weights, count) + 1e-9
    means = np.bincount(raters, weights * residuals, count) / totals
    squares = weights * (residuals - means[raters]) ** 2
    pooled = squares.sum() / max(totals.sum() - count, 1) + _LEAST_VARIANCE
    variances = (np.bincount(raters, squares, count) + _POOLED_RATINGS * pooled) / (
        totals + _POOLED_RATINGS
    )
    means -= np.average(means, weights=totals)
    width = max(np.average(means**2 - variances / totals, weights=totals), _LEAST_VARIANCE)
    kept = width / (width + variances / totals)
    of_rows = raters[answers.starts]
    bias, noise = kept * means, np.sqrt(variances)
    return Raters(
        -bias[of_rows], noise[of_rows], bias, np.sqrt((1 - kept) * width), np.ones(count), noise
    )


def _prior_of_truth(
    truth: np.ndarray, variance: np.ndarray, expected: np.ndarray | None
) -> tuple[np.ndarray, float]:
    """Return the rows' prior means, on a line through `expected`, and the variance around them."""
    mean = np.full(len(truth), truth.mean())
    if expected is not None and expected.std() > 0:
        centred = expected - expected.mean()
        mean += centred * max(0.0, centred @ truth / (centred @ centred))
    return mean, float(np.mean((truth - mean) ** 2 + variance)) + _LEAST_VARIANCE
