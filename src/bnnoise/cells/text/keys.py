"""Cells that contradict the other rows with the same key, such as one patient's or one postcode's.

A key *determines* a column as far as its rows agree there more often than any two rows do, which
Cohen's kappa measures. A dissenting cell is suspect in proportion, unless the key itself is wrong.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Self

import numpy as np
import pandas as pd

from bnnoise.cells.columns import Column
from bnnoise.cells.suspects import LISTED_FROM, Suspect
from bnnoise.cells.written import Written, quote
from bnnoise.plural import counted

_FEWEST_KEY_VALUES, _MOST_KEYS, _LEAST_SHARED, _FEWEST_COMPARED = 6, 20, 0.5, 30
_LEAST_KAPPA, _CONFIRMING_KAPPA, _MOST_VALUES_A_KEY = 0.3, 0.9, 5
# Without other evidence, a key is taken to be wrong this often beside a cell that it determines.
_KEY_ERRORS = 0.25
_LEAST_ERROR_RATE, _LEAST_WHOLE = 0.01, 0.9


@dataclass(frozen=True)
class _Dependency:
    """How a key's rows agree in one column.

    For each row, `own` counts the rows of its key with its value, itself included. `top` counts
    those with the key's commonest value, of which `source` is one, and `filled` those with any.
    """

    column: Column
    kappa: float
    error_rate: float
    chance: float
    own: np.ndarray
    top: np.ndarray
    filled: np.ndarray
    source: np.ndarray

    @classmethod
    def of(cls, key: Column, column: Column, is_distinct: np.ndarray) -> Self | None:
        """Count the agreement, or return `None` if the key does not determine the column."""
        rows = np.flatnonzero((key.codes >= 0) & (column.codes >= 0) & is_distinct)
        keys, codes, width = key.codes[rows], column.codes[rows], int(column.codes.max()) + 1
        pairs, pair_ids = pd.factorize(keys.astype(np.int64) * width + codes)
        pair_sizes, key_sizes = np.bincount(pairs), np.bincount(keys, minlength=key.codes.max() + 2)
        has_mates = key_sizes[keys] > 1
        if has_mates.sum() < _FEWEST_COMPARED:
            return None
        agreement = np.mean((pair_sizes[pairs] - 1)[has_mates] / (key_sizes[keys] - 1)[has_mates])
        chance = float(((np.bincount(codes[has_mates]) / has_mates.sum()) ** 2).sum())
        kappa = float(agreement - chance) / max(1 - chance, 1e-9)
        if kappa < _LEAST_KAPPA:
            return None
        # Rows are assigned from the rarest value on, so each key is left with its commonest.
        order = np.argsort(pair_sizes[pairs], kind="stable")
        top, source = np.zeros(len(key_sizes), int), np.full(len(key_sizes), -1)
        top[keys[order]], source[keys[order]] = pair_sizes[pairs[order]], rows[order]
        at = pd.Index(pair_ids).get_indexer(key.codes.astype(np.int64) * width + column.codes)
        own = np.where((key.codes >= 0) & (column.codes >= 0), pair_sizes[at], 0)
        error_rate = max(_LEAST_ERROR_RATE, 1 - np.sqrt(agreement))
        of_key = top[key.codes], key_sizes[key.codes], source[key.codes]
        return cls(column, kappa, error_rate, chance, own, *of_key)

    @property
    def dissents(self) -> np.ndarray:
        """A mask of the rows that have a value, and whose key has another one at least as often."""
        is_tied = (self.own == self.top) & (self.filled == 2 * self.top)
        return (self.own > 0) & ((self.own < self.top) | is_tied)

    @property
    def agrees(self) -> np.ndarray:
        """A mask of the rows whose value is their key's commonest, and not theirs alone."""
        return (self.own > 1) & ~self.dissents

    def p_wrong(self) -> np.ndarray:
        """Return each cell's probability of being wrong, if its key is right."""
        outvoted = 1 / (1 + self.error_rate ** (self.top - self.own).clip(0, 20))
        # A dissent that several rows share may be a real change, such as a move.
        is_alone = 1 - (self.own - 1) / self.top.clip(1)
        p_dissent = self.dissents * self.kappa**2 * outvoted * is_alone
        is_blank = (self.column.codes < 0) & (self.top > 1)
        # Where blanks are common, they may be meant.
        p_blank = np.sqrt(self.kappa) * (1 - 1 / (self.top + 1)) * (1 - is_blank.mean())
        return np.where(is_blank, p_blank, p_dissent)


