"""The audit's model as a classifier, which predicts the true class and not the given label."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from bnnoise.data.encoders.encoder import Encoder
from bnnoise.data.splitting import matrix_hashes
from bnnoise.errors import BnnoiseWarning
from bnnoise.inference.arrays import chunks
from bnnoise.inference.cross_fitting import Fold, FoldLabels, Rows, cross_fit
from bnnoise.inference.flips.checks import signal_score
from bnnoise.inference.flips.constants import SURE_SIGNAL
from bnnoise.inference.flips.posterior import NoisePosterior
from bnnoise.inference.flips.ranking import Ranking
from bnnoise.inference.flips.transition_model import Observations
from bnnoise.methods.base_models.collection import diverse_models, regularised_models
from bnnoise.methods.base_models.dense import suited_to
from bnnoise.methods.base_models.sparse import MOST_ROWS, SparseLogistic
from bnnoise.methods.cross_fitted import CrossFitted
from bnnoise.methods.mcd import MCDropout
from bnnoise.methods.method import Listing, Rng, method_dataclass
from bnnoise.validation import Count

_DRAWS_PER_BOOTSTRAP = 5
_SPARSE = "sparse"
_MOST_SPARSE_CLASSES = 15
FELL_BACK = (
    "The features predict the labels too weakly to tell flips from overlap, so noise_aware fell "
    "back on the plain average of its models. Its probabilities are those of the given labels, "
    "and its noise rate is rough."
)


@method_dataclass
class NoiseAware(CrossFitted):
    """The audit's model as a classifier, which predicts the true class and not the given label.

    It cross-fits base models, from lightly to heavily regularised, and combines them under a
    transition matrix. It takes a DataFrame with categories and text as it is.

    Parameters
    ----------
    samples : int, default=50
        The number of posterior samples of the class model and the transition matrix. At least 1.
        Raise it if `fit` gives a `SamplerWarning`.
    draws : int, default=100
        How many posterior samples `predict_proba` averages. At least 1.
    random_state : int, RandomState or None, default=None
        The seed of fitting and sampling. An integer from 0 to 2**32 - 1 makes them repeatable.
    calibration : {"temperature", "none"} or None, default=None
        With `"temperature"`, a fifth of the rows, up to 2,000, is held out to fit `temperature_`,
        which divides the logits of every posterior sample.

    Attributes
    ----------
    flips_ : ndarray of shape (n_classes, n_classes)
        The estimated transition matrix, by true class and label.
    noise_rate_ : float
        The estimated share of wrong training labels.
    fell_back_ : bool
        Whether the labels could not settle the transition matrix. The model then predicts the plain
        mean of its base models, `flips_` is the identity, and `fit` gives a `BnnoiseWarning`.
    posterior_ : NoisePosterior
        The posterior samples of the class model and the transition matrix.
    folds_ : list of Fold
        Each fold's fitted base models, with its encoder if there is one.
    schema_ : Schema or None
        How each column is read, or None if `fit` was given only numbers.
    classes_ : ndarray of shape (n_classes,)
        The sorted class labels, in the order of the probabilities' last axis.
    n_features_in_ : int
        The number of columns that `fit` was given.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The columns' names, if `fit` was given a DataFrame whose names are all strings.
    history_ : dict of str to list of float
        The training curves by name. It is empty.
    extra_metrics_ : dict of str to float
        The method's own metrics, which a sweep logs. It holds `"estimated_noise_rate"`,
        `"fell_back"`, and the diagnostics of the sampler if one ran.
    draw_seed_ : int
        The seed of the posterior samples, which is derived from `random_state`.

    Notes
    -----
    The likelihood of a row's label is

        p(label | x) = Σ_k T[k, label] · p(k | x)

    where `T` is the transition matrix, whose posterior mean is `flips_`. The class model `p(k | x)`
    combines the base models' out-of-fold predictions. The noisy labels alone set its weights, and
    thus the amount of regularisation. With up to 15 classes, one base model is a sparse linear
    model, which is fitted again through a first estimate of `T`.

    A posterior sample of the prediction is `p(k | x)` under one of the `samples` class models, with
    the folds weighted by the Bayesian bootstrap.

    References
    ----------
    - Wolpert, D. H. (1992). Stacked generalization.
    - Patrini et al. (2017). Making deep neural networks robust to label noise: a loss correction
      approach.
    - Rubin, D. B. (1981). The Bayesian bootstrap.
    """

    samples: Count = 50

    revision = 3
    listing = Listing(8, "#000000")
    # A classifier that an earlier version fitted and pickled has no such attribute.
    fell_back_ = False

    def fit_features(
        self,
        features: pd.DataFrame,
        y: np.ndarray,
        groups: np.ndarray | None,
        known: np.ndarray,
        on_fold: Callable[[], object],
        fold_labels: FoldLabels | None = None,
    ) -> np.ndarray:
        """Fit on a `Dataset`'s features, taking the labels of some rows as true.

        `fit_table` calls this. For other uses, `fit` is simpler.

        Parameters
        ----------
        features : DataFrame of shape (n_rows, n_features)
            The `features` of a `Dataset`.
        y : ndarray of shape (n_rows,)
            The labels.
        groups : ndarray of shape (n_rows,) or None
            An integer for each row's group. A group's rows stay in one fold.
        known : ndarray of bool, of shape (n_rows,)
            Which rows' labels are known to be right.
        on_fold : callable
            A function without arguments, which is called after each fold is fitted.
        fold_labels : callable, default=None
            A function that takes the positions of a fold's rows, and returns a label for every
            row. That fold's models learn from these in place of `y`, whose classes they keep to.

        Returns
        -------
        ndarray of shape (n_classes, n_rows)
            Each row's probabilities of the true classes, from the folds that never saw it.
        """
        self.check_settings()
        if self.calibration == "temperature":
            raise ValueError("fit_features cannot calibrate. Use fit, or fit_table.")
        self.schema_ = Encoder().read(features)[0]
        held_out: list[np.ndarray] = []
        extras = {"known": known, "on_fold": on_fold, "fold_labels": fold_labels}
        self._learn(features, y, groups=groups, keep=held_out.append, **extras)
        return self.combined(held_out[0])

    def combined(self, probabilities: np.ndarray) -> np.ndarray:
        """Combine the base models' probabilities into a prediction.

        Parameters
        ----------
        probabilities : ndarray of shape (n_models, n_classes, n_rows)
            What one of the `folds_` predicts, or their mean.

        Returns
        -------
        ndarray of shape (n_classes, n_rows)
            The mean prediction.
        """
        if self.fell_back_:
            return probabilities.mean(0)
        return self.posterior_.true_class(probabilities, None)

    def _fit(
        self,
        X: Rows,
        y: np.ndarray,
        rng: Rng,
        groups: np.ndarray | None = None,
        known: np.ndarray | None = None,
        on_fold: Callable[[], object] = lambda: None,
        keep: Callable[[np.ndarray], object] = lambda probabilities: None,
        fold_labels: FoldLabels | None = None,
    ) -> None:
        """Fit, with the arguments of `fit_features`. `keep` gets the out-of-fold probabilities."""
        self._start_folds()

        def add_fold(fold: Fold) -> None:
            self.folds_.append(fold)
            on_fold()

        def fold_codes(rows: np.ndarray) -> np.ndarray:
            return np.searchsorted(self.classes_, fold_labels(rows)) if fold_labels else y

        hashes, models = matrix_hashes(X), suited_to(X, y, self._base_models)
        probabilities = cross_fit(
            X, y, hashes, rng, models, add_fold, groups=groups, fold_labels=fold_codes
        )
        names = list(self.folds_[0].models)
        regularised = np.isin(names, [*regularised_models(len(y), 0), _SPARSE])
        allowed = None
        if known is not None and known.any():
            allowed = ~known | (np.arange(len(self.classes_))[:, None] == y)
        seen = Observations(y, allowed)
        # Undoing heavy flips magnifies whatever the models found, also if that was mere chance.
        self.fell_back_ = bool(signal_score(probabilities, y) < SURE_SIGNAL)
        if _SPARSE in names and not self.fell_back_:
            rows = rng.permutation(len(y))[:MOST_ROWS]
            first = Ranking.fit(probabilities.take(rows, axis=2), seen.take(rows), regularised)
            probabilities[names.index(_SPARSE)] = self._refit_sparse(X, first.stack.flips)
        keep(probabilities)
        self.posterior_ = NoisePosterior.fit(probabilities, seen, rng, self.samples, regularised)
        self.flips_ = np.mean([draw.flips for draw in self.posterior_.draws], axis=0)
        self.noise_rate_ = self.posterior_.wrong_share(probabilities, y)
        self.extra_metrics_["estimated_noise_rate"] = self.noise_rate_
        self.extra_metrics_["fell_back"] = float(self.fell_back_)
        if self.fell_back_:
            self.flips_ = np.eye(len(self.flips_))
            warnings.warn(FELL_BACK, BnnoiseWarning, stacklevel=2)
        elif diagnostics := self.posterior_.diagnostics:
            self.extra_metrics_ |= diagnostics.metrics()
            diagnostics.warn_if_poor("The estimated noise rate is rough. Raise method.samples.")

    def _base_models(self, rows: int, classes: int, seed: int) -> dict[str, Any]:
        return stacked_models(rows, classes, seed)

    def _refit_sparse(self, X: Rows, flips: np.ndarray) -> np.ndarray:
        """Refit each fold's sparse model through `flips`, and return its out-of-fold output."""
        result = np.zeros((len(flips), len(X)), np.float32)
        with threadpool_limits(1):
            for fold in self.folds_:
                sparse = fold.models[_SPARSE]
                if isinstance(sparse, SparseLogistic):
                    sparse.refit(flips)
                alone = replace(fold, models={_SPARSE: sparse})
                for rows in (fold.rows[part] for part in chunks(len(fold.rows), len(flips))):
                    result[:, rows] = alone.probabilities(X.take(rows, axis=0))[0]
        return result

    def _sample(self, X: Rows, draws: int, rng: Rng) -> np.ndarray:
        if self.fell_back_:
            return self._sample_average(X, draws, rng)
        by_fold = np.array([fold.probabilities(X) for fold in self.folds_])
        class_models = self.posterior_.draws
        result = np.empty((draws, len(X), len(self.classes_)), np.float32)
        for draw in range(draws):
            # The Bayesian bootstrap over folds carries the models' own uncertainty.
            if draw % _DRAWS_PER_BOOTSTRAP == 0:
                weights = self.fold_weights(1, rng)[0]
                features = self.posterior_.ranking.features(np.tensordot(weights, by_fold, 1))
            result[draw] = class_models[draw % len(class_models)].true_class(features).T
        return result


def stacked_models(rows: int, classes: int, seed: int) -> dict[str, Any]:
    """Return the audit's models, with a network that trains longer, and the regularised ones."""
    network = MCDropout(patience=5, draws=10, learning_rate=0.004, epochs=60, random_state=seed)
    models = diverse_models(rows, classes, seed) | {"mcd": network} | regularised_models(rows, seed)
    if classes <= _MOST_SPARSE_CLASSES:
        models[_SPARSE] = SparseLogistic()
    return models
