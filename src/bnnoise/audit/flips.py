"""The noise model: the given label is the true class, passed through a flip matrix.

    s(x) = softmax(scale · Σ weight[m] · feature[m](x) + bias)   the chance of each true class
    T[j, k] = rate[j] · destinations[j, k], and 1 − rate[j] where k = j
    P(label = k | x) = Σ s[j](x) · T[j, k]

A rate's odds are `u²`. Normal priors on `u` put much mass near a rate of 0, as Jeffreys' does.
Arrays are by class and row, where numpy reduces quickly.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import gammaln

from bnnoise.methods.regression import class_probabilities

ROOT_ODDS_SD = 0.6
FIRST_ROOT = 0.4
_CLASS_SD = 0.2
_CONCENTRATIONS = np.geomspace(0.03, 300, 13)


@dataclass(frozen=True)
class Observations:
    """`allowed` marks, by class and row, the true classes that a review leaves possible."""

    labels: np.ndarray
    allowed: np.ndarray | None = None

    @property
    def unreviewed(self) -> np.ndarray:
        if self.allowed is None:
            return np.ones(len(self.labels), bool)
        return np.all(self.allowed, axis=0)

    def take(self, rows: np.ndarray | slice) -> "Observations":
        return Observations(
            self.labels[rows], None if self.allowed is None else self.allowed[:, rows]
        )

    def joint(self, true_class: np.ndarray, flips: np.ndarray) -> np.ndarray:
        """The chance of each true class together with what was seen."""
        joint = true_class * flips.astype(true_class.dtype).take(self.labels, axis=1)
        joint += 1e-12
        return joint if self.allowed is None else joint * self.allowed


@dataclass(frozen=True)
class Link:
    """Normal priors for the weights (their logarithms if `positive`), the biases, the mean `u`,
    and the logarithms of the classes' scales, which stay 1 if their deviation is 0.
    """

    means: np.ndarray
    deviation: float
    positive: bool
    bias_deviation: float
    root_mean: float = 0.0
    root_deviation: float = ROOT_ODDS_SD
    scale_deviation: float = 0.0


@dataclass(frozen=True)
class Parameters:
    weights: np.ndarray
    biases: np.ndarray
    scales: np.ndarray
    flips: np.ndarray

    @property
    def root_odds(self) -> float:
        """The `u` of the classes' mean rate."""
        return float(np.sqrt(1 / self.flips.diagonal().mean() - 1))

    def scores(self, features: np.ndarray) -> np.ndarray:
        flat = self.weights.astype(features.dtype) @ features.reshape(len(features), -1)
        return flat.reshape(features.shape[1:]) * self.scales.astype(features.dtype)[:, None]

    def logits(self, features: np.ndarray) -> np.ndarray:
        return self.scores(features) + self.biases.astype(features.dtype)[:, None]

    def true_class(self, features: np.ndarray) -> np.ndarray:
        return _softmax(self.logits(features))


def _softmax(logits: np.ndarray) -> np.ndarray:
    """The floor keeps slow denormal numbers away."""
    return class_probabilities(np.maximum(logits - logits.max(0), -25))


