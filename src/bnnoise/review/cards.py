"""One row as the page shows it: either blind, or with the reasons to suspect its label."""

from collections import Counter
from typing import Any

import numpy as np

from bnnoise.audit.reasons.explain import explain
from bnnoise.audit.reasons.images import SHOWN, likeness_sentence, nearest_images
from bnnoise.audit.reasons.similar import similar_rows
from bnnoise.audit.regression import AnyAudit, RegressionAudit
from bnnoise.audit.report.suspect_values import expectation
from bnnoise.audit.result import Audit
from bnnoise.audit.review.ledger import FEWEST_MEASURED, Ledger
from bnnoise.errors import InputError
from bnnoise.review.answers import given_label

_LONGEST_CELL = 20_000
_LIKELY_CLASSES = 4
_SIMILAR_ROWS = 3
_IMAGE_SIDE, _THUMBNAIL_SIDE = 1024, 256


def blind_card(audit: AnyAudit, ledger: Ledger, position: int, reviewer: str) -> dict[str, Any]:
    """Return a row with nothing that the models or other reviewers say of its label.

    Its `likely` classes are its label, and what this reviewer has most often put in its place.
    """
    labels, classes = audit.dataset.labels, audit.dataset.classes
    corrections = Counter(
        opinion.answer
        for opinion in ledger.answers_of(reviewer)
        if 0 <= opinion.answer < len(classes) and labels[opinion.position] == labels[position]
    )
    return _card(audit, position, [answer for answer, _ in corrections.most_common()])


def suspect_card(audit: AnyAudit, position: int) -> dict[str, Any]:
    """Return a row with what the models make of it."""
    if isinstance(audit, RegressionAudit):
        similar = [
            each | {"label": audit.style.shown(each["label"])} for each in _similar(audit, position)
        ]
        card = _card(audit, position, []) | expectation(audit, position) | {"similar": similar}
    else:
        card = _with_other_class(audit, position)
    # Once the audit has learnt a row's answer, its probability only repeats that answer.
    if audit.reviewed_rows >= FEWEST_MEASURED and position not in audit.ledger.answered[0]:
        card["chance"] = float(audit.estimate.p_wrong[position])
    return card


def _with_other_class(audit: Audit, position: int) -> dict[str, Any]:
    """Return a row with the class that the models suggest, which is `other`, and their reasons."""
    other = int(audit.rivals[position])
    by_models = np.argsort(-audit.probabilities[:, :, position].mean(0), kind="stable")
    card = _card(audit, position, [other, *by_models.tolist()])
    card |= {
        "other": other,
        "reasons": _reasons(audit, position, other),
        "similar": _similar(audit, position),
    }
    if audit.dataset.images is not None:
        card["image"] |= _similar_images(audit, position, other)
    return card


def thumbnail(audit: AnyAudit, position: int) -> str | None:
    """Return a row's image as a small data URI, or `None` if its file is gone or has changed."""
    if audit.dataset.images is None:
        raise InputError("This table has no images.")
    return audit.dataset.images.data_uri(position, _THUMBNAIL_SIDE)


def _card(audit: AnyAudit, position: int, likely: list[int]) -> dict[str, Any]:
    data = audit.dataset
    given = given_label(data, position)
    (cells,) = audit.row_contents(np.array([position]))
    card: dict[str, Any] = {
        "row": int(data.rows[position]),
        "given": given,
        "cells": [[name, _shorten(text)] for name, text in cells if not _is_image(audit, name)],
        "text_columns": [name for name, _ in cells if data.kinds.get(name) == "text"],
        "wrong_cells": _wrong_cells(audit, position),
        "likely": list(dict.fromkeys([given, *map(int, likely)]))[:_LIKELY_CLASSES],
    }
    # The picture comes with its row, so that nobody can answer while the last one is in view.
    if data.images is not None:
        name, source = (
            audit.original.image_name(position),
            data.images.data_uri(position, _IMAGE_SIDE),
        )
        card["image"] = {"name": name, "source": source}
    return card


def _wrong_cells(audit: AnyAudit, position: int) -> list[dict[str, str]]:
    """Return the row's probably wrong cells, with reasons that say nothing of its label."""
    if not audit.shared.cells or not audit.has_wrong_cell[position]:
        return []
    wrong = audit.shared.cells.wrong
    return wrong.loc[wrong["position"] == position, ["column", "reason"]].to_dict("records")


def _is_image(audit: AnyAudit, column: str) -> bool:
    return audit.dataset.kinds.get(column) == "image"


def _similar_images(audit: AnyAudit, position: int, other: int) -> dict[str, Any]:
    data, neighbours = audit.dataset, nearest_images(audit, position)
    return {
        "likeness": likeness_sentence(audit, position, neighbours, other),
        "similar": [
            {"row": int(data.rows[each]), "label": data.classes[data.labels[each]]}
            for each in neighbours[:SHOWN]
        ],
    }


def _reasons(audit: AnyAudit, position: int, other: int) -> list[dict[str, str]]:
    shown = ["column", "value", "typical_of_given", "typical_of_suggested"]
    reasons = explain(audit, position, other)[shown].astype(str).to_dict("records")
    return [reason for reason in reasons if not _is_image(audit, reason["column"])]


def _similar(audit: AnyAudit, position: int) -> list[dict[str, Any]]:
    if list(audit.dataset.kinds.values()) == ["image"]:
        return []
    rows = similar_rows(audit, position, _SIMILAR_ROWS)
    return rows[["row", "label", "content"]].to_dict("records")


def _shorten(text: str) -> str:
    return text if len(text) <= _LONGEST_CELL else f"{text[:_LONGEST_CELL]}…"
