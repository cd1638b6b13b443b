"""Networks of a user's own, some of which are awkward to save."""

import torch
from torch import nn


def small(input_shape, outputs, width=8, activation="ReLU"):
    hidden = nn.Linear(input_shape[0], width), nn.BatchNorm1d(width), getattr(nn, activation)()
    return nn.Sequential(*hidden, nn.Dropout(0.3), nn.Linear(width, outputs))


class Fourier(nn.Module):
    """Its random frequencies are no part of its `state_dict`."""

    def __init__(self, input_shape, outputs, registered=True, noise=0.0):
        super().__init__()
        frequencies = torch.randn(input_shape[0], 16) / 3
        if registered:
            self.register_buffer("frequencies", frequencies, persistent=False)
        else:
            self.frequencies = frequencies
        self.noise, self.last = noise, nn.Linear(16, outputs)

    def forward(self, x):
        waves = torch.sin(x @ self.frequencies)
        return self.last(waves + self.noise * torch.randn_like(waves))
