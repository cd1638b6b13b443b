"""Arrays that hold images: which axis has the channels, and which numbers are black and white."""

import numpy as np

from bnnoise.data.array_rows import ArrayRows
from bnnoise.data.columns.arrays import MOST_CHANNELS, shape_text
from bnnoise.data.images.decoding import WHITE, BrokenImage, to_bytes
from bnnoise.data.read_options import MOST_IMAGE_PIXELS

ValueRange = tuple[float, float]
_SHORTEST_SIDE = 8
# Fractions below this would lose much by being rounded, so they are not on the scale of bytes.
_DIMMEST_WHITE = 100


def channel_axis(shape: tuple[int, ...]) -> int | None:
    """Return which axis of one image's array has the channels, or `None` if it has only two."""
    if len(shape) == 2:
        return None
    ends = [axis for axis in (0, 2) if len(shape) == 3 and shape[axis] in (1, 3, MOST_CHANNELS)]
    if len(ends) == 1:
        return ends[0]
    if ends:
        raise BrokenImage(f"has the shape {shape_text(shape)}, where either end could be channels")
    raise BrokenImage(
        f"has the shape {shape_text(shape)}, where an image has a height, a width, and perhaps 1, "
        "3 or 4 channels before or after them"
    )


def usual_range(low: float, high: float) -> ValueRange | None:
    """Return 0 to 1 or 0 to 255, whichever is the first to hold these numbers, or else `None`."""
    # Resizing leaves numbers a little outside the range.
    for white in (1, WHITE):
        if -1e-3 * white <= low and high <= 1.001 * white:
            return 0, white
    return None


def has_usual_range(arrays: ArrayRows) -> bool:
    """Return whether arrays hold pixel values from 0 to 1, or from 0 to 255."""
    low, high = arrays.value_range
    if usual_range(low, high) == (0, WHITE) and high < _DIMMEST_WHITE:
        return not np.nan_to_num(next(arrays.read()) % 1).any()
    return usual_range(low, high) is not None


def look_like_images(arrays: ArrayRows) -> bool:
    """Tell images from other arrays, such as time series, by their shape and their numbers."""
    shape = arrays.shape
    sides = list(shape)
    channels = min(shape[0], shape[2]) if len(shape) == 3 else None
    if channels in (1, 3, MOST_CHANNELS):
        sides.remove(channels)
    if len(sides) != 2 or min(sides) < _SHORTEST_SIDE or not has_usual_range(arrays):
        return False
    first = next(arrays.read(), None)
    is_bytes = first is not None and first.dtype == np.uint8 and arrays.value_range[1] > 1
    return is_bytes or channels in (1, 3) or (channels is None and shape[0] == shape[1])


def as_pixels(batch: np.ndarray, value_range: ValueRange) -> np.ndarray:
    """Turn a batch of arrays into 8-bit images of shape (height, width, 1 or 3)."""
    axis = channel_axis(batch.shape[1:])
    batch = batch[..., None] if axis is None else np.moveaxis(batch, axis + 1, 3)
    if batch.shape[1] * batch.shape[2] > MOST_IMAGE_PIXELS:
        raise BrokenImage(f"is past the limit of {MOST_IMAGE_PIXELS // 10**6} million pixels")
    pixels = to_bytes(batch, value_range)
    if pixels.shape[3] < MOST_CHANNELS:
        return pixels
    opacity = pixels[..., 3:] / np.float32(WHITE)
    return np.rint(pixels[..., :3] * opacity + WHITE * (1 - opacity)).astype(np.uint8)
