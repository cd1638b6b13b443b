"""Detection of rows that are unlike the training rows. It uses no label, and keeps no row."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from bnnoise.cells.written import quote
from bnnoise.data.array_columns import join_arrays, split_arrays
from bnnoise.data.cells.words import BUCKETS, term_matrix
from bnnoise.data.encoders.array_encoding import ArrayEncoding
from bnnoise.data.encoders.column_encoding import MOST_INDICATORS, TableEncoding
from bnnoise.data.kinds import Kind, is_categorical, is_text, source_column
from bnnoise.inference.arrays import chunks

_MOST_ROWS, _MOST_CENTRES, _ROWS_A_CENTRE, _MOST_AXES = 10_000, 32, 30, 512
_HELD_OUT = 0.3
# Of rows like the training rows, this share passes each test.
_USUAL = 0.995
# This is added to each variance, or a direction in which no row varies would be infinitely far.
_LEAST_VARIANCE = 0.05
_FEWEST_NEW_WORDS = 0.5
_LONGEST_SIDE = 16


@dataclass
class NoveltyDetector:
    """Three tests, any of which can mark a row as unfamiliar.

    1. A column with few categories has one that is not among its known `categories`.
    2. The row is encoded by `coding` and whitened by `axes`, and its squared distance from the
       nearest of the training rows' cluster `centres` is above `farthest`.
    3. A text has a share of words outside its column's `vocabularies` that is above `most_new`.

    Pixels and other arrays are first reduced to a coarse grid.
    """

    categories: dict[str, pd.Index]
    coding: TableEncoding
    axes: np.ndarray
    centres: np.ndarray
    farthest: float
    vocabularies: dict[str, np.ndarray]
    most_new: dict[str, float]

    @classmethod
    def of(cls, features: pd.DataFrame, rng: np.random.Generator) -> Self:
        """Fit the tests on a sample of the rows, and set their limits on rows that are held out."""
        features = _coarse(features)
        texts = [name for name, cells in features.items() if is_text(cells)]
        levels = {
            name: cells.cat.remove_unused_categories().cat.categories
            for name, cells in features.items()
            if is_categorical(cells) and name not in texts
        }
        few = {name: each for name, each in levels.items() if len(each) < MOST_INDICATORS}
        sample = features.take(rng.permutation(len(features))[:_MOST_ROWS])
        plain = sample.drop(columns=[*texts, *(levels.keys() - few.keys())])
        coding = TableEncoding(plain, None, "scaled")
        # The sample's first rows set the limits, and the others are fitted.
        held_out = max(1, int(_HELD_OUT * len(sample)))
        axes, centres = _axes_and_centres(coding.write(plain)[held_out:].astype(float), rng)
        words = {name: np.unique(_words(sample[name][held_out:]).indices) for name in texts}
        detector = cls(few, coding, axes.astype("f4"), centres.astype("f4"), 0, words, {})
        # The margin keeps rounding errors from marking a row that lies exactly at the limit.
        detector.farthest = 1.001 * _usual_limit(detector._distances(sample[:held_out])) + 1e-3
        for name in texts:
            limit = _usual_limit(detector._new_word_share(sample[name][:held_out], name))
            detector.most_new[name] = float(np.clip(limit, _FEWEST_NEW_WORDS, 0.99))
        return detector

    def unfamiliar(self, features: pd.DataFrame) -> np.ndarray:
        """Return a mask of the rows that fail any of the tests."""
        return self.reasons(features, {})["unfamiliar"].to_numpy()

    def reasons(self, features: pd.DataFrame, kinds: dict[str, Kind]) -> pd.DataFrame:
        """Return the columns `unfamiliar`, `unfamiliar_reason` and `unfamiliar_in` for some rows.

        The last names the source's column that the reason is about. Both are empty for a row that
        passes every test.
        """
        columns, reasons = np.full((2, len(features)), "", object)
        for part in chunks(len(features), max(features.shape[1], len(self.axes))):
            for rows, feature, fault in self._failures(features[part]):
                name = source_column(feature, kinds)
                columns[part][rows], reasons[part][rows] = name, f"Its {quote(name)} {fault}."
        texts = {"unfamiliar_reason": reasons, "unfamiliar_in": columns}
        return pd.DataFrame({"unfamiliar": reasons != ""}).join(pd.DataFrame(texts, dtype=str))

    def _failures(self, features: pd.DataFrame) -> Iterator[tuple[np.ndarray, str, str]]:
        """Yield the rows that fail a test, the feature and its fault. Plainer faults come later."""
        if any(isinstance(part, ArrayEncoding) for part in self.coding.parts.values()):
            features = _coarse(features)
        far = np.flatnonzero(self._distances(features) > self.farthest)
        culprits = self._culprits(features.take(far)) if len(far) else far
        for name in np.unique(culprits):
            rows = far[culprits == name]
            is_blank = features[name].isna().to_numpy()[rows] if name in features else rows < 0
            yield rows[~is_blank], name, "is unlike that of the training rows that are most like it"
            yield rows[is_blank], name, "is blank"
        for name, most in self.most_new.items():
            rows = np.flatnonzero(self._new_word_share(features[name], name) > most)
            yield rows, name, "has mostly words that the training rows lack"
        for name, known in self.categories.items():
            is_new = known.get_indexer(features[name].cat.categories) < 0
            # A missing cell has the code −1, and so takes the appended False.
            rows = np.flatnonzero(np.append(is_new, False)[features[name].cat.codes.to_numpy()])
            yield rows, name, "is a category that the training rows lack"

    def _culprits(self, features: pd.DataFrame) -> np.ndarray:
        """Return the feature in each row that, if it could change, would bring the row closest."""
        whitened = self.coding.write(features) @ self.axes
        offsets = whitened - self.centres[_squared_distances(whitened, self.centres).argmin(1)]
        gains = (offsets @ self.axes.T) ** 2 / (self.axes**2).sum(1)
        widths = [part.width for part in self.coding.parts.values()]
        return np.repeat(list(self.coding.parts), widths)[gains.argmax(1)].astype(object)

    def _distances(self, features: pd.DataFrame) -> np.ndarray:
        return _squared_distances(self.coding.write(features) @ self.axes, self.centres).min(1)

    def _new_word_share(self, texts: pd.Series, name: str) -> np.ndarray:
        """Return the share of each text's parts of words that no training text has."""
        found, is_new = _words(texts), np.ones(BUCKETS, np.float32)
        is_new[self.vocabularies[name]] = 0
        return found @ is_new / np.maximum(1, np.diff(found.indptr))


