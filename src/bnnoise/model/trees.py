"""Decision trees as plain arrays, so that predictions do not depend on scikit-learn's version."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from bnnoise.inference.arrays import class_probabilities

_LEAF = -1
# Plain Python takes this many rows down the trees in less time than numba takes to compile.
_MOST_UNCOMPILED_ROWS = 16


class _Nodes(NamedTuple):
    """The nodes of all trees under one numbering.

    `children` has each node's left child and its right one. For a leaf it has 0, which is no
    child's number, and the leaf's position in `Trees.values`.
    """

    roots: np.ndarray
    children: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray


def _add_leaves(
    nodes: _Nodes, values: np.ndarray, first_output: np.ndarray, X: np.ndarray, outputs: np.ndarray
) -> None:
    """Take each row down each tree, and add its leaf's values. A missing value goes right.

    All rows go down a level together. The processor can then overlap their steps, whereas within
    one row it would have to guess each turn.
    """
    roots, children, feature, threshold = nodes
    reached, walking = np.empty(len(X), np.uint32), np.empty(len(X), np.uint32)
    for tree in range(len(roots)):
        for row in range(len(X)):
            reached[row], walking[row] = roots[tree], row
        count = len(X) if children[roots[tree], 0] else 0
        while count:
            still_walking = 0
            for row in walking[:count]:
                node = reached[row]
                goes_right = np.uint8(not X[row, feature[node]] <= threshold[node])
                reached[row] = node = children[node, goes_right]
                walking[still_walking] = row
                still_walking += children[node, 0] != 0
            count = still_walking
        for output in range(values.shape[1]):
            sums = outputs[first_output[tree] + output]
            for row in range(len(X)):
                sums[row] += values[children[reached[row], 1], output]


@cache
def _compiled_add_leaves() -> Callable[..., None]:
    """Compile `_add_leaves`, which then checks no index. `Trees.check` has done that."""
    import numba

    return numba.njit(_add_leaves)


@dataclass
class Trees:
    """A forest or a boosted ensemble, with the nodes of one tree after those of another.

    `sizes` counts each tree's nodes, and `left` and `right` number the children within their tree.
    A row goes left if its `feature` is at most the `threshold`. Each tree adds its leaf's `values`
    to the outputs, starting at its `first_output`. A classifier's outputs are logits if there is a
    `baseline` to add to them, and probabilities otherwise. `inputs` is the number of features.
    """

    sizes: np.ndarray
    left: np.ndarray
    right: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    values: np.ndarray
    first_output: np.ndarray
    inputs: int
    baseline: np.ndarray | None = None

    @classmethod
    def of_forest(cls, forest: Any) -> Self:
        """Copy the trees of a fitted scikit-learn forest."""
        trees = [each.tree_ for each in forest.estimators_]
        values = np.concatenate([tree.value[tree.children_left == _LEAF, 0] for tree in trees])
        return cls(
            sizes=np.array([tree.node_count for tree in trees]),
            left=np.concatenate([tree.children_left for tree in trees]).astype(np.int32),
            right=np.concatenate([tree.children_right for tree in trees]).astype(np.int32),
            feature=np.concatenate([tree.feature for tree in trees]).astype(np.int32),
            threshold=np.concatenate([tree.threshold for tree in trees]),
            values=(values / len(trees)).astype(np.float32),
            first_output=np.zeros(len(trees), int),
            inputs=int(forest.n_features_in_),
        )

    @classmethod
    def of_boosting(cls, model: Any) -> Self:
        """Copy the trees of scikit-learn's fitted histogram gradient boosting.

        scikit-learn has no public name for this model's trees, or for its baseline.
        """
        trees = [(at, tree.nodes) for stage in model._predictors for at, tree in enumerate(stage)]
        nodes = np.concatenate([each for _, each in trees])
        is_leaf = nodes["is_leaf"].astype(bool)
        return cls(
            sizes=np.array([len(each) for _, each in trees]),
            left=np.where(is_leaf, _LEAF, nodes["left"].astype(np.int32)),
            right=np.where(is_leaf, _LEAF, nodes["right"].astype(np.int32)),
            feature=nodes["feature_idx"].astype(np.int32),
            threshold=nodes["num_threshold"].copy(),
            values=nodes["value"][is_leaf, None].astype(np.float32),
            first_output=np.array([at for at, _ in trees]),
            inputs=int(model.n_features_in_),
            baseline=model._baseline_prediction.ravel().astype(np.float32),
        )

    def check(self) -> None:
        """Raise `ValueError` unless each walk ends in a leaf of its own tree that has values."""
        numbers = self.sizes, self.left, self.right, self.feature, self.first_output
        if any(each.ndim != 1 or each.dtype.kind != "i" for each in numbers):
            raise ValueError("The trees' nodes are not numbered.")
        count, inner = len(self.left), self.left != _LEAF
        if not (
            self.sizes.min() >= 1
            and sum(self.sizes.tolist()) == count
            and self.right.shape == self.feature.shape == self.threshold.shape == (count,)
            and self.values.shape[:-1] == (count - inner.sum(),)
            and self.first_output.shape == self.sizes.shape
            and 0 <= self.first_output.min() <= self.first_output.max() < len(self.sizes)
            and (self.baseline is None or self.baseline.shape == (self._outputs,))
        ):
            raise ValueError("The trees' arrays do not fit together.")
        sizes = np.repeat(self.sizes, self.sizes)
        own = np.arange(count) - np.repeat(np.cumsum(self.sizes) - self.sizes, self.sizes)
        onward = [(child > own) & (child < sizes) for child in (self.left, self.right)]
        known = (self.feature >= 0) & (self.feature < self.inputs)
        if not (onward[0] & onward[1] & known)[inner].all():
            raise ValueError("A tree's nodes lead nowhere.")

    @property
    def _outputs(self) -> int:
        return int(self.first_output.max()) + self.values.shape[1]

    @cached_property
    def _nodes(self) -> _Nodes:
        self.check()
        roots = np.cumsum(self.sizes) - self.sizes
        is_leaf = self.left == _LEAF
        children = np.column_stack([self.left, self.right]) + np.repeat(roots, self.sizes)[:, None]
        children[is_leaf, 0], children[is_leaf, 1] = 0, np.arange(is_leaf.sum())
        feature, threshold = self.feature.astype(np.uint32), self.threshold.astype(float)
        return _Nodes(roots.astype(np.uint32), children.astype(np.uint32), feature, threshold)

    def sample(self, X: np.ndarray) -> np.ndarray:
        """Return probabilities of shape (1, classes, rows), since trees have no posterior."""
        outputs = self.outputs(X)[0].T
        if self.baseline is None:
            return outputs[None]
        return class_probabilities(np.ascontiguousarray(outputs))[None]

    def outputs(self, X: np.ndarray) -> np.ndarray:
        """Return the sums of the leaves and the baseline, of shape (1, rows, outputs)."""
        if X.shape[1] != self.inputs:
            raise ValueError(f"The trees take {self.inputs} features, not {X.shape[1]}.")
        nodes = self._nodes
        outputs = np.zeros((self._outputs, len(X)), np.float32)
        add_leaves = _compiled_add_leaves() if len(X) > _MOST_UNCOMPILED_ROWS else _add_leaves
        add_leaves(nodes, self.values, self.first_output, X, outputs)
        return (outputs.T if self.baseline is None else outputs.T + self.baseline)[None]
