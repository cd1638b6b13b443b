"""Fitting a classifier on an audited table, and estimating its accuracy on the true labels."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from tqdm import tqdm

from bnnoise.audit.learning import labels_blind_to
from bnnoise.audit.result import Audit
from bnnoise.audit.true_accuracy import ASSUMPTIONS, audited_coverage, basis_of, true_class_chances
from bnnoise.data.dataset import Dataset
from bnnoise.data.encoders.encoder import Encoder
from bnnoise.data.splitting import grouped_positions
from bnnoise.errors import InputError
from bnnoise.inference.cross_fitting import FOLDS, MOST_TRAINING_ROWS, OneClass, fold_numbers
from bnnoise.inference.design_effect import design_effect
from bnnoise.inference.review.row_posterior import WRONG
from bnnoise.inference.review.survey import Interval
from bnnoise.inference.true_accuracy import Z
from bnnoise.methods.any_classifier import as_method, unwrapped
from bnnoise.methods.base import temperature_of
from bnnoise.methods.calibration import calibration_rows, fit_temperature, tempered
from bnnoise.methods.input_shapes import shaped_for
from bnnoise.methods.method import Groups, Rng, fit_with_groups, seeded_clone
from bnnoise.methods.noise_aware import FELL_BACK, NoiseAware
from bnnoise.model.card import ModelCard
from bnnoise.model.conformal import (
    ClassThresholds,
    ConformalSets,
    candidate_thresholds,
    entry_steps,
)
from bnnoise.model.export import export_predictor
from bnnoise.model.predictors import Predictor, Tempered, row_batches
from bnnoise.plural import counted

# The interval is for a set of new rows this large beside the table, as in a split of 80 to 20.
_NEW_ROWS_SHARE = 0.25
_FEWEST_TO_PROBE, _PROBED_SHARE, _MOST_PROBES = 5000, 0.02, 1000


class _Fitted(NamedTuple):
    """A fitted predictor, and its out-of-fold probabilities of shape (classes, rows).

    `gain` is how much more accurate the predictor is known to be than those probabilities.
    """

    predictor: Predictor
    predicted: np.ndarray
    gain: float = 0.0
    temperature: float | None = None
    fell_back: bool = False


def fit_classes(
    audit: Audit, data: Dataset, classifier: Any, rng: Rng, bar: tqdm
) -> dict[str, Any]:
    """Train a classifier, and return the fields that are particular to a `TableModel`."""
    # The audit's corrections add nothing to a method that models random flips itself.
    is_noise_aware = isinstance(unwrapped(classifier), NoiseAware)
    models_flips = is_noise_aware or getattr(classifier, "loss", "") == "flips"
    as_given = models_flips and not audit.reviewed_rows and not audit.crowd
    labels = data.labels if as_given else audit.best_labels
    if len(np.unique(labels)) < 2:
        raise InputError("The corrected labels are all of one class, and a model needs two.")
    fit = _fit_noise_aware if is_noise_aware else _cross_fit
    fitted = fit(classifier, audit, data, labels, rng, bar)
    predictor, predicted, gain, temperature, fell_back = fitted
    thresholds = candidate_thresholds(predicted)
    steps = entry_steps(predicted, thresholds)
    # Step 0 is the predicted class alone, so its coverage is the accuracy.
    coverage = audited_coverage(audit, predicted, steps, len(thresholds) + 1)
    accuracy = Interval(*(coverage[:, 0] + gain).clip(0, 1))
    agrees = predicted.argmax(0) == data.labels
    effective_rows = len(data) / design_effect(agrees.astype(float), data.groups)
    notes = _notes_on_labels(audit, int((labels != data.labels).sum()))
    if temperature is not None:
        notes += (f"Its logits are divided by a temperature of {temperature:.2f}.",)
    if fell_back:
        notes += (FELL_BACK,)
    chances, cautious = (true_class_chances(audit, predicted, each) for each in (False, True))
    return {
        "classes": data.classes,
        "accuracy": _accuracy_on_new_rows(accuracy, effective_rows),
        "given_accuracy": float(agrees.mean()),
        "basis": basis_of(audit),
        "assumption": ASSUMPTIONS[basis_of(audit)],
        "predictor": predictor,
        "sets": ConformalSets(thresholds, _cautious_coverages(coverage, effective_rows)),
        "notes": notes,
        "card": ModelCard.of_classes(data.name, predicted, chances, audit.warnings),
        "class_sets": ClassThresholds.of(predicted, cautious, effective_rows / len(data)),
    }


def _notes_on_labels(audit: Audit, changed: int) -> tuple[str, ...]:
    corrected = counted(changed, "corrected label")
    if audit.reviewed_rows:
        answers = counted(audit.reviewed_rows, "answer")
        return (f"It took the review's {answers} as true, and used {corrected} in all.",)
    return (f"It used {corrected} from the audit.",) if changed else ()


def _seeded(classifier: Any, rng: np.random.Generator) -> Any:
    return seeded_clone(classifier, int(rng.integers(2**31)))


def _fold_labels(
    audit: Audit, labels: np.ndarray, scored: np.ndarray, training: np.ndarray
) -> np.ndarray:
    """Return the `labels` of the `training` rows, less what answers on the `scored` rows taught."""
    if audit.basis != "review":
        return labels
    blind = labels_blind_to(audit, scored)[training]
    # A class that the review has emptied stays empty.
    return np.where(np.isin(blind, labels), blind, labels)


def _fit_noise_aware(
    classifier: Any,
    audit: Audit,
    data: Dataset,
    labels: np.ndarray,
    rng: np.random.Generator,
    bar: tqdm,
) -> _Fitted:
    """Fit `noise_aware`, which cross-fits by itself and so gives out-of-fold predictions.

    The five folds together are right more often than one alone. If the table is large enough for
    that to show, a few probe rows that no fold sees measure the gain, without their labels.
    A temperature is fitted on rows that no fold sees either, and those then serve as the probes.
    """
    model = _seeded(unwrapped(classifier), rng)
    calibrates, model.calibration = model.calibration == "temperature", None
    rows, answers = audit.ledger.answered
    known, probes = np.zeros((2, len(data)), bool)
    known[rows[answers != WRONG]] = True
    if calibrates:
        probes = calibration_rows(labels, data.row_hashes, data.groups, rng)
    elif len(data) >= _FEWEST_TO_PROBE:
        share = min(_PROBED_SHARE, _MOST_PROBES / len(data))
        positions = grouped_positions(np.zeros_like(labels), rng, data.row_hashes, data.groups)
        chosen = ~known & (positions < share)
        # A large group could take too many rows away from the training.
        if chosen.mean() < 2 * share:
            probes = chosen
    used = np.flatnonzero(~probes)
    kept = data.take(used) if probes.any() else data

    def fold_labels(fold_rows: np.ndarray) -> np.ndarray:
        return _fold_labels(audit, labels[used], used[fold_rows], used)

    held_out = model.fit_features(
        kept.features, labels[used], kept.groups, known[used], bar.update, fold_labels
    )
    predicted = np.zeros((len(data.classes), len(data)), np.float32)
    predicted[np.ix_(model.classes_, ~probes)] = held_out
    gain = 0.0
    if probes.any():
        by_fold = [fold.probabilities(data.features[probes]) for fold in model.folds_]
        together = model.combined(np.mean(by_fold, 0))
        alone = [model.combined(each) for each in by_fold]
        predicted[np.ix_(model.classes_, probes)] = alone[0]
        # The folds together give the probability that each single fold's choice is right.
        right_alone = np.take_along_axis(together, np.argmax(alone, axis=1), axis=0)
        gain = float((together.max(0) - right_alone).mean())
    predictor, temperature = export_predictor(model, None, len(data.classes)), None
    if calibrates:
        samples = predictor.sample(data.features[probes])[:, model.classes_].mT
        codes = np.searchsorted(model.classes_, labels[probes])
        temperature = fit_temperature(samples, codes, flips=model.flips_)
        predictor = Tempered(predictor, temperature)
        predicted = tempered(predicted, temperature, axis=0)
    return _Fitted(predictor, predicted, gain, temperature, model.fell_back_)


def _cross_fit(
    classifier: Any,
    audit: Audit,
    data: Dataset,
    labels: np.ndarray,
    rng: np.random.Generator,
    bar: tqdm,
) -> _Fitted:
    """Predict each row with a model that never saw it, and then fit a model on all rows."""
    classes = len(data.classes)

    def train(
        features: pd.DataFrame, y: np.ndarray, groups: Groups
    ) -> tuple[Predictor, float | None]:
        """Return a fitted predictor, and its temperature if it has one."""
        encoder = Encoder()
        X = shaped_for(classifier, encoder.fit_transform(features, y), encoder.input_shape_)
        if len(np.unique(y)) > 1:
            model = _seeded(as_method(classifier), rng)
            fit_with_groups(model, X, y, groups)
        else:
            model = OneClass(y[0])
        bar.update()
        temperature = temperature_of(model) or temperature_of(unwrapped(model))
        return export_predictor(model, encoder, classes), temperature

    folds = fold_numbers(labels, rng, data.row_hashes, data.groups)
    predicted = np.zeros((classes, len(data)), np.float32)
    for fold in np.unique(folds):
        others = rng.permutation(np.flatnonzero(folds != fold))[:MOST_TRAINING_ROWS]
        groups = None if data.groups is None else data.groups[others]
        own = np.flatnonzero(folds == fold)
        y = _fold_labels(audit, labels[others], own, others)
        predictor, _ = train(data.features.take(others), y, groups)
        for batch in row_batches(len(own), classes, data.features.shape[1]):
            predicted[:, own[batch]] = predictor.sample(data.features.take(own[batch])).mean(0)
    predictor, temperature = train(data.features, labels, data.groups)
    return _Fitted(predictor, predicted, temperature=temperature)


def _accuracy_on_new_rows(of_folds: Interval, rows: float) -> Interval:
    """Widen the interval of the folds' accuracy on the table, so that it applies to new rows.

    The table and the new rows are both samples, which adds sampling error. The final model also has
    more training rows than a fold's, so its errors may be fewer, by up to the square root of that
    ratio. `rows` is the table's effective sample size.
    """
    estimate, low, high = of_folds
    smoothed = (estimate * rows + 1) / (rows + 2)
    sampling_error = Z * np.sqrt(smoothed * (1 - smoothed) / rows * (1 + 1 / _NEW_ROWS_SHARE))
    possible_gain = (1 - estimate) * (1 - np.sqrt(1 - 1 / FOLDS))
    down, up = np.hypot([estimate - low, high - estimate], sampling_error)
    widened = np.clip([estimate, estimate - down, estimate + up + possible_gain], 0, 1)
    return Interval(*widened.tolist())


def _cautious_coverages(coverage: np.ndarray, rows: float) -> np.ndarray:
    """Return each step's coverage, one standard deviation below its estimate.

    `coverage` has the estimates, lower bounds and upper bounds, of shape (3, steps). The factor
    `rows / (rows + 1)` is conformal prediction's allowance for the new row. No step is credited
    with more than a later one.
    """
    estimate, low, _ = coverage
    cautious = (estimate - (estimate - low) / Z) * rows / (rows + 1)
    return np.minimum.accumulate(cautious[::-1])[::-1].copy()
