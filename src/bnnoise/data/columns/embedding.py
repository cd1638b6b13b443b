"""Embedding texts with a sentence-transformers model, with a cache on disk."""

import hashlib
import os
import sqlite3
import warnings
from contextlib import closing
from functools import lru_cache
from glob import glob
from importlib import metadata
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from platformdirs import user_cache_path
from tqdm import tqdm

from bnnoise.data.kinds import distinct_texts
from bnnoise.errors import BnnoiseWarning, InputError

_BATCH = 256


def embed(cells: pd.Categorical, embedder: str, device: str = "cpu") -> np.ndarray:
    """Return embeddings of shape (rows, length). An empty cell gets that of an empty text."""
    _check_library()
    try:
        revision = model_revision(embedder, ["modules.json", "config.json"])
    except OSError as error:
        raise _cannot_load(embedder, error) from None
    codes, distinct = distinct_texts(cells)
    texts = distinct.tolist()
    keys = [hashlib.sha256(text.encode(errors="replace")).digest()[:16] for text in texts]
    with closing(open_cache(f"embeddings-{revision}")) as cache:
        query = "SELECT vector FROM vectors WHERE key = ?"
        cached = (cache.execute(query, [key]).fetchone() for key in keys)
        blobs = [row[0] if row else b"" for row in cached]
        # Texts of one length share a batch, which spares padding.
        lacking = sorted((at for at, b in enumerate(blobs) if not b), key=lambda at: len(texts[at]))
        model: Any = _model(embedder, revision, device) if lacking else None
        quiet = None if lacking else True
        with tqdm(total=len(lacking), desc="Embedding texts", disable=quiet, leave=False) as bar:
            for start in range(0, len(lacking), _BATCH):
                batch = lacking[start : start + _BATCH]
                vectors = model.encode([texts[at] for at in batch], show_progress_bar=False)
                for at, vector in zip(batch, vectors, strict=True):
                    blobs[at] = vector.astype("<f4").tobytes()
                with cache:
                    rows = [(keys[at], blobs[at]) for at in batch]
                    cache.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", rows)
                bar.update(len(batch))
    return np.frombuffer(b"".join(blobs), "<f4").reshape(len(texts), -1)[codes]


def locate_embedder(embedder: str) -> str:
    """Return a folder's full path, so that it is found from anywhere, or a hub's name as it is."""
    folder = Path(embedder).expanduser()
    return str(folder.resolve()) if folder.is_dir() else embedder


def _check_library() -> None:
    try:
        installed = metadata.version("sentence-transformers")
    except metadata.PackageNotFoundError:
        raise InputError(
            "An embedder needs sentence-transformers. Run: pip install 'bnnoise[embedder]'"
        ) from None
    if int(installed.split(".")[0]) < 6:
        raise InputError(
            f"sentence-transformers {installed} runs any code that a model's folder holds. "
            "Run: pip install 'sentence-transformers>=6'"
        )


def model_revision(embedder: str, files: list[str]) -> str:
    """Return a model's version: the hub's commit of one of its `files`, or its folder's digest."""
    if not Path(embedder).is_dir():
        return _hub_commit(embedder, files)
    # Unlike Path.rglob, this follows links and leaves out hidden files, such as git's.
    names = sorted(glob("**", root_dir=embedder, recursive=True))
    stats = {name: Path(embedder, name).stat() for name in names if Path(embedder, name).is_file()}
    stamps = tuple((name, stat.st_size, stat.st_ctime_ns) for name, stat in stats.items())
    return _folder_digest(embedder, stamps)


@lru_cache(maxsize=1)
def _folder_digest(folder: str, stamps: tuple[tuple[str, int, int], ...]) -> str:
    """Hash a model's files.

    The result is cached until their `stamps` change, so that the weights are not read again for
    each part of a long file, or for each call that predicts a few rows.
    """
    digest = hashlib.sha256()
    for name, *_ in stamps:
        with Path(folder, name).open("rb") as file:
            digest.update(os.fsencode(name) + hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def _hub_commit(name: str, files: list[str]) -> str:
    """Return the commit that this machine has downloaded, or else the hub's latest."""
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import EntryNotFoundError

    # sentence-transformers takes most names without an owner for its own.
    repositories = [name] if "/" in name else [f"sentence-transformers/{name}", name]
    attempts = product([True, False], repositories, files)
    for offline, repository, file in attempts:
        try:
            # The hub's cache has a folder for each commit.
            return Path(hf_hub_download(repository, file, local_files_only=offline)).parent.name
        except (OSError, ValueError, EntryNotFoundError) as error:
            fault = error
    raise FileNotFoundError(fault)


def open_cache(name: str) -> sqlite3.Connection:
    """Open one of the caches on disk. Embeddings have one for each revision of a model."""
    file = user_cache_path("bnnoise") / f"{name}.sqlite"
    table = "CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB)"
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        cache = sqlite3.connect(file, timeout=60)
        cache.execute(table)
    except (OSError, sqlite3.Error) as error:
        warnings.warn(f"The cache {file} is not used: {error}.", BnnoiseWarning, stacklevel=2)
        cache = sqlite3.connect(":memory:")
        cache.execute(table)
    return cache


@lru_cache(maxsize=1)
def _model(embedder: str, revision: str, device: str) -> Any:
    from sentence_transformers import SentenceTransformer

    check_device(device)
    commit = None if Path(embedder).is_dir() else revision
    try:
        return SentenceTransformer(
            embedder, device=device, revision=commit, trust_remote_code=False
        )
    except (OSError, ValueError) as error:
        raise _cannot_load(embedder, error) from None


def check_device(device: str) -> None:
    """Refuse a device that this machine lacks."""
    from torch import accelerator

    present = ["cpu"]
    if device != "cpu" and accelerator.is_available():
        kind = accelerator.current_accelerator().type
        present += [kind, *(f"{kind}:{number}" for number in range(accelerator.device_count()))]
    if device not in present:
        raise InputError(
            f"The embedder finds no device {device!r}. This machine has: {', '.join(present)}."
        )


def _cannot_load(embedder: str, error: Exception) -> InputError:
    cause = str(error).strip().partition("\n")[0]
    return InputError(
        f"Cannot load the embedder {embedder!r}: {cause} Give a model's name on Hugging Face, "
        "such as sentence-transformers/all-MiniLM-L6-v2, or its folder."
    )
