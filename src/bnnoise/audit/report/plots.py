"""The figures on an audit's page."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from bnnoise.audit.shared import AuditLike
from bnnoise.data.columns.numeric_target import short_number
from bnnoise.output import figures, page
from bnnoise.output.text import percent

_MOST_POINTS = 3000
# The picture of the values reaches this many of the target's spreads from its centre.
_FRAME = 10.0


def plots(audit: AuditLike) -> list[tuple[bytes, str]]:
    """Return each figure as a PNG, with its caption."""
    with figures.style():
        of_task = _confusion(audit) if audit.dataset.classes else [_given_and_expected(audit)]
        return [_rate(audit), *_review_curve(audit), *of_task]


def _axes(x_label: str, y_label: str, height: float = 3.2) -> Any:
    axes = Figure(figsize=(4.6, height), layout="constrained").subplots()
    axes.set(xlabel=x_label, ylabel=y_label)
    return axes


def _rate(audit: AuditLike) -> tuple[bytes, str]:
    """Plot the models' interval, and below it the review's interval or else the lower bound."""
    axes = _axes(f"wrong {audit.dataset.task.label}s (%)", "")
    model, found = 100 * np.array(audit.model_rate), 100 * np.array(audit.noise_rate)
    reviewed = audit.basis == "review"
    right = min(100, max(2, 1.25 * found[2], (1.25 if reviewed else 1.8) * model[2]))
    upper_name = "if mistakes\nare random" if audit.dataset.classes else "gross\nerrors"
    if audit.by_answers:
        upper_name = "by the\nannotators"
    axes.set_yticks([0, 1], ["the review" if reviewed else "without\na review", upper_name])
    axes.set(xlim=(0, right), ylim=(-0.6, 1.6))
    _plot_interval(axes, model, 1, figures.GREY)
    if reviewed:
        _plot_interval(axes, found, 0, figures.BLUE)
        caption = "Each dot is an estimate, and its bar is a 95% interval."
    elif audit.by_answers:
        axes.set_ylim(bottom=0.4)
        caption = "The dot is the estimate, and the bar its likely range. A review can find more."
    else:
        arrow = {"arrowstyle": "->", "color": figures.VERMILION, "linewidth": 2, "shrinkA": 0}
        axes.annotate("", (right, 0), (found[1], 0), arrowprops=arrow)
        low = audit.noise_rate.low
        # Numbers that look wrong may be right, so for them not even the lower end is a bound.
        from_low = "at least" if audit.dataset.classes else "probably over"
        bound = f"{from_low} {percent(low)}" if low else "any share is possible"
        axes.annotate(bound, (found[1], 0), (2, 10), textcoords="offset points")
        caption = "Real mistakes can hide from the models, so only a review gives an upper bound."
    return page.png(axes.figure), caption


def _plot_interval(axes: Any, percentages: np.ndarray, y: int, colour: str) -> None:
    rate, low, high = percentages
    axes.plot([low, high], [y, y], color=colour, linewidth=9, alpha=0.35, solid_capstyle="butt")
    axes.plot(rate, y, "o", color=colour, clip_on=False)
    side = "left" if rate < 0.1 * axes.get_xlim()[1] else "center"
    axes.annotate(percent(rate / 100), (rate, y), (0, 10), textcoords="offset points", ha=side)


def _review_curve(audit: AuditLike) -> list[tuple[bytes, str]]:
    """Plot the wrong labels to expect, unless there is neither a review nor a sign of noise."""
    if not len(audit.suspects) or not (audit.belief or audit.verdict == "noisy"):
        return []
    wrong = f"wrong {audit.dataset.task.label}s"
    axes = _axes("rows checked", f"{wrong} to expect")
    found = np.concatenate([[0], audit.estimate.p_wrong[audit.suspects].cumsum()])
    reach = int(min(len(found) - 1, max(50, 3 * found[-1])))
    checked = np.unique(np.linspace(0, reach, 300).astype(int))
    axes.plot(checked, found[checked], color=figures.BLUE, label="most suspect first")
    by_chance = checked * found[-1] / max(1, len(found) - 1)
    axes.plot(checked, by_chance, "--", color=figures.GREY, label="in random order")
    axes.set_ylim(0, max(1, 1.05 * found[reach]))
    axes.figure.legend(loc="outside upper right", ncols=2)
    caption = f"How many {wrong} you would find by checking more rows{_if_random(audit)}."
    return [(page.png(axes.figure), caption)]


def _if_random(audit: AuditLike) -> str:
    if not audit.dataset.classes:
        return "" if audit.belief or audit.by_answers else ", counting only gross errors"
    return "" if audit.heeds_answers else ", if the mistakes are random"


def _given_and_expected(audit: AuditLike) -> tuple[bytes, str]:
    """Plot each value against its expected one. Those beyond the frame are drawn on its edge."""
    rows = np.random.default_rng(0).permutation(len(audit.dataset))[:_MOST_POINTS]
    given, expected = audit.dataset.labels[rows], audit.expectations.quantile(0.5)[rows]
    is_suspect = audit.estimate.p_wrong[rows] >= 0.5
    axes = _axes("expected value", "given value", height=4)
    transform = audit.expectations.transform
    shown = given.clip(*transform.inverse(np.array([-_FRAME, _FRAME])))
    if transform.knee:
        axes.set_xscale("asinh", linear_width=transform.knee)
        axes.set_yscale("asinh", linear_width=transform.knee)
        for axis, values in ((axes.xaxis, expected), (axes.yaxis, shown)):
            low, high = transform.forward(np.array([values.min(), values.max()]))
            spaced = transform.inverse(low + (high - low) * np.array([0.1, 0.5, 0.9]))
            ticks = [float(f"{each:.2g}") for each in spaced]
            axis.set_ticks(ticks, list(map(short_number, ticks)))
            axis.set_ticks([], minor=True)
    for mask, colour, name in (
        (~is_suspect, figures.GREY, "other rows"),
        (is_suspect, figures.VERMILION, "probably wrong"),
    ):
        axes.scatter(expected[mask], shown[mask], 9, colour, alpha=0.6, linewidths=0, label=name)
    ends = [expected.min(), expected.max()]
    axes.plot(ends, ends, color=figures.BLUE, linewidth=1)
    axes.figure.legend(loc="outside upper right", ncols=2, markerscale=2)
    caption = "Each row's value against the expected one. On the line, they are equal."
    if len(rows) < len(audit.dataset):
        caption += f" These are {len(rows):,} random rows."
    if (shown != given).any():
        caption += " Values that are far off the scale are drawn at its end."
    return page.png(axes.figure), caption


def _confusion(audit: AuditLike) -> list[tuple[bytes, str]]:
    """Plot the wrong labels by true class and given label, if there are any."""
    wrong = np.round(audit.estimate.counts * (1 - np.eye(len(audit.dataset.classes))))
    if not wrong.any():
        return []
    axes = _axes("given label", "true class", height=4)
    shades = np.where(wrong > 0, wrong / max(5, wrong.max()), np.nan)
    figures.draw_matrix(axes, wrong, audit.dataset.classes, shades, ",.0f")
    caption = f"Wrong labels by true class and given label{_if_random(audit)}."
    return [(page.png(axes.figure), caption + figures.matrix_key(audit.dataset.classes))]
