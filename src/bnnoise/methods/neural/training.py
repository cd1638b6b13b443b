"""The training loop, which runs for a fixed number of epochs or stops early on held-out rows."""

from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from math import ceil
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

from bnnoise.methods.global_seeds import global_seeds
from bnnoise.methods.method import Rng, Weights
from bnnoise.methods.neural.losses import CrossEntropy, Loss
from bnnoise.methods.neural.objectives import NumberObjective, Objective, mean_loss
from bnnoise.methods.neural.optimisers import Adam, Optimiser

# Under early stopping an epoch's length is bounded, so that one patience suits any table.
_FEWEST_BATCHES, _MOST_BATCHES = 25, 400
# Rows go to the device in blocks of batches. A module's are small, since its rows may be images.
_MOST_MODULE_BLOCK_VALUES = 2**22
_LEAST_PROGRESS = 1e-3

Batch = tuple[Tensor, Tensor]


class Learner(Protocol):
    """What the loop trains: a flat vector of parameters, and the means to fill its gradient.

    For a numeric target, what are called its probabilities are the likelihood's outputs.
    """

    parameters: Tensor
    gradient: Tensor
    loss: Loss

    def tensor(self, array: np.ndarray) -> Tensor:
        """Return the array as a float32 tensor on the learner's device."""

    def probabilities(self, x: Tensor, parameters: Tensor | None = None) -> Tensor:
        """Return probabilities (members, rows, classes), at `parameters` if they are given."""

    def backpropagate(self, x: Tensor, targets: Tensor) -> Tensor:
        """Fill `gradient` for one batch, and return the batch's probabilities."""


class Settings(Protocol):
    """What the loop asks of a method. Its `network` is `None` for the dense network."""

    network: Callable[..., Any] | None
    batch_size: int
    epochs: int
    patience: int

    def _objective(self, X: np.ndarray, y: np.ndarray, rng: Rng) -> Objective:
        """Return what the loop needs to know of the task."""

    def make_optimiser(self, parameters: Tensor, gradient: Tensor) -> Optimiser:
        """Return what changes `parameters` in place, given each batch's `gradient`."""


