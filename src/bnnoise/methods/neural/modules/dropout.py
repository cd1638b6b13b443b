"""Monte Carlo dropout in any module, whether it has dropout layers or calls the functions.

The module predicts in evaluation mode, so that batch normalisation uses its running statistics.
Only its calls of torch's dropout functions, which the layers make too, are switched back on.
"""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from bnnoise.errors import InputError
from bnnoise.methods.global_seeds import global_seeds
from bnnoise.methods.method import Rng
from bnnoise.methods.neural.modules.learner import ModuleNetwork
from bnnoise.methods.neural.modules.trained import Modules, passes

_DROPOUT_FUNCTIONS = {
    functional.dropout,
    functional.dropout1d,
    functional.dropout2d,
    functional.dropout3d,
    functional.alpha_dropout,
    functional.feature_alpha_dropout,
}
Dropout = Callable[[Tensor], Tensor]


class Mask(NamedTuple):
    """What one call of dropout does to one row: `x · scale + shift`.

    Only alpha dropout has a shift other than 0.
    """

    scale: Tensor
    shift: Tensor


class ModuleDropout:
    """The dropout of a user's module, at the rates that the module has."""

    def __init__(self, shared_masks: bool) -> None:
        self.shared_masks = shared_masks

    def training_step(self, network: ModuleNetwork, rng: Rng) -> Callable[..., Tensor]:
        """Return the function that fills the gradient. The module drops units by itself."""
        return network.backpropagate

    def sample(self, network: Modules, X: np.ndarray, draws: int, rng: Rng) -> np.ndarray:
        """Return predictions of shape (draws, rows, outputs)."""
        seed = int(rng.integers(2**31))
        if self.shared_masks:
            return predict_with_masks(network, X, draw_masks(network, draws, seed))
        switched_on = _ReplacedDropout(lambda x, dropout: dropout(x))
        with global_seeds(seed):
            return _predict(network, X, lambda draw: switched_on, draws)


def check_has_dropout(network: Modules) -> None:
    """Refuse a module whose posterior samples would all be equal."""
    if not _dropout_calls(network):
        raise InputError(
            "mcd needs dropout, and the network has none with a rate above 0, so all its "
            "posterior samples would be equal. Add torch.nn.Dropout layers, or choose another "
            "method. The dropout inside recurrent and attention layers does not count."
        )


def draw_masks(network: Modules, draws: int, seed: int) -> list[list[Mask]]:
    """Sample thinned networks, each as a mask for every call of dropout in a forward pass."""
    calls = _dropout_calls(network)
    with global_seeds(seed):
        return [[_draw_mask(*call) for call in calls] for _ in range(draws)]


def predict_with_masks(network: Modules, X: np.ndarray, masks: list[list[Mask]]) -> np.ndarray:
    """Return the predictions of each thinned network, of shape (draws, rows, outputs)."""

    def thinned(draw: int) -> _ReplacedDropout:
        waiting = iter(masks[draw])
        return _ReplacedDropout(lambda x, _: _apply(next(waiting), x))

    with global_seeds(0):
        return _predict(network, X, thinned, len(masks))


class _ReplacedDropout(TorchFunctionMode):
    """While this is active, `replacement(x, dropout)` stands in for every call of dropout."""

    def __init__(self, replacement: Callable[[Tensor, Dropout], Tensor]) -> None:
        super().__init__()
        self.replacement = replacement

    def __torch_function__(
        self, function: Any, types: Iterable[type], args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if function not in _DROPOUT_FUNCTIONS or kwargs["p"] == 0:
            return function(*args, **kwargs)
        result = self.replacement(args[0], lambda x: function(x, kwargs["p"], training=True))
        return args[0].copy_(result) if kwargs["inplace"] else result


@torch.no_grad()
def _dropout_calls(network: Modules) -> list[tuple[torch.Size, Dropout]]:
    """List the calls of dropout that one row meets, each with the shape that it has there."""
    calls = []

    def note(x: Tensor, dropout: Dropout) -> Tensor:
        calls.append((x.shape, dropout))
        return x

    row = torch.zeros(1, *network.input_shape, device=network.device)
    with global_seeds(0), _ReplacedDropout(note):
        network.modules[0](row)
    return calls


def _draw_mask(shape: torch.Size, dropout: Dropout) -> Mask:
    """Draw a mask on the CPU, by giving the same random numbers to zeros and to ones."""
    with torch.random.fork_rng(devices=[]):
        shift = dropout(torch.zeros(shape))
    return Mask(dropout(torch.ones(shape)) - shift, shift)


def _apply(mask: Mask, x: Tensor) -> Tensor:
    """Apply one row's mask to all rows, on whichever axis the module keeps them."""
    # Rows that have an axis to themselves broadcast. Those merged into another axis do not.
    repeats = [
        1 if own == 1 else size // own for size, own in zip(x.shape, mask.scale.shape, strict=True)
    ]
    scale, shift = (part.to(x.device).repeat(repeats) for part in mask)
    return torch.addcmul(shift, x, scale)


@torch.no_grad()
def _predict(
    network: Modules, X: np.ndarray, mode_of: Callable[[int], TorchFunctionMode], draws: int
) -> np.ndarray:
    module: nn.Module = network.modules[0]
    parts = []
    for x in passes(X, network.device):
        logits = []
        for draw in range(draws):
            with mode_of(draw):
                logits.append(module(x.clone()))
        parts.append(network.link(torch.stack(logits)).cpu().numpy())
    return np.concatenate(parts, axis=1)
