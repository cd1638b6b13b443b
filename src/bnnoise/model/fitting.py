"""`fit_table`, which audits a table and then fits a model of its classes or its numbers."""

from dataclasses import replace
from functools import partial
from pkgutil import resolve_name
from typing import Any

import numpy as np
import pandas as pd
from tqdm import tqdm

from bnnoise.audit.regression import AnyAudit, RegressionAudit
from bnnoise.audit.run import planned_audit
from bnnoise.data.columns.arrays import shape_text
from bnnoise.data.dataset import Dataset
from bnnoise.data.encoders.encoder import Encoder
from bnnoise.data.io.sources import Source
from bnnoise.data.read_options import Column, option
from bnnoise.data.schema import Schema
from bnnoise.data.task import Task
from bnnoise.errors import InputError, suggestion
from bnnoise.inference.cross_fitting import FOLDS
from bnnoise.inference.review.survey import Interval
from bnnoise.methods.config_files import method_targets, regressor_target, regressor_targets
from bnnoise.methods.method import is_bundled, task_of
from bnnoise.model.class_fitting import fit_classes
from bnnoise.model.loading import AnyModel, model_of
from bnnoise.model.novelty import NoveltyDetector
from bnnoise.model.number_fitting import fit_numbers
from bnnoise.model.pixels import learns_from_pixels, with_pixels
from bnnoise.model.predictors import row_batches
from bnnoise.model.profile import Profile
from bnnoise.model.trial import warn_of_unnamed_network
from bnnoise.parallel import allow_workers, one_thread

# Mixed into the seed, this keeps the fit's random numbers apart from the audit's.
_OWN_STREAM = 0xF17


