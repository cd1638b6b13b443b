"""Step 7 of the audit: checks of whether the table can support what the posterior says."""

import numpy as np

from bnnoise.inference.class_model import ClassModel
from bnnoise.inference.flips import transition_model
from bnnoise.inference.flips.anchors import Anchors
from bnnoise.inference.flips.constants import RARE_ROWS, RARE_SHARE
from bnnoise.inference.flips.ranking import centred_logs
from bnnoise.inference.flips.shuffling import excess_over_shuffled
from bnnoise.inference.flips.transition_model import FlipModel, Observations, RatePrior

_LOOSE_DEVIATION = 3.0
_NO_NOISE = RatePrior(0.0, 1e-3)


def signal_score(probabilities: np.ndarray, labels: np.ndarray) -> float:
    """Return a z-score for whether the features predict the labels at all.

    It says by how many standard deviations the best model gives the rows' own labels more
    probability than it would give shuffled labels.
    """
    tests = (excess_over_shuffled(model, labels) for model in probabilities)
    return max(excess / (np.sqrt(variance) + 1e-3) for excess, variance in tests)


def plateau_evidence(probabilities: np.ndarray, seen: Observations) -> float:
    """Return the log likelihood ratio of noise against no noise, under a looser class model.

    That model is a plain stack of the base models, so its log-odds need not rise with a row's rank.
    """
    models, classes, _ = probabilities.shape
    logs = centred_logs(probabilities)
    destinations = Anchors(probabilities, seen.labels).destinations
    stack = ClassModel(np.full(models, 1 / models), _LOOSE_DEVIATION, False, _LOOSE_DEVIATION)
    by_class = classes <= transition_model.MOST_RATED_CLASSES
    noisy = FlipModel(logs, seen, stack, by_class, destinations)
    clean = FlipModel(logs, seen, stack, False, destinations, _NO_NOISE)
    return noisy.log_density(noisy.mode())[0] - clean.log_density(clean.mode())[0]


def rare_classes(labels: np.ndarray, classes: int) -> np.ndarray:
    """Return a mask of the classes that have too few rows for the models to learn them reliably."""
    counts = np.bincount(labels, minlength=classes)
    return counts < max(RARE_ROWS, RARE_SHARE * len(labels) / classes)
