"""The base class of the network methods, which adds the losses for noisy labels."""

from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
from pydantic import Field

from bnnoise.errors import InputError
from bnnoise.methods.method import Groups, Rng, method_dataclass
from bnnoise.methods.neural.classifier import PlainNetworkClassifier
from bnnoise.methods.noise_estimate import EstimatedNoise, estimate_before_fit
from bnnoise.validation import BelowOne, Positive

if TYPE_CHECKING:
    from bnnoise.methods.neural.losses import Loss


@method_dataclass
class NetworkClassifier(PlainNetworkClassifier):
    """A network with a choice of losses.

    With `loss="flips"` it predicts the true class, and has `flips_` and `noise_rate_` after `fit`.
    """

    loss: Literal["ce", "flips", "gce", "smoothing"] = "ce"
    gce_power: Annotated[Positive, Field(le=1)] = 0.7
    smoothing: BelowOne = 0.1

    def make_loss(self) -> "Loss":
        """Return the loss that the setting `loss` names. Override this to train on your own.

        Returns
        -------
        Loss
            An instance of `bnnoise.methods.neural.losses.Loss`.
        """
        from bnnoise.methods.neural import losses

        match self.loss:
            case "flips" if (soft_labels := self._soft_labels()) is not None:
                return losses.SoftLabelled(soft_labels)
            case "flips":
                return losses.ForwardCorrected(self.flips_, self.device)
            case "gce":
                return losses.Generalised(self.gce_power)
            case "smoothing":
                return losses.Smoothed(self.smoothing)
        return losses.CrossEntropy()

    def check_settings(self) -> None:
        """Check the settings without fitting. `fit` calls this first.

        Raises
        ------
        InputError
            If a setting has the wrong type or is out of range, if this machine lacks the
            device, or if `loss` is set although the class overrides `make_loss`.
        """
        super().check_settings()
        if self.loss != "ce" and type(self).make_loss is not NetworkClassifier.make_loss:
            raise InputError(f"{type(self).__name__} has a loss of its own. Leave method.loss out.")

    def _soft_labels(self) -> np.ndarray | None:
        """Return the noise estimate's true classes, if the fit under way is to learn from them.

        A network for images learns its rows by heart, and so talks itself into their wrong labels
        through any transition matrix. The estimate has asked the same network about rows that it
        had not seen. For tables it asks other models, which the network should not merely copy.
        """
        has_several_axes = self.takes_arrays and len(self.input_shape_) > 1
        return getattr(self, "believed_classes_", None) if has_several_axes else None

    def _estimate_noise(self, X: Any, y: np.ndarray, rng: Rng, groups: Groups) -> EstimatedNoise:
        return estimate_before_fit(X, y, rng, groups, self)

    def _fit_all(self, X: Any, y: np.ndarray, rng: Rng, groups: Groups, **extras: Any) -> None:
        """Fit, after estimating the noise if the loss needs a transition matrix.

        `noise_rate_` is the estimate's, whose models never saw the rows that they judged. The
        network has partly learnt its wrong labels, so its own count would be too low.
        """
        if self.loss != "flips":
            return self._fit(X, y, rng, **extras)
        noise = self._estimate_noise(X, y, rng, groups)
        self.flips_, self.believed_classes_ = noise.flips, noise.true_class
        try:
            self._fit(X, y, rng, **extras)
        finally:
            del self.believed_classes_
        self.noise_rate_ = self.extra_metrics_["estimated_noise_rate"] = noise.rate
