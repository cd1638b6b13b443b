"""The audit's model of a numeric target as a regressor."""

from dataclasses import field
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_array

from bnnoise.inference.numbers.forecast import Forecast
from bnnoise.inference.numbers.likelihoods import LikelihoodName
from bnnoise.methods.calibration import hashes_of
from bnnoise.methods.cross_fitted import TableMethod
from bnnoise.methods.method import Groups, Rng, cycle, group_codes, method_dataclass
from bnnoise.methods.regression_rows import in_standard_order
from bnnoise.methods.regressor import BayesianRegressor
from bnnoise.methods.robust_stack import fit_stack


@method_dataclass
class NoiseAwareRegressor(TableMethod, BayesianRegressor):
    """The audit's model as a regressor: a stack of models that gross errors do not mislead.

    It takes a DataFrame with categories and text as it is, and needs no scaling.

    Parameters
    ----------
    draws : int, default=100
        How many posterior samples `predict` and `forecast` average. At least 1. The samples go
        through the five folds in turn.
    random_state : int, RandomState or None, default=None
        The seed of fitting. An integer from 0 to 2**32 - 1 makes it repeatable.

    Attributes
    ----------
    stack_ : RobustStack
        The folds' models, their weights, and the model of the noise.
    noise_rate_ : float
        The estimated share of gross errors in the training targets.
    gross_scale_ : float
        Their typical size, in the target's unit.
    n_features_in_ : int
        The number of columns that `fit` was given.
    extra_metrics_ : dict of str to float
        The method's own metrics, which a sweep logs. It holds `"estimated_noise_rate"`.

    Notes
    -----
    Boosting on the absolute error and a network with the mixture likelihood first predict each row
    out of fold. Ridge regression, extra trees, boosting and a network then learn from the rows that
    do not look like gross errors, and are combined with the weights that predict those rows best.
    A target with a long upper tail is learnt on a logarithmic scale, if it is likelier there. The
    noise is Student's t, whose scale follows a forest where the errors differ from row to row.

    References
    ----------
    - Breiman, L. (1996). Stacked regressions.
    """

    likelihood: LikelihoodName = field(default="mixture", init=False)
    noise_scale: None = field(default=None, init=False)

    def fit(self, X: "ArrayLike", y: "ArrayLike", groups: "ArrayLike | None" = None) -> Self:  # type: ignore[override]
        """Cross-fit the models. The result does not depend on the order of the rows.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_rows, n_features)
            The training rows. A DataFrame may hold categories and text, which are encoded inside
            each fold.
        y : array-like of shape (n_rows,)
            The targets, in any unit.
        groups : array-like of shape (n_rows,), default=None
            Each row's group, such as its patient. A group's rows stay in one fold.

        Returns
        -------
        self
            The fitted regressor.
        """
        self.check_settings()
        X, given = self._training_rows(X, y)
        targets = check_array(given, ensure_2d=False, dtype=float, input_name="y")
        codes, (rows, _) = group_codes(groups, targets), in_standard_order(X, targets, None)
        codes = None if codes is None else codes[rows]
        return self._fit_seeded(X.take(rows, axis=0), targets[rows], codes)

    def _fit_task(self, X: Any, y: np.ndarray, rng: Rng, groups: Groups, **extras: Any) -> None:
        """Fit the stack, which chooses the target's scale and fits the noise by itself."""
        self.stack_, fit, _ = fit_stack(X, y, hashes_of(X), groups, rng)
        self.noise_rate_ = self.extra_metrics_["estimated_noise_rate"] = float(fit.p_gross.mean())
        distances = np.abs(y - self.stack_.transform.inverse(fit.outputs[:, 0]))
        self.gross_scale_ = float(np.average(distances, weights=fit.p_gross + 1e-300)) or 1.0

    def _forecast(self, X: Any, draws: int) -> Forecast:
        if draws < 1:
            raise ValueError(f"draws must be at least 1, not {draws}.")
        by_fold = self.stack_.forecast(X)
        return Forecast(cycle(by_fold.means, draws), cycle(by_fold.scales, draws), by_fold.degrees)
