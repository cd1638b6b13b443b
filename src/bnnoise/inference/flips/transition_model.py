"""The noise model for one label a row: the true class passes through a transition matrix T.

    T[j, k] = rate[j] · destinations[j, k], and 1 − rate[j] where k = j             (4)
    L[j](i) = T[j, label of i], or 0 if a review rules class j out

`T[j, k]` is the probability that a row of true class `j` gets the label `k`. `rate[j]` is the share
of class `j` that is mislabelled, and `destinations[j, k]` is the share of those mistakes that goes
to class `k`. `L` is the likelihood in (2).

A rate is parametrised by u, the square root of its odds: rate = u² / (1 + u²). A normal prior on u
puts much mass near a rate of 0, as Jeffreys' prior does.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.special import gammaln

from bnnoise.inference.class_model import ClassModel, ClassModelParameters
from bnnoise.inference.hmc import LaplaceApproximation
from bnnoise.inference.label_model import LEAST_PROBABILITY, MANY_CLASSES, LabelModel

# These are the prior standard deviations of the classes' mean u, and of each class's u around it.
U_DEVIATION, _CLASS_DEVIATION = 0.6, 0.2
FIRST_U = 0.4
MOST_RATED_CLASSES = 50
_CONCENTRATIONS = np.geomspace(0.03, 300, 13)


def rate_of(u: np.ndarray) -> np.ndarray:
    """Return the noise rate for which the parameter u stands."""
    return u**2 / (1 + u**2)


def u_of(rate: float) -> float:
    """Return the parameter u of a noise rate: the square root of its odds."""
    return float(np.sqrt(rate / (1 - rate)))


@dataclass(frozen=True)
class Observations:
    """What was seen of the rows: their labels, and what a review has ruled out.

    `allowed` is a mask of the shape (classes, rows), of the true classes that are still possible.
    It is None before any review.
    """

    labels: np.ndarray
    allowed: np.ndarray | None = None

    @property
    def unreviewed(self) -> np.ndarray:
        """A mask of the rows for which no class has been ruled out."""
        if self.allowed is None:
            return np.ones(len(self.labels), bool)
        return np.all(self.allowed, axis=0)

    @property
    def found_wrong(self) -> np.ndarray:
        """A mask of the rows whose label a review has ruled out."""
        if self.allowed is None:
            return np.zeros(len(self.labels), bool)
        return ~self.allowed[self.labels, np.arange(len(self.labels))]

    def take(self, rows: np.ndarray | slice) -> "Observations":
        """Return the observations of some of the rows."""
        allowed = None if self.allowed is None else self.allowed[:, rows]
        return Observations(self.labels[rows], allowed)

    def possible(self, by_class_and_row: np.ndarray) -> np.ndarray:
        """Return values of the shape (classes, rows), with 0 where a class is ruled out."""
        return by_class_and_row if self.allowed is None else by_class_and_row * self.allowed

    def joint(self, true_class: np.ndarray, flips: np.ndarray) -> np.ndarray:
        """Return the right side of (3), from `s` and T, with exactly 0 for a class ruled out."""
        joint = true_class * flips.astype(true_class.dtype).take(self.labels, axis=1)
        return self.possible(joint + LEAST_PROBABILITY)


class RatePrior(NamedTuple):
    """A normal prior for the classes' mean u."""

    mean: float = 0.0
    deviation: float = U_DEVIATION


