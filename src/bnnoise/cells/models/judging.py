"""Judging every row with the fitted models, and putting each suspect's cause into words."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bnnoise import parallel
from bnnoise.cells.columns import Column
from bnnoise.cells.models.blame import CellModels
from bnnoise.cells.models.column_model import ANY_NUMBER, FIRST_CONVERSION, MISPLACED
from bnnoise.cells.models.exchanges import exchange_candidates, p_exchanged
from bnnoise.cells.models.fitting import MANY_CELLS, fit_models
from bnnoise.cells.models.units import CONVERSIONS
from bnnoise.cells.suspects import LISTED_FROM, WRONG_ABOVE, Cause, Suspect
from bnnoise.cells.written import Written, quote

FEWEST_CELLS, MOST_TRAINING_ROWS = 30, 2000
_CHUNK_ROWS, _CHUNK_CELLS = 5000, 1_000_000
# A conversion is named if it has this share of the odds that the cell is wrong.
_NAMED_FROM = 0.5
_NAMED_PREDICTORS, _LEAST_INFORMATION = 3, 0.05


def suspects_by_models(
    columns: list[Column], label: Column | None, written: Written, rng: np.random.Generator
) -> list[Suspect]:
    """Predict each column from the others, and return the cells that do not fit.

    The `label` is one more column, so that a wrong label is not blamed on a cell. Its own
    suspects are left to the audit of the labels.
    """
    rows = len(written.frame)
    training = np.sort(rng.permutation(rows)[:MOST_TRAINING_ROWS])
    columns = [each for each in columns if _can_be_modelled(each.values[training])]
    if not columns:
        return []
    has_label = label is not None and _can_be_modelled(label.values[training])
    modelled = [*columns, label] if label and has_label else columns
    values = np.column_stack([column.values for column in modelled])
    places = np.full(rows, -1)
    places[training] = np.arange(len(training))
    models = fit_models(modelled, values[training], rng, is_sample=len(training) < rows)
    judge = _Judge(models, modelled, has_label, written)

    # A chunk's arrays stay small however wide the table is, and a few workers can share the rows.
    chunk_rows = min(_CHUNK_ROWS, _CHUNK_CELLS // len(modelled))

    def judge_rows(start: int) -> tuple[list[Suspect], pd.DataFrame]:
        part = slice(start, start + chunk_rows)
        return judge.rows(values[part], places[part], start)

    starts = range(0, rows, chunk_rows)
    if values.size < MANY_CELLS:
        parts = list(map(judge_rows, starts))
    else:
        parts = list(parallel.map_in_workers(judge_rows, starts, values.nbytes, brief=True))
    found = {(each.position, each.column): each for suspects, _ in parts for each in suspects}
    candidates = pd.concat([candidates for _, candidates in parts])
    for exchanged in judge.exchanged(candidates, rows):
        earlier = found.get((exchanged.position, exchanged.column))
        found[exchanged.position, exchanged.column] = _merged(exchanged, earlier)
    return list(found.values())


def _can_be_modelled(values: np.ndarray) -> bool:
    known = values[~np.isnan(values)]
    return len(known) >= FEWEST_CELLS and known.min() < known.max() and np.abs(known).max() < 1e150


def _merged(exchanged: Suspect, other: Suspect | None) -> Suspect:
    """Join the chance of an exchange with that of another cause, and name the likelier one."""
    if other is None:
        return exchanged
    otherwise = (1 - exchanged.p_wrong) * other.p_wrong
    likelier = exchanged if exchanged.p_wrong > otherwise else other
    p_wrong = exchanged.p_wrong + otherwise
    return likelier._replace(p_wrong=p_wrong, explains_label=other.explains_label)


@dataclass(frozen=True)
class _Judge:
    """The `models` of the `columns`, of which the last one is the label if it `has_label`."""

    models: CellModels
    columns: list[Column]
    has_label: bool
    written: Written

    def rows(
        self, values: np.ndarray, places: np.ndarray, start: int
    ) -> tuple[list[Suspect], pd.DataFrame]:
        """Return the suspects and the possible exchanges among the rows from `start` on."""
        p_wrong = self.models.p_wrong(values, places)
        is_wrong = p_wrong > WRONG_ABOVE
        as_given = self.models.context.inputs(values)
        inputs = self.models.context.filled(as_given, is_wrong | np.isnan(values))
        suspects = []
        for index in range(len(self.columns) - self.has_label):
            rows = np.flatnonzero(p_wrong[:, index] >= LISTED_FROM)
            if not len(rows):
                continue
            # A mere rival of a wrong cell is odd only beside that cell.
            own_inputs = np.where(is_wrong[rows, index, None], inputs[rows], as_given[rows])
            wrong, explains = rows[is_wrong[rows, index]], np.zeros(len(values), bool)
            explains[wrong] = self._explains_label(
                index, values[wrong], as_given[wrong], places[wrong]
            )
            found = self._described(index, start + rows, own_inputs, places[rows])
            suspects += [
                suspect._replace(p_wrong=p, explains_label=explained)
                for suspect, p, explained in zip(
                    found, p_wrong[rows, index], explains[rows], strict=True
                )
            ]
        candidates = exchange_candidates(self.models, values, p_wrong, places)
        candidates = candidates[candidates["second"] < len(self.columns) - self.has_label]
        return suspects, candidates.assign(row=candidates["row"] + start)

    def exchanged(self, candidates: pd.DataFrame, rows: int) -> Iterator[Suspect]:
        """Yield both cells of each exchange that is at all likely."""
        candidates = candidates.assign(p=p_exchanged(candidates, rows))
        likely = (
            candidates[candidates["p"] >= LISTED_FROM]
            .sort_values("p")
            .drop_duplicates("row", keep="last")
        )
        for pair, lines in likely.groupby(["first", "second"]):
            positions = lines["row"].to_numpy()
            for own, other in (pair, pair[::-1]):
                name, partner = self.columns[own].name, self.columns[other]
                reason = (
                    f"It seems exchanged with {quote(partner.name)}: each fits the other's place."
                )
                texts = self.written.texts(partner.name, positions)
                for at, p, text in zip(positions.tolist(), lines["p"], texts, strict=True):
                    yield Suspect(at, name, p, "exchange", text, partner.values[at], reason)

    def _explains_label(
        self, index: int, values: np.ndarray, inputs: np.ndarray, places: np.ndarray
    ) -> np.ndarray:
        """Return a mask of the rows whose label is odd with this column's cell, and not without."""
        if not self.has_label or not len(values):
            return np.zeros(len(values), bool)
        model, is_hidden = self.models.columns[-1], np.isnan(values)
        # The cell must not be filled in from the very label that it is to explain.
        is_hidden[:, [index, -1]] = True
        with_cell, without = (
            model.lift(model.conditional.predict(each, places), values[:, -1])
            for each in (inputs, self.models.context.filled(inputs, is_hidden))
        )
        return (with_cell < 1) & (without > np.maximum(1, 2 * with_cell))

    def _described(
        self, index: int, positions: np.ndarray, inputs: np.ndarray, places: np.ndarray
    ) -> Iterator[Suspect]:
        """Yield some cells of a column, each with its likeliest cause but no probability yet."""
        column, model = self.columns[index], self.models.columns[index]
        given, predicted = column.values[positions], model.conditional.predict(inputs, places)
        odds, repairs = model.odds(predicted, given, places), model.conditional.expected(predicted)
        usual = expected = self.written.like(column, repairs)
        if model.marginal:
            low, high = (
                self.written.like(column, each) for each in model.conditional.usual_range(predicted)
            )
            usual = np.where(low == high, low, low + " to " + high)
        else:
            usual = np.array([quote(text) for text in expected], object)
        cells, alike = self.written.texts(column.name, positions), self._rows_alike(index)
        prior = float(model.rates.sum())
        for at, position in enumerate(positions.tolist()):
            best, text, repair = int(odds[:, at].argmax()), expected[at], repairs[at]
            cause: Cause = "misfit"
            reason = f"{alike} mostly have {usual[at]}."
            if best >= FIRST_CONVERSION and odds[best, at] > _NAMED_FROM * odds[:, at].sum():
                assert model.marginal is not None
                conversion = CONVERSIONS[best - FIRST_CONVERSION]
                repair = float(model.marginal.rounded(conversion.apply(given[at : at + 1]))[0])
                text = self.written.in_place_of(column, cells[at], repair)
                cause, reason = "unit", f"{conversion.diagnosis}, it is {text}, which fits."
            elif best != MISPLACED and odds[ANY_NUMBER:, at].sum() > odds[MISPLACED, at]:
                cause, reason = "extreme", f"It is unlike the rest of its column. {reason}"
            if repair == given[at]:
                text, repair, reason = "", np.nan, "It is unusual beside the rest of its row."
            yield Suspect(position, column.name, np.nan, cause, text, repair, reason, prior)

    def _rows_alike(self, index: int) -> str:
        """Name the rows from which a column's cell is predicted, as the start of a sentence."""
        if len(self.columns) == 1 or self.models.columns[index].information < _LEAST_INFORMATION:
            return "Other rows"
        closest = self.models.context.ranking[index][:_NAMED_PREDICTORS]
        *first, last = (quote(self.columns[each].name) for each in closest)
        return f"Rows with a similar {', '.join(first)}{' and ' if first else ''}{last}"
