"""The saved state of an audit: one file of arrays, Parquet and JSON, with no pickle."""

import hashlib
import json
import os
import zipfile
from contextlib import suppress
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from bnnoise.audit.inputs.image_files import ImageFiles
from bnnoise.audit.inputs.original_table import Original
from bnnoise.audit.io import history_arrays
from bnnoise.audit.review.history import History
from bnnoise.audit.review.journal import journal_name
from bnnoise.audit.review.ledger import Ledger
from bnnoise.audit.review.sheets import sample_sheet
from bnnoise.audit.review.tolerance import Tolerance
from bnnoise.audit.shared import AuditLike, Shared
from bnnoise.cells.findings import CellFindings
from bnnoise.data.annotations import Annotations
from bnnoise.data.columns.vectors import storable_cells
from bnnoise.data.dataset import Dataset
from bnnoise.data.images.collection import Images
from bnnoise.data.kinds import as_text, is_categorical
from bnnoise.data.notes import Caution
from bnnoise.data.row_join import RowNames
from bnnoise.data.schema import Schema
from bnnoise.data.task import Task
from bnnoise.errors import InputError
from bnnoise.inference.crowd.consensus import Consensus
from bnnoise.inference.diagnostics import Diagnostics
from bnnoise.inference.flips.estimate import Estimate
from bnnoise.inference.numbers.expectations import Expectations
from bnnoise.inference.numbers.likelihoods import ErrorDistribution
from bnnoise.inference.numbers.raters import Raters
from bnnoise.inference.numbers.target_scale import TargetScale
from bnnoise.inference.numbers.transform import Transform
from bnnoise.inference.review.survey import Interval
from bnnoise.output.folders import replacing

NAME = ".state.npz"
# An audit of classes is still written in format 4, which earlier releases open too.
FORMAT, _FORMAT_OF_CLASSES = 5, 4
_ESTIMATE_SCALARS = "overlap", "informative", "models_own_error"
_DAMAGE = ValueError, KeyError, EOFError, zipfile.BadZipFile, pa.ArrowException


def stamp(audit: AuditLike) -> list[str]:
    """Return the name of an audit's journal, and a hash that tells the table's audits apart."""
    fitted = hashlib.sha256(audit.by_models.p_wrong.tobytes()).hexdigest()
    return [journal_name(audit.dataset, audit.original), fitted]


def saved_stamp(folder: Path) -> list[str] | None:
    """Return the `stamp` of the audit in a folder, or `None` if none can be read."""
    with suppress(OSError, *_DAMAGE), np.load(folder / NAME, allow_pickle=False) as arrays:
        return json.loads(arrays["described"].tobytes())["stamp"]
    return None


def saved_history(folder: Path) -> History | None:
    """Return the history of the table in a folder, or `None` if it has none that can be read."""
    with suppress(OSError, *_DAMAGE), np.load(folder / NAME, allow_pickle=False) as arrays:
        return history_arrays.from_arrays(arrays)
    return None


