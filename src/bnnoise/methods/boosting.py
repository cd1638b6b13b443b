"""A baseline: scikit-learn's histogram gradient boosting, stopped on held-out training rows."""

from typing import Annotated

import numpy as np
from pydantic import Field
from sklearn.ensemble import HistGradientBoostingClassifier

from bnnoise.data.splitting import matrix_hashes, stratified_positions
from bnnoise.methods.base import Listing, Rng, WeightedClassifier, Weights, cycle, method_dataclass
from bnnoise.validation import BelowOne, Count, Positive


@method_dataclass
class Boosting(WeightedClassifier):
    """A baseline: histogram gradient boosting, stopped early on held-out training rows.

    It has no posterior, so all of its posterior samples are equal.

    Parameters
    ----------
    learning_rate : float, default=0.1
        The factor by which each tree is shrunk. Above 0.
    rounds : int, default=300
        The largest number of boosting rounds. At least 1.
    leaves : int, default=31
        The largest number of leaves in a tree. At least 2.
    validation : float, default=0.1
        The share of the training rows that is held out for early stopping. At least 0 and below 1.
        With 0, all `rounds` run.
    patience : int, default=10
        Boosting stops after this many rounds without progress on the held-out rows. At least 1.
    draws : int, default=100
        It has no effect, since this method has no posterior. At least 1.
    random_state : int, RandomState or None, default=None
        The seed of fitting and sampling. An integer from 0 to 2**32 - 1 makes them repeatable.
    calibration : {"temperature", "none"} or None, default=None
        With `"temperature"`, a fifth of the rows, up to 2,000, is held out to fit `temperature_`,
        which divides the logits of every posterior sample.

    Attributes
    ----------
    model_ : HistGradientBoostingClassifier
        The fitted scikit-learn model.
    classes_ : ndarray of shape (n_classes,)
        The sorted class labels, in the order of the probabilities' last axis.
    n_features_in_ : int
        The number of columns that `fit` was given.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The columns' names, if `fit` was given a DataFrame whose names are all strings.
    history_ : dict of str to list of float
        The training curves by name. Under early stopping, they are `"training loss"` and `"held-out
        loss"`, by round.
    extra_metrics_ : dict of str to float
        The method's own metrics, which a sweep logs. It is empty.
    draw_seed_ : int
        The seed of the posterior samples, which is derived from `random_state`.

    Notes
    -----
    Each round adds a tree to each logit `F`:

        F ← F + η · tree(x)

    where `η` is `learning_rate`. The tree has at most `leaves` leaves, and takes a Newton step on
    the cross-entropy, with an L2 penalty of 1 on the leaves' values.

    References
    ----------
    - scikit-learn's `sklearn.ensemble.HistGradientBoostingClassifier`, which does the fitting.
    """

    learning_rate: Positive = 0.1
    rounds: Count = 300
    leaves: Annotated[int, Field(ge=2)] = 31
    validation: BelowOne = 0.1
    patience: Count = 10

    has_posterior = False
    listing = Listing(10, "#882255")

    def _fit(self, X: np.ndarray, y: np.ndarray, rng: Rng, weights: Weights = None) -> None:
        # scikit-learn's own hold-out would split duplicate rows, and refuse a class of one row.
        held = stratified_positions(y, rng, matrix_hashes(X)) >= 1 - self.validation
        held &= np.isin(y, y[~held])
        self.model_ = HistGradientBoostingClassifier(
            learning_rate=self.learning_rate,
            max_iter=self.rounds,
            max_leaf_nodes=self.leaves,
            l2_regularization=1.0,
            early_stopping=bool(held.any()),
            n_iter_no_change=self.patience,
            tol=1e-4,
            random_state=int(rng.integers(2**31)),
        )
        if held.any():
            kept, of_held = (None, None) if weights is None else (weights[~held], weights[held])
            self.model_.fit(
                X[~held], y[~held], kept, X_val=X[held], y_val=y[held], sample_weight_val=of_held
            )
            self.history_ = {
                "training loss": (-self.model_.train_score_).tolist(),
                "held-out loss": (-self.model_.validation_score_).tolist(),
            }
        else:
            self.model_.fit(X, y, weights)

    def _sample(self, X: np.ndarray, draws: int, rng: Rng) -> np.ndarray:
        return cycle(self.model_.predict_proba(X).astype(np.float32)[None], draws)
