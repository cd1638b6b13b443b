"""Fitting the columns' models to rows that hold wrong cells themselves.

Models that learnt from those cells would expect them. So a quick Gaussian screening comes first,
and each round of models is then fitted without the cells that the last one suspected.
"""

import numpy as np

from bnnoise import parallel
from bnnoise.cells.columns import Column
from bnnoise.cells.models.blame import CellModels
from bnnoise.cells.models.column_model import (
    ANY_NUMBER,
    FIRST_CONVERSION,
    MISPLACED,
    USUAL_RATES,
    ColumnModel,
)
from bnnoise.cells.models.conditional import Conditional
from bnnoise.cells.models.context import Context
from bnnoise.cells.models.marginal import Marginal
from bnnoise.cells.suspects import WRONG_ABOVE

_FIRST_TREES, _FINAL_TREES, _TREES_ON_A_SAMPLE = 8, 32, 12
# To hide a right cell costs little, so a cell is hidden from this probability on.
_HIDDEN_FROM, _P_IF_SCREENED = 0.2, 0.3
_SCREENING_ROUNDS, _SCREENED_A_ROW, _SCREENED_SURPRISE = 4, 3, 2.5
# The usual rate of misplaced values counts as a column with this much information.
_PRIOR_INFORMATION, _LEAST_MISPLACED = 0.3, 0.001
_COMMON_SHARE = 0.1
MANY_CELLS = 50_000


def fit_models(
    columns: list[Column], values: np.ndarray, rng: np.random.Generator, is_sample: bool
) -> CellModels:
    """Fit a model of each column to the training rows' `values`, of shape (rows, columns).

    A tree cannot judge the half of the training rows that it saw. If those rows are only a sample
    of the table, most rows are judged by every tree, and fewer trees do.
    """
    trees = _TREES_ON_A_SAMPLE if is_sample else _FINAL_TREES
    p_wrong = _P_IF_SCREENED * _screened(columns, values)
    is_doubted = np.ones(values.shape, bool)
    first = _one_round(columns, values, p_wrong, is_doubted, USUAL_RATES, _FIRST_TREES, rng)
    p_wrong = first.p_wrong(values, np.arange(len(values)))
    is_doubted, rates = p_wrong > WRONG_ABOVE, _pooled_rates(first)
    return _one_round(columns, values, p_wrong, is_doubted, rates, trees, rng)


def _screened(columns: list[Column], values: np.ndarray) -> np.ndarray:
    """Return a mask of the numbers that do not fit the correlations of their rows."""
    is_hidden, is_uncommon = np.zeros(values.shape, bool), _are_uncommon(columns, values)
    for _ in range(_SCREENING_ROUNDS if is_uncommon.any() else 0):
        context = Context.of(columns, np.where(_at_most_half(is_hidden, values), np.nan, values))
        is_hidden, rows = np.isnan(values), np.arange(len(values))
        inputs = context.inputs(values)
        for _ in range(_SCREENED_A_ROW):
            surprise = (
                context.surprise(context.filled(inputs[rows], is_hidden[rows])) * is_uncommon[rows]
            )
            leads = (surprise > _SCREENED_SURPRISE) & context.is_highest(surprise)
            is_hidden[rows] |= leads
            rows = rows[leads.any(1)]
    return is_hidden


def _are_uncommon(columns: list[Column], values: np.ndarray) -> np.ndarray:
    """Return a mask of the numbers that fill only a small share of their column.

    Only those are kept from a column's own model. A few wrong categories or common numbers do trees
    no harm, and a model that lacked the unexpected right ones would come to call them wrong.
    """
    is_uncommon = np.zeros(values.shape, bool)
    for index, column in enumerate(columns):
        if column.numbers is not None:
            _, which, counts = np.unique(values[:, index], return_inverse=True, return_counts=True)
            is_uncommon[:, index] = (
                counts[which] < _COMMON_SHARE * np.isfinite(values[:, index]).sum()
            )
    return is_uncommon


def _at_most_half(is_hidden: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Show a column's hidden cells again if they are most of it, so that some are left to fit."""
    is_known = ~np.isnan(values)
    return is_hidden & ((is_hidden & is_known).sum(0) < is_known.sum(0) / 2)


def _one_round(
    columns: list[Column],
    values: np.ndarray,
    p_wrong: np.ndarray,
    is_doubted: np.ndarray,
    rates: np.ndarray,
    trees: int,
    rng: np.random.Generator,
) -> CellModels:
    trusted = np.where(_at_most_half(p_wrong > _HIDDEN_FROM, values), np.nan, values)
    targets, context = (
        np.where(_are_uncommon(columns, values), trusted, values),
        Context.of(columns, trusted),
    )
    inputs, streams = context.inputs(trusted), rng.spawn(len(columns))

    def fit(index: int) -> ColumnModel:
        column, known = columns[index], np.flatnonzero(~np.isnan(values[:, index]))
        given = values[known, index]
        if column.numbers is None:
            marginal, causes = None, ANY_NUMBER
        else:
            marginal = Marginal.of(given, is_doubted[known, index], column.is_date)
            causes = FIRST_CONVERSION if column.is_date else len(rates)
        conditional = Conditional.of(
            context, index, inputs, targets[:, index], trees, streams[index]
        )
        predicted = conditional.predict(inputs[known], known)
        return ColumnModel.of(conditional.beside(given), marginal, predicted, given, rates[:causes])

    if values.size < MANY_CELLS:
        return CellModels(context, list(map(fit, range(len(columns)))))
    return CellModels(context, list(parallel.map_in_workers(fit, range(len(columns)), brief=True)))


def _pooled_rates(models: CellModels) -> np.ndarray:
    """Return the rates of the causes that are usual in this table."""
    rates = np.full((len(models.columns), len(USUAL_RATES)), np.nan)
    for line, model in zip(rates, models.columns, strict=True):
        line[: len(model.rates)] = model.rates
    pooled = np.nanmedian(np.vstack([rates, USUAL_RATES]), axis=0)
    # Misplaced values show only in the columns that the others predict well.
    shares = [USUAL_RATES[MISPLACED], *(model.misplaced for model in models.columns)]
    weights = [_PRIOR_INFORMATION, *(model.information for model in models.columns)]
    pooled[MISPLACED] = max(_LEAST_MISPLACED, float(np.average(shares, weights=weights)))
    return pooled
