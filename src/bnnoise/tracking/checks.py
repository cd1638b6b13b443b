"""A check of a new batch as a run in the store."""

from typing import Any

from bnnoise.data.io.sources import printable
from bnnoise.model.monitoring.result import BatchCheck
from bnnoise.study.result import RunResult
from bnnoise.tracking.recording import record
from bnnoise.tracking.store import AUDIT_TAG, Store


def log_check(
    store: Store,
    experiment_id: str,
    check: BatchCheck,
    files: dict[str, bytes],
    params: dict[str, Any],
) -> None:
    """Log a check as a finished run, whether it passed or not, with its files as artifacts."""
    texts = {name: printable(str(value)) for name, value in params.items()}
    tags = {AUDIT_TAG: "passed" if check.passed else "failed"}
    result = RunResult(check.figures, artifacts=files)
    record(store, experiment_id, f"check-{check.name}", texts, tags, lambda: result)
