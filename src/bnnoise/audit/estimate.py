"""What the posterior says about this table: each row's chance, and the share of wrong labels."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from bnnoise.audit.flips import ROOT_ODDS_SD, Observations
from bnnoise.audit.posterior import NoisePosterior, plateau_evidence

_DRAWS, _REPEATS = 250, 40
# The link's shape is a model too. This share of the overlap may be noise, or the other way round.
_OVERLAP_DOUBT = 0.1
# The likelihood takes rows as independent, but each row's label shaped the others' ranks.
_INFLATION = 1.4
# A rate for each class rests on that class's few surest rows, and leans harder on the link's shape.
_CLASS_WIDENING = 0.4
# Even where the classes part cleanly, about this share of the verdicts on wrong rows is mistaken.
_MISJUDGED = 0.03
# Chance passes the first score once in 10,000 tables. At the second, signal is as likely as not.
_SURE_SIGNAL, _EVEN_SIGNAL = 3.72, 2.5
_RARE_SHARE, _RARE_ROWS = 0.1, 20
_UNPROVABLE_ROWS = 2
_HEAVY_OVERLAP, _SURE_PLATEAU = 0.08, 6.0


@dataclass(frozen=True)
class Estimate:
    """`p_wrong` and `suggested` are by row, and `counts` by true class and given label.

    `rates` are draws of the share of wrong labels, and `class_rates` of that share within each
    true class. `overlap` is the error that a perfect labeller's rows would still leave the models.
    Without `informative` features, the draws lean on the prior and the review. A rate up to
    `unprovable` could as well be the models' own failure, so an interval that reaches it reaches 0.
    """

    p_wrong: np.ndarray
    suggested: np.ndarray
    counts: np.ndarray
    rates: np.ndarray
    class_rates: np.ndarray
    overlap: float
    informative: bool
    unprovable: float = 0.0

    @property
    def rate(self) -> float:
        return float(self.p_wrong.mean())

    @property
    def interval(self) -> tuple[float, float]:
        low, high = np.quantile(self.rates, [0.025, 0.975])
        low = 0 if low <= self.unprovable else low
        return float(min(low, self.rate)), float(max(high, self.rate))


def signal(probabilities: np.ndarray, labels: np.ndarray) -> float:
    """How much more the best model gives rows' own labels than shuffled ones, in deviations."""
    shares = np.bincount(labels, minlength=probabilities.shape[1]) / len(labels)
    scores = []
    for model in probabilities:
        centred = model - model.mean(1, keepdims=True)
        centred -= shares.astype(np.float32) @ centred
        deviation = np.sqrt(shares @ (centred**2).sum(1, dtype=float))
        scores.append(centred[labels, np.arange(len(labels))].sum(dtype=float) / (deviation + 1e-3))
    return max(scores)


def rare_classes(labels: np.ndarray, classes: int) -> np.ndarray:
    """A mask of the classes with too few rows for the models to learn them reliably."""
    counts = np.bincount(labels, minlength=classes)
    return counts < max(_RARE_ROWS, _RARE_SHARE * len(labels) / classes)


def estimate(probabilities: np.ndarray, seen: Observations, rng: np.random.Generator) -> Estimate:
    """`probabilities` are out of fold, by model, class and row."""
    _, classes, count = probabilities.shape
    posterior = NoisePosterior.fit(probabilities, seen, rng, _DRAWS)
    found = _from_posterior(posterior, probabilities, seen, rng)
    rare = rare_classes(seen.labels, classes)[seen.labels]
    unprovable = (found.p_wrong[rare].sum() + _UNPROVABLE_ROWS) / count
    if (score := signal(probabilities, seen.labels)) < _SURE_SIGNAL:
        blind = _without_features(seen, classes, rng)
        found, unprovable = _mixture(found, blind, expit(2 * (score - _EVEN_SIGNAL))), 1.0
    elif found.overlap > max(_HEAVY_OVERLAP, found.rate / 1.5):
        # Bounded features can level the log-odds off too, so this much overlap needs more proof.
        rows = posterior.rows
        if plateau_evidence(probabilities[:, :, rows], seen.take(rows)) < _SURE_PLATEAU:
            unprovable = 1.0
    if seen.allowed is not None and not seen.allowed[seen.labels, np.arange(count)].all():
        unprovable = 0.0
    return replace(found, unprovable=unprovable)


