"""The arithmetic of softmax regression: predictions, the posterior's mode, and its curvature.

Weights have the shape (inputs, outputs), with the bias as the last input. Two classes have a single
output, which is the logit of the second.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import minimize

from bnnoise.inference.arrays import class_probabilities
from bnnoise.methods.method import Rng

_MOST_ROWS = 50_000
_MOST_WHITENED = 1000


def with_bias(X: np.ndarray) -> np.ndarray:
    """Append a column of ones."""
    return np.hstack([X, np.ones((len(X), 1), X.dtype)])


def predict(X: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return probabilities (draws, rows, classes) from weights (draws, inputs, outputs)."""
    draws, inputs, outputs = weights.shape
    logits = weights.mT.reshape(-1, inputs) @ with_bias(X).T.astype(float)
    return class_probabilities(logits.reshape(draws, outputs, -1)).mT.astype(np.float32)


def outputs_for(classes: int) -> int:
    """Return the number of outputs that this many classes need."""
    return classes if classes > 2 else 1


def one_hot(y: np.ndarray, outputs: int) -> np.ndarray:
    """Return the labels as booleans of shape (outputs, rows)."""
    return np.arange(max(2, outputs))[-outputs:, None] == y


def log_likelihood(
    weights: np.ndarray,
    x: np.ndarray,
    targets: np.ndarray,
    scored: bool = True,
    counts: np.ndarray | None = None,
) -> tuple[float, np.ndarray]:
    """Return the log likelihood, or 0 unless `scored`, and its gradient in the weights.

    `x` has the shape (inputs, rows), `targets` has (outputs, rows), and `counts` weight the rows.
    Both results stay finite however large the logits are.
    """
    logits = weights.T @ x
    value = 0.0
    if len(logits) == 1:
        if scored:
            softplus = np.maximum(logits, 0) + np.log(1 + np.exp(-np.minimum(np.abs(logits), 50)))
            by_row = targets * logits - softplus
            value = (by_row if counts is None else counts * by_row).sum()
        probabilities = np.tanh(np.multiply(logits, 0.5, out=logits), out=logits)
        probabilities *= 0.5
        probabilities += 0.5
    else:
        logits -= logits.max(0)
        # The lower bound keeps denormal numbers, which are slow, out of the last product.
        probabilities = np.exp(np.maximum(logits, -50))
        totals = probabilities.sum(0)
        if scored and counts is None:
            value = np.vdot(targets, logits) - np.log(totals).sum()
        elif scored:
            value = ((targets * logits).sum(0) - np.log(totals)) @ counts
        probabilities /= totals
    errors = targets - probabilities
    return value, x @ (errors if counts is None else counts * errors).T


def information_left(probabilities: np.ndarray, flips: np.ndarray) -> np.ndarray:
    """Return, by row, the share of a true label's Fisher information that a noisy label has.

    `probabilities` are by row and true class. The share is exact for two classes. For more, it is
    that of the information matrix's trace.
    """
    of_labels = probabilities @ flips + 1e-12
    squares = (probabilities**2).sum(1)
    seen = ((probabilities**2) @ flips**2 / of_labels).sum(1) - squares
    return (seen / (1 - squares + 1e-12)).clip(0, 1)


