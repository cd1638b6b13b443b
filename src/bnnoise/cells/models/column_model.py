"""One column's model of right and wrong cells, which gives each cell its odds of being wrong.

A right cell holds the value x with the probability g(x) · lift(x), where g is the column's own
distribution. A wrong cell has one of these causes:

- It is a *misplaced* value, which belongs to some other row: g(x).
- It is *any number*, with a very wide distribution.
- It needs one of the `CONVERSIONS`, after which it has a right cell's probability.

The share of the cells with each cause, and the mix of the experts, are fitted by
expectation-maximisation.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bnnoise.cells.models.conditional import Conditional, Prediction
from bnnoise.cells.models.marginal import Marginal
from bnnoise.cells.models.units import CONVERSIONS, WEIGHTS

MISPLACED, ANY_NUMBER, FIRST_CONVERSION = 0, 1, 2
# The shares of the cells with each cause, before anything is known of a table.
USUAL_RATES = np.array([0.005, 0.0003, *(0.001 * WEIGHTS)])
# Each prior rate counts as this many cells. One column alone can hardly tell misplaced values from
# the failures of its own model, so in the end that rate leans further on the other columns'.
_PRIOR_CELLS, _POOLED_CELLS = 300, 3000
_EM_STEPS = 25
# Even the best model is this often no better than the column's own distribution.
_IGNORANCE = 0.0005
# The conversions are tried on this share of a column's cells, the oddest, and on all outliers.
_ODD_SHARE = 0.06
# This share of the values in a wrong unit is taken to have been rounded to the column's step.
_ROUNDED_SHARE = 0.2
_FEW_STEPS, _MANY_STEPS = 10, 1e4
_FACTORS = np.array([each.factor for each in CONVERSIONS])[:, None]
_OFFSETS = np.array([each.offset for each in CONVERSIONS])[:, None]


@dataclass(frozen=True, eq=False)
class ColumnModel:
    """A column's `conditional` and `marginal` distributions, and the `rates` of the causes.

    `experts` has the weight of each of the conditional's experts. A cell counts as odd if its
    probability, beside the width of its step, is below `odd_below`. `misplaced` is the share of the
    training cells that seemed so, and `information` is how many nats the other columns give.
    """

    conditional: Conditional
    marginal: Marginal | None
    experts: np.ndarray
    rates: np.ndarray
    odd_below: float = np.inf
    misplaced: float = 0.0
    information: float = 0.0

    @classmethod
    def of(
        cls,
        conditional: Conditional,
        marginal: Marginal | None,
        predicted: Prediction,
        values: np.ndarray,
        prior: np.ndarray,
    ) -> Self:
        """Fit the model to the training rows' `values`, which have no NaN.

        `prior` has the rates of those causes that the column can have.
        """
        lifts = conditional.lifts(predicted, values)
        experts, rates = np.full(len(lifts), 1 / len(lifts)), prior
        model, own = cls(conditional, marginal, experts, rates), np.zeros(len(values))
        if marginal:
            own = marginal.own_weight(values)
            usual = marginal.probability(values, own)
            limit = np.quantile(experts @ lifts * usual / _width(marginal, values), _ODD_SHARE)
            model = replace(model, odd_below=float(limit))
        of_causes = model._likelihoods(predicted, values, own, experts @ lifts)
        for _ in range(_EM_STEPS):
            totals = (1 - rates.sum()) * experts @ lifts + rates @ of_causes
            # The last expert is ignorance, whose weight is fixed.
            counts = (experts * (lifts @ (1 / totals)))[:-1] + 1e-3
            experts = np.append((1 - _IGNORANCE) * counts / counts.sum(), _IGNORANCE)
            wrong = rates * (of_causes @ (1 / totals))
            rates = (wrong + _PRIOR_CELLS * prior) / (len(values) + _PRIOR_CELLS)
        misplaced = wrong[MISPLACED] + _POOLED_CELLS * prior[MISPLACED]
        rates[MISPLACED] = misplaced / (len(values) + _POOLED_CELLS)
        return replace(
            model,
            experts=experts,
            rates=rates,
            misplaced=wrong[MISPLACED] / len(values),
            information=max(0.0, float(np.log(experts @ lifts + 0.01).mean())),
        )

    def lift(self, predicted: Prediction, values: np.ndarray) -> np.ndarray:
        """Return how many times more probable the values are in these rows than in any row."""
        return self.experts @ self.conditional.lifts(predicted, values)

    def odds(self, predicted: Prediction, values: np.ndarray, places: np.ndarray) -> np.ndarray:
        """Return the odds of each cause against a right cell, of shape (causes, rows)."""
        lift = self.lift(predicted, values)
        of_causes = self._likelihoods(predicted, values, self._own_weight(values, places), lift)
        return (self.rates[:, None] * of_causes / ((1 - self.rates.sum()) * lift)).clip(max=1e12)

    def probability(
        self, predicted: Prediction, values: np.ndarray, places: np.ndarray
    ) -> np.ndarray:
        """Return the probability of the rows' own numbers, whether those are right or wrong.

        A lift above 1 does not count, since a hidden cell may have been filled in from this one.
        """
        assert self.marginal is not None
        usual = self.marginal.probability(values, self._own_weight(values, places))
        odds = self.odds(predicted, values, places).sum(0)
        return usual * self.lift(predicted, values).clip(max=1) * (1 + odds)

    def _own_weight(self, values: np.ndarray, places: np.ndarray) -> np.ndarray:
        if self.marginal is None:
            return np.zeros(len(values))
        return self.marginal.own_weight(values) * (places >= 0)

    def _likelihoods(
        self, predicted: Prediction, values: np.ndarray, own: np.ndarray, lift: np.ndarray
    ) -> np.ndarray:
        """Return each value's probability under each cause, divided by g(x)."""
        found = np.zeros((len(self.rates), len(values)))
        found[MISPLACED] = 1
        if self.marginal is None:
            return found
        usual = self.marginal.probability(values, own)
        found[ANY_NUMBER] = self.marginal.of_any_number(values) / usual
        if len(self.rates) > FIRST_CONVERSION:
            is_odd = lift * usual < self.odd_below * _width(self.marginal, values)
            is_odd |= (values < self.marginal.bulk[0]) | (values > self.marginal.bulk[1])
            odd = np.flatnonzero(is_odd & (values != 0))
            converted = self._if_converted(self.marginal, predicted.take(odd), values[odd])
            found[FIRST_CONVERSION:, odd] = converted / usual[odd]
        return found.clip(max=1e30)

    def _if_converted(
        self, marginal: Marginal, predicted: Prediction, values: np.ndarray
    ) -> np.ndarray:
        """Return the values' probabilities under each conversion, of shape (conversions, rows)."""
        exact, resolution = values * _FACTORS + _OFFSETS, marginal.resolution(values)
        right, reach = marginal.rounded(exact), resolution * _FACTORS
        # A value must lead back to one that the column could have held. With many digits that is
        # no feat, since the last ones are often dropped, and only the density counts.
        is_smooth = (np.abs(values) > _MANY_STEPS * marginal.step) & (resolution == marginal.step)
        is_smooth |= marginal.off_step == 1
        fits = is_smooth | (np.abs(right - exact) <= 0.51 * reach + 1e-4 * marginal.step)
        fits &= marginal.is_within_reach(right) & (right != 0)
        # Among a few small whole numbers, any one is about a multiple of another.
        fits &= np.maximum(np.abs(values) / resolution, np.abs(right) / marginal.step) >= _FEW_STEPS
        conversions, rows = np.nonzero(fits)
        right, reach = right[fits], reach[fits]
        density = marginal.density(right)
        # A wrong value that was rounded could have come from the right one's neighbours too.
        of_neighbours = _ROUNDED_SHARE * density * (reach - marginal.step).clip(0)
        was_rounded = (resolution[rows] == marginal.step) & ~np.isclose(
            right, exact[fits], rtol=1e-4
        )
        mass = np.where(
            is_smooth[rows],
            density * reach,
            marginal.probability(right) * np.where(was_rounded, _ROUNDED_SHARE, 1) + of_neighbours,
        )
        found = np.zeros(exact.shape)
        found[conversions, rows] = mass.clip(max=1) * self.lift(predicted.take(rows), right)
        return found


def _width(marginal: Marginal, values: np.ndarray) -> np.ndarray:
    """Return the width of each value's step on the column's logarithmic scale."""
    return marginal.step / np.hypot(values - marginal.origin, marginal.knee)
