"""A baseline: the Bayesian methods' network and training loop, with one set of weights."""

from dataclasses import dataclass, field
from typing import ClassVar

from bnnoise.methods.base import Listing
from bnnoise.methods.ensemble import DeepEnsemble


@dataclass(kw_only=True, eq=False, repr=False)
class MLP(DeepEnsemble):
    """An ensemble of one, so it has no spread over draws."""

    members: int = field(default=1, init=False)

    has_posterior: ClassVar[bool] = False
    listing = Listing(9, "#999999")
