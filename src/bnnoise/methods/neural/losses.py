"""The losses that a network can minimise."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

_LEAST = 1e-7


class Loss:
    """The base class of a network's loss.

    A subclass needs only `by_row`. It may add a hand-derived `gradient`, which is quicker than
    autograd. To train on it, subclass a network method and return the loss from `make_loss`.

    Examples
    --------
    >>> import bnnoise
    >>> from bnnoise.methods.neural.losses import Loss
    >>> class Absolute(Loss):
    ...     def by_row(self, probabilities, targets):
    ...         return (probabilities - targets).abs().sum(-1)
    >>> class RobustDropout(bnnoise.MCDropout):
    ...     def make_loss(self):
    ...         return Absolute()
    >>> X, y = [[-1.0], [1.0]] * 20, ["no", "yes"] * 20
    >>> RobustDropout(epochs=2, random_state=0).fit(X, y).predict([[1.0]]).tolist()
    ['yes']
    """

    # How steep the loss is, against one with errors of about 1. Samplers divide their steps by it.
    precision: float = 1.0

    def by_row(self, probabilities: Tensor, targets: Tensor) -> Tensor:
        """Return each row's loss.

        Parameters
        ----------
        probabilities : torch.Tensor of shape (..., n_rows, n_classes)
            The predicted probabilities. A leading axis, if there is one, is the ensemble's members.
        targets : torch.Tensor of shape (n_rows, n_classes)
            The one-hot labels.

        Returns
        -------
        torch.Tensor of shape (..., n_rows)
            The losses, computed with torch's operations so that autograd can follow them.
        """
        raise NotImplementedError

    def gradient(self, logits: Tensor, probabilities: Tensor, targets: Tensor) -> Tensor:
        """Return the gradient of each row's loss in its logits, by autograd unless overridden.

        Parameters
        ----------
        logits : torch.Tensor of shape (n_members, n_rows, n_classes)
            The network's outputs, whose softmax is `probabilities`.
        probabilities : torch.Tensor of shape (..., n_rows, n_classes)
            The predicted probabilities. A leading axis, if there is one, is the ensemble's members.
        targets : torch.Tensor of shape (n_rows, n_classes)
            The one-hot labels.

        Returns
        -------
        torch.Tensor of shape (n_members, n_rows, n_classes)
            The gradient, as a new tensor, since the caller changes it in place.
        """
        with torch.enable_grad():
            leaf = logits.detach().requires_grad_()
            return torch.autograd.grad(self.by_row(leaf.softmax(-1), targets).sum(), leaf)[0]


class CrossEntropy(Loss):
    """The negative log probability of the label."""

    def by_row(self, probabilities: Tensor, targets: Tensor) -> Tensor:
        """Return `−log p[label]`."""
        return -(probabilities * targets).sum(-1).clamp_min(_LEAST).log()

    def gradient(self, logits: Tensor, probabilities: Tensor, targets: Tensor) -> Tensor:
        """Return `p − targets`."""
        return probabilities - targets


class ForwardCorrected(Loss):
    """The labels' cross-entropy through a transition matrix (Patrini et al., 2017).

    `flips` is the matrix, by true class and label.
    """

    def __init__(self, flips: np.ndarray, device: str = "cpu") -> None:
        self.by_label = torch.tensor(flips.T.clip(_LEAST), dtype=torch.float32, device=device)

    def by_row(self, probabilities: Tensor, targets: Tensor) -> Tensor:
        """Return `−log Σ p[class] · flips[class, label]`."""
        return -(probabilities * (targets @ self.by_label)).sum(-1).log()

    def gradient(self, logits: Tensor, probabilities: Tensor, targets: Tensor) -> Tensor:
        """Return `p` minus the probabilities of the true classes given the label."""
        joint = probabilities * (targets @ self.by_label)
        return probabilities - joint / joint.sum(-1, keepdim=True)


@dataclass
class SoftLabelled(CrossEntropy):
    """The cross-entropy of soft labels, which the trainer passes in place of the one-hot ones.

    `soft_labels` holds each training row's class probabilities, of shape (rows, classes).
    """

    soft_labels: np.ndarray

    def by_row(self, probabilities: Tensor, targets: Tensor) -> Tensor:
        """Return `−Σ targets[class] · log p[class]`."""
        return -(targets * probabilities.clamp_min(_LEAST).log()).sum(-1)


@dataclass
class Generalised(Loss):
    """The generalised cross-entropy (Zhang and Sabuncu, 2018).

    It is the cross-entropy as `power` nears 0, and the absolute error at 1.
    """

    power: float

    def by_row(self, probabilities: Tensor, targets: Tensor) -> Tensor:
        """Return `(1 − p[label] ** power) / power`."""
        return (1 - (probabilities * targets).sum(-1) ** self.power) / self.power

    def gradient(self, logits: Tensor, probabilities: Tensor, targets: Tensor) -> Tensor:
        """Return the cross-entropy's gradient, scaled by `p[label] ** power`."""
        of_label = (probabilities * targets).sum(-1, keepdim=True)
        return of_label**self.power * (probabilities - targets)


@dataclass
class Smoothed(Loss):
    """The cross-entropy, with `share` of each label spread over all classes."""

    share: float

    def by_row(self, probabilities: Tensor, targets: Tensor) -> Tensor:
        """Return the cross-entropy of the smoothed targets."""
        return -(self._spread(targets) * probabilities.clamp_min(_LEAST).log()).sum(-1)

    def gradient(self, logits: Tensor, probabilities: Tensor, targets: Tensor) -> Tensor:
        """Return `p` minus the smoothed targets."""
        return probabilities - self._spread(targets)

    def _spread(self, targets: Tensor) -> Tensor:
        return (1 - self.share) * targets + self.share / targets.shape[-1]


@dataclass
class Weighted(Loss):
    """A wrapper of any loss, for targets that sum to their row's weight in place of 1."""

    loss: Loss

    def by_row(self, probabilities: Tensor, targets: Tensor) -> Tensor:
        """Return each row's loss, times its weight."""
        return targets.sum(-1) * self.loss.by_row(probabilities, _unweighted(targets))

    def gradient(self, logits: Tensor, probabilities: Tensor, targets: Tensor) -> Tensor:
        """Return each row's gradient, times its weight."""
        unweighted = self.loss.gradient(logits, probabilities, _unweighted(targets))
        return targets.sum(-1, keepdim=True) * unweighted


def _unweighted(targets: Tensor) -> Tensor:
    """Return targets that sum to 1, or to 0 in a row of no weight."""
    return (targets / targets.sum(-1, keepdim=True)).nan_to_num()
