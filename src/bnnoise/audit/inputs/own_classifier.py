"""A user's scikit-learn classifier, as a model to cross-fit."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.compose import ColumnTransformer

from bnnoise.audit.inputs.class_names import ClassNames
from bnnoise.data.encoders.encoder import Encoder
from bnnoise.data.kinds import is_categorical, is_text
from bnnoise.errors import InputError
from bnnoise.methods.base import is_classifier
from bnnoise.methods.method import seeded_clone


class OwnClassifier:
    """A wrapper that lets an audit cross-fit a user's classifier.

    The classifier gets encoded features, unless it is a pipeline that starts by selecting columns
    or by vectorising text.
    """

    def __init__(self, classifier: Any, seed: int, classes: tuple[str, ...]) -> None:
        with _as_input_error():
            self.model, self.names = seeded_clone(classifier, seed), ClassNames(classes)
        if not is_classifier(self.model):
            raise InputError(f"{type(classifier).__name__} is no scikit-learn classifier.")
        self.first = _first_step(self.model)
        self.encoder = Encoder()

    def fit(self, X: pd.DataFrame, y: np.ndarray) -> Self:
        """Fit the classifier to a fold, whose labels `y` are indices of the audit's classes."""
        # Some classifiers want classes from 0 with no gap.
        self.classes_, codes = np.unique(y, return_inverse=True)
        for name, weights in self.model.get_params().items():
            if name.endswith("class_weight") and isinstance(weights, dict):
                self.model.set_params(**{name: self._by_code(weights)})
        raw = self._raw(X)
        rows = self.encoder.fit_transform(X, y) if raw is None else raw
        with _as_input_error():
            self.model.fit(rows, codes)
        return self

    def _by_code(self, weights: dict[Any, float]) -> dict[int, float]:
        """Translate class weights by name to the codes that the classifier sees."""
        by_label = {self.names.find(str(name)): weight for name, weight in weights.items()}
        if None in by_label:
            raise InputError(f"class_weight has the keys {list(weights)}. Use the classes' names.")
        return {code: by_label.get(label, 1) for code, label in enumerate(self.classes_)}

    def predict_proba(self, X: pd.DataFrame) -> np.ndarray:
        """Return probabilities of shape (rows, `classes_`), even if the classifier has none."""
        raw = self._raw(X)
        rows = self.encoder.transform(X) if raw is None else raw
        with _as_input_error():
            if hasattr(self.model, "predict_proba"):
                return self.model.predict_proba(rows)
            if not hasattr(self.model, "decision_function"):
                return np.eye(len(self.classes_))[self.model.predict(rows)]
            scores = self.model.decision_function(rows)
            return softmax(np.column_stack([-scores, scores]) if scores.ndim == 1 else scores, 1)

    def _raw(self, X: pd.DataFrame) -> pd.DataFrame | pd.Series | None:
        """Return the features unencoded if the classifier encodes them itself, and else `None`."""
        if isinstance(self.first, Encoder):
            return X
        if not isinstance(self.first, ColumnTransformer) and not hasattr(self.first, "analyzer"):
            return None
        texts = [name for name, cells in X.items() if is_text(cells)]
        plain = X.astype({name: str for name, cells in X.items() if is_categorical(cells)})
        plain = plain.fillna(dict.fromkeys(texts, ""))
        if isinstance(self.first, ColumnTransformer):
            selections = [np.asarray(columns) for *_, columns in self.first.transformers]
            if any(selection.dtype.kind in "ib" for selection in selections):
                raise InputError(
                    "The classifier picks columns by position, but gets only the features. Pick "
                    "them by name."
                )
            return plain
        if not texts:
            raise InputError("The classifier reads text. Name the text column with text=.")
        return plain[texts].agg(" ".join, axis=1)


def _first_step(model: Any) -> Any:
    """Return the step that receives the features, looking inside pipelines and wrappers."""
    if hasattr(model, "steps"):
        return _first_step(model.steps[0][1])
    return model if getattr(model, "estimator", None) is None else _first_step(model.estimator)


@contextmanager
def _as_input_error() -> Iterator[None]:
    try:
        yield
    except (AttributeError, TypeError, ValueError) as error:
        # A search that failed quotes whole tracebacks, which end in the cause.
        lines = str(error).strip().splitlines() or [type(error).__name__]
        cause = lines[-1] if "Traceback" in str(error) else " ".join(lines)
        raise InputError(
            f"The classifier failed: {cause} Its features are standardised, and can be negative, "
            "unless it is a pipeline that starts with a ColumnTransformer or a text vectoriser."
        ) from error
