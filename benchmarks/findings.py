"""Rebuilds the tables and the figure of docs/benchmarks/findings.md from its CSV file.

    python benchmarks/findings.py                     # rewrites that page
    python benchmarks/findings.py --runs study.csv    # prints the tables of a study of your own

On the page, each table stands between `<!-- table: NAME -->` and `<!-- end -->`.
"""

import argparse
import re
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import questions as plan
import study_statistics as tests
from matplotlib.figure import Figure

from bnnoise.output import figures
from bnnoise.output.text import signed
from bnnoise.report.statistics import LEVEL

DOCS = Path(__file__).parents[1] / "docs"
PAGE, RUNS = DOCS / "benchmarks/findings.md", DOCS / "benchmarks/study.csv"
FIGURE = DOCS / "figures/findings.png"
NAMES = {"accuracy": "Accuracy (%)", "nll": "NLL", "brier": "Brier", "ece": "ECE"}
DATA = {
    "uncertainty": "New tables",
    "uncertainty-real": "Real mistakes",
    "uncertainty-numbers": "Numeric targets",
    "uncertainty-images": "Fashion-MNIST",
}
BY_TABLE = ["mlp", "tuned_mlp", "tuned_mcd", "tuned_bbb", "flips", "noise_aware", "cleanlearning"]


def markdown(rows: Iterable[dict[str, str]], text_columns: int = 1) -> str:
    table = pd.DataFrame(rows).fillna("")
    rule = ["---"] * text_columns + ["--:"] * (table.shape[1] - text_columns)
    lines = [table.columns, rule, *table.to_numpy()]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def form_of(metric: str) -> str:
    return ".1f" if metric == "accuracy" else ".3f"


def p_value(test: pd.Series) -> str:
    return "< 0.001" if test["p"] < 0.001 else f"{test['p']:.2g}"


def effect(test: pd.Series, form: str) -> str:
    """The mean difference with its interval, in bold if it is clear, and its corrected p."""
    text = signed(test["effect"], form)
    text = f"+{text}" if round(test["effect"], int(form[1])) > 0 else text
    if not np.isnan(test["margin"]):
        text += f" ± {test['margin']:{form}}"
    return f"{f'**{text}**' if test['p'] < LEVEL else text} ({p_value(test)})"


def comparisons(runs: pd.DataFrame, planned: list[plan.Comparison]) -> str:
    rows: dict[tuple, dict[str, str]] = {}
    for (method, baseline, conditions, metric), test in tests.compared(runs, planned).iterrows():
        names = {"Difference": f"`{method}` − `{baseline}`", "Labels": conditions}
        row = rows.setdefault((method, baseline, conditions), names)
        row[NAMES[metric]] = effect(test, form_of(metric))
    return markdown(rows.values(), text_columns=2)


def uses(runs: pd.DataFrame) -> str:
    rows = []
    for part in (each for each in DATA if each in set(runs["part"])):
        for use, found in tests.uses(runs, part).groupby(level=0, sort=False):
            row = {"Data": DATA[part], "Use": use, "Units": f"{found['units'].iloc[0]:.0f}"}
            for (_, baseline), test in found.iterrows():
                row[f"A posterior − `{baseline}`"] = effect(test, ".3f")
            rows.append(row)
    return markdown(rows, 2)


def uses_by_method(runs: pd.DataFrame) -> str:
    """The means on the new tables, also of the scores that are not tested."""
    names = {"aurc": "AURC", "ood_auroc": "Unfamiliar, by entropy"}
    names |= {
        "ood_auroc_mi": "By mutual information",
        "label_noise_auroc_loss": "Corrupted, by loss",
    }
    names |= {"label_noise_auroc": "By entropy", "label_noise_auroc_mi": "By information"}
    means = runs[runs["part"] == "uncertainty"].groupby("method")[list(names)].mean()
    means.loc["mlp", "ood_auroc_mi"] = np.nan
    cells = means.map("{:.3f}".format, na_action="ignore").rename(columns=names)
    order = [*plan.WITHOUT_POSTERIOR, *plan.POSTERIORS]
    return markdown({"Method": f"`{method}`", **cells.loc[method]} for method in order)


def listed(found: pd.DataFrame) -> str:
    def form(name: str) -> str:
        return {"Spread": ".3f", "Correlation": ".2f"}.get(name.split()[0], ".1f")

    return markdown({"Test": n, "Effect": effect(test, form(n))} for n, test in found.iterrows())