def find_contradictions(
    columns: list[Column], other_keys: list[Column], written: Written
) -> tuple[list[Suspect], dict[str, np.ndarray]]:
    """Return the cells that contradict a key, and by column a mask of those that a key confirms.

    The keys are found among the `columns` and the `other_keys`, which are not checked themselves.
    """
    everything = pd.DataFrame({at: each.codes for at, each in enumerate([*columns, *other_keys])})
    # Copies of a row agree in everything, which shows no key.
    is_distinct = ~everything.duplicated().to_numpy()
    is_distinct |= is_distinct.mean() < _LEAST_SHARED and bool(other_keys)
    value_counts = {each: len(np.unique(each.codes)) for each in [*other_keys, *columns]}
    keys = [each for each in value_counts if _may_be_key(each, is_distinct)]
    keys.sort(key=lambda key: (key not in other_keys, -value_counts[key]))
    determined = {}
    for key in keys[:_MOST_KEYS]:
        most_values = _MOST_VALUES_A_KEY * value_counts[key]
        tried = (each for each in columns if each is not key and value_counts[each] <= most_values)
        determined[key] = [d for each in tried if (d := _Dependency.of(key, each, is_distinct))]
    # For each cell, this has the kappa of the best key under which other rows agree with it.
    support: dict[str, np.ndarray] = {}
    for each in chain.from_iterable(determined.values()):
        support[each.column.name] = np.maximum(
            support.get(each.column.name, 0), each.kappa * each.agrees
        )
    found: list[Suspect] = []
    for key, dependencies in determined.items():
        is_mutual = any(
            back.column is key for each in dependencies for back in determined.get(each.column, [])
        )
        p_key_right = _p_key_right(dependencies, 1.0 if is_mutual else _KEY_ERRORS)
        for each in dependencies:
            is_open = support[each.column.name] < each.kappa
            found += _dissenters(key, each, each.p_wrong() * p_key_right * is_open, written)
    return found, {name: kappas >= _CONFIRMING_KAPPA for name, kappas in support.items()}


def _may_be_key(column: Column, is_distinct: np.ndarray) -> bool:
    """Tell whether a column has names or whole numbers, many of them, and most of them repeated."""
    numbers = column.values[~np.isnan(column.values)]
    sizes = np.bincount(column.codes[(column.codes >= 0) & is_distinct])
    shared = sizes[sizes > 1]
    is_repeated = len(shared) >= _FEWEST_KEY_VALUES and shared.sum() >= _LEAST_SHARED * sizes.sum()
    return bool(is_repeated and np.mean(numbers == numbers.round()) >= _LEAST_WHOLE)


def _p_key_right(dependencies: list[_Dependency], key_errors: float) -> np.ndarray:
    """Weigh, for each row, one wrong key against all the wrong cells that it would explain."""
    log_odds_wrong = np.log(key_errors * min((each.error_rate for each in dependencies), default=1))
    for each in dependencies:
        sizes = np.bincount(each.column.codes + 1)
        # No other key would explain a value that no other row has.
        is_known = sizes[each.column.codes + 1] > each.own
        log_odds_wrong -= np.log(each.error_rate) * (each.dissents & is_known)
        log_odds_wrong += np.log(each.chance) * each.agrees
    return 1 / (1 + np.exp(np.clip(log_odds_wrong, -50, 50)))


def _dissenters(
    key: Column, dependency: _Dependency, p_wrong: np.ndarray, written: Written
) -> Iterator[Suspect]:
    column, positions = dependency.column, np.flatnonzero(p_wrong >= LISTED_FROM)
    sources = dependency.source[positions]
    texts, repairs = written.texts(column.name, sources), column.values[sources]
    same = f"with the same {quote(key.name)}"
    for position, source, text, repair in zip(
        positions.tolist(), sources, texts, repairs, strict=True
    ):
        agreeing = int(dependency.top[position])
        if column.codes[source] == column.codes[position]:
            text, repair, reason = "", np.nan, f"The rows {same} are evenly divided here."
        else:
            verb = "has" if agreeing == 1 else "have"
            reason = f"{counted(agreeing, 'row')} {same} {verb} {quote(text)}."
        yield Suspect(position, column.name, p_wrong[position], "key", text, repair, reason)
