"""The tables of one study: the paper's layout, intervals, paired differences and robustness."""

import numpy as np
import pandas as pd

from bnnoise.report import statistics
from bnnoise.report.paper import SERIES, paper_cells
from bnnoise.report.runs import NOISE_TYPES, RATE, Study
from bnnoise.report.table import MISSING, NOT_APPLICABLE, Table, number

SPREADS = {
    "paper": "label_sd for VI and probability_sd for the others, which are different quantities",
    "probability_sd": "probability_sd, the standard deviation over draws of the predicted class's "
    "probability, averaged over test rows",
    "label_sd": "label_sd, the standard deviation of labels sampled from the prediction",
    "draw_accuracy_sd": "draw_accuracy_sd, the standard deviation of single draws' accuracy, as a "
    "fraction",
}
NO_INTERVAL = "With one seed there is no interval."


def default_spread(study: Study) -> str:
    return "paper" if study.protocol == "paper" else "probability_sd"


def spread_values(runs: pd.DataFrame, spread: str) -> pd.Series:
    known = runs.reindex(columns=list(SPREADS))
    if spread == "paper":
        return known["label_sd"].where(runs["method"] == "vi", known["probability_sd"])
    return known[spread]


def _grid(study: Study, noise_type: str) -> tuple[list[str], list[float | str]]:
    """The rows and columns. A replication has all of the paper's, run or not."""
    present = set(study.of(noise_type)["series"])
    series, levels = [each for each in study.series if each in present], study.levels(noise_type)
    if study.replicates_paper:
        methods = set(study.of(noise_type)["method"])
        absent = [name for method, name in SERIES.items() if method not in methods]
        order = list(SERIES.values())
        series = sorted([*series, *absent], key=lambda s: order.index(s) if s in order else 9)
        levels = sorted({*levels, *paper_cells()[RATE]})
    return series, levels


def paper_layout(study: Study, noise_type: str, spread: str) -> Table:
    runs = study.of(noise_type)
    runs = runs.assign(accuracy_percent=100 * runs["accuracy"], spread=spread_values(runs, spread))
    series, levels = _grid(study, noise_type)
    along = [np.nan if isinstance(level, str) else level for level in levels]
    rows, numbers = [], []
    for name in series:
        groups = runs[runs["series"] == name].groupby("x", sort=False)
        cells = groups[["accuracy_percent", "spread"]].mean().assign(seeds=groups.size())
        cells = cells.reindex(levels)
        minus_r = -statistics.correlation(along, cells["accuracy_percent"])
        r_std = statistics.correlation(along, cells["spread"])
        row = {"Method": name}
        for level, accuracy, deviation, _ in cells.itertuples():
            text = f"{accuracy:.2f} ± {number(deviation, absent=NOT_APPLICABLE)}"
            row[study.level_name(level)] = MISSING if np.isnan(accuracy) else text
        trends = {"−r": minus_r, "r_std": r_std}
        rows.append(row | {key: number(r, absent=NOT_APPLICABLE) for key, r in trends.items()})
        tidy = cells.rename_axis(study.axis).reset_index().assign(minus_r=minus_r, r_std=r_std)
        numbers.append(pd.concat([pd.Series(name, tidy.index, name="method"), tidy], axis=1))
    position, axis = list(NOISE_TYPES).index(noise_type) + 1, study.axis.replace(RATE, "noise rate")
    return Table(
        f"{study.slug}-table{position}",
        f"Table {position}. Accuracy (%) by {axis}, with noise in {NOISE_TYPES[noise_type]}",
        f"{_seeds(runs)}The ± is no confidence interval: it is {SPREADS[spread]}. −r is minus the "
        f"Pearson correlation of accuracy with the {axis}, and r_std that of the ±.",
        pd.DataFrame(rows),
        pd.concat(numbers),
    )


def _seeds(runs: pd.DataFrame) -> str:
    if runs.empty:
        return ""
    sizes = runs.groupby(["series", "x"], sort=False).size()
    span = f"{sizes.min()} to {sizes.max()}" if sizes.min() < sizes.max() else sizes.max()
    return "One seed. " if sizes.max() == 1 else f"Means over {span} seeds. "


def intervals(study: Study) -> Table:
    metric = study.metric
    means = [
        (noise_type, name, level, statistics.mean(values))
        for noise_type in study.noise_types
        for level in study.levels(noise_type)
        for name, values in metric.scaled(study.by_seed(noise_type, level, metric.name)).items()
    ]
    single = any(mean.size == 1 for *_, mean in means)
    note = (
        "The ± is Student's 95% interval over seeds."
        + metric.direction
        + " "
        + NO_INTERVAL * single
    )
    return _of_means(study, "intervals", f"Mean {metric.label} over seeds", note, means)


def robustness(study: Study) -> list[Table]:
    """Each seed's noisy accuracy against its own clean one."""
    measures = {
        "relative-loss": (statistics.relative_loss, "Relative", "(clean − noisy accuracy)"),
        "equalised-loss": (statistics.equalised_loss, "Equalised", "(1 − noisy accuracy)"),
    }
    clean, tables = clean_accuracy(study), []
    for slug, (loss, adjective, numerator) in measures.items():
        means = [
            (noise_type, name, level, statistics.mean(100 * values))
            for noise_type in study.noise_types
            for level in filter(None, study.levels(noise_type))
            for name, values in loss(clean, study.by_seed(noise_type, level, "accuracy")).items()
            if values.notna().any()
        ]
        if means:
            note = f"{numerator} / clean accuracy, with its 95% interval. Lower is better."
            tables.append(_of_means(study, slug, f"{adjective} loss of accuracy (%)", note, means))
    return tables


def clean_accuracy(study: Study) -> pd.DataFrame:
    """By seed and series. At a rate of 0, all noise types give the same run."""
    runs = study.frame[(study.frame["x"] == 0) & (study.axis == RATE)]
    return runs.pivot_table(index="seed", columns="series", values="accuracy")


def _of_means(study: Study, slug: str, title: str, note: str, means: list[tuple]) -> Table:
    numbers = pd.DataFrame(
        [(*keys, m.value, m.value - m.margin, m.value + m.margin, m.size) for *keys, m in means],
        columns=["noise_type", "method", study.axis, "mean", "low", "high", "seeds"],
    )
    texts = {(kind, name, level): mean.text(study.metric.form) for kind, name, level, mean in means}
    levels = sorted({level for _, _, level in texts}, key=lambda x: (isinstance(x, str), x))
    rows = [
        {"Noise in": kind, "Method": name}
        | {study.level_name(level): texts.get((kind, name, level), MISSING) for level in levels}
        for kind in study.noise_types
        for name in study.series
        if any((kind, name, level) in texts for level in levels)
    ]
    return Table(f"{study.slug}-{slug}", title, note, pd.DataFrame(rows), numbers, 2)
