"""How each column of a new batch differs from the training table's.

A difference counts as a change only if it is too large for chance and large enough to matter. All
tests of a batch together raise a false alarm at most once in a hundred batches.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import kolmogorov
from scipy.stats import hypergeom

from bnnoise.cells.models.units import CONVERSIONS
from bnnoise.cells.written import quote
from bnnoise.data.columns.numeric_target import short_number
from bnnoise.data.notes import abridge
from bnnoise.data.schema import Schema
from bnnoise.model.profile import ColumnProfile, Distribution, Profile, are_blank

FALSE_ALARMS, _TESTS_A_COLUMN = 0.01, 4
_FEWEST_CELLS = 5
# Shares and distributions must move this far. What the training rows never had needs less.
_LEAST_SHIFT, _LEAST_NOVELTY = 0.1, 0.03
_RANGE_SHARE = 0.005
# A conversion is named if it leaves no more than this part of the distance.
_LEFT_BY_CONVERSION = 1 / 3

Change = Literal["", "blanks", "unit", "categories", "range", "shift", "unfamiliar"]


class Finding(NamedTuple):
    """The kind of a column's `change`, which is empty if there is none, and a sentence on it."""

    column: str
    change: Change
    description: str


@dataclass(frozen=True)
class Tests:
    """The tests of one batch, each at the level `risk`. `independence` is that of `Profile`."""

    risk: float
    independence: float

    def share_rose(self, before: float, of: int, now: float, of_now: int, least: float) -> bool:
        """Tell by Fisher's test whether `now` in `of_now` is more than `before` in `of`."""
        if now < _FEWEST_CELLS or now / of_now - before / max(1, of) < least:
            return False
        before, of, now, of_now = np.ceil(np.array([before, of, now, of_now]) * self.independence)
        return bool(hypergeom.sf(now - 1, of + of_now, before + now, of_now) < self.risk)

    def share_moved(self, before: float, of: int, now: float, of_now: int) -> bool:
        """Tell whether a share has clearly risen or fallen."""
        return self.share_rose(before, of, now, of_now, _LEAST_SHIFT) or self.share_rose(
            of - before, of, of_now - now, of_now, _LEAST_SHIFT
        )

    def is_far(self, distance: float, count: int, count_now: int) -> bool:
        """Tell whether Kolmogorov and Smirnov's distance between two samples is clear."""
        size = self.independence * count * count_now / (count + count_now)
        return distance >= _LEAST_SHIFT and bool(kolmogorov(np.sqrt(size) * distance) < self.risk)


def tests_for(profile: Profile) -> Tests:
    """Return tests that share the risk of a false alarm among a table's columns."""
    return Tests(FALSE_ALARMS / (_TESTS_A_COLUMN * len(profile.columns)), profile.independence)


def compare_columns(profile: Profile, schema: Schema, features: pd.DataFrame) -> list[Finding]:
    """Return a finding for each column. If it changed in several ways, the first one names it."""
    tests, findings = tests_for(profile), []
    for name, before in profile.columns.items():
        is_blank = are_blank(features, name, before.kind)
        found = list(_blanks(before, profile.rows, is_blank, tests))
        known = schema.readings[name].categories
        if before.kind in ("categorical", "boolean") and known is not None:
            cells = features[name].dropna()
            found += _categories(before, profile.rows - before.blanks, cells, known, tests)
        elif before.numbers and before.is_calendar:
            times = features[name].dropna().to_numpy(float)
            found += _dates(before.numbers, times, 365.0 if before.kind == "date" else 1.0)
        elif before.kind in ("numeric", "mixed"):
            found += _numbers(before, features[name].dropna().to_numpy(float), tests)
        if before.kind == "mixed":
            found += _words(before, profile.rows, features[f"{name} (words)"], tests)
        change: Change = next((change for change, _ in found if change), "")
        description = " ".join(text for _, text in found) or "No change shows."
        findings.append(Finding(name, change, description))
    return findings


_Found = Iterator[tuple[Change, str]]


def _against(now: float, of_now: int, before: float, of: int) -> str:
    return f"{now / of_now:.0%} of the cells, against {before / max(1, of):.0%} in training"


def _blanks(before: ColumnProfile, rows: int, is_blank: np.ndarray, tests: Tests) -> _Found:
    counts = before.blanks, rows, int(is_blank.sum()), len(is_blank)
    if not tests.share_moved(*counts):
        return
    if is_blank.all():
        yield (
            "blanks",
            f"Every cell is blank or unreadable, against {before.blanks / rows:.0%} in training.",
        )
    else:
        yield "blanks", f"Blanks fill {_against(*counts[2:], *counts[:2])}."


def _words(before: ColumnProfile, rows: int, words: pd.Series, tests: Tests) -> _Found:
    """Compare the share of a mixed column's cells that hold words."""
    numbers = before.zeros + (before.numbers.count if before.numbers else 0)
    counts = rows - before.blanks - numbers, rows, int(words.count()), len(words)
    if tests.share_rose(*counts, _LEAST_SHIFT):
        yield "categories", f"Words fill {_against(*counts[2:], *counts[:2])}."