def write(audit: AuditLike, folder: Path) -> None:
    """Save the audit as it was before any answer. The answers are in its journal."""
    data, original = audit.dataset, audit.original
    names = data.row_names
    of_task, arrays = _of_classes(audit) if data.classes else _of_numbers(audit)
    arrays |= _arrays("answers", data.answers)
    arrays |= history_arrays.to_arrays(audit.ledger.history)
    if data.groups is not None:
        arrays["groups"] = data.groups
    if data.images is not None:
        arrays |= data.images.to_arrays(folder)
    described = of_task | {
        "dataset": {k: getattr(data, k) for k in ("name", "kinds", "classes", "target", "notes")},
        "stamp": stamp(audit),
        "cautions": [isinstance(note, Caution) for note in data.notes],
        "source": str(data.source) if data.source else None,
        "original": {
            "titles": list(map(str, original.titles)),
            "delimiter": original.delimiter,
            "encoding": original.encoding,
            "known_identity": original.identity,
            "voted": original.voted,
            "vectors": original.vectors,
        },
        "files": asdict(original.files) if original.files else None,
        "folder": os.path.abspath(folder) if original.files else None,
        "task_reason": data.task_reason,
        "doubts": audit.doubts,
        "seed": audit.shared.seed,
        "answers": {"names": data.answers.names, "voted": data.voted} if data.answers else None,
        "schema": data.schema.to_plain() if data.schema else None,
        "row_names": {"count": names.count, "id_column": names.id_column} if names else None,
    }
    tables = {"features": data.features, "table": _storable(original)}
    if cells := audit.shared.cells:
        tables["cells"], described["checked_cells"] = cells.suspects, cells.checked
    if data.ids is not None:
        tables["ids"] = pd.DataFrame({"id": data.ids}, dtype=str)
    if names and names.ids is not None:
        tables["all_ids"] = pd.DataFrame({"id": names.ids}, dtype=str)
    if names and names.index is not None:
        described["index_name"] = str(names.index.name or "")
        index = names.index.to_flat_index()
        tables["index"] = pd.DataFrame({"at": index.map(str) if index.dtype == object else index})
    blobs = {name: df.to_parquet(index=False, compression="zstd") for name, df in tables.items()}
    blobs["described"] = json.dumps(described).encode()
    arrays |= {name: np.frombuffer(blob, np.uint8) for name, blob in blobs.items()}
    arrays |= {"labels": data.labels, "rows": data.rows, "table_rows": original.rows}
    arrays["sample"] = data.places(audit.sample["row"].to_numpy())
    with replacing(folder / NAME) as draft:
        np.savez(draft, allow_pickle=False, **arrays)


def _of_classes(audit: AuditLike) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """Return the plain values and the arrays that only an audit of classes has."""
    model = audit.by_models
    described = {
        "format": _FORMAT_OF_CLASSES,
        "estimate": {name: float(getattr(model, name)) for name in _ESTIMATE_SCALARS},
        "diagnostics": asdict(model.diagnostics) if model.diagnostics else None,
    }
    arrays = _arrays("estimate", model) | _arrays("crowd", audit.crowd)
    return described, arrays | {"probabilities": audit.probabilities}


def _of_numbers(audit: AuditLike) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """Return the plain values and the arrays that only an audit of numbers has."""
    model = audit.expectations
    described = {
        "format": FORMAT,
        "tolerance": str(audit.ledger.history.tolerance),
        "expectations": {
            "knee": model.transform.knee,
            "scale": asdict(model.transform.scale),
            "errors": asdict(model.errors),
            "share": list(map(float, model.share)),
            "explained": model.explained,
        },
    }
    return described, _arrays("expectations", model) | _arrays("raters", audit.raters)


def _arrays(prefix: str, owner: Any) -> dict[str, np.ndarray]:
    """Return the fields of a dataclass that are arrays, under prefixed names."""
    if owner is None:
        return {}
    values = {field.name: getattr(owner, field.name) for field in fields(owner)}
    return {f"{prefix}.{k}": v for k, v in values.items() if isinstance(v, np.ndarray)}


def _storable(original: Original) -> pd.DataFrame:
    """Return the user's table without columns of mixed objects, which Parquet cannot hold."""
    frame = original.frame
    mixed = {name for name, cells in frame.items() if _may_mix_objects(cells)}
    frame = frame.astype(dict.fromkeys(mixed - set(original.vectors), str))
    for name in mixed & set(original.vectors):
        frame[name] = storable_cells(frame[name], name)
    return frame


def _may_mix_objects(cells: pd.Series) -> bool:
    if isinstance(cells.dtype, pd.ArrowDtype) and pa.types.is_nested(cells.dtype.pyarrow_dtype):
        return True
    return cells.dtype == object or is_categorical(cells)


def read_fields(folder: Path) -> dict[str, Any]:
    """Read a saved state, and return the arguments that make its audit."""
    if not (folder / NAME).is_file():
        raise InputError(
            f"There is no audit to review in {folder}. Make one with: bnnoise audit FILE --target "
            "COLUMN. An audit from version 0.1.0 must be run again."
        )
    try:
        with np.load(folder / NAME, allow_pickle=False) as arrays:
            described = json.loads(arrays["described"].tobytes())
            if described["format"] <= FORMAT:
                return _fields(described, arrays, folder)
    except _DAMAGE:
        raise InputError(
            f"{folder / NAME} is damaged. Remove it and run the audit again; the answers are safe."
        ) from None
    raise InputError(f"A newer bnnoise made the audit in {folder}. Upgrade to open it.")


