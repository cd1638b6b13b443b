"""The scale on which a target's errors are judged: its own, or a logarithmic one.

Prices and counts have a long tail, and their errors grow with them. On their own scale, every large
value would look like a gross error.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtri

from bnnoise.inference.numbers.target_scale import TargetScale

# The logarithm is tried if the upper tail is this many times as long as the lower one.
_LOPSIDED, _TAIL = 1.5, 0.05
_SMALL_VALUES = 0.1
_SMEARED = ndtri((np.arange(20) + 0.5) / 20)


@dataclass(frozen=True)
class Transform:
    """A rising function that standardises a target, after `asinh(y / knee)` if it has a `knee`.

    That is the logarithm well above the knee, and unlike it takes 0 and negative values.
    """

    knee: float | None
    scale: TargetScale

    @classmethod
    def candidates(cls, y: np.ndarray) -> list[Self]:
        """Return the plain standardisation, and the logarithmic one if the target may need it."""
        found = [cls(None, TargetScale.of(y))]
        low, middle, high = np.quantile(y, [_TAIL, 0.5, 1 - _TAIL])
        if low >= 0 and (y > 0).any() and high - middle >= _LOPSIDED * (middle - low):
            knee = float(np.quantile(y[y > 0], _SMALL_VALUES))
            found.append(cls(knee, TargetScale.of(np.arcsinh(y / knee))))
        return found

    def forward(self, y: np.ndarray) -> np.ndarray:
        """Return values of the target on this scale."""
        return self.scale.standardised(y if self.knee is None else np.arcsinh(y / self.knee))

    def inverse(self, values: np.ndarray) -> np.ndarray:
        """Return values on this scale in the target's unit."""
        restored = self.scale.restored(values)
        return restored if self.knee is None else self.knee * np.sinh(restored.clip(-100, 100))

    def log_slopes(self, y: np.ndarray) -> np.ndarray:
        """Return the log of `forward`'s slope, which makes densities on two scales comparable."""
        stretch = np.ones(len(y)) if self.knee is None else np.hypot(y, self.knee)
        return -np.log(self.scale.spread * stretch)

    def moments(self, means: np.ndarray, deviations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the means and deviations in the target's unit, of Gaussians on this scale.

        Under the logarithm, the mean lies above the median, which `inverse` alone would give.
        """
        if self.knee is None:
            return self.inverse(means), self.scale.spread * deviations * np.ones_like(means)
        points = self.inverse(means[..., None] + deviations[..., None] * _SMEARED)
        return points.mean(-1), points.std(-1)