@dataclass
class TableLikelihood:
    """A table's likelihood under softmax regression, from a bounded sample of its rows.

    Each sampled row stands for `weight` rows of the table, times its own entry in `counts`, if
    there are any. `X` ends in the bias's column.
    """

    X: np.ndarray
    y: np.ndarray
    weight: float
    counts: np.ndarray | None = None

    @classmethod
    def of(cls, X: np.ndarray, y: np.ndarray, rng: Rng, counts: np.ndarray | None = None) -> Self:
        """Sample a table's rows, and return their likelihood."""
        rows = np.sort(rng.permutation(len(y))[:_MOST_ROWS])
        counts = None if counts is None else counts[rows]
        return cls(with_bias(X[rows]).astype(float), y[rows], len(y) / len(rows), counts)

    def weighted(self, by_row: np.ndarray) -> np.ndarray:
        """Multiply each row of a matrix by that row's count."""
        return by_row if self.counts is None else self.counts[:, None] * by_row

    def mode(self, start: np.ndarray, prior_sigma: float, steps: int = 200) -> np.ndarray:
        """Find the most probable weights under N(0, prior_sigma²), by L-BFGS on whitened inputs."""
        squares = self.weight * self.weighted(self.X**2).sum(0)
        lengths = np.sqrt(squares / 10 + prior_sigma**-2)[:, None]
        whiten = np.ones(())
        if len(lengths) <= _MOST_WHITENED:
            gram = self.weight * self.weighted(self.X).T @ self.X / 10
            gram += np.eye(len(lengths)) / prior_sigma**2
            values, vectors = np.linalg.eigh(gram / lengths / lengths.T)
            whiten = vectors / np.sqrt(np.maximum(values, 1e-10))
        targets = one_hot(self.y, start.shape[1]).astype(float)

        def weights_at(point: np.ndarray) -> np.ndarray:
            return start + np.dot(whiten, point.reshape(start.shape)) / lengths

        def loss_and_gradient(point: np.ndarray) -> tuple[float, np.ndarray]:
            weights = weights_at(point)
            fit, slope = log_likelihood(weights, self.X.T, targets, counts=self.counts)
            loss = (weights**2).sum() / (2 * prior_sigma**2) - self.weight * fit
            gradient = weights / prior_sigma**2 - self.weight * slope
            return loss, np.dot(whiten.T, gradient / lengths).ravel()

        options = {"maxiter": steps, "ftol": 1e-7}
        origin = np.zeros(start.size)
        found = minimize(loss_and_gradient, origin, jac=True, method="L-BFGS-B", options=options)
        return weights_at(found.x)

    def probabilities(self, weights: np.ndarray) -> np.ndarray:
        """Return the sampled rows' probabilities, of shape (rows, outputs)."""
        return class_probabilities(weights.T @ self.X.T)[-weights.shape[1] :].T

    def curvature_diagonal(self, weights: np.ndarray) -> np.ndarray:
        """Return the diagonal of `curvature`, in the shape of the weights."""
        p = self.probabilities(weights)
        return self.weight * (self.X**2).T @ self.weighted(p * (1 - p))

    def curvature(self, weights: np.ndarray) -> np.ndarray:
        """Return the negative log likelihood's Hessian in the flat weights.

        It is `Σ xxᵀ ⊗ (diag p − ppᵀ)`, where `p` holds a row's probabilities.
        """
        inputs, outputs = weights.shape
        p = self.probabilities(weights)
        hessian = np.zeros((weights.size, weights.size))
        X = self.X if self.counts is None else np.sqrt(self.counts)[:, None] * self.X
        for start in range(0, len(p), 2048):
            x, shares = X[start : start + 2048], p[start : start + 2048]
            spread = (x[:, :, None] * shares[:, None, :]).reshape(len(x), -1)
            hessian -= spread.T @ spread
            same_output = (x.T @ spread).reshape(inputs, inputs, outputs)
            for output in range(outputs):
                hessian[output::outputs, output::outputs] += same_output[:, :, output]
        return self.weight * hessian

    def covariance_root(self, weights: np.ndarray, prior_sigma: float) -> np.ndarray:
        """Return `R` such that `RRᵀ` is the Laplace approximation's covariance at `weights`."""
        precision = self.curvature(weights) + np.eye(weights.size) / prior_sigma**2
        lengths = np.sqrt(np.abs(np.diag(precision)))[:, None]
        values, vectors = np.linalg.eigh(precision / lengths / lengths.T)
        return vectors / np.sqrt(np.maximum(values, 1e-10)) / lengths
