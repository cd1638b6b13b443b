"""Bayes by Backprop in any module: Gaussians over its linear and convolutional layers."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor, nn

from bnnoise.errors import InputError
from bnnoise.methods.global_seeds import global_seeds
from bnnoise.methods.method import Rng, cycle
from bnnoise.methods.neural import torchbnn_layers
from bnnoise.methods.neural.gaussian import GaussianWeights
from bnnoise.methods.neural.modules.batch_norm import measure_statistics
from bnnoise.methods.neural.modules.learner import ModuleNetwork
from bnnoise.methods.neural.modules.trained import passes

_BATCHES_A_SAMPLE = 2


@dataclass
class GaussianPosterior:
    """A trained module of torchbnn layers, with the seed of its posterior samples.

    Training normalises each sample of the weights by its own batch's statistics, and so must
    prediction. With batch normalisation, `buffers` therefore holds those of each sample, and there
    are only that many samples.
    """

    model: nn.Module
    seed: int
    buffers: list[dict[str, Tensor]] = field(default_factory=list)
    gives_logits: bool = True

    def samples(self, draws: int) -> Iterator[nn.Module]:
        """Yield up to `draws` posterior samples, each as a module that lasts until the next."""
        count = min(draws, len(self.buffers)) if self.buffers else draws
        for draw, sample in enumerate(
            torchbnn_layers.posterior_samples(self.model, count, self.seed)
        ):
            if self.buffers:
                sample.load_state_dict(self.buffers[draw], strict=False)
            yield sample

    def states(self, draws: int) -> list[dict[str, Tensor]]:
        """Return the same samples as state dicts of the user's own module."""
        return [torchbnn_layers.plain_state(sample) for sample in self.samples(draws)]

    @torch.no_grad()
    def predict(self, X: np.ndarray, draws: int) -> np.ndarray:
        """Return predictions of shape (draws, rows, outputs)."""
        device = next(self.model.parameters()).device
        with global_seeds(0):
            by_sample = [
                torch.cat([self._link(sample(x)) for x in passes(X, device)]).cpu().numpy()
                for sample in self.samples(draws)
            ]
        return cycle(np.stack(by_sample), draws)

    def _link(self, outputs: Tensor) -> Tensor:
        return outputs.softmax(-1) if self.gives_logits else outputs


class GaussianModule(GaussianWeights):
    """A module with Gaussians over the weights of its linear and convolutional layers."""

    drawn: ModuleNetwork

    def __init__(
        self, drawn: ModuleNetwork, rng: Rng, prior_sigma: float, initial_sigma: float
    ) -> None:
        (module,) = drawn.modules
        self._weights = torchbnn_layers.gaussian_parameters(module)
        drawn.flatten(first=self._weights.values())
        count = sum(weight.numel() for weight in self._weights.values())
        super().__init__(drawn, count, rng, prior_sigma, initial_sigma)

    def posterior(self, draws: int, rng: Rng) -> GaussianPosterior:
        """Return the trained posterior. With batch normalisation, it has `draws` samples."""
        (module,) = self.drawn.finished([self.parameters[: len(self.drawn.parameters)]]).modules
        # Each weight is a view of the flat vector, and its deviations lie in the same order.
        in_order = self.log_sigma.clone()
        log_sigmas = {
            name: in_order.as_strided(weight.shape, weight.stride(), weight.storage_offset())
            for name, weight in self._weights.items()
        }
        rows = self.drawn.probe_rows
        model = torchbnn_layers.to_torchbnn(module, log_sigmas, self.prior_sigma, rows)
        posterior = GaussianPosterior(
            model, int(rng.integers(2**63)), gives_logits=self.drawn.gives_logits
        )
        if batches := self.drawn.normalising_batches:
            with global_seeds(self.drawn.seed):
                posterior.buffers = [
                    _buffers(sample, [batches[at] for at in rng.permutation(len(batches))])
                    for sample in posterior.samples(draws)
                ]
            # Whoever calls the model itself gets new samples, which their mean suits best.
            each = posterior.buffers
            means = {name: torch.stack([one[name] for one in each]).mean(0) for name in each[0]}
            model.load_state_dict(means, strict=False)
        return posterior


def check_has_plain_layers(module: nn.Module) -> None:
    """Refuse a module that has no layer to put Gaussians on, or has such layers already."""
    if torchbnn_layers.gaussian_layers(module):
        raise InputError(
            "The network has torchbnn layers already. Give bbb torch's plain layers, which it "
            "turns into torchbnn's."
        )
    if not torchbnn_layers.gaussian_parameters(module):
        raise InputError(
            "bbb needs a linear or convolutional layer to put its posterior on, and the network "
            "has none that is trained and has its weights to itself."
        )


def _buffers(sample: nn.Module, batches: list[Tensor]) -> dict[str, Tensor]:
    """Measure the running statistics of one sample of the weights."""
    measure_statistics(sample, batches[:_BATCHES_A_SAMPLE])
    return {name: each.clone() for name, each in sample.named_buffers() if "running_" in name}
