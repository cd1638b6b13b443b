"""An audit's files and its page."""

import json
import re
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from bnnoise.audit.findings import Findings
from bnnoise.errors import InputError
from bnnoise.output import figures, folders, page
from bnnoise.output.text import to_csv

NAMES = ("audit.json", "rows.csv", "review.csv", "report.html")
_STARTS = {
    "audit.json": rb'{\n  "format": 1,\n  "table": ',
    "rows.csv": rb"row,(id,)?given,suggested,p_wrong\n",
    "report.html": rb"<!doctype html>.*<title>Label audit: ",
}
_SHOWN_ROWS = 50


def check_input_is_safe(source: Path | None, folder: Path) -> None:
    """Refuses, before the work, to audit one of the files that the audit is about to write."""
    for path in (folder / name for name in NAMES):
        if source and source.exists() and path.exists() and path.samefile(source):
            raise InputError(
                f"The audit would write its own {path.name} there. Choose another --out."
            )


def write_files(audit: Findings, folder: Path) -> dict[str, bytes]:
    """The files, by the names that they got."""
    files = {
        "audit.json": json.dumps(audit.to_dict(), indent=2, ensure_ascii=False).encode(),
        "rows.csv": to_csv(audit.rows.round(8)),
        "review.csv": to_csv(audit.sample),
        "report.html": _page(audit),
    }
    ours = _of_first_release(folder, files["review.csv"])
    used = folders.write_files(folder, files, ours=ours, spared=audit.dataset.source)
    return {used[name]: content for name, content in files.items()}


def _of_first_release(folder: Path, sheet: bytes) -> list[str]:
    """Version 0.1.0 kept no list of an audit's files, so they are known by how they start.

    Only a sheet that equals the new one is known to hold no answer.
    """
    found = []
    for name, start in _STARTS.items():
        if (folder / name).is_file():
            with (folder / name).open("rb") as file:
                found += [name] * bool(re.match(start, file.read(1000), re.DOTALL))
    if "audit.json" not in found:
        return []
    sheets = (folder / name for name in ("review.csv", "review.new.csv"))
    return found + [path.name for path in sheets if path.is_file() and path.read_bytes() == sheet]


def _page(audit: Findings) -> bytes:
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


def _posterior(audit: Findings) -> bytes:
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


def _review_curve(audit: Findings) -> bytes:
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


def _confusion(audit: Findings) -> bytes:
    axes = _axes("given label", "true class", height=4)
    wrong = np.round(audit.estimate.counts * (1 - np.eye(len(audit.dataset.classes))))
    figures.draw_matrix(axes, wrong, audit.dataset.classes, wrong / max(5, wrong.max()), ",.0f")
    return page.png(axes.figure)
