"""The one reader that every command uses."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from bnnoise.data.dataset import Dataset, Kind, abridge
from bnnoise.data.reading.categories import Spellings, read_labels
from bnnoise.data.reading.columns import read_feature, usual_decimal, why_no_feature
from bnnoise.data.reading.options import Column, ReadOptions, option
from bnnoise.data.reading.sources import Source, read_source, source_name
from bnnoise.data.reading.table import RawTable
from bnnoise.errors import InputError
from bnnoise.settings import explained


def load_table(source: Source = None, target: Column | None = None, **options: Any) -> Dataset:
    """Reads a file, a DataFrame, `sklearn:NAME`, `openml:ID`, or by default Mushroom.

    `options` are those of `ReadOptions`. Raises `InputError` for a table that cannot be used.
    """
    with explained():
        return read_dataset(source, ReadOptions(target=target, **options))


def read_dataset(source: Source, options: ReadOptions, name: str | None = None) -> Dataset:
    try:
        return _dataset(read_source(source, options), options, name or source_name(source))
    except InputError as error:
        if isinstance(source, str | Path):
            raise InputError(f"{source}: {error}") from None
        raise


def _dataset(table: RawTable, options: ReadOptions, name: str) -> Dataset:
    if not any(map(len, table.columns.values())):
        raise InputError("The table has no rows. Check that it was saved or exported whole.")
    wanted = table.target if options.target is None else options.target
    if wanted is None:
        columns = abridge([repr(column) for column in table.columns], 15)
        raise InputError(f"Name the column of labels with {option('target', 'NAME')}: {columns}.")
    target = table.find(wanted)
    labels = read_labels(table.columns[target], target, table.notes)
    labelled = np.flatnonzero(labels.notna())
    if unlabelled := (np.flatnonzero(labels.isna()) + 1).tolist():
        rows = abridge([str(row) for row in unlabelled], 5)
        table.notes.append(
            f"Warning: set aside {len(unlabelled):,} unlabelled row(s): data row {rows}."
        )
        for column in table.columns:
            table.columns[column] = table.columns[column].take(labelled).reset_index(drop=True)
    ids, excluded = None, {target, *map(table.find, options.drop)}
    if options.id is not None:
        excluded.add(id_column := table.find(options.id))
        ids = Spellings.of(table.columns[id_column]).cells()
    features, kinds = _features(table, excluded, options)
    return Dataset(
        name=name,
        features=features,
        kinds=kinds,
        labels=labels.codes[labelled].astype(np.int64),
        classes=tuple(labels.categories),
        rows=labelled + 1,
        target=target,
        ids=ids,
        notes=tuple(table.notes),
    )


def _features(
    table: RawTable, excluded: set[str], options: ReadOptions
) -> tuple[pd.DataFrame, dict[str, Kind]]:
    categorical = set(map(table.find, options.categorical))
    kept = categorical | set(map(table.find, options.keep))
    decimal = usual_decimal(table)
    values: dict[str, Any] = {}
    kinds: dict[str, Kind] = {}
    for position, name in enumerate(list(table.columns)):
        # Each column's text goes as soon as it is converted, which halves the peak memory.
        column = table.columns.pop(name)
        if name in excluded:
            continue
        feature = read_feature(column, name, options, decimal, name in categorical)
        pa.default_memory_pool().release_unused()
        reason = why_no_feature(feature, name, position == 0, name in table.unnamed)
        if reason and name not in kept:
            table.notes.append(f"Set aside column {name!r}: {reason}.")
            continue
        values[name], kinds[name] = feature.values, feature.kind
        if feature.words is not None:
            values[f"{name} (words)"] = feature.words
        table.notes += feature.notes
    if not values:
        raise InputError(
            " ".join(["No feature columns are left.", *table.notes])
            + f" Check {option('delimiter', ';')}, or use {option('keep', 'NAME')}."
        )
    return pd.DataFrame(values, copy=False), kinds
