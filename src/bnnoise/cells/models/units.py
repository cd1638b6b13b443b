"""The conversions that put right a number in a wrong unit, or with a slipped decimal point."""

from typing import NamedTuple

import numpy as np


class Conversion(NamedTuple):
    """The right value is the written one times `factor`, plus `offset`.

    `example` names units that differ in this way, and `weight` says how common that is.
    """

    factor: float
    offset: float
    example: str
    weight: float

    def apply(self, written: np.ndarray) -> np.ndarray:
        """Return the right values."""
        return written * self.factor + self.offset

    @property
    def in_words(self) -> str:
        """What is done to the written value, such as "multiplied by 100"."""
        if self.offset:
            return f"converted from {self.example}"
        verb, size = (
            ("multiplied", self.factor) if self.factor > 1 else ("divided", 1 / self.factor)
        )
        return f"{verb} by {size:,.0f}" if size > 99 else f"{verb} by {size:.3g}"

    @property
    def with_example(self) -> str:
        """The same, with the units that it would convert."""
        is_named = self.example and not self.offset
        return f"{self.in_words} (as from {self.example})" if is_named else self.in_words

    @property
    def diagnosis(self) -> str:
        """The start of a reason, which names the cause and what is done to the written value."""
        is_power_of_ten = np.log10(self.factor) % 1 == 0
        cause = "The decimal point may have slipped" if is_power_of_ten else ""
        if self.example:
            cause = (
                f"{cause}, or it may be in another unit" if cause else "It may be in another unit"
            )
        return f"{cause}: {self.with_example}"


# A large unit, a small one, how many of the small one make the large one, and a weight.
_PAIRS = (
    ("", "", 10, 4),
    ("metres", "centimetres", 100, 3),
    ("kilograms", "grams", 1000, 3),
    ("", "", 1_000_000, 0.5),
    ("inches", "centimetres", 2.54, 1),
    ("kilograms", "pounds", 2.20462, 1),
    ("metres", "feet", 3.28084, 0.3),
    ("miles", "kilometres", 1.609344, 0.3),
    ("years", "months", 12, 0.3),
    ("mmol/L of glucose", "mg/dL", 18.016, 0.5),
    ("mmol/L of cholesterol", "mg/dL", 38.67, 0.3),
    ("hours", "minutes", 60, 0.5),
)


def _both_ways(large: str, small: str, factor: float, weight: float) -> list[Conversion]:
    up, down = (f"{large} to {small}", f"{small} to {large}") if large else ("", "")
    return [Conversion(factor, 0, up, weight), Conversion(1 / factor, 0, down, weight)]


CONVERSIONS = (
    *(conversion for pair in _PAIRS for conversion in _both_ways(*pair)),
    Conversion(1.8, 32, "Celsius to Fahrenheit", 0.1),
    Conversion(1 / 1.8, -32 / 1.8, "Fahrenheit to Celsius", 0.1),
)
WEIGHTS = np.array([each.weight for each in CONVERSIONS]) / sum(c.weight for c in CONVERSIONS)
