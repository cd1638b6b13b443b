"""Texts to vectors, by a sentence-transformers model. Each text is embedded once."""

import hashlib
import os
import sqlite3
import warnings
from contextlib import closing
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from platformdirs import user_cache_path
from tqdm import tqdm

from bnnoise.data.kinds import distinct_texts
from bnnoise.errors import BnnoiseWarning, InputError

_BATCH = 256


def embed(cells: pd.Categorical, embedder: str) -> np.ndarray:
    """By row and element. An empty cell gets the vector of an empty text."""
    codes, distinct = distinct_texts(cells)
    texts = distinct.tolist()
    keys = [hashlib.sha256(text.encode(errors="replace")).digest()[:16] for text in texts]
    with closing(_cache(embedder)) as cache:
        query = "SELECT vector FROM vectors WHERE key = ?"
        blobs = [(cache.execute(query, [key]).fetchone() or [None])[0] for key in keys]
        # Texts of one length share a batch, which spares padding.
        lacking = sorted((at for at, b in enumerate(blobs) if not b), key=lambda at: len(texts[at]))
        model: Any = _model(embedder) if lacking else None
        quiet = None if lacking else True
        with tqdm(total=len(lacking), desc="Embedding texts", disable=quiet, leave=False) as bar:
            for batch in (lacking[at : at + _BATCH] for at in range(0, len(lacking), _BATCH)):
                vectors = model.encode([texts[at] for at in batch], show_progress_bar=False)
                for at, vector in zip(batch, vectors, strict=True):
                    blobs[at] = vector.astype("<f4").tobytes()
                with cache:
                    rows = [(keys[at], blobs[at]) for at in batch]
                    cache.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", rows)
                bar.update(len(batch))
    return np.frombuffer(b"".join(blobs), "<f4").reshape(len(texts), -1)[codes]


def located(embedder: str) -> str:
    """A folder by its full path, so that it is found from anywhere; a hub's name as it is."""
    folder = Path(embedder).expanduser()
    return str(folder.resolve()) if folder.is_dir() else embedder


def _cache(embedder: str) -> sqlite3.Connection:
    """One file a model. A folder whose files have changed is another model."""
    files = sorted(Path(embedder).rglob("*")) if Path(embedder).is_dir() else []
    stamps = [(str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    name = hashlib.sha256(repr((embedder, stamps)).encode()).hexdigest()[:16]
    file = user_cache_path("bnnoise") / f"embeddings-{name}.sqlite"
    table = "CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB)"
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        (cache := sqlite3.connect(file, timeout=60)).execute(table)
    except (OSError, sqlite3.Error) as error:
        warnings.warn(f"The cache {file} is not used: {error}.", BnnoiseWarning, stacklevel=2)
        (cache := sqlite3.connect(":memory:")).execute(table)
    return cache


@lru_cache(maxsize=1)
def _model(embedder: str) -> Any:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    try:
        from sentence_transformers import SentenceTransformer
    except ImportError:
        raise InputError(
            "An embedder needs sentence-transformers. Run: pip install 'bnnoise[embedder]'"
        ) from None
    try:
        return SentenceTransformer(embedder, trust_remote_code=False)
    except (OSError, ValueError) as error:
        cause = str(error).strip().splitlines()[0]
        raise InputError(
            f"Cannot load the embedder {embedder!r}: {cause} Give a model's name on Hugging Face, "
            "such as sentence-transformers/all-MiniLM-L6-v2, or its folder."
        ) from None
