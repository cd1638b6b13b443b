"""What the models alone can say of a table's labels, and the reasons to doubt it."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from threadpoolctl import threadpool_limits

from bnnoise.audit import copies
from bnnoise.audit.leaks import leak_warning
from bnnoise.data.dataset import Dataset
from bnnoise.data.notes import abridge
from bnnoise.inference.crossfit import cross_fit
from bnnoise.inference.estimate import Estimate, estimate
from bnnoise.inference.flips import Observations
from bnnoise.methods.panel import diverse_models

FEWEST_ROWS = 10
# For `clean`: the share of each class's labels, and of all labels, that the models must reproduce.
LEAST_REPRODUCED_OF_A_CLASS, LEAST_REPRODUCED = 0.8, 0.95


@dataclass(frozen=True)
class Modelled:
    """`doubts` are signs that the models cannot see this table's mistakes."""

    probabilities: np.ndarray
    estimate: Estimate
    doubts: tuple[str, ...] = ()


def model_labels(
    dataset: Dataset,
    model_rng: np.random.Generator,
    posterior_rng: np.random.Generator,
    on_fold: Callable[[], object],
) -> Modelled:
    def fit(data: Dataset, on_fold: Callable[[], object] = lambda: None) -> Modelled:
        probabilities = cross_fit(
            data.features,
            data.labels,
            data.row_hashes,
            model_rng,
            diverse_models,
            lambda _: on_fold(),
        )
        with threadpool_limits(1):
            return Modelled(
                probabilities, estimate(probabilities, Observations(data.labels), posterior_rng)
            )

    doubts, counted, index = [], dataset, None
    if (original := copies.originals(dataset)) is not None:
        kept, index = np.unique(original, return_inverse=True)
        if len(kept) < FEWEST_ROWS:
            index = None
            doubts.append(f"The table has only {len(kept)} different rows, too few to judge from.")
        else:
            counted = dataset.take(kept)
    found = fit(counted, on_fold)
    if leak := leak_warning(counted, lambda others: fit(others).estimate):
        doubts.append(leak)
    if copies.has_near_copies(counted):
        doubts.append(
            "Most rows have a near copy with the same label, from which the models can read it, "
            "right or wrong. Audit one row of each such group."
        )
    if index is not None:
        found = _for_all_rows(found, index, dataset.labels)
    return replace(found, doubts=tuple(doubts))


def _for_all_rows(found: Modelled, index: np.ndarray, labels: np.ndarray) -> Modelled:
    counts = found.estimate.counts
    scaled = counts * np.bincount(labels, minlength=len(counts)) / np.maximum(counts.sum(0), 1e-9)
    return Modelled(found.probabilities[:, :, index], copies.spread(found.estimate, index, scaled))


def unreproduced(dataset: Dataset, probabilities: np.ndarray) -> str | None:
    """Why the models' agreement with the labels is too weak to show that they are right."""
    agrees = probabilities.mean(0).argmax(0) == dataset.labels
    rows = np.bincount(dataset.labels, minlength=len(dataset.classes))
    shares = np.bincount(dataset.labels, agrees, len(rows)) / np.maximum(1, rows)
    weak = [
        at for at in np.argsort(shares) if rows[at] and shares[at] < LEAST_REPRODUCED_OF_A_CLASS
    ]
    if not weak and agrees.mean() >= LEAST_REPRODUCED:
        return None
    named = [f"{1 - shares[at]:.0%} of the labels {dataset.classes[at]!r}" for at in weak]
    disputed = abridge(named, 3) if weak else f"{1 - agrees.mean():.0%} of the labels"
    return f"The models disagree with {disputed}, so mistakes could hide there."
