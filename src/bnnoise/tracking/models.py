"""A fitted model as a run in the store, and as a model that MLflow loads and serves."""

import os
import shlex
import tempfile
import warnings
from collections.abc import Iterator
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bnnoise.data.notes import quoted
from bnnoise.errors import InputError
from bnnoise.model.loading import AnyModel, load_model
from bnnoise.model.monitoring.batch import Batch
from bnnoise.model.regression_model import RegressionModel
from bnnoise.model.saving import ARRAYS, DESCRIPTION
from bnnoise.model.trust import Untrusted
from bnnoise.study.result import RunResult
from bnnoise.tracking import wheel
from bnnoise.tracking.recording import record
from bnnoise.tracking.store import Store

FOLDER = "model"
_PARAMS: dict[str, Any] = {"coverage": 0.9, "per_class": False}
_READ_AS_BLANK = {"NA", "N/A", "n/a", "None", "NULL", "null", "NaN", "nan", "<NA>", "#N/A", "#NA"}
_LIBRARIES = "mlflow", "numpy", "pandas", "scikit-learn"
# MLflow passes no arguments to a model's loader. Whoever starts the server sets these variables,
# since a model that named its own trusted code would be trusting itself.
_TRUST, _CONFIG_DIR = "BNNOISE_TRUST", "BNNOISE_CONFIG_DIR"


class _Served:
    """A model behind the methods that MLflow's `pyfunc` interface calls."""

    def __init__(self, model: AnyModel) -> None:
        self.model = model

    def predict(self, model_input: Any, params: dict[str, Any] | None = None) -> pd.DataFrame:
        from mlflow.exceptions import MlflowException

        rows, params = pd.DataFrame(model_input).infer_objects(), _PARAMS | (params or {})
        # A caller must not get the server to open its files.
        batch = Batch(self.model, rows, {"open_images": False})
        try:
            parts = list(batch.predictions(params["coverage"], params["per_class"]))
        except InputError as error:
            # The server tells its caller the message only of MLflow's own errors.
            raise MlflowException.invalid_parameter_value(str(error)) from error
        cautions = batch.warnings()
        for caution in cautions:
            warnings.warn(caution, stacklevel=2)
        texts = [*map(str, cautions), *_blanks_that_may_be_words(self.model, rows)]
        if batch.has_changed:
            texts.append("The model's accuracy and coverage do not apply to these rows.")
        found = pd.concat(parts).set_axis(rows.index).assign(warnings=" ".join(texts))
        # JSON has no NaN for a missing id or prediction, and no infinity for an interval's end.
        lacking = found.assign(**found.filter(["low", "high"]).replace([-np.inf, np.inf], np.nan))
        gaps = lacking.loc[:, lacking.isna().any()]
        return found.assign(**gaps.astype(object).where(gaps.notna(), None))

    def get_raw_model(self) -> AnyModel:
        return self.model


def _blanks_that_may_be_words(model: AnyModel, rows: pd.DataFrame) -> Iterator[str]:
    """Warn of categories such as NA, which pandas empties when the server reads a CSV request."""
    for name in rows.columns[rows.isna().any()].intersection(list(model.schema.readings)):
        known = model.schema.readings[name].categories
        lost = (
            [] if known is None else [each for each in known.categories if each in _READ_AS_BLANK]
        )
        if lost:
            yield (
                f"Column {name!r} has blank cells, and in a CSV request its category "
                f"{quoted(lost, 3)} arrives as one. Send JSON instead."
            )


def _load_pyfunc(data_path: str) -> _Served:
    """Load a logged model for MLflow. Logged models name this module, so it must not move."""
    _accept_csv_requests()
    trusted = os.environ.get(_TRUST, "").replace(",", " ").split()
    try:
        return _Served(load_model(data_path, trusted=trusted, config_dir=os.getenv(_CONFIG_DIR)))
    except Untrusted as error:
        names = shlex.quote(" ".join(error.names))
        raise Untrusted(
            "Loading this model runs code that is not bnnoise's. If you trust the model's source "
            f"and this code, set the environment variable {_TRUST}={names}",
            error.names,
        ) from None


@cache
def _accept_csv_requests() -> None:
    """Let MLflow's server read a CSV request's columns as text where they may have any type.

    It asks the signature for pandas' types, and would refuse every such request for want of them.
    No stricter signature takes both 1200 and "$1,200", and the server has no hook of its own.
    """
    from mlflow.types.schema import AnyType, Schema

    strict = Schema.pandas_types

    def pandas_types(schema: Schema) -> list[np.dtype]:
        if all(isinstance(each, AnyType) for each in schema.input_types()):
            return [np.dtype(object)] * len(schema.inputs)
        return strict(schema)

    Schema.pandas_types = pandas_types


