"""A labelled table, read but not yet encoded."""

import hashlib
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np
import pandas as pd

Kind = Literal["numeric", "categorical", "boolean", "date", "mixed"]


@dataclass(frozen=True, eq=False)
class Dataset:
    """Features are float64 or categorical columns, and `labels` index `classes`.

    `rows` are positions among the source's data rows, from 1. `notes` say what the reader set
    aside or merged, and why.
    """

    name: str
    features: pd.DataFrame
    kinds: dict[str, Kind]
    labels: np.ndarray
    classes: tuple[str, ...]
    rows: np.ndarray
    target: str = "class"
    ids: np.ndarray | None = None
    notes: tuple[str, ...] = field(default=())

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, index: np.ndarray) -> Self:
        return replace(
            self,
            features=self.features.take(index).reset_index(drop=True),
            labels=self.labels[index],
            rows=self.rows[index],
            ids=None if self.ids is None else self.ids[index],
        )

    @property
    def class_counts(self) -> dict[str, int]:
        counts = np.bincount(self.labels, minlength=len(self.classes))
        return dict(zip(self.classes, counts.tolist(), strict=True))

    @cached_property
    def row_hashes(self) -> np.ndarray:
        """Equal for rows whose features are equal."""
        return pd.util.hash_pandas_object(self.features, index=False).to_numpy()

    @cached_property
    def content_hash(self) -> str:
        """Depends on what was read, not on how the file was saved."""
        digest = hashlib.sha256(repr((list(self.features), self.classes)).encode())
        digest.update(self.row_hashes.tobytes())
        digest.update(self.labels.astype("<i8").tobytes())
        return digest.hexdigest()

    def describe(self) -> str:
        classes = [f"{name} {count:,}" for name, count in self.class_counts.items()]
        lines = [
            f"{self.name}: {len(self):,} rows, {len(self.kinds)} features, target {self.target!r}",
            f"  {len(classes)} classes: {abridge(classes, 30)}",
        ]
        for kind in dict.fromkeys(self.kinds.values()):
            names = [name for name, its_kind in self.kinds.items() if its_kind == kind]
            lines.append(f"  {len(names)} {kind}: {abridge(names, 8)}")
        return "\n".join(lines + [f"  {note}" for note in self.notes])


def abridge(items: list[str], most: int) -> str:
    return ", ".join(items[:most]) + (f" and {len(items) - most:,} more" * (len(items) > most))


def is_categorical(column: pd.Series) -> bool:
    return isinstance(column.dtype, pd.CategoricalDtype)
