"""Decoding one image to upright 8-bit pixels, whatever its format and mode.

Pixels are arrays of shape (height, width, channels), with one channel or three.
"""

import hashlib
import io
import os
import stat
import warnings
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from bnnoise.data.read_options import MOST_IMAGE_PIXELS

# Pillow opens other formats too, some by running another program.
_FORMATS = "JPEG", "PNG", "GIF", "BMP", "TIFF", "WEBP", "AVIF", "PPM"
_TOO_LARGE = f"is past the limit of {MOST_IMAGE_PIXELS // 10**6} million pixels"
WHITE = 255


class BrokenImage(Exception):
    """An image cannot be used. The message ends a sentence that starts with the image's name."""


def decode(source: Path | bytes | Image.Image) -> np.ndarray:
    """Return the pixels of a file, of a file's content or of a Pillow image."""
    if isinstance(source, Path):
        _check_is_file(source)
    try:
        # Pillow warns of odd metadata, and of sizes that are refused below anyway.
        with warnings.catch_warnings(action="ignore"):
            if isinstance(source, Image.Image):
                return _upright_pixels(source.copy())
            Image.init()
            formats = [each for each in _FORMATS if each in Image.OPEN]
            file = io.BytesIO(source) if isinstance(source, bytes) else source
            with Image.open(file, formats=formats) as image:
                return _upright_pixels(image)
    except (BrokenImage, MemoryError):
        raise
    except Image.DecompressionBombError:
        raise BrokenImage(_TOO_LARGE) from None
    except UnidentifiedImageError:
        raise BrokenImage("is no image of a known format") from None
    except PermissionError:
        raise BrokenImage("may not be read") from None
    # Pillow's decoders raise errors of many types on damaged input.
    except Exception:
        raise BrokenImage("is damaged or cut short") from None


def _check_is_file(path: Path) -> None:
    """Refuse all but regular files, since reading a pipe or a device could block or do harm."""
    try:
        status = os.stat(path)
    except PermissionError:
        raise BrokenImage("may not be read") from None
    except (OSError, ValueError):
        raise BrokenImage("is missing") from None
    if not stat.S_ISREG(status.st_mode):
        raise BrokenImage("is no regular file")
    if not status.st_size:
        raise BrokenImage("is empty")


def _upright_pixels(image: Image.Image) -> np.ndarray:
    """Decode an image's first frame. So far, only its header has been read."""
    if image.width * image.height > MOST_IMAGE_PIXELS:
        raise BrokenImage(_TOO_LARGE)
    image.load()
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode in ("I", "F") or image.mode.startswith("I;"):
        return _to_8_bits(np.asarray(image))[:, :, None]
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    mode = "L" if image.mode in ("1", "L") else "RGB"
    return np.atleast_3d(np.asarray(image if image.mode == mode else image.convert(mode)))


def _to_8_bits(values: np.ndarray) -> np.ndarray:
    """Scale deep grey values. Cameras often store 8 or 12 bits in a format that has 16."""
    values = np.nan_to_num(values.astype(np.float32), posinf=0, neginf=0)
    low, high = min(0.0, float(values.min())), float(values.max())
    white = next((each for each in (1, 255, 4095, 65535) if high <= each), high)
    return to_bytes(values, (low, white if low == 0 else high))


def to_bytes(values: np.ndarray, value_range: tuple[float, float]) -> np.ndarray:
    """Map numbers to 0 to 255, given the two that stand for black and for white."""
    low, high = value_range
    if values.dtype == np.uint8 and (low, high) == (0, WHITE):
        return values
    scaled = (values.astype(np.float32) - low) * (WHITE / ((high - low) or 1))
    return np.rint(np.nan_to_num(scaled).clip(0, WHITE)).astype(np.uint8)


def are_grey(batch: np.ndarray) -> np.ndarray:
    """Return whether each image of a batch has one channel, or three equal ones."""
    if batch.shape[3] == 1:
        return np.ones(len(batch), bool)
    red, green, blue = np.moveaxis(batch, 3, 0)
    return ((red == green) & (green == blue)).all((1, 2))


def pixel_key(pixels: np.ndarray, is_grey: bool) -> int:
    """Return a 64-bit digest that is equal for equal pictures, however they were stored."""
    digest = hashlib.sha256(b"%d %d " % pixels.shape[:2])
    digest.update(np.ascontiguousarray(pixels[:, :, :1] if is_grey else pixels).data)
    return int.from_bytes(digest.digest()[:8], "little")


def as_image(pixels: np.ndarray) -> Image.Image:
    """Return pixels as a Pillow image."""
    return Image.fromarray(pixels[:, :, 0] if pixels.shape[2] == 1 else pixels)


def resized(pixels: np.ndarray, height: int, width: int) -> np.ndarray:
    """Resize the whole picture. Nothing is cropped, since what is labelled may be at the edge."""
    if pixels.shape[:2] == (height, width):
        return pixels
    image = as_image(pixels).resize((width, height), Image.Resampling.BICUBIC, reducing_gap=3)
    return np.atleast_3d(np.asarray(image))
