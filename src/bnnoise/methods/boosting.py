"""A baseline: scikit-learn's histogram gradient boosting, stopped on held-out training rows."""

from typing import Annotated, Any

import numpy as np
from pydantic import Field
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from bnnoise.data.splitting import matrix_hashes, stratified_positions
from bnnoise.inference.numbers.likelihoods import output_for_spread
from bnnoise.methods.base import WeightedClassifier
from bnnoise.methods.method import BayesianMethod, Listing, Rng, Weights, cycle, method_dataclass
from bnnoise.methods.regressor import BayesianRegressor
from bnnoise.validation import BelowOne, Count, Positive

_ROWS_A_LEAF, _ROWS_A_VARIANCE, _SHARE_OF_COLUMNS = 5, 30, 0.5
_REWEIGHTINGS = 2
# The gamma loss needs values above 0, and its gradient would be ruled by those near it.
_LEAST_SQUARE = 0.01


@method_dataclass
class BoostingMethod(BayesianMethod):
    """Gradient boosting, for either task. `Boosting` describes it."""

    learning_rate: Positive = 0.1
    rounds: Count = 300
    leaves: Annotated[int, Field(ge=2)] = 31
    validation: BelowOne = 0.1
    patience: Count = 10

    has_posterior = False

    def _boost(
        self, model: Any, X: np.ndarray, y: np.ndarray, rng: Rng, weights: Weights, held: np.ndarray
    ) -> Any:
        """Fit one of scikit-learn's models, which stops early on the `held` rows, and return it."""
        model.set_params(
            learning_rate=self.learning_rate,
            max_iter=self.rounds,
            max_leaf_nodes=self.leaves,
            early_stopping=bool(held.any()),
            n_iter_no_change=self.patience,
            random_state=int(rng.integers(2**31)),
        )
        if not held.any():
            return model.fit(X, y, weights)
        kept, of_held = (None, None) if weights is None else (weights[~held], weights[held])
        model.fit(X[~held], y[~held], kept, X_val=X[held], y_val=y[held], sample_weight_val=of_held)
        self.history_ = {
            "training loss": (-model.train_score_).tolist(),
            "held-out loss": (-model.validation_score_).tolist(),
        }
        return model


@method_dataclass
class Boosting(BoostingMethod, WeightedClassifier):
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

    listing = Listing(10, "#882255")

    def _fit(self, X: np.ndarray, y: np.ndarray, rng: Rng, weights: Weights = None) -> None:
        # scikit-learn's own hold-out would split duplicate rows, and refuse a class of one row.
        held = stratified_positions(y, rng, matrix_hashes(X)) >= 1 - self.validation
        held &= np.isin(y, y[~held])
        model = HistGradientBoostingClassifier(l2_regularization=1.0, tol=1e-4)
        self.model_ = self._boost(model, X, y, rng, weights, held)

    def _sample(self, X: np.ndarray, draws: int, rng: Rng) -> np.ndarray:
        return cycle(self.model_.predict_proba(X).astype(np.float32)[None], draws)


@method_dataclass
class BoostingRegressor(BoostingMethod, BayesianRegressor):
    """A baseline for a numeric target: histogram gradient boosting.

    `Boosting` describes the method, and `BayesianRegressor` the predictions and the fitted
    attributes. Its epistemic uncertainty is 0. Under `"student"` and `"mixture"`, trees on the
    absolute error come first, and later ones weight each row by how well it fits. Under
    `"heteroscedastic"`, a second model learns the squared errors.

    Parameters
    ----------
    learning_rate : float, default=0.1
        The factor by which each tree is shrunk. Above 0.
    rounds : int, default=1000
        The largest number of boosting rounds. At least 1.
    leaves : int, default=31
        The largest number of leaves in a tree. At least 2.
    validation : float, default=0.1
        The share of the rows that is held out to stop training and to measure the noise. At least 0
        and below 1. With 0, all `rounds` run, and the noise is measured on the training rows.
    patience : int, default=30
        Boosting stops after this many rounds without progress on the held-out rows. At least 1.
    likelihood : {"gaussian", "heteroscedastic", "student", "mixture"}, default="gaussian"
        The model of the noise, as `BayesianRegressor` describes it.
    noise_scale : float or None, default=None
        The noise's scale in the target's unit. Above 0. With None, it is estimated.
    draws : int, default=100
        It has no effect, since this method has no posterior. At least 1.
    random_state : int, RandomState or None, default=None
        The seed of fitting and sampling. An integer from 0 to 2**32 - 1 makes them repeatable.
    """

    rounds: Count = 1000
    patience: Count = 30

    def _fit(self, X: np.ndarray, y: np.ndarray, rng: Rng, weights: Weights = None) -> None:
        held, counts = self._held_out, np.ones(len(y)) if weights is None else weights
        if self.likelihood_.is_robust:
            self.model_ = self._boost(_regressor("absolute_error"), X, y, rng, weights, held)
            for _ in range(_REWEIGHTINGS):
                weights = counts * self._robust_weights(X, y, counts)
                self.model_ = self._boost(_regressor("squared_error"), X, y, rng, weights, held)
        else:
            self.model_ = self._boost(_regressor("squared_error"), X, y, rng, weights, held)
        self.variance_model_ = None
        if self.likelihood_.outputs == 2:
            history, squares = self.history_, (y - self.model_.predict(X)) ** 2
            # The held-out rows' errors are larger, and must compare with the others.
            for rows in (held, ~held):
                squares[rows] /= squares[rows].sum() / max(1, rows.sum()) + 1e-30
            model = _regressor("gamma").set_params(min_samples_leaf=_ROWS_A_VARIANCE, max_depth=3)
            self.variance_model_ = self._boost(
                model, X, squares + _LEAST_SQUARE, rng, weights, held
            )
            self.history_ = history

    def _robust_weights(self, X: np.ndarray, y: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """Return how much each row counts under the likelihood, given the trees so far."""
        outputs, held, likelihood = (
            self.model_.predict(X)[:, None],
            self._held_out,
            self.likelihood_,
        )
        parameters = likelihood.fit(outputs, y, counts)
        if held.any():
            parameters = likelihood.fit_scale(outputs[held], y[held], counts[held], parameters)
        precisions = likelihood.terms(parameters, outputs, y).precisions
        return precisions / precisions.max()

    def _sample(self, X: np.ndarray, draws: int, rng: Rng) -> np.ndarray:
        outputs = [self.model_.predict(X)]
        if self.variance_model_ is not None:
            outputs.append(output_for_spread(np.sqrt(self.variance_model_.predict(X))))
        return cycle(np.column_stack(outputs)[None], draws)


def _regressor(loss: str) -> HistGradientBoostingRegressor:
    return HistGradientBoostingRegressor(
        loss=loss, min_samples_leaf=_ROWS_A_LEAF, max_features=_SHARE_OF_COLUMNS, tol=1e-7
    )
