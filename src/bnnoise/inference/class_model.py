"""The class model: a softmax regression for the probability of a row's true class.

    s[k](x) = softmax(scale[k] · Σₘ weight[m] · feature[m, k](x) + bias[k])        (1)

Here `s[k](x)` is the probability that row `x` is of class `k`. The features are not the table's
columns, but functions of the base models' probabilities. They have the shape (features, classes,
rows). A *point* is the flat vector of unconstrained parameters that an optimiser or a sampler
moves.
"""

from dataclasses import dataclass

import numpy as np

from bnnoise.inference.arrays import class_probabilities

# These bounds keep numbers finite, and away from the denormal ones that CPUs handle slowly.
_LEAST_LOGIT, _MOST_LOG_WEIGHT, _MOST_LOG_SCALE = -25, 12, 6


@dataclass(frozen=True)
class ClassModelParameters:
    """The parameters of (1): a weight for each feature, and a bias and a scale for each class."""

    weights: np.ndarray
    biases: np.ndarray
    scales: np.ndarray

    def scores(self, features: np.ndarray) -> np.ndarray:
        """Return the logits of (1) without the biases, with the shape (classes, rows)."""
        summed = self.weights.astype(features.dtype) @ features.reshape(len(features), -1)
        return summed.reshape(features.shape[1:]) * self.scales.astype(features.dtype)[:, None]

    def logits(self, features: np.ndarray) -> np.ndarray:
        """Return the logits of (1), with the shape (classes, rows)."""
        return self.scores(features) + self.biases.astype(features.dtype)[:, None]

    def true_class(self, features: np.ndarray) -> np.ndarray:
        """Return the probabilities `s` of (1), with the shape (classes, rows)."""
        return softmax(self.logits(features))


@dataclass(frozen=True)
class ClassModel:
    """Independent normal priors for the parameters of (1), and their layout in a point.

    The weights have the prior means `means` and the standard deviation `deviation`. If they must be
    `positive`, that prior is on their logarithms. The biases and the logarithms of the scales have
    the mean 0. With a `scale_deviation` of 0, all scales are fixed at 1.

    A point holds the weights, the biases and any scales, in that order.
    """

    means: np.ndarray
    deviation: float
    positive: bool
    bias_deviation: float
    scale_deviation: float = 0.0

    def prior(self, classes: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the prior mean and the prior covariance of a point."""
        sizes = [len(self.means), classes, classes if self.scale_deviation else 0]
        deviations = np.repeat([self.deviation, self.bias_deviation, self.scale_deviation], sizes)
        return np.append(self.means, np.zeros(sum(sizes[1:]))), np.diag(deviations**2)

    def point(self, classes: int, values: ClassModelParameters | None) -> np.ndarray:
        """Return the prior mean, with the weights and biases of `values` if they are given."""
        point = self.prior(classes)[0]
        if values is not None:
            weights = np.log(values.weights) if self.positive else values.weights
            point[: len(weights) + classes] = np.concatenate([weights, values.biases])
        return point

    def values(self, classes: int, point: np.ndarray) -> ClassModelParameters:
        """Return the parameters for which a point stands."""
        count = len(self.means)
        weights, biases = point[:count], point[count : count + classes]
        log_scales = point[count + classes :]
        if self.positive:
            weights = np.exp(np.minimum(weights, _MOST_LOG_WEIGHT))
        scales = np.exp(np.minimum(log_scales, _MOST_LOG_SCALE))
        return ClassModelParameters(weights, biases, scales if len(scales) else np.ones(classes))

    def gradient(
        self,
        values: ClassModelParameters,
        features: np.ndarray,
        scores: np.ndarray,
        by_logit: np.ndarray,
    ) -> np.ndarray:
        """Turn a gradient in the logits into the gradient in the point, by the chain rule.

        `scores` are `values.scores(features)`. They and `by_logit` have the shape (classes, rows).
        """
        by_score = by_logit * values.scales.astype(scores.dtype)[:, None]
        by_weight = features.reshape(len(features), -1) @ by_score.ravel()
        if self.positive:
            by_weight = by_weight * values.weights
        by_log_scale = np.einsum("ki,ki->k", by_logit, scores) if self.scale_deviation else []
        return np.concatenate([by_weight, by_logit.sum(1), by_log_scale])


def softmax(logits: np.ndarray) -> np.ndarray:
    """Return the softmax of logits of the shape (classes, rows), with no probability quite 0."""
    return class_probabilities(np.maximum(logits - logits.max(0), _LEAST_LOGIT))
