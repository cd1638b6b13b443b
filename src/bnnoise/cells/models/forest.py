"""A column's neighbourhoods: for any row, the training rows that are like it in the other columns.

A ridge regression gives a first prediction, and extremely randomised trees (Geurts, Ernst and
Wehenkel, 2006) group the rows by what it leaves. As in a quantile regression forest (Meinshausen,
2006), anything can then be averaged over a row's neighbours. No row is ever its own neighbour.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse
from sklearn import config_context
from sklearn.tree import ExtraTreeRegressor

FOLDS = 5
_MOST_ROWS_A_TREE, _LEAF_ROWS, _RIDGE = 750, 3, 0.3
_MOST_LINEAR_INPUTS = 3


@dataclass(frozen=True, eq=False)
class Forest:
    """The ridge regressions and the trees of one column.

    Rows are known by their place among the table's training rows, with −1 for any other row. Each
    fold of them has the `weights` that were fitted without it, and `has_seen` marks each tree's.
    `members` has a line for each node of all trees, which averages over a leaf's training rows.
    """

    weights: np.ndarray
    trees: list[ExtraTreeRegressor]
    has_seen: np.ndarray
    members: sparse.csr_array

    @classmethod
    def of(
        cls, inputs: np.ndarray, targets: np.ndarray, trees: int, rng: np.random.Generator
    ) -> Self:
        """Fit the forest to `targets` of shape (rows, outputs). Rows with NaN are left out."""
        known = np.flatnonzero(~np.isnan(targets[:, 0]))
        weights = _cross_fitted_ridge(inputs[known], targets[known], known % FOLDS)
        linear = _linear(weights, inputs, np.arange(len(inputs)))
        if targets.shape[1] == 1:
            # Where the regression is nearly exact, the trees should learn what it gets wrong.
            errors = (targets - linear)[:, 0]
            size = np.median(np.abs(errors[known])) + 1e-6
            targets = np.column_stack([targets, 0.5 * np.arcsinh(errors / size)])
        features = _tree_inputs(inputs, linear)
        grown, blocks = [], []
        # The last place, which −1 takes, is seen by no tree.
        has_seen = np.zeros((trees, len(inputs) + 1), bool)
        for seen in has_seen:
            rows = rng.permutation(known)[: min(_MOST_ROWS_A_TREE, (len(known) + 1) // 2)]
            seen[rows] = True
            tree = ExtraTreeRegressor(
                min_samples_leaf=_LEAF_ROWS, max_features=0.4, random_state=rng.integers(2**31)
            )
            with config_context(skip_parameter_validation=True):
                grown.append(tree.fit(features[rows], targets[rows], check_input=False))
            leaves = tree.tree_.apply(features[rows])
            blocks.append((leaves, rows, 1 / np.bincount(leaves)[leaves]))
        starts = _first_nodes(grown)
        nodes = np.concatenate(
            [block[0] + at for block, at in zip(blocks, starts[:-1], strict=True)]
        )
        _, rows, shares = map(np.concatenate, zip(*blocks, strict=True))
        members = sparse.csr_array((shares.astype("f4"), (nodes, rows)), (starts[-1], len(inputs)))
        return cls(weights, grown, has_seen, members)

    def linear(self, inputs: np.ndarray, places: np.ndarray) -> np.ndarray:
        """Return the regression's predictions, of shape (rows, outputs)."""
        return _linear(self.weights, inputs, places)

    def average(
        self, of_training_rows: np.ndarray, inputs: np.ndarray, places: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Average the training rows' figures over each row's neighbours, and count its trees."""
        features = _tree_inputs(inputs, self.linear(inputs, places))
        leaves = np.array([tree.tree_.apply(features) for tree in self.trees]).T
        leaves += _first_nodes(self.trees)[:-1]
        is_fresh = ~self.has_seen[:, places].T
        counts = is_fresh.sum(1)
        starts = np.append(0, counts.cumsum())
        shares = np.repeat(1 / counts.clip(1), counts).astype("f4")
        shape = len(inputs), self.members.shape[0]
        in_leaves = sparse.csr_array((shares, leaves[is_fresh], starts), shape)
        return in_leaves @ (self.members @ of_training_rows), counts


def _first_nodes(trees: list[ExtraTreeRegressor]) -> np.ndarray:
    return np.cumsum([0, *(tree.tree_.node_count for tree in trees)])


def _cross_fitted_ridge(inputs: np.ndarray, targets: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """Return weights of shape (folds, inputs + 1, outputs), each fitted without its fold."""
    design = np.column_stack([inputs, np.ones(len(inputs))])
    parts = [(design[folds == fold], targets[folds == fold]) for fold in range(FOLDS)]
    grams = np.array([x.T @ x for x, _ in parts])
    moments = np.array([x.T @ y for x, y in parts])
    ridge = _RIDGE * np.eye(design.shape[1]) * max(1, design.shape[1] ** 2 / len(design))
    return np.linalg.solve(grams.sum(0) - grams + ridge, moments.sum(0) - moments).astype("f4")


def _linear(weights: np.ndarray, inputs: np.ndarray, places: np.ndarray) -> np.ndarray:
    by_fold = inputs @ weights[:, :-1] + weights[:, -1:]
    return by_fold[places % FOLDS, np.arange(len(inputs))]


def _tree_inputs(inputs: np.ndarray, linear: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(np.hstack([inputs, linear[:, :_MOST_LINEAR_INPUTS]]), np.float32)
