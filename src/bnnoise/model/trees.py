"""Trees as plain arrays. This module alone knows scikit-learn's private layout of them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from bnnoise.numerics import class_probabilities

_LEAF = -1


@dataclass
class Trees:
    """All trees' nodes, one tree after another. A row goes left if its feature is at most the
    threshold. Each tree adds its leaf's `values` to the outputs from its `first_output` on.

    With a `baseline` those are logits, and else probabilities.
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
        trees = [each.tree_ for each in forest.estimators_]
        names = "children_left", "children_right", "feature", "threshold"
        left, right, feature, threshold = (
            np.concatenate([getattr(t, n) for t in trees]) for n in names
        )
        values = np.concatenate([tree.value[tree.children_left == _LEAF, 0] for tree in trees])
        return cls(
            sizes=np.array([tree.node_count for tree in trees]),
            left=left.astype(np.int32),
            right=right.astype(np.int32),
            feature=feature.astype(np.int32),
            threshold=threshold,
            values=(values / len(trees)).astype(np.float32),
            first_output=np.zeros(len(trees), int),
            inputs=int(forest.n_features_in_),
        )

    @classmethod
    def of_boosting(cls, model: Any) -> Self:
        trees = [(at, tree.nodes) for stage in model._predictors for at, tree in enumerate(stage)]
        nodes = np.concatenate([each for _, each in trees])
        is_leaf = nodes["is_leaf"].astype(bool)
        left, right = (
            np.where(is_leaf, _LEAF, nodes[n].astype(np.int32)) for n in ("left", "right")
        )
        return cls(
            sizes=np.array([len(each) for _, each in trees]),
            left=left,
            right=right,
            feature=nodes["feature_idx"].astype(np.int32),
            threshold=nodes["num_threshold"].copy(),
            values=nodes["value"][is_leaf, None].astype(np.float32),
            first_output=np.array([at for at, _ in trees]),
            inputs=int(model.n_features_in_),
            baseline=model._baseline_prediction.ravel().astype(np.float32),
        )

    @cached_property
    def _compiled(self) -> list[tuple[Any, np.ndarray]]:
        """Each tree, and the line of `values` for each of its nodes."""
        from sklearn.tree._tree import NODE_DTYPE, Tree

        self._check()
        nodes = np.zeros(len(self.left), NODE_DTYPE)
        nodes["left_child"], nodes["right_child"] = self.left, self.right
        nodes["feature"], nodes["threshold"] = self.feature, self.threshold
        lines, edges, found = np.cumsum(self.left == _LEAF) - 1, np.cumsum(self.sizes)[:-1], []
        for own, its_lines in zip(np.split(nodes, edges), np.split(lines, edges), strict=True):
            tree, unused = Tree(self.inputs, np.ones(1, np.intp), 1), np.zeros((len(own), 1, 1))
            tree.__setstate__(
                {"max_depth": 0, "node_count": len(own), "nodes": own, "values": unused}
            )
            found.append((tree, its_lines))
        return found

    def _check(self) -> None:
        """scikit-learn follows these numbers unchecked, so each must lead on within its tree."""
        sizes, inner = np.repeat(self.sizes, self.sizes), self.left != _LEAF
        own = np.arange(len(sizes)) - np.repeat(np.cumsum(self.sizes) - self.sizes, self.sizes)
        onward = [(child > own) & (child < sizes) for child in (self.left, self.right)]
        known = (self.feature >= 0) & (self.feature < self.inputs)
        if self.sizes.min() < 1 or not (onward[0] & onward[1] & known)[inner].all():
            raise ValueError("A tree's nodes lead nowhere.")

    def sample(self, X: np.ndarray) -> np.ndarray:
        """One draw, by class and row."""
        if X.shape[1] != self.inputs:
            raise ValueError(f"The trees take {self.inputs} features, not {X.shape[1]}.")
        width = self.values.shape[1]
        outputs = np.zeros((len(X), self.first_output.max() + width), np.float32)
        for (tree, lines), first in zip(self._compiled, self.first_output, strict=True):
            outputs[:, first : first + width] += self.values[lines[tree.apply(X)]]
        if self.baseline is None:
            return outputs.T[None]
        return class_probabilities(np.ascontiguousarray((outputs + self.baseline).T))[None]
