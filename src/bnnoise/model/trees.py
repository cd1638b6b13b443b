"""Decision trees as plain arrays, so that predictions do not depend on scikit-learn's version."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from bnnoise.inference.arrays import class_probabilities

_LEAF = -1
# A walk takes one row down one tree. This many walks together fit in the processor's cache.
_WALKS_AT_ONCE = 32_768
# Setting aside the walks that have ended costs about as much as a step.
_STEPS_AT_ONCE = 4


class _Nodes(NamedTuple):
    """The nodes of all trees under one numbering, in which a leaf is both of its own children.

    `children` has each node's right child, and then its left one. `value_index` is a leaf's
    position in `Trees.values`.
    """

    roots: np.ndarray
    children: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    is_leaf: np.ndarray
    value_index: np.ndarray

    def leaves_reached(self, X: np.ndarray, roots: np.ndarray) -> np.ndarray:
        """Return the `value_index` of the leaf that each row reaches, of shape (roots, rows).

        A missing value goes right.
        """
        nodes = np.repeat(roots, len(X))
        row_starts = np.tile(np.arange(len(X)) * X.shape[1], len(roots))
        cells, walks, leaves = X.ravel(), np.arange(len(nodes)), np.empty_like(nodes)
        while len(walks):
            for _ in range(_STEPS_AT_ONCE):
                values = cells.take(row_starts + self.feature.take(nodes))
                goes_left = values <= self.threshold.take(nodes)
                nodes = self.children.take(2 * nodes + goes_left)
            leaves[walks] = nodes
            unfinished = np.flatnonzero(~self.is_leaf.take(nodes))
            walks, nodes, row_starts = walks[unfinished], nodes[unfinished], row_starts[unfinished]
        return self.value_index.take(leaves).reshape(len(roots), len(X))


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
        children = np.column_stack([self.right, self.left]) + np.repeat(roots, self.sizes)[:, None]
        children[is_leaf] = np.flatnonzero(is_leaf)[:, None]
        feature = np.where(is_leaf, 0, self.feature).astype(np.intp)
        value_index = np.cumsum(is_leaf) - 1
        return _Nodes(roots, children.ravel(), feature, self.threshold, is_leaf, value_index)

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
        nodes, width = self._nodes, self.values.shape[1]
        outputs = np.zeros((len(X), self._outputs), np.float32)
        trees_at_once = 1 + _WALKS_AT_ONCE // max(1, len(X))
        for start in range(0, len(self.sizes), trees_at_once):
            trees = slice(start, start + trees_at_once)
            reached = nodes.leaves_reached(X, nodes.roots[trees])
            for leaves, first in zip(reached, self.first_output[trees], strict=True):
                outputs[:, first : first + width] += self.values.take(leaves, axis=0)
        return (outputs if self.baseline is None else outputs + self.baseline)[None]
