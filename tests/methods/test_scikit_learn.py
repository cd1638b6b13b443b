"""scikit-learn's own checks, on every bundled method."""

import warnings
from pkgutil import resolve_name

import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import check_estimator
from sklearn.utils.validation import has_fit_parameter
from tests.helpers import blobs, exhaustively

from bnnoise import MLP, InputError, MCDropout
from bnnoise.methods.base_models.collection import Logistic
from bnnoise.methods.config_files import method_targets

# The checks fit some hundred times, and ask for little accuracy.
BRIEF = {"hidden": (16,), "epochs": 2, "learning_rate": 0.03, "steps": 20, "rounds": 10}
BRIEF |= {"tune": 5, "samples": 8, "members": 2, "draws": 10, "random_state": 0}
BRIEF |= {"cycle_steps": 10, "warm_up": 0, "snapshots": 4, "apart": 3, "forget_rate": 0.0}
EXPECTED_FAILURES = {
    "check_methods_sample_order_invariance": "It allows a relative 1e-7, which is float32's own "
    "rounding. noise_aware differs by 1e-6 when rows are shuffled; the others happen not to.",
    "check_sample_weight_equivalence_on_dense_data": "It asks for equal predictions from a row of "
    "weight 2 and from two copies. The likelihood is the same, but batches, held-out rows and "
    "random draws follow the rows. The test of weights below checks what they should do.",
}


def brief(name, **settings):
    model = resolve_name(method_targets()[name])()
    return model.set_params(
        **{k: v for k, v in BRIEF.items() if k in model.get_params()} | settings
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", exhaustively(method_targets(), {"mcd", "bbb", "boosting"}.__contains__)
)
def test_check_estimator(name, monkeypatch):
    # With all its base models, noise_aware alone would take longer than all other tests together.
    monkeypatch.setattr(
        "bnnoise.methods.noise_aware.stacked_models", lambda *_: {"only": Logistic(0.3)}
    )
    monkeypatch.setattr("bnnoise.inference.hmc._FEWEST_DRAWS", 4)
    monkeypatch.setattr("bnnoise.inference.hmc._WARM_UP", 4)
    with warnings.catch_warnings(action="ignore"):
        results = check_estimator(
            brief(name), expected_failed_checks=EXPECTED_FAILURES, on_fail=None
        )
    failed = {
        each["check_name"]: each["exception"] for each in results if each["status"] == "failed"
    }
    assert failed == {}
    assert sum(each["status"] == "passed" for each in results) > 45


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted(set(method_targets()) - {"noise_aware", "stack"}))
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.exhaustive
def test_weights_set_the_classes_shares(name, classes):
    """Features that say nothing leave only the weighted shares to learn."""
    X, y = np.random.default_rng(0).normal(0, 1e-3, (600, 2)), np.arange(600) % classes
    longer = {"epochs": 12, "steps": 300, "tune": 30, "samples": 100, "rounds": 1}
    longer |= {"members": 8, "sgd_rate": 0.01}
    model = brief(name)
    model.set_params(**{key: value for key, value in longer.items() if key in model.get_params()})
    with warnings.catch_warnings(action="ignore"):
        model.fit(X, y, sample_weight=np.where(y == 0, 4, 1))
    assert model.predict_proba(X)[:, 0].mean() == pytest.approx(4 / (3 + classes), abs=0.04)


def test_a_method_that_cannot_weigh_rows_does_not_offer_to():
    assert not has_fit_parameter(brief("noise_aware"), "sample_weight")


def test_the_validated_settings_are_the_ones_used():
    X, y = blobs().filter(like="x"), blobs()["label"]
    spelled = MCDropout(shared_masks="no", epochs=2e0, draws="7", random_state=0).fit(X, y)
    plain = MCDropout(shared_masks=False, epochs=2, draws=7, random_state=0).fit(X, y)
    np.testing.assert_array_equal(spelled.predict_proba(X), plain.predict_proba(X))
    assert spelled.get_params()["shared_masks"] == "no"
    grid = {"batch_size": np.array([16, 32]), "hidden": [np.array([8, 8]), (np.int64(4),)]}
    search = GridSearchCV(MLP(epochs=4, random_state=0), grid, cv=2, error_score="raise")
    assert search.fit(X, y).best_score_ > 0.9
    with pytest.raises(InputError, match=r"method\.epochs=True is not valid"):
        MLP(epochs=True).fit(X, y)
