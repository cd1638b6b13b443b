"""Which methods get each row in its own shape, such as an image's, and which get it flat."""

from typing import Any

import numpy as np


def takes_arrays(classifier: Any) -> bool:
    """Tell whether a classifier wants each row in its own shape, by its attribute of this name."""
    return bool(getattr(classifier, "takes_arrays", False))


def shaped_for(classifier: Any, X: np.ndarray, input_shape: tuple[int, ...]) -> np.ndarray:
    """Return an encoded matrix as the classifier takes it: flat, or with rows of `input_shape`."""
    return X.reshape(len(X), *input_shape) if takes_arrays(classifier) else X
