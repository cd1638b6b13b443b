"""A source's columns, which have names but no types yet."""

import unicodedata
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from bnnoise.data.array_columns import split_arrays
from bnnoise.data.array_rows import ArrayRows
from bnnoise.data.read_options import Column, check_size
from bnnoise.errors import InputError, suggestion


def tidy(text: str) -> str:
    """Remove padding and doubled spaces, and compose accents in one way (Unicode's NFC)."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def caseless(text: str, keep_case: bool = False) -> str:
    """Return a key that is equal for texts that differ only in letter case, width or padding."""
    plain = tidy(unicodedata.normalize("NFKC", text))
    return plain if keep_case else plain.casefold()


@dataclass
class RawTable:
    """A table as its file format gives it, before the types of its columns are decided.

    Attributes
    ----------
    columns : dict of Series
        The cells, by a name that is tidied and unique.
    unnamed : set of str
        The columns that the header leaves blank.
    notes : list of str
        What the reader has set aside or changed so far.
    target, targets : str, list of str
        The source's usual target, and all of its targets, which are never features.
    decimal, delimiter : str
        The decimal mark that the format implies, and the file's separator.
    titles : list of str
        The names as the header spells them, or `None` without a header.
    answers, id, names_as_lines : DataFrame, str, list of str
        These are set if the file had a line for each annotation: the annotations in long form,
        the column of ids, and the file's original columns, to which the options refer. The target
        is then only among `columns` if the table has labels of its own as well.
    tool : str
        The labelling tool whose export the table was, if its lines have been merged.
    remarks : list of str
        The columns in which annotators commented on the rows, which are never features.
    index : Index
        A DataFrame's own index, unless that only counts the rows.
    by_place : bool
        Whether the columns came without any names, and so are matched by position.
    arrays : dict of ArrayRows
        Arrays with several axes for each row. The column of the same name has indices into each.
    array_file : str
        The path of the file that holds those arrays, from `folder`, if there is one.
    image, folder : str, Path
        The column of a source that lists images, and the folder at which relative paths start.
    split : str
        The column that tells the source's own training and test rows apart. It is no feature.
    side_arrays : list of str
        The columns that stand beside the main array of an .npz, and are features only on request.
    """

    columns: dict[str, pd.Series]
    unnamed: set[str] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)
    target: str | None = None
    decimal: str | None = None
    targets: list[str] = field(default_factory=list)
    titles: list[str] | None = None
    delimiter: str = ","
    answers: pd.DataFrame | None = None
    id: str | None = None
    names_as_lines: list[str] | None = None
    index: pd.Index | None = None
    by_place: bool = False
    tool: str | None = None
    remarks: list[str] = field(default_factory=list)
    arrays: dict[str, ArrayRows] = field(default_factory=dict)
    image: str | None = None
    folder: Path | None = None
    split: str | None = None
    side_arrays: list[str] = field(default_factory=list)
    array_file: str | None = None

    @classmethod
    def of(cls, names: list[str] | None, columns: list[pd.Series]) -> Self:
        """Make a table from columns, and give a unique name to each blank or repeated one."""
        table = cls({}, titles=names, by_place=names is None)
        seen = Counter[str]()
        for position, column in enumerate(columns, 1):
            given = tidy(names[position - 1]) if names else ""
            name = stem = given or f"column {position}"
            while name in table.columns:
                seen[stem] += 1
                name = f"{stem} ({seen[stem] + 1})"
            if name != stem:
                table.notes.append(f"Column {position} repeats a name, so it is called {name!r}.")
            if names and not given:
                table.unnamed.add(name)
            table.columns[name] = column
        return table

    @classmethod
    def from_frame(cls, frame: pd.DataFrame) -> Self:
        """Make a table from a DataFrame."""
        check_size(*frame.shape)
        columns = [column.reset_index(drop=True) for _, column in frame.items()]
        table = cls.of([str(name) for name in frame.columns], columns)
        if frame.index.name is not None or not frame.index.equals(pd.RangeIndex(len(frame))):
            table.index = frame.index
        return table

    @classmethod
    def from_features(cls, frame: pd.DataFrame) -> Self:
        """Make a table from a DataFrame that may hold arrays as `Dataset.features` does."""
        others, arrays = split_arrays(frame)
        table = cls.from_frame(others)
        for name, array in arrays.items():
            table.columns[name] = pd.Series(np.arange(len(array)))
            table.arrays[name] = ArrayRows.of(array)
        return table

    @property
    def rows(self) -> int:
        """The number of data rows."""
        return max(map(len, self.columns.values()), default=0)

    def find(self, wanted: Column) -> str:
        """Return the exact name of a column that is given by name, or by position from 1."""
        names = self.names_as_lines or list(self.columns)
        text = tidy(str(wanted))
        by_position = names[int(text) - 1] if is_position(text, len(names)) else None
        matches = [text] if text in names else [n for n in names if caseless(n) == caseless(text)]
        if isinstance(wanted, int) and matches and by_position not in (None, matches[0]):
            raise InputError(
                f"{wanted} is one column's name and another's position. Give a name, as text in "
                f"quotes: '{matches[0]}' or '{by_position}'."
            )
        if len(matches) > 1:
            raise InputError(f"{wanted!r} could be any of {matches}. Give the exact name.")
        if matches:
            return matches[0]
        if by_position:
            return by_position
        if text.lstrip("-").isdecimal():
            raise InputError(f"There is no column {text}. Positions run from 1 to {len(names)}.")
        raise InputError(f"There is no column {wanted!r}. {suggestion(text, names)}")


def is_position(text: str, count: int) -> bool:
    """Return whether the text is a whole number from 1 to `count`."""
    return text.isdecimal() and 1 <= int(text) <= count
