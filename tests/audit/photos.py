"""A folder of small photos with wrong labels, and the troubles that real folders have."""

from PIL import Image
from tests.data.images import CLASSES, picture

from bnnoise import audit_labels

COUNT, WRONG = 60, 6
SIDEWAYS, BROKEN = "dusk/000 <b>&.jpg", "dawn/broken.png"
TWINS = "dawn/050.png", "dusk/twin.png"
# Their pixels are the features, so that no test needs a pretrained model.
OPTIONS = {"image_size": 8, "progress": False}


def write_photos(root):
    """The first few are in the wrong folder, and the very first is stored on its side."""
    for name in CLASSES:
        (root / name).mkdir(parents=True)
    for number in range(1, COUNT):
        folder = CLASSES[(number + (number < WRONG)) % 2]
        picture(number, label=number % 2).save(root / folder / f"{number:03}.png")
    turned = Image.Exif()
    turned[0x0112] = 6
    picture(0, (1200, 1600)).rotate(90, expand=True).save(root / SIDEWAYS, exif=turned)
    picture(50).resize((48, 48)).save(root / TWINS[1])
    (root / BROKEN).write_bytes(b"\x89PNG, but no more")
    return root


def audited_photos(root):
    return audit_labels(write_photos(root / "photos"), **OPTIONS)


def row_of(audit, name):
    return int(audit.rows.set_index("id")["row"][name])
