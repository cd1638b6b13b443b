"""Rows in which two columns of numbers have been exchanged."""

import numpy as np
import pandas as pd

from bnnoise.cells.models.blame import CellModels
from bnnoise.cells.models.marginal import Marginal
from bnnoise.cells.suspects import WRONG_ABOVE

# A cell's partner is looked for this many columns to each side.
_REACH = 10
# This many partners are weighed, unless they suit far less well than the best one.
_PARTNERS, _FAR_BEHIND = 2, 0.01
_LEAST_SUSPICION = 0.03
# The share of rows with a given pair exchanged, before the table's own rows are counted.
_USUAL_RATE, _PRIOR_ROWS, _EM_STEPS = 5e-5, 300, 10


def exchange_candidates(
    models: CellModels, values: np.ndarray, p_wrong: np.ndarray, places: np.ndarray
) -> pd.DataFrame:
    """Find partners for each row's most suspect number, and weigh each exchange.

    The result has the columns `row`, `first` and `second` (the columns' indices), and `ratio`: how
    many times likelier the row is if they were exchanged than under any other explanation.
    """
    of_numbers = p_wrong * [model.marginal is not None for model in models.columns]
    rows = np.flatnonzero(of_numbers.max(1) >= _LEAST_SUSPICION)
    first = of_numbers[rows].argmax(1)
    kept, second = _likeliest_partners(models, values[rows], first)
    rows, first = rows[kept], first[kept]
    given, places, lines = values[rows], places[rows], np.arange(len(rows))

    others_hidden = p_wrong[rows] > WRONG_ABOVE
    others_hidden[lines, first] = others_hidden[lines, second] = False
    first_hidden, exchanged = others_hidden.copy(), given.copy()
    first_hidden[lines, first] = True
    exchanged[lines, first], exchanged[lines, second] = given[lines, second], given[lines, first]
    inputs_if_exchanged = models.context.inputs(exchanged, others_hidden)

    ratio, weaker_lift = np.ones(len(rows)), np.full(len(rows), np.inf)
    for chosen, is_hidden in ((first, others_hidden), (second, first_hidden)):
        inputs = models.context.inputs(given, is_hidden)
        for index in np.unique(chosen):
            model, at = models.columns[index], chosen == index
            assert model.marginal is not None
            predicted = model.conditional.predict(inputs[at], places[at])
            as_given = model.probability(predicted, given[at, index], places[at])
            ratio[at] *= (_as_new(model.marginal, exchanged[at, index]) / as_given).clip(max=1e30)
            predicted = model.conditional.predict(inputs_if_exchanged[at], places[at])
            lift = model.lift(predicted, exchanged[at, index])
            # Each of the two lifts holds what the cells say of each other, so only one may count.
            weaker_lift[at] = np.minimum(weaker_lift[at], lift)
    pairs = {"first": np.minimum(first, second), "second": np.maximum(first, second)}
    return pd.DataFrame({"row": rows, **pairs, "ratio": ratio * weaker_lift})


def _as_new(marginal: Marginal, numbers: np.ndarray) -> np.ndarray:
    """Return the numbers' probabilities, with no credit for repeating the column's values.

    Columns that come from one formula share their values, whether they are exchanged or not.
    """
    smooth = marginal.density(numbers) * marginal.resolution(numbers)
    return np.minimum(marginal.probability(numbers), smooth)


def p_exchanged(candidates: pd.DataFrame, rows: int) -> np.ndarray:
    """Return the candidates' probabilities. A pair is likelier the more rows it explains."""
    pairs = candidates.groupby(["first", "second"]).ngroup().to_numpy()
    rates, ratios = np.full(len(pairs), _USUAL_RATE), candidates["ratio"].to_numpy()
    lines = pd.factorize(candidates["row"])[0]
    for _ in range(_EM_STEPS):
        odds = rates * ratios
        p = odds / (1 + np.bincount(lines, odds)[lines])
        in_other_rows = np.bincount(pairs, p)[pairs] - p
        rates = (in_other_rows + _USUAL_RATE * (rows + _PRIOR_ROWS)) / (rows + _PRIOR_ROWS)
    return p


def _likeliest_partners(
    models: CellModels, values: np.ndarray, first: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return rows, each with a column whose number suits its `first` column, and the reverse."""
    lines, offsets = np.arange(len(values)), np.delete(np.arange(-_REACH, _REACH + 1), _REACH)
    partners = first[:, None] + offsets
    is_number = np.array([model.marginal is not None for model in models.columns])
    inside = partners.clip(0, len(is_number) - 1)
    own, theirs = values[lines, first], values[lines[:, None], inside]
    usable = (partners == inside) & is_number[inside] & ~np.isnan(theirs) & (theirs != own[:, None])
    gains = usable.astype(float)
    for index, model in enumerate(models.columns):
        if model.marginal is not None:
            at = usable & (partners == index)
            coming = model.marginal.probability(own[np.nonzero(at)[0]])
            gains[at] *= coming / model.marginal.probability(theirs[at]).clip(1e-30)
            at = usable & (first == index)[:, None]
            gains[at] *= model.marginal.probability(theirs[at])
    best = np.argsort(-gains, axis=1)[:, :_PARTNERS]
    top = np.take_along_axis(gains, best, axis=1)
    rows, ranks = np.nonzero(top > _FAR_BEHIND * top[:, :1])
    return rows, partners[rows, best[rows, ranks]]