class TransitionModel:
    """The `NoiseModel` of formula (4). Its point is one u, or with `by_class` one for each class.

    `destinations` lies outside the point, and is estimated by expectation maximisation. It needs a
    fair first guess. From an even spread, flips that pair up pass for overlap, the rate falls to 0,
    and no flips are left to learn from. Unless the model `learns_destinations`, they stay as given.
    """

    def __init__(
        self,
        seen: Observations,
        destinations: np.ndarray,
        by_class: bool,
        rate_prior: RatePrior,
        dtype: np.dtype,
        learns_destinations: bool = True,
    ) -> None:
        self._learns_destinations = learns_destinations
        self.seen, self.destinations, self.by_class = seen, destinations, by_class
        self.rate_prior, self._dtype = rate_prior, dtype
        self._one_hot = (seen.labels[:, None] == np.arange(len(destinations))).astype(np.float32)
        if len(destinations) > MANY_CLASSES:
            # A dense product is the quicker for few classes, but costs their square.
            self._one_hot = csr_array(self._one_hot)

    @property
    def settles(self) -> bool:
        """Whether the destinations need estimating. With two classes, a flip has only one."""
        return self._learns_destinations and len(self.destinations) > 2

    def prior(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the prior mean and the prior covariance of a point."""
        count = len(self.destinations) if self.by_class else 1
        around_their_mean = _CLASS_DEVIATION**2 * (np.eye(count) - 1 / count)
        covariance = self.rate_prior.deviation**2 + around_their_mean
        return np.full(count, self.rate_prior.mean), covariance

    def matrix(self, point: np.ndarray) -> np.ndarray:
        """Return the transition matrix (4), with the shape (classes, classes)."""
        rates = rate_of(point)
        flips = rates[:, None] * self.destinations
        np.fill_diagonal(flips, 1 - rates)
        return flips

    def likelihood(self, point: np.ndarray) -> np.ndarray:
        """Return `L`, with the shape (classes, rows)."""
        flips = self.matrix(point).astype(self._dtype)
        return self.seen.possible(flips.take(self.seen.labels, axis=1))

    def gradient(self, point: np.ndarray, by_likelihood: np.ndarray) -> np.ndarray:
        """Turn a gradient in `L` into the gradient in u, by the chain rule."""
        by_flip = (self.seen.possible(by_likelihood) @ self._one_hot).astype(float)
        by_rate = (by_flip * self.destinations).sum(1) - by_flip.diagonal()
        rate_by_u = 2 * point / (1 + point**2) ** 2
        return (by_rate if self.by_class else by_rate.sum()) * rate_by_u

    def settle(self, true_class: np.ndarray) -> None:
        """Estimate the destinations from the expected counts of true class and label."""
        self.destinations = destinations_from(true_class @ self._one_hot)


@dataclass(frozen=True)
class Parameters(ClassModelParameters):
    """The class model's parameters, with the transition matrix `flips` that goes with them."""

    flips: np.ndarray

    @property
    def mean_rate(self) -> float:
        """The mean of the classes' noise rates, with every class counted alike."""
        return float(1 - self.flips.diagonal().mean())


class FlipModel(LabelModel):
    """The posterior (2), with the class model `link` and a `TransitionModel` as its noise.

    If `destinations` is None, flips spread evenly over the other classes.
    """

    noise: TransitionModel

    def __init__(
        self,
        features: np.ndarray,
        seen: Observations,
        link: ClassModel,
        by_class: bool,
        destinations: np.ndarray | None,
        rate_prior: RatePrior = RatePrior(),  # noqa: B008
        counts: np.ndarray | None = None,
    ) -> None:
        classes, learns = features.shape[1], destinations is not None
        if destinations is None:
            destinations = (1 - np.eye(classes)) / (classes - 1)
        flips = TransitionModel(seen, destinations, by_class, rate_prior, features.dtype, learns)
        super().__init__(features, link, flips, counts)

    def parameters(self, point: np.ndarray) -> Parameters:
        """Return the parameters for which a point stands."""
        values, u = self.parts(point)
        return Parameters(values.weights, values.biases, values.scales, self.noise.matrix(u))

    def mode(
        self, start: ClassModelParameters | None = None, first_u: float = FIRST_U
    ) -> np.ndarray:
        """Find the posterior mode, beginning at the class model `start` or at the prior mean.

        The search never begins at u = 0, where the gradient in u vanishes.
        """
        prior = self.noise.rate_prior
        start_u = prior.mean if prior.mean else min(first_u, 2 * prior.deviation)
        u = np.full(len(self.noise.prior()[0]), start_u)
        return self.climb(np.append(self.class_model.point(self.classes, start), u))


class Fit(NamedTuple):
    """A model with Laplace's approximation of its posterior."""

    model: FlipModel
    peak: LaplaceApproximation

    @property
    def parameters(self) -> Parameters:
        """The parameters at the posterior mode."""
        return self.model.parameters(self.peak.mode)


def best_fit(fits: list[Fit]) -> Fit:
    """Return the fit with the highest evidence."""
    return max(fits, key=lambda fit: fit.peak.log_evidence)


def fit_both(
    seen: Observations,
    destinations: np.ndarray | None,
    shared: tuple[np.ndarray, ClassModel],
    each: tuple[np.ndarray, ClassModel],
    rate_prior: RatePrior = RatePrior(),  # noqa: B008
    first_u: float = FIRST_U,
    merge_rows: bool = False,
) -> list[Fit]:
    """Fit one rate for all classes, and then a rate for each class unless the classes are many.

    `shared` holds the features and the class model of the first fit, and `each` those of the
    second, which starts from the first one's mode. With `merge_rows`, equal rows are computed once.
    """

    def fit(by_class: bool, start: Parameters | None) -> Fit:
        features, class_model = each if by_class else shared
        rows, counts = _distinct_rows(features, seen) if merge_rows else (slice(None), None)
        kept = np.ascontiguousarray(features[:, :, rows]), seen.take(rows)
        model = FlipModel(*kept, class_model, by_class, destinations, rate_prior, counts)
        return Fit(model, model.peak(model.mode(start, first_u)))

    one_rate = fit(by_class=False, start=None)
    if one_rate.model.classes > MOST_RATED_CLASSES:
        return [one_rate]
    return [one_rate, fit(by_class=True, start=one_rate.parameters)]


def _distinct_rows(features: np.ndarray, seen: Observations) -> tuple[np.ndarray, np.ndarray]:
    """Return one of each set of rows that have the same terms in (2), and the sets' sizes."""
    possible = seen.possible(np.ones(features.shape[1:]))
    columns = np.vstack([*features.round(4), seen.labels, possible])
    hashes = pd.util.hash_pandas_object(pd.DataFrame(columns.T + 0.0), index=False)
    _, rows, counts = np.unique(hashes, return_index=True, return_counts=True)
    return rows, counts.astype(features.dtype)


def destinations_from(counts: np.ndarray) -> np.ndarray:
    """Estimate `destinations` of (4), from counts of the shape (true classes, labels).

    The result is the mean of a Dirichlet posterior. The prior's concentration maximises the
    Dirichlet-multinomial evidence (empirical Bayes), which tells whether flips spread evenly or
    pair up.
    """
    others = 1 - np.eye(len(counts))
    counts = counts * others

    def log_evidence(concentration: float) -> float:
        total = concentration * (len(counts) - 1)
        of_rows = gammaln(total) - gammaln(total + counts.sum(1))
        of_cells = gammaln(concentration + counts) - gammaln(concentration)
        return of_rows.sum() + of_cells.sum()

    smoothed = counts + max(_CONCENTRATIONS, key=log_evidence) * others
    return smoothed / smoothed.sum(1, keepdims=True)
