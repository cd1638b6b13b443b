"""A random sample of rows for a person to check, and what the answers prove by themselves."""

from bisect import bisect_left
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import hypergeom

from bnnoise.data.dataset import Dataset
from bnnoise.data.reading.categories import Spellings, label_key
from bnnoise.data.reading.options import ReadOptions
from bnnoise.data.reading.sources import read_source
from bnnoise.errors import InputError, suggestion
from bnnoise.inference.flips import Observations

ANSWER = "true_label"
_FEWEST_SAMPLED = 5
_LEAST_ANSWERED = 0.9


@dataclass(frozen=True)
class SampleInterval:
    """From the random sample alone: exact, and free of any model."""

    rows: int
    wrong: int
    estimate: float
    low: float
    high: float


def sample_sheet(dataset: Dataset, chosen: np.ndarray) -> pd.DataFrame:
    """It shows the features but no suggestion, so that the model does not lead the answers."""
    sheet = identify(dataset, chosen).assign(**{ANSWER: ""})
    for name, column in dataset.features.take(chosen).reset_index(drop=True).items():
        if dataset.kinds.get(name) == "date":
            column = pd.to_datetime((column * 86400).round(), unit="s")
        taken = name.casefold() in ("row", "id", "given", ANSWER)
        sheet[f"{name} (feature)" if taken else name] = column
    return sheet


def identify(dataset: Dataset, chosen: np.ndarray) -> pd.DataFrame:
    rows = pd.DataFrame({"row": dataset.rows[chosen]})
    if dataset.ids is not None:
        rows["id"] = dataset.ids[chosen]
    return rows.assign(given=pd.Categorical.from_codes(dataset.labels[chosen], dataset.classes))


def read_answers(source: str | Path | pd.DataFrame, dataset: Dataset) -> np.ndarray:
    """A mask, by class and row, of the true classes that the answers leave possible."""
    try:
        return _allowed(answer_columns(source), dataset)
    except InputError as error:
        name = "reviewed" if isinstance(source, pd.DataFrame) else source
        raise InputError(f"{name}: {error}") from None


def answer_columns(source: str | Path | pd.DataFrame) -> dict[str, list[str]]:
    table = read_source(source, ReadOptions(target="row", header=True))
    columns = {}
    for name in ("row", ANSWER, "given"):
        if name != "given" or name in table.columns:
            columns[name] = list(Spellings.of(table.columns[table.find(name)]).cells())
    return columns


def _allowed(columns: dict[str, list[str]], dataset: Dataset) -> np.ndarray:
    # Letter case counts only where it tells classes apart.
    keep_case = len(set(map(label_key, dataset.classes))) < len(dataset.classes)
    class_key = partial(label_key, keep_case=keep_case)
    classes = {class_key(name): index for index, name in enumerate(dataset.classes)}
    # The apostrophe that guards a spreadsheet's cell may come back.
    classes = {f"'{key}": index for key, index in classes.items()} | classes
    allowed = np.ones((len(dataset.classes), len(dataset)), bool)
    for line, (row, answer) in enumerate(zip(columns["row"], columns[ANSWER], strict=True)):
        key = class_key(answer) if class_key(answer) in classes else label_key(answer)
        if key in ("", "?"):
            continue
        number = int(label_key(row)) if label_key(row).isdecimal() else 0
        place = min(int(np.searchsorted(dataset.rows, number)), len(dataset) - 1)
        if dataset.rows[place] != number:
            raise InputError(f"Row {row!r} is not among the audited rows. Is it the same table?")
        label = dataset.labels[place]
        if "given" in columns and classes.get(class_key(columns["given"][line])) != label:
            raise InputError(
                f"Row {row} is labelled {columns['given'][line]!r} here, but "
                f"{dataset.classes[label]!r} in the table. Audit the table that the sample is from."
            )
        if class_key(answer) not in classes and key not in ("ok", "wrong"):
            hint = suggestion(answer, [*dataset.classes, "ok", "wrong"])
            raise InputError(f"Row {row} has the answer {answer!r}, which is no class. {hint}")
        named = np.arange(len(allowed)) == classes.get(key, label)
        allowed[:, place] &= ~named if key == "wrong" and key not in classes else named
        if not allowed[:, place].any():
            raise InputError(f"Row {row} has two answers that disagree. Keep one.")
    if allowed.all():
        raise InputError(f"No row has an answer. Under {ANSWER}, write its class, ok or wrong.")
    return allowed


def sample_interval(
    allowed: np.ndarray, labels: np.ndarray, order: np.ndarray
) -> SampleInterval | None:
    """Uses the start of the random order, as far as nearly all of it is answered.

    Rows checked for being suspect would bias it. Skipped rows could be either, so they widen it.
    """
    answered = ~Observations(labels, allowed).unreviewed[order]
    complete = answered & (answered.cumsum() >= _LEAST_ANSWERED * np.arange(1, len(order) + 1))
    size = int(np.flatnonzero(complete).max(initial=-1)) + 1
    if size < _FEWEST_SAMPLED:
        return None
    wrong, rows = int((~allowed[labels[order], order])[:size].sum()), int(answered[:size].sum())
    total, at_most = len(labels), wrong + size - rows
    counts = range(total + 1)
    low = bisect_left(counts, True, key=lambda n: hypergeom.sf(wrong - 1, total, n, size) > 0.025)
    high = bisect_left(counts, True, key=lambda n: hypergeom.cdf(at_most, total, n, size) <= 0.025)
    return SampleInterval(rows, wrong, wrong / rows, low / total, (high - 1) / total)
