"""The time and memory of reading images, and how well near-duplicates are found.

python benchmarks/images.py FOLDER [--photos FOLDER] [--only memory|arrays|copies]

FOLDER has Fashion-MNIST's four files, as Debian's package dataset-fashion-mnist installs them.
--photos names a folder of distinct colour images, on which near-duplicates are tested too.
"""

import argparse
import gzip
import io
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from common import scratch
from PIL import Image, ImageEnhance
from sklearn.datasets import load_sample_images

from bnnoise import load_table

PHOTO_SIZE = 2000, 1500
# This prints the seconds of CPU that reading and encoding take, and the peak memory that they add.
MEASURED = """
import os, sys, time, psutil
os.environ["XDG_CACHE_HOME"] = sys.argv[2]
from bnnoise import Encoder, load_table
before, started = psutil.Process().memory_info().rss, time.process_time()
data = load_table(sys.argv[1])
Encoder().fit_transform(data.features)
peak = next(line for line in open("/proc/self/status") if line.startswith("VmHWM"))
print(time.process_time() - started, (int(peak.split()[1]) * 1024 - before) / 1e6)
"""


def measured(source: Path, cache: Path) -> tuple[float, float]:
    command = [sys.executable, "-c", MEASURED, str(source), str(cache)]
    seconds, megabytes = subprocess.check_output(command, text=True).split()
    return float(seconds), float(megabytes)


def memory() -> None:
    """Read few and many large photos, and then the many again."""
    samples = [Image.fromarray(each).resize(PHOTO_SIZE) for each in load_sample_images().images]
    found = {}
    with scratch() as folder:
        for count in (20, 200):
            for number in range(count):
                file = folder / str(count) / str(number % 2) / f"{number}.jpg"
                file.parent.mkdir(parents=True, exist_ok=True)
                samples[number % 2].rotate(1.7 * number).save(file)
            cache = folder / f"cache {count}"
            all_pixels = count * 3 * np.prod(PHOTO_SIZE) / 1e6
            found[f"{count} photos"] = *measured(folder / str(count), cache), all_pixels
        found["200 photos again"] = *measured(folder / "200", cache), all_pixels
    table = pd.DataFrame(found, ["CPU seconds", "added MB", "all pixels, MB"]).T
    print(table.round(1).to_string())
    growth = table["added MB"].iloc[1] / table["added MB"].iloc[0]
    print(f"Ten times the photos take {growth:.2f} times the memory.")


def fashion(folder: Path) -> tuple[np.ndarray, np.ndarray]:
    def read(kind: str, header: int) -> np.ndarray:
        files = [folder / f"{part}-{kind}-ubyte.gz" for part in ("train", "t10k")]
        contents = [gzip.decompress(file.read_bytes())[header:] for file in files]
        return np.frombuffer(b"".join(contents), np.uint8)

    return read("images-idx3", 16).reshape(-1, 28, 28), read("labels-idx1", 8)


def arrays(x: np.ndarray, y: np.ndarray) -> None:
    """Read .npz files of small images. The colour ones have three garments as their channels."""
    padded = np.pad(x, ((0, 0), (2, 2), (2, 2)))
    colour = np.stack([padded[start : start + 50_000] for start in range(3)], axis=1)
    found = {}
    with scratch() as folder:
        for images in (x[:10_000], x, colour):
            np.savez(folder / "a.npz", x=images, y=y[: len(images)])
            found[str(images.shape)] = *measured(folder / "a.npz", folder), 4 * images.size / 1e6
    print(pd.DataFrame(found, ["CPU seconds", "added MB", "as float32, MB"]).T.round(1).to_string())


def encoded(image: Image.Image, kind: str = "BMP", **options: int) -> bytes:
    content = io.BytesIO()
    image.save(content, kind, **options)
    return content.getvalue()


def cropped(image: Image.Image, share: float) -> bytes:
    width, height = image.size
    box = share * width, share * height, (1 - share) * width, (1 - share) * height
    return encoded(image.resize(image.size, box=box))


def with_noise(image: Image.Image) -> bytes:
    noise = np.random.default_rng(0).normal(0, 8, np.shape(image))
    return encoded(Image.fromarray((image + noise).clip(0, 255).astype(np.uint8)))


CHANGES: dict[str, Callable[[Image.Image], bytes]] = {
    "JPEG of quality 30": lambda image: encoded(image, "JPEG", quality=30),
    "twice the size": lambda image: encoded(image.resize((2 * image.width, 2 * image.height))),
    "half the size": lambda image: encoded(image.resize((image.width // 2, image.height // 2))),
    "15% brighter": lambda image: encoded(ImageEnhance.Brightness(image).enhance(1.15)),
    "noise of 8 levels": with_noise,
    "2% off each edge": lambda image: cropped(image, 0.02),
    "4% off each edge": lambda image: cropped(image, 0.04),
    "mirrored": lambda image: encoded(image.transpose(Image.Transpose.FLIP_LEFT_RIGHT)),
}


def copies(images: list[Image.Image]) -> dict[str, float]:
    """The percentage of planted copies that are found, and of originals that are grouped."""
    each = min(200, len(images) // (2 * len(CHANGES)))
    sources = np.random.default_rng(1).permutation(len(images))[: each * len(CHANGES)]
    sources = sources.reshape(len(CHANGES), each)
    cells = list(map(encoded, images))
    for change, rows in zip(CHANGES.values(), sources, strict=True):
        cells += [change(images[row]) for row in rows]
    table = pd.DataFrame({"image": cells, "label": np.arange(len(cells)) % 2})
    numbers = load_table(table, "label", image="image").images.copies
    originals, planted = numbers[: len(images)], numbers[len(images) :].reshape(sources.shape)
    found = dict(zip(CHANGES, 100 * (planted == originals[sources]).mean(1), strict=True))
    return found | {"originals grouped": 100 * (np.bincount(originals)[originals] > 1).mean()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--photos", type=Path)
    parser.add_argument("--only", choices=["memory", "arrays", "copies"])
    options = parser.parse_args()
    x, y = fashion(options.folder)
    if options.only in (None, "memory"):
        memory()
    if options.only in (None, "arrays"):
        arrays(x, y)
    if options.only in (None, "copies"):
        found = {"Fashion-MNIST": copies(list(map(Image.fromarray, x)))}
        if options.photos:
            files = sorted(options.photos.glob("*.jpg"))
            found["photos"] = copies([Image.open(file).convert("RGB") for file in files])
        print(pd.DataFrame(found).round(1).to_string())


if __name__ == "__main__":
    main()
