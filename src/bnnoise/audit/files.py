"""An audit's files and its page."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.figure import Figure

from bnnoise.audit.review import ANSWER, answer_columns
from bnnoise.errors import InputError
from bnnoise.output import figures, page
from bnnoise.output.text import to_csv

if TYPE_CHECKING:
    from bnnoise.audit.result import Audit

NAMES = ("audit.json", "rows.csv", "review.csv", "report.html")
_SHOWN_ROWS = 50


def write_files(audit: "Audit", folder: Path) -> dict[str, bytes]:
    """A sheet that holds someone's answers is never overwritten."""
    files = {
        "audit.json": json.dumps(audit.to_dict(), indent=2, ensure_ascii=False).encode(),
        "rows.csv": to_csv(audit.rows.round(8)),
        "review.csv": to_csv(audit.sample),
        "report.html": _page(audit),
    }
    for name in ("rows.csv", "review.csv"):
        if _holds_answers(folder / name):
            files[name.replace(".", ".new.")] = files.pop(name)
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / name).write_bytes(content)
    return files


def _holds_answers(sheet: Path) -> bool:
    if not sheet.exists():
        return False
    with sheet.open("rb") as file:
        if ANSWER.encode() not in file.read(4096).replace(b"\0", b"").lower():
            return False
    try:
        return any(answer_columns(sheet)[ANSWER])
    except InputError:
        return True


def _page(audit: "Audit") -> bytes:
    with figures.style():
        pictures = [
            (
                _posterior(audit),
                "How likely each share of wrong labels is. The 95% interval is shaded.",
            ),
            (_review_curve(audit), "Wrong labels to expect when you check rows from the top down."),
            (_confusion(audit), "Expected wrong labels, by true class and given label."),
        ]
    return page.render("audit.html", audit=audit, pictures=pictures, rows=audit.rows[:_SHOWN_ROWS])


def _axes(x_label: str, y_label: str, height: float = 3.2) -> Any:
    axes = Figure(figsize=(4.6, height), layout="constrained").subplots()
    axes.set(xlabel=x_label, ylabel=y_label)
    return axes


def _posterior(audit: "Audit") -> bytes:
    axes = _axes("wrong labels (%)", "posterior probability")
    rate, low, high = (100 * value for value in audit.noise_rate)
    count = len(audit.dataset)
    wrong = np.round(audit.estimate.rates * count)
    width = max(1, np.ceil(np.ptp(wrong) / 40))
    shares, edges = np.histogram(wrong, np.arange(wrong.min() - 0.5, wrong.max() + width, width))
    axes.axvspan(low, high, color=figures.BLUE, alpha=0.12, linewidth=0)
    axes.stairs(shares / shares.sum(), 100 * edges / count, fill=True, color=figures.BLUE)
    axes.axvline(rate, color=figures.VERMILION, label="estimate")
    if review := audit.review:
        level = 1.05 * shares.max() / shares.sum()
        ends = [100 * review.low, 100 * review.high]
        axes.plot(ends, [level] * 2, "|-", color=figures.GREEN, label="review alone")
    axes.set_xlim(left=max(axes.get_xlim()[0], -0.02 * high), right=max(axes.get_xlim()[1], 0.5))
    axes.figure.legend(loc="outside upper right", ncols=2)
    return page.png(axes.figure)


def _review_curve(audit: "Audit") -> bytes:
    axes = _axes("rows checked", "wrong labels found")
    found = np.concatenate([[0], audit.rows["p_wrong"].cumsum()])
    reach = int(min(len(found) - 1, max(50, 3 * found[-1])))
    checked = np.unique(np.linspace(0, reach, 300).astype(int))
    axes.plot(checked, found[checked], color=figures.BLUE, label="most suspect first")
    by_chance = checked * audit.noise_rate.estimate
    axes.plot(checked, by_chance, "--", color=figures.GREY, label="in random order")
    axes.set_ylim(0, max(1, 1.05 * found[reach]))
    axes.figure.legend(loc="outside upper right", ncols=2)
    return page.png(axes.figure)


def _confusion(audit: "Audit") -> bytes:
    axes = _axes("given label", "true class", height=4)
    wrong = np.round(audit.estimate.counts * (1 - np.eye(len(audit.dataset.classes))))
    figures.draw_matrix(axes, wrong, audit.dataset.classes, wrong / max(5, wrong.max()), ",.0f")
    return page.png(axes.figure)
