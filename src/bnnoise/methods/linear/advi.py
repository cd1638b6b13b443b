"""PyMC's ADVI step, compiled once for a model's shape and reused by every fit."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, Self

import numpy as np

from bnnoise.methods.linear.compiler import compile_mode, compiling, pm, pt, pytensor, quiet
from bnnoise.methods.linear.model import Shape, build
from bnnoise.methods.method import Rng

_WINDOW = 100
_SLOWDOWNS, _SLOWDOWN = 4, 0.4
_FIRST_KL_WEIGHT = 0.2
# PyMC's standard deviation is softplus(rho), and this rho gives 1.
_UNIT_RHO = float(np.log(np.expm1(1)))


class Advi:
    """The compiled ADVI step for models of one shape, and the state of its optimiser."""

    def __init__(self, shape: Shape, adam: bool) -> None:
        self.shape = shape
        self._lock = threading.Lock()
        self._rng = np.random.default_rng(0)
        # Only the stopping rule needs the loss, which doubles the cost of a step.
        with (
            compiling(),
            pytensor.config.change_flags(floatX="float32", allow_gc=False),
            build(shape, adam) as self.model,
        ):
            self.learning_rate = pytensor.shared(np.float32(0))
            inference = pm.FullRankADVI() if shape.correlated else pm.ADVI()
            self.parameters = inference.approx.groups[0].shared_params
            if adam:
                self._start_at_unit_scale()
            optimiser = self._adam if adam else self._adagrad
            updates = inference.objective.updates(obj_optimizer=optimiser)
            self.step = _compile(updates, adam)
        self._initial = {each: each.get_value() for each in self.step.get_shared()}

    @classmethod
    @lru_cache(maxsize=4)
    def with_adam(cls, shape: Shape) -> Self:
        """Return the step that uses Adam and reports its loss, compiling it on first use."""
        return cls(shape, adam=True)

    @classmethod
    @lru_cache(maxsize=4)
    def as_pm_fit(cls, shape: Shape) -> Self:
        """Return the step with the optimiser and the start that `pm.fit` uses by default."""
        return cls(shape, adam=False)

    def _start_at_unit_scale(self) -> None:
        size = self.shape.size
        if self.shape.correlated:
            start = _UNIT_RHO * np.eye(size)[np.tril_indices(size)]
            self.parameters["L_tril"].set_value(start.astype(np.float32))
        else:
            self.parameters["rho"].set_value(np.full(size, _UNIT_RHO, np.float32))

    def _adagrad(self, gradients: list[Any], parameters: list[Any]) -> dict[Any, Any]:
        return pm.adagrad_window(gradients, parameters, learning_rate=self.learning_rate)

    def _adam(self, gradients: list[Any], parameters: list[Any]) -> dict[Any, Any]:
        updates: dict[Any, Any] = {}
        for gradient, parameter in zip(gradients, parameters, strict=True):
            # The jitter of a row of the Cholesky factor adds up, so longer rows step less.
            damping = min(1, 10 / self.shape.size) if parameter.name == "L_tril" else 1
            updates |= pm.adam([gradient], [parameter], self.learning_rate * np.float32(damping))
        return updates

    @contextmanager
    def started(self, rng: Rng) -> Iterator[Self]:
        """Reserve the step for one fit. Afterwards, reset the optimiser and release the data."""
        # numba compiles at the first step.
        with self._lock, quiet():
            self._rng = rng
            try:
                yield self
            finally:
                for variable, value in self._initial.items():
                    variable.set_value(value)

    def set(self, **data: Any) -> None:
        """Set the model's data, by name."""
        for name, value in data.items():
            variable = self.model[name]
            variable.set_value(np.asarray(value, variable.dtype, order="C"), borrow=True)

    def run(self, steps: int, learning_rate: float) -> None:
        """Take exactly this many steps."""
        self.learning_rate.set_value(np.float32(learning_rate))
        for noise in self._noise(steps):
            self.step(noise)

    def _noise(self, steps: int) -> np.ndarray:
        return self._rng.standard_normal((steps, 1, self.shape.size), np.float32)

    def converge(
        self,
        steps: int,
        learning_rate: float,
        row_weight: float,
        next_batch: Callable[[], dict[str, np.ndarray]] | None,
        annealing_steps: int,
    ) -> tuple[list[float], bool]:
        """Step until the loss stops falling, or `steps` run out.

        The learning rate is cut whenever a window of steps is no better than the last, and the
        fifth such window ends the fit. The result is each window's mean loss, and whether the fit
        ended by that rule.

        While annealing, the KL divergence's weight rises to 1. Adam ignores the loss's scale, so
        the likelihood's weight falls instead.
        """
        losses: list[float] = []
        slowdowns, previous = 0, np.inf
        for first in range(0, steps, _WINDOW):
            annealed = min(1.0, first / annealing_steps) if annealing_steps else 1.0
            kl_weight = _FIRST_KL_WEIGHT + (1 - _FIRST_KL_WEIGHT) * annealed
            self.set(row_weight=row_weight / kl_weight)
            self.learning_rate.set_value(np.float32(learning_rate * _SLOWDOWN**slowdowns))
            window = np.empty(min(_WINDOW, steps - first))
            for index, noise in enumerate(self._noise(len(window))):
                if next_batch:
                    self.set(**next_batch())
                window[index] = self.step(noise)
            losses.append(window.mean() * kl_weight)
            if annealed == 1:
                if window.mean() > previous - window.std() / np.sqrt(len(window)):
                    slowdowns += 1
                previous = window.mean()
            if slowdowns > _SLOWDOWNS:
                break
        return losses, slowdowns > _SLOWDOWNS

    def gaussian(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the approximation's mean, and its standard deviations or Cholesky factor."""
        mean = self.parameters["mu"].get_value().astype(float)
        if not np.isfinite(mean).all():
            raise FloatingPointError("ADVI diverged. Lower method.learning_rate.")
        if not self.shape.correlated:
            return mean, np.logaddexp(0, self.parameters["rho"].get_value().astype(float))
        root = np.zeros((len(mean), len(mean)))
        root[np.tril_indices(len(mean))] = self.parameters["L_tril"].get_value()
        np.fill_diagonal(root, np.logaddexp(0, np.diag(root)))
        return mean, root


def _compile(updates: Any, scored: bool) -> Any:
    """Compile PyMC's updates into a function of the standard normal noise that a step needs.

    numpy draws that noise far quicker in bulk. Besides, PyMC's own `step_function` reuses the same
    noise for ever when it does not score.
    """
    graph = [*updates.values(), updates.loss] if scored else list(updates.values())
    (drawn,) = (
        node.outputs[1]
        for node in pytensor.graph.traversal.applys_between([], graph)
        if isinstance(node.op, pt.random.op.RandomVariable)
    )
    noise = drawn.type()
    graph = pytensor.graph_replace(graph, {drawn: noise}, strict=False)
    if not scored:
        # Known shapes spare a quarter of the modules to compile, but would alter Adam's rounding.
        arrays = [each for each in updates if each.ndim]
        shaped = {each: pt.specify_shape(each, each.get_value().shape) for each in arrays}
        graph = pytensor.graph_replace(graph, shaped, strict=False)
    return pytensor.function(
        [noise],
        graph[-1] if scored else [],
        updates=list(zip(updates, graph, strict=False)),
        mode=compile_mode(),
        trust_input=True,
    )