def means(runs: pd.DataFrame) -> str:
    """Every method's mean accuracy, and its other scores over both kinds of wrong labels."""
    runs = tests.for_accuracy(runs)
    accuracy = runs.pivot_table("accuracy", "method", "condition")
    noisy = runs[runs["condition"].isin(plan.WRONG_LABELS)].groupby("method")
    shown = [c for c in (plan.CLEAN, *plan.WRONG_LABELS, plan.REAL) if c in accuracy]
    cells = accuracy[shown].map("{:.1f}".format, na_action="ignore")
    for metric in plan.SCORES[1:]:
        cells[NAMES[metric]] = noisy[metric].mean().map("{:.3f}".format)
    cells["Seconds"] = noisy["fit_seconds"].median().map("{:.1f}".format)
    order = noisy["accuracy"].mean().sort_values(ascending=False).index
    return markdown({"Method": f"`{method}`", **cells.loc[method]} for method in order)


def by_table(runs: pd.DataFrame, conditions: tuple[str, ...]) -> str:
    """Each cell has the accuracy under each of the conditions."""
    runs = tests.for_accuracy(runs)
    methods = [m for m in BY_TABLE if m in set(runs["method"][runs["condition"] == conditions[0]])]
    first, *others = (
        tests.by_unit(runs, [each], "accuracy", methods).map("{:.1f}".format) for each in conditions
    )
    for other in others:
        first += " / " + other
    cells = first.rename(columns="`{}`".format)
    return markdown({"Table": str(table), **row} for table, row in cells.iterrows())


TABLES: dict[str, Callable[[pd.DataFrame], str]] = {
    "means": means,
    "posterior": partial(comparisons, planned=plan.A_POSTERIOR),
    "noise-model": partial(comparisons, planned=plan.A_NOISE_MODEL),
    "real": partial(comparisons, planned=plan.ON_REAL_MISTAKES),
    "parts": partial(comparisons, planned=plan.PARTS_OF_FLIPS),
    "uses": uses,
    "uses-by-method": uses_by_method,
    "claims": lambda runs: listed(tests.papers_claims(runs)),
    "open-questions": lambda runs: listed(tests.open_questions(runs)),
    "by-table": partial(by_table, conditions=plan.WRONG_LABELS),
    "by-real-table": partial(by_table, conditions=(plan.REAL,)),
}


def rebuilt(page: str, runs: pd.DataFrame) -> str:
    """Return the page's text, with each marked table computed anew."""
    marked = r"(?s)<!-- table: (\S+) -->\n.*?<!-- end -->"
    block = "<!-- table: {} -->\n\n{}\n\n<!-- end -->"
    return re.sub(marked, lambda found: block.format(found[1], TABLES[found[1]](runs)), page)


def draw(runs: pd.DataFrame, file: Path) -> None:
    """Each table's gain over the tuned plain network, with the mean and its interval."""
    shown = {"tuned_mcd": "MC dropout, tuned", "tuned_bbb": "Bayes by Backprop, tuned"}
    shown |= {"tuned_ensemble": "Ensemble, tuned", "flips": "MC dropout with loss=flips"}
    shown |= {"noise_aware": "noise_aware"}
    with figures.style():
        figure = Figure(figsize=(figures.WIDEST, 2.8), layout="constrained")
        panels = figure.subplots(1, 2, sharex=True, sharey=True)
        for axes, condition in zip(panels, plan.WRONG_LABELS, strict=True):
            methods = ["tuned_mlp", *shown]
            wide = tests.by_unit(tests.for_accuracy(runs), [condition], "accuracy", methods)
            for y, method in enumerate(shown):
                gains = wide[method] - wide["tuned_mlp"]
                axes.plot(gains, np.full(len(gains), y + 0.2), "|", color=figures.GREY)
                mean = tests.mean(gains)
                axes.errorbar(mean.value, y - 0.1, xerr=mean.margin, fmt="o", color=figures.BLUE)
            axes.axvline(0, color="black", linewidth=0.8)
            axes.set(title=f"{condition} label noise", ylim=(len(shown) - 0.4, -0.6))
            axes.set_yticks(range(len(shown)), shown.values())
        figure.supxlabel("gain in accuracy over one tuned network, in points", fontsize="medium")
        figure.savefig(file, dpi=150)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=Path, help="a file that study.py wrote")
    args = parser.parse_args()
    runs = tests.read_runs(args.runs or RUNS)
    if not args.runs:
        PAGE.write_text(rebuilt(PAGE.read_text(), runs))
        draw(runs, FIGURE)
        return
    for name, table in TABLES.items():
        try:
            print(f"## {name}\n\n{table(runs)}\n")
        except (ValueError, KeyError) as error:
            print(f"## {name}\n\nIt lacks runs: {error}\n")


if __name__ == "__main__":
    main()
