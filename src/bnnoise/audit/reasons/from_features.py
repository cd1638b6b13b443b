"""Reasons among a row's features: its strongest columns, and the telling words of its texts."""

import numpy as np

from bnnoise.audit.reasons.columns import Categories, Numbers, Part, Vectors, Words
from bnnoise.audit.reasons.images import from_similar_images
from bnnoise.audit.reasons.interactions import partner_of
from bnnoise.audit.reasons.reason import LEAST_STRENGTH, MOST_REASONS, Comparison, Reason
from bnnoise.audit.reasons.typical import Typical
from bnnoise.audit.reasons.words import telling_words
from bnnoise.audit.reasons.written import rounded, shortened, written
from bnnoise.plural import counted

_LONGEST_TEXT = 80


def from_features(comparison: Comparison) -> list[Reason]:
    """Return a reason for each of the strongest columns, or for each telling word of a text."""
    forest, position = comparison.prepared.forest, comparison.position
    assert forest is not None
    strengths = forest.strengths(position, comparison.given, comparison.other)
    ranked = sorted(strengths, key=lambda name: -strengths[name])[:MOST_REASONS]
    parts = {name: _part(comparison, name) for name in ranked if strengths[name] >= LEAST_STRENGTH}
    distances = {
        name: part.distances(position)
        for name, part in parts.items()
        if isinstance(part, Numbers | Categories)
    }
    reasons = []
    for name, part in parts.items():
        if comparison.audit.dataset.kinds[name] == "image":
            reasons += from_similar_images(comparison, name, strengths[name])
            continue
        words = _from_words(comparison, name, strengths[name])
        reasons += words or [_from_column(comparison, name, part, strengths[name], distances)]
    return reasons


def _part(comparison: Comparison, name: str) -> Part:
    """Choose the part to describe: a text's embedding, or the one that a mixed cell is in."""
    parts = comparison.prepared.parts[name]
    last = parts[-1]
    if isinstance(last, Categories) and not last.encode(np.array([comparison.position]))[0]:
        return parts[0]
    return last


def _from_words(comparison: Comparison, name: str, strength: float) -> list[Reason]:
    """Divide a text's strength among its telling words. Any other column has none."""
    part, position = comparison.prepared.parts[name][0], comparison.position
    if not isinstance(part, Words):
        return []
    text = written(comparison.audit.original, name, position)
    given, other = comparison.rows
    words = telling_words(part, position, text, given, other, MOST_REASONS)
    return [
        Reason(name, word, of_given, of_other, strength * share)
        for word, of_given, of_other, share in words
    ]


def _from_column(
    comparison: Comparison, name: str, part: Part, strength: float, distances: dict[str, np.ndarray]
) -> Reason:
    audit, position = comparison.audit, comparison.position
    kind = audit.dataset.kinds[name]
    if kind in ("vector", "array") and isinstance(part, Vectors):
        value = f"({counted(part.pooled.shape[1], 'number')})"
    else:
        value = written(audit.original, name, position)
        value = shortened(value, _LONGEST_TEXT) if kind == "text" else value
    partner, rows = partner_of(name, distances, comparison.rows)
    condition = _condition(comparison, partner) if partner else ""
    pool = comparison.prepared.samples.pool
    typical = Typical(audit.original, pool, name, position, is_mixed=kind == "mixed")
    of_given, of_other = (typical.of(part, each) + condition for each in rows)
    return Reason(name, value, of_given, of_other, strength)


def _condition(comparison: Comparison, partner: str) -> str:
    """Say that a class is described among the rows that are like this one in another column."""
    part, position = _part(comparison, partner), comparison.position
    is_number = isinstance(part, Numbers) and not np.isnan(part.values[position])
    value = shortened(rounded(written(comparison.audit.original, partner, position)), _LONGEST_TEXT)
    return f" where {partner} is {'near ' if is_number else ''}{value}"
