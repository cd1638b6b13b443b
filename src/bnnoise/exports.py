"""The names that `import bnnoise` offers."""

from bnnoise.configs import method_targets

_HOMES = {
    "Audit": "audit.result",
    "Dataset": "data.dataset",
    "Encoder": "data.encoding",
    "InputError": "errors",
    "Interval": "inference.survey",
    "Noise": "noise.corruption",
    "Predictive": "evaluation.predictive",
    "ReadingWarning": "errors",
    "RunsFailed": "sweep.api",
    "Schema": "data.schema",
    "TableModel": "model.table_model",
    "audit_labels": "audit.labels",
    "corrupt": "noise.corruption",
    "fit_table": "model.fitting",
    "load_audit": "audit.folder",
    "load_model": "model.table_model",
    "load_runs": "sweep.results",
    "load_table": "data.loading",
    "run_sweep": "sweep.api",
    "split": "data.splitting",
}


def homes() -> dict[str, str]:
    """The module of each name. The methods' classes come from their config files."""
    methods = (target.rpartition(".") for target in method_targets().values())
    bundled = {name: module for module, _, name in methods if module.startswith("bnnoise.")}
    return bundled | {name: f"bnnoise.{module}" for name, module in _HOMES.items()}
