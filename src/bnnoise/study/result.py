"""What a run hands to the store, and what the store hands to the report."""

from dataclasses import dataclass, field

# Settings that cannot change a result.
INCIDENTAL = ("rerun", "tracking.experiment", "data.path")


@dataclass(frozen=True)
class RunResult:
    """`series` are metrics with steps. `curves` are small enough to come back with a search."""

    metrics: dict[str, float]
    series: dict[str, list[float]] = field(default_factory=dict)
    curves: dict[str, list[float]] = field(default_factory=dict)
    artifacts: dict[str, bytes] = field(default_factory=dict)


@dataclass(frozen=True)
class StoredRun:
    run_id: str
    status: str
    started: int
    data_hash: str
    params: dict[str, str]
    metrics: dict[str, float]
    curves: dict[str, list[float]] = field(default_factory=dict)