def fit_table(
    table: Source | Dataset | AnyAudit = None,
    target: Column | None = None,
    method: Any = "noise_aware",
    *,
    seed: int = 0,
    progress: bool | None = None,
    workers: int | None = 1,
    **options: Any,
) -> AnyModel:
    """Train a model on a table with noisy labels, and estimate how good it truly is.

    The table is first audited, as by `audit_labels`, and the method is then trained on the
    corrected labels. `noise_aware` and methods with `loss="flips"` model label flips themselves, so
    without a review or annotators they are trained on the given labels. Nothing is written to disk
    until you call the model's `save`.

    Without a review, the estimated accuracy assumes that the mistakes are random. To do without
    that assumption, review an audit first, and pass that audit as `table`.

    A numeric target gets a `RegressionModel`. It learns from the values that do not look like gross
    errors, and predicts a value with a conformal interval.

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
    method : str or estimator, default='noise_aware'
        The name of a bundled method, which then has its default settings: `"noise_aware"` (see
        `NoiseAware`), `"stack"`, `"boosting"`, `"mlp"`, `"coteaching"`, `"mcd"`, `"bbb"`,
        `"laplace"`, `"ensemble"`, `"swag"`, `"sgmcmc"`, `"hypernet"`, `"vi"`, `"vi_fullrank"`,
        `"vi_hierarchical"` or `"nuts"`. It can also be an instance of any scikit-learn classifier,
        such as `MCDropout(dropout=0.5)` or `MCDropout(network=CNN)`. Copies of it are fitted.
        For numbers, it is a method that has a regressor, or any scikit-learn regressor.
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
    TableModel or RegressionModel
        The fitted model. Its `accuracy` or `rmse` is the estimate, and its `predict_table` predicts
        new rows.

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
    tolerance : float or str, default=None
        For a numeric target, how far from a reviewer's number a value counts as wrong, as in
        `audit_labels`.
    cells : bool, default=True
        Whether the audit checks the cells too, so that no label is changed because of a wrong cell.
        The model learns from the cells as they are.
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
    with allow_workers(workers):
        if isinstance(table, AnyAudit):
            audit = _checked_audit(table, target, **options)
            name, classifier = resolve_method(method, audit.dataset.task)
        else:
            if task_of(classifier) is Task.REGRESSION and not isinstance(table, Dataset):
                options["task"] = options.get("task") or "regression"
            dataset, run_audit = planned_audit(table, target, **options)
            name, classifier = resolve_method(method, dataset.task)
            audit = run_audit(seed, progress)
        inputs = with_pixels(audit.dataset, image_size) if of_pixels else None
        return fit_audited(audit, name, classifier, seed, progress, inputs)


def _checked_audit(
    audit: AnyAudit,
    /,
    target: Column | None,
    reviewed: Any = None,
    reviewer: str | None = None,
    **unused: Any,
) -> AnyAudit:
    """Refuse arguments that come too late for a finished audit, and add any new answers."""
    if unused:
        raise InputError(f"This table was audited already. Pass {min(unused)} to audit_labels.")
    if target is not None and str(target).casefold() != audit.dataset.target.casefold():
        raise InputError(f"The audit is of {audit.dataset.target!r}, not of {target!r}.")
    return audit if reviewed is None else audit.with_answers(reviewed, reviewer=reviewer)


def resolve_method(method: Any, task: Task | None = None) -> tuple[str, Any]:
    """Return the name and the estimator for a method that is given as either, and suits the `task`.

    A method that is given by name has its class's defaults, which are those of `protocol=fair`.
    """
    targets = method_targets()
    if isinstance(method, str):
        if method not in targets:
            raise InputError(f"There is no method {method!r}. {suggestion(method, targets)}")
        target = regressor_target(method) if task is Task.REGRESSION else targets[method]
        return method, resolve_name(target)()
    if (its_task := task_of(method)) is None:
        raise InputError(
            "The method must be a name, or an instance of a scikit-learn classifier or regressor."
        )
    if task not in (None, its_task):
        raise InputError(
            f"{type(method).__name__} is a {its_task.estimator}, and the target does not hold "
            f"{its_task.targets}. If it does, read the table with {option('task', its_task)}."
        )
    if hasattr(method, "check_settings"):
        method.check_settings()
    bundled = [*targets.items(), *regressor_targets().items()]
    names = {target.rpartition(".")[2]: name for name, target in bundled if is_bundled(method)}
    return names.get(type(method).__name__, type(method).__name__), method


def check_features(dataset: Dataset) -> None:
    """Refuse a table that has labels but no features."""
    if not dataset.kinds:
        raise InputError("The table has no features, so a model has nothing to predict from.")


def fit_audited(
    audit: AnyAudit,
    name: str,
    classifier: Any,
    seed: int = 0,
    progress: bool | None = None,
    inputs: Dataset | None = None,
) -> AnyModel:
    """Train an estimator on an audit's table, and calibrate its error and its sets or intervals.

    `inputs` has the audit's rows with other features to learn from, such as pixels.
    """
    if seed < 0:
        raise InputError("The seed must be at least 0.")
    data = audit.dataset
    if inputs is not None:
        data = replace(data, features=inputs.features, schema=inputs.schema, kinds=inputs.kinds)
    rng = np.random.default_rng([seed, _OWN_STREAM])
    check_features(data)
    hidden = None if progress is None else not progress
    bar = tqdm(total=FOLDS + 1, desc=f"Fitting {name}", disable=hidden, leave=False)
    with bar, one_thread():
        if isinstance(audit, RegressionAudit):
            parts = fit_numbers(audit, data, classifier, rng, bar)
        else:
            parts = fit_classes(audit, data, classifier, rng, bar)
        familiarity = NoveltyDetector.of(data.features, rng)
        profile = Profile.of(data, audit.original.frame, partial(_outputs, parts), rng)
    return model_of(
        method=name,
        target=data.target,
        rows=len(data),
        noise_rate=Interval(*map(float, audit.noise_rate)),
        schema=data.schema or _schema_of(data),
        columns=tuple(audit.original.frame),
        id_column=data.row_names.id_column if data.row_names else None,
        familiarity=familiarity,
        profile=profile,
        notes=parts.pop("notes") + _notes_on_images(data),
        **parts,
    )


def _outputs(parts: dict[str, Any], features: pd.DataFrame) -> np.ndarray:
    """Predict rows with a model's parts, on the scale on which `Profile` measures importance."""
    predictor, classes = parts["predictor"], len(parts.get("classes", ()))
    batches = (features[each] for each in row_batches(len(features), classes, features.shape[1]))
    if classes:
        # Half the sum of the probabilities' changes is their total variation distance.
        return np.vstack([predictor.sample(batch).mean(0).T for batch in batches]) / 2
    means = np.concatenate([predictor.forecast(batch).mean for batch in batches])
    return means[:, None] / (parts["deviation"] or 1)


def _schema_of(data: Dataset) -> Schema:
    """Infer a schema for a dataset that lacks one. Its parsed dates cannot be traced back."""
    if any(kind in ("date", "mixed") for kind in data.kinds.values()):
        raise InputError("This audit does not say how its table was read. Run it again.")
    return Encoder().read(data.features)[0]


def _notes_on_images(data: Dataset) -> tuple[str, ...]:
    if not data.schema or not data.schema.image_column:
        return ()
    reading = data.schema.readings[data.schema.image_column]
    if reading.shape:
        return (f"It sees each image as {shape_text(reading.shape)} pixels.",)
    return (f"It sees each image as {reading.embedder} embeds it.",)