def serving_command(address: str, trusted: list[str], config_dir: Path | None) -> str:
    """Return the shell command that serves a logged model, with the code that it needs."""
    variables = {
        _TRUST: " ".join(trusted),
        _CONFIG_DIR: str(config_dir.absolute()) if config_dir else "",
    }
    settings = [f"{name}={shlex.quote(value)}" for name, value in variables.items() if value]
    serve = f"mlflow models serve --env-manager local -m {shlex.quote(address)}"
    return " ".join(["env", *settings, serve]) if settings else serve


def log_model(
    store: Store,
    experiment_id: str,
    model: AnyModel,
    files: dict[str, bytes],
    name: str,
    params: dict[str, str],
    tags: dict[str, str],
) -> str:
    """Log a fitted model as a finished run, and return the URI that MLflow loads it from.

    The only artifacts are the model's own `files`, MLflow's description of them, and bnnoise.
    """
    if isinstance(model, RegressionModel):
        figure, interval, metrics = "rmse", model.rmse, {"given_rmse": model.given_rmse}
    else:
        figure, interval = "true_accuracy", model.accuracy
        metrics = {"given_accuracy": model.given_accuracy}
    metrics |= dict(zip([figure, f"{figure}_low", f"{figure}_high"], interval, strict=True))
    metrics["noise_rate"] = model.noise_rate.estimate
    result = RunResult(metrics | {"rows": model.rows}, artifacts=_as_pyfunc(model, files))
    started: list[str] = []
    record(store, experiment_id, name, params, tags, lambda: result, started.append)
    run = store.send(lambda: store.client.get_run(started[0]))
    return f"{run.info.artifact_uri}/{FOLDER}"


def _as_pyfunc(model: AnyModel, files: dict[str, bytes]) -> dict[str, bytes]:
    """Return the files of an MLflow model that wraps `files`, by their paths in a run."""
    from mlflow import pyfunc

    libraries = [f"{name}=={version(name)}" for name in _LIBRARIES]
    has_embedder = any(reading.embedder for reading in model.schema.readings.values())
    # MLflow installs requirements from the model's folder. A bare name would go to an index.
    own_wheel = f"wheels/{wheel.NAME}"
    package = f"{own_wheel}[embedder]" if has_embedder else own_wheel
    # MLflow warns without an input example, but one would put the user's rows in the store.
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"):
        data = Path(scratch, "bnnoise")
        data.mkdir()
        for name in (DESCRIPTION, ARRAYS):
            (data / name).write_bytes(files[name])
        pyfunc.save_model(
            Path(scratch, FOLDER),
            loader_module=__name__,
            data_path=str(data),
            signature=_signature(model),
            pip_requirements=[package, *libraries],
        )
        written = (path for path in Path(scratch, FOLDER).rglob("*") if path.is_file())
        artifacts = {str(path.relative_to(scratch)): path.read_bytes() for path in written}
    pages = {name: content for name, content in files.items() if name.endswith(".html")}
    return artifacts | {f"{FOLDER}/{own_wheel}": wheel.own_wheel()} | pages


def _signature(model: AnyModel) -> Any:
    """Describe the model's input and output columns for MLflow.

    Inputs go by name and take any type, since raw rows may hold $1,200 or 1200 for a number.
    """
    from mlflow.models import ModelSignature
    from mlflow.types import ColSpec, DataType, ParamSchema, ParamSpec, Schema
    from mlflow.types.schema import AnyType, Array

    inputs = [ColSpec(AnyType(), name) for name in model.schema.readings]
    is_own_id = model.id_column and model.id_column != model.schema.image_column
    id_column = model.id_column if is_own_id else "id"
    if id_column not in model.schema.readings:
        inputs.append(ColSpec(AnyType(), id_column, required=False))
    has_images = model.schema.image_column is not None
    names = ["id", "image"] if has_images else ["id"]
    # A row whose image cannot be read has no prediction.
    always = not has_images
    epistemic = ColSpec("double", "epistemic", required=always)
    if isinstance(model, RegressionModel):
        ends = (ColSpec("double", name, required=False) for name in ("low", "high"))
        predictions = [ColSpec("double", "predicted", required=always), *ends, epistemic]
    else:
        predictions = [
            ColSpec("string", "predicted", required=always),
            *(ColSpec("double", f"p_{name}", required=always) for name in model.classes),
            epistemic,
            ColSpec(Array(DataType.string), "set"),
        ]
    outputs = [
        ColSpec("long", "row"),
        *(ColSpec("string", name, required=False) for name in names),
        *predictions,
        ColSpec("boolean", "unfamiliar"),
        ColSpec("string", "unfamiliar_reason"),
        ColSpec("string", "warnings"),
    ]
    params = ParamSchema(
        [
            ParamSpec(name, DataType.boolean if isinstance(value, bool) else DataType.double, value)
            for name, value in _PARAMS.items()
        ]
    )
    return ModelSignature(Schema(inputs), Schema(outputs), params)
