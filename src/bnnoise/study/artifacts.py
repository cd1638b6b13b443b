"""The files that a run leaves, each bounded in size however large the table is."""

import io
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from bnnoise.data.dataset import Dataset
from bnnoise.evaluation.metrics import confusion
from bnnoise.evaluation.numeric_predictive import NumericPredictive
from bnnoise.evaluation.predictive import Predictive
from bnnoise.output import figures
from bnnoise.output.text import to_csv
from bnnoise.study.row_files import numeric_rows, scored_test_rows

_MOST_PLOTTED_ROWS = 300


def artifacts_for_classes(
    test: Dataset,
    predictive: Predictive,
    history: dict[str, list[float]],
    has_posterior: bool,
) -> dict[str, bytes]:
    """Make a run's files, by name: its posterior samples, test rows and figures."""
    files = {
        "draws.npz": _draws(test, predictive),
        "test_rows.csv": scored_test_rows(test, predictive, has_posterior),
        "classes.csv": to_csv(
            pd.DataFrame({"number": range(1, len(test.classes) + 1), "class": test.classes})
        ),
    }
    with figures.style():
        files["confusion_matrix.png"] = _confusion(confusion(predictive), test.classes)
        if history:
            files["training_curve.png"] = _training_curve(history)
        if has_posterior:
            files["draw_accuracy.png"] = _histogram(predictive)
    return files


def artifacts_for_numbers(
    test: Dataset, predictive: NumericPredictive, history: dict[str, list[float]]
) -> dict[str, bytes]:
    """Make the same for a run on a numeric target."""
    kept, buffer = predictive.draws.shape[1], io.BytesIO()
    np.savez(buffer, values=predictive.draws, labels=test.labels[:kept], rows=test.rows[:kept])
    files = {"draws.npz": buffer.getvalue(), "test_rows.csv": numeric_rows(test, predictive)}
    with figures.style():
        files["predictions.png"] = _predictions(predictive)
        if history:
            files["training_curve.png"] = _training_curve(history)
    return files


def _predictions(predictive: NumericPredictive) -> bytes:
    """Plot evenly spaced test rows' predictions, with their intervals, against their targets."""
    axes = Figure(figsize=(5, 4.4), layout="constrained").add_subplot()
    shown = slice(None, None, 1 + len(predictive.labels) // _MOST_PLOTTED_ROWS)
    y, covered = predictive.labels[shown], predictive.covered[shown]
    for rows, colour, name in ((covered, "C0", "holds the target"), (~covered, "C1", "misses it")):
        low, high = predictive.low[shown][rows], predictive.high[shown][rows]
        axes.vlines(y[rows], low, high, colour, alpha=0.35, linewidth=0.8)
        axes.plot(
            y[rows], predictive.mean[shown][rows], ".", color=colour, markersize=3, label=name
        )
    axes.axline((y[0], y[0]), slope=1, color=figures.GREY, linestyle=":")
    axes.set(xlabel="target", ylabel="prediction, with its 90% interval")
    axes.legend(loc="upper left")
    return _png(axes)


def _draws(test: Dataset, predictive: Predictive) -> bytes:
    kept, buffer = predictive.draws.shape[1], io.BytesIO()
    np.savez(
        buffer,
        probabilities=predictive.draws,
        labels=test.labels[:kept],
        rows=test.rows[:kept],
        classes=np.array(test.classes),
    )
    return buffer.getvalue()


@cache
def _axes(x_label: str, y_label: str) -> Any:
    """Make axes once for all runs of a worker, since that costs more than plotting on them."""
    axes = Figure(figsize=(5, 3.5)).add_axes((0.15, 0.15, 0.8, 0.78))
    axes.set(xlabel=x_label, ylabel=y_label)
    axes.xaxis.set_major_locator(MaxNLocator(5))
    axes.yaxis.set_major_locator(MaxNLocator(5))
    return axes


def _png(axes: Any) -> bytes:
    buffer = io.BytesIO()
    try:
        axes.figure.savefig(buffer, format="png", dpi=100, pil_kwargs={"compress_level": 2})
    finally:
        for artist in [*axes.lines, *axes.patches]:
            artist.remove()
        axes.relim()
    return buffer.getvalue()


def _training_curve(history: dict[str, list[float]]) -> bytes:
    axes = _axes("epoch, round or block of steps", "loss")
    for (name, losses), colour in zip(history.items(), ["C0", "C1", "C2"], strict=False):
        axes.plot(range(1, len(losses) + 1), losses, ".-", color=colour, label=name)
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 0.98), ncols=2, borderaxespad=0)
    return _png(axes)


def _histogram(predictive: Predictive) -> bytes:
    axes = _axes("accuracy of one draw (%)", "draws")
    rows = len(predictive.labels)
    hits = np.round(predictive.draw_accuracy * rows)
    # Whole numbers of test rows to a bin, or the bars would alternate in height.
    width = max(1, np.ceil(np.ptp(hits) / 20))
    counts, edges = np.histogram(hits, np.arange(hits.min() - 0.5, hits.max() + width, width))
    axes.stairs(counts, 100 * edges / rows, fill=True, color=figures.BLUE)
    return _png(axes)


def _confusion(counts: np.ndarray, classes: tuple[str, ...]) -> bytes:
    axes = Figure(figsize=(5, 4.4)).add_axes((0.25, 0.25, 0.7, 0.7))
    shares = counts / np.maximum(1, counts.sum(1, keepdims=True))
    figures.draw_matrix(axes, counts, classes, shares, "d")
    axes.set(xlabel="predicted class", ylabel="true class")
    return _png(axes)
