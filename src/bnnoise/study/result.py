"""What a run hands to the store, and what the store hands to the report."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class RunResult:
    """What a run logs.

    `series` are metrics with steps. `curves` are small enough to come back with a search of the
    store, and `artifacts` are files by name.
    """

    metrics: dict[str, float]
    series: dict[str, list[float]] = field(default_factory=dict)
    curves: dict[str, list[float]] = field(default_factory=dict)
    artifacts: dict[str, bytes] = field(default_factory=dict)

    def __or__(self, other: "RunResult") -> "RunResult":
        """Join two parts of a result. Where both have a name, the second one's value counts."""
        return RunResult(
            self.metrics | other.metrics,
            self.series | other.series,
            self.curves | other.curves,
            self.artifacts | other.artifacts,
        )


@dataclass(frozen=True)
class StoredRun:
    """A run as the store returns it.

    `key` hashes its settings and data, and `code` identifies its code. `code_parts` are that code's
    parts, where they are known, and `versions` are the libraries'. `defaults` are the settings of a
    user's class that its config did not give.
    """

    run_id: str
    status: str
    started: int
    data_hash: str
    params: dict[str, str]
    metrics: dict[str, float]
    curves: dict[str, list[float]] = field(default_factory=dict)
    key: str = ""
    code: str = ""
    code_parts: dict[str, str] | None = None
    versions: dict[str, str] = field(default_factory=dict)
    defaults: dict[str, str] = field(default_factory=dict)
