"""Finding images that are one picture saved twice: re-encoded, resized or slightly changed.

An image's signature is the coarse end of its cosine transform, as in a perceptual hash, but kept as
numbers. Two images are near-duplicates if their signatures are close, and also far closer than
either is to the rest of its neighbours. The second test keeps look-alikes apart, such as the many
trousers of a catalogue.
"""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

_FREQUENCIES = 10
_COLOURS = 3
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)
SIGNATURE_LENGTH = _FREQUENCIES**2 + _COLOURS
# Signatures have length 1, so unrelated pictures are about 1.4 apart.
_FARTHEST = 0.5
_NEAR_RATIO, _FAR_NEIGHBOUR = 0.4, 20
_MOST_TINT = 20
_TREES, _LEAF_ROWS = 4, 512
# A larger cluster is a kind of picture, and would not fit on one side of a split.
_LARGEST_SHARE, _ALWAYS_ALLOWED = 0.05, 4


@lru_cache(maxsize=256)
def _cosines(length: int) -> np.ndarray:
    """Return the basis of the cosine transform, which gives like results for any `length`."""
    frequencies = np.arange(_FREQUENCIES)[:, None]
    basis = np.cos(np.pi * frequencies * (np.arange(length) + 0.5) / length) / length
    return (basis * (frequencies < length)).astype(np.float32)


def signatures(batch: np.ndarray) -> np.ndarray:
    """Return the signature of each image in a batch of shape (images, height, width, channels).

    It ignores brightness and contrast. Its last three numbers are the image's tint.
    """
    count, height, width, channels = batch.shape
    values = batch.astype(np.float32)
    grey = values[..., 0] if channels == 1 else values @ _LUMA
    spectrum = _cosines(height) @ grey @ _cosines(width).T
    # Higher frequencies get more weight, since they are weak and yet tell pictures apart.
    spectrum *= np.sqrt(np.hypot(*np.indices(spectrum.shape[1:], np.float32)))
    flat = spectrum.reshape(count, -1)
    lengths = np.linalg.norm(flat, axis=1, keepdims=True)
    result = np.zeros((count, SIGNATURE_LENGTH), np.float32)
    np.divide(flat, lengths, out=result[:, :-_COLOURS], where=lengths > 0.01)
    if channels > 1:
        colours = np.ones(height * width, np.float32) @ values.reshape(count, -1, channels)
        result[:, -_COLOURS:] = (colours - colours.mean(1, keepdims=True)) / (height * width)
    return result


def find_copies(keys: np.ndarray, found: np.ndarray) -> np.ndarray:
    """Number the images so that copies and near-duplicates share a number.

    `keys` are the digests of their pixels, and `found` their signatures. The numbers do not depend
    on the images' order.
    """
    _, first, distinct = np.unique(keys, return_index=True, return_inverse=True)
    shapes, tints = found[first, :-_COLOURS], found[first, -_COLOURS:]
    # A blank image has no shape to compare.
    compared = np.flatnonzero(shapes.any(1))
    one, other = compared[_near_pairs(shapes[compared])]
    same_tint = np.abs(tints[one] - tints[other]).max(1, initial=0) <= _MOST_TINT
    edges = np.ones(same_tint.sum(), bool), (one[same_tint], other[same_tint])
    count, clusters = connected_components(coo_array(edges, (len(first),) * 2), directed=False)
    too_large = np.bincount(clusters)[clusters] > max(_ALWAYS_ALLOWED, _LARGEST_SHARE * len(first))
    clusters[too_large] = count + np.arange(too_large.sum())
    return clusters[distinct]


def _near_pairs(shapes: np.ndarray) -> np.ndarray:
    """Return the indices of near-duplicates, with the shape (2, pairs)."""
    if len(shapes) < 3:
        return np.zeros((2, 0), int)
    rng = np.random.default_rng(0)
    rank = min(_FAR_NEIGHBOUR, len(shapes) // 2 + 1)
    far = np.full(len(shapes), np.inf, np.float32)
    pairs, distances = [], []
    for _ in range(_TREES if len(shapes) > _LEAF_ROWS else 1):
        for rows in _leaves(shapes, np.arange(len(shapes)), rng):
            leaf = shapes[rows]
            squared = 2 - 2 * leaf @ leaf.T
            far[rows] = np.minimum(far[rows], np.partition(squared, rank, axis=1)[:, rank])
            limits = np.minimum(_NEAR_RATIO**2 * far[rows], _FARTHEST**2)
            one, other = np.nonzero(squared < limits[:, None])
            ordered = one < other
            pairs.append([rows[one[ordered]], rows[other[ordered]]])
            distances.append(squared[one[ordered], other[ordered]])
    candidates = np.concatenate(pairs, axis=1)
    return candidates[:, np.concatenate(distances) < _NEAR_RATIO**2 * far[candidates].min(0)]


def _leaves(shapes: np.ndarray, rows: np.ndarray, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Yield the leaves of a random projection tree, in which near rows seldom part.

    Comparing rows only within leaves takes time in proportion to n log n, and not n².
    """
    if len(rows) <= _LEAF_ROWS:
        yield rows
        return
    one, other = shapes[rng.choice(rows, 2, replace=False)]
    order = np.argsort(shapes[rows] @ (one - other), kind="stable")
    for half in np.array_split(rows[order], 2):
        yield from _leaves(shapes, half, rng)


def with_copies_joined(groups: np.ndarray | None, copies: np.ndarray) -> np.ndarray | None:
    """Return the user's groups, or else single rows, merged wherever they share a picture."""
    _, first, copy_of = np.unique(copies, return_index=True, return_inverse=True)
    if len(first) == len(copies):
        return groups
    own = np.arange(len(copies)) if groups is None else groups
    edges = np.ones(len(own), bool), (own, own[first[copy_of]])
    _, merged = connected_components(coo_array(edges, (own.max() + 1,) * 2), directed=False)
    joined = np.unique(merged[own], return_inverse=True)[1].astype(np.int64)
    # Groups that chain up, or a placeholder that many rows have, must not swallow the table.
    largest = max(_ALWAYS_ALLOWED, _LARGEST_SHARE * len(own), 2 * np.bincount(own).max())
    too_large = np.bincount(joined)[joined] > largest
    joined[too_large] = joined.max() + 1 + own[too_large]
    return np.unique(joined, return_inverse=True)[1].astype(np.int64)
