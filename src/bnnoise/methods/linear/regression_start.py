"""The start of inference for a numeric target: the posterior's mode, and its scale there."""

import numpy as np
from scipy.linalg import block_diag

from bnnoise.inference.numbers.likelihoods import Likelihood
from bnnoise.methods.linear.initialisation import Start, maximise

_ROUNDS = 8
_MOST_WHITENED = 1000


def start_with_noise(
    noise: Likelihood,
    X: np.ndarray,
    y: np.ndarray,
    counts: np.ndarray,
    prior_sigma: float,
    correlated: bool,
) -> Start:
    """Return the vector of the weights and the noise's parameters, and the scale there.

    `X` ends in the bias's column. The weights and the noise are fitted in turn. Their joint mode
    would not do: with many columns, it fits the rows exactly and has no noise.
    """
    weights, parameters = np.zeros((X.shape[1], noise.outputs)), noise.start

    def log_posterior(flat: np.ndarray) -> tuple[float, np.ndarray]:
        terms = noise.terms(parameters, X @ flat.reshape(weights.shape), y)
        gradient = (X.T @ (counts[:, None] * terms.by_outputs)).ravel() - flat / prior_sigma**2
        return counts @ terms.log_density - flat @ flat / (2 * prior_sigma**2), gradient

    is_full = weights.size <= _MOST_WHITENED
    for _ in range(_ROUNDS):
        scale = _scale_at(noise, parameters, weights, X, y, counts, prior_sigma, is_full, False)
        weights = maximise(log_posterior, weights.ravel(), scale).reshape(weights.shape)
        # Each weight that the rows determine takes one row's worth of noise out of the residuals.
        variances = (scale**2).reshape(weights.size, -1).sum(1)[:: noise.outputs]
        determined = min((1 - variances / prior_sigma**2).sum(), counts.sum() - 1)
        outputs = X @ weights
        residuals = (y - outputs[:, 0]) / np.sqrt(1 - max(determined, 0) / counts.sum())
        parameters = noise.fit(outputs, outputs[:, 0] + residuals, counts, parameters)
    scale = _scale_at(noise, parameters, weights, X, y, counts, prior_sigma, correlated, True)
    return np.append(weights, parameters), scale


def _scale_at(
    noise: Likelihood,
    parameters: np.ndarray,
    weights: np.ndarray,
    X: np.ndarray,
    y: np.ndarray,
    counts: np.ndarray,
    prior_sigma: float,
    correlated: bool,
    with_noise: bool,
) -> np.ndarray:
    """Return a root of the covariance that Fisher's information gives, or its diagonal's.

    It is that of the flat weights, followed by the noise's parameters if `with_noise`.
    """
    terms, roots = noise.terms(parameters, X @ weights, y), np.sqrt(counts)[:, None]
    # The errors are symmetric, so the expected value's weights are independent of all the rest.
    of_mean = roots * np.sqrt(terms.precisions)[:, None] * X
    of_spread = roots * np.sqrt(2) * X if noise.outputs == 2 else X[:, :0]
    of_noise = roots * terms.by_parameters[:, : noise.size * with_noise]
    of_rest = np.hstack([of_spread, of_noise])
    prior = np.append(np.full(weights.size, prior_sigma), noise.prior[1][: of_noise.shape[1]])
    # The flat weights have each input's outputs side by side.
    order = np.arange(len(prior))
    order[: weights.size] = order[: weights.size].reshape(noise.outputs, -1).T.ravel()
    if not correlated:
        information = np.append((of_mean**2).sum(0), (of_rest**2).sum(0))
        return (information[order] + prior**-2) ** -0.5
    information = block_diag(of_mean.T @ of_mean, of_rest.T @ of_rest)[np.ix_(order, order)]
    precision = information + np.diag(prior**-2)
    lengths = np.sqrt(np.diag(precision))[:, None]
    values, vectors = np.linalg.eigh(precision / lengths / lengths.T)
    return vectors / np.sqrt(np.maximum(values, 1e-12)) / lengths
