"""Checks before the audit and the training that a user's method can be saved and loaded."""

import warnings
from typing import Any

import numpy as np

from bnnoise.data.dataset import Dataset
from bnnoise.data.encoders.encoder import Encoder
from bnnoise.data.splitting import stratified_subsample
from bnnoise.errors import BnnoiseWarning, InputError
from bnnoise.methods.any_classifier import as_method, unwrapped
from bnnoise.methods.input_shapes import shaped_for
from bnnoise.methods.method import fit_with_groups, is_bundled, seeded_clone
from bnnoise.methods.neural.method import NetworkMethod
from bnnoise.methods.predictions import NotProbabilities
from bnnoise.model.export import export_predictor, is_exported_as_arrays
from bnnoise.model.number_export import export_regressor
from bnnoise.model.saved_network import NetworkSource
from bnnoise.model.saving import saved_and_loaded
from bnnoise.parallel import one_thread

_TRIAL_ROWS, _PROBE_ROWS = 200, 5


def network_obstacle(method: Any) -> str | None:
    """Say why a saved model could not import the method's network, or return `None`."""
    classifier = unwrapped(method)
    if not isinstance(classifier, NetworkMethod) or classifier.network is None:
        return None
    obstacle = NetworkSource.of(classifier.network).obstacle
    return obstacle and f"A saved model cannot import this network, since {obstacle}."


def warn_of_unnamed_network(method: Any) -> None:
    """Warn if only the network itself, and no name, will load the model that is to be fitted."""
    if obstacle := network_obstacle(method):
        warnings.warn(
            f"{obstacle} Pass it again to load the model: load_model(folder, network=...). For "
            "bnnoise predict and MLflow, define it at the top of a module, and import it.",
            BnnoiseWarning,
            stacklevel=3,
        )


def check_saveable(method: Any, data: Dataset) -> None:
    """Try a user's network or classifier on a few rows, and refuse one that cannot be saved."""
    classifier = unwrapped(method)
    if obstacle := network_obstacle(classifier):
        raise InputError(
            f"{obstacle} Define it at the top of a module, and give it plain settings."
        )
    has_network = isinstance(classifier, NetworkMethod) and classifier.network is not None
    if is_bundled(classifier) and not has_network:
        return
    rows = data.take(stratified_subsample(data.strata, _TRIAL_ROWS, np.random.default_rng(0)))
    encoder = Encoder()
    X = shaped_for(
        classifier, encoder.fit_transform(rows.features, rows.strata), encoder.input_shape_
    )
    with one_thread():
        if has_network:
            from bnnoise.model.network_export import check_exportable

            classifier.check_network(X[:_PROBE_ROWS], len(data.classes))
            outputs = classifier._output_count(len(data.classes))
            check_exportable(classifier.network, X[:_PROBE_ROWS], outputs)
        if not is_exported_as_arrays(classifier):
            _try_classifier(classifier, X, rows, encoder)


def _try_classifier(classifier: Any, X: np.ndarray, rows: Dataset, encoder: Encoder) -> None:
    """Fit the classifier on the trial's rows, and predict with a saved and loaded copy."""
    model = seeded_clone(as_method(classifier), 0)
    try:
        with warnings.catch_warnings(action="ignore"):
            fit_with_groups(model, X, rows.labels, rows.groups)
            if rows.classes:
                predictor: Any = export_predictor(model, encoder, len(rows.classes))
            else:
                predictor = export_regressor(model, encoder)
            _predict(predictor, rows)
    except NotProbabilities:
        raise
    except Exception:
        # So few rows may be too few for it. If the fault is its own, the real fit will show that.
        return
    try:
        _predict(saved_and_loaded(predictor), rows)
    except InputError:
        raise
    except Exception as error:
        name = type(classifier).__name__
        raise InputError(
            f"A {name} does not predict once it has been saved without pickle and loaded again: "
            f"{type(error).__name__}: {error}"
        ) from error


def _predict(predictor: Any, rows: Dataset) -> None:
    predict = predictor.sample if rows.classes else predictor.forecast
    predict(rows.features[:_PROBE_ROWS])
