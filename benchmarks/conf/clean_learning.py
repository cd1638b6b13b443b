"""cleanlab's `CleanLearning`, as a method that a sweep can run."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression

GOOD_MODELS = {
    "logistic": LogisticRegression(C=0.1, max_iter=500),
    "trees": ExtraTreesClassifier(100, min_samples_leaf=2, random_state=0),
    "boosting": HistGradientBoostingClassifier(early_stopping=True, random_state=0),
}
_FEWEST_ROWS_A_CLASS = 5


@dataclass(eq=False, repr=False)
class CleanLearner(ClassifierMixin, BaseEstimator):
    """It leaves out a class with fewer rows than cleanlab has folds, which cleanlab refuses."""

    model: str = "logistic"
    random_state: int | None = None

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        from cleanlab.classification import CleanLearning

        kept = np.bincount(y)[y] >= _FEWEST_ROWS_A_CLASS
        self.classes_, codes = np.unique(y[kept], return_inverse=True)
        self.peer_ = CleanLearning(
            clone(GOOD_MODELS[self.model]),
            seed=self.random_state,
            find_label_issues_kwargs={"n_jobs": 1},
        ).fit(X[kept], codes)
        return self

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        result = np.zeros((len(X), len(self.classes_)))
        result[:, self.peer_.clf.classes_] = self.peer_.predict_proba(X)
        return result
