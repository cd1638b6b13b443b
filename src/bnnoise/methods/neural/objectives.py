"""What the training loop needs to know of the task: its targets, its loss, and when to stop."""

from collections.abc import Callable
from dataclasses import replace
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from bnnoise.data.splitting import matrix_hashes, stratified_positions
from bnnoise.inference.numbers.likelihoods import (
    Likelihood,
    output_gradient,
)
from bnnoise.methods.method import Rng
from bnnoise.methods.neural.losses import Loss, SoftLabelled, Weighted

_MOST_HELD_OUT = 10_000
# After each epoch, the noise takes a few steps towards that of the epoch's last rows.
_NOISE_ROWS, _NOISE_STEPS = 1000, 3
_FIRST_LEAST_SCALE, _HALVING_STEPS = 0.5, 150
_LEAST_SCALE_IF_CLEAN, _MANY_ERRORS = 0.12, 0.25


class Objective(Protocol):
    """A task's side of training. `held_out` masks the rows that decide when to stop.

    The weights that training keeps are an average over about `averaged_steps` steps. Predictions
    have the shape (members, rows, outputs).
    """

    held_out: np.ndarray
    averaged_steps: int

    def loss(self, is_weighted: bool) -> Loss:
        """Return the loss to train on."""

    def targets(self, rows: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        """Return what the loss takes as the targets of these rows, which have these weights."""

    def held_out_loss(self, loss: Loss, targets: Tensor) -> Callable[[Tensor], float]:
        """Return the function that scores predictions for the held-out rows."""

    def observe(self, predictions: Tensor, targets: Tensor) -> None:
        """Take note of what the network predicted for some training rows, as it learnt them."""

    def finish(self, predict: Callable[[], Tensor], targets: Tensor) -> None:
        """End training. `predict` gives the trained network's predictions for the held-out rows."""


class ClassObjective:
    """The objective for classes. `believed` are the true classes of any noise estimate."""

    averaged_steps = 40

    def __init__(
        self,
        loss: Loss,
        X: np.ndarray,
        y: np.ndarray,
        rng: Rng,
        validation: float,
        believed: np.ndarray | None = None,
    ) -> None:
        self._loss, self._y, self._believed = loss, y, believed
        self._one_hot = np.eye(y.max() + 1, dtype=np.float32)
        self.held_out = np.zeros(len(y), bool)
        if validation:
            share = min(validation, _MOST_HELD_OUT / len(y))
            held = stratified_positions(y, rng, matrix_hashes(X.reshape(len(X), -1))) >= 1 - share
            self.held_out = held & ~held.all()

    def loss(self, is_weighted: bool) -> Loss:
        """Return the method's loss, which is wrapped if the targets carry weights."""
        return Weighted(self._loss) if is_weighted else self._loss

    def targets(self, rows: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        """Return the rows' one-hot or soft labels, times their weights."""
        if isinstance(self._loss, SoftLabelled):
            labels = self._loss.soft_labels[rows]
        else:
            labels = self._one_hot[self._y[rows]]
        return labels if weights is None else labels * weights[:, None]

    def held_out_loss(self, loss: Loss, targets: Tensor) -> Callable[[Tensor], float]:
        """Return the function that scores the members' mean probabilities.

        A few very noisy labels say little about when to stop. So the noise estimate's probabilities
        of each row's true class stand in for them, where there are any.
        """
        if self._believed is None:
            return lambda probabilities: mean_loss(loss, probabilities, targets)
        shares = targets.new_tensor(self._believed[self.held_out]) * targets.sum(-1, keepdim=True)

        def cross_entropy(probabilities: Tensor) -> float:
            logs = probabilities.mean(0).clamp_min(1e-7).log()
            return -(shares * logs).sum(-1).mean().item()

        return cross_entropy

    def observe(self, predictions: Tensor, targets: Tensor) -> None:
        """Do nothing, since the losses for classes have nothing to learn."""

    def finish(self, predict: Callable[[], Tensor], targets: Tensor) -> None:
        """Do nothing, for the same reason."""


class NumberObjective(Loss):
    """The objective for numbers, which is its own loss: a likelihood's negative log.

    A row's targets are its value and its weight. The likelihood's `parameters` follow the
    residuals from epoch to epoch.

    A robust likelihood would give up the rows that the network has not learnt yet as errors, and
    then never learn them. So its scale starts wide, and may shrink only slowly. Where the mixture
    finds few gross errors, a narrow scale has little to gain, and it stays wider to the end.
    """

    averaged_steps = 150

    def __init__(self, likelihood: Likelihood, y: np.ndarray, held_out: np.ndarray) -> None:
        self.likelihood, self._y, self.held_out = likelihood, y, held_out
        self._steps = 0
        self._use(likelihood.start)

    def _use(self, parameters: np.ndarray) -> None:
        self.parameters, self.errors = parameters, self.likelihood.errors(parameters)
        if self.likelihood.is_robust:
            least = _FIRST_LEAST_SCALE * 0.5 ** (self._steps / _HALVING_STEPS)
            if share := self.errors.gross_share:
                least = max(least, _LEAST_SCALE_IF_CLEAN * (1 - share / _MANY_ERRORS))
            self.errors = replace(self.errors, scale=max(self.errors.scale, least))
        self.precision = self.errors.scale**-2

    def loss(self, is_weighted: bool) -> Loss:
        """Return this objective."""
        return self

    def targets(self, rows: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        """Return the rows' values and weights, with the shape (rows, 2)."""
        return np.column_stack([self._y[rows], np.ones(len(rows)) if weights is None else weights])

    def by_row(self, probabilities: Tensor, targets: Tensor) -> Tensor:
        """Return each row's negative log likelihood. `probabilities` are the network's outputs."""
        y, weights = _array(targets).T
        terms = self.likelihood.terms(self.parameters, _array(probabilities), y)
        return torch.from_numpy(-weights * terms.log_density)

    def gradient(self, logits: Tensor, probabilities: Tensor, targets: Tensor) -> Tensor:
        """Return the gradient of each row's loss in the network's outputs."""
        self._steps += 1
        y, weights = _array(targets).T
        slopes = output_gradient(self.errors, _array(logits), y) * -weights[:, None]
        return torch.from_numpy(slopes.astype(np.float32)).to(logits.device)

    def held_out_loss(self, loss: Loss, targets: Tensor) -> Callable[[Tensor], float]:
        """Return the function that scores predictions, each under the scale that suits it best.

        The training rows' own scale shrinks as they are learnt, and would end training early.
        """
        y, weights = _array(targets).T

        def negative_log_likelihood(predictions: Tensor) -> float:
            outputs = _array(predictions).mean(0)
            parameters = self.likelihood.fit_scale(outputs, y, weights, self.parameters)
            terms = self.likelihood.terms(parameters, outputs, y)
            return -float(np.average(terms.log_density, weights=weights))

        return negative_log_likelihood

    def observe(self, predictions: Tensor, targets: Tensor) -> None:
        """Move the likelihood's parameters towards the first member's latest residuals."""
        outputs = _array(predictions[0, -_NOISE_ROWS:])
        y, weights = _array(targets[-_NOISE_ROWS:]).T
        self._use(self.likelihood.fit(outputs, y, weights, self.parameters, steps=_NOISE_STEPS))

    def finish(self, predict: Callable[[], Tensor], targets: Tensor) -> None:
        """Take the noise's scale from the held-out rows, for a method that samples from here on."""
        outputs, (y, weights) = _array(predict()).mean(0), _array(targets).T
        self._use(self.likelihood.fit_scale(outputs, y, weights, self.parameters))


def mean_loss(loss: Loss, predictions: Tensor, targets: Tensor) -> float:
    """Return the loss of the members' mean prediction."""
    return loss.by_row(predictions.mean(0), targets).mean().item()


def _array(tensor: Tensor) -> np.ndarray:
    return tensor.cpu().numpy().astype(float)
