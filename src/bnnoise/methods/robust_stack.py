"""The audit's model of a numeric target: a stack of cross-fitted models that gross errors miss.

1. Robust models predict each row out of fold, on the target's own scale or on a logarithmic one.
2. More exact models learn from the rows that do not look like gross errors, and are stacked.
3. A forest learns where the ordinary errors are larger, if they are anywhere.
4. The mixture is fitted to the residuals, which gives each row's probability of a gross error.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bnnoise import parallel
from bnnoise.data.task import Task
from bnnoise.inference.arrays import chunks
from bnnoise.inference.cross_fitting import MOST_TRAINING_ROWS, Rows, fold_numbers
from bnnoise.inference.numbers.cross_fitting import FittedModels, cross_fit
from bnnoise.inference.numbers.forecast import Forecast
from bnnoise.inference.numbers.gross_errors import ErrorFit, power_of_spread, stacking_weights
from bnnoise.inference.numbers.likelihoods import output_for_spread, spread_of
from bnnoise.inference.numbers.transform import Transform
from bnnoise.methods import base_regressors
from bnnoise.methods.method import Groups, Rng

# The most rounds of cross-fitting that the steps take.
ROUNDS = 4
_FEWEST_FOR_SPREAD = 100
# A residual counts as at most this many scales, when the forest learns their usual size.
_LARGEST_COUNTED = 6.0
_ROOT = 4


@dataclass
class RobustStack:
    """The fitted stack, which predicts new rows. A saved model holds its fields by name.

    Each of the `folds` has `predict`, whose models the `weights` combine on the `transform`'s
    scale. The noise there is Student's t with these `degrees` and this `scale`. That is multiplied
    by a `power` of what `spread_model` predicts, if there is one.
    """

    transform: Transform
    folds: list[Any]
    weights: np.ndarray
    scale: float
    degrees: float
    spread_model: Any = None
    power: float = 0.0

    def forecast(self, X: Rows) -> Forecast:
        """Return the predictive distribution, in which each fold is one posterior sample."""
        means = np.array([self.weights @ fold.predict(X) for fold in self.folds])
        scales = np.full(len(X), self.scale)
        if self.spread_model is not None:
            spread = self.spread_model.predict(X)[0] ** self.power
            scales *= spread_of(np.column_stack([spread, output_for_spread(spread)]))
        return self.in_target_units(means, scales)

    def in_target_units(self, means: np.ndarray, scales: np.ndarray) -> Forecast:
        """Return the forecast for values of shape (draws, rows) on the `transform`'s scale."""
        heavy_tails = np.sqrt(self.degrees / (self.degrees - 2))
        values, deviations = self.transform.moments(means, heavy_tails * scales)
        return Forecast(values, deviations / heavy_tails, self.degrees)


class StackFit(NamedTuple):
    """A fitted `stack`, and the mixture's `fit` to its out-of-fold residuals.

    `predictions` are each model's own, on the transform's scale, with the shape (models, rows).
    """

    stack: RobustStack
    fit: ErrorFit
    predictions: np.ndarray

    @property
    def out_of_fold(self) -> Forecast:
        """The training rows' forecasts, each from the fold that never saw the row."""
        return self.stack.in_target_units(self.fit.outputs[None, :, 0], self.fit.scales)