@dataclass
class FlipModel:
    """A point holds the weights, the biases, any scales, and one `u` or one for each class.

    `destinations` needs a fair first guess: from an even spread, flips that pair up pass for
    overlap, the rate falls to 0, and no flips are left to learn from.
    """

    features: np.ndarray
    seen: Observations
    link: Link
    by_class: bool
    destinations: np.ndarray

    def __post_init__(self) -> None:
        count, classes, _ = self.features.shape
        link, rates = self.link, classes if self.by_class else 1
        sizes = [count, classes, classes * (link.scale_deviation > 0), rates]
        self._edges = np.cumsum(sizes[:-1])
        self.prior_mean = np.append(link.means, np.repeat([0, 0, link.root_mean], sizes[1:]))
        deviations = [link.deviation, link.bias_deviation, link.scale_deviation, _CLASS_SD]
        covariance = np.diag(np.repeat(deviations, sizes) ** 2)
        covariance[-rates:, -rates:] += link.root_deviation**2 - _CLASS_SD**2 / rates
        self.prior_precision = np.linalg.inv(covariance)
        self._one_hot = (self.seen.labels[:, None] == np.arange(classes)).astype(np.float32)

    def parameters(self, point: np.ndarray) -> Parameters:
        weights, biases, log_scales, roots = np.split(point, self._edges)
        classes = len(self.destinations)
        rates = np.broadcast_to(roots**2 / (1 + roots**2), classes)
        flips = rates[:, None] * self.destinations + np.diag(1 - rates)
        weights = np.exp(np.minimum(weights, 12)) if self.link.positive else weights
        scales = np.exp(np.minimum(log_scales, 6)) if len(log_scales) else np.ones(classes)
        return Parameters(weights, biases, scales, flips)

    def log_density(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        """The log posterior up to the prior's constant, and its gradient."""
        parameters = self.parameters(point)
        scores = parameters.scores(self.features)
        true_class = _softmax(scores + parameters.biases.astype(scores.dtype)[:, None])
        joint = self.seen.joint(true_class, parameters.flips)
        evidence = joint.sum(0)
        by_logit = joint / evidence - true_class
        by_scale = np.einsum("ki,ki->k", by_logit, scores) if self.link.scale_deviation else []
        by_score = by_logit * parameters.scales.astype(scores.dtype)[:, None]
        by_weight = self.features.reshape(len(self.features), -1) @ by_score.ravel()
        if self.link.positive:
            by_weight = by_weight * parameters.weights
        possible = true_class if self.seen.allowed is None else true_class * self.seen.allowed
        by_flip = ((possible / evidence) @ self._one_hot).astype(float)
        by_rate = (by_flip * self.destinations).sum(1) - by_flip.diagonal()
        roots = point[self._edges[-1] :]
        by_root = (by_rate if self.by_class else by_rate.sum()) * 2 * roots / (1 + roots**2) ** 2
        gradient = np.concatenate([by_weight, by_logit.sum(1), by_scale, by_root])
        pull = self.prior_precision @ (point - self.prior_mean)
        value = np.log(evidence).sum(dtype=float) - (point - self.prior_mean) @ pull / 2
        return float(value), gradient - pull

    def mode(self, start: Parameters | None = None, root: float = FIRST_ROOT) -> np.ndarray:
        """The most probable point. With three classes or more, it settles `destinations` too."""
        point = self.prior_mean.copy()
        point[self._edges[-1] :] = self.link.root_mean or min(root, 2 * self.link.root_deviation)
        if start is not None:
            weights = np.log(start.weights) if self.link.positive else start.weights
            point[: self._edges[1]] = np.concatenate([weights, start.biases])
        for _ in range(3 if len(self.destinations) > 2 else 0):
            point = self._climb(point, 12)
            self._update_destinations(self.parameters(point))
        return self._climb(point, 60)

    def _climb(self, point: np.ndarray, steps: int) -> np.ndarray:
        # Rates are pinned far more tightly than weights, and L-BFGS starts out blind to that.
        unit = np.ones(len(point))
        unit[self._edges[-1] :] = 0.1

        def loss(scaled: np.ndarray) -> tuple[float, np.ndarray]:
            value, gradient = self.log_density(scaled * unit)
            return -value, -gradient * unit

        options = {"maxiter": steps, "ftol": 1e-7, "maxls": 8}
        return unit * minimize(loss, point / unit, jac=True, method="L-BFGS-B", options=options).x

    def _update_destinations(self, parameters: Parameters) -> None:
        joint = self.seen.joint(parameters.true_class(self.features), parameters.flips)
        self.destinations = destinations_from((joint / joint.sum(0)) @ self._one_hot)


def destinations_from(counts: np.ndarray) -> np.ndarray:
    """Where each class's flips go, given counts by true class and label.

    This is a Dirichlet posterior's mean. Its evidence says if flips spread evenly or pair up.
    """
    others = 1 - np.eye(len(counts))
    counts = counts * others

    def evidence(each: float) -> float:
        total = each * (len(counts) - 1)
        rows = gammaln(total) - gammaln(total + counts.sum(1))
        return rows.sum() + (gammaln(each + counts) - gammaln(each)).sum()

    smoothed = counts + max(_CONCENTRATIONS, key=evidence) * others
    return smoothed / smoothed.sum(1, keepdims=True)
