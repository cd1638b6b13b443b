"""Numbers that stand apart from their column, and must not vouch for each other.

Many cells in another unit form a cluster, in which each looks ordinary. But a column may also have
two kinds of right values. So a large cluster is distrusted only if it is the rest, converted.
"""

import numpy as np

from bnnoise.cells.models.units import CONVERSIONS

_LARGEST_MINORITY, _LEAST_GAP, _GAP_IN_SPREADS, _GAP_IN_STEPS = 0.35, 0.3, 1.5, 4
_SMALL_SHARE, _FEWEST_VALUES = 0.02, 12
# Kolmogorov and Smirnov's critical value at 1%, and a distance that always counts as small.
_CRITICAL, _SMALL_DISTANCE = 1.63, 0.08


def bulk_range(numbers: np.ndarray, scaled: np.ndarray, step: float) -> tuple[float, float]:
    """Return the ends of a column's bulk, beyond which lies a wide gap in the `scaled` numbers."""
    numbers, scaled = np.sort(numbers), np.sort(scaled)
    low, high = np.quantile(scaled, [_LARGEST_MINORITY, 1 - _LARGEST_MINORITY])
    if high == low:
        return numbers[0], numbers[-1]
    # The middle 30% of a normal distribution are 0.77 standard deviations wide.
    gaps = np.diff(scaled) > max(_LEAST_GAP, _GAP_IN_SPREADS * (high - low) / 0.77)
    gaps &= np.diff(numbers) > _GAP_IN_STEPS * step
    first = numbers[1:][gaps & (scaled[1:] <= low)].max(initial=numbers[0])
    return first, numbers[:-1][gaps & (scaled[:-1] >= high)].min(initial=numbers[-1])


def are_distrusted(
    numbers: np.ndarray, bulk: tuple[float, float], is_doubted: np.ndarray
) -> np.ndarray:
    """Return a mask of the numbers on each side of the `bulk` that are doubted as a whole."""
    sides, found = (numbers < bulk[0], numbers > bulk[1]), np.zeros(len(numbers), bool)
    usual = np.sort(numbers[~sides[0] & ~sides[1]])
    is_coarse = len(np.unique(usual)) < _FEWEST_VALUES
    for is_apart in sides:
        cluster = numbers[is_apart]
        if is_doubted[is_apart].sum() <= len(cluster) / 2:
            continue
        # Among a few fixed values, such as doses, any that recurs is one more of them.
        if is_coarse and len(np.unique(cluster)) <= len(cluster) / 2:
            continue
        is_small = len(cluster) <= _SMALL_SHARE * len(numbers)
        if is_small or _is_converted(np.sort(cluster), usual):
            found |= is_apart
    return found


def _is_converted(cluster: np.ndarray, usual: np.ndarray) -> bool:
    """Tell whether some conversion gives the sorted `cluster` the distribution of `usual`."""
    limit = max(_SMALL_DISTANCE, _CRITICAL * np.sqrt(1 / len(cluster) + 1 / len(usual)))
    shares = np.arange(len(cluster) + 1) / len(cluster)
    for conversion in CONVERSIONS:
        right = conversion.apply(cluster)
        # The margin lets a number that was rounded count as the one beside it.
        margin = 0.005 * np.abs(right)
        up_to = np.searchsorted(usual, right + margin, "right") / len(usual)
        below = np.searchsorted(usual, right - margin, "left") / len(usual)
        if max((shares[1:] - up_to).max(), (below - shares[:-1]).max()) <= limit:
            return True
    return False
