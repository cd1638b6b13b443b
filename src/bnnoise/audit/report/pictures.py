"""The images of suspect rows, as thumbnails that a page holds within itself."""

from dataclasses import dataclass

import numpy as np

from bnnoise.audit.reasons.images import SHOWN, likeness_sentence, nearest_images
from bnnoise.audit.shared import AuditLike

_SIDE, _SIDE_OF_SIMILAR = 288, 128
_MOST_NAMED = 1000


@dataclass(frozen=True)
class Picture:
    """A row's image. `source` is a data URI, or `None` if the file is gone or has changed."""

    row: int
    label: str
    name: str
    source: str | None


@dataclass(frozen=True)
class Pictures:
    """A suspect's `own` image, the most `similar` ones, and a sentence on their labels."""

    own: Picture
    similar: list[Picture]
    likeness: str


def pictures_of(audit: AuditLike, position: int) -> Pictures | None:
    """Return what a page shows of a suspect's image, or `None` if the table has no images."""
    if audit.dataset.images is None:
        return None
    neighbours = nearest_images(audit, position)
    return Pictures(
        _picture(audit, position, _SIDE),
        [_picture(audit, each, _SIDE_OF_SIMILAR) for each in neighbours[:SHOWN]],
        likeness_sentence(audit, position, neighbours, audit.rivals[position]),
    )


def _picture(audit: AuditLike, position: int, side: int) -> Picture:
    data = audit.dataset
    return Picture(
        row=int(data.rows[position]),
        label=data.classes[data.labels[position]],
        name=audit.original.image_name(position),
        source=data.images.data_uri(position, side),
    )


def files_left_out(audit: AuditLike) -> tuple[list[str], int]:
    """Name the first files whose rows were set aside, and count all of them."""
    original = audit.original
    if original.image_column is None:
        return [], 0
    left_out = np.setdiff1d(np.arange(len(original.frame)), original.rows)
    names = original.frame[original.image_column].iloc[left_out].dropna()
    return list(map(str, names[:_MOST_NAMED])), len(names)
