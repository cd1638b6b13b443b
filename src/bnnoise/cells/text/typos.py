"""Typos: rare words that are nearly a common word of the same column.

Many right words are near each other too, such as Iran and Iraq. So the words that are near a common
one are counted against the number that chance would give in such a column.
"""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import OSA
from rapidfuzz.process import cdist

from bnnoise.cells.columns import Column
from bnnoise.cells.suspects import LISTED_FROM, Suspect
from bnnoise.cells.written import quote
from bnnoise.plural import counted

_WORD = re.compile(r"[^\W\d_]{2,}")
_SEPARATOR = re.compile(r"(?<=[^\W\d_])[ _-]+(?=[^\W\d_])")
_MOST_RARE_WORDS, _MOST_COMMON_WORDS = 20_000, 1000
# A word is common beside another if it fills this many times as many cells.
_TIMES_AS_COMMON, _SHORTEST_WORD, _SHORTEST_WITH_TWO_SLIPS = 8, 3, 8
# How often a right word is one slip from a common word, by that word's length from 3 letters on.
_BY_CHANCE = 0.15, 0.05, 0.015, 0.008, 0.004
# However long they are, related words often differ in one or two letters: Iceland and Ireland.
_CHANGED_BY_CHANCE, _TWO_SLIPS_BY_CHANCE = 0.1, 0.6
_TRANSPOSED_BY_CHANCE, _AFFIX_FACTOR = 0.002, 10
_P_OTHER_SEPARATOR = 0.9


class _Typo(NamedTuple):
    meant: str
    p_wrong: float


def find_typos(column: Column) -> Iterator[Suspect]:
    """Yield the cells of a column of categories that seem mistyped."""
    counts = np.bincount(column.word_codes + 1, minlength=len(column.words) + 1)[1:]
    code_of = {text.casefold(): code for code, text in enumerate(column.words)}
    typos, respelled = _mistyped_words(column.words, counts), _respelled(column.words, counts)
    found = {}
    for code, text in enumerate(column.words):
        words = [word for word in _WORD.findall(text) if word.casefold() in typos]
        if code in respelled:
            meant = respelled[code]
            reason = f"{counted(counts[meant], 'row')} write it as {quote(column.words[meant])}."
            found[code] = _P_OTHER_SEPARATOR, column.words[meant], float(meant), reason
        elif words:
            worst = max(words, key=lambda word: typos[word.casefold()].p_wrong)
            typo, corrected = typos[worst.casefold()], _corrected(text, typos)
            repair = code_of.get(corrected.casefold(), np.nan)
            expected = corrected if np.isnan(repair) else column.words[int(repair)]
            common = quote(_corrected(worst, typos))
            reason = f"{quote(worst)} looks like a typo of the far more common {common}."
            found[code] = typo.p_wrong, expected, float(repair), reason
    for position in np.flatnonzero(np.isin(column.word_codes, list(found))).tolist():
        p_wrong, expected, repair, reason = found[column.word_codes[position]]
        yield Suspect(position, column.name, p_wrong, "typo", expected, repair, reason)


def _respelled(texts: list[str], counts: np.ndarray) -> dict[int, int]:
    """Return the categories that differ from a common one only in spaces and hyphens."""
    commonest: dict[str, int] = {}
    found = {}
    for code in np.argsort(-counts, kind="stable").tolist():
        meant = commonest.setdefault(_SEPARATOR.sub("", texts[code]), code)
        if meant != code and counts[meant] >= _TIMES_AS_COMMON * counts[code]:
            found[code] = meant
    return found


def _mistyped_words(texts: list[str], counts: np.ndarray) -> dict[str, _Typo]:
    """Return the typos among the words of a column, whose `texts` fill `counts` cells."""
    cells = Counter[str]()
    for text, count in zip(texts, counts.tolist(), strict=True):
        cells.update(dict.fromkeys(_WORD.findall(text.casefold()), count))
    words = [word for word, count in cells.most_common() if count]
    common = [word for word in words[:_MOST_COMMON_WORDS] if len(word) >= _SHORTEST_WORD]
    common = [word for word in common if cells[word] >= _TIMES_AS_COMMON]
    if not common or len(words) > _MOST_RARE_WORDS:
        return {}
    most_slips = np.array([1 + (len(word) >= _SHORTEST_WITH_TWO_SLIPS) for word in common])
    slips = cdist(words, common, scorer=OSA.distance, score_cutoff=2, dtype=np.int8)
    is_near = (slips > 0) & (slips <= most_slips)
    sizes = np.array([cells[word] for word in words])
    could_be_meant = is_near & np.less_equal.outer(
        _TIMES_AS_COMMON * sizes, [cells[word] for word in common]
    )
    is_typo = could_be_meant.any(1)
    # In a column of codes, even the common words are near each other.
    is_established = ~is_typo & (sizes >= _TIMES_AS_COMMON)
    crowding = is_near[is_established].any(1).sum() / (is_established.sum() + 5)
    right_sizes, typos = np.sort(sizes[~is_typo]), {}
    for at in np.flatnonzero(is_typo):
        best = np.where(could_be_meant[at], slips[at], 9).argmin()
        rate = crowding + _chance(words[at], common[best], int(slips[at, best]), int(sizes[at]))
        # Only the right words that are about as rare could have been taken for such a typo.
        as_rare = np.searchsorted(right_sizes, 3 * sizes[at], "right")
        by_chance = rate * (1 + as_rare + len(right_sizes) / 10)
        p_wrong = float((is_typo.sum() / (is_typo.sum() + by_chance)) ** 2)
        if p_wrong >= LISTED_FROM:
            typos[words[at]] = _Typo(common[best], p_wrong)
    return typos


def _chance(word: str, common: str, slips: int, cells: int) -> float:
    """Return how often a right word that fills that many `cells` is so near a common one."""
    if slips == 1 and sorted(word) == sorted(common):
        return _TRANSPOSED_BY_CHANCE * (1 if len(word) > 4 else _AFFIX_FACTOR)
    rate = _BY_CHANCE[min(len(common) - _SHORTEST_WORD, len(_BY_CHANCE) - 1)]
    if slips > 1 or len(word) == len(common):
        rate = max(rate, _TWO_SLIPS_BY_CHANCE if slips > 1 else _CHANGED_BY_CHANCE)
    # A prefix or a plural makes another word, as in "atypical".
    if word.endswith(common) or common.endswith(word) or word.rstrip("s") == common.rstrip("s"):
        rate *= _AFFIX_FACTOR**2
    # People seldom hit the same wrong key again and again.
    return rate * cells**slips


def _corrected(text: str, typos: dict[str, _Typo]) -> str:
    def meant(match: re.Match[str]) -> str:
        word = match[0]
        if word.casefold() not in typos:
            return word
        right = typos[word.casefold()].meant
        return right.upper() if word.isupper() else right.title() if word.istitle() else right

    return _WORD.sub(meant, text)
