"""An audit, as Python gets it."""

from dataclasses import dataclass
from pathlib import Path

from bnnoise.audit.findings import Findings, Interval

__all__ = ["Audit", "Interval"]


@dataclass(frozen=True, eq=False, repr=False)
class Audit(Findings):
    """What an audit found, and the way to its files."""

    def save(self, folder: str | Path = "audit") -> dict[str, bytes]:
        """Writes audit.json, rows.csv, review.csv and report.html, and returns what it wrote.

        A file of yours, or one that you edited, stays, and the new one gets `.new` in its name.
        """
        from bnnoise.audit.files import write_files

        return write_files(self, Path(folder))
