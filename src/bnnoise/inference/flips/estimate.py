"""Steps 2 to 7 of the audit in order, from the base models' probabilities to the noise estimate."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, softmax

from bnnoise.inference.design_effect import independent_rows
from bnnoise.inference.diagnostics import Diagnostics
from bnnoise.inference.flips import constants
from bnnoise.inference.flips.checks import plateau_evidence, rare_classes, signal_score
from bnnoise.inference.flips.noise_rate import REPEATS, draw_rates
from bnnoise.inference.flips.posterior import NoisePosterior
from bnnoise.inference.flips.transition_model import U_DEVIATION, Observations, rate_of

_DRAWS = 120


@dataclass(frozen=True)
class Estimate:
    """The estimate of which labels are wrong, and of how many.

    Attributes
    ----------
    p_wrong : ndarray of shape (rows,)
        The probability that each row's label is wrong.
    suggested : ndarray of shape (rows,)
        Each row's most probable true class.
    counts : ndarray of shape (classes, classes)
        The expected number of rows of each true class (row) and given label (column).
    rates : ndarray of shape (samples,)
        Posterior samples of the share of wrong labels.
    class_rates : ndarray of shape (draws, classes)
        Posterior samples of that share within each true class.
    overlap : float
        The error that the class model would have even on perfect labels.
    informative : bool
        Whether the features predict the labels. If not, the samples rest mainly on the prior and
        on the review.
    models_own_error : float
        A noise rate up to this could just as well be the models' failure, so an interval that
        reaches down to it is extended to 0.
    diagnostics : Diagnostics or None
        How well the sampler's chains mixed.
    """

    p_wrong: np.ndarray
    suggested: np.ndarray
    counts: np.ndarray
    rates: np.ndarray
    class_rates: np.ndarray
    overlap: float
    informative: bool
    models_own_error: float = 0.0
    diagnostics: Diagnostics | None = None

    @property
    def rate(self) -> float:
        """The expected share of wrong labels."""
        return float(self.p_wrong.mean())

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% credible interval of the share of wrong labels, which always contains `rate`."""
        low, high = np.quantile(self.rates, [0.025, 0.975])
        low = 0 if low <= self.models_own_error else low
        return float(min(low, self.rate)), float(max(high, self.rate))

    @property
    def unprovable(self) -> float:
        """The name that `models_own_error` had in version 0.1.0."""
        return self.models_own_error


def estimate(probabilities: np.ndarray, seen: Observations, rng: np.random.Generator) -> Estimate:
    """Estimate the noise from out-of-fold probabilities of the shape (models, classes, rows)."""
    return estimate_and_posterior(probabilities, seen, rng)[0]


def estimate_and_posterior(
    probabilities: np.ndarray,
    seen: Observations,
    rng: np.random.Generator,
    groups: np.ndarray | None = None,
) -> tuple[Estimate, NoisePosterior]:
    """Estimate the noise, and return the posterior behind the estimate too.

    With `groups`, the posterior rests on only as many rows as their effective sample size.
    """
    _, classes, count = probabilities.shape
    independent = None
    if groups is not None:
        of_own_label = probabilities.mean(0)[seen.labels, np.arange(count)]
        independent = independent_rows(of_own_label, groups, rng)
    posterior = NoisePosterior.fit(probabilities, seen, rng, _DRAWS, counted=independent)
    true_class = posterior.true_class(probabilities, seen)
    p_wrong, suggested, counts = summarise_rows(true_class, seen.labels)
    effective_rows = count if independent is None else len(independent)
    rates = draw_rates(posterior, probabilities, seen, p_wrong.mean(), rng, effective_rows)
    found = Estimate(p_wrong, suggested, counts, *rates, informative=True)

    rare = rare_classes(seen.labels, classes)[seen.labels]
    own_error = (p_wrong[rare].sum() + constants.ROWS_ANY_MODEL_MISSES) / count
    heavy = max(constants.HEAVY_OVERLAP, found.rate / constants.RATE_OVER_OVERLAP)
    tested = slice(None) if independent is None else independent
    score = signal_score(probabilities[:, :, tested], seen.labels[tested])
    if score < constants.SURE_SIGNAL:
        p_signal = expit(2 * (score - constants.EVEN_SIGNAL))
        found = _mixture(found, _featureless_estimate(seen, classes, rng), p_signal)
        own_error = 1.0
    elif found.overlap > heavy:
        # Bounded features can level the log-odds off too, so this much overlap needs more proof.
        rows = posterior.rows
        if plateau_evidence(probabilities[:, :, rows], seen.take(rows)) < constants.SURE_PLATEAU:
            own_error = 1.0
    if seen.found_wrong.any():
        own_error = 0.0  # A review has proved that there is noise.
    return replace(found, models_own_error=own_error, diagnostics=posterior.diagnostics), posterior


def summarise_rows(
    true_class: np.ndarray, labels: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return `Estimate`'s `p_wrong`, `suggested` and `counts`, from (3) for all rows.

    `p_wrong` is computed as a ratio of the other classes to the given one, so that rounding does
    not tie probabilities near 0 or near 1.
    """
    given = labels, np.arange(len(labels))
    others = true_class.copy()
    others[given] = 0
    wrong = others.sum(0, dtype=float)
    counts = np.array([np.bincount(labels, row, len(true_class)) for row in true_class])
    return wrong / (wrong + true_class[given]), true_class.argmax(0), counts


def _featureless_estimate(seen: Observations, classes: int, rng: np.random.Generator) -> Estimate:
    """Estimate the noise where nothing tells the unreviewed rows apart.

    They share one probability of being wrong. Its posterior, on a grid of u, is the prior times the
    binomial likelihood of the review.
    """
    labels, count = seen.labels, len(seen.labels)
    wrong = seen.found_wrong.sum()
    right = (~seen.unreviewed).sum() - wrong
    u = np.linspace(0, 4 * U_DEVIATION, 2000)[1:]
    grid = rate_of(u)
    log_weights = -((u / U_DEVIATION) ** 2) / 2 + wrong * np.log(grid) + right * np.log1p(-grid)
    samples = rng.choice(grid, _DRAWS * REPEATS, p=softmax(log_weights))
    rates = (wrong + rng.binomial(seen.unreviewed.sum(), samples)) / count

    given = np.arange(classes)[:, None] == labels
    true_class = seen.possible(np.where(given, 1 - samples.mean(), samples.mean() / (classes - 1)))
    p_wrong, suggested, counts = summarise_rows(true_class / true_class.sum(0), labels)
    class_rates = np.repeat(rates[:_DRAWS, None], classes, axis=1)
    overlap = 1 - np.bincount(labels).max() / count
    return Estimate(p_wrong, suggested, counts, rates, class_rates, overlap, informative=False)


def _mixture(found: Estimate, featureless: Estimate, weight: float) -> Estimate:
    """Average two estimates, giving `found` the probability `weight`."""

    def mix_samples(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        kept = first[: round(weight * len(first))]
        return np.concatenate([kept, second[round(weight * len(second)) :]])

    return replace(
        featureless,
        p_wrong=weight * found.p_wrong + (1 - weight) * featureless.p_wrong,
        suggested=found.suggested if weight > 0.5 else featureless.suggested,
        counts=weight * found.counts + (1 - weight) * featureless.counts,
        rates=mix_samples(found.rates, featureless.rates),
        class_rates=mix_samples(found.class_rates, featureless.class_rates),
    )
