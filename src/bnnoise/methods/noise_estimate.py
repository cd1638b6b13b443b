"""The noise estimate: the training labels' transition matrix, found before a method is trained.

A method can explain label flips as overlap between classes, so its own likelihood hardly settles
the matrix: on Mushroom, a linear model's mode takes 30% of flips for 3%. The audit's model can
settle it, from the same noisy labels.
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from bnnoise.data.splitting import matrix_hashes
from bnnoise.inference.arrays import label_signal
from bnnoise.inference.cross_fitting import Models, cross_fit
from bnnoise.inference.flips.posterior import NoisePosterior
from bnnoise.inference.flips.transition_model import Observations
from bnnoise.methods.base_models.collection import diverse_models
from bnnoise.methods.base_models.dense import suited_to
from bnnoise.methods.base_models.own_network import array_models
from bnnoise.methods.method import Groups, Rng
from bnnoise.methods.neural.classifier import PlainNetworkClassifier
from bnnoise.parallel import one_thread

_MOST_ROWS = 20_000
_DRAWS = 50


class EstimatedNoise(NamedTuple):
    """What the audit's model finds in the training labels.

    `flips` is the posterior mean of the transition matrix, by true class and label, and `rate` is
    the share of wrong labels. `counts` are the parameters of Dirichlet distributions with that
    mean, and with the posterior variance of each class's noise rate. `true_class` holds each row's
    class probabilities, of shape (rows, classes), or is None unless every row was seen.
    """

    flips: np.ndarray
    rate: float
    counts: np.ndarray
    true_class: np.ndarray | None = None


def estimate_noise(
    X: np.ndarray,
    y: np.ndarray,
    rng: Rng,
    groups: Groups = None,
    models: Models | None = None,
    most_rows: int | None = None,
) -> EstimatedNoise:
    """Run the audit's model on a sample of at most `most_rows` rows, or 20,000 if that is None.

    Rows of one group share a fold. If all rows are of one group, the groups are ignored, since no
    rows would be left to learn from. Without `models`, those that suit the rows are taken.
    """
    rows = np.sort(rng.permutation(len(y))[: most_rows or _MOST_ROWS])
    X, labels = (X, y) if len(rows) == len(y) else (X[rows], y[rows])
    classes = int(y.max()) + 1
    groups = groups[rows] if groups is not None and np.ptp(groups[rows]) > 0 else None
    models = models or suited_to(X, labels, diverse_models)
    with one_thread():
        probabilities = cross_fit(
            X, labels, matrix_hashes(X), rng, models, groups=groups, classes=classes
        )
        posterior = NoisePosterior.fit(probabilities, Observations(labels), rng, _DRAWS)
        rate = posterior.wrong_share(probabilities, labels)
        # Through a matrix whose labels are worse than chance, a method would learn their opposite.
        informative = [draw for draw in posterior.draws if label_signal(draw.flips) > 0]
        true_class = None
        if informative and len(rows) == len(y):
            kept_draws = replace(posterior, draws=informative)
            true_class = kept_draws.true_class(probabilities, Observations(labels)).T
    draws = np.array([draw.flips for draw in informative] or [np.eye(classes)], float)
    right = draws.diagonal(axis1=1, axis2=2)
    # By true class, the sample size of a Beta distribution with this mean and variance.
    sizes = (right.mean(0) * (1 - right.mean(0)) / (right.var(0) + 1e-12) - 1).clip(1, len(labels))
    return EstimatedNoise(draws.mean(0), rate, sizes[:, None] * draws.mean(0), true_class)


def estimate_before_fit(
    X: np.ndarray,
    y: np.ndarray,
    rng: Rng,
    groups: Groups,
    method: PlainNetworkClassifier | None = None,
) -> EstimatedNoise:
    """Estimate the noise without advancing `rng`.

    A method thus starts from the same weights and batches, whatever its loss. Models of tables
    see little in rows with several axes, such as images, so there the `method`'s network joins in.
    All such rows are judged, since the method learns from each one's `true_class`.
    """
    rng = rng.spawn(1)[0]
    if method is None or X.ndim == 2:
        return estimate_noise(X, y, rng, groups)
    models = partial(array_models, method, X.shape[1:])
    return estimate_noise(X.reshape(len(X), -1), y, rng, groups, models, most_rows=len(y))