class Trainer:
    """The loop that holds rows out, if the settings ask for it, and trains a learner on the rest.

    `rows` and `held_out` are indices, and `counted_rows` is the summed weight of `rows`.
    """

    def __init__(
        self,
        settings: Settings,
        X: np.ndarray,
        y: np.ndarray,
        rng: Rng,
        weights: Weights = None,
    ) -> None:
        self.settings, self.X, self.rng = settings, X, rng
        self.objective = settings._objective(X, y, rng)
        held = self.objective.held_out
        self.rows, self.held_out = np.flatnonzero(~held), np.flatnonzero(held)

        self.loss = self.objective.loss(is_weighted=weights is not None)
        self.counted_rows = len(self.rows)
        self.weights = None
        if weights is not None:
            self.counted_rows = weights[self.rows].sum()
            self.weights = weights / weights[self.rows].mean()
        self.rows_per_epoch = len(self.rows)
        if len(self.held_out):
            size = min(settings.batch_size, len(self.rows))
            batches = int(np.clip(len(self.rows) // size, _FEWEST_BATCHES, _MOST_BATCHES))
            self.rows_per_epoch = size * batches
        self.steps_per_epoch = ceil(self.rows_per_epoch / settings.batch_size)
        self._is_dense = settings.network is None
        batches_a_block = _MOST_BATCHES
        if not self._is_dense:
            fitting = _MOST_MODULE_BLOCK_VALUES // (X[0].size * settings.batch_size)
            batches_a_block = int(np.clip(fitting, 1, _MOST_BATCHES))
        self._block_rows = settings.batch_size * batches_a_block

    def train(
        self,
        learner: Learner,
        backpropagate: Callable[[Tensor, Tensor], Tensor] | None = None,
        by_hand: bool = False,
        warm_up: int = 0,
    ) -> dict[str, list[float]]:
        """Train the learner, leave the result in its `parameters`, and return the loss curves.

        `by_hand` says that `backpropagate` needs no autograd for the dense network, so that its
        bookkeeping can be switched off. The first `warm_up` steps are not yet on the final
        objective, so their weights are never kept.
        """
        learner.loss = self.loss
        with self._torch_for_training(learner):
            average = learner.parameters.clone() if len(self.held_out) else None
            backpropagate = backpropagate or learner.backpropagate
            epochs = self._epochs(
                learner, backpropagate, average, by_hand and self._is_dense, warm_up
            )
            if average is None:
                return {"training loss": list(epochs)}
            x, targets = self._tensors(learner, self.held_out)
            held_out_loss = self.objective.held_out_loss(self.loss, targets)
            losses, held_losses = [], []
            best, best_loss, last_progress = average.clone(), np.inf, 0
            for epoch, loss in enumerate(epochs):
                held_loss = held_out_loss(learner.probabilities(x, average))
                losses.append(loss)
                held_losses.append(held_loss)
                if (epoch + 1) * self.steps_per_epoch <= warm_up:
                    continue
                if held_loss < best_loss - _LEAST_PROGRESS:
                    best, best_loss, last_progress = average.clone(), held_loss, epoch
                if epoch - last_progress >= self.settings.patience:
                    break
            learner.parameters.copy_(best)
            self.objective.finish(lambda: learner.probabilities(x), targets)
            return {"training loss": losses, "held-out loss": held_losses}

    def batches(self, learner: Learner, independent: bool = False) -> Generator[Batch]:
        """Yield batches without end, for a method that goes on from the trained weights.

        Unless they are `independent`, an epoch's batches share no row, so their noise cancels.
        """
        size = self.settings.batch_size
        with self._torch_for_training(learner):
            while True:
                rows = self._epoch_order()[: size * _MOST_BATCHES]
                if independent:
                    rows = self.rng.choice(self.rows, len(rows))
                for block in self._blocks(rows):
                    x, targets = self._tensors(learner, block)
                    yield from zip(x.split(size), targets.split(size), strict=True)

    @contextmanager
    def _torch_for_training(self, learner: Learner) -> Iterator[None]:
        """Set torch up for the steps, and put it back afterwards.

        The dense network's small batches lose more to threads than they gain. A module keeps the
        caller's threads, and needs the global generators seeded, since its layers draw from them.
        """
        with ExitStack() as stack:
            if self._is_dense:
                stack.callback(torch.set_num_threads, torch.get_num_threads())
                torch.set_num_threads(1)
            else:
                seed = int(self.rng.integers(2**31))
                stack.enter_context(global_seeds(seed))
            # Adam's moments of silent units decay into denormal numbers, which CPUs handle slowly.
            stack.callback(torch.set_flush_denormal, False)
            torch.set_flush_denormal(True)
            stack.enter_context(torch.no_grad())
            yield

    def _epochs(
        self,
        learner: Learner,
        backpropagate: Callable[[Tensor, Tensor], Tensor],
        average: Tensor | None,
        by_hand: bool,
        warm_up: int,
    ) -> Iterator[float]:
        """Train, keep `average` near the recent weights, and yield each epoch's loss."""
        optimiser = self.settings.make_optimiser(learner.parameters, learner.gradient)
        size = self.settings.batch_size
        steps = 0
        # A user's own loss or optimiser may need autograd.
        is_bundled_loss = type(self.loss) in (CrossEntropy, NumberObjective)
        no_autograd = by_hand and is_bundled_loss and type(optimiser) is Adam
        for _ in range(self.settings.epochs):
            order = self._epoch_order()
            loss = 0.0
            for block in self._blocks(order):
                with torch.inference_mode() if no_autograd else nullcontext():
                    x, targets = self._tensors(learner, block)
                    outputs = []
                    for batch in zip(x.split(size), targets.split(size), strict=True):
                        outputs.append(backpropagate(*batch))
                        optimiser.step()
                        steps += 1
                        if average is not None:
                            averaged = min(max(steps - warm_up, 1), self.objective.averaged_steps)
                            average.lerp_(learner.parameters, 1 / averaged)
                predictions = torch.cat(outputs, 1)
                loss += mean_loss(self.loss, predictions, targets) * len(block) / len(order)
            if not np.isfinite(loss):
                raise FloatingPointError("Training diverged. Lower method.learning_rate.")
            self.objective.observe(predictions, targets)
            yield loss

    def _blocks(self, rows: np.ndarray) -> list[np.ndarray]:
        return np.split(rows, range(self._block_rows, len(rows), self._block_rows))

    def _epoch_order(self) -> np.ndarray:
        passes = ceil(self.rows_per_epoch / len(self.rows))
        order = np.concatenate([self.rng.permutation(self.rows) for _ in range(passes)])
        return order[: self.rows_per_epoch]

    def _tensors(self, learner: Learner, rows: np.ndarray) -> Batch:
        """Return the rows' inputs, and their targets as the loss takes them."""
        weights = None if self.weights is None else self.weights[rows]
        return learner.tensor(self.X[rows]), learner.tensor(self.objective.targets(rows, weights))
