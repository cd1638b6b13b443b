"""The reader of rows to predict, which works in parts and knows the training table's layout."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from math import prod
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pydantic

from bnnoise.data.cells.categories import texts_of
from bnnoise.data.images.column import written_path
from bnnoise.data.io.chunks import read_chunks
from bnnoise.data.io.sources import Source, errors_naming_file
from bnnoise.data.notes import OddCells, abridge
from bnnoise.data.raw_table import RawTable, caseless, tidy
from bnnoise.data.read_options import DeviceOptions, ReadOptions
from bnnoise.data.row_join import column_among
from bnnoise.data.schema import Schema
from bnnoise.errors import InputError
from bnnoise.model.percentages import percent_factor
from bnnoise.model.profile import Profile
from bnnoise.plural import counted
from bnnoise.validation import CLOSED

_MOST_NUMBERS_A_PART = 10_000_000


@pydantic.dataclasses.dataclass(frozen=True, config=CLOSED)
class _NewRowOptions(DeviceOptions):
    """Reading options that use the training table to tell a header from data."""

    had_names: bool = True
    known_categories: frozenset[str] = frozenset()
    opens_images: bool = True

    def reads_files(self) -> bool:
        return self.opens_images

    def expects_names(self) -> bool:
        return self.had_names

    def is_category(self, cell: str) -> bool:
        return caseless(cell) in self.known_categories


class Part(NamedTuple):
    """Some of the new rows. `readable` is False where a row's image cannot be read.

    `ids` is `None` if the rows have none. `files` has the images' paths as they are written, and is
    `None` unless the model takes images. `labels` has the target's cells, if the rows have them.
    """

    features: pd.DataFrame
    readable: np.ndarray
    ids: np.ndarray | None
    files: np.ndarray | None
    labels: pd.Series | None


@dataclass
class NewRows:
    """A reader of new rows for one model, which collects what is odd about them.

    `columns` names all of the training table's columns, and not only its features.
    """

    schema: Schema
    columns: tuple[str, ...]
    target: str
    id_column: str | None
    profile: Profile | None = None
    _notes: dict[str, None] = field(default_factory=dict)
    _factors: dict[str, float | None] = field(default_factory=dict)
    _odd_cells: dict[tuple[str, str], OddCells] = field(default_factory=dict)

    @property
    def cautions(self) -> list[str]:
        """The warnings about the rows, which are complete once every part has been read."""
        return [*self._notes, *(cells.message for cells in self._odd_cells.values())]

    def parts(self, source: Source, options: dict[str, Any]) -> Iterator[Part]:
        """Yield the source's rows, one part at a time."""
        if source is None:
            raise InputError("Give the rows to predict: a DataFrame, or a file's path.")
        chosen = self._read_options(options)
        any_readable = False
        with errors_naming_file(source):
            for part in read_chunks(self._as_table(source), chosen, self._most_rows()):
                self._refuse_repeated_names(part)
                self._name_by_position(part)
                self._notes |= dict.fromkeys(part.notes)
                rows = self.schema.read_rows(part, chosen)
                for cells in rows.odd_cells:
                    earlier = self._odd_cells.get((cells.column, cells.fault))
                    self._odd_cells[cells.column, cells.fault] = (
                        earlier + cells if earlier else cells
                    )
                any_readable |= bool(rows.readable.any())
                files = self._files(part, chosen)
                self._rescale_percentages(part, rows.features)
                target = column_among(part, [self.target])
                labels = None if target is None else part.columns[target]
                ids = self._ids(part, chosen, files)
                yield Part(rows.features, rows.readable, ids, files, labels)
            if not any_readable:
                raise InputError(" ".join(["No image can be read.", *self.cautions]))

    def _rescale_percentages(self, part: RawTable, features: pd.DataFrame) -> None:
        for name, before in self.profile.columns.items() if self.profile else ():
            if before.numbers is None or (found := column_among(part, [name])) is None:
                continue
            # The first part that has numbers decides for the whole file.
            numbers = features[name].to_numpy(float)
            factor = self._factors.get(name) or percent_factor(before, part.columns[found], numbers)
            self._factors[name] = factor
            if factor and factor != 1:
                features[name] = (features[name] * factor).round(10)
                reading = "0.5 is read as 50%" if factor > 1 else "50% is read as 0.5"
                self._notes[f"In column {name!r}, {reading}, to match the training rows."] = None

    def _most_rows(self) -> int | None:
        """Return how many rows a part may have, if the model takes pixels or other arrays."""
        shapes = [reading.shape for reading in self.schema.readings.values() if reading.shape]
        return _MOST_NUMBERS_A_PART // sum(map(prod, shapes)) if shapes else None

    def _names_match(self, pattern: str) -> bool:
        """Tell whether the name of every feature matches the pattern."""
        return all(re.fullmatch(pattern, name) for name in self.schema.readings)

    def _read_options(self, options: dict[str, Any]) -> ReadOptions:
        options = dict(options)
        opens_images = options.pop("open_images", True)
        chosen = self.schema.options_for(options)
        dtypes = [each.categories for each in self.schema.readings.values() if each.categories]
        known = frozenset(
            caseless(str(name)) for each in dtypes for name in each.categories.tolist()
        )
        return _NewRowOptions(
            **vars(chosen),
            had_names=not self._names_match(r"column \d+"),
            known_categories=known,
            opens_images=opens_images,
        )

    def _as_table(self, source: Any) -> Any:
        """Turn a Series or a dict of single values into one row, if it has the model's names."""
        if isinstance(source, pd.Series | Mapping):
            cells = dict(source.items())
            first_feature = caseless(next(iter(self.schema.readings)))
            has_names = any(caseless(str(key)) == first_feature for key in cells)
            if has_names and any(map(pd.api.types.is_scalar, cells.values())):
                return [cells]
        return source

    def _refuse_repeated_names(self, part: RawTable) -> None:
        counts = Counter(map(tidy, part.titles or ()))
        for name in self.schema.readings:
            if counts[name] > 1 and f"{name} (2)" not in self.columns:
                raise InputError(f"{counts[name]} columns are called {name!r}. Keep one.")

    def _name_by_position(self, part: RawTable) -> None:
        """Give the training table's names to columns that have no header.

        Their number tells whether they are all its columns, all but the target, or only features.
        """
        count, needed = len(part.columns), list(self.schema.readings)
        numbered = list(part.columns) == list(map(str, range(count)))
        if not part.by_place and not (numbered and self._names_match(r"column \d+")):
            return
        if not self._names_match(r"(column )?\d+"):
            raise InputError(
                "Its columns have no names, or none that the model knows. The model needs "
                f"{abridge(list(map(repr, needed)), 8)}."
            )
        for names in (self.columns, [name for name in self.columns if name != self.target], needed):
            if len(names) == count:
                part.columns = dict(zip(names, part.columns.values(), strict=True))
                return
        raise InputError(
            f"It has {counted(count, 'column')}. The model needs {len(self.columns)}, or "
            f"{len(self.columns) - 1} without the labels."
        )

    def _files(self, part: RawTable, options: ReadOptions) -> np.ndarray | None:
        if self.schema.image_column is None:
            return None
        if part.arrays:
            return np.full(part.rows, None)
        assert options.image is not None
        cells = part.columns[part.image or part.find(options.image)]
        return np.array([written_path(cell) for cell in cells], object)

    def _ids(
        self, part: RawTable, options: ReadOptions, files: np.ndarray | None
    ) -> np.ndarray | None:
        if options.id is not None:
            return texts_of(part.columns[part.find(options.id)])
        # The paths named a folder's images, but that column may now hold the images themselves.
        own = None if self.id_column == self.schema.image_column else self.id_column
        name = column_among(part, [own, "id"])
        return files if name is None else texts_of(part.columns[name])
