"""Fitting a model on an audited table, and estimating its accuracy on the true labels."""

from dataclasses import replace
from pkgutil import resolve_name
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from tqdm import tqdm

from bnnoise.audit.learning import labels_blind_to
from bnnoise.audit.result import Audit
from bnnoise.audit.run import audit_labels
from bnnoise.audit.true_accuracy import ASSUMPTIONS, audited_coverage, basis_of
from bnnoise.data.columns.arrays import shape_text
from bnnoise.data.dataset import Dataset
from bnnoise.data.encoders.encoder import Encoder
from bnnoise.data.io.sources import Source
from bnnoise.data.read_options import Column
from bnnoise.data.schema import Schema
from bnnoise.data.splitting import grouped_positions
from bnnoise.errors import InputError, suggestion
from bnnoise.inference.cross_fitting import FOLDS, MOST_TRAINING_ROWS, OneClass, fold_numbers
from bnnoise.inference.design_effect import design_effect
from bnnoise.inference.review.row_posterior import WRONG
from bnnoise.inference.review.survey import Interval
from bnnoise.inference.true_accuracy import Z
from bnnoise.methods.any_classifier import as_method, unwrapped
from bnnoise.methods.base import is_classifier, temperature_of
from bnnoise.methods.calibration import calibration_rows, fit_temperature, tempered
from bnnoise.methods.config_files import method_targets
from bnnoise.methods.input_shapes import shaped_for
from bnnoise.methods.method import Groups, fit_with_groups, seeded_clone
from bnnoise.methods.noise_aware import NoiseAware
from bnnoise.model.conformal import ConformalSets, candidate_thresholds, entry_steps
from bnnoise.model.export import export_predictor
from bnnoise.model.novelty import NoveltyDetector
from bnnoise.model.pixels import learns_from_pixels, with_pixels
from bnnoise.model.predictors import Predictor, Tempered, row_batches
from bnnoise.model.table_model import TableModel
from bnnoise.model.trial import warn_of_unnamed_network
from bnnoise.parallel import allow_workers, one_thread
from bnnoise.plural import counted

# Mixed into the seed, this keeps the fit's random numbers apart from the audit's.
_OWN_STREAM = 0xF17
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


