"""The audit's machinery as a classifier, which predicts the true class and not the given label."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from bnnoise.audit.crossfit import (
    MOST_ROWS_A_TREE,
    Fold,
    Logistic,
    cross_fit,
    diverse_models,
    extra_trees,
)
from bnnoise.audit.flips import Observations
from bnnoise.audit.posterior import NoisePosterior
from bnnoise.data.splitting import matrix_hashes
from bnnoise.methods.base import BayesianClassifier
from bnnoise.methods.mcd import MCDropout
from bnnoise.settings import Count

_CAUTIOUS_MODELS = 3


@dataclass(kw_only=True, eq=False, repr=False)
class NoiseAware(BayesianClassifier):
    """Stacks cross-fitted models, from lightly to heavily regularised, under a flip matrix.

    The noisy labels alone set the stack's weights, and so the regularisation. A draw is one of
    `samples` posterior draws of the link. After `fit`, `noise_rate_` is the estimated share of
    wrong training labels, and `flips_` the mean flip matrix.
    """

    samples: Count = 50

    engine: ClassVar[str] = MCDropout.engine

    def _fit(self, X: np.ndarray, y: np.ndarray, rng: np.random.Generator) -> None:
        self.folds_: list[Fold] = []
        probabilities = cross_fit(X, y, matrix_hashes(X), rng, _models, self.folds_.append)
        self.posterior_ = NoisePosterior.fit(
            probabilities, Observations(y), rng, self.samples, _CAUTIOUS_MODELS
        )
        self.flips_ = np.mean([draw.flips for draw in self.posterior_.draws], axis=0)
        self.noise_rate_ = self._wrong_share(probabilities, y)
        self.extra_metrics_["estimated_noise_rate"] = self.noise_rate_

    def _wrong_share(self, probabilities: np.ndarray, y: np.ndarray) -> float:
        rows = self.posterior_.rows
        true_class = self.posterior_.true_class(probabilities[:, :, rows], Observations(y[rows]))
        return float(1 - true_class[y[rows], np.arange(len(rows))].mean())

    def _sample(self, X: np.ndarray, draws: int, rng: np.random.Generator) -> np.ndarray:
        by_fold = np.array([fold.probabilities(X) for fold in self.folds_])
        links = self.posterior_.draws
        result = np.empty((draws, len(X), len(self.classes_)), np.float32)
        for draw in range(draws):
            # The Bayesian bootstrap over folds carries the models' own uncertainty.
            if draw % 5 == 0:
                weights = rng.dirichlet(np.ones(len(by_fold))).astype(np.float32)
                features = self.posterior_.ranking.features(np.tensordot(weights, by_fold, 1))
            result[draw] = links[draw % len(links)].true_class(features).T
        return result


def _models(rows: int, classes: int, seed: int) -> dict[str, Any]:
    """The audit's models, and after them the cautious ones, which are heavily regularised."""
    return diverse_models(rows, classes, seed) | {
        "mcd": MCDropout(patience=5, draws=10, learning_rate=0.004, epochs=60, random_state=seed),
        "shrunk logistic": Logistic(0.08),
        "coarse trees": extra_trees(rows, max(10, min(rows, MOST_ROWS_A_TREE) // 120), seed),
        # A split must gain more than it would by chance, which on noisy labels few do.
        "pruned trees": extra_trees(rows, 12, seed).set_params(
            min_impurity_decrease=2.5 / min(rows, MOST_ROWS_A_TREE), max_features=0.3
        ),
    }