def _mixture(found: Estimate, blind: Estimate, weight: float) -> Estimate:
    def draws(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return np.concatenate(
            [first[: round(weight * len(first))], second[round(weight * len(second)) :]]
        )

    return replace(
        blind,
        p_wrong=weight * found.p_wrong + (1 - weight) * blind.p_wrong,
        suggested=found.suggested if weight > 0.5 else blind.suggested,
        counts=weight * found.counts + (1 - weight) * blind.counts,
        rates=draws(found.rates, blind.rates),
        class_rates=draws(found.class_rates, blind.class_rates),
    )


def _from_posterior(
    posterior: NoisePosterior,
    probabilities: np.ndarray,
    seen: Observations,
    rng: np.random.Generator,
) -> Estimate:
    true_class = posterior.true_class(probabilities, seen)
    p_wrong, suggested, counts = _summaries(true_class, seen.labels)
    rates, class_rates, overlap = _rate_draws(posterior, probabilities, seen, p_wrong, rng)
    return Estimate(p_wrong, suggested, counts, rates, class_rates, overlap, informative=True)


def _summaries(true_class: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, ...]:
    """A ratio of the other classes to the given one keeps chances near 0 and near 1 apart."""
    given, others = (labels, np.arange(len(labels))), true_class.copy()
    others[given] = 0
    wrong = others.sum(0, dtype=float)
    counts = np.array([np.bincount(labels, row, len(true_class)) for row in true_class])
    return wrong / (wrong + true_class[given]), true_class.argmax(0), counts


def _rate_draws(
    posterior: NoisePosterior,
    probabilities: np.ndarray,
    seen: Observations,
    p_wrong: np.ndarray,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray, float]:
    """The share in this very table: given the parameters, each row is wrong by its own chance."""
    count, rows = len(p_wrong), posterior.rows
    features, fitted = posterior.ranking.features(probabilities[:, :, rows]), seen.take(rows)
    flipped = np.arange(features.shape[1])[:, None] != fitted.labels
    unreviewed = seen.unreviewed.mean()
    means, variances, class_rates, overlaps = [], [], [], []
    for draw in posterior.draws:
        true_class = draw.true_class(features)
        joint = fitted.joint(true_class, draw.flips)
        joint /= joint.sum(0)
        wrong = joint * flipped
        by_row, by_class = wrong.sum(0), wrong.sum(1)
        means.append(by_row.mean(dtype=float))
        variances.append((by_row * (1 - by_row)).clip(0).mean(dtype=float) / count)
        spread = np.sqrt((wrong * (1 - wrong)).sum(1).clip(0) * len(rows) / count)
        overlapping = (true_class * (1 - true_class)).sum(1)
        spread = np.hypot(_INFLATION * spread, _OVERLAP_DOUBT * unreviewed * overlapping)
        class_rates.append(rng.normal(by_class, spread) / np.maximum(1, joint.sum(1)))
        overlaps.append(1 - true_class.max(0).mean(dtype=float))
    overlap = float(np.mean(overlaps))
    centres = p_wrong.mean() + _INFLATION * (np.array(means) - np.mean(means))
    misjudged = _MISJUDGED * p_wrong.mean() * unreviewed / count
    doubt = _OVERLAP_DOUBT * overlap * unreviewed
    deviations = np.sqrt(_INFLATION**2 * np.array(variances) + misjudged + doubt**2)
    rates = rng.normal(centres, deviations, (_REPEATS, len(centres))).ravel()
    by_class_share = np.mean([np.ptp(draw.flips.diagonal()) > 0 for draw in posterior.draws])
    rates += _CLASS_WIDENING * by_class_share * (rates - p_wrong.mean())
    return np.round(rates.clip(0, 1) * count) / count, np.clip(class_rates, 0, 1), overlap


def _without_features(seen: Observations, classes: int, rng: np.random.Generator) -> Estimate:
    """Nothing tells unreviewed rows apart, so they share one chance."""
    labels, count = seen.labels, len(seen.labels)
    allowed = np.ones((classes, count), bool) if seen.allowed is None else seen.allowed
    unreviewed, wrong = seen.unreviewed, ~allowed[labels, np.arange(count)]
    roots = np.linspace(0, 4 * ROOT_ODDS_SD, 2000)[1:]
    grid = roots**2 / (1 + roots**2)
    log_weights = -((roots / ROOT_ODDS_SD) ** 2) / 2 + wrong.sum() * np.log(grid)
    log_weights += (~unreviewed & ~wrong).sum() * np.log1p(-grid)
    weights = np.exp(log_weights - log_weights.max())
    chances = rng.choice(grid, _DRAWS * _REPEATS, p=weights / weights.sum())
    rates = (wrong.sum() + rng.binomial(unreviewed.sum(), chances)) / count
    given = np.arange(classes)[:, None] == labels
    true_class = allowed * np.where(given, 1 - chances.mean(), chances.mean() / (classes - 1))
    p_wrong, suggested, counts = _summaries(true_class / true_class.sum(0), labels)
    class_rates = np.repeat(rates[:_DRAWS, None], classes, axis=1)
    overlap = 1 - np.bincount(labels).max() / count
    return Estimate(p_wrong, suggested, counts, rates, class_rates, overlap, informative=False)
