"""What the models alone can say of a table's labels, and the reasons to doubt it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from tqdm import tqdm

from bnnoise.audit.annotator_models import Round, fit_several_annotations, fit_single_annotations
from bnnoise.audit.checks import duplicates
from bnnoise.audit.checks.annotator_columns import annotator_column_warning
from bnnoise.audit.checks.gold import gold_warning
from bnnoise.audit.checks.leaks import leak_warning
from bnnoise.audit.inputs.own_classifier import OwnClassifier
from bnnoise.audit.inputs.probabilities import in_sample_warning
from bnnoise.data.dataset import Dataset
from bnnoise.data.notes import abridge
from bnnoise.inference.cross_fitting import FOLDS, Models, cross_fit
from bnnoise.inference.crowd.consensus import Consensus, has_several_per_row
from bnnoise.inference.flips.estimate import Estimate, estimate_and_posterior
from bnnoise.inference.flips.rule_labels import ranked_for_rules
from bnnoise.inference.flips.transition_model import Observations
from bnnoise.methods.base_models.collection import (
    audit_models,
    consensus_models,
    smoothing_models,
)
from bnnoise.methods.base_models.dense import suited_to
from bnnoise.parallel import one_thread

FEWEST_ROWS = 10
# For `clean`: the share of each class's labels, and of all labels, that the models must reproduce.
LEAST_REPRODUCED_OF_A_CLASS, LEAST_REPRODUCED = 0.8, 0.95


@dataclass(frozen=True)
class ModelResults:
    """What the models found.

    `probabilities` are out of fold, with shape (models, classes, rows). `doubts` are signs that the
    models cannot see this table's mistakes. `crowd` is there if the table has annotators.
    """

    probabilities: np.ndarray
    estimate: Estimate
    doubts: tuple[str, ...] = ()
    crowd: Consensus | None = None


@dataclass(frozen=True)
class ModelFitter:
    """The fitting of an audit's models.

    `own` is the user's probabilities, of shape (classes, rows), their classifier, or `None`.
    """

    dataset: Dataset
    own: Any
    model_rng: np.random.Generator
    posterior_rng: np.random.Generator
    bar: tqdm

    def modelled(self) -> ModelResults:
        """Cross-fit the models, estimate the noise, and look for reasons to doubt the estimate."""
        dataset, doubts = self.dataset, []
        learns = dataset.features.shape[1] > 0 and not isinstance(self.own, np.ndarray)
        # If many rows are copies, each is counted once. `index` leads from all rows to those kept.
        counted, index = dataset, None
        first = duplicates.first_copies(dataset) if learns and not dataset.answers else None
        if first is not None:
            kept, inverse = np.unique(first, return_inverse=True)
            if len(kept) >= FEWEST_ROWS:
                counted, index = dataset.take(kept), inverse
            else:
                doubts.append(f"The table has too few distinct rows to judge from ({len(kept)}).")
        with one_thread():
            if dataset.answers and has_several_per_row(dataset.answers):
                found = self._by_several_annotations()
            else:
                found = self._by_single_labels(counted)
            doubts += filter(None, self._doubts(counted, found.probabilities))
        if found.crowd and (doubt := gold_warning(dataset, found.crowd, found.estimate)):
            doubts.append(doubt)
        if index is not None:
            found = _for_all_rows(found, index, dataset.labels)
        return replace(found, doubts=tuple(doubts))

    def _doubts(self, data: Dataset, probabilities: np.ndarray) -> Iterator[str | None]:
        """Yield the warning of each check that applies, or `None` if it finds nothing."""
        if isinstance(self.own, np.ndarray):
            yield in_sample_warning(self.own, data.labels)
        elif data.features.shape[1]:
            built_in = replace(self, own=None)
            yield leak_warning(data, lambda rest: built_in._by_single_labels(rest).estimate)
            if duplicates.has_near_copies(data):
                yield (
                    "Most rows have a near copy with the same label, from which the models can "
                    "read it, right or wrong. Use --group to say which rows belong together."
                )
            if not data.answers:
                yield annotator_column_warning(data, probabilities)

    def _by_single_labels(self, data: Dataset) -> ModelResults:
        self._expect(1)
        models = suited_to(data.features, data.labels, audit_models)
        probabilities = self._predict(data, models, data.labels)
        seen, rng = Observations(data.labels), self.posterior_rng
        found, posterior = estimate_and_posterior(probabilities, seen, rng, data.groups)
        if not data.answers:
            if "text" in data.kinds.values() and found.interval[0] == 0:
                found = ranked_for_rules(found, probabilities, data.labels)
            return ModelResults(probabilities, found)
        found, crowd = fit_single_annotations(data, probabilities, found, posterior, rng)
        return ModelResults(probabilities, found, crowd=crowd)

    def _by_several_annotations(self) -> ModelResults:
        data, stages = self.dataset, [smoothing_models, consensus_models]
        if isinstance(self.own, np.ndarray):
            # The user's probabilities are the same in every round, so one round is enough.
            stages = stages[:1]
        elif not data.features.shape[1]:
            stages = []
        self._expect(len(stages))
        rounds: list[Round] = [partial(self._predict, data, models) for models in stages]
        probabilities, found, crowd = fit_several_annotations(data, rounds, self.posterior_rng)
        return ModelResults(probabilities, found, crowd=crowd)

    def _expect(self, rounds: int) -> None:
        """Lengthen the progress bar by that many rounds of cross-fitting."""
        self.bar.total = self.bar.n + rounds * FOLDS + 1

    def _predict(
        self, data: Dataset, models: Models, labels: np.ndarray, trusted: np.ndarray | None = None
    ) -> np.ndarray:
        """Return out-of-fold probabilities, or the class frequencies if there are no features."""
        classes = len(data.classes)
        if isinstance(self.own, np.ndarray):
            return self.own[None]
        if not data.features.shape[1]:
            shares = np.bincount(labels, minlength=classes) / len(labels)
            return np.tile(shares[:, None].astype(np.float32), (1, 1, len(labels)))
        return cross_fit(
            data.features,
            labels,
            data.row_hashes,
            self.model_rng,
            models if self.own is None else partial(_own_models, self.own, data.classes),
            lambda _: self.bar.update(),
            groups=data.groups,
            classes=classes,
            trusted=trusted,
            encode=self.own is None,
            keep_models=False,
        )


def _own_models(
    classifier: Any, names: tuple[str, ...], rows: int, classes: int, seed: int
) -> dict[str, Any]:
    return {"own": OwnClassifier(classifier, seed, names)}


def _for_all_rows(found: ModelResults, index: np.ndarray, labels: np.ndarray) -> ModelResults:
    """Extend the results for the distinct rows to their copies."""
    counts = found.estimate.counts
    scaled = counts * np.bincount(labels, minlength=len(counts)) / np.maximum(counts.sum(0), 1e-9)
    estimate = duplicates.expand_estimate(found.estimate, index, scaled)
    return ModelResults(found.probabilities[:, :, index], estimate)


def disagreement_warning(dataset: Dataset, probabilities: np.ndarray) -> str | None:
    """Warn if the models agree with too few labels to show that the labels are right."""
    agrees = probabilities.mean(0).argmax(0) == dataset.labels
    rows = np.bincount(dataset.labels, minlength=len(dataset.classes))
    shares = np.bincount(dataset.labels, agrees, len(rows)) / np.maximum(1, rows)
    weak = [k for k in np.argsort(shares) if rows[k] and shares[k] < LEAST_REPRODUCED_OF_A_CLASS]
    if not weak and agrees.mean() >= LEAST_REPRODUCED:
        return None
    named = [f"{1 - shares[k]:.0%} of the {dataset.classes[k]!r} labels" for k in weak]
    disputed = abridge(named, 3) if weak else f"{1 - agrees.mean():.0%} of the labels"
    return f"The models disagree with {disputed}, so mistakes could hide there."
