"""What a dataset keeps of its images, in order to recognise and to show them."""

import base64
import io
import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
from PIL import Image

from bnnoise.data.images.decoding import BrokenImage, are_grey, as_image, decode, pixel_key

# Up to this size, an image is shown enlarged, and so is encoded without loss.
_MOST_LOSSLESS_PIXELS = 64 * 64


def media_type(thumbnail: bytes) -> str:
    """Return the media type of what `Images.thumbnail` has returned."""
    return "image/png" if thumbnail.startswith(b"\x89PNG") else "image/jpeg"


@dataclass(frozen=True, eq=False)
class Images:
    """The image of each row of a dataset.

    Attributes
    ----------
    column : str
        The name of the column of images.
    keys : ndarray of uint64, of shape (rows,)
        A digest of each image's pixels.
    copies : ndarray of int, of shape (rows,)
        A number that copies and near-duplicates of one picture share.
    paths : ndarray of str, of shape (rows,), or None
        The absolute path of each image, if the images are files.
    pixels, places : ndarray or None
        Otherwise, small copies of shape (images, channels, height, width), and the index of each
        row's. Selecting rows thus copies no pixels.
    """

    column: str
    keys: np.ndarray
    copies: np.ndarray
    paths: np.ndarray | None = None
    pixels: np.ndarray | None = None
    places: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.keys)

    def take(self, index: np.ndarray) -> Self:
        """Select rows by position."""
        return replace(
            self,
            keys=self.keys[index],
            copies=self.copies[index],
            paths=None if self.paths is None else self.paths[index],
            places=None if self.places is None else self.places[index],
        )

    def open(self, position: int) -> Image.Image | None:
        """Return a row's image, upright and in RGB, or `None` if its file is gone or has changed.

        The check means that nothing is ever shown but the pictures that were read.
        """
        if self.paths is None:
            assert self.pixels is not None and self.places is not None
            return as_image(self.pixels[self.places[position]].transpose(1, 2, 0)).convert("RGB")
        try:
            pixels = decode(Path(self.paths[position]))
        except BrokenImage:
            return None
        if pixel_key(pixels, are_grey(pixels[None])[0]) != int(self.keys[position]):
            return None
        return as_image(pixels).convert("RGB")

    def thumbnail(self, position: int, side: int = 256) -> bytes | None:
        """Return what `open` does as a PNG or a JPEG without metadata, of at most that `side`."""
        if (image := self.open(position)) is None:
            return None
        image.thumbnail((side, side))
        content = io.BytesIO()
        is_small = image.width * image.height <= _MOST_LOSSLESS_PIXELS
        image.save(content, "PNG" if is_small else "JPEG", quality=85)
        return content.getvalue()

    def data_uri(self, position: int, side: int = 256) -> str | None:
        """Return a row's thumbnail as a URI that a page can hold."""
        if (content := self.thumbnail(position, side)) is None:
            return None
        return f"data:{media_type(content)};base64,{base64.b64encode(content).decode()}"

    def to_arrays(self, folder: Path) -> dict[str, np.ndarray]:
        """Return plain arrays from which `from_arrays` rebuilds this, to be saved in `folder`."""
        paths = None if self.paths is None else self.paths.tolist()
        described = {"column": self.column, "paths": paths, "folder": os.path.abspath(folder)}
        arrays = {"keys": self.keys, "copies": self.copies}
        arrays["described"] = np.frombuffer(json.dumps(described).encode(), np.uint8)
        if self.pixels is not None:
            arrays["pixels"] = self.pixels[self.places]
        return {f"images.{name}": array for name, array in arrays.items()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], folder: Path) -> Self | None:
        """Undo `to_arrays`, or return `None` if the arrays are not among these.

        If the `folder` has moved, files that are gone are looked for as if they had moved with it.
        """
        if "images.described" not in arrays:
            return None
        described = json.loads(arrays["images.described"].tobytes())
        images = cls(described["column"], arrays["images.keys"], arrays["images.copies"])
        if described["paths"] is None:
            return replace(images, pixels=arrays["images.pixels"], places=np.arange(len(images)))
        paths, before, now = described["paths"], described["folder"], os.path.abspath(folder)
        if now != before:
            moved = (os.path.normpath(os.path.join(now, os.path.relpath(p, before))) for p in paths)
            paths = [
                old if os.path.exists(old) else new for old, new in zip(paths, moved, strict=True)
            ]
        return replace(images, paths=np.array(paths, object))
