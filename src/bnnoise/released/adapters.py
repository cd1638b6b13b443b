"""Functions of version 0.1.0 whose successors take other arguments."""

from collections.abc import Callable

import numpy as np

from bnnoise.inference import cross_fitting
from bnnoise.inference.hmc import HmcChain, LogDensity
from bnnoise.methods.base_models.collection import diverse_models
from bnnoise.study.revisions import code_of

PRELOADED_METHODS = "BNNOISE_PRELOADED_METHODS"


def cross_fit(
    X: np.ndarray,
    y: np.ndarray,
    hashes: np.ndarray,
    rng: np.random.Generator,
    make_models: cross_fitting.Models = diverse_models,
    on_fold: Callable[[cross_fitting.Fold], object] = lambda fold: None,
) -> np.ndarray:
    """Cross-fit as version 0.1.0 did, with the audit's base models by default."""
    return cross_fitting.cross_fit(X, y, hashes, rng, make_models, on_fold)


def hamiltonian(
    density: LogDensity, start: np.ndarray, root: np.ndarray, draws: int, rng: np.random.Generator
) -> np.ndarray:
    """Sample one chain of Hamiltonian Monte Carlo, and return its samples as an array."""
    # This function was released with a longer warm-up than the audit's chains have.
    return np.array(HmcChain(density, start, root, rng, warm_up=40).extend(draws).draws)


def code_hash(method: object) -> str:
    """Give the text that stands for a classifier's code."""
    return str(code_of(method))
