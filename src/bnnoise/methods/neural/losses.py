"""What a network minimises. Probabilities are by member, row and class."""

from dataclasses import dataclass

import torch
from torch import Tensor


class Loss:
    """A subclass needs only `by_row`. It may add a hand-derived `gradient`, which is quicker."""

    def by_row(self, probabilities: Tensor, targets: Tensor) -> Tensor:
        """Each row's loss, from one-hot targets. It drops the last axis."""
        raise NotImplementedError

    def gradient(self, logits: Tensor, probabilities: Tensor, targets: Tensor) -> Tensor:
        """Of each row's loss in its logits, by autograd."""
        with torch.enable_grad():
            leaf = logits.detach().requires_grad_()
            return torch.autograd.grad(self.by_row(leaf.softmax(-1), targets).sum(), leaf)[0]


class CrossEntropy(Loss):
    def by_row(self, probabilities: Tensor, targets: Tensor) -> Tensor:
        return -(probabilities * targets).sum(-1).clamp_min(1e-7).log()

    def gradient(self, logits: Tensor, probabilities: Tensor, targets: Tensor) -> Tensor:
        return probabilities - targets


@dataclass
class Weighted(Loss):
    """Any loss, for targets that hold their row's weight in place of 1."""

    loss: Loss

    def by_row(self, probabilities: Tensor, targets: Tensor) -> Tensor:
        return targets.sum(-1) * self.loss.by_row(probabilities, targets.sign())

    def gradient(self, logits: Tensor, probabilities: Tensor, targets: Tensor) -> Tensor:
        unweighted = self.loss.gradient(logits, probabilities, targets.sign())
        return targets.sum(-1, keepdim=True) * unweighted
