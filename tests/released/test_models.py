"""Models that version 0.3.0 saved, in format 1, still load and predict what they did."""

import json
import tarfile
from pathlib import Path

import pandas as pd
import pytest

from bnnoise import load_model

pytestmark = pytest.mark.filterwarnings("ignore:In column 'shop'")


@pytest.fixture
def saved(folder):
    """For each method its model, and in METHOD.csv what it predicted for new.csv.

    The table had numbers, money, dates, few and many categories, and text. `logged` is the model of
    mcd as MLflow holds it.
    """
    with tarfile.open(Path(__file__).with_name("models.tar.xz")) as archive:
        archive.extractall(folder, filter="data")


def assert_as_released(found, method):
    released = pd.read_csv(f"{method}.csv", converters={"set": json.loads})
    pd.testing.assert_frame_equal(found[list(released)], released, atol=1e-4, check_dtype=False)


@pytest.mark.parametrize("method", ["noise_aware", "mcd", "vi", "boosting"])
def test_a_saved_model_predicts_the_same(saved, method):
    model = load_model(method)
    assert_as_released(model.predict_table("new.csv", 0.99), method)
    assert model.accuracy.low < model.accuracy.estimate and method in model.summary()


def test_a_logged_model_predicts_the_same(saved):
    import mlflow.pyfunc

    model = mlflow.pyfunc.load_model("logged")
    assert_as_released(model.predict(pd.read_csv("new.csv"), {"coverage": 0.99}), "mcd")
