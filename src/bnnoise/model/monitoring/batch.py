"""A batch of new rows, predicted part by part and then compared with the training table."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bnnoise.data.io.sources import Source
from bnnoise.errors import BnnoiseWarning, DriftWarning, ReadingWarning
from bnnoise.model.conformal import check_coverage
from bnnoise.model.monitoring.changes import Finding, compare_columns, tests_for
from bnnoise.model.new_rows import NewRows, Part
from bnnoise.plural import counted

MOST_KEPT_ROWS, _MOST_KEPT_CELLS = 20_000, 5_000_000
_MOST_WARNINGS = 5
# About this share of rows like the training rows is unfamiliar, and more after a small table.
_USUALLY_UNFAMILIAR, _UNFAMILIAR_BY_CHANCE, _LEAST_MORE_UNFAMILIAR = 0.02, 15, 0.1
# Only the novelty tests can see a change in a column of these kinds.
_UNTESTED_KINDS = "text", "vector", "array", "image"


@dataclass
class Batch:
    """New rows for a `model`, which is a `TableModel` or a `RegressionModel`.

    `predictions` reads the rows. Afterwards, `features` has a random sample of them, or all of a
    batch that is not large. `predicted` has those rows' predictions, with any label as `label`.
    """

    model: Any
    source: Source
    options: dict[str, Any]
    rows: int = 0
    features: pd.DataFrame = field(default_factory=pd.DataFrame)
    predicted: pd.DataFrame = field(default_factory=pd.DataFrame)
    _rng: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))

    @cached_property
    def _reader(self) -> NewRows:
        model = self.model
        return NewRows(model.schema, model.columns, model.target, model.id_column, model.profile)

    def predictions(self, coverage: float, per_class: bool = False) -> Iterator[pd.DataFrame]:
        """Yield the predictions of each part. `predict_table` describes them."""
        check_coverage(coverage)
        self.model._check_per_class(per_class)
        for part in self._reader.parts(self.source, self.options):
            found = self._predict(part, coverage, per_class)
            self._keep(part, found)
            self.rows += len(found)
            yield found.drop(columns="unfamiliar_in")

    def _predict(self, part: Part, coverage: float, per_class: bool) -> pd.DataFrame:
        """Predict some rows. One whose image cannot be read keeps its line, with no prediction."""
        rows = len(part.features)
        features = part.features if part.readable.all() else part.features[part.readable]
        found = self.model._predictions(features, coverage, per_class)
        found = found.join(self.model.familiarity.reasons(features, self.model.schema.kinds))
        found = found.set_axis(np.flatnonzero(part.readable)).reindex(range(rows))
        if "set" in found:
            found["set"] = [names if isinstance(names, list) else [] for names in found["set"]]
        found["unfamiliar"] = found["unfamiliar"].fillna(True).astype(bool)
        found["unfamiliar_reason"] = found["unfamiliar_reason"].fillna("Its image cannot be read.")
        names = {"id": [None] * rows if part.ids is None else part.ids}
        if part.files is not None:
            names["image"] = part.files
        texts = {column: pd.array(cells, dtype=str) for column, cells in names.items()}
        return pd.DataFrame({"row": self.rows + 1 + np.arange(rows), **texts}).join(found)

    def _keep(self, part: Part, found: pd.DataFrame) -> None:
        """Add a part to the sample, which is the rows that drew the lowest random numbers."""
        most = min(MOST_KEPT_ROWS, _MOST_KEPT_CELLS // max(1, part.features.shape[1]))
        found = found.assign(draw=self._rng.random(len(found)))
        if part.labels is not None:
            found["label"] = part.labels.to_numpy(object)
        found, features = found[part.readable], part.features[part.readable]
        if len(self.predicted):
            found = pd.concat([self.predicted, found])
            features = _stacked(self.features, features)
        kept = np.sort(np.argsort(found["draw"].to_numpy())[:most])
        self.predicted = found.take(kept).reset_index(drop=True)
        self.features = features.take(kept).reset_index(drop=True)

    @cached_property
    def findings(self) -> list[Finding]:
        """A finding for each column, once all rows are read. A model without a profile has none."""
        profile = self.model.profile
        if profile is None:
            return []
        findings = compare_columns(profile, self.model.schema, self.features)
        for at, (name, change, _) in enumerate(findings):
            count = int((self.predicted["unfamiliar_in"] == name).sum())
            if (
                not change
                and profile.columns[name].kind in _UNTESTED_KINDS
                and self._is_many(count)
            ):
                share = f"{count / len(self.predicted):.0%}"
                findings[at] = Finding(
                    name, "unfamiliar", f"{share} of its cells are unlike any in training."
                )
        return findings

    @property
    def has_unfamiliar_rows(self) -> bool:
        """Whether clearly more rows are unfamiliar than chance would give."""
        if self.model.profile is None:
            return False
        # Later dates make rows unfamiliar, and every new batch has those.
        dates = [name for name, each in self.model.profile.columns.items() if each.is_calendar]
        found = self.predicted["unfamiliar"] & ~self.predicted["unfamiliar_in"].isin(dates)
        return self._is_many(found.sum())

    @property
    def has_changed(self) -> bool:
        """Whether the rows clearly differ from the training rows."""
        return self.has_unfamiliar_rows or any(each.change for each in self.findings)

    def _is_many(self, unfamiliar: int) -> bool:
        profile = self.model.profile
        singles = sum(
            profile.columns[name].singles
            for name in self.model.familiarity.categories
            if name in profile.columns
        )
        usual = min(
            profile.rows, _USUALLY_UNFAMILIAR * profile.rows + _UNFAMILIAR_BY_CHANCE + singles
        )
        counts = usual, profile.rows, unfamiliar, len(self.predicted)
        return tests_for(profile).share_rose(*counts, _LEAST_MORE_UNFAMILIAR)

    def changed_columns(self) -> list[Finding]:
        """Return the findings that are changes, those in the most important columns first."""
        changed = [each for each in self.findings if each.change]
        return sorted(
            changed, key=lambda each: -(self.model.profile.columns[each.column].importance or 0)
        )

    @property
    def reading_notes(self) -> list[str]:
        """What was odd about the rows as they were read."""
        return self._reader.cautions

    def warnings(self) -> list[BnnoiseWarning]:
        """Return the warnings on how the rows were read, and in brief on how they have changed."""
        found: list[BnnoiseWarning] = [ReadingWarning(note) for note in self.reading_notes]
        changed = self.changed_columns()
        for name, change, description in changed[:_MOST_WARNINGS]:
            # New categories and blanks are faults of reading, which a program may have made errors.
            category = ReadingWarning if change in ("blanks", "categories") else DriftWarning
            found.append(category(f"Column {name!r} has changed. {description}"))
        if len(changed) > _MOST_WARNINGS:
            more = counted(len(changed) - _MOST_WARNINGS, "more column has", "more columns have")
            found.append(DriftWarning(f"{more} changed."))
        if self.has_unfamiliar_rows and not changed:
            share = self.predicted["unfamiliar"].mean()
            found.append(DriftWarning(f"{share:.0%} of the rows are unlike the training rows."))
        return found


def _stacked(earlier: pd.DataFrame, later: pd.DataFrame) -> pd.DataFrame:
    """Join two parts' features, each of which may have met other categories."""
    differing = [
        name for name in later.select_dtypes("category") if earlier[name].dtype != later[name].dtype
    ]
    earlier, later = earlier.copy(deep=False), later.copy(deep=False)
    for name in differing:
        old, new = (
            part[name].cat.remove_unused_categories().cat.categories for part in (earlier, later)
        )
        both = pd.CategoricalDtype(old.union(new, sort=False))
        earlier[name], later[name] = earlier[name].astype(both), later[name].astype(both)
    return pd.concat([earlier, later])
