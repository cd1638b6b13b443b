"""Bayesian classifiers under noisy training data, and audits of a table's labels."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Loaded on first use, so that a command pays only for the libraries it needs.
_HOMES = {
    "Audit": "audit.result",
    "BayesByBackprop": "methods.bbb",
    "Boosting": "methods.boosting",
    "Dataset": "data.dataset",
    "DeepEnsemble": "methods.ensemble",
    "Encoder": "data.encoding",
    "FullRankVI": "methods.vi_fullrank",
    "HierarchicalVI": "methods.vi_hierarchical",
    "InputError": "errors",
    "LastLayerLaplace": "methods.laplace",
    "MCDropout": "methods.mcd",
    "MLP": "methods.mlp",
    "MeanFieldVI": "methods.vi",
    "NUTS": "methods.nuts",
    "Noise": "noise.corruption",
    "NoiseAware": "audit.classifier",
    "Predictive": "evaluation.predictive",
    "audit_labels": "audit.labels",
    "corrupt": "noise.corruption",
    "load_table": "data.loading",
    "split": "data.splitting",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
