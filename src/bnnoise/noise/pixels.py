"""The models of feature noise for images, which change all channels of a pixel together.

Each takes a batch of uint8 images of shape (images, channels, height, width), and returns new
values for it, which `corrupt_pixels` rounds and keeps within the range of the clean pixels.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.ndimage import gaussian_filter

from bnnoise.data.array_rows import ArrayRows
from bnnoise.data.encoders.array_encoding import ArrayEncoding

Rng = np.random.Generator
# At a rate of 1, the blur's standard deviation is this share of the image's side.
_WIDEST_BLUR = 1 / 8


@dataclass(frozen=True)
class _Usual:
    """The clean pixels' range, and each channel's mean and deviation, of shape (channels, 1, 1)."""

    low: int
    high: int
    means: np.ndarray
    sds: np.ndarray

    @classmethod
    def of(cls, reference: np.ndarray, images: np.ndarray) -> Self:
        moments = ArrayEncoding(reference, scaled=True)
        low, high = min(reference.min(), images.min()), max(reference.max(), images.max())
        return cls(int(low), int(high), moments.means[..., None], moments.sds[..., None])


def corrupt_pixels(
    model: str, images: np.ndarray, rate: float, rng: Rng, reference: np.ndarray
) -> np.ndarray:
    """Return a copy of the images with the noise of this name. `reference` has clean images."""
    usual, noisy = _Usual.of(reference, images), images.copy()
    chosen = np.arange(len(images))
    if model == "rows":
        chosen = np.sort(rng.choice(len(images), round(rate * len(images)), replace=False))
        model, rate = "cells", 1.0
    start = 0
    for batch in ArrayRows.of(images).batches(chosen):
        values = _MODELS[model](batch, rate, rng, usual)
        noisy[chosen[start : start + len(batch)]] = values.round().clip(usual.low, usual.high)
        start += len(batch)
    return noisy


def _cells(batch: np.ndarray, rate: float, rng: Rng, usual: _Usual) -> np.ndarray:
    """Give a share of each image's pixels another colour, at random (impulse noise)."""
    levels = usual.high - usual.low + 1
    steps = rng.integers(1, max(2, levels), batch.shape, np.int16)
    others = usual.low + (batch - np.int16(usual.low) + steps) % levels
    return np.where(_random_pixels(batch, rate, rng), others, batch)


def _gaussian(batch: np.ndarray, rate: float, rng: Rng, usual: _Usual) -> np.ndarray:
    """Add normal noise, with `rate` times the channel's standard deviation."""
    return batch + rate * usual.sds * rng.standard_normal(batch.shape, np.float32)


def _missing(batch: np.ndarray, rate: float, rng: Rng, usual: _Usual) -> np.ndarray:
    """Give a share of each image's pixels the mean colour, as a missing number gets the mean."""
    return np.where(_random_pixels(batch, rate, rng), usual.means, batch)


def _blur(batch: np.ndarray, rate: float, rng: Rng, usual: _Usual) -> np.ndarray:
    """Apply a Gaussian blur whose width grows with the rate and with the image."""
    sd = rate * _WIDEST_BLUR * np.sqrt(batch.shape[2] * batch.shape[3])
    return gaussian_filter(batch, sd, output=np.float32, axes=(2, 3))


def _occlusion(batch: np.ndarray, rate: float, rng: Rng, usual: _Usual) -> np.ndarray:
    """Cover a share of each image with one rectangle of the mean colour, in a random place."""
    covered = []
    for side in batch.shape[2:]:
        length = round(np.sqrt(rate) * side)
        offsets = np.arange(side) - rng.integers(side - length + 1, size=(len(batch), 1))
        covered.append((offsets >= 0) & (offsets < length))
    rows, columns = covered
    return np.where(rows[:, None, :, None] & columns[:, None, None, :], usual.means, batch)


def _random_pixels(batch: np.ndarray, rate: float, rng: Rng) -> np.ndarray:
    """Return a mask of exactly that share of each image's pixels, for all channels alike."""
    count, _, height, width = batch.shape
    mask = np.arange(height * width) < round(rate * height * width)
    return rng.permuted(np.tile(mask, (count, 1)), axis=1).reshape(count, 1, height, width)


_MODELS: dict[str, Callable[[np.ndarray, float, Rng, _Usual], np.ndarray]] = {
    "cells": _cells,
    "gaussian": _gaussian,
    "missing": _missing,
    "blur": _blur,
    "occlusion": _occlusion,
}
ONLY_FOR_PIXELS = "blur", "occlusion"
