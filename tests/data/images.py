"""Small pictures of two classes, and a tiny image model, for the tests of images."""

import io

import numpy as np
from PIL import Image

CLASSES = "dawn", "dusk"


def picture(seed, size=(24, 24), label=0):
    """Smooth random colours, which get brighter to the right in class 0, and darker in class 1."""
    coarse = np.random.default_rng(seed).integers(0, 170, (6, 6, 3))
    slope = np.linspace(0, 85, 6)[None, :: 1 - 2 * label, None]
    return Image.fromarray((coarse + slope).astype(np.uint8)).resize(size, Image.Resampling.BICUBIC)


def pictures(count, side=16, first=0):
    """An array of shape (count, side, side, 3), and its labels."""
    labels = np.arange(count) % 2
    images = [picture(first + n, (side, side), label) for n, label in enumerate(labels)]
    return np.stack(images), labels


def class_folders(root, count=12, size=(24, 24), first=0):
    """Write a folder for each class, and return the files in the order in which they are read."""
    files = []
    for label, name in enumerate(CLASSES):
        (root / name).mkdir(parents=True, exist_ok=True)
        for number in range(first + label, first + count, 2):
            files.append(root / name / f"{number:03}.png")
            picture(number, size, label).save(files[-1])
    return files


def encoded(image, kind="PNG", **options):
    content = io.BytesIO()
    image.save(content, kind, **options)
    return content.getvalue()


def save_tiny_model(folder, seed=0):
    """A real DINOv2 folder with random weights, which gives 16 numbers."""
    import torch
    from transformers import Dinov2Config, Dinov2Model

    torch.manual_seed(seed)
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    Dinov2Model(Dinov2Config(**sizes, image_size=16, patch_size=8)).save_pretrained(folder)
    (folder / "preprocessor_config.json").write_text(
        '{"image_processor_type": "BitImageProcessor", "crop_size": {"height": 16, "width": 16}}'
    )
    return str(folder)
