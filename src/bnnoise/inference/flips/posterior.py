"""Steps 4 and 5 of the audit: the posterior of the transition matrix, given the rows' ranks.

The class model's weights are positive, so the log-odds of the true class keep rising with a row's
rank. Overlap thus fades among the surest rows, and the disagreement that remains there is noise.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import softmax

from bnnoise.inference.class_model import ClassModel
from bnnoise.inference.diagnostics import Diagnostics
from bnnoise.inference.flips import transition_model as transitions
from bnnoise.inference.flips.anchors import Anchors
from bnnoise.inference.flips.ranking import AMONG_ALL, WITHIN_CLASS, Ranking
from bnnoise.inference.flips.transition_model import Fit, Observations, Parameters, best_fit, u_of
from bnnoise.inference.hmc import sample

_FEWEST_ROWS, _MOST_ROWS, _MOST_CELLS = 15_000, 100_000, 400_000
_CHUNK_CELLS = 100_000
_DRAWS_FOR_LARGE_TABLES = 100
# A less probable model would get a handful of samples, and cost as much sampling as the other.
_LEAST_MODEL_CHANCE = 0.1
_FOR_ONE_RATE = ClassModel(np.log([1.0, 2.0, 1.0, 1.0]), 1.5, positive=True, bias_deviation=1.5)
_FOR_CLASS_RATES = replace(_FOR_ONE_RATE, scale_deviation=0.5)


@dataclass(frozen=True)
class NoisePosterior:
    """Posterior samples of the class model and the transition matrix.

    `draws` holds the samples in random order, and `rows` the indices of the rows on which they were
    fitted. `diagnostics` are those of the classes' mean rate, in the model that gave most of the
    samples.
    """

    ranking: Ranking
    draws: list[Parameters]
    rows: np.ndarray
    diagnostics: Diagnostics | None = None

    @classmethod
    def fit(
        cls,
        probabilities: np.ndarray,
        seen: Observations,
        rng: np.random.Generator,
        draws: int,
        cautious: int | np.ndarray = 0,
        counted: np.ndarray | None = None,
    ) -> Self:
        """Sample the posterior, given probabilities of the shape (models, classes, rows).

        This is Bayesian model averaging. A model with one rate for all classes, and one with a rate
        for each class, share the `draws` samples in proportion to their evidence.

        `cautious` marks the heavily regularised base models, either as a mask or as the number of
        them that stand last. If the indices `counted` are given, only those rows are used. Of many
        rows, a random sample is used. It ignores which rows were reviewed, since those are often
        the suspects.
        """
        models, classes, _ = probabilities.shape
        if np.ndim(cautious) == 0:
            cautious = np.arange(models) >= models - cautious
        most = np.clip(_MOST_CELLS // classes, _FEWEST_ROWS, _MOST_ROWS)
        rows = np.sort(rng.permutation(len(seen.labels) if counted is None else counted)[:most])
        probabilities, seen = probabilities.take(rows, axis=2), seen.take(rows)
        ranking = Ranking.fit(probabilities, seen, np.asarray(cautious))
        features = ranking.features(probabilities)
        evenly = Anchors(probabilities, seen.labels).destinations is None
        fits = _fit_rate_models(features, seen, ranking.stack, evenly)

        chances = softmax([fit.peak.log_evidence for fit in fits])
        chances[chances < _LEAST_MODEL_CHANCE] = 0
        shares = np.round(draws * chances / chances.sum()).astype(int)
        kept, diagnostics = [], None
        for fit, share, used in zip(fits, shares, (AMONG_ALL, WITHIN_CLASS), strict=False):
            if not share:
                continue
            samples, mixing = _sample_parameters(fit, share, rng)
            if share == shares.max():
                diagnostics = mixing
            # The features that this model lacks get a weight of 0.
            for each in samples:
                kept.append(replace(each, weights=np.bincount(used, each.weights, len(features))))
        return cls(ranking, [kept[at] for at in rng.permutation(len(kept))], rows, diagnostics)

    def true_class(self, probabilities: np.ndarray, seen: Observations | None) -> np.ndarray:
        """Return the posterior mean of the true class's probabilities, as (classes, rows).

        They are those of (3) if the rows' labels are `seen`, and otherwise those of (1).
        """
        _, classes, count = probabilities.shape
        draws = self.draws if count <= len(self.rows) else self.draws[:_DRAWS_FOR_LARGE_TABLES]
        total = np.zeros((classes, count), np.float32)
        size = max(1, _CHUNK_CELLS // classes)
        for part in (slice(start, start + size) for start in range(0, count, size)):
            features = self.ranking.features(probabilities[:, :, part])
            for draw in draws:
                joint = draw.true_class(features)
                if seen is not None:
                    joint = seen.take(part).joint(joint, draw.flips)
                total[:, part] += joint / joint.sum(0)
        return total / len(draws)

    def wrong_share(self, probabilities: np.ndarray, labels: np.ndarray) -> float:
        """Return the expected share of wrong labels, among the rows on which it was fitted."""
        labels = labels[self.rows]
        true_class = self.true_class(probabilities[:, :, self.rows], Observations(labels))
        return 1 - float(true_class[labels, np.arange(len(labels))].mean(dtype=float))


def _fit_rate_models(
    features: np.ndarray, seen: Observations, stack: Parameters, evenly: bool
) -> list[Fit]:
    """Fit the model with one rate, and the model with a rate for each class.

    In the second, rows are ranked within their class. Among all rows, a noisy class would rank
    lowest, and its noise would pass for overlap. With `evenly`, flips spread evenly in both.
    """
    _, classes, count = features.shape
    destinations = None if evenly else transitions.destinations_from(count / classes * stack.flips)
    shared = features[AMONG_ALL], _FOR_ONE_RATE
    each = features[WITHIN_CLASS], _FOR_CLASS_RATES
    # With two classes, only a row's rank, top class and label count, so many rows are equal.
    fits = transitions.fit_both(seen, destinations, shared, each, merge_rows=classes == 2)
    # From a low starting rate, heavy flips in pairs can end in a local mode, as overlap.
    stack_u, found_u = u_of(stack.mean_rate), u_of(best_fit(fits).parameters.mean_rate)
    if classes > 2 and stack_u > max(transitions.FIRST_U, 2 * found_u):
        again = transitions.fit_both(seen, destinations, shared, each, first_u=stack_u)
        return max(fits, again, key=lambda found: best_fit(found).peak.log_evidence)
    return fits


def _sample_parameters(
    fit: Fit, count: int, rng: np.random.Generator
) -> tuple[list[Parameters], Diagnostics]:
    """Sample one model's posterior by Hamiltonian Monte Carlo, monitoring its mean rate."""

    def mean_rate(point: np.ndarray) -> float:
        return fit.model.parameters(point).mean_rate

    points, diagnostics = sample(fit.model.log_density, fit.peak, count, mean_rate, rng)
    return list(map(fit.model.parameters, points)), diagnostics
