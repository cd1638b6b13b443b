"""What `bnnoise predict` says of its predictions. They are counted as they pass, part by part."""

import json
from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from bnnoise.data.columns.numeric_target import short_number
from bnnoise.data.notes import abridge
from bnnoise.plural import counted

_NO_PROMISE = (
    "These rows clearly differ from the training rows, so no accuracy or coverage can be promised. "
    "`bnnoise check` gives the details."
)


class ClassTally:
    """The predictions of a `TableModel`."""

    def __init__(self, model: Any) -> None:
        self._model, self._classes, self._unsure = model, Counter[str](), 0

    def add(self, found: pd.DataFrame) -> None:
        """Count some rows that have a prediction."""
        self._classes.update(found["predicted"].value_counts().to_dict())
        self._unsure += sum(len(names) > 1 for names in found["set"])

    def for_file(self, found: pd.DataFrame) -> pd.DataFrame:
        """Return predictions as the file has them."""
        sets = [json.dumps(names, ensure_ascii=False) for names in found["set"]]
        return found.assign(set=sets).round(6)

    def summary(self, coverage: float, per_class: bool, has_changed: bool) -> str:
        """Say what was predicted, and how far to trust it."""
        counts = [f"{name} {count:,}" for name, count in self._classes.most_common()]
        accuracy, low, high = self._model.accuracy
        whichever = ", whichever it is" if per_class else ""
        promise = (
            f"On rows like the training rows, expect {100 * coverage:g}% of the prediction sets to "
            f"contain the true class{whichever}, and a true accuracy "
            f"of {accuracy:.1%} (95% interval {low:.1%} to {high:.1%}).\n{self._model.assumption}"
        )
        return (
            f"Predicted {counted(self._classes.total(), 'row')}: {abridge(counts, 10)}.\n"
            f"{_NO_PROMISE if has_changed else promise}\n"
            f"Rows with several classes in their prediction set: {self._unsure:,}."
        )


class NumberTally:
    """The predictions of a `RegressionModel`."""

    def __init__(self, model: Any) -> None:
        self._model, self._rows, self._widths = model, 0, 0.0
        self._least, self._most = np.inf, -np.inf

    def add(self, found: pd.DataFrame) -> None:
        """Count some rows that have a prediction."""
        values = found["predicted"].to_numpy()
        self._rows += len(found)
        self._widths += (found["high"] - found["low"]).sum()
        self._least, self._most = values.min(initial=self._least), values.max(initial=self._most)

    def for_file(self, found: pd.DataFrame) -> pd.DataFrame:
        """Return predictions with enough decimals for the target's unit, however small it is."""
        size = np.log10(self._model.rmse.estimate or 1.0)
        return found.round(max(0, 4 - int(np.floor(size))))

    def summary(self, coverage: float, per_class: bool, has_changed: bool) -> str:
        """Say what was predicted, and how far to trust it."""
        rmse = short_number(self._model.rmse.estimate, 3)
        widths = f"The intervals are {short_number(self._widths / self._rows, 3)} wide on average."
        if np.isinf(self._widths):
            widths = "The table had too few rows for that coverage, so the intervals have no end."
        promise = (
            f"On rows like the training rows, expect {100 * coverage:g}% of the intervals to "
            f"contain the true value, and an RMSE of about {rmse}.\n{self._model.assumption}"
        )
        return (
            f"Predicted {counted(self._rows, 'row')}, from {short_number(self._least)} to "
            f"{short_number(self._most)}.\n{_NO_PROMISE if has_changed else promise}\n{widths}"
        )
