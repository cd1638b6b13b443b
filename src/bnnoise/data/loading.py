"""The one reader that every command uses."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from bnnoise.data.dataset import Dataset
from bnnoise.data.notes import Caution, abridge
from bnnoise.data.origin import Origin, stamp_of
from bnnoise.data.reading.categories import Spellings
from bnnoise.data.reading.labels import read_labels
from bnnoise.data.reading.options import Column, ReadOptions, option
from bnnoise.data.reading.sources import Source, printable, read_source, source_file, source_name
from bnnoise.data.reading.table import RawTable
from bnnoise.data.schema import Schema
from bnnoise.errors import InputError
from bnnoise.settings import explained


def load_table(source: Source = None, target: Column | None = None, **options: Any) -> Dataset:
    """Reads a file, a DataFrame, a matrix, `sklearn:NAME`, `openml:ID`, or by default Mushroom.

    `options` are those of `ReadOptions`. Raises `InputError` for a table that cannot be used.
    """
    with explained():
        return read_dataset(source, ReadOptions(target=target, **options))


def read_dataset(source: Source, options: ReadOptions, name: str | None = None) -> Dataset:
    stamp = stamp_of(source)
    try:
        dataset = _dataset(read_source(source, options), options, name or source_name(source))
    except InputError as error:
        if isinstance(source, str | Path):
            raise InputError(f"{printable(str(source))}: {error}") from None
        raise
    origin = Origin.of(source, options, stamp, dataset.features, dataset.labels)
    return replace(
        dataset,
        notes=(*dataset.notes, *_wild_notes(dataset)),
        source=source_file(source),
        origin=origin,
    )


def _dataset(table: RawTable, options: ReadOptions, name: str) -> Dataset:
    if not any(map(len, table.columns.values())):
        raise InputError("The table has no rows. Check that it was saved or exported whole.")
    wanted = table.target if options.target is None else options.target
    if wanted is None:
        columns = abridge([repr(column) for column in table.columns], 15)
        raise InputError(f"Name the column of labels with {option('target', 'NAME')}: {columns}.")
    target = table.find(wanted)
    vouched = target in map(table.find, options.categorical)
    labels = read_labels(
        table.columns[target], target, table.notes, keep_case=options.keep_case, categorical=vouched
    )
    labelled = np.flatnonzero(labels.notna())
    if unlabelled := (np.flatnonzero(labels.isna()) + 1).tolist():
        rows = abridge([str(row) for row in unlabelled], 5)
        table.notes.append(
            Caution.of(f"set aside {len(unlabelled):,} unlabelled row(s): data row {rows}.")
        )
        for column in table.columns:
            table.columns[column] = table.columns[column].take(labelled).reset_index(drop=True)
    ids, excluded = None, {target, *map(table.find, options.drop)}
    if options.id is not None:
        excluded.add(id_column := table.find(options.id))
        ids = Spellings.of(table.columns[id_column]).cells()
    for other in sorted(set(table.targets) - excluded - set(map(table.find, options.keep))):
        table.notes.append(f"Set aside column {other!r}: it is another of the set's targets.")
        excluded.add(other)
    schema, features = Schema.fit(table, excluded, options)
    return Dataset(
        name=name,
        features=features,
        kinds=schema.kinds,
        labels=labels.codes[labelled].astype(np.int64),
        classes=tuple(labels.categories),
        rows=labelled + 1,
        target=target,
        ids=ids,
        notes=tuple(table.notes),
        schema=schema,
    )


def _wild_notes(dataset: Dataset) -> list[str]:
    """One note for the columns that have their wild numbers in the same rows."""
    by_rows: dict[tuple[int, ...], list[str]] = {}
    for name, wild in dataset.wild_rows.items():
        by_rows.setdefault(tuple(wild.tolist()), []).append(name)
    notes: list[str] = []
    for places, names in by_rows.items():
        rows = abridge([str(row) for row in dataset.rows[list(places)]], 5)
        value = dataset.features[names[0]].iloc[places[0]]
        shown = "a date" if dataset.kinds.get(names[0]) == "date" else f"{value:g}"
        notes.append(
            Caution.of(
                f"in data row {rows}, {abridge(list(map(repr, names)), 6)} lies far from all other "
                f"rows ({shown}). Such cells are clipped, and do not set a column's scale. If they "
                "mean no value, empty them."
            )
        )
    return notes