def fit_stack(
    X: Rows,
    y: np.ndarray,
    hashes: np.ndarray,
    groups: Groups,
    rng: Rng,
    on_fold: Callable[[], object] = lambda: None,
    known: np.ndarray | bool = False,
) -> StackFit:
    """Take the steps of this module. Rows with equal `hashes`, or of one group, share a fold.

    The mask `known` marks the values that are right, however they look.
    """
    folds = fold_numbers(Task.REGRESSION.strata(y), rng, hashes, groups)
    predict = partial(cross_fit, X, folds=folds, rng=rng, on_fold=lambda _: on_fold())

    transform, boosted = _best_transform(
        y, partial(predict, make_models=base_regressors.robust_trees)
    )
    likelihood, values = transform.scale.likelihood("mixture"), transform.forward(y)
    robust = np.vstack([boosted, predict(values, make_models=base_regressors.robust_network)])
    first = ErrorFit.of(likelihood, values, stacking_weights(robust, values, likelihood) @ robust)

    fitted: list[FittedModels] = []

    def keep(fold: FittedModels) -> None:
        fitted.append(fold)
        on_fold()

    trusted = known | (first.p_gross < 0.5)
    predictions = cross_fit(X, values, folds, rng, base_regressors.diverse_models, trusted, keep)
    weights = stacking_weights(predictions, values, likelihood)
    fit = ErrorFit.of(likelihood, values, weights @ predictions)

    spread_model, power = None, 0.0
    if len(y) >= _FEWEST_FOR_SPREAD:
        with parallel.one_thread():
            fit, spread_model, power = _with_spread(X, fit, rng)
    errors = fit.errors
    stack = RobustStack(
        transform, fitted, weights, errors.scale, errors.degrees, spread_model, power
    )
    return StackFit(stack, fit, predictions)


def _best_transform(
    y: np.ndarray, predict: Callable[[np.ndarray], np.ndarray]
) -> tuple[Transform, np.ndarray]:
    """Return the scale on which the targets are likeliest, with the predictions on it."""
    tried = []
    for transform in Transform.candidates(y):
        values = transform.forward(y)
        predictions = predict(values)
        fit = ErrorFit.of(transform.scale.likelihood("mixture"), values, predictions[0])
        tried.append(((fit.log_densities + transform.log_slopes(y)).sum(), transform, predictions))
    return max(tried, key=lambda each: each[0])[1:]


def _with_spread(X: Rows, plain: ErrorFit, rng: Rng) -> tuple[ErrorFit, FittedModels | None, float]:
    """Return the likeliest fit, with the forest and the power of it that give its rows' spread."""
    likelihood, y, expected = plain.likelihood, plain.y, plain.outputs[:, 0]
    sizes, ordinary = np.abs(plain.residuals) / plain.errors.scale, 1 - plain.p_gross
    capped = np.minimum(sizes, _LARGEST_COUNTED) + 0.05
    # A gross error says nothing of its row's ordinary errors.
    targets = {1: ordinary * capped / np.average(capped, weights=ordinary) + (1 - ordinary)}
    if isinstance(X, pd.DataFrame) and X.isna().any(axis=None):
        # All rows that lack a telling feature may look like gross errors. So a second forest learns
        # from every row, by a root of its size, which the true gross errors move little.
        roots = (sizes + 0.05) ** (1 / _ROOT)
        targets[_ROOT] = roots / np.median(roots)
    found: list[tuple[ErrorFit, FittedModels | None, float]] = [(plain, None, 0.0)]
    for root, target in targets.items():
        forest, learnt = _learn_sizes(X, target, y, rng)
        if power := root * power_of_spread(likelihood, y, expected, learnt**root):
            found.append((ErrorFit.of(likelihood, y, expected, learnt**power), forest, power))
    return max(found, key=lambda each: each[0].log_densities.sum())


def _learn_sizes(
    X: Rows, sizes: np.ndarray, y: np.ndarray, rng: Rng
) -> tuple[FittedModels, np.ndarray]:
    """Fit a forest to the errors' sizes. Return it, and each row's size out of bag."""
    rows, learnt = rng.permutation(len(X)), np.empty(len(X))
    used, others = rows[:MOST_TRAINING_ROWS], rows[MOST_TRAINING_ROWS:]
    forest = base_regressors.spread_forest(len(used), int(rng.integers(2**31)))
    model = FittedModels({"spread": forest})
    forest.fit(model.fit_encoder(X.take(used, axis=0), y[used]), sizes[used])
    learnt[used] = forest.oob_prediction_
    for part in chunks(len(others), 1):
        learnt[others[part]] = model.predict(X.take(others[part], axis=0))[0]
    return model, learnt.clip(0.01)
