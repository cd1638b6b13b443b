"""An audit from start to end."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from bnnoise.audit.result import Audit
from bnnoise.audit.review import read_answers, sample_interval, sample_sheet
from bnnoise.data.dataset import Dataset
from bnnoise.data.loading import load_table
from bnnoise.data.reading.options import Column
from bnnoise.errors import InputError
from bnnoise.inference.crossfit import FOLDS, cross_fit
from bnnoise.inference.estimate import estimate
from bnnoise.inference.flips import Observations
from bnnoise.methods.panel import diverse_models

FEWEST_ROWS = 10
# With the bare seed, noise injected under the same seed would line up with the folds.
_OWN_STREAM = 0xA0D17


def audit_labels(
    table: pd.DataFrame | str | Path | Dataset,
    target: Column | None = None,
    *,
    reviewed: pd.DataFrame | str | Path | None = None,
    sample_size: int = 200,
    seed: int = 0,
    progress: bool | None = None,
    **options: Any,
) -> Audit:
    """Estimates how many of a table's labels are wrong, how sure that is, and which they are.

    `reviewed` is an earlier audit's `sample`, or any table of `row` and `true_label`, with
    answers filled in. `options` are those of `load_table`. The progress bar shows on a terminal,
    unless `progress` says otherwise. Nothing is written until you call `save`.
    """
    if sample_size < 1 or seed < 0:
        raise InputError("The sample size must be at least 1, and the seed at least 0.")
    dataset = table if isinstance(table, Dataset) else load_table(table, target, **options)
    if len(dataset) < FEWEST_ROWS:
        raise InputError(f"An audit needs at least {FEWEST_ROWS} labelled rows. Add more.")
    allowed = None if reviewed is None else read_answers(reviewed, dataset)
    seen = Observations(dataset.labels, allowed)
    model_rng, posterior_rng, sample_rng = np.random.default_rng([seed, _OWN_STREAM]).spawn(3)
    hidden = None if progress is None else not progress
    with tqdm(total=FOLDS + 1, desc="Fitting models", disable=hidden, leave=False) as bar:
        probabilities = cross_fit(
            dataset.features,
            dataset.labels,
            dataset.row_hashes,
            model_rng,
            diverse_models,
            lambda _: bar.update(),
        )
        bar.set_description("Inferring the noise")
        with threadpool_limits(1):
            found = estimate(probabilities, seen, posterior_rng)
    order = sample_rng.permutation(len(dataset))
    return Audit(
        dataset=dataset,
        estimate=found,
        probabilities=probabilities,
        sample=sample_sheet(dataset, order[:sample_size]),
        reviewed_rows=int((~seen.unreviewed).sum()),
        review=None if allowed is None else sample_interval(allowed, dataset.labels, order),
    )
