"""Embedding images with a pretrained model of the transformers library, with a cache on disk."""

from collections.abc import Iterator
from contextlib import closing
from functools import lru_cache
from importlib import metadata
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from bnnoise.data.columns.embedding import check_device, model_revision, open_cache
from bnnoise.data.images.decoding import BrokenImage, as_image, resized
from bnnoise.data.images.scanning import Scan
from bnnoise.data.read_options import DEFAULT_IMAGE_EMBEDDER, PIXELS, option
from bnnoise.errors import InputError

_BATCH = 16
_USUAL_SIDE = 224
_OR_PIXELS = f"To learn from the pixels, with no download, use {option('embedder', PIXELS)}."


def embed_images(
    scanned: Scan, embedder: str, device: str, revision: str | None = None
) -> tuple[np.ndarray, str]:
    """Return embeddings of shape (rows, length), and the model's revision.

    Only images that the cache lacks are decoded again. For new rows, pass the `revision` that
    embedded the training rows.
    """
    revision = _revision(embedder, revision)
    keys = [key.tobytes() for key in scanned.keys.astype("<u8")]
    with closing(open_cache(f"embeddings-images-{revision}")) as cache:
        query = "SELECT vector FROM vectors WHERE key = ?"
        rows = {key: cache.execute(query, [key]).fetchone() for key in keys}
        blobs = {key: row[0] for key, row in rows.items() if row}
        first = np.sort(np.unique(scanned.keys, return_index=True)[1])
        lacking = [at for at in first if keys[at] not in blobs]
        if lacking:
            model = _Embedder.load(embedder, revision, device)
            images = _resized_images(scanned, lacking, model.size)
            with tqdm(
                total=len(lacking), desc="Embedding images", disable=None, leave=False
            ) as bar:
                for start in range(0, len(lacking), _BATCH):
                    batch = lacking[start : start + _BATCH]
                    vectors = model.embed(list(islice(images, len(batch))))
                    new = {keys[at]: row.tobytes() for at, row in zip(batch, vectors, strict=True)}
                    # Each batch is saved, so an interrupted command goes on where it stopped.
                    with cache:
                        cache.executemany(
                            "INSERT OR IGNORE INTO vectors VALUES (?, ?)", new.items()
                        )
                    blobs |= new
                    bar.update(len(batch))
    vectors = np.frombuffer(b"".join(blobs[key] for key in keys), "<f4")
    return vectors.reshape(len(keys), -1), revision


def _resized_images(scanned: Scan, places: list[int], size: tuple[int, int]) -> Iterator[Any]:
    """Decode some of the scanned images again, one at a time, and yield them in that size."""
    for batch in scanned.column.decoded(scanned.rows[places]):
        if isinstance(batch, BrokenImage):
            raise InputError("An image changed while it was being read. Try again.")
        for pixels in batch:
            yield as_image(resized(pixels, *size)).convert("RGB")


def _revision(embedder: str, trained_on: str | None) -> str:
    try:
        metadata.version("transformers")
    except metadata.PackageNotFoundError:
        remedy = "" if trained_on else f" {_OR_PIXELS}"
        raise InputError(
            f"Embedding images needs transformers. Run: pip install 'bnnoise[embedder]'.{remedy}"
        ) from None
    # The hub serves every revision of a model, but a folder has only one.
    if trained_on and trained_on.isalnum() and not Path(embedder).is_absolute():
        return trained_on
    try:
        revision = model_revision(embedder, ["config.json"])
    except OSError as error:
        raise _cannot_load(embedder, error) from None
    if trained_on not in (None, revision):
        raise InputError(f"The embedder in {embedder} is not the one that was trained on.")
    return revision


class _Embedder:
    """A model with its preprocessing, which takes images of one `size`, as (height, width)."""

    def __init__(self, name: str, commit: str | None, device: str) -> None:
        from transformers import AutoImageProcessor, AutoModel
        from transformers.utils import logging

        source = {"revision": commit, "trust_remote_code": False}
        # The library reports at length on a classifier's last layer, which is not needed here.
        verbosity, shows_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
        logging.set_verbosity_error()
        logging.disable_progress_bar()
        try:
            self.processor = AutoImageProcessor.from_pretrained(name, **source)
            model, loading = AutoModel.from_pretrained(
                name, use_safetensors=True, dtype="float32", output_loading_info=True, **source
            )
        finally:
            logging.set_verbosity(verbosity)
            if shows_bars:
                logging.enable_progress_bar()
        # A classifier's weights may lack the pooling layer, which would then be random.
        lacking = [key for key in loading["missing_keys"] if "mask_token" not in key]
        self.has_pooler = not lacking
        if not all("pooler" in key for key in lacking):
            raise ValueError("Some of its weights are missing.")
        self.model, self.device = model.eval().to(device), device
        self.size = _input_size(self.processor.to_dict())

    @staticmethod
    @lru_cache(maxsize=1)
    def load(name: str, revision: str, device: str) -> "_Embedder":
        """Load a model, unless it is the one that was loaded last."""
        check_device(device)
        try:
            return _Embedder(name, None if Path(name).is_absolute() else revision, device)
        except (OSError, ValueError, ImportError) as error:
            raise _cannot_load(name, error) from None

    def embed(self, images: list[Any]) -> np.ndarray:
        """Return the model's summary of each whole image."""
        import torch

        inputs = self.processor(images, do_resize=False, do_center_crop=False, return_tensors="pt")
        # Models of both images and text, such as CLIP, have a method for the images alone.
        forward = getattr(self.model, "get_image_features", self.model)
        with torch.inference_mode():
            output = forward(pixel_values=inputs["pixel_values"].to(self.device))
        vectors = output.get("pooler_output") if self.has_pooler else None
        if vectors is None:
            states = output["last_hidden_state"]
            vectors = states[:, 0] if states.ndim == 3 else states.mean((2, 3))
        return vectors.flatten(1).cpu().numpy().astype("<f4")


def _input_size(processor: dict[str, Any]) -> tuple[int, int]:
    """Return the size in which a model's own preprocessing would leave an image."""
    size = processor.get("crop_size" if processor.get("do_center_crop") else "size") or {}
    side = size.get("shortest_edge") or _USUAL_SIDE
    return size.get("height") or side, size.get("width") or side


def _cannot_load(embedder: str, error: Exception) -> InputError:
    cause = str(error).strip().partition("\n")[0].partition(". ")[0].rstrip(".")
    return InputError(
        f"Cannot load the image embedder {embedder!r}: {cause}. Give the name of an image model on "
        f"Hugging Face, such as {DEFAULT_IMAGE_EMBEDDER}, or its folder. Its weights must be "
        f"safetensors, and it must need no code of its own. {_OR_PIXELS}"
    )
