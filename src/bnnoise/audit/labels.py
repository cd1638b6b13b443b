"""An audit from start to end."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from tqdm import tqdm

from bnnoise.audit.answers import SheetSource, read_sheet
from bnnoise.audit.findings import Shared
from bnnoise.audit.modelling import FEWEST_ROWS, model_labels
from bnnoise.audit.original import Original
from bnnoise.audit.result import Audit, streams
from bnnoise.audit.review import sample_sheet
from bnnoise.data.dataset import Dataset
from bnnoise.data.loading import load_table
from bnnoise.data.reading.options import Column
from bnnoise.errors import InputError
from bnnoise.inference.crossfit import FOLDS


def audit_labels(
    table: pd.DataFrame | str | Path | Dataset,
    target: Column | None = None,
    *,
    reviewed: SheetSource | Sequence[SheetSource] | None = None,
    sample_size: int = 200,
    seed: int = 0,
    progress: bool | None = None,
    **options: Any,
) -> Audit:
    """Estimates how many of a table's labels are wrong, how sure that is, and which they are.

    `reviewed` is what `with_answers` takes, such as an earlier audit's `sample` with answers filled
    in. `options` are those of `load_table`. The progress bar shows on a terminal, unless `progress`
    says otherwise. Nothing is written until you call `save`.
    """
    if sample_size < 1 or seed < 0:
        raise InputError("The sample size must be at least 1, and the seed at least 0.")
    dataset = table if isinstance(table, Dataset) else load_table(table, target, **options)
    if len(dataset) < FEWEST_ROWS:
        raise InputError(f"An audit needs at least {FEWEST_ROWS} labelled rows. Add more.")
    original = None if reviewed is None else checked_sheets(reviewed, dataset)
    model_rng, posterior_rng, sample_rng = streams(seed)
    hidden = None if progress is None else not progress
    with tqdm(total=FOLDS + 1, desc="Fitting models", disable=hidden, leave=False) as bar:
        found = model_labels(dataset, model_rng, posterior_rng, bar.update)
    audit = Audit(
        dataset=dataset,
        estimate=found.estimate,
        probabilities=found.probabilities,
        sample=sample_sheet(dataset, sample_rng.permutation(len(dataset))[:sample_size]),
        doubts=found.doubts,
        shared=Shared(seed, original or Original.of(dataset)),
    )
    return audit if reviewed is None else audit.with_answers(reviewed)


def checked_sheets(reviewed: SheetSource | Sequence[SheetSource], dataset: Dataset) -> Original:
    """Refuses a bad sheet before any model is fitted."""
    original = Original.of(dataset)
    for source in reviewed if isinstance(reviewed, list | tuple) else [reviewed]:
        read_sheet(source, dataset, original)
    return original
