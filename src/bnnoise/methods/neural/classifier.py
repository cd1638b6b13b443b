"""The settings that all networks share."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from bnnoise.errors import InputError
from bnnoise.methods.base import BayesianClassifier
from bnnoise.settings import BelowOne, Count, Positive

Device = Annotated[str, Field(pattern=r"^(cpu|cuda(:\d+)?)$")]


@dataclass(kw_only=True, eq=False, repr=False)
class NetworkClassifier(BayesianClassifier):
    """A ReLU network trained with Adam.

    With `validation` above 0, that share of the training rows is held out, and training ends
    after `patience` epochs without progress on it. With 0, exactly `epochs` epochs run.
    """

    hidden: Sequence[Count] = (128, 128)
    learning_rate: Positive = 0.003
    batch_size: Count = 128
    epochs: Count = 150
    validation: BelowOne = 0.1
    patience: Count = 8
    device: Device = "cpu"

    engine: ClassVar[str] = "bnnoise.methods.neural.training"

    def check_settings(self) -> None:
        super().check_settings()
        if self.device != "cpu":
            import torch

            if (torch.device(self.device).index or 0) >= torch.cuda.device_count():
                raise InputError(
                    f"device={self.device}, but torch {torch.__version__} finds no such GPU. "
                    "Use device=cpu, or a machine with a GPU and a CUDA build of torch."
                )

    def _sizes(self, X: np.ndarray) -> list[int]:
        return [X.shape[1], *self.hidden, len(self.classes_)]