def _coarse(features: pd.DataFrame) -> pd.DataFrame:
    """Average arrays over blocks, so that the detector does not grow with an image's pixels."""
    others, arrays = split_arrays(features)
    for name, array in arrays.items():
        parts = chunks(len(array), array[0].size)
        arrays[name] = np.concatenate([_block_means(array[part]) for part in parts])
    return join_arrays(others, arrays)


def _block_means(array: np.ndarray) -> np.ndarray:
    for axis, side in enumerate(array.shape[1:], 1):
        blocks = np.array_split(array, min(side, _LONGEST_SIDE), axis)
        array = np.stack([block.mean(axis, np.float32) for block in blocks], axis)
    return array


def _words(texts: pd.Series) -> sparse.csr_array:
    """Hash each text's parts of words, or its whole terms if its words are single characters."""
    found = term_matrix(pd.Index(texts.astype(object).fillna(""), dtype=str))
    parts = found[:, BUCKETS:]
    return parts + found[:, :BUCKETS].multiply((np.diff(parts.indptr) == 0)[:, None]).tocsr()


def _axes_and_centres(X: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Whiten the rows, and find their clusters' centres by one step of k-means."""
    from sklearn.cluster import kmeans_plusplus

    if not X.shape[1]:
        return np.zeros((0, 0)), np.zeros((1, 0))
    axes = _whitening(X, rng)
    whitened = X @ axes
    count = int(np.clip(len(X) // _ROWS_A_CENTRE, 1, _MOST_CENTRES))
    seeds = kmeans_plusplus(whitened, count, random_state=0)[0]
    nearest = _squared_distances(whitened, seeds).argmin(1)
    return axes, pd.DataFrame(whitened).groupby(nearest).mean().to_numpy()


def _whitening(X: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return the matrix that gives the rows about unit variance in every direction.

    Very many features are first reduced by a random projection, which keeps the distances.
    """
    if X.shape[1] <= _MOST_AXES:
        projection = np.eye(X.shape[1])
    else:
        projection = rng.normal(0, _MOST_AXES**-0.5, (X.shape[1], _MOST_AXES))
    centred = (X - X.mean(0)) @ projection
    variances, vectors = np.linalg.eigh(centred.T @ centred / len(X))
    return projection @ vectors / np.sqrt(variances.clip(0) + _LEAST_VARIANCE)


def _squared_distances(rows: np.ndarray, centres: np.ndarray) -> np.ndarray:
    return (rows**2).sum(1, keepdims=True) - 2 * rows @ centres.T + (centres**2).sum(1)


def _usual_limit(values: np.ndarray) -> float:
    return float(np.quantile(values, _USUAL, method="higher"))
