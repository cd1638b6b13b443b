"""A latent class model of labels: the class model and any noise model, in one posterior.

    log p = Σᵢ log Σₖ s[k](xᵢ) · L[k](i) + log prior                               (2)
    P(true class of i = k | what was seen) ∝ s[k](xᵢ) · L[k](i)                    (3)

Here `s[k](xᵢ)` is the class model's probability that row `i` is of class `k`, by (1). The noise
model gives `L[k](i)`, the probability of what was seen of row `i` if its true class is `k`. Formula
(2) is the log posterior density, and (3) is Bayes' rule for one row.
"""

from typing import Protocol

import numpy as np
from scipy.linalg import block_diag
from scipy.optimize import minimize

from bnnoise.inference.class_model import ClassModel, ClassModelParameters, softmax
from bnnoise.inference.hmc import HessianBlock, LaplaceApproximation

# No observation is quite impossible, so that (2) stays finite.
LEAST_PROBABILITY = 1e-12
MANY_CLASSES = 50
_EM_ROUNDS, _STEPS_PER_ROUND, _FINAL_STEPS = 3, 12, 60
# The noise parameters are known far more tightly than the class model's, so L-BFGS rescales them.
_NOISE_UNIT = 0.1


class NoiseModel(Protocol):
    """A model of how true classes turn into what was seen.

    Its parameters are a flat vector, the *point*, which has a normal prior.
    """

    @property
    def settles(self) -> bool:
        """Whether it has further parameters outside the point, which `settle` estimates."""

    def prior(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the prior mean and the prior covariance of a point."""

    def likelihood(self, point: np.ndarray) -> np.ndarray:
        """Return `L` of (2), with the shape (classes, rows)."""

    def gradient(self, point: np.ndarray, by_likelihood: np.ndarray) -> np.ndarray:
        """Turn a gradient in `L` into the gradient in the point, by the chain rule."""

    def settle(self, true_class: np.ndarray) -> None:
        """Update the further parameters by a step of expectation maximisation, given (3)."""


class LabelModel:
    """The posterior (2), for the class model `link` and the noise model `noise`.

    `features` are those of (1), with the shape (features, classes, rows). A point holds the class
    model's parameters, and then the noise model's. With `counts`, each row stands for that many
    equal rows, which only a model of few classes that never settles allows.
    """

    def __init__(
        self,
        features: np.ndarray,
        link: ClassModel,
        noise: NoiseModel,
        counts: np.ndarray | None = None,
    ) -> None:
        self.features, self.class_model, self.noise, self.counts = features, link, noise, counts
        self.classes = features.shape[1]
        class_mean, class_covariance = link.prior(self.classes)
        noise_mean, noise_covariance = noise.prior()
        self._noise_start = len(class_mean)
        self.prior_mean = np.append(class_mean, noise_mean)
        self.prior_precision = np.linalg.inv(block_diag(class_covariance, noise_covariance))

    def parts(self, point: np.ndarray) -> tuple[ClassModelParameters, np.ndarray]:
        """Split a point into the class model's parameters and the noise model's point."""
        class_point, noise_point = point[: self._noise_start], point[self._noise_start :]
        return self.class_model.values(self.classes, class_point), noise_point

    def log_density(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        """Return (2), up to the prior's normalising constant, and its gradient."""
        values, noise_point = self.parts(point)
        scores = values.scores(self.features)
        s = softmax(scores + values.biases.astype(scores.dtype)[:, None])
        joint = s * self.noise.likelihood(noise_point) + LEAST_PROBABILITY
        evidence = joint.sum(0)

        by_logit, by_likelihood, logs = joint / evidence - s, s / evidence, np.log(evidence)
        if self.counts is not None:
            for by_row in (by_logit, by_likelihood, logs):
                by_row *= self.counts
        by_class_model = self.class_model.gradient(values, self.features, scores, by_logit)
        by_noise = self.noise.gradient(noise_point, by_likelihood)

        prior_pull = self.prior_precision @ (point - self.prior_mean)
        log_prior = -(point - self.prior_mean) @ prior_pull / 2
        value = logs.sum(dtype=float) + log_prior
        return float(value), np.concatenate([by_class_model, by_noise]) - prior_pull

    def true_class(self, point: np.ndarray) -> np.ndarray:
        """Return (3), with the shape (classes, rows)."""
        values, noise_point = self.parts(point)
        s = values.true_class(self.features)
        joint = s * self.noise.likelihood(noise_point) + LEAST_PROBABILITY
        return joint / joint.sum(0)

    def peak(self, mode: np.ndarray) -> LaplaceApproximation:
        """Return Laplace's approximation around the mode.

        Each class has a bias, so finite differences in all of them take a time that grows with the
        square of the classes. With many classes, that block of the Hessian is computed exactly.
        """
        known = self._curvature_in_biases(mode) if self.classes > MANY_CLASSES else None
        return LaplaceApproximation.at(self.log_density, mode, self.prior_precision, known)

    def _curvature_in_biases(self, point: np.ndarray) -> HessianBlock:
        """Return the negative Hessian of (2) in the biases.

        It is the covariance of the true class under (1), less that under (3), plus the prior's
        precision.
        """
        biases = len(self.class_model.means) + np.arange(self.classes)
        before = self.parts(point)[0].true_class(self.features).astype(float)
        after = self.true_class(point).astype(float)
        curvature = self.prior_precision[np.ix_(biases, biases)]
        curvature += np.diag(before.sum(1)) - before @ before.T
        curvature -= np.diag(after.sum(1)) - after @ after.T
        return HessianBlock(biases, curvature)

    def climb(self, point: np.ndarray) -> np.ndarray:
        """Return the nearest mode of (2), by L-BFGS from `point`.

        On the way, expectation maximisation updates any further parameters of the noise model.
        """
        if self.noise.settles:
            for _ in range(_EM_ROUNDS):
                point = self._lbfgs(point, _STEPS_PER_ROUND)
                self.noise.settle(self.true_class(point))
        return self._lbfgs(point, _FINAL_STEPS)

    def _lbfgs(self, point: np.ndarray, steps: int) -> np.ndarray:
        unit = np.where(np.arange(len(point)) < self._noise_start, 1.0, _NOISE_UNIT)

        def loss(scaled: np.ndarray) -> tuple[float, np.ndarray]:
            value, gradient = self.log_density(scaled * unit)
            return -value, -gradient * unit

        options = {"maxiter": steps, "ftol": 1e-7, "maxls": 8}
        return unit * minimize(loss, point / unit, jac=True, method="L-BFGS-B", options=options).x
