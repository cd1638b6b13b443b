"""PyMC's NUTS step, compiled once for a model's shape and reused by every chain."""

import copy
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, NamedTuple, Self

import numpy as np

from bnnoise.methods.linear.compiler import compile_mode, compiling, pm, quiet
from bnnoise.methods.linear.flat_model import holding
from bnnoise.methods.linear.model import Shape, build
from bnnoise.methods.method import Rng

# Chains start this many standard deviations from the mode, so that R-hat can show poor mixing.
_DISPERSION = 1.5


class NutsChain(NamedTuple):
    """One chain's result. `losses` holds the negative log posterior of every step, warm-up too."""

    draws: list[np.ndarray]
    losses: list[float]
    divergences: int


class Sampler:
    """The compiled NUTS step for models of one shape."""

    def __init__(self, shape: Shape) -> None:
        self.shape = shape
        self._lock = threading.Lock()
        with compiling(), build(shape) as self.model:
            # The mass is fixed at 1, since so short a warm-up would only blur the whitening.
            self._step = pm.NUTS(
                scaling=np.ones(shape.size), step_scale=1.0, compile_kwargs={"mode": compile_mode()}
            )
        self._untuned = copy.deepcopy(self._step.sampling_state)

    @classmethod
    @lru_cache(maxsize=4)
    def of(cls, shape: Shape) -> Self:
        """Return the shape's sampler, compiling it on first use."""
        return cls(shape)

    @contextmanager
    def given(self, data: dict[str, Any]) -> Iterator[None]:
        """Set the model's data for the duration of the context, and then release them."""
        with self._lock, quiet(), holding(self.model, data):
            yield

    def chain(self, tune: int, kept: int, rng: Rng) -> NutsChain:
        """Run one chain, with `tune` warm-up steps and then `kept` steps."""
        step = self._step
        step.sampling_state = copy.deepcopy(self._untuned)
        step.set_rng(rng)
        point = {"z": _DISPERSION * rng.standard_normal(self.shape.size)}
        draws, losses, divergences = [], [], 0
        for index in range(tune + kept):
            if index == tune:
                step.stop_tuning()
            point, (statistics,) = step.step(point)
            losses.append(-float(statistics["model_logp"]))
            if index >= tune:
                draws.append(point["z"])
                divergences += bool(statistics["diverging"])
        return NutsChain(draws, losses, divergences)
