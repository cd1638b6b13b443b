"""Predicting with a saved network, which is any torch module.

This is the only predictor that needs torch. It is imported only for a model that has a `network`.
"""

import copy
import threading
from collections.abc import Iterable
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from bnnoise.errors import InputError
from bnnoise.methods.global_seeds import global_seeds
from bnnoise.methods.neural.modules.building import build_module
from bnnoise.methods.neural.modules.dropout import Mask, predict_with_masks
from bnnoise.methods.neural.modules.trained import Modules
from bnnoise.model.predictors import Layers
from bnnoise.model.saved_network import Network, NetworkSource, SavedNetwork, State

_PROBE_ROWS, _TOLERANCE = 3, 1e-3
# A server predicts in several threads, which share the module and torch's random generator.
_one_at_a_time = threading.Lock()


class NetworkPredictor(SavedNetwork):
    """A saved network together with a module, into which it puts one sample after another."""

    @classmethod
    def of(
        cls,
        network: Network,
        input_shape: tuple[int, ...],
        first: nn.Module,
        states: Iterable[dict[str, Tensor]],
        masks: list[list[Mask]] | None = None,
        last_layers: np.ndarray | None = None,
    ) -> Self:
        """Save the `states` of modules that `network` made. `first` is the first one's module."""
        shared, samples = _shared_and_own(states)
        rows = np.random.default_rng(0).random((_PROBE_ROWS, *input_shape), np.float32)
        as_arrays = None
        if masks is not None:
            as_arrays = [[[part.numpy() for part in mask] for mask in one] for one in masks]
        logits = _logits(first if _is_on_cpu(first) else copy.deepcopy(first).cpu(), rows)
        saved = cls(
            NetworkSource.of(network), shared, samples, as_arrays, last_layers, rows, logits
        )
        if not saved._rebuild(network):
            raise InputError(
                "A fresh module with the trained one's state_dict gives other logits, so the "
                "network cannot be saved. Keep what it draws at random or learns in a parameter, "
                "or in a buffer from register_buffer."
            )
        return saved

    @classmethod
    def loaded(cls, saved: SavedNetwork, network: Network) -> Self:
        """Make the module of a model that was read from its files."""
        predictor = cls(**vars(saved))
        if not predictor._rebuild(network):
            raise InputError(
                f"The network {saved.source.name or 'that you passed'} is not the one that was "
                "trained: its layers or its logits differ. Restore its code, or fit again."
            )
        return predictor

    def _rebuild(self, network: Network) -> bool:
        """Make the module, and tell whether it takes the weights and gives the probe's logits."""
        with _one_at_a_time:
            with global_seeds(0):
                module = build_module(
                    network, torch.tensor(self.probe_rows), self.probe_logits.shape[1]
                )
            self._module = module
            state = self.shared | self.samples[0]
            shapes = {name: tuple(tensor.shape) for name, tensor in tensors_of(module).items()}
            if shapes != {name: array.shape for name, array in state.items()}:
                return False
            _put(module, state)
            logits = _logits(module, self.probe_rows)
            self._is_random = self._draws_random_numbers()
        scale = 1 + np.abs(self.probe_logits).max()
        return np.allclose(logits, self.probe_logits, rtol=0, atol=_TOLERANCE * scale)

    def _draws_random_numbers(self) -> bool:
        """Tell whether two copies of a row get different predictions, as under a layer of noise."""
        has_softmax = self.probe_logits.shape[1] > 1
        samples = self._predict_together(self.probe_rows.repeat(2, axis=0), has_softmax)
        return not np.allclose(samples[..., ::2], samples[..., 1::2], rtol=_TOLERANCE, atol=0)

    def sample(self, X: np.ndarray) -> np.ndarray:
        """Return probabilities of shape (draws, classes, rows), for an encoded matrix."""
        return self._predict(X, gives_logits=True)

    def outputs(self, X: np.ndarray) -> np.ndarray:
        """Return the module's own outputs, of shape (draws, rows, outputs)."""
        return self._predict(X, gives_logits=False).mT

    def _predict(self, X: np.ndarray, gives_logits: bool) -> np.ndarray:
        rows = X.reshape(len(X), *self.probe_rows.shape[1:])
        with _one_at_a_time:
            if not self._is_random:
                return self._predict_together(rows, gives_logits)
            # Every call has the same seed, so rows that come alone all meet the same noise.
            alone = [self._predict_together(row[None], gives_logits) for row in rows]
            return np.concatenate(alone, axis=2)

    def _predict_together(self, rows: np.ndarray, gives_logits: bool) -> np.ndarray:
        modules = Modules([self._module], rows.shape[1:], gives_logits)
        if self.masks is not None:
            masks = [[Mask(*map(torch.tensor, mask)) for mask in one] for one in self.masks]
            return predict_with_masks(modules, rows, masks).mT
        if self.last_layers is not None:
            last, inputs = Layers([self.last_layers]), modules.last_layer_inputs(rows)
            return last.sample(inputs) if gives_logits else last.outputs(inputs).mT
        draws = []
        for state in self.samples:
            _put(modules.modules[0], state)
            draws.append(modules.predict(rows)[0].T)
        return np.array(draws)


def tensors_of(module: nn.Module) -> dict[str, Tensor]:
    """Return a module's parameters and buffers, also those that its `state_dict` leaves out."""
    parameters = dict(module.named_parameters(remove_duplicate=False))
    return parameters | dict(module.named_buffers(remove_duplicate=False))


def _shared_and_own(states: Iterable[dict[str, Tensor]]) -> tuple[State, list[State]]:
    """Separate the arrays that all states have in common, such as a frozen backbone's."""
    samples: list[State] = []
    for state in states:
        arrays = {name: tensor.detach().cpu().numpy() for name, tensor in state.items()}
        first = samples[0] if samples else None
        samples.append(
            {
                name: first[name] if first and np.array_equal(array, first[name]) else array.copy()
                for name, array in arrays.items()
            }
        )
    shared = {
        name: array
        for name, array in samples[0].items()
        if all(sample[name] is array for sample in samples)
    }
    return shared, [{k: v for k, v in sample.items() if k not in shared} for sample in samples]


@torch.no_grad()
def _put(module: nn.Module, state: State) -> None:
    tensors = tensors_of(module)
    for name, array in state.items():
        tensors[name].copy_(torch.tensor(array))


def _is_on_cpu(module: nn.Module) -> bool:
    return next(module.parameters()).device.type == "cpu"


@torch.no_grad()
def _logits(module: nn.Module, rows: np.ndarray) -> np.ndarray:
    with global_seeds(0):
        return module(torch.tensor(rows)).numpy()
