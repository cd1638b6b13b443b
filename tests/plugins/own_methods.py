"""A user's own method, which can be told to misbehave."""

import os
import signal
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.special import softmax

from bnnoise.methods.base import BayesianClassifier


@dataclass(kw_only=True, eq=False, repr=False)
class Centroids(BayesianClassifier):
    """The nearest class mean, with the means' own uncertainty."""

    mishap: str = "none"

    def _fit(self, X, y, rng):
        if self.mishap == "raise":
            raise RuntimeError("told to fail")
        if self.mishap == "die" or (self.mishap == "die_once" and not Path("died").exists()):
            Path("died").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        if self.mishap == "outlive":
            # Still at work when a launcher that gave up at another job's death would resubmit it.
            while not Path("died").exists():
                time.sleep(0.05)
            time.sleep(3)
        if self.mishap == "wait":
            Path(f"waiting-{os.getpid()}").touch()
            while not Path("go").exists():
                time.sleep(0.05)
        self.means_ = np.array([X[y == label].mean(0) for label in np.unique(y)])
        self.errors_ = np.bincount(y)[:, None] ** -0.5

    def _sample(self, X, draws, rng):
        means = self.means_ + self.errors_ * rng.standard_normal((draws, *self.means_.shape))
        return softmax(-((X[None, :, None] - means[:, None]) ** 2).sum(-1) / 2, axis=-1)