def _fields(described: dict[str, Any], arrays: Any, folder: Path) -> dict[str, Any]:
    def table(name: str) -> pd.DataFrame:
        return pd.read_parquet(pa.BufferReader(arrays[name]))

    given = described["dataset"]
    notes = zip(given["notes"], described["cautions"], strict=True)
    # Parquet forgets how many rows a table without columns has, and which columns are free text.
    features = table("features").reindex(pd.RangeIndex(len(arrays["labels"])))
    for name in [name for name, kind in given["kinds"].items() if kind == "text"]:
        features[name] = as_text(features[name].array)
    answers, schema = described.get("answers"), described.get("schema")
    if answers:
        names = tuple(answers["names"])
        answers = Annotations(**_under("answers", arrays), names=names, voted=answers["voted"])
    frame, index = table("table"), None
    if "index" in arrays:
        index = pd.Index(table("index")["at"]).rename(described["index_name"] or None)
        frame = frame.set_axis(index) if len(index) == len(frame) else frame
    dataset = Dataset(
        name=given["name"],
        features=features,
        kinds=given["kinds"],
        labels=arrays["labels"],
        classes=tuple(given["classes"]),
        rows=arrays["rows"],
        target=given["target"],
        ids=table("ids")["id"].to_numpy(object) if "ids" in arrays else None,
        notes=tuple(Caution(note) if caution else note for note, caution in notes),
        source=Path(described["source"]) if described["source"] else None,
        schema=None if schema is None else Schema.from_plain(schema),
        answers=answers,
        groups=arrays.get("groups"),
        task=Task.CLASSIFICATION if given["classes"] else Task.REGRESSION,
        task_reason=described.get("task_reason", ""),
        images=Images.from_arrays(arrays, folder),
        row_names=RowNames(
            **described.get("row_names") or {"count": int(arrays["rows"].max())},
            ids=table("all_ids")["id"].to_numpy(object) if "all_ids" in arrays else None,
            index=index,
        ),
    )
    rows, files = arrays["table_rows"], None
    if described.get("files"):
        files = ImageFiles(**described["files"])
        files = files.after_move(described["folder"], os.path.abspath(folder))
    original = Original(
        frame, target=dataset.target, rows=rows, files=files, **described["original"]
    )
    history = history_arrays.from_arrays(arrays) or History.first(dataset, original)
    if "tolerance" in described:
        history = replace(history, tolerance=Tolerance.of(described["tolerance"]))
    cells = CellFindings(table("cells"), described["checked_cells"]) if "cells" in arrays else None
    of_task = _fields_of_classes if dataset.classes else _fields_of_numbers
    return of_task(described, arrays) | {
        "dataset": dataset,
        "sample": sample_sheet(dataset, arrays["sample"], original),
        "doubts": tuple(described["doubts"]),
        "ledger": Ledger(history=history),
        "shared": Shared(described["seed"], original, cells=cells),
    }


def _fields_of_classes(described: dict[str, Any], arrays: Any) -> dict[str, Any]:
    model, crowd = described["estimate"] | _under("estimate", arrays), _under("crowd", arrays)
    model["informative"] = bool(model["informative"])
    sampler = Diagnostics(**described["diagnostics"]) if described["diagnostics"] else None
    return {
        "estimate": Estimate(**model, diagnostics=sampler),
        "probabilities": arrays["probabilities"],
        "crowd": Consensus(**crowd) if crowd else None,
    }


def _fields_of_numbers(described: dict[str, Any], arrays: Any) -> dict[str, Any]:
    model, raters = described["expectations"], _under("raters", arrays)
    expectations = Expectations(
        transform=Transform(model["knee"], TargetScale(**model["scale"])),
        errors=ErrorDistribution(**model["errors"]),
        share=Interval(*model["share"]),
        explained=model["explained"],
        **_under("expectations", arrays),
    )
    return {"expectations": expectations, "raters": Raters(**raters) if raters else None}


def _under(prefix: str, arrays: Any) -> dict[str, Any]:
    return {
        name.partition(".")[2]: arrays[name] for name in arrays if name.startswith(f"{prefix}.")
    }
