import pytest
from sklearn.ensemble import ExtraTreesRegressor
from tests.review.conftest import chromium, screen, site  # noqa: F401

from bnnoise.methods import base_regressors


@pytest.fixture
def quick_models(monkeypatch):
    """Leaves the networks and the boosting out of the stack, since the tables are linear."""

    def ridge(rows, seed):
        return {"ridge": base_regressors.Ridge()}

    def with_trees(rows, seed):
        return ridge(rows, seed) | {"trees": ExtraTreesRegressor(3, random_state=seed)}

    monkeypatch.setattr(base_regressors, "robust_trees", ridge)
    monkeypatch.setattr(base_regressors, "robust_network", ridge)
    monkeypatch.setattr(base_regressors, "diverse_models", with_trees)


@pytest.fixture
def no_report(monkeypatch):
    monkeypatch.setattr("bnnoise.audit.io.files.page_html", lambda *arguments: b"")
