"""Finding the classes of an earlier version of a table among those of a later one."""

import numpy as np

from bnnoise.audit.inputs.class_names import ClassNames
from bnnoise.audit.review.history import ABSENT, History
from bnnoise.data.dataset import Dataset

# A class was renamed if this share of its rows went to one class. The rest were corrected.
_RENAMED_SHARE, _FEWEST_MERGED = 0.75, 5


def joint_classes(
    classes: tuple[str, ...], earlier: tuple[str, ...]
) -> tuple[tuple[str, ...], np.ndarray]:
    """Return today's classes followed by former ones, and each earlier class's new index.

    The indices end in `ABSENT`, so that `ABSENT` as an index leads to itself.
    """
    names, joint, indices = ClassNames(classes), list(classes), []
    for name in earlier:
        index = names.find(name)
        indices.append(len(joint) if index is None else index)
        if index is None:
            joint.append(name)
    return tuple(joint), np.array([*indices, ABSENT], np.min_scalar_type(-len(joint)))


def joint_values(
    values: tuple[str, ...], earlier: tuple[str, ...]
) -> tuple[tuple[str, ...], np.ndarray]:
    """Return the same for the values of a numeric target, which have one spelling each."""
    joint = tuple(dict.fromkeys([*values, *earlier]))
    indices = {value: index for index, value in enumerate(joint)}
    return joint, np.array([*map(indices.get, earlier), ABSENT], np.min_scalar_type(-len(joint)))


def renamed_classes(
    before: History, dataset: Dataset, earlier_rows: np.ndarray, recode: np.ndarray
) -> dict[str, str]:
    """Return `History.renamed`. A class that is gone became the one that its rows now bear.

    Otherwise every answer that names it would count against the new name. `earlier_rows` has each
    row's position in the history `before`, and `recode` is from `joint_classes`.
    """
    found, count = {}, len(dataset.classes)
    former_labels = np.where(earlier_rows == ABSENT, ABSENT, before.labels[earlier_rows])
    for gone in np.flatnonzero(recode[: before.class_count] >= count):
        now = np.bincount(dataset.labels[former_labels == gone], minlength=count)
        heir = int(now.argmax())
        # A few rows that went to a class of long standing were corrected, and not merged.
        fewest = _FEWEST_MERGED if heir in recode[: before.class_count] else 1
        if now[heir] >= max(fewest, _RENAMED_SHARE * now.sum()):
            found[before.classes[gone]] = dataset.classes[heir]
    for former, name in before.renamed.items():
        is_back, index = recode[before.classes.index(former)] < count, before.class_index(name)
        if not is_back:
            spelled = dataset.classes[recode[index]] if recode[index] < count else name
            found[former] = found.get(name, spelled)
    return found
