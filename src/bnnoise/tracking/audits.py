"""An audit as a run in the store."""

from typing import Any

from bnnoise.audit.regression import AnyAudit
from bnnoise.data.io.sources import printable
from bnnoise.study.result import RunResult
from bnnoise.tracking.recording import record
from bnnoise.tracking.store import AUDIT_TAG, DATA_TAG, Store

_MAX_ARTIFACT_BYTES = 20_000_000


def tags_of(audit: AnyAudit) -> dict[str, str]:
    """Return the tags of an audit's run. The verdict tag tells such a run from a sweep's."""
    return {AUDIT_TAG: audit.verdict, "basis": audit.basis, DATA_TAG: audit.dataset.content_hash}


def log_audit(
    store: Store,
    experiment_id: str,
    audit: AnyAudit,
    files: dict[str, bytes],
    params: dict[str, Any],
) -> None:
    """Log an audit as a finished run, with its files as artifacts.

    Very large files are left out. So is the corrected table: it is all of the user's data, which a
    shared server should not get unasked.
    """
    rate, low, high = audit.noise_rate
    metrics = {"noise_rate": rate, "noise_rate_low": low, "noise_rate_high": high}
    if audit.cell_audit:
        metrics["wrong_cells_low"] = audit.cell_audit.lower_bound
    artifacts = {
        name: content
        for name, content in files.items()
        if len(content) <= _MAX_ARTIFACT_BYTES and not name.startswith("corrected.")
    }
    result = RunResult(metrics | {"rows": len(audit.dataset)}, artifacts=artifacts)
    texts = {name: printable(str(value)) for name, value in params.items()}
    texts["data.name"] = audit.dataset.name
    run_name = f"audit-{audit.dataset.name}"
    record(store, experiment_id, run_name, texts, tags_of(audit), lambda: result)
