"""Three methods on the bundled convolutional network, as one would write them in plain torch."""

import importlib.util
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
import torchbnn
from torch import nn

from bnnoise import CNN


@dataclass
class Job:
    X: np.ndarray
    y: np.ndarray
    new: np.ndarray
    draws: int
    device: str
    epochs: int
    batch_size: int
    learning_rate: float

    def network(self) -> nn.Module:
        return CNN(self.X.shape[1:], int(self.y.max()) + 1)

    def train(self, model: nn.Module, penalty: Callable = lambda model: 0) -> nn.Module:
        x, y = torch.tensor(self.X, device=self.device), torch.tensor(self.y, device=self.device)
        optimiser = torch.optim.Adam(model.to(self.device).parameters(), self.learning_rate)
        model.train()
        for _ in range(self.epochs):
            for batch in torch.randperm(len(x)).split(self.batch_size):
                optimiser.zero_grad()
                (nn.functional.cross_entropy(model(x[batch]), y[batch]) + penalty(model)).backward()
                optimiser.step()
        return model.eval()

    @torch.no_grad()
    def predict(self, model: nn.Module) -> np.ndarray:
        batches = torch.tensor(self.new, device=self.device).split(self.batch_size)
        return torch.cat([model(batch).softmax(1) for batch in batches]).cpu().numpy()


Loop = Callable[[Job], np.ndarray]


def mcd(job: Job) -> np.ndarray:
    model = job.train(job.network())
    for layer in model.modules():
        if isinstance(layer, nn.Dropout):
            layer.train()
    return np.array([job.predict(model) for _ in range(job.draws)])


def bbb(job: Job) -> np.ndarray:
    model = job.network()
    for parent in list(model.modules()):
        for name, layer in parent.named_children():
            if isinstance(layer, nn.Linear):
                sizes = layer.in_features, layer.out_features
                made = torchbnn.BayesLinear(0, 0.3, *sizes, bias=layer.bias is not None)
            elif isinstance(layer, nn.Conv2d):
                sizes = layer.in_channels, layer.out_channels, 3
                made = torchbnn.BayesConv2d(0, 0.3, *sizes, padding=1, bias=False)
            else:
                continue
            setattr(parent, name, made)
    for name, parameter in model.named_parameters():
        if name.endswith("log_sigma"):
            nn.init.constant_(parameter, np.log(0.01))
    model = job.train(model.to(memory_format=torch.channels_last), lambda m: _kl(m) / len(job.X))
    samples = []
    for _ in range(job.draws):
        torchbnn.utils.freeze(model)
        samples.append(job.predict(model))
    return np.array(samples)


def _kl(model: nn.Module) -> torch.Tensor:
    """Up to a constant. torchbnn's own fails on weights in the quicker channels-last layout."""
    weights, total = dict(model.named_parameters()), 0
    for name, mean in weights.items():
        if name.endswith("_mu"):
            log_sigma = weights[name.removesuffix("mu") + "log_sigma"]
            total += (((2 * log_sigma).exp() + mean**2) / (2 * 0.3**2) - log_sigma).sum()
    return total


def ensemble(job: Job) -> np.ndarray:
    return np.array([job.predict(job.train(job.network())) for _ in range(5)])


def torch_uncertainty_mcd(job: Job) -> np.ndarray:
    """Its wrapper around the same loop. On a CPU, passes in turn beat one batch of all passes."""
    model = job.train(_torch_uncertainty_wrapper()(job.network(), job.draws, on_batch=False))
    with torch.no_grad():
        batches = torch.tensor(job.new, device=job.device).split(job.batch_size)
        parts = [model(batch).softmax(1).unflatten(0, (job.draws, -1)) for batch in batches]
    return torch.cat(parts, 1).cpu().numpy()


def _torch_uncertainty_wrapper() -> Callable:
    """Load its one file. The package imports Lightning and torchvision, which this never uses."""
    package = Path(importlib.util.find_spec("torch_uncertainty").origin).parent
    spec = importlib.util.spec_from_file_location("mc_dropout", package / "methods/mc_dropout.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module.mc_dropout


def loops(method: str) -> dict[str, Loop]:
    """What to time a method against, by name."""
    found = {"plain torch": {"mcd": mcd, "bbb": bbb, "ensemble": ensemble}[method]}
    if method == "mcd" and importlib.util.find_spec("torch_uncertainty"):
        found["torch-uncertainty"] = torch_uncertainty_mcd
    return found
