"""The reason to doubt an image's label: how the images that look most like it are labelled."""

import numpy as np

from bnnoise.audit.reasons.prepared import prepare
from bnnoise.audit.reasons.reason import Comparison, Reason
from bnnoise.audit.shared import AuditLike

NEIGHBOURS = 10
# This many of them are shown.
SHOWN = 4


def nearest_images(audit: AuditLike, position: int) -> np.ndarray:
    """Return the positions of the other rows whose images are most like a row's, nearest first."""
    prepared, images = prepare(audit), audit.dataset.images
    (vectors,) = prepared.parts[images.column]
    nearest = prepared.samples.pool[np.argsort(vectors.distances(position), kind="stable")]
    # The pool may be a sample, but a near-duplicate is too telling to miss.
    copies = np.flatnonzero(images.copies == images.copies[position])[: NEIGHBOURS + 1]
    found = dict.fromkeys([*copies.tolist(), *nearest[: NEIGHBOURS + 1].tolist()])
    return np.array([each for each in found if each != position][:NEIGHBOURS], int)


def from_similar_images(comparison: Comparison, name: str, strength: float) -> list[Reason]:
    """Return a reason if more of the most similar images bear the other label than the row's."""
    audit, position = comparison.audit, comparison.position
    labels = audit.dataset.labels[nearest_images(audit, position)]
    counts = [int((labels == each).sum()) for each in (comparison.given, comparison.other)]
    if counts[1] <= counts[0]:
        return []
    of_given, of_other = (f"{count} of the {len(labels)} most similar images" for count in counts)
    file = audit.original.image_name(position) or "(an image)"
    return [Reason(name, file, of_given, of_other, strength)]


def likeness_sentence(audit: AuditLike, position: int, neighbours: np.ndarray, other: int) -> str:
    """Say how many of an image's `neighbours` bear the `other` label, and how many its own."""
    data = audit.dataset

    def bearing(label: int) -> str:
        count = (data.labels[neighbours] == label).sum()
        return f"{count or 'none'} {'are' if count > 1 else 'is'} labelled {data.classes[label]}"

    given = data.labels[position]
    sentence = (
        f"Of the {len(neighbours)} most similar images, {bearing(other)} and {bearing(given)}."
    )
    is_copy = data.images.copies[neighbours] == data.images.copies[position]
    if len(differing := neighbours[is_copy & (data.labels[neighbours] != given)]):
        row, label = data.rows[differing[0]], data.classes[data.labels[differing[0]]]
        sentence += f" Row {row:,} has the same picture, or nearly, and is labelled {label}."
    return sentence
