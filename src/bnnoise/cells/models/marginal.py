"""The distribution of one column of numbers, whatever the other columns hold."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.ndimage import gaussian_filter1d

from bnnoise.cells.models.clusters import are_distrusted, bulk_range

_GRID_POINTS, _MOST_OF_ONE_VALUE = 512, 0.05
# The kernels' shares, and their widths beside the usual one. The wide one bridges a sparse tail.
_KERNELS = (0.7, 1), (0.3, 3)
# This share of the density is a Cauchy distribution, so that heavy tails are ordinary.
_TAIL_SHARE = 0.02
# A column's step is the largest power of ten of which this share of its numbers are multiples.
_ON_STEP, _DIGITS, _FEWEST_FOR_LARGE_STEP = 0.9, 12, 20
_POWERS = 10 ** np.arange(1, _DIGITS + 1)
_LEAST_OFF_STEP, _HALF_STEPS, _FEWEST_FIXED_DIGITS = 0.002, 0.1, 4
# A distrusted value still counts this much, so that no suspicion can confirm itself.
_LEAST_WEIGHT = 0.05


def last_place(numbers: np.ndarray) -> np.ndarray:
    """Return the place value of each number's last digit that is not 0, such as 0.1 for 37.5."""
    sizes = np.where(numbers == 0, 1e30, np.abs(numbers)).clip(1e-280, 1e280)
    finest = np.floor(np.log10(sizes)) - _DIGITS + 1
    digits = np.rint(sizes / 10.0**finest).astype(np.int64)
    return 10.0 ** (finest + (digits[:, None] % _POWERS == 0).sum(1))


@dataclass(frozen=True, eq=False)
class _Smooth:
    """A kernel density estimate, as its `heights` on a `grid`, mixed with a heavy-tailed density.

    `own_peak` is what one number adds to the estimate at its own place.
    """

    grid: np.ndarray
    heights: np.ndarray
    own_peak: float
    centre: float
    spread: float

    @classmethod
    def of(cls, points: np.ndarray, weights: np.ndarray, least_spread: float) -> Self:
        shares = [0.001, 0.05, 0.25, 0.5, 0.75, 0.95, 0.999]
        least, low, lower, centre, upper, high, most = np.quantile(
            points, shares, weights=weights, method="inverted_cdf"
        )
        # The divisors turn these ranges into a normal distribution's standard deviation.
        spread = max((high - low) / 3.3, least_spread, 1e-9)
        width = max(0.5 * spread, (upper - lower) / 1.35) * weights.sum() ** -0.2
        edges, gap = np.linspace(least - 9 * width, most + 9 * width, _GRID_POINTS, retstep=True)
        counts = np.histogram(points, edges, weights=weights)[0] / (gap * weights.sum())
        heights, own_peak = np.zeros(len(counts)), 0.0
        for share, times in _KERNELS:
            deviation = times * max(width, gap)
            heights += share * gaussian_filter1d(counts, deviation / gap, mode="constant")
            own_peak += share / (np.sqrt(2 * np.pi) * deviation * weights.sum())
        return cls(edges[1:] - gap / 2, heights, own_peak, centre, spread)

    def density(self, points: np.ndarray, own: np.ndarray | float) -> np.ndarray:
        near = np.interp(points, self.grid, self.heights, 0, 0) - own * self.own_peak
        cauchy = 1 / (np.pi * self.spread * (1 + ((points - self.centre) / self.spread) ** 2))
        return (1 - _TAIL_SHARE) * near.clip(0) + _TAIL_SHARE * cauchy


