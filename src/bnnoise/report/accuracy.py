"""The tables of one study: the paper's layout, intervals, paired differences and robustness."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from bnnoise.report import statistics
from bnnoise.report.paper import SERIES, paper_cells
from bnnoise.report.runs import NOISE_TYPES, RATE, Study
from bnnoise.report.table import MISSING, NOT_APPLICABLE, Table, best_cells, number

SPREADS = {
    "paper": "the paper's, which mixes two quantities: for VI the standard deviation of labels "
    "sampled from the prediction (label_sd), and for the others that of the predicted class's "
    "probability over draws (probability_sd)",
    "probability_sd": "probability_sd, the standard deviation over draws of the predicted class's "
    "probability, averaged over test rows",
    "label_sd": "label_sd, the standard deviation of labels sampled from the prediction",
    "draw_accuracy_sd": "draw_accuracy_sd, the standard deviation of single draws' accuracy",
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
    """The numbers' rows and columns. A replication's are all of the paper's, run or not."""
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
    ran, rows, numbers, scores = study.levels(noise_type), [], [], []
    for name in series:
        groups = runs[runs["series"] == name].groupby("x", sort=False)
        cells = groups[["accuracy_percent", "spread"]].mean().assign(seeds=groups.size())
        cells = cells.reindex(levels)
        minus_r = -statistics.correlation(along, cells["accuracy_percent"])
        r_std = statistics.correlation(along, cells["spread"])
        row = {"Method": name}
        for level, accuracy, deviation, _ in cells.loc[ran].itertuples():
            text = f"{accuracy:.2f} ± {number(deviation, absent=NOT_APPLICABLE)}"
            row[study.level_name(level)] = MISSING if np.isnan(accuracy) else text
        trends = {"−r": minus_r, "r_std": r_std}
        if cells["seeds"].notna().any():
            rows.append(row | {key: number(r, absent=NOT_APPLICABLE) for key, r in trends.items()})
            scores.append(_unless_chance(study, noise_type, cells["accuracy_percent"][ran]))
        tidy = cells.rename_axis(study.axis).reset_index().assign(minus_r=minus_r, r_std=r_std)
        numbers.append(pd.concat([pd.Series(name, tidy.index, name="method"), tidy], axis=1))
    position, axis = list(NOISE_TYPES).index(noise_type) + 1, study.axis.replace(RATE, "noise rate")
    return Table(
        f"{study.slug}-table{position}",
        f"Table {position}. Accuracy (%) by {axis}, with noise in {NOISE_TYPES[noise_type]}",
        f"{_seeds(runs)}The ± is no confidence interval, and is on a scale of 0 to 1, not in "
        f"percent. It is {SPREADS[spread]}. −r is minus the Pearson correlation of accuracy with "
        f"the {axis}, and r_std that of the ±.",
        pd.DataFrame(rows, columns=None if rows else ["Method"]),
        pd.concat(numbers),
        best=best_cells(pd.DataFrame(scores)),
    )


def _unless_chance(study: Study, noise_type: str, by_level: pd.Series) -> list[float]:
    """Where every result is chance, none is the best."""
    return [
        np.nan if np.isnan(value) or study.is_chance(noise_type, level) else value
        for level, value in by_level.items()
    ]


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
    title = f"Mean {metric.label} over seeds"
    return _of_means(study, "intervals", title, metric.direction, means, metric.sign)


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
            title = f"{adjective} loss of accuracy (%)"
            note = f"{numerator} / clean accuracy. Lower is better."
            tables.append(_of_means(study, slug, title, note, means, sign=-1))
    return tables


def clean_accuracy(study: Study) -> pd.DataFrame:
    """By seed and series. At a rate of 0, all noise types give the same run."""
    runs = study.frame[(study.frame["x"] == 0) & (study.axis == RATE)]
    return runs.pivot_table(index="seed", columns="series", values="accuracy")


def interval_note(means: Iterable[statistics.Mean], meaning: str) -> str:
    """`meaning` explains the ±, if any mean has one."""
    sizes = {min(mean.size, 2) for mean in means}
    return " ".join([meaning] * (2 in sizes) + [NO_INTERVAL] * (1 in sizes))


def _of_means(
    study: Study, slug: str, title: str, note: str, means: list[tuple], sign: int
) -> Table:
    numbers = pd.DataFrame(
        [(*keys, m.value, m.value - m.margin, m.value + m.margin, m.size) for *keys, m in means],
        columns=["noise_type", "method", study.axis, "mean", "low", "high", "seeds"],
    )
    found = {(kind, name, level): mean for kind, name, level, mean in means}
    levels = sorted({level for _, _, level in found}, key=lambda x: (isinstance(x, str), x))
    rows: list[dict[str, str]] = []
    best: set[tuple[int, int]] = set()
    for kind in study.noise_types:
        scores = {}
        for name in study.series:
            own = {level: found[key] for level in levels if (key := (kind, name, level)) in found}
            if own:
                values = pd.Series({level: mean.value for level, mean in own.items()})
                scores[len(rows)] = _unless_chance(study, kind, values.reindex(levels))
                rows.append(
                    {"Noise in": kind, "Method": name}
                    | {
                        study.level_name(x): own[x].text(study.metric.form) if x in own else MISSING
                        for x in levels
                    }
                )
        best |= best_cells(pd.DataFrame(scores).T, sign, shift=2)
    meaning = interval_note(found.values(), "The ± is Student's 95% interval over seeds.")
    note = f"{note} {meaning}".strip()
    return Table(f"{study.slug}-{slug}", title, note, pd.DataFrame(rows), numbers, 2, best)
