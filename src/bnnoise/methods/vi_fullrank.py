"""Full-rank ADVI: one Gaussian over all weights, with their correlations."""

from dataclasses import dataclass
from math import prod

import numpy as np

from bnnoise.errors import InputError
from bnnoise.methods.linear.classifier import VariationalClassifier
from bnnoise.methods.regression import Likelihood

MOST_WEIGHTS = 4000


@dataclass(kw_only=True, eq=False, repr=False)
class FullRankVI(VariationalClassifier):
    """It starts at the Laplace approximation. Its cost grows with the square of the weights."""

    def _fit(self, X: np.ndarray, y: np.ndarray, rng: np.random.Generator) -> None:
        if (weights := prod(self.weight_shape_)) > MOST_WEIGHTS:
            raise InputError(
                f"This table needs {weights:,} weights, and a full covariance is limited to "
                f"{MOST_WEIGHTS:,}. Drop columns, or use method=vi."
            )
        self._converge(X, y, rng, self._start(Likelihood.of(X, y, rng), correlated=True))
