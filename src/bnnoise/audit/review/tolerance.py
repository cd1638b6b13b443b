"""How far a number may lie from the true value, and still count as right."""

import re
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from bnnoise.data.columns.numeric_target import number_text
from bnnoise.errors import InputError

_WRITTEN = re.compile(r"(\d+\.?\d*|\.\d+)(e[-+]?\d+)? ?%?")
# A number that has passed through single precision is still the same number. Whole numbers that
# differ never are.
_ROUNDING, _MOST_ROUNDING = 1e-7, 0.25


@dataclass(frozen=True)
class Tolerance:
    """An `amount` in the target's unit, or if it `is_percent`, in percent of the true value."""

    amount: float = 0.0
    is_percent: bool = False

    @classmethod
    def of(cls, given: float | str) -> Self:
        """Read a tolerance as the user gave it, such as 2.5 or "5%"."""
        text = str(given).strip().lower()
        if not _WRITTEN.fullmatch(text) or np.isinf(amount := float(text.removesuffix("%"))):
            raise InputError(
                f"The tolerance {given!r} is not understood. Give a number from 0 up in the "
                "target's unit, such as 2.5, or a share of the true value, such as 5%."
            )
        return cls(amount, text.endswith("%"))

    def margin(self, truth: Any) -> Any:
        """Return the largest distance from a true value, or from each of them, that is allowed."""
        size = np.abs(truth)
        allowed = size * self.amount / 100 if self.is_percent else self.amount
        return allowed + np.minimum(_ROUNDING * size, _MOST_ROUNDING)

    def allows(self, value: Any, truth: Any) -> Any:
        """Say whether a value, or each of them, counts as right."""
        return np.abs(value - truth) <= self.margin(truth)

    def __str__(self) -> str:
        return number_text(self.amount) + "%" * self.is_percent


EXACT = Tolerance()
