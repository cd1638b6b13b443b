"""Scoring a batch that has labels, some of which are wrong as the training table's were."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from bnnoise.audit.inputs.class_names import ClassNames
from bnnoise.audit.result import Audit
from bnnoise.audit.run import Inputs
from bnnoise.audit.true_accuracy import audited_coverage
from bnnoise.data.cells.categories import ABSENT, Spellings
from bnnoise.data.cells.numbers import NO_NUMBER, parse_numbers
from bnnoise.data.columns.features import Cells
from bnnoise.data.columns.numeric_target import short_number
from bnnoise.data.dataset import Dataset
from bnnoise.data.notes import quoted
from bnnoise.data.raw_table import caseless
from bnnoise.inference.review.survey import Interval
from bnnoise.model.monitoring.batch import Batch
from bnnoise.model.monitoring.changes import FALSE_ALARMS, Tests
from bnnoise.plural import counted

COVERAGE = 0.9
_FEWEST_AUDITED, _LEAST_LOSS = 50, 0.03


@dataclass(frozen=True)
class Score:
    """The `sentences` on a batch's labels, its `figures` by name, and whether it `passed`."""

    sentences: list[str]
    passed: bool
    figures: dict[str, float] = field(default_factory=dict)
    accuracy: Interval | None = None


def score(batch: Batch, seed: int) -> Score | None:
    """Score the batch's sample, or return `None` if it has no labels."""
    if "label" not in batch.predicted:
        return None
    tests = Tests(FALSE_ALARMS / 2, batch.model.profile.independence)
    if hasattr(batch.model, "classes"):
        return _of_classes(batch, tests, seed)
    return _of_numbers(batch, tests)


def _of_classes(batch: Batch, tests: Tests, seed: int) -> Score | None:
    """Count the agreement with the labels, and let an audit of the batch allow for their noise."""
    model = batch.model
    codes, classes = _coded(batch.predicted["label"], model.classes)
    rows = np.flatnonzero(codes >= 0)
    if not len(rows):
        return None
    labels = codes[rows]
    predicted = np.zeros((len(classes), len(rows)), np.float32)
    predicted[: len(model.classes)] = (
        batch.predicted[[f"p_{name}" for name in model.classes]].take(rows).T
    )
    misses = int((predicted.argmax(0) != labels).sum())
    agreement = 1 - misses / len(rows)
    sentences = [
        f"The model agrees with {agreement:.1%} of the batch's {counted(len(rows), 'label')}, "
        f"right or wrong. In training it was {model.given_accuracy:.1%}."
    ]
    if unknown := classes[len(model.classes) :]:
        sentences.append(f"Some labels are no class of the model's: {quoted(unknown, 5)}.")
    before = (1 - model.given_accuracy) * model.rows
    fell = tests.share_rose(before, model.rows, misses, len(rows), _LEAST_LOSS)
    figures = {"given_accuracy": agreement}
    present = np.unique(labels)
    if len(rows) < _FEWEST_AUDITED or not 2 <= len(present) <= len(rows) / 3:
        return Score(
            [*sentences, "The labels are too few to allow for their noise."], not fell, figures
        )

    dataset = Dataset(
        name="batch",
        features=batch.features.take(rows).reset_index(drop=True),
        kinds=model.schema.kinds,
        labels=np.searchsorted(present, labels),
        classes=tuple(classes[at] for at in present),
        rows=rows + 1,
        target=model.target,
    )
    audit = Inputs(dataset, cells=False).audited(seed=seed, progress=False)
    assert isinstance(audit, Audit)
    # A predicted class that no row is labelled with is never right.
    steps = (present[:, None] != predicted.argmax(0)).astype(np.int8)
    accuracy = Interval(*audited_coverage(audit, predicted[present], steps, 1)[:, 0].tolist())
    sentences.append(
        f"About {audit.noise_rate.estimate:.1%} of those labels are wrong, if the mistakes are "
        f"random. The true accuracy is then {accuracy.estimate:.1%} (95% interval "
        f"{accuracy.low:.1%} to {accuracy.high:.1%}), where {model.accuracy.estimate:.1%} was "
        "expected."
    )
    # Noisier labels lower the agreement too, which is no fault of the model's.
    is_worse = fell and accuracy.estimate < min(
        model.accuracy.low, model.accuracy.estimate - _LEAST_LOSS
    )
    figures |= {"true_accuracy": accuracy.estimate, "noise_rate": audit.noise_rate.estimate}
    return Score(sentences, not is_worse, figures, accuracy)


def _coded(labels: pd.Series, known: tuple[str, ...]) -> tuple[np.ndarray, list[str]]:
    """Return each label's class, with −1 for none, and the classes, the model's own first."""
    cells, names = Spellings.of(labels), ClassNames(known)
    codes, unknown = [], dict[str, int]()
    for text in map(str.strip, cells.texts):
        code = names.find(text)
        if code is None and text not in ABSENT and not NO_NUMBER.fullmatch(caseless(text)):
            code = unknown.setdefault(text, len(known) + len(unknown))
        codes.append(-1 if code is None else code)
    return cells.spread(np.array(codes, int), -1), [*known, *unknown]


def _of_numbers(batch: Batch, tests: Tests) -> Score | None:
    """Count the values outside their intervals, of which gross errors explain a known share."""
    model: Any = batch.model
    cells = Cells.of(Spellings.of(batch.predicted["label"]))
    numbers = parse_numbers(cells.keys, model.target, batch.options.get("decimal"), "point")
    values = cells.spellings.spread(numbers, np.nan)
    if not np.isfinite(values).any():
        return None
    found, values = batch.predicted[np.isfinite(values)], values[np.isfinite(values)]
    misses = int(((values < found["low"]) | (values > found["high"])).sum())
    errors = np.sort((values - found["predicted"].to_numpy()) ** 2)
    gross = 1 - model.card.kept_share
    rmse = float(np.sqrt(errors[: max(1, round(len(errors) * (1 - gross)))].mean()))
    allowed = 1 - COVERAGE * (1 - max(gross, model.noise_rate.estimate))
    sentences = [
        f"The {COVERAGE:.0%} intervals hold {1 - misses / len(values):.1%} of the batch's "
        f"{counted(len(values), 'value')}, right or wrong, where {1 - allowed:.1%} was expected.",
        f"The RMSE is {short_number(rmse, 3)}, where "
        f"{short_number(model.rmse.estimate, 3)} was expected.",
    ]
    if gross:
        sentences.append(
            f"That leaves out the worst {gross:.1%}, the share of gross errors in training."
        )
    fell = tests.share_rose(allowed * model.rows, model.rows, misses, len(values), _LEAST_LOSS)
    return Score(sentences, not fell, {"rmse": rmse, "coverage": 1 - misses / len(values)})
