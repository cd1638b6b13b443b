"""From out-of-fold probabilities to the posterior of the flip matrix.

Models that learn noisy labels well level off where the noise begins, so their probabilities alone
cannot tell noise from overlap. They are used only to rank rows. The true class's log-odds must
then keep rising with that rank: overlap fades among the surest rows, and what remains is noise.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtri, softmax

from bnnoise.audit.anchors import Anchors
from bnnoise.audit.flips import (
    FIRST_ROOT,
    ROOT_ODDS_SD,
    FlipModel,
    Link,
    Observations,
    Parameters,
    destinations_from,
)
from bnnoise.audit.sampling import covariance_root, hamiltonian

_FEWEST_ROWS, _MOST_ROWS, _MOST_CELLS = 15_000, 100_000, 400_000
_MOST_RATED_CLASSES = 50
_PROBABILITY_FLOOR = 1e-3
_RANK_POINTS = 512
_CAUTION = 4
_CHUNK_CELLS, _DRAWS_FOR_LARGE_TABLES = 100_000, 100
_RISE = Link(np.log([1.0, 2.0, 1.0, 1.0]), 1.5, positive=True, bias_deviation=1.5)
_CLASS_RISE = replace(_RISE, scale_deviation=0.5)
# Which of a ranking's features go with ranks among all rows, and with ranks within a class.
_AMONG_ALL, _WITHIN_CLASS = [0, 1, 2, 3], [0, 4, 5, 6]


@dataclass(frozen=True)
class Ranking:
    """A stack of the models' log-probabilities, and the quantiles of its margins: those of each
    predicted class, and last those of all rows.
    """

    backing: np.ndarray
    stack: Parameters
    margins: np.ndarray

    @classmethod
    def fit(cls, probabilities: np.ndarray, seen: Observations, cautious: int) -> Self:
        """The noisier the labels, the more the prior favours the last `cautious` models."""
        models, classes, _ = probabilities.shape
        anchors = Anchors(probabilities, seen.labels)
        # Left free, the rate would trade against the weights, and drag the boundary along.
        rate = anchors.rate
        root = np.sqrt(rate / (1 - rate))
        chaos = rate * classes / (classes - 1)
        shares = softmax(_CAUTION * chaos**2 * (np.arange(models) >= models - cautious))
        link = Link((1 + 8 * rate) * shares, 0.3 + 2 * rate, False, 1.5, root, 0.01)
        backing = anchors.backing()
        logs = backing @ _logs(probabilities)
        fits = _fits(seen, anchors.destinations, (logs, link), (logs, link))
        stack = _best(fits).parameters
        top, margins = _against_runner_up(stack.logits(logs))
        groups = [margins[rows] if rows.any() else margins for rows in top]
        points = np.linspace(0, 1, _RANK_POINTS)
        return cls(
            backing, stack, np.array([np.quantile(group, points) for group in [*groups, margins]])
        )

    def features(self, probabilities: np.ndarray) -> np.ndarray:
        """How far each class lies below the runner-up, then three convex rises with each rank."""
        logits = self.stack.logits(self.backing @ _logs(probabilities))
        top, margins = _against_runner_up(logits)
        among_all, within_class = _ranks(self.margins[-1], margins), np.empty(len(margins))
        for rows, quantiles in zip(top, self.margins, strict=False):
            within_class[rows] = _ranks(quantiles, margins[rows])
        rises = [
            top * rise.astype(np.float32)
            for rank in (among_all, within_class)
            for rise in (rank, rank**2, ndtri((1 + rank) / 2))
        ]
        return np.array([np.minimum(0, logits - logits.max(0) + margins), *rises], np.float32)


def _ranks(quantiles: np.ndarray, margins: np.ndarray) -> np.ndarray:
    """Between 0 and 1. Tied margins share their middle rank."""
    left, right = (np.searchsorted(quantiles, margins, side) for side in ("left", "right"))
    return ((left + right) / 2 + 0.5) / (len(quantiles) + 1)


@dataclass(frozen=True)
class NoisePosterior:
    """Draws of the parameters, in random order, and the rows that they were fitted on."""

    ranking: Ranking
    draws: list[Parameters]
    rows: np.ndarray

    @classmethod
    def fit(
        cls,
        probabilities: np.ndarray,
        seen: Observations,
        rng: np.random.Generator,
        draws: int,
        cautious: int = 0,
    ) -> Self:
        """Averages one rate for all classes with a rate for each, by their evidence.

        With a rate each, rows are ranked within their class. Among all rows, a noisy class would
        rank lowest, and its noise would pass for overlap.
        """
        _, classes, count = probabilities.shape
        order = rng.permutation(count)
        order = order[np.argsort(seen.unreviewed[order], kind="stable")]
        rows = np.sort(order[: np.clip(_MOST_CELLS // classes, _FEWEST_ROWS, _MOST_ROWS)])
        probabilities, seen = probabilities.take(rows, axis=2), seen.take(rows)
        ranking = Ranking.fit(probabilities, seen, cautious)
        features = ranking.features(probabilities)
        destinations = destinations_from(len(rows) / classes * ranking.stack.flips)
        links = (features[_AMONG_ALL], _RISE), (features[_WITHIN_CLASS], _CLASS_RISE)
        fits, root = _fits(seen, destinations, *links), ranking.stack.root_odds
        # Climbing from a low rate, heavy flips in pairs can still end as overlap: a lesser peak.
        if classes > 2 and root > max(FIRST_ROOT, 2 * _best(fits).parameters.root_odds):
            again = _fits(seen, destinations, *links, root)
            fits = max(fits, again, key=lambda each: _best(each).evidence)
        shares = np.round(draws * softmax([fit.evidence for fit in fits])).astype(int)
        kept = []
        for fit, share, used in zip(fits, shares, (_AMONG_ALL, _WITHIN_CLASS), strict=False):
            if not share:
                continue
            chain = hamiltonian(fit.model.log_density, fit.mode, fit.root, share, rng)
            for draw in map(fit.model.parameters, chain):
                kept.append(replace(draw, weights=np.bincount(used, draw.weights, len(features))))
        return cls(ranking, [kept[index] for index in rng.permutation(len(kept))], rows)

    def true_class(self, probabilities: np.ndarray, seen: Observations) -> np.ndarray:
        """Bayes' rule: the chance of each true class, by class and row, given the row's label."""
        _, classes, count = probabilities.shape
        draws = self.draws if count <= len(self.rows) else self.draws[:_DRAWS_FOR_LARGE_TABLES]
        result = np.empty((classes, count), np.float32)
        size = max(1, _CHUNK_CELLS // classes)
        for part in (slice(start, start + size) for start in range(0, count, size)):
            features, of_part = self.ranking.features(probabilities[:, :, part]), seen.take(part)
            joints = (of_part.joint(draw.true_class(features), draw.flips) for draw in draws)
            result[:, part] = sum(joint / joint.sum(0) for joint in joints) / len(draws)
        return result


class _Fit(NamedTuple):
    model: FlipModel
    mode: np.ndarray
    root: np.ndarray
    evidence: float

    @property
    def parameters(self) -> Parameters:
        return self.model.parameters(self.mode)


def _best(fits: list[_Fit]) -> _Fit:
    return max(fits, key=lambda fit: fit.evidence)


def _fits(
    seen: Observations,
    destinations: np.ndarray,
    shared: tuple[np.ndarray, Link],
    each: tuple[np.ndarray, Link],
    first_root: float = FIRST_ROOT,
) -> list[_Fit]:
    """Laplace approximations with one rate for all classes, and with a rate for each."""
    fits: list[_Fit] = []
    for by_class, (features, link) in ((False, shared), (True, each)):
        if by_class and features.shape[1] > _MOST_RATED_CLASSES:
            break
        model = FlipModel(features, seen, link, by_class, destinations)
        mode = model.mode(fits[0].parameters if fits else None, first_root)
        precisions = np.linalg.eigvalsh(model.prior_precision)
        root = covariance_root(model.log_density, mode, precisions.min())
        volume = np.linalg.slogdet(root)[1] + np.log(precisions).sum() / 2
        fits.append(_Fit(model, mode, root, model.log_density(mode)[0] + volume))
    return fits


def plateau_evidence(probabilities: np.ndarray, seen: Observations) -> float:
    """The log likelihood ratio for noise under the stack alone, with no rise asked of it."""
    models, classes, _ = probabilities.shape
    fits, destinations = [], Anchors(probabilities, seen.labels).destinations
    for root_deviation, by_class in ((ROOT_ODDS_SD, classes <= _MOST_RATED_CLASSES), (1e-3, False)):
        link = Link(np.full(models, 1 / models), 3.0, False, 3.0, 0.0, root_deviation)
        model = FlipModel(_logs(probabilities), seen, link, by_class, destinations)
        fits.append(model.log_density(model.mode())[0])
    return fits[0] - fits[1]


def _logs(probabilities: np.ndarray) -> np.ndarray:
    logs = np.log(probabilities + np.float32(_PROBABILITY_FLOOR), dtype=np.float32)
    return logs - logs.mean(1, keepdims=True)


def _against_runner_up(logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A mask of each row's top class, and its lead over the next."""
    top = np.arange(len(logits))[:, None] == logits.argmax(0)
    return top, logits.max(0) - np.where(top, -np.inf, logits).max(0)