def fit_table(
    table: Source | Dataset | Audit = None,
    target: Column | None = None,
    method: Any = "noise_aware",
    *,
    seed: int = 0,
    progress: bool | None = None,
    workers: int | None = 1,
    **options: Any,
) -> TableModel:
    """Train a classifier on a table with noisy labels, and estimate its true accuracy.

    The table is first audited, as by `audit_labels`, and the method is then trained on the
    corrected labels. `noise_aware` and methods with `loss="flips"` model label flips themselves, so
    without a review or annotators they are trained on the given labels. Nothing is written to disk
    until you call the model's `save`.

    Without a review, the estimated accuracy assumes that the mistakes are random. To do without
    that assumption, review an audit first, and pass that audit as `table`.

    Images are embedded by a pretrained model, for the audit and for the method. A method that has a
    `network` learns from their pixels instead, unless you name an `embedder` or pass a `Dataset`.

    Wherever an option takes a column, give the column's name or its position, counted from 1.
    An option that takes a list of columns also takes a single column.

    Parameters
    ----------
    table : str, Path, DataFrame, array, Dataset or Audit, default=None
        The table: any source that `load_table` reads, or a `Dataset` that it returned. With `None`
        and no `answers`, the bundled Mushroom data set is read. An `Audit` is used as it is, with
        its review, and of the Other Parameters only `reviewed`, `reviewer` and a network's
        `image_size` are then accepted.
    target : str or int, default=None
        The column of labels. It is needed unless annotations are given, or the source names
        one, as `sklearn:iris` does.
    method : str or classifier, default='noise_aware'
        The name of a bundled method, which then has its default settings: `"noise_aware"` (see
        `NoiseAware`), `"stack"`, `"boosting"`, `"mlp"`, `"coteaching"`, `"mcd"`, `"bbb"`,
        `"laplace"`, `"ensemble"`, `"swag"`, `"sgmcmc"`, `"hypernet"`, `"vi"`, `"vi_fullrank"`,
        `"vi_hierarchical"` or `"nuts"`. It can also be an instance of any scikit-learn classifier,
        such as `MCDropout(dropout=0.5)` or `MCDropout(network=CNN)`. Copies of it are fitted.
    seed : int, default=0
        The seed of the audit and of the training, from 0 up.
    progress : bool, default=None
        Whether to show a progress bar. With `None`, it is shown on a terminal.
    workers : int or None, default=1
        The number of processes that fit the folds of a large table, in the audit and in
        `noise_aware`. With `None`, there is one for each core, as far as memory allows.
    **options
        The options of the audit and of `load_table`, which are listed under Other Parameters.

    Returns
    -------
    TableModel
        The fitted model. Its `accuracy` is the estimate, and its `predict_table` predicts new rows.

    Other Parameters
    ----------------
    reviewed : str, Path, DataFrame or list of them, default=None
        Review sheets whose column `true_label` has been filled in. Their answers are taken as true.
    reviewer : str, default=None
        Who gave the answers in `reviewed`, where a sheet does not say.
    previous : Audit, str or Path, default=None
        An audit of an earlier version of this table, or its folder, whose review goes on.
    answers : str, Path or DataFrame, or a list of them, default=None
        Annotators' labels for the table's rows: either a line for each annotation, with the columns
        `row` (or `id`), `annotator` and `label`, or a line for each row, with a column for each
        annotator. Rows without a label of their own take the annotators' consensus.
    probabilities : array, DataFrame, str, Path, list of str or classifier, default=None
        Your own model for the audit, in place of the built-in ones. Give its out-of-sample
        probabilities, with a line for each row and a column for each class, or the names of the
        table's columns that hold them. A scikit-learn classifier is cross-fitted.
    sample_size : int, default=200
        The number of rows in the audit's random sample. It matters here only if `reviewed` is an
        earlier audit's `sample`, and must then be what that audit had.
    task : {'classification', 'regression'}, default=None
        Whether the target holds classes or numbers. With `None`, it holds classes unless it has too
        many different numbers for that. `Dataset.describe` says which was chosen, and why.
    id : str or int, default=None
        The column that names the rows, in results and in other files. It is not a feature.
    group : str or int, default=None
        The column whose equal values mark rows that belong together, such as one patient's. A
        group's rows stay in one fold, and on one side of a split. It is not a feature.
    annotator : str or int, default=None
        The column that says who gave each row's label. Together with `id`, lines that share an id
        are read as annotations of one row.
    answer_columns : list of str or int, default=()
        The table's columns that hold annotations, one column for each annotator.
    drop : list of str or int, default=()
        The columns to leave out of the features.
    keep : list of str or int, default=()
        The columns to use as features although they would be set aside, as ids are.
    categorical : list of str or int, default=()
        The columns to read as categories, such as those whose numbers are codes. Name the target
        here if its classes look like a continuous quantity.
    text : list of str or int, default=()
        The columns to read as free text, where they would be taken for something else.
    keep_case : bool, default=False
        Whether labels and categories that differ only in letter case stay apart.
    image : str or int, default=None
        The column that holds the paths of images.
    image_folder : str or Path, default=None
        The folder at which relative paths start. With `None`, it is that of the table's file.
    image_size : int, default=None
        The side of the square to which images are resized where their pixels are the features.
        With `None`, small images of one size keep it, and others are reduced to 32, or to 64
        for a network.
    embedder : str, default=None
        The name or folder of a pretrained model, which needs `pip install 'bnnoise[embedder]'`.
        A sentence-transformers model adds embeddings of the text columns to the features. If the
        table has images, name an image model, whose embeddings replace the pixels. With `None`,
        that is `"facebook/dinov2-small"`, except for small grey images. `"pixels"` uses no model.
    device : str, default=None
        Where the embedder runs, such as `"cuda"`. With `None`, it runs on the CPU.
    header : bool, default=None
        Whether the table's first line holds the columns' names. With `None`, this is detected.
    sheet : str or int, default=None
        The workbook's sheet, by name or by position from 1. With `None`, the first visible sheet
        that holds the target and is more than a cover page is read.
    encoding : str, default='utf-8'
        The encoding of a text file, such as `"cp1252"` or `"utf-16"`.
    delimiter : str, default=None
        The character that separates a text file's columns. With `None`, it is detected.
    decimal : {'point', 'comma'}, default=None
        The decimal mark. With `None`, it is detected, and an ambiguous number such as 1,234 raises
        an error if nothing else in the file settles it.
    day_first : bool, default=None
        Whether the day comes before the month in a date such as 01/02/2024. With `None`, this is
        detected, and an ambiguous column raises an error.

    Raises
    ------
    InputError
        If the table cannot be read or has no features, or if the method or an option is not valid.

    See Also
    --------
    audit_labels : Estimate how many labels are wrong, and which.
    load_model : Load a saved model.

    Examples
    --------
    Move every tenth label of the iris table to another class, and fit a model. Its estimated true
    accuracy is well above its agreement with the noisy labels.

    >>> from sklearn.datasets import load_iris
    >>> from bnnoise import fit_table, load_model
    >>> table = load_iris(as_frame=True).frame
    >>> table.loc[::10, "target"] = (table.loc[::10, "target"] + 1) % 3
    >>> model = fit_table(table, target="target")
    >>> round(model.accuracy.estimate, 2), round(model.given_accuracy, 2)
    (0.96, 0.87)

    Save the model, load it again, and predict three rows. Classes come back as text, even if your
    labels were numbers.

    >>> files = model.save("model")
    >>> rows = table.drop(columns="target").iloc[[1, 51, 101]]
    >>> load_model("model").predict_table(rows)["predicted"].tolist()
    ['0', '1', '2']
    """
    name, classifier = resolve_method(method)
    warn_of_unnamed_network(classifier)
    of_pixels = learns_from_pixels(classifier, options) and not isinstance(table, Dataset)
    image_size = options.pop("image_size", None) if of_pixels else None
    if isinstance(table, Audit):
        audit = _checked_audit(table, target, **options)
    else:
        options |= {"seed": seed, "progress": progress, "workers": workers}
        audit = audit_labels(table, target, **options)
    inputs = with_pixels(audit.dataset, image_size) if of_pixels else None
    with allow_workers(workers):
        return fit_audited(audit, name, classifier, seed, progress, inputs)


