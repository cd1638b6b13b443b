"""What the models and the raters can say of a table's numbers, and the reasons to doubt it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from tqdm import tqdm

from bnnoise.data.annotations import Annotations
from bnnoise.data.dataset import Dataset
from bnnoise.data.notes import abridge
from bnnoise.inference.cross_fitting import FOLDS
from bnnoise.inference.crowd.consensus import has_several_per_row
from bnnoise.inference.numbers.expectations import Expectations
from bnnoise.inference.numbers.gross_errors import ErrorFit
from bnnoise.inference.numbers.raters import Raters, fit_raters, raters_of_single_ratings
from bnnoise.inference.numbers.target_scale import TargetScale
from bnnoise.inference.numbers.transform import Transform
from bnnoise.methods.robust_stack import ROUNDS, fit_stack
from bnnoise.parallel import one_thread

_LEAKING_CORRELATION, _MOST_CHECKED_ROWS, _FEWEST_CHECKED_ROWS = 0.9999, 5000, 30


@dataclass(frozen=True)
class ValueResults:
    """What the models found. `values` are the table's own, or else the raters' consensus."""

    values: np.ndarray
    expectations: Expectations
    raters: Raters | None = None
    doubts: tuple[str, ...] = ()


def fit_value_models(dataset: Dataset, rng: np.random.Generator, bar: tqdm) -> ValueResults:
    """Cross-fit the models of a numeric target, and merge its raters' numbers if it has any."""
    bar.total = ROUNDS * FOLDS
    answers = dataset.answers
    with one_thread():
        if answers and has_several_per_row(answers):
            found = _by_several_ratings(dataset, answers, rng, bar)
        else:
            expectations = _by_features(dataset, dataset.labels, rng, bar)
            raters = _single_raters(dataset, answers, expectations) if answers else None
            found = ValueResults(dataset.labels, expectations, raters)
    return replace(found, doubts=tuple(_leaks(dataset)))


def _by_features(
    dataset: Dataset, values: np.ndarray, rng: np.random.Generator, bar: tqdm
) -> Expectations:
    if not dataset.features.shape[1]:
        return _around(values, np.full(len(values), np.median(values)))
    stack, fit, predictions = fit_stack(
        dataset.features, values, dataset.row_hashes, dataset.groups, rng, bar.update
    )
    return Expectations.of(stack.transform, fit, predictions)


def _around(values: np.ndarray, expected: np.ndarray) -> Expectations:
    """Fit the mixture to the distances of some values from what is expected of them."""
    transform = Transform(None, TargetScale.of(values))
    likelihood = transform.scale.likelihood("mixture")
    fit = ErrorFit.of(likelihood, transform.forward(values), transform.forward(expected))
    return Expectations.of(transform, fit, fit.outputs.T)


def _by_several_ratings(
    dataset: Dataset, answers: Annotations, rng: np.random.Generator, bar: tqdm
) -> ValueResults:
    """Merge the ratings, let the features predict that consensus, and merge them again with it."""
    scale = TargetScale.of(answers.labels)
    ratings = scale.standardised(answers.labels)
    gold = None if answers.gold is None else scale.standardised(answers.gold)
    first = scale.restored(fit_raters(answers, ratings, known=gold).truth)
    expectations = _by_features(dataset, first, rng, bar)
    expected = scale.standardised(expectations.quantile(0.5))
    raters = fit_raters(answers, ratings, expected, gold).in_units(scale)
    if answers.gold is not None:
        raters = replace(raters, truth=np.where(np.isnan(answers.gold), raters.truth, answers.gold))
    if dataset.voted:
        return ValueResults(raters.truth, expectations, raters)
    return ValueResults(dataset.labels, _around(dataset.labels, raters.truth), raters)


def _single_raters(dataset: Dataset, answers: Annotations, expectations: Expectations) -> Raters:
    values = dataset.labels
    scale = TargetScale(0.0, TargetScale.of(values).spread)
    residuals = scale.standardised(values - expectations.quantile(0.5))
    ordinary = 1 - expectations.p_gross(values)
    raters = raters_of_single_ratings(answers, residuals, ordinary).in_units(scale)
    return replace(raters, truth=values + raters.truth)


def _leaks(dataset: Dataset) -> Iterator[str]:
    """Yield a warning if a column is the target in another unit, and so repeats its errors."""
    rows = np.random.default_rng(0).permutation(len(dataset))[:_MOST_CHECKED_ROWS]
    names = [name for name, kind in dataset.kinds.items() if kind == "numeric"]
    cells = dataset.features[dataset.features.columns.intersection(names)].take(rows)
    ranks = cells.loc[:, (cells.count() >= _FEWEST_CHECKED_ROWS) & (cells.nunique() > 1)].rank()
    target = pd.Series(dataset.labels[rows], ranks.index).rank()
    correlations = ranks.corrwith(target).abs()
    if leaking := [repr(name) for name in correlations.index[correlations > _LEAKING_CORRELATION]]:
        yield (
            f"The target follows {abridge(leaking, 3)} almost exactly. If one was computed from "
            "the other, they share their errors, and the models cannot see those. Leave it out "
            "with --drop."
        )
