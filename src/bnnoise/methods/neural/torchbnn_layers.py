"""Networks of torchbnn's layers: turning a module into one, and sampling its weights.

torchbnn has a linear and a two-dimensional convolutional layer. Any other linear or convolutional
layer keeps its class, and gains the same attributes `weight_mu`, `weight_log_sigma` and so on.
"""

import copy
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress

import torch
import torchbnn
from torch import Tensor, nn

_TORCHBNN = torchbnn.BayesLinear, torchbnn.BayesConv2d
_CONVOLUTIONS = nn.Conv1d, nn.Conv2d, nn.Conv3d
_TRANSPOSED_CONVOLUTIONS = nn.ConvTranspose1d, nn.ConvTranspose2d, nn.ConvTranspose3d


def gaussian_parameters(module: nn.Module) -> dict[str, nn.Parameter]:
    """Return the weights and biases that get a Gaussian posterior, by name.

    They are those of the linear and convolutional layers. A layer is left out if it is frozen,
    computes its weight from others, or shares it with another layer.
    """
    owners = Counter(id(each) for layer in module.modules() for each in layer.parameters(False))
    found: dict[str, nn.Parameter] = {}
    for path, layer in module.named_modules():
        if not isinstance(layer, (nn.Linear, *_CONVOLUTIONS, *_TRANSPOSED_CONVOLUTIONS)):
            continue
        own = dict(layer.named_parameters(recurse=False))
        parts = {name: own[name] for name in ("weight", "bias") if name in own}
        if "weight" in parts and all(
            p.requires_grad and owners[id(p)] == 1 for p in parts.values()
        ):
            found |= {_joined(path, name): parameter for name, parameter in parts.items()}
    return found


@torch.no_grad()
def to_torchbnn(
    module: nn.Module, log_sigmas: Mapping[str, Tensor], prior_sigma: float, rows: Tensor
) -> nn.Module:
    """Return a copy of a module whose weights are Gaussians around their present values.

    `log_sigmas` has the names of `gaussian_parameters`. The copy is tried on `rows`.
    """
    with_attributes = copy.deepcopy(module)
    for name, log_sigma in log_sigmas.items():
        path, _, part = name.rpartition(".")
        _make_gaussian(with_attributes.get_submodule(path), part, log_sigma)
    with torch.random.fork_rng(devices=[rows.device] if rows.is_cuda else []):
        replacements = {
            id(layer): _torchbnn_layer(layer, prior_sigma)
            for layer in gaussian_layers(with_attributes)
            if _torchbnn_has(layer)
        }
        # A copy with this memo has the replacements wherever the module refers to their layers.
        replaced = copy.deepcopy(with_attributes, replacements).eval()
        # Some modules, such as torch's transformers, read a layer's `weight`, which torchbnn lacks.
        with suppress(AttributeError):
            replaced(rows.clone())
            return replaced
    return with_attributes


def gaussian_layers(model: nn.Module) -> list[nn.Module]:
    """Return the layers whose weights are Gaussians."""
    return [layer for layer in model.modules() if hasattr(layer, "weight_log_sigma")]


@torch.no_grad()
def posterior_samples(model: nn.Module, draws: int, seed: int) -> Iterator[nn.Module]:
    """Yield a copy of the model once for each sample, with its weights fixed at that sample.

    The noise comes from a generator of its own, so torch's global seed is left alone.
    """
    generator = torch.Generator().manual_seed(seed)
    model = copy.deepcopy(model, {id(each): each for each in model.parameters()})
    parts = [(layer, part) for layer in gaussian_layers(model) for part in _parts(layer)]
    for _ in range(draws):
        for layer, part in parts:
            mean = getattr(layer, f"{part}_mu")
            noise = torch.empty(mean.shape).normal_(generator=generator)
            setattr(layer, f"{part}_eps", torch.empty_like(mean).copy_(noise))
            if not isinstance(layer, _TORCHBNN):
                setattr(layer, part, _sampled(layer, part))
        yield model


@torch.no_grad()
def plain_state(sample: nn.Module) -> dict[str, Tensor]:
    """Return one of `posterior_samples` as a state dict of the module that it was made from."""
    state = {name: tensor.clone() for name, tensor in sample.state_dict().items()}
    layers = gaussian_layers(sample)
    for path, layer in sample.named_modules(remove_duplicate=False):
        for part in _parts(layer) if layer in layers else ():
            name = _joined(path, part)
            for suffix in ("mu", "log_sigma", "eps"):
                state.pop(f"{name}_{suffix}", None)
            state[name] = _sampled(layer, part)
    return state


def _make_gaussian(layer: nn.Module, part: str, log_sigma: Tensor) -> None:
    """Turn a layer's parameter into a mean and a deviation. Until a sample, it is the mean."""
    mean = getattr(layer, part)
    delattr(layer, part)
    setattr(layer, f"{part}_mu", mean)
    setattr(layer, f"{part}_log_sigma", nn.Parameter(log_sigma.clone()))
    setattr(layer, part, mean.detach())


def _torchbnn_has(layer: nn.Module) -> bool:
    """Tell whether torchbnn's layer would compute the same. A subclass may compute anything."""
    if type(layer) is nn.Conv2d:
        return layer.padding_mode == "zeros"
    return type(layer) is nn.Linear


def _torchbnn_layer(layer: nn.Module, prior_sigma: float) -> nn.Module:
    has_bias = "bias" in _parts(layer)
    if isinstance(layer, nn.Linear):
        made = torchbnn.BayesLinear(0, prior_sigma, layer.in_features, layer.out_features, has_bias)
    else:
        sizes = layer.in_channels, layer.out_channels, layer.kernel_size, layer.stride
        made = torchbnn.BayesConv2d(
            0, prior_sigma, *sizes, dilation=layer.dilation, groups=layer.groups, bias=has_bias
        )
        # Its constructor would split the padding "same" into letters.
        made.padding = layer.padding
    for name, parameter in layer.named_parameters(recurse=False):
        setattr(made, name, parameter)
    return made


def _parts(layer: nn.Module) -> tuple[str, ...]:
    return ("weight",) if getattr(layer, "bias_mu", None) is None else ("weight", "bias")


def _sampled(layer: nn.Module, part: str) -> Tensor:
    mean, log_sigma, noise = (getattr(layer, f"{part}_{end}") for end in ("mu", "log_sigma", "eps"))
    return mean + log_sigma.exp() * noise


def _joined(path: str, name: str) -> str:
    return f"{path}.{name}" if path else name