def _categories(
    before: ColumnProfile, filled: int, cells: pd.Series, known: pd.CategoricalDtype, tests: Tests
) -> _Found:
    counts = cells.value_counts().loc[lambda counts: counts > 0]
    unseen = counts[~counts.index.isin(known.categories)]
    # As many cells as had a category of their own in training are expected to have a new one.
    if tests.share_rose(before.singles, filled, unseen.sum(), len(cells), _LEAST_NOVELTY):
        names = abridge([quote(str(name)) for name in unseen.index], 4)
        yield "categories", f"New categories fill {unseen.sum() / len(cells):.0%} of it: {names}."
        return
    now = counts.rename(str).reindex(list(before.categories), fill_value=0)
    moves = now / max(1, len(cells)) - pd.Series(before.categories) / filled
    # The risk is shared among the categories, of which only the one that moved most is tested.
    shared = Tests(tests.risk / max(1, len(moves)), tests.independence)
    if len(cells) and len(moves):
        name = moves.abs().idxmax()
        if shared.share_moved(before.categories[name], filled, now[name], len(cells)):
            share = _against(now[name], len(cells), before.categories[name], filled)
            yield "shift", f"{quote(name)} fills {share}."


def _numbers(before: ColumnProfile, values: np.ndarray, tests: Tests) -> _Found:
    usual, numbers = before.numbers, values[values != 0]
    filled, zeros = before.zeros + (usual.count if usual else 0), len(values) - len(numbers)
    if len(values) and tests.share_moved(before.zeros, filled, zeros, len(values)):
        yield "shift", f"Zeros fill {_against(zeros, len(values), before.zeros, filled)}."
    if usual is None or not len(numbers):
        return
    distance = usual.distance(numbers)
    low, high = usual.quantile(_RANGE_SHARE), usual.quantile(1 - _RANGE_SHARE)
    outside = numbers[(numbers < low) | (numbers > high)]
    expected = usual.count * (
        usual.below[usual.points == low] + 1 - usual.up_to[usual.points == high]
    )
    is_outside = tests.share_rose(
        expected[0], usual.count, len(outside), len(numbers), _LEAST_NOVELTY
    )
    is_shifted = tests.is_far(distance, usual.count, len(numbers))
    if not is_shifted and not is_outside:
        return
    medians = short_number(np.median(numbers)), short_number(usual.quantile(0.5))
    subject = "Without the zeros, its median" if zeros else "Its median"
    median = f"{subject} is {medians[0]}, against {medians[1]} in training."
    if remedy := _conversion(usual, numbers, distance):
        yield "unit", f"It seems to be in another unit, and fits if {remedy}. {median}"
    elif is_outside and distance < 2 * len(outside) / len(numbers):
        ends = f"the usual range of {short_number(low)} to {short_number(high)}"
        text = f"{len(outside) / len(numbers):.0%} of its numbers lie outside {ends}."
        if remedy := _conversion(usual, outside, usual.distance(outside)):
            yield "unit", f"{text} They seem to be in another unit, and fit if {remedy}."
        else:
            yield "range", f"{text} {median}"
    elif medians[0] != medians[1]:
        yield "shift", f"Its distribution has shifted. {median}"
    else:
        yield "shift", "Its distribution has changed in shape, around the same median."


def _conversion(usual: Distribution, numbers: np.ndarray, distance: float) -> str | None:
    """Name a conversion after which the numbers are distributed as usual, or return `None`."""
    # A conversion rounds, so a number that lands beside a common one counts as that one.
    left = [usual.distance(_snapped(each.apply(numbers), usual)) for each in CONVERSIONS]
    best = CONVERSIONS[int(np.argmin(left))]
    if min(left) <= _LEFT_BY_CONVERSION * distance:
        return best.with_example
    factor = usual.quantile(0.5) / (float(np.median(numbers)) or np.inf)
    is_large = factor > 0 and abs(np.log(factor)) > np.log(3)
    if (
        is_large
        and usual.distance(_snapped(factor * numbers, usual)) <= _LEFT_BY_CONVERSION * distance
    ):
        verb, size = ("multiplied", factor) if factor > 1 else ("divided", 1 / factor)
        return f"{verb} by about {short_number(size, 2)}"
    return None


def _snapped(numbers: np.ndarray, usual: Distribution) -> np.ndarray:
    middles = (usual.points[1:] + usual.points[:-1]) / 2
    nearest = usual.points[np.searchsorted(middles, numbers)]
    return np.where(np.isclose(numbers, nearest, rtol=0.01, atol=0), nearest, numbers)


def _dates(usual: Distribution, times: np.ndarray, year: float) -> _Found:
    """Describe dates or years. Later ones are what a new batch should have, and no change."""
    if not len(times):
        return
    first, last = usual.quantile(_RANGE_SHARE), usual.quantile(1 - _RANGE_SHARE)
    span, middle = max(last - first, year), float(np.median(times))
    if middle < first - span or middle > last + 10 * span:
        yield "range", "Its dates lie years away from those in training."
    elif middle > last:
        yield "", "Its dates are later than those in training, as is to be expected."
