"""The settings that all networks share, and the check of their device."""

import copy
import re
import warnings
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from pydantic import AfterValidator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from bnnoise.errors import BnnoiseWarning, InputError
from bnnoise.methods.method import BayesianMethod, Rng, method_dataclass
from bnnoise.validation import BelowOne, Count, Positive

if TYPE_CHECKING:
    from torch import Tensor

    from bnnoise.methods.neural.modules.learner import ModuleNetwork
    from bnnoise.methods.neural.network import Network
    from bnnoise.methods.neural.objectives import Objective
    from bnnoise.methods.neural.optimisers import Optimiser


def _well_formed(device: str) -> str:
    if not re.fullmatch(r"cpu|cuda(:(0|[1-9][0-9]*))?", device):
        raise ValueError("Use cpu, cuda, or a GPU's number with no leading zero, as in cuda:1")
    return device


Device = Annotated[str, AfterValidator(_well_formed)]


class NoSuchDevice(InputError):
    """The error for a device that this machine lacks, though a cluster's workers may have it."""


def check_device(device: str) -> None:
    """Raise `NoSuchDevice` unless torch can use the device on this machine."""
    if device != "cpu":
        import torch

        # Names are compared, because torch keeps the number in one byte and reads 128 as -128.
        gpus = [f"cuda:{number}" for number in range(torch.cuda.device_count())]
        if ("cuda:0" if device == "cuda" else device) not in gpus:
            raise NoSuchDevice(
                f"device={device}, but torch {torch.__version__} finds no such GPU. "
                "Use device=cpu, or a machine with a GPU and a CUDA build of torch."
            )


@method_dataclass
class NetworkMethod(BayesianMethod):
    """A network that Adam trains, for either task: a dense network, or any module.

    With `validation` above 0, that share of the training rows is held out, and training ends after
    `patience` epochs without progress on it. With 0, exactly `epochs` epochs run.
    """

    network: Callable[..., Any] | None = None
    hidden: Sequence[Count] = (128, 128)
    learning_rate: Positive = 0.003
    batch_size: Count = 128
    epochs: Count = 150
    validation: BelowOne = 0.1
    patience: Count = 8
    device: Device = "cpu"

    engine = "bnnoise.methods.neural.training"
    # The settings that describe the dense network, and so do not apply to another.
    dense_settings: ClassVar[tuple[str, ...]] = ("hidden",)
    # Whether a softmax turns the outputs into the predictions.
    gives_logits: ClassVar[bool] = True

    @property
    def takes_arrays(self) -> bool:
        """Whether a row may have any shape, such as an image's. It may with a `network`."""
        return self.network is not None

    def _output_count(self, classes: int | None = None) -> int:
        """Return the number of outputs for this many classes, or else for the fit under way."""
        raise NotImplementedError

    def _objective(self, X: np.ndarray, y: np.ndarray, rng: Rng) -> "Objective":
        """Return what the training loop needs to know of the task."""
        raise NotImplementedError

    def make_optimiser(self, parameters: "Tensor", gradient: "Tensor") -> "Optimiser":
        """Return the optimiser, which is Adam. Override this to step in another way.

        Parameters
        ----------
        parameters : torch.Tensor
            All the weights as one flat vector, which the optimiser changes in place.
        gradient : torch.Tensor
            A vector of the same shape, which holds the batch's gradient before each step.

        Returns
        -------
        object
            Any object with a method `step()`, which is called once for each batch.
        """
        from bnnoise.methods.neural.optimisers import adam

        return adam(parameters, gradient, self.learning_rate)

    def check_settings(self) -> None:
        """Check the settings, and that this machine has the device."""
        super().check_settings()
        check_device(self._validated().device)
        # A module can be called too, so its type does not give the mistake away.
        if hasattr(self.network, "state_dict") and not isinstance(self.network, type):
            raise InputError(
                "network is a module, but each fit needs a fresh one. Give a function "
                "network(input_shape, outputs) that makes it."
            )

    def check_network(self, X: np.ndarray, classes: int = 0) -> None:
        """Check that this method can train its `network` on such rows, without training it.

        Parameters
        ----------
        X : ndarray of shape (n_rows, *input_shape)
            A few rows, as `fit` would get them.
        classes : int, default=0
            The number of classes, which a regressor ignores.

        Raises
        ------
        InputError
            If the network fails on the rows, does not return their outputs, or lacks what the
            method needs, such as dropout.
        """
        if self.network is not None:
            trial = copy.copy(self._validated())
            trial.device = "cpu"
            trial._new_modules(np.asarray(X, np.float32), np.random.default_rng(0), classes=classes)

    def _training_rows(self, X: "ArrayLike", y: "ArrayLike") -> tuple[Any, np.ndarray]:
        if not self.takes_arrays:
            return super()._training_rows(X, y)
        self._warn_of_dense_settings()
        rows, labels = validate_data(self, X, y, dtype=np.float32, order="C", allow_nd=True)
        self.input_shape_ = rows.shape[1:]
        return rows, labels

    def _checked(self, X: "ArrayLike") -> Any:
        if not self.takes_arrays:
            return super()._checked(X)
        check_is_fitted(self)
        shape = np.shape(X)[1:]
        if shape != self.input_shape_ and max(len(shape), len(self.input_shape_)) > 1:
            raise ValueError(f"X has rows of shape {shape}, but fit had {self.input_shape_}.")
        return validate_data(self, X, dtype=np.float32, order="C", allow_nd=True, reset=False)

    def _warn_of_dense_settings(self) -> None:
        for name in self.dense_settings:
            if not np.array_equal(getattr(self, name), getattr(type(self), name)):
                message = f"{name} has no effect with a network of your own. Set it in the network."
                warnings.warn(message, BnnoiseWarning, stacklevel=4)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = self.takes_arrays
        return tags

    def _new_network(self, X: np.ndarray, rng: Rng, members: int = 1) -> "Network | ModuleNetwork":
        """Return an untrained network of this many members."""
        from bnnoise.methods.neural.network import Network

        if self.network is None:
            return Network(self._sizes(X), rng, self.device, members, **self._dense_options)
        return self._new_modules(X, rng, members)

    def _new_modules(
        self, X: np.ndarray, rng: Rng, members: int = 1, classes: int | None = None
    ) -> "ModuleNetwork":
        from bnnoise.methods.neural.modules.building import PROBE_ROWS
        from bnnoise.methods.neural.modules.learner import ModuleNetwork

        assert self.network is not None
        outputs = self._output_count(classes)
        modules = ModuleNetwork(
            self.network, X, outputs, rng, self.device, self.batch_size, members, self.gives_logits
        )
        self._check_modules(modules, X[:PROBE_ROWS])
        return modules

    def _check_modules(self, modules: "ModuleNetwork", rows: np.ndarray) -> None:
        """Raise `InputError` if these modules lack what the method needs."""

    @property
    def _dense_options(self) -> dict[str, Any]:
        """The keywords of the dense `Network` in which the tasks differ."""
        return {}

    def _sizes(self, X: np.ndarray) -> list[int]:
        """Return the width of every layer of the dense network, from the input to the output."""
        return [X.shape[1], *self.hidden, self._output_count()]
