"""A table's features in a form in which rows can be compared, with a class for each kind.

Each part is built on the *pool*, the rows that are compared with, and can encode any other row.
Its `distances` are 0 between equal cells, and 1 on average between two rows of the pool.
"""

from collections.abc import Iterator
from itertools import count, takewhile
from string import ascii_lowercase
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from bnnoise.data.cells.words import tokens
from bnnoise.data.dataset import Dataset
from bnnoise.data.kinds import element_name, is_categorical, is_element, is_text

_MOST_QUANTILES, _MOST_WORDS = 2000, 50_000
_TINY = 1e-9


class Numbers:
    """Numbers or dates, as ranks from 0 to 1, so that neither the unit nor an outlier matters."""

    def __init__(self, cells: pd.Series, pool: np.ndarray) -> None:
        self.values = cells.to_numpy(float)
        pooled = self.values[pool]
        present = np.sort(pooled[~np.isnan(pooled)])
        self.has_missing = len(present) < len(pool)
        self.distinct = int(np.count_nonzero(np.diff(present))) + 1
        self._quantiles = present[:: 1 + len(present) // _MOST_QUANTILES]
        self.pooled = self.encode(pool)
        self._mean_distance = 2 * float(self.pooled.var(axis=1).sum())

    def encode(self, positions: np.ndarray) -> np.ndarray:
        """Return a line of ranks and, if cells are missing, a line that marks those."""
        values = self.values[positions]
        missing = np.isnan(values)
        below = np.searchsorted(self._quantiles, values, "left")
        up_to = np.searchsorted(self._quantiles, values, "right")
        ranks = np.where(missing, 0.5, (below + up_to) / max(1, 2 * len(self._quantiles)))
        return np.array([ranks, missing / 2] if self.has_missing else [ranks], np.float32)

    def distances(self, position: int) -> np.ndarray:
        """Return the squared difference in rank from each row of the pool."""
        differences = self.pooled - self.encode(np.array([position]))
        return np.square(differences).sum(0) / max(self._mean_distance, _TINY)


class Categories:
    """Categories, as codes from 1. An empty cell has the code 0."""

    def __init__(self, cells: pd.Series, pool: np.ndarray) -> None:
        self._codes = cells.array.codes
        self.count = len(cells.cat.categories) + 1
        self.pooled = self.encode(pool)
        self.shares = np.bincount(self.pooled, minlength=self.count) / len(pool)
        self._mean_distance = float(1 - self.shares @ self.shares)

    def encode(self, positions: np.ndarray) -> np.ndarray:
        """Return the rows' codes."""
        return self._codes[positions].astype(np.int32) + 1

    def distances(self, position: int) -> np.ndarray:
        """Return the distance from each row of the pool, which is the same for all that differ."""
        differs = self.pooled != self.encode(np.array([position]))
        return differs / np.float32(max(self._mean_distance, _TINY))


class Words:
    """Free text, as the set of its words. Only words that two texts of the pool have are known."""

    def __init__(self, cells: pd.Series, pool: np.ndarray) -> None:
        self._cells, self._pool = cells.array, pool
        split = tokens(self._texts(pool))
        coded = pc.list_flatten(split).dictionary_encode()
        found = _indicators(split, coded.indices.to_numpy(), len(coded.dictionary))
        texts_with = np.bincount(found.indices, minlength=found.shape[1])
        kept = np.argsort(-texts_with, kind="stable")[: min(_MOST_WORDS, (texts_with > 1).sum())]
        self.vocabulary = pd.Index(coded.dictionary.take(pa.array(kept)).to_pylist(), dtype=object)
        self.is_letter = self.vocabulary.isin(list(ascii_lowercase))
        self.pooled = sparse.csr_array(found[:, kept])
        self._squared_rarity = np.log1p(len(pool) / texts_with[kept], dtype=np.float32) ** 2
        self._lengths = np.sqrt(self.pooled @ self._squared_rarity).clip(_TINY)
        self._pooled_codes = self._cells.codes[pool]

    def encode(self, positions: np.ndarray) -> sparse.csr_array:
        """Return a matrix of shape (rows, words), with 1 where a text has a word."""
        # Splitting even one text takes milliseconds, which the pool's rows can be spared.
        places = np.searchsorted(self._pool, positions).clip(max=len(self._pool) - 1)
        if np.array_equal(self._pool[places], positions):
            return self.pooled[places]
        split = tokens(self._texts(positions))
        known = self.vocabulary.get_indexer(pd.Index(split.flatten().to_pylist(), dtype=object))
        return _indicators(split, known, len(self.vocabulary))

    def distances(self, position: int) -> np.ndarray:
        """Return 1 minus the cosine of the TF-IDF vectors, for each row of the pool."""
        weights = self.encode(np.array([position])).toarray()[0] * self._squared_rarity
        cosines = self.pooled @ weights / self._lengths / max(np.sqrt(weights.sum()), _TINY)
        return np.where(self._pooled_codes == self._cells.codes[position], 0, 1 - cosines)

    def _texts(self, positions: np.ndarray) -> list[str]:
        texts = self._cells.categories
        return [texts[code] if code >= 0 else "" for code in self._cells.codes[positions]]


class Vectors:
    """Vectors, embeddings or pixels, around the pool's mean. A missing number counts as it."""

    def __init__(self, elements: list[pd.Series], pool: np.ndarray) -> None:
        self._elements = [element.to_numpy() for element in elements]
        pooled = self._stack(pool)
        self._mean = np.nansum(pooled, 0) / np.isfinite(pooled).sum(0).clip(1)
        self._scale = float(np.sqrt(2 * np.nansum((pooled - self._mean) ** 2) / len(pool))) or 1.0
        self.pooled = self.encode(pool)
        self._squared_lengths = np.square(self.pooled).sum(1)

    def encode(self, positions: np.ndarray) -> np.ndarray:
        """Return a matrix of shape (rows, length)."""
        return np.nan_to_num((self._stack(positions) - self._mean) / self._scale).astype(np.float32)

    def distances(self, position: int) -> np.ndarray:
        """Return the squared Euclidean distance from each row of the pool."""
        vector = self.encode(np.array([position]))[0]
        return self._squared_lengths - 2 * (self.pooled @ vector) + vector @ vector

    def _stack(self, positions: np.ndarray) -> np.ndarray:
        return np.array([element[positions] for element in self._elements], float).T


Part: TypeAlias = Numbers | Categories | Words | Vectors


def parts_by_column(dataset: Dataset, pool: np.ndarray) -> dict[str, list[Part]]:
    """Return the parts of each of the user's columns.

    Most have one. A mixed column has numbers and categories, and embedded text has words and
    vectors.
    """
    return {name: list(_parts(dataset, name, pool)) for name in dataset.kinds}


def _parts(dataset: Dataset, name: str, pool: np.ndarray) -> Iterator[Part]:
    features, kind = dataset.features, dataset.kinds[name]
    if kind in ("image", "array"):
        own = (each for each in features if each.startswith(f"{name}[") and is_element(each))
        yield Vectors([features[each] for each in own], pool)
    elif kind != "vector":
        cells = features[name]
        if is_text(cells):
            yield Words(cells, pool)
        else:
            yield Categories(cells, pool) if is_categorical(cells) else Numbers(cells, pool)
    if kind == "mixed":
        yield Categories(features[f"{name} (words)"], pool)
    if kind in ("vector", "text"):
        names = takewhile(features.__contains__, (element_name(name, at) for at in count()))
        if elements := [features[each] for each in names]:
            yield Vectors(elements, pool)


def _indicators(split: pa.ListArray, words: np.ndarray, width: int) -> sparse.csr_array:
    """Mark the words of each text. `words` has the index of each token, or −1 if it is unknown."""
    owners, known = pc.list_parent_indices(split).to_numpy(), words >= 0
    ones = np.ones(known.sum(), np.float32)
    matrix = sparse.csr_array((ones, (owners[known], words[known])), (len(split), width))
    matrix.data[:] = 1
    return matrix
