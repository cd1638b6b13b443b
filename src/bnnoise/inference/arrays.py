"""Array helpers that the methods and the inference share."""

import numpy as np

_CHUNK_VALUES = 4_000_000
_CHUNK_ROWS = 4096


def chunks(rows: int, values_per_row: int, most_rows: int = _CHUNK_ROWS) -> list[slice]:
    """Split the rows into consecutive slices, of up to about four million values each."""
    size = min(most_rows, max(1, _CHUNK_VALUES // values_per_row))
    return [slice(start, start + size) for start in range(0, rows, size)]


def label_signal(flips: np.ndarray) -> float:
    """Return the share of a difference between true classes that survives in the labels.

    For the transition matrix `flips` of K classes, this is (trace − 1) / (K − 1). For two classes
    with the noise rate r, it is 1 − 2r.
    """
    return max(0.0, float(np.trace(flips)) - 1) / max(1, len(flips) - 1)


def class_probabilities(logits: np.ndarray) -> np.ndarray:
    """Return the softmax of logits of the shape (..., classes, rows), overwriting the logits.

    A single logit for each row is taken as that of the second of two classes.
    """
    if logits.shape[-2] == 1:
        logits = np.concatenate([np.zeros_like(logits), logits], axis=-2)
    logits -= logits.max(-2, keepdims=True)
    np.exp(logits, out=logits)
    logits /= logits.sum(-2, keepdims=True)
    return logits
