"""`noise_aware` where the labels cannot settle the flips."""

import numpy as np
import pytest
from tests.helpers import blobs

from bnnoise import NoiseAware, Stack, fit_table, load_model
from bnnoise.errors import BnnoiseWarning

pytestmark = pytest.mark.slow


def test_a_weak_signal_gives_the_plain_average_and_a_warning_until_the_next_fit():
    table = blobs(300, distance=0.2)
    X, y = table.filter(like="x").to_numpy(), table["label"]
    with pytest.warns(BnnoiseWarning, match="fell back on the plain average"):
        model = NoiseAware(random_state=0).fit(X, y)
    assert model.fell_back_ and model.extra_metrics_["fell_back"] == 1
    assert np.array_equal(model.flips_, np.eye(2))
    found = model.predict_proba(X)
    np.testing.assert_allclose(found, Stack(random_state=0).fit(X, y).predict_proba(X), atol=1e-6)
    assert found.max() < 0.8
    clear = blobs(300)
    assert not model.fit(clear.filter(like="x").to_numpy(), clear["label"]).fell_back_


def test_a_saved_model_that_fell_back_says_so_and_is_unsure(tmp_path):
    table = blobs(300, classes=3, distance=0)
    with pytest.warns(BnnoiseWarning, match="fell back"):
        fit_table(table, "label").save(tmp_path)
    model = load_model(tmp_path)
    assert "fell back on the plain average" in model.summary()
    found = model.predict_table(blobs(200, classes=3, distance=0, seed=1)).filter(like="p_c")
    assert np.allclose(found.sum(axis=1), 1) and found.max(axis=None) < 0.7
