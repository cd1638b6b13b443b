"""Makes modules with the user's `network` function, and checks that a method can train them."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from bnnoise.errors import InputError
from bnnoise.methods.global_seeds import global_seeds
from bnnoise.validation import plain_validation_errors

MakeModule = Callable[[tuple[int, ...], int], nn.Module]
PROBE_ROWS = 5


def build_module(network: MakeModule, rows: Tensor, outputs: int) -> nn.Module:
    """Make one module in evaluation mode, on the device of `rows`, and try it on those rows.

    That first pass also gives lazy layers their weights. Call this under `global_seeds`.
    """
    input_shape = tuple(rows.shape[1:])
    try:
        with plain_validation_errors("network."):
            module = network(input_shape, outputs)
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"The call network({input_shape}, {outputs}) failed: {_first_line(error)} It gets the "
            "shape of one row and the number of outputs, and must return a torch.nn.Module."
        ) from error
    if not isinstance(module, nn.Module):
        raise InputError(f"network returned a {type(module).__name__}, and no torch.nn.Module.")
    module.to(rows.device, torch.float32)
    module.eval()
    _check_logits(logits_or_error(module, rows), len(rows), outputs)
    return module


def build_members(network: MakeModule, rows: Tensor, outputs: int, count: int) -> list[nn.Module]:
    """Make `count` modules to train, each with weights of its own."""
    # Even for one member there are two calls, since only a second shows that a module is reused.
    first, second, *others = (build_module(network, rows, outputs) for _ in range(max(2, count)))
    if not trainable(first):
        raise InputError("The network has no weights to train: none has requires_grad=True.")
    if {id(each) for each in trainable(first)} & {id(each) for each in trainable(second)}:
        raise InputError(
            "network returned the same weights twice, so one fit would go on from another. Make "
            "the module inside the function, or return copy.deepcopy(module)."
        )
    if count > 1 and all(map(torch.equal, trainable(first), trainable(second))):
        raise InputError(
            "network returned equal weights twice, so the members would not differ. Remove any "
            "torch.manual_seed from it, and give a pretrained network a new last layer."
        )
    _check_rows_are_independent(first, rows)
    return [first, second, *others][:count]


def trainable(module: nn.Module) -> list[nn.Parameter]:
    """Return the parameters that are not frozen."""
    return [each for each in module.parameters() if each.requires_grad]


@torch.no_grad()
def logits_or_error(module: nn.Module, rows: Tensor) -> Tensor:
    """Pass a copy of the rows through a module, and explain a failure by their shape."""
    try:
        return module(rows.clone())
    except Exception as error:
        raise InputError(
            f"The network fails on a float32 batch of shape {tuple(rows.shape)}: "
            f"{_first_line(error)}"
        ) from error


def _check_logits(output: object, rows: int, outputs: int) -> None:
    if not isinstance(output, Tensor):
        raise InputError(
            f"The network returns a {type(output).__name__}. It must return one tensor."
        )
    if output.shape != (rows, outputs):
        raise InputError(
            f"The network returns the shape {tuple(output.shape)} for {rows} rows. It must return "
            f"{(rows, outputs)}: a logit for each class, or the outputs of a number's likelihood."
        )
    if (output >= 0).all() and ((output.sum(1) - 1).abs() < 1e-5).all():
        raise InputError("The network returns probabilities, and not logits. Remove its softmax.")


def _check_rows_are_independent(module: nn.Module, rows: Tensor) -> None:
    """Refuse a module in which a row's prediction depends on the rows that come with it."""
    logits = []
    for batch in (rows, rows[:1].expand_as(rows)):
        with global_seeds(0):
            logits.append(logits_or_error(module, batch)[0])
    if not torch.allclose(*logits, rtol=1e-3, atol=1e-3, equal_nan=True):
        raise InputError(
            "In evaluation mode, the network's output for a row depends on the other rows of its "
            "batch. Look for batch normalisation with track_running_stats=False, or for a "
            "sequence layer without batch_first=True."
        )


def _first_line(error: Exception) -> str:
    line = str(error).strip().partition("\n")[0].rstrip(".")
    return f"{type(error).__name__}: {line}."
