"""No model of an inner fold predicts a row whose group it has learnt from."""

import numpy as np
import pytest
from tests.helpers import blobs

from bnnoise import MLP, CoTeaching, MeanFieldVI, Stack, fit_table, load_table
from bnnoise.methods.base import WeightedClassifier
from bnnoise.methods.base_models.collection import Logistic
from bnnoise.methods.cross_fitted import CrossFitted
from bnnoise.study.run import run
from bnnoise.sweep.composition import Composer
from bnnoise.sweep.instantiation import make_settings

# The first column is equal within a group, so a model can tell which groups it is shown.
GROUPS = np.arange(240) % 40
TABLE = blobs().drop(columns="colour").assign(x0=np.sin(GROUPS), patient=GROUPS)
X, Y = TABLE.filter(like="x").to_numpy(), TABLE["label"].to_numpy()
NETWORK = MLP(loss="flips", epochs=1, random_state=0)
PEERS = CoTeaching(epochs=1, random_state=0)
LINEAR = MeanFieldVI(loss="flips", steps=20, random_state=0)


@pytest.fixture
def leaks(monkeypatch):
    """For each prediction of an inner model, how many of the rows' groups it had learnt from."""
    found = []

    class Watched(Logistic):
        def fit(self, X, y):
            self.learnt = X[:, 0].copy()
            return super().fit(X, y)

        def predict_proba(self, X):
            found.append(len(np.intersect1d(self.learnt, X[:, 0])))
            return super().predict_proba(X)

    for models in ("noise_estimate.diverse_models", "noise_aware.stacked_models"):
        monkeypatch.setattr(f"bnnoise.methods.{models}", lambda *_: {"only": Watched(0.3)})
    return found


@pytest.mark.parametrize("method", [NETWORK, PEERS], ids=["network", "coteaching"])
def test_rows_are_parted_if_no_groups_are_given(leaks, method):
    method.fit(X, Y)
    assert min(leaks) > 0


@pytest.mark.slow
@pytest.mark.parametrize(
    "method", [NETWORK, PEERS, LINEAR, Stack()], ids=["network", "coteaching", "linear", "stack"]
)
def test_a_sweeps_run_keeps_groups_together(leaks, method):
    settings = make_settings(Composer([]).config(["data=iris"]))
    run(settings, load_table(TABLE, "label", group="patient"), method)
    assert set(leaks) == {0}


@pytest.mark.slow
@pytest.mark.parametrize(
    "method", [NETWORK, PEERS, Stack()], ids=["network", "coteaching", "stack"]
)
def test_fit_table_keeps_groups_together(leaks, method, monkeypatch):
    # The columns' importances are those of the final model, and rightly use its training rows.
    monkeypatch.setattr("bnnoise.model.profile._importances", lambda *_: {})
    fit_table(TABLE, "label", method, group="patient")
    assert set(leaks) == {0}


def test_groups_follow_their_rows_through_zero_weights_and_the_subsample(leaks, monkeypatch):
    monkeypatch.setattr("bnnoise.methods.noise_estimate._MOST_ROWS", 100)
    weights = np.random.default_rng(0).integers(3, size=len(Y))
    NETWORK.fit(X, Y, sample_weight=weights, groups=[f"patient {each}" for each in GROUPS])
    assert set(leaks) == {0}


@pytest.mark.parametrize(
    ("method", "groups"),
    [(MLP(epochs=2, random_state=0), GROUPS), (NETWORK, 0 * GROUPS)],
    ids=["no inner folds", "one group"],
)
def test_groups_change_nothing_where_they_cannot_shape_folds(leaks, method, groups):
    without = method.fit(X, Y).predict_proba(X)
    np.testing.assert_array_equal(method.fit(X, Y, groups=groups).predict_proba(X), without)


@pytest.mark.parametrize("base", [WeightedClassifier, CrossFitted])
def test_a_subclass_need_not_take_groups(base):
    class Shares(base):
        def _fit(self, X, y, rng):
            self.shares_ = np.bincount(y) / len(y)

    assert Shares().fit(X, Y, groups=GROUPS).shares_[0] == (Y == "c0").mean()


def test_each_row_needs_a_group():
    with pytest.raises(ValueError, match="inconsistent numbers of samples"):
        NETWORK.fit(X, Y, groups=GROUPS[1:])
