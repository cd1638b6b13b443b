"""The ablation of `noise_aware`: the mean of its cross-fitted models, with no noise model."""

import numpy as np

from bnnoise.data.splitting import matrix_hashes
from bnnoise.inference.cross_fitting import Rows, cross_fit
from bnnoise.methods import noise_aware
from bnnoise.methods.base_models.dense import suited_to
from bnnoise.methods.cross_fitted import CrossFitted
from bnnoise.methods.method import Groups, Listing, Rng, method_dataclass


@method_dataclass
class Stack(CrossFitted):
    """The ablation of `NoiseAware`: the plain mean of its base models, with no noise model.

    With the same seed it has the same base models, but none is refitted through a transition
    matrix. It takes a DataFrame with categories and text as it is.

    Parameters
    ----------
    draws : int, default=100
        How many posterior samples `predict_proba` averages. At least 1.
    random_state : int, RandomState or None, default=None
        The seed of fitting and sampling. An integer from 0 to 2**32 - 1 makes them repeatable.
    calibration : {"temperature", "none"} or None, default=None
        With `"temperature"`, a fifth of the rows, up to 2,000, is held out to fit `temperature_`,
        which divides the logits of every posterior sample.

    Attributes
    ----------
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
        The method's own metrics, which a sweep logs. It is empty.
    draw_seed_ : int
        The seed of the posterior samples, which is derived from `random_state`.

    Notes
    -----
    A posterior sample weights the folds at random, by the Bayesian bootstrap:

        p(y | x) = Σ_f u_f · mean_m p_fm(y | x),    u ~ Dirichlet(1, …, 1)

    where `p_fm` is base model `m` as fitted in fold `f`. `predict_proba` averages `draws` such
    samples. Unlike in stacked generalisation, the models' weights are equal and not learned.

    References
    ----------
    - Wolpert, D. H. (1992). Stacked generalization.
    - Rubin, D. B. (1981). The Bayesian bootstrap.
    """

    listing = Listing(8, "#555555")

    def _fit(self, X: Rows, y: np.ndarray, rng: Rng, groups: Groups = None) -> None:
        self._start_folds()
        models = suited_to(X, y, noise_aware.stacked_models)
        cross_fit(X, y, matrix_hashes(X), rng, models, self.folds_.append, groups=groups)

    def _sample(self, X: Rows, draws: int, rng: Rng) -> np.ndarray:
        return self._sample_average(X, draws, rng)
