"""The saved state of an audit: one file of arrays, Parquet and JSON, with no pickle."""

import hashlib
import json
import os
import zipfile
from contextlib import suppress
from dataclasses import asdict, fields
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
from bnnoise.audit.shared import AuditLike, Shared
from bnnoise.data.annotations import Annotations
from bnnoise.data.columns.vectors import storable_cells
from bnnoise.data.dataset import Dataset
from bnnoise.data.images.collection import Images
from bnnoise.data.kinds import as_text, is_categorical
from bnnoise.data.notes import Caution
from bnnoise.data.row_join import RowNames
from bnnoise.data.schema import Schema
from bnnoise.errors import InputError
from bnnoise.inference.crowd.consensus import Consensus
from bnnoise.inference.diagnostics import Diagnostics
from bnnoise.inference.flips.estimate import Estimate
from bnnoise.output.folders import replacing

NAME = ".state.npz"
FORMAT = 4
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
    data, original, model = audit.dataset, audit.original, audit.by_models
    names = data.row_names
    arrays = _arrays("estimate", model) | _arrays("answers", data.answers)
    arrays |= _arrays("crowd", audit.crowd)
    arrays |= history_arrays.to_arrays(audit.ledger.history)
    if data.groups is not None:
        arrays["groups"] = data.groups
    if data.images is not None:
        arrays |= data.images.to_arrays(folder)
    described = {
        "format": FORMAT,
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
        "estimate": {name: float(getattr(model, name)) for name in _ESTIMATE_SCALARS},
        "diagnostics": asdict(model.diagnostics) if model.diagnostics else None,
        "doubts": audit.doubts,
        "seed": audit.shared.seed,
        "answers": {"names": data.answers.names, "voted": data.voted} if data.answers else None,
        "schema": data.schema.to_plain() if data.schema else None,
        "row_names": {"count": names.count, "id_column": names.id_column} if names else None,
    }
    tables = {"features": data.features, "table": _storable(original)}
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
    arrays["probabilities"] = audit.probabilities
    arrays["sample"] = data.places(audit.sample["row"].to_numpy())
    with replacing(folder / NAME) as draft:
        np.savez(draft, allow_pickle=False, **arrays)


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
    """Read a saved state, and return the arguments that make its `Audit`."""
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

    def under(prefix: str) -> dict[str, Any]:
        return {n.partition(".")[2]: arrays[n] for n in arrays if n.startswith(f"{prefix}.")}

    given, model = described["dataset"], described["estimate"]
    notes = zip(given["notes"], described["cautions"], strict=True)
    # Parquet forgets how many rows a table without columns has, and which columns are free text.
    features = table("features").reindex(pd.RangeIndex(len(arrays["labels"])))
    for name in [name for name, kind in given["kinds"].items() if kind == "text"]:
        features[name] = as_text(features[name].array)
    answers, schema = described.get("answers"), described.get("schema")
    if answers:
        names = tuple(answers["names"])
        answers = Annotations(**under("answers"), names=names, voted=answers["voted"])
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
        images=Images.from_arrays(arrays, folder),
        row_names=RowNames(
            **described.get("row_names") or {"count": int(arrays["rows"].max())},
            ids=table("all_ids")["id"].to_numpy(object) if "all_ids" in arrays else None,
            index=index,
        ),
    )
    model |= under("estimate") | {"informative": bool(model["informative"])}
    sampler = Diagnostics(**described["diagnostics"]) if described["diagnostics"] else None
    rows, files = arrays["table_rows"], None
    if described.get("files"):
        files = ImageFiles(**described["files"])
        files = files.after_move(described["folder"], os.path.abspath(folder))
    original = Original(
        frame, target=dataset.target, rows=rows, files=files, **described["original"]
    )
    return {
        "dataset": dataset,
        "estimate": Estimate(**model, diagnostics=sampler),
        "probabilities": arrays["probabilities"],
        "sample": sample_sheet(dataset, arrays["sample"], original),
        "doubts": tuple(described["doubts"]),
        "ledger": Ledger(
            history=history_arrays.from_arrays(arrays) or History.first(dataset, original)
        ),
        "shared": Shared(described["seed"], original),
        "crowd": Consensus(**under("crowd")) if under("crowd") else None,
    }
