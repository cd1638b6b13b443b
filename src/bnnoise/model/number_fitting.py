"""Fitting a regressor on an audited table, and estimating its error on the true values."""

from typing import Any, NamedTuple

import numpy as np
from tqdm import tqdm

from bnnoise.audit.regression import RegressionAudit
from bnnoise.data.dataset import Dataset
from bnnoise.data.encoders.encoder import Encoder
from bnnoise.data.task import Task
from bnnoise.errors import InputError
from bnnoise.inference.cross_fitting import FOLDS, MOST_TRAINING_ROWS, fold_numbers
from bnnoise.inference.review.survey import Interval
from bnnoise.methods.any_classifier import as_method, unwrapped
from bnnoise.methods.input_shapes import shaped_for
from bnnoise.methods.method import Rng, fit_with_groups, seeded_clone
from bnnoise.methods.noise_aware_regressor import NoiseAwareRegressor
from bnnoise.methods.robust_stack import ROUNDS, fit_stack
from bnnoise.model.card import ModelCard
from bnnoise.model.conformal_intervals import ConformalIntervals
from bnnoise.model.number_export import export_regressor, export_stack
from bnnoise.model.number_predictors import EncodedRegressor, NumberPredictor
from bnnoise.model.predictors import row_batches
from bnnoise.plural import counted

_FEWEST_ROWS, _PROBES, _BOOTSTRAPS, _MOST_UNITS = 5, 500, 400, 2000
# A value counts as right if its weight is above this.
_RIGHT_ABOVE = 0.5
_ASSUMPTIONS = {
    "model": "This assumes that the values which look like gross errors are errors, and that the "
    "others are right. An error that the features predict is learnt as if it were true.",
    "answers": "This takes the raters' consensus as true, with any bias that they all share.",
    "review": "This takes the reviewers' numbers as true, and the other values unless they look "
    "like gross errors. An error that the features predict is learnt as if it were true.",
}


class _Fitted(NamedTuple):
    """A fitted predictor, with each row's out-of-fold `mean` and `std`, and the rows it `used`."""

    predictor: NumberPredictor
    mean: np.ndarray
    std: np.ndarray
    used: np.ndarray


def fit_numbers(
    audit: RegressionAudit, data: Dataset, regressor: Any, rng: Rng, bar: tqdm
) -> dict[str, Any]:
    """Train a regressor, and return the fields that are particular to a `RegressionModel`."""
    is_known = ~np.isnan(audit.known_values)
    # A model's own estimates teach it nothing, so a discarded value is left out and not replaced.
    y = np.where(audit.is_discarded, data.labels, audit.best_values)
    weights = _weights_of_being_right(audit, is_known)
    kept = weights > _RIGHT_ABOVE
    if kept.sum() < _FEWEST_ROWS:
        raise InputError("Nearly all values count as wrong, so there is nothing to learn from.")
    is_stack = type(unwrapped(regressor)) is NoiseAwareRegressor
    if is_stack:
        fitted = _fit_stack(data, y, weights, is_known, rng, bar)
    else:
        fitted = _cross_fit(regressor, data, y, weights, rng, bar)
    basis = "review" if audit.basis == "review" else "answers" if audit.by_answers else "model"
    groups = None if data.groups is None else data.groups[kept]
    return {
        "rmse": _rmse((y - fitted.mean)[kept], groups, rng),
        "given_rmse": float(np.sqrt(np.mean((data.labels - fitted.mean) ** 2))),
        "deviation": float(y[kept].std()),
        "basis": basis,
        "assumption": _ASSUMPTIONS[basis],
        "predictor": fitted.predictor,
        "intervals": ConformalIntervals.of(y, fitted.mean, fitted.std, weights),
        "notes": _notes(int(is_known.sum()), int((~fitted.used).sum())),
        "card": ModelCard.of_numbers(data.name, fitted.mean, y, kept, audit.warnings),
    }


def _weights_of_being_right(audit: RegressionAudit, is_known: np.ndarray) -> np.ndarray:
    """Return how much each row counts when the errors are measured.

    Leaving out a right value makes the intervals too narrow. So a row is discounted only if the
    table is shown to have gross errors, and the row is more likely to be one than not.
    """
    weights = np.ones(len(is_known))
    if audit.expectations.share.low > 0 and not audit.by_answers:
        p_gross = audit.expectations.p_gross(audit.dataset.labels)
        weights -= p_gross * (np.minimum(p_gross, audit.estimate.p_wrong) > 0.5)
    weights[audit.ledger.answered[0]] = 0
    return np.where(is_known, 1, weights)