def _checked_audit(
    audit: Audit,
    /,
    target: Column | None,
    reviewed: Any = None,
    reviewer: str | None = None,
    **unused: Any,
) -> Audit:
    """Refuse arguments that come too late for a finished audit, and add any new answers."""
    if unused:
        raise InputError(f"This table was audited already. Pass {min(unused)} to audit_labels.")
    if target is not None and str(target).casefold() != audit.dataset.target.casefold():
        raise InputError(f"The audit is of {audit.dataset.target!r}, not of {target!r}.")
    return audit if reviewed is None else audit.with_answers(reviewed, reviewer=reviewer)


def resolve_method(method: Any) -> tuple[str, Any]:
    """Return the name and the classifier for a method that is given as either.

    A method that is given by name has its class's defaults, which are those of `protocol=fair`.
    """
    targets = method_targets()
    if isinstance(method, str):
        if method not in targets:
            raise InputError(f"There is no method {method!r}. {suggestion(method, targets)}")
        return method, resolve_name(targets[method])()
    if not is_classifier(method):
        raise InputError("The method must be a name, or an instance of a scikit-learn classifier.")
    if hasattr(method, "check_settings"):
        method.check_settings()
    names = {target: name for name, target in targets.items()}
    kind = type(method)
    return names.get(f"{kind.__module__}.{kind.__name__}", kind.__name__), method


def check_features(dataset: Dataset) -> None:
    """Refuse a table that has labels but no features."""
    if not dataset.kinds:
        raise InputError("The table has no features, so a model has nothing to predict from.")