@dataclass(frozen=True, eq=False)
class Marginal:
    """The probability that a right cell of a column is written as a given number.

    A cell either repeats one of the `distinct` values, or is drawn from a smooth density and
    written to the column's `step`. A share `off_step` of the cells has more digits than that. The
    density is on a scale that is linear within `knee` of `origin`, and logarithmic beyond. `cells`
    has how often each distinct value occurs, and `counts` how often it is taken to be right. The
    numbers outside the range `bulk` stand apart.
    """

    origin: float
    knee: float
    step: float
    off_step: float
    distinct: np.ndarray
    counts: np.ndarray
    cells: np.ndarray
    repeat_share: float
    smooth: _Smooth
    bulk: tuple[float, float]

    @classmethod
    def of(cls, numbers: np.ndarray, is_doubted: np.ndarray, is_date: bool) -> Self:
        """Fit the distribution. Doubted numbers count less if they stand apart, or are off step."""
        origin = float(np.median(numbers)) if is_date else 0.0
        sizes = np.abs(numbers - origin)
        sizes = sizes[sizes > 0] if sizes.any() else np.ones(1)
        is_signed = (numbers < origin).mean() > 0.1 and (numbers > origin).mean() > 0.1
        knee = float(np.quantile(sizes, 0.9) if is_signed else np.quantile(sizes, 0.1) / 4)
        scaled = np.arcsinh((numbers - origin) / knee)
        places = last_place(numbers)
        step = _step(numbers, places)
        bulk, weights = bulk_range(numbers, scaled, step), np.ones(len(numbers))
        weights[are_distrusted(numbers, bulk, is_doubted)] = _LEAST_WEIGHT
        is_off_step = places < step / 2
        off_step = max(_LEAST_OFF_STEP, float(np.mean(is_off_step * np.where(is_doubted, 0.2, 1))))
        if _has_fixed_digits(numbers, places):
            off_step = 1.0
        distinct, which = np.unique(numbers, return_inverse=True)
        counts, cells = np.bincount(which, weights), np.bincount(which)

        # A value that fills many cells, such as 0, says little about where the others lie.
        smooth = _Smooth.of(
            scaled,
            weights / np.maximum(1, counts[which] / (_MOST_OF_ONE_VALUE * counts.sum())),
            least_spread=step / np.hypot(knee, np.median(sizes)),
        )
        # Good and Turing's estimate of how often a value has been seen before, with a margin.
        seen_before = float(np.average(counts[which] - weights > 0.5, weights=weights))
        repeat_share = 0.001 + 0.9 * seen_before**2
        return cls(
            origin, knee, step, off_step, distinct, counts, cells, repeat_share, smooth, bulk
        )

    def density(self, numbers: np.ndarray, own: np.ndarray | float = 0.0) -> np.ndarray:
        """Return the smooth density, without each number's `own` weight in the fit."""
        scaled, slope = self._scaled(numbers)
        return self.smooth.density(scaled, own) * slope

    def probability(self, numbers: np.ndarray, own: np.ndarray | float = 0.0) -> np.ndarray:
        """Return the probability of these very numbers, without their `own` weight in the fit."""
        repeats = (self._look_up(self.counts, numbers) - own).clip(0)
        width = self.resolution(numbers)
        new = (self.density(numbers, own) * width).clip(max=1)
        # People often write half a step, such as 37.5 hours, where they write no other fraction.
        is_half = np.isclose(np.abs(numbers) / self.step % 1, 0.5)
        off_step = self.off_step + _HALF_STEPS * is_half * (self.off_step < 1)
        new *= np.where(width < self.step / 2, off_step, 1)
        # One or two other cells with the same odd value may share its mistake.
        seen = repeats * np.minimum(1, repeats / 3) / self.counts.sum()
        # In a sparse tail every value is new, however often the others repeat.
        is_filled = -np.expm1(-new * self.counts.sum() / 3)
        return self.repeat_share * seen + (1 - self.repeat_share * is_filled) * new + 1e-300

    def of_any_number(self, numbers: np.ndarray) -> np.ndarray:
        """Return the probability of these numbers in a cell that could hold anything."""
        scaled, slope = self._scaled(numbers)
        reach = max(2.0, 5 * self.smooth.spread)
        density = slope / (np.pi * reach * (1 + ((scaled - self.smooth.centre) / reach) ** 2))
        width = self.resolution(numbers)
        # Numbers that could be anything do not hit the same value again and again.
        density /= self._look_up(self.cells, numbers).clip(1) ** 2
        return (density * width).clip(max=1) * np.where(
            width < self.step / 2, max(0.05, self.off_step), 1
        )

    def resolution(self, numbers: np.ndarray) -> np.ndarray:
        """Return the step to which each number is written: the column's, or its own if finer."""
        steps, found = numbers / self.step, np.full(len(numbers), self.step)
        is_finer = np.abs(steps - steps.round()) > 1e-11 * np.abs(steps)
        found[is_finer] = last_place(numbers[is_finer]).clip(max=self.step)
        return found

    def is_within_reach(self, numbers: np.ndarray) -> np.ndarray:
        """Return a mask of the numbers that lie among the column's bulk, or not far beyond it."""
        ends = self._scaled(np.array(self.bulk))[0] + [-self.smooth.spread, self.smooth.spread]
        low, high = self.origin + self.knee * np.sinh(ends)
        return (numbers >= low) & (numbers <= high)

    def rounded(self, numbers: np.ndarray) -> np.ndarray:
        """Round numbers to the column's step."""
        return numbers.round(-round(np.log10(self.step))) + 0.0

    def own_weight(self, numbers: np.ndarray) -> np.ndarray:
        """Return the most that each of the fitted numbers can have counted."""
        return self._look_up(self.counts, numbers).clip(max=1)

    def _look_up(self, of_distinct: np.ndarray, numbers: np.ndarray) -> np.ndarray:
        at = np.searchsorted(self.distinct, numbers).clip(max=len(self.distinct) - 1)
        return np.where(self.distinct[at] == numbers, of_distinct[at], 0)

    def _scaled(self, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        shifted = numbers - self.origin
        return np.arcsinh(shifted / self.knee), 1 / np.hypot(shifted, self.knee)


def _step(numbers: np.ndarray, places: np.ndarray) -> float:
    """Return the step to which most numbers are written. A few round ones prove no large step."""
    if not numbers.any():
        return 1.0
    step = float(np.quantile(places[numbers != 0], 1 - _ON_STEP, method="lower"))
    return step if len(np.unique(numbers)) >= _FEWEST_FOR_LARGE_STEP else min(step, 1.0)


def _has_fixed_digits(numbers: np.ndarray, places: np.ndarray) -> bool:
    """Tell whether numbers are written to so many significant digits, and not to a step."""
    digits = np.log10(np.abs(numbers[numbers != 0]) / places[numbers != 0] + 0.5).astype(int) + 1
    counts = np.bincount(digits, minlength=1)
    return bool(counts.argmax() >= _FEWEST_FIXED_DIGITS and counts.max() > 0.7 * counts.sum())