def _fit_stack(
    data: Dataset, y: np.ndarray, weights: np.ndarray, is_known: np.ndarray, rng: Rng, bar: tqdm
) -> _Fitted:
    """Fit `noise_aware`, which finds the gross errors and cross-fits by itself."""
    bar.total = ROUNDS * FOLDS
    used = weights > 0
    kept = data if used.all() else data.take(np.flatnonzero(used))
    found = fit_stack(
        kept.features, y[used], kept.row_hashes, kept.groups, rng, bar.update, is_known[used]
    )
    predictor, mean, std = export_stack(found.stack), np.empty(len(y)), np.empty(len(y))
    mean[used], std[used] = found.out_of_fold.mean, found.out_of_fold.std
    _predict_into(mean, std, predictor, data, np.flatnonzero(~used))
    used[used] = is_known[used] | (found.fit.p_gross < 0.5)
    return _Fitted(predictor, mean, std, used)


def _cross_fit(
    regressor: Any, data: Dataset, y: np.ndarray, weights: np.ndarray, rng: Rng, bar: tqdm
) -> _Fitted:
    """Predict each row with a model that never saw it, and then fit a model on all good rows."""
    used = weights > _RIGHT_ABOVE

    def train(rows: np.ndarray) -> EncodedRegressor:
        encoder, strata = Encoder(), Task.REGRESSION.strata(y[rows])
        matrix = encoder.fit_transform(data.features.take(rows), strata)
        model = seeded_clone(as_method(regressor), int(rng.integers(2**31)))
        groups = None if data.groups is None else data.groups[rows]
        fit_with_groups(model, shaped_for(model, matrix, encoder.input_shape_), y[rows], groups)
        bar.update()
        return export_regressor(model, encoder)

    folds = fold_numbers(Task.REGRESSION.strata(y), rng, data.row_hashes, data.groups)
    mean, std = np.empty((2, len(y)))
    probes = data.features.take(rng.permutation(len(y))[:_PROBES])
    for fold in np.unique(folds):
        # A table of one distinct row has one fold, which must learn from itself.
        others = used & (folds != fold) if (used & (folds != fold)).any() else used
        predictor = train(rng.permutation(np.flatnonzero(others))[:MOST_TRAINING_ROWS])
        _predict_into(mean, std, predictor, data, np.flatnonzero(folds == fold))
        # Each model measures its noise on a few rows of its own. So only how its deviation differs
        # from row to row carries over to the final model, and not its size.
        std[folds == fold] /= np.median(predictor.forecast(probes).std)
    final = train(np.flatnonzero(used))
    return _Fitted(final, mean, std * np.median(final.forecast(probes).std), used)


def _predict_into(
    mean: np.ndarray, std: np.ndarray, predictor: NumberPredictor, data: Dataset, rows: np.ndarray
) -> None:
    for batch in row_batches(len(rows), 1, data.features.shape[1]) if len(rows) else []:
        forecast = predictor.forecast(data.features.take(rows[batch]))
        mean[rows[batch]], std[rows[batch]] = forecast.mean, forecast.std


def _rmse(errors: np.ndarray, groups: np.ndarray | None, rng: Rng) -> Interval:
    """Return the RMSE, with a 95% interval by the Bayesian bootstrap of rows or groups."""
    units = np.arange(len(errors)) if groups is None else np.unique(groups, return_inverse=True)[1]
    # Random bundles of units vary as the units themselves do, and bound the work.
    units = rng.permutation(units.max() + 1)[units] % _MOST_UNITS
    squares, totals = np.bincount(units, errors**2), np.bincount(units)
    shares = rng.exponential(size=(_BOOTSTRAPS, len(totals)))
    low, high = np.quantile(np.sqrt(shares @ squares / (shares @ totals)), [0.025, 0.975])
    return Interval(float(np.sqrt(squares.sum() / totals.sum())), float(low), float(high))


def _notes(known: int, left_out: int) -> tuple[str, ...]:
    notes = []
    if known:
        notes.append(f"It took {counted(known, 'checked value')} as true.")
    if left_out:
        notes.append(f"It left out {counted(left_out, 'value')} as probably wrong.")
    return tuple(notes)