def fit_audited(
    audit: Audit,
    name: str,
    classifier: Any,
    seed: int = 0,
    progress: bool | None = None,
    inputs: Dataset | None = None,
) -> TableModel:
    """Train a classifier on an audit's table, and calibrate its accuracy and prediction sets.

    `inputs` has the audit's rows with other features to learn from, such as pixels.
    """
    if seed < 0:
        raise InputError("The seed must be at least 0.")
    data = audit.dataset
    if inputs is not None:
        data = replace(data, features=inputs.features, schema=inputs.schema)
    rng = np.random.default_rng([seed, _OWN_STREAM])
    check_features(data)
    # The audit's corrections add nothing to a method that models random flips itself.
    is_noise_aware = isinstance(unwrapped(classifier), NoiseAware)
    models_flips = is_noise_aware or getattr(classifier, "loss", "") == "flips"
    as_given = models_flips and not audit.reviewed_rows and not audit.crowd
    labels = data.labels if as_given else audit.best_labels
    if len(np.unique(labels)) < 2:
        raise InputError("The corrected labels are all of one class, and a model needs two.")
    hidden = None if progress is None else not progress
    fit = _fit_noise_aware if is_noise_aware else _cross_fit
    bar = tqdm(total=FOLDS + 1, desc=f"Fitting {name}", disable=hidden, leave=False)
    with bar, one_thread():
        predictor, predicted, gain, temperature = fit(classifier, audit, data, labels, rng, bar)
        familiarity = NoveltyDetector.of(data.features, rng)
    thresholds = candidate_thresholds(predicted)
    steps = entry_steps(predicted, thresholds)
    # Step 0 is the predicted class alone, so its coverage is the accuracy.
    coverage = audited_coverage(audit, predicted, steps, len(thresholds) + 1)
    accuracy = Interval(*(coverage[:, 0] + gain).clip(0, 1))
    agrees = predicted.argmax(0) == data.labels
    effective_rows = len(data) / design_effect(agrees.astype(float), data.groups)
    return TableModel(
        method=name,
        target=data.target,
        classes=data.classes,
        rows=len(data),
        accuracy=_accuracy_on_new_rows(accuracy, effective_rows),
        given_accuracy=float(agrees.mean()),
        noise_rate=Interval(*map(float, audit.noise_rate)),
        basis=basis_of(audit),
        assumption=ASSUMPTIONS[basis_of(audit)],
        schema=data.schema or _schema_of(data),
        columns=tuple(audit.original.frame),
        id_column=data.row_names.id_column if data.row_names else None,
        predictor=predictor,
        sets=ConformalSets(thresholds, _cautious_coverages(coverage, effective_rows)),
        familiarity=familiarity,
        notes=_notes_on_labels(audit, int((labels != data.labels).sum()))
        + _notes_on_model(data, temperature),
    )


def _schema_of(data: Dataset) -> Schema:
    """Infer a schema for a dataset that lacks one. Its parsed dates cannot be traced back."""
    if any(kind in ("date", "mixed") for kind in data.kinds.values()):
        raise InputError("This audit does not say how its table was read. Run it again.")
    return Encoder().read(data.features)[0]


def _notes_on_labels(audit: Audit, changed: int) -> tuple[str, ...]:
    corrected = counted(changed, "corrected label")
    if audit.reviewed_rows:
        answers = counted(audit.reviewed_rows, "answer")
        return (f"It took the review's {answers} as true, and used {corrected} in all.",)
    return (f"It used {corrected} from the audit.",) if changed else ()


def _notes_on_model(data: Dataset, temperature: float | None) -> tuple[str, ...]:
    notes = []
    if data.schema and data.schema.image_column:
        reading = data.schema.readings[data.schema.image_column]
        if reading.shape:
            notes.append(f"It sees each image as {shape_text(reading.shape)} pixels.")
        else:
            notes.append(f"It sees each image as {reading.embedder} embeds it.")
    if temperature is not None:
        notes.append(f"Its logits are divided by a temperature of {temperature:.2f}.")
    return tuple(notes)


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
        together = model.posterior_.true_class(np.mean(by_fold, 0), None)
        alone = [model.posterior_.true_class(each, None) for each in by_fold]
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
    return _Fitted(predictor, predicted, gain, temperature)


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
