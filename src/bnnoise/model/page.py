"""A model's page, for a reader who must decide whether to rely on it."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from bnnoise.data.columns.numeric_target import short_number
from bnnoise.output import figures, page

_MOST_COLUMNS = 15
# A class with fewer true rows than this is too small for its figures to be relied on.
_FEW_ROWS = 30


def page_html(model: Any) -> bytes:
    """Render report.html for a model that has a card and a profile."""
    card, classes = model.card, getattr(model, "classes", ())
    importances = {
        name: column.importance
        for name, column in model.profile.columns.items()
        if column.importance is not None
    }
    ranked = sorted(importances.items(), key=lambda each: -each[1])
    return page.render(
        "model.html",
        model=model,
        card=card,
        classes=list(zip(classes, card.by_class.tolist(), strict=True)),
        commonest_share=card.by_class[:, 0].max() / card.by_class[:, 0].sum() if classes else None,
        small_classes=[
            name for name, line in zip(classes, card.by_class, strict=True) if line[0] < _FEW_ROWS
        ],
        importances=ranked[:_MOST_COLUMNS],
        more_columns=len(ranked[_MOST_COLUMNS:]),
        calibration=_calibration_plot(card.calibration, bool(classes)),
        overconfidence=_mean_gap(card.calibration),
        number=short_number,
    )


def _mean_gap(calibration: np.ndarray) -> float:
    if not len(calibration):
        return 0.0
    return float(np.average(calibration[:, 1] - calibration[:, 2], weights=calibration[:, 0]))


def _calibration_plot(calibration: np.ndarray, of_classes: bool) -> bytes | None:
    if not len(calibration):
        return None
    rows, (stated, found) = calibration[:, 0], calibration[:, 1:].T * (100 if of_classes else 1)
    with figures.style():
        figure = Figure(figsize=(4.6, 3.4), layout="constrained")
        axes = figure.subplots()
        ends = [min(stated.min(), found.min()), max(stated.max(), found.max())]
        if of_classes:
            ends = [min(50, ends[0]), 100]
            axes.set(xlabel="how sure the model is (%)", ylabel="how often it is right (%)")
        else:
            axes.set(xlabel="mean prediction", ylabel="mean true value")
        axes.plot(ends, ends, color=figures.GREY, linestyle="--", linewidth=1)
        axes.plot(stated, found, color=figures.BLUE)
        axes.scatter(stated, found, 15 + 120 * rows / rows.max(), figures.BLUE, zorder=3)
        return page.png(figure)
