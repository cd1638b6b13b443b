"""`BatchCheck`, the result of comparing a new batch with a model's training table."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from bnnoise.data.columns.numeric_target import short_number
from bnnoise.data.io.sources import source_file, source_name
from bnnoise.inference.review.survey import Interval
from bnnoise.model.card import QUANTILES
from bnnoise.model.monitoring.batch import Batch
from bnnoise.model.monitoring.scoring import score
from bnnoise.output import folders
from bnnoise.output.text import json_records, to_csv
from bnnoise.plural import counted

_LISTED_COLUMNS, _LISTED_MOVES, _LEAST_MOVE = 10, 3, 0.03
# With fewer rows than this, only a gross change can show.
_FEW_ROWS = 100


@dataclass(frozen=True, eq=False, repr=False)
class BatchCheck:
    """How a new batch differs from a model's training table, and whether it passes.

    A model's `check` returns one. Print it for a summary.

    Attributes
    ----------
    columns : DataFrame
        A line for each feature, the changed ones first and then by importance. The columns are
        `column`, `changed` (a boolean), `description`, `change` (`"unit"`, `"blanks"`,
        `"categories"`, `"range"`, `"shift"`, `"unfamiliar"` or empty) and `importance`: how far the
        predictions move if the column is shuffled, which is NaN where that was not measured.
    predictions : DataFrame
        How the predictions moved, with the columns `training` and `batch`. A line has the share of
        the rows that get a class, or for a numeric target a quantile of the predicted values.
    accuracy : Interval or None
        The accuracy on the batch's true labels with its 95% interval, if it has 50 labels or more.
    failures : list of str
        A sentence for each reason why the batch fails.
    scores : list of str
        Sentences on how the model does against the batch's labels, if it has any.
    notes : list of str
        What was odd about the rows as they were read.
    figures : dict of float
        The figures that are logged in MLflow, by name.
    name : str
        The batch's name.
    rows : int
        The number of its rows.
    source : Path or None
        The file that was read, if there was one.
    """

    columns: pd.DataFrame
    predictions: pd.DataFrame
    accuracy: Interval | None
    failures: list[str]
    scores: list[str]
    notes: list[str]
    figures: dict[str, float]
    name: str
    rows: int
    source: Path | None

    @classmethod
    def of(cls, batch: Batch, seed: int) -> Self:
        """Internal. Judge a batch that has been predicted.

        Parameters
        ----------
        batch : Batch
            The batch.
        seed : int
            The seed of the audit of its labels.

        Returns
        -------
        BatchCheck
            The result.
        """
        scored, changed = score(batch, seed), batch.changed_columns()
        unfamiliar = float(batch.predicted["unfamiliar"].mean())
        failures = (
            [f"{counted(len(changed), 'column has', 'columns have')} changed."] if changed else []
        )
        if batch.has_unfamiliar_rows:
            failures.append(f"{unfamiliar:.0%} of the rows are unlike the training rows.")
        if scored and not scored.passed:
            failures.append("The labels show that the model does worse than it did.")
        notes = list(batch.reading_notes)
        if len(batch.predicted) < _FEW_ROWS:
            notes.append(
                f"In {counted(len(batch.predicted), 'row')}, only a gross change can show."
            )
        elif len(batch.predicted) < batch.rows:
            notes.append(f"The comparison rests on {len(batch.predicted):,} of the rows.")
        figures = {
            "passed": float(not failures),
            "rows": batch.rows,
            "changed_columns": len(changed),
        }
        return cls(
            columns=_columns(batch),
            predictions=_predictions(batch),
            accuracy=scored.accuracy if scored else None,
            failures=failures,
            scores=scored.sentences if scored else [],
            notes=notes,
            figures=figures | {"unfamiliar": unfamiliar} | (scored.figures if scored else {}),
            name=source_name(batch.source),
            rows=batch.rows,
            source=source_file(batch.source),
        )

    @property
    def passed(self) -> bool:
        """Whether the batch is like the training table.

        It fails if a column has changed, if many rows are unfamiliar, or if its labels show that
        the model has become worse.
        """
        return not self.failures

    @property
    def headline(self) -> str:
        """The sentence of `summary` that says whether the batch passes."""
        if self.passed:
            return f"Passed. No change shows in {counted(self.rows, 'row')}."
        return " ".join(["Failed.", *self.failures])

    def summary(self) -> str:
        """Describe the findings in plain words.

        Returns
        -------
        str
            The text that `bnnoise check` prints, and that `print` shows.
        """
        changed, lines = self.columns[self.columns["changed"]], [self.headline]
        places = self.columns["importance"].rank(ascending=False, method="min")
        for each in changed.head(_LISTED_COLUMNS).itertuples():
            line = f"  {each.column}: {each.description}"
            if not np.isnan(each.importance):
                line += f" In importance it is number {places[each.Index]:.0f} of {len(places)}."
            lines.append(line)
        if len(changed) > _LISTED_COLUMNS:
            lines.append(f"  and {counted(len(changed) - _LISTED_COLUMNS, 'more column')}")
        lines += [self._moves(), *self.scores, *(f"Note: {note}" for note in self.notes)]
        return "\n".join(lines)

    def _moves(self) -> str:
        before, now = self.predictions["training"], self.predictions["batch"]
        if self.predictions.index.name != "class":
            medians = short_number(now["median"]), short_number(before["median"])
            return f"The median prediction is {medians[0]}, against {medians[1]} in training."
        moves = (now - before).abs().nlargest(_LISTED_MOVES)
        moved = [
            f"{name} from {before[name]:.0%} to {now[name]:.0%}"
            for name in moves[moves >= _LEAST_MOVE].index
        ]
        if not moved:
            return "Each class is predicted about as often as in training."
        return f"The shares of the predicted classes moved: {', '.join(moved)}."

    def to_dict(self) -> dict[str, Any]:
        """Return the findings as plain values.

        Returns
        -------
        dict
            The content of check.json: `passed`, `columns`, `predictions`, `failures`, `notes` and
            `figures`, as the members of the same names.
        """
        return {
            "format": 1,
            "batch": self.name,
            "passed": self.passed,
            "failures": self.failures,
            "columns": json_records(self.columns),
            "predictions": self.predictions.to_dict("index"),
            "figures": self.figures,
            "notes": self.notes,
        }

    def save(self, folder: str | Path = "check") -> dict[str, bytes]:
        """Write report.html, check.json and columns.csv. A file of yours is kept.

        Parameters
        ----------
        folder : str or Path, default='check'
            The folder to write to. It is made if it does not exist.

        Returns
        -------
        dict of str to bytes
            The content of each file, by the name that it got.

        Raises
        ------
        InputError
            If the folder cannot be written, or holds a model or an audit.
        """
        # Imported here because pages need matplotlib, which is slow to load.
        from bnnoise.output.page import render

        folders.check_page_is_free(Path(folder), "check.json")
        files = {
            "report.html": render("check.html", check=self),
            "check.json": json.dumps(self.to_dict(), indent=2, ensure_ascii=False).encode(),
            "columns.csv": to_csv(self.columns.round(4)),
        }
        return folders.save_files(Path(folder), files, spared=self.source)

    def __repr__(self) -> str:
        return self.summary()


def _columns(batch: Batch) -> pd.DataFrame:
    lines = pd.DataFrame(batch.findings)
    importances = [column.importance for column in batch.model.profile.columns.values()]
    lines = lines.assign(changed=lines["change"] != "", importance=np.array(importances, float))
    lines = lines.sort_values(["changed", "importance"], ascending=False, ignore_index=True)
    return lines[["column", "changed", "description", "change", "importance"]]


def _predictions(batch: Batch) -> pd.DataFrame:
    model, predicted = batch.model, batch.predicted["predicted"]
    if hasattr(model, "classes"):
        index = pd.Index(model.classes, name="class")
        now = predicted.value_counts(normalize=True).reindex(index, fill_value=0).to_numpy()
    else:
        index = pd.Index(list(QUANTILES), name="quantile")
        now = predicted.quantile(list(QUANTILES.values())).to_numpy()
    return pd.DataFrame({"training": model.card.predictions, "batch": now}, index)
